//! The engines: questions in, evidence out. `prove` and `explore` run first and also leave [`Lessons`]; all the
//! others are behind one trait.
//!
//! An engine says only what it has shown, and of which question. It never merges, prints or exits.

pub mod bdd;
pub mod cbmc;
pub mod clash;
mod conclusion;
mod ctl;
mod dialect;
pub mod explore;
pub mod export;
pub mod fdr;
pub mod frama_c;
mod library;
pub mod native;
pub mod nusmv;
mod one_call;
pub mod pat;
pub mod prove;
pub mod recheck;
pub mod sliced;
pub mod spin;
mod symbolic;

use std::{cell::Cell, path::Path};

use crate::{
    evidence::{Evidence, Lessons},
    limits::Limits,
    model::Model,
    spec::{Question, Spec},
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
