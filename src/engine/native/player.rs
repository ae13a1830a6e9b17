//! Plays moves on the interpreter, and writes down what each thread does.

use super::{
    outside::{Masks, is_result},
    protocol::{Op, Value},
    sample::Dice,
    transcript::{Act, CellId, Deed, Ending, Entry, Output, Part, Transcript},
};
use crate::spec::{
    Actor, BuiltIn, Call, Choice, Exit, FunctionId, Lifetime, Move, Name, Operation, Place, Run, Source, Type,
    interpret::{self, Event, Halt, Location, Machine, Observer, Phase, Record, message},
};

pub struct Player<'a, 'd> {
    pub machine: Machine<'a>,
    recorder: Recorder<'d>,
}

struct Recorder<'d> {
    transcript: Transcript,
    /// The cost past which a long move is given up.
    budget: usize,
    /// Gives the values that a move leaves out.
    dice: Option<&'d Dice>,
    masks: &'d Masks,
    choices: Vec<i128>,
}

impl<'a, 'd> Player<'a, 'd> {
    pub fn new(machine: Machine<'a>, masks: &'d Masks, budget: usize) -> Self {
        let transcript = Transcript {
            run: Run::default(),
            entries: Vec::new(),
            objects: Vec::new(),
            cases: Vec::new(),
            ending: Ending::Whole,
            cost: 0,
        };
        let recorder = Recorder { transcript, budget, dice: None, masks, choices: Vec::new() };
        Self { machine, recorder }
    }

    /// Plays the moves as far as the spec allows them, and says whether that was all the way.
    pub fn follow(&mut self, run: &Run) -> bool {
        run.moves.iter().all(|turn| self.play(turn))
    }

    /// From here on, the dice choose what a move leaves out.
    pub fn choose_with(&mut self, dice: &'d Dice) {
        self.recorder.dice = Some(dice);
    }

