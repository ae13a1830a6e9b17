//! Builds a function's steps in the order that its code is met.
//!
//! One step is always open. Checks are added to it until an access, an operation or a jump closes it.
//! Code that nothing reaches is built like any other, and dropped at the end.

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::{EntitySet, PrimaryMap};

use super::{
    Lowered, Unsupported,
    sections::{self, Mark},
};
use crate::{
    c::loops::Loop,
    spec::{
        BuiltIn, Case, Effect, EffectKind, Exit, Expr, Operation, Ordering, Place, Source, Step, StepId, Update, fold,
    },
};

/// How many of a step's latest checks a new one is compared with, so as not to repeat one.
const CHECKS_COMPARED: usize = 8;

pub struct Graph {
    steps: PrimaryMap<StepId, Step>,
    reached: EntitySet<StepId>,
    open: StepId,
    marks: HashMap<StepId, Mark>,
    pub loops: Vec<Loop>,
    /// The line of what is being lowered.
    pub source: Source,
}

impl Graph {
    pub fn new(source: Source) -> Self {
        let mut graph = Self {
            steps: PrimaryMap::new(),
            reached: EntitySet::new(),
            open: StepId::ENTRY,
            marks: HashMap::new(),
            loops: Vec::new(),
            source,
        };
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
            self.close();
        }
    }

    pub fn close(&mut self) {
        self.advance(Vec::new(), Vec::new());
    }

    /// Makes the open step's access atomic.
    pub fn make_atomic(&mut self, order: Ordering) {
        self.steps[self.open].atomic = Some(order);
    }

    /// That of the open step, if it is atomic.
    pub fn order(&self) -> Option<Ordering> {
        self.steps[self.open].atomic
    }

    /// Opens an atomic step that blocks until the condition holds.
    pub fn wait_until(&mut self, condition: Expr) {
        self.start(Operation::Await(condition));
        self.make_atomic(Ordering::SeqCst);
    }

    /// An empty step that begins or ends an atomic section.
    pub fn mark(&mut self, mark: Mark) {
        self.flush();
        self.marks.insert(self.open, mark);
        self.close();
    }

    pub fn has_sections(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn store_and_leave_if(&mut self, guard: Expr, stores: Vec<(Place, Expr)>, exit: Exit) {
        if !guard.is_false() {
            self.push(Case { guard, updates: self.updates(stores), ..Case::new(self.source.clone(), exit) });
        }
    }

    fn updates(&self, stores: impl IntoIterator<Item = (Place, Expr)>) -> Vec<Update> {
        let update = |(place, value): (Place, Expr)| Update {
            value: fold::cast(value, place.ty()),
            place,
            source: self.source.clone(),
        };
        stores.into_iter().map(update).collect()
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
            self.leave_if(guard, Exit::Unsupported(Unsupported::because(what()).0.into()));
        }
    }

    /// Why some run cannot be followed through the steps so far.
    pub fn refusal(&self) -> Option<Unsupported> {
        self.steps.values().flat_map(|step| &step.cases).find_map(|case| match &case.exit {
            Exit::Unsupported(why) => Some(Unsupported(why.reason.clone())),
            _ => None,
        })
    }

    /// Whether some step so far takes a lock.
    pub fn has_locked(&self) -> bool {
        self.steps.values().filter_map(|step| step.operation.as_ref()).any(|operation| operation.mutex().is_some())
    }

    /// Ends the run here if that could not be lowered.
    pub fn settle<T>(&mut self, outcome: Lowered<T>) -> Option<T> {
        outcome.map_err(|Unsupported(reason)| self.leave(Exit::Unsupported(reason.into()))).ok()
    }

    /// One step that stores all of these at once.
    pub fn store(&mut self, stores: impl IntoIterator<Item = (Place, Expr)>) {
        let updates = self.updates(stores);
        if !updates.is_empty() {
            self.advance(updates, Vec::new());
        }
    }

    pub fn effect(&mut self, kind: EffectKind) {
        self.advance(Vec::new(), vec![Effect { kind, source: self.source.clone() }]);
    }

    pub fn operate(&mut self, operation: Operation) {
        self.start(operation);
        self.close();
    }

    /// An operation and some stores, in one step that orders nothing by them.
    pub fn operate_and_store(&mut self, operation: Operation, stores: Vec<(Place, Expr)>) {
        self.start(operation);
        self.make_atomic(Ordering::Relaxed);
        self.store(stores);
    }

    /// An operation comes before its step's cases, so the checks on its operands get a step of their own.
    fn start(&mut self, operation: Operation) {
        self.flush();
        let step = &mut self.steps[self.open];
        (step.operation, step.source) = (Some(operation), self.source.clone());
    }

    /// The steps that the entry leads to, each named after its line. One that is reached both in and out of
    /// an atomic section is there twice. `taken` is as [`sections::place_in`] needs it.
    pub fn finish(self, taken: Option<&Place>, is_main: bool) -> (PrimaryMap<StepId, Step>, Vec<Loop>) {
        let (mut pending, mut kept) = (vec![(StepId::ENTRY, 0)], BTreeMap::new());
        while let Some((id, depth)) = pending.pop() {
            kept.entry((id, depth)).or_insert_with(|| {
                let mut step = self.steps[id].clone();
                let after = sections::place_in(&mut step, self.marks.get(&id).copied(), depth, taken, is_main);
                pending.extend(step.successors().map(|next| (next, after)));
                (step, after)
            });
        }
        let renamed: HashMap<_, _> = kept.keys().copied().zip((0..).map(StepId::from_u32)).collect();
        let (mut steps, mut on_line) = (PrimaryMap::new(), HashMap::new());
        for ((id, _), (mut step, after)) in kept {
            let line = step.source.line;
            step.name = match on_line.entry(line).and_modify(|count| *count += 1).or_insert(1) {
                _ if id == StepId::ENTRY => "entry".into(),
                1 => format!("line{line}").into(),
                count => format!("line{line}_{count}").into(),
            };
            if step.cases.is_empty() {
                let reason = Unsupported::because("a jump into this expression").0;
                step.cases.push(Case::new(step.source.clone(), Exit::Unsupported(reason.into())));
            }
            for case in &mut step.cases {
                if let Exit::Goto(next) = &mut case.exit {
                    *next = renamed[&(*next, after)];
                }
            }
            steps.push(step);
        }
        let loops = self.loops.into_iter().filter_map(|it| Some(Loop { head: *renamed.get(&(it.head, 0))?, ..it }));
        (steps, loops.collect())
    }
}
