//! Drops the checks on a pointer that are decided by where it can have come from.

use crate::{
    analysis::points_to::PointsTo,
    spec::{BinaryOp, Exit, Expr, ExprKind, FunctionId, Root, Spec, UnaryOp, arithmetic::pointer, fold},
};

pub fn settle_pointers(spec: &mut Spec, points_to: &PointsTo) {
    let layout = spec.layout.clone();
    for (id, function) in &mut spec.functions {
        let is_check = |part: &Expr| {
            matches!(part.kind(), ExprKind::Unary(UnaryOp::IsAddress | UnaryOp::IsValid | UnaryOp::IsCell, _))
        };
        let settled = |part: &Expr| match part.kind() {
            // An integer that was passed as a pointer is never an address.
            ExprKind::Unary(UnaryOp::IsAddress, it) => points_to.targets(id, it).is_empty().then(|| Expr::bool(false)),
            ExprKind::Unary(op @ (UnaryOp::IsValid | UnaryOp::IsCell), it) => {
                let target = it.ty().element()?;
                let is_plain = if *op == UnaryOp::IsCell { target.is_scalar() } else { layout.size_of(target) > 0 };
                let whole = whole_of(it);
                (is_plain && points_to.is_well_typed(id, whole)).then(|| fold::unary(UnaryOp::IsValid, whole.clone()))
            }
            _ => None,
        };
        for step in function.steps.values_mut().filter(|step| step.expressions().any(|it| it.any(&is_check))) {
            step.cases.retain(|case| {
                !(matches!(case.exit, Exit::Unsupported(_)) && asks_for_foreign_in_vain(points_to, id, &case.guard))
            });
            *step = step.map(&mut |expr: &Expr| fold::rewrite(expr, &mut |part| settled(part)));
        }
    }
}

/// The pointer that this one is to a part of. The reader checks indexes before it checks the pointer.
fn whole_of(pointer: &Expr) -> &Expr {
    match pointer.kind() {
        ExprKind::Address(place) if let Root::Deref(whole) = &place.root => whole,
        _ => pointer,
    }
}

/// Whether the guard needs some pointer to be from outside the program, which it never is.
fn asks_for_foreign_in_vain(points_to: &PointsTo, function: FunctionId, guard: &Expr) -> bool {
    let parts = guard.chain(BinaryOp::And);
    parts.iter().any(|part| match part.kind() {
        ExprKind::Binary(BinaryOp::Or, a, b) => {
            [a, b].iter().all(|it| asks_for_foreign_in_vain(points_to, function, it))
        }
        ExprKind::Binary(BinaryOp::Ge, it, least) if it.ty().is_pointer() => {
            least.as_const() == Some(pointer::NULL_PAGE)
                && parts.contains(&&fold::not(Expr::unary(UnaryOp::IsAddress, it.clone())))
                && !points_to.may_be_foreign(function, it)
        }
        _ => false,
    })
}
