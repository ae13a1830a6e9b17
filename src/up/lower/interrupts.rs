//! Interrupt handlers. Those of one priority share a thread, and hold up every thread of a lower one.
//!
//! For races, a step that a handler cannot preempt is ordered with that handler as if both held one lock.

use std::collections::BTreeMap;

use super::{Lowering, Result};
use crate::{
    spec::{BinaryOp, Expr, FunctionId, Ordering, Spec, Step, StepId, fold},
    up::{control::*, term::Term},
};

pub struct Interrupts {
    /// The number of each handler's cells in the arrays that have one for each.
    pub handlers: BTreeMap<FunctionId, Term>,
    /// Some thread may rest at a choice with interrupts masked.
    pub rests_masked: bool,
}

impl Interrupts {
    pub fn new(spec: &Spec) -> Self {
        let mut functions = spec.functions.values().filter(|_| spec.has_handlers());
        Self {
            handlers: spec.handlers().zip(0..).map(|((id, _), number)| (id, Term::from(number))).collect(),
            rests_masked: functions.any(|it| it.steps.iter().any(|(id, step)| !step.inner && it.is_in_section(id))),
        }
    }
}

impl Lowering<'_> {
    /// The acting thread's priority, counted from 1 among those that handlers have. It is 0 for other code.
    pub(super) fn level(&self) -> i128 {
        self.bounds.priorities.iter().filter(|&&it| Some(it) <= self.code().priority).count() as i128
    }

    pub(super) fn every_handler_thread(&self) -> impl Iterator<Item = Term> + use<> {
        self.every_thread().skip(self.bounds.clients + self.bounds.pool)
    }

    /// Whether the acting thread is held up, at that step or else between calls.
    pub(super) fn is_preempted(&self, step: Option<StepId>) -> Term {
        if step.is_some_and(|step| self.code().is_in_section(step)) {
            return Term::truth(false);
        }
        let higher = self.every_handler_thread().skip(self.level() as usize).map(|thread| is_idle(&thread).not());
        let resting = self.every_thread().filter(|_| self.interrupts.rests_masked);
        Term::any(higher.chain(resting.map(|thread| MASKING.read_of(&thread).equals(1))))
    }

    /// Notes whether the acting thread has interrupts masked at that step, or else between calls.
    pub(super) fn note_masking(&mut self, step: Option<StepId>) {
        if self.interrupts.rests_masked {
            let is_masked = step.is_some_and(|step| self.code().is_in_section(step));
            self.block.set(MASKING.slot_of(&self.me), i128::from(is_masked));
        }
    }

    /// Orders the step after the last end of each handler that cannot preempt it. Gives those handlers' numbers, each
    /// with the condition under which it is one.
    pub(super) fn hold_off_handlers(&mut self, step: &Step) -> Result<Vec<(Term, Term)>> {
        let mut held_off = Vec::new();
        if !self.races.is_possible() {
            return Ok(held_off);
        }
        for (handler, number) in self.interrupts.handlers.clone() {
            let is_peer = self.spec.functions[handler].priority == self.code().priority;
            let mut is_held_off = Term::truth(is_peer || step.atomic == Some(Ordering::SeqCst));
            if is_held_off.value() == Some(0) {
                let is_enabled = self.is_enabled(handler)?;
                is_held_off = self.block.select(&is_enabled, 0, 1).equals(1);
            }
            self.block.set_if(&is_held_off.and(ENDED_AFTER.read_of(&number).equals(1)), ORDERED.slot_of(&self.me), 1);
            held_off.push((number, is_held_off));
        }
        Ok(held_off)
    }

    /// Orders the next start of each of those handlers after the step.
    pub(super) fn let_in_handlers(&mut self, held_off: &[(Term, Term)]) {
        for (number, is_held_off) in held_off {
            self.block.set_if(&is_held_off.and(ORDERED.read_of(&self.me).equals(1)), STARTS_AFTER.slot_of(number), 1);
        }
    }

    /// Whether the handler's assumption holds, for some arguments if it has any.
    fn is_enabled(&mut self, handler: FunctionId) -> Result<Term> {
        let conditions = self.spec.functions[handler].requires.iter().flat_map(|it| it.chain(BinaryOp::And));
        let closed = conditions.filter(|it| it.reads().iter().all(|place| place.is_shared())).cloned();
        self.condition(&closed.fold(Expr::bool(true), fold::and))
    }

    /// The handler's number, if the acting thread runs one and races are watched for.
    fn watched_handler(&self) -> Option<Term> {
        self.interrupts.handlers.get(&self.function).filter(|_| self.races.is_possible()).cloned()
    }

    pub(super) fn start_handler(&mut self) {
        if let Some(number) = self.watched_handler() {
            self.block.set_if(&STARTS_AFTER.read_of(&number).equals(1), ORDERED.slot_of(&self.me), 1);
        }
    }

    pub(super) fn end_handler(&mut self) {
        if let Some(number) = self.watched_handler() {
            self.block.set(ENDED_AFTER.slot_of(&number), ORDERED.read_of(&self.me));
        }
    }
}
