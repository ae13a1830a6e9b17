//! Loops in a proof. One that counts to a constant is unrolled. Any other is executed once, from any state
//! that guesses about its head allow, and those guesses are checked like the other candidates.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    candidates::{guesses, stored_bounds},
    induction::{Flag, Induction, Measures},
};
use crate::{
    analysis::waits,
    engine::proof::{Invariant, Site},
    engine::symbolic::{
        Concern, Executor, Exits, Loop, Path,
        evaluate::{Frame, Scope},
        memory::{Key, Owner},
        term::{BIT, FALSE, TRUE, Term},
    },
    spec::{BinaryOp, Case, EffectKind, Expr, Operation, Place, Root},
};

const MAX_ROUNDS: usize = 1_100;
/// A loop that other threads can interrupt costs more for each round.
const MAX_INTERRUPTED_ROUNDS: usize = 8;
const MAX_GUESSES: usize = 80;

type Prover<'a> = Executor<'a, Induction>;

pub fn repeat(prover: &mut Prover, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits) {
    if attempt(prover, exits, |prover, exits| unroll(prover, frame, looping, path.clone(), exits)).is_some() {
        return;
    }
    let steps = &prover.function(frame).steps;
    if looping.body.iter().any(|&step| matches!(steps[step].operation, Some(Operation::Allocate { .. }))) {
        return prover.abandon(&steps[looping.head].source, "this loop allocates", &path);
    }
    // What the body changes is found by running it, until a run from a state with all that unknown changes no more.
    let mut changed = BTreeSet::new();
    while attempt(prover, exits, |prover, exits| summarise(prover, frame, looping, &path, &mut changed, exits))
        .is_none()
    {}
}

/// Keeps what `execute` noted only if it succeeds.
fn attempt(
    prover: &mut Prover,
    exits: &mut Exits,
    execute: impl FnOnce(&mut Prover, &mut Exits) -> Option<()>,
) -> Option<()> {
    let (concerns, spawned, measures) =
        (prover.concerns.len(), prover.strategy.spawned.len(), prover.strategy.measures.len());
    let (flags, mut left) = (prover.strategy.flags.len(), Exits::default());
    let outcome = execute(prover, &mut left);
    if outcome.is_some() {
        exits.jumps.extend(left.jumps);
        exits.returns.extend(left.returns);
    } else {
        prover.concerns.truncate(concerns);
        prover.strategy.spawned.truncate(spawned);
        prover.strategy.measures.truncate(measures);
        prover.strategy.flags.truncate(flags);
    }
    outcome
}

fn unroll(prover: &mut Prover, frame: Frame, looping: &Loop, mut path: Path, exits: &mut Exits) -> Option<()> {
    let (function, steps) = (prover.function_id(frame), &prover.function(frame).steps);
    let is_interrupted =
        looping.body.iter().any(|&step| !steps[step].inner && !prover.sharing.runner((function, step)).is_solo());
    let (least_fuel, concerns) = (prover.fuel - prover.fuel / 3, prover.concerns.len());
    for round in 0..if is_interrupted { MAX_INTERRUPTED_ROUNDS } else { MAX_ROUNDS } {
        let Some(back) = prover.run_round(frame, looping, path, exits) else { return Some(()) };
        // A long loop is worth unrolling only while it is all constants, as one that fills a table is.
        let is_heavy =
            round > 64 && (exits.jumps.len() + exits.returns.len() > 0 || prover.concerns.len() - concerns > 4 * round);
        if !exits.is_counted || prover.fuel < least_fuel || is_heavy {
            return None;
        }
        path = back;
    }
    None
}

/// A guess about the state at a loop's head.
enum Guess {
    /// `old` reads the state in which the loop was entered.
    Holds(Expr),
    /// The column is as it was then.
    Stays(Key),
}

