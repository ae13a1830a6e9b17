//! What a model's assertions find: by `bimap check` for CSP#, by SPIN for Promela, and by `cspm` for CSPM.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bimap::{
    csp::{self, Verdict},
    engine::{
        export::{Export, Outcome},
        spin::{Extent, Findings, Search, Spin},
    },
    evidence::{Answer, Evidence},
    limits::Limits,
    spec::{BuiltIn, Question},
    up::Target,
};
use itertools::Itertools;

use crate::up::{
    cspm::{self, Graph},
    support::Subject,
};

pub const PATIENCE: Duration = Duration::from_secs(300);

/// The labels of the events that lead to what an assertion looks for, if anything does.
pub type Found = Option<Vec<String>>;

pub struct Reading {
    target: Target,
    /// In the model's order.
    pub assertions: Vec<Assertion>,
    /// How many states each start has, where a search saw them all.
    pub states: BTreeMap<&'static str, usize>,
}

pub struct Assertion {
    /// As written, without its keyword.
    pub line: String,
    start: &'static str,
    /// `deadlock`, `divergence`, `determinism`, or the name of a condition.
    subject: String,
    pub found: Found,
}

impl Assertion {
    /// From a line of CSP# or CSPM.
    fn new(line: &str) -> Self {
        let mut words = line.split(|it: char| !it.is_alphanumeric() && it != '_');
        let start = ["Races", "Alone", "Calming"].into_iter().find(|it| words.clone().contains(it)).unwrap_or("Plain");
        let subject = match words.find(|word| word.contains('_')) {
            Some(condition) => condition,
            None if line.contains("deterministic") => "determinism",
            None => ["deadlock", "divergence"].into_iter().find(|word| line.contains(word)).unwrap(),
        };
        Self { line: line.into(), start, subject: subject.into(), found: None }
    }
}

impl Reading {
    pub fn of(subject: &Subject, target: Target) -> Self {
        let model = subject.render(target).unwrap();
        match target {
            Target::Csp => Self::of_csp(&model, PATIENCE).expect("the search ends"),
            Target::Cspm => Self::of_cspm(&model),
            _ => Self::of_promela(&model, cspm::read(&subject.render(Target::Cspm).unwrap()).1),
        }
    }

    /// `None` if it takes longer. The assertions that are commented out are asked too.
    pub fn of_csp(text: &str, patience: Duration) -> Option<Self> {
        // No checker enforces the ranges that are declared, so they had better be true.
        let ranges = text.lines().filter_map(|line| line.strip_prefix("var ")?.split_once('}')?.0.split_once(":{"));
        let limits =
            ranges.map(|(name, range)| format!(" && {name} >= {}", range.replace("..", &format!(" && {name} <= "))));
        let is_in_range = format!("#define in_range (true{});\n#assert Plain() |= [] in_range;", limits.format(""));
        let mut answers = check(&(text.replace("\n//#assert", "\n#assert") + &is_in_range), patience)?;
        assert_eq!(answers.pop().unwrap().1.verdict, Verdict::Holds, "a variable leaves its range");
        let mut reading = Self { target: Target::Csp, assertions: Vec::new(), states: BTreeMap::new() };
        for (line, answer) in answers.into_iter().filter(|(line, _)| !line.contains(" refines ")) {
            let (mut assertion, holds) = (Assertion::new(&line), answer.verdict == Verdict::Holds);
            if holds == line.contains(" reaches ") {
                assertion.found =
                    Some(answer.trace.iter().map(|it| it.event.trim_matches(['[', ']']).into()).collect());
            } else {
                reading.states.insert(assertion.start, answer.states);
            }
            reading.assertions.push(assertion);
        }
        Some(reading)
    }

    fn of_cspm(model: &str) -> Self {
        let ((text, lines), mut graphs) = (cspm::read(model), BTreeMap::new());
        let check = |it: Assertion| {
            let graph = graphs.entry(it.start).or_insert_with(|| Graph::new(&text, it.start));
            Assertion { found: graph.find(&text, &it.subject), ..it }
        };
        let assertions = lines.into_iter().map(Assertion::new).map(check).collect();
        Self {
            target: Target::Cspm,
            assertions,
            states: graphs.iter().map(|(start, it)| (*start, it.size())).collect(),
        }
    }

    /// SPIN knows assertions by their positions, so `lines` has them in another language.
    fn of_promela(model: &str, lines: Vec<&str>) -> Self {
        let (mut assertions, mut searches) = (lines.into_iter().map(Assertion::new).collect_vec(), BTreeMap::new());
        for (position, it) in assertions.iter_mut().enumerate().filter(|(_, it)| it.subject != "determinism") {
            let (kind, key) = if it.subject == "divergence" {
                (Search::Loops, None)
            } else {
                (Search::States(it.start), Some(position))
            };
            let findings = searches.entry(kind).or_insert_with(|| search(model, kind).unwrap());
            assert!(!matches!(findings.extent, Extent::Lacked(_)), "{:?}", findings.extent);
            it.found = findings.trails.get(&key).cloned();
        }
        let states = searches.into_iter().filter_map(|(kind, findings)| match (kind, findings.extent) {
            (Search::States(start), Extent::Whole(states)) => Some((start, states as usize)),
            _ => None,
        });
        Self { target: Target::Promela, assertions, states: states.collect() }
    }

