//! Condition variables: sleeping, waking, and the search for a wake-up that was lost.
//!
//! As in the spec, a sleeper stays asleep until it is signalled or has its mutex again. A signal that finds
//! sleepers is delivered by transitions of its own before anything else happens, since it may have to choose.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Lowering, Position, Result, variables::Located};
use crate::{
    analysis::waits::{retests, sleeps},
    spec::{Case, EffectKind, Exit, FunctionId, Operation, Spec, Step, StepId},
    up::{
        control::*,
        system::{Input, Meaning, Transition},
        term::{Range, Term},
    },
};

pub struct Waits {
    /// The steps that end a wait.
    pub wakes: BTreeSet<(FunctionId, StepId)>,
    /// Those after which the thread tests its condition again.
    retests: BTreeSet<(FunctionId, StepId)>,
    pub has_timers: bool,
    /// The most signals in one case, if there is anybody to wake.
    pub signals: usize,
}

impl Waits {
    pub fn new(spec: &Spec) -> Self {
        let cases = || spec.functions.keys().flat_map(|function| spec.cases_of(function));
        let sleeping = cases().filter(|(_, case)| sleeps(case));
        let wakes: BTreeSet<_> = sleeping.filter_map(|(id, case)| Some((id.function, case.next()?))).collect();
        let count =
            |case: &Case, test: fn(&EffectKind) -> bool| case.effects.iter().filter(|it| test(&it.kind)).count();
        let signals = cases().map(|(_, case)| count(case, |it| matches!(it, EffectKind::Signal(_))));
        Self {
            retests: wakes.iter().copied().filter(|&(id, step)| retests(&spec.functions[id], step)).collect(),
            has_timers: cases().any(|(_, it)| count(it, |it| matches!(it, EffectKind::Sleep { timed: true, .. })) > 0),
            signals: signals.max().filter(|_| !wakes.is_empty()).unwrap_or(0),
            wakes,
        }
    }

    pub fn are_possible(&self) -> bool {
        !self.wakes.is_empty()
    }

    pub fn are_retested(&self) -> bool {
        !self.retests.is_empty()
    }

    pub fn are_retested_in(&self, function: FunctionId) -> bool {
        self.retests.iter().any(|(id, _)| *id == function)
    }
}

