//! Takes code apart into the simplest tests that it could be about, each with a cost: the likelier, the cheaper.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::{
    analysis::waits::behind,
    engine::prove::{heap::Namer, induction::Prover},
    model::Action,
    spec::{BinaryOp, CaseId, Expr, ExprKind, FunctionId, LocalId, Place, StepId, Type, UnaryOp, fold},
};

/// What a test costs more if the code does not make it in so many words.
pub const DERIVED: usize = 5;
/// A local is replaced by what is stored in it, if there are no more stores than this, and so on to this depth.
const MAX_STORES: usize = 3;
const MAX_DEPTH: usize = 2;
const MAX_SIZE: u32 = 24;

#[derive(Clone, Default)]
pub struct Tests(IndexMap<Expr, usize>);

impl Tests {
    /// Adds those that the condition is built from.
    pub fn add(&mut self, condition: &Expr, cost: usize) {
        let has_quantifier = condition.has_quantifier();
        condition.walk(&mut |part| match part.kind() {
            _ if has_quantifier && !part.is_closed() => {}
            ExprKind::Binary(op, a, b) if op.is_comparison() => self.compare(*op, a, b, cost),
            ExprKind::Unary(UnaryOp::IsSet, it) if it.as_read().is_some_and(Place::is_shared) => self.keep(part, cost),
            ExprKind::Read(_) if *part.ty() == Type::Bool => self.keep(part, cost),
            _ => {}
        });
    }

    /// Each comparison is spelt one way, so that none stands twice.
    pub fn compare(&mut self, op: BinaryOp, a: &Expr, b: &Expr, cost: usize) {
        use BinaryOp::*;
        let order = |it: &Expr| (it.as_const().is_some(), format!("{it:?}"));
        let (op, a, b) = if order(a) <= order(b) { (op, a, b) } else { (fold::mirrored(op), b, a) };
        let is_equality = matches!(op, Eq | Ne);
        for way in
            [Eq, Lt, Gt].into_iter().filter(|&way| if way == Eq { is_equality } else { matches!(a.ty(), Type::Int(_)) })
        {
            let is_written = way == op || way == op.opposite();
            self.keep(&fold::binary(way, a.clone(), b.clone()), if is_written { cost } else { cost + DERIVED });
        }
    }

    fn keep(&mut self, test: &Expr, cost: usize) {
        let is_costly = |part: &Expr| match part.kind() {
            ExprKind::Binary(..) => part.ty().is_pointer(),
            kind => matches!(kind, ExprKind::Held(_) | ExprKind::HoldsAnyLock | ExprKind::Unset),
        };
        if test.as_const().is_none() && test.size() <= MAX_SIZE && test.is_closed() && !test.any(&is_costly) {
            self.extend([(test.clone(), cost)]);
        }
    }

    pub fn of(conditions: impl IntoIterator<Item = Expr>, cost: usize) -> Self {
        let mut tests = Self::default();
        conditions.into_iter().for_each(|it| tests.add(&it, cost));
        tests
    }

    pub fn extend(&mut self, tests: impl IntoIterator<Item = (Expr, usize)>) {
        for (test, cost) in tests {
            self.0.entry(test).and_modify(|known| *known = cost.min(*known)).or_insert(cost);
        }
    }

    pub fn cheapest_first(self) -> impl Iterator<Item = (Expr, usize)> {
        self.0.into_iter().sorted_by_key(|(_, cost)| *cost)
    }

    /// Those that the test becomes with this value in the place.
    fn substitute(&mut self, test: &Expr, place: &Place, value: &Expr, cost: usize) {
        let replaced = fold::rewrite(test, &mut |part| (part.as_read() == Some(place)).then(|| value.clone()));
        self.add(&replaced, cost);
    }
}

/// One function, with residents spelt by their addresses.
pub struct Code<'c> {
    prover: &'c Prover<'c>,
    id: FunctionId,
    pub namer: Namer<'c>,
}

impl<'c> Code<'c> {
    pub fn new(prover: &'c Prover, id: FunctionId) -> Self {
        Self { prover, id, namer: Namer { memory: &prover.memory, sharing: prover.sharing } }
    }

