//! Frama-C's WP, on the contracts that `down` generates. It proves things of one call at a time, and never
//! shows that anything is false.
//!
//! Only its consolidated report is read, and only `Valid` there counts: the exit status and WP's own tally
//! also pass a goal that rests on an unproved one.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use itertools::Itertools;

use super::{
    Engine, Task,
    dialect::Text,
    one_call::{self, Round, Workshop, not_generated},
};
use crate::{
    c::Oddity,
    down::{
        Outline, Target,
        acsl::{self, Contracts},
        claims::Claim,
    },
    evidence::{Answer, Evidence},
    process::{self, Finished},
    spec::{BuiltIn, FunctionId, Question, Spec},
};

pub const NAME: &str = "frama-c";
const EACH_RUN: Duration = Duration::from_secs(30);
const MORE_FOR_EACH_FUNCTION: Duration = Duration::from_millis(500);
/// An unproved goal may cost all of this.
const SECONDS_FOR_EACH_GOAL: &str = "2";
const BATCH_SIZE: usize = 25;
const PROVERS: [&str; 4] = ["alt-ergo", "cvc4", "cvc5", "z3"];
const REPORT: &str = "report.csv";
const CASTS: &str =
    "WP does not follow a pointer that is cast, as it is here or in a function that was checked with it";
const OUT_OF_TIME: &str = "Frama-C ran out of time; `--timeout` gives it more";
/// What WP takes on trust, what its memory model keeps apart although it overlaps, and what has another range in
/// Frama-C's library. See [`Text::find`].
const MISREAD: &str =
    "@ requires, ; requires, : requires, @ admit, ; admit, @ axiom…, ; axiom…, union, rand (, RAND_MAX";

pub struct FramaC {
    pub path: PathBuf,
}

impl FramaC {
    pub fn find() -> Option<Self> {
        process::find("frama-c", &["frama-c"]).map(|path| Self { path })
    }
}

impl Engine for FramaC {
    fn name(&self) -> &'static str {
        NAME
    }

    fn check(&self, task: &Task) -> Result<Vec<Evidence>, String> {
        let in_all = EACH_RUN + MORE_FOR_EACH_FUNCTION * task.spec.functions.len() as u32;
        let workshop = Workshop::new(task.limits, EACH_RUN, in_all)?;
        let outline = workshop.outline(task)?;
        if let Some(reason) = outline.against_all() {
            return Err(reason.to_string());
        }
        if let Some(found) = misread(task.spec) {
            return Err(format!("what WP proves need not be true of C that has {found}"));
        }
        let provers = Provers::detect(workshop.root(), task)?;
        let session = Session { tool: self, workshop: &workshop, outline: &outline, provers };

        // The behaviours are proved from the same assumptions as the rules, so only a clean round speaks for them.
        let mut of_clean_round = None;
        let mut evidence = one_call::judge(task, &outline, Target::Acsl, |claims| {
            let (round, conformance) = session.round(claims)?;
            let is_clean = claims.iter().all(|it| !it.is_about_all() || !round.doubts.contains_key(&it.number));
            of_clean_round = is_clean.then_some(conformance);
            Ok(round)
        })?;
        let question = Question::BuiltIn(BuiltIn::Conformance);
        if task.questions.contains(&question) {
            let answer = of_clean_round.map_or_else(|| session.round(&[]).map(|(_, answer)| answer), Ok)?;
            evidence.push(one_call::evidence(question, answer));
        }
        Ok(evidence)
    }
}

fn misread(spec: &Spec) -> Option<String> {
    let text = Text::of(&spec.origin);
    let bytes = Oddity::Bytes.is_in(spec).then(|| "values that are taken apart into bytes".into());
    text.preprocessed_otherwise().or_else(|| text.find(MISREAD)).or(bytes)
}

/// Why3's list of provers. It is made afresh, so that the user's own is neither needed nor changed.
struct Provers {
    configuration: PathBuf,
    /// As `-wp-prover` takes them. It refuses any that is missing.
    names: String,
}

