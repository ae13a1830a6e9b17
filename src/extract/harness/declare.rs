//! Decides what clients pass, and gives the spec the variables for it.

use std::{collections::BTreeMap, sync::Arc};

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use super::{
    Argument, Client, Habits, Harness, Interface, Making, Memory, Object, Passed, Pointer, Target,
    edit::{Namer, Places, has_part, leave_first, non_null, refuse},
    extent::upper_bound,
    interface::{BYTE, MAX_CELLS},
    interrupts::Start,
    opaque,
};
use crate::spec::{
    BinaryOp, Exit, Expr, Function, FunctionId, Global, GlobalId, Layout, Lifetime, LocalId, LocalKind, Name, Place,
    Rewriter, Role, Root, Source, Spec, Step, StepId, Type, UnaryOp, c_name, fold,
};

/// How many elements are modelled of a buffer whose length no assumption limits.
const USUAL_CAPACITY: i128 = 64;

impl Harness {
    /// `spec` is the program's, with the roles and conditions that the assumptions give.
    pub fn declare(spec: &mut Spec, interface: &Interface, habits: &Habits) -> Self {
        let is_called = |(_, function): &(FunctionId, &Function)| !matches!(function.role, Role::Internal | Role::Main);
        let entries = spec.functions.iter().filter(is_called).map(|(id, _)| id).collect_vec();
        let ty = interface.object_type(spec);
        let is_freed =
            |ty: &Type| entries.iter().any(|&id| interface.taken(id, ty).is_some_and(|it| it.usage.is_freed));
        let lifetime = if ty.as_ref().is_some_and(is_freed) { Lifetime::Heap } else { Lifetime::Caller };
        let object = ty.as_ref().map(|ty| add_object(spec, interface, ty, lifetime));
        let start = Start::declare(spec, habits.awaited_masks.clone());
        let crowds = habits.crowds.iter().filter(|_| !spec.serial && spec.main().is_none()).collect_vec();
        let counters = crowds.iter().map(|(functions, _)| add_counter(spec, functions[0])).collect_vec();

        if habits.targets.values().any(|target| *target == Target::Opaque) {
            opaque::refuse_accesses(spec);
        }
        let namer = Namer::new(spec);
        spec.functions.values_mut().for_each(|function| rename_clashing_locals(function, &namer));
        let mut clients = BTreeMap::new();
        for id in entries {
            let (layout, function, shared) = (&spec.layout, &mut spec.functions[id], object.as_ref().zip(ty.as_ref()));
            let mut client =
                Planner { interface, habits, namer: &namer, layout, shared, lifetime, id, function }.plan();
            let crowds = crowds.iter().zip(&counters).filter(|((functions, _), _)| functions.contains(&id));
            client.counters = crowds.map(|((_, limit), counter)| (*counter, *limit)).collect();
            clients.insert(id, client);
        }
        Self { object, clients, start }
    }
}

fn add_object(spec: &mut Spec, interface: &Interface, ty: &Type, lifetime: Lifetime) -> Object {
    let initialisers = spec.with_role(Role::Initialiser).collect_vec();
    // As a variable of its own, each access to it is direct, which is what makes proofs possible.
    let is_in_place = lifetime == Lifetime::Caller
        && initialisers.iter().all(|&id| interface.making(id, ty) == Some(Making::Fills))
        && spec.layout.cell_count(ty) <= MAX_CELLS;
    let (names, source) = (interface.object_names(ty), spec.functions[initialisers[0]].source.clone());
    let global = add_global(spec, &names[0], if is_in_place { ty.clone() } else { ty.clone().pointer_to() }, source);
    Object { global: spec.global_place(global), names }
}

fn add_counter(spec: &mut Spec, first: FunctionId) -> GlobalId {
    let function = &spec.functions[first];
    add_global(spec, &format!("callers_of_{}", c_name(&function.name)), BYTE, function.source.clone())
}

pub(super) fn add_global(spec: &mut Spec, wanted: &str, ty: Type, source: Source) -> GlobalId {
    let name = Namer::new(spec).fresh(wanted, None);
    spec.globals.push(Global { name, ty, source, initial: Vec::new(), guarded_by: Vec::new(), of_clients: true })
}

