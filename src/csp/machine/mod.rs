//! A process as a space for the explorer.
//!
//! The interpreter is far too slow to run on every state. But a step reads only a few cells, so each thread learns a
//! decision tree from it (`tree`), and lays that out as a table that a whole batch of rows runs through with no
//! branch (`table`). What the tree has not learnt goes to the interpreter.

mod codes;
mod table;
mod tree;

use itertools::Itertools;

pub use self::codes::{Codes, IDLE, Novelties, TAU};
use self::{codes::Unpacked, table::Table};
use super::{
    MAX_ATOMS,
    semantics::{Outcome, Run, Signal, State, Workspace, Write},
    syntax::{Cell, Condition, Model},
};
use crate::search::{DEFERRED, Layout, Search, Stop, Successors};

/// A state's flags. The lowest are for the conditions that hold in it, or that cannot be evaluated.
pub const CONDITIONS: u64 = (1 << MAX_ATOMS) - 1;
pub const CONDITION_FAULT: u64 = 1 << MAX_ATOMS;
pub const MOVES: u64 = CONDITION_FAULT << 1;
pub const ENDED: u64 = MOVES << 1;
pub const FAULT: u64 = ENDED << 1;
const ATOMIC: u64 = FAULT << 1;
const ATOMIC_FAULT: u64 = ATOMIC << 1;
/// In an arrow's label, until priority has been applied.
const ATOMIC_LABEL: u32 = 1 << 30;

pub struct Machine<'m> {
    pub model: &'m Model,
    pub conditions: Vec<Condition>,
    pub codes: Codes,
    /// See [`Run::blurs`].
    pub blurs: bool,
}

/// What one thread has learnt.
#[derive(Default)]
pub struct Cache {
    table: Table,
}

/// What an outcome does to the state's flags, and the step if it is one.
struct Effect<'e> {
    flags: u64,
    step: Option<(&'e Signal, &'e [Write])>,
}

impl<'e> Effect<'e> {
    fn of(outcome: Outcome<'e>) -> Self {
        let flags = match outcome {
            Outcome::Step { signal, writes, is_atomic, .. } => {
                return Self { flags: if is_atomic { MOVES | ATOMIC } else { MOVES }, step: Some((signal, writes)) };
            }
            Outcome::Ended => ENDED,
            Outcome::Holds(condition) => 1 << condition,
            Outcome::Fault { condition: Some(condition), .. } => CONDITION_FAULT | 1 << condition,
            Outcome::Fault { is_atomic: true, .. } => ATOMIC | ATOMIC_FAULT,
            Outcome::Fault { .. } | Outcome::Needs(..) | Outcome::Split(..) => FAULT,
        };
        Self { flags, step: None }
    }

    /// Gives `set` the cells that change. Gives the flags, and the label if there is a step to take.
    fn encode(&self, codes: &Codes, novelties: &mut Novelties, mut set: impl FnMut(Cell, u32)) -> (u64, Option<u32>) {
        let Some((signal, writes)) = self.step else { return (self.flags, None) };
        let is_known = codes.encode(writes, novelties, &mut set);
        match codes.encode_label(signal, novelties).filter(|_| is_known) {
            Some(label) => (self.flags, Some(if self.flags & ATOMIC == 0 { label } else { label | ATOMIC_LABEL })),
            None => (self.flags | DEFERRED, None),
        }
    }
}

/// Where there is an atomic outcome, only an atomic fault counts.
fn with_priority(flags: u64) -> u64 {
    let fault = if flags & ATOMIC == 0 { FAULT } else { ATOMIC_FAULT };
    flags & !(ATOMIC | ATOMIC_FAULT | FAULT) | if flags & fault == 0 { 0 } else { FAULT }
}

impl Cache {
    /// A limit was passed, and every state since has been given a fault.
    pub fn is_exhausted(&self) -> bool {
        self.table.tree.workspace.is_exhausted()
    }
}

impl Machine<'_> {
    /// Sets each state's flags, and labels each arrow with a code.
    pub fn expand(&self, cache: &mut Cache, layout: &Layout, rows: &[u64], successors: &mut Successors) {
        cache.table.expand(self, layout, rows, successors);
        if successors.flags.iter().fold(0, |all, flags| all | flags) & ATOMIC != 0 {
            successors.retain(layout.words(), |arrow, _, flags| {
                let is_atomic = arrow.label & ATOMIC_LABEL != 0;
                arrow.label &= !ATOMIC_LABEL;
                is_atomic || *flags & ATOMIC == 0
            });
            successors.flags.iter_mut().for_each(|flags| *flags = with_priority(*flags));
        }
    }

    /// Gives codes to all that the threads have met, in an order that does not depend on them.
    pub fn learn<'c>(&mut self, caches: impl Iterator<Item = &'c mut Cache>, search: &mut Search) -> Result<(), Stop> {
        let novelties = caches.flat_map(|cache| cache.table.take_novelties());
        novelties.sorted_unstable().try_for_each(|novelty| self.codes.admit(novelty, search))
    }

    pub fn has_fault(&self, layout: &Layout, row: &[u64]) -> bool {
        let mut flags = 0;
        let (state, mut report) = (self.unpack(layout, row), |outcome: Outcome| flags |= Effect::of(outcome).flags);
        self.run(&state, &mut Workspace::default()).all(&[], &[], &mut report);
        with_priority(flags) & FAULT != 0
    }

    pub fn unpack<'u>(&'u self, layout: &'u Layout, row: &'u [u64]) -> impl State {
        Unpacked { codes: &self.codes, layout, row, is_known: |_| true }
    }

    fn run<'r>(&'r self, state: &'r dyn State, workspace: &'r mut Workspace) -> Run<'r> {
        let mut run = Run::new(self.model, state, workspace);
        run.blurs = self.blurs;
        run
    }
}
