//! How large a client's buffer can be.

use std::collections::{HashMap, HashSet};

use crate::spec::{BinaryOp, Expr, ExprKind, Function, Place, Step, Type, UnaryOp, fold};

const MAX_COPIES: usize = 8;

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
    if let ExprKind::Unary(UnaryOp::SearchBound, bound) = condition.kind() {
        return limit(size, bound);
    }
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

/// The places whose values the function multiplies this one by, directly or through copies.
pub fn factors<'f>(function: &'f Function, value: &Place) -> Vec<&'f Place> {
    let updates = function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    let copies: HashMap<_, _> =
        updates.filter_map(|it| Some((&it.place, fold::unwidened(&it.value).as_read()?))).collect();
    let source = |operand: &'f Expr| {
        let earlier = |place: &&'f Place| copies.get(place).copied().filter(|_| !place.is_shared());
        std::iter::successors(fold::unwidened(operand).as_read(), earlier).take(MAX_COPIES).last()
    };
    let mut found = Vec::new();
    for expr in function.steps.values().flat_map(Step::expressions) {
        expr.walk(&mut |part| {
            if let ExprKind::Binary(BinaryOp::Mul, a, b) = part.kind() {
                let pairs = [(a, b), (b, a)].into_iter().filter(|(it, _)| source(it) == Some(value));
                found.extend(pairs.filter_map(|(_, other)| source(other)));
            }
        });
    }
    found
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

/// Whether the function's arithmetic on these lengths might go wrong only for buffers of 2 GiB or more: it scales,
/// adds or narrows them in fewer than 64 bits, or counts up to one in a narrower variable.
pub fn may_wrap_if_huge(function: &Function, lengths: &[&Place]) -> bool {
    let sizes = sizes_like(function, lengths);
    let bits = |ty: &Type| ty.representation().bits;
    let widest = lengths.iter().map(|length| bits(length.ty())).max().unwrap_or(0);
    let is_size = |expr: &Expr| numbers_in(expr).iter().any(|place| sizes.contains(place));
    let is_whole_size = |expr: &Expr| fold::unwidened(expr).as_read().is_some_and(|place| sizes.contains(place));
    let may_wrap = |part: &Expr| match part.kind() {
        _ if !matches!(part.ty(), Type::Int(int) if int.bits < 64) => false,
        ExprKind::Binary(BinaryOp::Mul | BinaryOp::Shl, a, b) => is_size(a) || is_size(b),
        ExprKind::Binary(BinaryOp::Add, a, b) => is_whole_size(a) && is_whole_size(b),
        ExprKind::Cast(a) => is_size(a) && fold::unwidened(part) == part,
        ExprKind::Read(place) => sizes.contains(place) && bits(place.ty()) < widest,
        _ => false,
    };
    function.steps.values().flat_map(Step::expressions).any(|expr| expr.any(&may_wrap))
}

/// The lengths, and the places that are worked out from them or compared with them.
fn sizes_like<'f>(function: &'f Function, lengths: &[&'f Place]) -> HashSet<&'f Place> {
    let updates = function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    let mut flows: Vec<_> = updates.map(|update| (numbers_in(&update.value), vec![&update.place])).collect();
    for expr in function.steps.values().flat_map(Step::expressions) {
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Binary(op, a, b) if op.is_comparison() => {
                flows.extend([(numbers_in(a), numbers_in(b)), (numbers_in(b), numbers_in(a))])
            }
            _ => {}
        });
    }
    let (mut sizes, mut known) = (lengths.iter().copied().collect::<HashSet<_>>(), 0);
    while std::mem::replace(&mut known, sizes.len()) < sizes.len() {
        for (from, to) in &flows {
            if from.iter().any(|place| sizes.contains(place)) {
                sizes.extend(to);
            }
        }
    }
    sizes
}

/// The integers that the value is worked out from, leaving out indexes and conditions.
fn numbers_in(expr: &Expr) -> Vec<&Place> {
    match expr.kind() {
        _ if !matches!(expr.ty(), Type::Int(_)) => Vec::new(),
        ExprKind::Read(place) => vec![place],
        other => other.operands().flat_map(numbers_in).collect(),
    }
}
