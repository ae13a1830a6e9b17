//! What a proof rests on, and what stood in the way of one.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tree::Tree;
use crate::{
    spec::{Expr, FunctionId, Place, Question, Source, StepId},
    templates::Generated,
};

/// How the names of certificates' files start.
pub const FOLDER: &str = "certificates/";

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

/// What the prover can show for each of its answers.
#[derive(Clone, Debug, Default)]
pub struct Dossier {
    pub certificates: BTreeMap<Question, Certificate>,
    pub hindrances: BTreeMap<Question, Hindrance>,
    /// Of the last attempt at each rule, if that was by induction.
    pub trees: BTreeMap<Question, Tree>,
    /// By their positions, the hints that were tried.
    pub hints: BTreeMap<usize, Standing>,
    /// The SMT-LIB files that the certificates name.
    pub scripts: Vec<Generated>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Grounds")]
pub struct Certificate {
    pub method: Method,
    pub invariants: Vec<Lemma>,
    /// What else it rests on, in words.
    pub facts: Vec<String>,
    /// The SMT-LIB files in the output folder. It holds if every question in them is `unsat`.
    pub scripts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// No step leads to a violation from a state that the invariants allow.
    Induction,
    /// The shape of the code rules it out, as a common lock does a race.
    Shape,
    /// No step leads to a violation from any of the shapes that its lists can have.
    Lists,
    /// Every state was visited.
    Search,
    /// A run shows what the rule calls possible.
    Run,
    /// An outside tool proved it.
    Tool,
}

/// What became of a hint. From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Unread,
    /// No proof came to where it could be tried.
    Unused,
    /// Induction did not keep it, so no proof rests on it.
    Rejected,
    Proved,
}

/// An invariant, for a person.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Lemma {
    /// As the SMT-LIB files call it. One that no proof uses has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A C expression whose arithmetic wraps only under a cast, or else a sentence.
    pub claim: String,
    /// Where it holds.
    pub holds: String,
    /// What each of its variables that is not in the C stands for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ghosts: Vec<String>,
}

/// Why induction did not settle a question.
#[derive(Clone, Debug, PartialEq)]
pub struct Hindrance {
    pub source: Option<Source>,
    pub cause: String,
    /// A counterexample to induction: values from which a step goes wrong, though no run need have them.
    pub state: Vec<Binding>,
    /// The invariants that were found about those variables.
    pub known: Vec<Lemma>,
    pub advice: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Binding {
    pub name: String,
    pub value: String,
    /// Where the variable has that value, and what it stands for if it is not in the C.
    pub note: String,
}

impl Hindrance {
    /// In one line.
    pub fn summary(&self) -> String {
        let state: Vec<_> =
            self.state.iter().unique_by(|it| &it.name).map(|it| format!("{} = {}", it.name, it.value)).collect();
        let place = self.source.as_ref().map(|source| format!("{source}: ")).unwrap_or_default();
        format!("{place}{}{}{}", self.cause, if state.is_empty() { "" } else { ", with " }, state.join(", "))
    }
}

/// The states of a search that visited them all.
#[derive(Clone, Debug, Default)]
pub struct Census {
    pub states: usize,
    /// The least and the greatest value of each integer global that changes.
    pub ranges: Vec<(Place, i128, i128)>,
}
