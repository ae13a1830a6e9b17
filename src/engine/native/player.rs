//! Plays moves on the interpreter, and writes down what each thread does.

use std::{collections::HashMap, time::Instant};

use super::{
    outside::{self, Masks},
    protocol::{Fault, Op, Value},
    sample::Dice,
    step::{Step, arguments, cell_id, lock_op, parts},
    transcript::{Act, Deed, Ending, Entry, Part, Transcript},
};
use crate::{
    cancel,
    spec::{
        Actor, BuiltIn, Call, Choice, Exit, Expr, FunctionId, Lifetime, MADE_UP, Move, Operation, Place, Run, Source,
        Spec, Type,
        interpret::{Event, Halt, Leap, Machine, Observer, Phase, Record, Shadow, message},
    },
};

/// Deeper calls may run out of stack, which says nothing of the spec.
const SAFE_DEPTH: usize = 200;
/// The compiled C plays what the interpreter leaps over.
const MAX_LEAPT_STEPS: u64 = 1 << 25;

pub struct Player<'a, 'd> {
    pub machine: Machine<'a>,
    shadow: Shadow<'a>,
    recorder: Recorder<'d>,
}

struct Recorder<'d> {
    transcript: Transcript,
    /// The cost past which a long move is given up.
    budget: usize,
    deadline: Option<Instant>,
    is_late: bool,
    /// Gives the values that a move leaves out.
    dice: Option<&'d Dice>,
    masks: &'d Masks,
    choices: Vec<i128>,
    /// The entry of each call whose client is still working out its arguments.
    preparing: HashMap<Actor, usize>,
    /// The C is to go on into a run-time error, and not to stop short of it.
    shows_faults: bool,
}

impl<'a, 'd> Player<'a, 'd> {
    pub fn new(machine: Machine<'a>, masks: &'d Masks, budget: usize, deadline: Option<Instant>) -> Self {
        let transcript = Transcript {
            run: Run::default(),
            entries: Vec::new(),
            objects: Vec::new(),
            cases: Vec::new(),
            ending: Ending::Whole,
            cost: 0,
            leapt: 0,
        };
        let recorder = Recorder {
            transcript,
            budget,
            deadline,
            is_late: false,
            dice: None,
            masks,
            choices: Vec::new(),
            preparing: HashMap::new(),
            shows_faults: false,
        };
        Self { machine, shadow: Shadow::default(), recorder }
    }

    pub fn showing_faults(mut self) -> Self {
        self.recorder.shows_faults = true;
        self
    }

    /// Plays the moves as far as the spec allows them, and says whether that was all the way.
    pub fn follow(&mut self, run: &Run) -> bool {
        run.moves.iter().flat_map(Move::unfolded).all(|turn| self.play(&turn))
    }

    /// From here on, the dice choose what a move leaves out.
    pub fn choose_with(&mut self, dice: &'d Dice) {
        self.recorder.dice = Some(dice);
    }

    /// Whether the move was played.
    pub fn play(&mut self, turn: &Move) -> bool {
        let is_known = |call: &Call| self.machine.spec.functions.is_valid(call.function);
        if self.is_over()
            || !turn.call.iter().all(is_known)
            || self.machine.play_with(&mut self.shadow, turn, &mut self.recorder).is_err()
        {
            return false;
        }
        let choices = std::mem::take(&mut self.recorder.choices);
        self.recorder.transcript.run.moves.push(Move { choices, ..turn.clone() });
        true
    }

    /// Cuts what is left of the budget down to this.
    pub fn allow(&mut self, cost: usize) {
        self.recorder.budget = self.recorder.budget.min(self.recorder.transcript.cost + cost);
    }

    pub fn is_given_up(&self) -> bool {
        self.recorder.gives_up()
    }

    pub fn is_over(&self) -> bool {
        self.machine.halt.is_some() || self.is_given_up()
    }

    pub fn finish(mut self) -> Transcript {
        if self.machine.halt.is_none() && self.recorder.transcript.ending == Ending::Whole {
            self.machine.busy().for_each(|actor| self.recorder.left_waiting(&self.machine, actor));
        }
        Transcript { objects: self.machine.objects, ..self.recorder.transcript }
    }
}

