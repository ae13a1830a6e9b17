//! A CSP# model, with its names resolved and its macros expanded.

pub use crate::search::automaton::Formula;
use std::{
    cmp::Ordering,
    hash::{Hash, Hasher},
    ops::Range,
};

use indexmap::IndexSet;

use super::value::{Form, Label, Value};
use crate::{
    error::Diagnostic,
    spec::{Name, Source},
};

/// A position in [`Model::names`].
pub type Symbol = u32;
/// One part of a state. Each variable, array element and channel has one, and processes have those after them.
pub type Cell = usize;

#[derive(Default)]
pub struct Model {
    pub files: Vec<Name>,
    pub warnings: Vec<Diagnostic>,
    pub assertions: Vec<Assertion>,
    pub(super) names: IndexSet<Name>,
    /// Each comes after those inside it.
    pub(super) nodes: Vec<Node>,
    pub(super) definitions: Vec<Definition>,
    pub(super) variables: Vec<Variable>,
    /// Of each variable's and channel's cell. A channel holds an array of messages.
    pub(super) initial: Vec<Value>,
    /// By shape: the interleavings whose parts can start them again.
    pub(super) respawning: IndexSet<u32>,
}

/// Something that says where a construct is, and so is no part of what it is: all are equal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Aside<T>(pub T);

#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub file: u32,
    pub line: u32,
}

pub type At = Aside<Line>;

/// Processes that are written alike have one shape, and are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Process {
    pub shape: u32,
    pub node: Aside<u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: Kind,
    /// The parameters, indexes and received values that it uses, sorted.
    pub free: Vec<Symbol>,
    pub at: At,
    /// The definition that it is written in.
    pub owner: Aside<usize>,
}

