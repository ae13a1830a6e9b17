//! Assumptions about what outside functions do.

use super::edit::{leave_first, non_null};
use crate::{
    model::Formula,
    spec::{
        BinaryOp, Choice, Exit, Expr, ExprKind, Function, FunctionId, Lifetime, LocalKind, Operation, Place, Spec,
        Step, StepId, fold,
    },
};

/// A call of an outside function whose result is used.
pub struct Call {
    function: FunctionId,
    step: StepId,
    pub result: Expr,
}

/// `is_limited` says that the reader masks its result. Any other mask is the C's own.
pub fn calls(spec: &Spec, name: &str, is_limited: bool) -> Vec<Call> {
    let call = |id, function: &Function, step, code: &Step| match &code.operation {
        Some(Operation::Choose { into, choice: Choice::Outside(outside) }) if **outside == *name => {
            let result = value_from(function, into, is_limited).filter(|_| is_last_of_call(function, into))?;
            Some(Call { function: id, step, result })
        }
        _ => None,
    };
    let steps =
        spec.functions.iter().flat_map(|(id, it)| it.steps.iter().map(move |(step, code)| (id, it, step, code)));
    steps.filter_map(|(id, function, step, code)| call(id, function, step, code)).collect()
}

/// Whether a choice into this place is of a call's result, rather than of what the call overwrites before that.
pub(super) fn is_last_of_call(function: &Function, into: &Place) -> bool {
    into.path.is_empty() && into.local().is_some_and(|local| function.locals[local].kind == LocalKind::Temporary)
}

/// What the C gets, if it uses that. A pointer, a time or a random number is made by masking the chosen bits.
fn value_from(function: &Function, chosen: &Place, is_limited: bool) -> Option<Expr> {
    let is_masked = |it: &Expr| matches!(it.kind(), ExprKind::Binary(BinaryOp::BitAnd, a, b) if a.as_read() == Some(chosen) && b.as_const().is_some());
    let mut values = Vec::new();
    for expr in function.steps.values().flat_map(Step::expressions) {
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Cast(bits) if part.ty().is_pointer() && is_masked(bits) => values.push(part),
            _ if part.as_read() == Some(chosen) || is_limited && is_masked(part) => values.push(part),
            _ => {}
        });
    }
    values.first().copied().cloned()
}

impl Call {
    /// Rules out the runs in which the condition, on mathematical integers, does not hold after it.
    pub fn assume(&self, spec: &mut Spec, condition: &Expr) {
        let step = &mut spec.functions[self.function].steps[self.step];
        leave_first(step, fold::not(Formula::assumed(condition)), Exit::Discard);
    }
}

pub fn let_allocation_succeed(spec: &mut Spec) {
    for function in spec.functions.values_mut() {
        for id in function.steps.keys() {
            if let Some(fails) = failure_to_allocate(function, &function.steps[id]) {
                leave_first(&mut function.steps[id], fails, Exit::Discard);
            }
        }
    }
}

/// When the step chooses to fail, if its next operation would otherwise allocate a heap block.
pub fn failure_to_allocate(function: &Function, choice: &Step) -> Option<Expr> {
    let Some(Operation::Choose { into: fails, choice: Choice::Failure(_) }) = &choice.operation else { return None };
    let succeeding =
        |guard: &Expr| fold::rewrite(guard, &mut |it| (it.as_read() == Some(fails)).then(|| Expr::bool(false)));
    let next = |step: &&Step| {
        let mut open = step.cases.iter().filter(|case| !succeeding(&case.guard).is_false());
        open.find_map(|case| case.next()).map(|id| &function.steps[id])
    };
    let mut following = std::iter::successors(next(&choice), next).take(function.steps.len());
    let operation = following.find_map(|step| step.operation.as_ref());
    matches!(operation, Some(Operation::Allocate { lifetime: Lifetime::Heap, .. })).then(|| fails.read())
}

/// When the step is an outside call that has failed, or has returned NULL.
pub fn failure(function: &Function, step: &Step) -> Option<Expr> {
    match step.operation.as_ref()? {
        Operation::Choose { into, choice: Choice::Failure(_) } => Some(into.read()),
        Operation::Choose { into, choice: Choice::Outside(_) } => {
            value_from(function, into, false).filter(|it| it.ty().is_pointer()).map(|it| fold::not(non_null(it)))
        }
        _ => None,
    }
}
