//! Lets rules read `errno` as a call returns. The reader makes it a local of each function that uses it.

use super::{
    edit::{Namer, add_step},
    script::Script,
};
use crate::spec::{
    Choice, Exit, Expr, Function, Local, LocalKind, Operation, Place, Role, Spec, Step, UnaryOp, c_name,
};

pub const NAME: &str = "errno";

pub fn is_errno(local: &Local) -> bool {
    local.kind == LocalKind::Output && c_name(&local.name) == NAME
}

pub(super) fn of(function: &Function) -> Option<Place> {
    function.locals.iter().find(|(_, local)| is_errno(local)).map(|(id, _)| function.local_place(id))
}

/// If the C uses it at all, gives one to each function that clients call.
pub(super) fn declare(spec: &mut Spec, namer: &Namer) {
    let Some(used) = spec.functions.values().find_map(of) else { return };
    for function in spec.functions.values_mut().filter(|it| it.role != Role::Internal && of(it).is_none()) {
        namer.add_local(function, NAME, used.ty().clone(), LocalKind::Output);
    }
}

/// Finishes the script with `exit`. On the way into it, it takes any value if the call has given it none.
pub(super) fn settle(function: &mut Function, errno: &Place, script: &mut Script, exit: Exit) -> Exit {
    let last = script.finish(function, exit);
    let cases = vec![script.case(Expr::bool(true), Vec::new(), last)];
    let exit = Exit::Goto(add_step(function, Step::new("".into(), script.source.clone(), None, cases)));
    script.leave_if(Expr::unary(UnaryOp::IsSet, errno.read()), exit.clone());
    script.add(
        Some(Operation::Choose { into: errno.clone(), choice: Choice::Argument(NAME.into()) }),
        None,
        Vec::new(),
    );
    script.finish(function, exit)
}
