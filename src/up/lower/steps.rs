//! One transition for each step: its operation, then the first case whose guard holds.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Lowering, Position, Result,
    variables::{Aspect, Located},
};
use crate::{
    analysis::flow::Flow,
    model::{Action, GoalKind, Told},
    spec::{
        CaseId, Choice, Effect, EffectKind, Exit, Expr, ExprKind, FunctionId, Name, Operation, Place, Role, Step,
        StepId, Type,
    },
    up::{
        control::{self, NOBODY, PC, SHOWN, TURN, between_moves, going},
        system::{Meaning, Transition},
        term::{Range, Term},
    },
};

/// The cases of a step nest, one in the `else` of the last.
const MAX_CASES: usize = 256;

/// What an effect acts on, worked out before anything is stored.
enum Operands {
    Cells(Vec<Vec<Located>>),
    /// The number of the block to free.
    Block(Term),
}

impl Lowering<'_> {
    pub(super) fn step_transitions(&mut self, flow: &Flow) -> Result<Vec<Transition>> {
        // Only a library's calls have to return. A thread may well loop for ever.
        let must_return = self.spec.main().is_none() && self.code().role != Role::Internal;
        let repeats = |step| must_return && flow.in_cycle.contains(step);
        self.code().steps.iter().map(|(id, step)| self.step_transition(id, step, repeats(id))).collect()
    }

    fn step_transition(&mut self, id: StepId, step: &Step, repeats: bool) -> Result<Transition> {
        self.source = step.source.clone();
        if step.cases.len() > MAX_CASES {
            return Err(self.refusal(&format!("a step with more than {MAX_CASES} cases")));
        }
        self.races.order = step.atomic;
        let inner = step.inner && id != StepId::ENTRY;
        let may_move = match id {
            _ if inner => going(),
            _ if id != StepId::ENTRY && !self.waits.are_retested_in(self.function) => between_moves(),
            _ => going().and(TURN.read().equals(NOBODY).or(TURN.read().equals(&self.me))),
        };
        let may_move = if inner { may_move } else { may_move.and(self.is_preempted(Some(id)).not()) };
        let held_off = self.hold_off_handlers(step)?;
        let is_here = PC.read_of(&self.me).equals(self.position(self.function, Position::Step(id)));
        let mut guard = is_here.and(may_move).and(self.is_blocked(step)?.not());
        let wakes = self.waits.wakes.contains(&(self.function, id));
        if wakes {
            guard = guard.and(self.wake_up());
        }
        let (mut inputs, mut fields) = (Vec::new(), Vec::new());
        match &step.operation {
            None => {}
            Some(Operation::Await(condition)) => {
                // The guard has let through a condition that is out of range, to end the run here.
                self.condition(condition)?;
                self.watch_accesses(&condition.reads(), &condition.reads(), &[])?;
            }
            Some(Operation::Acquire(mutex)) => self.acquire(mutex, false)?,
            Some(Operation::AcquireShared(mutex)) => self.acquire(mutex, true)?,
            Some(Operation::TryAcquire { mutex, shared, into }) => self.try_acquire(mutex, *shared, into)?,
            Some(Operation::Choose { into, choice }) => {
                let cells = into.scalars(&self.spec.layout);
                let (chosen, values) = self.inputs(&cells)?;
                inputs = chosen;
                self.store_all(&cells, values.iter().map(|value| (value.clone(), 1.into())).collect())?;
                let shown =
                    if matches!(choice, Choice::Argument(_)) { 1.into() } else { SHOWN.slot().read(Range::FLAG) };
                fields = values.iter().map(|value| value.times(&shown)).collect();
                if let Choice::Failure(_) = choice {
                    // Determinism is asked of runs in which allocation succeeds.
                    let fails = Term::any(values.iter().map(|value| value.differs(0)));
                    guard = guard.and(fails.not().or(SHOWN.read().equals(1)));
                }
            }
            Some(Operation::Spawn { function, arguments, into }) => self.spawn(*function, arguments, into)?,
            Some(Operation::Join { thread, into }) => self.join(thread, into.as_ref())?,
            Some(Operation::Call { .. }) => return Err(self.refusal("a call that was not inlined")),
            Some(Operation::Allocate { element, count, into, .. }) => self.allocate(id, element, count, into)?,
        }
        self.cases(CaseId { function: self.function, step: id, case: 0 }, step)?;
        self.let_in_handlers(&held_off);
        // A call that sleeps on each round of its loop is blocked, and does not diverge.
        let meaning = Meaning::Step { id, inner, repeats: repeats && !wakes };
        let name = ["step", &self.code().name, &step.name];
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
        let guard = self.block.known(guard);
        self.either(
            &guard,
            |this, holds| if holds { this.take(id) } else { this.cases(CaseId { case: id.case + 1, ..id }, step) },
        )
    }

    fn take(&mut self, id: CaseId) -> Result<()> {
        let (case, monitor) = (self.spec.case(id), self.model.monitor(id));
        self.block.note(match &case.exit {
            Exit::Fail(_, reason) => format!("{}: {reason}", case.source),
            Exit::Unsupported(reason) => format!("{}: {reason}", case.source),
            _ => case.source.to_string(),
        });
        self.monitor(&monitor.before)?;
        let places = case.updates.iter().map(|update| update.place.clone()).collect_vec();
        let listed = case.reads.iter().map(|read| &read.place).collect_vec();
        let reads = case.expressions().flat_map(Expr::reads).chain(listed.iter().copied()).collect_vec();
        let writes = case.updates.iter().filter(|it| !it.only_settles()).map(|it| &it.place).collect_vec();
        self.watch_accesses(&reads, &listed, &writes)?;
        let mut values = Vec::new();
        for update in &case.updates {
            self.source = update.source.clone();
            values.push(self.value_for(self.function, &update.place, &update.value)?);
        }
        let (mut operands, mut may_change) = (Vec::new(), !places.is_empty());
        for effect in &case.effects {
            operands.push(self.operands(effect, may_change)?);
            may_change |= matches!(effect.kind, EffectKind::Free(..));
        }
        self.source = case.source.clone();
        self.store_all(&places, values)?;
        let mut signals = 0;
        for (effect, operands) in case.effects.iter().zip(&operands) {
            match (&effect.kind, operands) {
                (_, Operands::Block(block)) => self.free(block)?,
                (EffectKind::Initialise(_), Operands::Cells(cells)) => self.initialise(&cells[0])?,
                (EffectKind::Destroy(_), Operands::Cells(cells)) => self.destroy(&cells[0])?,
                (EffectKind::Sleep { timed, .. }, Operands::Cells(cells)) => {
                    self.sleep(&cells[0], &cells[1], *timed)?
                }
                (EffectKind::Signal(_), Operands::Cells(cells)) => self.signal(&cells[0], signals)?,
                (EffectKind::Broadcast(_), Operands::Cells(cells)) => self.broadcast(&cells[0])?,
                (EffectKind::Release(_) | EffectKind::Free(..), Operands::Cells(cells)) => self.release(&cells[0])?,
            }
            signals += usize::from(matches!(effect.kind, EffectKind::Signal(_)));
        }
        self.monitor(&monitor.after)?;
        self.end_retest(case)?;
        let stored = places.iter().chain(self.code().steps[id.step].operation.as_ref().and_then(Operation::target));
        self.reset_dead_locals(id.step, stored, monitor.before.iter().chain(&monitor.after), Some(case));
        self.leave(&case.exit)
    }

    /// If the state `may_change` before the effect, they are kept as they are now.
    fn operands(&mut self, effect: &Effect, may_change: bool) -> Result<Operands> {
        self.source = effect.source.clone();
        if let EffectKind::Free(pointer, lifetime) = &effect.kind {
            return Ok(Operands::Block(self.freed_block(pointer, *lifetime)?));
        }
        let mut all = effect.kind.places().map(|place| self.locate(place)).collect::<Result<Vec<_>>>()?;
        all.iter_mut().for_each(|cells| self.freeze(cells, &|_| may_change));
        Ok(Operands::Cells(all))
    }

    /// The number to store in a place of that function, and whether it is set.
    pub(super) fn value_for(&mut self, owner: FunctionId, place: &Place, value: &Expr) -> Result<(Term, Term)> {
        if place.ty().is_sync() && *value.kind() != ExprKind::Unset {
            return Err(self.refusal("a copy of a mutex or condition variable"));
        }
        let number = if place.ty().is_sync() { control::UNINITIALISED.into() } else { self.integer(value)? };
        let is_tracked = self.aiming.columns(owner, place).iter().any(|column| self.contents.may_be_unset(column));
        Ok((number, if is_tracked { self.is_set(value)? } else { 1.into() }))
    }

    /// Stores in all the places at once: each index and value is as it was before the first store.
    pub(super) fn store_all(&mut self, places: &[Place], values: Vec<(Term, Term)>) -> Result<()> {
        let (mut written, mut stores) = (BTreeSet::<Name>::new(), Vec::new());
        for (place, (value, is_set)) in places.iter().zip(values) {
            let (mut cells, changes) = (self.locate(place)?, |variable: &Name| written.contains(variable));
            let [value, is_set] = [self.block.confined(&value, Range::WORD), is_set]
                .map(|term| if term.reads(&changes) { self.block.saved(&term) } else { term });
            self.freeze(&mut cells, &changes);
            for at in &cells {
                written.insert(self.slot(at, Aspect::Value)?.0.variable);
                if self.contents.may_be_unset(&at.column) {
                    written.insert(self.slot(at, Aspect::IsSet)?.0.variable);
                }
            }
            stores.push((cells, value, is_set));
        }
        stores.iter().try_for_each(|(cells, value, is_set)| self.store(cells, value, is_set))
    }

    fn leave(&mut self, exit: &Exit) -> Result<()> {
        match exit {
            Exit::Goto(next) => {
                self.arrive(*next)?;
                let keeps_turn = Term::truth(self.code().steps[*next].inner).or(self.is_retesting());
                self.block.set_either(&keeps_turn, TURN.slot(), &self.me, NOBODY);
            }
            Exit::Return | Exit::EndThread => {
                let position = if *exit == Exit::Return { Position::Return } else { Position::Exit };
                let position = self.position(self.function, position);
                self.block.set(PC.slot_of(&self.me), position);
                self.block.set(TURN.slot(), &self.me);
            }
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
                self.when(&condition, |this| this.monitor(actions))?;
            }
            Action::Tell(told @ (Told::Atom(..) | Told::Updating(_)), condition) => {
                let condition = self.condition(condition)?;
                self.tell(*told, &condition);
            }
            Action::Tell(..) => {}
        }
        Ok(())
    }

    fn assign(&mut self, place: &Place, value: &Expr) -> Result<()> {
        let cells = self.locate(place)?;
        let is_test = *value.ty() == Type::Bool && matches!(value.kind(), ExprKind::Unary(..) | ExprKind::Binary(..));
        if let [at] = &cells[..]
            && is_test
            && place.path.is_empty()
            && !self.contents.may_be_unset(&at.column)
        {
            let (condition, (slot, _)) = (self.condition(value)?, self.slot(at, Aspect::Value)?);
            self.block.set_either(&condition, slot, 1, 0);
            return Ok(());
        }
        let (value, is_set) = self.value_for(self.function, place, value)?;
        self.store(&cells, &value, &is_set)
    }
}