    /// The subjects of the assertions that found something.
    pub fn reached(&self) -> Vec<String> {
        self.assertions.iter().filter(|it| it.found.is_some()).map(|it| it.subject.clone()).collect()
    }

    /// How another language's verdicts and numbers of states differ from these.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let pairs = self.assertions.iter().zip_eq(&other.assertions);
        let asked = pairs.filter(|(it, _)| other.target != Target::Promela || it.subject != "determinism");
        let verdicts = asked.filter(|(a, b)| (&a.subject, a.found.is_some()) != (&b.subject, b.found.is_some()));
        let counts = other.states.iter().filter_map(|(start, theirs)| Some((start, self.states.get(start)?, theirs)));
        let counts = counts.collect_vec();
        assert!(!counts.is_empty(), "no search saw all the states");
        let counts = counts.into_iter().filter(|(_, ours, theirs)| ours != theirs);
        verdicts
            .map(|(it, _)| format!("{:?} differs on {}", other.target, it.subject))
            .chain(counts.map(|(start, a, b)| format!("{start} has {a} states, and {b} in {:?}", other.target)))
            .collect()
    }

    /// What an engine would make of it, and for each piece of evidence, whether its assertion found anything.
    pub fn evidence(&self, subject: &Subject) -> Vec<(Evidence, bool)> {
        let task = subject.task();
        let export = Export::new(self.target, &task).unwrap();
        let found = export.queries().iter().map(|query| &self.assertions[query.position].found).collect_vec();
        let outcomes =
            found.iter().map(|it| if it.is_some() { Outcome::Found((*it).clone()) } else { Outcome::NotFound });
        // The queries that give no evidence come first.
        export.evidence(outcomes.collect()).into_iter().rev().zip(found.iter().rev().map(|it| it.is_some())).collect()
    }

    /// The traces that do not show on the interpreter what they should.
    pub fn unconfirmed(&self, subject: &Subject) -> Vec<String> {
        let found =
            self.evidence(subject).into_iter().filter(|(it, is_found)| *is_found && !is_stricter(subject, it.question));
        let doubted = found.filter(|(it, _)| matches!(it.answer, Answer::Unknown(_)));
        doubted
            .map(|(it, _)| format!("{:?} on {}: {:?}", self.target, subject.spec.id_of(it.question), it.answer))
            .collect()
    }
}

/// Whether the models ask more than the spec does, as their comments say.
pub fn is_stricter(subject: &Subject, question: Question) -> bool {
    match question {
        Question::BuiltIn(property) => matches!(property, BuiltIn::Divergence | BuiltIn::Determinism),
        Question::Rule(rule) => subject.model.overcautious.contains(&rule),
    }
}

/// Each assertion with its answer, unless that takes longer.
fn check(text: &str, patience: Duration) -> Option<Vec<(String, csp::Answer)>> {
    let model = csp::parse("model.csp", text).unwrap_or_else(|error| panic!("{error}"));
    let limits = Limits { deadline: Some(Instant::now() + patience), jobs: 1, ..Limits::default() };
    let options = csp::Options { resources: limits.resources(), ..csp::Options::default() };
    let answers = csp::check(&model, &model.assertions.iter().collect_vec(), &options);
    assert!(
        model.warnings.is_empty() && answers.iter().all(|it| it.error.is_none()),
        "{:?} {answers:?}",
        model.warnings
    );
    let is_decided = answers.iter().all(|it| it.verdict != Verdict::Unknown);
    is_decided.then(|| model.assertions.iter().map(|it| it.text.clone()).zip(answers).collect())
}

/// The CSP# model must be able to take each of these lists of events, once it has started.
pub fn assert_has_traces(subject: &Subject, traces: &[Vec<String>]) {
    let text = subject.render(Target::Csp).unwrap();
    let definitions = text.lines().filter(|line| !line.starts_with("#assert")).join("\n");
    let event = |label: &String| {
        label.split('.').map(|it| if it.starts_with('-') { format!("({it})") } else { it.into() }).join(".")
    };
    let runs = traces.iter().map(|trace| format!("({}Stop)", trace.iter().map(|it| event(it) + " -> ").join("")));
    let runs = format!("\nRuns() = start_plain -> ({});\n#assert Runs() refines Plain();", runs.format("\n[] "));
    let (_, answer) = check(&(definitions + &runs), PATIENCE).unwrap().remove(0);
    assert_eq!(answer.verdict, Verdict::Holds, "{}", answer.trace.iter().format(" -> "));
}

pub fn spin() -> Spin {
    Spin::find().expect("SPIN is installed")
}

pub fn search(model: &str, search: Search) -> Result<Findings, String> {
    spin().search(model, search, &Limits { deadline: Some(Instant::now() + PATIENCE), ..Limits::default() })
}
