//! What is to be checked: the document's rules, and the built-in properties.
//!
//! Arithmetic in a rule is on [`super::Type::Math`]: each integer that it reads is cast to that.

use std::collections::BTreeMap;

use super::{Expr, ExprKind, FunctionId, Name, Source, Spec, temporal::Temporal};

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub id: String,
    pub text: String,
    pub source: Source,
    /// One for each sentence. It has the worst of their verdicts.
    pub rules: Vec<Rule>,
    /// By a rule's position, why a run that breaks it may be no fault. Such a run makes it unknown.
    pub doubts: BTreeMap<usize, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// Holds in each judged state.
    State {
        scope: Scope,
        holds: Expr,
    },
    /// Holds of each judged state, with `old` reading the one before, where the scope is read too.
    Change {
        scope: Scope,
        holds: Expr,
    },
    /// `when` and `old` read the state before the call's writes, and `ensures` the state after. Both may
    /// read the function's parameters and result.
    Call {
        function: FunctionId,
        when: Option<Expr>,
        ensures: Expr,
    },
    /// Some run reaches a judged state in which this holds.
    Possible(Expr),
    /// Over the judged states, on fair runs.
    Temporal(Temporal<Expr>),
    /// On fair runs, each call of it returns.
    Returns(FunctionId),
    Delivery(Delivery),
    /// A condition in the plant's terms, which holds at every moment or, if it is a wish, at some moment of some run.
    Analog {
        condition: String,
        is_wish: bool,
    },
    BuiltIn(BuiltIn),
    /// The sentence was not understood, and why.
    Unread(String),
    /// The sentence was understood, but speaks of something that is not modelled.
    Unsupported(String),
    Informal,
}

/// Each item that is accepted is delivered exactly once.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub inlets: Vec<Handover>,
    pub outlets: Vec<Handover>,
    /// If the items are callbacks, their name. To call one is to deliver it.
    pub callback: Option<Name>,
    /// An item that was accepted before another was offered is not delivered after that one.
    pub is_ordered: bool,
    /// Clients do not call these, since they call an inlet or an outlet, and items would pass them uncounted.
    pub left_out: Vec<FunctionId>,
}

/// Each call of the function that ends with `when` true hands over the `item`. Both read only the call's own locals.
#[derive(Clone, Debug, PartialEq)]
pub struct Handover {
    pub function: FunctionId,
    pub when: Expr,
    pub item: Expr,
}

impl Delivery {
    pub fn handovers(&self) -> impl Iterator<Item = &Handover> {
        self.inlets.iter().chain(&self.outlets)
    }
}

/// The states that a rule speaks of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// From the first judged state in which this holds, onwards.
    pub once: Option<Expr>,
    /// Those in which this holds.
    pub during: Option<Expr>,
    /// A rule about changes skips those that only calls of these functions made.
    pub exempt: Vec<FunctionId>,
}

