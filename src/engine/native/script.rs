//! Turns transcripts into the script that the runtime follows.

use std::collections::{HashMap, HashSet};

use super::{
    Program,
    binding::Bound,
    harness::{callback_symbol, is_in_large_struct},
    image::{Declared, Local},
    protocol::{CellKind, Home, Item, MAX_OBJECTS, MAX_THREADS, Value},
    transcript::{Act, CellId, Deed, Entry, Output, Part, Transcript},
};
use crate::down::{client::passed, state::stand_in};
use crate::spec::{
    Actor, Choice, GlobalId, Layout, Lifetime, MADE_UP, Operation, Place, Projection, Role, Root, Spec, Step, Type,
    c_name,
    interpret::{Location, Machine, Object},
};

/// More basic blocks than the C takes for a step of the spec.
const BLOCKS_PER_STEP: u64 = 256;
/// What one run may allocate.
const MAX_HEAP_BYTES: u64 = 256 << 20;

pub struct Script<'a> {
    spec: &'a Spec,
    program: &'a Program,
    pub words: Vec<u64>,
    /// The positions of the words that are addresses in the program.
    pub addresses: Vec<usize>,
    /// The mutexes that guard each global.
    guards: Vec<Vec<CellId>>,
    /// Some call in the C may take a struct by value.
    passes_structs: bool,
}

/// Where one run lies in the script.
pub struct Passage {
    /// Where each entry starts. A run that was cut has fewer than its transcript.
    pub starts: Vec<usize>,
    /// Why the rest of the transcript is left out.
    pub cut: Option<String>,
}

impl Passage {
    /// How many entries start before this position.
    pub fn entries_before(&self, position: usize) -> usize {
        self.starts.partition_point(|start| *start < position)
    }
}

/// A run's boxed locals and clients' blocks, each with its thread and the cells that other threads touch.
#[derive(Default)]
struct Locals(HashMap<usize, Owned>);

struct Owned {
    owner: Actor,
    is_local: bool,
    public: HashSet<usize>,
}

impl Locals {
    fn of(transcript: &Transcript) -> Self {
        let (mut locals, mut hidden) = (HashMap::new(), HashSet::new());
        for entry in &transcript.entries {
            match &entry.deed {
                Deed::Make(index, object, name) if object.lifetime != Some(Lifetime::Heap) => {
                    // What is in a queue or a pipe is not in the C's memory, so it is passed over as a private local is.
                    hidden.extend((**name == *MADE_UP).then_some(*index));
                    let is_local = object.lifetime == Some(Lifetime::Stack) || hidden.contains(index);
                    locals.insert(*index, Owned { owner: entry.actor, is_local, public: HashSet::new() });
                }
                Deed::Read { cell, .. } | Deed::Write(cell, _) | Deed::Overwritten(cell, _) => {
                    if let Some(owned) =
                        locals.get_mut(&cell.0).filter(|it| it.owner != entry.actor && !hidden.contains(&cell.0))
                    {
                        owned.public.insert(cell.1);
                    }
                }
                _ => {}
            }
        }
        Self(locals)
    }

    fn is_private(&self, (object, cell): CellId) -> bool {
        self.0.get(&object).is_some_and(|it| it.is_local && !it.public.contains(&cell))
    }

    /// Whether other threads touch the cell, if it is in a block of this client's.
    fn is_lent(&self, client: Actor, (object, cell): CellId) -> Option<bool> {
        self.0.get(&object).filter(|it| !it.is_local && it.owner == client).map(|it| it.public.contains(&cell))
    }
}

impl<'a> Script<'a> {
    /// A script of no runs. It has the C's globals start as the machine's do.
    pub fn new(start: &Machine<'a>, program: &'a Program) -> Self {
        let (spec, view, data) = (start.spec, start.view_in(&[], &[]), &program.image.data);
        // A mutex that is found through a variable could be another by the time of the access.
        let fixed = |mutex: &&Place| mutex.operands().all(|operand| operand.reads().is_empty());
        let guards = spec.globals.values().map(|global| {
            let cells = global.guarded_by.iter().filter(fixed).filter_map(|mutex| match view.locate(mutex)? {
                Location::Shared { object, cell } => Some((object, cell)),
                Location::Local { .. } => None,
            });
            cells.collect()
        });
        let mut functions = program.image.functions.values().flatten();
        let passes_structs = functions.any(|function| function.it.aggregates > 0) || program.harness.calls_outside();
        let mut script = Self {
            spec,
            program,
            words: vec![data.start, data.end - data.start],
            addresses: Vec::new(),
            guards: guards.collect(),
            passes_structs,
        };
        if program.is_doubted {
            script.words.push(Item::Doubt as u64);
        }
        for (index, object) in start.objects.iter().enumerate() {
            script.object(index, object, None, start.objects.len(), &Locals::default());
        }
        for (index, object) in start.objects.iter().enumerate() {
            let cells = object.cells.iter().zip(&object.values).enumerate();
            for (cell, (it, value)) in cells.filter(|_| program.binding.globals[index] == Bound::Mirrored) {
                let value = Value::of(*value, &it.ty, start.objects.len());
                if !matches!(value, Value::Unset | Value::Number(0)) {
                    script.give(object, (index, cell), value);
                }
            }
        }
        script
    }

