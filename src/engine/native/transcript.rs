//! What the spec says of one run, in the terms in which the C is held to it.

use std::sync::Arc;

use super::protocol::{Fault, Op, Value};
use crate::spec::{Actor, CaseId, Cell, FunctionId, Name, Run, Source, interpret::Object};

pub struct Transcript {
    /// The moves that were played, with every choice that they made.
    pub run: Run,
    pub entries: Vec<Entry>,
    /// As the run left them.
    pub objects: Vec<Arc<Object>>,
    /// The cases taken, each with the number of entries up to its end.
    pub cases: Vec<(CaseId, usize)>,
    pub ending: Ending,
    /// About how many steps of a small program the run took as long as.
    pub cost: usize,
    /// How many steps were leapt over.
    pub leapt: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The run's moves are over, or it stopped as the spec says that it may.
    Whole,
    /// The rest cannot be played, and why.
    Cut(String),
    /// No case of the step on this line applies.
    Unsaid(FunctionId, Source),
}

pub struct Entry {
    pub actor: Actor,
    /// The position of its move in the run.
    pub turn: usize,
    pub function: FunctionId,
    pub source: Source,
    /// No other thread exists, and no client can call.
    pub alone: bool,
    pub deed: Deed,
}

/// An object, and a cell of it.
pub type CellId = (usize, usize);

pub enum Deed {
    /// With the cells of each argument, in the C's order. They are unset until the client has worked them out.
    Call(Vec<Vec<Part>>),
    Read {
        cell: CellId,
        /// No lock protects it.
        listed: bool,
    },
    Write(CellId, Value),
    /// An outside function has just stored it.
    Overwritten(CellId, Value),
    /// A client stores it, before its call.
    Give(CellId, Value),
    /// A block or a boxed local as it starts, with the name of the spec's local that points to it.
    Make(usize, Arc<Object>, Name),
    End(usize),
    /// See [`super::protocol::Item::Stopping`].
    Stopping,
    /// See [`super::protocol::Item::Doubt`].
    Doubt,
    /// The C is to be stopped at the end of this move, even if its thread moves next. It may read an atomic more often
    /// than the spec does, which must not be taken for the reads of a later move.
    Pause,
    Operate(Act),
}

pub enum Act {
    /// One of the four ways to lock. The mutex is not taken by a try that fails, nor by a thread left waiting.
    Acquire {
        op: Op,
        mutex: CellId,
        taken: bool,
    },
    Wait {
        cond: CellId,
        mutex: CellId,
    },
    /// It is passed, unless the thread is left waiting.
    Await {
        passed: bool,
    },
    /// `Unlock`, `Signal`, `Broadcast` or `Destroy`.
    On(Op, CellId),
    /// A task's first step.
    AwaitScheduler,
    Spawn {
        function: FunctionId,
        arguments: Vec<Value>,
        /// A variable defines it, and no call starts it.
        is_static: bool,
        handle: u32,
    },
    Join(u32),
    Allocate(usize),
    Free(usize),
    Fail(Name),
    TimeOut,
    /// One call of an outside function is an act for each thing that it overwrites, then one for its result.
    Outside(Name, Output),
    Return(Vec<Part>),
    /// `Exit` or `Assert`.
    Stop(Op),
    Fault(Fault),
}

pub enum Output {
    Shared(Vec<(CellId, Value)>),
    /// Cells of a local that is not boxed.
    Local {
        name: Name,
        size: u64,
        parts: Vec<Part>,
    },
    Result(Vec<Part>),
}

/// One cell of a local or of a function's result.
pub struct Part {
    pub cell: Cell,
    pub value: Value,
}

impl Act {
    pub fn op(&self) -> Op {
        match self {
            Self::Acquire { op, .. } | Self::On(op, _) | Self::Stop(op) => *op,
            Self::Wait { .. } => Op::Wait,
            Self::Await { .. } | Self::AwaitScheduler => Op::Await,
            Self::TimeOut => Op::TimeOut,
            Self::Fault(_) => Op::Fault,
            Self::Spawn { .. } => Op::Spawn,
            Self::Join(_) => Op::Join,
            Self::Allocate(_) => Op::Allocate,
            Self::Free(_) => Op::Free,
            Self::Fail(_) => Op::Fail,
            Self::Outside(..) => Op::Call,
            Self::Return(_) => Op::Return,
        }
    }
}

impl Transcript {
    /// The run-time error that the C is to show at the end, unless that is a failing assert.
    pub fn fault(&self) -> Option<&Entry> {
        self.entries.last().filter(|entry| matches!(entry.deed, Deed::Operate(Act::Fault(_))))
    }

    pub fn address(&self, (object, cell): CellId) -> Value {
        Value::Pointer { object, offset: self.objects[object].cells[cell].offset as i64 }
    }
}
