//! The predicates that a learnt invariant may be made of, at each kind of site.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    clauses::{Bits, Clause, each_bit},
    code::{Code, DERIVED, Tests},
};
use crate::{
    analysis::liveness::Liveness,
    engine::prove::{candidates::is_locked, induction::Prover, peers::Peers, recursion},
    evidence::proof::Site,
    model::Action,
    spec::{BinaryOp, Expr, ExprKind, FunctionId, LocalId, Place, StepId, fold},
};

const MAX_TESTS: usize = 48;
/// So many of the variables that a loop changes are compared with each other.
const MAX_PAIRED: usize = 6;
const MAX_TESTS_WITH_PEERS: usize = 96;

pub struct Predicates {
    /// The cheapest come first.
    pub tests: Vec<Expr>,
    pub costs: Vec<usize>,
    /// Where the two watched threads rest.
    pub places: Option<[Expr; 2]>,
    /// For each of them and each place, the tests of its locals that are dead there.
    idle: [HashMap<i128, Bits>; 2],
}

impl Predicates {
    fn new(tests: Tests, most: usize) -> Self {
        let (tests, costs) = tests.cheapest_first().take(most).unzip();
        Self { tests, costs, places: None, idle: Default::default() }
    }

    pub fn up_to(&self, cost: usize) -> Bits {
        (1 << self.costs.partition_point(|&it| it <= cost)) - 1
    }

    pub fn usable(&self, places: [i128; 2]) -> Bits {
        !self.idle.iter().zip(places).filter_map(|(idle, place)| idle.get(&place)).fold(0, |all, bits| all | bits)
    }

    pub fn claim(&self, clause: &Clause) -> Expr {
        let is_at = |(place, at): (&Expr, Option<i128>)| {
            Some(fold::binary(BinaryOp::Eq, place.clone(), Expr::constant(at?, place.ty().clone())))
        };
        let places = self.places.iter().flatten().zip(clause.places).filter_map(is_at);
        let tests = each_bit(clause.mask).map(|index| match clause.bits >> index & 1 {
            1 => self.tests[index].clone(),
            _ => fold::not(self.tests[index].clone()),
        });
        fold::any(places.chain(tests).map(fold::not))
    }
}

pub fn at(prover: &Prover, site: &Site) -> Predicates {
    let spec = &prover.model.spec;
    let tests = match (site, prover.strategy.peers.as_deref()) {
        (Site::Shared { .. }, Some(peers)) => return with_peers(prover, peers),
        (Site::Shared { .. }, None) => shared(prover),
        (&(Site::Loop { function, head } | Site::Round { function, head }), _) => of_loop(prover, function, head),
        (&Site::Entry { function }, _) => Tests::of(recursion::entry_guesses(spec, &spec.functions[function]), 0),
        (&Site::Return { function }, _) => {
            let looks_back = |guess: &Expr| guess.any(&|part| matches!(part.kind(), ExprKind::Old(_)));
            let of_arguments =
                recursion::entry_guesses(spec, &spec.functions[function]).into_iter().filter(|it| !looks_back(it));
            Tests::of(recursion::return_guesses(spec, function).into_iter().chain(of_arguments), 0)
        }
    };
    Predicates::new(tests, MAX_TESTS)
}

fn is_lasting(prover: &Prover, test: &Expr) -> bool {
    test.reads().into_iter().all(|place| prover.memory.home(place).is_some())
}

/// What any function tests of the shared state.
fn tested_by_all(prover: &Prover) -> Tests {
    let all = prover.model.spec.functions.keys().flat_map(|id| Code::new(prover, id).tests(None).cheapest_first());
    let mut tests = Tests::default();
    tests.extend(all.filter(|(test, _)| is_lasting(prover, test)));
    tests
}

/// Those of each function, in terms of the shared state and of the locals that are known.
fn of_functions(prover: &Prover, is_known: &dyn Fn(FunctionId, LocalId) -> bool) -> Vec<(FunctionId, Expr, usize)> {
    let common = tested_by_all(prover);
    let each = prover.model.spec.functions.keys().flat_map(|id| {
        let (code, mut tests) = (Code::new(prover, id), common.clone());
        tests.extend(code.tests(None).cheapest_first());
        code.widen(tests, &|local| is_known(id, local)).cheapest_first().map(move |(test, cost)| (id, test, cost))
    });
    each.collect()
}

fn shared(prover: &Prover) -> Tests {
    let (candidates, relevance) = (&prover.strategy.candidates, &prover.strategy.relevance);
    let locks = candidates.iter().filter_map(|it| it.unless_locked.as_ref()).map(is_locked);
    let mut tests = Tests::of(locks.chain(prover.strategy.endings.tests()), 0);
    let of_code = of_functions(prover, &|_, _| false).into_iter().map(|(_, test, cost)| (test, cost));
    tests.extend(of_code.filter(|(test, _)| is_lasting(prover, test)));
    for candidate in candidates.iter().filter(|it| !it.is_about_peers) {
        tests.add(&candidate.condition, DERIVED + relevance.distance(FunctionId::NONE, &candidate.condition));
    }
    tests
}

