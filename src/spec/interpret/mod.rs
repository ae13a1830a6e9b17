//! The plain interpreter. It is slow and simple, it defines what a spec means, and every engine is
//! tested against it.
//!
//! This file has the state and who may move; `play` has a move, and `execute` what one step does.

mod execute;
mod leap;
mod memory;
mod pacer;
mod play;

use std::{collections::BTreeMap, sync::Arc};

pub use execute::message;
pub use leap::Leap;
pub use memory::{Location, Notes, Object, Value, View};
pub use pacer::Pacer;
pub use play::Shadow;

use super::{
    Actor, BinaryOp, BuiltIn, Call, CaseId, Choice, Expr, FunctionId, GlobalId, Lifetime, MASKED, Operation, Priority,
    Role, Source, Spec, Step, StepId, Type, Unmodelled,
    arithmetic::{pointer, sync},
};

/// A loop that needs more is not followed to its end, unless the observer says otherwise.
const MAX_STEPS_PER_MOVE: usize = 2_000_000;
pub const MAX_CALL_DEPTH: usize = 1 << 17;

/// One state of a run. Cloning shares the objects that do not change.
#[derive(Clone, Debug)]
pub struct Machine<'a> {
    pub spec: &'a Spec,
    /// The globals, then each allocation in turn.
    pub objects: Vec<Arc<Object>>,
    pub threads: BTreeMap<Actor, Thread>,
    pub phase: Phase,
    /// Why the run has stopped, if it has.
    pub halt: Option<Halt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Until the initialiser has returned, or `main` has started a thread or, if there are handlers, begun.
    Starting,
    /// Rules about states are judged.
    Running,
    /// The destructor has been called.
    Ending,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// Empty for an idle client and for a thread that has ended.
    pub frames: Vec<Frame>,
    pub held: Vec<Location>,
    /// The condition variable that it waits on, until it is signalled.
    pub asleep_on: Option<Location>,
    /// That wait ends by itself.
    pub has_timer: bool,
    /// What a thread that has ended left for its joiner.
    pub result: Value,
    pub joined: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: FunctionId,
    pub step: StepId,
    pub locals: Vec<Arc<Object>>,
    /// The step's call has returned, so its cases are next.
    pub resumed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Halt {
    /// A run-time error.
    Fault(BuiltIn, String, Source),
    Unsupported(Unmodelled, Source),
    /// The process or the destructor ended, or the initialiser failed.
    Ended,
    Discarded,
    /// A move came back to a state that it had been in, so it never ends.
    Loops(Source),
}

/// What one step did.
#[derive(Clone, Debug)]
pub struct Record {
    pub actor: Actor,
    pub function: FunctionId,
    pub step: StepId,
    /// The case taken. There is none if the operation failed or entered a call.
    pub case: Option<CaseId>,
    pub events: Vec<(Event, Source)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Of a shared cell. `listed` says that it is one of the case's unprotected `reads`.
    Read {
        location: Location,
        listed: bool,
    },
    Wrote {
        location: Location,
        old: Value,
        new: Value,
    },
    Acquired(Location),
    Released(Location),
    /// Of a mutex or a condition variable.
    Initialised(Location),
    Destroyed(Location),
    Slept(Location),
    Signalled(Location),
    Broadcast(Location),
    /// The values that the step's `Choose` gave.
    Chose(Vec<i128>),
    Spawned(Actor),
    Joined(Actor),
    Allocated(usize),
    Freed(usize),
    /// The thread's outermost call returned. The frame holds its parameters and its result.
    Returned(Frame),
}

impl Thread {
    /// Whether only a signal is sure to get it going.
    pub fn sleeps_for_good(&self) -> bool {
        self.asleep_on.is_some() && !self.has_timer
    }
}

