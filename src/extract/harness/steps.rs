//! The client's own steps, before a function's first and after its last.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Argument, Client, Harness, Making, Memory, Object, Passed,
    edit::{Namer, add_step, has_part, non_null, null, same_part},
    interrupts,
};
use crate::{
    model::Formula,
    spec::{
        BinaryOp, Case, Choice, Effect, EffectKind, Exit, Expr, Function, Layout, Lifetime, LocalId, LocalKind,
        Operation, Ordering, Place, Role, Source, Spec, Step, StepId, Type, UnaryOp, Update, c_name, fold,
    },
};

impl Harness {
    /// The rules must be in the spec, since only the copies that they read are made.
    pub fn install(&self, spec: &mut Spec) {
        let namer = Namer::new(spec);
        let rules = spec.rules().filter_map(|(_, rule)| Some((rule.function()?, rule))).into_group_map();
        let read_by_rules = |function| -> BTreeSet<_> {
            let exprs = rules.get(function).into_iter().flatten().flat_map(|rule| rule.expressions());
            exprs.flat_map(Expr::reads).filter_map(Place::local).collect()
        };
        let observed = self.clients.keys().map(read_by_rules).collect_vec();
        for ((&id, client), observed) in self.clients.iter().zip(observed) {
            let counters =
                client.counters.iter().map(|&(counter, limit)| (spec.global_place(counter), limit)).collect();
            let function = &mut spec.functions[id];
            let script = Script { source: function.source.clone(), steps: Vec::new() };
            let (layout, object) = (&spec.layout, self.object.as_ref());
            Installer {
                layout,
                namer: &namer,
                object,
                client,
                counters,
                observed,
                function,
                script,
                values: Vec::new(),
            }
            .install();
        }
        interrupts::install(spec, self.start.as_ref());
    }
}

/// Steps that run one after another.
struct Script {
    source: Source,
    /// The cases that go on have [`ONWARD`] as their exit.
    steps: Vec<Step>,
}

const ONWARD: Exit = Exit::Return;

type Stores = Vec<(Place, Expr)>;

impl Script {
    fn case(&self, guard: Expr, stores: Stores, exit: Exit) -> Case {
        let updates = stores.into_iter().map(|(place, value)| Update { place, value, source: self.source.clone() });
        Case { guard, updates: updates.collect(), ..Case::new(self.source.clone(), exit) }
    }

    /// Adds a step that makes the stores, unless `instead` applies.
    fn add(&mut self, operation: Option<Operation>, instead: Option<Case>, stores: Stores) {
        let instead = instead.filter(|case| !case.guard.is_false());
        if operation.is_some() || instead.is_some() || !stores.is_empty() {
            let cases = instead.into_iter().chain([self.case(Expr::bool(true), stores, ONWARD)]).collect();
            self.steps.push(Step::new("client".into(), self.source.clone(), operation, cases));
        }
    }

    fn leave_if(&mut self, condition: Expr, exit: Exit) {
        self.add(None, Some(self.case(condition, Vec::new(), exit)), Vec::new());
    }

    /// Counts a call in or out. One caller's calls follow each other, but several callers are in no order.
    fn count(&mut self, (counter, limit): &(Place, u8), op: BinaryOp) {
        let number = |value: u8| Expr::constant(value.into(), counter.ty().clone());
        let is_full = Expr::binary(BinaryOp::Ge, counter.read(), number(*limit));
        let refused = (op == BinaryOp::Add).then(|| self.case(is_full, Vec::new(), Exit::Discard));
        self.add(None, refused, vec![(counter.clone(), Expr::binary(op, counter.read(), number(1)))]);
        let order = if *limit == 1 { Ordering::SeqCst } else { Ordering::Relaxed };
        self.steps.last_mut().into_iter().for_each(|step| step.atomic = Some(order));
    }

    /// Moves the steps into the function, to end with `exit`, and gives the way into them.
    fn finish(&mut self, function: &mut Function, exit: Exit) -> Exit {
        self.steps.drain(..).rev().fold(exit, |next, mut step| {
            step.cases.iter_mut().filter(|case| case.exit == ONWARD).for_each(|case| case.exit = next.clone());
            Exit::Goto(add_step(function, step))
        })
    }
}

