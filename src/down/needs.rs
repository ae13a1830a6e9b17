//! What a call needs beyond variables, locks and conditions. The checks of such a call are not exact.

use super::{
    client,
    obstacles::{may_be_function, places},
    state::is_in_stand_in,
};
use crate::spec::{EffectKind, Expr, ExprKind, Function, LocalKind, Operation, Place, Root, Spec, Step};

#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// It allocates, frees, or follows a pointer that it did not make itself.
    pub memory: bool,
    pub atomics: bool,
    /// The spec's own cells for a semaphore, a barrier, once or a kind of mutex.
    pub primitives: bool,
    /// It may call through a pointer.
    pub names_function: bool,
    /// Only so many clients may be in it.
    pub is_counted: bool,
    /// Rules read outputs of it that only the spec works out, such as a protocol's state.
    pub notes: bool,
}

impl Needs {
    /// Of a call of the first function, which may run the others.
    pub fn of(spec: &Spec, functions: &[&Function]) -> Self {
        let steps = || functions.iter().flat_map(|function| function.steps.values());
        let of_clients = |place: &Place| place.global().map(|it| &spec.globals[it]).filter(|it| it.of_clients);
        let is_counter = |place: &Place| of_clients(place).is_some() && !is_in_memory(spec, place);
        let follows_pointer = steps().flat_map(places).any(|place| matches!(place.root, Root::Deref(_)));
        let mut locals = functions.iter().flat_map(|function| function.locals.values());
        let mut assumed = functions.iter().flat_map(|function| function.requires.iter().chain(&function.succeeds));
        let is_plain = |place: &Place| {
            place.is_shared() && of_clients(place).is_none_or(client::is_object) && !is_in_stand_in(place)
        };
        Self {
            memory: steps().any(allocates_or_frees)
                || locals.any(|local| matches!(local.kind, LocalKind::Argument(_)))
                || steps().flat_map(places).any(|place| of_clients(place).is_some() && !is_counter(place))
                || assumed.any(|condition| reads_memory(spec, condition))
                || (follows_pointer && takes_pointer(functions)),
            atomics: steps()
                .any(|step| step.atomic.is_some() && !places(step).any(is_in_stand_in) && places(step).any(is_plain)),
            primitives: steps().flat_map(places).any(|place| is_in_stand_in(place) && !place.ty().is_sync()),
            names_function: steps().flat_map(Step::expressions).any(|expr| expr.any(&may_be_function)),
            is_counted: steps().flat_map(places).any(is_counter),
            notes: functions.iter().any(|function| has_outputs(function)),
        }
    }

    /// Whether the spec must run beside the C when rules are checked.
    pub fn runs_spec(self) -> bool {
        self.memory || self.notes
    }

    pub fn any(self) -> bool {
        self.memory || self.atomics || self.primitives || self.is_counted
    }
}

pub fn has_outputs(function: &Function) -> bool {
    function.locals.values().any(|local| local.kind == LocalKind::Output)
}

pub fn allocates_or_frees(step: &Step) -> bool {
    matches!(step.operation, Some(Operation::Allocate { .. })) || frees(step)
}

pub fn frees(step: &Step) -> bool {
    step.cases.iter().flat_map(|case| &case.effects).any(|effect| matches!(effect.kind, EffectKind::Free(..)))
}

/// Whether a pointer leads to it, or it is the clients' object or a pointer that they keep.
pub fn is_in_memory(spec: &Spec, place: &Place) -> bool {
    match place.root {
        Root::Deref(_) => true,
        Root::Global(global) => {
            [client::is_handle, client::is_object, client::is_table].iter().any(|test| test(&spec.globals[global]))
        }
        Root::Local(_) => false,
    }
}

pub fn reads_memory(spec: &Spec, expr: &Expr) -> bool {
    expr.any(&|part| matches!(part.kind(), ExprKind::Read(it) | ExprKind::Address(it) if is_in_memory(spec, it)))
}

/// Whether it names the object that clients share.
pub fn reads_object(spec: &Spec, expr: &Expr) -> bool {
    let is_object = |place: &Place| place.global().is_some() && is_in_memory(spec, place);
    expr.any(&|part| matches!(part.kind(), ExprKind::Read(it) | ExprKind::Address(it) if is_object(it)))
}

/// Whether a pointer that the call did not make itself may reach it. CBMC would take it for any address at all.
fn takes_pointer(functions: &[&Function]) -> bool {
    let is_foreign = |expr: &Expr| match expr.kind() {
        ExprKind::Read(place) => place.is_shared() && expr.ty().is_pointer(),
        ExprKind::Cast(number) => expr.ty().is_pointer() && !number.ty().is_pointer(),
        _ => false,
    };
    let reads_argument = |entry: &&Function| {
        let is_argument = |place: &Place| {
            place.ty().is_pointer() && place.local().is_some_and(|it| entry.locals[it].kind == LocalKind::Parameter)
        };
        entry.steps.values().flat_map(Step::expressions).flat_map(Expr::reads).any(is_argument)
    };
    let receives = |step: &Step| match &step.operation {
        Some(Operation::Call { .. }) | None => false,
        Some(other) => other.target().is_some_and(|into| into.ty().is_pointer()),
    };
    let mut steps = functions.iter().flat_map(|function| function.steps.values());
    functions.first().is_some_and(reads_argument)
        || steps.any(|step| receives(step) || step.expressions().any(|expr| expr.any(&is_foreign)))
}
