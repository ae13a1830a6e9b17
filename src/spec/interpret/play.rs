//! Plays a move step by step, in time that does not depend on how large the state is.

use std::hash::BuildHasher;

use super::{
    Event, Halt, Machine, Observer, Phase, Record, Refused,
    leap::{Cell, Leap, Slopes},
    message,
    pacer::Pacer,
};
use crate::spec::{Actor, Call, Move, Repeat, Role, Source};

/// A second machine that follows one step behind, for observers that look back. A copy made before each step would
/// cost a whole array for each store in one.
#[derive(Clone, Default)]
pub struct Shadow<'a> {
    machine: Option<Machine<'a>>,
    /// The step that it has yet to take, with the values chosen in it.
    owed: Option<(Actor, Vec<i128>)>,
}

impl<'a> Shadow<'a> {
    fn caught_up(&mut self) -> Option<&mut Machine<'a>> {
        let machine = self.machine.as_mut()?;
        if let Some((actor, choices)) = self.owed.take() {
            machine.execute(actor, &mut choices.into_iter(), &mut ());
            machine.halt = None;
        }
        Some(machine)
    }
}

impl<'a> Machine<'a> {
    /// Plays one move. A thread that is asleep may move, since a wait can end spuriously.
    pub fn play(&mut self, turn: &Move, observer: &mut impl Observer<'a>) -> Result<(), Refused> {
        self.play_with(&mut Shadow::default(), turn, observer)
    }

    /// For one move after another. Nothing else may change the state in between.
    pub fn play_with(
        &mut self,
        shadow: &mut Shadow<'a>,
        turn: &Move,
        observer: &mut impl Observer<'a>,
    ) -> Result<(), Refused> {
        let mut play = Play { steps_left: observer.max_steps(), machine: self, shadow, observer };
        if let Some(repeat) = &turn.after {
            play.repeat(turn.actor, repeat)?;
            if play.machine.halt.is_some() {
                return Ok(());
            }
        }
        play.make(turn)
    }

    fn begin(&mut self, actor: Actor, call: &Call) {
        match self.spec.functions[call.function].role {
            Role::Destructor => self.phase = Phase::Ending,
            Role::Main if self.spec.has_handlers() => self.phase = Phase::Running,
            _ => {}
        }
        let frame = self.frame(call.function, call.arguments.iter().map(|&argument| Some(argument)));
        self.threads.entry(actor).or_default().frames.push(frame);
    }

    /// Whether the thread's move is not over yet.
    fn goes_on(&self, actor: Actor) -> bool {
        let is_inner = self.next_step(actor).is_some_and(|step| step.inner);
        self.halt.is_none() && (is_inner || self.top(actor).is_some_and(|frame| frame.resumed))
    }
}

struct Play<'p, 'a> {
    machine: &'p mut Machine<'a>,
    shadow: &'p mut Shadow<'a>,
    observer: &'p mut dyn Observer<'a>,
    steps_left: usize,
}

