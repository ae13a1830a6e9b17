//! Congruences of counters that only ever move by multiples of one number.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use num_integer::gcd;

use super::{
    Mode,
    facts::Fact,
    linear::{Linear, Var},
    state::State,
    subject::Subject,
    wording::Wording,
};
use crate::spec::{BinaryOp, Expr, StepId, fold};

/// A stride that is a variable gets a fact for each of its values, which keeps them linear.
const MAX_VARIABLE_STRIDE: i128 = 16;

/// Those that do not follow from the `known` facts. `state` is that of the loop's head.
pub fn facts(subject: &Subject, head: StepId, state: &State, known: &[Fact], wording: &Wording) -> Vec<Expr> {
    let (looping, stages) = (&subject.plan.loops[&head], &subject.plan.stages);
    let (top, mut moves) = (State::top(&subject.packing), BTreeMap::<_, Vec<_>>::new());
    for (&var, value) in looping.edges(stages).flat_map(|edge| &edge.stores) {
        let stored = subject.evaluator(Mode::Likely).stored(&top, var, value);
        moves.entry(var).or_default().push(stored.residue.map(|it| it.minus(&var.into())));
    }
    let written: BTreeSet<_> = looping.body.iter().flat_map(|&step| stages[step].written()).collect();
    // As `x == 2 * i` does of a stride of 2.
    let is_explained = |var: Var, stride: i128| {
        known.iter().filter(|fact| !matches!(fact, Fact::AtMostZero(_))).map(Fact::form).any(|row| {
            let mut others = row.terms().iter().filter(|term| term.0 != var && looping.carried.contains(&term.0));
            row.coefficient(var).abs() == 1 && others.all(|term| term.1 % stride == 0)
        })
    };
    let keeps_to = |var: Var, stride: i128| {
        let old = var.aged(stages[head].depth);
        let start = state.range(old).value().map_or(old.into(), |start| start.rem_euclid(stride).into());
        wording.divides(stride, &Linear::from(var).minus(&start))
    };
    let fact = |&var: &Var| {
        let moves: Vec<Linear> = moves.get(&var)?.iter().cloned().collect::<Option<_>>()?;
        let stride = moves.iter().fold(0, |all, it| gcd(all, it.constant()));
        let Some(by) = moves.iter().flat_map(Linear::variables).unique().at_most_one().ok()? else {
            return (stride > 1 && !is_explained(var, stride)).then(|| keeps_to(var, stride));
        };
        let most = Some(state.range(by).high).filter(|most| (2..=MAX_VARIABLE_STRIDE).contains(most))?;
        let given = |value| fold::or(wording.with_constant(BinaryOp::Ne, by, value), keeps_to(var, value));
        (stride == 0 && !written.contains(&by)).then(|| fold::all((2..=most).map(given)))
    };
    looping.counters().filter_map(fact).collect()
}
