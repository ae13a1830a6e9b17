//! The engines: questions in, evidence out. `prove` and `explore` run first and also leave [`Lessons`]; all the
//! others are behind one trait.
//!
//! An engine says only what it has shown, and of which question. It never merges, prints or exits.

pub mod cbmc;
pub mod clash;
mod dialect;
pub mod explore;
pub mod fdr;
pub mod frama_c;
mod library;
pub mod native;
mod one_call;
pub mod pat;
pub mod proof;
pub mod prove;
pub mod recheck;
pub mod sliced;
pub mod spin;
mod symbolic;
mod target;

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Instant,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::proof::{Census, Dossier, Invariant};
pub use self::target::Target;
use crate::{
    cancel,
    model::Model,
    search::{Listener, Resources},
    spec::{Actor, FunctionId, Name, Question, Run, Source, Spec, StepId},
};

pub trait Engine: Sync {
    /// As `--engines` and the report spell it.
    fn name(&self) -> &'static str;

    /// Whether it knows how interrupt handlers preempt other code.
    fn follows_handlers(&self) -> bool {
        false
    }

    /// Gives evidence on the questions that it can address, or says why it could not run.
    fn check(&self, task: &Task) -> Result<Vec<Evidence>, String>;
}

/// What Z3 answers depends on the terms that it has seen before, which must not depend on `--jobs`. It also depends
/// on the order in which they were dropped, so terms are never kept in a map with a random order.
fn with_own_context<R: Send + Sync>(work: impl FnOnce() -> R + Send + Sync) -> R {
    // A path's condition extends its parent's, so flattening them all takes quadratic time.
    z3::set_global_param("rewriter.flat_and_or", "false");
    // Z3 5.5 can crash in a Gomory cut, and this is the last way to one that a solver's own settings leave open.
    z3::set_global_param("lp.dio_gomory_enable_period", "1000000000");
    // It would take a Ctrl-C for itself, and end only the query that it is at.
    z3::set_global_param("ctrl_c", "false");
    // The crate makes a context for each thread anyway, and one takes milliseconds.
    thread_local!(static IS_UNUSED: Cell<bool> = const { Cell::new(true) });
    if IS_UNUSED.replace(false) { work() } else { z3::with_z3_config(&z3::Config::new(), work) }
}

#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub spec: &'a Spec,
    pub model: &'a Model,
    pub questions: &'a [Question],
    pub limits: &'a Limits,
    /// What earlier engines have learnt.
    pub lessons: &'a Lessons,
    /// `--templates`
    pub templates: Option<&'a Path>,
}

#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// `--no-reduce`: nothing is sliced away.
    pub is_unreduced: bool,
    /// `--clients`
    pub clients: Option<usize>,
    /// `--calls`, for each client.
    pub calls: Option<usize>,
    /// `--timeout`
    pub deadline: Option<Instant>,
    /// `--memory`, in bytes.
    pub memory: Option<u64>,
    pub listener: Option<Listener>,
    /// The default search budgets are lifted.
    pub exhaustive: bool,
    /// A property that has a finding is searched on for others, since a baseline may excuse the first.
    pub seeks_all: bool,
    /// The explorer takes only a quick look, with no solver.
    pub is_glance: bool,
    /// How many threads or processes this engine may keep busy.
    pub jobs: usize,
}

impl Limits {
    pub fn resources(&self) -> Resources {
        Resources { jobs: self.jobs, deadline: self.deadline, memory: self.memory, listener: self.listener.clone() }
    }

    /// With this part of the time that is left.
    pub fn for_part(&self, part: f64) -> Self {
        let now = Instant::now();
        Self {
            deadline: self.deadline.map(|end| now + end.saturating_duration_since(now).mul_f64(part)),
            ..self.clone()
        }
    }

    pub fn expired(&self) -> bool {
        cancel::is_due(self.deadline)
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
}

impl TraceLine {
    pub fn new(actor: Actor, source: &Source, text: impl Into<String>) -> Self {
        Self { actor, source: source.clone(), text: text.into(), matters: true, scene: Scene::default() }
    }
}