    /// What is tested from this step on, or anywhere.
    pub fn tests(&self, from: Option<StepId>) -> Tests {
        let (spec, id, mut tests) = (&self.prover.model.spec, self.id, Tests::default());
        let onwards = from.map(|from| behind(from, |step| spec.functions[id].steps[step].successors().collect()));
        for (case, code) in
            spec.cases_of(id).filter(|(case, _)| onwards.as_ref().is_none_or(|it| it.contains(&case.step)))
        {
            let cost = if self.prover.strategy.relevance.is_beside_the_point(case, code) { DERIVED } else { 0 };
            let operands = spec.functions[id].steps[case.step].operation.iter().flat_map(|it| it.expressions());
            let others =
                operands.chain(self.ghost_code(case).map(Action::expr)).chain(code.updates.iter().map(|it| &it.value));
            [&code.guard].into_iter().chain(others).for_each(|it| tests.add(&self.namer.expr(id, it), cost));
        }
        tests
    }

    /// The tests, what they come to before the function's stores, and what those stores make true, all in terms of
    /// the locals that are known. Their costs now include how far they are from the questions.
    pub fn widen(&self, tests: Tests, is_known: &dyn Fn(LocalId) -> bool) -> Tests {
        let (mut wider, spec) = (tests.clone(), &self.prover.model.spec);
        let stores = spec.cases_of(self.id).map(|(case, _)| self.stores(case)).collect_vec();
        let values = stores.iter().flatten().cloned().unique().into_group_map();
        for (test, &cost) in &tests.0 {
            for (place, value) in test
                .reads()
                .into_iter()
                .flat_map(|it| values.get(it).into_iter().flatten().map(move |value| (it, value)))
            {
                wider.substitute(test, place, value, cost + if value.as_read().is_some() { 1 } else { DERIVED });
            }
        }
        for stores in &stores {
            let fresh = stores.iter().filter(|(place, value)| !value.reads().contains(&place));
            for (place, value) in fresh.clone() {
                wider.compare(BinaryOp::Eq, &place.read(), value, 2);
                // A copy of a counter may fall behind it.
                if place.local().is_some() && value.as_read().is_some_and(Place::is_shared) {
                    wider.compare(BinaryOp::Lt, &place.read(), value, 1);
                }
            }
            for [a, b] in fresh.array_combinations().filter(|[a, b]| a.1 == b.1 && a.1.as_const().is_none()) {
                wider.compare(BinaryOp::Eq, &a.0.read(), &b.0.read(), 0);
            }
        }
        let known =
            (0..=MAX_DEPTH).fold(wider, |tests, depth| without_unknown(tests, is_known, &values, depth == MAX_DEPTH));
        let distance = |test: &Expr| self.prover.strategy.relevance.distance(self.id, test);
        Tests(known.0.into_iter().map(|(test, cost)| (test.clone(), cost + distance(&test))).collect())
    }

    fn ghost_code(&self, case: CaseId) -> impl Iterator<Item = &'c Action> {
        let (monitor, peers) = (self.prover.model.monitor(case), self.prover.strategy.peers.as_deref());
        let is_own =
            move |action: &&Action| action.target().zip(peers).is_none_or(|(place, peers)| !peers.is_ghost(place));
        monitor.before.iter().chain(&monitor.after).flat_map(Action::flattened).filter(is_own)
    }

    fn stores(&self, case: CaseId) -> Vec<(Place, Expr)> {
        let ghostly = self.ghost_code(case).filter_map(|action| Some((action.target()?, action.expr())));
        let updates = self.prover.model.spec.case(case).updates.iter().map(|it| (&it.place, &it.value));
        updates
            .chain(ghostly)
            .map(|(place, value)| (self.namer.place(self.id, place), self.namer.expr(self.id, value)))
            .collect()
    }
}

/// Replaces one unknown local of each test by what is stored in it. In the `last` round, drops the test instead.
fn without_unknown(
    tests: Tests,
    is_known: &dyn Fn(LocalId) -> bool,
    values: &HashMap<Place, Vec<Expr>>,
    last: bool,
) -> Tests {
    let mut kept = Tests::default();
    for (test, cost) in &tests.0 {
        let Some(unknown) = test.reads().into_iter().find(|it| it.local().is_some_and(|local| !is_known(local))) else {
            kept.keep(test, *cost);
            continue;
        };
        let stored = values.get(unknown).filter(|it| it.len() <= MAX_STORES && !last).into_iter().flatten();
        stored
            .filter(|value| !value.reads().contains(&unknown))
            .for_each(|value| kept.substitute(test, unknown, value, cost + 1));
    }
    kept
}
