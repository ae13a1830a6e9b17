//! What one step does to the state.

use std::sync::Arc;

use super::{Event, Frame, Halt, Location, MAX_CALL_DEPTH, Machine, Object, Observer, Phase, Record, Thread, Value};
use crate::spec::{
    Actor, BuiltIn, Case, CaseId, Choice, EffectKind, Exit, Expr, Layout, Lifetime, Operation, Place, Role, Source,
    Step, Type,
    arithmetic::{pointer, sync},
};

impl<'a> Machine<'a> {
    /// Takes the thread's next step, which must not be blocked. Also gives every value that it chose.
    pub(super) fn execute(
        &mut self,
        actor: Actor,
        given: &mut dyn Iterator<Item = i128>,
        observer: &mut dyn Observer<'a>,
    ) -> (Record, Vec<i128>) {
        let Frame { function, step, resumed, .. } = *self.top(actor).expect("the thread is in a call");
        let code = &self.spec.functions[function].steps[step];
        let record = Record { actor, function, step, case: None, events: Vec::new() };
        let mut execution =
            Execution { machine: self, observer, given, chosen: Vec::new(), record, source: &code.source };
        let outcome = execution.step(code, resumed);
        let Execution { record, chosen, .. } = execution;
        self.halt = outcome.err();
        (record, chosen)
    }
}

struct Execution<'m, 'a> {
    machine: &'m mut Machine<'a>,
    observer: &'m mut dyn Observer<'a>,
    given: &'m mut dyn Iterator<Item = i128>,
    chosen: Vec<i128>,
    record: Record,
    /// The line of what is being done.
    source: &'a Source,
}

/// An effect with its operands worked out, before any update is stored.
enum Operand {
    Cells(Vec<Option<Location>>),
    Pointer(i128),
}

