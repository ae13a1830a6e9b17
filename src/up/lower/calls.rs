//! How a run starts, how calls start and return, and when a run may rest.

use super::{Lowering, Position, Result, assignments::result_cells, has_exit, objects::Holder};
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
            (Variant::Calming, "calming", "All that the bounds allow, until spurious wake-ups stop."),
            (Variant::Fair, "fair", "All that the bounds allow, with the laps that tell which runs are fair."),
        ];
        let is_running = !self.spec.functions.values().any(|it| matches!(it.role, Role::Initialiser | Role::Main));
        self.me = 0.into();
        let (sleeps, races) = (self.waits.are_possible(), self.races.is_possible());
        let optional = [(Variant::Calming, sleeps), (Variant::Races, races), (Variant::Fair, self.needs_fairness())];
        let is_needed = |it: Variant| !optional.contains(&(it, false));
        let start = |(variant, name, note): (Variant, &str, &str)| {
            self.block.set(SHOWN.slot(), i128::from(variant != Variant::Alone));
            if variant == Variant::Races {
                self.block.set(WATCH.slot(), READY);
            }
            self.block.set_if(&Term::truth(variant == Variant::Calming), SPURIOUS.slot(), FOR_NOW);
            self.block.set_if(&Term::truth(variant == Variant::Fair), FAIR.slot(), 1);
            if is_running {
                self.monitor(&self.model.on_start)?;
            }
            Ok((
                variant,
                self.unguarded_transition(&["start", name], Meaning::Bookkeeping, note.into(), Term::truth(true)),
            ))
        };
        variants.into_iter().filter(|(variant, ..)| is_needed(*variant)).map(start).collect()
    }

    /// Rules about states are judged from here on.
    pub(super) fn start_running(&mut self) -> Result<()> {
        self.block.set(PHASE.slot(), RUNNING);
        self.monitor(&self.model.on_start)
    }

    fn is_client(&self) -> Term {
        self.me.below(self.bounds.clients as i128)
    }

    /// The clients and the interrupts.
    fn every_caller(&self) -> impl Iterator<Item = Term> + use<> {
        self.every_client().chain(self.every_handler_thread())
    }

    fn all_idle(threads: impl Iterator<Item = Term>) -> Term {
        Term::all(threads.map(|thread| is_idle(&thread)))
    }

    /// Whether the acting thread may call the function now, `requires` aside.
    fn may_call(&self) -> Term {
        let (me, in_phase) = (&self.me, |phase| PHASE.read().equals(phase));
        let in_turn = match self.code().role {
            _ if self.code().priority.is_some() => is_idle(me).and(in_phase(RUNNING)),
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
        in_turn.and(between_moves()).and(self.is_preempted(None).not())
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
            _ if code.priority.is_some() => self.start_handler(),
            Role::Main if self.spec.has_handlers() => self.start_running()?,
            Role::Api if self.bounds.calls.is_some() => self.count(CALLS, 1),
            Role::Destructor => {
                self.block.set(PHASE.slot(), ENDING);
                self.every_caller().for_each(|caller| self.order_after(&caller, &0.into()));
            }
            _ => {}
        }
        let ghost_code = self.model.on_call.get(&self.function).map_or(&[][..], Vec::as_slice);
        self.monitor(ghost_code)?;
        self.reset_dead_locals(StepId::ENTRY, cells.iter(), ghost_code.iter(), None);
        self.arrive(StepId::ENTRY)?;
        let goes_on = self.is_blocked(&code.steps[StepId::ENTRY])?.not();
        self.block.set_if(&goes_on, TURN.slot(), &self.me);
        let caller = if code.priority.is_some() { "An interrupt" } else { "A client" };
        let (meaning, note) = (Meaning::Call(self.function), format!("{caller} calls {}.", code.name));
        Ok(Some(Transition { inputs, fields, ..self.transition(&["call", &code.name], meaning, note, guard) }))
    }

    /// A return, or the end of a thread that does not return.
    pub(super) fn end_transition(&mut self, position: Position) -> Result<Option<Transition>> {
        let (code, function, returns) = (self.code(), self.function, position == Position::Return);
        if !has_exit(code, if returns { &Exit::Return } else { &Exit::EndThread }) {
            return Ok(None);
        }
        let shown = result_cells(self.spec, function).into_iter().filter(|_| returns);
        let fields = shown.map(|cell| self.integer(&cell.read())).collect::<Result<_>>()?;
        let (is_client, mut has_failed) = (self.is_client(), Term::truth(false));
        if let Some(succeeds) = code.succeeds.as_ref().filter(|_| returns) {
            let succeeds = self.condition(succeeds)?;
            has_failed = self.block.select(&succeeds, 0, 1).equals(1);
        }
        self.when(&is_client, Self::hand_over)?;
        self.when(&is_client.not().and(Term::truth(code.priority.is_none())), Self::leave_exit_value)?;
        self.end_handler();
        self.note_masking(None);
        let is_local = |holder| matches!(holder, Holder::Local(owner, _) if owner == function);
        if self.variables.columns().any(|it| is_local(it.holder) && self.aiming.content(it).has_blocks()) {
            self.block.set(UNSWEPT.slot(), 1);
        }
        self.clear(is_local, &self.me.clone());
        self.block.set(PC.slot_of(&self.me), IDLE);
        self.block.set(TURN.slot(), NOBODY);
        if returns {
            self.when(&is_client, |this| this.return_to_client(&has_failed))?;
        } else if matches!(code.role, Role::Initialiser | Role::Main) {
            // With no other thread, nothing can happen any more.
            self.block.stop_if(&PHASE.read().equals(STARTING), ENDED);
        }
        let guard = PC.read_of(&self.me).equals(self.position(function, position)).and(going());
        let (event, note) = if returns { ("return", "returns") } else { ("end", "ends its thread") };
        let transition =
            self.transition(&[event, &code.name], Meaning::Return, format!("{} {note}.", code.name), guard);
        Ok(Some(Transition { fields, ..transition }))
    }

    fn return_to_client(&mut self, has_failed: &Term) -> Result<()> {
        let role = self.code().role;
        if role != Role::Main {
            self.misuse_if(&LOCKS.read_of(&self.me).differs(0));
        }
        if matches!(role, Role::Main | Role::Destructor) {
            self.block.stop(ENDED);
        }
        if role == Role::Initialiser {
            self.block.stop_if(has_failed, ENDED);
            self.start_running()?;
            self.every_caller().for_each(|caller| self.order_after(&self.me.clone(), &caller));
        } else if self.spec.serial {
            self.every_client().for_each(|client| self.order_after(&self.me.clone(), &client));
        }
        Ok(())
    }

    /// Gives a step to the states that have none and yet are no deadlock.
    pub(super) fn rest_transition(&mut self) -> Transition {
        let lenders = self.every_client().filter(|_| !self.lent.is_empty());
        let may_release = lenders.map(|client| is_idle(&client).and(LOANS.read_of(&client).differs(0)));
        let mut guard = going().not().or(Self::all_idle(self.every_thread())).or(Term::any(may_release));
        if self.spec.main().is_none() {
            let is_free = Term::truth(!self.spec.serial).or(Self::all_idle(self.every_client()));
            guard = guard.or(PHASE.read().equals(RUNNING).and(is_free).and(self.waits_for_sleepers()));
        }
        let guard = guard.and(OUTCOME.read().differs(RELOCKED));
        let note = "No deadlock: the run has stopped, no thread is busy, or a further call might release or wake one.";
        self.unguarded_transition(&["may", "rest"], Meaning::Bookkeeping, note.into(), guard)
    }
}
