//! One move of one thread, on the unpacked state. It mirrors the plain interpreter, which it is tested against.

use super::{
    compile::{Cells, Code},
    log::Log,
    program::{Action, Case, Effect, Operation, Program, Step},
    world::{ANONYMOUS, End, Frame, Rest, Slot, Thread, UNSET, World},
};
use crate::{
    evidence::Target,
    spec::{BuiltIn, Exit, FunctionId, IntType, Role, StepId, arithmetic::sync, interpret::Phase},
};

/// A run that needs more is not followed.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub threads: usize,
    pub depth: usize,
}

impl Bounds {
    /// For a search that stores each state.
    pub const STORED: Self = Self { threads: 256, depth: 200 };
    /// In one thread's frames, and in the blocks that are allocated.
    pub const CELLS: usize = 1 << 23;
}

const STEPS_BETWEEN_CLOCKS: usize = 4_096;
/// A move is watched for an endless loop once it has taken this many steps.
const WATCH_AFTER: usize = 256;

const HURRIED_STEPS: usize = 64;
/// Among a move's choices, marks where the spec would let others run. No cell is given this value.
pub const PAUSE: i128 = UNSET;

/// Why a move ends the run that it is part of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The process or the destructor ended, or the initialiser refused to start.
    Ended,
    /// It met a run-time error.
    Failed,
    /// The spec does not say what happens next.
    Unsupported,
    /// An assumption ruled the run out.
    Discarded,
    /// The search does not follow it.
    Cut,
    /// A handler holds it up. It is made only to see what it would touch.
    Preempted,
}

/// Gives the value for the cells that a step chooses.
pub type Chooser<'c> = dyn FnMut(Frame, &[IntType], &mut Vec<i128>) + 'c;

pub struct Execution<'e, 'm> {
    pub program: &'e Program<'m>,
    pub world: &'e mut World,
    pub log: &'e mut Log,
    /// For each case, whether it has been taken before.
    pub covered: &'e mut Vec<bool>,
    pub stores: &'e mut Vec<(Slot, i128)>,
    /// Past so many steps, a move is cut where it could be taken up again.
    pub fuel: usize,
    pub bounds: Bounds,
}

/// What a thread needs before it can move.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Mutex(Slot),
    Thread(u32),
    Condition,
}

impl<'e, 'm> Execution<'e, 'm> {
    pub fn frame(&self) -> Frame {
        self.world.thread.frames.last().copied().unwrap_or(Frame::NOWHERE)
    }

    pub fn step(&self) -> &'e Step<'m> {
        let frame = self.frame();
        &self.program.functions[frame.function].steps[frame.step]
    }

    /// Starts a client's call, unless its assumption does not hold.
    pub fn begin(&mut self, function: FunctionId, arguments: &[i128]) -> bool {
        let code = &self.program.functions[function];
        push_frame(&mut self.world.thread, self.program, function, arguments.iter().copied());
        self.world.base = 0;
        if !code.requires.iter().all(|condition| condition.holds(self.world)) {
            return false;
        }
        self.world.rest.begun = true;
        self.reach(Target::Called);
        if code.role == Role::Destructor {
            self.world.rest.phase = Phase::Ending;
        } else if code.role == Role::Main && self.program.model.spec.has_handlers() {
            self.start();
        }
        self.haunt(&code.on_call);
        true
    }

    pub fn wait(&self) -> Option<Wait> {
        match self.step().operation.as_ref()? {
            Operation::Acquire { mutex, shared, tried: None } => {
                let mutex = mutex.slot(self.world);
                let state = self.world.load(mutex);
                let waits = sync::is_held(state) && sync::taken(state, *shared).is_none();
                (waits && !self.world.thread.held.contains(&mutex)).then_some(Wait::Mutex(mutex))
            }
            Operation::Await(condition) => {
                let touched = self.world.touched.borrow().len();
                let waits = !condition.holds(self.world);
                self.world.touched.borrow_mut().truncate(touched);
                waits.then_some(Wait::Condition)
            }
            Operation::Join(thread, _) => self
                .end_of(thread)
                .filter(|&it| self.world.rest.ends[it] == End::Running)
                .map(|it| Wait::Thread(it as u32 + 1)),
            _ => None,
        }
    }

    fn end_of(&self, thread: &Code) -> Option<usize> {
        usize::try_from(thread.number(self.world) - 1).ok().filter(|&index| index < self.world.rest.ends.len())
    }

