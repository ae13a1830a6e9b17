//! What the C has to do for one step of the interpreter's.

use super::{
    outside::{Masks, is_result},
    protocol::{Op, Value},
    transcript::{Act, CellId, Deed, Output, Part},
};
use crate::down::client::passed;
use crate::spec::{
    Case, Expr, ExprKind, Lifetime, LocalKind, Name, Operation, Place, Source, Type,
    arithmetic::pointer,
    interpret::{self, Event, Frame, Location, Machine, Record},
};

/// One step that has been taken.
pub struct Step<'s, 'a> {
    pub before: &'s Machine<'a>,
    pub record: &'s Record,
    pub after: &'s Machine<'a>,
}

impl<'s> Step<'s, '_> {
    pub fn code(&self) -> &'s crate::spec::Step {
        &self.after.spec.functions[self.record.function].steps[self.record.step]
    }

    pub fn operation(&self) -> Option<&'s Operation> {
        self.code().operation.as_ref()
    }

    /// How many of the events are the operation's. They come before the case's.
    pub fn operation_events(&self) -> usize {
        let events = &self.record.events;
        match (self.operation(), events.first()) {
            (Some(Operation::Choose { into, .. }), Some((Event::Chose(_), _))) => {
                let view = self.before.view(self.record.actor);
                1 + into.scalars(&view.spec.layout).iter().filter_map(|cell| view.locate(cell)).count()
            }
            (None | Some(Operation::Call { .. } | Operation::Await(_)), _) | (_, None) => 0,
            _ => 1,
        }
    }

    /// The call that the thread's client made, even if it has just returned.
    pub fn outermost(&self) -> Option<&'s Frame> {
        let returned = self.record.events.iter().find_map(|(event, _)| match event {
            Event::Returned(frame) => Some(frame),
            _ => None,
        });
        returned.or(self.after.threads.get(&self.record.actor)?.frames.first())
    }

    /// How many of these events there are up to the last that assigns an argument.
    pub fn up_to_arguments(&self, events: &[(Event, Source)]) -> usize {
        let locals = &self.after.spec.functions[self.record.function].locals;
        let last = events.iter().rposition(|(event, _)| {
            matches!(event, Event::Wrote { location: Location::Local { local, .. }, .. }
                if matches!(locals[*local].kind, LocalKind::Argument(_)))
        });
        last.map_or(0, |last| last + 1)
    }

    /// What these events store in shared memory, as the client's doing.
    pub fn gifts(&self, events: &[(Event, Source)]) -> Vec<Deed> {
        let stores = events.iter().filter_map(|(event, _)| match *event {
            Event::Wrote { location: Location::Shared { object, cell }, new, .. } => {
                Some(self.stored((object, cell), new))
            }
            Event::Initialised(lock) => Some((cell_id(lock), Value::Number(0))),
            _ => None,
        });
        stores.map(|(cell, value)| Deed::Give(cell, value)).collect()
    }

    /// The unset cells that the case takes to hold some value, which the C must find there.
    pub fn settled(&self, case: &'s Case) -> Vec<(Deed, &'s Source)> {
        let (before, after) = (self.before.view(self.record.actor), self.after.view(self.record.actor));
        let gifts = case.updates.iter().filter(|update| update.only_settles()).filter_map(|update| {
            let location =
                before.locate(&update.place).filter(|&it| update.place.is_shared() && before.load(it).is_none())?;
            let (cell, value) = self.stored(cell_id(location), after.load(location));
            Some((Deed::Give(cell, value), &update.source))
        });
        gifts.collect()
    }

    /// A case lists its reads first, so those that come before it assigns the arguments may be the C's. They may also
    /// be the client's, of the state that an assumption speaks of.
    pub fn first_reads(&self, events: &'s [(Event, Source)]) -> Vec<(Deed, &'s Source)> {
        let globals = &self.after.spec.globals;
        let is_handle = |location| {
            self.after.global_of(location).is_some_and(|it| globals[it].of_clients && globals[it].ty.is_pointer())
        };
        let mut deeds = self.case(events);
        deeds.retain(|(deed, _)| {
            matches!(*deed, Deed::Read { cell: (object, cell), listed: true } if !is_handle(Location::Shared { object, cell }))
        });
        deeds.extend(deeds.first().map(|(_, source)| (Deed::Doubt, *source)));
        deeds
    }

    /// Whether it takes an object's address as a number, which is another one in the C.
    pub fn numbers_an_address(&self) -> bool {
        let is_address = |operand: &Expr| pointer::split(self.before.view(self.record.actor).number(operand)).is_some();
        let converts = |expr: &Expr| match expr.kind() {
            ExprKind::Cast(operand) => {
                matches!(expr.ty(), Type::Int(_)) && operand.ty().is_pointer() && is_address(operand)
            }
            _ => false,
        };
        let tried = self.record.case.map_or(0, |id| id.case + 1);
        self.code().cases[..tried].iter().flat_map(|case| case.expressions()).any(|expr| expr.any(&converts))
    }

    pub fn outside_call(&self, name: &Name, into: &Place, events: &[(Event, Source)], masks: &Masks) -> Vec<Deed> {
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

    pub fn case(&self, events: &'s [(Event, Source)]) -> Vec<(Deed, &'s Source)> {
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
                    let parts = result.map(|result| parts(self.after, &frame.locals[result.as_u32() as usize]));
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
}

/// A valid spec keeps no lock in a local, and the interpreter notes no read of one.
pub fn cell_id(location: Location) -> CellId {
    match location {
        Location::Shared { object, cell } => (object, cell),
        Location::Local { .. } => CellId::default(),
    }
}

/// The cells of each of the C's arguments.
pub fn arguments(machine: &Machine, frame: &Frame) -> Vec<Vec<Part>> {
    let locals = passed(&machine.spec.functions[frame.function]).into_iter();
    locals.map(|local| parts(machine, &frame.locals[local.as_u32() as usize])).collect()
}

pub fn parts(machine: &Machine, local: &interpret::Object) -> Vec<Part> {
    let cells = local.cells.iter().zip(&local.values);
    let value = |value, ty| Value::of(value, ty, machine.objects.len());
    cells.map(|(cell, held)| Part { cell: cell.clone(), value: value(*held, &cell.ty) }).collect()
}

/// Which of the four ways to lock it is.
pub fn lock_op(operation: &Operation) -> Op {
    match (operation.may_block(), operation.is_shared()) {
        (true, false) => Op::Lock,
        (true, true) => Op::ReadLock,
        (false, false) => Op::TryLock,
        (false, true) => Op::TryReadLock,
    }
}
