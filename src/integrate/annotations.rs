//! The invariants that go into the annotated C, whichever command writes it.

use super::{Options, inquiry::Inquiry, lengths::Widened, roster::Roster};
use crate::{
    down,
    engine::{Task, prove},
    error::Result,
    evidence::Lessons,
    limits::Limits,
    model::Model,
    spec::{Question, Spec},
};

/// Proving more would take far longer than all else that `extract` and `down` do.
const MAX_RULES: usize = 256;

/// Those that `verify` finds with these engines, when it is asked every question.
pub fn find(written: &Spec, engines: &[String], limits: Limits) -> Result<Lessons> {
    let roster = Roster::new(engines)?;
    if !roster.has(prove::NAME) || !down::takes_invariants(written) {
        return Ok(Lessons::default());
    }
    let (spec, mut questions) = (&written.clone().narrowed(), written.questions());
    if written.rules().count() > MAX_RULES {
        questions.retain(|it| matches!(it, Question::BuiltIn(_)));
    }
    let options = Options { roster, only: Vec::new(), requires_proof: false, limits, templates: None, out: "".into() };
    let (model, limits, lessons) = (&Model::new(spec, &questions), &options.limits, &Lessons::default());
    let task = Task { spec, model, questions: &questions, limits, lessons, templates: None };
    let widened = Widened::of(written, &questions);
    let lessons = &Inquiry::of_prover(&task, widened.as_ref(), &options).lessons;
    Ok(complete(&Task { lessons, ..widened.as_ref().map_or(task, |it| it.task(task)) }))
}

/// The prover unrolls loops that are too long for the outside tools. If it has, it is asked again not to.
pub(super) fn complete(task: &Task) -> Lessons {
    let summarised = down::loops::too_long(task.spec, task.lessons);
    let again = (!summarised.is_empty() && down::takes_invariants(task.spec))
        .then(|| prove::check(&Task { lessons: &Lessons { summarised, ..Lessons::default() }, ..*task }).1);
    again.filter(|it| !it.invariants.is_empty()).unwrap_or_else(|| task.lessons.clone())
}
