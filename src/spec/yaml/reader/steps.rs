//! A function's steps.

use indexmap::IndexSet;

use super::{Reader, Written, entries, line_within};
use crate::spec::{
    Access, BuiltIn, Case, CaseId, Choice, Effect, EffectKind, Exit, Expr, Function, FunctionId, Lifetime, Operation,
    Place, Source, Step, StepId, Unmodelled, Update,
    validate::Site,
    yaml::{
        document as doc,
        nodes::{At, Stores, Text},
        source,
    },
};

/// What a case may name besides variables.
struct Frame<'a> {
    steps: IndexSet<&'a str>,
    result: Option<Place>,
}

impl Reader<'_> {
    pub(super) fn function(&self, id: FunctionId, written: &doc::Function, function: &mut Function) {
        function.requires = self.property(&written.requires);
        function.succeeds = self.property(&written.succeeds);
        let frame = Frame {
            steps: written.steps.0.iter().map(|(name, _)| &**name).collect(),
            result: function.result().map(|result| function.local_place(result)),
        };
        for (name, written) in &written.steps.0 {
            let (step, source) = (function.steps.next_key(), line_within(&written.line, &function.source));
            self.log.mark(Site::Step(id, step), name.line());
            let operation = self.operation(written, name.line());
            let cases = written.cases.iter().enumerate().filter_map(|(case, written)| {
                self.log.mark(Site::Case(CaseId { function: id, step, case }), written.line);
                self.case(written, &source, &frame)
            });
            let cases = cases.collect();
            function.steps.push(Step {
                name: (**name).into(),
                source,
                inner: written.inner,
                atomic: written.atomic.map(Into::into),
                operation,
                cases,
            });
        }
    }

    fn operation(&self, written: &doc::Step, line: u32) -> Option<Operation> {
        let given = [
            written.acquires.as_ref().map(|mutex| self.place(mutex).map(Operation::Acquire)),
            written.shares.as_ref().map(|mutex| self.place(mutex).map(Operation::AcquireShared)),
            written
                .awaits
                .as_ref()
                .map(|it| self.elaborate(it.into(), |syntax| self.machine().condition(syntax)).map(Operation::Await)),
            (written.tries.as_ref()).map(|it| {
                Some(Operation::TryAcquire {
                    mutex: self.place(&it.0.mutex)?,
                    shared: it.0.shared,
                    into: self.place(&it.0.into)?,
                })
            }),
            written.chooses.as_ref().map(|it| self.choose(&it.0)),
            written.spawns.as_ref().map(|it| self.spawn(&it.0)),
            (written.joins.as_ref())
                .map(|it| Some(Operation::Join { thread: self.value(&it.0.thread)?, into: self.target(&it.0.into) })),
            written.calls.as_ref().map(|it| {
                let (function, arguments) = self.arguments(&it.0)?;
                Some(Operation::Call { function, arguments, into: self.target(&it.0.into) })
            }),
            written.allocates.as_ref().map(|it| self.allocate(&it.0)),
        ];
        given.iter().flatten().next()?;
        let keys = "acquires, shares, awaits, tries, chooses, spawns, joins, calls, allocates";
        self.log.only_one(given, line, "a step has at most one operation", keys)
    }

    fn target(&self, written: &Option<Text>) -> Option<Place> {
        self.place(written.as_ref()?)
    }

    fn choose(&self, written: &doc::Choose) -> Option<Operation> {
        let choice = match (written.from.as_deref(), written.failure_of.as_deref(), written.argument.as_deref()) {
            (Some(name), None, None) => Choice::Outside(name.into()),
            (None, Some(name), None) => Choice::Failure(name.into()),
            (None, None, Some(name)) => Choice::Argument(name.into()),
            (None, None, None) => Choice::Order,
            _ => {
                return self.log.refuse(written.into.line(), "a choice has more than one origin", "keep one of them");
            }
        };
        Some(Operation::Choose { into: self.place(&written.into)?, choice })
    }

    fn spawn(&self, written: &doc::Call) -> Option<Operation> {
        let Some(into) = &*written.into else {
            return self.log.refuse(
                written.function.line(),
                "the key `into` is missing",
                "name a local for the handle",
            );
        };
        let (function, arguments) = self.arguments(written)?;
        Some(Operation::Spawn { function, arguments, into: self.place(into)? })
    }

    fn allocate(&self, written: &doc::Allocate) -> Option<Operation> {
        Some(Operation::Allocate {
            element: self.log.ty(&written.r#type, written.r#type.line(), &self.names)?,
            count: self.value(&written.count)?,
            zeroed: written.zeroed,
            lifetime: written.lifetime.into(),
            into: self.place(&written.into)?,
        })
    }

    fn arguments(&self, written: &doc::Call) -> Option<(FunctionId, Vec<Expr>)> {
        let id = self.function_named(&written.function)?;
        let (callee, layout, given) = (&self.spec.functions[id], &self.spec.layout, &written.arguments.0);
        let wanted: u64 = callee.parameters().map(|it| layout.cell_count(&callee.locals[it].ty)).sum();
        if wanted != given.len() as u64 {
            let cause = format!("the number of arguments to `{}` must be {wanted}, not {}", callee.name, given.len());
            return self.log.refuse(written.function.line(), &cause, "give one for each scalar of its parameters");
        }
        let cells = callee.parameter_cells(layout);
        Some((id, given.iter().zip(cells).filter_map(|(argument, cell)| self.value_of(argument, cell.ty())).collect()))
    }

    fn case(&self, written: &At<doc::Case>, step: &Source, frame: &Frame) -> Option<Case> {
        let source = line_within(&written.value.line, step);
        let guard = match &*written.when {
            Some(when) => self.elaborate(when.into(), |syntax| self.machine().condition(syntax)),
            None => Some(Expr::bool(true)),
        };
        let reads = written.reads.0.iter().filter_map(|read| {
            let (place, source) = lined(read, &source);
            Some(Access { place: self.place(place)?, source })
        });
        let reads = reads.collect();
        let updates = self.updates(written, &source, frame);
        let effects = written.effects.iter().filter_map(|effect| self.effect(effect, &source));
        let releases = written.releases.0.iter().filter_map(|it| self.on_place(it, &source, EffectKind::Release));
        let effects = effects.chain(releases).collect();
        let exit = self.exit(written, frame)?;
        Some(Case { source, guard: guard?, reads, updates, effects, exit })
    }

    fn updates(&self, written: &doc::Case, case: &Source, frame: &Frame) -> Vec<Update> {
        if let Some(At { value: Stores::Whole(_), line }) = *written.then {
            self.log.refuse::<()>(line, "`then` must map places to values", "write it as `then: {x: old(x) + 1}`");
        }
        let result = |value: &Text| {
            let missing = || self.log.refuse(value.line(), "this function has no `result`", "write `exit: return`");
            frame.result.clone().or_else(missing)
        };
        let stored = entries(&written.then).map(|(place, value)| (self.place(place), value));
        let all = stored.chain(written.returns.iter().map(|value| (result(value), value)));
        let updates = all.filter_map(|(place, value)| {
            let (place, (value, source)) = (place?, lined(value, case));
            Some(Update { value: self.value_of(value, place.ty())?, place, source })
        });
        updates.collect()
    }

    fn effect(&self, written: &doc::Effect, case: &Source) -> Option<Effect> {
        let free = |pointer, lifetime| {
            let (pointer, source) = lined(pointer, case);
            Some(Effect { kind: EffectKind::Free(self.value(pointer)?, lifetime), source })
        };
        match written {
            doc::Effect::Release(mutex) => self.on_place(mutex, case, EffectKind::Release),
            doc::Effect::Initialise(it) => self.on_place(it, case, EffectKind::Initialise),
            doc::Effect::Destroy(it) => self.on_place(it, case, EffectKind::Destroy),
            doc::Effect::Sleep(sleep) => {
                let cond = self.place(&sleep.0.cond)?;
                self.on_place(&sleep.0.mutex, case, |mutex| EffectKind::Sleep { cond, mutex, timed: sleep.0.timed })
            }
            doc::Effect::Signal(cond) => self.on_place(cond, case, EffectKind::Signal),
            doc::Effect::Broadcast(cond) => self.on_place(cond, case, EffectKind::Broadcast),
            doc::Effect::Free(pointer) => free(pointer, Lifetime::Heap),
            doc::Effect::EndScope(pointer) => free(pointer, Lifetime::Stack),
        }
    }

    fn on_place(&self, written: &Text, case: &Source, kind: impl FnOnce(Place) -> EffectKind) -> Option<Effect> {
        let (place, source) = lined(written, case);
        Some(Effect { kind: kind(self.place(place)?), source })
    }

    fn exit(&self, written: &At<doc::Case>, frame: &Frame) -> Option<Exit> {
        if written.because.is_some() && written.fails.is_none() {
            return self.log.refuse(written.line, "`because` needs `fails`", "add `fails`, or remove `because`");
        }
        if written.advice.is_some() && written.unsupported.is_none() {
            return self.log.refuse(
                written.line,
                "`advice` needs `unsupported`",
                "add `unsupported`, or remove `advice`",
            );
        }
        let exits = [
            written.returns.as_ref().map(|_| Some(Exit::Return)),
            written.goto.as_ref().map(|name| {
                let found = frame.steps.get_index_of(&**name);
                let found = found.or_else(|| self.log.unknown("step", name, frame.steps.iter().copied()));
                found.map(|index| Exit::Goto(StepId::from_u32(index as u32)))
            }),
            written.fails.map(BuiltIn::from).map(|property| {
                Some(Exit::Fail(property, written.because.clone().unwrap_or_else(|| "fails as the spec says".into())))
            }),
            written
                .unsupported
                .clone()
                .map(|reason| Some(Exit::Unsupported(Unmodelled { reason, advice: (*written.advice).clone() }))),
            written.exit.map(|exit| {
                Some(match exit {
                    doc::Exit::Return => Exit::Return,
                    doc::Exit::EndThread => Exit::EndThread,
                    doc::Exit::EndProcess => Exit::EndProcess,
                    doc::Exit::Discard => Exit::Discard,
                })
            }),
        ];
        let keys = "returns, goto, fails, unsupported, exit";
        self.log.only_one(exits, written.line, "a case must end in exactly one way", keys)
    }
}

/// An expression, and the line of C that follows its `@`.
fn lined<'t>(written: &'t Text, case: &Source) -> (Written<'t>, Source) {
    let (expression, source) = source::detach(written, case);
    (Written(expression, written.line()), source)
}
