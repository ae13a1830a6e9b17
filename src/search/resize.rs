//! Makes room for more states, and for greater codes.

use super::{Hand, Search, StateId, Stop, crew::Batches, layout::Layout, layout::width_of};

impl Search {
    /// Makes room for a code in a cell. The space may use it from the next expansion on.
    pub fn fit(&mut self, cell: usize, code: u32) {
        if self.widths.get(cell).is_none_or(|&width| width < width_of(code)) {
            self.widths.resize(self.widths.len().max(cell + 1), 0);
            self.widths[cell] = width_of(code);
            self.has_outgrown_layout = true;
        }
    }

    pub(super) fn grow(&mut self) -> Result<(), Stop> {
        self.watch.allow(self.store.bytes_to_grow())?;
        self.store.grow()?;
        self.graph.grow(self.store.capacity())?;
        self.reindex()
    }

    pub(super) fn widen(&mut self) -> Result<(), Stop> {
        if self.layout.widen_in_place(&self.widths) {
            return Ok(());
        }
        let (old, wider) = (self.layout.words(), Layout::new(&self.widths, self.layout.edition() + 1));
        self.watch.allow(if wider.words() == old { 0 } else { self.states * wider.words() * size_of::<u64>() })?;
        let longer = (wider.words() != old).then(|| self.store.empty_rows(wider.words())).transpose()?;
        let moves = self.layout.moves_to(&wider);
        // It cannot stop half-way, since the rows may still be read.
        self.for_each_batch(|search, Hand { rows, successors, .. }, first, _| {
            let (old, repacked) = (rows.chunks_exact(old), &mut successors.rows);
            repacked.clear();
            repacked.resize(old.len() * wider.words(), 0);
            for &(from, to) in &moves {
                let pairs = old.clone().zip(repacked.chunks_exact_mut(wider.words()));
                pairs.for_each(|(old, new)| new[to.word as usize] |= u64::from(from.get(old)) << to.shift);
            }
            longer.as_ref().unwrap_or(&search.store.rows).write(first, repacked);
            Ok(())
        })?;
        longer.into_iter().for_each(|longer| self.store.rows = longer);
        self.layout = wider;
        self.hands.iter_mut().for_each(|hand| hand.sieve.forget());
        self.store.clear_table();
        self.reindex()
    }

    fn reindex(&mut self) -> Result<(), Stop> {
        self.for_each_batch(|search, hand, first, is_alone| {
            search.store.index(first, &hand.rows, &mut hand.claim, is_alone);
            search.check()
        })
    }

    /// `work` finds the batch's rows in its hand.
    fn for_each_batch(
        &mut self,
        work: impl Fn(&Self, &mut Hand, StateId, bool) -> Result<(), Stop> + Sync,
    ) -> Result<(), Stop> {
        let mut hands = std::mem::take(&mut self.hands);
        let (failures, _) = Batches::of(&self.found).share(hands.iter_mut(), |hand, batch, is_alone| {
            hand.rows.clear();
            hand.rows.extend(self.store.rows.of(batch.clone()));
            work(self, hand, batch.start, is_alone)
        });
        self.hands = hands;
        failures.into_iter().next().map_or(Ok(()), Err)
    }
}
