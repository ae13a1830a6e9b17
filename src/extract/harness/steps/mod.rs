//! The client's own steps before a function's first, in which it works out the arguments.

mod returns;

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Argument, Client, Harness, Memory, Object, Passed,
    callbacks::{self, Reentry},
    edit::{Namer, add_step, has_part, null, pointer_of, same_part},
    errno,
    handles::Table,
    interface::{BYTE, is_stand_in, stands_for},
    interrupts, opaque,
    script::{ONWARD, Script, Stores},
};
use crate::{
    model::Formula,
    spec::{
        BinaryOp, Buffer, Case, Choice, Effect, EffectKind, Exit, Expr, Function, Layout, Lifetime, LocalId, LocalKind,
        Operation, Place, Role, Root, Spec, Step, StepId, Type, UnaryOp, Unmodelled, fold,
    },
};

impl Harness {
    /// The rules must be in the spec, since only the copies that they read are made.
    pub fn install(&self, spec: &mut Spec) {
        let namer = Namer::new(spec);
        let rules = spec.rules().flat_map(|(_, rule)| rule.of_calls()).into_group_map();
        let read_by_rules = |function| -> BTreeSet<_> {
            let exprs = rules.get(function).into_iter().flatten().copied();
            exprs.flat_map(Expr::reads).filter_map(Place::local).collect()
        };
        let observed = self.clients.keys().map(read_by_rules).collect_vec();
        let layout = spec.layout.clone();
        let install = |function: &mut Function, client, counters, observed| {
            let script = Script { source: function.source.clone(), steps: Vec::new() };
            let (layout, namer, object, tables) = (&layout, &namer, self.object.as_ref(), &self.tables[..]);
            Installer {
                layout,
                namer,
                object,
                tables,
                client,
                counters,
                observed,
                function,
                script,
                values: Vec::new(),
            }
            .install();
        };
        // A call back is made by a thread that is already counted, and no rule reads its copies.
        let reentries = self.reentries.iter().filter_map(|(callback, id)| {
            let mut callee = spec.functions[*id].clone();
            install(&mut callee, self.clients.get(id)?, Vec::new(), BTreeSet::new());
            Some(Reentry { callback: callback.clone(), callee })
        });
        let reentries = reentries.collect_vec();
        for ((&id, client), observed) in self.clients.iter().zip(observed) {
            let counters =
                client.counters.iter().map(|&(counter, limit)| (spec.global_place(counter), limit)).collect();
            install(&mut spec.functions[id], client, counters, observed);
        }
        let pointer = self.object.as_ref().filter(|it| !it.is_in_place()).map(Object::pointer);
        spec.functions.values_mut().for_each(|it| callbacks::install(it, &reentries, pointer.as_ref(), &namer));
        interrupts::install(spec, self.start.as_ref());
    }
}

struct Installer<'a> {
    layout: &'a Layout,
    namer: &'a Namer,
    object: Option<&'a Object>,
    tables: &'a [Table],
    client: &'a Client,
    counters: Vec<(Place, u8)>,
    /// The locals that rules read.
    observed: BTreeSet<LocalId>,
    function: &'a mut Function,
    script: Script,
    /// The arguments that have been worked out so far.
    values: Vec<Value<'a>>,
}

struct Value<'a> {
    argument: &'a Argument,
    is_null: Expr,
    /// What it is otherwise.
    pointer: Expr,
}

impl Value<'_> {
    fn passed(&self, is_null: Expr) -> Expr {
        let ty = self.argument.place.ty();
        fold::select(is_null, null(ty), fold::cast(self.pointer.clone(), ty))
    }
}

