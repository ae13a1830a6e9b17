//! The client's own part of a function: the first steps, which work out its pointer arguments.
//!
//! The C has no such steps, so the exports must tell them from the function's own.

use std::collections::BTreeSet;

use crate::{
    analysis::flow::Flow,
    spec::{
        Choice, Expr, ExprKind, Function, Global, LocalId, LocalKind, Operation, Place, Root, StepId, Type, Update,
        c_name,
    },
};

/// The stores that give the pointer arguments their values.
pub fn assignments(function: &Function) -> impl Iterator<Item = (StepId, &Update)> {
    let updates = function
        .steps
        .iter()
        .flat_map(|(id, step)| step.cases.iter().flat_map(|case| &case.updates).map(move |update| (id, update)));
    updates.filter(|(_, update)| {
        *update.value.kind() != ExprKind::Unset
            && update.place.local().is_some_and(|it| matches!(function.locals[it].kind, LocalKind::Argument(_)))
    })
}

/// The steps whose operation comes before the arguments are assigned.
pub fn opening(function: &Function) -> BTreeSet<StepId> {
    let (mut pending, mut steps) = (assignments(function).map(|(step, _)| step).collect::<Vec<_>>(), BTreeSet::new());
    if pending.is_empty() {
        return steps;
    }
    let flow = Flow::new(function);
    while let Some(step) = pending.pop() {
        if steps.insert(step) {
            pending.extend(&flow.predecessors[step]);
        }
    }
    steps
}

/// What the client has chosen for the memory that a step allocates.
#[derive(Default)]
pub struct Provision<'a> {
    /// The local that has a value for each of its cells.
    pub content: Option<&'a Place>,
    /// Its length was chosen too, and its last element is 0.
    pub is_string: bool,
}

impl<'a> Provision<'a> {
    /// For one argument, a client chooses whether it is NULL, then a string's length, and then the content.
    pub fn of(function: &'a Function, allocation: StepId) -> Self {
        let Some(Operation::Allocate { count, into, .. }) = &function.steps[allocation].operation else {
            return Self::default();
        };
        let argument = assignments(function).find(|(_, update)| update.value.reads().contains(&into));
        let Some((_, Update { place: argument, .. })) = argument else { return Self::default() };
        let (flag, counted) = (null_flag(function, argument), count.reads());
        let chosen = choices(function, argument).filter(|&it| Some(it) != flag);
        let (lengths, contents): (Vec<_>, Vec<_>) = chosen.partition(|it| counted.contains(it));
        Self { content: contents.first().copied(), is_string: !lengths.is_empty() }
    }
}

/// What the client chooses for a pointer argument, in order.
fn choices<'a>(function: &'a Function, argument: &Place) -> impl Iterator<Item = &'a Place> + use<'a> {
    let own = argument.local().map(|it| c_name(&function.locals[it].name));
    opening(function).into_iter().filter_map(move |step| match &function.steps[step].operation {
        Some(Operation::Choose { into, choice: Choice::Argument(name) }) if own == Some(name) => Some(into),
        _ => None,
    })
}

/// The choice of whether to pass NULL instead, if the client has one.
pub fn null_flag<'a>(function: &'a Function, argument: &Place) -> Option<&'a Place> {
    let is_null = |part: &Expr| part.ty().is_pointer() && part.as_const() == Some(0);
    let may_be_null = assignments(function).any(|(_, it)| it.place == *argument && it.value.any(&is_null));
    choices(function, argument).next().filter(|first| may_be_null && *first.ty() == Type::Bool)
}

/// What the C function is passed, in its order.
pub fn passed(function: &Function) -> Vec<LocalId> {
    let mut passed: Vec<_> = function.parameters().collect();
    let pointers = function.locals.iter().filter_map(|(id, local)| match local.kind {
        LocalKind::Argument(position) => Some((usize::from(position), id)),
        _ => None,
    });
    for (position, id) in pointers.collect::<BTreeSet<_>>() {
        passed.insert(position.min(passed.len()), id);
    }
    passed
}

/// Whether it is the clients' pointer to the object that they share.
pub fn is_handle(global: &Global) -> bool {
    global.of_clients && global.ty.is_pointer()
}

/// Whether it is a table of the pointers that clients keep between calls.
pub fn is_table(global: &Global) -> bool {
    global.of_clients && matches!(global.ty, Type::Array(..))
}

/// Whether the client may set a pointer in a struct of its own. The spec does not say which stores are the client's.
pub fn links_memory(function: &Function) -> bool {
    let steps = || opening(function).into_iter().map(|step| &function.steps[step]);
    let blocks = steps().filter_map(|step| match &step.operation {
        Some(Operation::Allocate { into, .. }) => Some(into),
        _ => None,
    });
    let blocks: Vec<_> = blocks.collect();
    steps().flat_map(|step| &step.cases).flat_map(|case| &case.updates).any(|Update { place, .. }| {
        let is_own =
            matches!(&place.root, Root::Deref(pointer) if pointer.reads().iter().any(|it| blocks.contains(it)));
        is_own && place.ty().is_pointer() && !place.path.is_empty()
    })
}

/// Whether it is the shared object itself, which the initialiser fills in.
pub fn is_object(global: &Global) -> bool {
    global.of_clients && matches!(global.ty, Type::Struct(_))
}
