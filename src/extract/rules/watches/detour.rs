//! Extra steps that store to a variable of the clients'. They are atomic, so that the stores never race.

use crate::{
    analysis::sharing::Site,
    extract::harness::add_step,
    spec::{Case, Exit, Expr, Ordering, Place, Spec, Step, Update},
};

pub struct Detour {
    pub site: Site,
    /// The case after which it is taken. With none, it is taken before the step.
    pub after: Option<usize>,
    pub condition: Expr,
    /// They are simultaneous.
    pub stores: Vec<(Place, Expr)>,
}

impl Detour {
    pub fn insert(self, spec: &mut Spec) {
        let (function, id) = (&mut spec.functions[self.site.0], self.site.1);
        let step = function.steps[id].clone();
        let (onward, source) = match self.after {
            Some(case) => (step.cases[case].exit.clone(), step.cases[case].source.clone()),
            None => (Exit::Goto(add_step(function, step.clone())), step.source.clone()),
        };
        let inner = matches!(onward, Exit::Goto(next) if function.is_in_section(next));
        let plain = |atomic, cases| Step { inner, atomic, ..Step::new(step.name.clone(), source.clone(), None, cases) };
        let order = Some(if inner { Ordering::SeqCst } else { Ordering::Relaxed });
        let updates =
            self.stores.into_iter().map(|(place, value)| Update { place, value, source: source.clone() }).collect();
        let store =
            add_step(function, plain(order, vec![Case { updates, ..Case::new(source.clone(), onward.clone()) }]));
        let taken = Case { guard: self.condition.clone(), ..Case::new(source.clone(), Exit::Goto(store)) };
        let passed = (!self.condition.is_true()).then(|| Case::new(source.clone(), onward));
        let test = plain(order.filter(|_| inner), [taken].into_iter().chain(passed).collect());
        match self.after {
            Some(case) => function.steps[id].cases[case].exit = Exit::Goto(add_step(function, test)),
            None => function.steps[id] = test,
        }
    }
}
