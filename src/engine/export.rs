//! What PAT's, FDR's and SPIN's results on an exported model say about the spec.
//!
//! An adapter only runs its tool and reads one [`Outcome`] for each assertion. A counterexample counts only
//! if it shows on the interpreter.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::Task;
use crate::{
    analysis::waits,
    error::Diagnostic,
    evidence::{Answer, Evidence, Side},
    replay,
    spec::{BuiltIn, Question, Rule},
    templates::{Generated, NotGenerated},
    up::{
        self, Target,
        lift::lift,
        system::{Assertion, Check, Subject, System},
    },
};

/// How long a tool may take over all its assertions, unless the budgets are lifted.
const ALLOWANCE: Duration = Duration::from_secs(60);
const LIFTED_ALLOWANCE: Duration = Duration::from_secs(7 * 24 * 3600);

/// A model file, and what its assertions mean.
pub struct Export<'a> {
    file: Generated,
    pub system: System,
    task: &'a Task<'a>,
    can_ask: fn(&Assertion) -> bool,
}

/// One assertion, as an adapter needs to know it.
pub struct Query<'a> {
    /// Counted from 0 among the file's assertions.
    pub position: usize,
    pub kind: Kind<'a>,
    /// The name of the variant that it is about.
    pub start: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind<'a> {
    DeadlockFree,
    DivergenceFree,
    Deterministic,
    /// With the name of its condition.
    Reaches(&'a str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The whole model has no such deadlock, divergence, choice or state.
    NotFound,
    /// With the labels of the events that lead to it, if the tool printed them.
    Found(Option<Vec<String>>),
    /// And why.
    Undecided(String),
}

impl<'a> Export<'a> {
    pub fn new(target: Target, task: &'a Task) -> Result<Self, String> {
        let can_ask: fn(&Assertion) -> bool = match target {
            Target::Promela => |it| kind(it) != Kind::Deterministic,
            Target::Smv => |it| !matches!(kind(it), Kind::Deterministic | Kind::DivergenceFree),
            _ => |_| true,
        };
        match up::export(target, task.model, task.limits, task.templates) {
            Ok((system, file)) => Ok(Self { file, system, task, can_ask }),
            Err(NotGenerated::BadInput(problem)) => Err(problem.to_string()),
            Err(NotGenerated::Refused(reason)) => {
                let cause = format!("{}, so this tool has not checked the model side", reason.cause);
                Err(Diagnostic { cause, ..reason }.to_string())
            }
        }
    }

    /// For an engine that reads the system itself.
    pub fn unwritten(task: &'a Task, can_ask: fn(&Assertion) -> bool) -> Result<Self, String> {
        let system = up::system(task.model, task.limits).map_err(|it| it.to_string())?;
        Ok(Self { file: Generated { name: String::new(), text: String::new() }, system, task, can_ask })
    }

    /// For a tool that starts now.
    pub fn deadline(&self) -> Instant {
        let allowed = Instant::now() + if self.task.limits.exhaustive { LIFTED_ALLOWANCE } else { ALLOWANCE };
        self.task.limits.deadline.map_or(allowed, |deadline| deadline.min(allowed))
    }

    pub fn text(&self) -> &str {
        &self.file.text
    }

    /// The model with only these of its assertions, each of which is a line that starts with `keyword`. One that
    /// is not required may have `//` before that. Those of formulas and protocols come last, and are left out.
    pub fn with_assertions(&self, keyword: &str, queries: &[Query]) -> Result<String, String> {
        let (assertions, mut lines): (Vec<_>, Vec<_>) =
            self.file.text.lines().partition(|it| it.trim_start_matches('/').starts_with(keyword));
        if assertions.len() < self.system.assertions.len() {
            return Err(format!(
                "the template must give each assertion one line that starts with `{}`",
                keyword.trim()
            ));
        }
        lines.extend(queries.iter().map(|query| assertions[query.position].trim_start_matches('/')));
        Ok(lines.join("\n") + "\n")
    }

