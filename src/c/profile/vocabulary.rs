//! What a profile can say of a function or a type. `docs/profiles.md` explains each word.

use std::num::NonZeroU8;

use serde::Deserialize;

/// Of an argument, from 1.
pub type Position = NonZeroU8;

/// What one function does.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    /// The name of the profile that has it, or of that profile's file.
    #[serde(skip)]
    pub profile: String,
    pub does: Meaning,
    /// What it acts on. The first argument, unless this or `global` says otherwise.
    pub object: Option<Position>,
    /// The name of a mutex that is in no argument.
    pub global: Option<String>,
    /// The object is one that `create-mutex` or `create-semaphore` returned.
    pub handle: bool,
    pub mutex: Option<Position>,
    pub attributes: Option<Position>,
    pub value: Option<Position>,
    pub limit: Option<Position>,
    /// It waits for ever only if this has every bit set.
    pub timeout: Option<Position>,
    pub start: Option<Position>,
    pub argument: Option<Position>,
    /// How many more arguments a thread gets, from those after `argument`.
    pub more_arguments: u8,
    /// It returns the thread's handle, and does not store it.
    pub returns_handle: bool,
    /// A pointer to what goes into or comes out of a queue, or is output.
    pub item: Option<Position>,
    /// As `printf` has, with its arguments after it.
    pub format: Option<Position>,
    /// The format is followed by a `va_list` of its arguments.
    pub takes_list: bool,
    /// A `FILE *`, which must be open.
    pub stream: Option<Position>,
    /// It returns a new stream, or NULL.
    pub opens: bool,
    /// It ends its stream.
    pub closes: bool,
    /// Its stream or its item may be NULL.
    pub allows_null: bool,
    /// Of each item, in bytes.
    pub size: Option<Position>,
    pub manner: Manner,
    /// A pointer that it stores through.
    pub result: Option<Position>,
    /// A call is modelled only if this is 0 or NULL.
    pub zero: Option<Position>,
    pub success: i32,
    pub failure: Option<i32>,
    /// Returned in place of `failure` if the timeout is 0.
    pub busy: Option<i32>,
    /// Returned by a mutex that checks for errors.
    pub misuse: Option<i32>,
    /// Returned to the last thread at a barrier.
    pub last: Option<i32>,
    /// Set on failure.
    pub errno: Option<i32>,
    pub most: Option<u64>,
    /// The values of `value` that ask for each kind of mutex.
    pub recursive: Vec<i32>,
    pub error_checking: Vec<i32>,
    /// Using what it returns is not modelled.
    pub unknown_result: bool,
    /// It installs a signal handler, which a whole program may count on.
    pub catches_signals: bool,
    /// Its section keeps out other tasks, but not interrupts.
    pub tasks_only: bool,
    /// It applies only if a system header declares the function.
    pub system_only: bool,
    /// It does not apply if the program defines the function.
    pub keeps_body: Option<bool>,
}

/// How a queue is used. The first three are in the order of the numbers that `value` may give them by.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Manner {
    #[default]
    Back,
    Front,
    Overwrite,
    Peek,
}

/// They are in groups, which the methods name by their ends.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    InitialiseLock,
    DestroyLock,
    Lock,
    TryLock,
    ReadLock,
    TryReadLock,
    Unlock,
    SetMutexKind,
    InitialiseCondition,
    DestroyCondition,
    Wait,
    TimedWait,
    Signal,
    Broadcast,
    InitialiseSemaphore,
    Take,
    TryTake,
    Give,
    Count,
    Room,
    InitialiseQueue,
    Put,
    Get,
    Purge,
    GiveNotice,
    TakeNotice,
    InitialiseBarrier,
    Arrive,
    /// Of a semaphore or a barrier.
    DestroyCounter,
    Once,
    CreateMutex,
    CreateSemaphore,
    Delete,
    StartThread,
    StartScheduler,
    JoinThread,
    Detach,
    /// On the attributes that a thread is started with.
    SetDetached,
    CurrentThread,
    CreateKey,
    DeleteKey,
    GetSpecific,
    SetSpecific,
    /// Of a handler that would run if the thread ended.
    PushCleanup,
    PopCleanup,
    EndThread,
    BeginAtomic,
    EndAtomic,
    /// These three are outside functions too. The second ends every section, unless it is given a saved value.
    MaskInterrupts,
    UnmaskInterrupts,
    RestoreInterrupts,
    /// Its own body runs, as an atomic section.
    AtomicFunction,
    /// One of the compiler's, whose name says what it does.
    AtomicBuiltIn,
    Assume,
    Assert,
    AssertionFailed,
    EndProcess,
    Alloca,
    Malloc,
    Calloc,
    Realloc,
    Free,
    Memset,
    Memcpy,
    Memmove,
    Memcmp,
    Strlen,
    Strcpy,
    Strcat,
    Strchr,
    Strrchr,
    Strspn,
    Strcspn,
    Strpbrk,
    Strstr,
    Memchr,
    Strcmp,
    Strdup,
    Errno,
    StartArguments,
    CopyArguments,
    Absolute,
    CountOnes,
    LeadingZeroes,
    TrailingZeroes,
    SwapBytes,
    NetworkOrder,
    Equal,
    /// Of two integers, as a floating-point number.
    Difference,
    /// Returns its first argument.
    Identity,
    /// Stores the wrapped result through its third argument, and returns whether it wrapped.
    CheckedAdd,
    CheckedSubtract,
    CheckedMultiply,
    AnyUpTo,
    ReadClock,
    Pipe,
    Close,
    Send,
    Receive,
    Format,
    /// Does nothing that can be seen, and succeeds.
    Nothing,
    /// Touches none of the program's state, and returns any value.
    Quiet,
    /// Returns any value, and may overwrite what its non-const pointer arguments point to.
    Outside,
    /// It has a real meaning, which bimap does not know.
    Unmodelled,
    /// `does` was left out, which is refused.
    #[default]
    #[serde(skip)]
    Missing,
}

