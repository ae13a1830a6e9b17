//! Steps and their cases: what a thread does between two points where others may run.

use std::fmt;

use super::{BuiltIn, Expr, ExprKind, FunctionId, Name, Place, Source, StepId, Type, UnaryOp};

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// Unique in its function. The first is `entry`.
    pub name: Name,
    pub source: Source,
    /// No other thread runs between the step before and this one. An inner step never blocks.
    pub inner: bool,
    /// Its accesses are atomic, with this order. In an unreduced spec, an atomic step that is `inner` goes on
    /// the atomic section that an empty atomic step began.
    pub atomic: Option<Ordering>,
    /// Done before the cases are looked at.
    pub operation: Option<Operation>,
    /// The first whose guard holds is taken. If none holds, the spec does not say what happens.
    pub cases: Vec<Case>,
}

/// C11's memory orders. Runs are sequentially consistent whatever the order: it only says what happens before what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Ordering {
    pub fn acquires(self) -> bool {
        !matches!(self, Self::Relaxed | Self::Release)
    }

    pub fn releases(self) -> bool {
        !matches!(self, Self::Relaxed | Self::Acquire)
    }
}

/// What cannot be said as a function of the state. A result goes `into` a local.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Blocks until the mutex is free. After [`EffectKind::Sleep`], also until the thread is woken.
    Acquire(Place),
    /// Takes it as a read lock: blocks only while it is held exclusively.
    AcquireShared(Place),
    /// Sets a `Bool` to whether it took the mutex.
    TryAcquire { mutex: Place, shared: bool, into: Place },
    /// Blocks until the condition holds. Semaphores and barriers are made of this, in atomic steps.
    Await(Expr),
    /// Gives each cell of `into` any value. This alone may be a shared place.
    Choose { into: Place, choice: Choice },
    /// Starts a thread, with one argument for each of its function's parameters. Handles count up from 1.
    Spawn { function: FunctionId, arguments: Vec<Expr>, into: Place },
    /// Blocks until that thread has ended, and gives its result.
    Join { thread: Expr, into: Option<Place> },
    /// Runs the function from its entry, with one argument for each cell of its parameters.
    Call { function: FunctionId, arguments: Vec<Expr>, into: Option<Place> },
    /// Makes an object of `count` elements. It does not fail: that is a `Choose` before it.
    Allocate { element: Type, count: Expr, zeroed: bool, lifetime: Lifetime, into: Place },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// What a function with no body returns or stores.
    Outside(Name),
    /// Whether that function (`malloc`, `pthread_create`) fails: a `Bool`.
    Failure(Name),
    /// Whether operands whose order C leaves open run in the other order than clang's: a `Bool`.
    Order,
    /// What the client passes as this parameter: whether it is NULL, or what it points to.
    Argument(Name),
}

impl Choice {
    /// Whether it is a weak compare-and-swap failing for no reason, which it cannot do for ever.
    pub fn is_spurious_failure(&self) -> bool {
        matches!(self, Self::Failure(name) if name.contains("compare_exchange"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lifetime {
    /// Until it is freed.
    Heap,
    /// A local whose address is taken: until its scope ends.
    Stack,
    /// A client's own memory: for as long as anything points to it. It never leaks, and may not be freed.
    Caller,
}

/// Every expression and place in a case reads the state that the step's operation left. Then the
/// updates are stored, in order, and then the effects are done, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub source: Source,
    pub guard: Expr,
    /// Reads that no lock protects. They are listed because they matter even if the value does not.
    pub reads: Vec<Access>,
    pub updates: Vec<Update>,
    pub effects: Vec<Effect>,
    pub exit: Exit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub place: Place,
    pub source: Source,
}

/// Stores in one cell. A place outside every object takes nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub place: Place,
    pub value: Expr,
    pub source: Source,
}

impl Update {
    /// Whether it is `x = is_set(x) ? x : v`, which settles what an unset cell has held all along. That counts as a
    /// read of the cell, and not as a write.
    pub fn only_settles(&self) -> bool {
        let ExprKind::Select(condition, kept, _) = self.value.kind() else { return false };
        kept.as_read() == Some(&self.place)
            && matches!(condition.kind(), ExprKind::Unary(UnaryOp::IsSet, it) if it == kept)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub kind: EffectKind,
    pub source: Source,
}

/// Each fails by itself, as `lock-misuse` or `memory`, where POSIX or C does not allow it.
#[derive(Clone, Debug, PartialEq)]
pub enum EffectKind {
    Release(Place),
    /// Of a mutex or a condition variable.
    Initialise(Place),
    Destroy(Place),
    /// Releases the mutex and waits. The case leads to a step that acquires the mutex again.
    /// A `timed` wait ends by itself if nothing wakes it.
    Sleep {
        cond: Place,
        mutex: Place,
        timed: bool,
    },
    Signal(Place),
    Broadcast(Place),
    /// Ends the object that the pointer starts, which must have that lifetime. NULL is ignored.
    Free(Expr, Lifetime),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Goto(StepId),
    /// With whatever the `result` local holds.
    Return,
    /// The thread ends however deep its calls are, with its current function's result.
    EndThread,
    /// The process ends, with no fault.
    EndProcess,
    /// An assumption rules this run out.
    Discard,
    /// A run-time error, which stops the run.
    Fail(BuiltIn, String),
    /// C that is not modelled. Nothing is known of the run from here on.
    Unsupported(Unmodelled),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unmodelled {
    pub reason: String,
    /// What the user can do about it, if that is more than leaving the code out.
    pub advice: Option<String>,
}

impl Exit {
    /// The call may end in another way than by returning, or by a run-time error.
    pub fn leaves_early(&self) -> bool {
        matches!(self, Self::EndThread | Self::EndProcess | Self::Discard)
    }
}

impl Unmodelled {
    pub fn advising(reason: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { reason: reason.into(), advice: Some(advice.into()) }
    }
}

impl<T: Into<String>> From<T> for Unmodelled {
    fn from(reason: T) -> Self {
        Self { reason: reason.into(), advice: None }
    }
}

impl fmt::Display for Unmodelled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.reason)?;
        self.advice.iter().try_for_each(|advice| write!(f, "; {advice}"))
    }
}

impl Step {
    /// A plain step at which others may run.
    pub fn new(name: Name, source: Source, operation: Option<Operation>, cases: Vec<Case>) -> Self {
        Self { name, source, inner: false, atomic: None, operation, cases }
    }

