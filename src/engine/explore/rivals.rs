//! A quick look for races along one run: two threads touch a cell with no lock in common. Other things may well order
//! them, so this only picks the runs that are worth judging by vector clocks.

use hashbrown::{HashMap, HashSet};

use super::{
    runner::Runner,
    world::{End, Slot},
};
use crate::spec::FunctionId;

#[derive(Default)]
pub struct Rivals {
    /// Each cell's last read and last write.
    last: HashMap<(Slot, bool), Access>,
    /// For each thread, how many moves the run had when it was first seen.
    started: Vec<usize>,
    /// The pairs of functions that have been suspected, in any run.
    suspected: HashSet<[Option<FunctionId>; 2]>,
}

struct Access {
    thread: usize,
    /// How many moves the run had.
    time: usize,
    locks: Vec<Slot>,
    is_atomic: bool,
    function: Option<FunctionId>,
}

impl Rivals {
    pub fn restart(&mut self) {
        self.last.clear();
        self.started.clear();
    }

    /// Whether the last move, which was of this thread, gives rise to a new suspicion.
    pub fn meet(&mut self, runner: &Runner, thread: usize) -> bool {
        let (log, world, time) = (&runner.mover.log, &runner.mover.world, runner.run.moves.len());
        self.started.resize(runner.threads.len(), time);
        let is_joined =
            |other: usize| other.checked_sub(runner.mover.clients).is_some_and(|it| world.rest.ends[it] == End::Joined);
        let mut is_new = false;
        for (position, &(slot, writes)) in world.touched.borrow().iter().enumerate() {
            let taken = log.acquired.filter(|_| log.locked.contains(&position)).map(|(mutex, _)| mutex);
            let locks =
                runner.threads[thread].held.iter().copied().chain(taken).chain(log.released.iter().copied()).collect();
            let is_atomic = log.atomic.iter().any(|range| range.contains(&position));
            let access = Access { thread, time, locks, is_atomic, function: log.function };
            let earlier = [true, false].into_iter().take(1 + usize::from(writes));
            for other in earlier.filter_map(|it| self.last.get(&(slot, it))) {
                let is_ordered =
                    other.thread == thread || other.time <= self.started[thread] || is_joined(other.thread);
                let is_guarded =
                    (is_atomic && other.is_atomic) || other.locks.iter().any(|it| access.locks.contains(it));
                is_new |= !is_ordered && !is_guarded && self.suspected.insert([other.function, access.function]);
            }
            self.last.insert((slot, writes), access);
        }
        is_new
    }
}
