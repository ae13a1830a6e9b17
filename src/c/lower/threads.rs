//! Starting, joining and ending threads.

use std::collections::HashSet;

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, outside, plus},
    primitives::BYTE,
    request::{Request, number},
    tasks::handle_as,
    value::Value,
};
use crate::{
    c::{
        profile::{Convention, Meaning, Primitive},
        tree::RoutineId,
    },
    spec::{BinaryOp, BuiltIn, Choice, Exit, Expr, LocalId, LocalKind, Operation, Ordering, Place, Role, Type, fold},
};

/// What the main thread's handle is. No other gets that far.
const MAIN_THREAD: i128 = 1 << 20;

/// What a thread knows of itself, in the function that it starts with.
#[derive(Default)]
pub struct Own {
    pub is_first_call: bool,
    pub handle: Option<Expr>,
    /// Its value for each key.
    pub specifics: Option<Place>,
    /// How many `pthread_cleanup_push` calls are open.
    pub handlers: i32,
    pub is_ending: bool,
    /// A client's thread-local variables. What its earlier calls left in them is not known.
    pub inherited: HashSet<LocalId>,
}

impl Lowering<'_, '_> {
    /// Its starter passes it its handle, as one more parameter.
    pub(super) fn begin_thread(&mut self) {
        self.own.is_first_call = true;
        self.own.handle = self.facts.asks_for_self().then(|| match self.role {
            Role::Main => Expr::constant(MAIN_THREAD, Type::U64),
            _ => self.local("__self", Type::U64, LocalKind::Parameter).1.read(),
        });
    }

    pub(super) fn current_thread(&mut self, request: &Request) -> Lowered<Value> {
        let ty = self.module.types.scalar(&request.site.term.ty)?;
        Ok(match self.own.handle.clone() {
            Some(handle) => Value::Scalar(handle_as(handle, &ty)),
            None => Value::Opaque(self.not_own(&format!("the result of `{}`", request.name))),
        })
    }

    /// Why this function cannot have what belongs to its thread.
    pub(super) fn not_own(&self, what: &str) -> Unsupported {
        let place =
            if self.role == Role::Internal { "in a recursive or large function" } else { "on a client's thread" };
        Unsupported::because(format!("{what} {place}"))
    }

    pub(super) fn start_thread(&mut self, request: &Request) -> Lowered<Expr> {
        let entry = request.entry;
        if entry.timeout.is_some() {
            self.graph.unsupported_if(request.blocks()?, || "a thread that waits to be started".into());
        }
        // One that is given its memory cannot fail.
        let fails = match self.module.is_library && !entry.returns_handle {
            true => self.choose(Type::Bool, Choice::Failure(request.name.clone())),
            false => Expr::bool(false),
        };
        if entry.returns_handle {
            return self.spawn(request);
        }
        self.either(fails.clone(), |this, fails| if fails { Ok(()) } else { this.spawn(request).map(drop) });
        self.outcome(request, fails)
    }

    /// Gives the thread's handle, in the form that the call would return.
    fn spawn(&mut self, request: &Request) -> Lowered<Expr> {
        let (tree, entry, (start, term)) = (self.tree, request.entry, request.at(request.entry.start)?);
        let (object, returned) = (request.object()?, self.module.types.lower(&request.site.term.ty));
        let is_struct = object.1.ty.element().is_some_and(|it| tree.records.primitive(it) == Some(Primitive::Thread));
        let place = match is_struct {
            true => self.primitive(request, object, "handle", None).map(|it| Some(self.part(&it, "handle")))?,
            false => (!entry.returns_handle).then(|| self.pointee(object)).transpose()?,
        };
        let into = self.temporary(
            place.as_ref().map(Place::ty).filter(|it| matches!(it, Type::Int(_))).cloned().unwrap_or(Type::U64),
        );
        let positions = entry
            .argument
            .into_iter()
            .flat_map(|first| (0..=entry.more_arguments).map(move |more| first.checked_add(more)));
        let arguments = positions.map(|position| Ok(request.at(position)?.0.clone())).collect::<Lowered<Vec<_>>>()?;
        let candidates = (0..=arguments.len()).flat_map(|count| self.facts.candidates(tree, count));
        let candidates = candidates.filter(|&routine| tree.routines[routine].body.is_some()).collect();
        let launch = |this: &mut Self, routine| this.launch(routine, arguments.clone(), &into);
        match term.routine() {
            Some(routine) => launch(self, routine)?,
            None => self.dispatch(start.clone().scalar()?, candidates, term, launch),
        }
        if let Ok(attributes) = request.at(entry.attributes)
            && self.minds_detaching()
        {
            self.only_if(self.truth(attributes.0.clone().scalar()?), |this| {
                let object = this.primitive(request, attributes, "kind", None)?;
                let kind = this.peek(&this.part(&object, "kind"))?;
                this.only_if(compare(BinaryOp::Ne, &kind, 0), |this| this.claim(request, into.read()));
                Ok(())
            });
        }
        match place {
            Some(place) if place.ty().is_pointer() => {
                self.store_unless_null(object, handle_as(into.read(), place.ty()))?
            }
            Some(place) => self.store(&place, Value::Scalar(into.read()), &|| tree.quote(object.1))?,
            None => {}
        }
        if is_struct {
            object.0.clone().scalar()
        } else {
            Ok(handle_as(into.read(), &if returned.is_scalar() { returned } else { Type::U64 }))
        }
    }

