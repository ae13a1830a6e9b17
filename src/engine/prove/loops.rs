//! Loops in a proof. One that counts to a constant is unrolled. Any other is executed once, from any state
//! that guesses about its head allow, and those guesses are checked like the other candidates.

use super::{
    arrays,
    candidates::guesses,
    guesses::{Changes, Guess, Guesses, attempt, measures},
    heap::Namer,
    hints,
    induction::{Flag, Measures, Prover},
    joins,
};
use crate::{
    analysis::{flow::Truth, waits},
    engine::symbolic::{
        Concern, Exits, Loop, Path,
        evaluate::Frame,
        memory::{Key, Owner},
        term::{FALSE, TRUE, Term},
    },
    evidence::proof::Site,
    spec::{
        BinaryOp, Case, EffectKind, ExprKind, FunctionId, HintKind, LocalKind, MADE_UP, Operation, Role, Root, StepId,
        Update,
    },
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
    entry: Path,
    changes: &mut Changes,
    exits: &mut Exits,
) -> Option<()> {
    let (function, step) = (prover.function_id(frame), looping.head);
    let threads = prover.threads;
    let first_new = prover.memory.spec.globals.len() + prover.memory.blocks.len();
    let line = &prover.function(frame).steps[step].source;
    prover.memory.move_to(line);
    let guesses = guesses_about(prover, frame, looping, changes);
    let guesses = [guesses, arrays::in_loop(prover, frame, looping, &entry, changes)].concat();
    let guesses = with_hints(prover, (function, step), guesses);
    let guesses = Guesses::new(prover, Site::Loop { function, head: step }, guesses);
    let arrive = |prover: &mut Prover, path: &Path| {
        prover.memory.move_to(line);
        prover.publish(frame, step, path);
        guesses.show(prover, frame, &entry, path);
    };
    let run_round = |prover: &mut Prover, head: Path, exits: &mut Exits| {
        let resumed = prover.resume(frame, step, head);
        prover.run_body(frame, looping, resumed, exits)
    };
    // With k-induction the first rounds are checked one by one, and any later one after k that went well.
    let assumed_rounds = if has_inner_loop(prover, frame, looping) { 0 } else { prover.strategy.plan.assumed_rounds };
    arrive(prover, &entry);
    (0..assumed_rounds)
        .try_fold(entry.clone(), |path, _| run_round(prover, path, exits).inspect(|it| arrive(prover, it)));
    let mut any = entry.clone();
    changes.forget(prover, &mut any);
    guesses.assume(prover, frame, &entry, &mut any);
    let (mut head, mut ends) = (Some(any.clone()), Vec::new());
    for _ in 0..assumed_rounds {
        let concerns = prover.concerns.len();
        head = head.and_then(|path| run_round(prover, path, &mut Exits::default()));
        // What the round assumed of inner calls must still be shown.
        prover.concerns[concerns..]
            .iter_mut()
            .filter(|it| !matches!(it.0, Concern::Breaks(_)))
            .for_each(|it| it.1 = FALSE);
        head.iter_mut().for_each(|path| guesses.assume(prover, frame, &entry, path));
        ends.extend(head.clone());
    }
    let back = head.clone().and_then(|head| run_round(prover, head, exits));
    ends.extend(back.clone());
    // The locals of calls and threads that the body starts are new on each round, and so are its blocks.
    let is_outer = |key: &Key| match key.owner {
        Owner::Local { frame: number, .. } => number <= frame.number,
        Owner::Object(number) => number < first_new,
        Owner::Thread(number) => number <= threads,
        Owner::Started => true,
    };
    changes.cover(prover, &any, &ends, is_outer)?;
    prover.memory.move_to(line);
    let own_blocks = first_new..prover.memory.spec.globals.len() + prover.memory.blocks.len();
    for end in &ends {
        let is_live = |object| prover.memory.read(&end.state, Key::live(Owner::Object(object)), &FALSE);
        let keeps_block = Term::any(own_blocks.clone().map(is_live));
        prover.note(Concern::Abandons(line.clone(), "this loop keeps blocks that it allocates"), end, &keeps_block);
    }
    let Some((head, back)) = head.zip(back) else { return Some(()) };
    arrive(prover, &back);

    if needs_measure(prover, frame, looping) {
        note_measures(prover, frame, looping, changes, [&head, &back]);
    }
    Some(())
}

