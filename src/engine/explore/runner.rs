//! One run, played forwards on the unpacked state. No state is stored, so a step costs the same however large it is.

use std::collections::VecDeque;

use super::{
    execute::{Bounds, Chooser, Stop},
    mover::Mover,
    program::Program,
    world::Thread,
};
use crate::spec::{
    Actor, Call, Move, Run,
    interpret::{MAX_CALL_DEPTH, Pacer},
};

const BOUNDS: Bounds = Bounds { threads: 1 << 15, depth: MAX_CALL_DEPTH };
const MAX_MOVES: usize = 1 << 21;

pub struct Runner<'p, 'm> {
    pub mover: Mover<'p, 'm>,
    /// The clients, then the threads that the C started. The one that is moving is in the world instead.
    pub threads: Vec<Thread>,
    /// The positions of the clients, and of the threads that have not ended.
    pub live: VecDeque<usize>,
    pub run: Run,
    /// The run ends once the mover has done this much work.
    pub most_work: u64,
    pub may_leap: bool,
    pub leaps: usize,
    allocated: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Moved,
    /// The thread is blocked, or an assumption forbids the call.
    Refused,
    /// The move was made, and no other can be.
    Ended,
}

impl<'p, 'm> Runner<'p, 'm> {
    pub fn new(program: &'p Program<'m>, clients: usize, max_calls: Option<usize>, most_work: u64) -> Self {
        let mut mover = Mover::new(program, clients, max_calls);
        mover.bounds = BOUNDS;
        mover.set_up();
        let (threads, live) = (vec![Thread::default(); mover.clients], (0..mover.clients).collect());
        mover.work = (mover.world.globals.len() + program.cases.len()) as u64 / 16 + 16;
        Self { mover, threads, live, run: Run::default(), most_work, may_leap: true, leaps: 0, allocated: 0 }
    }

    /// Makes one move of the thread at this position, and adds it to the run. The log then says what it reached.
    pub fn make(&mut self, index: usize, call: Option<Call>, choose: &mut Chooser) -> Turn {
        let actor = self.actor(index, call.as_ref());
        let outcome = self.with_thread(index, |this| {
            this.enter(call.as_ref()).then(|| if this.is_blocked() { Ok(()) } else { this.dash(choose) })
        });
        let Some(outcome) = outcome else { return Turn::Refused };
        let log = &mut self.mover.log;
        let mut choices = log.choices.clone();
        let mut woken = Vec::new();
        for signal in &log.signals {
            let sleeps = |(other, it): &(usize, &mut Thread)| *other != index && it.asleep_on == Some(signal.cond);
            let sleepers: Vec<_> = self.threads.iter_mut().enumerate().filter(sleeps).collect();
            woken.extend((!signal.all && sleepers.len() > 1).then_some(signal.position));
            sleepers.into_iter().take(if signal.all { usize::MAX } else { 1 }).for_each(|(_, it)| it.asleep_on = None);
            self.mover.work += self.threads.len() as u64 / 16;
        }
        woken.into_iter().rev().for_each(|position| choices.insert(position, 0));
        self.run.moves.push(Move::new(actor, call, choices));
        self.live.extend((self.threads.len()..).take(log.spawned.len()));
        self.threads.append(&mut log.spawned);
        self.allocated += log.allocated;
        let is_spent =
            self.mover.work > self.most_work || self.allocated > Bounds::CELLS || self.run.moves.len() >= MAX_MOVES;
        if outcome.is_err() || is_spent { Turn::Ended } else { Turn::Moved }
    }

    fn actor(&self, index: usize, call: Option<&Call>) -> Actor {
        let (actor, functions) = (self.mover.actor(index + 1), &self.mover.program.model.spec.functions);
        let outermost = self.threads[index].frames.first().map(|frame| frame.function);
        outermost.or(call.map(|call| call.function)).map_or(actor, |it| functions[it].caller(actor))
    }

    /// Puts the thread in the world for a while.
    pub fn with_thread<T>(&mut self, index: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.threads[index], &mut self.mover.world.thread);
        let result = work(self);
        std::mem::swap(&mut self.threads[index], &mut self.mover.world.thread);
        result
    }

    /// Starts a move of the thread in the world, if it can make one. Nothing wakes spuriously.
    pub fn enter(&mut self, call: Option<&Call>) -> bool {
        let Mover { program, world, log, work, .. } = &mut self.mover;
        log.clear();
        world.undo.clear();
        world.touched.get_mut().clear();
        *work += 4;
        let thread = &world.thread;
        world.base = thread.frames.last().map_or(0, |it| thread.locals.len() - program.functions[it.function].cells);
        let (is_idle, sleeps) = (thread.frames.is_empty(), thread.asleep_on.is_some() && !thread.has_timer);
        match call {
            Some(call) if is_idle => {
                let is_allowed = self.mover.begin(call);
                if !is_allowed {
                    self.mover.world.thread.frames.clear();
                    self.mover.world.thread.locals.clear();
                }
                is_allowed
            }
            None if !is_idle && !sleeps && thread.looping.is_none() => !self.is_blocked(),
            _ => false,
        }
    }

    pub fn is_blocked(&mut self) -> bool {
        self.mover.execution().wait().is_some()
    }

    /// Goes on with the move for up to so many steps. `None` if it is not over then.
    pub fn advance(&mut self, steps: usize, choose: &mut Chooser) -> Option<Result<(), Stop>> {
        let (before, mut execution) = (self.mover.log.steps, self.mover.execution());
        execution.fuel = before.saturating_add(steps) - 1;
        let outcome = execution.advance(choose);
        let is_paused = outcome == Err(Stop::Cut) && execution.log.steps > execution.fuel;
        self.mover.work += (self.mover.log.steps - before) as u64 + self.mover.world.ranges.take_work().0 / 4;
        (!is_paused).then_some(outcome)
    }

    /// The rest of a move, with leaps over its loops.
    fn dash(&mut self, choose: &mut Chooser) -> Result<(), Stop> {
        const STEPS_BETWEEN_LOOKS: usize = 64;
        let (mut pacer, mut first) = (Pacer::default(), true);
        while self.mover.work <= self.most_work && !self.mover.program.is_late() {
            self.mover.log.path = (self.may_leap && !first).then(|| self.mover.log.path.take().unwrap_or_default());
            if let Some(outcome) = self.advance(STEPS_BETWEEN_LOOKS, choose) {
                self.mover.log.path = None;
                return outcome;
            }
            let Mover { world, log, .. } = &mut self.mover;
            world.undo.clear();
            world.touched.get_mut().truncate(STEPS_BETWEEN_LOOKS);
            let length = log.path.iter_mut().flat_map(|it| it.drain(..)).filter_map(|mark| pacer.note(mark)).last();
            let round = |this: &mut Self| {
                this.advance(length.unwrap_or(1), &mut |_, cells, values| values.extend(cells.iter().map(|_| 0)))
                    .is_none()
                    && this.mover.log.choices.is_empty()
            };
            if length.is_some() && self.leap(round).is_some_and(|rounds| rounds > 0) {
                pacer = Pacer::default();
            }
            first = false;
        }
        Err(Stop::Cut)
    }
}
