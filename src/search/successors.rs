//! What a [`Space`](super::Space) says of a batch of states.

use super::layout::{known_length, with_known_length};

/// In a label: the graph need not keep this edge.
pub const PASSING: u32 = 1 << 31;
/// In a state's flags: the space must learn something before it can expand this state.
pub const DEFERRED: u64 = 1 << 63;

#[derive(Default)]
pub struct Successors {
    /// One row for each arrow. They may come in any order.
    pub rows: Vec<u64>,
    pub arrows: Vec<Arrow>,
    /// One for each state of the batch. The search hands back those that are not 0.
    pub flags: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrow {
    /// A position in the batch.
    pub source: u32,
    pub label: u32,
}

impl Successors {
    pub fn restart(&mut self, states: usize) {
        self.rows.clear();
        self.arrows.clear();
        self.flags.clear();
        self.flags.resize(states, 0);
    }

    /// Gives the new row, which starts as a copy of `row`.
    #[inline]
    pub fn push(&mut self, arrow: Arrow, row: &[u64]) -> &mut [u64] {
        let start = self.rows.len();
        self.arrows.push(arrow);
        self.rows.extend_from_slice(row);
        &mut self.rows[start..]
    }

    /// `keeps` gets the flags of the arrow's source.
    pub fn retain(&mut self, words: usize, keeps: impl FnMut(&mut Arrow, &mut [u64], &mut u64) -> bool) {
        with_known_length!(LENGTH = words => self.retain_rows::<LENGTH>(words, keeps));
    }

    fn retain_rows<const LENGTH: usize>(
        &mut self,
        words: usize,
        mut keeps: impl FnMut(&mut Arrow, &mut [u64], &mut u64) -> bool,
    ) {
        let (words, mut kept) = (known_length::<LENGTH>(words), 0);
        for index in 0..self.arrows.len() {
            let (mut arrow, row) = (self.arrows[index], &mut self.rows[index * words..][..words]);
            if keeps(&mut arrow, row, &mut self.flags[self.arrows[index].source as usize]) {
                self.arrows[kept] = arrow;
                (0..words).for_each(|word| self.rows[kept * words + word] = self.rows[index * words + word]);
                kept += 1;
            }
        }
        self.arrows.truncate(kept);
        self.rows.truncate(kept * words);
    }
}
