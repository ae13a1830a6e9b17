//! The things that a run may reach, and what follows when none can.

use std::collections::BTreeSet;

use super::{Answer, Finding, Task};
use crate::{
    model::{GoalId, GoalKind, Model},
    spec::{BuiltIn, CaseId, Exit, Question, Rule, RuleId},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Goal(GoalId),
    /// A violation of this property.
    BuiltIn(BuiltIn),
    /// A case of the model is taken.
    Case(CaseId),
    /// Some call is made.
    Called,
    /// Rules about states begin to be judged.
    Started,
    /// The spec does not say what happens next.
    Unsupported,
}

impl Target {
    pub fn all(model: &Model) -> impl Iterator<Item = Self> {
        let cases = model.spec.functions.keys().flat_map(|id| model.spec.cases_of(id)).map(|(id, _)| Self::Case(id));
        let general =
            BuiltIn::ALL.map(Self::BuiltIn).into_iter().chain([Self::Called, Self::Started, Self::Unsupported]);
        model.goals.keys().map(Self::Goal).chain(general).chain(cases)
    }

    /// The property that reaching it violates.
    pub fn question(self, model: &Model) -> Option<Question> {
        match self {
            Self::Goal(goal) => {
                (model.goals[goal].kind == GoalKind::Violation).then(|| Question::Rule(model.goals[goal].rule))
            }
            Self::BuiltIn(property) => Some(Question::BuiltIn(property)),
            Self::Case(id) => match model.spec.case(id).exit {
                Exit::Fail(property, _) => Some(Question::BuiltIn(property)),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn of_rule(model: &Model, rule: RuleId, kind: GoalKind) -> Option<Self> {
        model.goal(rule, kind).map(Self::Goal)
    }

    /// What must be reachable for the rule to check anything, each with what to say if it is not.
    pub fn needed_by(task: &Task, rule: RuleId) -> Vec<(Self, &'static str)> {
        let start = match task.spec.main() {
            Some(_) => "the program starts no thread, so no state is judged",
            None => "the assumptions allow no run",
        };
        let arises = match task.spec.rule(rule) {
            Rule::Call { when: None, .. } => "no call of the function returns",
            _ => "its condition never arises",
        };
        let started = task.spec.rule(rule).function().is_none().then_some((Self::Started, start));
        started.into_iter().chain(Self::of_rule(task.model, rule, GoalKind::Trigger).map(|it| (it, arises))).collect()
    }
}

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
    if let Some((_, reason)) = Target::needed_by(task, id).into_iter().find(|(target, _)| is_excluded(*target)) {
        return Some(Answer::Vacuous(reason.into()));
    }
    match task.spec.rule(id) {
        Rule::Possible(_) => never(GoalKind::Witness).then(|| {
            let (message, source) =
                ("no run reaches such a state".into(), task.spec.requirements[id.requirement].source.clone());
            Answer::Violated(vec![Finding {
                message,
                source,
                function: "".into(),
                object: String::new(),
                trace: Vec::new(),
                run: None,
            }])
        }),
        _ => never(GoalKind::Violation).then_some(Answer::Proved),
    }
}
