//! Guesses about all the elements of an array, for loops and for the shared state.

mod elements;
mod rounds;
mod shared;

use self::rounds::Round;
pub use self::shared::{guesses as shared, named};
use super::{
    guesses::{Changes, Guess},
    heap::{self, Namer},
    induction::{Plan, Prover},
};
use crate::{
    analysis::sharing::Sharing,
    engine::{
        Task,
        symbolic::{Loop, Path, evaluate::Frame},
    },
    model::{Action, Formula},
    spec::{BuiltIn, Expr, Place, Question, Rule},
};

/// A further attempt with the guesses about shared arrays, if there are any and they could help.
pub fn plan(task: &Task, sharing: &Sharing) -> Option<Plan> {
    let is_about_values = |question: &Question| match question {
        Question::BuiltIn(property) => property.stops_run() && *property != BuiltIn::LockMisuse,
        Question::Rule(_) => true,
    };
    task.questions.iter().any(is_about_values).then_some(())?;
    let memory = heap::with_residents(&task.model.spec, sharing).ok()?;
    let has_guesses = !shared(&task.model.spec, &Namer { memory: &memory, sharing }).is_empty();
    has_guesses.then(|| Plan { minds_arrays: true, ..Plan::default() })
}

/// For the loop's head.
pub fn in_loop(prover: &Prover, frame: Frame, looping: &Loop, entry: &Path, changes: &Changes) -> Vec<Guess> {
    let (model, id, function) = (prover.model, prover.function_id(frame), prover.function(frame));
    let with_start = |place: Place| {
        let known = prover.scope(frame, entry).value(&place.read()).as_const();
        let start = known.map_or(place.read().old(), |it| Expr::constant(it, place.ty().clone()));
        (place, start)
    };
    let occasions = model.spec.rules().filter_map(|(_, rule)| match rule {
        Rule::Call { function, when, .. } if *function == id => Some(Formula::new(when.as_ref()?).holds()),
        _ => None,
    });
    let round = Round {
        layout: &model.spec.layout,
        function,
        steps: looping.body.iter().map(|&step| &function.steps[step]).collect(),
        changed: changes.scalars(prover).into_iter().map(with_start).collect(),
        watched: model.actions_of(id).flat_map(Action::flattened).map(Action::expr).collect(),
        occasions: occasions.collect(),
    };
    round.guesses().into_iter().map(Guess::Holds).collect()
}
