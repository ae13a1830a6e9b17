//! A schedule with its values: all that it takes to play one execution again.

use std::fmt;

use super::{FunctionId, Priority, Spec};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Run {
    pub moves: Vec<Move>,
}

/// One thread runs until others may: one step, and the inner steps after it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub actor: Actor,
    /// The call that an idle client starts. If its entry step blocks, the move ends there.
    pub call: Option<Call>,
    /// In the order needed: a value for each cell that is chosen, and for a signal that finds several
    /// sleepers, the position of the one that wakes. Those left out are 0.
    pub choices: Vec<i128>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub function: FunctionId,
    /// One for each cell of the parameters.
    pub arguments: Vec<i128>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Actor {
    /// Counted from 0. Client 0 calls the initialiser and `main`.
    Client(u32),
    /// The handlers of this priority, which run one after another.
    Interrupt(u16),
    /// A thread that the C started, by its handle.
    Thread(u32),
}

impl Actor {
    pub fn priority(self) -> Priority {
        if let Self::Interrupt(priority) = self { Some(priority) } else { None }
    }

    pub fn name(self, spec: &Spec) -> String {
        if self == Self::Client(0) && spec.main().is_some() { "the main thread".into() } else { self.to_string() }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Client(index) => write!(f, "client {}", index + 1),
            Self::Interrupt(0) => write!(f, "interrupt"),
            Self::Interrupt(priority) => write!(f, "interrupt {priority}"),
            Self::Thread(handle) => write!(f, "thread {handle}"),
        }
    }
}
