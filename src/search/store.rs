//! The states seen so far: rows in the order that they came, and an open-addressed table of their numbers.
//!
//! Rows are compared whole, so no two states are ever taken for one. Any number of threads may insert at once.

use std::{
    ops::Range,
    sync::atomic::{
        AtomicU32, AtomicU64, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use super::{
    StateId, Stop,
    layout::with_known_length,
    pages::{Pages, prefetch},
};

const FIRST_SLOTS: usize = 1 << 10;
const MOST_SLOTS: usize = 1 << 32;
/// A smaller table grows fourfold, which halves the time spent filling new tables.
const DOUBLES_FROM: usize = 1 << 22;
/// A thread takes this many numbers at a time, so that it shares no cache line of rows with another.
const CLAIM: usize = 256;
/// An insertion's slot is prefetched twice this many insertions ahead, and then the row that it names.
const LOOKAHEAD: usize = 16;

pub struct Store {
    words: usize,
    rows: Pages<AtomicU64>,
    /// 0, or a state's number plus one. The high bits that no number needs hold some of the state's hash.
    slots: Pages<AtomicU32>,
    claimed: AtomicUsize,
}

/// One thread's numbers: those that it has given to new states, and those that it has in hand.
#[derive(Default)]
pub struct Claim {
    used: Vec<Range<StateId>>,
    first_new: StateId,
    spare: Range<StateId>,
    hashes: Vec<u64>,
}

/// The store must grow first. Some of the rows may have been inserted.
pub struct Full;

impl Claim {
    /// The states that are new since the last call.
    pub fn take_new(&mut self) -> impl Iterator<Item = Range<StateId>> {
        let last = std::mem::replace(&mut self.first_new, self.spare.start)..self.spare.start;
        self.used.drain(..).chain([last]).filter(|range| !range.is_empty())
    }
}

impl Store {
    pub fn new(words: usize) -> Result<Self, Stop> {
        let (rows, slots) = (Pages::new(FIRST_SLOTS * words)?, Pages::new(FIRST_SLOTS)?);
        Ok(Self { words, rows, slots, claimed: AtomicUsize::new(0) })
    }

    /// One with the same numbers in use, whose rows are all still to be written and indexed.
    pub fn resized(&self, words: usize) -> Result<Self, Stop> {
        let (rows, slots) = (Pages::new(self.slots.len() * words)?, Pages::new(self.slots.len())?);
        Ok(Self { words, rows, slots, claimed: AtomicUsize::new(self.numbers()) })
    }

    /// Every state's number is less than this. A few below it are nobody's.
    pub fn numbers(&self) -> usize {
        self.claimed.load(Relaxed)
    }

    pub fn capacity(&self) -> usize {
        self.slots.len() / 4 * 3
    }

    fn next_size(&self) -> usize {
        self.slots.len() * if self.slots.len() < DOUBLES_FROM { 4 } else { 2 }
    }

    pub fn bytes_to_grow(&self) -> usize {
        (self.next_size() - self.slots.len()) * size_of::<u32>()
    }

    /// Leaves the table empty, so every state must be indexed again.
    pub fn grow(&mut self) -> Result<(), Stop> {
        let size = Some(self.next_size()).filter(|&size| size <= MOST_SLOTS).ok_or(Stop::Memory)?;
        self.rows.grow(size * self.words)?;
        self.slots = Pages::new(size)?;
        Ok(())
    }

    pub fn row(&self, state: StateId) -> impl Iterator<Item = u64> {
        self.rows(state..state + 1)
    }

    pub fn rows(&self, states: Range<StateId>) -> impl Iterator<Item = u64> {
        self.rows[states.start as usize * self.words..states.end as usize * self.words]
            .iter()
            .map(|it| it.load(Relaxed))
    }

    pub fn write(&self, first: StateId, rows: &[u64]) {
        self.rows[first as usize * self.words..].iter().zip(rows).for_each(|(to, &word)| to.store(word, Relaxed));
    }

    /// Puts states in the table that are known not to be there.
    pub fn index(&self, first: StateId, rows: &[u64], claim: &mut Claim, is_alone: bool) {
        let table = Table::new(&self.slots, is_alone);
        claim.hashes.clear();
        with_known_length!(words = self.words => claim.hashes.extend(rows.chunks_exact(words).map(hash)));
        claim.hashes.iter().for_each(|&hash| prefetch(table.slots, table.home(hash)));
        for (state, &hash) in (first..).zip(&claim.hashes) {
            let mut slot = table.home(hash);
            while table.slots[slot].load(Relaxed) != 0 || !table.fill(slot, hash, state) {
                slot = table.after(slot);
            }
        }
    }

    /// Gives each row's number, whether it is new or not.
    pub fn insert(
        &self,
        rows: &[u64],
        states: &mut Vec<StateId>,
        claim: &mut Claim,
        is_alone: bool,
    ) -> Result<(), Full> {
        let (table, mut hashes) = (Table::new(&self.slots, is_alone), std::mem::take(&mut claim.hashes));
        let outcome =
            with_known_length!(words = self.words => self.insert_each(words, table, rows, &mut hashes, states, claim));
        claim.hashes = hashes;
        outcome
    }

    #[inline(always)]
    fn insert_each(
        &self,
        words: usize,
        table: Table,
        rows: &[u64],
        hashes: &mut Vec<u64>,
        states: &mut Vec<StateId>,
        claim: &mut Claim,
    ) -> Result<(), Full> {
        let stored: &[AtomicU64] = &self.rows;
        hashes.clear();
        hashes.extend(rows.chunks_exact(words).map(hash));
        states.resize(hashes.len(), 0);
        hashes.iter().take(2 * LOOKAHEAD).for_each(|&hash| prefetch(table.slots, table.home(hash)));
        hashes.extend([0; 2 * LOOKAHEAD]);
        let each = rows.chunks_exact(words).zip(hashes.windows(2 * LOOKAHEAD + 1)).zip(states);
        for ((row, hashes), state) in each {
            prefetch(table.slots, table.home(hashes[2 * LOOKAHEAD]));
            prefetch(stored, table.likely_state(hashes[LOOKAHEAD]) as usize * words);
            let (hash, mut slot) = (hashes[0], table.home(hashes[0]));
            *state = loop {
                let entry = table.slots[slot].load(Acquire);
                if entry == 0 {
                    let new = claim.spare.clone().next().map_or_else(|| self.claim(claim), Ok)?;
                    stored[new as usize * words..][..words].iter().zip(row).for_each(|(to, &it)| to.store(it, Relaxed));
                    if table.fill(slot, hash, new) {
                        claim.spare.start += 1;
                        break new;
                    }
                    continue;
                }
                if let Some(known) = table.state_in(entry, hash)
                    && stored[known as usize * words..][..words].iter().zip(row).all(|(a, &b)| a.load(Relaxed) == b)
                {
                    break known;
                }
                slot = table.after(slot);
            };
        }
        Ok(())
    }

    #[cold]
    fn claim(&self, claim: &mut Claim) -> Result<StateId, Full> {
        let more = |claimed| Some(claimed + CLAIM).filter(|&end| end <= self.capacity());
        let first = self.claimed.try_update(Relaxed, Relaxed, more).map_err(|_| Full)? as StateId;
        if first != claim.spare.end {
            claim.used.push(std::mem::replace(&mut claim.first_new, first)..claim.spare.end);
        }
        claim.spare = first..first + CLAIM as StateId;
        Ok(first)
    }
}

#[derive(Clone, Copy)]
struct Table<'s> {
    slots: &'s [AtomicU32],
    /// The bits of an entry that hold a number.
    number: u32,
    shift: u32,
    is_alone: bool,
}

impl<'s> Table<'s> {
    fn new(slots: &'s [AtomicU32], is_alone: bool) -> Self {
        Self { slots, number: (slots.len() - 1) as u32, shift: u64::BITS - slots.len().ilog2(), is_alone }
    }

    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        (hash >> self.shift) as usize
    }

    #[inline(always)]
    fn after(self, slot: usize) -> usize {
        (slot + 1) & self.number as usize
    }

    /// The state that a filled entry names, unless the hash rules it out.
    #[inline(always)]
    fn state_in(self, entry: u32, hash: u64) -> Option<StateId> {
        ((entry ^ hash as u32) <= self.number).then(|| (entry & self.number) - 1)
    }

    /// A guess, from the first two slots, made with no branch.
    #[inline(always)]
    fn likely_state(self, hash: u64) -> StateId {
        let [first, second] = [self.home(hash), self.after(self.home(hash))].map(|slot| self.slots[slot].load(Relaxed));
        let or_else =
            |entry: u32, other| std::hint::select_unpredictable((entry ^ hash as u32) <= self.number, entry, other);
        (or_else(first, or_else(second, 1)) & self.number).wrapping_sub(1)
    }

    /// Fails if another thread has filled the slot meanwhile.
    #[inline(always)]
    fn fill(self, slot: usize, hash: u64, state: StateId) -> bool {
        let entry = hash as u32 & !self.number | (state + 1);
        if self.is_alone {
            self.slots[slot].store(entry, Relaxed);
            return true;
        }
        self.slots[slot].compare_exchange(0, entry, Release, Relaxed).is_ok()
    }
}

#[inline(always)]
fn hash(row: &[u64]) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |value: u64| {
        let product = u128::from(value) * u128::from(GOLDEN_RATIO);
        (product >> 64) as u64 ^ product as u64
    };
    mix(row.iter().fold(GOLDEN_RATIO, |hash, &word| mix(hash ^ word)))
}
