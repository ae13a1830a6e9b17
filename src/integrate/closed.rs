//! A whole program with threads often has few states, and then a search settles it long before induction could.

use itertools::Itertools;

use crate::{
    down,
    engine::{Task, explore, sliced},
    evidence::{Answer, Evidence, Lessons, Target},
    limits::Limits,
    spec::{BuiltIn, Question},
};

/// As `--timings` names the time before the prover's.
pub const STAGE: &str = "glance";

const DETERMINISM: Question = Question::BuiltIn(BuiltIn::Determinism);

/// What a search of every run has found.
pub struct Settled(Vec<Evidence>, Lessons);

/// Not where the annotated C wants the prover's invariants, nor where no search could end in a proof.
pub fn is_worth_a_search(task: &Task) -> bool {
    task.spec.main().is_some() && !down::takes_invariants(task.spec) && !task.model.hides_races()
}

/// Whether a glance that found this lacked only the budget.
pub fn may_yet_end(task: &Task, glanced: &[Evidence]) -> bool {
    !task.spec.takes_input() && glanced.iter().all(|it| matches!(it.answer, Answer::Bounded(_) | Answer::Proved))
}

impl Settled {
    /// For a tenth of the time at most.
    pub fn at_a_glance(task: &Task) -> Result<Self, Vec<Evidence>> {
        Self::within(task, &Limits { is_glance: true, ..task.limits.for_part(0.1) })
    }

    /// With the default budgets, for a fifth of the time at most.
    pub fn at_length(task: &Task) -> Result<Self, Vec<Evidence>> {
        Self::within(task, &Limits { exhaustive: false, ..task.limits.for_part(0.2) })
    }

    /// Fails, with what it has found, unless the search answers every question but `determinism`.
    fn within(task: &Task, limits: &Limits) -> Result<Self, Vec<Evidence>> {
        let is_searched = |it: &Question| ![DETERMINISM, Question::BuiltIn(BuiltIn::Conformance)].contains(it);
        let questions = &task.questions.iter().copied().filter(is_searched).collect_vec();
        let (evidence, lessons) = sliced::explore(&Task { questions, limits, ..*task });
        // Such a proof says that no run was left out.
        let is_exact = evidence.iter().any(|it| it.answer == Answer::Proved && !task.spec.asks_for_a_run(it.question));
        let is_open = evidence.iter().any(|it| matches!(it.answer, Answer::Bounded(_) | Answer::Unknown(_)));
        if is_exact && !is_open { Ok(Self(evidence, lessons)) } else { Err(evidence) }
    }

    /// With `determinism` too, unless the task's lessons have that.
    pub fn completed(&self, task: &Task) -> (Vec<Evidence>, Lessons) {
        let Self(evidence, lessons) = self;
        let is_known = task.lessons.excluded.contains(&Target::BuiltIn(BuiltIn::Determinism));
        let more = (task.questions.contains(&DETERMINISM) && !is_known).then(|| {
            let lessons = &Lessons { excluded: [Target::Unsupported].into(), ..Lessons::default() };
            explore::check(&Task { questions: &[DETERMINISM], lessons, ..*task }).0
        });
        (evidence.iter().cloned().chain(more.into_iter().flatten()).collect(), lessons.clone())
    }
}
