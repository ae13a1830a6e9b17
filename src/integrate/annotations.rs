//! The invariants that go into the annotated C, whichever command writes it.

use super::{Options, inquiry::Inquiry, lengths::Widened, roster::Roster};
use crate::{
    down,
    engine::{Lessons, Limits, Task, prove},
    error::Result,
    model::Model,
    spec::Spec,
};

/// Those that `verify` finds with these engines, when it is asked every question.
pub fn find(written: &Spec, engines: &[String], limits: Limits) -> Result<Lessons> {
    if !Roster::new(engines)?.has(prove::NAME) || !down::takes_invariants(written) {
        return Ok(Lessons::default());
    }
    let spec = &written.clone().narrowed();
    let (questions, roster) = (spec.questions(), Roster::new(&[prove::NAME.into()])?);
    let options = Options { roster, only: Vec::new(), requires_proof: false, limits, templates: None, out: "".into() };
    let (model, limits, lessons) = (&Model::new(spec, &questions), &options.limits, &Lessons::default());
    let task = Task { spec, model, questions: &questions, limits, lessons, templates: None };
    Ok(Inquiry::of_model(&task, Widened::of(written, &questions).as_ref(), &options, true).annotations)
}

/// The prover unrolls loops that are too long for the outside tools. If it has, it is asked again not to.
pub(super) fn complete(task: &Task) -> Lessons {
    let summarised = down::loops::too_long(task.spec, task.lessons);
    let again = (!summarised.is_empty() && down::takes_invariants(task.spec))
        .then(|| prove::check(&Task { lessons: &Lessons { summarised, ..Lessons::default() }, ..*task }).1);
    again.filter(|it| !it.invariants.is_empty()).unwrap_or_else(|| task.lessons.clone())
}
