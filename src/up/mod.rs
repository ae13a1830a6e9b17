//! The upward half: a model as CSP#, as CSPM, as Promela, as SMV, and as a state diagram.
//!
//! `lower` turns the model into a language-neutral `System`, and `view` shapes that for the
//! templates. Every run of an exported model is a run of the spec: what it cannot follow within its
//! bounds ends as out of range, and what it cannot say at all is refused by line.

mod arithmetic;
mod block;
mod bounds;
mod control;
pub mod diagram;
pub mod lift;
mod lower;
mod names;
pub mod play;
mod refinement;
mod smv;
pub mod system;
mod tense;
mod term;
mod view;

use std::path::Path;

use rayon::prelude::*;

pub use self::lower::lower as system;
use self::{system::System, view::View};
use crate::{
    limits::Limits,
    model::Model,
    templates::{self, Generated, NotGenerated},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// CSP#, for PAT.
    Csp,
    /// CSPM, for FDR.
    Cspm,
    /// For SPIN.
    Promela,
    /// For NuSMV.
    Smv,
    /// The abstract state machine, for Graphviz.
    Dot,
}

impl Target {
    pub const ALL: [Self; 5] = [Self::Csp, Self::Cspm, Self::Promela, Self::Smv, Self::Dot];

    /// The name of the generated file. Its template has `.j2` after that.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Csp => "model.csp",
            Self::Cspm => "model.cspm",
            Self::Promela => "model.pml",
            Self::Smv => "model.smv",
            Self::Dot => "states.dot",
        }
    }
}

/// One file for each target, in order. `templates` is the folder of `--templates`.
pub fn render(
    targets: &[Target],
    model: &Model,
    limits: &Limits,
    templates: Option<&Path>,
) -> Vec<Result<Generated, NotGenerated>> {
    let view_of = |system: System| View::new(&model.spec, &system, targets.contains(&Target::Smv));
    let lowered = || system(model, limits).map(view_of);
    let view = targets.iter().any(|it| *it != Target::Dot).then(lowered);
    let file = |&target: &Target| match view.as_ref().filter(|_| target != Target::Dot) {
        Some(Ok(view)) => fill(target, view, templates),
        Some(Err(reason)) => Err(NotGenerated::Refused(reason.clone())),
        None => fill(target, &diagram::Diagram::new(&model.spec).quoted(), templates),
    };
    targets.par_iter().map(file).collect()
}

pub fn export(
    target: Target,
    model: &Model,
    limits: &Limits,
    templates: Option<&Path>,
) -> Result<(System, Generated), NotGenerated> {
    let system = system(model, limits).map_err(NotGenerated::Refused)?;
    let file = fill(target, &View::new(&model.spec, &system, target == Target::Smv), templates)?;
    Ok((system, file))
}

fn fill(target: Target, view: &impl serde::Serialize, folder: Option<&Path>) -> Result<Generated, NotGenerated> {
    let name = target.file_name();
    Ok(Generated { name: name.into(), text: templates::render(&format!("{name}.j2"), view, folder)? })
}
