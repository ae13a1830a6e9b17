//! Atomic sections. Lowering only marks where they begin and end; this follows the steps in between.

use super::Unsupported;
use crate::spec::{Case, EffectKind, Exit, Operation, Ordering, Place, Step, fold};

/// Sections nest no deeper than this.
const DEEPEST: u8 = 8;

/// What an empty step does to the number of open sections.
#[derive(Clone, Copy)]
pub enum Mark {
    Begin,
    End,
    EndAll,
}

/// Rewrites a step that is reached in so many sections, and gives the number after it. `taken` is a `Bool` local.
pub fn place_in(step: &mut Step, mark: Option<Mark>, depth: u8, taken: Option<&Place>, is_main: bool) -> u8 {
    let after = match mark {
        Some(Mark::Begin) => depth + 1,
        Some(Mark::End) => depth.saturating_sub(1),
        Some(Mark::EndAll) => 0,
        None => depth,
    };
    if after == 0 {
        return after;
    }
    (step.atomic, step.inner) = (Some(Ordering::SeqCst), depth > 0);
    let source = step.source.clone();
    let refusal = |what: &str| {
        Case::new(
            source.clone(),
            Exit::Unsupported(Unsupported::because(format!("{what} inside an atomic section")).0.into()),
        )
    };
    let blocked_if = |guard| Case { guard, ..refusal("blocking") };
    match (step.operation.take(), taken) {
        _ if after > DEEPEST => step.cases = vec![refusal("so many others")],
        (Some(ref operation @ (Operation::Acquire(ref mutex) | Operation::AcquireShared(ref mutex))), Some(taken)) => {
            let (mutex, shared) = (mutex.clone(), operation.is_shared());
            step.operation = Some(Operation::TryAcquire { mutex, shared, into: taken.clone() });
            step.cases.insert(0, blocked_if(fold::not(taken.read())));
        }
        (Some(Operation::Await(condition)), _) => step.cases.insert(0, blocked_if(fold::not(condition))),
        (Some(Operation::Call { .. }), _) => step.cases = vec![refusal("a call of a recursive or large function")],
        (Some(operation), _) if operation.may_block() => step.cases = vec![refusal("blocking")],
        (operation, _) => step.operation = operation,
    }
    for case in &mut step.cases {
        if case.effects.iter().any(|effect| matches!(effect.kind, EffectKind::Sleep { .. })) {
            *case = blocked_if(case.guard.clone());
        } else if case.exit == Exit::Return && !is_main {
            *case = Case { guard: case.guard.clone(), ..refusal("returning") };
        }
    }
    after
}
