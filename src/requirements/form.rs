//! What a sentence says, in any language, before its names are looked up.

use crate::spec::{BinaryOp, BuiltIn};

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A rule about states or, if `holds` reads the state before, about changes.
    Always {
        once: Option<Formula>,
        during: Option<Formula>,
        holds: Formula,
    },
    /// Each call meets the first branch whose condition holds. There are several after *Otherwise*.
    Call {
        function: Term,
        branches: Vec<Branch>,
    },
    /// The formula says that some state is unchanged, and holds of each change that other functions make.
    OnlyChanges {
        functions: Vec<Term>,
        unchanged: Formula,
    },
    NeverBlocks(Term),
    Possible(Formula),
    BuiltIn(BuiltIn),
    /// Something that is taken for granted about each of these functions.
    Assume(Vec<Term>, Assumed),
    /// Calls are never concurrent.
    Serial,
    AllocationSucceeds,
    /// Each read and each write of these is atomic.
    Atomic(Vec<Term>),
    /// Whether interrupts are masked as `main` starts.
    StartsMasked(bool),
    /// How many pointers of each type clients keep between calls.
    Keeps(Formula),
    /// A rule with no condition applies only where no error occurs, and no other rule's condition holds.
    ErrorsFirst,
    /// A callback makes at most one call.
    CallsBackOnce,
    /// All clients share the object of this name.
    Shares(Term),
    /// What clients pass as a parameter: of that function, or else of each that has it.
    Passes {
        function: Option<Term>,
        parameter: Term,
        passed: Passed,
    },
    Informal,
    /// Why it was not understood.
    Unread(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub when: Option<Formula>,
    pub ensures: Formula,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Assumed {
    /// One of them is called once, first. Clients start only if the formula holds of its result.
    First(Option<Formula>),
    /// One of them is called once, last.
    Last,
    /// Clients start only if this holds of the initialiser's result.
    Succeeds(Formula),
    Requires(Formula),
    NeverCalled,
    CalledAnyTime,
    ReturnsAnything,
    /// This holds of an outside function's result.
    Returns(Formula),
    /// No more calls of them than this are in progress at once.
    AtMost(Formula),
    /// They are interrupt handlers.
    Handles {
        priority: Option<Formula>,
        enabled: Option<Formula>,
    },
    Masks(Masking),
    /// They are outside functions, which may call these.
    MayCall(Vec<Term>),
}

/// What a function does to interrupts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Masking {
    Masks,
    Unmasks,
    Restores,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Passed {
    Elements(Formula),
    Bytes(Formula),
    /// A string of at most so many characters.
    Text(Formula),
    Opaque,
    MayBeNull,
    Null,
    /// It is a link, and points to the struct that it is in.
    Itself,
    /// It comes from an earlier call: one that was passed it if it is lent, or else one that handed it out.
    Kept {
        is_lent: bool,
        is_given_back: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Term(Term),
    /// A term that is joined to a comparison in words. Unless it is plainly a condition, it might be
    /// one more operand of that comparison: "`x` is `A` or `B`".
    Clause(Term),
    /// What a response stores to. Its indexes read the state before the call.
    Target(Term),
    /// Each cell of it has the value that it had before.
    Unchanged(Term),
    Result,
    /// An outside call has failed during the call.
    AnyError,
    /// The call waits on no condition or semaphore.
    NeverBlocks,
    /// Reads the state before the call or the change.
    Before(Box<Formula>),
    Not(Box<Formula>),
    Binary(BinaryOp, Box<Formula>, Box<Formula>),
    /// The words have two readings, for this reason.
    Ambiguous(&'static str),
}

/// A C expression, as text.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub text: String,
    pub line: u32,
    /// It was in backticks, so it is meant as C. Any other word may be mere prose.
    pub quoted: bool,
}

impl Form {
    pub fn is_assumption(&self) -> bool {
        matches!(
            self,
            Self::Assume(..)
                | Self::Serial
                | Self::AllocationSucceeds
                | Self::Shares(_)
                | Self::Passes { .. }
                | Self::Atomic(_)
                | Self::Keeps(_)
                | Self::CallsBackOnce
                | Self::ErrorsFirst
                | Self::StartsMasked(_)
        )
    }

    /// Its functions and its expressions, in order.
    pub fn terms(&self) -> Vec<&Term> {
        let (functions, formulas): (&[Term], Vec<&Formula>) = match self {
            Self::Always { once, during, holds } => (&[], once.iter().chain(during).chain([holds]).collect()),
            Self::Call { function, branches } => {
                let formulas = branches.iter().flat_map(|branch| branch.when.iter().chain([&branch.ensures]));
                (std::slice::from_ref(function), formulas.collect())
            }
            Self::Possible(condition) | Self::Keeps(condition) => (&[], vec![condition]),
            Self::Assume(
                functions,
                Assumed::First(Some(it))
                | Assumed::Succeeds(it)
                | Assumed::Requires(it)
                | Assumed::Returns(it)
                | Assumed::AtMost(it),
            ) => (functions, vec![it]),
            Self::Assume(functions, Assumed::Handles { priority, enabled }) => {
                (functions, priority.iter().chain(enabled).collect())
            }
            Self::Assume(callbacks, Assumed::MayCall(functions)) => return callbacks.iter().chain(functions).collect(),
            Self::Atomic(names) => (names, Vec::new()),
            Self::OnlyChanges { functions, unchanged } => (functions, vec![unchanged]),
            Self::Shares(name) | Self::NeverBlocks(name) => (std::slice::from_ref(name), Vec::new()),
            Self::Passes { function, parameter, passed } => {
                let size = match passed {
                    Passed::Elements(size) | Passed::Bytes(size) | Passed::Text(size) => size.terms(),
                    _ => Vec::new(),
                };
                return function.iter().chain([parameter]).chain(size).collect();
            }
            Self::Assume(functions, _) => (functions, Vec::new()),
            Self::BuiltIn(_)
            | Self::Serial
            | Self::AllocationSucceeds
            | Self::StartsMasked(_)
            | Self::CallsBackOnce
            | Self::ErrorsFirst
            | Self::Informal
            | Self::Unread(_) => (&[], Vec::new()),
        };
        functions.iter().chain(formulas.into_iter().flat_map(Formula::terms)).collect()
    }
}

impl Formula {
    fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Term(term) | Self::Clause(term) | Self::Target(term) | Self::Unchanged(term) => vec![term],
            Self::Before(inner) | Self::Not(inner) => inner.terms(),
            Self::Binary(_, left, right) => [left.terms(), right.terms()].concat(),
            Self::Result | Self::AnyError | Self::NeverBlocks | Self::Ambiguous(_) => Vec::new(),
        }
    }

    /// What is left of a list of responses without "never block", if anything, and whether that was in it.
    pub fn without_blocking(self) -> (Option<Self>, bool) {
        match self {
            Self::NeverBlocks => (None, true),
            Self::Binary(BinaryOp::And, left, right) => {
                let ((left, in_left), (right, in_right)) = (left.without_blocking(), right.without_blocking());
                (left.into_iter().chain(right).reduce(Self::and), in_left || in_right)
            }
            other => (Some(other), false),
        }
    }

    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        Self::Binary(op, Box::new(left), Box::new(right))
    }

    pub fn and(self, other: Self) -> Self {
        Self::binary(BinaryOp::And, self, other)
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn before(self) -> Self {
        Self::Before(Box::new(self))
    }

    /// `first op rest[0] op rest[1]`, and so on.
    pub fn chain(op: BinaryOp, first: Self, rest: impl IntoIterator<Item = Self>) -> Self {
        rest.into_iter().fold(first, |left, right| Self::binary(op, left, right))
    }
}
