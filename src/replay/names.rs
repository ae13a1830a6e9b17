//! Cells and values in the words of the source.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet, VecDeque},
};

use itertools::Itertools;

use crate::spec::{
    BinaryOp, Call, Expr, ExprKind, FunctionId, GlobalId, IntType, Lifetime, LocalKind, Name, Operation, Spec, Type,
    arithmetic::pointer,
    c_name,
    interpret::{Frame, Location, Machine, Value},
};

pub struct Names<'a> {
    spec: &'a Spec,
    /// The enumerators that each global is set to or compared with.
    enumerators: OnceCell<HashMap<(GlobalId, i128), Name>>,
}

impl<'a> Names<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Self { spec, enumerators: OnceCell::new() }
    }

    /// A cell of a global or of a block.
    pub fn shared(&self, machine: &Machine, location: Location) -> String {
        let Location::Shared { object, cell } = location else { return String::new() };
        self.cell(
            machine,
            object,
            cell,
            self.variable(machine, object).is_none().then(|| self.pointer_to(machine, object)).flatten(),
        )
    }

    /// The local that this block is, because its address is taken.
    fn variable(&self, machine: &Machine, block: usize) -> Option<&'a str> {
        machine.objects.get(block).filter(|it| it.lifetime == Some(Lifetime::Stack))?;
        machine.threads.values().flat_map(|thread| &thread.frames).find_map(|frame| {
            let function = &self.spec.functions[frame.function];
            let mut boxes = function.steps.values().filter_map(|step| match &step.operation {
                Some(Operation::Allocate { lifetime: Lifetime::Stack, into, .. }) => into.local(),
                _ => None,
            });
            let address = Some(pointer::new(block, 0));
            boxes
                .find(|it| frame.locals[it.as_u32() as usize].values == [address])
                .map(|it| c_name(&function.locals[it].name))
        })
    }

    fn cell(&self, machine: &Machine, object: usize, cell: usize, pointer: Option<String>) -> String {
        let (layout, block) = (&self.spec.layout, &machine.objects[object]);
        let offset = block.cells[cell].offset;
        match (pointer, &block.ty) {
            (Some(pointer), Type::Array(element, 1)) => match layout.path_to(element, offset) {
                way if way.is_empty() => format!("*{pointer}"),
                way if way.starts_with('.') => format!("{}->{}", operand(pointer), &way[1..]),
                way => format!("(*{pointer}){way}"),
            },
            (Some(pointer), ty) => operand(pointer) + &layout.path_to(ty, offset),
            (None, _) => self.part(machine, object, Some(offset)),
        }
    }

    /// The shortest way to a block from a global, or else from a variable of a call in progress.
    fn pointer_to(&self, machine: &Machine, block: usize) -> Option<String> {
        let globals = self.spec.globals.len();
        if block < globals {
            return None;
        }
        let target = |value: &Value| pointer::split((*value)?).filter(|it| it.0 >= globals && it.1 == 0).map(|it| it.0);
        let frames = machine.threads.values().flat_map(|thread| &thread.frames);
        let variables = frames.flat_map(|frame| {
            let locals = self.spec.functions[frame.function].locals.values().zip(&frame.locals);
            locals.filter(|(local, _)| {
                local.ty.is_pointer() && (local.kind.is_passed() || local.kind == LocalKind::Variable)
            })
        });
        let from_locals =
            variables.filter_map(|(local, it)| Some((target(&it.values[0])?, Some(c_name(&local.name).into()))));
        let mut seen = HashSet::new();
        for mut pending in [VecDeque::from_iter((0..globals).map(|it| (it, None))), from_locals.collect()] {
            while let Some((object, pointer)) = pending.pop_front().filter(|_| seen.len() < globals + MAX_FOLLOWED) {
                if object == block {
                    return pointer;
                }
                let Some(holder) = machine.objects.get(object).filter(|it| it.live && seen.insert(object)) else {
                    continue;
                };
                let cells = holder.values.iter().enumerate().take(MAX_FOLLOWED);
                let onward = cells.filter_map(|(cell, value)| Some((target(value)?, cell)));
                pending
                    .extend(onward.map(|(next, cell)| (next, Some(self.cell(machine, object, cell, pointer.clone())))));
            }
            seen.clear();
        }
        None
    }

    pub fn local(&self, function: FunctionId, frame: &Frame, location: Location) -> String {
        let Location::Local { local, cell } = location else { return String::new() };
        let object = &frame.locals[local.as_u32() as usize];
        let name = c_name(&self.spec.functions[function].locals[local].name);
        format!("{name}{}", self.spec.layout.path_to(&object.ty, object.cells[cell].offset))
    }

    pub fn part(&self, machine: &Machine, object: usize, offset: Option<u64>) -> String {
        let globals = self.spec.globals.len();
        let block = || self.variable(machine, object).map_or(format!("block{}", object - globals + 1), String::from);
        let (name, ty) = match machine.objects.get(object).map(|it| &it.ty) {
            Some(ty) if object < globals => {
                (c_name(&self.spec.globals[GlobalId::from_u32(object as u32)].name).into(), ty)
            }
            Some(Type::Array(element, 1)) => (block(), &**element),
            Some(ty) => (block(), ty),
            None => return "nothing".into(),
        };
        name + &offset.map(|offset| self.spec.layout.path_to(ty, offset)).unwrap_or_default()
    }

    /// `name = value`
    pub fn binding(&self, machine: &Machine, location: Location) -> String {
        format!(
            "{} = {}",
            self.shared(machine, location),
            self.content(machine, location, machine.view_in(&[], &[]).load(location))
        )
    }

    /// A value of a shared cell.
    pub fn content(&self, machine: &Machine, location: Location, value: Value) -> String {
        let Location::Shared { object, cell } = location else { return String::new() };
        let cells = &machine.objects[object].cells;
        let key = machine.global_of(location).zip(value).filter(|_| cells.len() == 1);
        match key.and_then(|key| self.enumerators.get_or_init(|| enumerators(self.spec)).get(&key)) {
            Some(name) => c_name(name).into(),
            None => self.value(machine, &cells[cell].ty, value),
        }
    }

    pub fn value(&self, machine: &Machine, ty: &Type, value: Value) -> String {
        match (ty, value) {
            (_, None) => "unset".into(),
            (Type::Bool, Some(value)) => (value != 0).to_string(),
            (Type::Int(IntType::U128), Some(value)) => (value as u128).to_string(),
            (Type::Pointer(_), Some(0)) => "NULL".into(),
            (Type::Pointer(_), Some(value)) => match pointer::split(value) {
                Some((object, offset)) => {
                    format!("&{}", self.part(machine, object, offset.try_into().ok().filter(|&it| it > 0)))
                }
                None => format!("{value:#x}"),
            },
            (_, Some(value)) => value.to_string(),
        }
    }

    /// One value, or several in braces.
    pub fn values(&self, machine: &Machine, ty: &Type, values: impl IntoIterator<Item = Value>) -> String {
        let cells = self.spec.layout.cells(ty);
        let mut shown =
            cells.iter().zip(values).take(MAX_SHOWN).map(|(cell, value)| self.value(machine, &cell.ty, value));
        let more = if cells.len() > MAX_SHOWN { ", ..." } else { "" };
        if ty.is_scalar() { shown.join("") } else { format!("{{{}{more}}}", shown.join(", ")) }
    }

    pub fn call(&self, machine: &Machine, call: &Call) -> String {
        let arguments = self.arguments(machine, call).into_iter().map(|(_, value)| value).join(", ");
        format!("{}({arguments})", c_name(&self.spec.functions[call.function].name))
    }

    /// Each parameter's name and value.
    pub fn arguments(&self, machine: &Machine, call: &Call) -> Vec<(String, String)> {
        let function = &self.spec.functions[call.function];
        let mut cells = call.arguments.iter().map(|&argument| Some(argument));
        let arguments = function.parameters().map(|parameter| &function.locals[parameter]).map(|local| {
            let own = cells.by_ref().take(self.spec.layout.cell_count(&local.ty) as usize).collect_vec();
            (c_name(&local.name).into(), self.values(machine, &local.ty, own))
        });
        arguments.collect()
    }

    /// What a call that has returned gave back, if anything.
    pub fn result(&self, machine: &Machine, frame: &Frame) -> Option<String> {
        let result = &frame.locals[self.spec.functions[frame.function].result()?.as_u32() as usize];
        result
            .values
            .iter()
            .any(Option::is_some)
            .then(|| self.values(machine, &result.ty, result.values.iter().copied()))
    }
}