impl<'a> Installer<'a> {
    fn install(mut self) {
        let client = self.client;
        self.counters.iter().for_each(|counter| self.script.count(counter, BinaryOp::Add));
        // The length of one buffer may be in another.
        let is_sized = |it: &&Argument| it.memory().is_some_and(|it| it.count.iter().any(|it| it.as_const().is_none()));
        let is_kept = |it: &Argument| matches!(it.passed, Passed::Kept(..));
        let mut conditions = client.conditions.iter().collect_vec();
        for argument in client.arguments.iter().sorted_by_key(|it| (!is_kept(it), is_sized(it))) {
            self.work_out(argument);
            for condition in conditions.extract_if(.., |it| self.known(it).is_some()).collect_vec() {
                let holds = self.known(condition).map_or(Expr::bool(true), |it| Formula::assumed(&it));
                self.script.leave_if(fold::not(holds), Exit::Discard);
            }
            if is_kept(argument) {
                self.script.make_section();
            }
        }
        let mut opening =
            Script { source: self.function.source.clone(), steps: std::mem::take(&mut self.script.steps) };
        self.close_each_return();
        if !opening.steps.is_empty() || !self.values.is_empty() {
            self.open(&mut opening);
        }
        let is_used = |place: &Place| {
            let mut updates = self.function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
            self.is_observed(place) || updates.any(|update| update.place == *place)
        };
        if let Some(unused) = errno::of(self.function).filter(|it| !is_used(it)).and_then(|it| it.local()) {
            self.function.locals[unused].kind = LocalKind::Temporary;
        }
        for memory in client.arguments.iter().filter_map(Argument::memory) {
            let unused =
                [(&memory.before, self.is_observed(&memory.before)), (&memory.after, self.keeps_after(memory))];
            for local in unused.into_iter().filter(|(_, is_kept)| !is_kept).filter_map(|(copy, _)| copy.local()) {
                self.function.locals[local].kind = LocalKind::Temporary;
            }
        }
    }

    /// The expression over what has been worked out, unless it reads an argument that has not been.
    fn known(&self, expr: &Expr) -> Option<Expr> {
        let mut is_known = true;
        let known = fold::rewrite(expr, &mut |part| {
            let place = part.as_read()?;
            if self.client.arguments.iter().all(|it| it.place != *place) {
                return self.in_own_memory(place).map(|place| place.read());
            }
            let value = self.values.iter().find(|value| value.argument.place == *place);
            is_known &= value.is_some();
            value.map(|value| value.passed(value.is_null.clone()))
        });
        is_known.then_some(known)
    }

    /// The part of the client's memory that the place is, whether or not NULL is passed instead.
    fn in_own_memory(&self, place: &Place) -> Option<Place> {
        let whole = pointer_of(place).filter(|_| place.operands().skip(1).all(|it| it.as_const().is_some()))?;
        let value =
            self.values.iter().find(|it| it.argument.memory().is_some() && whole.reads() == [&it.argument.place])?;
        let own = fold::rewrite(whole, &mut |part| part.as_read().map(|_| value.passed(Expr::bool(false))));
        Some(Place { root: Root::Deref(own), ..place.clone() })
    }

    fn work_out(&mut self, argument: &'a Argument) {
        let name = argument.name.clone();
        let is_null =
            if argument.may_be_null { self.choose(&name, "is_null", Type::Bool).read() } else { Expr::bool(false) };
        let pointer = match (&argument.passed, self.object) {
            (Passed::Callback(address), _) => address.clone(),
            (Passed::Memory(memory), _) => self.provide(&name, memory),
            (Passed::Blank(ty, lifetime), _) => {
                self.allocate(&name, ty, Expr::constant(1, Type::U64), false, *lifetime)
            }
            (Passed::Object, Some(object)) => {
                if self.function.role == Role::Initialiser {
                    self.script.add(None, None, self.unset(&object.global, |ty| !ty.is_sync()));
                }
                object.pointer()
            }
            (Passed::Object, None) | (Passed::Null, _) => null(argument.place.ty()),
            (Passed::Itself(depth), _) => {
                let field = self.in_own_memory(&argument.place).unwrap_or_else(|| argument.place.clone());
                Place { path: field.path[..*depth].to_vec(), ..field }.address()
            }
            (Passed::Within(block), object) => {
                let block = object.map_or(block.clone(), |object| object.named_in(block, self.client));
                self.point_into(&name, &block, &is_null)
            }
            (Passed::Opaque, _) => opaque::made_of(self.choose(&name, "value", argument.place.ty().clone()).read()),
            (Passed::Kept(table, _), _) => {
                let (table, which) = (&self.tables[*table], self.choose(&name, "position", BYTE));
                let ty = table.pointee.clone().pointer_to();
                let into = self.namer.add_local(self.function, &format!("{name}_kept"), ty, LocalKind::Temporary);
                table.take(&mut self.script, &which, is_null.clone(), &into);
                into.read()
            }
        };
        let value = Value { argument, is_null, pointer };
        if let Some(field) = self.in_own_memory(&argument.place) {
            let whole = pointer_of(&argument.place).and_then(|it| self.client.argument(it)?.memory());
            let copy = whole.filter(|it| self.is_observed(&it.before)).map(|it| same_part(it.before.clone(), &field));
            let stores = copy.into_iter().chain([field]).map(|cell| (cell, value.passed(value.is_null.clone())));
            self.script.add(None, None, stores.collect());
        }
        self.values.push(value);
    }

