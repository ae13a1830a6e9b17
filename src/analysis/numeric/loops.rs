//! What is worth saying of a loop's head.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Range,
    facts::{self, Fact, NEAR},
    iterate::Head,
    linear::{Linear, Var},
    plan::Loop,
    state::State,
    strides,
    subject::Subject,
    wording::Wording,
};
use crate::spec::{BinaryOp, Expr, StepId, fold};

/// What a 16-bit sample may add. A solver does badly with larger coefficients.
const MAX_RATE: i128 = 1 << 16;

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
    let multiples = strides::facts(subject, head, always, &plain, wording);
    let rates = rates(looping, age, always, again);
    plain.iter().chain(&rates).map(|fact| wording.fact(fact)).chain(once_begun).chain(multiples).collect()
}

/// That a total moves by no more, and no less, than so much for each step of a counter that counts the rounds.
fn rates(looping: &Loop, age: u16, always: &State, again: &State) -> Vec<Fact> {
    let moves = looping.counters().map(|&var| {
        let step = Linear::difference(var, var.aged(Head::round_age(age)));
        let start = always.range(var.aged(age)).value().map_or(var.aged(age).into(), Linear::from);
        (Range::new(again.lower(&step), again.upper(&step)), Linear::from(var).minus(&start))
    });
    let (steady, totals): (Vec<_>, Vec<_>) = moves.partition(|(step, _)| step.value().is_some());
    let rounds = steady.iter().find(|(step, _)| step.magnitude() == 1).and_then(|(step, all)| all.times(step.low));
    let limits = totals.iter().flat_map(|(step, all)| [(step.high, all.clone()), (-step.low, all.negated())]);
    let telling = limits.filter(|(rate, _)| (2..=MAX_RATE).contains(&rate.abs()));
    telling.filter_map(|(rate, all)| Some(Fact::AtMostZero(all.minus(&rounds.as_ref()?.times(rate)?)))).collect()
}
