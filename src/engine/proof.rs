//! What a proof rests on.

use crate::spec::{Expr, FunctionId, Place, StepId};

/// A condition on machine integers that holds wherever its site says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invariant {
    pub site: Site,
    /// It spells the fields of a block by their addresses, and reads the locals of its site's function.
    pub claim: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// Wherever one thread may take over from another, from the initialiser's end, unless this mutex is locked.
    Shared { unless_locked: Option<Place> },
    /// Each time that a thread comes to this loop's head. `old` reads the state in which it entered the loop.
    Loop { function: FunctionId, head: StepId },
    /// Each time that it comes back there. `old` reads the state in which that round began, so this is a measure.
    Round { function: FunctionId, head: StepId },
    /// As a call of this recursive function starts.
    Entry { function: FunctionId },
    /// As it returns. `old` reads the state in which it started.
    Return { function: FunctionId },
}

impl Site {
    pub fn function(&self) -> Option<FunctionId> {
        match *self {
            Self::Shared { .. } => None,
            Self::Loop { function, .. }
            | Self::Round { function, .. }
            | Self::Entry { function }
            | Self::Return { function } => Some(function),
        }
    }
}

impl Invariant {
    /// The claim, if it holds whenever no call is in progress.
    pub fn between_calls(&self) -> Option<&Expr> {
        matches!(self.site, Site::Shared { .. }).then_some(&self.claim)
    }
}
