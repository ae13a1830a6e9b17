//! Where each `for`, `while` and `do` is written, and what its variables are in the steps that it became.

use super::{Program, tree::VariableId};
use crate::spec::{Expr, Name, Place, Source, StepId};

/// A loop in the text. Its offsets are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Written {
    pub source: Source,
    /// Tells it from all others.
    pub number: u32,
    /// Of its keyword, or of a macro that starts with that.
    pub start: Option<usize>,
    /// Unless a macro writes it.
    pub head: Option<Head>,
}

/// What each round starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Head {
    Test(usize),
    Body(usize),
}

#[derive(Debug)]
pub(super) struct Declared {
    pub written: Written,
    /// The names that its function has declared, and that nothing hides. An enumerator is no variable.
    pub names: Vec<(Name, Option<VariableId>)>,
    /// The first that is declared after its head.
    pub next_variable: VariableId,
}

/// One copy of a loop in a function of the unreduced spec. Each inlined call has its own.
#[derive(Clone, Debug)]
pub struct Loop {
    pub written: Written,
    pub head: StepId,
    /// The names that are in scope there, but for those of file scope.
    pub variables: Vec<(Name, Variable)>,
    /// How many of the spec's globals are declared before it.
    pub globals: usize,
}

#[derive(Clone, Debug)]
pub enum Variable {
    At(Place),
    /// A pointer that is never assigned again, and that the steps replace by its value.
    Equals(Expr),
    /// No step before the loop's end uses it.
    Unused,
    /// The name is an enumerator's.
    Constant,
}

impl Program {
    /// Whether the function, or one that it calls, makes a loop with `goto`.
    pub fn jumps_back(&self, function: &str) -> bool {
        let run = self.callees(function).into_iter().chain([function.into()]);
        run.filter_map(|name| self.tree.routines[self.routine(&name)?].body.as_ref()).any(|body| body.jumps_back)
    }
}
