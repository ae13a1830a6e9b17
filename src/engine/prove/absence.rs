//! What the text of a spec rules out by itself, for where induction cannot go: an error that no case raises.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::{
    analysis::{flow::Truth, liveness::has_heap, sharing::Sharing},
    engine::symbolic::{
        solver::Solver,
        term::{BIT, Term},
    },
    evidence::Target,
    spec::{BinaryOp, BuiltIn, Choice, EffectKind, Exit, Expr, ExprKind, Function, Operation, Place, Spec, Step, fold},
};

/// Nothing is ruled out unless every step says what happens in every state, so that no [`gap`] can hold.
pub fn excluded(spec: &Spec, sharing: &Sharing, solver: &mut Solver) -> BTreeSet<Target> {
    let exits = || spec.steps().flat_map(|step| &step.cases).map(|case| &case.exit);
    let gaps: Vec<_> = spec.steps().map(gap).collect();
    if exits().any(|exit| matches!(exit, Exit::Unsupported(_)))
        || solver.decide(&[], &gaps, |_, _| {}).iter().any(|it| *it != Truth::No)
    {
        return BTreeSet::new();
    }
    let operations = || spec.steps().filter_map(|step| step.operation.as_ref());
    let effects =
        || spec.steps().flat_map(|step| &step.cases).flat_map(|case| &case.effects).map(|effect| &effect.kind);
    let mut locks = operations().filter_map(Operation::mutex).chain(effects().flat_map(EffectKind::places)).peekable();
    let synchronises = locks.peek().is_some() || operations().any(Operation::may_block);
    let has_loose_memory =
        locks.any(|lock| !lock.is_fixed()) || effects().any(|it| matches!(it, EffectKind::Free(..))) || has_heap(spec);
    let loops = sharing.flows.values().any(|flow| flow.loop_heads.iter().next().is_some())
        || !sharing.threads.called.is_empty();
    let has_other_cause = |property| match property {
        BuiltIn::Deadlock => synchronises || loops,
        BuiltIn::LockMisuse => synchronises,
        BuiltIn::Memory => has_loose_memory,
        BuiltIn::Divergence => loops && spec.main().is_none(),
        other => is_doubtful(spec, sharing, other),
    };
    let is_raised = |property| exits().any(|exit| matches!(exit, Exit::Fail(it, _) if *it == property));
    BuiltIn::ALL
        .into_iter()
        .filter(|&it| !is_raised(it) && !has_other_cause(it))
        .map(Target::BuiltIn)
        .chain([Target::Unsupported])
        .collect()
}

/// Whether a property that no single step breaks may be broken, by the shape of the whole.
pub fn is_doubtful(spec: &Spec, sharing: &Sharing, property: BuiltIn) -> bool {
    match property {
        BuiltIn::DataRace => sharing.racy().next().is_some(),
        BuiltIn::LostWakeup => spec.has_waits(),
        BuiltIn::Determinism => match spec.main() {
            Some(main) => result_varies(&spec.functions[main]),
            None => spec.functions.values().any(uses_outside_value) || !sharing.threads.started.is_empty(),
        },
        other => other == BuiltIn::Conformance,
    }
}

/// A whole program is one call, of which only the result can be seen.
fn result_varies(main: &Function) -> bool {
    let updates = main.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    let stored = updates
        .filter(|update| update.place.local().is_some() && update.place.local() == main.result())
        .map(|it| it.value.as_const());
    let targets = main
        .steps
        .values()
        .filter_map(|step| step.operation.as_ref()?.target())
        .filter(|it| it.local().is_some() && it.local() == main.result());
    let results: BTreeSet<_> = stored.chain(targets.map(|_| None)).collect();
    results.len() > 1 || results.contains(&None)
}

fn uses_outside_value(function: &Function) -> bool {
    let read: BTreeSet<_> =
        function.steps.values().flat_map(Step::expressions).flat_map(Expr::reads).filter_map(Place::local).collect();
    function.steps.values().any(|step| match &step.operation {
        Some(Operation::Choose { into, choice: Choice::Outside(_) }) => {
            into.local().is_none_or(|it| read.contains(&it) || function.locals[it].kind.is_visible())
        }
        _ => false,
    })
}

/// When no case of the step applies, with each comparison taken as a flag of its own.
pub fn gap(step: &Step) -> Term {
    fn logic(condition: &Expr, flags: &mut IndexMap<Expr, Term>) -> Term {
        match condition.kind() {
            ExprKind::Const(value, _) => Term::Const(*value),
            ExprKind::Binary(BinaryOp::And, a, b) => logic(a, flags).and(&logic(b, flags)),
            ExprKind::Binary(BinaryOp::Or, a, b) => logic(a, flags).or(&logic(b, flags)),
            _ => match flags.get(&fold::not(condition.clone())) {
                Some(opposite) => opposite.not(),
                None => flags.entry(condition.clone()).or_insert_with(|| Term::fresh(BIT)).clone(),
            },
        }
    }
    let mut flags = IndexMap::new();
    Term::any(step.cases.iter().map(|case| logic(&case.guard, &mut flags))).not()
}
