//! Lets a rule see that a call waits, by a flag of the clients' that the call raises just before.

use super::{edit::add_step, script::Script};
use crate::{
    analysis::waits,
    spec::{Case, Exit, Expr, Function, Operation, Ordering, Place, Step, fold},
};

/// On a condition variable, a semaphore or a barrier. Waiting for a lock or a thread does not count.
pub fn is_wait(step: &Step) -> bool {
    matches!(step.operation, Some(Operation::Await(_))) || step.cases.iter().any(waits::sleeps)
}

pub fn install(function: &mut Function, flag: &Place) {
    for id in function.steps.keys() {
        let step = function.steps[id].clone();
        let script = Script { source: step.source.clone(), steps: Vec::new() };
        let raise = |guard, next| script.case(guard, vec![(flag.clone(), Expr::bool(true))], Exit::Goto(next));
        let atomic = |order, cases| Step {
            atomic: Some(order),
            ..Step::new(step.name.clone(), step.source.clone(), None, cases)
        };
        if let Some(Operation::Await(condition)) = &step.operation {
            let wait = add_step(function, step.clone());
            let passes = script.case(Expr::bool(true), Vec::new(), Exit::Goto(wait));
            function.steps[id] = atomic(Ordering::SeqCst, vec![raise(fold::not(condition.clone()), wait), passes]);
            continue;
        }
        for (position, case) in step.cases.iter().enumerate().filter(|(_, case)| waits::sleeps(case)) {
            let sleep = Case { guard: Expr::bool(true), ..case.clone() };
            let sleep = add_step(function, Step::new("".into(), step.source.clone(), None, vec![sleep]));
            let raised = add_step(function, atomic(Ordering::Relaxed, vec![raise(Expr::bool(true), sleep)]));
            function.steps[id].cases[position] = script.case(case.guard.clone(), Vec::new(), Exit::Goto(raised));
        }
    }
}
