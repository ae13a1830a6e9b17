//! The variables and constants that stand for the interpreter's own state: who may move, where each
//! thread is, and how the run ended.

use super::term::{Range, Slot, Term};
use crate::spec::BuiltIn;

/// A value with a name in the generated text.
#[derive(Clone, Copy, PartialEq)]
pub struct Symbol(pub &'static str, pub i128);

impl From<Symbol> for Term {
    fn from(Symbol(name, value): Symbol) -> Self {
        Term::constant(name, value)
    }
}

/// A scalar, or an array with a cell for each thread.
#[derive(Clone, Copy)]
pub struct Control {
    pub name: &'static str,
    pub note: &'static str,
}

impl Control {
    /// No count or code comes near this, and a sum of two of them still fits in a word.
    pub const RANGE: Range = Range::around_zero(1 << 24);

    pub fn slot(self) -> Slot {
        Slot::scalar(self.name)
    }

    pub fn read(self) -> Term {
        self.slot().read(Self::RANGE)
    }

    pub fn slot_of(self, thread: &Term) -> Slot {
        Slot::cell(self.name, thread)
    }

    pub fn read_of(self, thread: &Term) -> Term {
        self.slot_of(thread).read(Self::RANGE)
    }
}

const fn control(name: &'static str, note: &'static str) -> Control {
    Control { name, note }
}

pub const OUTCOME: Control = control("outcome", "why the run has stopped, if it has");
pub const GOING: Symbol = Symbol("RUN_GOING", 0);
pub const ENDED: Symbol = Symbol("RUN_ENDED", 1);
pub const OUT_OF_RANGE: Symbol = Symbol("RUN_OUT_OF_RANGE", 2);
pub const NOT_MODELLED: Symbol = Symbol("RUN_NOT_MODELLED", 3);

/// The outcome of a run that a run-time error stops.
pub fn fault(property: BuiltIn) -> Term {
    let name = format!("RUN_{}", property.id().to_uppercase().replace('-', "_"));
    Term::constant(&name, NOT_MODELLED.1 + 1 + property as i128)
}

pub const TURN: Control = control("turn", "the thread that is part-way through a step, so that no other may move");
pub const NOBODY: Symbol = Symbol("NOBODY", -1);

pub const PHASE: Control =
    control("phase", "before the clients or threads start, while they run, or in the destructor");
pub const STARTING: Symbol = Symbol("PHASE_STARTING", 0);
pub const RUNNING: Symbol = Symbol("PHASE_RUNNING", 1);
pub const ENDING: Symbol = Symbol("PHASE_ENDING", 2);

pub const PC: Control = control("pc", "the step that each thread is at");
pub const IDLE: Symbol = Symbol("IDLE", 0);

pub const AWAITED: Control = control("awaited", "which mutex of an array, or which thread, each thread last came to");

/// A mutex that is held has the number of its holder.
pub const FREE: Symbol = Symbol("LOCK_FREE", -1);
pub const UNINITIALISED: Symbol = Symbol("LOCK_UNINITIALISED", -2);
pub const DESTROYED: Symbol = Symbol("LOCK_DESTROYED", -3);

pub const LOCKS: Control = control("locks", "how many mutexes each thread holds and must release before it returns");
pub const LOANS: Control = control("loans", "how many mutexes each thread holds and may keep between calls");
pub const CALLS: Control = control("calls", "how many calls each client has made");
pub const SPAWNED: Control = control("spawned", "how many threads the C has started");
pub const JOINED: Control = control("joined", "1 for each thread that has been joined");
pub const EXIT_VALUE: Control = control("exit_value", "what each thread that has ended left for its joiner");
pub const EXIT_VALUE_SET: Control = control("exit_value_set", "1 if that value is set");
pub const SHOWN: Control = control("shown", "1, or 0 for one client whose events do not show outside values");

pub const WATCHED: Control = control("watched", "the number of the cell that is watched for a data race, or 0");
pub const WATCH: Control = control("watch", "the access to that cell that is awaited, or that has been seen");
pub const OFF: Symbol = Symbol("WATCH_OFF", 0);
pub const READY: Symbol = Symbol("WATCH_READY", 1);
pub const FOR_READ: Symbol = Symbol("WATCH_FOR_READ", 2);
pub const FOR_WRITE: Symbol = Symbol("WATCH_FOR_WRITE", 3);
pub const SAW_READ: Symbol = Symbol("WATCH_SAW_READ", 4);
pub const SAW_WRITE: Symbol = Symbol("WATCH_SAW_WRITE", 5);
pub const ORDERED: Control = control("ordered", "1 for each thread that the watched access happens before");
pub const RACED: Control = control("raced", "1 once a conflicting access was not ordered after it");

pub fn going() -> Term {
    OUTCOME.read().equals(GOING)
}

/// No thread is part-way through a step.
pub fn between_moves() -> Term {
    going().and(TURN.read().equals(NOBODY))
}

pub fn is_idle(thread: &Term) -> Term {
    PC.read_of(thread).equals(IDLE)
}