#[derive(Default)]
pub struct Definition {
    pub name: Symbol,
    pub parameters: Vec<Symbol>,
    pub body: Process,
    pub alphabet: Option<Vec<EventSet>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub name: Name,
    pub cells: Range<Cell>,
    /// None for a scalar.
    pub dimensions: Vec<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Stop,
    Skip,
    Assert(Expr),
    Prefix {
        action: Action,
        block: Option<Box<Statement>>,
        then: Process,
    },
    /// The first arm that holds is taken. With no such arm and no `otherwise`, it blocks.
    Branch {
        arms: Vec<(Expr, Process)>,
        otherwise: Option<Process>,
        takes_step: bool,
    },
    Call(usize, Vec<Expr>),
    Sequence(Process, Process),
    Interrupt(Process, Process),
    Hide(Process, Vec<EventSet>),
    Atomic(Process),
    /// Of each operand, for each value of the indexes.
    Compose(Composition, Vec<Index>, Vec<Process>),
    /// With no number, unboundedly many.
    Copies(Option<Expr>, Process),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Composition {
    Interleave,
    Parallel,
    Choice,
    Internal,
    External,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Action {
    Tau,
    Event(Event),
    Send(Box<Channel>, Vec<Expr>),
    Receive { channel: Box<Channel>, guard: Option<Expr>, patterns: Vec<Pattern> },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Pattern {
    Bind(Symbol),
    Match(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub name: Symbol,
    pub index: Option<Expr>,
    pub form: Form,
    pub fields: Vec<Expr>,
    pub at: At,
}

/// The event, for each value of the indexes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct EventSet(pub Vec<Index>, pub Event);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Index(pub Symbol, pub Domain);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Range(Expr, Expr, At),
    List(Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub name: Symbol,
    pub buffers: Variable,
    pub index: Option<Expr>,
    /// 0 for a handshake.
    pub capacity: usize,
    pub at: At,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Value(Value),
    /// A parameter, an index or a received value.
    Bound(Symbol),
    /// A block's own variable, or a quantifier's.
    Local(usize),
    Variable(Box<Variable>),
    /// With one index, since an array of several dimensions is stored flat.
    Element(Box<[Expr; 2]>, At),
    Not(Box<Expr>, At),
    /// Operators of one precedence, from the left.
    Chain(Box<Expr>, Vec<(Operator, Expr, At)>),
    List(Vec<Item>, At),
    Quantified {
        operator: Operator,
        local: usize,
        domain: Box<Domain>,
        body: Box<Expr>,
        at: At,
    },
    Query(Query, Box<Channel>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Repeated(Expr, Expr),
    Values(Domain),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Or,
    And,
    Xor,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    Unequal,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    IsEmpty,
    IsFull,
    Count,
    Size,
    Peek,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    /// The target is a variable, a local or an element of one.
    Assign(Expr, Expr, At),
    Block(Vec<Statement>),
    /// The first arm that holds.
    If(Vec<(Expr, Statement, At)>),
    While(Expr, Box<Statement>, At),
}

pub struct Assertion {
    /// As written, less `#assert`, comments and the `;`.
    pub text: String,
    pub source: Source,
    pub(super) subject: Process,
    pub(super) claim: Claim,
}

pub enum Claim {
    OfStates(StateClaim),
    DivergenceFree,
    Deterministic,
    Satisfies(Temporal),
    Refines(Refinement, Process),
}

/// One that each state decides by itself.
pub enum StateClaim {
    DeadlockFree,
    NonTerminating,
    Reaches(Condition, Option<Objective>),
    /// A formula that comes to `[] !condition`.
    Avoids(Condition),
}

/// A proposition that `#define` has named.
#[derive(Clone, PartialEq)]
pub struct Condition {
    pub name: Name,
    pub test: Expr,
    pub at: At,
}

pub struct Objective {
    /// Such as `min(x)`.
    pub text: String,
    pub is_least: bool,
    pub measure: Expr,
    pub at: At,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Refinement {
    Traces,
    Failures,
    FailuresDivergences,
}

pub struct Temporal {
    pub formula: Formula,
    pub conditions: Vec<Condition>,
    pub events: Vec<Label>,
}

impl Model {
    pub(super) fn name(&self, symbol: Symbol) -> &Name {
        &self.names[symbol as usize]
    }

    #[inline]
    pub(super) fn node(&self, process: Process) -> &Node {
        &self.nodes[process.node.0 as usize]
    }

    pub(super) fn source(&self, Aside(at): At) -> Source {
        Source { file: self.files[at.file as usize].clone(), line: at.line }
    }
}

impl Kind {
    pub fn operands(&self) -> Vec<Process> {
        match self {
            Self::Stop | Self::Skip | Self::Assert(_) | Self::Call(..) => Vec::new(),
            Self::Prefix { then: only, .. } | Self::Hide(only, _) | Self::Atomic(only) | Self::Copies(_, only) => {
                vec![*only]
            }
            Self::Branch { arms, otherwise, .. } => arms.iter().map(|arm| arm.1).chain(*otherwise).collect(),
            Self::Sequence(first, second) | Self::Interrupt(first, second) => vec![*first, *second],
            Self::Compose(_, _, operands) => operands.clone(),
        }
    }

    /// The names that it gives a value to, for its operands.
    pub fn binds(&self) -> Vec<Symbol> {
        match self {
            Self::Prefix { action: Action::Receive { patterns, .. }, .. } => {
                patterns.iter().filter_map(|it| if let Pattern::Bind(name) = it { Some(*name) } else { None }).collect()
            }
            Self::Compose(_, indexes, _) => indexes.iter().map(|index| index.0).collect(),
            _ => Vec::new(),
        }
    }
}

impl Temporal {
    /// What must never hold, if the formula is `[]` of something that speaks of one state.
    pub fn forbidden(&self, at: At) -> Option<Expr> {
        let Formula::Release(pair) = &self.formula else { return None };
        let [Formula::Constant(false), invariant] = &**pair else { return None };
        Some(Expr::Not(Box::new(self.test_of(invariant, at)?), at))
    }

    fn test_of(&self, formula: &Formula, at: At) -> Option<Expr> {
        let (operator, pair) = match formula {
            Formula::Constant(truth) => return Some(Expr::Value(Value::Bool(*truth))),
            // Twice negated, so that one that is not true or false is an error on its own line.
            Formula::Condition(condition) => {
                let Condition { test, at, .. } = &self.conditions[*condition];
                return Some(Expr::Not(Box::new(Expr::Not(Box::new(test.clone()), *at)), *at));
            }
            Formula::Not(inner) => return Some(Expr::Not(Box::new(self.test_of(inner, at)?), at)),
            Formula::And(pair) => (Operator::And, pair),
            Formula::Or(pair) => (Operator::Or, pair),
            Formula::Same(pair) => (Operator::Equal, pair),
            _ => return None,
        };
        Some(self.test_of(&pair[0], at)?.apply(operator, self.test_of(&pair[1], at)?, at))
    }
}

impl Expr {
    pub fn int(number: i32) -> Self {
        Self::Value(Value::Int(number))
    }

    pub fn apply(self, operator: Operator, right: Self, at: At) -> Self {
        Self::Chain(Box::new(self), vec![(operator, right, at)])
    }
}

impl<T> PartialEq for Aside<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Aside<T> {}

impl<T> Hash for Aside<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl<T> PartialOrd for Aside<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Aside<T> {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}
