//! A spec with its rules lowered to ghost state and goals, so that no engine or template has to know
//! the requirement forms.
//!
//! A model has no mathematical integers and no `old`: each is a machine integer wide enough never to
//! wrap, or a ghost variable.

mod calls;
mod formula;
mod ghosts;
mod slice;
mod snapshot;
mod states;
mod told;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, entity_impl};

pub use self::formula::Formula;
use crate::{
    analysis::{
        clusters::Footprint,
        flow::Flow,
        liveness::{self, Liveness, Locals},
        points_to::Object,
        sharing::Sharing,
    },
    spec::{CaseId, Expr, FunctionId, Operation, Place, Question, Rule, RuleId, Source, Spec, StepId},
};

#[derive(Clone, Debug)]
pub struct Model {
    /// The formulas that it tells of.
    pub formulas: Vec<RuleId>,
    /// The spec's own steps, with ghost globals and ghost locals after its own. Ghost globals start as
    /// 0, and a ghost local that is unset counts as 0. Every `Choose` goes into a local.
    pub spec: Spec,
    /// Globals from this position on are ghosts.
    pub real_globals: usize,
    pub goals: PrimaryMap<GoalId, Goal>,
    goal_ids: BTreeMap<Goal, GoalId>,
    /// Run once, when rules about states begin to be judged: at the start if there is no initialiser,
    /// after it has succeeded, or when `main` starts its first thread. They use no locals.
    pub on_start: Vec<Action>,
    /// Run when a call of the function starts, once its `requires` has held.
    pub on_call: BTreeMap<FunctionId, Vec<Action>>,
    pub monitors: BTreeMap<CaseId, Monitor>,
    /// Conditions on globals that would help a proof by induction if they were invariants.
    pub hints: Vec<Expr>,
    /// An atomic access that allows more than the sequentially consistent runs, if threads can meet at all.
    pub weak_atomic: Option<Source>,
    /// A `trylock`, if some accesses have no common lock. When it fails, it keeps them apart without ordering them.
    pub tried_lock: Option<Source>,
    /// The rules that have no monitor, and why.
    pub declined: BTreeMap<RuleId, String>,
    /// The rules whose state a thread may be updating as it blocks. If it blocks for good, that state is
    /// judged too, which no monitor sees.
    pub judged_in_deadlock: BTreeSet<RuleId>,
    /// The rules about calls whose monitor may raise a false alarm, since other threads run during the call.
    pub overcautious: BTreeSet<RuleId>,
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
    /// Gives a value to whoever follows the run for a rule over time.
    Tell(Told, Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Told {
    /// Whether the formula's atom at this position holds. Each judged state tells of all, in order.
    Atom(RuleId, usize),
    /// No state is judged until the atoms are told again.
    Updating(RuleId),
    Accepted,
    Delivered,
    /// Whether a weak compare-and-swap fails for no reason.
    WeakFailure,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GoalId(u32);
entity_impl!(GoalId, "goal");

/// Something that a run may reach, and what that would mean for a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Goal {
    pub rule: RuleId,
    pub kind: GoalKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    pub fn new(spec: &Spec, questions: &[Question]) -> Self {
        let mut model = Self {
            formulas: Vec::new(),
            spec: spec.clone(),
            real_globals: spec.globals.len(),
            goals: PrimaryMap::new(),
            goal_ids: BTreeMap::new(),
            on_start: Vec::new(),
            on_call: BTreeMap::new(),
            monitors: BTreeMap::new(),
            hints: Vec::new(),
            weak_atomic: None,
            tried_lock: None,
            declined: BTreeMap::new(),
            judged_in_deadlock: BTreeSet::new(),
            overcautious: BTreeSet::new(),
        };
        for function in model.spec.functions.values_mut() {
            function.requires.iter_mut().chain(&mut function.succeeds).for_each(|it| *it = Formula::assumed(it));
            ghosts::choose_into_locals(function, &spec.layout);
        }
        let asked = questions.iter().filter_map(|question| match question {
            Question::Rule(id) => Some((*id, spec.rule(*id))),
            Question::BuiltIn(_) => None,
        });
        let code = model.spec.clone();
        let sharing = Sharing::new(&code);
        let is_concurrent = sharing.contested().next().is_some();
        model.weak_atomic = spec.weak_atomic().filter(|_| is_concurrent).map(|step| step.source.clone());
        let tried = spec.steps().find(|step| matches!(step.operation, Some(Operation::TryAcquire { .. })));
        model.tried_lock = tried.filter(|_| sharing.racy().next().is_some()).map(|step| step.source.clone());
        let mut builder = ghosts::Builder::new(&mut model, &code, &sharing);
        let (of_runs, of_states): (Vec<_>, Vec<_>) =
            asked.partition(|(_, rule)| rule.is_over_time() && !matches!(rule, Rule::Temporal(_)));
        if questions.iter().any(|&it| spec.is_over_time(it)) {
            told::lower(&mut builder, of_runs.into_iter().map(|(_, rule)| rule));
        }
        for (named, rules) in states::by_named_state(&code, of_states.into_iter()) {
            states::lower(&mut builder, &named, &rules);
        }
        model
    }

    /// Whether two accesses may race though they are never both next, so that only vector clocks show it.
    pub fn hides_races(&self) -> bool {
        self.weak_atomic.is_some() || self.tried_lock.is_some()
    }

    pub fn goal(&self, rule: RuleId, kind: GoalKind) -> Option<GoalId> {
        self.goal_ids.get(&Goal { rule, kind }).copied()
    }

    /// What a function's steps and ghost code use.
    pub fn footprint(&self, sharing: &Sharing, function: FunctionId) -> Footprint {
        let mut footprint = Footprint::of(&self.spec, sharing, function);
        for action in self.actions_of(function).flat_map(Action::flattened) {
            footprint.add_reads(sharing, function, action.expr());
            let stored = action.target().and_then(Place::global).map(Object::Global);
            footprint.used.extend(stored);
            footprint.changed.extend(stored);
        }
        footprint
    }

    /// Which of a function's locals its steps or its ghost code may still read.
    pub fn liveness(&self, function: FunctionId, flow: &Flow, has_heap: bool) -> Liveness {
        let code = &self.spec.functions[function];
        Liveness::with_monitors(&self.spec, code, flow, has_heap, |step, case, is_after, live| {
            let monitor = self.monitor(CaseId { function, step, case });
            needed_by(if is_after { &monitor.after } else { &monitor.before }, live);
        })
    }

    pub fn monitor(&self, case: CaseId) -> &Monitor {
        static NONE: Monitor = Monitor { before: Vec::new(), after: Vec::new() };
        self.monitors.get(&case).unwrap_or(&NONE)
    }

    /// All the ghost code that runs as part of a function.
    pub fn actions_of(&self, function: FunctionId) -> impl Iterator<Item = &Action> {
        let from = CaseId { function, step: StepId::ENTRY, case: 0 };
        let monitors = self.monitors.range(from..).take_while(move |(case, _)| case.function == function);
        let around = monitors.flat_map(|(_, monitor)| monitor.before.iter().chain(&monitor.after));
        self.on_call.get(&function).into_iter().flatten().chain(around)
    }
}

impl Action {
    /// This action and those inside it.
    pub fn flattened(&self) -> Vec<&Self> {
        let inner = match self {
            Self::If(_, body) => body.as_slice(),
            _ => &[],
        };
        std::iter::once(self).chain(inner.iter().flat_map(Self::flattened)).collect()
    }

    /// The value that it stores, or the condition that it tests.
    pub fn expr(&self) -> &Expr {
        match self {
            Self::Assign(_, expr) | Self::Reach(_, expr) | Self::If(expr, _) | Self::Tell(_, expr) => expr,
        }
    }

    pub fn target(&self) -> Option<&Place> {
        match self {
            Self::Assign(place, _) => Some(place),
            _ => None,
        }
    }
}

/// From the locals that are live after the ghost code, those that are live before it.
fn needed_by(ghost_code: &[Action], live: &mut Locals) {
    for action in ghost_code.iter().rev() {
        if let Action::If(_, body) = action {
            let mut inside = live.clone();
            needed_by(body, &mut inside);
            live.extend(inside);
        }
        action.target().into_iter().for_each(|place| liveness::overwrite(place, live));
        liveness::add_reads(action.expr(), live);
    }
}
