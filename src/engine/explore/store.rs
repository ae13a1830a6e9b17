//! Rows of numbers, packed and kept once each.
//!
//! A number takes as few bytes as its size needs. Rows are compared whole, so no two states are ever
//! taken for one.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::{HashTable, hash_table::Entry};

use super::world::UNSET;

#[derive(Default)]
pub struct Store {
    bytes: Vec<u8>,
    /// Where each row ends. The next starts there.
    ends: Vec<u32>,
    table: HashTable<u32>,
}

impl Store {
    /// No search goes on once a store is this large, so that positions fit in 32 bits.
    pub const MAX_BYTES: usize = 1 << 31;

    /// The row's number, and whether it is new. Rows are numbered from 0 as they come.
    pub fn intern(&mut self, row: &Packed) -> (u32, bool) {
        let Self { bytes, ends, table } = self;
        let hash = |row: &[u8]| FixedState::default().hash_one(row);
        match table.entry(hash(&row.0), |&id| slice(bytes, ends, id) == row.0, |&id| hash(slice(bytes, ends, id))) {
            Entry::Occupied(found) => (*found.get(), false),
            Entry::Vacant(vacancy) => {
                vacancy.insert(ends.len() as u32);
                bytes.extend_from_slice(&row.0);
                ends.push(bytes.len() as u32);
                (ends.len() as u32 - 1, true)
            }
        }
    }

    pub fn row(&self, id: u32) -> Reader<'_> {
        Reader(slice(&self.bytes, &self.ends, id))
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + self.table.allocation_size() + size_of_val(self.ends.as_slice())
    }
}

fn slice<'a>(bytes: &'a [u8], ends: &[u32], id: u32) -> &'a [u8] {
    let start = id.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &bytes[start as usize..ends[id as usize] as usize]
}

/// A row being written.
#[derive(Default)]
pub struct Packed(Vec<u8>);

impl Packed {
    pub fn restart(&mut self) -> &mut Self {
        self.0.clear();
        self
    }

    #[inline]
    fn push(&mut self, mut number: u128) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    #[inline]
    pub fn count(&mut self, count: impl TryInto<u32>) -> &mut Self {
        self.push(count.try_into().unwrap_or(u32::MAX).into());
        self
    }

    /// Small values of either sign take one byte, and so does the unset one.
    #[inline]
    pub fn value(&mut self, value: i128) -> &mut Self {
        let folded = fold_sign(value);
        self.push(if value == UNSET { 0 } else { folded + u128::from(folded < fold_sign(UNSET)) });
        self
    }
}

const fn fold_sign(value: i128) -> u128 {
    ((value << 1) ^ (value >> 127)) as u128
}

pub struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    #[inline]
    fn take(&mut self) -> u128 {
        let (mut number, mut shift) = (0, 0);
        while let [byte, rest @ ..] = self.0 {
            self.0 = rest;
            number |= u128::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                break;
            }
            shift += 7;
        }
        number
    }

    #[inline]
    pub fn count(&mut self) -> u32 {
        self.take() as u32
    }

    #[inline]
    pub fn value(&mut self) -> i128 {
        match self.take() {
            0 => UNSET,
            number => {
                let folded = number - u128::from(number <= fold_sign(UNSET));
                (folded >> 1) as i128 ^ -((folded & 1) as i128)
            }
        }
    }

    /// The counts that remain.
    pub fn counts(mut self) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || (!self.0.is_empty()).then(|| self.count()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_as_they_went_in() {
        let values = [0, 1, -1, 63, 64, -64, i128::MAX, i128::MIN, UNSET, UNSET - 1, UNSET + 1, u64::MAX.into()];
        let (mut store, mut row) = (Store::default(), Packed::default());
        values.iter().for_each(|&value| _ = row.value(value));
        assert_eq!([store.intern(&row), store.intern(&row)], [(0, true), (0, false)]);
        let mut reader = store.row(0);
        assert_eq!(values.map(|_| reader.value()), values);
    }
}