impl Lowering<'_> {
    /// Acts on a condition variable that must be initialised, given its number.
    fn on_cond(&mut self, cells: &[Located], act: impl Fn(&mut Self, Term)) -> Result<()> {
        self.on_sync(cells, |this, at, state| {
            this.misuse_if(&state.differs(FREE));
            if this.waits.are_possible() {
                let number = this.sync_number(at);
                act(this, number);
            }
            Ok(())
        })
    }

    pub(super) fn sleep(&mut self, cond: &[Located], mutex: &[Located], timed: bool) -> Result<()> {
        self.on_cond(cond, |this, number| this.block.set(ASLEEP.slot_of(&this.me), number))?;
        if timed {
            self.block.set(TIMED.slot_of(&self.me), 1);
        }
        self.release(mutex)
    }

    /// `earlier` is the number of signals before it in its case.
    pub(super) fn signal(&mut self, cond: &[Located], earlier: usize) -> Result<()> {
        let position = Term::from(earlier as i128);
        self.on_cond(cond, |this, number| {
            let is_heard = Term::any(this.every_thread().map(|thread| ASLEEP.read_of(&thread).equals(&number)));
            let outer = this.block.open(&is_heard);
            this.block.set(SIGNALLED.slot_of(&position), number);
            this.block.set(SIGNALLER.slot_of(&position), &this.me);
            this.block.close_if(outer, &is_heard);
        })
    }

    pub(super) fn broadcast(&mut self, cond: &[Located]) -> Result<()> {
        self.on_cond(cond, |this, number| {
            for thread in this.every_thread() {
                this.block.set_if(&ASLEEP.read_of(&thread).equals(&number), ASLEEP.slot_of(&thread), 0);
            }
        })
    }

    /// Ends the acting thread's wait, and gives the condition under which it may.
    pub(super) fn wake_up(&mut self) -> Term {
        self.block.set(ASLEEP.slot_of(&self.me), 0);
        if self.waits.has_timers {
            self.block.set(TIMED.slot_of(&self.me), 0);
        }
        self.sleeps_for_good(&self.me).not().or(SPURIOUS.read().differs(NO_MORE))
    }

    pub(super) fn sleeps_for_good(&self, thread: &Term) -> Term {
        let has_timer = Term::truth(self.waits.has_timers).and(TIMED.read_of(thread).equals(1));
        Term::truth(self.waits.are_possible()).and(ASLEEP.read_of(thread).differs(0)).and(has_timer.not())
    }

    /// Whether none of the first so many signals of a case is still to be delivered.
    pub(super) fn are_delivered(signals: usize) -> Term {
        Term::all((0..signals as i128).map(|position| SIGNALLED.read_of(&position.into()).equals(0)))
    }

    pub(super) fn signal_transitions(&mut self) -> Vec<Transition> {
        let mut transitions = (0..self.waits.signals).flat_map(|position| self.delivery(position)).collect_vec();
        if self.waits.are_possible() {
            self.block.set(SPURIOUS.slot(), NO_MORE);
            let is_felt = Term::any(self.every_thread().map(|thread| self.sleeps_for_good(&thread)));
            let guard = SPURIOUS.read().equals(FOR_NOW).and(between_moves()).and(is_felt);
            let note = "From here on no wait ends spuriously, since progress may not count on that.";
            transitions.push(self.transition(&["calm", "down"], Meaning::Bookkeeping, note.into(), guard));
        }
        transitions
    }

    fn delivery(&mut self, earlier: usize) -> [Transition; 2] {
        let (position, threads) = (Term::from(earlier as i128), self.bounds.threads() as i128);
        let is_next = going().and(self.is_swept()).and(Self::are_delivered(earlier));
        let is_next = is_next.and(SIGNALLED.read_of(&position).differs(0));

        let count = self.count_sleepers(&position, None);
        let outer = self.block.open(&count.below(2));
        self.count_sleepers(&position, Some(&0.into()));
        let alone = self.block.close(outer);
        let outer = self.block.open(&count.below(2).not());
        self.block.set(RIVALS.slot(), &count);
        let several = self.block.close(outer);
        self.block.branch(&count.below(2), alone, several);
        let (guard, note) = (is_next.and(RIVALS.read().equals(0)), "A signal wakes the only sleeper, or counts them.");
        let deliver = self.unguarded_transition(&["deliver", "signal"], Meaning::Chore, note.into(), guard);

        let input = Input { name: "in_sleeper".into(), values: (0..threads).collect() };
        let chosen = Term::bound(&input.name, Range::new(0, threads - 1));
        self.count_sleepers(&position, Some(&chosen));
        self.block.set(RIVALS.slot(), 0);
        let (guard, note) = (is_next.and(chosen.below(RIVALS.read())), "It wakes any one of several.");
        let wake = self.unguarded_transition(&["wake", "sleeper"], Meaning::Wake, note.into(), guard);
        [deliver, Transition { inputs: vec![input], fields: vec![chosen], ..wake }]
    }

    /// Counts those that the signal finds. If one of them is `woken`, the signal has then been delivered.
    fn count_sleepers(&mut self, position: &Term, woken: Option<&Term>) -> Term {
        let slot = self.block.new_scratch();
        let count = slot.read(Control::RANGE);
        for thread in self.every_thread() {
            // The signaller may have gone to sleep since, in the same case.
            let hears = ASLEEP.read_of(&thread).equals(SIGNALLED.read_of(position));
            let hears = hears.and(SIGNALLER.read_of(position).differs(&thread));
            let outer = self.block.open(&hears);
            woken.into_iter().for_each(|woken| self.block.set_if(&count.equals(woken), ASLEEP.slot_of(&thread), 0));
            self.block.set(slot.clone(), count.plus(1));
            self.block.close_if(outer, &hears);
        }
        if woken.is_some() {
            [SIGNALLED, SIGNALLER].into_iter().for_each(|control| self.block.set(control.slot_of(position), 0));
        }
        count
    }

    /// Whether the thread is at a step of this kind.
    fn is_at(&mut self, thread: &Term, is_wanted: impl Fn(FunctionId, StepId, &Step) -> bool) -> Term {
        let functions = self.threads.iter().filter(|(_, threads)| !threads.meet(thread.range).is_empty());
        let steps = functions.flat_map(|(&id, _)| self.spec.functions[id].steps.iter().map(move |it| (id, it)));
        let steps = steps.filter(|&(id, (step, code))| is_wanted(id, step, code)).collect_vec();
        Term::any(
            steps.into_iter().map(|(id, (step, _))| PC.read_of(thread).equals(self.position(id, Position::Step(step)))),
        )
    }

    /// Whether all that keeps the threads from moving may be sleepers, which a further client could wake.
    pub(super) fn waits_for_sleepers(&mut self) -> Term {
        let [mut all_rest, mut some_sleep, mut depends] = [true, false, false].map(Term::truth);
        for thread in self.every_thread() {
            let awaits = self.is_at(&thread, |_, _, step| matches!(step.operation, Some(Operation::Await(_))));
            let joins = self.is_at(&thread, |_, _, step| matches!(step.operation, Some(Operation::Join { .. })));
            let sleeps = self.sleeps_for_good(&thread).or(awaits);
            all_rest = all_rest.and(is_idle(&thread).or(sleeps.clone()));
            depends = depends.or(joins).or(sleeps.and(self.holds_any_lock(&thread)));
            some_sleep = some_sleep.or(sleeps);
        }
        some_sleep.and(all_rest.or(depends))
    }

    /// Where every busy thread sleeps, lets one of them run alone until it lets go of a mutex.
    pub(super) fn retest_transition(&mut self) -> Option<Transition> {
        let (me, function) = (self.me.clone(), self.function);
        let steps = self.waits.retests.iter().filter(|(id, _)| *id == function).copied().collect_vec();
        if steps.is_empty() {
            return None;
        }
        let all_sleep = Term::all(self.every_thread().map(|it| is_idle(&it).or(self.sleeps_for_good(&it))));
        let guard = self.is_at(&me, |id, step, _| steps.contains(&(id, step))).and(between_moves());
        self.block.set(RETESTING.slot(), ASLEEP.read_of(&me));
        self.block.set(TURN.slot(), me);
        let guard = guard.and(SPURIOUS.read().equals(ALWAYS)).and(all_sleep);
        let note = "All are asleep. Would this one go to sleep again if it tested its condition?";
        Some(self.transition(&["retest", &self.code().name], Meaning::Bookkeeping, note.into(), guard))
    }

    pub(super) fn is_retesting(&self) -> Term {
        Term::truth(self.waits.are_retested_in(self.function)).and(RETESTING.read().differs(0))
    }

    /// Gives the verdict of a retest, if this case ends one.
    pub(super) fn end_retest(&mut self, case: &Case) -> Result<()> {
        let lets_go = case.effects.iter().any(|effect| effect.kind.released().is_some());
        let ends = lets_go || matches!(case.exit, Exit::Return | Exit::EndThread);
        self.when(&Term::truth(ends).and(self.is_retesting()), |this| {
            this.block.set_if(&ASLEEP.read_of(&this.me).differs(RETESTING.read()), LOST_WAKEUP.slot(), 1);
            this.block.stop(ENDED);
            Ok(())
        })
    }
}
