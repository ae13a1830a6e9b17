//! Drops the successors that a thread has lately seen.
//!
//! Two steps that commute reach one state twice, and mostly soon after each other. A table that fits in the processor's
//! cache catches those for a fraction of what the store would charge.

use super::{
    Keep, PASSING, Successors,
    layout::{known_length, with_known_length},
    store::hash,
};

const WORDS: usize = 1 << 15;

/// Every row in it is in the store, or is about to be.
#[derive(Default)]
pub struct Sieve {
    rows: Vec<u64>,
}

impl Sieve {
    /// Call if rows that have passed were not stored, or if the layout changes.
    pub fn forget(&mut self) {
        self.rows.clear();
    }

    /// Unless some edges are kept, the arrows that it leaves mean nothing.
    pub fn sift(&mut self, words: usize, successors: &mut Successors, keep: Keep) {
        let slots = (WORDS / words).next_power_of_two();
        let Some(first) = successors.rows.get(..words) else { return };
        if self.rows.is_empty() {
            self.rows = first.repeat(slots);
            return;
        }
        with_known_length!(LENGTH = words => match keep {
            Keep::None => self.sift_rows::<LENGTH, false>(words, slots, successors),
            _ => self.sift_rows::<LENGTH, true>(words, slots, successors),
        });
    }

    fn sift_rows<const LENGTH: usize, const KEEPS_EDGES: bool>(
        &mut self,
        words: usize,
        slots: usize,
        successors: &mut Successors,
    ) {
        let (words, Successors { rows, arrows, .. }) = (known_length::<LENGTH>(words), &mut *successors);
        let (seen, rows, arrows, mut kept) = (&mut self.rows[..slots * words], &mut rows[..], &mut arrows[..], 0);
        for position in 0..rows.len() / words {
            let slot = &mut seen[(hash(&rows[position * words..][..words]) as usize & (slots - 1)) * words..][..words];
            let mut differences = 0;
            for (word, seen) in slot.iter_mut().enumerate() {
                let bits = rows[position * words + word];
                rows[kept * words + word] = bits;
                differences |= std::mem::replace(seen, bits) ^ bits;
            }
            if KEEPS_EDGES {
                arrows[kept] = arrows[position];
                differences |= u64::from(!arrows[kept].label & PASSING);
            }
            kept += usize::from(differences != 0);
        }
        successors.rows.truncate(kept * words);
        successors.arrows.truncate(kept);
    }
}
