//! Calls of the program's own functions, and how a function starts and returns.

use super::{
    Lowered, Lowering, Unsupported,
    ambient::Rest,
    arithmetic::compare,
    pointer,
    request::{Argument, Request},
    scope::Frame,
    sections::Mark,
    value::{Value, shape},
};
use crate::{
    c::{
        ctype::{CType, Kind},
        interface::{self, Parameter, Signature},
        marks,
        profile::Convention,
        tree::{Body, RoutineId, Statement, StatementKind, Term, VariableId},
    },
    spec::{BinaryOp, BuiltIn, Exit, Expr, FunctionId, LocalKind, Operation, Place, Role, Type, fold},
};

/// A call in the C, with its arguments not yet evaluated.
#[derive(Clone, Copy)]
pub struct Site<'t> {
    pub term: &'t Term,
    pub arguments: &'t [Term],
    pub is_used: bool,
    /// What the result is cast to a pointer to.
    pub cast_to: Option<&'t CType>,
}

const NO_ARGUMENTS: &str = "`main` is run with no command-line arguments, so `argc` is 1.";

impl<'a> Lowering<'_, 'a> {
    /// Lowers the whole of one of the spec's functions.
    pub(super) fn outermost(&mut self, id: RoutineId, starts_thread: bool) -> Signature {
        let routine = &self.tree.routines[id];
        let Some(body) = &routine.body else { return Signature::default() };
        self.frames.push(Frame::default());
        self.repeats = body.jumps_back;
        let parameters: Vec<_> =
            (body.parameters.iter().enumerate()).map(|(at, &it)| self.parameter(it, at, body)).collect();
        if starts_thread {
            self.begin_thread();
        }
        let described =
            body.parameters.iter().zip(&parameters).map(|(&id, (_, local))| self.described(id, local, body));
        let signature = Signature {
            parameters: described.collect(),
            is_static: routine.is_static,
            header: routine.headers.first().cloned(),
            loops: Vec::new(),
        };
        if let Ok(ty) = self.module.types.object(&routine.result)
            && !self.module.types.holds(&ty, Type::is_sync)
            && (self.role == Role::Internal || !routine.result.is_float())
        {
            self.frame().result = Some(self.result_local(ty));
        }
        let is_constructed = Expr::bool(self.role != Role::Internal && self.facts.has_constructor);
        self.graph.unsupported_if(is_constructed, || "functions with the `constructor` attribute".into());
        if starts_thread && self.role != Role::Main {
            self.await_scheduler();
        }
        if starts_thread {
            self.start_thread_locals();
        }
        if self.role != Role::Internal {
            let outcome = self.start_static_threads();
            self.graph.settle(outcome);
        }
        self.frame().is_atomic = routine.is_atomic;
        if routine.is_atomic {
            self.graph.mark(Mark::Begin);
        }
        self.in_block(body.block, |this| {
            for (&variable, (value, local)) in body.parameters.iter().zip(parameters) {
                match local.filter(|_| this.facts.is_fixed(this.tree, variable) && !matches!(value, Value::Opaque(_))) {
                    Some(local) => this.bind(variable, local),
                    None => this.pass(variable, value),
                }
            }
            this.statements(&body.statements);
            this.graph.move_to(&body.end);
            if let Some(result) =
                this.frame().result.clone().filter(|it| this.role == Role::Main && it.ty().is_scalar())
            {
                this.graph.store([(result.clone(), Expr::constant(0, result.ty().clone()))]);
            }
            this.leave_function();
        });
        signature
    }

    fn described(&mut self, id: VariableId, local: &Option<Place>, body: &Body) -> Parameter {
        let variable = &self.tree.variables[id];
        let is_function_pointer = variable.ty.result().is_some();
        let declared = variable.ty.element().filter(|_| !is_function_pointer);
        let used_as = declared.filter(|it| it.kind == Kind::Void).and_then(|_| interface::used_as(body, id));
        Parameter {
            name: variable.name.clone().unwrap_or("unnamed".into()),
            local: local.as_ref().and_then(Place::local),
            pointee: used_as.or(declared).map(|pointee| self.module.types.lower(pointee)),
            points_to_const: declared.is_some_and(|pointee| pointee.is_const),
            is_function_pointer,
        }
    }

    /// The function's `result`, which is made if it has none.
    pub(super) fn result_local(&mut self, ty: Type) -> Place {
        let local = self.result.unwrap_or_else(|| self.local("result", ty, LocalKind::Result).0);
        self.result = Some(local);
        Place::new(crate::spec::Root::Local(local), self.locals[local].ty.clone())
    }

    /// The value that a parameter starts with, and the spec's parameter for it.
    fn parameter(&mut self, id: VariableId, position: usize, body: &Body) -> (Value, Option<Place>) {
        let variable = &self.tree.variables[id];
        let name = variable.name.as_deref().unwrap_or("unnamed");
        if self.role == Role::Main {
            let is_count = position == 0 && variable.ty.is_integer();
            if is_count && body.mentions(id) {
                self.module.assume(NO_ARGUMENTS.into());
            }
            let (ty, source) = (self.module.types.lower(&variable.ty), &variable.source);
            let given = match position {
                _ if is_count => Some(Value::Scalar(Expr::constant(1, ty))),
                1 if body.mentions(id) => self.module.program_arguments(&ty, source).map(Value::Scalar),
                _ => None,
            };
            return (
                given.unwrap_or(Value::Opaque(Unsupported::because(format!("`main`'s parameter `{name}`")))),
                None,
            );
        }
        let ty = match self.parameter_type(id) {
            Ok(ty) if self.role != Role::Internal && variable.ty.is_float() => return (self.unknown_real(ty), None),
            Ok(ty) => ty,
            Err(why) => return (Value::Opaque(why), None),
        };
        let (local, place) = self.local(name, ty, LocalKind::Parameter);
        self.stable.insert(local);
        (Value::of(&place, self), Some(place))
    }

    /// A parameter that has none is left out of the spec's function.
    fn parameter_type(&mut self, parameter: VariableId) -> Lowered<Type> {
        let types = &mut self.module.types;
        let ty = types.object(&self.tree.variables[parameter].ty)?;
        if types.holds(&ty, Type::is_sync) { Err(Unsupported::because("a mutex passed by value")) } else { Ok(ty) }
    }

    /// Gives a parameter its argument.
    fn pass(&mut self, parameter: VariableId, argument: Value) {
        let ty = &self.tree.variables[parameter].ty;
        let outcome = match argument {
            // Whatever uses it, or assigns to it, is where the run stops.
            Value::Opaque(_) => return self.forward(parameter, argument),
            Value::Scalar(value) => (self.module.types.scalar(ty).and_then(|ty| self.convert(value, &ty)))
                .and_then(|value| self.initialise(parameter, Value::Scalar(value))),
            _ => self.initialise(parameter, argument),
        };
        self.graph.settle(outcome);
    }

    pub(super) fn return_with(&mut self, value: Option<&Term>) -> Lowered<()> {
        if let Some(value) = value {
            let result = self.frame().result.clone();
            if self.frames.len() == 1 && result.is_none() && !value.ty.is_void() && !value.ty.is_float() {
                return Err(self.module.types.why_not(&value.ty));
            }
            let value = self.evaluate(value, result.is_some())?;
            self.deliver(result.as_ref(), value)?;
        }
        self.leave_function();
        Ok(())
    }

    fn leave_function(&mut self) {
        self.run_deferred(0, 0);
        let exit = self.frame().exit;
        if exit.is_none() && self.role == Role::Main && !self.tree.profiles.assume(Convention::ThreadsOutliveMain) {
            // What `main` points to stays, so that it is no leak, and other threads may still use it.
            self.check_no_destructor();
        } else {
            self.end_scopes(self.frames.len() - 1, 0);
        }
        if exit.is_none() && self.role != Role::Main {
            self.end_thread_locals();
        }
        if self.frame().is_atomic {
            self.graph.mark(Mark::End);
        }
        let leaves_threads = self.role == Role::Main && self.tree.profiles.assume(Convention::ThreadsOutliveMain);
        self.graph.leave(exit.map_or(if leaves_threads { Exit::EndThread } else { Exit::Return }, Exit::Goto));
    }

    pub(super) fn check_no_destructor(&mut self) {
        self.graph.unsupported_if(Expr::bool(self.facts.has_destructor), || {
            "functions with the `destructor` attribute".into()
        });
    }

    pub(super) fn call(
        &mut self,
        term: &Term,
        callee: &Term,
        arguments: &[Term],
        is_used: bool,
        cast_to: Option<&CType>,
    ) -> Lowered<Value> {
        let site = Site { term, arguments, is_used: is_used && term.ty.kind != Kind::Void, cast_to };
        if self.frames.is_empty() {
            return Err(Unsupported::because("a call in a static's initialiser"));
        }
        if let Some(routine) = callee.routine() {
            let (name, entry) = (&self.tree.routines[routine].name, self.tree.routines[routine].entry.as_ref());
            let values = match entry {
                Some(entry) => self.request(name, entry, site)?.arguments,
                None => self.operands(&Vec::from_iter(arguments))?.into_iter().zip(arguments).collect(),
            };
            return self.call_with(routine, values, site);
        }
        let mut values = self.operands(&Vec::from_iter(std::iter::once(callee).chain(arguments)))?;
        let (address, result) = (values.remove(0).scalar()?, self.result_holder(&term.ty, site.is_used)?);
        self.dispatch(address, self.facts.candidates(self.tree, arguments.len()), callee, |this, routine| {
            let value = this.call_with(routine, values.iter().cloned().zip(arguments).collect(), site)?;
            this.deliver(result.as_ref(), value)
        });
        Ok(result.map_or(Value::Void, |result| Value::of(&result, self)))
    }

    pub(super) fn call_with<'t>(
        &mut self,
        id: RoutineId,
        arguments: Vec<Argument<'t>>,
        site: Site<'t>,
    ) -> Lowered<Value> {
        let routine = &self.tree.routines[id];
        // A rule about a failure must see it even if the C ignores it.
        let needs_result = routine.marks_result == Some(true) && site.term.ty.kind != Kind::Void;
        let site = Site { is_used: site.is_used || needs_result, ..site };
        if routine.marks_result.is_some() {
            let passed = arguments.iter().map(|(value, _)| value.clone().scalar().unwrap_or(Expr::unset(Type::Bool)));
            let marks = passed.map(|value| (marks::Mark::Argument, value));
            self.mark_call(&routine.name, marks.chain([(marks::Mark::Call, Expr::bool(true))]).collect());
        }
        let value = match &routine.entry {
            Some(entry) => self.checked_call(id, &Request { name: &routine.name, entry, site, arguments }),
            None => self.own_call(id, arguments.into_iter().map(|(value, _)| value).collect(), site),
        }?;
        if let (true, Value::Scalar(result)) = (needs_result, &value) {
            self.mark_call(&routine.name, vec![(marks::Mark::Result, result.clone())]);
        }
        Ok(value)
    }

    fn mark_call(&mut self, callee: &str, marks: Vec<(marks::Mark, Expr)>) {
        let store = |(mark, value): (marks::Mark, Expr)| {
            (self.local(&mark.name(callee), value.ty().clone(), LocalKind::Temporary).1, value)
        };
        let stores: Vec<_> = marks.into_iter().map(store).collect();
        self.graph.store(stores);
    }

    fn checked_call(&mut self, id: RoutineId, request: &Request) -> Lowered<Value> {
        if request.entry.zero.is_some() {
            let is_given = self.truth(request.scalar(request.entry.zero)?);
            self.graph.unsupported_if(is_given, || format!("`{}` with these arguments", request.name));
        }
        self.library_call(id, request)
    }

    /// Lowers `act` for each function that the pointer may be the address of.
    pub(super) fn dispatch(
        &mut self,
        address: Expr,
        candidates: Vec<RoutineId>,
        term: &Term,
        mut act: impl FnMut(&mut Self, RoutineId) -> Lowered<()>,
    ) {
        let (tree, end) = (self.tree, self.graph.new_step());
        let message = || format!("{} is called while it is null", tree.quote(term));
        self.graph.fail_if(compare(BinaryOp::Eq, &address, 0), BuiltIn::Memory, message);
        let mut starts = Vec::new();
        for routine in candidates {
            let is_this =
                fold::binary(BinaryOp::Eq, address.clone(), fold::cast(pointer::to_routine(routine), address.ty()));
            if !is_this.is_false() {
                let start = self.graph.new_step();
                self.graph.leave_if(is_this, Exit::Goto(start));
                starts.push((start, routine));
            }
        }
        self.graph.unsupported_if(Expr::bool(true), || format!("the function that {} points to", tree.quote(term)));
        for (start, routine) in starts {
            self.graph.resume(start);
            let outcome = act(self, routine);
            self.graph.settle(outcome);
            self.graph.leave(Exit::Goto(end));
        }
        self.graph.resume(end);
    }

    fn own_call(&mut self, id: RoutineId, arguments: Vec<Value>, site: Site) -> Lowered<Value> {
        let routine = &self.tree.routines[id];
        let body = self.body_of(id, arguments.len())?;
        let value = if self.facts.routines[id].is_inlined {
            self.inline(id, body, arguments, site)?
        } else {
            let (function, arguments) = self.callable(id, arguments, false)?;
            let into = self.result_holder(&routine.result, site.is_used)?;
            self.graph.operate(Operation::Call { function, arguments, into: into.clone() });
            self.forget_errno_after(id);
            into.map_or(Value::Void, |into| Value::of(&into, self))
        };
        let Value::Scalar(mut value) = value else { return Ok(value) };
        if !body.statements.last().is_some_and(|last| matches!(last.kind, StatementKind::Return(Some(_))))
            || !self.facts.routines[id].returns_only_at_end
        {
            if self.tree.profiles.assume(Convention::UnsetValuesAreArbitrary) {
                let copy = self.temporary(value.ty().clone());
                self.graph.store([(copy.clone(), std::mem::replace(&mut value, copy.read()))]);
                self.define(&copy);
            } else {
                self.check_set(value.clone(), || {
                    format!("`{}` returns no value, but its result is used", routine.name)
                });
            }
        }
        let ty = self.module.types.scalar(&site.term.ty)?;
        self.convert(value, &ty).map(Value::Scalar)
    }

    pub(super) fn body_of(&self, id: RoutineId, arguments: usize) -> Lowered<&'a Body> {
        let routine = &self.tree.routines[id];
        match &routine.body {
            Some(body) if body.parameters.len() <= arguments => Ok(body),
            Some(_) => Err(Unsupported::because(format!("a call of `{}` with too few arguments", routine.name))),
            None => {
                Err(Unsupported::because(format!("a call of `{}`, which has no body, through a pointer", routine.name)))
            }
        }
    }

    /// The spec's function, and a value for each cell of its parameters.
    pub(super) fn callable(
        &mut self,
        id: RoutineId,
        arguments: Vec<Value>,
        starts_thread: bool,
    ) -> Lowered<(FunctionId, Vec<Expr>)> {
        let (body, mut cells) = (self.body_of(id, arguments.len())?, Vec::new());
        arguments.iter().skip(body.parameters.len()).filter(|_| body.is_variadic).for_each(|it| self.check_unread(it));
        for (&parameter, argument) in body.parameters.iter().zip(arguments) {
            if let Ok(ty) = self.parameter_type(parameter) {
                cells.extend(self.cell_stores(&shape(ty), argument)?.into_iter().map(|(_, cell)| cell));
            }
        }
        // Code that is dropped must not leave a function behind.
        if !self.graph.is_reached() {
            return Err(Unsupported::because("code that it took to be unreachable"));
        }
        Ok((self.module.internal(id, starts_thread), cells))
    }

    fn inline(&mut self, id: RoutineId, body: &Body, mut arguments: Vec<Value>, site: Site) -> Lowered<Value> {
        let (routine, is_used) = (&self.tree.routines[id], site.is_used);
        let wanted = routine.result.element().filter(|it| it.is_void()).and_then(|_| self.wanted_by(site));
        let rest = body
            .is_variadic
            .then(|| Rest::new(arguments.split_off(body.parameters.len()).iter().map(|it| self.freeze(it)).collect()));
        if routine.is_atomic {
            self.graph.mark(Mark::Begin);
        }
        // A value that is returned in only one place need not go through a temporary, so a pointer keeps its target.
        let tail = body.statements.split_last().filter(|_| self.facts.routines[id].returns_only_at_end);
        let result = self.result_holder(&routine.result, is_used && tail.is_none())?;
        if let Some(result) = result.as_ref().filter(|_| self.repeats) {
            self.unset(self.scalars(result));
        }
        let (source, repeated, exit) = (self.graph.source.clone(), self.repeats, self.graph.new_step());
        self.repeats |= body.jumps_back;
        self.frames.push(Frame::returning(exit, result.clone()));
        (self.frame().wanted, self.frame().rest) = (wanted, rest);
        let value = self.value_of_block(body.block, |this| {
            body.parameters.iter().zip(arguments).for_each(|(&parameter, argument)| this.pass(parameter, argument));
            this.statements(tail.map_or(&body.statements, |(_, before)| before));
            match tail {
                Some((last @ Statement { kind: StatementKind::Return(Some(value)), .. }, _)) => {
                    this.move_to(last);
                    this.evaluate(value, is_used).map(|value| if is_used { value } else { Value::Void })
                }
                _ => Ok(Value::Void),
            }
        });
        self.frames.pop();
        self.graph.enter(exit);
        if routine.is_atomic {
            self.graph.mark(Mark::End);
        }
        self.graph.move_to(&source);
        self.repeats = repeated;
        result.map_or(value, |result| Ok(Value::of(&result, self)))
    }
}