/// A type that only its own functions touch.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "kebab-case")]
pub enum Primitive {
    /// It may be given a [`MutexKind`].
    Mutex,
    /// A spinlock or a read-write lock.
    Lock,
    RecursiveMutex,
    Condition,
    Semaphore,
    Barrier,
    Once,
    Attributes,
    Queue,
    Thread,
    /// A variable of this type starts a thread along with `main`.
    StaticThread,
    /// The program only has pointers to it.
    Opaque,
    /// What a `va_list` is made of.
    #[serde(skip)]
    Arguments,
}

/// As the `kind` of a mutex. A plain one has 0.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum MutexKind {
    Recursive = 1,
    ErrorChecking = 2,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Convention {
    AllocationSucceeds,
    LeaksAreAllowed,
    UnsetValuesAreArbitrary,
    ZeroedMutexesWork,
    ZeroedConditionsWork,
    AtomicsAreSequential,
    ThreadsOutliveMain,
    PrioritiesAreIgnored,
}

impl Entry {
    /// A key that its meaning needs, and that it lacks.
    pub(super) fn missing_key(&self) -> Option<&'static str> {
        use Meaning::*;
        let does = self.does;
        let may_fail =
            matches!(does, TryLock | TryReadLock | TimedWait | TryTake | Put | Get | StartThread | Pipe | Close);
        let keys = [
            ("does", does == Missing, false),
            ("failure", may_fail || self.timeout.is_some(), self.failure.is_some()),
            ("mutex", matches!(does, Wait | TimedWait), self.mutex.is_some()),
            ("item", matches!(does, Put | Get), self.item.is_some()),
            ("size", does == InitialiseQueue, self.size.is_some()),
            ("value", does == InitialiseSemaphore, self.value.is_some()),
            ("limit", matches!(does, InitialiseBarrier | InitialiseQueue | Send | Receive), self.limit.is_some()),
            ("start", matches!(does, Once | StartThread | CreateKey), self.start.is_some()),
            ("result", matches!(does, ReadClock | Receive | Format), self.result.is_some()),
            ("most", matches!(does, AnyUpTo | ReadClock), self.most.is_some()),
        ];
        keys.into_iter().find(|&(_, is_needed, is_given)| is_needed && !is_given).map(|(key, ..)| key)
    }
}

impl Meaning {
    /// Whether it acts on a lock, a counter or a thread.
    pub fn is_primitive(self) -> bool {
        self <= Self::EndThread
    }

    /// Whether it orders this thread against others.
    pub fn synchronises(self) -> bool {
        self <= Self::AtomicBuiltIn && self != Self::CurrentThread
    }

    /// Whether it may read or store through its pointer arguments, or end what they point to.
    pub fn uses_pointers(self) -> bool {
        use Meaning::*;
        (Realloc..=Strdup).contains(&self)
            || (CheckedAdd..=Format).contains(&self)
            || matches!(self, StartThread | JoinThread | CreateKey | Put | Get | Count | AtomicBuiltIn | Outside)
            || self.is_mask()
    }

    pub fn may_set_any_errno(self) -> bool {
        (Self::Pipe..=Self::Receive).contains(&self) || matches!(self, Self::Quiet | Self::Outside)
    }

    pub fn is_mask(self) -> bool {
        (Self::MaskInterrupts..=Self::RestoreInterrupts).contains(&self)
    }

    pub fn allocates(self) -> bool {
        use Meaning::*;
        matches!(self, Alloca | Malloc | Calloc | Realloc | Strdup | CreateMutex | CreateSemaphore)
    }
}
