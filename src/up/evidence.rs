//! What PAT's and FDR's results on an exported model say about the spec.
//!
//! An adapter only runs its tool and reads one [`Outcome`] for each assertion. A counterexample counts only
//! if the interpreter can play it.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Target,
    lift::{Replay, lift, replay},
    system::{Assertion, Check, Subject, System},
};
use crate::{
    engine::{Answer, Evidence, Finding, Side, Task},
    spec::{BuiltIn, Question, Run, interpret::Halt},
    templates::{Generated, NotGenerated},
};

/// How long a tool may take over all its assertions, unless the budgets are lifted.
const ALLOWANCE: Duration = Duration::from_secs(60);
const LIFTED_ALLOWANCE: Duration = Duration::from_secs(7 * 24 * 3600);

/// A model file, and what its assertions mean.
pub struct Export<'a> {
    file: Generated,
    system: System,
    task: &'a Task<'a>,
}

/// One assertion, as an adapter needs to know it.
pub struct Query<'a> {
    /// Counted from 0 among the file's assertions.
    position: usize,
    pub kind: Kind<'a>,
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
        match super::export(target, task.model, task.limits, task.templates) {
            Ok((system, file)) => Ok(Self { file, system, task }),
            Err(NotGenerated::Refused(reason) | NotGenerated::BadInput(reason)) => Err(reason.to_string()),
        }
    }

    pub fn allowance(&self) -> Duration {
        if self.task.limits.exhaustive { LIFTED_ALLOWANCE } else { ALLOWANCE }
    }

    /// The model with only these of its assertions, each of which is a line that starts with `keyword`.
    pub fn with_assertions(&self, keyword: &str, queries: &[Query]) -> Result<String, String> {
        let (assertions, mut lines): (Vec<_>, Vec<_>) = self.file.text.lines().partition(|it| it.starts_with(keyword));
        if assertions.len() != self.system.assertions.len() {
            return Err(format!(
                "the template must give each assertion one line that starts with `{}`",
                keyword.trim()
            ));
        }
        lines.extend(queries.iter().map(|query| assertions[query.position]));
        Ok(lines.join("\n") + "\n")
    }

    /// The assertions that the task's questions need. Those that every pass rests on come first.
    pub fn queries(&self) -> Vec<Query<'_>> {
        let asked: BTreeSet<_> = self.task.questions.iter().copied().collect();
        let (premises, others): (Vec<_>, Vec<_>) =
            self.system.assertions.iter().enumerate().partition(|(_, it)| is_premise(it));
        let answering: Vec<_> =
            others.into_iter().filter(|(_, it)| question(it).is_some_and(|it| asked.contains(&it))).collect();
        let premises = premises.into_iter().filter(|_| !answering.is_empty());
        premises.chain(answering.iter().copied()).map(|(position, it)| Query { position, kind: kind(it) }).collect()
    }

    /// `outcomes` has one entry for each of [`Self::queries`].
    pub fn evidence(&self, outcomes: Vec<Outcome>) -> Vec<Evidence> {
        let assertions = self.queries().into_iter().map(|query| &self.system.assertions[query.position]);
        let results: Vec<_> = assertions.zip(outcomes).collect();
        let doubt = results.iter().find_map(|(assertion, outcome)| self.doubt(assertion.subject, outcome));
        let evidence = |(assertion, outcome): &(&Assertion, Outcome)| {
            let answer = match (outcome, &doubt) {
                (Outcome::Undecided(reason), _) | (Outcome::NotFound, Some(reason)) => Answer::Unknown(reason.clone()),
                (Outcome::NotFound, None) => self.absence(assertion.subject),
                (Outcome::Found(labels), _) => self.presence(assertion.subject, labels.as_deref()),
            };
            Some(Evidence {
                question: question(assertion)?,
                side: Side::Model,
                scope: scope(assertion.subject),
                answer,
            })
        };
        results.iter().filter_map(evidence).collect()
    }

    /// Why this outcome keeps other assertions from passing, if it does.
    fn doubt(&self, subject: Subject, outcome: &Outcome) -> Option<String> {
        match (subject, outcome) {
            (Subject::NotModelled | Subject::ClientsStart, Outcome::Undecided(reason)) => Some(reason.clone()),
            (Subject::ClientsStart, Outcome::NotFound) => {
                Some(format!("no initialiser succeeds with {}", self.bounds()))
            }
            (Subject::NotModelled, Outcome::Found(labels)) => {
                Some(match self.played(labels.as_deref()).and_then(|(_, replay)| replay.end.halt) {
                    Some(Halt::Unsupported(reason, source)) => format!("{source}: {reason}"),
                    _ => "a run reaches C that the spec does not describe".into(),
                })
            }
            _ => None,
        }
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

    fn played(&self, labels: Option<&[String]>) -> Option<(Run, Replay<'a>)> {
        let run = lift(&self.system, labels?)?;
        let replay = replay(self.task.spec, &run)?;
        Some((run, replay))
    }

    fn presence(&self, subject: Subject, labels: Option<&[String]>) -> Answer {
        let Some((run, Replay { end, trace, function })) = self.played(labels) else {
            let cause = if labels.is_some() { "a trace that is no run of the spec" } else { "no trace" };
            return Answer::Unknown(format!(
                "the tool reports a run, but gives {cause}; the built-in engines can find one"
            ));
        };
        let spec = self.task.spec;
        let last_line = trace.last().map(|line| line.source.clone());
        let blocked = end.busy().find(|&actor| end.is_blocked(actor)).filter(|_| end.halt.is_none());
        let (message, source, function) = match (subject, &end.halt) {
            (Subject::Witness(_), _) => return Answer::Proved,
            (Subject::Violation(rule), _) => {
                let requirement = &spec.requirements[rule.requirement];
                (
                    format!("this run breaks {}", requirement.id),
                    last_line.or(Some(requirement.source.clone())),
                    function,
                )
            }
            (Subject::BuiltIn(asked), Some(Halt::Fault(found, message, source))) if asked == *found => {
                (message.clone(), Some(source.clone()), function)
            }
            (Subject::BuiltIn(BuiltIn::Divergence), Some(Halt::Loops(source))) => {
                ("this loop never ends".into(), Some(source.clone()), function)
            }
            (Subject::BuiltIn(BuiltIn::Deadlock), _) if let Some(actor) = blocked => {
                let source = end.next_step(actor).map(|step| step.source.clone());
                (format!("{actor} is blocked for ever"), source, end.top(actor).map(|frame| frame.function))
            }
            (Subject::BuiltIn(BuiltIn::DataRace), _) => {
                ("this access races with an earlier one".into(), last_line, function)
            }
            _ => {
                return Answer::Unknown(unconfirmed(
                    subject,
                    last_line.map(|line| format!("{line}: ")).unwrap_or_default(),
                ));
            }
        };
        let Some(source) = source else { return Answer::Unknown(unconfirmed(subject, String::new())) };
        let function = function.map_or("".into(), |function| spec.functions[function].name.clone());
        Answer::Violated(vec![Finding { message, source, function, object: String::new(), trace, run: Some(run) }])
    }
}

