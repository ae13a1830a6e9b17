//! One transition for each step: its operation, then the first case whose guard holds.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Lowering, Result,
    races::Access,
    variables::{Aspect, Located},
};
use crate::{
    analysis::flow::Flow,
    model::{Action, GoalKind},
    spec::{CaseId, Choice, Exit, Expr, ExprKind, Name, Operation, Place, Step, StepId, Type},
    up::{
        control::{self, NOBODY, PC, SHOWN, TURN, between_moves, going},
        system::{Meaning, Transition},
        term::{Range, Term},
    },
};

/// The cases of a step nest, one in the `else` of the last.
const MAX_CASES: usize = 256;

impl Lowering<'_> {
    pub(super) fn step_transitions(&mut self) -> Result<Vec<Transition>> {
        let repeating = Flow::new(self.code()).in_cycle;
        self.code().steps.iter().map(|(id, step)| self.step_transition(id, step, repeating.contains(id))).collect()
    }

    fn step_transition(&mut self, id: StepId, step: &Step, repeats: bool) -> Result<Transition> {
        self.source = step.source.clone();
        if step.cases.len() > MAX_CASES {
            return Err(self.refusal(&format!("a step with more than {MAX_CASES} cases")));
        }
        if step.atomic.is_some() {
            return Err(self.refusal("an atomic access"));
        }
        let inner = step.inner && id != StepId::ENTRY;
        let may_move = match id {
            StepId::ENTRY => going().and(TURN.read().equals(NOBODY).or(TURN.read().equals(&self.me))),
            _ if inner => going(),
            _ => between_moves(),
        };
        let is_here = PC.read_of(&self.me).equals(self.position(self.function, Some(id)));
        let mut guard = is_here.and(may_move).and(self.is_blocked(step)?.not());
        let (mut inputs, mut fields) = (Vec::new(), Vec::new());
        match &step.operation {
            None => {}
            Some(Operation::AcquireShared(_) | Operation::TryAcquire { shared: true, .. }) => {
                return Err(self.refusal("a read lock"));
            }
            Some(Operation::Await(_)) => return Err(self.refusal("a semaphore or a barrier")),
            Some(Operation::Acquire(mutex)) => self.acquire(mutex)?,
            Some(Operation::TryAcquire { mutex, into, .. }) => self.try_acquire(mutex, into)?,
            Some(Operation::Choose { into, choice }) => {
                let cells = into.scalars(&self.spec.layout);
                let (chosen, values) = self.inputs(&cells)?;
                inputs = chosen;
                self.store_all(&cells, values.iter().map(|value| (value.clone(), 1.into())).collect())?;
                fields = values.iter().map(|value| value.times(SHOWN.slot().read(Range::FLAG))).collect();
                if let Choice::Failure(_) = choice {
                    // Determinism is asked of runs in which allocation succeeds.
                    let fails = Term::any(values.iter().map(|value| value.differs(0)));
                    guard = guard.and(fails.not().or(SHOWN.read().equals(1)));
                }
            }
            Some(Operation::Spawn { function, arguments, into }) => self.spawn(*function, arguments, into)?,
            Some(Operation::Join { thread, into }) => self.join(thread, into.as_ref())?,
            Some(Operation::Call { .. }) => return Err(self.refusal("a call that was not inlined")),
            Some(Operation::Allocate { .. }) => return Err(self.refusal("the heap, or a local whose address is taken")),
        }
        self.cases(CaseId { function: self.function, step: id, case: 0 }, step)?;
        let (name, meaning) = (["step", &self.code().name, &step.name], Meaning::Step { inner, repeats });
        Ok(Transition { inputs, fields, ..self.transition(&name, meaning, step.source.to_string(), guard) })
    }

    /// This case and those after it.
    fn cases(&mut self, id: CaseId, step: &Step) -> Result<()> {
        let Some(case) = step.cases.get(id.case) else {
            self.not_modelled();
            return Ok(());
        };
        self.source = case.source.clone();
        let guard = self.condition(&case.guard)?;
        let outer = self.block.open(&guard);
        if guard.value() != Some(0) {
            self.take(id)?;
        }
        let then = self.block.close(outer);
        let outer = self.block.open(&guard.not());
        if guard.value() != Some(1) {
            self.cases(CaseId { case: id.case + 1, ..id }, step)?;
        }
        let otherwise = self.block.close(outer);
        self.block.branch(&guard, then, otherwise);
        Ok(())
    }

    fn take(&mut self, id: CaseId) -> Result<()> {
        let (case, monitor) = (self.spec.case(id), self.model.monitor(id));
        self.block.note(match &case.exit {
            Exit::Fail(_, reason) | Exit::Unsupported(reason) => format!("{}: {reason}", case.source),
            _ => case.source.to_string(),
        });
        self.monitor(&monitor.before)?;
        for read in &case.reads {
            self.watch_read(&read.place)?;
        }
        let mut values = Vec::new();
        for update in &case.updates {
            self.source = update.source.clone();
            values.push(self.value_for(&update.place, &update.value)?);
        }
        let places = case.updates.iter().map(|update| update.place.clone()).collect_vec();
        let mut operands = Vec::new();
        for effect in &case.effects {
            self.source = effect.source.clone();
            let mut operand = self.effect_operand(&effect.kind)?;
            if operand.offset.value().is_none() && !places.is_empty() {
                operand.offset = self.block.saved(&operand.offset);
            }
            operands.push(operand);
        }
        self.source = case.source.clone();
        self.store_all(&places, values)?;
        for (effect, operand) in case.effects.iter().zip(&operands) {
            self.effect(&effect.kind, operand)?;
        }
        self.monitor(&monitor.after)?;
        self.leave(&case.exit)
    }

    /// The number to store in the place, and whether it is set.
    pub(super) fn value_for(&mut self, place: &Place, value: &Expr) -> Result<(Term, Term)> {
        if place.ty().is_sync() && *value.kind() != ExprKind::Unset {
            return Err(self.refusal("a copy of a mutex or condition variable"));
        }
        let number = if place.ty().is_sync() { control::UNINITIALISED.into() } else { self.integer(value)? };
        Ok((number, if self.maybe_unset.includes(self.function, place) { self.is_set(value)? } else { 1.into() }))
    }

    /// Stores in all the places at once: each index and value is as it was before the first store.
    pub(super) fn store_all(&mut self, places: &[Place], values: Vec<(Term, Term)>) -> Result<()> {
        let (mut written, mut stores): (BTreeSet<Name>, Vec<(Located, Term, Term)>) = Default::default();
        for (place, (value, is_set)) in places.iter().zip(values) {
            let mut at = self.locate(place)?;
            let (slot, range) = self.slot(&at, Aspect::Value)?;
            let value = self.block.confined(&value, range);
            let [offset, value, is_set] = [at.offset, value, is_set].map(|term| {
                if term.reads(&|variable| written.contains(variable)) { self.block.saved(&term) } else { term }
            });
            at.offset = offset;
            written.insert(slot.variable);
            if self.maybe_unset.includes(self.function, place) {
                written.insert(self.slot(&at, Aspect::IsSet)?.0.variable);
            }
            stores.push((at, value, is_set));
        }
        for (at, value, is_set) in stores {
            self.watch(&at, Access::Write);
            self.store(&at, &value, &is_set)?;
        }
        Ok(())
    }

    fn leave(&mut self, exit: &Exit) -> Result<()> {
        match exit {
            Exit::Goto(next) => {
                self.arrive(*next)?;
                let keeps_turn = self.code().steps[*next].inner;
                self.block.set(TURN.slot(), if keeps_turn { self.me.clone() } else { NOBODY.into() });
            }
            Exit::Return => {
                let position = self.position(self.function, None);
                self.block.set(PC.slot_of(&self.me), position);
                self.block.set(TURN.slot(), &self.me);
            }
            Exit::EndThread => self.end_thread()?,
            Exit::EndProcess | Exit::Discard => self.block.stop(control::ENDED),
            Exit::Fail(property, _) => self.block.stop(control::fault(*property)),
            Exit::Unsupported(_) => self.not_modelled(),
        }
        Ok(())
    }

    fn not_modelled(&mut self) {
        self.flags.not_modelled = true;
        self.block.stop(control::NOT_MODELLED);
    }

    pub(super) fn monitor(&mut self, actions: &[Action]) -> Result<()> {
        let outer = std::mem::replace(&mut self.may_stray, true);
        actions.iter().try_for_each(|action| self.action(action))?;
        self.may_stray = outer;
        Ok(())
    }

    fn action(&mut self, action: &Action) -> Result<()> {
        match action {
            Action::Assign(place, value) => self.assign(place, value)?,
            Action::Reach(goal, condition) => match self.model.goals[*goal].kind {
                GoalKind::Trigger => {}
                GoalKind::TooLarge => {
                    let condition = self.condition(condition)?;
                    self.block.stop_if(&condition, control::OUT_OF_RANGE);
                }
                GoalKind::Violation | GoalKind::Witness => {
                    let (condition, flag) = (self.condition(condition)?, self.flag(self.model.goals[*goal]));
                    self.block.set_if(&condition, flag, 1);
                }
            },
            Action::If(condition, actions) => {
                let condition = self.condition(condition)?;
                let outer = self.block.open(&condition);
                self.monitor(actions)?;
                self.block.close_if(outer, &condition);
            }
        }
        Ok(())
    }

    fn assign(&mut self, place: &Place, value: &Expr) -> Result<()> {
        let at = self.locate(place)?;
        let is_test = *value.ty() == Type::Bool && matches!(value.kind(), ExprKind::Unary(..) | ExprKind::Binary(..));
        if is_test && place.path.is_empty() && !self.maybe_unset.includes(self.function, place) {
            let (condition, (slot, _)) = (self.condition(value)?, self.slot(&at, Aspect::Value)?);
            self.block.set_either(&condition, slot, 1, 0);
            return Ok(());
        }
        let (value, is_set) = self.value_for(place, value)?;
        self.store(&at, &value, &is_set)
    }
}