fn rename_clashing_locals(function: &mut Function, namer: &Namer) {
    for local in function.locals.keys() {
        if namer.is_taken(&function.locals[local].name) {
            function.locals[local].name = namer.fresh(&function.locals[local].name, Some(function));
        }
    }
}

/// Plans the calls of one function.
struct Planner<'a> {
    interface: &'a Interface<'a>,
    habits: &'a Habits,
    namer: &'a Namer,
    layout: &'a Layout,
    shared: Option<(&'a Object, &'a Type)>,
    /// Of the object, if the clients provide its memory.
    lifetime: Lifetime,
    id: FunctionId,
    function: &'a mut Function,
}

impl Planner<'_> {
    fn plan(mut self) -> Client {
        let (mut client, mut supplied) = (Client::default(), Vec::new());
        for pointer in self.interface.pointers(self.id) {
            let place = self.function.local_place(pointer.local);
            let may_be_null = self.habits.may_be_null.contains(&(self.id, pointer.local));
            match self.passed(pointer) {
                Ok(Some(passed)) => {
                    self.function.locals[pointer.local].kind = LocalKind::Argument(pointer.position);
                    client.arguments.push(Argument { place, may_be_null, passed });
                }
                Ok(None) => also(&mut self.function.requires, opaque::is_opaque(&place.read(), may_be_null)),
                Err(reason) => refuse_reads(self.function, &|read| *read == place, &reason),
            }
            supplied.push(pointer.local);
        }
        for local in self.function.parameters().filter(|local| !supplied.contains(local)).collect_vec() {
            let name = c_name(&self.function.locals[local].name);
            let reason = format!("the pointers that a client passes in `{name}` are not modelled");
            refuse_reads(self.function, &|read| read.local() == Some(local) && read.ty().is_pointer(), &reason);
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

    /// `None` for a pointer that stays a parameter. Fails with why it is not modelled.
    fn passed(&mut self, pointer: &Pointer) -> Result<Option<Passed>, String> {
        let (name, role) = (&pointer.name, self.function.role);
        if pointer.is_callback() {
            let address = self.interface.program.callback(name);
            return address
                .map(|it| Some(Passed::Callback(it)))
                .ok_or(format!("the callback `{name}` is not modelled"));
        }
        if let Some((object, ty)) = self.shared
            && self.interface.handle(self.id, role, ty).is_some_and(|handle| handle.local == pointer.local)
        {
            return Ok(Some(match role {
                _ if !pointer.points_to(ty) => {
                    let variable = self.memory(pointer, ty.clone().pointer_to(), Some(number(1)), 1);
                    Passed::Memory(Box::new(Memory { holds_object: true, ..variable }))
                }
                Role::Initialiser if !object.is_in_place() => Passed::Blank(ty.clone(), self.lifetime),
                Role::Api => {
                    refuse_frees(self.function, pointer);
                    Passed::Object
                }
                _ => Passed::Object,
            }));
        }
        let Some(target) = self.habits.targets.get(&(self.id, pointer.local)) else {
            let guess = self.interface.guess(self.id, pointer, self.shared.map(|(_, ty)| ty));
            return Err(guess.err().unwrap_or(format!("what `{name}` points to is not modelled")));
        };
        self.buffer(pointer, target)
    }

    fn buffer(&mut self, pointer: &Pointer, target: &Target) -> Result<Option<Passed>, String> {
        let is_bytes = |ty: &Type| *ty == Type::Void || pointer.is_untyped && matches!(target, Target::Bytes(_));
        let element = pointer.pointee.clone().filter(|ty| !is_bytes(ty)).unwrap_or(BYTE);
        let requires = Vec::from_iter(self.function.requires.clone());
        let counted = |count: Expr| (upper_bound(&count, &requires).unwrap_or(USUAL_CAPACITY), Some(count));
        let (most, count) = match target {
            Target::Opaque => return Ok(None),
            Target::Text(length) => (i128::from(*length) + 1, None),
            Target::Elements(count) => counted(fold::rewrite(count, &mut |_| None)),
            Target::Bytes(size) => {
                let size = fold::rewrite(size, &mut |_| None);
                counted(fold::binary(BinaryOp::Div, size, number(self.layout.size_of(&element).max(1).into())))
            }
        };
        self.interface.obstacle(pointer, &element).map_or(Ok(()), Err)?;
        if pointer.usage.is_freed && count.as_ref().and_then(Expr::as_const).is_none_or(|count| count < 1) {
            return Err(format!("freeing the client's buffer `{}` is not modelled", pointer.name));
        }
        if has_part(self.layout, &element, Type::is_pointer) {
            refuse_unset_pointers(self.function, pointer);
        }
        let capacity = most.clamp(1, (MAX_CELLS / self.layout.cell_count(&element)).into()) as u64;
        Ok(Some(Passed::Memory(Box::new(self.memory(pointer, element, count, capacity)))))
    }

    fn memory(&mut self, pointer: &Pointer, element: Type, count: Option<Expr>, capacity: u64) -> Memory {
        let (usage, is_single) = (&pointer.usage, count.as_ref().is_some_and(Expr::is_true));
        let whole = if is_single { element.clone() } else { Type::Array(Arc::new(element.clone()), capacity) };
        let [before, after] = ["before", "after"].map(|moment| {
            let name = format!("{}_{moment}", pointer.name);
            self.namer.add_local(self.function, &name, whole.clone(), LocalKind::Output)
        });
        Memory {
            element,
            count,
            capacity,
            lifetime: if usage.is_freed { Lifetime::Heap } else { Lifetime::Caller },
            holds_object: false,
            is_read: usage.is_read || usage.escapes,
            is_written: (usage.is_written || usage.escapes) && !usage.is_freed,
            before,
            after,
        }
    }

    /// Engines judge `requires` before the client has worked out its arguments, so the client judges those parts.
    fn take_conditions(&mut self, client: &mut Client) {
        let Some(requires) = self.function.requires.clone().filter(|_| !client.arguments.is_empty()) else { return };
        let requires = self.shared.map_or(requires.clone(), |(object, _)| object.named_in(&requires, client));
        self.function.requires = None;
        for condition in requires.chain(BinaryOp::And) {
            let reads = condition.reads();
            let is_argument = |place: &Place| client.arguments.iter().any(|argument| argument.place == *place);
            if !reads.iter().any(|place| is_argument(place)) {
                also(&mut self.function.requires, condition.clone());
            } else if reads.iter().all(|place| place.global().is_none()) {
                client.conditions.push(condition.clone());
            } else {
                let reason = "an assumption that ties a pointer argument to the shared state is not modelled";
                refuse(&mut self.function.steps[StepId::ENTRY], reason);
            }
        }
    }
}

fn number(value: i128) -> Expr {
    Expr::constant(value, Type::Math)
}

pub(super) fn also(conditions: &mut Option<Expr>, more: Expr) {
    *conditions = Some(conditions.take().map_or(more.clone(), |first| Expr::binary(BinaryOp::And, first, more)));
}

fn refuse_reads(function: &mut Function, is_refused: &dyn Fn(&Place) -> bool, reason: &str) {
    for step in function.steps.values_mut() {
        if step.expressions().flat_map(Expr::reads).any(is_refused) {
            refuse(step, reason);
        }
    }
}

/// Clients would go on using the object, which no real one does.
fn refuse_frees(function: &mut Function, handle: &Pointer) {
    let help = format!("say that `{}` is called once after all other calls have returned", c_name(&function.name));
    let reason = format!("freeing `{}` while clients share it is not modelled; {help}", handle.name);
    let frees = |step: &Step| step.cases.iter().any(|case| handle.usage.copies.are_freed_by(case));
    let is_elsewhere = handle.usage.is_freed && !function.steps.values().any(frees);
    for step in function.steps.values_mut().filter(|step| frees(step) || is_elsewhere && step.callee().is_some()) {
        refuse(step, &reason);
    }
}

/// The client leaves the pointers in its memory unset, since nothing says what they would point to.
fn refuse_unset_pointers(function: &mut Function, pointer: &Pointer) {
    let name: &Name = &pointer.name;
    for step in function.steps.values_mut() {
        let reads = step.expressions().flat_map(Expr::reads);
        let reads = reads.filter(|read| read.ty().is_pointer() && pointer.usage.copies.reach(read));
        let is_unset = fold::any(reads.map(|read| fold::not(fold::unary(UnaryOp::IsSet, read.read()))));
        if !is_unset.is_false() {
            let reason = format!("the pointers that a client puts in what `{name}` points to are not modelled");
            leave_first(step, is_unset, Exit::Unsupported(reason));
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
