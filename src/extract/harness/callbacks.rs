//! Outside functions that call back into the library. The call is made in line, so it runs under the same locks.

use cranelift_entity::SecondaryMap;

use super::{
    edit::{Namer, Places, add_step, non_null, refuse},
    outside::is_last_of_call,
    script::Script,
};
use crate::{
    model::Formula,
    spec::{
        Choice, Exit, Expr, Function, LocalId, LocalKind, Name, Operation, Place, Rewriter, Role, Root, Step, StepId,
        Type, c_name, fold,
    },
};

/// An API function with its client's steps, and the outside function that may call it.
pub struct Reentry {
    pub callback: Name,
    pub callee: Function,
}

/// Lets each call of such an outside function make one of its calls, or none. `object` is the clients' pointer.
pub fn install(function: &mut Function, reentries: &[Reentry], object: Option<&Expr>, namer: &Namer) {
    for id in function.steps.keys().filter(|_| function.role != Role::Initialiser).collect::<Vec<_>>() {
        let step = function.steps[id].clone();
        let Some(Operation::Choose { choice: Choice::Outside(name), into }) = &step.operation else { continue };
        let callees: Vec<_> = reentries.iter().filter(|it| it.callback == *name).map(|it| &it.callee).collect();
        if callees.is_empty() || !is_last_of_call(function, into) {
            continue;
        } else if step.atomic.is_some() {
            refuse(&mut function.steps[id], format!("a call back from `{name}` in an atomic section is not modelled"));
            continue;
        }
        let (source, after) = (step.source.clone(), add_step(function, Step { operation: None, ..step.clone() }));
        let mut script = Script { source: source.clone(), steps: Vec::new() };
        for callee in callees {
            let calls = namer.add_local(function, "calls_back", Type::Bool, LocalKind::Temporary);
            // No function of the C has such a name, so nothing is compared with it.
            let choice = Choice::Outside(format!("__{name}_calls_{}", c_name(&callee.name)).into());
            let is_made = fold::and(calls.read(), object.map_or(Expr::bool(true), |it| non_null(it.clone())));
            let call = script.case(is_made, Vec::new(), inline(function, callee, after, namer));
            script.add(Some(Operation::Choose { into: calls, choice }), Some(call), Vec::new());
        }
        let first = script.finish(function, Exit::Goto(after));
        function.steps[id].cases = vec![script.case(Expr::bool(true), Vec::new(), first)];
    }
}

/// Copies the callee into the function, to go on at `after`. Gives the way in, which picks any arguments.
fn inline(function: &mut Function, callee: &Function, after: StepId, namer: &Namer) -> Exit {
    let mut copies = SecondaryMap::<LocalId, u32>::new();
    for (id, local) in &callee.locals {
        let kind = match local.kind {
            LocalKind::Parameter | LocalKind::Variable => LocalKind::Variable,
            // What it is handed is the callback's, and so no leak.
            LocalKind::Result if local.ty.is_pointer() => LocalKind::Output,
            _ => LocalKind::Temporary,
        };
        let name = format!("{}_{}", c_name(&callee.name), c_name(&local.name));
        let name = if kind == LocalKind::Variable { &local.name } else { &*name };
        copies[id] = namer.add_local(function, name, local.ty.clone(), kind).local().map_or(0, LocalId::as_u32);
    }
    let mut rename = Places(|place: Place| match place.root {
        Root::Local(local) => Place { root: Root::Local(LocalId::from_u32(copies[local])), ..place },
        _ => place,
    });
    let first = function.steps.len() as u32;
    for step in callee.steps.values() {
        let mut step = step.map(&mut rename);
        for case in &mut step.cases {
            match case.exit {
                Exit::Goto(next) => case.exit = Exit::Goto(StepId::from_u32(first + next.as_u32())),
                Exit::Return => case.exit = Exit::Goto(after),
                _ => {}
            }
        }
        add_step(function, step);
    }
    let mut script = Script { source: callee.source.clone(), steps: Vec::new() };
    for parameter in callee.parameters() {
        let into = rename.place(&callee.local_place(parameter));
        let choice = Choice::Argument(c_name(&callee.locals[parameter].name).into());
        script.add(Some(Operation::Choose { into, choice }), None, Vec::new());
    }
    if callee.requires_state() {
        let reason =
            format!("a call back of `{}`, whose assumption speaks of the state, is not modelled", c_name(&callee.name));
        script.leave_if(Expr::bool(true), Exit::Unsupported(reason.into()));
    } else if let Some(requires) = &callee.requires {
        script.leave_if(fold::not(Formula::assumed(&rename.expr(requires))), Exit::Goto(after));
    }
    script.finish(function, Exit::Goto(StepId::from_u32(first)))
}
