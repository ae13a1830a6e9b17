//! Decides what a client passes to one function, and gives the function the locals for it.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use super::{
    Argument, Client, Habits, Interface, Memory, Object, Passed, Pointer, Target, USUAL_CHARACTERS,
    edit::{Namer, Places, also, has_part, last_field, leave_first, non_null, pointer_of, refuse},
    extent::upper_bound,
    handles::Table,
    interface::{BYTE, MAX_CELLS, is_stand_in},
    opaque,
};
use crate::spec::{
    BinaryOp, Exit, Expr, Function, FunctionId, Layout, Lifetime, LocalId, LocalKind, Place, Rewriter, Role, Root,
    Step, StepId, Type, UnaryOp, Unmodelled, c_name, fold,
};

/// How many elements searches follow of a buffer whose length nothing limits. Proofs list no more than these.
const USUAL_CAPACITY: i128 = 64;

/// Plans the calls of one function.
pub struct Planner<'a> {
    pub interface: &'a Interface<'a>,
    pub habits: &'a Habits,
    pub namer: &'a Namer,
    pub layout: &'a Layout,
    pub shared: Option<(&'a Object, &'a Type)>,
    /// Of the object, if the clients provide its memory.
    pub lifetime: Lifetime,
    pub tables: &'a [Table],
    /// The function that the assumptions speak of, which `function` may be a copy of.
    pub id: FunctionId,
    pub function: &'a mut Function,
}

