//! A quick look for races along one run. Much that it does not follow may order two accesses, so it only picks the
//! runs that are worth judging by vector clocks.

use hashbrown::{HashMap, HashSet};

use super::{
    mover::Mover,
    world::{End, Slot, Thread},
};
use crate::spec::{FunctionId, interpret::Phase};

/// Judging a run takes far longer than making it.
const MOST_SUSPICIONS: usize = 12;

#[derive(Default)]
pub struct Rivals {
    /// Each cell's last read and last write.
    last: HashMap<(Slot, bool), Access>,
    /// For each thread, the time at which it started, and that of its last move that others may be ordered after.
    times: Vec<(usize, usize)>,
    now: usize,
    /// The pairs of functions that have been suspected in any run, with whether nothing came between them.
    suspected: HashSet<([Option<FunctionId>; 2], bool)>,
}

struct Access {
    thread: usize,
    time: usize,
    locks: Vec<Slot>,
    is_atomic: bool,
    function: Option<FunctionId>,
}

impl Rivals {
    pub fn restart(&mut self) {
        self.last.clear();
        self.times.clear();
    }

    /// Whether the last move gives rise to a new suspicion. Its thread is at `index` among so many `threads`.
    pub fn meet(&mut self, mover: &Mover, thread: &Thread, index: usize, threads: usize) -> bool {
        let (log, world, mut is_new) = (&mover.log, &mover.world, false);
        self.now += 1;
        self.times.resize(threads, (self.now, 0));
        if log.has_synchronised || !log.released.is_empty() || !log.spawned.is_empty() {
            self.times[index].1 = self.now;
        }
        let is_over = |other: usize| match other.checked_sub(mover.clients) {
            Some(handle) => world.rest.ends.get(handle) == Some(&End::Joined),
            None => index < mover.clients && mover.program.model.spec.serial,
        };
        let is_judged = world.rest.phase == Phase::Running && self.suspected.len() < MOST_SUSPICIONS;
        for (position, &(slot, writes)) in world.touched.borrow().iter().enumerate().filter(|_| is_judged) {
            let locks = thread.held.iter().chain(&log.released).copied().collect();
            let is_atomic = log.atomic.iter().any(|range| range.contains(&position));
            let access = Access { thread: index, time: self.now, locks, is_atomic, function: log.function };
            let kinds = [true, false].into_iter().take(1 + usize::from(writes));
            for other in kinds.filter_map(|it| self.last.get(&(slot, it))) {
                let is_ordered = other.thread == index || other.time <= self.times[index].0 || is_over(other.thread);
                let shares_lock = other.locks.iter().any(|it| access.locks.contains(it));
                let is_guarded = shares_lock || (is_atomic && other.is_atomic);
                let is_fresh = other.time > self.times[other.thread].1;
                is_new |=
                    !is_ordered && !is_guarded && self.suspected.insert(([other.function, log.function], is_fresh));
            }
            self.last.insert((slot, writes), access);
        }
        is_new
    }
}