    /// Runs a thread that does not wait, until others may.
    pub fn advance(&mut self, choose: &mut Chooser) -> Result<(), Stop> {
        let (mut resumed, mut kept) = (false, None);
        loop {
            let (step, chosen, touched) = (self.step(), self.log.choices.len(), self.world.touched.get_mut().len());
            if step.is_oblivion {
                self.world.thread.looping = Some(true);
                return Ok(());
            }
            self.log.was_seen |= step.is_seen;
            self.log.has_synchronised |= step.synchronises;
            let entered_call = match &step.operation {
                Some(operation) if !resumed => self.operate(operation, choose)?,
                _ => false,
            };
            if let Some(path) = self.log.path.as_mut().filter(|_| entered_call) {
                path.push(u64::MAX);
            }
            let taken = if entered_call { Ok(false) } else { self.take_case(step) };
            if step.is_atomic {
                self.log.atomic.push(touched..self.world.touched.get_mut().len());
            }
            resumed = taken?;
            self.log.steps += 1;
            if self.world.thread.frames.is_empty() || !(resumed || self.step().inner) {
                return Ok(());
            }
            if self.log.steps >= WATCH_AFTER && !resumed && self.has_looped(&mut kept, self.log.choices.len() != chosen)
            {
                self.world.thread.looping = Some(self.log.changed_at >= self.log.steps.next_power_of_two() / 2);
                return Ok(());
            }
            let is_late = self.log.steps.is_multiple_of(STEPS_BETWEEN_CLOCKS) && self.program.is_late();
            if (self.log.steps > self.fuel && !resumed) || is_late {
                return Err(Stop::Cut);
            }
        }
    }

    pub fn may_go_on(&self) -> bool {
        !self.world.thread.frames.is_empty() && self.world.thread.looping.is_none()
    }

    /// Makes the thread's next move too if it is private, since no other thread can tell when that is made.
    /// One that would end the run or never end is left, so that the others get their turn first.
    pub fn hurry(&mut self) {
        if !self.may_go_on() || !self.step().is_private || self.world.thread.frames.len() > 1 {
            return;
        }
        let (thread, rest, reached) = (self.world.thread.clone(), self.world.rest.clone(), self.log.reached.len());
        let (progressed, told, fuel) = (self.log.progressed, self.log.told.len(), self.fuel);
        self.fuel = self.log.steps + HURRIED_STEPS;
        let is_done = self.program.functions[self.frame().function].role != Role::Initialiser
            && self.advance(&mut |_, _, _| {}).is_ok()
            && self.world.thread.looping.is_none();
        if is_done {
            self.log.choices.push(PAUSE);
        } else {
            self.take_back(reached);
            self.log.told.truncate(told);
            (self.world.thread, self.world.rest, self.log.result, self.log.progressed) =
                (thread, rest, None, progressed);
        }
        self.fuel = fuel;
    }

    /// Forgets what was reached, but for the first so many.
    pub fn take_back(&mut self, kept: usize) {
        for (target, _) in self.log.reached.drain(kept..) {
            if let Target::Case(id) = target {
                self.covered[self.program.functions[id.function].steps[id.step].cases[id.case].number] = false;
            }
        }
    }

    /// Brent's method, as in the interpreter.
    fn has_looped(&mut self, kept: &mut Option<Kept>, has_chosen: bool) -> bool {
        let world = &*self.world;
        kept.take_if(|_| has_chosen);
        if kept.as_mut().is_some_and(|kept| kept.is(world)) {
            return true;
        }
        if self.log.steps.is_power_of_two() {
            let (thread, globals, rest) = (world.thread.clone(), world.globals.clone(), world.rest.clone());
            *kept = Some(Kept { thread, globals, rest, witnesses: [0; 2] });
        }
        false
    }

