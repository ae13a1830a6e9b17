//! What is worth saying of a loop's head.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use num_integer::gcd;

use super::{
    Mode,
    facts::{self, Fact, NEAR},
    iterate::Head,
    linear::{Linear, Var},
    plan::Loop,
    state::State,
    subject::Subject,
    wording::Wording,
};
use crate::spec::{BinaryOp, Expr, StepId, fold};

pub fn facts(subject: &Subject, head: StepId, Head { always, again }: &Head, wording: &Wording) -> Vec<Expr> {
    let looping = &subject.plan.loops[&head];
    let (age, named) = (subject.plan.stages[head].depth, subject.cells.values().collect::<BTreeSet<_>>());
    let is_visible = |var: Var| [0, age].contains(&var.age) && named.contains(&var.aged(0));
    let changes = |var: Var| looping.carried.contains(&var);
    let (mut plain, mut later) = (Vec::new(), Vec::new());
    for id in looping.carried.iter().map(|&var| subject.packing.home(var)).unique() {
        let pack = always.pack(id).only(is_visible);
        plain.extend(facts::about_changes(&pack, changes));
        // `i <= n` holds of a loop that counts up to `n` only once it has begun.
        let is_new =
            |form: &Linear| form.variables().filter(|&var| changes(var)).count() == 1 && pack.upper(form) > NEAR;
        later.extend(facts::bounds(&again.pack(id).only(|var| var.age == 0 && is_visible(var)), pack.clone(), is_new));
    }
    let is_as_it_was = |var: Var| fold::binary(BinaryOp::Eq, wording.read(var), wording.read(var.aged(age)));
    let once_begun = later.iter().map(|fact| {
        fold::or(fold::all(fact.form().variables().filter(|&var| changes(var)).map(is_as_it_was)), wording.fact(fact))
    });
    let strides = strides(subject, looping, always).into_iter().filter(|(var, by)| !explains(&plain, *var, by));
    let multiples = strides.map(|(var, by)| {
        let start = always.range(var.aged(age)).value().filter(|&start| start == 0 || by.terms().is_empty());
        let start =
            start.map_or(var.aged(age).into(), |start| start.checked_rem_euclid(by.constant()).unwrap_or(0).into());
        wording.divides(&by, &Linear::from(var).minus(&start))
    });
    plain.iter().map(|fact| wording.fact(fact)).chain(once_begun).chain(multiples).collect()
}

/// The counters that only ever move by multiples of a number above 1, or by one small variable that stays as it is.
fn strides(subject: &Subject, looping: &Loop, head: &State) -> Vec<(Var, Linear)> {
    let (top, mut moves) = (State::top(&subject.packing), BTreeMap::<_, Vec<_>>::new());
    for (&var, value) in looping.edges(&subject.plan.stages).flat_map(|edge| &edge.stores) {
        moves
            .entry(var)
            .or_default()
            .push(subject.evaluator(Mode::Likely).stored(&top, var, value).residue.map(|it| it.minus(&var.into())));
    }
    let stride = |&var: &Var| {
        let moves: Vec<Linear> = moves.get(&var)?.iter().cloned().collect::<Option<_>>()?;
        let constant = moves.iter().fold(0, |all, it| gcd(all, it.constant()));
        match moves.iter().flat_map(Linear::variables).unique().at_most_one().ok()? {
            None => (constant > 1).then(|| (var, constant.into())),
            Some(by) => (constant == 0 && !looping.carried.contains(&by) && head.range(by).magnitude() <= NEAR)
                .then(|| (var, by.into())),
        }
    };
    looping.carried.iter().take(looping.counters).filter_map(stride).collect()
}

/// Whether an equality says as much, as `x == 2 * i` does of a stride of 2.
fn explains(facts: &[Fact], var: Var, stride: &Linear) -> bool {
    let mut equalities = facts.iter().filter(|fact| !matches!(fact, Fact::AtMostZero(_))).map(Fact::form);
    equalities.any(|row| {
        let mut others = row.terms().iter().filter(|term| term.0.aged(0) != var);
        row.coefficient(var).abs() == 1 && others.all(|term| term.1.checked_rem(stride.constant()) == Some(0))
    })
}
