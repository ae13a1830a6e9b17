//! What follows when no run can reach some targets.

use std::collections::BTreeSet;

use super::Task;
use crate::{
    analysis::named::{are_alarms, named_state},
    evidence::{Answer, Finding, Target},
    model::GoalKind,
    spec::{BuiltIn, Exit, Question, Rule, RuleId, Source},
};

/// The answer that follows from no run reaching any of `excluded`, if one does.
pub fn conclude(task: &Task, question: Question, excluded: &BTreeSet<Target>) -> Option<Answer> {
    let answer = under_sequential_consistency(task, question, excluded)?;
    let can_fail = |property| {
        task.spec
            .steps()
            .flat_map(|step| &step.cases)
            .any(|case| matches!(case.exit, Exit::Fail(it, _) if it == property))
    };
    let minds_order = || match question {
        Question::BuiltIn(BuiltIn::LostWakeup) => task.spec.has_waits(),
        Question::BuiltIn(BuiltIn::Determinism) => false,
        Question::BuiltIn(
            it @ (BuiltIn::Overflow | BuiltIn::DivisionByZero | BuiltIn::Uninitialized | BuiltIn::Assertion),
        ) => can_fail(it),
        _ => true,
    };
    let is_race = question == Question::BuiltIn(BuiltIn::DataRace);
    let bounds = match (&task.model.weak_atomic, &task.model.tried_lock) {
        (Some(source), _) if minds_order() => {
            format!("every sequentially consistent run; the atomic at {source} allows others")
        }
        (_, Some(source)) if is_race => {
            format!(
                "no two accesses are ever both next; but the lock that is tried at {source} orders nothing if that fails"
            )
        }
        _ => return Some(answer),
    };
    (answer == Answer::Proved).then_some(Answer::Bounded(bounds))
}

fn under_sequential_consistency(task: &Task, question: Question, excluded: &BTreeSet<Target>) -> Option<Answer> {
    let (model, is_excluded) = (task.model, |target: Target| excluded.contains(&target));
    let id = match question {
        _ if is_excluded(Target::Called) => return Some(Answer::Vacuous("the assumptions allow no call".into())),
        Question::BuiltIn(property) => return is_excluded(Target::BuiltIn(property)).then_some(Answer::Proved),
        Question::Rule(id) => id,
    };
    if let Some(reason) = model.declined.get(&id) {
        return Some(Answer::Unknown(reason.clone()));
    }
    let never = |kind| Target::of_rule(model, id, kind).is_none_or(is_excluded);
    if !never(GoalKind::TooLarge)
        || (model.judged_in_deadlock.contains(&id) && !is_excluded(Target::BuiltIn(BuiltIn::Deadlock)))
    {
        return None;
    }
    if let Some((_, reason)) = needed_by(task, id).into_iter().find(|(target, _)| is_excluded(*target)) {
        return Some(Answer::Vacuous(reason.into()));
    }
    match task.spec.rule(id) {
        Rule::Possible(_) => never(GoalKind::Witness).then(|| {
            out_of_reach("no run reaches such a state", task.spec.requirements[id.requirement].source.clone())
        }),
        _ => never(GoalKind::Violation).then_some(Answer::Proved),
    }
}

/// The answer to a wish that no run meets.
pub fn out_of_reach(message: &str, source: Source) -> Answer {
    let (message, function, object) = (message.into(), "".into(), String::new());
    Answer::Violated(vec![Finding { message, source, function, object, trace: Vec::new(), run: None }])
}

/// What must be reachable for the rule to check anything, each with what to say if it is not.
pub fn needed_by(task: &Task, rule: RuleId) -> Vec<(Target, &'static str)> {
    let start = match task.spec.main() {
        Some(_) => "the program starts no thread, so no state is judged",
        None => "the assumptions allow no run",
    };
    let arises = match task.spec.rule(rule) {
        Rule::Call { when: None, .. } => "no call of the function returns",
        _ => "its condition never arises",
    };
    let is_alarm = are_alarms(task.spec, &named_state(task.spec, task.spec.rule(rule)));
    let started = (task.spec.rule(rule).function().is_none() && !is_alarm).then_some((Target::Started, start));
    started.into_iter().chain(Target::of_rule(task.model, rule, GoalKind::Trigger).map(|it| (it, arises))).collect()
}