impl Planner<'_> {
    pub fn plan(mut self) -> Client {
        let (mut client, mut supplied) = (Client::default(), Vec::new());
        for pointer in self.interface.pointers(self.id) {
            let place = self.function.local_place(pointer.local);
            match self.argument(pointer).and_then(|it| Ok((self.fields(pointer, &it)?, it))) {
                // Only in a field does the client have to make one up.
                Ok((_, Argument { passed: Passed::Opaque, may_be_null, .. })) => {
                    also(&mut self.function.requires, opaque::is_opaque(&place.read(), may_be_null))
                }
                Ok((fields, argument)) => {
                    self.function.locals[pointer.local].kind = LocalKind::Argument(pointer.position);
                    client.arguments.extend([argument].into_iter().chain(fields));
                }
                Err(reason) => refuse_reads(self.function, &|read| *read == place, &reason),
            }
            supplied.push(pointer.local);
        }
        for local in self.function.parameters().filter(|local| !supplied.contains(local)).collect_vec() {
            let name = c_name(&self.function.locals[local].name);
            let reason = format!("the pointers that a client passes in `{name}` are not modelled");
            refuse_reads(self.function, &|read| read.local() == Some(local) && read.ty().is_pointer(), &reason.into());
        }
        if let Some((object, ty)) = self.shared.filter(|_| self.function.role == Role::Initialiser) {
            client.making = self.interface.making(self.id, ty);
            let filled = client.arguments.iter().find(|it| it.is_object() && it.may_be_null).map(|it| it.place.read());
            let made = if object.is_in_place() { filled } else { Some(object.pointer()) };
            made.into_iter().for_each(|made| also(&mut self.function.succeeds, non_null(made)));
        }
        self.take_conditions(&mut client);
        put_parameters_first(self.function, &mut client);
        client
    }

    /// Fails with why it is not modelled.
    fn argument(&mut self, pointer: &Pointer) -> Result<Argument, Unmodelled> {
        Ok(Argument {
            name: identifier(&pointer.name),
            place: pointer.place(self.function),
            may_be_null: self.habits.may_be_null.contains(&(self.id, pointer.name.clone())),
            passed: self.passed(pointer)?,
        })
    }

    /// The pointers that the client puts in its memory. It leaves the others unset, if their use can be stopped.
    fn fields(&mut self, pointer: &Pointer, whole: &Argument) -> Result<Vec<Argument>, Unmodelled> {
        let has_pointers =
            |memory: &&Memory| !memory.holds_object && has_part(self.layout, &memory.element, Type::is_pointer);
        let Some(memory) = whole.memory().filter(has_pointers) else { return Ok(Vec::new()) };
        let (mut fields, mut problems) = (Vec::new(), Vec::new());
        match self.interface.fields(self.id, pointer).filter(|_| memory.count.as_ref().is_some_and(Expr::is_true)) {
            Some(pointers) => (fields, problems) = pointers.iter().map(|field| self.argument(field)).partition_result(),
            None => problems.push(
                format!("the pointers that a client puts in what `{}` points to are not modelled", pointer.name).into(),
            ),
        }
        let usage = &pointer.usage;
        match problems.into_iter().next() {
            Some(reason) if usage.escapes || usage.is_passed_on && usage.is_read => return Err(reason),
            Some(reason) => refuse_unset_pointers(self.function, pointer, &reason),
            None => {}
        }
        Ok(fields)
    }

    fn passed(&mut self, pointer: &Pointer) -> Result<Passed, Unmodelled> {
        let (name, role) = (&pointer.name, self.function.role);
        let target = self.habits.targets.get(&(self.id, name.clone()));
        if pointer.is_callback() && target.is_none() {
            let own_name = pointer.field.as_ref().and_then(last_field).map_or(name, |(_, field)| field);
            let address = self.interface.program.callback(own_name);
            return address.map(Passed::Callback).ok_or(format!("the callback `{name}` is not modelled").into());
        }
        if let Some((object, ty)) = self.shared.filter(|_| !pointer.is_field())
            && self.interface.handle(self.id, role, ty).is_some_and(|handle| handle.local == pointer.local)
        {
            return Ok(match role {
                _ if !pointer.points_to(ty) => {
                    let variable = self.memory(pointer, ty.clone().pointer_to(), Some(number(1)), 1);
                    Passed::Memory(Box::new(Memory { holds_object: true, ..variable }))
                }
                Role::Initialiser if !object.is_in_place() => Passed::Blank(ty.clone(), self.lifetime),
                Role::Api if let Some(retainer) = self.interface.retainer(self.id, pointer) => {
                    refuse_release(self.function, &self.interface.program.spec.functions[retainer]);
                    Passed::Object
                }
                Role::Api => {
                    refuse_frees(self.function, pointer);
                    Passed::Object
                }
                _ => Passed::Object,
            });
        }
        let Some(target) = target else {
            let guess = self.interface.guess(self.id, pointer, self.shared.map(|(_, ty)| ty));
            return Err(guess.err().unwrap_or(format!("what `{name}` points to is not modelled").into()));
        };
        self.buffer(pointer, target)
    }

    fn buffer(&mut self, pointer: &Pointer, target: &Target) -> Result<Passed, Unmodelled> {
        let is_bytes = |ty: &Type| *ty == Type::Void || pointer.is_untyped && matches!(target, Target::Bytes(_));
        let element = pointer.pointee.clone().filter(|ty| !is_bytes(ty)).unwrap_or(BYTE);
        let requires = Vec::from_iter(self.function.requires.clone());
        let counted = |count: Expr| (upper_bound(&count, &requires).unwrap_or(USUAL_CAPACITY), Some(count));
        let (most, count) = match target {
            Target::Opaque => return Ok(Passed::Opaque),
            Target::Null => return Ok(Passed::Null),
            Target::Within(block) => return Ok(Passed::Within(block.clone())),
            Target::Itself => return Ok(Passed::Itself(pointer.linked_struct().map_or(0, |whole| whole.path.len()))),
            Target::Kept(provenance, is_taken_back) => {
                let pointee = self.interface.kept_type(pointer);
                let table = self.tables.iter().position(|it| it.provenance == *provenance && it.pointee == pointee);
                return table
                    .map(|it| Passed::Kept(it, *is_taken_back))
                    .ok_or(format!("`{}` is not modelled", pointer.name).into());
            }
            _ if target.is_long_string() => (i128::from(USUAL_CHARACTERS) + 1, None),
            Target::Text(length) => (i128::from(*length) + 1, None),
            Target::Elements(count) => counted(fold::rewrite(count, &mut |_| None)),
            Target::Bytes(size) => {
                let size = fold::rewrite(size, &mut |_| None);
                counted(fold::binary(BinaryOp::Div, size, number(self.layout.size_of(&element).max(1).into())))
            }
        };
        self.interface.obstacle(pointer, &element).map_or(Ok(()), Err)?;
        if pointer.usage.is_freed && count.as_ref().and_then(Expr::as_const).is_none_or(|count| count < 1) {
            return Err(format!("freeing the client's buffer `{}` is not modelled", pointer.name).into());
        }
        if has_part(self.layout, &element, Type::is_sync) && !count.as_ref().is_some_and(Expr::is_true) {
            return Err(format!(
                "an array of the client's with locks in it, as `{}` is, is not modelled",
                pointer.name
            )
            .into());
        }
        if pointer.is_field() && has_part(self.layout, &element, Type::is_pointer) {
            return Err(format!(
                "the pointers that a client puts in what `{}` points to are not modelled",
                pointer.name
            )
            .into());
        }
        let capacity = most.clamp(1, (MAX_CELLS / self.layout.cell_count(&element)).into()) as u64;
        let is_short = most < USUAL_CAPACITY && !requires.iter().any(Expr::has_search_bound);
        let is_listed =
            count.as_ref().map_or(!target.is_long_string(), |it| is_short || it.as_const() == Some(capacity.into()));
        let longest = match target {
            _ if is_listed => None,
            Target::Text(length) => Some(length.saturating_add(1)),
            _ => Some(self.layout.most_elements(&element)),
        };
        Ok(Passed::Memory(Box::new(Memory { longest, ..self.memory(pointer, element, count, capacity) })))
    }

    fn memory(&mut self, pointer: &Pointer, element: Type, count: Option<Expr>, capacity: u64) -> Memory {
        let (usage, is_single) = (&pointer.usage, count.as_ref().is_some_and(Expr::is_true));
        let whole = if is_single { element.clone() } else { Type::Array(Arc::new(element.clone()), capacity) };
        let has_locks = has_part(self.layout, &element, Type::is_sync);
        let whole = if has_locks { Type::Bool } else { whole };
        let [before, after] = ["before", "after"].map(|moment| {
            let name = format!("{}_{moment}", identifier(&pointer.name));
            self.namer.add_local(self.function, &name, whole.clone(), LocalKind::Output)
        });
        let is_plain = !has_part(self.layout, &element, |ty| ty.is_pointer() || ty.is_sync() || is_stand_in(ty));
        Memory {
            can_be_long: is_plain && !usage.escapes && self.habits.reentries.is_empty(),
            element,
            count,
            capacity,
            longest: None,
            lifetime: if usage.is_freed { Lifetime::Heap } else { Lifetime::Caller },
            holds_object: false,
            is_read: usage.is_read || usage.escapes || self.is_read_by_assumption(pointer),
            is_written: (usage.is_written || usage.escapes) && !usage.is_freed,
            escapes: usage.escapes,
            makes_locks: has_locks && !usage.initialises_lock,
            before,
            after,
        }
    }

    /// By a condition on the call, or by the size of another argument.
    fn is_read_by_assumption(&self, pointer: &Pointer) -> bool {
        let sizes = self.habits.targets.iter().filter_map(|((id, _), target)| match target {
            Target::Elements(size) | Target::Bytes(size) if *id == self.id => Some(size),
            _ => None,
        });
        let (own, reads) = (pointer.place(self.function), sizes.chain(&self.function.requires).flat_map(Expr::reads));
        reads.filter_map(pointer_of).any(|through| through.reads().contains(&&own))
    }

    /// Engines judge `requires` before the client has worked out its arguments, so the client judges those parts.
    fn take_conditions(&mut self, client: &mut Client) {
        let Some(requires) = self.function.requires.clone().filter(|_| !client.arguments.is_empty()) else { return };
        let requires = self.shared.map_or(requires.clone(), |(object, _)| object.named_in(&requires, client));
        self.function.requires = None;
        for condition in requires.chain(BinaryOp::And) {
            let reads = condition.reads();
            let is_argument = |place: &Place| client.arguments.iter().any(|argument| argument.place == *place);
            let is_kept = |pointer| client.argument(pointer).is_some_and(|it| matches!(it.passed, Passed::Kept(..)));
            if !reads.iter().any(|place| is_argument(place)) {
                also(&mut self.function.requires, condition.clone());
            } else if reads.iter().all(|place| place.global().is_none() && !pointer_of(place).is_some_and(is_kept)) {
                client.conditions.push(condition.clone());
            } else {
                let reason = "an assumption that ties a pointer argument to the shared state is not modelled";
                refuse(&mut self.function.steps[StepId::ENTRY], reason);
            }
        }
    }
}