struct Installer<'a> {
    layout: &'a Layout,
    namer: &'a Namer,
    object: Option<&'a Object>,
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
        let mut conditions = client.conditions.iter().collect_vec();
        for argument in client.arguments.iter().sorted_by_key(is_sized) {
            self.work_out(argument);
            for condition in conditions.extract_if(.., |it| self.known(it).is_some()).collect_vec() {
                let holds = self.known(condition).map_or(Expr::bool(true), |it| Formula::assumed(&it));
                self.script.leave_if(fold::not(holds), Exit::Discard);
            }
        }
        let mut opening =
            Script { source: self.function.source.clone(), steps: std::mem::take(&mut self.script.steps) };
        self.close_each_return();
        if !opening.steps.is_empty() || !self.values.is_empty() {
            self.open(&mut opening);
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
            let place = part.as_read().filter(|&place| self.client.arguments.iter().any(|it| it.place == *place))?;
            let value = self.values.iter().find(|value| value.argument.place == *place);
            is_known &= value.is_some();
            value.map(|value| value.passed(value.is_null.clone()))
        });
        is_known.then_some(known)
    }

    fn work_out(&mut self, argument: &'a Argument) {
        let name = argument.place.local().map_or("", |local| c_name(&self.function.locals[local].name)).to_string();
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
            (Passed::Object, None) => null(argument.place.ty()),
        };
        self.values.push(Value { argument, is_null, pointer });
    }

    fn provide(&mut self, name: &str, memory: &Memory) -> Expr {
        let count = self.count(name, memory);
        let is_observed = self.is_observed(&memory.before) || self.is_observed(&memory.after);
        let has_data = has_part(self.layout, &memory.element, |ty| ty.is_scalar() && !ty.is_pointer());
        let matters = memory.is_read || is_observed;
        let chosen = (matters && has_data).then(|| self.choose(name, "content", memory.before.ty().clone()));
        let block = self.allocate(name, &memory.element, count.clone(), !matters, memory.lifetime);
        let mut stores = Vec::new();
        for (position, cell, copy) in self.cells(&block, memory, &memory.before).into_iter().filter(|_| matters) {
            let value = match (&chosen, self.object) {
                (_, Some(object)) if memory.holds_object => object.pointer(),
                (Some(chosen), _) if !cell.ty().is_pointer() => {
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
        block
    }

    /// How many elements the client provides.
    fn count(&mut self, name: &str, memory: &Memory) -> Expr {
        let capacity = i128::from(memory.capacity);
        let Some(count) = &memory.count else {
            let (chosen, number) = (self.choose(name, "length", Type::U64).read(), |it| Expr::constant(it, Type::U64));
            self.script.leave_if(fold::binary(BinaryOp::Ge, chosen.clone(), number(capacity)), Exit::Discard);
            return fold::binary(BinaryOp::Add, chosen, number(1));
        };
        let Some(count) = self.known(count) else {
            let reason = format!("a length of `{name}` that is in a buffer of unknown length is not modelled");
            self.script.leave_if(Expr::bool(true), Exit::Unsupported(reason));
            return null(&Type::U64);
        };
        let compared = |op, value| Expr::binary(op, count.clone(), Expr::constant(value, Type::Math));
        let reason = format!("more than {capacity} elements at `{name}` are not modelled; assume that there are fewer");
        self.script.leave_if(Formula::assumed(&compared(BinaryOp::Gt, capacity)), Exit::Unsupported(reason));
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
            || memory.is_written && !memory.holds_object && has_part(self.layout, &memory.element, Type::is_pointer)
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
            self.values.iter().map(|value| (value.argument.place.clone(), value.passed(is_null(value)))).collect()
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

    fn close_each_return(&mut self) {
        for step in self.function.steps.keys() {
            for case in 0..self.function.steps[step].cases.len() {
                let Case { exit: Exit::Return, source, .. } = &self.function.steps[step].cases[case] else { continue };
                self.script.source = source.clone();
                self.take_back_memory();
                self.object.into_iter().for_each(|object| self.keep_or_drop(object));
                self.counters.iter().for_each(|counter| self.script.count(counter, BinaryOp::Sub));
                self.function.steps[step].cases[case].exit = self.script.finish(self.function, Exit::Return);
            }
        }
    }

    fn take_back_memory(&mut self) {
        for (block, memory) in self.values.iter().filter_map(|it| Some((&it.pointer, it.argument.memory()?))) {
            if self.keeps_after(memory) {
                let cells = self.cells(block, memory, &memory.after).into_iter();
                self.script.add(None, None, cells.map(|(_, cell, copy)| (copy, cell.read())).collect());
            }
            if memory.lifetime == Lifetime::Heap {
                let (kind, source) = (EffectKind::Free(block.clone(), Lifetime::Heap), self.script.source.clone());
                let is_left = self.script.case(fold::unary(UnaryOp::IsValid, block.clone()), Vec::new(), ONWARD);
                self.script.add(None, Some(Case { effects: vec![Effect { kind, source }], ..is_left }), Vec::new());
            }
        }
    }

    /// The clients keep what the initialiser made, and let go of it after the destructor, so that leaks show.
    fn keep_or_drop(&mut self, object: &Object) {
        let is_handle = |it: &&Argument| it.is_object() || it.memory().is_some_and(|memory| memory.holds_object);
        let handle = self.client.arguments.iter().find(is_handle).map(|argument| argument.place.read());
        let (global, result) = (&object.global, self.function.result().map(|it| self.function.local_place(it).read()));
        let made = match self.client.making {
            Some(Making::Returns) => result,
            Some(Making::Stores) => handle.clone().map(|variable| Place::deref(variable).read()),
            Some(Making::Fills) if !object.is_in_place() => handle.clone(),
            _ => None,
        };
        let kept = made.map(|made| (global.clone(), fold::cast(made, global.ty())));
        self.script.add(None, None, Vec::from_iter(kept));
        if let Some(handle) = handle.filter(|_| self.function.role == Role::Destructor) {
            let dropped = match object.is_in_place() {
                true => self.unset(global, Type::is_pointer),
                false => vec![(global.clone(), null(global.ty()))],
            };
            self.script.add(None, Some(self.script.case(fold::not(non_null(handle)), Vec::new(), ONWARD)), dropped);
        }
    }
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
