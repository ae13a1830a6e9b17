//! Guesses that counters which move together keep their sum: `issued - redeemed == outstanding`.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{candidates::WIDE, heap::Namer};
use crate::spec::{BinaryOp, Expr, ExprKind, FunctionId, Place, Role, Spec, Type, Update, fold};

/// A function that moves more counters than this gives no guess.
const MAX_COUNTERS: usize = 6;
const MAX_GUESSES: usize = 200;

/// For each function and amount, whether a counter goes up or down by it.
type Moves = HashMap<(FunctionId, Expr), i128>;

pub fn guesses(spec: &Spec, namer: &Namer) -> Vec<Expr> {
    let (mut counters, mut starts) = (IndexMap::<Place, Moves>::new(), HashMap::<Place, Vec<Expr>>::new());
    for (place, value) in spec.globals.values().flat_map(|global| &global.initial).filter(|(it, _)| it.path.len() < 2) {
        starts.entry(place.clone()).or_default().push(value.clone());
    }
    for (id, function) in &spec.functions {
        for update in function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates) {
            let place = namer.place(id, &update.place);
            if namer.memory.home(&place).is_none() || !matches!(place.ty(), Type::Int(it) if it.bits <= 64) {
                continue;
            }
            match movement(update) {
                Some((amount, sign)) => _ = counters.entry(place).or_default().insert((id, amount), sign),
                None if function.role == Role::Initialiser => {
                    starts.entry(place).or_default().push(namer.expr(id, &update.value))
                }
                None => {}
            }
        }
    }
    let by_function =
        counters.iter().flat_map(|(place, moves)| moves.keys().map(move |(function, _)| (*function, place)));
    let by_function = by_function.unique().into_group_map();
    let partners = |place: &Place| {
        let groups = counters[place].keys().map(|(function, _)| function).sorted().map(|it| &by_function[it]);
        groups.filter(|group| group.len() <= MAX_COUNTERS).flatten().copied().unique().take(MAX_COUNTERS).collect_vec()
    };
    let sets = counters
        .keys()
        .flat_map(|place| [2, 3].into_iter().flat_map(move |size| partners(place).into_iter().combinations(size)));
    let mut found = Vec::new();
    for set in sets.map(|set| set.into_iter().sorted_by_key(|it| counters.get_index_of(*it)).collect_vec()).unique() {
        for signs in [vec![1]].into_iter().chain(vec![vec![1, -1]; set.len() - 1]).multi_cartesian_product() {
            let terms = || set.iter().zip(&signs);
            let moves =
                terms().flat_map(|(place, sign)| counters[*place].iter().map(move |(by, way)| (by, sign * way)));
            if moves.into_grouping_map().sum().values().all(|&sum| sum == 0) {
                let start = |place: &Place| starts.get(place).and_then(|it| it.last().cloned());
                let now = sum(terms().map(|(place, &sign)| (place.read(), sign)));
                found.push(fold::binary(
                    BinaryOp::Eq,
                    now,
                    sum(terms().filter_map(|(it, &sign)| Some((start(it)?, sign)))),
                ));
            }
        }
    }
    found.truncate(MAX_GUESSES);
    found
}

/// The amount and the sign, if the update adds to or takes from its own place.
fn movement(update: &Update) -> Option<(Expr, i128)> {
    let plain = |expr: &Expr| {
        std::iter::successors(Some(expr), |it| if let ExprKind::Cast(it) = it.kind() { Some(it) } else { None })
            .last()
            .cloned()
    };
    let value = plain(&update.value)?;
    let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), old, amount) = value.kind() else { return None };
    let amount = amount.as_const().map_or(plain(amount)?, |it| Expr::constant(it, WIDE));
    (plain(old)?.as_read() == Some(&update.place)).then_some((amount, if *op == BinaryOp::Add { 1 } else { -1 }))
}

fn sum(terms: impl Iterator<Item = (Expr, i128)>) -> Expr {
    terms.fold(Expr::constant(0, WIDE), |sum, (term, sign)| {
        fold::binary(if sign > 0 { BinaryOp::Add } else { BinaryOp::Sub }, sum, fold::cast(term, &WIDE))
    })
}