impl Provers {
    fn detect(folder: &Path, task: &Task) -> Result<Self, String> {
        let why3 = process::find("why3", &["why3"]).ok_or("Frama-C needs `why3`, which was not found")?;
        let configuration = folder.join("why3.conf");
        let command = process::command(&why3, ["config", "detect"]).env("WHY3CONFIG", &configuration);
        process::run(&command, EACH_RUN, task.limits.deadline)
            .map_err(|error| format!("`why3` could not be run: {error}"))?;
        let listed = fs::read_to_string(&configuration).unwrap_or_default().to_lowercase();
        let names = PROVERS.iter().filter(|name| listed.contains(&format!("name = \"{name}\""))).join(",");
        if names.is_empty() {
            return Err(format!("Frama-C needs one of these provers, and `why3` found none: {}", PROVERS.join(", ")));
        }
        Ok(Self { configuration, names })
    }
}

struct Session<'a> {
    tool: &'a FramaC,
    workshop: &'a Workshop,
    outline: &'a Outline<'a>,
    provers: Provers,
}

/// Or why none counts.
type Rows = Result<Vec<Row>, &'static str>;

/// One property in the report.
#[derive(Debug, PartialEq)]
pub struct Row {
    function: String,
    kind: String,
    is_valid: bool,
    /// The claim that it states, if it states one.
    claim: Option<usize>,
}

impl Session<'_> {
    /// Gives what was shown of the claims, and of the functions' behaviours.
    fn round(&self, claims: &[&Claim]) -> Result<(Round, Answer), String> {
        // Each of these casts a pointer, which must not cost the others their proofs.
        let (allocating, others): (Vec<_>, Vec<_>) = self
            .outline
            .checked_functions(Target::Acsl)
            .into_iter()
            .partition(|&it| self.outline.allocates_or_frees(it));
        let batches: Vec<_> = others.chunks(BATCH_SIZE).chain(allocating.chunks(BATCH_SIZE)).collect();
        let left_out =
            self.outline.left_out(Target::Acsl).into_iter().map(|(_, why)| format!("{why}, so it was left out"));
        let (mut round, mut gaps) = (Round::default(), left_out.collect_vec());
        for result in self.workshop.each(&batches, |batch| self.prove(batch, claims)) {
            let (contracts, rows) = result?;
            let names = contracts.without_behaviours.iter().map(|&function| self.outline.name_of(function));
            gaps.extend(names.map(|name| format!("the cases of `{name}` cannot be written as behaviours")));
            let rows = rows.map(|rows| rows.into_iter().into_group_map_by(|row| row.function.clone()));
            for (function, stated) in &contracts.claims {
                let rows =
                    rows.as_ref().map(|rows| rows.get(function).map_or(&[][..], Vec::as_slice)).map_err(|it| *it);
                let framed = if contracts.unframed.contains(function) { &[] } else { claims };
                gaps.extend(weigh(function, stated, rows, framed, &mut round));
            }
        }
        Ok((round, gaps.into_iter().next().map_or(Answer::Proved, Answer::Unknown)))
    }

    fn prove(&self, functions: &[FunctionId], claims: &[&Claim]) -> Result<(Contracts, Rows), String> {
        let contracts = acsl::contracts(self.outline, functions, claims).map_err(not_generated)?;
        let more = [
            "-wp-prover",
            &self.provers.names,
            "-wp-timeout",
            SECONDS_FOR_EACH_GOAL,
            "-wp-par",
            "1",
            "-then",
            "-report-csv",
            REPORT,
        ];
        let arguments = [acsl::FILE].into_iter().chain(contracts.arguments.iter().map(String::as_str)).chain(more);
        let command = process::command(&self.tool.path, arguments).env("WHY3CONFIG", &self.provers.configuration);
        let rows = self.workshop.run(self.outline, &contracts.file, &command, |finished, folder| {
            let report = fs::read_to_string(folder.join(REPORT)).ok().filter(|_| finished.code == Some(0));
            let rows = report.as_deref().and_then(rows).ok_or_else(|| complaint(&finished))?;
            Ok(if warns_of_cast(&String::from_utf8_lossy(&finished.stdout)) { Err(CASTS) } else { Ok(rows) })
        })?;
        Ok((contracts, rows.unwrap_or(Err(OUT_OF_TIME))))
    }
}

