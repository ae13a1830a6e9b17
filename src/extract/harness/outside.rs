//! Assumptions about what outside functions do.

use super::edit::{Namer, leave_first, non_null};
use crate::{
    model::Formula,
    spec::{
        BinaryOp, Choice, Exit, Expr, ExprKind, Function, FunctionId, Lifetime, LocalKind, Operation, Place, Role,
        Spec, Step, StepId, Type, Update, c_name, fold,
    },
};

/// A call of an outside function whose result is used.
pub struct Call {
    function: FunctionId,
    step: StepId,
    pub result: Expr,
}

/// `is_declared` says that the user's files declare it, so that it may return any number of its type.
pub fn calls(spec: &Spec, name: &str, is_declared: bool) -> Vec<Call> {
    let call = |id, function: &Function, step, code: &Step| match &code.operation {
        Some(Operation::Choose { into, choice: Choice::Outside(outside) }) if **outside == *name => {
            let result = value_from(function, into, is_declared).filter(|_| is_last_of_call(function, into))?;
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
fn value_from(function: &Function, chosen: &Place, is_declared: bool) -> Option<Expr> {
    let is_masked = |it: &Expr| matches!(it.kind(), ExprKind::Binary(BinaryOp::BitAnd, a, b) if a.as_read() == Some(chosen) && b.as_const().is_some());
    let mut values = Vec::new();
    for expr in function.steps.values().flat_map(Step::expressions) {
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Cast(bits) if part.ty().is_pointer() && is_masked(bits) => values.push(part),
            _ if part.as_read() == Some(chosen) || !is_declared && is_masked(part) => values.push(part),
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
            if let Some(Operation::Choose { into, choice: Choice::Failure(_) }) = &function.steps[id].operation
                && leads_to_allocation(function, id, into)
            {
                let fails = into.read();
                leave_first(&mut function.steps[id], fails, Exit::Discard);
            }
        }
    }
}

/// Whether the next operation, if this choice is not to fail, allocates a heap block.
fn leads_to_allocation(function: &Function, choice: StepId, fails: &Place) -> bool {
    let succeeding =
        |guard: &Expr| fold::rewrite(guard, &mut |it| (it.as_read() == Some(fails)).then(|| Expr::bool(false)));
    let next = |&id: &StepId| {
        let mut open = function.steps[id].cases.iter().filter(|case| !succeeding(&case.guard).is_false());
        open.find_map(|case| case.next())
    };
    let mut following = std::iter::successors(next(&choice), next).take(function.steps.len());
    let operation = following.find_map(|id| function.steps[id].operation.as_ref());
    matches!(operation, Some(Operation::Allocate { lifetime: Lifetime::Heap, .. }))
}

const ANY_ERROR: &str = "any_error";

/// When the step is an outside call that has failed, or has returned NULL.
pub fn failure(function: &Function, step: &Step) -> Option<Expr> {
    match step.operation.as_ref()? {
        Operation::Choose { into, choice: Choice::Failure(_) } => Some(into.read()),
        Operation::Choose { into, choice: Choice::Outside(_) } => {
            value_from(function, into, true).filter(|it| it.ty().is_pointer()).map(|it| fold::not(non_null(it)))
        }
        _ => None,
    }
}

/// Gives each function that clients call a local that says whether there has been such a failure.
pub fn watch_errors(spec: &mut Spec) {
    let namer = Namer::new(spec);
    for function in spec.functions.values_mut().filter(|it| it.role != Role::Internal) {
        for (id, fails) in
            function.steps.iter().filter_map(|(id, it)| Some((id, failure(function, it)?))).collect::<Vec<_>>()
        {
            let flag = any_error(function)
                .unwrap_or_else(|| namer.add_local(function, ANY_ERROR, Type::Bool, LocalKind::Output));
            let value = Expr::binary(BinaryOp::Or, flag.read(), fails);
            for case in function.steps[id].cases.iter_mut().filter(|case| !case.exit.stops_run()) {
                case.updates.push(Update { place: flag.clone(), value: value.clone(), source: case.source.clone() });
            }
        }
    }
}

/// That local, if the function has an outside call that can fail. Until one does, it may be unset.
pub fn any_error(function: &Function) -> Option<Place> {
    let found = function.locals.iter().find(|(_, it)| it.kind == LocalKind::Output && c_name(&it.name) == ANY_ERROR);
    found.map(|(id, _)| function.local_place(id))
}
