//! What bimap and the runtime in `templates/native/` say to each other: rows of 64-bit words.
//!
//! A script is the address and size of the program's writable data, an `Object` for each global, and
//! then the runs. The runtime answers each run with a [`Report`], and exits after one that differs.

use crate::spec::{Type, arithmetic::pointer, interpret};

/// Threads that the C starts take the first half, by handle, and clients the second.
pub const MAX_THREADS: u32 = 256;
pub const MAX_OBJECTS: usize = 1 << 20;
/// The room for the arguments of one call, and for its result.
pub const BUFFER_BYTES: u64 = 1 << 16;
/// The runtime's exit status when the system denies it memory or its system call filter.
pub const REFUSED: i32 = 3;

/// An enum that the runtime declares too, with the same names in the same order.
macro_rules! shared_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

shared_enum! {
    /// The first word of each item of a script. `script.h` has the layout of the rest.
    Item {
        /// Followed by the position of the next run, and how many basic blocks more than usual a stretch may take.
        Run,
        /// Followed by the thread that moves.
        Turn,
        /// A global, a block or a local whose address is taken. They are numbered as the interpreter does.
        Object,
        /// The end of an object's life.
        Drop,
        /// A client starts a call.
        Call,
        /// Whether the thread needs no locks from here on.
        Alone,
        /// An unprotected read, which the C must make, and whether it may have no hook.
        Read,
        Write,
        /// The client stores a value in memory of its own.
        Give,
        /// The local that the next outside call overwrites: its size, and where those of its name are.
        Target,
        /// An operation, which ends a stretch.
        Expect,
        /// The C may do anything on its way to the exit or the run-time error that comes next.
        Stopping,
        /// From here on the two sides may differ although the spec is right.
        Doubt,
        End,
    }
}

shared_enum! {
    /// What the C must do in exactly the spec's order.
    Op {
        Lock,
        TryLock,
        ReadLock,
        TryReadLock,
        Unlock,
        Wait,
        /// On a semaphore, a barrier or the like.
        Await,
        TimeOut,
        Signal,
        Broadcast,
        Destroy,
        Spawn,
        Join,
        Allocate,
        Free,
        /// An allocation or a thread's start that fails.
        Fail,
        /// Of a function with no body.
        Call,
        Return,
        Exit,
        Assert,
        /// Any other run-time error.
        Fault,
    }
}

shared_enum! {
    /// What the stub of a profile's function does.
    Does {
        /// Nothing, where the spec may do more.
        Unknown,
        /// Whatever the spec does next to the lock or the counter that it is given.
        Synchronise,
        Wait,
        /// Makes an RTOS's mutex or semaphore.
        Create,
        /// Stores seconds, and a fraction of one.
        ReadClock,
        Put, Get,
/// Empties a queue, or initialises one.
Purge, Count, Room, StartThread, StartScheduler, JoinThread, EndThread, CurrentThread, GiveNotice, TakeNotice,
Malloc, Calloc,
        Free,
        Assert,
        Exit,
    }
}

shared_enum! {
    Fault {
        Overflow,
        Division,
        Memory,
        Uninitialised,
        Lock,
    }
}

shared_enum! {
    /// How an object comes by its address.
    Home {
        /// A global has it from the start, if at all. A block gets it from the allocator.
        Given,
        Frame,
        /// The runtime makes room for it.
        Client,
    }
}

shared_enum! {
    CellKind {
        Plain,
        Lock,
        /// Of a semaphore or the like. Its accesses are paired, but the runtime keeps its value in a way of its own.
        Counter,
        /// Not looked at. Either the C has no such cell, or it is of a local that no other thread touches, whose
        /// accesses clang may leave without hooks.
        Private,
    }
}

shared_enum! {
    ValueKind {
        Unset,
        Number,
        NumberOrFunction,
        Pointer,
    }
}

shared_enum! {
    Outcome {
        Same,
        /// The same up to a point where the C cannot be stopped as the schedule asks.
        Abandoned,
        /// It differs, after something that the two sides may do in different ways.
        Doubted,
        OtherOperation,
        /// The right operation, with another second operand.
        OtherOperand,
        OtherResult,
        OtherValue,
        MissedRead,
        Uninitialised,
        HiddenInitialise,
        UnguardedRead,
        UnguardedWrite,
        HiddenWrite,
        /// To no live object of the spec's.
        StrayWrite,
        Crashed,
        Hung,
    }
}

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
