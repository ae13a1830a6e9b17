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
/// A thread has locked a mutex that it holds, which is a deadlock as well as a misuse.
pub const RELOCKED: Symbol = Symbol("RUN_RELOCKED", -1);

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

pub const AWAITED: Control = control("awaited", "which mutex, or which thread, each thread last came to");

/// A mutex that is held has the number of its holder.
pub const FREE: Symbol = Symbol("LOCK_FREE", -1);
pub const UNINITIALISED: Symbol = Symbol("LOCK_UNINITIALISED", -2);
pub const DESTROYED: Symbol = Symbol("LOCK_DESTROYED", -3);
/// It is above the number of every thread.
pub const READ_LOCKED: Symbol = Symbol("LOCK_READ", 100);

pub const LOCKS: Control = control("locks", "how many mutexes each thread holds and must release before it returns");
pub const LOANS: Control = control("loans", "how many mutexes each thread holds and may keep between calls");
pub const CALLS: Control = control("calls", "how many calls each client has made");
pub const SPAWNED: Control = control("spawned", "how many threads the C has started");
pub const JOINED: Control = control("joined", "1 for each thread that has been joined");
pub const EXIT_VALUE: Control = control("exit_value", "what each thread that has ended left for its joiner");
pub const EXIT_VALUE_SET: Control = control("exit_value_set", "1 if that value is set");
pub const SHOWN: Control = control("shown", "1, or 0 for one client whose events do not show outside values");
pub const MASKING: Control = control("masking", "1 for each thread that has interrupts masked");

pub const ASLEEP: Control = control("asleep", "the condition variable that each thread sleeps on, or 0");
pub const TIMED: Control = control("has_timer", "1 for each thread whose wait ends by itself");
pub const SIGNALLED: Control = control("signalled", "the condition variable of each signal that is not yet delivered");
pub const SIGNALLER: Control = control("signaller", "the thread that sent each of those");
pub const RIVALS: Control = control("rivals", "how many sleepers the signal must choose from");
pub const SPURIOUS: Control = control("spurious", "whether a wait may end with no signal");
pub const ALWAYS: Symbol = Symbol("SPURIOUS_ALWAYS", 0);
pub const FOR_NOW: Symbol = Symbol("SPURIOUS_FOR_NOW", 1);
pub const NO_MORE: Symbol = Symbol("SPURIOUS_NO_MORE", 2);
pub const RETESTING: Control = control("retesting", "the condition variable of the sleeper that tests again, or 0");
pub const LOST_WAKEUP: Control = control("lost_wakeup", "1 if that sleeper did not go back to sleep");

pub const BLOCKS: Control = control("blocks", "the state of each block of each pool, in order of address");
pub const UNUSED: Symbol = Symbol("BLOCK_UNUSED", 0);
pub const FREED: Symbol = Symbol("BLOCK_FREED", 1);
pub const LIVE: Symbol = Symbol("BLOCK_LIVE", 2);
/// Live, and a client has been handed its address.
pub const KEPT: Symbol = Symbol("BLOCK_KEPT", 3);
pub const SIZES: Control = control("sizes", "the bytes in each block whose length varies");
pub const UNSWEPT: Control = control("unswept", "1 if a block may have lost its last pointer");
pub const MARKS: Control = control("marks", "how far the sweep has got with each block");
pub const LEAKED: Control = control("leaked", "1 once a block was lost without being freed");

pub const WATCHED: Control = control("watched", "the number of the cell that is watched for a data race, or 0");
pub const WATCH: Control = control("watch", "the access to that cell that is awaited, or that has been seen");
pub const OFF: Symbol = Symbol("WATCH_OFF", 0);
pub const READY: Symbol = Symbol("WATCH_READY", 1);
pub const FOR_READ: Symbol = Symbol("WATCH_FOR_READ", 2);
pub const FOR_WRITE: Symbol = Symbol("WATCH_FOR_WRITE", 3);
pub const SAW_READ: Symbol = Symbol("WATCH_SAW_READ", 4);
pub const SAW_WRITE: Symbol = Symbol("WATCH_SAW_WRITE", 5);
pub const SAW_ATOMIC: Control = control("saw_atomic", "1 if the access that was seen was atomic");
pub const SAW_LEVEL: Control = control("saw_level", "the rank of the priority that it was made at, or 0");
pub const ORDERED: Control = control("ordered", "1 for each thread that the watched access happens before");
pub const LOADED: Control = control("loaded", "1 for each thread that an acquire fence would order after it");
pub const FENCED: Control = control("fenced", "1 for each thread whose last release fence was ordered after it");
pub const STARTS_AFTER: Control = control("starts_after", "1 for each handler whose next start is ordered after it");
pub const ENDED_AFTER: Control = control("ended_after", "1 for each handler whose last end was ordered after it");
pub const RACED: Control = control("raced", "1 once a conflicting access was not ordered after it");

pub const JUDGED: Symbol = Symbol("STAGE_JUDGED", 1);
pub const UPDATING: Symbol = Symbol("STAGE_UPDATING", 2);
pub const FAIR: Control = control("fair", "1 if only fair runs are to go on for ever");
pub const RETIRED: Control = control("retired", "1 for each thread that must never be able to move again");
pub const AUDITED: Control = control("audited", "1 if no such thread can move in this state");
pub const MOVED: Control = control("moved", "1 for each thread that has moved in this lap");
pub const LAP: Control = control("lap", "it flips as each lap ends, so it keeps flipping in just the fair runs");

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