impl<'a> Execution<'_, 'a> {
    fn step(&mut self, step: &'a Step, resumed: bool) -> Result<(), Halt> {
        self.frame().resumed = false;
        if let Some(operation) = step.operation.as_ref().filter(|_| !resumed) {
            self.observer.operating(self.machine, operation);
            self.operate(operation)?;
            if matches!(operation, Operation::Call { .. }) {
                return Ok(());
            }
        }
        let view = self.machine.view(self.record.actor);
        let applies = |case: &Case| {
            view.notes.borrow_mut().reads.clear();
            view.holds(&case.guard)
        };
        let Some(case) = step.cases.iter().position(applies) else {
            return Err(self.unsupported("no case of this step applies"));
        };
        let (id, reads) =
            (CaseId { function: self.record.function, step: self.record.step, case }, view.notes.take().reads);
        self.record.case = Some(id);
        self.observer.taking(self.machine, id);
        self.take(&step.cases[case], reads)
    }

    /// The value of a chosen cell, or else which sleeper wakes.
    fn choose(&mut self, cell: Option<(&Choice, &Type)>) -> i128 {
        let value =
            self.given.next().or_else(|| cell.map(|(choice, ty)| self.observer.choose(choice, ty))).unwrap_or(0);
        self.chosen.push(value);
        value
    }

    fn operate(&mut self, operation: &Operation) -> Result<(), Halt> {
        let (spec, actor) = (self.machine.spec, self.record.actor);
        let view = self.machine.view(actor);
        let values = |arguments: &[Expr]| arguments.iter().map(|argument| view.value(argument)).collect::<Vec<_>>();
        let results = match operation {
            Operation::Await(condition) => {
                view.holds(condition);
                let reads = view.notes.take().reads.into_iter().filter(|it| matches!(it, Location::Shared { .. }));
                reads.for_each(|location| self.note(Event::Read { location, listed: true }));
                return Ok(());
            }
            Operation::Acquire(mutex) | Operation::AcquireShared(mutex) | Operation::TryAcquire { mutex, .. } => {
                let mutex = self.usable(view.locate(mutex))?;
                let taken = view.load(mutex).and_then(|state| sync::taken(state, operation.is_shared()));
                if taken.is_some() {
                    self.set(mutex, taken);
                    self.thread().held.push(mutex);
                    (self.thread().asleep_on, self.thread().has_timer) = (None, false);
                    self.note(Event::Acquired(mutex));
                } else if operation.may_block() {
                    return Err(self.misuse(message::RELOCK));
                }
                vec![Some(taken.is_some().into())]
            }
            Operation::Choose { into, choice } => {
                let cells = spec.layout.cells(into.ty());
                let chosen: Vec<_> = cells
                    .iter()
                    .map(|cell| cell.ty.representation().wrap(self.choose(Some((choice, &cell.ty)))))
                    .collect();
                self.note(Event::Chose(chosen.clone()));
                chosen.into_iter().map(Some).collect()
            }
            Operation::Spawn { function, arguments, .. } => {
                let frames = vec![self.machine.frame(*function, values(arguments))];
                let handle = match self.machine.threads.last_key_value() {
                    Some((Actor::Thread(last), _)) => last + 1,
                    _ => 1,
                };
                self.machine.threads.insert(Actor::Thread(handle), Thread { frames, ..Thread::default() });
                if spec.main().is_some() {
                    self.machine.phase = Phase::Running;
                }
                self.note(Event::Spawned(Actor::Thread(handle)));
                vec![Some(handle.into())]
            }
            Operation::Join { thread, .. } => {
                let other = Actor::Thread(view.number(thread).try_into().unwrap_or(0));
                let Some(ended) = self.machine.threads.get_mut(&other).filter(|ended| !ended.joined) else {
                    return Err(self.misuse(message::BAD_JOIN));
                };
                ended.joined = true;
                let result = ended.result.take();
                self.note(Event::Joined(other));
                vec![result]
            }
            Operation::Call { function, arguments, .. } => {
                let frame = self.machine.frame(*function, values(arguments));
                if self.thread().frames.len() >= MAX_CALL_DEPTH {
                    return Err(self.unsupported(message::DEEP_CALLS));
                }
                self.thread().frames.push(frame);
                return Ok(());
            }
            Operation::Allocate { element, count, zeroed, lifetime, .. } => {
                let ty = Type::Array(Arc::new(element.clone()), view.number(count).try_into().unwrap_or(u64::MAX));
                if spec.layout.cell_count(&ty) > Layout::MAX_CELLS {
                    return Err(self.unsupported(message::LARGE_BLOCK));
                }
                let object = self.machine.objects.len();
                if object >= pointer::MAX_OBJECTS {
                    return Err(self.unsupported(message::MANY_BLOCKS));
                }
                self.machine.objects.push(Arc::new(Object::new(&spec.layout, &ty, *zeroed, Some(*lifetime))));
                self.note(Event::Allocated(object));
                vec![Some(pointer::new(object, 0))]
            }
        };
        self.store_all(operation.target(), results);
        Ok(())
    }

    fn take(&mut self, case: &'a Case, read_by_guard: Vec<Location>) -> Result<(), Halt> {
        self.source = &case.source;
        let view = self.machine.view(self.record.actor);
        view.notes.borrow_mut().reads = read_by_guard;
        let stores: Vec<_> = case.updates.iter().map(|it| (view.locate(&it.place), view.value(&it.value))).collect();
        let operands: Vec<_> = (case.effects.iter())
            .map(|effect| match &effect.kind {
                EffectKind::Free(pointer, _) => Operand::Pointer(view.number(pointer)),
                other => Operand::Cells(other.places().map(|place| view.locate(place)).collect()),
            })
            .collect();
        let listed = case.reads.iter().filter_map(|read| Some((view.locate(&read.place)?, true, &read.source)));
        let listed: Vec<_> = listed.collect();
        let others = view.notes.take().reads.into_iter().map(|location| (location, false, &case.source));
        for (location, listed, source) in listed.into_iter().chain(others) {
            if matches!(location, Location::Shared { .. }) {
                self.record.events.push((Event::Read { location, listed }, source.clone()));
            }
        }

        for (update, (location, value)) in case.updates.iter().zip(stores) {
            self.source = &update.source;
            match location {
                Some(location) if update.only_settles() => _ = self.set(location, value),
                _ => self.store(location, value),
            }
        }
        for (effect, operand) in case.effects.iter().zip(operands) {
            self.source = &effect.source;
            match (&effect.kind, operand) {
                (EffectKind::Free(_, lifetime), Operand::Pointer(address)) => self.free(address, *lifetime)?,
                (kind, Operand::Cells(cells)) => self.synchronise(kind, &cells)?,
                (_, Operand::Pointer(_)) => {}
            }
        }
        self.source = &case.source;
        self.leave(&case.exit)
    }

    fn synchronise(&mut self, effect: &EffectKind, cells: &[Option<Location>]) -> Result<(), Halt> {
        let is_locked = |this: &Self, cell| this.machine.view(this.record.actor).load(cell).is_some_and(sync::is_held);
        if let EffectKind::Initialise(_) = effect {
            let cell = cells[0].ok_or_else(|| self.fault(BuiltIn::Memory, message::INVALID_LOCK))?;
            if is_locked(self, cell) {
                return Err(self.misuse(message::INITIALISE_HELD));
            }
            self.set(cell, Some(sync::READY));
            self.note(Event::Initialised(cell));
            return Ok(());
        }
        let cell = self.usable(cells[0])?;
        match effect {
            EffectKind::Destroy(_) if is_locked(self, cell) => return Err(self.misuse(message::DESTROY_HELD)),
            EffectKind::Destroy(_) => {
                self.set(cell, Some(sync::DESTROYED));
                self.note(Event::Destroyed(cell));
            }
            EffectKind::Sleep { timed, .. } => {
                self.release(self.usable(cells[1])?)?;
                (self.thread().asleep_on, self.thread().has_timer) = (Some(cell), *timed);
                self.note(Event::Slept(cell));
            }
            EffectKind::Signal(_) | EffectKind::Broadcast(_) => {
                let (all, sleeps) = (matches!(effect, EffectKind::Broadcast(_)), Some(cell));
                let count = self.machine.threads.values().filter(|it| it.asleep_on == sleeps).count();
                let first = if !all && count > 1 { self.choose(None).rem_euclid(count as i128) as usize } else { 0 };
                let sleepers = self.machine.threads.values_mut().filter(|it| it.asleep_on == sleeps);
                sleepers.skip(first).take(if all { count } else { 1 }).for_each(|sleeper| sleeper.asleep_on = None);
                self.note(if all { Event::Broadcast(cell) } else { Event::Signalled(cell) });
            }
            _ => self.release(cell)?,
        }
        Ok(())
    }

    fn release(&mut self, mutex: Location) -> Result<(), Halt> {
        let Some(position) = self.thread().held.iter().position(|&held| held == mutex) else {
            return Err(self.misuse(message::RELEASE_UNHELD));
        };
        self.thread().held.remove(position);
        self.set(mutex, self.machine.view(self.record.actor).load(mutex).map(sync::released));
        self.note(Event::Released(mutex));
        Ok(())
    }

    /// The cell of a mutex or condition variable that is initialised and not destroyed.
    fn usable(&self, cell: Option<Location>) -> Result<Location, Halt> {
        let cell = cell.ok_or_else(|| self.fault(BuiltIn::Memory, message::INVALID_LOCK))?;
        match self.machine.view(self.record.actor).load(cell) {
            None => Err(self.misuse(message::UNINITIALISED_LOCK)),
            Some(sync::DESTROYED) => Err(self.misuse(message::DESTROYED_LOCK)),
            Some(_) => Ok(cell),
        }
    }

    fn free(&mut self, address: i128, lifetime: Lifetime) -> Result<(), Halt> {
        let freeable = |object: &Arc<Object>| object.live && object.lifetime == Some(lifetime);
        match pointer::split(address) {
            None if address == 0 => {}
            Some((object, 0)) if self.machine.objects.get(object).is_some_and(freeable) => {
                Arc::make_mut(&mut self.machine.objects[object]).live = false;
                self.note(Event::Freed(object));
            }
            _ => return Err(self.fault(BuiltIn::Memory, message::INVALID_FREE)),
        }
        Ok(())
    }

    fn leave(&mut self, exit: &Exit) -> Result<(), Halt> {
        match exit {
            Exit::Goto(next) => self.frame().step = *next,
            Exit::Return | Exit::EndThread => return self.finish_call(*exit == Exit::EndThread),
            Exit::EndProcess => return Err(Halt::Ended),
            Exit::Discard => return Err(Halt::Discarded),
            Exit::Fail(property, message) => return Err(self.fault(*property, message)),
            Exit::Unsupported(reason) => return Err(Halt::Unsupported(reason.clone(), self.source.clone())),
        }
        Ok(())
    }

    fn finish_call(&mut self, ends_thread: bool) -> Result<(), Halt> {
        let (spec, actor) = (self.machine.spec, self.record.actor);
        let frame = self.thread().frames.pop().expect("the thread is in a call");
        let function = &spec.functions[frame.function];
        let result = function.result().map_or(Vec::new(), |it| frame.locals[it.as_u32() as usize].values.clone());
        if ends_thread {
            self.thread().frames.clear();
        }
        if let Some(caller) = self.machine.next_step(actor) {
            self.frame().resumed = true;
            self.store_all(caller.operation.as_ref().and_then(Operation::target), result);
            return Ok(());
        }
        let succeeded = function.succeeds.iter().all(|condition| self.machine.meets(condition, &frame, actor));
        let keeps_lock =
            self.machine.held(actor).iter().any(|&mutex| !spec.may_stay_held(self.machine.global_of(mutex)));
        self.note(Event::Returned(frame));
        match (actor, function.role) {
            (Actor::Thread(_), _) => self.thread().result = result.first().copied().flatten(),
            _ if ends_thread => {}
            (_, Role::Main) => return Err(Halt::Ended),
            _ if keeps_lock => return Err(self.misuse(message::LEFT_HELD)),
            (_, Role::Initialiser) if succeeded => self.machine.phase = Phase::Running,
            (_, Role::Initialiser | Role::Destructor) => return Err(Halt::Ended),
            _ => {}
        }
        Ok(())
    }

    fn store_all(&mut self, place: Option<&Place>, values: Vec<Value>) {
        let view = self.machine.view(self.record.actor);
        let scalars = place.iter().flat_map(|place| place.scalars(&view.spec.layout));
        let locations: Vec<_> = scalars.map(|scalar| view.locate(&scalar)).collect();
        locations.into_iter().zip(values).for_each(|(location, value)| self.store(location, value));
    }

    fn store(&mut self, location: Option<Location>, value: Value) {
        if let Some(location) = location {
            let (old, new) = self.set(location, value);
            self.note(Event::Wrote { location, old, new });
        }
    }

    /// Gives the cell's old and new values.
    fn set(&mut self, location: Location, value: Value) -> (Value, Value) {
        let (object, cell) = match location {
            Location::Shared { object, cell } => (&mut self.machine.objects[object], cell),
            Location::Local { local, cell } => (&mut self.frame().locals[local.as_u32() as usize], cell),
        };
        let new = value.map(|value| object.cells[cell].ty.representation().wrap(value));
        (std::mem::replace(&mut Arc::make_mut(object).values[cell], new), new)
    }

    fn thread(&mut self) -> &mut Thread {
        self.machine.threads.entry(self.record.actor).or_default()
    }

    fn frame(&mut self) -> &mut Frame {
        self.thread().frames.last_mut().expect("the thread is in a call")
    }

    fn note(&mut self, event: Event) {
        self.record.events.push((event, self.source.clone()));
    }

    fn fault(&self, property: BuiltIn, message: &str) -> Halt {
        Halt::Fault(property, message.into(), self.source.clone())
    }

    fn misuse(&self, message: &str) -> Halt {
        self.fault(BuiltIn::LockMisuse, message)
    }

    fn unsupported(&self, reason: &str) -> Halt {
        Halt::Unsupported(reason.into(), self.source.clone())
    }
}