impl<'a> Observer<'a> for Recorder<'_> {
    fn called(&mut self, machine: &Machine<'a>, actor: Actor, call: &Call) {
        let source = &machine.spec.functions[call.function].source;
        let arguments = machine.top(actor).map(|frame| arguments(machine, frame)).unwrap_or_default();
        if !are_ready(&arguments) {
            self.preparing.insert(actor, self.transcript.entries.len());
        }
        self.note(actor, is_alone(machine, machine.phase, actor), call.function, source, Deed::Call(arguments));
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        if self.transcript.ending != Ending::Whole {
            return;
        }
        self.transcript.cost += 1;
        self.is_late |= self.transcript.cost.is_multiple_of(256) && cancel::is_due(self.deadline);
        self.note_wakings(before, record);
        let step = Step { before, record, after };
        let (operation, case) = record.events.split_at(step.operation_events());
        let is_deep = record.case.is_none() && after.threads[&record.actor].frames.len() == SAFE_DEPTH;
        let mut deeds =
            Vec::from_iter((is_deep || step.numbers_an_address()).then_some((Deed::Doubt, &step.code().source)));
        deeds.extend(step.code().atomic.map(|_| (Deed::Pause, &step.code().source)));
        deeds.extend(self.operation(&step, operation));
        if self.transcript.ending != Ending::Whole {
            return;
        }
        let (clients, case) = case.split_at(self.prepare(&step, case));
        deeds.extend(step.gifts(clients).into_iter().map(|deed| (deed, &step.code().source)));
        if !self.preparing.contains_key(&record.actor) {
            deeds.extend(step.first_reads(clients));
        }
        let last = record.case.map(|id| after.spec.case(id));
        deeds.extend(last.into_iter().flat_map(|case| step.settled(case)));
        let source = last.map_or(&step.code().source, |case| &case.source);
        let stop = |op| [Deed::Stopping, Deed::Operate(Act::Stop(op))].map(|deed| (deed, source));
        match (&after.halt, last.map(|case| &case.exit)) {
            (Some(Halt::Fault(BuiltIn::Assertion, ..)), _) => deeds.extend(stop(Op::Assert)),
            (Some(Halt::Ended), Some(Exit::EndProcess)) => deeds.extend(stop(Op::Exit)),
            (Some(Halt::Fault(_, why, _)), _) if why == message::LEFT_HELD => deeds.extend(step.case(case)),
            (Some(Halt::Fault(property, _, source)), _) if self.shows_faults => {
                let fault = Deed::Operate(Act::Fault(fault(*property)));
                deeds.extend([Deed::Stopping, Deed::Doubt, fault].map(|deed| (deed, source)));
            }
            // What the C does at a run-time error is undefined, so it says nothing of conformance.
            (Some(Halt::Fault(..) | Halt::Discarded), _) => {}
            (Some(Halt::Unsupported(why, source)), exit) => {
                let is_limit =
                    [message::DEEP_CALLS, message::LARGE_BLOCK, message::MANY_BLOCKS].contains(&why.reason.as_str());
                self.transcript.ending = match exit {
                    None if !is_limit => Ending::Unsaid(record.function, source.clone()),
                    _ => Ending::Cut(format!("{source}: {why}")),
                };
            }
            _ => deeds.extend(step.case(case)),
        }
        let alone = is_alone(after, before.phase, record.actor);
        for (deed, source) in deeds {
            if let Deed::Make(object, ..) = deed {
                self.transcript.cost += after.objects[object].cells.len() / 64;
            }
            self.note(record.actor, alone, record.function, source, deed);
        }
        self.transcript.cases.extend(record.case.map(|case| (case, self.transcript.entries.len())));
    }

    fn choose(&mut self, choice: &Choice, ty: &Type) -> i128 {
        self.dice.map_or(0, |dice| dice.choose(choice, ty))
    }

    fn leaps(&mut self, leap: &Leap) -> bool {
        let leapt = self.transcript.leapt.saturating_add(leap.steps);
        let is_taken = self.shows_faults && leap.is_private && leapt <= MAX_LEAPT_STEPS;
        if is_taken {
            self.transcript.leapt = leapt;
        } else if leap.steps > self.budget as u64 {
            self.transcript.ending = Ending::Cut(format!("{}: {}", leap.source, message::LONG_LOOP));
        }
        is_taken
    }

    fn gives_up(&self) -> bool {
        self.transcript.ending != Ending::Whole || self.transcript.cost > self.budget || self.is_late
    }
}