    /// Says whether it entered a call.
    fn operate(&mut self, operation: &Operation, choose: &mut Chooser) -> Result<bool, Stop> {
        match operation {
            Operation::Acquire { mutex, shared, tried } => match (self.try_acquire(mutex, *shared)?, tried) {
                (taken, Some(into)) => self.put(into, [taken.into()]),
                (true, None) => {}
                (false, None) => {
                    self.reach(Target::BuiltIn(BuiltIn::Deadlock));
                    return Err(self.fault(BuiltIn::LockMisuse));
                }
            },
            Operation::Await(condition) => _ = condition.holds(self.world),
            Operation::Choose { into, cells, is_passed } => {
                let (first, slot) = (self.log.choices.len(), into.slot(self.world));
                choose(self.frame(), cells, &mut self.log.choices);
                self.log.passed.extend(self.log.choices[first..].iter().filter(|_| *is_passed));
                for (index, &value) in self.log.choices[first..].iter().enumerate() {
                    self.world.store(slot.plus(index as u32), value);
                }
            }
            Operation::Spawn(..) if self.world.rest.ends.len() >= self.bounds.threads => return Err(Stop::Cut),
            Operation::Spawn(function, arguments, into) => {
                self.world.rest.ends.push(End::Running);
                let mut thread = Thread { handle: self.world.rest.ends.len() as u32, ..Thread::default() };
                push_frame(
                    &mut thread,
                    self.program,
                    *function,
                    arguments.iter().map(|argument| argument.value(self.world)),
                );
                self.put(into, [thread.handle.into()]);
                self.log.spawned.push(thread);
                if self.world.rest.phase == Phase::Starting && self.program.is_whole {
                    self.start();
                }
            }
            Operation::Join(thread, into) => {
                let end =
                    self.end_of(thread).map(|index| std::mem::replace(&mut self.world.rest.ends[index], End::Joined));
                let Some(End::Ended(result)) = end else { return Err(self.fault(BuiltIn::LockMisuse)) };
                into.iter().for_each(|into| self.put(into, [result]));
            }
            Operation::Call(..)
                if self.world.thread.frames.len() >= self.bounds.depth
                    || self.world.thread.locals.len() > Bounds::CELLS =>
            {
                return Err(Stop::Cut);
            }
            Operation::Call(function, arguments, _) => {
                let arguments: Vec<_> = arguments.iter().map(|argument| argument.value(self.world)).collect();
                self.world.base = self.world.thread.locals.len();
                push_frame(&mut self.world.thread, self.program, *function, arguments);
                return Ok(true);
            }
            Operation::Allocate { element, count, zeroed, into } => {
                let address = self.allocate(*element, count.number(self.world), *zeroed).ok_or(Stop::Cut)?;
                self.put(into, [address]);
            }
        }
        Ok(false)
    }

    /// Says whether it returned to a caller.
    fn take_case(&mut self, step: &Step) -> Result<bool, Stop> {
        let touched = if self.log.keeps_reads { usize::MAX } else { self.world.touched.get_mut().len() };
        let applies = |case: &&Case| {
            self.world.touched.borrow_mut().truncate(touched);
            case.guard.holds(self.world)
        };
        let Some(case) = step.cases.iter().find(applies) else { return Err(self.unsupported()) };
        if !std::mem::replace(&mut self.covered[case.number], true) || case.exit.stops_run() {
            self.reach(Target::Case(case.id));
        }
        self.log.function = Some(case.id.function);
        self.world.sign(case.number as u64);
        if let Some(path) = &mut self.log.path {
            path.push(case.number as u64);
        }
        self.haunt(&case.before);
        self.update(case)?;
        self.haunt(&case.after);
        match case.exit {
            Exit::Goto(next) => self.world.thread.frames.last_mut().into_iter().for_each(|frame| frame.step = *next),
            Exit::Return | Exit::EndThread => return self.finish_call(*case.exit == Exit::EndThread),
            Exit::Fail(property, _) => return Err(self.fault(*property)),
            Exit::Unsupported(_) => return Err(self.unsupported()),
            Exit::EndProcess => return Err(self.end_process()),
            Exit::Discard => return Err(Stop::Discarded),
        }
        Ok(false)
    }

    fn update(&mut self, case: &Case) -> Result<(), Stop> {
        let world = &*self.world;
        for read in &case.reads {
            let slot = read.slot(world);
            world.touched.borrow_mut().push((slot, false));
        }
        self.stores.clear();
        self.stores.extend(case.updates.iter().map(|update| update.place.for_store(world, update.value.value(world))));
        for effect in &case.effects {
            match effect {
                Effect::Sleep(cond, mutex, _) => self.stores.extend([(cond.slot(world), 0), (mutex.slot(world), 0)]),
                Effect::Free(pointer, _) => self.stores.push((Slot::Nowhere, pointer.number(world))),
                Effect::Release(it) | Effect::Initialise(it) | Effect::Destroy(it) | Effect::Wake { cond: it, .. } => {
                    self.stores.push((it.slot(world), 0));
                }
            }
        }
        for (update, &(slot, value)) in case.updates.iter().zip(self.stores.iter()) {
            let old = self.world.store(slot, value);
            if update.is_variable && old != value && old != UNSET && value != UNSET {
                (self.log.progressed, self.log.changed_at) = (true, self.log.steps);
            }
            if update.may_race {
                self.world.touched.get_mut().push((slot, true));
            }
        }
        let mut operand = case.updates.len();
        for effect in &case.effects {
            self.perform(effect, operand)?;
            operand += 1 + usize::from(matches!(effect, Effect::Sleep(..)));
        }
        Ok(())
    }