/// Why something that the tool found is not yet a violation.
fn unconfirmed(subject: Subject, place: String) -> String {
    let reason = match subject {
        Subject::BuiltIn(BuiltIn::Determinism) => {
            "an outside value changes a step, though perhaps not what the call does"
        }
        Subject::BuiltIn(BuiltIn::Divergence) => {
            "a loop can go on for ever, though perhaps only by chance or until another thread acts"
        }
        _ => "the tool's run does not show the fault when the spec plays it",
    };
    format!("{place}{reason}; the built-in engines can tell")
}

fn is_premise(assertion: &Assertion) -> bool {
    matches!(assertion.subject, Subject::NotModelled | Subject::ClientsStart)
}

fn question(assertion: &Assertion) -> Option<Question> {
    match assertion.subject {
        Subject::BuiltIn(property) => Some(Question::BuiltIn(property)),
        Subject::Violation(rule) | Subject::Witness(rule) => Some(Question::Rule(rule)),
        Subject::NotModelled | Subject::ClientsStart | Subject::Information => None,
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

fn scope(subject: Subject) -> Option<String> {
    let scope = match subject {
        Subject::BuiltIn(BuiltIn::Deadlock) => "states in which no thread at all can move",
        Subject::BuiltIn(BuiltIn::Divergence) => "loops that can repeat with no call starting or returning",
        Subject::BuiltIn(BuiltIn::Determinism) => "whether outside values change what one client's events lead to",
        _ => return None,
    };
    Some(scope.into())
}

/// Whether the text has these words in a row, however it is spaced and punctuated.
pub fn mentions(text: &str, words: &str) -> bool {
    let spaced = |text: &str| {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.filter(|word| !word.is_empty()).fold(" ".to_string(), |line, word| line + word + " ")
    };
    spaced(text).contains(&spaced(words))
}
