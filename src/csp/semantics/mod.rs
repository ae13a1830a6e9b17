//! What a model means: the one interpreter of CSP#.
//!
//! It lists a state's steps by trying every *alternative*: each part of a composition, each branch of a choice, each
//! partner. It reads the state only through [`State`], which may refuse a cell. The alternatives that need that cell
//! are then reported, by their [`Path`]s, and can be tried again by themselves. The explorer's cache is built on that.

mod alphabet;
mod checkpoint;
mod evaluate;
mod network;
mod plain;
mod run;
mod steps;
mod term;

pub use self::{
    checkpoint::{Checkpoint, Splits, Splitter},
    evaluate::evaluate_early,
    plain::{Moves, Step},
    run::{Mover, Outcome, Path, Run, Signal, Workspace},
    term::Term,
};
use super::{
    syntax::{At, Cell, Symbol},
    value::Value,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Content {
    Value(Value),
    Term(Term),
}

pub type Write = (Cell, Content);

pub trait State {
    fn content(&self, cell: Cell) -> Option<&Content>;

    /// The cell of one part of the network that is spread from `home`.
    fn part(&self, home: Cell, part: usize) -> Cell;
}

/// The variables and buffers, and then the whole process, none of it spread.
impl State for Vec<Content> {
    fn content(&self, cell: Cell) -> Option<&Content> {
        self.get(cell)
    }

    fn part(&self, _: Cell, _: usize) -> Cell {
        self.len()
    }
}

/// Why an alternative has come to no step.
#[derive(Debug)]
pub enum Halt {
    Needs(Cell),
    /// It needs a cell, some way past this checkpoint.
    Split(Box<Checkpoint>),
    /// An alphabet is worked out with some names left unknown.
    Unbound,
    Fault(Box<Fault>),
    /// A limit was passed, so no other alternative is tried.
    Exhausted(Box<Fault>),
}

/// A run-time error.
#[derive(Clone, Debug)]
pub struct Fault {
    pub at: At,
    pub cause: String,
}

impl Halt {
    #[cold]
    fn fault(at: At, cause: impl Into<String>) -> Self {
        Self::Fault(Box::new(Fault { at, cause: cause.into() }))
    }

    #[cold]
    fn exhausted(at: At, cause: impl Into<String>) -> Self {
        Self::Exhausted(Box::new(Fault { at, cause: cause.into() }))
    }
}

/// The values of parameters, indexes and received names.
#[derive(Clone, Copy, Default)]
struct Env<'e> {
    names: &'e [Symbol],
    values: &'e [Value],
    outer: Option<&'e Env<'e>>,
}

impl<'e> Env<'e> {
    fn new(names: &'e [Symbol], values: &'e [Value]) -> Self {
        Self { names, values, outer: None }
    }

    fn with(&'e self, names: &'e [Symbol], values: &'e [Value]) -> Self {
        Self { names, values, outer: Some(self) }
    }

    #[inline]
    fn get(&self, name: Symbol) -> Option<&'e Value> {
        let mut frame = self;
        loop {
            match frame.names.iter().position(|&it| it == name) {
                Some(position) => return frame.values.get(position),
                None => frame = frame.outer?,
            }
        }
    }
}
