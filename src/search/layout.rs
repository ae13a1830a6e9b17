//! How the cells of a state, each a small number, are packed into a row of words.

use std::cmp::Reverse;

use itertools::Itertools;

/// A cell has just the bits that its greatest code so far needs. One that has only been 0 has none.
#[derive(Clone, Debug)]
pub struct Layout {
    fields: Vec<Field>,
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
    pub(super) fn new(widths: &[u8], edition: u32) -> Self {
        let (mut fields, mut used) = (vec![Field::default(); widths.len()], vec![0]);
        let (mut word, mut last_width) = (0, 0);
        let widest_first = (0..widths.len()).filter(|&cell| widths[cell] > 0).sorted_by_key(|&it| Reverse(widths[it]));
        for cell in widest_first {
            let width = widths[cell];
            if std::mem::replace(&mut last_width, width) != width {
                word = 0;
            }
            word += used[word..].iter().take_while(|&&used| used + width > 64).count();
            used.resize(used.len().max(word + 1), 0);
            fields[cell] = Field { word: word as u32, shift: used[word], width };
            used[word] += width;
        }
        Self { fields, words: used.len(), edition }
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
