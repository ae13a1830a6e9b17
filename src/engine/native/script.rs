//! Turns transcripts into the script that the runtime follows.

use std::collections::{HashMap, HashSet};

use super::{
    Program,
    harness::is_in_large_struct,
    image::Declared,
    protocol::{CellKind, Item, MAX_OBJECTS, MAX_THREADS, Value},
    transcript::{Act, CellId, Deed, Entry, Output, Part, Transcript},
};
use crate::spec::{
    Actor, Call, Lifetime, Place, Role, Spec, c_name,
    interpret::{Location, Machine, Object},
};

/// What one run may allocate.
const MAX_HEAP_BYTES: u64 = 256 << 20;

pub struct Script<'a> {
    spec: &'a Spec,
    program: &'a Program,
    words: Vec<u64>,
    /// The mutexes that guard each global.
    guards: Vec<Vec<CellId>>,
    /// Some call in the C may take a struct by value.
    passes_structs: bool,
}

/// Where one run lies in the script.
pub struct Passage {
    /// Where each entry starts. A run that was cut has fewer than its transcript.
    starts: Vec<usize>,
    /// Why the rest of the transcript is left out.
    pub cut: Option<String>,
}

impl Passage {
    /// How many entries start before this position.
    pub fn entries_before(&self, position: usize) -> usize {
        self.starts.partition_point(|start| *start < position)
    }
}

/// A run's boxed locals, each with its thread and the cells that other threads touch.
#[derive(Default)]
struct Locals(HashMap<usize, (Actor, HashSet<usize>)>);

impl Locals {
    fn of(transcript: &Transcript) -> Self {
        let mut locals = HashMap::new();
        for entry in &transcript.entries {
            match &entry.deed {
                Deed::Make(index, object, _) if object.lifetime == Some(Lifetime::Stack) => {
                    locals.insert(*index, (entry.actor, HashSet::new()));
                }
                Deed::Read { cell, .. } | Deed::Write(cell, _) | Deed::Overwritten(cell, _) => {
                    if let Some((_, public)) = locals.get_mut(&cell.0).filter(|(owner, _)| *owner != entry.actor) {
                        public.insert(cell.1);
                    }
                }
                _ => {}
            }
        }
        Self(locals)
    }

