//! What a sentence says, in any language, before its names are looked up.

use super::{Event, Formula, Term};
use crate::spec::{
    BuiltIn, Watch,
    plant::{self, Plant},
    temporal::Temporal,
};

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
        /// It starts with an *Otherwise* that is about the items before it.
        is_otherwise: bool,
    },
    /// The formula says that some state is unchanged, and holds of each change that other functions make.
    OnlyChanges {
        functions: Vec<Term>,
        unchanged: Formula,
    },
    /// This happens in no call of the function, or else in no thread at all.
    Never {
        function: Option<Term>,
        event: Event,
    },
    Possible(Formula),
    Temporal(Temporal<Formula>),
    /// Each call of it eventually returns.
    Returns(Term),
    /// With no outlet, the items are callbacks, and are delivered by being called.
    Delivery {
        inlets: Vec<Delivered>,
        outlets: Vec<Delivered>,
        is_ordered: bool,
    },
    /// With no function, it is the API that does. Once all is read, this gives way to rules with the protocol in them.
    Follows {
        function: Option<Term>,
        protocol: Term,
    },
    BuiltIn(BuiltIn),
    /// Its text, the function that it calls, and the names in its expressions.
    Plant(String, Term, Vec<Term>),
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

/// One end of a delivery.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivered {
    pub function: Term,
    /// As a glossary has it.
    pub success: Option<Formula>,
    pub item: Option<Term>,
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
    /// It points to any byte of what this pointer does, or just past the last.
    Within(Formula),
    /// It comes from an earlier call: one that was passed it if it is lent, or else one that handed it out.
    Kept {
        is_lent: bool,
        is_given_back: bool,
    },
}

impl Form {
    /// `line` is that of the text's start.
    pub fn of_plant(text: &str, line: u32) -> Self {
        match Plant::parse(text) {
            Ok(plant) => {
                let names = plant.expressions().flat_map(|it| it.names()).filter(|it| plant::decimal(it).is_none());
                Self::Plant(
                    text.into(),
                    Term::code(&plant.function, line),
                    names.map(|it| Term::code(it, line)).collect(),
                )
            }
            Err((at, why)) => Self::Unread(format!("line {} of the plant cannot be read: {why}", at + 1)),
        }
    }

    pub fn is_assumption(&self) -> bool {
        matches!(
            self,
            Self::Assume(..)
                | Self::Serial
                | Self::Plant(..)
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
        let names = match self {
            Self::Call { function: name, .. } | Self::Shares(name) | Self::Returns(name) => vec![name],
            Self::Plant(_, function, names) => [function].into_iter().chain(names).collect(),
            Self::Delivery { inlets, outlets, .. } => {
                inlets.iter().chain(outlets).flat_map(|it| [&it.function].into_iter().chain(&it.item)).collect()
            }
            Self::Never { function, event } => function.iter().chain(event.terms()).collect(),
            Self::Assume(callbacks, Assumed::MayCall(functions)) => callbacks.iter().chain(functions).collect(),
            Self::Assume(names, _) | Self::Atomic(names) | Self::OnlyChanges { functions: names, .. } => {
                names.iter().collect()
            }
            Self::Passes { function, parameter, .. } => function.iter().chain([parameter]).collect(),
            _ => Vec::new(),
        };
        names.into_iter().chain(self.formulas().into_iter().flat_map(Formula::terms)).collect()
    }

    /// What the spec's steps must take note of.
    pub fn watches(&self) -> Vec<Watch> {
        match self {
            Self::Never { function, event } => vec![event.watch(function.as_ref().map(|it| it.text.as_str()))],
            Self::Call { function, .. } => {
                self.formulas().into_iter().flat_map(Formula::events).map(|it| it.watch(Some(&function.text))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn formulas(&self) -> Vec<&Formula> {
        match self {
            Self::Temporal(formula) => formula.atoms(),
            Self::Delivery { inlets, outlets, .. } => inlets.iter().chain(outlets).flat_map(|it| &it.success).collect(),
            Self::Always { once, during, holds } => once.iter().chain(during).chain([holds]).collect(),
            Self::Call { branches, .. } => branches.iter().flat_map(|it| it.when.iter().chain([&it.ensures])).collect(),
            Self::Assume(_, Assumed::Handles { priority, enabled }) => priority.iter().chain(enabled).collect(),
            Self::Possible(it)
            | Self::Keeps(it)
            | Self::OnlyChanges { unchanged: it, .. }
            | Self::Passes {
                passed: Passed::Elements(it) | Passed::Bytes(it) | Passed::Text(it) | Passed::Within(it),
                ..
            }
            | Self::Assume(
                _,
                Assumed::First(Some(it))
                | Assumed::Succeeds(it)
                | Assumed::Requires(it)
                | Assumed::Returns(it)
                | Assumed::AtMost(it),
            ) => vec![it],
            _ => Vec::new(),
        }
    }
}