    pub fn finish(self) -> Vec<u8> {
        self.words.iter().chain([&(Item::End as u64)]).flat_map(|word| word.to_ne_bytes()).collect()
    }

    pub fn add(&mut self, transcript: &Transcript) -> Passage {
        let (locals, head) = (Locals::of(transcript), self.words.len());
        self.words.extend([Item::Run as u64, 0, BLOCKS_PER_STEP * (transcript.leapt + transcript.cost as u64)]);
        let mut passage = Passage { starts: Vec::new(), cut: None };
        let (mut mover, mut alone, mut heap_bytes) = (None, HashMap::new(), 0u64);
        let mut pause = None;
        for entry in &transcript.entries {
            let start = self.words.len();
            if pause.take_if(|turn| *turn != entry.turn).is_some() {
                mover = None;
            }
            if matches!(entry.deed, Deed::Pause) {
                pause = Some(entry.turn);
            }
            if let Deed::Make(_, object, _) = &entry.deed {
                heap_bytes = heap_bytes.saturating_add(self.spec.layout.size_of(&object.ty));
            }
            let written = thread_slot(self.spec, entry.actor).and_then(|slot| {
                if heap_bytes > MAX_HEAP_BYTES || matches!(entry.deed, Deed::Make(MAX_OBJECTS.., ..)) {
                    return Err("the run allocates too much".into());
                }
                if mover.replace(slot) != Some(slot) {
                    self.words.extend([Item::Turn as u64, slot]);
                }
                self.entry(entry, transcript, &locals)?;
                // Being alone starts and ends with a call, a join or a thread's start.
                if alone.insert(slot, entry.alone) != Some(entry.alone) {
                    self.words.extend([Item::Alone as u64, entry.alone.into()]);
                }
                Ok(())
            });
            if let Err(why) = written {
                self.words.truncate(start);
                self.addresses.retain(|position| *position < start);
                passage.cut = Some(format!("{}: {why}", entry.source));
                break;
            }
            passage.starts.push(start);
        }
        self.words[head + 1] = self.words.len() as u64;
        passage
    }

