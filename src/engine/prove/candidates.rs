//! Guesses at invariants: what the rules say, and what the code tests, each a little weakened.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;
use itertools::Itertools;

use super::{arrays, heap::Namer, hints, induction::Plan, interference::Interference, peers::Peers, setting::Setting};
use crate::{
    analysis::{
        numeric,
        region::{Region, Shape},
        sharing::Sharing,
    },
    engine::symbolic::memory::Memory,
    evidence::proof::{Invariant, Site},
    model::Action,
    spec::{BinaryOp, Expr, ExprKind, FunctionId, HintKind, Place, Step, Type, UnaryOp, arithmetic::sync, fold},
};

/// So that the work for each function stays bounded when many share a variable.
const MAX_GUESSES_PER_VARIABLE: usize = 48;
/// A sum of three 64-bit integers does not wrap in it.
pub const WIDE: Type = Type::int(67, true);

/// A condition on globals and residents that may hold at every cut.
pub struct Candidate {
    pub condition: Expr,
    /// It is claimed only while this mutex is free.
    pub unless_locked: Option<Place>,
    pub objects: BTreeSet<usize>,
    /// It is a claim about every two threads.
    pub is_about_peers: bool,
    /// What follows from it by counting threads.
    pub consequence: Option<Expr>,
}

impl Candidate {
    pub fn invariant(&self) -> Invariant {
        Invariant { site: Site::Shared { unless_locked: self.unless_locked.clone() }, claim: self.condition.clone() }
    }

    pub fn claim(&self) -> Expr {
        fold::or(self.unless_locked.as_ref().map_or(Expr::bool(false), is_locked), self.condition.clone())
    }
}

/// By any thread.
pub fn is_locked(mutex: &Place) -> Expr {
    Expr::binary(BinaryOp::Eq, mutex.read(), Expr::constant(sync::LOCKED, Type::Mutex))
}

pub fn candidates(
    setting: &Setting,
    plan: &Plan,
    sharing: &Sharing,
    memory: &Memory,
    interference: &Interference,
    numeric: &numeric::Guesses,
) -> (Vec<Candidate>, Vec<hints::Claim>) {
    let peers = setting.peers.as_deref();
    let learnt =
        plan.learnt.iter().filter(|it| matches!(it.site, Site::Shared { .. })).map(|it| (it.claim.clone(), None));
    let of_shares = peers.into_iter().flat_map(Peers::guesses_about_shares).map(|(guess, then)| (guess, Some(then)));
    let of_stops = peers.into_iter().flat_map(Peers::guesses_about_stops).map(|guess| (guess, None));
    let no_race =
        peers.filter(|it| it.count() == 2).and_then(|it| it.clash.clone()).map(|clash| (fold::not(clash), None));
    let further = learnt.chain(of_shares).chain(of_stops).chain(no_race).map(|(condition, consequence)| Candidate {
        objects: condition.reads().into_iter().filter_map(|it| memory.home(it)).collect(),
        is_about_peers: peers.is_some_and(|it| it.is_about_them(&condition)),
        unless_locked: None,
        condition,
        consequence,
    });
    let (mut candidates, hinted) = first_guesses(setting, plan, sharing, memory, interference, numeric);
    candidates.retain(|it| !plan.refuted.contains(&it.invariant()));
    candidates.extend(further);
    (candidates, hinted)
}

