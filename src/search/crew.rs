//! Shares a set of states between threads, a batch at a time.

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use rayon::prelude::*;

use super::StateId;

/// The most states that a space gets at once. Small enough for a batch's successors to stay in the processor's first caches.
pub const BATCH: usize = 256;
/// Waking another thread takes as long as expanding a few batches.
const BATCHES_FOR_EACH_THREAD: usize = 4;

pub struct Batches {
    batches: Vec<Range<StateId>>,
    states: usize,
    taken: AtomicUsize,
}

impl Batches {
    pub fn of(ranges: &[Range<StateId>]) -> Self {
        let cut = |range: &Range<StateId>| {
            let end = range.end;
            range.clone().step_by(BATCH).map(move |start| start..end.min(start + BATCH as StateId))
        };
        let (batches, states) = (ranges.iter().flat_map(cut).collect(), ranges.iter().map(Range::len).sum());
        Self { batches, states, taken: AtomicUsize::new(0) }
    }

    /// Runs `work` on each batch, with whichever hand is free, until it fails. `work` is told if no other thread is at
    /// work. Gives each failure, and the batches that are not done.
    pub fn share<H: Send, E: Send>(
        &self,
        mut hands: impl ExactSizeIterator<Item = H>,
        work: impl Fn(&mut H, Range<StateId>, bool) -> Result<(), E> + Sync,
    ) -> (Vec<E>, Vec<Range<StateId>>) {
        let threads = (self.states / (BATCH * BATCHES_FOR_EACH_THREAD)).min(hands.len());
        let toil = |mut hand: H| {
            std::iter::from_fn(|| self.batches.get(self.taken.fetch_add(1, Relaxed))).find_map(|batch| {
                let failure = work(&mut hand, batch.clone(), threads <= 1).err()?;
                let first_untaken = self.taken.fetch_max(self.batches.len(), Relaxed).min(self.batches.len());
                Some((failure, [std::slice::from_ref(batch), &self.batches[first_untaken..]].concat()))
            })
        };
        let failures: Vec<_> = match threads {
            0 | 1 => hands.next().and_then(toil).into_iter().collect(),
            _ => hands.take(threads).collect::<Vec<_>>().into_par_iter().with_max_len(1).filter_map(toil).collect(),
        };
        let (failures, undone): (Vec<_>, Vec<_>) = failures.into_iter().unzip();
        (failures, undone.concat())
    }
}
