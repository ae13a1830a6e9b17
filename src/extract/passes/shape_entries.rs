//! Decides whether a call starts together with its first lock, or as a step of its own.

use crate::{
    analysis::flow::Flow,
    spec::{Case, Exit, Expr, Function, LocalKind, Operation, Place, Spec, Step, StepId},
};

/// Nobody can see the local work before a call's first lock, so it moves behind the lock, and the usual
/// `lock; work; unlock` becomes one step. But an assumption about the state speaks of the moment when the
/// call starts, and others may run between that and the lock: there the start is a step of its own.
pub fn shape_entries(spec: &mut Spec) {
    for function in spec.functions.values_mut() {
        match function.requires_state() {
            false => lock_at_entry(function),
            // An atomic entry is the clients' own count of calls in progress, and so already is the start.
            true if function.steps[StepId::ENTRY].atomic.is_some() => {}
            true => add_empty_entry(function),
        }
    }
}

fn add_empty_entry(function: &mut Function) {
    let first = function.steps.push(function.steps[StepId::ENTRY].clone());
    let cases = vec![Case::new(function.source.clone(), Exit::Goto(first))];
    function.steps[StepId::ENTRY] = Step::new("entry".into(), function.source.clone(), None, cases);
}

fn lock_at_entry(function: &mut Function) {
    let (flow, mut id) = (Flow::new(function), StepId::ENTRY);
    while let Step { operation: None, atomic: None, cases, .. } = &function.steps[id] {
        match cases.as_slice() {
            [case @ Case { exit: Exit::Goto(next), .. }]
                if !case.touches_shared() && flow.predecessors[*next].len() == 1 =>
            {
                id = *next
            }
            _ => return,
        }
    }
    let is_argument =
        |read: &Place| read.local().is_some_and(|local| function.locals[local].kind == LocalKind::Parameter);
    if let Some(Operation::Acquire(mutex) | Operation::AcquireShared(mutex)) = &function.steps[id].operation
        && mutex.operands().flat_map(Expr::reads).all(is_argument)
    {
        let (operation, source) = (function.steps[id].operation.take(), function.steps[id].source.clone());
        let entry = &mut function.steps[StepId::ENTRY];
        (entry.operation, entry.source) = (operation, source);
    }
}
