//! `list`, `length` and `reaches`, written out for as many nodes as a rule follows.

use super::syntax::Linked;
use crate::spec::{BinaryOp, Expr, Place, Type, UnaryOp};

/// A longer list is not judged.
pub const MAX_NODES: usize = 8;

/// `next` gives the link in the node that a pointer points to. `goal` is the second pointer of `reaches`.
pub fn written_out(kind: Linked, start: Expr, goal: Option<Expr>, next: impl Fn(Expr) -> Place) -> Expr {
    let nodes: Vec<_> =
        std::iter::successors(Some(start), |it| Some(next(it.clone()).read())).take(MAX_NODES + 1).collect();
    let number = |value: usize| Expr::constant(value as i128, Type::Math);
    let equal = |a: &Expr, b: &Expr| Expr::binary(BinaryOp::Eq, a.clone(), b.clone());
    let (or, not) = (|a, b| Expr::binary(BinaryOp::Or, a, b), |it| Expr::unary(UnaryOp::Not, it));
    let null = Expr::constant(0, nodes[0].ty().clone());
    // Past the last node that is followed, only a cycle can be told.
    let is_cyclic = nodes[..MAX_NODES].iter().map(|node| equal(node, &nodes[MAX_NODES])).reduce(or);
    let past_the_end = not(Expr::unary(UnaryOp::Judged, is_cyclic.unwrap_or(Expr::bool(false))));
    match (kind, goal) {
        (Linked::Length, _) => {
            // A cycle has no length, as a quotient by zero has no value.
            let undefined = Expr::binary(BinaryOp::Div, number(1), past_the_end.cast(Type::Math));
            let counted = nodes.iter().enumerate().rev();
            counted.fold(undefined, |longer, (count, node)| Expr::select(equal(node, &null), number(count), longer))
        }
        (_, Some(goal)) => nodes.iter().rev().fold(past_the_end, |further, node| {
            or(equal(node, &goal), Expr::binary(BinaryOp::And, not(equal(node, &null)), further))
        }),
        (_, None) => nodes.iter().map(|node| equal(node, &null)).chain([past_the_end]).reduce(or).unwrap_or(null),
    }
}