    fn point_into(&mut self, name: &str, block: &Expr, is_null: &Expr) -> Expr {
        let offset = fold::cast(self.choose(name, "offset", Type::int(32, false)).read(), &Type::I64);
        let start = fold::cast(Formula::new(block).value, &BYTE.pointer_to());
        let pointer = fold::binary(BinaryOp::Add, start, offset.clone());
        let last = fold::binary(BinaryOp::Add, pointer.clone(), Expr::constant(-1, Type::I64));
        let is_inside = fold::and(fold::not(is_null.clone()), fold::unary(UnaryOp::IsValid, last));
        let is_first = fold::binary(BinaryOp::Eq, offset, null(&Type::I64));
        self.script.leave_if(fold::not(fold::or(is_first, is_inside)), Exit::Discard);
        let into =
            self.namer.add_local(self.function, &format!("{name}_within"), pointer.ty().clone(), LocalKind::Temporary);
        self.script.add(None, None, vec![(into.clone(), pointer)]);
        into.read()
    }

    /// Fills in memory that has locks in it, of which no local can hold a copy.
    fn provide_with_locks(&mut self, name: &str, memory: &Memory, count: Expr) -> Expr {
        let length = self.layout.cell_count(&memory.element);
        let chosen = self.choose(name, "content", Type::Array(Type::I64.into(), length)).scalars(self.layout);
        let block = self.allocate(name, &memory.element, count, false, memory.lifetime);
        let (locks, data): (Vec<_>, Vec<_>) = Place::deref(block.clone())
            .scalars(self.layout)
            .into_iter()
            .filter(|it| !is_float(it))
            .partition(|cell| cell.ty().is_sync());
        let stores = data.into_iter().zip(chosen).filter(|(cell, _)| !cell.ty().is_pointer()).map(|(cell, any)| {
            let is_lock = cell.projections().any(|(whole, _)| is_stand_in(whole));
            (cell.clone(), if is_lock { null(cell.ty()) } else { fold::cast(any.read(), cell.ty()) })
        });
        self.script.add(None, None, stores.collect());
        if memory.makes_locks {
            let source = &self.script.source;
            let effects =
                locks.into_iter().map(|lock| Effect { kind: EffectKind::Initialise(lock), source: source.clone() });
            let case = Case { effects: effects.collect(), ..Case::new(source.clone(), ONWARD) };
            self.script.steps.push(Step::new("client".into(), source.clone(), None, vec![case]));
            // No access is merged with an effect before it, so the call is seen to start only after this.
            self.script.leave_if(fold::not(Expr::unary(UnaryOp::IsValid, block.clone())), Exit::Discard);
        }
        block
    }

