//! The lines of C that runs go through.

use std::collections::BTreeSet;

use super::{Patience, watched};
use crate::spec::{
    CaseId, FunctionId, Run, Source, Spec, StepId,
    interpret::{Leap, Machine, Observer, Record},
};

pub fn lines_taken<'s, 'r>(
    spec: &'s Spec,
    runs: impl IntoIterator<Item = &'r Run>,
    patience: Patience,
) -> BTreeSet<&'s Source> {
    let Taken(taken) = runs.into_iter().fold(Taken::default(), |taken, run| watched(spec, run, patience, taken));
    let lines = taken.into_iter().flat_map(|(function, step, case)| {
        let function = &spec.functions[function];
        let own = case.into_iter().flat_map(|case| spec.case(case).sources());
        own.chain([&function.source, &function.steps[step].source])
    });
    lines.collect()
}

#[derive(Default)]
struct Taken(BTreeSet<(FunctionId, StepId, Option<CaseId>)>);

impl Observer<'_> for Taken {
    fn stepped(&mut self, _: &Machine, record: &Record, _: &Machine) {
        self.0.insert((record.function, record.step, record.case));
    }

    fn looks_back(&self) -> bool {
        false
    }

    fn leaps(&mut self, _: &Leap) -> bool {
        true
    }
}