    pub(super) fn launch(&mut self, routine: RoutineId, arguments: Vec<Value>, into: &Place) -> Lowered<()> {
        if self.tree.profiles.assume(Convention::PrioritiesAreIgnored) {
            self.module.assume("Any task may preempt any other, whatever their priorities.".into());
        }
        let (function, mut arguments) = self.callable(routine, arguments, true)?;
        if self.facts.asks_for_self() {
            let started = self.own_state("threads", Type::U64);
            let next = plus(started.read(), 1);
            arguments.push(next.clone());
            self.graph
                .operate_and_store(Operation::Spawn { function, arguments, into: into.clone() }, vec![(started, next)]);
        } else {
            self.graph.operate(Operation::Spawn { function, arguments, into: into.clone() });
        }
        Ok(())
    }

    /// It only matters which threads are detached if some are joined.
    fn minds_detaching(&self) -> bool {
        self.facts.used.contains(&Meaning::JoinThread) && self.facts.detaches
    }

    /// A thread may be detached or joined just once.
    fn claim(&mut self, request: &Request, thread: Expr) -> Lowered<()> {
        let (detached, thread) = (self.own_state("detached", Type::U64), fold::cast(thread, &Type::U64));
        let is_main = compare(BinaryOp::Eq, &thread, MAIN_THREAD);
        self.graph.unsupported_if(fold::and(outside(&thread, 64), fold::not(is_main)), || {
            "so many threads that may be detached".into()
        });
        let bit = fold::binary(BinaryOp::Shl, Expr::constant(1, Type::U64), thread);
        self.graph.close();
        self.graph.make_atomic(Ordering::Relaxed);
        let is_detached = compare(BinaryOp::Ne, &fold::binary(BinaryOp::BitAnd, detached.read(), bit.clone()), 0);
        self.graph.fail_if(is_detached, BuiltIn::LockMisuse, || {
            format!("gives `{}` a thread that has been detached or joined", request.name)
        });
        self.graph.store([(detached.clone(), fold::binary(BinaryOp::BitOr, detached.read(), bit))]);
        Ok(())
    }

    pub(super) fn detach(&mut self, request: &Request) -> Lowered<Expr> {
        if self.minds_detaching() {
            self.claim(request, request.object()?.0.clone().scalar()?)?;
        }
        Ok(request.success())
    }

    pub(super) fn set_detached(&mut self, request: &Request) -> Lowered<Expr> {
        if self.minds_detaching() {
            let state = request.entry.value.map_or(Ok(number(0)), |it| request.scalar(Some(it)))?;
            let attributes = self.primitive(request, request.object()?, "kind", None)?;
            self.poke(&self.part(&attributes, "kind"), fold::cast(state, &BYTE))?;
        }
        Ok(request.success())
    }

    pub(super) fn join(&mut self, request: &Request) -> Lowered<Expr> {
        let (mut thread, mut wanted) = (request.object()?.0.clone().scalar()?, None);
        if thread.ty().is_pointer() {
            let object = self.primitive(request, request.object()?, "handle", None)?;
            thread = self.peek(&self.part(&object, "handle"))?;
        }
        self.graph.unsupported_if(fold::not(request.blocks()?), || format!("`{}` with a time limit", request.name));
        if !matches!(thread.ty(), Type::Int(_)) {
            return Err(Unsupported::because("a thread's handle that is not an integer"));
        }
        if self.facts.asks_for_self() {
            self.graph.unsupported_if(compare(BinaryOp::Eq, &thread, MAIN_THREAD), || "joining the main thread".into());
        }
        if self.minds_detaching() {
            self.claim(request, thread.clone())?;
        }
        if request.entry.result.is_some() && !self.truth(request.scalar(request.entry.result)?).is_false() {
            let result = request.at(request.entry.result)?;
            let ty = self.pointee(result)?.ty().clone();
            wanted = Some((result, self.temporary(ty)));
        }
        self.graph.operate(Operation::Join { thread, into: wanted.as_ref().map(|(_, into)| into.clone()) });
        wanted.map_or(Ok(()), |(result, into)| self.store_unless_null(result, into.read()))?;
        Ok(request.success())
    }

    pub(super) fn end_thread(&mut self, request: &Request) -> Lowered<Expr> {
        let (name, (value, term)) = (request.name, request.object()?);
        let is_unclear = !self.own.is_first_call
            && (self.facts.used.contains(&Meaning::PushCleanup) || !self.facts.key_destructors.is_empty());
        if self.own.handlers > 0 || self.own.is_ending || is_unclear {
            return Err(Unsupported::because(format!(
                "`{name}` where a cleanup handler or a key's destructor may be waiting or running"
            )));
        }
        match self.role {
            Role::Main => self.check_no_destructor(),
            // Its argument only says that the thread means itself.
            Role::Internal if request.entry.zero.is_some() => {}
            Role::Internal => {
                let given = self.module.types.scalar(&term.ty)?;
                let result = self.result_local(given.clone());
                if !result.ty().is_scalar() || (given.is_pointer() && !result.ty().is_pointer()) {
                    return Err(Unsupported::because(format!("`{name}` in a function that returns another type")));
                }
                self.deliver(Some(&result), value.clone())?;
            }
            _ => return Err(Unsupported::because(format!("`{name}` on a client's thread"))),
        }
        (0..self.frames.len()).rev().for_each(|frame| self.end_scopes(frame, 0));
        self.end_thread_locals();
        self.graph.leave(Exit::EndThread);
        Ok(request.success())
    }
}
