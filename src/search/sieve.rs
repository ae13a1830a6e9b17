//! Drops the successors that a thread has lately seen.
//!
//! Two steps that commute reach one state twice, and mostly soon after each other. A table that fits in the processor's
//! cache catches those for a fraction of what the store would charge.

use super::{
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

    pub fn sift(&mut self, words: usize, rows: &mut Vec<u64>) {
        with_known_length!(LENGTH = words => self.sift_rows::<LENGTH>(words, rows));
    }

    fn sift_rows<const LENGTH: usize>(&mut self, words: usize, rows: &mut Vec<u64>) {
        let words = known_length::<LENGTH>(words);
        let Some((first, rest)) = rows.split_at_mut_checked(words) else { return };
        let slots = (WORDS / words).next_power_of_two();
        if self.rows.is_empty() {
            self.rows = first.repeat(slots);
        }
        let (seen, mut kept) = (&mut self.rows[..slots * words], 0);
        for start in (0..rest.len() / words).map(|position| position * words) {
            let slot = &mut seen[(hash(&rest[start..][..words]) as usize & (slots - 1)) * words..][..words];
            let mut differences = 0;
            for (word, seen) in slot.iter_mut().enumerate() {
                rest[kept + word] = rest[start + word];
                differences |= std::mem::replace(seen, rest[kept + word]) ^ rest[kept + word];
            }
            kept += words * usize::from(differences != 0);
        }
        rows.truncate(words + kept);
    }
}