    /// The assertions that the task's questions need. Those that a pass rests on come first.
    pub fn queries(&self) -> Vec<Query<'_>> {
        let (asked, all) = (BTreeSet::from_iter(self.task.questions), self.system.assertions.iter().enumerate());
        let all = all.filter(|(_, it)| (self.can_ask)(it));
        let answering = all.clone().filter(|(_, it)| question(it).is_some_and(|it| asked.contains(&it)));
        let needed: BTreeSet<_> = answering.clone().flat_map(|(_, it)| self.premises(it.subject)).collect();
        let premises = all.filter(|(_, it)| needed.contains(&it.subject));
        premises
            .chain(answering)
            .map(|(position, it)| Query { position, kind: kind(it), start: it.variant.name() })
            .collect()
    }

    /// `outcomes` has one entry for each of [`Self::queries`].
    pub fn evidence(&self, outcomes: Vec<Outcome>) -> Vec<Evidence> {
        let assertions = self.queries().into_iter().map(|query| &self.system.assertions[query.position]);
        let results: Vec<_> = assertions.zip(outcomes).collect();
        let doubts: BTreeMap<_, _> =
            results.iter().filter_map(|(it, outcome)| Some((it.subject, self.doubt(it.subject, outcome)?))).collect();
        let evidence = |(assertion, outcome): &(&Assertion, Outcome)| {
            let subject = assertion.subject;
            let (question, doubt) = (question(assertion)?, self.premises(subject).find_map(|it| doubts.get(&it)));
            let answer = match (outcome, doubt) {
                (Outcome::Undecided(reason), _) | (Outcome::NotFound, Some(reason)) => Answer::Unknown(reason.clone()),
                (Outcome::NotFound, None) => self.absence(subject),
                (Outcome::Found(labels), _) => self.presence(assertion, labels.as_deref()),
            };
            Some(Evidence { question, side: Side::Model, scope: self.scope(subject), answer })
        };
        results.iter().filter_map(evidence).collect()
    }

    /// What must be known of the model before it means anything that this was not found in it.
    fn premises(&self, subject: Subject) -> impl Iterator<Item = Subject> + use<> {
        let returns = match subject {
            Subject::Violation(rule) if let Rule::Call { function, .. } = self.task.spec.rule(rule) => {
                Some(Subject::Returns(*function))
            }
            _ => None,
        };
        [Subject::NotModelled, Subject::ClientsStart].into_iter().chain(returns)
    }

    /// Why this outcome of a premise keeps other assertions from passing, if it does.
    fn doubt(&self, premise: Subject, outcome: &Outcome) -> Option<String> {
        let spec = self.task.spec;
        Some(match (premise, outcome) {
            (_, Outcome::Undecided(reason)) => reason.clone(),
            (Subject::ClientsStart, Outcome::NotFound) => format!("no initialiser succeeds with {}", self.bounds()),
            (Subject::Returns(function), Outcome::NotFound) => {
                format!("no call of `{}` returns with {}", spec.functions[function].name, self.bounds())
            }
            (Subject::NotModelled, Outcome::Found(labels)) => {
                let run = labels.as_ref().and_then(|labels| lift(&self.system, labels));
                match run.and_then(|run| replay::obstacle(spec, &run, Default::default())) {
                    Some((reason, source)) => format!("{source}: {reason}"),
                    None => "a run reaches C that the spec does not describe".into(),
                }
            }
            _ => return None,
        })
    }

    /// How the assertion's question differs from the property's.
    fn scope(&self, subject: Subject) -> Option<String> {
        let spec = self.task.spec;
        let scope = match subject {
            Subject::BuiltIn(BuiltIn::Deadlock) if spec.main().is_none() && (spec.has_waits() || spec.has_awaits()) => {
                "states in which no thread at all can move, but for sleepers that a further call might wake"
            }
            Subject::BuiltIn(BuiltIn::Deadlock) => "states in which no thread at all can move",
            Subject::BuiltIn(BuiltIn::LostWakeup) if waits::untested(spec).is_some() => "waits that are in a loop",
            Subject::BuiltIn(BuiltIn::Divergence) => "loops that can repeat with no call starting or returning",
            Subject::BuiltIn(BuiltIn::Determinism) => "whether outside values change what one client's events lead to",
            Subject::Violation(rule) if self.task.model.judged_in_deadlock.contains(&rule) => {
                "states other than deadlocks"
            }
            _ => return None,
        };
        Some(scope.into())
    }

    fn bounds(&self) -> String {
        self.system.bounds.in_words().join(", ")
    }

    fn absence(&self, subject: Subject) -> Answer {
        match subject {
            Subject::Witness(_) => Answer::Unknown(format!("no run shows it with {}", self.bounds())),
            _ => Answer::Bounded(self.bounds()),
        }
    }

    fn presence(&self, assertion: &Assertion, labels: Option<&[String]>) -> Answer {
        let (spec, run) = (self.task.spec, labels.and_then(|labels| lift(&self.system, labels)));
        let confirmed = run.as_ref().and_then(|run| match assertion.subject {
            Subject::Witness(rule) => replay::witnesses(spec, rule, run, Default::default()).then_some(Answer::Proved),
            _ => replay::confirm(spec, question(assertion)?, run).map(|finding| Answer::Violated(vec![finding])),
        });
        confirmed.unwrap_or_else(|| {
            let reason = match (assertion.subject, labels, &run) {
                (_, None, _) => "the tool reports a run, but gives no trace",
                (_, _, None) => "the tool's trace has an event that is not the model's",
                (Subject::BuiltIn(BuiltIn::Determinism), ..) => {
                    "an outside value changes a step, though perhaps not what the call does"
                }
                (Subject::BuiltIn(BuiltIn::Divergence), ..) => {
                    "a loop can repeat for ever, though perhaps it can also end"
                }
                _ => "the tool's run does not show it when the spec's interpreter plays it",
            };
            let last = run.and_then(|run| replay::tell(spec, &run).pop());
            let place = last.map_or(String::new(), |line| format!("{}: ", line.source));
            Answer::Unknown(format!("{place}{reason}; the built-in engines can tell"))
        })
    }
}

fn question(assertion: &Assertion) -> Option<Question> {
    match assertion.subject {
        Subject::BuiltIn(property) => Some(Question::BuiltIn(property)),
        Subject::Violation(rule) | Subject::Witness(rule) => Some(Question::Rule(rule)),
        Subject::NotModelled | Subject::ClientsStart | Subject::Returns(_) | Subject::Information => None,
    }
}

fn kind(assertion: &Assertion) -> Kind<'_> {
    match &assertion.check {
        Check::DeadlockFree => Kind::DeadlockFree,
        Check::DivergenceFree => Kind::DivergenceFree,
        Check::Deterministic => Kind::Deterministic,
        Check::Reaches(name, _) => Kind::Reaches(name),
    }
}

pub fn ran_out_of(tool: &str, lack: &str) -> Outcome {
    let more = match lack {
        "time" => ", or raise `--timeout`",
        "memory" => ", or raise `--memory`",
        _ => "",
    };
    Outcome::Undecided(format!("{tool} ran out of {lack}; lower `--clients` or `--calls`{more}"))
}

/// Whether the text has these words in a row, however it is spaced and punctuated.
pub fn mentions(text: &str, words: &str) -> bool {
    let spaced = |text: &str| {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.filter(|word| !word.is_empty()).fold(" ".to_string(), |line, word| line + word + " ")
    };
    spaced(text).contains(&spaced(words))
}