fn with_hints(prover: &mut Prover, site: (FunctionId, StepId), guesses: Vec<Guess>) -> Vec<Guess> {
    let namer = Namer { memory: &prover.memory, sharing: prover.sharing };
    let [mut hinted, splits] =
        [HintKind::Invariant, HintKind::Split].map(|kind| hints::claims(&prover.model.spec, &namer, kind, Some(site)));
    hinted.extend(hints::in_cases(
        &splits,
        guesses.iter().filter_map(|it| if let Guess::Holds(it) = it { Some(it) } else { None }),
    ));
    prover.strategy.hinted.extend(hinted.clone());
    guesses.into_iter().chain(hinted.into_iter().map(|(_, claim)| Guess::Holds(claim))).collect()
}

fn has_inner_loop(prover: &Prover, frame: Frame, looping: &Loop) -> bool {
    let heads = &prover.sharing.flows[prover.function_id(frame)].loop_heads;
    looping.body.iter().any(|&step| step != looping.head && heads.contains(step))
}

fn guesses_about(prover: &Prover, frame: Frame, looping: &Loop, changes: &Changes) -> Vec<Guess> {
    let own = looping.body.iter().flat_map(|&step| prover.function(frame).steps[step].expressions()).flat_map(guesses);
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

/// A loop that waits on each round does not diverge, and whether the waiting ends is a matter of deadlock. Nor need a
/// thread stop if nobody waits for it, and each round starts a thread or counts: it is then not spinning.
fn needs_measure(prover: &Prover, frame: Frame, looping: &Loop) -> bool {
    let (spec, id, function) = (&prover.model.spec, prover.function_id(frame), prover.function(frame));
    let is_unawaited = match function.role {
        Role::Main => true,
        Role::Internal => !prover.sharing.threads.called.contains(&id) && joins::joining(spec).next().is_none(),
        _ => false,
    };
    let is_free = is_unawaited
        && prover.is_cut(frame, looping.head)
        && prover.sharing.held_at((id, looping.head)).any() == Truth::No;
    // Where a proof counts on other threads to run on, they must come to a stop.
    let may_count = is_free && prover.strategy.peers.is_none() && !spec.has_awaits();
    let counts = |update: &Update| {
        let is_in_c = match update.place.root {
            Root::Local(local) => function.locals[local].kind == LocalKind::Variable,
            Root::Global(global) => !spec.globals[global].name.starts_with(MADE_UP),
            Root::Deref(_) => true,
        };
        is_in_c
            && matches!(update.value.kind(), ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, old, step)
            if old.as_read() == Some(&update.place) && step.as_const().is_some_and(|it| it != 0))
    };
    let is_idle = |case: &&Case| {
        let sleeps = case.effects.iter().any(|effect| matches!(effect.kind, EffectKind::Sleep { timed: false, .. }));
        !(sleeps || may_count && case.updates.iter().any(counts))
    };
    let onwards = |step: StepId| {
        let starts_thread = is_free && matches!(function.steps[step].operation, Some(Operation::Spawn { .. }));
        let next = function.steps[step].cases.iter().filter(is_idle).filter_map(Case::next);
        next.filter(|next| !starts_thread && looping.body.contains(next)).collect()
    };
    waits::behind(looping.head, onwards).contains(&looping.head)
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
    let (mut start, mut left) = (prover.resume(frame, looping.head, head.clone()), Exits::default());
    let (namer, site) =
        (Namer { memory: &prover.memory, sharing: prover.sharing }, (prover.function_id(frame), looping.head));
    prover
        .strategy
        .peers
        .iter()
        .filter(|it| it.stops_at(&namer, site))
        .for_each(|it| it.assume_quiet(prover, frame, &mut start));
    prover.trying(|prover| prover.repeat_alone(frame, looping, start.clone(), &mut left));
    let leaves = Term::any(left.jumps.into_iter().map(|(_, path)| path).chain(left.returns).map(|path| path.guard));
    Some((start, leaves))
}
