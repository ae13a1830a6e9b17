//! The compiled C that the spec is tested against.
//!
//! C for another machine cannot run here. The same source is then read and compiled for this one, which tests the
//! reader and the reduction on it, at other widths.

use crate::{
    engine::{
        Task,
        native::{Native, Replay},
    },
    evidence::Answer,
    extract::Extraction,
    replay,
    spec::{Question, Run, Spec},
};

pub struct Compiled {
    pub native: Native,
    stand_in: Option<StandIn>,
}

struct StandIn {
    spec: Spec,
    /// It has the same functions in the same order, so a run of the real spec means something in it.
    takes_runs: bool,
}

impl Compiled {
    pub fn build(extraction: &Extraction, task: &Task) -> Result<Self, String> {
        let build = |spec| Native::build(spec, task.templates, task.limits);
        build(task.spec).map(|native| Self { native, stand_in: None }).or_else(|why| {
            let spec = extraction.on_host().ok_or(why)?;
            let spec = spec.map_err(|cause| format!("the C is for another machine, and for this one: {cause}"))?;
            let names = |spec: &Spec| spec.functions.values().map(|it| it.name.clone()).collect::<Vec<_>>();
            let native = Native::build(&spec, task.templates, task.limits)?;
            Ok(Self { native, stand_in: Some(StandIn { takes_runs: names(&spec) == names(task.spec), spec }) })
        })
    }

    pub fn conformance(&self, runs: &[Run], has_drifted: bool) -> Answer {
        let test = if has_drifted { Native::conformance } else { Native::fresh_conformance };
        let Some(stand_in) = &self.stand_in else { return test(&self.native, runs) };
        match test(&self.native, if stand_in.takes_runs { runs } else { &[] }) {
            Answer::Bounded(tested) => Answer::Bounded(format!("for this machine and not the target, {tested}")),
            other => other,
        }
    }

    /// Leaves out the counterexamples that need the target's widths.
    pub fn replay_all(&self, mut runs: Vec<(Question, &Run)>) -> Vec<(Question, Replay)> {
        if let Some(StandIn { spec, takes_runs }) = &self.stand_in {
            runs.retain(|&(question, run)| {
                let finding = || replay::confirm_within(spec, question, run, self.native.patience());
                *takes_runs && finding().is_some_and(|it| it.run.as_ref() == Some(run))
            });
        }
        let (questions, runs): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        questions.into_iter().zip(self.native.replay_all(&runs)).collect()
    }
}
