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
    layout::{known_length, with_known_length},
    pages::{Pages, prefetch, prefetch_to_write},
};

const FIRST_SLOTS: usize = 1 << 10;
const MOST_SLOTS: usize = 1 << 31;
/// A smaller table grows fourfold, which halves the time spent filling new tables.
const DOUBLES_FROM: usize = 1 << 22;
/// A thread takes this many numbers at a time, so that it shares no cache line of rows with another.
const CLAIM: usize = 256;
/// Rows are inserted so many at a time, while the buckets of the next so many are fetched.
const CHUNK: usize = 64;
const BUCKET: usize = 8;
const FILLED: u32 = 1 << 31;

pub struct Store {
    pub rows: RowPages,
    /// 0, or [`FILLED`] and a state's number. The bits that no number needs hold some of the state's hash.
    slots: Pages<AtomicU32>,
    claimed: AtomicUsize,
}

pub struct RowPages {
    words: usize,
    cells: Pages<AtomicU64>,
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

impl RowPages {
    fn new(rows: usize, words: usize) -> Result<Self, Stop> {
        Ok(Self { words, cells: Pages::new(rows * words)? })
    }

    pub fn of(&self, states: Range<StateId>) -> impl Iterator<Item = u64> {
        self.cells[states.start as usize * self.words..states.end as usize * self.words]
            .iter()
            .map(|it| it.load(Relaxed))
    }

    pub fn write(&self, first: StateId, rows: &[u64]) {
        self.cells[first as usize * self.words..].iter().zip(rows).for_each(|(to, &word)| to.store(word, Relaxed));
    }
}

impl Store {
    /// It always holds state 0, so that a wrong guess has a row to be compared with.
    pub fn new(first: &[u64], claim: &mut Claim) -> Result<Self, Stop> {
        let (rows, slots) = (RowPages::new(FIRST_SLOTS, first.len())?, Pages::new(FIRST_SLOTS)?);
        let store = Self { rows, slots, claimed: AtomicUsize::new(CLAIM) };
        store.rows.write(0, first);
        store.index(0, first, claim, true);
        claim.spare = 1..CLAIM as StateId;
        Ok(store)
    }

    /// With room for as many states as the store's own.
    pub fn empty_rows(&self, words: usize) -> Result<RowPages, Stop> {
        RowPages::new(self.slots.len(), words)
    }

    /// Every state must then be indexed again.
    pub fn clear_table(&mut self) {
        self.slots.clear();
    }

    /// Every state's number is less than this. A few below it are nobody's.
    pub fn numbers(&self) -> usize {
        self.claimed.load(Relaxed)
    }

    pub fn capacity(&self) -> usize {
        self.slots.len() / 8 * 5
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
        self.rows.cells.grow(size * self.rows.words)?;
        self.slots.clear();
        self.slots.grow(size)
    }

    pub fn row(&self, state: StateId) -> impl Iterator<Item = u64> {
        self.rows.of(state..state + 1)
    }