    /// Whether the move was played.
    pub fn play(&mut self, turn: &Move) -> bool {
        let is_known = |call: &Call| self.machine.spec.functions.is_valid(call.function);
        if self.is_over() || !turn.call.iter().all(is_known) || self.machine.play(turn, &mut self.recorder).is_err() {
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
        self.note(actor, is_alone(machine, machine.phase, actor), call.function, source, Deed::Call(call.clone()));
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        if self.transcript.ending != Ending::Whole {
            return;
        }
        self.transcript.cost += 1 + after.objects.len() / 32;
        self.note_wakings(before, record);
        let step = Step { before, record, after };
        let (operation, case) = record.events.split_at(step.operation_events());
        let mut deeds = self.operation(&step, operation);
        let last = record.case.map(|id| after.spec.case(id));
        let source = last.map_or(&step.code().source, |case| &case.source);
        let stop = |op| [Deed::Stopping, Deed::Operate(Act::Stop(op))].map(|deed| (deed, source));
        match (&after.halt, last.map(|case| &case.exit)) {
            (Some(Halt::Fault(BuiltIn::Assertion, ..)), _) => deeds.extend(stop(Op::Assert)),
            (Some(Halt::Ended), Some(Exit::EndProcess)) => deeds.extend(stop(Op::Exit)),
            (Some(Halt::Fault(_, why, _)), _) if why == message::LEFT_HELD => deeds.extend(step.case(case)),
            // What the C does at a run-time error is undefined, so it is stopped short of it.
            (Some(Halt::Fault(..) | Halt::Discarded), _) => {}
            (Some(Halt::Unsupported(why, source)), exit) => {
                let is_limit = [message::DEEP_CALLS, message::LARGE_BLOCK].contains(&why.as_str());
                self.transcript.ending = match exit {
                    None if !is_limit => Ending::Unsaid(record.function, source.clone()),
                    _ => Ending::Cut(format!("{source}: {why}")),
                };
            }
            _ => deeds.extend(step.case(case)),
        }
        let alone = is_alone(after, before.phase, record.actor);
        for (deed, source) in deeds {
            if let Deed::Write((object, _), _) | Deed::Make(object, ..) = deed {
                self.transcript.cost += after.objects[object].cells.len() / 256;
            }
            self.note(record.actor, alone, record.function, source, deed);
        }
        self.transcript.cases.extend(record.case.map(|case| (case, self.transcript.entries.len())));
    }

    fn choose(&mut self, choice: &Choice, ty: &Type) -> i128 {
        self.dice.map_or(0, |dice| dice.choose(choice, ty))
    }

    fn gives_up(&self) -> bool {
        self.transcript.ending != Ending::Whole || self.transcript.cost > self.budget
    }
}

impl Recorder<'_> {
    fn note(&mut self, actor: Actor, alone: bool, function: FunctionId, source: &Source, deed: Deed) {
        let (turn, source) = (self.transcript.run.moves.len(), source.clone());
        self.transcript.entries.push(Entry { actor, turn, function, source, alone, deed });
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
            (Some(Operation::Acquire(_)), Some(Event::Acquired(mutex))) => {
                acts(Act::Acquire { op: Op::Lock, mutex: cell_id(*mutex), taken: true })
            }
            (Some(Operation::TryAcquire { mutex, .. }), Some(first)) => {
                let mutex = step.before.view(actor).locate(mutex).map(cell_id).unwrap_or_default();
                acts(Act::Acquire { op: Op::TryLock, mutex, taken: matches!(first, Event::Acquired(_)) })
            }
            (Some(Operation::Spawn { function, .. }), Some(Event::Spawned(thread @ Actor::Thread(handle)))) => {
                let takes_one = after.spec.functions[*function].parameters().next().is_some();
                let parameter = after.top(*thread).and_then(|frame| frame.locals.first()).filter(|_| takes_one);
                let argument = parameter.and_then(|it| step.parts(it).pop()).map_or(Value::Unset, |part| part.value);
                acts(Act::Spawn { function: *function, argument, handle: *handle })
            }
            (_, Some(Event::Joined(Actor::Thread(handle)))) => acts(Act::Join(*handle)),
            (Some(Operation::Allocate { into, lifetime, .. }), Some(&Event::Allocated(object))) => {
                let locals = &after.spec.functions[step.record.function].locals;
                let name = into.local().map(|local| locals[local].name.clone()).unwrap_or_default();
                let mut fresh = (*after.objects[object]).clone();
                let zeroed = matches!(step.operation(), Some(Operation::Allocate { zeroed: true, .. }));
                fresh.values.fill((zeroed && *lifetime == Lifetime::Heap).then_some(0));
                let allocate = (*lifetime == Lifetime::Heap).then_some(Deed::Operate(Act::Allocate(object)));
                [Deed::Make(object, fresh.into(), name)].into_iter().chain(allocate).collect()
            }
            (Some(Operation::Choose { into, choice }), Some(Event::Chose(values))) => match choice {
                Choice::Outside(name) => step.outside_call(name, into, events, self.masks),
                Choice::Argument(_) => Vec::new(),
                _ if values.iter().all(|value| *value == 0) => Vec::new(),
                Choice::Failure(name) => acts(Act::Fail(name.clone())),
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

    /// The C must come to the lock or the join at which the run leaves this thread.
    fn left_waiting(&mut self, machine: &Machine, actor: Actor) {
        let (Some(step), Some(frame)) = (machine.next_step(actor), machine.top(actor)) else { return };
        let mutex = step.operation.as_ref().and_then(Operation::mutex);
        let act = match (machine.waits_for(actor), mutex.and_then(|mutex| machine.view(actor).locate(mutex))) {
            (Some(_), Some(mutex)) => Act::Acquire { op: Op::Lock, mutex: cell_id(mutex), taken: false },
            (Some(Actor::Thread(handle)), None) => Act::Join(handle),
            _ => return,
        };
        self.note(actor, false, frame.function, &step.source, Deed::Operate(act));
    }
}

/// One step that has been taken.
struct Step<'s, 'a> {
    before: &'s Machine<'a>,
    record: &'s Record,
    after: &'s Machine<'a>,
}

impl<'s> Step<'s, '_> {
    fn code(&self) -> &'s crate::spec::Step {
        &self.after.spec.functions[self.record.function].steps[self.record.step]
    }

