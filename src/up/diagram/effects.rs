//! What a path does to the dimensions, found by trying values near its constants. A change that is found
//! can really happen from some state, however many calls it would take to get there.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;

use super::dimensions::Dimension;
use crate::spec::{BinaryOp, Expr, ExprKind, UnaryOp, arithmetic};

/// With more combinations of values than this, so many are picked at random.
const MAX_SAMPLES: usize = 400;

/// For each dimension, its value before and after, unless the path has nothing to do with it.
pub type Effect = Vec<Option<(i128, i128)>>;

/// `after` has an expression for each dimension.
pub fn effects(dimensions: &[Dimension], conditions: &[Expr], after: &[Expr]) -> BTreeSet<Effect> {
    let mut unknowns = IndexSet::new();
    conditions.iter().for_each(|condition| collect_unknowns(condition, &mut unknowns));
    let is_involved = |(dimension, after): (&Dimension, &Expr)| {
        dimension.expr != *after || dimension.expr.any(&|part| unknowns.contains(part))
    };
    let involved =
        dimensions.iter().zip(after).map(|pair| is_involved(pair).then_some((&pair.0.expr, pair.1))).collect_vec();
    let mut numbers = BTreeSet::from([0, 1, 2]);
    for expr in conditions.iter().chain(involved.iter().flatten().flat_map(|&(before, after)| [before, after])) {
        collect_unknowns(expr, &mut unknowns);
        expr.walk(&mut |part| {
            numbers.extend(part.as_const().into_iter().flat_map(|it| [it.saturating_sub(1), it, it.saturating_add(1)]))
        });
    }
    let candidates = |unknown: &&Expr| match dimensions.iter().find(|dimension| dimension.expr == **unknown) {
        Some(mode) => mode.values.iter().filter_map(Expr::as_const).collect_vec(),
        None => numbers.iter().copied().filter(|&it| it == 0 || unknown.ty().representation().contains(it)).collect(),
    };
    let candidates = unknowns.iter().map(candidates).collect_vec();
    let combinations = candidates.iter().fold(1usize, |product, values| product.saturating_mul(values.len()));
    let (mut random, mut found) = (fastrand::Rng::with_seed(0), BTreeSet::new());
    for mut number in 0..combinations.min(MAX_SAMPLES) {
        let mut pick = |values: &[i128]| {
            let position =
                if combinations > MAX_SAMPLES { random.usize(..values.len()) } else { number % values.len() };
            number /= values.len();
            values[position]
        };
        let sample = unknowns.iter().zip(&candidates).map(|(unknown, values)| (*unknown, pick(values))).collect_vec();
        if conditions.iter().all(|condition| value(condition, &sample) != 0) {
            let change = |(before, after)| (value(before, &sample), value(after, &sample));
            found.insert(involved.iter().map(|pair| pair.map(change)).collect());
        }
        if !found.is_empty() && involved.iter().all(Option::is_none) {
            break;
        }
    }
    found
}

/// Whether the expression's value is taken as given, and not worked out from its operands.
fn is_unknown(expr: &Expr) -> bool {
    use UnaryOp::*;
    match expr.kind() {
        ExprKind::Unary(op, _) => matches!(op, IsSet | IsAddress | IsValid | IsCell),
        kind => matches!(kind, ExprKind::Read(_) | ExprKind::Address(_) | ExprKind::Held(_) | ExprKind::HoldsAnyLock),
    }
}

fn collect_unknowns<'a>(expr: &'a Expr, unknowns: &mut IndexSet<&'a Expr>) {
    if is_unknown(expr) {
        unknowns.insert(expr);
    } else {
        expr.kind().operands().for_each(|operand| collect_unknowns(operand, unknowns));
    }
}

fn value(expr: &Expr, sample: &[(&Expr, i128)]) -> i128 {
    let (ty, of) = (expr.ty().representation(), |operand| value(operand, sample));
    match expr.kind() {
        ExprKind::Const(value, _) => *value,
        ExprKind::Unary(UnaryOp::Not, a) => (of(a) == 0).into(),
        ExprKind::Unary(UnaryOp::Neg, a) => arithmetic::binary(BinaryOp::Sub, ty, 0, of(a)),
        ExprKind::Unary(UnaryOp::BitNot, a) => ty.wrap(!of(a)),
        ExprKind::Binary(op, a, b) => arithmetic::binary(*op, a.ty().representation(), of(a), of(b)),
        ExprKind::Overflows(op, a, b) => arithmetic::overflows(*op, a.ty().representation(), of(a), of(b)).into(),
        ExprKind::Cast(a) => ty.wrap(of(a)),
        ExprKind::Select(condition, a, b) => of(if of(condition) != 0 { a } else { b }),
        _ => sample.iter().find(|(unknown, _)| *unknown == expr).map_or(0, |(_, value)| *value),
    }
}
