//! The accesses of a move that may race, and those of two moves that do.

use std::sync::Arc;

use super::{
    mover::{Mover, Variable},
    world::Slot,
};
use crate::spec::{FunctionId, Priority, Role, may_race};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touch {
    slot: Slot,
    variable: Variable,
    writes: bool,
    is_atomic: bool,
    pub priority: Priority,
    /// The mutexes that its move has taken and still holds, each with whether as a read lock.
    locks: Vec<(Slot, bool)>,
    function: Option<FunctionId>,
    /// It starts the initialiser or the destructor, so no other client can start a call too.
    pub is_sole: bool,
}

/// Races that are alike in this are one finding.
pub type Race = (Variable, Option<FunctionId>, Option<FunctionId>);

impl Touch {
    /// Those of the last move. A block that the move itself allocated is not yet another thread's to touch.
    pub fn all_of<'a>(mover: &'a Mover) -> impl Iterator<Item = Self> + 'a {
        let (log, touched) = (&mover.log, mover.world.touched.borrow());
        let is_sole = mover.call.as_ref().is_some_and(|call| mover.program.functions[call.function].role != Role::Api);
        (0..touched.len()).filter_map(move |index| {
            let (slot, writes) = touched[index];
            let held = log.acquired.iter().filter(|it| it.touches.contains(&index));
            mover.existed(slot).then(|| Self {
                slot,
                variable: mover.variable(slot),
                writes,
                is_atomic: log.atomic.iter().any(|range| range.contains(&index)),
                locks: held.map(|it| (it.mutex, it.is_shared)).collect(),
                function: log.function,
                priority: mover.priority,
                is_sole,
            })
        })
    }

    pub fn race_with(&self, other: &Self) -> Race {
        (self.variable, self.function.min(other.function), self.function.max(other.function))
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let excludes = |&(mutex, is_shared): &(Slot, bool)| {
            other.locks.iter().any(|&(it, is_shared_too)| it == mutex && !(is_shared && is_shared_too))
        };
        self.slot == other.slot
            && (self.writes || other.writes)
            && may_race((self.priority, self.is_atomic), (other.priority, other.is_atomic))
            && !self.locks.iter().any(excludes)
    }
}

/// Those of all the moves that one thread can make from one state.
pub struct Touches {
    sorted: Vec<Touch>,
    /// A bit for each slot, which many share.
    all: u64,
    written: u64,
    /// A mutex that is held exclusively at each.
    guard: Option<Slot>,
}

impl Touches {
    pub fn new(mut sorted: Vec<Touch>) -> Option<Arc<Self>> {
        sorted.sort_unstable();
        sorted.dedup();
        let is_guard = |lock: &&(Slot, bool)| !lock.1 && sorted.iter().all(|it| it.locks.contains(lock));
        let guard = sorted.first()?.locks.iter().find(is_guard).map(|(mutex, _)| *mutex);
        let bit = |touch: &Touch| match touch.slot {
            Slot::Heap(block, cell) => 1u64.rotate_right(cell.wrapping_add(block.wrapping_mul(7))),
            Slot::Global(cell) | Slot::Local(cell) => 1u64.rotate_left(cell),
            Slot::Nowhere => 0,
        };
        let all = sorted.iter().map(bit).fold(0, |all, one| all | one);
        let written = sorted.iter().filter(|it| it.writes).map(bit).fold(0, |all, one| all | one);
        Some(Arc::new(Self { sorted, all, written, guard }))
    }

    #[inline]
    pub fn may_conflict(&self, other: &Self) -> bool {
        (self.all & other.written) | (self.written & other.all) != 0
            && (self.guard.is_none() || self.guard != other.guard)
    }

    pub fn conflicts<'t>(&'t self, other: &'t Self) -> impl Iterator<Item = (&'t Touch, &'t Touch)> {
        let mut theirs = &other.sorted[..];
        self.sorted.iter().flat_map(move |a| {
            theirs = &theirs[theirs.iter().take_while(|b| b.slot < a.slot).count()..];
            theirs.iter().take_while(|b| b.slot == a.slot).filter(|b| a.conflicts_with(b)).map(move |b| (a, b))
        })
    }
}
