//! Searches a slice for the questions that are still open, so that a variable on which none depends makes no states.
//!
//! The whole model gets only the short search that settled questions do, which also gives a run to each case.

use itertools::Itertools;

use super::{Task, conclusion::conclude, explore};
use crate::{
    evidence::{Answer, Evidence, Lessons, Target},
    limits::Limits,
    model::Model,
    spec::{BuiltIn, Question},
};

pub fn explore(task: &Task) -> (Vec<Evidence>, Lessons) {
    let (mut open, settled): (Vec<_>, Vec<_>) = task.questions.iter().partition(|&&question| {
        !matches!(question, Question::BuiltIn(BuiltIn::Conformance | BuiltIn::Determinism))
            && conclude(task, question, &task.lessons.excluded).is_none()
    });
    let Some(mut model) = slice(task, &open) else { return explore::check(task) };

    // The slice keeps whatever is not modelled, so that is looked for there, unless `determinism` has to know of it.
    let needs_obstacles = settled.contains(&Question::BuiltIn(BuiltIn::Determinism))
        && !task.lessons.excluded.contains(&Target::BuiltIn(BuiltIn::Determinism));
    let mut unsought = task.lessons.clone();
    unsought.excluded.extend((!needs_obstacles).then_some(Target::Unsupported));
    let limits = &Limits { exhaustive: false, ..task.limits.for_part(0.25) };
    let (mut evidence, whole) = explore::check(&Task { questions: &settled, lessons: &unsought, limits, ..*task });
    // A rule that is proved may yet be vacuous.
    let is_doubted = |it: &mut Evidence| matches!((it.question, &it.answer), (Question::Rule(_), Answer::Unknown(_)));
    let doubted = evidence.extract_if(.., is_doubted).map(|it| it.question).collect_vec();
    if !doubted.is_empty() {
        open.extend(doubted);
        model = model_for(task, &open);
    }
    let (more, sliced) = search(task, &model, &open);
    evidence.extend(more);
    let runs = whole.runs.into_iter().chain(sliced.runs).unique().collect();
    (evidence, Lessons { runs, census: sliced.census, ..task.lessons.clone() })
}

/// For questions that are all open, where no run to each case is wanted.
pub fn answer(task: &Task) -> Vec<Evidence> {
    slice(task, task.questions).map_or_else(|| explore::check(task), |model| search(task, &model, task.questions)).0
}

/// The slice for these questions, or else the whole model.
pub fn model_for(task: &Task, questions: &[Question]) -> Model {
    slice(task, questions).unwrap_or_else(|| Model::new(task.spec, questions))
}

fn slice(task: &Task, questions: &[Question]) -> Option<Model> {
    let is_impossible = |case| task.lessons.excluded.contains(&Target::Case(case));
    (!task.limits.is_unreduced && !questions.is_empty()).then(|| Model::sliced(task.spec, questions, &is_impossible))?
}

fn search(task: &Task, model: &Model, questions: &[Question]) -> (Vec<Evidence>, Lessons) {
    let renumbered = |&target: &Target| match target {
        Target::Goal(goal) => Target::of_rule(model, task.model.goals[goal].rule, task.model.goals[goal].kind),
        other => Some(other),
    };
    let excluded = task.lessons.excluded.iter().filter_map(renumbered).collect();
    explore::check(&Task { model, questions, lessons: &Lessons { excluded, ..task.lessons.clone() }, ..*task })
}