/// Adds one function's results to the round, where the `claims` rest on its frame. Gives the reason if its behaviours were not all proved.
fn weigh(
    function: &str,
    stated: &BTreeSet<usize>,
    rows: Result<&[Row], &str>,
    claims: &[&Claim],
    round: &mut Round,
) -> Option<String> {
    let unproved = |what: &str| match rows {
        Ok(_) => format!("WP did not prove {what} of `{function}`: it may be false, or need a stronger invariant"),
        Err(reason) => reason.into(),
    };
    let are_valid = |wanted: &dyn Fn(&Row) -> bool| {
        let mut chosen = rows.into_iter().flatten().filter(|row| wanted(row)).peekable();
        chosen.peek().is_some() && chosen.all(|row| row.is_valid)
    };
    for &claim in stated {
        if are_valid(&|row| row.claim == Some(claim)) {
            round.passed.insert(claim);
        } else {
            round.doubt(claim, &unproved("it"));
        }
    }
    // A contract leaves out the rules about state that the function does not touch, and so rests on this.
    if !are_valid(&|row| row.kind == "assigns clause") {
        let reason = unproved("the frame");
        claims.iter().filter(|claim| claim.is_about_all()).for_each(|claim| round.doubt(claim.number, &reason));
    }
    (!are_valid(&|row| row.claim.is_none() && row.kind != "precondition")).then(|| unproved("every behaviour"))
}

/// The report has tabs between: directory, file, line, function, property kind, status, property. A long
/// property runs on over further lines, which have no tabs.
pub fn rows(report: &str) -> Option<Vec<Row>> {
    let mut lines = report.lines().filter(|line| line.contains('\t'));
    lines.next().filter(|header| *header == "directory\tfile\tline\tfunction\tproperty kind\tstatus\tproperty")?;
    let row = |line: &str| {
        let (_, _, _, function, kind, status, property) = line.splitn(7, '\t').collect_tuple()?;
        let claim = property
            .strip_prefix("rule_")
            .or(property.strip_prefix("invariant_"))
            .and_then(|rest| rest.split_once(':')?.0.parse().ok());
        let claim = claim.filter(|_| kind == "postcondition");
        Some(Row { function: function.into(), kind: kind.into(), is_valid: status == "Valid", claim })
    };
    lines.map(row).collect()
}

/// WP takes memory of two types to be apart, and only warns of a cast between them. The contracts' own casts lead to
/// no access.
fn warns_of_cast(printed: &str) -> bool {
    let own = format!("] {}:", acsl::FILE);
    let mut warnings = printed.split("[wp").filter(|it| it.contains("Cast with incompatible pointers types"));
    warnings.any(|it| !it.starts_with(&own))
}

fn complaint(finished: &Finished) -> String {
    let text = String::from_utf8_lossy(&finished.stdout) + String::from_utf8_lossy(&finished.stderr);
    let said = text.lines().skip_while(|line| !line.to_lowercase().contains("error")).take(3).map(str::trim).join(" ");
    format!("Frama-C gave no report that bimap recognises: {}", said.chars().take(400).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_valid_counts() {
        let report = "directory\tfile\tline\tfunction\tproperty kind\tstatus\tproperty\n\
            .\tacsl.c\t5\tf\tpostcondition\tValid\trule_1: a ≡ 0 ∧\n  b ≡ 1\n\
            .\tacsl.c\t6\tf\tpostcondition\tPartially proven\trule_2: c\n";
        let (rows, mut round) = (rows(report).unwrap(), Round::default());
        assert!(weigh("f", &BTreeSet::from([1, 2, 3]), Ok(&rows), &[], &mut round).is_some());
        assert_eq!(
            (round.passed.into_iter().collect_vec(), round.doubts.into_keys().collect_vec()),
            (vec![1], vec![2, 3])
        );
    }

    #[test]
    fn only_a_cast_in_the_sources_counts() {
        let warning =
            |file| format!("[wp] {file}:2: Warning: \n  Cast with incompatible pointers types (source: x*)\n");
        assert!(warns_of_cast(&warning("../a.c")) && !warns_of_cast(&warning("acsl.c")));
    }

    #[test]
    fn refuses_a_report_of_another_shape() {
        assert_eq!(rows(""), None);
        assert_eq!(rows("file\tline\tstatus\n"), None);
    }
}
