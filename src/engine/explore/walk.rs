//! Seeded random runs, for what lies too deep or needs too many clients for a breadth-first search.

use super::{
    execute::Bounds,
    haul::Haul,
    menu::{Menu, Picker},
    mover::{Company, LEAK, Mover, RACE},
    program::Program,
    rivals::Rivals,
    world::Frame,
};
use crate::{
    evidence::Target,
    limits::Limits,
    spec::{BuiltIn, Question, Run},
};

/// The lengths of runs, in turn. The longest are enough to fill a large buffer or to wrap 16 bits.
const LENGTHS: [usize; 12] = [24, 24, 64, 24, 300, 24, 64, 1_200, 24, 64, 300, 5_000];
const WHOLE_LENGTH: usize = 300;
const LONGEST: usize = 70_000;
const MOST_MOVES_CLOCKED: usize = 300;
const MOST_RACES_CLOCKED: usize = 3;
/// A run ends once so many calls in a row have changed nothing.
const MOST_IDLE_CALLS: usize = 32;
const MOST_MOVES_SETTLING: usize = 40;
const MOST_CLIENTS: usize = 8;

/// Walks until `budget` is spent, in turn on the plain menu and the wide one. Gives the number of runs.
pub fn walk(
    program: &Program,
    [plain, wide]: &[Menu; 2],
    haul: &mut Haul,
    limits: &Limits,
    budget: impl Fn(&Haul) -> u64,
) -> usize {
    let clients = if program.model.spec.has_one_client() { 1 } else { limits.clients.unwrap_or(MOST_CLIENTS) };
    let nested = program.model.spec.interrupt_depth();
    let mut mover = Mover::new(program, clients, limits.calls);
    let (first, mut runs, mut rivals) = (mover.start(), 0, Rivals::default());
    while mover.work < budget(haul) && !limits.expired() {
        let mut random = fastrand::Rng::with_seed(runs as u64);
        let length = if runs % 41 == 40 || (program.is_whole && runs % 16 == 0) {
            LONGEST
        } else if program.is_whole {
            WHOLE_LENGTH
        } else {
            LENGTHS[runs % LENGTHS.len()]
        };
        // To get far, one client makes one call again and again.
        let is_marathon = length == LONGEST && !program.is_whole;
        let most_habits = if is_marathon {
            1 + runs / 41 % 3 / 2
        } else if length > 300 {
            random.usize(1..=2)
        } else {
            random.usize(0..=3)
        };
        // Short plain runs are cheap, so there are many of them.
        let is_plain = !program.is_whole && length < LONGEST && random.u8(..4) > 0;
        rivals.restart();
        let mut walker = Walker {
            rivals: &mut rivals,
            clients: random.usize(
                1..=if is_marathon {
                    1
                } else if is_plain {
                    clients.min(4)
                } else {
                    clients
                },
            ) + nested,
            persistence: [0, 128, 224, 250][random.usize(..4)],
            length: if is_plain { length / 2 } else { length },
            burst: random.usize(2..=if is_plain { 6 } else { 40 }),
        };
        // Among hundreds of threads, none would get far.
        let is_few = program.gathers_threads && length < LONGEST;
        mover.bounds.threads = if is_few { random.usize(2..=4) } else { Bounds::STORED.threads };
        mover.is_coarse = random.u8(..4) < if is_plain { 3 } else { 1 };
        let (menu, picker) = (
            if is_plain { plain } else { wide },
            Picker::Random { random, habits: Vec::new(), most_habits, strays: !is_plain },
        );
        let end = mover.work + budget(haul) / 4;
        walker.run(&mut mover, first.clone(), menu, picker, haul, end);
        runs += 1;
    }
    runs
}

struct Walker<'r> {
    rivals: &'r mut Rivals,
    clients: usize,
    /// The chance in 256 that the thread which moved last moves again.
    persistence: usize,
    length: usize,
    /// After this many calls, those in progress are left to finish, since a sleeper's faults show only then.
    burst: usize,
}