fn summarise(
    prover: &mut Prover,
    frame: Frame,
    looping: &Loop,
    entry: &Path,
    changed: &mut BTreeSet<Key>,
    exits: &mut Exits,
) -> Option<()> {
    let (mut head, line) = (entry.clone(), &prover.function(frame).steps[looping.head].source);
    prover.memory.move_to(line);
    changed.iter().for_each(|&key| prover.memory.forget(&mut head.state, key));
    let guesses = guesses_about(prover, frame, looping, changed);
    let first = prover.strategy.flags.len();
    for guess in &guesses {
        let term = Term::fresh(BIT);
        head.assume(&term.not().or(&guess.holds(prover, frame, entry, &head)));
        if let Guess::Stays(key) = guess {
            prover.memory.label(*key, None, term.as_open());
        }
        let site = Site::Loop { function: prover.function_id(frame), head: looping.head };
        prover.strategy.flags.push(Flag { term, meaning: guess.claim().map(|claim| Invariant { site, claim }) });
    }
    let back = prover.run_round(frame, looping, head.clone(), exits);
    let differences = back.iter().flat_map(|back| prover.memory.differences(&head.state, &back.state)).collect_vec();
    // The locals of calls and threads that the body starts are new on each round.
    let is_outer = |key: &Key| !matches!(key.owner, Owner::Local { frame: number, .. } if number > frame.number);
    if differences.into_iter().filter(is_outer).filter(|&key| changed.insert(key)).count() > 0 {
        return None;
    }
    prover.memory.move_to(line);
    for ((index, guess), path) in
        (first..).zip(&guesses).cartesian_product([Some(entry), back.as_ref()].into_iter().flatten().collect_vec())
    {
        prover.note(Concern::Breaks(index), path, &guess.holds(prover, frame, entry, path).not());
    }
    if let Some(back) = back.filter(|_| !always_sleeps(prover, frame, looping)) {
        let leaves = leaves_alone(prover, frame, looping, &head);
        prover.memory.move_to(line);
        note_measures(prover, frame, looping, changed, [&head, &back], &leaves);
    }
    Some(())
}

/// A loop that waits on each round does not diverge. Whether the waiting ends is a matter of deadlock.
fn always_sleeps(prover: &Prover, frame: Frame, looping: &Loop) -> bool {
    let is_awake =
        |case: &&Case| !case.effects.iter().any(|effect| matches!(effect.kind, EffectKind::Sleep { timed: false, .. }));
    let onwards = |step| {
        let next = prover.function(frame).steps[step].cases.iter().filter(is_awake).filter_map(Case::next);
        next.filter(|next| looping.body.contains(next)).collect()
    };
    !waits::behind(looping.head, onwards).contains(&looping.head)
}

/// When a loop that retries would soon be left if no other thread moved and nothing failed.
fn leaves_alone(prover: &mut Prover, frame: Frame, looping: &Loop, head: &Path) -> Term {
    let steps = || looping.body.iter().map(|&step| &prover.function(frame).steps[step]);
    let retries = steps().any(|step| step.atomic.is_some() || matches!(step.operation, Some(Operation::Choose { .. })));
    let is_plain = steps().all(|step| {
        !matches!(step.operation, Some(Operation::Spawn { .. } | Operation::Join { .. } | Operation::Call { .. }))
    });
    let mut left = Exits::default();
    if retries && is_plain {
        prover.trying(|prover| prover.repeat_alone(frame, looping, head.clone(), &mut left));
    }
    Term::any(left.jumps.into_iter().map(|(_, path)| path).chain(left.returns).map(|path| path.guard))
}