/// Why an operation or an effect stops a run.
pub mod message {
    pub const RELOCK: &str = "locks a mutex that it already holds";
    pub const RELEASE_UNHELD: &str = "unlocks or waits on a mutex that it does not hold";
    pub const DESTROY_HELD: &str = "destroys a mutex that is held";
    pub const INITIALISE_HELD: &str = "initialises a mutex that is held";
    pub const UNINITIALISED_LOCK: &str = "uses a mutex or condition variable that was never initialised";
    pub const DESTROYED_LOCK: &str = "uses a mutex or condition variable that was destroyed";
    pub const LEFT_HELD: &str = "returns with a mutex held that no API function would release";
    pub const BAD_JOIN: &str = "joins a thread that was never started, or was already joined";
    pub const INVALID_LOCK: &str = "uses a mutex or condition variable through an invalid pointer";
    pub const INVALID_FREE: &str = "frees memory that is not a live heap block";
    pub const LEAK: &str = "the block allocated here is never freed, and nothing points to it any more";
    /// These four follow what is accessed. The first stands for any of the others.
    pub const BAD_POINTER: &str = "is accessed through a null, dangling or out-of-bounds pointer";
    pub const NULL_POINTER: &str = "is accessed through a null pointer";
    pub const DANGLING_POINTER: &str = "is accessed through a pointer to memory that is gone";
    pub const STRAY_POINTER: &str = "is accessed through a pointer that is out of bounds";
    pub const OUT_OF_BOUNDS: &str = "is out of bounds";
    pub const BAD_SHIFT: &str = "shifts by an amount out of range";
    pub const NEGATIVE_SHIFT: &str = "shifts a negative value";
    pub const LONG_LOOP: &str = "this loop runs for too long to follow to its end";
    pub const DEEP_CALLS: &str = "these calls nest too deeply to follow";
    pub const MANY_BLOCKS: &str = "this run allocates too many blocks to follow";
    pub const LARGE_BLOCK: &str = "this block is too large to model";
}
