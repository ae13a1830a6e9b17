//! What engines give: answers, findings and their traces, proofs, and lessons for later engines. It is plain data.

pub mod picture;
pub mod proof;
mod target;
pub mod tree;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::proof::{Census, Dossier, Invariant};
pub use self::target::Target;
use crate::spec::{Actor, FunctionId, Name, Question, Run, Source, StepId};

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub question: Question,
    pub side: Side,
    /// How the question that was really asked differs from the full one, if it does: "one call at a
    /// time". Such evidence never makes a property `proved`, and a violation does not contradict it.
    pub scope: Option<String>,
    pub answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// Of the spec, under every interleaving.
    Model,
    /// Of the C, through a compiler that bimap did not write.
    Code,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// From an exact or over-approximate analysis.
    Proved,
    /// From an under-approximate one, with its bounds in words.
    Bounded(String),
    /// Something that really can happen. There is at least one finding.
    Violated(Vec<Finding>),
    /// The rule checks nothing, and why.
    Vacuous(String),
    /// The reason, with the line and what the user can do.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub message: String,
    pub source: Source,
    /// With the kind of property, these two make the fingerprint, so they hold no line or value.
    pub function: Name,
    pub object: String,
    pub trace: Vec<TraceLine>,
    /// The run of the spec that shows it, if there is one.
    pub run: Option<Run>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TraceLine {
    pub actor: Actor,
    pub source: Source,
    pub text: String,
    /// The violation depends on it, or may.
    pub matters: bool,
    pub scene: Scene,
}

/// What a line of a trace shows of the state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scene {
    /// A call starts here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub call: bool,
    /// The shared variables that it reads or sets, as it leaves them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
    /// The same, of the thread's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub locals: BTreeMap<String, String>,
    /// The mutexes that the thread holds after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plant: Option<Gauges>,
    /// On the last line of a counterexample about linked blocks, the blocks as it leaves them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heap: Option<picture::Picture>,
}

/// A plant's analog variables at one time, rounded. They change at a steady rate until the next line that has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gauges {
    pub time: f64,
    pub values: BTreeMap<String, f64>,
}

impl TraceLine {
    pub fn new(actor: Actor, source: &Source, text: impl Into<String>) -> Self {
        Self { actor, source: source.clone(), text: text.into(), matters: true, scene: Scene::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lessons {
    /// Those that some proof needs and that name no ghost. They reach blocks through globals, as rules do.
    pub invariants: Vec<Invariant>,
    /// The loops that the prover unrolled, each with the most times that it came to the head.
    pub unrolled: BTreeMap<(FunctionId, StepId), usize>,
    /// The loops that the prover is to find invariants for, even if it could unroll them.
    pub summarised: BTreeSet<(FunctionId, StepId)>,
    /// From the prover.
    pub dossier: Dossier,
    /// From the explorer.
    pub census: Census,
    /// Runs of the spec that between them take every case that any engine reached.
    pub runs: Vec<Run>,
    /// What no run of the model reaches.
    pub excluded: BTreeSet<Target>,
}
