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
    spec::{BinaryOp, GlobalId, Name, Place, Role, Spec},
    up::{
        bounds::Bounds,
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
    /// The globals that may be written while another thread runs.
    written: BTreeSet<GlobalId>,
    /// The number of each variable's first cell.
    numbers: BTreeMap<(Holder, Vec<Name>), Term>,
    cells: i128,
}

impl Races {
    pub fn new(spec: &Spec, bounds: &Bounds) -> Self {
        let functions = spec.functions.values().filter(|function| overlaps(spec, bounds, function.role));
        let written = functions.flat_map(|function| function.steps.values()).flat_map(|step| {
            let updated = step.cases.iter().flat_map(|case| &case.updates).map(|update| &update.place);
            updated.chain(step.operation.as_ref().and_then(|operation| operation.target()))
        });
        Self { written: written.filter_map(Place::global).collect(), numbers: BTreeMap::new(), cells: 0 }
    }

    pub fn is_possible(&self) -> bool {
        !self.written.is_empty()
    }
}

/// Whether another thread may run during a call of such a function.
fn overlaps(spec: &Spec, bounds: &Bounds, role: Role) -> bool {
    bounds.pool > 0 || (role == Role::Api && !spec.serial && bounds.clients > 1)
}

impl Lowering<'_> {
    pub(super) fn access(&mut self, place: &Place, access: Access) -> Result<()> {
        if self.may_race(place) {
            // A read that is listed but out of bounds touches nothing.
            let reading = std::mem::replace(&mut self.reading, super::Reading::Monitor);
            let at = self.locate(place)?;
            self.reading = reading;
            self.watch(&at, access);
        }
        Ok(())
    }

    fn may_race(&self, place: &Place) -> bool {
        let is_written = place.global().is_some_and(|global| self.races.written.contains(&global));
        is_written && overlaps(self.spec, &self.bounds, self.code().role)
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
