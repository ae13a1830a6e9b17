//! A schedule with its values: all that it takes to play one execution again.

use std::fmt;

use super::{FunctionId, Priority, Spec};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Run {
    pub moves: Vec<Move>,
}

impl Run {
    /// How many moves it stands for.
    pub fn length(&self) -> u64 {
        let repeats = self.moves.iter().filter_map(|turn| turn.after.as_ref());
        repeats
            .fold(self.moves.len() as u64, |sum, it| sum.saturating_add(it.times.saturating_mul(it.moves.len() as u64)))
    }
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
    /// What the same thread does first.
    pub after: Option<Box<Repeat>>,
}

/// Moves that are made so many times over. None of them has a repeat of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Repeat {
    pub moves: Vec<Move>,
    pub times: u64,
}

impl Move {
    pub fn new(actor: Actor, call: Option<Call>, choices: Vec<i128>) -> Self {
        Self { actor, call, choices, after: None }
    }

    /// The thread goes on with its call, and any value that it chooses is 0.
    pub fn onward(actor: Actor) -> Self {
        Self::new(actor, None, Vec::new())
    }

    /// The moves that it stands for, with no repeat.
    pub fn unfolded(&self) -> impl Iterator<Item = Self> {
        let first = self.after.iter().flat_map(|it| (0..it.times).flat_map(|_| it.moves.iter().cloned()));
        first.chain([Self::new(self.actor, self.call.clone(), self.choices.clone())])
    }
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