fn with_peers(prover: &Prover, peers: &Peers) -> Predicates {
    let mut tests = Tests::default();
    tests.extend(peers.stages(&prover.model.spec).into_iter().take(MAX_TESTS / 2).map(|it| (it, 0)));
    let of_clash = Tests::of(peers.clash.clone(), 0).cheapest_first();
    tests.extend(of_clash.filter(|(test, _)| !peers.reads_places(test)));
    tests.extend(shared(prover).cheapest_first());
    for (test, counters) in peers.tests_of_shares() {
        tests.extend([(test, 2 + prover.strategy.relevance.distance(FunctionId::NONE, &counters))]);
    }
    let mut personal = of_functions(prover, &|id, local| peers.watches(id, local));
    personal.retain(|(_, test, _)| test.reads().iter().any(|place| place.local().is_some()));
    for (id, test, cost) in personal {
        let said = |expr: &Expr| Some([peers.said_of(0, id, expr)?, peers.said_of(1, id, expr)?]);
        tests.extend(said(&test).into_iter().flatten().filter(|it| is_lasting(prover, it)).map(|it| (it, cost)));
        // Two threads may differ in what each compares with the shared state, as they do in their tickets.
        let locals = test.reads().into_iter().filter(|it| it.local().is_some()).filter_map(|it| said(&it.read()));
        let more = if test.reads().into_iter().any(Place::is_shared) { 0 } else { DERIVED };
        locals.for_each(|[ours, theirs]| tests.compare(BinaryOp::Eq, &ours, &theirs, cost + more));
    }
    let mut about_somebody = Tests::default();
    about_somebody.extend(tests.cheapest_first().filter(|(test, _)| !peers.is_about_nobody(test)));
    let predicates = Predicates::new(about_somebody, MAX_TESTS_WITH_PEERS);
    let idle = [0, 1].map(|peer| {
        let idle_at =
            |place| predicates.tests.iter().positions(|it| peers.is_idle(peer, place, it)).map(|at| 1 << at).sum();
        peers.numbers().map(|place| (place, idle_at(place))).collect()
    });
    Predicates { places: Some(peers.places()), idle, ..predicates }
}

/// The tests of the loop and of what follows it, and how each variable that it changes compares with its first value.
fn of_loop(prover: &Prover, id: FunctionId, head: StepId) -> Tests {
    let (spec, code) = (&prover.model.spec, Code::new(prover, id));
    let (function, flow) = (&spec.functions[id], &prover.sharing.flows[id]);
    let live = &Liveness::new(spec, function, flow, false).at[head];
    let ghosts =
        prover.model.actions_of(id).flat_map(Action::flattened).filter_map(|it| it.target()?.local()).collect_vec();
    let is_known = |local: LocalId| live.contains(&local) || ghosts.contains(&local);
    let mut tests = code.tests(Some(head));
    tests.extend(tested_by_all(prover).cheapest_first().map(|(test, cost)| (test, cost + 1)));
    let mut tests = code.widen(tests, &is_known);

    let body = flow.loop_body(head).unwrap_or_default();
    let stored = body.iter().flat_map(|&step| &function.steps[step].cases).flat_map(|case| &case.updates);
    let stored = stored.map(|it| code.namer.place(id, &it.place)).filter(|it| it.local().is_none_or(is_known));
    let stored =
        stored.filter(|it| it.operands().all(|it| it.as_const().is_some())).unique().map(|it| it.read()).collect_vec();
    let pairs = stored.iter().take(MAX_PAIRED).cloned().array_combinations().filter(|[a, b]| a.ty() == b.ty());
    for [a, b] in stored.iter().map(|it| [it.clone(), it.clone().old()]).chain(pairs) {
        let distance = |it| prover.strategy.relevance.distance(id, it);
        tests.compare(BinaryOp::Eq, &a, &b, DERIVED + distance(&a).min(distance(&b)));
    }
    if body.iter().any(|&step| prover.sharing.is_cut(spec, (id, step))) {
        tests.extend(shared(prover).cheapest_first());
    }
    // Where others may run at the head, the shared invariant speaks for the shared state and for what is watched.
    let is_covered =
        |place: &Place| place.local().is_none_or(|it| prover.strategy.peers.iter().any(|peers| peers.watches(id, it)));
    let is_open = prover.sharing.is_cut(spec, (id, head)) && prover.sharing.held_at((id, head)).certain().is_empty();
    let mut own = Tests::default();
    own.extend(tests.cheapest_first().filter(|(test, _)| !is_open || !test.reads().into_iter().all(is_covered)));
    own
}