impl Recorder<'_> {
    fn note(&mut self, actor: Actor, alone: bool, function: FunctionId, source: &Source, deed: Deed) {
        let (turn, source) = (self.transcript.run.moves.len(), source.clone());
        self.transcript.entries.push(Entry { actor, turn, function, source, alone, deed });
    }

    /// Brings the arguments of the thread's call up to date. Gives how many of the events are its client's own.
    fn prepare(&mut self, step: &Step, events: &[(Event, Source)]) -> usize {
        let actor = step.record.actor;
        let (Some(&entry), Some(frame)) = (self.preparing.get(&actor), step.outermost()) else { return 0 };
        let arguments = arguments(step.after, frame);
        let is_over = are_ready(&arguments) || step.after.top(actor).is_none();
        self.transcript.entries[entry].deed = Deed::Call(arguments);
        if !is_over {
            return events.len();
        }
        self.preparing.remove(&actor);
        step.up_to_arguments(events)
    }

    /// Keeps the choices in step with the interpreter's. Which sleeper a signal wakes is all one to the
    /// C, since any may wake spuriously.
    fn note_wakings(&mut self, before: &Machine, record: &Record) {
        let mut woken = Vec::new();
        for (event, _) in &record.events {
            match event {
                Event::Chose(values) => self.choices.extend(values),
                Event::Signalled(cond) => {
                    woken.push(*cond);
                    let sleepers = before.threads.values().filter(|thread| thread.asleep_on == Some(*cond));
                    if sleepers.count() > woken.iter().filter(|it| *it == cond).count() {
                        self.choices.push(0);
                    }
                }
                _ => {}
            }
        }
    }

    fn operation<'s>(&mut self, step: &Step<'s, '_>, events: &[(Event, Source)]) -> Vec<(Deed, &'s Source)> {
        let (actor, source, after) = (step.record.actor, &step.code().source, step.after);
        let acts = |act| vec![Deed::Operate(act)];
        let deeds = match (step.operation(), events.first().map(|(event, _)| event)) {
            (Some(operation), Some(Event::Acquired(mutex))) => {
                acts(Act::Acquire { op: lock_op(operation), mutex: cell_id(*mutex), taken: true })
            }
            (Some(operation @ Operation::TryAcquire { mutex, .. }), Some(_)) => {
                let mutex = step.before.view(actor).locate(mutex).map(cell_id).unwrap_or_default();
                acts(Act::Acquire { op: lock_op(operation), mutex, taken: false })
            }
            (Some(Operation::Await(condition)), _) if is_scheduler(after.spec, condition) => acts(Act::AwaitScheduler),
            (Some(Operation::Await(_)), _) if !self.preparing.contains_key(&actor) => {
                vec![Deed::Doubt, Deed::Operate(Act::Await { passed: true })]
            }
            (Some(Operation::Spawn { function, .. }), Some(Event::Spawned(thread @ Actor::Thread(handle)))) => {
                let started = &after.spec.functions[*function];
                let passed = started.parameters().filter(|&it| &*started.locals[it].name != "__self").count();
                let locals = after.top(*thread).into_iter().flat_map(|frame| frame.locals.iter().take(passed));
                let arguments = locals.filter_map(|it| Some(parts(after, it).pop()?.value)).collect();
                // A thread that a variable defines starts on that variable's line.
                let is_static =
                    after.spec.globals.values().any(|it| it.source == *source && matches!(it.ty, Type::Opaque(_)));
                acts(Act::Spawn { function: *function, arguments, handle: *handle, is_static })
            }
            (_, Some(Event::Joined(Actor::Thread(handle)))) => acts(Act::Join(*handle)),
            (Some(Operation::Allocate { into, lifetime, .. }), Some(&Event::Allocated(object))) => {
                let locals = &after.spec.functions[step.record.function].locals;
                let name = into.local().map(|local| locals[local].name.clone()).unwrap_or_default();
                let is_own = *lifetime == Lifetime::Caller && !self.preparing.contains_key(&actor);
                let name = if is_own { MADE_UP.into() } else { name };
                let mut fresh = (*after.objects[object]).clone();
                let zeroed = matches!(step.operation(), Some(Operation::Allocate { zeroed: true, .. }));
                fresh.values.fill((zeroed && *lifetime != Lifetime::Stack).then_some(0));
                // A block that the client allocates, for the C to free, is there before the call.
                if self.preparing.contains_key(&actor) {
                    fresh.lifetime = Some(Lifetime::Caller);
                }
                let allocate = (fresh.lifetime == Some(Lifetime::Heap)).then_some(Deed::Operate(Act::Allocate(object)));
                [Deed::Make(object, fresh.into(), name)].into_iter().chain(allocate).collect()
            }
            (Some(Operation::Choose { into, choice }), Some(Event::Chose(values))) => match choice {
                Choice::Outside(name) => step.outside_call(name, into, events, self.masks),
                Choice::Argument(_) => step.gifts(events),
                _ if values.iter().all(|value| *value == 0) => Vec::new(),
                Choice::Failure(name) if outside::can_fail(name) => acts(Act::Fail(name.clone())),
                Choice::Failure(name) if outside::can_time_out(name) => acts(Act::TimeOut),
                Choice::Failure(name) => {
                    self.transcript.ending = Ending::Cut(format!("{source}: the native run cannot make `{name}` fail"));
                    Vec::new()
                }
                Choice::Order => {
                    let why = format!("{source}: the run takes these operands in another order than clang does");
                    self.transcript.ending = Ending::Cut(why);
                    Vec::new()
                }
            },
            _ => Vec::new(),
        };
        deeds.into_iter().map(|deed| (deed, source)).collect()
    }

    /// The C must come to the lock, the join or the semaphore at which the run leaves this thread.
    fn left_waiting(&mut self, machine: &Machine, actor: Actor) {
        let (Some(step), Some(frame)) = (machine.next_step(actor), machine.top(actor)) else { return };
        let Some(operation) = step.operation.as_ref().filter(|_| !self.preparing.contains_key(&actor)) else { return };
        let mutex = operation.mutex();
        let act = match (machine.waits_for(actor), mutex.and_then(|mutex| machine.view(actor).locate(mutex))) {
            (Some(_), Some(mutex)) => Act::Acquire { op: lock_op(operation), mutex: cell_id(mutex), taken: false },
            (Some(Actor::Thread(handle)), None) => Act::Join(handle),
            _ if matches!(operation, Operation::Await(it) if is_scheduler(machine.spec, it)) => return,
            _ if machine.is_blocked(actor) => Act::Await { passed: false },
            _ => return,
        };
        self.note(actor, false, frame.function, &step.source, Deed::Operate(act));
    }
}

fn is_scheduler(spec: &Spec, awaited: &Expr) -> bool {
    awaited
        .as_read()
        .and_then(Place::global)
        .is_some_and(|it| spec.globals[it].name.strip_prefix(MADE_UP) == Some("scheduler"))
}

fn are_ready(arguments: &[Vec<Part>]) -> bool {
    arguments.iter().all(|parts| parts.is_empty() || parts.iter().any(|part| part.value != Value::Unset))
}

fn fault(property: BuiltIn) -> Fault {
    match property {
        BuiltIn::Overflow => Fault::Overflow,
        BuiltIn::DivisionByZero => Fault::Division,
        BuiltIn::Memory => Fault::Memory,
        BuiltIn::Uninitialized => Fault::Uninitialised,
        _ => Fault::Lock,
    }
}

fn is_alone(machine: &Machine, phase: Phase, actor: Actor) -> bool {
    let is_single = machine.spec.has_one_client() && !machine.spec.has_handlers();
    let others_may_call = phase == Phase::Running && !is_single;
    let mut started = machine.threads.range(Actor::Thread(0)..);
    matches!(actor, Actor::Client(_)) && !others_may_call && started.all(|(_, thread)| thread.joined)
}