const MAX_SHOWN: usize = 8;
/// A block is named by its number if the way to it is not among this many blocks, or cells of each.
const MAX_FOLLOWED: usize = 32;

/// Without its indexes and its blocks' numbers, which depend on the run that was found.
pub fn family(name: &str) -> String {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let is_number = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_digit());
    let chunks = name.chars().chunk_by(|&it| is_word(it));
    let words = chunks.into_iter().map(|(_, word)| word.collect::<String>());
    let kept = words.filter(|word| !is_number(word));
    kept.map(|word| if word.strip_prefix("block").is_some_and(is_number) { "block".into() } else { word }).collect()
}

fn operand(pointer: String) -> String {
    if pointer.starts_with('*') { format!("({pointer})") } else { pointer }
}

fn enumerators(spec: &Spec) -> HashMap<(GlobalId, i128), Name> {
    let mut found = HashMap::new();
    let mut pair = |global: Option<GlobalId>, value: &Expr| {
        value.walk(&mut |part| {
            if let (Some(global), ExprKind::Const(number, Some(name))) = (global, part.kind())
                && (part == value || matches!(value.kind(), ExprKind::Select(..)))
            {
                found.entry((global, *number)).or_insert_with(|| name.clone());
            }
        });
    };
    spec.globals.values().flat_map(|global| &global.initial).for_each(|(place, value)| pair(place.global(), value));
    for function in spec.functions.values() {
        // Before cases are merged, a global is compared through the local that it was read into.
        let updates = || function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
        let copies: HashMap<_, _> =
            updates().filter_map(|it| Some((it.place.local()?, it.value.as_read()?.global()?))).collect();
        let stored: HashMap<_, _> =
            updates().filter_map(|it| Some((it.value.as_read()?.local()?, it.place.global()?))).collect();
        updates().for_each(|it| pair(it.place.global().or_else(|| stored.get(&it.place.local()?).copied()), &it.value));
        function.steps.values().flat_map(|step| step.expressions()).for_each(|expr| {
            expr.walk(&mut |part| {
                if let ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, left, right) = part.kind() {
                    pair(
                        left.as_read().and_then(|read| read.global().or_else(|| copies.get(&read.local()?).copied())),
                        right,
                    );
                }
            });
        });
    }
    found
}
