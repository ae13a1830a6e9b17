//! The models, read back, against what `bimap verify` says of the spec that they come from.
//!
//! `tools/compare-exports` runs these on more programs, and with SPIN, through `BIMAP_SEEDS` and `BIMAP_RUNS`.

use std::{
    collections::BTreeMap,
    env, fs,
    path::Path,
    process::{Command, Output},
    time::Duration,
};

use bimap::{
    evidence::Answer,
    spec::{BuiltIn, Question, Rule, yaml},
    up::Target,
};
use itertools::Itertools;

use crate::up::{
    generated::program,
    reading::{PATIENCE, Reading, is_stricter},
    support::Subject,
};

/// So many clients, and calls for each.
type Bounds = (usize, Option<usize>);

/// Each example, with bounds that show its broken twin's fault.
const EXAMPLES: [(&str, Bounds); 4] =
    [("crowdfund", (2, None)), ("leases", (2, Some(1))), ("queue", (2, Some(1))), ("uart", (1, Some(1)))];
/// A spec of any size is taken up these for as long as the checker can finish.
const LADDER: [Bounds; 4] = [(1, Some(1)), (2, Some(1)), (2, Some(2)), (2, None)];
const PATIENCE_ON_A_RUNG: Duration = Duration::from_secs(15);
/// The reader of CSPM is slow.
const MAX_STATES_TO_COMPARE: usize = 20_000;

#[derive(Debug, Default)]
struct Tally {
    /// The properties on which the CSP# and the spec agree, by whether they hold.
    agreed: BTreeMap<bool, usize>,
    /// Those on which they differ just as the model's comments say that they may.
    excused: Vec<String>,
    /// The assertions whose verdicts were compared with the other languages'.
    translated: usize,
    disagreements: Vec<String>,
    /// Those with too many states to compare.
    too_large: Vec<String>,
}

fn is_campaign() -> bool {
    env::var_os("BIMAP_SEEDS").or(env::var_os("BIMAP_RUNS")).is_some()
}

fn limit(subject: &mut Subject, (clients, calls): Bounds) {
    (subject.limits.clients, subject.limits.calls) = (Some(clients), calls);
}

impl Tally {
    /// `run` is a folder that `bimap verify` wrote.
    fn compare(&mut self, name: &str, run: &Path, ladder: &[Bounds]) {
        let [spec, report] = ["spec.yaml", "report.json"].map(|file| fs::read_to_string(run.join(file)).unwrap());
        let mut subject = Subject::of(yaml::read(&spec, "spec.yaml").unwrap().narrowed());
        let patience = if ladder.len() > 1 { PATIENCE_ON_A_RUNG } else { PATIENCE };
        let read = |&bounds: &Bounds| {
            limit(&mut subject, bounds);
            Some((bounds, Reading::of_csp(&subject.render(Target::Csp).unwrap(), patience)?))
        };
        let readings = ladder.iter().map_while(read).collect_vec();
        let is_small = |(_, csp): &&(_, Reading)| csp.states.values().all(|&states| states <= MAX_STATES_TO_COMPARE);
        let (Some((widest, csp)), Some((bounds, small))) = (readings.last(), readings.iter().rfind(is_small)) else {
            return self.too_large.push(name.into());
        };
        limit(&mut subject, *widest);
        let mut faults = csp.unconfirmed(&subject);
        faults.extend(self.judge(name, &subject, csp, &serde_json::from_str(&report).unwrap()));
        limit(&mut subject, *bounds);
        for target in [Target::Cspm].into_iter().chain(is_campaign().then_some(Target::Promela)) {
            let other = Reading::of(&subject, target);
            faults.extend([small.differences(&other), other.unconfirmed(&subject)].concat());
        }
        self.translated += small.assertions.len();
        println!(
            "{name}: with the spec at {widest:?}, and with each other at {bounds:?} {:?}: {faults:?}",
            small.states
        );
        self.disagreements.extend(faults.iter().map(|fault| format!("{name}: {fault}")));
    }

