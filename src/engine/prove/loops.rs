//! Loops in a proof. One that counts to a constant is unrolled. Any other is executed once, from any state
//! that guesses about its head allow, and those guesses are checked like the other candidates.

use super::{
    arrays,
    candidates::{guesses, stored_bounds},
    guesses::{Changes, Guess, Guesses, attempt, measures},
    heap::Namer,
    induction::{Flag, Measures, Prover},
};
use crate::{
    analysis::{flow::Truth, waits},
    engine::{
        proof::Site,
        symbolic::{
            Concern, Exits, Loop, Path,
            evaluate::Frame,
            memory::{Key, Owner},
            term::{FALSE, TRUE, Term},
        },
    },
    spec::{Case, EffectKind, Operation},
};

const MAX_ROUNDS: usize = 1_100;
/// A loop that other threads can interrupt costs more for each round.
const MAX_INTERRUPTED_ROUNDS: usize = 8;
const MAX_GUESSES: usize = 80;

pub fn repeat(prover: &mut Prover, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits) {
    if attempt(prover, exits, |prover, exits| unroll(prover, frame, looping, path.clone(), exits)).is_none() {
        Changes::settle(prover, exits, |prover, changes, exits| {
            summarise(prover, frame, looping, path.clone(), changes, exits)
        });
    }
}

fn unroll(prover: &mut Prover, frame: Frame, looping: &Loop, mut path: Path, exits: &mut Exits) -> Option<()> {
    let site = Some((prover.function_id(frame), looping.head)).filter(|it| !prover.strategy.summarised.contains(it))?;
    let is_interrupted = looping.body.iter().any(|&step| prover.is_cut(frame, step));
    let (least_fuel, concerns) = (prover.fuel - prover.fuel / 3, prover.concerns.len());
    for round in 0..if is_interrupted { MAX_INTERRUPTED_ROUNDS } else { MAX_ROUNDS } {
        let Some(back) = prover.run_round(frame, looping, path, exits) else {
            prover.strategy.unrolled.entry(site).and_modify(|most| *most = (round + 1).max(*most)).or_insert(round + 1);
            return Some(());
        };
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

/// Where other threads may run at the head, the shared invariants are shown on the way there, and so need no guesses.
fn summarise(
    prover: &mut Prover,
    frame: Frame,
    looping: &Loop,
    mut entry: Path,
    changes: &mut Changes,
    exits: &mut Exits,
) -> Option<()> {
    let (function, step) = (prover.function_id(frame), looping.head);
    let first_new = prover.memory.spec.globals.len() + prover.memory.blocks.len();
    let line = &prover.function(frame).steps[step].source;
    prover.memory.move_to(line);
    prover.publish(frame, step, &mut entry);
    let guesses = guesses_about(prover, frame, looping, changes);
    let guesses = [guesses, arrays::in_loop(prover, frame, looping, &entry, changes)].concat();
    let guesses = Guesses::new(prover, Site::Loop { function, head: step }, guesses);
    guesses.show(prover, frame, &entry, &entry);
    let mut head = entry.clone();
    changes.forget(prover, &mut head);
    guesses.assume(prover, frame, &entry, &mut head);
    let resumed = prover.resume(frame, step, head.clone());
    let Some(mut back) = prover.run_body(frame, looping, resumed, exits) else { return Some(()) };
    prover.memory.move_to(line);
    prover.publish(frame, step, &mut back);
    // The locals of calls and threads that the body starts are new on each round, and so are its blocks.
    let is_outer = |key: &Key| match key.owner {
        Owner::Local { frame: number, .. } => number <= frame.number,
        Owner::Object(number) => number < first_new,
        Owner::Started => true,
    };
    changes.cover(prover, &head, [&back], is_outer)?;
    let own_blocks = first_new..prover.memory.spec.globals.len() + prover.memory.blocks.len();
    let keeps_block =
        Term::any(own_blocks.map(|it| prover.memory.read(&back.state, Key::live(Owner::Object(it)), &FALSE)));
    prover.note(Concern::Abandons(line.clone(), "this loop keeps blocks that it allocates"), &back, &keeps_block);
    guesses.show(prover, frame, &entry, &back);
    if !always_sleeps(prover, frame, looping) {
        note_measures(prover, frame, looping, changes, [&head, &back]);
    }
    Some(())
}

fn guesses_about(prover: &Prover, frame: Frame, looping: &Loop, changes: &Changes) -> Vec<Guess> {
    let steps = || looping.body.iter().map(|&step| &prover.function(frame).steps[step]);
    let updates = steps().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    let own = steps()
        .flat_map(|step| step.expressions())
        .flat_map(guesses)
        .chain(updates.flat_map(|it| stored_bounds(&it.place, &it.value)));
    let own = own.filter(|it| changes.may_affect(frame, it)).take(MAX_GUESSES).map(Guess::Holds);
    let holds_lock = prover.sharing.held_at((prover.function_id(frame), looping.head)).any() != Truth::No;
    let shared = (holds_lock || !prover.is_cut(frame, looping.head)).then(|| changes.shared(prover, frame));
    let namer = Namer { memory: &prover.memory, sharing: prover.sharing };
    let computed =
        prover.strategy.numeric.at_loop(prover.function_id(frame), looping.head, |id, it| namer.place(id, it));
    shared
        .into_iter()
        .flatten()
        .chain(computed.into_iter().map(Guess::Holds))
        .chain(own)
        .chain(changes.trends(prover))
        .collect()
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

/// A thread is not stuck in a loop that has a measure, or that it always leaves when it is left alone.
fn note_measures(prover: &mut Prover, frame: Frame, looping: &Loop, changes: &Changes, [head, back]: [&Path; 2]) {
    let leaves = leaves_alone(prover, frame, looping, head);
    prover.memory.move_to(&prover.function(frame).steps[looping.head].source);
    let site = Site::Round { function: prover.function_id(frame), head: looping.head };
    let moves = Guesses::new(prover, site, measures(changes.scalars(prover)));
    moves.show(prover, frame, head, back);
    if let Some((start, leaves)) = leaves {
        prover.note(Concern::Breaks(prover.strategy.flags.len()), &start, &leaves.not());
        prover.strategy.flags.push(Flag { term: TRUE, meaning: None });
    }
    let flags = moves.flags().start..prover.strategy.flags.len();
    prover.strategy.measures.push(Measures { flags, is_clients: frame.thread == 0 });
}

/// The runs that start a round of a loop that retries, and when they would soon leave it if no other thread moved and
/// nothing failed.
fn leaves_alone(prover: &mut Prover, frame: Frame, looping: &Loop, head: &Path) -> Option<(Path, Term)> {
    let steps = || looping.body.iter().map(|&step| &prover.function(frame).steps[step]);
    let retries = steps().any(|step| step.atomic.is_some() || matches!(step.operation, Some(Operation::Choose { .. })));
    let is_plain = steps().all(|step| {
        !matches!(step.operation, Some(Operation::Spawn { .. } | Operation::Join { .. } | Operation::Call { .. }))
    });
    (retries && is_plain).then_some(())?;
    let (start, mut left) = (prover.resume(frame, looping.head, head.clone()), Exits::default());
    prover.trying(|prover| prover.repeat_alone(frame, looping, start.clone(), &mut left));
    let leaves = Term::any(left.jumps.into_iter().map(|(_, path)| path).chain(left.returns).map(|path| path.guard));
    Some((start, leaves))
}