    fn entry(&mut self, entry: &Entry, transcript: &Transcript, locals: &Locals) -> Result<(), String> {
        match &entry.deed {
            Deed::Call(arguments) => self.call(entry, arguments)?,
            Deed::Read { cell, .. }
            | Deed::Write(cell, _)
            | Deed::Give(cell, _)
            | Deed::Operate(Act::Acquire { mutex: cell, .. } | Act::On(_, cell))
                if self.bound(cell.0) == Some(Bound::Ghost) => {}
            Deed::Read { cell, .. } | Deed::Write(cell, _) | Deed::Overwritten(cell, _) | Deed::Give(cell, _)
                if self.bound(cell.0) == Some(Bound::Lost) =>
            {
                let is_text = c_name(&self.spec.globals[GlobalId::from_u32(cell.0 as u32)].name) == "__string";
                self.words.extend((!is_text).then_some(Item::Doubt as u64));
            }
            Deed::Give(cell, value) => self.give(&transcript.objects[cell.0], *cell, *value),
            Deed::Read { cell, .. } | Deed::Write(cell, _) | Deed::Overwritten(cell, _)
                if self.kind(&transcript.objects[cell.0], *cell, locals) == CellKind::Private => {}
            // A test of a counter decides what the call does, whether or not the case lists the read.
            Deed::Read { cell, .. } if self.kind(&transcript.objects[cell.0], *cell, locals) == CellKind::Counter => {
                self.words.extend([Item::Read as u64, cell.0 as u64, cell.1 as u64, 0]);
            }
            Deed::Read { cell, listed: true } if !entry.alone && self.is_writable(cell.0) => {
                // The read may be the client's own, of what the call has left there.
                match locals.is_lent(entry.actor, *cell) {
                    Some(false) => return Ok(()),
                    Some(true) => self.words.push(Item::Doubt as u64),
                    None => {}
                }
                let Object { ty, cells, .. } = &*transcript.objects[cell.0];
                let unhooked = self.passes_structs && is_in_large_struct(&self.spec.layout, ty, cells[cell.1].offset);
                self.words.extend([Item::Read as u64, cell.0 as u64, cell.1 as u64, unhooked.into()]);
            }
            Deed::Read { .. } | Deed::Pause => {}
            // A declaration unsets a cell with no store in the C.
            Deed::Write(cell, value) => self.write(*cell, *value, *value != Value::Unset),
            Deed::Overwritten(cell, value) => self.write(*cell, *value, false),
            Deed::Make(index, object, name) => {
                let place = self.place(*index, name, entry, locals)?;
                self.object(*index, object, place, 0, locals);
            }
            Deed::End(object) => self.words.extend([Item::Drop as u64, *object as u64]),
            Deed::Stopping => self.words.push(Item::Stopping as u64),
            Deed::Doubt => self.words.push(Item::Doubt as u64),
            // It stands for something other than a call, such as a device register or a floating-point result.
            Deed::Operate(Act::Outside(name, output)) if self.program.harness.stub_of(name).is_none() => {
                self.words.push(Item::Doubt as u64);
                if let Output::Shared(stores) = output {
                    stores.iter().for_each(|(cell, value)| self.give(&transcript.objects[cell.0], *cell, *value));
                }
            }
            Deed::Operate(act) => self.expect(act, entry, transcript)?,
        }
        Ok(())
    }

    fn bound(&self, object: usize) -> Option<Bound> {
        self.program.binding.globals.get(object).copied()
    }

    fn kind(&self, object: &Object, id: CellId, locals: &Locals) -> CellKind {
        let cell = &object.cells[id.1];
        match stand_in_at(&self.spec.layout, &object.ty, cell.offset) {
            _ if locals.is_private(id) => CellKind::Private,
            _ if cell.ty.is_sync() => CellKind::Lock,
            Some(("semaphore" | "barrier" | "once" | "handle" | "queue", field)) if field != "depth" => {
                CellKind::Counter
            }
            Some(_) => CellKind::Private,
            None => CellKind::Plain,
        }
    }

    /// Clang folds the reads of a constant, or gives them no hook.
    fn is_writable(&self, object: usize) -> bool {
        !matches!(self.bound(object), Some(Bound::At(address)) if !self.program.image.data.contains(&address))
    }

    fn address(&mut self, address: u64) {
        self.addresses.extend((address != 0).then_some(self.words.len()));
        self.words.push(address);
    }

    fn value(&mut self, value: Value) {
        self.addresses.extend(matches!(value, Value::Address(_)).then_some(self.words.len() + 1));
        self.words.extend(value.words());
    }

    fn frame_place(&mut self, local: Option<&Local>) {
        self.address(local.map_or(0, |it| it.code.start));
        self.words.extend(local.map_or([0; 2], |it| [it.code.end - it.code.start, it.offset as u64]));
    }

    fn write(&mut self, (object, cell): CellId, value: Value, owed: bool) {
        self.words.extend([Item::Write as u64, object as u64, cell as u64]);
        self.value(value);
        self.words.push(owed.into());
    }

    fn give(&mut self, block: &Object, (object, cell): CellId, value: Value) {
        self.words.extend([Item::Give as u64, object as u64, cell as u64]);
        self.value(self.as_passed(value, &block.ty, cell, ""));
        self.words.push(0);
    }

    /// Puts the stub in place of a function pointer that a client provides, in this cell of something of this name.
    fn as_passed(&self, value: Value, ty: &Type, cell: usize, name: &str) -> Value {
        let Value::NumberOrFunction(_) = value else { return value };
        let whole = Place::new(Root::Global(GlobalId::from_u32(0)), ty.clone());
        let symbol = match whole.scalars(&self.spec.layout)[cell].path.last() {
            Some((Projection::Field(field), _)) => callback_symbol(field),
            _ => callback_symbol(name),
        };
        self.program.image.symbols.get(&symbol).map_or(value, |address| Value::Address(*address))
    }

