//! How a run starts, how calls start and return, and when a run may rest.

use super::{Lowering, Result, has_exit, variables::Aspect};
use crate::{
    spec::{Exit, Role, StepId},
    up::{
        control::*,
        system::{Meaning, Transition, Variant},
        term::Term,
    },
};

impl Lowering<'_> {
    pub(super) fn starts(&mut self) -> Result<Vec<(Variant, Transition)>> {
        let variants = [
            (Variant::Plain, "plain", "All that the bounds allow."),
            (Variant::Races, "races", "The same, with any one access watched for a data race."),
            (Variant::Alone, "alone", "One client, whose events show its calls and results but no outside value."),
        ];
        let is_running = !self.spec.functions.values().any(|it| matches!(it.role, Role::Initialiser | Role::Main));
        self.me = 0.into();
        let start = |(variant, name, note): (Variant, &str, &str)| {
            self.block.set(SHOWN.slot(), i128::from(variant != Variant::Alone));
            if variant == Variant::Races && self.races.is_possible() {
                self.block.set(WATCH.slot(), READY);
            }
            if is_running {
                self.monitor(&self.model.on_start)?;
            }
            Ok((variant, self.transition(&["start", name], Meaning::Bookkeeping, note.into(), Term::truth(true))))
        };
        variants.into_iter().map(start).collect()
    }

    /// Rules about states are judged from here on.
    pub(super) fn start_running(&mut self) -> Result<()> {
        self.block.set(PHASE.slot(), RUNNING);
        self.monitor(&self.model.on_start)
    }

    fn is_client(&self) -> Term {
        self.me.below(self.bounds.clients as i128)
    }

    fn all_idle(threads: impl Iterator<Item = Term>) -> Term {
        threads.fold(Term::truth(true), |all, thread| all.and(is_idle(&thread)))
    }

    /// Whether the acting thread may call the function now, `requires` aside.
    fn may_call(&self) -> Term {
        let (me, in_phase) = (&self.me, |phase| PHASE.read().equals(phase));
        let in_turn = match self.code().role {
            Role::Api if self.spec.main().is_none() => {
                let is_free = if self.spec.serial { Self::all_idle(self.every_client()) } else { is_idle(me) };
                let has_calls = self.bounds.calls.map(|calls| CALLS.read_of(me).below(calls.min(1 << 20) as i128));
                let takes_part = me.equals(0).or(SHOWN.read().equals(1));
                let is_ready = self.is_client().and(is_free).and(in_phase(RUNNING)).and(takes_part);
                is_ready.and(has_calls.unwrap_or(Term::truth(true)))
            }
            Role::Initialiser | Role::Main => me.equals(0).and(is_idle(me)).and(in_phase(STARTING)),
            Role::Destructor => me.equals(0).and(Self::all_idle(self.every_client())).and(in_phase(RUNNING)),
            Role::Api | Role::Internal => Term::truth(false),
        };
        in_turn.and(between_moves())
    }

    /// The call and its first step are one move of the spec, unless that step has to wait.
    pub(super) fn call_transition(&mut self) -> Result<Option<Transition>> {
        let (code, mut guard) = (self.code(), self.may_call());
        if guard.value() == Some(0) {
            return Ok(None);
        }
        let cells = code.parameter_cells(&self.spec.layout);
        let (inputs, fields) = self.inputs(&cells)?;
        if let Some(requires) = &code.requires {
            self.arguments = cells.iter().cloned().zip(fields.iter().cloned()).collect();
            match self.in_guard(|this| this.condition(requires))? {
                Some((stops, holds)) => guard = guard.and(stops.not()).and(holds),
                None => {
                    let holds = self.condition(requires)?;
                    self.block.stop_if(&holds.not(), ENDED);
                }
            }
            self.arguments.clear();
        }
        self.store_all(&cells, fields.iter().map(|value| (value.clone(), 1.into())).collect())?;
        match code.role {
            Role::Api if self.bounds.calls.is_some() => self.count(CALLS, 1),
            Role::Destructor => {
                self.block.set(PHASE.slot(), ENDING);
                self.every_client().for_each(|client| self.order_after(&client, &0.into()));
            }
            _ => {}
        }
        self.monitor(self.model.on_call.get(&self.function).map_or(&[], Vec::as_slice))?;
        self.arrive(StepId::ENTRY)?;
        let goes_on = self.is_blocked(&code.steps[StepId::ENTRY])?.not();
        self.block.set_if(&goes_on, TURN.slot(), &self.me);
        let (meaning, note) = (Meaning::Call(self.function), format!("A client calls {}.", code.name));
        Ok(Some(Transition { inputs, fields, ..self.transition(&["call", &code.name], meaning, note, guard) }))
    }

    pub(super) fn return_transition(&mut self) -> Result<Option<Transition>> {
        let (code, me) = (self.code(), self.me.clone());
        let mut fields = Vec::new();
        if !has_exit(code, &Exit::Return) {
            return Ok(None);
        }
        for cell in code.result().into_iter().flat_map(|result| code.local_place(result).scalars(&self.spec.layout)) {
            let cell = self.locate(&cell)?;
            fields.push(self.load(&cell, Aspect::Value)?);
        }
        let is_client = self.is_client();
        let outer = self.block.open(&is_client);
        self.return_to_client()?;
        let to_client = self.block.close(outer);
        let outer = self.block.open(&is_client.not());
        self.leave_exit_value()?;
        let to_joiner = self.block.close(outer);
        self.block.branch(&is_client, to_client, to_joiner);
        self.become_idle();
        let guard = PC.read_of(&me).equals(self.position(self.function, None)).and(going());
        let note = format!("{} returns.", code.name);
        Ok(Some(Transition { fields, ..self.transition(&["return", &code.name], Meaning::Return, note, guard) }))
    }

    fn return_to_client(&mut self) -> Result<()> {
        let code = self.code();
        if code.role != Role::Main {
            self.misuse_if(&LOCKS.read_of(&self.me).differs(0));
        }
        match code.role {
            Role::Main | Role::Destructor => self.block.stop(ENDED),
            Role::Initialiser => {
                if let Some(succeeds) = &code.succeeds {
                    let succeeds = self.condition(succeeds)?;
                    self.block.stop_if(&succeeds.not(), ENDED);
                }
                self.start_running()?;
            }
            Role::Api | Role::Internal => {}
        }
        if code.role == Role::Initialiser || self.spec.serial {
            self.every_client().for_each(|client| self.order_after(&self.me.clone(), &client));
        }
        Ok(())
    }

    fn leave_exit_value(&mut self) -> Result<()> {
        let code = self.code();
        let result =
            code.result().and_then(|result| code.local_place(result).scalars(&self.spec.layout).into_iter().next());
        let Some(result) = result.filter(|_| self.is_client().value() != Some(1)) else { return Ok(()) };
        let value = self.integer(&result.read())?;
        self.block.set(EXIT_VALUE.slot_of(&self.me), value);
        if self.maybe_unset.exit_values() {
            let is_set = self.is_set(&result.read())?;
            self.block.set(EXIT_VALUE_SET.slot_of(&self.me), is_set);
        }
        Ok(())
    }

    /// `pthread_exit`, which for a client skips all that a return does.
    pub(super) fn end_thread(&mut self) -> Result<()> {
        let is_thread = self.is_client().not();
        let outer = self.block.open(&is_thread);
        self.leave_exit_value()?;
        self.block.close_if(outer, &is_thread);
        if matches!(self.code().role, Role::Initialiser | Role::Main) {
            // With no other thread, nothing can happen any more.
            self.block.stop_if(&PHASE.read().equals(STARTING), ENDED);
        }
        if self.code().role == Role::Api {
            // The client may call again, and must find no value left over.
            self.block.stop_if(&self.is_client(), OUT_OF_RANGE);
        }
        self.block.set(PC.slot_of(&self.me), IDLE);
        self.block.set(TURN.slot(), NOBODY);
        Ok(())
    }

    fn become_idle(&mut self) {
        self.clear_locals();
        self.block.set(PC.slot_of(&self.me), IDLE);
        self.block.set(TURN.slot(), NOBODY);
    }

    /// Gives a step to the states that have none and yet are no deadlock.
    pub(super) fn rest_transition(&mut self) -> Transition {
        let lenders = self.every_client().filter(|_| !self.lent.is_empty());
        let may_release = lenders.map(|client| is_idle(&client).and(LOANS.read_of(&client).differs(0)));
        let guard = going().not().or(Self::all_idle(self.every_thread())).or(Term::any(may_release));
        let note = "No deadlock: the run has stopped, no thread is busy, or an idle client could release a mutex.";
        self.transition(&["may", "rest"], Meaning::Bookkeeping, note.into(), guard)
    }
}