    /// Gives the properties on which the model and the report differ.
    fn judge(&mut self, name: &str, subject: &Subject, csp: &Reading, report: &serde_json::Value) -> Vec<String> {
        let (spec, mut faults) = (&subject.spec, Vec::new());
        let sentences = csp.evidence(subject).into_iter().into_group_map_by(|(it, _)| spec.id_of(it.question));
        for property in report["properties"].as_array().unwrap() {
            let Some(sentences) = sentences.get(property["id"].as_str().unwrap()) else { continue };
            let is_possible = |it| matches!(it, Question::Rule(rule) if matches!(spec.rule(rule), Rule::Possible(_)));
            let passes = sentences.iter().all(|(it, is_found)| *is_found == is_possible(it.question));
            let holds = match property["verdict"].as_str().unwrap() {
                "proved" | "bounded" | "vacuous" => true,
                "violated" => false,
                _ => continue,
            };
            let may_differ = sentences.iter().any(|(it, _)| match (is_stricter(subject, it.question), passes) {
                (true, false) => matches!(it.answer, Answer::Unknown(_)),
                (_, true) => it.scope.is_some() && it.question != Question::BuiltIn(BuiltIn::Divergence),
                (false, false) => false,
            });
            match (passes == holds, may_differ) {
                (true, _) => *self.agreed.entry(holds).or_default() += 1,
                (_, true) => self.excused.push(format!("{name}: {} is {}", property["id"], property["verdict"])),
                _ => faults.push(format!("{} is {}, but not in the model", property["id"], property["verdict"])),
            }
        }
        faults
    }

    fn verify_and_compare(&mut self, name: &str, files: [&Path; 2], (clients, calls): Bounds) {
        let out = tempfile::tempdir().unwrap();
        let calls_option = calls.map(|calls| format!("--calls {calls}")).unwrap_or_default();
        let [code, document] = files.map(Path::display);
        let ran = bimap(
            &format!("verify {code} {document} --engines explore --clients {clients} {calls_option}"),
            out.path(),
        );
        assert_ne!(ran.status.code(), Some(2), "{name}: {}", String::from_utf8_lossy(&ran.stderr));
        self.compare(name, out.path(), &[(clients, calls)]);
    }

    fn assert_all_agree(&self) {
        println!("{self:#?}");
        assert!(self.disagreements.is_empty() && self.too_large.is_empty());
        assert!(self.agreed.len() == 2 && self.translated > 0);
    }
}

/// Of the models of this C and document, with two clients that make a call each.
pub fn disagreements(files: [&Path; 2]) -> Vec<String> {
    let mut tally = Tally::default();
    tally.verify_and_compare("the program", files, (2, Some(1)));
    tally.disagreements
}

fn bimap(arguments: &str, out: &Path) -> Output {
    Command::new(env!("CARGO_BIN_EXE_bimap")).args(arguments.split_whitespace()).arg("--out").arg(out).output().unwrap()
}

#[test]
fn the_models_of_the_examples_agree_with_their_specs() {
    let mut tally = Tally::default();
    if let Some(runs) = env::var_os("BIMAP_RUNS") {
        env::split_paths(&runs).for_each(|run| tally.compare(&run.to_string_lossy(), &run, &LADDER));
        return tally.assert_all_agree();
    }
    assert_eq!(glob::glob("examples/*/broken").unwrap().count(), EXAMPLES.len(), "an example is not listed");
    for ((name, bounds), twin) in EXAMPLES.into_iter().cartesian_product(["src", "broken"]) {
        let folder = Path::new("examples").join(name);
        let files = [&*folder.join(twin).join("api.c"), &folder.join("req.md")];
        tally.verify_and_compare(&format!("{name}/{twin}"), files, bounds);
    }
    tally.assert_all_agree();
}

#[test]
fn the_models_of_generated_programs_agree_with_their_specs() {
    let seeds = env::var("BIMAP_SEEDS").unwrap_or("0..6".into());
    let (first, end) = seeds.split("..").map(|it| it.parse().unwrap()).collect_tuple().unwrap();
    let (mut tally, folder) = (Tally::default(), tempfile::tempdir().unwrap());
    let files = ["api.c", "req.md"].map(|name| folder.path().join(name));
    for seed in first..end {
        let ((code, document), known) = (program(seed), tally.disagreements.len());
        files.iter().zip([&code, &document]).for_each(|(file, text)| fs::write(file, text).unwrap());
        tally.verify_and_compare(&format!("seed {seed}"), [&files[0], &files[1]], (2, Some(1)));
        if tally.disagreements.len() > known {
            println!("{code}\n{document}");
        }
    }
    tally.assert_all_agree();
}

#[test]
fn check_passes_the_export_of_a_correct_example_and_fails_a_broken_one() {
    for (twin, code) in [("src", 0), ("broken", 1)] {
        let out = tempfile::tempdir().unwrap();
        bimap(&format!("extract examples/uart/{twin}/api.c examples/uart/req.md --engines explore"), out.path());
        let ran = bimap(&format!("check {}", out.path().join("model.csp").display()), out.path());
        let printed = String::from_utf8_lossy(&ran.stdout);
        assert_eq!(ran.status.code(), Some(code), "{printed}");
        assert_eq!(printed.contains("violated  Races() |= [] !bad_data_race"), twin == "broken", "{printed}");
    }
}