    /// Where a new object is, if it is a local with a fixed place in its frame.
    fn place(&self, object: usize, name: &str, entry: &Entry, locals: &Locals) -> Result<Option<&'a Local>, String> {
        let Some(owned) = locals.0.get(&object).filter(|it| it.is_local) else { return Ok(None) };
        match self.program.binding.local(&self.program.image, name, entry.function, &entry.source) {
            None if !owned.public.is_empty() => {
                Err("a local that threads share was not found in the compiled C".into())
            }
            local => Ok(local),
        }
    }

    fn object(&mut self, index: usize, object: &Object, local: Option<&Local>, objects: usize, locals: &Locals) {
        let layout = &self.spec.layout;
        let (home, address) = match self.bound(index) {
            Some(Bound::At(address)) => (Home::Given, address),
            Some(Bound::Mirrored) => (Home::Client, 0),
            _ if object.lifetime == Some(Lifetime::Caller) => (Home::Client, 0),
            _ => (if local.is_some() { Home::Frame } else { Home::Given }, 0),
        };
        self.words.extend([Item::Object as u64, home as u64]);
        self.address(address);
        self.frame_place(local);
        let guards = self.guards.get(index).map_or(&[][..], Vec::as_slice);
        self.words.extend([layout.size_of(&object.ty), guards.len() as u64, object.cells.len() as u64]);
        self.words.extend(guards.iter().flat_map(|(object, cell)| [*object as u64, *cell as u64]));
        for (position, (cell, value)) in object.cells.iter().zip(&object.values).enumerate() {
            let kind = self.kind(object, (index, position), locals);
            self.words.extend([cell.offset, layout.size_of(&cell.ty), kind as u64]);
            self.words.extend(Value::of(*value, &cell.ty, objects).words());
        }
    }

    fn call(&mut self, entry: &Entry, arguments: &[Vec<Part>]) -> Result<(), String> {
        let (function, layout) = (&self.spec.functions[entry.function], &self.spec.layout);
        let (code, passed) = (self.program.binding.functions[&entry.function], passed(function));
        if function.role == Role::Main {
            // It always gets one argument, which is empty.
            let is_chosen =
                |step: &Step| matches!(step.operation, Some(Operation::Choose { choice: Choice::Argument(_), .. }));
            self.words
                .extend((!passed.is_empty() || function.steps.values().any(is_chosen)).then_some(Item::Doubt as u64));
            self.words.extend([Item::Call as u64, 0]);
            self.address(code.address);
            self.slots(Vec::new());
            return Ok(());
        }
        // The spec leaves out a parameter or a result of a type that it does not model.
        let signature = passed.iter().copied().chain(function.result());
        let structs = signature.filter(|local| !function.locals[*local].ty.is_scalar()).count();
        let fits = code.aggregates <= structs && code.parameters == passed.len();
        let (caller, offsets) = (self.program.harness.caller_of(entry.function).filter(|_| fits))
            .ok_or_else(|| format!("the native run cannot pass the parameters or the result of `{}`", function.name))?;
        let mut slots = Vec::new();
        for ((local, parts), offset) in passed.iter().map(|it| &function.locals[*it]).zip(arguments).zip(offsets) {
            slots.extend(parts.iter().enumerate().map(|(index, Part { cell, value })| {
                let value = self.as_passed(*value, &local.ty, index, &local.name);
                (Value::Number((offset + cell.offset).into()), layout.size_of(&cell.ty), value)
            }));
        }
        self.words.extend([Item::Call as u64, caller as u64]);
        self.address(code.address);
        self.slots(slots);
        Ok(())
    }

    fn expect(&mut self, act: &Act, entry: &Entry, transcript: &Transcript) -> Result<(), String> {
        let layout = &self.spec.layout;
        let (at, number) = (|cell: &CellId| transcript.address(*cell), |number: u64| Value::Number(number.into()));
        let part = |part: &Part| (number(part.cell.offset), layout.size_of(&part.cell.ty), part.value);
        let (mut second, mut answer, mut slots) = (Value::Unset, 0, Vec::new());
        let first = match act {
            Act::Acquire { mutex, taken, .. } => {
                answer = (*taken).into();
                at(mutex)
            }
            // A slot tells the runtime that no call in the C stands for the operation.
            Act::AwaitScheduler => {
                slots.push((Value::Unset, 0, Value::Unset));
                Value::Unset
            }
            Act::Await { passed } => {
                answer = (*passed).into();
                Value::Unset
            }
            Act::On(_, lock) => at(lock),
            Act::Wait { cond, mutex } => {
                second = at(mutex);
                at(cond)
            }
            Act::Spawn { function, arguments, handle, is_static } => {
                let argument = |index: usize| arguments.get(index).copied().unwrap_or(Value::Unset);
                slots.extend((0..3).filter(|_| *is_static).map(|index| (Value::Unset, 0, argument(index))));
                (second, answer) = (argument(0), thread_slot(self.spec, Actor::Thread(*handle))?);
                Value::Address(self.program.binding.functions[function].address)
            }
            Act::Join(handle) => number((*handle).into()),
            Act::Allocate(object) => {
                let ty = &transcript.objects[*object].ty;
                answer = *object as u64;
                slots.push((Value::Unset, ty.element().map_or(1, |it| layout.size_of(it)).max(1), Value::Unset));
                if has_open_end(layout, ty) { Value::Unset } else { number(layout.size_of(ty)) }
            }
            Act::Free(object) => Value::Pointer { object: *object, offset: 0 },
            Act::Outside(function, output) => {
                let size = |(object, cell): CellId| layout.size_of(&transcript.objects[object].cells[cell].ty);
                match output {
                    Output::Shared(stores) => {
                        slots.extend(stores.iter().map(|(it, value)| (at(it), size(*it), *value)))
                    }
                    Output::Local { parts, .. } | Output::Result(parts) => slots.extend(parts.iter().map(part)),
                }
                if let Output::Local { name, size, .. } = output {
                    self.target(name, *size);
                }
                answer = (!matches!(output, Output::Result(_))).into();
                self.program.harness.stub_of(function).map_or(Value::Unset, |stub| number(stub as u64))
            }
            Act::Return(result) => {
                slots.extend(result.iter().map(part));
                Value::Unset
            }
            Act::Fault(fault) => {
                let code = self.program.binding.code_near(&self.program.image, entry.function, &entry.source);
                slots.extend(code.into_iter().map(|it| (Value::Address(it.start), it.end - it.start, Value::Unset)));
                answer = *fault as u64;
                Value::Unset
            }
            Act::Fail(_) | Act::TimeOut | Act::Stop(_) => Value::Unset,
        };
        self.words.extend([Item::Expect as u64, act.op() as u64]);
        self.value(first);
        self.value(second);
        self.words.push(answer);
        self.slots(slots);
        Ok(())
    }

    fn target(&mut self, name: &str, size: u64) {
        let locals = self.program.image.locals.get(c_name(name)).map_or(&[][..], Vec::as_slice);
        self.words.extend([Item::Target as u64, size, locals.len() as u64]);
        locals.iter().for_each(|Declared { it, .. }| self.frame_place(Some(it)));
    }

    /// Each is a place, a size and a value. A place that is a number is an offset in a buffer.
    fn slots(&mut self, slots: Vec<(Value, u64, Value)>) {
        self.words.push(slots.len() as u64);
        for (place, size, value) in slots {
            self.value(place);
            self.words.push(size);
            self.value(value);
        }
    }
}

