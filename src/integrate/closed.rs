//! A whole program with threads often has few states, and then a search settles it long before induction could.

use itertools::Itertools;

use crate::{
    down,
    engine::{Answer, Evidence, Lessons, Limits, Target, Task, explore, sliced},
    spec::{BuiltIn, Question, Rule},
};

const DETERMINISM: Question = Question::BuiltIn(BuiltIn::Determinism);

/// What a search of every run has found.
pub struct Settled(Vec<Evidence>, Lessons);

/// Not where the annotated C wants the prover's invariants, nor where no search could end in a proof.
pub fn is_worth_a_search(task: &Task) -> bool {
    task.spec.main().is_some() && !down::takes_invariants(task.spec) && task.model.weak_atomic.is_none()
}

impl Settled {
    /// If a glance, for a tenth of the time at most, answers every question but `determinism`.
    pub fn at_a_glance(task: &Task) -> Option<Self> {
        let is_searched = |it: &Question| ![DETERMINISM, Question::BuiltIn(BuiltIn::Conformance)].contains(it);
        let questions = &task.questions.iter().copied().filter(is_searched).collect_vec();
        let limits = &Limits { is_glance: true, ..task.limits.for_part(0.1) };
        let (evidence, lessons) = sliced::explore(&Task { questions, limits, ..*task });
        // One run is enough to prove that something is possible. Any other proof says that no run was left out.
        let needs_every_run = |it| !matches!(it, Question::Rule(id) if matches!(task.spec.rule(id), Rule::Possible(_)));
        let is_exact = evidence.iter().any(|it| it.answer == Answer::Proved && needs_every_run(it.question));
        let is_open = evidence.iter().any(|it| matches!(it.answer, Answer::Bounded(_) | Answer::Unknown(_)));
        (is_exact && !is_open).then_some(Self(evidence, lessons))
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