/// Watches a run. By default it sees nothing.
pub trait Observer<'a> {
    /// A client has started a call, and taken no step of it yet.
    fn called(&mut self, _machine: &Machine<'a>, _actor: Actor, _call: &Call) {}
    /// A step is about to do its operation.
    fn operating(&mut self, _machine: &Machine<'a>, _operation: &Operation) {}
    /// A step has chosen its case, and stored nothing of it yet.
    fn taking(&mut self, _machine: &Machine<'a>, _case: CaseId) {}
    fn stepped(&mut self, _before: &Machine<'a>, _record: &Record, _after: &Machine<'a>) {}

    /// If not, `stepped` is given the state after the step twice, which halves the cost.
    fn looks_back(&self) -> bool {
        true
    }

    /// Whether it can do without seeing these rounds. If so, they are skipped.
    fn leaps(&mut self, _leap: &Leap) -> bool {
        false
    }

    /// The most steps that one move may take.
    fn max_steps(&self) -> usize {
        MAX_STEPS_PER_MOVE
    }

    /// The value of a chosen cell that the move leaves out.
    fn choose(&mut self, _choice: &Choice, _ty: &Type) -> i128 {
        0
    }

    /// Whether to stop following a move that has not ended yet.
    fn gives_up(&self) -> bool {
        false
    }
}

impl Observer<'_> for () {
    fn looks_back(&self) -> bool {
        false
    }

    fn leaps(&mut self, _: &Leap) -> bool {
        true
    }
}

/// The move is not one that the spec allows in this state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refused;

impl<'a> Machine<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let objects = spec.globals.values().map(|global| Arc::new(Object::new(&spec.layout, &global.ty, true, None)));
        let starts = spec.functions.values().any(|function| matches!(function.role, Role::Initialiser | Role::Main));
        let phase = if starts { Phase::Starting } else { Phase::Running };
        let mut machine = Self { spec, objects: objects.collect(), threads: BTreeMap::new(), phase, halt: None };
        for (place, value) in spec.globals.values().flat_map(|global| &global.initial) {
            let view = machine.view_in(&[], &[]);
            if let (Some(Location::Shared { object, cell }), value) = (view.locate(place), view.value(value)) {
                Arc::make_mut(&mut machine.objects[object]).values[cell] = value;
            }
        }
        machine
    }

    fn is_like(&self, other: &Self) -> bool {
        self.phase == other.phase && self.objects == other.objects && self.threads == other.threads
    }

    /// Whether this client may start this call now.
    pub fn may_call(&self, actor: Actor, call: &Call) -> bool {
        let function = &self.spec.functions[call.function];
        let alone = || self.busy().all(|busy| matches!(busy, Actor::Thread(_)));
        let in_turn = match (function.role, self.phase) {
            (_, phase) if function.priority.is_some() => {
                actor.priority() == function.priority && phase == Phase::Running
            }
            (Role::Initialiser | Role::Main, Phase::Starting) => actor == Actor::Client(0) && self.threads.is_empty(),
            (Role::Destructor, Phase::Running) => matches!(actor, Actor::Client(_)) && alone(),
            (Role::Api, Phase::Running) => matches!(actor, Actor::Client(_)) && (!self.spec.serial || alone()),
            _ => false,
        };
        let frame = self.frame(call.function, call.arguments.iter().map(|&argument| Some(argument)));
        in_turn
            && self.halt.is_none()
            && self.next_step(actor).is_none()
            && !self.is_preempted(actor)
            && function.requires.iter().all(|condition| self.meets(condition, &frame, actor))
    }

    /// Nothing of a lower priority moves.
    pub fn level(&self) -> Priority {
        self.busy().map(|actor| self.level_of(actor)).max().flatten()
    }

    fn level_of(&self, actor: Actor) -> Priority {
        let is_masked = self.top(actor).is_some_and(|it| self.spec.functions[it.function].is_in_section(it.step));
        if is_masked && self.spec.has_handlers() { MASKED } else { actor.priority() }
    }

    pub fn is_preempted(&self, actor: Actor) -> bool {
        self.spec.has_handlers() && self.level_of(actor) < self.level()
    }

    /// Whether the handler's `requires` holds, for some arguments if it has any.
    pub fn is_enabled(&self, handler: FunctionId) -> bool {
        let is_closed = |it: &&Expr| it.reads().iter().all(|place| place.is_shared());
        let conditions = self.spec.functions[handler].requires.iter().flat_map(|it| it.chain(BinaryOp::And));
        let view = self.view_in(&[], &[]);
        conditions.filter(is_closed).all(|it| view.holds(it)) && !view.notes.borrow().undefined
    }

    /// An assumption that reads invalid memory or divides by zero is false.
    fn meets(&self, condition: &Expr, frame: &Frame, actor: Actor) -> bool {
        let view = self.view_in(&frame.locals, self.held(actor));
        view.holds(condition) && !view.notes.borrow().undefined
    }

    /// The threads that are in a call.
    pub fn busy(&self) -> impl Iterator<Item = Actor> {
        self.threads.iter().filter(|(_, thread)| !thread.frames.is_empty()).map(|(actor, _)| *actor)
    }

    pub fn top(&self, actor: Actor) -> Option<&Frame> {
        self.threads.get(&actor)?.frames.last()
    }

    pub fn next_step(&self, actor: Actor) -> Option<&'a Step> {
        self.top(actor).map(|frame| &self.spec.functions[frame.function].steps[frame.step])
    }

    pub fn held(&self, actor: Actor) -> &[Location] {
        self.threads.get(&actor).map_or(&[], |thread| &thread.held)
    }

    pub fn is_blocked(&self, actor: Actor) -> bool {
        match self.next_step(actor).and_then(|step| step.operation.as_ref()) {
            Some(Operation::Await(condition)) => !self.view(actor).holds(condition),
            _ => self.waits_for(actor).is_some(),
        }
    }

    /// The first of those that it waits for.
    pub fn waits_for(&self, actor: Actor) -> Option<Actor> {
        self.blockers(actor).first().copied()
    }

    /// The other threads that hold the mutex that this one needs, or the one whose end it waits for.
    pub fn blockers(&self, actor: Actor) -> Vec<Actor> {
        let view = self.view(actor);
        match self.next_step(actor).and_then(|step| step.operation.as_ref()) {
            Some(operation @ (Operation::Acquire(mutex) | Operation::AcquireShared(mutex))) => {
                let is_unavailable = |&mutex: &Location| {
                    sync::taken(view.load(mutex).unwrap_or(sync::READY), operation.is_shared()).is_none()
                };
                let mutex = view.locate(mutex).filter(is_unavailable).filter(|mutex| !self.held(actor).contains(mutex));
                let holders = |mutex| self.threads.iter().filter(move |(_, thread)| thread.held.contains(&mutex));
                mutex.into_iter().flat_map(holders).map(|(other, _)| *other).collect()
            }
            Some(Operation::Join { thread, .. }) => {
                let other = view.number(thread).try_into().map(Actor::Thread);
                other.into_iter().filter(|&other| self.top(other).is_some()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The state as the thread's innermost call sees it.
    pub fn view(&self, actor: Actor) -> View<'_> {
        self.view_in(self.top(actor).map_or(&[], |frame| &frame.locals), self.held(actor))
    }

    pub fn view_in<'v>(&'v self, locals: &'v [Arc<Object>], held: &'v [Location]) -> View<'v> {
        View { spec: self.spec, objects: &self.objects, locals, held, old: None, notes: Default::default() }
    }

    /// The global that a cell is part of.
    pub fn global_of(&self, location: Location) -> Option<GlobalId> {
        match location {
            Location::Shared { object, .. } if object < self.spec.globals.len() => {
                Some(GlobalId::from_u32(object as u32))
            }
            _ => None,
        }
    }

    /// The heap blocks that were not freed and that neither the state nor `kept` points to.
    pub fn leaked(&self, kept: &[i128]) -> Vec<usize> {
        if self.spec.allows_leaks {
            return Vec::new();
        }
        let locals = self.threads.values().flat_map(|thread| &thread.frames).flat_map(|frame| &frame.locals);
        let kept: Vec<_> = kept.iter().map(|&pointer| Some(pointer)).collect();
        let roots =
            self.objects.iter().filter(|object| object.live && matches!(object.lifetime, None | Some(Lifetime::Stack)));
        let results = self.threads.values().filter(|thread| !thread.joined).map(|thread| &thread.result);
        let mut pending: Vec<_> =
            locals.chain(roots).flat_map(|object| &object.values).chain(results).chain(&kept).collect();
        let mut lost: Vec<_> = self
            .objects
            .iter()
            .map(|it| it.live && matches!(it.lifetime, Some(Lifetime::Heap | Lifetime::Caller)))
            .collect();
        while let Some(value) = pending.pop() {
            if let Some((object, _)) = value.and_then(pointer::split)
                && lost.get_mut(object).is_some_and(std::mem::take)
            {
                pending.extend(&self.objects[object].values);
            }
        }
        (0..lost.len()).filter(|&it| lost[it] && self.objects[it].lifetime == Some(Lifetime::Heap)).collect()
    }

    fn frame(&self, function: FunctionId, arguments: impl IntoIterator<Item = Value>) -> Frame {
        let layout = &self.spec.layout;
        let declared = self.spec.functions[function].locals.values();
        let mut locals: Vec<_> = declared.map(|local| Object::new(layout, &local.ty, false, None)).collect();
        let parameters = self.spec.functions[function].parameters().count();
        let cells = locals[..parameters].iter_mut().flat_map(|local| local.values.iter_mut().zip(local.cells.iter()));
        for ((value, cell), argument) in cells.zip(arguments) {
            *value = argument.map(|argument| cell.ty.representation().wrap(argument));
        }
        Frame { function, step: StepId::ENTRY, locals: locals.into_iter().map(Arc::new).collect(), resumed: false }
    }
}