    /// Puts states in the table that are known not to be there.
    pub fn index(&self, first: StateId, rows: &[u64], claim: &mut Claim, is_alone: bool) {
        let table = Table::new(&self.slots, is_alone);
        table.hash_all(self.rows.words, rows, &mut claim.hashes);
        for (state, hashes) in (first..).zip(claim.hashes.windows(CHUNK + 1)) {
            table.expect(hashes[CHUNK]);
            let mut bucket = table.home(hashes[0]);
            while !table.fill(bucket, &table.read(bucket), hashes[0], state) {
                bucket = table.after(bucket, &table.read(bucket));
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
        states.resize(rows.len() / self.rows.words, 0);
        table.hash_all(self.rows.words, rows, &mut hashes);
        let mut chunks = rows.chunks(CHUNK * self.rows.words).zip(states.chunks_mut(CHUNK)).zip((0..).step_by(CHUNK));
        let outcome = chunks.try_for_each(|((rows, states), first)| {
            with_known_length!(LENGTH = self.rows.words => self.insert_chunk::<LENGTH>(table, rows, &hashes[first..], states, claim))
        });
        claim.hashes = hashes;
        outcome
    }

    /// Most rows are known, and in their first bucket. Two passes with no branch settle those.
    #[inline(never)]
    fn insert_chunk<const LENGTH: usize>(
        &self,
        table: Table,
        rows: &[u64],
        hashes: &[u64],
        states: &mut [StateId],
        claim: &mut Claim,
    ) -> Result<(), Full> {
        let stored = Rows { words: known_length::<LENGTH>(self.rows.words), cells: &self.rows.cells };
        for ((state, &hash), &later) in states.iter_mut().zip(hashes).zip(&hashes[CHUNK..]) {
            table.expect(later);
            *state = table.guess(hash);
            prefetch(stored.cells, *state as usize * stored.words);
        }
        let (mut unsettled, mut count) = ([0; CHUNK], 0);
        for ((position, row), &state) in (0..).zip(rows.chunks_exact(stored.words)).zip(&*states) {
            unsettled[count % CHUNK] = position;
            count += usize::from(!stored.has(state, row));
        }
        for &position in &unsettled[..count] {
            let (row, hash) = (&rows[position * stored.words..][..stored.words], hashes[position]);
            let mut bucket = table.home(hash);
            states[position] = loop {
                let entries = table.read(bucket);
                if table.matches(&entries, hash) != 0
                    && let Some(known) = table.states(entries, hash).find(|&state| stored.has(state, row))
                {
                    break known;
                }
                let new = claim.spare.clone().next().map_or_else(|| self.claim(claim), Ok)?;
                stored.get(new).iter().zip(row).for_each(|(to, &word)| to.store(word, Relaxed));
                if table.fill(bucket, &entries, hash, new) {
                    claim.spare.start += 1;
                    break new;
                }
                bucket = table.after(bucket, &entries);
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
struct Rows<'s> {
    words: usize,
    cells: &'s [AtomicU64],
}

impl Rows<'_> {
    #[inline(always)]
    fn get(&self, state: StateId) -> &[AtomicU64] {
        &self.cells[state as usize * self.words..][..self.words]
    }

    #[inline(always)]
    fn has(&self, state: StateId, row: &[u64]) -> bool {
        self.get(state).iter().zip(row).fold(0, |differences, (a, b)| differences | (a.load(Relaxed) ^ b)) == 0
    }
}

/// A bucket fills from its first slot, and then overflows into the next.
#[derive(Clone, Copy)]
struct Table<'s> {
    buckets: &'s [[AtomicU32; BUCKET]],
    /// The bits of an entry that hold a number.
    number: u32,
    shift: u32,
    is_alone: bool,
}

type Entries = [u32; BUCKET];

impl<'s> Table<'s> {
    fn new(slots: &'s [AtomicU32], is_alone: bool) -> Self {
        let buckets = slots.as_chunks().0;
        Self { buckets, number: (slots.len() - 1) as u32, shift: u64::BITS - buckets.len().ilog2(), is_alone }
    }

    /// With a chunk of padding at the end, and the first chunk's buckets on their way.
    fn hash_all(self, words: usize, rows: &[u64], hashes: &mut Vec<u64>) {
        hashes.clear();
        with_known_length!(LENGTH = words => hashes.extend(rows.chunks_exact(known_length::<LENGTH>(words)).map(hash)));
        hashes.iter().take(CHUNK).for_each(|&hash| self.expect(hash));
        hashes.extend([0; CHUNK]);
    }

    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        (hash >> self.shift) as usize
    }

    #[inline(always)]
    fn expect(self, hash: u64) {
        prefetch_to_write(self.buckets, self.home(hash));
    }

    #[inline(always)]
    fn read(self, bucket: usize) -> Entries {
        self.buckets[bucket].each_ref().map(|slot| slot.load(Acquire))
    }

    /// Where to look once a bucket with these entries could not be filled.
    #[inline(always)]
    fn after(self, bucket: usize, entries: &Entries) -> usize {
        (bucket + usize::from(!entries.contains(&0))) & (self.buckets.len() - 1)
    }

    #[inline(always)]
    fn tag(self, hash: u64) -> u32 {
        (hash as u32 | FILLED) & !self.number
    }

    /// A bit for each entry that the hash does not rule out.
    #[inline(always)]
    fn matches(self, entries: &Entries, hash: u64) -> u32 {
        entries.iter().rev().fold(0, |bits, entry| 2 * bits + u32::from(entry ^ self.tag(hash) <= self.number))
    }

    /// Some state, and most likely the one with this hash if there is one.
    #[inline(always)]
    fn guess(self, hash: u64) -> StateId {
        let first = self.matches(&self.read(self.home(hash)), hash).trailing_zeros() as usize;
        let state = self.buckets[self.home(hash)][first % BUCKET].load(Acquire) ^ self.tag(hash);
        std::hint::select_unpredictable(state <= self.number, state, 0)
    }

    #[inline(always)]
    fn states(self, entries: Entries, hash: u64) -> impl Iterator<Item = StateId> {
        entries.into_iter().map(move |entry| entry ^ self.tag(hash)).filter(move |&state| state <= self.number)
    }

    /// Fails if the bucket is full, or if another thread has added to it since it had these entries.
    #[inline(always)]
    fn fill(self, bucket: usize, entries: &Entries, hash: u64, state: StateId) -> bool {
        let filled: u32 = entries.iter().map(|entry| entry / FILLED).sum();
        let Some(slot) = self.buckets[bucket].get(filled as usize) else { return false };
        if self.is_alone {
            slot.store(self.tag(hash) | state, Relaxed);
            return true;
        }
        slot.compare_exchange(0, self.tag(hash) | state, Release, Relaxed).is_ok()
    }
}

#[inline(always)]
pub fn hash(row: &[u64]) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |value: u64| {
        let product = u128::from(value) * u128::from(GOLDEN_RATIO);
        (product >> 64) as u64 ^ product as u64
    };
    mix(row.iter().fold(GOLDEN_RATIO, |hash, &word| mix(hash ^ word)))
}