    pub fn successors(&self) -> impl Iterator<Item = StepId> {
        self.cases.iter().filter_map(Case::next)
    }

    pub fn may_block(&self) -> bool {
        self.operation.as_ref().is_some_and(Operation::may_block)
    }

    pub fn callee(&self) -> Option<FunctionId> {
        match self.operation {
            Some(Operation::Call { function, .. }) => Some(function),
            _ => None,
        }
    }

    pub fn map(&self, rewriter: &mut impl Rewriter) -> Self {
        let operation = self.operation.as_ref().map(|operation| operation.map(rewriter));
        let cases = self.cases.iter().map(|case| case.map(rewriter)).collect();
        Self {
            name: self.name.clone(),
            source: self.source.clone(),
            inner: self.inner,
            atomic: self.atomic,
            operation,
            cases,
        }
    }

    /// Every outermost expression, those that pick its places included.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.operation.iter().flat_map(Operation::expressions).chain(self.cases.iter().flat_map(Case::expressions))
    }
}

impl Operation {
    pub fn may_block(&self) -> bool {
        matches!(self, Self::Acquire(_) | Self::AcquireShared(_) | Self::Await(_) | Self::Join { .. })
    }

    /// Whether it takes its mutex as a read lock.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::AcquireShared(_) | Self::TryAcquire { shared: true, .. })
    }

    pub fn target(&self) -> Option<&Place> {
        match self {
            Self::Acquire(_) | Self::AcquireShared(_) | Self::Await(_) => None,
            Self::Join { into, .. } | Self::Call { into, .. } => into.as_ref(),
            Self::TryAcquire { into, .. }
            | Self::Choose { into, .. }
            | Self::Spawn { into, .. }
            | Self::Allocate { into, .. } => Some(into),
        }
    }

    pub fn mutex(&self) -> Option<&Place> {
        match self {
            Self::Acquire(mutex) | Self::AcquireShared(mutex) | Self::TryAcquire { mutex, .. } => Some(mutex),
            _ => None,
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let operands = match self {
            Self::Spawn { arguments, .. } | Self::Call { arguments, .. } => arguments.as_slice(),
            Self::Await(operand) | Self::Join { thread: operand, .. } | Self::Allocate { count: operand, .. } => {
                std::slice::from_ref(operand)
            }
            _ => &[],
        };
        operands.iter().chain(self.mutex().into_iter().chain(self.target()).flat_map(Place::operands))
    }

    pub fn map(&self, rewriter: &mut impl Rewriter) -> Self {
        let mut mapped = self.clone();
        match &mut mapped {
            Self::Acquire(mutex) | Self::AcquireShared(mutex) | Self::TryAcquire { mutex, .. } => {
                *mutex = rewriter.place(mutex)
            }
            Self::Spawn { arguments, .. } | Self::Call { arguments, .. } => {
                arguments.iter_mut().for_each(|argument| *argument = rewriter.expr(argument));
            }
            Self::Await(operand) | Self::Join { thread: operand, .. } | Self::Allocate { count: operand, .. } => {
                *operand = rewriter.expr(operand)
            }
            Self::Choose { .. } => {}
        }
        match &mut mapped {
            Self::Acquire(_) | Self::AcquireShared(_) | Self::Await(_) => {}
            Self::Join { into: None, .. } | Self::Call { into: None, .. } => {}
            Self::Join { into: Some(into), .. }
            | Self::Call { into: Some(into), .. }
            | Self::TryAcquire { into, .. }
            | Self::Choose { into, .. }
            | Self::Spawn { into, .. }
            | Self::Allocate { into, .. } => *into = rewriter.place(into),
        }
        mapped
    }
}

