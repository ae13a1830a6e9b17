//! Proves what it can from stored theorems, and states new ones.

use std::collections::BTreeMap;

use super::merge::Merged;
use crate::{
    engine::{Task, prove},
    evidence::{Answer, Evidence, Lessons, Target},
    extract::Extraction,
    model::Model,
    report::Verdict,
    spec::{BuiltIn, Exit, Question, Spec},
    templates::Generated,
};

/// What the prover settles of the abridged spec, with lessons in terms of the task's own model.
pub fn prove(task: &Task, abridged: &Spec) -> (Vec<Evidence>, Lessons) {
    let model = &Model::new(abridged, task.questions);
    let (mut evidence, lessons) = prove::check(&Task { spec: abridged, model, ..*task });
    evidence.retain(|it| !matches!(it.answer, Answer::Unknown(_)));
    let carries_over = |target: &Target| match *target {
        Target::Goal(goal) => Target::of_rule(model, task.model.goals[goal].rule, task.model.goals[goal].kind)
            .is_some_and(|it| lessons.excluded.contains(&it)),
        Target::Case(id) => match task.model.spec.case(id).exit {
            Exit::Fail(property, _) => lessons.excluded.contains(&Target::BuiltIn(property)),
            Exit::Unsupported(_) => lessons.excluded.contains(&Target::Unsupported),
            _ => false,
        },
        other => lessons.excluded.contains(&other),
    };
    let excluded = Target::all(task.model).filter(carries_over).collect();
    (evidence, Lessons { excluded, dossier: lessons.dossier, ..Lessons::default() })
}

/// There are none unless every call is proved to end well.
pub fn files(extraction: &Extraction, answers: &BTreeMap<Question, Merged>) -> Vec<Generated> {
    let is_proved = |question| answers.get(&question).is_some_and(|it| it.verdict == Verdict::Proved && it.consistent);
    let mut needed = BuiltIn::ALL.into_iter().filter(|it| it.stops_run() || *it == BuiltIn::Divergence);
    let rules = extraction.spec.rules().filter(|(id, _)| is_proved(Question::Rule(*id))).map(|(_, rule)| rule);
    match needed.all(|it| is_proved(Question::BuiltIn(it))) {
        true => extraction.library.state(&extraction.spec, rules),
        false => Vec::new(),
    }
}
