//! Data races by happens-before, at the cost of a few bits.
//!
//! At any moment the model may pick one cell and wait for its next read or write. From then on it marks
//! the threads, mutexes and atomics that are ordered after that access. A conflicting access by an unmarked
//! thread is a race.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Lowering, Result,
    objects::{Column, Holder},
    variables::{Aspect, Located, Numbering},
};
use crate::{
    analysis::{points_to::Object, sharing::Sharing},
    spec::{BinaryOp, FENCE, FunctionId, GlobalId, Ordering, Place, Spec},
    up::{
        control::*,
        system::{Input, Meaning, Transition},
        term::{Range, Term},
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

pub struct Races {
    /// The objects that each function accesses with no lock in common with some other access.
    contested: BTreeSet<(FunctionId, Holder)>,
    cells: Numbering,
    pub has_atomics: bool,
    /// The global that fences store to, if there are any.
    pub fence: Option<GlobalId>,
    /// Of the step that is being lowered.
    pub order: Option<Ordering>,
}

impl Races {
    pub fn new(spec: &Spec, sharing: &Sharing) -> Self {
        let sites =
            sharing.racy().flat_map(|(object, sites)| sites.iter().map(move |it| (it.0, Holder::Object(object))));
        let has_atomics = spec.steps().any(|step| step.atomic.is_some());
        let fence = spec.globals.iter().find(|(_, global)| &*global.name == FENCE).map(|(id, _)| id);
        Self { contested: sites.collect(), cells: Numbering::default(), has_atomics, fence, order: None }
    }

    pub fn is_possible(&self) -> bool {
        !self.contested.is_empty()
    }
}

impl Lowering<'_> {
    /// `reads` and `writes` are all the accesses of a case, and `listed` the reads that no lock protects.
    pub(super) fn watch_accesses(&mut self, reads: &[&Place], listed: &[&Place], writes: &[&Place]) -> Result<()> {
        let order = self.races.order.filter(|_| self.races.is_possible());
        if let Some(order) = order {
            self.load_atomically(order, reads, writes)?;
        }
        let accesses = listed.iter().map(|it| (*it, Access::Read)).chain(writes.iter().map(|it| (*it, Access::Write)));
        for (place, access) in accesses {
            if self.aiming.columns(self.function, place).iter().any(|column| self.may_race(column)) {
                // A read that is listed but out of bounds touches nothing.
                let cells = if access == Access::Read { self.locate_unchecked(place)? } else { self.locate(place)? };
                cells.iter().for_each(|at| self.watch(at, access));
            }
        }
        order.map_or(Ok(()), |order| self.store_atomically(order, reads, writes))
    }

    /// A fence lends its order to the atomic loads before it and the atomic stores after it.
    fn load_atomically(&mut self, order: Ordering, reads: &[&Place], writes: &[&Place]) -> Result<()> {
        let (me, fence) = (self.me.clone(), self.races.fence);
        let mark = if order.acquires() { Some(ORDERED) } else { fence.map(|_| LOADED) };
        for (place, mark) in reads.iter().unique().filter(|place| place.is_shared()).cartesian_product(mark) {
            let cells = self.locate_unchecked(place)?;
            self.on_cell(&cells, |this, at| {
                let is_ordered = this.load(at, Aspect::Ordered)?.equals(1);
                this.block.set_if(&is_ordered, mark.slot_of(&me), 1);
                Ok(())
            })?;
        }
        let is_fence = fence.is_some() && writes.iter().any(|place| place.global() == fence);
        if is_fence && order.acquires() {
            self.block.set_if(&LOADED.read_of(&me).equals(1), ORDERED.slot_of(&me), 1);
        }
        if is_fence && order.releases() {
            self.block.set(FENCED.slot_of(&me), ORDERED.read_of(&me));
        }
        Ok(())
    }

    /// A read-modify-write goes on a release sequence, and a plain store ends it.
    fn store_atomically(&mut self, order: Ordering, reads: &[&Place], writes: &[&Place]) -> Result<()> {
        let mark = if order.releases() { Some(ORDERED) } else { self.races.fence.map(|_| FENCED) };
        let publishes = mark.map_or(Term::truth(false), |mark| mark.read_of(&self.me).equals(1));
        for place in writes.iter().filter(|place| place.is_shared()) {
            let cells = self.locate(place)?;
            self.on_cell(&cells, |this, at| {
                if !reads.contains(place) {
                    this.put(at, Aspect::Ordered, 0)?;
                }
                this.when(&publishes, |this| this.put(at, Aspect::Ordered, 1))
            })?;
        }
        Ok(())
    }

    fn may_race(&self, column: &Column) -> bool {
        self.races.contested.contains(&(self.function, column.holder))
    }

    fn watch(&mut self, at: &Located, access: Access) {
        if !self.may_race(&at.column) {
            return;
        }
        let path = self.path(&at.column);
        let number = self.races.cells.number(at, &mut self.names, &["cell", &path]);
        let is_watched = at.inside.and(WATCHED.read().equals(number));
        let (awaited, seen, conflicts) = match access {
            Access::Read => (FOR_READ, SAW_READ, WATCH.read().equals(SAW_WRITE)),
            Access::Write => (FOR_WRITE, SAW_WRITE, WATCH.read().compare(BinaryOp::Ge, SAW_READ)),
        };
        let is_atomic = Term::truth(self.races.order.is_some());
        let conflicts = conflicts.and(self.may_race_with_seen(&is_atomic));
        let level = self.level();
        let (is_first, block) = (WATCH.read().equals(awaited), &mut self.block);
        let outer = block.open(&is_watched);
        let inner = block.open(&is_first);
        block.set(WATCH.slot(), seen);
        block.set(ORDERED.slot_of(&self.me), 1);
        block.set_if(&is_atomic, SAW_ATOMIC.slot(), 1);
        block.set_if(&Term::truth(level > 0), SAW_LEVEL.slot(), level);
        let first = block.close(inner);
        let inner = block.open(&is_first.not());
        block.set_if(&conflicts.and(ORDERED.read_of(&self.me).equals(0)), RACED.slot(), 1);
        let later = block.close(inner);
        block.branch(&is_first, first, later);
        block.close_if(outer, &is_watched);
    }

    /// As [`crate::spec::may_race`] has it, of the acting thread's access and the one that was seen.
    fn may_race_with_seen(&self, is_atomic: &Term) -> Term {
        let was_atomic = Term::truth(self.races.has_atomics).and(SAW_ATOMIC.read().equals(1));
        let (level, seen) = (self.level(), SAW_LEVEL.slot().read(Range::new(0, self.bounds.priorities.len() as i128)));
        let among_threads = Term::truth(level == 0).and(seen.equals(0)).and(is_atomic.and(was_atomic.clone()).not());
        let is_preempted = seen.compare(BinaryOp::Gt, level).and(is_atomic.not());
        among_threads.or(is_preempted).or(seen.below(level).and(was_atomic.not()))
    }

    /// A block that has ended has no more accesses, and the next use of its cells is of another object.
    pub(super) fn stop_watching(&mut self, object: Object, block: i128) {
        let blocks = self.aiming.space.extents[&object].blocks;
        let columns = self.races.cells.columns.iter().filter(|(column, _)| column.holder == Holder::Object(object));
        let is_watched = Term::any(columns.map(|(_, (first, cells))| {
            let (first, length) = (first.range.low, cells / blocks);
            self.block.lies_in(&WATCHED.read(), Range::new(first + block * length, first + (block + 1) * length - 1))
        }));
        self.block.set_if(&is_watched, WATCHED.slot(), 0);
    }

    /// What the first thread has done happens before what the second does next.
    pub(super) fn order_after(&mut self, first: &Term, second: &Term) {
        if self.races.is_possible() && first.equals(second).value() != Some(1) {
            self.block.set_if(&ORDERED.read_of(first).equals(1), ORDERED.slot_of(second), 1);
        }
    }

    /// The acting thread is ordered after what was published through the mutex.
    pub(super) fn order_after_release(&mut self, at: &Located, aspect: Aspect) -> Result<()> {
        if self.races.is_possible() {
            let is_ordered = self.load(at, aspect)?.equals(1);
            self.block.set_if(&is_ordered, ORDERED.slot_of(&self.me), 1);
        }
        Ok(())
    }

    pub(super) fn publish(&mut self, at: &Located, aspect: Aspect) -> Result<()> {
        let is_ordered = Term::truth(self.races.is_possible()).and(ORDERED.read_of(&self.me).equals(1));
        self.when(&is_ordered, |this| this.put(at, aspect, 1))
    }

    pub(super) fn watch_transition(&mut self) -> Option<Transition> {
        if self.races.cells.last == 0 {
            return None;
        }
        let ranges = [("in_cell", Range::new(1, self.races.cells.last)), ("in_write", Range::FLAG)];
        let fields = ranges.map(|(name, range)| Term::bound(name, range));
        let inputs =
            ranges.map(|(name, range)| Input { name: name.into(), values: (range.low..=range.high).collect() });
        self.block.set(WATCHED.slot(), &fields[0]);
        self.block.set_either(&fields[1].equals(1), WATCH.slot(), FOR_WRITE, FOR_READ);
        let (guard, note) = (WATCH.read().equals(READY).and(between_moves()), "Watches a cell's next read or write.");
        let transition = self.transition(&["pick", "access"], Meaning::Bookkeeping, note.into(), guard);
        Some(Transition { inputs: inputs.into(), fields: fields.into(), ..transition })
    }
}
