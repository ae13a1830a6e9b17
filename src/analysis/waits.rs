//! Who waits for whom, and which waits test their condition again.

use std::collections::BTreeSet;

use crate::spec::{Case, CaseId, EffectKind, Function, Operation, Source, Spec, Step, StepId};

/// Every thread that this one waits for, directly or through others.
pub fn behind<T: Copy + Ord>(thread: T, blockers: impl Fn(T) -> Vec<T>) -> BTreeSet<T> {
    let (mut pending, mut found) = (blockers(thread), BTreeSet::new());
    while let Some(other) = pending.pop() {
        if found.insert(other) {
            pending.extend(blockers(other));
        }
    }
    found
}

pub fn sleeps(case: &Case) -> bool {
    case.effects.iter().any(|effect| matches!(effect.kind, EffectKind::Sleep { .. }))
}

/// Whether the step may hold a thread up even with no other thread there.
pub fn waits(step: &Step) -> bool {
    matches!(step.operation, Some(Operation::Await(_))) || step.cases.iter().any(sleeps)
}

/// Whether this step ends a wait that is in a loop, so that a thread can come back to the same wait without
/// letting go of the mutex.
pub fn retests(function: &Function, wake: StepId) -> bool {
    let keeps_lock = |case: &&Case| case.effects.iter().all(|effect| effect.kind.released().is_none());
    let onwards = |step: StepId| function.steps[step].cases.iter().filter(keeps_lock).filter_map(Case::next).collect();
    let comes_back =
        |step: StepId| function.steps[step].cases.iter().any(|case| sleeps(case) && case.next() == Some(wake));
    matches!(function.steps[wake].operation, Some(Operation::Acquire(_)))
        && behind(wake, onwards).into_iter().chain([wake]).any(comes_back)
}

/// Whether a sleeper that was woken twice, and went back to sleep by these cases, left its wait loop the first time:
/// it came to the tests that now put it to sleep only after others had let it go on.
pub fn has_left(spec: &Spec, first: &[CaseId], second: &[CaseId]) -> bool {
    let is_test = |id: &&CaseId| {
        spec.functions[id.function].steps[id.step].cases.iter().filter(|it| !it.exit.stops_run()).count() > 1
    };
    let [first, second] = [first, second].map(|cases| Vec::from_iter(cases.iter().filter(is_test)));
    first.len() > second.len() && first.ends_with(&second)
}

/// The first wait that may last for good and is in no loop.
pub fn untested(spec: &Spec) -> Option<&Source> {
    spec.functions.values().find_map(|function| {
        let cases = function.steps.values().flat_map(|step| &step.cases).filter(|case| sleeps(case));
        let mut once = cases
            .filter(|case| case.next().is_some_and(|wake| !retests(function, wake)))
            .flat_map(|case| &case.effects);
        once.find(|effect| matches!(effect.kind, EffectKind::Sleep { timed: false, .. })).map(|effect| &effect.source)
    })
}
