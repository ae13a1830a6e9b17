//! From a [`Spec`] to a [`Document`].

use std::collections::HashSet;

use super::{
    FORMAT,
    document::{self as doc, Document},
    nodes::{At, Inline, Maybe, Stores, Table, Text},
    source,
};
use crate::spec::{
    Buffer, Case, Choice, Effect, EffectKind, Exit, Expr, Function, FunctionId, Global, Handover, HintKind, Layout,
    Lifetime, Local, LocalKind, Operation, Place, Role, Rule, Scope, Source, Spec, Step, Struct, text::Printer,
};

pub fn document(spec: &Spec) -> Document {
    let printer = Printer::new(spec, None);
    let (origin, rules) = (&spec.origin, printer.math());
    let assumptions = spec.assumptions.iter().map(|assumption| doc::Assumption {
        text: assumption.text.clone(),
        source: text(assumption.source.as_ref().map(source::absolute)),
    });
    let properties = spec.requirements.iter().map(|requirement| {
        let doubted =
            |(at, it)| doc::Rule { doubt: Maybe(requirement.doubts.get(&at).cloned()), ..rule(spec, &rules, it) };
        let rules = requirement.rules.iter().enumerate().map(|it| doubted(it).into()).collect();
        (
            &requirement.id,
            doc::Property { text: requirement.text.clone(), source: origin_of(&requirement.source), rules },
        )
    });
    let watches = spec.watches.iter().map(|it| doc::Watch {
        event: it.happening.into(),
        r#in: text(it.function.as_ref()),
        of: it.operands.clone(),
    });
    let hints = spec.hints.iter().map(|it| {
        let claim = |kind| text((it.kind == kind).then_some(&it.claim));
        let [lemma, invariant, split] = [HintKind::Lemma, HintKind::Invariant, HintKind::Split].map(claim);
        doc::Hint { lemma, invariant, split, r#in: text(it.function.as_ref()), source: origin_of(&it.source) }
    });
    let functions =
        spec.functions.values().map(|it| FunctionWriter { spec, function: it, printer: printer.within(it) });
    Document {
        format: FORMAT.into(),
        code: doc::Code {
            files: origin.files.iter().cloned().collect(),
            include_dirs: origin.include_dirs.iter().cloned().collect(),
            defines: origin.defines.iter().cloned().collect(),
            flags: origin.flags.iter().cloned().collect(),
            compile_commands: text(origin.compile_commands.as_ref()),
            api: origin.api.iter().cloned().collect(),
            profiles: origin.profiles.iter().cloned().collect(),
        },
        target: Maybe(target(&spec.layout).map(|target| Inline(target).into())),
        constants: spec.constants.iter().map(|(name, value)| (name, *value)).collect(),
        structs: spec.layout.structs.iter().map(|(name, declared)| (name, structure(declared))).collect(),
        state: spec.globals.values().map(|it| (&it.name, global(&printer, it))).collect(),
        functions: functions.map(|writer| (&writer.function.name, writer.function())).collect(),
        serial: spec.serial,
        allows_leaks: spec.allows_leaks,
        assumptions: assumptions.collect(),
        watches: watches.map(Inline).collect(),
        hints: hints.map(Inline).collect(),
        plant: Maybe(spec.plant.as_ref().map(|it| doc::Plant {
            lines: it.text.lines().map(String::from).collect(),
            source: origin_of(&it.source),
        })),
        properties: properties.collect(),
    }
}

fn text(value: Option<impl ToString>) -> Maybe<Text> {
    Maybe(value.map(Text::new))
}

fn origin_of(source: &Source) -> Maybe<Text> {
    Text::new(source::absolute(source)).into()
}

fn target(layout: &Layout) -> Option<doc::Target> {
    let sizes = |&Layout { pointer_size, mutex_size, cond_size, .. }: &Layout| doc::Target {
        pointer_size,
        mutex_size,
        cond_size,
    };
    Some(sizes(layout)).filter(|own| *own != sizes(&Layout::default()))
}

fn structure(declared: &Struct) -> doc::Struct {
    let fields = declared.fields.iter();
    let fields = fields.map(|it| (&it.name, Inline(doc::Field { r#type: Text::new(&it.ty), offset: it.offset })));
    doc::Struct { size: declared.size, fields: fields.collect() }
}

fn buffer(buffer: &Buffer) -> Inline<doc::Buffer> {
    let [content, before, after] = [&buffer.content, &buffer.before, &buffer.after].map(|name| text(name.as_ref()));
    Inline(doc::Buffer { content, before, after, string: buffer.is_string })
}

fn global(printer: &Printer, global: &Global) -> doc::Global {
    let initial = match &global.initial[..] {
        [(place, value)] if place.path.is_empty() => At::from(Stores::Whole(Text::new(printer.stored(value)))).into(),
        cells => stores(cells.iter().map(|(place, value)| (printer.place(place), printer.stored(value)))),
    };
    let guarded_by = global.guarded_by.iter().map(|mutex| printer.place(mutex)).collect();
    doc::Global {
        r#type: Text::new(&global.ty),
        source: origin_of(&global.source),
        initial,
        guarded_by,
        of_clients: global.of_clients,
    }
}

/// A new map starts at each place that the map so far already has.
fn stores(entries: impl Iterator<Item = (String, String)>) -> Maybe<At<Stores>> {
    let (mut maps, mut last, mut places) = (Vec::new(), Table::default(), HashSet::new());
    for (place, value) in entries {
        if !places.insert(place.clone()) {
            maps.push(std::mem::take(&mut last));
            places = HashSet::from([place.clone()]);
        }
        last.0.push((Text::new(place), Text::new(value)));
    }
    if maps.is_empty() {
        return Maybe((!last.0.is_empty()).then(|| Stores::Map(last).into()));
    }
    maps.push(last);
    At::from(Stores::Maps(maps)).into()
}

fn rule(spec: &Spec, printer: &Printer, rule: &Rule) -> doc::Rule {
    let show = |condition: Option<&Expr>| text(condition.map(|it| printer.expr(it)));
    let scoped = |scope: &Scope| doc::Rule {
        once: show(scope.once.as_ref()),
        r#while: show(scope.during.as_ref()),
        unless_by: scope.exempt.iter().map(|&id| Text::new(&spec.functions[id].name)).collect(),
        ..Default::default()
    };
    let empty = doc::Rule::default();
    match rule {
        Rule::State { scope, holds } => doc::Rule { always: show(Some(holds)), ..scoped(scope) },
        Rule::Change { scope, holds } => doc::Rule { each_change: show(Some(holds)), ..scoped(scope) },
        Rule::Call { function, when, ensures } => {
            let function = &spec.functions[*function];
            let printer = printer.within(function);
            let [when, ensures] = [when.as_ref(), Some(ensures)].map(|it| text(it.map(|it| printer.expr(it))));
            doc::Rule { call: Text::new(&function.name).into(), when, ensures, ..empty }
        }
        Rule::Possible(condition) => doc::Rule { possible: show(Some(condition)), ..empty },
        Rule::Temporal(formula) => doc::Rule { formula: text(Some(formula.text(&|it| printer.expr(it)))), ..empty },
        Rule::Returns(function) => doc::Rule { returns: text(Some(&spec.functions[*function].name)), ..empty },
        Rule::Delivery(delivery) => {
            let handover = |it: &Handover| {
                let function = &spec.functions[it.function];
                let [when, item] = [&it.when, &it.item].map(|it| Text::new(printer.within(function).expr(it)));
                Inline(doc::Handover { call: Text::new(&function.name), when, item })
            };
            let [accepts, delivers] = [&delivery.inlets, &delivery.outlets].map(|it| it.iter().map(handover).collect());
            let calls_back = text(delivery.callback.as_ref());
            let left_out = delivery.left_out.iter().map(|&id| Text::new(&spec.functions[id].name)).collect();
            doc::Rule { accepts, delivers, calls_back, in_order: delivery.is_ordered, left_out, ..empty }
        }
        Rule::Analog { condition, is_wish: false } => doc::Rule { analog_always: condition.clone().into(), ..empty },
        Rule::Analog { condition, is_wish: true } => doc::Rule { analog_possible: condition.clone().into(), ..empty },
        Rule::BuiltIn(property) => doc::Rule { built_in: Maybe(Some((*property).into())), ..empty },
        Rule::Unread(reason) => doc::Rule { unread: reason.clone().into(), ..empty },
        Rule::Unsupported(reason) => doc::Rule { unsupported: reason.clone().into(), ..empty },
        Rule::Informal => doc::Rule { informal: true, ..empty },
    }
}

struct FunctionWriter<'a> {
    spec: &'a Spec,
    function: &'a Function,
    printer: Printer<'a>,
}

impl FunctionWriter<'_> {
    fn function(&self) -> doc::Function {
        let function = self.function;
        let mut locals = function.locals.values().peekable();
        let mut next = |kind| locals.next_if(|local| local.kind == kind);
        let params = std::iter::from_fn(|| next(LocalKind::Parameter)).map(declaration).collect();
        let result = text(next(LocalKind::Result).map(|result| &result.ty));
        let show = |condition: &Option<Expr>| text(condition.as_ref().map(|it| self.printer.math().expr(it)));
        doc::Function {
            source: origin_of(&function.source),
            role: Maybe((function.role != Role::Api).then(|| function.role.into())),
            params,
            result,
            locals: locals.map(declaration).collect(),
            priority: Maybe(function.priority),
            requires: show(&function.requires),
            succeeds: show(&function.succeeds),
            buffers: function.buffers.iter().map(|it| (&it.memory, buffer(it))).collect(),
            steps: function.steps.values().map(|step| (&step.name, self.step(step))).collect(),
        }
    }

    fn step(&self, step: &Step) -> doc::Step {
        doc::Step {
            line: text(source::relative(&step.source, &self.function.source)),
            inner: step.inner,
            atomic: Maybe(step.atomic.map(Into::into)),
            cases: step.cases.iter().map(|case| self.case(case, &step.source).into()).collect(),
            ..step.operation.as_ref().map(|operation| self.operation(operation)).unwrap_or_default()
        }
    }

    fn operation(&self, operation: &Operation) -> doc::Step {
        let place = |place: &Place| Text::new(self.printer.place(place));
        let value = |value: &Expr| Text::new(self.printer.expr(value));
        let call = |function: FunctionId, arguments: &[Expr]| doc::Call {
            function: Text::new(&self.spec.functions[function].name),
            arguments: arguments.iter().map(|argument| self.printer.stored(argument)).collect(),
            into: Maybe(operation.target().map(place)),
        };
        let mut step = doc::Step::default();
        match operation {
            Operation::Acquire(mutex) => step.acquires = place(mutex).into(),
            Operation::AcquireShared(mutex) => step.shares = place(mutex).into(),
            Operation::Await(condition) => step.awaits = value(condition).into(),
            Operation::TryAcquire { mutex, shared, into } => {
                step.tries = Inline(doc::Try { mutex: place(mutex), into: place(into), shared: *shared }).into();
            }
            Operation::Choose { into, choice } => {
                let [from, failure_of, argument] = match choice {
                    Choice::Outside(name) => [Some(name), None, None],
                    Choice::Failure(name) => [None, Some(name), None],
                    Choice::Argument(name) => [None, None, Some(name)],
                    Choice::Order => [None; 3],
                }
                .map(text);
                let choose = doc::Choose { into: place(into), from, failure_of, argument };
                step.chooses = Inline(choose).into();
            }
            Operation::Spawn { function, arguments, .. } => step.spawns = Inline(call(*function, arguments)).into(),
            Operation::Call { function, arguments, .. } => step.calls = Inline(call(*function, arguments)).into(),
            Operation::Join { thread, into } => {
                step.joins = Inline(doc::Join { thread: value(thread), into: Maybe(into.as_ref().map(place)) }).into();
            }
            Operation::Allocate { element, count, zeroed, lifetime, into } => {
                let (r#type, count, into) = (Text::new(element), value(count), place(into));
                let allocate = doc::Allocate { r#type, count, lifetime: (*lifetime).into(), into, zeroed: *zeroed };
                step.allocates = Inline(allocate).into();
            }
        }
        step
    }

    fn case(&self, case: &Case, step: &Source) -> doc::Case {
        let place = |place: &Place, line: &Source| source::attach(self.printer.place(place), line, &case.source);
        let values = self.printer.marking_old();
        let mut updates: Vec<_> = (case.updates.iter())
            .map(|update| (&update.place, source::attach(values.stored(&update.value), &update.source, &case.source)))
            .collect();
        let is_result = |place: &Place| {
            place.path.is_empty() && place.local().is_some_and(|id| self.function.locals[id].kind == LocalKind::Result)
        };
        let returned = updates.pop_if(|(place, _)| case.exit == Exit::Return && is_result(place));

        let last_other = case.effects.iter().rposition(|effect| !matches!(effect.kind, EffectKind::Release(_)));
        let (effects, releases) = case.effects.split_at(last_other.map_or(0, |position| position + 1));
        doc::Case {
            when: text((case.guard != Expr::bool(true)).then(|| self.printer.stored(&case.guard))),
            line: text(source::relative(&case.source, step)),
            reads: case.reads.iter().map(|read| place(&read.place, &read.source)).collect(),
            then: stores(updates.into_iter().map(|(place, value)| (self.printer.place(place), value))),
            effects: effects.iter().map(|effect| self.effect(effect, &case.source)).collect(),
            releases: releases.iter().filter_map(|it| Some(place(it.kind.released()?, &it.source))).collect(),
            ..match returned {
                Some((_, value)) => doc::Case { returns: Text::new(value).into(), ..Default::default() },
                None => self.exit(&case.exit),
            }
        }
    }

    fn effect(&self, effect: &Effect, case: &Source) -> doc::Effect {
        let lined = |operand: String| Text::new(source::attach(operand, &effect.source, case));
        let place = |place: &Place| lined(self.printer.place(place));
        match &effect.kind {
            EffectKind::Release(mutex) => doc::Effect::Release(place(mutex)),
            EffectKind::Initialise(it) => doc::Effect::Initialise(place(it)),
            EffectKind::Destroy(it) => doc::Effect::Destroy(place(it)),
            EffectKind::Sleep { cond, mutex, timed } => doc::Effect::Sleep(Inline(doc::Sleep {
                cond: Text::new(self.printer.place(cond)),
                mutex: place(mutex),
                timed: *timed,
            })),
            EffectKind::Signal(cond) => doc::Effect::Signal(place(cond)),
            EffectKind::Broadcast(cond) => doc::Effect::Broadcast(place(cond)),
            EffectKind::Free(pointer, Lifetime::Heap) => doc::Effect::Free(lined(self.printer.expr(pointer))),
            EffectKind::Free(pointer, _) => doc::Effect::EndScope(lined(self.printer.expr(pointer))),
        }
    }

    fn exit(&self, exit: &Exit) -> doc::Case {
        let mut case = doc::Case::default();
        match exit {
            Exit::Goto(next) => case.goto = Text::new(&self.function.steps[*next].name).into(),
            Exit::Return => case.exit = doc::Exit::Return.into(),
            Exit::EndThread => case.exit = doc::Exit::EndThread.into(),
            Exit::EndProcess => case.exit = doc::Exit::EndProcess.into(),
            Exit::Discard => case.exit = doc::Exit::Discard.into(),
            Exit::Fail(property, message) => {
                (case.fails, case.because) = (Maybe(Some((*property).into())), message.clone().into());
            }
            Exit::Unsupported(it) => {
                (case.unsupported, case.advice) = (it.reason.clone().into(), Maybe(it.advice.clone()))
            }
        }
        case
    }
}

fn declaration(local: &Local) -> (&str, Text) {
    let word = doc::local_prefix(local.kind);
    (&local.name, Text::new(format!("{word}{}", local.ty)))
}