fn identifier(name: &str) -> String {
    name.split(['-', '>', '.', '[', ']']).filter(|part| !part.is_empty()).join("_")
}

fn number(value: i128) -> Expr {
    Expr::constant(value, Type::Math)
}

fn refuse_reads(function: &mut Function, is_refused: &dyn Fn(&Place) -> bool, reason: &Unmodelled) {
    for step in function.steps.values_mut() {
        if step.expressions().flat_map(Expr::reads).any(is_refused) {
            refuse(step, reason.clone());
        }
    }
}

/// All of it, since the others would see the count at zero, and the parts freed, before the object itself is.
fn refuse_release(function: &mut Function, retainer: &Function) {
    let (release, retain) = (c_name(&function.name), c_name(&retainer.name));
    let advice = format!(
        "check the counting from a `main` that starts threads, or \
         assume \"`{release}` is called once after all other calls have returned.\" and \"`{retain}` is never called.\""
    );
    refuse(
        &mut function.steps[StepId::ENTRY],
        Unmodelled::advising("which references each client holds is not modelled", advice),
    );
}

/// Clients would go on using the object, which no real one does.
fn refuse_frees(function: &mut Function, handle: &Pointer) {
    let help = format!("say that `{}` is called once after all other calls have returned", c_name(&function.name));
    let reason = format!("freeing `{}` while clients share it is not modelled", handle.name);
    let frees = |step: &Step| step.cases.iter().any(|case| handle.usage.copies.are_freed_by(case));
    let is_elsewhere = handle.usage.is_freed && !function.steps.values().any(frees);
    for step in function.steps.values_mut().filter(|step| frees(step) || is_elsewhere && step.callee().is_some()) {
        refuse(step, Unmodelled::advising(&reason, &help));
    }
}