    fn provide(&mut self, name: &str, memory: &Memory) -> Expr {
        let count = self.count(name, memory);
        if has_part(self.layout, &memory.element, Type::is_sync) {
            return self.provide_with_locks(name, memory, count);
        }
        let is_observed = self.is_observed(&memory.before) || self.is_observed(&memory.after);
        let has_data = has_part(self.layout, &memory.element, |ty| ty.is_scalar() && !ty.is_pointer());
        let matters = memory.is_read || is_observed;
        let chosen = (matters && has_data).then(|| self.choose(name, "content", memory.before.ty().clone()));
        let block = self.allocate(name, &memory.element, count.clone(), !matters, memory.lifetime);
        let mut stores = Vec::new();
        for (position, cell, copy) in self.cells(&block, memory, &memory.before).into_iter().filter(|_| matters) {
            let value = match (&chosen, self.object) {
                (_, Some(object)) if memory.holds_object => object.pointer(),
                (Some(chosen), _) if !cell.ty().is_pointer() && !is_float(&cell) => {
                    let value = same_part(chosen.clone(), &copy).read();
                    let is_end = fold::binary(BinaryOp::Le, count.clone(), Expr::constant(position + 1, Type::U64));
                    if memory.count.is_none() { fold::select(is_end, null(cell.ty()), value) } else { value }
                }
                _ => continue,
            };
            stores.extend(self.is_observed(&memory.before).then(|| (copy, value.clone())));
            stores.push((cell, value));
        }
        self.script.add(None, None, stores);
        if memory.longest.is_some() && memory.can_be_long && matters {
            let name = |place: Option<&Place>| Some(self.function.locals[place?.local()?].name.clone());
            let [before, after] =
                [&memory.before, &memory.after].map(|it| name(Some(it).filter(|it| self.is_observed(it))));
            let (content, is_string) = (name(chosen.as_ref()), memory.count.is_none());
            let buffer = name(block.as_read()).map(|memory| Buffer { memory, content, before, after, is_string });
            self.function.buffers.extend(buffer);
        }
        block
    }

    /// How many elements the client provides.
    fn count(&mut self, name: &str, memory: &Memory) -> Expr {
        let capacity = i128::from(memory.capacity);
        let reason = format!("more than {capacity} elements at `{name}` are not modelled");
        let reason = Unmodelled::advising(reason, "assume that there are fewer");
        let beyond = |exceeds: &dyn Fn(i128) -> Expr, longest: Option<u64>| match longest {
            Some(longest) => {
                let bound = Expr::unary(UnaryOp::SearchBound, fold::not(exceeds(capacity)));
                fold::or(fold::not(bound), exceeds(longest.into()))
            }
            None => exceeds(capacity),
        };
        let Some(count) = &memory.count else {
            let (chosen, number) = (self.choose(name, "length", Type::U64).read(), |it| Expr::constant(it, Type::U64));
            let exceeds = |most| fold::binary(BinaryOp::Ge, chosen.clone(), number(most));
            self.script.leave_if(beyond(&exceeds, memory.longest), Exit::Discard);
            if memory.longest.is_some() && !memory.can_be_long {
                self.script.leave_if(exceeds(capacity), Exit::Unsupported(reason));
            }
            return fold::binary(BinaryOp::Add, chosen, number(1));
        };
        let Some(count) = self.known(count) else {
            let reason = format!("a length of `{name}` that is in a buffer of unknown length is not modelled");
            self.script.leave_if(Expr::bool(true), Exit::Unsupported(reason.into()));
            return null(&Type::U64);
        };
        let compared = |op, value| Expr::binary(op, count.clone(), Expr::constant(value, Type::Math));
        let exceeds = |most| Formula::assumed(&compared(BinaryOp::Gt, most));
        let longest = memory.longest.filter(|_| memory.can_be_long);
        self.script.leave_if(beyond(&exceeds, longest), Exit::Unsupported(reason));
        let is_positive = Formula::new(&compared(BinaryOp::Gt, 0)).holds();
        fold::select(is_positive, fold::cast(Formula::new(&count).value, &Type::U64), null(&Type::U64))
    }

    /// Each cell that the block may have, with the position of its element, and its cell in the copy.
    fn cells(&self, block: &Expr, memory: &Memory, copy: &Place) -> Vec<(i128, Place, Place)> {
        let elements = (0..i128::from(memory.capacity)).flat_map(|position| {
            let element = Place::deref(fold::binary(BinaryOp::Add, block.clone(), Expr::constant(position, Type::I64)));
            element.scalars(self.layout).into_iter().map(move |cell| (position, cell))
        });
        elements.zip(copy.scalars(self.layout)).map(|((position, cell), copy)| (position, cell, copy)).collect()
    }