    fn operation(&self) -> Option<&'s Operation> {
        self.code().operation.as_ref()
    }

    /// How many of the events are the operation's. They come before the case's.
    fn operation_events(&self) -> usize {
        let events = &self.record.events;
        match (self.operation(), events.first()) {
            (Some(Operation::Choose { into, .. }), Some((Event::Chose(_), _))) => {
                let view = self.before.view(self.record.actor);
                1 + into.scalars(&view.spec.layout).iter().filter_map(|cell| view.locate(cell)).count()
            }
            (None | Some(Operation::Call { .. }), _) | (_, None) => 0,
            _ => 1,
        }
    }

    fn outside_call(&self, name: &Name, into: &Place, events: &[(Event, Source)], masks: &Masks) -> Vec<Deed> {
        let (layout, function) = (&self.after.spec.layout, &self.after.spec.functions[self.record.function]);
        let written = events.iter().filter_map(|(event, _)| match event {
            Event::Wrote { location, new, .. } => Some((*location, *new)),
            _ => None,
        });
        let Some(local) = into.local() else {
            let stores: Vec<_> = written.map(|(location, new)| self.stored(cell_id(location), new)).collect();
            let overwritten = stores.iter().map(|&(cell, value)| Deed::Overwritten(cell, value));
            let act = Act::Outside(name.clone(), Output::Shared(stores.clone()));
            return [Deed::Operate(act)].into_iter().chain(overwritten).collect();
        };
        let (variable, cells) = (&function.locals[local], layout.cells(&into.root_ty));
        let mask = masks.get(&(self.record.function, local)).unwrap_or(&-1);
        let parts = written.filter_map(|(location, new)| {
            let Location::Local { cell, .. } = location else { return None };
            Some(Part { cell: cells[cell].clone(), value: self.value(new.map(|new| new & mask), &cells[cell].ty) })
        });
        let output = match is_result(function, into) {
            true => Output::Result(parts.collect()),
            false => Output::Local {
                name: variable.name.clone(),
                size: layout.size_of(&variable.ty),
                parts: parts.collect(),
            },
        };
        vec![Deed::Operate(Act::Outside(name.clone(), output))]
    }

    fn case(&self, events: &'s [(Event, Source)]) -> Vec<(Deed, &'s Source)> {
        let mut deeds: Vec<(Deed, &Source)> = Vec::new();
        for (position, (event, source)) in events.iter().enumerate() {
            let act = |act| vec![Deed::Operate(act)];
            let new = match *event {
                // A case may list one read twice.
                Event::Read { listed: true, .. } if events[..position].iter().any(|(it, _)| it == event) => Vec::new(),
                Event::Read { location, listed } => vec![Deed::Read { cell: cell_id(location), listed }],
                Event::Wrote { location: Location::Shared { object, cell }, new, .. } => {
                    vec![Deed::Write((object, cell), self.stored((object, cell), new).1)]
                }
                Event::Initialised(lock) => vec![Deed::Write(cell_id(lock), Value::Number(0))],
                Event::Released(mutex) => act(match events.get(position + 1) {
                    Some((Event::Slept(cond), _)) => Act::Wait { cond: cell_id(*cond), mutex: cell_id(mutex) },
                    _ => Act::On(Op::Unlock, cell_id(mutex)),
                }),
                Event::Destroyed(lock) => act(Act::On(Op::Destroy, cell_id(lock))),
                Event::Signalled(cond) => act(Act::On(Op::Signal, cell_id(cond))),
                Event::Broadcast(cond) => act(Act::On(Op::Broadcast, cell_id(cond))),
                Event::Freed(object) if self.after.objects[object].lifetime == Some(Lifetime::Heap) => {
                    vec![Deed::Operate(Act::Free(object)), Deed::End(object)]
                }
                Event::Freed(object) => vec![Deed::End(object)],
                Event::Returned(ref frame) => {
                    let result = self.after.spec.functions[frame.function].result();
                    let parts = result.map(|result| self.parts(&frame.locals[result.as_u32() as usize]));
                    act(Act::Return(parts.unwrap_or_default()))
                }
                _ => Vec::new(),
            };
            deeds.extend(new.into_iter().map(|deed| (deed, source)));
        }
        deeds
    }

    fn value(&self, value: interpret::Value, ty: &Type) -> Value {
        Value::of(value, ty, self.after.objects.len())
    }

    fn stored(&self, (object, cell): CellId, value: interpret::Value) -> (CellId, Value) {
        ((object, cell), self.value(value, &self.after.objects[object].cells[cell].ty))
    }

    fn parts(&self, local: &interpret::Object) -> Vec<Part> {
        let cells = local.cells.iter().zip(&local.values);
        cells.map(|(cell, value)| Part { cell: cell.clone(), value: self.value(*value, &cell.ty) }).collect()
    }
}

/// A valid spec keeps no lock in a local, and the interpreter notes no read of one.
fn cell_id(location: Location) -> CellId {
    match location {
        Location::Shared { object, cell } => (object, cell),
        Location::Local { .. } => CellId::default(),
    }
}

fn is_alone(machine: &Machine, phase: Phase, actor: Actor) -> bool {
    let others_may_call = phase == Phase::Running && !machine.spec.serial && machine.spec.main().is_none();
    let mut started = machine.threads.range(Actor::Thread(0)..);
    matches!(actor, Actor::Client(_)) && !others_may_call && started.all(|(_, thread)| thread.joined)
}