impl Scope {
    /// In words that go after "each change".
    pub fn exemption(&self, spec: &Spec) -> String {
        let names: Vec<_> = self.exempt.iter().map(|&id| &*spec.functions[id].name).collect();
        if names.is_empty() { String::new() } else { format!(" but those by {}:", names.join(" or ")) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assumption {
    pub text: String,
    /// Where the document states it. A guess has no source.
    pub source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BuiltIn {
    Deadlock,
    LostWakeup,
    DataRace,
    LockMisuse,
    Divergence,
    Determinism,
    Overflow,
    DivisionByZero,
    Memory,
    Uninitialized,
    Assertion,
    Conformance,
}

impl BuiltIn {
    pub const ALL: [Self; 12] = [
        Self::Deadlock,
        Self::LostWakeup,
        Self::DataRace,
        Self::LockMisuse,
        Self::Divergence,
        Self::Determinism,
        Self::Overflow,
        Self::DivisionByZero,
        Self::Memory,
        Self::Uninitialized,
        Self::Assertion,
        Self::Conformance,
    ];

    pub fn id(self) -> &'static str {
        match self {
            Self::Deadlock => "deadlock",
            Self::LostWakeup => "lost-wakeup",
            Self::DataRace => "data-race",
            Self::LockMisuse => "lock-misuse",
            Self::Divergence => "divergence",
            Self::Determinism => "determinism",
            Self::Overflow => "overflow",
            Self::DivisionByZero => "division-by-zero",
            Self::Memory => "memory",
            Self::Uninitialized => "uninitialized",
            Self::Assertion => "assertion",
            Self::Conformance => "conformance",
        }
    }

    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|property| property.id() == id)
    }

    /// The property as a sentence.
    pub fn text(self) -> &'static str {
        match self {
            Self::Deadlock => "No thread is blocked for ever.",
            Self::LostWakeup => "No thread sleeps on after its condition has come true.",
            Self::DataRace => "No two threads access one place at once, with one of them writing.",
            Self::LockMisuse => "Every lock is used as POSIX allows, and released.",
            Self::Divergence => "Every call returns or blocks.",
            Self::Determinism => "The same calls, made one at a time, give the same results.",
            Self::Overflow => "No signed arithmetic overflows, and no shift is out of range.",
            Self::DivisionByZero => "Nothing is divided by zero.",
            Self::Memory => "Every access and every free is valid, and nothing leaks.",
            Self::Uninitialized => "No value is used before it is set.",
            Self::Assertion => "No assert fails.",
            Self::Conformance => "The C does what the spec says.",
        }
    }

    /// Whether its violation is a run-time error, which stops the run.
    pub fn stops_run(self) -> bool {
        use BuiltIn::*;
        matches!(self, LockMisuse | Overflow | DivisionByZero | Memory | Uninitialized | Assertion)
    }
}

/// One sentence of one requirement, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RuleId {
    pub requirement: usize,
    pub sentence: usize,
}

/// What an engine is asked. A rule that only names a built-in property is asked as that property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Question {
    Rule(RuleId),
    BuiltIn(BuiltIn),
}

impl Rule {
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::State { scope, holds } | Self::Change { scope, holds } => {
                scope.once.iter().chain(&scope.during).chain([holds]).collect()
            }
            Self::Call { when, ensures, .. } => when.iter().chain([ensures]).collect(),
            Self::Possible(condition) => vec![condition],
            Self::Temporal(formula) => formula.atoms(),
            _ => Vec::new(),
        }
    }

    /// The expressions that read a call's locals, each with its function.
    pub fn of_calls(&self) -> Vec<(FunctionId, &Expr)> {
        match self {
            Self::Call { function, .. } => self.expressions().into_iter().map(|it| (*function, it)).collect(),
            Self::Delivery(it) => {
                it.handovers().flat_map(|it| [(it.function, &it.when), (it.function, &it.item)]).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn of_calls_mut(&mut self) -> Vec<(FunctionId, &mut Expr)> {
        match self {
            Self::Call { function, when, ensures } => {
                when.iter_mut().chain([ensures]).map(|it| (*function, it)).collect()
            }
            Self::Delivery(delivery) => {
                let handovers = delivery.inlets.iter_mut().chain(&mut delivery.outlets);
                handovers.flat_map(|it| [(it.function, &mut it.when), (it.function, &mut it.item)]).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn is_over_time(&self) -> bool {
        matches!(self, Self::Temporal(_) | Self::Returns(_) | Self::Delivery(_) | Self::Analog { .. })
    }

    pub fn follows_links(&self) -> bool {
        self.expressions().iter().any(|it| it.any(&|part| matches!(part.kind(), ExprKind::Linked(_))))
    }

    /// The function whose calls it is about, and whose parameters and result it may read.
    pub fn function(&self) -> Option<FunctionId> {
        match self {
            Self::Call { function, .. } => Some(*function),
            _ => None,
        }
    }

    /// The question that decides this rule, if an engine can.
    pub fn question(&self, id: RuleId) -> Option<Question> {
        match self {
            Self::BuiltIn(property) => Some(Question::BuiltIn(*property)),
            Self::Unread(_) | Self::Unsupported(_) | Self::Informal => None,
            _ => Some(Question::Rule(id)),
        }
    }
}