/// The plain model has no counts of sleepers, about which the waits make their own guesses.
fn first_guesses(
    setting: &Setting,
    plan: &Plan,
    sharing: &Sharing,
    memory: &Memory,
    interference: &Interference,
    numeric: &numeric::Guesses,
) -> (Vec<Candidate>, Vec<hints::Claim>) {
    let (model, waits) = (setting.plain, setting.waits.as_deref().unwrap_or_default());
    let (spec, namer) = (&model.spec, Namer { memory, sharing });
    // What never changes costs nothing, and may be the only name for a bound.
    let matters = |place: &Place| {
        let region = memory.home(place).map(|it| Region { object: memory.object(it), shape: Shape::of(place) });
        !interference.changes(memory, place)
            || setting.slice.zip(region).is_none_or(|(slice, region)| slice.needs(&region))
    };
    let objects = |expr: &Expr| expr.reads().into_iter().map(|it| memory.home(it)).collect::<Option<BTreeSet<_>>>();
    let is_about_state = |expr: &Expr| {
        let is_personal = expr.any(&|part| matches!(part.kind(), ExprKind::Held(_) | ExprKind::HoldsAnyLock));
        !is_personal && objects(expr).is_some() && expr.reads().into_iter().any(|it| interference.changes(memory, it))
    };
    let of_rules = model.hints.iter().flat_map(|hint| hint.chain(BinaryOp::And));
    let of_waits = waits.iter().flat_map(|wait| wait.lemmas().into_iter().chain([wait.goal()]));
    let computed = numeric.shared(|function, place| Some(namer.place(function, place)).filter(matters));
    let leads = of_rules
        .map(|it| arrays::named(&namer, FunctionId::NONE, it))
        .chain(of_waits)
        .chain(computed)
        .chain(plan.minds_arrays.then(|| arrays::shared(spec, &namer)).into_iter().flatten());
    let mut conditions: IndexSet<_> = leads.filter(is_about_state).collect();

    let (mut tests, mut ghostly) = (Vec::new(), Vec::new());
    for (id, function) in &spec.functions {
        let named_guesses = |expr| guesses(&namer.expr(id, expr));
        tests.extend(function.steps.values().flat_map(Step::expressions).flat_map(named_guesses));
        ghostly.extend(model.actions_of(id).flat_map(Action::flattened).map(Action::expr).flat_map(named_guesses));
        let stored = spec.cases_of(id).flat_map(|(_, case)| &case.updates).map(|it| namer.place(id, &it.place));
        let unsettable = stored.filter(|place| interference.may_be_unset(memory, place));
        tests.extend(unsettable.map(|place| Expr::unary(UnaryOp::IsSet, place.read())));
    }
    let mut counts: HashMap<Place, usize> = HashMap::new();
    tests.retain(|guess: &Expr| guess.reads().into_iter().all(matters));
    for guess in [tests, ghostly].concat().into_iter().unique().filter(is_about_state) {
        let mutable = guess.reads().into_iter().filter(|it| interference.changes(memory, it));
        let variables = mutable.map(variable_of).unique().collect_vec();
        if variables.iter().all(|it| counts.get(it).is_none_or(|&count| count < MAX_GUESSES_PER_VARIABLE)) {
            variables.into_iter().for_each(|it| *counts.entry(it).or_default() += 1);
            conditions.insert(guess);
        }
    }

    let [mut hinted, splits] = [HintKind::Lemma, HintKind::Split].map(|kind| hints::claims(spec, &namer, kind, None));
    hinted.extend(hints::in_cases(&splits, conditions.iter()));
    conditions.extend(hinted.iter().map(|(_, claim)| claim.clone()).filter(is_about_state));

    let mut held_at_cuts = IndexSet::new();
    for (id, function) in &spec.functions {
        let rests = function.steps.iter().filter(|(_, step)| !step.inner);
        let held = rests.flat_map(|(step, _)| sharing.held_at((id, step)).surely);
        held_at_cuts.extend(held.filter_map(|mutex| Some((sharing.identify(id, &mutex)?, namer.place(id, &mutex)))));
    }
    held_at_cuts.retain(|(_, mutex)| memory.home(mutex).is_some());
    let with_locks = conditions.into_iter().flat_map(|condition| {
        let protecting =
            held_at_cuts.iter().filter(|(identity, _)| interference.protects(memory, identity, &condition));
        let locks = protecting.map(|(_, mutex)| Some(mutex.clone())).chain([None]);
        let objects = objects(&condition).unwrap_or_default();
        locks
            .map(|unless_locked| Candidate {
                condition: condition.clone(),
                unless_locked,
                objects: objects.clone(),
                is_about_peers: false,
                consequence: None,
            })
            .collect_vec()
    });
    (with_locks.collect(), hinted)
}

/// The global, or the field of a resident.
fn variable_of(place: &Place) -> Place {
    Place { path: place.path.iter().take(usize::from(place.global().is_none())).cloned().collect(), ..place.clone() }
}

/// For each comparison or flag in the expression, the ways that it might always come out.
pub fn guesses(expr: &Expr) -> Vec<Expr> {
    use BinaryOp::*;
    let mut guesses = Vec::new();
    expr.walk(&mut |part| match part.kind() {
        ExprKind::Binary(op, a, b)
            if op.is_comparison() && matches!(a.ty(), Type::Int(_)) && !is_about_itself(a, b) =>
        {
            let own = [part.clone(), fold::not(part.clone())];
            guesses.extend([Le, Ge].map(|op| fold::binary(op, a.clone(), b.clone())).into_iter().chain(own));
            // `i + 1 == n` is the test before an index wraps.
            if let ExprKind::Binary(Add, index, step) = a.kind()
                && step.as_const() == Some(1)
            {
                guesses.push(fold::binary(Lt, index.clone(), b.clone()));
            }
        }
        // As in `amount <= LIMIT - total`, which is written so that nothing wraps.
        ExprKind::Binary(Sub, limit, used) if limit.as_const().is_some() && used.as_read().is_some() => {
            guesses.push(fold::binary(Le, used.clone(), limit.clone()))
        }
        ExprKind::Unary(UnaryOp::IsSet, _) => guesses.push(part.clone()),
        ExprKind::Read(_) if *part.ty() == Type::Bool => guesses.extend([part.clone(), fold::not(part.clone())]),
        _ => {}
    });
    // Where a pointer leads is costly to reason about, and seldom what an invariant says.
    let moves_pointer = |part: &Expr| part.ty().is_pointer() && matches!(part.kind(), ExprKind::Binary(..));
    guesses.retain(|guess| guess.as_const().is_none() && guess.is_closed() && !guess.any(&moves_pointer));
    guesses
}

/// As where a monitor compares `x` with `x + 1`.
fn is_about_itself(a: &Expr, b: &Expr) -> bool {
    let [ours, theirs] = [a, b].map(Expr::reads);
    ours.len() == 1 && ours == theirs
}