/// The kind and the field of the made-up struct that holds this byte.
fn stand_in_at<'a>(layout: &'a Layout, ty: &'a Type, offset: u64) -> Option<(&'a str, &'a str)> {
    if let Type::Array(element, _) = ty {
        return stand_in_at(layout, element, offset % layout.size_of(element).max(1));
    }
    let field = layout.fields(ty).iter().rfind(|field| field.offset <= offset)?;
    let own = stand_in(ty).map(|kind| (kind, &*field.name));
    own.or_else(|| stand_in_at(layout, &field.ty, offset - field.offset))
}

/// Whether the block may be one struct with a flexible array, whose size the spec rounds in a way of its own.
fn has_open_end(layout: &Layout, block: &Type) -> bool {
    let Type::Array(element, 1) = block else { return false };
    layout.fields(element).last().is_some_and(|field| matches!(field.ty, Type::Array(..)))
}

/// The handlers have the last of the clients' slots.
fn thread_slot(spec: &Spec, actor: Actor) -> Result<u64, String> {
    const HALF: u32 = MAX_THREADS / 2;
    let levels = spec.interrupt_depth() as u32;
    match actor {
        Actor::Thread(handle @ ..HALF) => Ok(handle.into()),
        Actor::Client(index) if index + levels < HALF => Ok((HALF + index).into()),
        Actor::Interrupt(_) if levels <= HALF => {
            let lower = spec.handlers().map(|(_, it)| it.priority).filter(|it| *it < actor.priority());
            Ok(u64::from(MAX_THREADS - 1) - lower.collect::<std::collections::BTreeSet<_>>().len() as u64)
        }
        _ => Err(format!("the native run has room for {} threads", HALF - 1)),
    }
}
