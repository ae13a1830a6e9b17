//! How the cells of a state, each a small number, are packed into a row of words.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;

const WORD: u8 = u64::BITS as u8;

/// A cell has the bits that its greatest code so far needs. One that has only been 0 has none.
#[derive(Clone, Debug)]
pub struct Layout {
    fields: Vec<Field>,
    /// The width that each field could have without moving.
    rooms: Vec<u8>,
    words: usize,
    edition: u32,
}

/// The place of one cell. It never crosses a word.
#[derive(Clone, Copy, Debug, Default)]
pub struct Field {
    pub word: u32,
    pub shift: u8,
    pub width: u8,
}

impl Layout {
    /// In few words, whose spare bits the cells share, so that most can grow where they are.
    pub(super) fn new(widths: &[u8], edition: u32) -> Self {
        let widest_first =
            (0..widths.len()).filter(|&cell| widths[cell] > 0).sorted_by_key(|&it| Reverse(widths[it])).collect_vec();
        let least = widths.iter().map(|&width| usize::from(width)).sum::<usize>().div_ceil(WORD.into()).max(1);
        let mut counts = std::iter::successors(Some(least), |count| Some(count + count.div_ceil(16)));
        let words = counts.find_map(|count| spread(&widest_first, widths, count)).unwrap_or_default();
        let (mut fields, mut rooms) = (vec![Field::default(); widths.len()], vec![0; widths.len()]);
        for (word, cells) in (0..).zip(&words) {
            let (spare, mut shift) = (WORD - cells.iter().map(|&cell| widths[cell]).sum::<u8>(), 0);
            for (position, &cell) in (0..).zip(cells) {
                let count = cells.len() as u8;
                rooms[cell] = widths[cell] + spare / count + u8::from(position < spare % count);
                fields[cell] = Field { word, shift, width: widths[cell] };
                shift += rooms[cell];
            }
        }
        Self { fields, rooms, words: words.len(), edition }
    }

    /// Unless some cell has no room for that. No row changes.
    pub(super) fn widen_in_place(&mut self, widths: &[u8]) -> bool {
        let has_room =
            widths.iter().enumerate().all(|(cell, &width)| width <= self.rooms.get(cell).copied().unwrap_or(0));
        if has_room {
            self.fields.resize(widths.len(), Field::default());
            self.fields.iter_mut().zip(widths).for_each(|(field, &width)| field.width = width);
            self.edition += 1;
        }
        has_room
    }

    /// The length of a row.
    pub fn words(&self) -> usize {
        self.words
    }

    /// Those from here on are 0 in every state.
    pub fn cells(&self) -> usize {
        self.fields.len()
    }

    /// It differs between any two layouts of one search.
    pub fn edition(&self) -> u32 {
        self.edition
    }

    #[inline]
    pub fn field(&self, cell: usize) -> Field {
        self.fields.get(cell).copied().unwrap_or_default()
    }

    pub(super) fn pack(&self, codes: &[u32]) -> Vec<u64> {
        let mut row = vec![0; self.words];
        codes.iter().enumerate().for_each(|(cell, &code)| self.field(cell).set(&mut row, code));
        row
    }

    /// Where each cell that has bits here goes in a wider layout.
    pub(super) fn moves_to(&self, wider: &Self) -> Vec<(Field, Field)> {
        self.fields.iter().copied().zip(wider.fields.iter().copied()).filter(|(from, _)| from.width > 0).collect()
    }
}

/// The cells of each of so many words, each put in the emptiest, if they all fit.
fn spread(cells: &[usize], widths: &[u8], count: usize) -> Option<Vec<Vec<usize>>> {
    let (mut words, mut emptiest) =
        (vec![Vec::new(); count], (0..count).map(|word| (WORD, word)).collect::<BinaryHeap<_>>());
    for &cell in cells {
        let (spare, word) = &mut *emptiest.peek_mut()?;
        *spare = spare.checked_sub(widths[cell])?;
        words[*word].push(cell);
    }
    Some(words)
}

impl Field {
    /// The greatest code that it can hold.
    #[inline]
    pub fn mask(self) -> u64 {
        (1 << self.width) - 1
    }

    #[inline]
    pub fn get(self, row: &[u64]) -> u32 {
        (row[self.word as usize] >> self.shift & self.mask()) as u32
    }

    #[inline]
    pub fn set(self, row: &mut [u64], code: u32) {
        debug_assert!(u64::from(code) <= self.mask());
        let word = &mut row[self.word as usize];
        *word = *word & !(self.mask() << self.shift) | u64::from(code) << self.shift;
    }
}

pub fn width_of(code: u32) -> u8 {
    (u32::BITS - code.leading_zeros()) as u8
}

/// Evaluates `$body` with `$length` a constant: the length of a row if that is small, and otherwise 0. A function that
/// takes it as a parameter, and calls [`known_length`], has its loops over a row unrolled.
macro_rules! with_known_length {
    ($length:ident = $words:expr => $body:expr) => {
        with_known_length!($length = $words => $body, 1 2 3 4)
    };
    ($length:ident = $words:expr => $body:expr, $($small:literal)*) => {
        match $words {
            $($small => {
                const $length: usize = $small;
                $body
            })*
            _ => {
                const $length: usize = 0;
                $body
            }
        }
    };
}
pub(crate) use with_known_length;

#[inline(always)]
pub fn known_length<const LENGTH: usize>(words: usize) -> usize {
    if LENGTH == 0 { words } else { LENGTH }
}
