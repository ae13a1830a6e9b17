//! Seeded random runs, for what lies too deep or needs too many clients for a breadth-first search.

use super::{
    haul::Haul,
    menu::{Menu, Picker},
    mover::{LEAK, Mover},
    program::Program,
    world::Frame,
};
use crate::{
    engine::{Limits, Target},
    spec::{BuiltIn, Run},
};

/// The lengths of runs, in turn. The longest are enough to fill a large buffer or to wrap 16 bits.
const LENGTHS: [usize; 12] = [24, 24, 64, 24, 300, 24, 64, 1_200, 24, 64, 300, 5_000];
const LONGEST: usize = 70_000;
const MOST_MOVES_CLOCKED: usize = 300;
const MOST_CLIENTS: usize = 8;

/// Walks until `budget` is spent. Gives the number of runs.
pub fn walk(program: &Program, menu: &Menu, haul: &mut Haul, limits: &Limits, budget: impl Fn(&Haul) -> u64) -> usize {
    let is_single = program.is_whole || program.model.spec.serial;
    let clients = if is_single { 1 } else { limits.clients.unwrap_or(MOST_CLIENTS) };
    let mut mover = Mover::new(program, clients, limits.calls);
    let (first, mut runs) = (mover.start(), 0);
    while mover.work < budget(haul) && !limits.expired() {
        let mut random = fastrand::Rng::with_seed(runs as u64);
        let length = if runs % 97 == 96 || program.is_whole { LONGEST } else { LENGTHS[runs % LENGTHS.len()] };
        let most_habits = if length > 300 { random.usize(1..=2) } else { random.usize(0..=3) };
        let walker =
            Walker { clients: random.usize(1..=clients), persistence: [0, 128, 224, 250][random.usize(..4)], length };
        let picker = Picker::Random { random, habits: Vec::new(), most_habits };
        let end = mover.work + budget(haul) / 4;
        walker.run(&mut mover, first.clone(), menu, picker, haul, end);
        runs += 1;
    }
    runs
}

struct Walker {
    clients: usize,
    /// The chance in 256 that the thread which moved last moves again.
    persistence: usize,
    length: usize,
}

impl Walker {
    fn run(
        &self,
        mover: &mut Mover,
        mut state: Vec<u32>,
        menu: &Menu,
        mut picker: Picker,
        haul: &mut Haul,
        most_work: u64,
    ) {
        let (mut run, mut woken, mut index, mut idle_turns) = (Run::default(), Vec::new(), 1, 0);
        let mut waits = Vec::new();
        while run.moves.len() < self.length && idle_turns < 8 * state.len() && mover.work < most_work {
            if !run.moves.is_empty() && (idle_turns > 0 || picker.pick(256) >= self.persistence) {
                let picked = picker.pick(self.clients + state.len() - 1 - mover.clients);
                index = 1 + if picked < self.clients { picked } else { picked - self.clients + mover.clients };
            }
            (idle_turns, mover.work) = (idle_turns + 1, mover.work + 1);
            let outline = &mover.codec.outlines[state[index] as usize];
            if (outline.is_idle && index > mover.clients) || (outline.sleeps_for_good && picker.pick(16) > 0) {
                continue;
            }
            // A destructor ends the run, so it is offered only near the end.
            let is_calm =
                mover.is_calm(&state) && (mover.program.model.spec.serial || 8 * run.moves.len() > 7 * self.length);
            let mut taken = None;
            let wait = mover.expand([state[0], state[index]], is_calm, menu, &mut picker, |mover, outcome| {
                taken = Some((mover.script(), outcome));
            });
            waits.resize(state.len(), None);
            waits[index] = wait;
            let Some((script, outcome)) = taken else {
                if mover.is_stuck(&state, &waits) {
                    return haul.offer_stuck(|| run);
                }
                continue;
            };
            // A move that ends the run is noted, and then another is tried in its place.
            let (mut next, length) = (state.clone(), run.moves.len());
            let leaks = (outcome.stop.is_none() || outcome.returned)
                && mover.apply(&mut next, index, &outcome, &mut picker, &mut woken);
            run.moves.extend(script.moves(mover.actor(index), &woken));
            for &(target, at) in mover.log.reached.iter().chain(leaks.then_some(&(LEAK, Frame::NOWHERE))) {
                haul.offer(target, at, || run.clone());
            }
            woken.clear();
            if outcome.stop.is_some() {
                run.moves.truncate(length);
            } else {
                (state, idle_turns) = (next, 0);
                waits.clear();
            }
            if mover.program.has_waits && mover.has_lost_wakeup(&state, menu) {
                haul.offer(Target::BuiltIn(BuiltIn::LostWakeup), Frame::NOWHERE, || run.clone());
            }
        }
        // With weak atomics, two accesses may race though they are never both next.
        if mover.program.model.weak_atomic.is_some() && run.moves.len() <= MOST_MOVES_CLOCKED {
            mover.work += 32 * run.moves.len() as u64;
            haul.try_race(run);
        }
    }
}
