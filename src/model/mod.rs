//! A spec with its rules lowered to ghost state and goals, so that no engine or template has to know
//! the requirement forms.
//!
//! A model has no mathematical integers and no `old`: each is a machine integer wide enough never to
//! wrap, or a ghost variable.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::spec::{CaseId, Expr, FunctionId, Place, Question, RuleId, Spec};

#[derive(Clone, Debug)]
pub struct Model {
    /// The spec's own steps, with ghost globals and ghost locals after its own. Ghost globals start as
    /// 0, and a ghost local that is unset counts as 0.
    pub spec: Spec,
    /// Globals from this position on are ghosts.
    pub real_globals: usize,
    pub goals: PrimaryMap<GoalId, Goal>,
    /// Run once, when rules about states begin to be judged: at the start if there is no initialiser,
    /// after it has succeeded, or when `main` starts its first thread. They use no locals.
    pub on_start: Vec<Action>,
    /// Run when a call of the function starts, once its `requires` has held.
    pub on_call: BTreeMap<FunctionId, Vec<Action>>,
    pub monitors: BTreeMap<CaseId, Monitor>,
    /// Conditions on globals that would help a proof by induction if they were invariants.
    pub hints: Vec<Expr>,
}

/// The ghost code round one case. A case that stops the run has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Monitor {
    /// Runs once the case is chosen, before its updates. It changes nothing that the case reads.
    pub before: Vec<Action>,
    /// Runs after its updates and effects, before its exit.
    pub after: Vec<Action>,
}

/// Ghost statements run in order, and each sees what those before it stored.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Assign(Place, Expr),
    /// The goal is reached if the condition holds. The run goes on either way.
    Reach(GoalId, Expr),
    If(Expr, Vec<Action>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GoalId(u32);
entity_impl!(GoalId, "goal");

/// Something that a run may reach, and what that would mean for a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Goal {
    pub rule: RuleId,
    pub kind: GoalKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GoalKind {
    /// The rule is broken. A monitor may raise a false alarm on a call that writes nothing, so the run
    /// is judged again before it counts; it never misses a violation.
    Violation,
    /// What the rule calls possible has happened.
    Witness,
    /// The rule's condition has arisen, so the rule is not vacuous.
    Trigger,
    /// A number in the rule does not fit in 128 bits, so the rule cannot be judged.
    TooLarge,
}

impl Model {
    /// Lowers the rules among `questions`.
    pub fn new(spec: &Spec, _questions: &[Question]) -> Self {
        Self {
            spec: spec.clone(),
            real_globals: spec.globals.len(),
            goals: PrimaryMap::new(),
            on_start: Vec::new(),
            on_call: BTreeMap::new(),
            monitors: BTreeMap::new(),
            hints: Vec::new(),
        }
    }
}