impl<'a> Play<'_, 'a> {
    fn make(&mut self, turn: &Move) -> Result<(), Refused> {
        let (actor, machine) = (turn.actor, &mut *self.machine);
        match &turn.call {
            Some(call) if machine.may_call(actor, call) => {
                machine.begin(actor, call);
                self.shadow.caught_up().into_iter().for_each(|shadow| shadow.begin(actor, call));
                self.observer.called(machine, actor, call);
                if machine.is_blocked(actor) {
                    return Ok(());
                }
            }
            None if machine.halt.is_none()
                && machine.next_step(actor).is_some()
                && !machine.is_blocked(actor)
                && !machine.is_preempted(actor) => {}
            _ => return Err(Refused),
        }
        let (mut choices, mut cycle, mut pacer) = (turn.choices.iter().copied(), Cycle::default(), Pacer::default());
        // Where a round began, its length, and how much of it has been played.
        let mut round: Option<(Machine, usize, usize)> = None;
        loop {
            let record = self.step(actor, &mut choices);
            let Some(next) = self.machine.next_step(actor).filter(|_| self.machine.goes_on(actor)) else {
                return Ok(());
            };
            if cycle.is_closed(self.machine, &record) {
                self.machine.halt = Some(Halt::Loops(next.source.clone()));
                return Ok(());
            }
            if self.gives_up(&next.source) {
                return Ok(());
            }
            if let Some((_, _, played)) = &mut round {
                *played += 1;
            } else {
                let mark = foldhash::fast::FixedState::default().hash_one(record.case);
                round = pacer.note(mark).map(|length| (self.machine.clone(), length, 0));
            }
            if let Some((start, length, _)) = round.take_if(|(_, length, played)| played == length)
                && self.leap(start, actor, (Pacer::LEAST_LEAP, u64::MAX), &next.source, |it, slopes| {
                    steps(it, actor, length, slopes)
                }) > 0
            {
                pacer = Pacer::default();
            }
        }
    }

    fn step(&mut self, actor: Actor, choices: &mut dyn Iterator<Item = i128>) -> Record {
        if !self.observer.looks_back() {
            *self.shadow = Shadow::default();
        } else if self.shadow.caught_up().is_none() {
            self.shadow.machine = Some(self.machine.clone());
        }
        let (record, chosen) = self.machine.execute(actor, choices, self.observer);
        self.observer.stepped(self.shadow.machine.as_ref().unwrap_or(self.machine), &record, self.machine);
        self.shadow.owed = self.shadow.machine.is_some().then_some((actor, chosen));
        self.steps_left = self.steps_left.saturating_sub(1);
        record
    }

    fn gives_up(&mut self, source: &Source) -> bool {
        let gives_up = self.steps_left == 0 || self.observer.gives_up();
        if gives_up {
            self.machine.halt = Some(Halt::Unsupported(message::LONG_LOOP.into(), source.clone()));
        }
        gives_up
    }

    fn repeat(&mut self, actor: Actor, Repeat { moves, times }: &Repeat) -> Result<(), Refused> {
        let is_plain = |turn: &Move| turn.actor == actor && turn.after.is_none();
        let first = moves.first().filter(|_| moves.iter().all(is_plain)).ok_or(Refused)?;
        let called = first.call.as_ref().map(|call| &self.machine.spec.functions[call.function].source);
        let source = called.or(self.machine.next_step(actor).map(|step| &step.source)).ok_or(Refused)?;
        // After a round that allows no leap, twice as many are played before the next try.
        let (mut done, mut next_try, mut pause) = (0, 0u64, 1u64);
        while done < *times {
            let start = (done >= next_try).then(|| self.machine.clone());
            for turn in moves {
                self.make(turn)?;
                if self.machine.halt.is_some() || self.gives_up(source) {
                    return Ok(());
                }
            }
            if let Some(start) = start {
                let round = |it: &mut Machine<'a>, slopes: &mut Slopes| {
                    moves.iter().all(|turn| it.play(turn, slopes).is_ok() && it.halt.is_none())
                };
                let skipped = self.leap(start, actor, (1, times - done), source, round);
                (done, pause) = (done + skipped, if skipped > 0 { 1 } else { pause.saturating_mul(2) });
                next_try = done.saturating_add(pause);
            }
            done += 1;
        }
        Ok(())
    }

    /// A round has just been played from `start`. If it is the first of many that add the same amounts, skips all
    /// but the last of them, so that observers see both ends. Gives how many were skipped.
    fn leap(
        &mut self,
        mut start: Machine<'a>,
        actor: Actor,
        (least_steps, most_rounds): (u64, u64),
        source: &Source,
        round: impl FnOnce(&mut Machine<'a>, &mut Slopes) -> bool,
    ) -> u64 {
        let Some(mut slopes) = Slopes::between(&start, self.machine, actor, most_rounds) else { return 0 };
        let is_same = round(&mut start, &mut slopes) && start.is_like(self.machine);
        let rounds = if is_same { slopes.rounds().saturating_sub(2) } else { 0 };
        let [steps, calls] = [slopes.steps, slopes.calls].map(|each| rounds.saturating_mul(each));
        let leap = Leap { actor, source: source.clone(), steps, calls, is_private: slopes.is_private };
        if steps < least_steps || !self.observer.leaps(&leap) {
            return 0;
        }
        slopes.add(rounds, self.machine);
        *self.shadow = Shadow::default();
        rounds
    }
}

/// Takes so many steps within one move. Says whether it could, with no choice to make.
fn steps(machine: &mut Machine, actor: Actor, count: usize, slopes: &mut Slopes) -> bool {
    (0..count).all(|_| {
        let (record, chosen) = machine.execute(actor, &mut std::iter::empty(), slopes);
        slopes.stepped(machine, &record, machine);
        chosen.is_empty() && machine.goes_on(actor) && !slopes.gives_up()
    })
}

/// Brent's method: a loop is noticed by comparing with a state kept at doubling distances.
#[derive(Default)]
struct Cycle<'a> {
    steps: usize,
    kept: Option<Machine<'a>>,
    /// A cell that has differed from the kept state's. While it still does, nothing else need be compared.
    witness: Option<Cell>,
}

impl<'a> Cycle<'a> {
    /// Most moves are shorter, and are spared the copies.
    const FIRST_KEPT: usize = 16;

    fn is_closed(&mut self, machine: &Machine<'a>, record: &Record) -> bool {
        let actor = record.actor;
        self.kept.take_if(|_| record.events.iter().any(|(event, _)| matches!(event, Event::Chose(_))));
        if let Some(kept) = &self.kept {
            let differs = |cell: &Cell| cell.value(kept, actor) != cell.value(machine, actor);
            let written = record.events.iter().filter_map(|(event, _)| match event {
                Event::Wrote { location, .. } => Some(*location),
                _ => None,
            });
            self.witness = self.witness.into_iter().chain(written.map(|it| Cell::of(it, machine, actor))).find(differs);
            let place = |it: &Machine| (it.threads[&actor].frames.len(), it.top(actor).map(|frame| frame.step));
            if self.witness.is_none() && place(kept) == place(machine) && kept.is_like(machine) {
                return true;
            }
        }
        self.steps += 1;
        if self.steps >= Self::FIRST_KEPT && self.steps.is_power_of_two() {
            self.kept = Some(machine.clone());
        }
        false
    }
}
