//! A model as flat integer variables and guarded events: what CSP#, CSPM and Promela can all say.
//!
//! Every term here can be evaluated on 32-bit integers with no overflow, no index out of bounds, and
//! `/` and `%` only where all languages agree: a dividend of 0 or more and a divisor of 1 or more.

use super::{
    bounds::Bounds,
    control::{Control, JUDGED},
    term::{Range, Slot, Term},
};
use crate::spec::{BuiltIn, FunctionId, Name, RuleId, StepId, temporal::Temporal};

pub struct System {
    pub bounds: Bounds,
    pub variables: Vec<Variable>,
    /// The first event of each variant.
    pub starts: Vec<(Variant, Transition)>,
    pub processes: Vec<Process>,
    pub assertions: Vec<Assertion>,
    pub formulas: Vec<Formula>,
    pub refinements: Vec<Refinement>,
    /// The requirements that have a sentence with no assertion, each with the reason.
    pub unasked: Vec<String>,
}

pub struct Variable {
    pub name: Name,
    pub is_array: bool,
    /// One value for each cell.
    pub initial: Vec<Term>,
    pub range: Range,
    pub note: String,
}

/// The ways in which the model can be started. They share every other transition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Plain,
    /// One access is picked, and the threads that are ordered after it are tracked.
    Races,
    /// One client, and events that do not show outside values.
    Alone,
    /// Spurious wake-ups may stop for good at any moment.
    Calming,
    /// It counts laps, in each of which every thread moves that ever will.
    Fair,
}

impl Variant {
    /// Of the process that starts it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "Plain",
            Self::Races => "Races",
            Self::Alone => "Alone",
            Self::Calming => "Calming",
            Self::Fair => "Fair",
        }
    }
}

/// A choice of transitions, after each of which the whole system chooses again.
pub struct Process {
    pub name: Name,
    pub note: String,
    /// The values of its parameter `me`, if it has one.
    pub threads: Option<Range>,
    pub transitions: Vec<Transition>,
}

pub struct Transition {
    pub event: Name,
    pub meaning: Meaning,
    pub note: String,
    /// There is one transition for each combination of their values.
    pub inputs: Vec<Input>,
    pub guard: Term,
    /// What the event shows after the thread, read before the block runs.
    pub fields: Vec<Term>,
    pub block: Body,
}

pub struct Input {
    pub name: Name,
    pub values: Vec<i128>,
}

/// What an event is in a run of the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Its fields are the arguments.
    Call(FunctionId),
    /// Its fields are the values chosen. It `repeats` if it lies on a loop of its function.
    Step {
        id: StepId,
        inner: bool,
        repeats: bool,
    },
    /// Its fields are the result. The step before it has already returned in the spec.
    Return,
    /// Its field says which of several sleepers the last step's signal wakes.
    Wake,
    /// Finishes what the last step began.
    Chore,
    Bookkeeping,
}

/// Statements that run in order, with no other thread in between.
pub struct Body {
    /// Variables that are 0 when it starts and are forgotten when it ends.
    pub scratch: Vec<Name>,
    pub statements: Vec<Statement>,
}

pub enum Statement {
    Set(Slot, Term),
    /// Sets the run's outcome. Nothing after it in the body takes effect.
    Stop(Term),
    /// Its first arm is never empty.
    If(Term, Vec<Statement>, Vec<Statement>),
    Note(String),
}

pub struct Assertion {
    pub subject: Subject,
    pub check: Check,
    pub variant: Variant,
    /// A correct program may fail one that is not.
    pub is_required: bool,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    BuiltIn(BuiltIn),
    Violation(RuleId),
    Witness(RuleId),
    /// A run reaches C that the spec does not describe.
    NotModelled,
    /// An initialiser succeeds. If none can, the other assertions check next to nothing.
    ClientsStart,
    /// A call of the function returns. If none does, a rule about its calls checks nothing.
    Returns(FunctionId),
    /// For the reader alone.
    Information,
}

pub enum Check {
    DeadlockFree,
    DivergenceFree,
    Deterministic,
    /// Some state satisfies the condition of this name.
    Reaches(Name, Term),
}

/// A protocol as a process that says when some of the system's events may happen.
pub struct Refinement {
    pub name: Name,
    pub note: String,
    /// Each of these has a copy of its own, unless one is shared by all.
    pub threads: Option<Range>,
    /// Those that it limits.
    pub events: Vec<Name>,
    /// What each allows. The first is the start.
    pub states: Vec<Vec<Cue>>,
}

pub struct Cue {
    pub event: Name,
    pub threads: Range,
    pub values: Vec<i128>,
    pub next: usize,
}

/// A rule of LTL or CTL, with a variable for each atom.
pub struct Formula {
    pub rule: RuleId,
    pub name: Name,
    /// The variable that says whether this state is judged. It is 0 until the first that is.
    pub stage: Name,
    pub claim: Temporal<Name>,
    pub note: String,
}

impl Formula {
    /// A model has more steps than the C has states, so it cannot say which is the next.
    pub fn is_linear(&self) -> bool {
        !self.claim.branches() && !self.claim.has_next()
    }

    pub fn conditions(&self) -> Temporal<Term> {
        self.claim.map(|it| Slot::scalar(it).read(Range::FLAG).equals(1))
    }

    pub fn has_started(&self) -> Term {
        Slot::scalar(&self.stage).read(Control::RANGE).differs(0)
    }

    pub fn is_judged(&self) -> Term {
        Slot::scalar(&self.stage).read(Control::RANGE).equals(JUDGED)
    }
}

impl System {
    pub fn transitions(&self) -> impl Iterator<Item = &Transition> {
        let starts = self.starts.iter().map(|(_, start)| start);
        starts.chain(self.processes.iter().flat_map(|process| &process.transitions))
    }
}