    fn is_private(&self, (object, cell): CellId) -> bool {
        self.0.get(&object).is_some_and(|(_, public)| !public.contains(&cell))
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
            guards: guards.collect(),
            passes_structs,
        };
        for (index, (object, address)) in start.objects.iter().zip(&program.binding.globals).enumerate() {
            script.object(index, object, [address.unwrap_or(0), 0, 0, 0], start.objects.len(), &Locals::default());
        }
        script
    }

    pub fn finish(self) -> Vec<u8> {
        self.words.iter().chain([&(Item::End as u64)]).flat_map(|word| word.to_ne_bytes()).collect()
    }

    pub fn add(&mut self, transcript: &Transcript) -> Passage {
        let (locals, head) = (Locals::of(transcript), self.words.len());
        self.words.extend([Item::Run as u64, 0]);
        let mut passage = Passage { starts: Vec::new(), cut: None };
        let (mut mover, mut alone, mut heap_bytes) = (None, HashMap::new(), 0u64);
        for entry in &transcript.entries {
            let start = self.words.len();
            if let Deed::Make(_, object, _) = &entry.deed {
                heap_bytes = heap_bytes.saturating_add(self.spec.layout.size_of(&object.ty));
            }
            let written = thread_slot(entry.actor).and_then(|slot| {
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
            Deed::Call(call) => self.call(call)?,
            Deed::Read { cell, .. } | Deed::Write(cell, _) | Deed::Overwritten(cell, _) if locals.is_private(*cell) => {
            }
            Deed::Read { cell, listed: true } if !entry.alone && self.is_writable(cell.0) => {
                let Object { ty, cells, .. } = &*transcript.objects[cell.0];
                let unhooked = self.passes_structs && is_in_large_struct(&self.spec.layout, ty, cells[cell.1].offset);
                self.words.extend([Item::Read as u64, cell.0 as u64, cell.1 as u64, unhooked.into()]);
            }
            Deed::Read { .. } => {}
            Deed::Write((object, _), _) if self.program.binding.globals.get(*object) == Some(&None) => {
                return Err("what this writes to was not found in the compiled C".into());
            }
            // A declaration unsets a cell with no store in the C.
            Deed::Write(cell, value) => self.write(*cell, *value, *value != Value::Unset),
            Deed::Overwritten(cell, value) => self.write(*cell, *value, false),
            Deed::Make(index, object, name) => {
                let place = self.place(*index, name, entry, locals)?;
                self.object(*index, object, place, 0, locals);
            }
            Deed::End(object) => self.words.extend([Item::Drop as u64, *object as u64]),
            Deed::Stopping => self.words.push(Item::Stopping as u64),
            Deed::Operate(act) => self.expect(act, transcript)?,
        }
        Ok(())
    }

    /// Clang folds the reads of a constant, or gives them no hook.
    fn is_writable(&self, object: usize) -> bool {
        let address = self.program.binding.globals.get(object);
        address.is_none_or(|address| address.is_some_and(|address| self.program.image.data.contains(&address)))
    }

    fn write(&mut self, (object, cell): CellId, value: Value, owed: bool) {
        self.words.extend([Item::Write as u64, object as u64, cell as u64]);
        self.words.extend(value.words());
        self.words.push(owed.into());
    }

    /// Where a new object is: nowhere yet, or else in the frame of the function between two addresses.
    fn place(&self, object: usize, name: &str, entry: &Entry, locals: &Locals) -> Result<[u64; 4], String> {
        let Some((_, public)) = locals.0.get(&object) else { return Ok([0; 4]) };
        match self.program.binding.local(&self.program.image, name, entry.function, &entry.source) {
            Some(local) => Ok([0, local.code.start, local.code.end, local.offset as u64]),
            None if public.is_empty() => Ok([0; 4]),
            None => Err("a local that threads share was not found in the compiled C".into()),
        }
    }

    fn object(&mut self, index: usize, object: &Object, place: [u64; 4], objects: usize, locals: &Locals) {
        let layout = &self.spec.layout;
        let guards = self.guards.get(index).map_or(&[][..], Vec::as_slice);
        self.words.extend([Item::Object as u64].into_iter().chain(place));
        self.words.extend([layout.size_of(&object.ty), guards.len() as u64, object.cells.len() as u64]);
        self.words.extend(guards.iter().flat_map(|(object, cell)| [*object as u64, *cell as u64]));
        for (position, (cell, value)) in object.cells.iter().zip(&object.values).enumerate() {
            let kind = match cell.ty.is_sync() {
                _ if locals.is_private((index, position)) => CellKind::Private,
                true => CellKind::Lock,
                false => CellKind::Plain,
            };
            self.words.extend([cell.offset, layout.size_of(&cell.ty), kind as u64]);
            self.words.extend(Value::of(*value, &cell.ty, objects).words());
        }
    }

    fn call(&mut self, call: &Call) -> Result<(), String> {
        let (function, layout) = (&self.spec.functions[call.function], &self.spec.layout);
        let code = self.program.binding.functions[&call.function];
        if function.role == Role::Main {
            self.words.extend([Item::Call as u64, 0, code.address, 0]);
            return Ok(());
        }
        // The spec leaves out a parameter or a result of a type that it does not model.
        let signature = function.parameters().chain(function.result());
        let structs = signature.filter(|local| !function.locals[*local].ty.is_scalar()).count();
        let caller = self.program.harness.caller_of(call.function).filter(|_| code.aggregates <= structs);
        let (caller, offsets) = caller
            .ok_or_else(|| format!("the native run cannot pass the parameters or the result of `{}`", function.name))?;
        let cells = function.parameters().zip(offsets).flat_map(|(parameter, offset)| {
            layout.cells(&function.locals[parameter].ty).into_iter().map(move |cell| (offset + cell.offset, cell.ty))
        });
        let slots = cells.zip(&call.arguments).map(|((offset, ty), argument)| {
            let value = Value::of(Some(ty.representation().wrap(*argument)), &ty, self.spec.globals.len());
            (Value::Number(offset.into()), layout.size_of(&ty), value)
        });
        let slots = slots.collect();
        self.words.extend([Item::Call as u64, caller as u64, code.address]);
        self.slots(slots);
        Ok(())
    }

    fn expect(&mut self, act: &Act, transcript: &Transcript) -> Result<(), String> {
        let layout = &self.spec.layout;
        let (at, number) = (|cell: &CellId| transcript.address(*cell), |number: u64| Value::Number(number.into()));
        let part = |part: &Part| (number(part.cell.offset), layout.size_of(&part.cell.ty), part.value);
        let (mut second, mut answer, mut slots) = (Value::Unset, 0, Vec::new());
        let first = match act {
            Act::Acquire { mutex, taken, .. } => {
                answer = (*taken).into();
                at(mutex)
            }
            Act::On(_, lock) => at(lock),
            Act::Wait { cond, mutex } => {
                second = at(mutex);
                at(cond)
            }
            Act::Spawn { function, argument, handle } => {
                (second, answer) = (*argument, thread_slot(Actor::Thread(*handle))?);
                number(self.program.binding.functions[function].address)
            }
            Act::Join(handle) => number((*handle).into()),
            Act::Allocate(object) => {
                let ty = &transcript.objects[*object].ty;
                answer = *object as u64;
                slots.push((Value::Unset, ty.element().map_or(1, |it| layout.size_of(it)).max(1), Value::Unset));
                number(layout.size_of(ty))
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
                number(self.stub(function)?)
            }
            Act::Return(result) => {
                slots.extend(result.iter().map(part));
                Value::Unset
            }
            Act::Fail(_) | Act::Stop(_) => Value::Unset,
        };
        self.words.extend([Item::Expect as u64, act.op() as u64]);
        self.words.extend(first.words().into_iter().chain(second.words()).chain([answer]));
        self.slots(slots);
        Ok(())
    }

    fn target(&mut self, name: &str, size: u64) {
        let locals = self.program.image.locals.get(c_name(name)).map_or(&[][..], Vec::as_slice);
        self.words.extend([Item::Target as u64, size, locals.len() as u64]);
        self.words.extend(locals.iter().flat_map(|Declared { it, .. }| [it.code.start, it.code.end, it.offset as u64]));
    }

    /// A function that the C never calls gets a number that no stub has.
    fn stub(&self, name: &str) -> Result<u64, String> {
        match self.program.harness.stub_of(name) {
            Some(stub) => Ok(stub as u64),
            None if name.starts_with("__builtin_") || self.program.image.symbols.contains(name) => {
                Err(format!("the native run cannot stand in for `{name}`"))
            }
            None => Ok(u64::MAX),
        }
    }

    /// Each is a place, a size and a value. A place that is a number is an offset in a buffer.
    fn slots(&mut self, slots: Vec<(Value, u64, Value)>) {
        self.words.push(slots.len() as u64);
        for (place, size, value) in slots {
            self.words.extend(place.words().into_iter().chain([size]).chain(value.words()));
        }
    }
}

fn thread_slot(actor: Actor) -> Result<u64, String> {
    const HALF: u32 = MAX_THREADS / 2;
    match actor {
        Actor::Thread(handle @ ..HALF) => Ok(handle.into()),
        Actor::Client(index @ ..HALF) => Ok((HALF + index).into()),
        _ => Err(format!("the native run has room for {} threads", HALF - 1)),
    }
}
