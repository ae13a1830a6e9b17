//! The words of the [`protocol`](super::protocol), and what else it takes to make the runtime from its templates.
//!
//! `build.rs` includes this file to compile the runtime ahead, so it uses nothing else of bimap's.

use std::fmt::Debug;

use minijinja::{Value, context};

/// How all C is compiled: with fixed addresses, and with no call to a library that is not there.
pub const PLAIN: &[&str] =
    &["-O0", "-w", "-fno-pic", "-fno-builtin", "-fno-stack-protector", "-fno-omit-frame-pointer"];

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
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        Put,
        Get,
        /// Empties a queue, or initialises one.
        Purge,
        Count,
        Room,
        StartThread,
        StartScheduler,
        JoinThread,
        EndThread,
        CurrentThread,
        GiveNotice,
        TakeNotice,
        Malloc,
        Calloc,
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

/// The view of `templates/native/runtime.c`.
pub fn view() -> Value {
    fn names(prefix: &str, all: &[impl Debug]) -> Value {
        Value::from(vec![Value::from(prefix), all.iter().map(|it| format!("{it:?}")).collect()])
    }
    let enums = vec![
        names("Item", Item::ALL),
        names("Op", Op::ALL),
        names("Cell", CellKind::ALL),
        names("Value", ValueKind::ALL),
        names("Outcome", Outcome::ALL),
        names("Fault", Fault::ALL),
        names("Home", Home::ALL),
        names("Does", Does::ALL),
    ];
    context! {
        enums,
        max_threads => MAX_THREADS,
        max_objects => MAX_OBJECTS,
        buffer_bytes => BUFFER_BYTES,
        refused => REFUSED,
    }
}
