//! Builds a row of the client's steps.

use super::edit::add_step;
use crate::spec::{BinaryOp, Case, Exit, Expr, Function, Operation, Ordering, Place, Source, Step, Update};

/// Steps that run one after another.
pub struct Script {
    pub source: Source,
    /// The cases that go on have [`ONWARD`] as their exit.
    pub steps: Vec<Step>,
}

pub const ONWARD: Exit = Exit::Return;

pub type Stores = Vec<(Place, Expr)>;

impl Script {
    pub fn case(&self, guard: Expr, stores: Stores, exit: Exit) -> Case {
        let updates = stores.into_iter().map(|(place, value)| Update { place, value, source: self.source.clone() });
        Case { guard, updates: updates.collect(), ..Case::new(self.source.clone(), exit) }
    }

    /// Adds a step that makes the stores, unless `instead` applies.
    pub fn add(&mut self, operation: Option<Operation>, instead: Option<Case>, stores: Stores) {
        let instead = instead.filter(|case| !case.guard.is_false());
        if operation.is_some() || instead.is_some() || !stores.is_empty() {
            let cases = instead.into_iter().chain([self.case(Expr::bool(true), stores, ONWARD)]).collect();
            self.steps.push(Step::new("client".into(), self.source.clone(), operation, cases));
        }
    }

    /// Adds a step whose last case must apply if no other does.
    pub fn add_atomic(&mut self, cases: Vec<Case>) {
        self.steps.push(Step {
            atomic: Some(Ordering::SeqCst),
            ..Step::new("client".into(), self.source.clone(), None, cases)
        });
    }

    /// Lets no other thread run between the steps so far, so that a call which cannot be made never starts.
    pub fn make_section(&mut self) {
        if self.steps.first().is_some_and(|first| first.atomic.is_none()) {
            self.add_atomic(vec![self.case(Expr::bool(true), Vec::new(), ONWARD)]);
            self.steps.rotate_right(1);
        }
        for step in self.steps.iter_mut().skip(1) {
            (step.atomic, step.inner) = (step.atomic.or(Some(Ordering::SeqCst)), true);
        }
    }

    pub fn leave_if(&mut self, condition: Expr, exit: Exit) {
        self.add(None, Some(self.case(condition, Vec::new(), exit)), Vec::new());
    }

    /// Counts a call in or out. One caller's calls follow each other, but several callers are in no order.
    pub fn count(&mut self, (counter, limit): &(Place, u8), op: BinaryOp) {
        let number = |value: u8| Expr::constant(value.into(), counter.ty().clone());
        let is_full = Expr::binary(BinaryOp::Ge, counter.read(), number(*limit));
        let refused = (op == BinaryOp::Add).then(|| self.case(is_full, Vec::new(), Exit::Discard));
        self.add(None, refused, vec![(counter.clone(), Expr::binary(op, counter.read(), number(1)))]);
        let order = if *limit == 1 { Ordering::SeqCst } else { Ordering::Relaxed };
        self.steps.last_mut().into_iter().for_each(|step| step.atomic = Some(order));
    }

    /// Moves the steps into the function, to end with `exit`, and gives the way into them.
    pub fn finish(&mut self, function: &mut Function, exit: Exit) -> Exit {
        self.steps.drain(..).rev().fold(exit, |next, mut step| {
            step.cases.iter_mut().filter(|case| case.exit == ONWARD).for_each(|case| case.exit = next.clone());
            Exit::Goto(add_step(function, step))
        })
    }
}