/// Replaces the outermost expressions and places of a case or an operation.
pub trait Rewriter {
    fn expr(&mut self, expr: &Expr) -> Expr;

    fn place(&mut self, place: &Place) -> Place {
        super::fold::place(place.map(&mut |operand| self.expr(operand)))
    }
}

impl<F: FnMut(&Expr) -> Expr> Rewriter for F {
    fn expr(&mut self, expr: &Expr) -> Expr {
        self(expr)
    }
}

impl Case {
    /// A case that always applies and only leaves.
    pub fn new(source: Source, exit: Exit) -> Self {
        Self { source, guard: Expr::bool(true), reads: Vec::new(), updates: Vec::new(), effects: Vec::new(), exit }
    }

    /// Whether it reads, probes or stores in memory that another thread might reach.
    pub fn touches_memory(&self) -> bool {
        let is_shared = |part: &Expr| match part.kind() {
            ExprKind::Read(place) => place.is_shared(),
            other => matches!(other, ExprKind::Held(_) | ExprKind::Unary(UnaryOp::IsValid | UnaryOp::IsCell, _)),
        };
        !self.reads.is_empty()
            || self.updates.iter().any(|update| update.place.is_shared())
            || self.expressions().any(|expr| expr.any(&is_shared))
    }

    /// The lines that it stands for.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let accesses = self.reads.iter().map(|it| &it.source).chain(self.updates.iter().map(|it| &it.source));
        accesses.chain(self.effects.iter().map(|it| &it.source)).chain([&self.source])
    }

    pub fn touches_shared(&self) -> bool {
        !self.effects.is_empty() || self.touches_memory()
    }

    pub fn next(&self) -> Option<StepId> {
        match self.exit {
            Exit::Goto(next) => Some(next),
            _ => None,
        }
    }

    /// Every outermost expression, those that pick its places included.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.guard)
            .chain(self.reads.iter().flat_map(|read| read.place.operands()))
            .chain(self.updates.iter().flat_map(|update| update.place.operands().chain([&update.value])))
            .chain(self.effects.iter().flat_map(|effect| effect.kind.expressions()))
    }

    pub fn map(&self, rewriter: &mut impl Rewriter) -> Self {
        let mut mapped = self.clone();
        mapped.guard = rewriter.expr(&self.guard);
        for read in &mut mapped.reads {
            read.place = rewriter.place(&read.place);
        }
        for update in &mut mapped.updates {
            (update.place, update.value) = (rewriter.place(&update.place), rewriter.expr(&update.value));
        }
        for effect in &mut mapped.effects {
            effect.kind = effect.kind.map(rewriter);
        }
        mapped
    }
}

impl EffectKind {
    /// The mutex that it lets go of.
    pub fn released(&self) -> Option<&Place> {
        match self {
            Self::Release(mutex) | Self::Sleep { mutex, .. } => Some(mutex),
            _ => None,
        }
    }

    /// The mutexes and condition variables that it acts on.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let places = match self {
            Self::Release(it) | Self::Initialise(it) | Self::Destroy(it) | Self::Signal(it) | Self::Broadcast(it) => {
                [Some(it), None]
            }
            Self::Sleep { cond, mutex, .. } => [Some(cond), Some(mutex)],
            Self::Free(..) => [None, None],
        };
        places.into_iter().flatten()
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let pointer = match self {
            Self::Free(pointer, _) => Some(pointer),
            _ => None,
        };
        self.places().flat_map(Place::operands).chain(pointer)
    }

    pub fn map(&self, rewriter: &mut impl Rewriter) -> Self {
        match self {
            Self::Release(it) => Self::Release(rewriter.place(it)),
            Self::Initialise(it) => Self::Initialise(rewriter.place(it)),
            Self::Destroy(it) => Self::Destroy(rewriter.place(it)),
            Self::Signal(it) => Self::Signal(rewriter.place(it)),
            Self::Broadcast(it) => Self::Broadcast(rewriter.place(it)),
            Self::Sleep { cond, mutex, timed } => {
                Self::Sleep { cond: rewriter.place(cond), mutex: rewriter.place(mutex), timed: *timed }
            }
            Self::Free(pointer, lifetime) => Self::Free(rewriter.expr(pointer), *lifetime),
        }
    }
}

impl Exit {
    /// Whether the whole run stops here.
    pub fn stops_run(&self) -> bool {
        !matches!(self, Self::Goto(_) | Self::Return | Self::EndThread)
    }
}