impl Walker<'_> {
    fn run(
        &mut self,
        mover: &mut Mover,
        mut state: Vec<u32>,
        menu: &Menu,
        mut picker: Picker,
        haul: &mut Haul,
        most_work: u64,
    ) {
        let (mut run, mut woken, mut index, mut idle_turns) = (Run::default(), Vec::new(), 1, 0);
        let (mut waits, mut calls, mut moves, mut last_call) = (Vec::new(), 0, 0, 0);
        let (mut shared_at_call, mut idle_calls) = (state[0], 0);
        while moves < self.length + MOST_MOVES_SETTLING && mover.work < most_work && idle_calls < MOST_IDLE_CALLS {
            let is_still = idle_turns > 8 * (self.clients + state.len() - mover.clients);
            let is_settling = calls >= self.burst;
            if is_settling && (is_still || moves > last_call + MOST_MOVES_SETTLING || mover.roll().is_idle(&state)) {
                (calls, idle_turns) = (0, 0);
                continue;
            }
            if is_still || (moves >= self.length && calls == 0 && !mover.roll().company(&state).is_calm) {
                break;
            }
            if !run.moves.is_empty() && (idle_turns > 0 || picker.pick(256) >= self.persistence) {
                let picked = picker.pick(self.clients + state.len() - 1 - mover.clients);
                index = 1 + if picked < self.clients { picked } else { picked - self.clients + mover.clients };
            }
            (idle_turns, mover.work) = (idle_turns + 1, mover.work + 1 + state.len() as u64 / 16);
            let outline = &mover.codec.outlines[state[index] as usize];
            let may_call = index <= mover.clients && !is_settling;
            if (outline.is_idle && !may_call) || (outline.sleeps_for_good && (is_settling || picker.pick(32) > 0)) {
                continue;
            }
            // A destructor ends the run, so it is offered only near the end.
            let company = mover.roll().company(&state);
            let is_calm = company.is_calm && (mover.program.model.spec.serial || 8 * moves > 7 * self.length);
            let mut taken = None;
            let wait = mover.expand(
                [state[0], state[index]],
                Company { is_calm, ..company },
                menu,
                &mut picker,
                |mover, outcome| {
                    taken = Some((mover.script(), outcome));
                },
            );
            waits.resize(state.len(), None);
            waits[index] = wait;
            let Some((script, outcome)) = taken else {
                mover.work += (state.len() * state.len() / 256) as u64;
                if mover.roll().is_stuck(&state, &mut waits.clone()) {
                    return haul.offer_stuck(false, || run);
                }
                continue;
            };
            // A move that ends the run is noted, and then another is tried in its place.
            let (mut next, length) = (state.clone(), run.moves.len());
            let leaks = outcome.has_state() && mover.apply(&mut next, (index, &outcome), (&mut picker, &mut woken));
            run.moves.extend(script.moves(mover.actor(index), &woken));
            for &(target, at) in mover.log.reached.iter().chain(leaks.then_some(&(LEAK, Frame::NOWHERE))) {
                haul.offer(target, at, || run.clone());
            }
            woken.clear();
            if outcome.stop.is_none()
                && haul.seeks(RACE)
                && self.rivals.meet(mover, &mover.world.thread, index - 1, next.len() - 1)
            {
                haul.offer_race(true, [run.clone()]);
            }
            if outcome.stop.is_some() {
                run.moves.truncate(length);
            } else {
                (state, idle_turns, moves) = (next, 0, moves + 1);
                if mover.call.is_some() && !mover.program.is_whole {
                    (calls, last_call) = (calls + 1, moves);
                    let is_same = std::mem::replace(&mut shared_at_call, state[0]) == state[0];
                    idle_calls = if is_same { idle_calls + 1 } else { 0 };
                }
                waits.clear();
            }
            if mover.has_lost_wakeup(&state, menu) {
                haul.offer(Target::BuiltIn(BuiltIn::LostWakeup), Frame::NOWHERE, || run.clone());
            }
        }
        let may_race = mover.program.model.hides_races() && !haul.is_excluded(RACE);
        let known = haul.findings.get(&Question::BuiltIn(BuiltIn::DataRace)).map_or(0, Vec::len);
        if may_race && run.moves.len() <= MOST_MOVES_CLOCKED && known < MOST_RACES_CLOCKED {
            mover.work += 32 * run.moves.len() as u64;
            haul.offer_race(true, [run]);
        }
    }
}
