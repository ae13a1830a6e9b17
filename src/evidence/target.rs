//! The things that a run may reach.

use crate::{
    model::{GoalId, GoalKind, Model},
    spec::{BuiltIn, CaseId, Exit, Question, RuleId},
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
}
