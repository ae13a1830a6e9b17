//! What bimap and the runtime in `templates/native/` say to each other: rows of 64-bit words.
//!
//! A script is the address and size of the program's writable data, an `Object` for each global, and
//! then the runs. The runtime answers each run with a [`Report`], and exits after one that differs.

pub use super::runtime::{
    BUFFER_BYTES, CellKind, Does, Fault, Home, Item, MAX_OBJECTS, MAX_THREADS, Op, Outcome, REFUSED, ValueKind,
};
use crate::spec::{Type, arithmetic::pointer, interpret};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Matches anything.
    Unset,
    Number(i128),
    /// A pointer to no object. The spec numbers functions in a way of its own, so any function matches.
    NumberOrFunction(i128),
    /// In the linked program.
    Address(u64),
    Pointer {
        object: usize,
        offset: i64,
    },
}

impl Value {
    /// What a cell of this type holds in the C, given that so many objects exist.
    pub fn of(value: interpret::Value, ty: &Type, objects: usize) -> Self {
        match value.map(|number| (number, pointer::split(number))) {
            // A pointer that has strayed far from its object has lost its offset.
            Some((_, Some((_, offset)))) if i128::from(offset) == -pointer::BIAS && ty.is_pointer() => Self::Unset,
            None => Self::Unset,
            Some((_, Some((object, offset)))) if object < objects && ty.representation().bits == 64 => {
                Self::Pointer { object, offset }
            }
            Some((number @ 1.., _)) if ty.is_pointer() => Self::NumberOrFunction(number),
            Some((number, _)) => Self::Number(number),
        }
    }

    pub fn words(self) -> [u64; 3] {
        match self {
            Self::Unset => [ValueKind::Unset as u64, 0, 0],
            Self::Number(number) => [ValueKind::Number as u64, number as u64, (number >> 64) as u64],
            Self::Address(address) => [ValueKind::Number as u64, address, 0],
            Self::NumberOrFunction(number) => [ValueKind::NumberOrFunction as u64, number as u64, 0],
            Self::Pointer { object, offset } => [ValueKind::Pointer as u64, object as u64, offset as u64],
        }
    }

    fn from_words([kind, low, high]: [u64; 3]) -> Option<Self> {
        Some(match ValueKind::ALL.get(kind as usize)? {
            ValueKind::Unset => Self::Unset,
            ValueKind::Number | ValueKind::NumberOrFunction => Self::Number(i128::from(high) << 64 | i128::from(low)),
            ValueKind::Pointer => Self::Pointer { object: low as usize, offset: high as i64 },
        })
    }
}

/// How one run went.
#[derive(Clone, Debug)]
pub struct Report {
    pub outcome: Outcome,
    /// Where in the script the item that the C did not follow is, and how far the script was read.
    pub item: usize,
    pub reached: usize,
    /// The address just after the C's instruction, or 0.
    pub code: u64,
    /// The last operation that the C came to.
    pub op: Op,
    pub object: usize,
    pub cell: usize,
    pub found: Value,
    pub wanted: Value,
}

impl Report {
    /// The reports in the runtime's output, up to the first that is malformed.
    pub fn read_all(output: &[u8]) -> Vec<Self> {
        let words: Vec<_> = output.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes)).collect();
        words.as_chunks().0.iter().map_while(Self::from_words).collect()
    }

    fn from_words(words: &[u64; 13]) -> Option<Self> {
        let [outcome, item, reached, code, op, object, cell, a, b, c, d, e, f] = *words;
        Some(Self {
            outcome: *Outcome::ALL.get(outcome as usize)?,
            item: item as usize,
            reached: reached as usize,
            code,
            op: *Op::ALL.get(op as usize)?,
            object: object as usize,
            cell: cell as usize,
            found: Value::from_words([a, b, c])?,
            wanted: Value::from_words([d, e, f])?,
        })
    }
}