    fn finish_call(&mut self, ends_thread: bool) -> Result<bool, Stop> {
        let (program, base) = (self.program, self.world.base);
        let function = &program.functions[self.frame().function];
        let result = self.world.thread.locals[base..][function.result.clone()].to_vec();
        if self.world.thread.frames.len() > 1 && !ends_thread {
            self.world.thread.frames.pop();
            self.world.thread.locals.truncate(base);
            self.world.base = base - program.functions[self.frame().function].cells;
            if let Some(Operation::Call(_, _, Some(into))) = &self.step().operation {
                self.put(into, result);
            }
            return Ok(true);
        }
        self.log.progressed = true;
        let outcome = match self.world.thread.handle.checked_sub(1) {
            Some(index) => {
                let result = result.first().copied().unwrap_or(UNSET);
                if self.world.thread.handle == ANONYMOUS {
                    let matters = program.uses_results || self.world.block_of(result).is_some();
                    self.world.thread.result = Some(if matters { result } else { 0 });
                } else {
                    self.world.rest.ends[index as usize] = End::Ended(result);
                }
                Ok(())
            }
            None if ends_thread => Ok(()),
            None => self.return_to_client(result),
        };
        self.world.thread.frames.clear();
        self.world.thread.locals.clear();
        outcome.map(|()| false)
    }

    fn return_to_client(&mut self, result: Vec<i128>) -> Result<(), Stop> {
        let (program, world) = (self.program, &mut *self.world);
        let function = &program.functions[world.thread.frames[0].function];
        function.handed_over.iter().for_each(|cells| world.hand_out(cells.clone()));
        let may_stay = |&mutex: &Slot| {
            program.handed_back_locks.contains(&None) || program.handed_back_locks.contains(&program.global_of(mutex))
        };
        if function.role != Role::Main && !world.thread.held.iter().all(may_stay) {
            return Err(self.fault(BuiltIn::LockMisuse));
        }
        self.log.result = Some(result);
        match function.role {
            Role::Api => {}
            Role::Initialiser if function.succeeds.iter().all(|condition| condition.holds(self.world)) => self.start(),
            _ => return Err(Stop::Ended),
        }
        Ok(())
    }

    /// What the thread still points to is no leak.
    fn end_process(&mut self) -> Stop {
        self.world.hand_out(0..self.world.thread.locals.len());
        self.world.thread.frames.clear();
        self.world.thread.locals.clear();
        Stop::Ended
    }

    /// From here on, rules about states are judged.
    pub fn start(&mut self) {
        self.world.rest.phase = Phase::Running;
        self.reach(Target::Started);
        self.haunt(&self.program.on_start);
    }

    /// Runs ghost code.
    fn haunt(&mut self, actions: &[Action]) {
        for action in actions {
            match action {
                Action::Assign(place, value) => self.put(place, [value.number(self.world)]),
                Action::Reach(goal, condition) if condition.holds(self.world) => self.reach(Target::Goal(*goal)),
                Action::Tell(told, value) => self.log.told.push((*told, value.number(self.world))),
                Action::If(condition, body) if condition.holds(self.world) => self.haunt(body),
                _ => {}
            }
        }
    }

    fn put(&mut self, place: &Cells, values: impl IntoIterator<Item = i128>) {
        let first = place.slot(self.world);
        values.into_iter().enumerate().for_each(|(index, value)| _ = self.world.store(first.plus(index as u32), value));
    }

    fn reach(&mut self, target: Target) {
        let reached = (target, self.frame());
        if self.log.steps < WATCH_AFTER || !self.log.reached.contains(&reached) {
            self.log.reached.push(reached);
        }
    }

    pub(super) fn fault(&mut self, property: BuiltIn) -> Stop {
        self.reach(Target::BuiltIn(property));
        self.end_process();
        Stop::Failed
    }

    fn unsupported(&mut self) -> Stop {
        self.reach(Target::Unsupported);
        Stop::Unsupported
    }
}

/// A state that a move has been in.
struct Kept {
    thread: Thread,
    globals: Vec<i128>,
    rest: Rest,
    /// Where the locals and the globals last differed. Looking there first spares most of a large array.
    witnesses: [usize; 2],
}

impl Kept {
    fn is(&mut self, world: &World) -> bool {
        let rows = [(&self.thread.locals, &world.thread.locals), (&self.globals, &world.globals)];
        let differs = |((kept, now), at): ((&Vec<i128>, &Vec<i128>), &mut usize)| {
            kept.iter().zip(now).position(|(a, b)| a != b).map(|position| *at = position).is_some()
        };
        self.thread.frames.len() == world.thread.frames.len()
            && rows.iter().zip(self.witnesses).all(|((kept, now), at)| kept.get(at) == now.get(at))
            && !rows.into_iter().zip(&mut self.witnesses).any(differs)
            && self.thread == world.thread
            && self.rest == world.rest
    }
}

fn push_frame(thread: &mut Thread, program: &Program, function: FunctionId, arguments: impl IntoIterator<Item = i128>) {
    let end = thread.locals.len() + program.functions[function].cells;
    thread.frames.push(Frame { function, step: StepId::ENTRY });
    thread.locals.extend(arguments);
    thread.locals.resize(end, UNSET);
}
