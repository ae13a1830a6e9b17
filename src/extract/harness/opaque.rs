//! Pointers that clients give the library only to have them back.

use super::edit::pointer_of;
use crate::spec::{
    BinaryOp, BuiltIn, Case, EffectKind, Exit, Expr, ExprKind, Lifetime, Spec, UnaryOp, arithmetic::pointer::NULL_PAGE,
    fold,
};

/// That the pointer is to none of the program's objects.
pub fn is_opaque(pointer: &Expr, may_be_null: bool) -> Expr {
    let compared = |op, value| Expr::binary(op, pointer.clone(), Expr::constant(value, pointer.ty().clone()));
    let is_foreign =
        fold::and(fold::not(Expr::unary(UnaryOp::IsAddress, pointer.clone())), compared(BinaryOp::Ge, NULL_PAGE));
    if may_be_null { fold::or(compared(BinaryOp::Eq, 0), is_foreign) } else { is_foreign }
}

/// The pointer if it is opaque, or else one that is.
pub fn made_of(pointer: Expr) -> Expr {
    let other = Expr::constant(NULL_PAGE, pointer.ty().clone());
    fold::select(is_opaque(&pointer, false), pointer, other)
}

/// Nothing is known of what such a pointer points to, so using or freeing that is not an error.
pub fn refuse_accesses(spec: &mut Spec) {
    let refusal = |case: &Case| {
        let applies = fold::any(checked_pointers(case).into_iter().map(|pointer| is_opaque(pointer, false)));
        let exit = Exit::Unsupported("what a client's opaque value points to is not modelled".into());
        (!applies.is_false())
            .then(|| Case { guard: fold::and(case.guard.clone(), applies), ..Case::new(case.source.clone(), exit) })
    };
    for step in spec.functions.values_mut().flat_map(|function| function.steps.values_mut()) {
        step.cases = step.cases.iter().flat_map(|case| refusal(case).into_iter().chain([case.clone()])).collect();
    }
}

/// The variables that the case fails by if they point to no object.
fn checked_pointers(case: &Case) -> Vec<&Expr> {
    let mut pointers = Vec::new();
    if let Exit::Fail(BuiltIn::Memory, _) = case.exit {
        case.guard.walk(&mut |part| {
            if let ExprKind::Unary(UnaryOp::IsValid | UnaryOp::IsCell, pointer) = part.kind() {
                pointers.push(pointer);
            }
        });
    }
    pointers.extend(case.effects.iter().filter_map(|effect| match &effect.kind {
        EffectKind::Free(block, Lifetime::Heap) => Some(block),
        _ => None,
    }));
    pointers.into_iter().filter_map(origin).collect()
}

fn origin(pointer: &Expr) -> Option<&Expr> {
    match pointer.kind() {
        ExprKind::Const(..) => None,
        ExprKind::Address(place) => origin(pointer_of(place)?),
        ExprKind::Cast(base) | ExprKind::Binary(_, base, _) if base.ty().is_pointer() => origin(base),
        _ => Some(pointer),
    }
}
