//! Where buffers may be of any length, proofs are about all lengths, and every other answer about short ones.

use super::merge::Testimony;
use crate::{
    engine::{Task, frama_c, prove},
    evidence::{Answer, Lessons, Target},
    extract::Extraction,
    model::Model,
    spec::{Exit, Question, Spec},
};

/// What the prover and Frama-C are given in place of the spec and its model.
pub struct Widened {
    spec: Spec,
    model: Model,
}

impl Widened {
    pub fn of(written: &Spec, questions: &[Question]) -> Option<Self> {
        let spec = written.has_search_bounds().then(|| written.clone().widened())?;
        Some(Self { model: Model::new(&spec, questions), spec })
    }

    pub fn task<'a>(&'a self, task: Task<'a>) -> Task<'a> {
        Task { spec: &self.spec, model: &self.model, ..task }
    }

    /// Keeps what is also true of the narrow model, which stops at a buffer that is too long for it.
    pub fn narrow(&self, lessons: &mut Lessons, narrow: &Model) {
        let carries_over = |target: &Target| match *target {
            Target::Goal(_) => self.model.goals == narrow.goals,
            Target::Case(id) => !matches!(self.model.spec.case(id).exit, Exit::Unsupported(_)),
            other => other != Target::Unsupported,
        };
        lessons.excluded.retain(carries_over);
    }
}

/// Whether the engine is given buffers of any length.
pub fn follows_any(engine: &str) -> bool {
    [prove::NAME, frama_c::NAME].contains(&engine)
}

/// That no run with short buffers gets somewhere says nothing of the rest.
pub fn bound_searches(extraction: &Extraction, testimonies: &mut [Testimony]) {
    let bounds = match extraction.search_bounds.as_slice() {
        _ if extraction.any_length.is_none() => return,
        [] => "with short buffers".into(),
        sentences => format!("with short buffers: {}", sentences.join(" ")),
    };
    for (_, evidence) in testimonies.iter_mut().filter(|(engine, _)| !follows_any(engine)) {
        evidence.answer = match (&evidence.answer, extraction.spec.asks_for_a_run(evidence.question)) {
            (Answer::Proved, false) => Answer::Bounded(bounds.clone()),
            (Answer::Bounded(own), _) => Answer::Bounded(format!("{own}; {bounds}")),
            (Answer::Vacuous(_), _) | (Answer::Violated(_), true) => {
                Answer::Unknown(format!("no run gets there {bounds}"))
            }
            _ => continue,
        };
    }
}
