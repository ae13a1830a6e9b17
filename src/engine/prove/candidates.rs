//! Guesses at invariants: what the rules say, and what the code tests, each a little weakened.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use itertools::Itertools;

use super::interference::Interference;
use crate::{
    analysis::sharing::Sharing,
    engine::symbolic::memory::Memory,
    model::Model,
    spec::{BinaryOp, Expr, ExprKind, GlobalId, Place, Type, arithmetic::sync, fold},
};

/// So that the work for each function stays bounded when many share a variable.
const MAX_GUESSES_PER_GLOBAL: usize = 48;

/// A condition on globals that may hold at every cut.
pub struct Candidate {
    pub condition: Expr,
    /// It is claimed only while this mutex is free.
    pub unless_locked: Option<Place>,
    pub globals: BTreeSet<GlobalId>,
}

impl Candidate {
    pub fn claim(&self) -> Expr {
        let is_locked =
            |mutex: &Place| Expr::binary(BinaryOp::Eq, mutex.read(), Expr::constant(sync::LOCKED, Type::Mutex));
        fold::or(self.unless_locked.as_ref().map_or(Expr::bool(false), is_locked), self.condition.clone())
    }
}

pub fn candidates(model: &Model, sharing: &Sharing, memory: &Memory, interference: &Interference) -> Vec<Candidate> {
    let spec = &model.spec;
    let globals = |expr: &Expr| expr.reads().into_iter().map(Place::global).collect::<Option<BTreeSet<_>>>();
    let is_about_state = |expr: &Expr| {
        let is_personal = expr.any(&|part| matches!(part.kind(), ExprKind::Held(_) | ExprKind::HoldsAnyLock));
        !is_personal && globals(expr).is_some_and(|globals| globals.into_iter().any(|it| interference.is_mutable(it)))
    };
    let mut conditions: IndexSet<_> = model
        .hints
        .iter()
        .flat_map(|hint| hint.chain(BinaryOp::And))
        .filter(|it| is_about_state(it))
        .cloned()
        .collect();

    let ghostly = spec
        .functions
        .keys()
        .flat_map(|id| model.actions_of(id))
        .flat_map(|action| action.flattened())
        .map(|action| action.expr());
    let updates = spec
        .steps()
        .flat_map(|step| &step.cases)
        .flat_map(|case| &case.updates)
        .filter(|update| update.place.is_fixed());
    let bounds = updates.flat_map(|update| stored_bounds(&update.place, &update.value));
    let guesses = spec.steps().flat_map(|step| step.expressions()).chain(ghostly).flat_map(guesses).chain(bounds);
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for guess in guesses.unique().filter(is_about_state) {
        let globals =
            globals(&guess).unwrap_or_default().into_iter().filter(|&it| interference.is_mutable(it)).collect_vec();
        if globals.iter().all(|global| counts.get(global).is_none_or(|&count| count < MAX_GUESSES_PER_GLOBAL)) {
            globals.into_iter().for_each(|global| *counts.entry(global).or_default() += 1);
            conditions.insert(guess);
        }
    }

    let rests = spec.functions.iter().flat_map(|(id, function)| {
        function.steps.iter().filter(|(_, step)| !step.inner).map(move |(step, _)| (id, step))
    });
    let held_at_cuts: IndexSet<_> =
        rests.flat_map(|site| sharing.held_at(site).surely).filter(Place::is_fixed).collect();
    let with_locks = conditions.into_iter().flat_map(|condition| {
        let locks = held_at_cuts
            .iter()
            .filter(|mutex| interference.protects(memory, mutex, &condition))
            .cloned()
            .map(Some)
            .chain([None]);
        let globals = globals(&condition).unwrap_or_default();
        locks
            .map(|unless_locked| Candidate { condition: condition.clone(), unless_locked, globals: globals.clone() })
            .collect_vec()
    });
    with_locks.collect()
}

/// For each comparison or flag in the expression, the ways that it might always come out.
pub fn guesses(expr: &Expr) -> Vec<Expr> {
    use BinaryOp::*;
    let mut guesses = Vec::new();
    expr.walk(&mut |part| match part.kind() {
        ExprKind::Binary(op, a, b) if op.is_comparison() && matches!(a.ty(), Type::Int(_)) => {
            let own = [part.clone(), fold::not(part.clone())];
            guesses.extend([Le, Ge].map(|op| fold::binary(op, a.clone(), b.clone())).into_iter().chain(own));
        }
        ExprKind::Read(_) if *part.ty() == Type::Bool => guesses.extend([part.clone(), fold::not(part.clone())]),
        _ => {}
    });
    guesses.retain(|guess| guess.as_const().is_none());
    guesses
}

/// A variable is often never negative, and never past a constant that is stored in it or that it is reduced by.
pub fn stored_bounds(place: &Place, value: &Expr) -> Vec<Expr> {
    let Type::Int(int) = place.ty() else { return Vec::new() };
    let compared = |op, number| fold::binary(op, place.read(), Expr::constant(number, place.ty().clone()));
    let mut bounds = vec![compared(BinaryOp::Ge, 0)];
    value.walk(&mut |part| {
        bounds.extend(part.as_const().filter(|&it| it > 1 && int.contains(it)).map(|it| compared(BinaryOp::Le, it)))
    });
    bounds.retain(|bound| bound.as_const().is_none());
    bounds
}