/// A machine integer that grows on every round, or shrinks on every round, cannot do so for ever. Nor is a thread
/// stuck if it always `leaves` when it is left alone.
fn note_measures(
    prover: &mut Prover,
    frame: Frame,
    looping: &Loop,
    changed: &BTreeSet<Key>,
    [head, back]: [&Path; 2],
    leaves: &Term,
) {
    let site = Site::Round { function: prover.function_id(frame), head: looping.head };
    let moves = trends(prover, changed, [BinaryOp::Gt, BinaryOp::Lt]).map(|claim| {
        let holds = Guess::Holds(claim.clone()).holds(prover, frame, head, back);
        (back, holds, Some(Invariant { site: site.clone(), claim }))
    });
    let claims = moves.chain([(back, FALSE, None)]).chain((!leaves.is_false()).then(|| (head, leaves.clone(), None)));
    let first = prover.strategy.flags.len();
    for (path, claim, meaning) in claims.collect_vec() {
        prover.note(Concern::Breaks(prover.strategy.flags.len()), path, &claim.not());
        prover.strategy.flags.push(Flag { term: TRUE, meaning });
    }
    prover
        .strategy
        .measures
        .push(Measures { flags: first..prover.strategy.flags.len(), is_clients: frame.thread == 0 });
}

/// Compares each number or pointer that changes with its old value.
fn trends(prover: &Prover, changed: &BTreeSet<Key>, ways: [BinaryOp; 2]) -> impl Iterator<Item = Expr> {
    let scalars = changed.iter().filter_map(|&key| scalar(prover, key));
    scalars.cartesian_product(ways).map(|(place, op)| Expr::binary(op, place.read(), place.read().old()))
}

fn scalar(prover: &Prover, key: Key) -> Option<Place> {
    prover.memory.place_of(key).filter(|place| !place.ty().is_sync() && place.ty().representation().bits > 1)
}

fn guesses_about(prover: &Prover, frame: Frame, looping: &Loop, changed: &BTreeSet<Key>) -> Vec<Guess> {
    let owners: BTreeSet<_> = changed.iter().map(|key| key.owner).collect();
    let is_changed = |place: &&Place| match place.root {
        Root::Global(global) => owners.contains(&Owner::Object(global.as_u32() as usize)),
        Root::Local(local) => owners.contains(&Owner::Local { frame: frame.number, local }),
        Root::Deref(_) => owners.iter().any(|it| matches!(it, Owner::Object(_))),
    };
    let steps = || looping.body.iter().map(|&step| &prover.function(frame).steps[step]);
    let updates = steps().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    let own = steps()
        .flat_map(|step| step.expressions())
        .flat_map(guesses)
        .chain(updates.flat_map(|it| stored_bounds(&it.place, &it.value)));
    let candidates = prover.strategy.relevant.iter().map(|&(index, _)| &prover.strategy.candidates[index]);
    let invariants = candidates.flat_map(|candidate| [candidate.claim(), candidate.condition.clone()]);
    let conditions = invariants
        .chain(own.take(MAX_GUESSES))
        .unique()
        .filter(|it| it.reads().iter().any(is_changed))
        .map(Guess::Holds);
    let ordered = trends(prover, changed, [BinaryOp::Ge, BinaryOp::Le]).map(Guess::Holds);
    let kept = changed.iter().copied().filter(|&key| scalar(prover, key).is_none()).map(Guess::Stays);
    conditions.chain(ordered).chain(kept).collect()
}

impl Guess {
    fn claim(&self) -> Option<Expr> {
        if let Self::Holds(condition) = self { Some(condition.clone()) } else { None }
    }

    fn holds(&self, prover: &Prover, frame: Frame, entry: &Path, path: &Path) -> Term {
        let key = match self {
            Self::Holds(condition) => return Scope { old: &entry.state, ..prover.scope(frame, path) }.value(condition),
            Self::Stays(key) => *key,
        };
        let (leaves, int) = prover.memory.describe(key);
        let [now, then] = [path, entry]
            .map(|path| prover.memory.column(&path.state, key).listed(int, &leaves[key.leaf]).unwrap_or_default());
        now.iter().zip(&then).fold(TRUE, |all, ((_, now), (_, then))| all.and(&now.binary(BinaryOp::Eq, int, then)))
    }
}
