//! Models without the stores and tests that cannot affect some questions.

use super::{Action, Model, Monitor};
use crate::{
    analysis::{
        sharing::Sharing,
        slice::{Criterion, Observer, Slice},
        threads::Runner,
    },
    spec::{BuiltIn, Case, CaseId, Expr, FunctionId, Place, Question, Spec},
};

impl Observer for Model {
    fn reads(&self) -> Vec<(FunctionId, &Expr)> {
        let own = self.spec.functions.keys().flat_map(|id| self.actions_of(id).map(move |action| (id, action)));
        let actions = self.on_start.iter().map(|action| (FunctionId::NONE, action)).chain(own);
        let flattened = actions.flat_map(|(id, action)| action.flattened().into_iter().map(move |it| (id, it)));
        let operands = |(id, action)| {
            let picks = Action::target(action).into_iter().flat_map(|place| place.operands());
            picks.chain([action.expr()]).map(move |expr| (id, expr))
        };
        flattened.flat_map(operands).collect()
    }

    fn watches(&self, case: CaseId) -> bool {
        *self.monitor(case) != Monitor::default()
    }

    fn confuses(&self, a: CaseId, b: CaseId) -> bool {
        self.monitor(a) == self.monitor(b)
    }
}

impl Model {
    /// What can affect its rules, or these built-in properties.
    pub fn slice(&self, sharing: &Sharing, questions: &[Question], is_impossible: &dyn Fn(CaseId) -> bool) -> Slice {
        let stuck = (!self.judged_in_deadlock.is_empty()).then_some(Question::BuiltIn(BuiltIn::Deadlock));
        let questions = [questions, stuck.as_slice()].concat();
        Slice::new(&self.spec, sharing, &Criterion { questions: &questions, is_impossible, observer: Some(self) })
    }

    /// The model of just these questions, if slicing it leaves a search fewer states. Its cases have the same IDs,
    /// and its runs are runs of the spec, though there they may take other cases that do the same.
    pub fn sliced(spec: &Spec, questions: &[Question], is_impossible: &dyn Fn(CaseId) -> bool) -> Option<Self> {
        let mut model = Self::new(spec, questions);
        let sharing = Sharing::new(&model.spec);
        let (slice, mut is_smaller) = (model.slice(&sharing, questions, is_impossible), false);
        for (function, flow) in &sharing.flows {
            for &step in &flow.order {
                let (site, cases) = ((function, step), &mut model.spec.functions[function].steps[step].cases);
                let lasts = |place: &Place| {
                    flow.in_cycle.contains(step) || (place.is_shared() && sharing.runner(site) != Runner::First)
                };
                let loses_store = |(case, sliced): (&Case, &Case)| {
                    !sliced.guard.is_false()
                        && case.updates.iter().any(|it| lasts(&it.place) && !sliced.updates.contains(it))
                };
                is_smaller |= cases.iter().zip(slice.cases(site)).any(loses_store);
                *cases = slice.cases(site).to_vec();
            }
        }
        is_smaller.then_some(model)
    }
}