fn refuse_unset_pointers(function: &mut Function, pointer: &Pointer, reason: &Unmodelled) {
    for step in function.steps.values_mut() {
        let reads = step.expressions().flat_map(Expr::reads);
        let reads = reads.filter(|read| read.ty().is_pointer() && pointer.usage.copies.reach(read));
        let is_unset = fold::any(reads.map(|read| fold::not(fold::unary(UnaryOp::IsSet, read.read()))));
        if !is_unset.is_false() {
            leave_first(step, is_unset, Exit::Unsupported(reason.clone()));
        }
    }
}

fn put_parameters_first(function: &mut Function, client: &mut Client) {
    if client.arguments.is_empty() {
        return;
    }
    let order =
        function.locals.keys().sorted_by_key(|&id| function.locals[id].kind != LocalKind::Parameter).collect_vec();
    let numbers: SecondaryMap<LocalId, u32> = order.iter().copied().zip(0..).collect();
    let mut renumber = Places(|place: Place| match place.root {
        Root::Local(local) => Place { root: Root::Local(LocalId::from_u32(numbers[local])), ..place },
        _ => place,
    });
    function.locals = order.iter().map(|&id| function.locals[id].clone()).collect();
    function.steps.values_mut().for_each(|step| *step = step.map(&mut renumber));
    for condition in function.requires.iter_mut().chain(&mut function.succeeds).chain(&mut client.conditions) {
        *condition = renumber.expr(condition);
    }
    for argument in &mut client.arguments {
        argument.place = renumber.place(&argument.place);
        if let Passed::Memory(memory) = &mut argument.passed {
            (memory.before, memory.after) = (renumber.place(&memory.before), renumber.place(&memory.after));
            memory.count = memory.count.as_ref().map(|count| renumber.expr(count));
        }
    }
}
