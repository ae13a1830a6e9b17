//! Builds a function's steps in the order that its code is met.
//!
//! One step is always open. Checks are added to it until an access, an operation or a jump closes it.
//! Code that nothing reaches is built like any other, and dropped at the end.

use std::collections::HashMap;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use super::{Lowered, Unsupported};
use crate::spec::{
    BuiltIn, Case, Effect, EffectKind, Exit, Expr, Operation, Place, Source, Step, StepId, Update, fold,
};

/// How many of a step's latest checks a new one is compared with, so as not to repeat one.
const CHECKS_COMPARED: usize = 8;

pub struct Graph {
    steps: PrimaryMap<StepId, Step>,
    reached: EntitySet<StepId>,
    open: StepId,
    /// The line of what is being lowered.
    pub source: Source,
}

impl Graph {
    pub fn new(source: Source) -> Self {
        let mut graph = Self { steps: PrimaryMap::new(), reached: EntitySet::new(), open: StepId::ENTRY, source };
        graph.new_step();
        graph.assume_reached();
        graph
    }

    pub fn new_step(&mut self) -> StepId {
        let source = self.source.clone();
        self.steps.push(Step {
            name: "".into(),
            source,
            inner: false,
            atomic: None,
            operation: None,
            cases: Vec::new(),
        })
    }

    /// Goes on at this step. The open one must have been closed.
    pub fn resume(&mut self, step: StepId) {
        self.open = step;
    }

    /// Falls into this step, and goes on there.
    pub fn enter(&mut self, step: StepId) {
        self.leave(Exit::Goto(step));
        self.resume(step);
    }

    pub fn is_reached(&self) -> bool {
        self.reached.contains(self.open)
    }

    /// For a label, which later code may jump to.
    pub fn assume_reached(&mut self) {
        self.reached.insert(self.open);
    }

    /// Makes this the line of what follows.
    pub fn move_to(&mut self, source: &Source) {
        if *source != self.source {
            self.flush();
            self.source = source.clone();
        }
    }

    fn is_blank(&self) -> bool {
        self.steps[self.open].cases.is_empty() && self.steps[self.open].operation.is_none()
    }

    fn flush(&mut self) {
        if !self.is_blank() {
            self.advance(Vec::new(), Vec::new());
        }
    }

    fn push(&mut self, case: Case) {
        if self.is_blank() {
            self.steps[self.open].source = case.source.clone();
        }
        if let Some(next) = case.next().filter(|_| self.is_reached()) {
            self.reached.insert(next);
        }
        let closes = case.guard.is_true();
        self.steps[self.open].cases.push(case);
        if closes {
            self.open = self.new_step();
        }
    }

    fn advance(&mut self, updates: Vec<Update>, effects: Vec<Effect>) {
        // `push` makes this step, and opens it.
        let next = self.steps.next_key();
        self.push(Case { updates, effects, ..Case::new(self.source.clone(), Exit::Goto(next)) });
    }

    pub fn leave(&mut self, exit: Exit) {
        self.leave_if(Expr::bool(true), exit);
    }

    pub fn leave_if(&mut self, guard: Expr, exit: Exit) {
        let is_repeated =
            self.steps[self.open].cases.iter().rev().take(CHECKS_COMPARED).any(|case| case.guard == guard);
        if !guard.is_false() && !is_repeated {
            self.push(Case { guard, ..Case::new(self.source.clone(), exit) });
        }
    }

    pub fn fork(&mut self, condition: Expr, then: StepId, otherwise: StepId) {
        self.leave_if(condition, Exit::Goto(then));
        self.leave(Exit::Goto(otherwise));
    }

    /// The message is made only if it is needed.
    pub fn fail_if(&mut self, guard: Expr, property: BuiltIn, message: impl FnOnce() -> String) {
        if !guard.is_false() {
            self.leave_if(guard, Exit::Fail(property, message()));
        }
    }

    pub fn fail_unless(&mut self, guard: Expr, property: BuiltIn, message: impl FnOnce() -> String) {
        self.fail_if(fold::not(guard), property, message);
    }

    pub fn unsupported_if(&mut self, guard: Expr, what: impl FnOnce() -> String) {
        if !guard.is_false() {
            self.leave_if(guard, Exit::Unsupported(Unsupported::because(what()).0));
        }
    }

    /// Ends the run here if that could not be lowered.
    pub fn settle<T>(&mut self, outcome: Lowered<T>) -> Option<T> {
        outcome.map_err(|Unsupported(reason)| self.leave(Exit::Unsupported(reason))).ok()
    }

    /// One step that stores all of these at once.
    pub fn store(&mut self, stores: impl IntoIterator<Item = (Place, Expr)>) {
        let update = |(place, value)| Update { place, value, source: self.source.clone() };
        let updates: Vec<_> = stores.into_iter().map(update).collect();
        if !updates.is_empty() {
            self.advance(updates, Vec::new());
        }
    }

    pub fn effect(&mut self, kind: EffectKind) {
        self.advance(Vec::new(), vec![Effect { kind, source: self.source.clone() }]);
    }

    /// An operation comes before its step's cases, so the checks on its operands get a step of their own.
    pub fn operate(&mut self, operation: Operation) {
        self.flush();
        let step = &mut self.steps[self.open];
        (step.operation, step.source) = (Some(operation), self.source.clone());
        self.advance(Vec::new(), Vec::new());
    }

    /// The steps that the entry leads to, each named after its line.
    pub fn finish(self) -> PrimaryMap<StepId, Step> {
        let (mut pending, mut kept) = (vec![StepId::ENTRY], EntitySet::new());
        while let Some(step) = pending.pop() {
            if kept.insert(step) {
                pending.extend(self.steps[step].successors());
            }
        }
        let (mut steps, mut renamed) = (PrimaryMap::<StepId, Step>::new(), SecondaryMap::with_default(StepId::ENTRY));
        let mut on_line = HashMap::new();
        for (id, mut step) in self.steps.into_iter().filter(|(id, _)| kept.contains(*id)) {
            let line = step.source.line;
            step.name = match on_line.entry(line).and_modify(|count| *count += 1).or_insert(1) {
                _ if id == StepId::ENTRY => "entry".into(),
                1 => format!("line{line}").into(),
                count => format!("line{line}_{count}").into(),
            };
            if step.cases.is_empty() {
                let reason = Unsupported::because("a jump into this expression").0;
                step.cases.push(Case::new(step.source.clone(), Exit::Unsupported(reason)));
            }
            renamed[id] = steps.push(step);
        }
        for case in steps.values_mut().flat_map(|step| &mut step.cases) {
            if let Exit::Goto(next) = &mut case.exit {
                *next = renamed[*next];
            }
        }
        steps
    }
}
