//! Data races by happens-before, at the cost of a few bits.
//!
//! At any moment the model may pick one cell and wait for its next read or write. From then on it marks
//! the threads and mutexes that are ordered after that access. A conflicting access by an unmarked thread
//! is a race.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Lowering, Result,
    unset::Holder,
    variables::{Aspect, Located},
};
use crate::{
    analysis::{points_to::Object, sharing::Sharing},
    spec::{BinaryOp, FunctionId, GlobalId, Name, Place, Spec},
    up::{
        control::*,
        system::{Input, Meaning, Transition},
        term::{Range, Term},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub struct Races {
    /// The globals that each function accesses with no lock in common with some other access.
    contested: BTreeSet<(FunctionId, GlobalId)>,
    /// The number of each variable's first cell.
    numbers: BTreeMap<(Holder, Vec<Name>), Term>,
    cells: i128,
}

impl Races {
    pub fn new(spec: &Spec) -> Self {
        let (sharing, mut contested) = (Sharing::new(spec), BTreeSet::new());
        for (object, sites) in sharing.racy() {
            if let Object::Global(global) = object {
                contested.extend(sites.iter().map(|(function, _)| (*function, global)));
            }
        }
        Self { contested, numbers: BTreeMap::new(), cells: 0 }
    }

    pub fn is_possible(&self) -> bool {
        !self.contested.is_empty()
    }
}

impl Lowering<'_> {
    pub(super) fn watch_read(&mut self, place: &Place) -> Result<()> {
        if self.may_race(place) {
            // A read that is listed but out of bounds touches nothing.
            self.may_stray = true;
            let at = self.locate(place)?;
            self.may_stray = false;
            self.watch(&at, Access::Read);
        }
        Ok(())
    }

    fn may_race(&self, place: &Place) -> bool {
        place.global().is_some_and(|global| self.races.contested.contains(&(self.function, global)))
    }

    pub(super) fn watch(&mut self, at: &Located, access: Access) {
        if !self.may_race(&at.place) {
            return;
        }
        let key = (at.holder, at.fields.clone());
        if !self.races.numbers.contains_key(&key) {
            let name = self.names.fresh(&["cell", &self.path(at)]);
            self.races.numbers.insert(key.clone(), Term::constant(&name, self.races.cells + 1));
            self.races.cells += at.cells as i128;
        }
        let is_watched = at.inside.and(WATCHED.read().equals(self.races.numbers[&key].plus(&at.offset)));
        let (awaited, seen, conflicts) = match access {
            Access::Read => (FOR_READ, SAW_READ, WATCH.read().equals(SAW_WRITE)),
            Access::Write => (FOR_WRITE, SAW_WRITE, WATCH.read().compare(BinaryOp::Ge, SAW_READ)),
        };
        let (is_first, block) = (WATCH.read().equals(awaited), &mut self.block);
        let outer = block.open(&is_watched);
        let inner = block.open(&is_first);
        block.set(WATCH.slot(), seen);
        block.set(ORDERED.slot_of(&self.me), 1);
        let first = block.close(inner);
        let inner = block.open(&is_first.not());
        block.set_if(&conflicts.and(ORDERED.read_of(&self.me).equals(0)), RACED.slot(), 1);
        let later = block.close(inner);
        block.branch(&is_first, first, later);
        block.close_if(outer, &is_watched);
    }

    /// What the first thread has done happens before what the second does next.
    pub(super) fn order_after(&mut self, first: &Term, second: &Term) {
        if self.races.is_possible() && first.equals(second).value() != Some(1) {
            self.block.set_if(&ORDERED.read_of(first).equals(1), ORDERED.slot_of(second), 1);
        }
    }

    pub(super) fn order_after_acquire(&mut self, mutex: &Located) -> Result<()> {
        if self.races.is_possible() {
            let is_ordered = self.load(mutex, Aspect::Ordered)?.equals(1);
            self.block.set_if(&is_ordered, ORDERED.slot_of(&self.me), 1);
        }
        Ok(())
    }

    pub(super) fn order_after_release(&mut self, mutex: &Located) -> Result<()> {
        if self.races.is_possible() {
            let (slot, _) = self.slot(mutex, Aspect::Ordered)?;
            self.block.set(slot, ORDERED.read_of(&self.me));
        }
        Ok(())
    }

    pub(super) fn watch_transition(&mut self) -> Option<Transition> {
        if self.races.cells == 0 {
            return None;
        }
        let ranges = [("in_cell", Range::new(1, self.races.cells)), ("in_write", Range::FLAG)];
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
