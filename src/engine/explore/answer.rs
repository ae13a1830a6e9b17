//! From what the searches found, and how far they got, to an answer for each question.

use std::collections::BTreeSet;

use super::{determinism::Verdict, haul::Haul, search::Reach};
use crate::{
    analysis::waits,
    engine::{
        Task,
        conclusion::{conclude, needed_by},
    },
    evidence::{Answer, Evidence, Side, Target},
    model::GoalKind,
    spec::{BuiltIn, Question, Rule, RuleId, Source, Unmodelled},
};

/// What all the searches covered between them.
pub struct Coverage {
    /// Every run of the spec was tried, with any number of clients.
    is_exact: bool,
    /// Two clients were always idle, so that no race between further ones was missed.
    covers_races: bool,
    /// Some search was stopped before it had tried even every first step.
    is_empty: bool,
    in_words: String,
}

impl Coverage {
    pub fn new<'r>(task: &Task, clients: usize, searches: impl Iterator<Item = (&'r Reach, usize)> + Clone) -> Self {
        let (spec, reaches) = (task.spec, searches.clone().map(|(reach, _)| reach));
        let is_single = spec.has_one_client();
        let spare =
            if is_single { usize::MAX } else { reaches.clone().map(|reach| reach.spare_clients).min().unwrap_or(0) };
        let is_unbounded = task.limits.calls.is_none() || spec.main().is_some();
        let is_exact = reaches.clone().all(Reach::is_complete) && is_unbounded && spare > 0;

        let runs = match reaches.clone().filter_map(|reach| reach.depth).min() {
            Some(depth) => format!("every run of up to {}", counted(depth, "step")),
            None => "every run".into(),
        };
        let mut words = vec![runs];
        words.extend((!is_single).then(|| format!("with {}", counted(clients, "client"))));
        words.extend(
            task.limits.calls.filter(|_| !is_unbounded).map(|calls| format!("of {} each", counted(calls, "call"))),
        );
        words.extend(reaches.clone().any(|reach| reach.used_samples).then(|| "on sampled values".into()));
        words.push(format!("({})", counted(reaches.clone().map(|reach| reach.states).sum(), "state")));
        let mut in_words = words.join(" ");
        if let walks @ 1.. = searches.map(|(_, walks)| walks).sum() {
            in_words += &format!(", and {}", counted(walks, "random run"));
        }
        if reaches.clone().any(|reach| reach.was_cut) {
            in_words += "; very long loops, deep recursion, huge blocks and hundreds of threads were not followed";
        }
        Self {
            is_exact,
            covers_races: spare > 1,
            is_empty: reaches.clone().any(|reach| reach.depth == Some(0)),
            in_words,
        }
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn evidence(task: &Task, haul: &Haul, coverage: &Coverage) -> Vec<Evidence> {
    let is_unreached = |target: &Target| {
        !haul.runs.contains_key(target) && !haul.unconfirmed.contains(target) && !haul.untried.contains(target)
    };
    let is_covered = |target: &Target| match target {
        Target::BuiltIn(BuiltIn::DataRace) => coverage.covers_races,
        Target::BuiltIn(BuiltIn::LostWakeup) => waits::untested(task.spec).is_none(),
        _ => true,
    };
    let is_exact = coverage.is_exact && is_unreached(&Target::Unsupported);
    let excluded: BTreeSet<_> =
        Target::all(task.model).filter(|it| is_exact && is_unreached(it) && is_covered(it)).collect();
    let asked = task
        .questions
        .iter()
        .filter(|it| !matches!(it, Question::BuiltIn(BuiltIn::Conformance | BuiltIn::Determinism)));
    let answer = |question| match (haul.findings.get(&question), question) {
        (Some(findings), _) => Answer::Violated(findings.clone()),
        (_, Question::Rule(id))
            if Target::of_rule(task.model, id, GoalKind::Witness).is_some_and(|it| haul.runs.contains_key(&it)) =>
        {
            Answer::Proved
        }
        _ => conclude(task, question, &excluded)
            .or_else(|| doubt(task, haul, question, coverage).map(Answer::Unknown))
            .unwrap_or_else(|| Answer::Bounded(bounds(task, haul, question, coverage))),
    };
    asked.map(|&question| Evidence { question, side: Side::Model, scope: None, answer: answer(question) }).collect()
}

fn bounds(task: &Task, haul: &Haul, question: Question, coverage: &Coverage) -> String {
    let is_of_calls = matches!(question, Question::Rule(id) if task.spec.rule(id).function().is_some());
    let had_false_alarms = is_of_calls && haul.unconfirmed.iter().any(|it| it.question(task.model) == Some(question));
    let alarms = had_false_alarms.then_some("; of the runs in which the call writes nothing, only some were judged");
    coverage.in_words.clone() + alarms.unwrap_or_default()
}

/// Why finding no violation says too little to be called `bounded`.
fn doubt(task: &Task, haul: &Haul, question: Question, coverage: &Coverage) -> Option<String> {
    let tried = &coverage.in_words;
    match question {
        _ if haul.obstacle.is_some() => obstacle(haul),
        Question::BuiltIn(it) if task.limits.expired() && haul.unconfirmed.contains(&Target::BuiltIn(it)) => {
            Some("the time ran out while a possible violation was being played again; raise --timeout".into())
        }
        _ if coverage.is_empty || !haul.runs.keys().any(|target| matches!(target, Target::Case(_))) => {
            Some(match task.limits.expired() {
                true => "the time ran out before the search began; raise --timeout".into(),
                false => format!("no call that the assumptions allow was found in {tried}"),
            })
        }
        Question::Rule(id) => doubt_of_rule(task, haul, id, tried),
        Question::BuiltIn(BuiltIn::LostWakeup) if let Some(source) = waits::untested(task.spec) => Some(format!(
            "{source}: this wait is in no loop, so it has no test to repeat; wait in a `while` on the condition"
        )),
        Question::BuiltIn(property @ (BuiltIn::Deadlock | BuiltIn::Divergence)) => {
            let target = Target::BuiltIn(property);
            let is_explained = [BuiltIn::Deadlock, BuiltIn::Divergence]
                .iter()
                .any(|&it| haul.findings.contains_key(&Question::BuiltIn(it)));
            (haul.unconfirmed.contains(&target) && !is_explained)
                .then(|| format!("some thread never gets on in {tried}, but other values or more clients might free it; try a higher --clients"))
        }
        Question::BuiltIn(property) => {
            haul.unconfirmed.contains(&Target::BuiltIn(property)).then(|| UNCONFIRMED.into())
        }
    }
}

pub const TOO_LARGE: &str =
    "a number in this rule needs more than 128 bits; bound its operands in the rule's condition";
pub const UNCONFIRMED: &str = "the search found a violation that could not be played again; its run may be too long";

fn obstacle(haul: &Haul) -> Option<String> {
    haul.obstacle.as_ref().map(advice_on)
}

pub fn advice_on((Unmodelled { reason, advice }, source): &(Unmodelled, Source)) -> String {
    const USUAL_ADVICE: &str = "to check the rest, put that code in a function that is only declared here";
    format!("{source}: {reason}; {}", advice.as_deref().unwrap_or(USUAL_ADVICE))
}

fn doubt_of_rule(task: &Task, haul: &Haul, id: RuleId, tried: &str) -> Option<String> {
    let (model, is_reached) = (task.model, |target: Target| haul.runs.contains_key(&target));
    if Target::of_rule(model, id, GoalKind::TooLarge).is_some_and(is_reached) {
        return Some(TOO_LARGE.into());
    }
    // Only the monitor of a rule about calls is meant to raise false alarms.
    let violation = Target::of_rule(model, id, GoalKind::Violation).filter(|_| task.spec.rule(id).function().is_none());
    if violation.is_some_and(|it| haul.unconfirmed.contains(&it)) {
        return Some(UNCONFIRMED.into());
    }
    if let Rule::Possible(_) = task.spec.rule(id) {
        return Some(format!(
            "no such state was found in {tried}, and none was ruled out; try a higher --clients, or --timeout"
        ));
    }
    let (_, reason) = needed_by(task, id).into_iter().find(|(target, _)| !is_reached(*target))?;
    Some(format!("it may check nothing: {reason} in {tried}; try a higher --clients, or --timeout"))
}

pub fn of_determinism(haul: &Haul, verdicts: Vec<Verdict>) -> Evidence {
    let (mut findings, mut states, mut is_exact) = (Vec::new(), 0, true);
    for verdict in verdicts {
        match verdict {
            Verdict::Differs(finding) => findings.push(finding),
            Verdict::Same(count, is_complete) => (states, is_exact) = (states + count, is_exact && is_complete),
        }
    }
    findings.dedup_by_key(|finding| finding.function.clone());
    let answer = match obstacle(haul) {
        _ if !findings.is_empty() => Answer::Violated(findings),
        Some(reason) => Answer::Unknown(reason),
        None if is_exact => Answer::Proved,
        None => Answer::Bounded(format!("calls made one at a time, on sampled values ({})", counted(states, "state"))),
    };
    Evidence { question: Question::BuiltIn(BuiltIn::Determinism), side: Side::Model, scope: None, answer }
}