    fn choose(&mut self, name: &str, what: &str, ty: Type) -> Place {
        let into = self.namer.add_local(self.function, &format!("{name}_{what}"), ty, LocalKind::Temporary);
        let choice = Choice::Argument(name.into());
        self.script.add(Some(Operation::Choose { into: into.clone(), choice }), None, Vec::new());
        into
    }

    fn allocate(&mut self, name: &str, element: &Type, count: Expr, zeroed: bool, lifetime: Lifetime) -> Expr {
        let ty = element.clone().pointer_to();
        let into = self.namer.add_local(self.function, &format!("{name}_memory"), ty, LocalKind::Temporary);
        let operation = Operation::Allocate { element: element.clone(), count, zeroed, lifetime, into: into.clone() };
        self.script.add(Some(operation), None, Vec::new());
        into.read()
    }

    fn unset(&self, whole: &Place, test: fn(&Type) -> bool) -> Stores {
        let cells = whole.scalars(self.layout).into_iter().filter(|cell| test(cell.ty()));
        cells.map(|cell| (cell.clone(), Expr::unset(cell.ty().clone()))).collect()
    }

    fn is_observed(&self, copy: &Place) -> bool {
        copy.local().is_some_and(|local| self.observed.contains(&local))
    }

    /// A pointer that the client is handed is no leak, so the engines must see it.
    fn keeps_after(&self, memory: &Memory) -> bool {
        self.is_observed(&memory.after)
            || memory.is_written && !memory.holds_object && has_part(self.layout, memory.after.ty(), Type::is_pointer)
    }

    /// Assigns the arguments, and puts all of the opening before the function's own steps.
    fn open(&mut self, opening: &mut Script) {
        let body = add_step(self.function, self.function.steps[StepId::ENTRY].clone());
        let is_constant = |value: &&Value| value.argument.is_object() && self.object.is_some_and(Object::is_in_place);
        let forked = self.values.iter().filter(is_constant).find(|value| value.argument.may_be_null);
        let assigned = |is_forked_null| -> Stores {
            let is_null = |value: &Value| match forked {
                Some(forked) if forked.argument.place == value.argument.place => Expr::bool(is_forked_null),
                _ => value.is_null.clone(),
            };
            let arguments = self.values.iter().filter(|value| !value.argument.place.is_shared());
            arguments.map(|value| (value.argument.place.clone(), value.passed(is_null(value)))).collect()
        };
        // With steps of its own for NULL, the object's address is a constant in the others.
        let for_null = forked.map(|forked| {
            opening.case(forked.is_null.clone(), assigned(true), Exit::Goto(copy_steps(self.function, body)))
        });
        opening.add(None, for_null, assigned(false));
        // An assumption about the state is judged at the entry, so that is where the call must be counted.
        let first = match opening.steps[0].operation {
            None => opening.steps.remove(0),
            Some(_) => {
                Step::new("".into(), opening.source.clone(), None, vec![Case::new(opening.source.clone(), ONWARD)])
            }
        };
        let rest = opening.finish(self.function, Exit::Goto(body));
        let mut entry = Step { name: "entry".into(), ..first };
        entry.cases.iter_mut().filter(|case| case.exit == ONWARD).for_each(|case| case.exit = rest.clone());
        self.function.steps[StepId::ENTRY] = entry;
    }
}

/// The cell of a floating-point number is left unset, which stands for one that is not known.
pub fn is_float(cell: &Place) -> bool {
    cell.projections().any(|(whole, _)| stands_for(whole, &["float"]))
}

/// Adds a copy of all the steps, and gives that of `first`.
fn copy_steps(function: &mut Function, first: StepId) -> StepId {
    let count = function.steps.len() as u32;
    let twin = |step: StepId| StepId::from_u32(step.as_u32() + count);
    for id in function.steps.keys() {
        let mut step = function.steps[id].clone();
        for case in &mut step.cases {
            case.exit = case.next().map_or(case.exit.clone(), |next| Exit::Goto(twin(next)));
        }
        add_step(function, step);
    }
    twin(first)
}
