//! What a move did besides change the state.

use super::world::{Frame, Slot, Thread};
use crate::{evidence::Target, model::Told, spec::FunctionId};

#[derive(Default)]
pub struct Log {
    pub choices: Vec<i128>,
    /// Those of them that are the client's.
    pub passed: Vec<i128>,
    /// Each with where it was reached.
    pub reached: Vec<(Target, Frame)>,
    pub told: Vec<(Told, i128)>,
    pub spawned: Vec<Thread>,
    pub signals: Vec<Signal>,
    pub acquired: Vec<Acquired>,
    /// The anonymous thread that it joined.
    pub joined: Option<u32>,
    /// The world's `touched` also gets what the guards of cases that were not taken have read.
    pub keeps_reads: bool,
    /// Which of the world's `touched` are atomic.
    pub atomic: Vec<std::ops::Range<usize>>,
    /// The function of its last step.
    pub function: Option<FunctionId>,
    /// What the outermost call returned, if it did.
    pub result: Option<Vec<i128>>,
    pub progressed: bool,
    /// How many steps it had taken when it last changed a variable of the C.
    pub changed_at: usize,
    /// It took a step that others could tell, or one that synchronises.
    pub was_seen: bool,
    pub has_synchronised: bool,
    pub steps: usize,
    /// In cells.
    pub allocated: usize,
    pub released: Vec<Slot>,
    /// A number for each step, if they are wanted.
    pub path: Option<Vec<u64>>,
}

pub struct Acquired {
    pub mutex: Slot,
    pub is_shared: bool,
    /// Which of the world's `touched` came while it was held.
    pub touches: std::ops::Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Signal {
    pub cond: Slot,
    pub all: bool,
    /// How many values the move had chosen by then.
    pub position: usize,
}

impl Log {
    pub fn clear(&mut self) {
        self.choices.clear();
        self.passed.clear();
        self.reached.clear();
        self.told.clear();
        self.spawned.clear();
        self.signals.clear();
        self.atomic.clear();
        self.released.clear();
        self.acquired.clear();
        (self.changed_at, self.steps, self.allocated) = (0, 0, 0);
        (self.joined, self.result, self.keeps_reads) = (None, None, false);
        (self.progressed, self.was_seen, self.has_synchronised) = (false, false, false);
    }
}
