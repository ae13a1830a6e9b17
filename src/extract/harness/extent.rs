//! How large a client's buffer can be.

use crate::spec::{BinaryOp, Expr, ExprKind, Function, Step, fold};

/// The greatest value that the conditions allow a size to have, if they plainly limit it.
pub fn upper_bound(size: &Expr, conditions: &[Expr]) -> Option<i128> {
    let conditions: Vec<_> = conditions.iter().map(simplified).collect();
    greatest(&simplified(size), &conditions)
}

fn simplified(expr: &Expr) -> Expr {
    fold::rewrite(expr, &mut |_| None)
}

fn greatest(size: &Expr, conditions: &[Expr]) -> Option<i128> {
    let size = fold::unwidened(size);
    let stated = || conditions.iter().filter_map(|condition| limit(size, condition)).min();
    size.as_const().or_else(stated).or_else(|| match size.kind() {
        ExprKind::Binary(BinaryOp::Add, a, b) => greatest(a, conditions)?.checked_add(greatest(b, conditions)?),
        ExprKind::Binary(BinaryOp::Mul, a, b) => greatest(a, conditions)?.checked_mul(greatest(b, conditions)?),
        ExprKind::Binary(BinaryOp::Div, a, b) => greatest(a, conditions)?.checked_div(b.as_const()?),
        ExprKind::Binary(BinaryOp::Sub, a, _) => greatest(a, conditions),
        _ => None,
    })
}

fn limit(size: &Expr, condition: &Expr) -> Option<i128> {
    let ExprKind::Binary(op, a, b) = condition.kind() else { return None };
    match op {
        BinaryOp::And => limit(size, a).into_iter().chain(limit(size, b)).min(),
        BinaryOp::Or => Some(limit(size, a)?.max(limit(size, b)?)),
        _ if fold::unwidened(a) != size => None,
        BinaryOp::Le | BinaryOp::Eq => b.as_const(),
        BinaryOp::Lt => b.as_const()?.checked_sub(1),
        _ => None,
    }
}

/// The constants that the function compares this value with.
pub fn compared_with(function: &Function, value: &Expr) -> Vec<i128> {
    let mut found = Vec::new();
    for expr in function.steps.values().flat_map(Step::expressions) {
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Binary(op, a, b) if op.is_comparison() && a.reads().into_iter().any(|it| it.read() == *value) => {
                found.extend(b.as_const());
            }
            _ => {}
        });
    }
    found
}
