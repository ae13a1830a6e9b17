//! What a function has besides its parameters: thread-local variables, `errno`, and variable arguments.
//!
//! A thread-local variable is a local of the function that its thread starts with, so only inlined calls reach it.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, plus},
    pointer,
    primitives::BYTE,
    request::{Argument, number},
    value::Value,
};
use crate::{
    c::{
        profile::Meaning,
        tree::{RoutineId, Storage, Term, TermKind, VariableId},
    },
    spec::{BinaryOp, Exit, Expr, LocalKind, Place, Role, Type},
};

/// The arguments of an inlined call that follow its parameters.
#[derive(Default)]
pub struct Rest {
    pub values: Vec<Value>,
    /// The one list that has been started, and the position of its next argument.
    list: Option<(Expr, Place)>,
    has_several_lists: bool,
}

impl Rest {
    pub fn new(values: Vec<Value>) -> Self {
        Self { values, ..Self::default() }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn start_thread_locals(&mut self) {
        self.start_specifics();
        for (id, variable) in &self.tree.variables {
            let Storage::ThreadLocal(initialiser) = &variable.storage else { continue };
            let zero = Term::new(TermKind::Zero, variable.ty.clone());
            let outcome = self.new_variable(id).and_then(|place| {
                self.make_box(id);
                let value = self.initial_value(&variable.ty, initialiser.as_ref().unwrap_or(&zero))?;
                self.store(&place, value, &|| "a variable".into())
            });
            if let Err(why) = outcome {
                self.forward(id, Value::Opaque(why));
            }
            self.thread_locals.push(id);
        }
    }

    pub(super) fn thread_local(&mut self, id: VariableId) -> Lowered<Place> {
        let (variable, is_errno) = (&self.tree.variables[id], self.tree.errno == Some(id));
        let name = variable.name.as_deref().unwrap_or_default();
        match self.frames.first().and_then(|frame| frame.place_of(id)) {
            _ if is_errno && self.facts.address_taken.contains(&id) => {
                Err(Unsupported::because("the address of `errno`"))
            }
            Some(place) => place,
            None if self.role == Role::Internal => {
                Err(Unsupported::because(format!("the thread-local `{name}` in a recursive or large function")))
            }
            None if is_errno => {
                let ty = self.module.types.scalar(&variable.ty)?;
                let (_, place) = self.local(name, ty, LocalKind::Output);
                self.frames[0].bind(id, place.clone());
                Ok(place)
            }
            None => {
                // A block that only such a variable points to would seem to leak.
                let ty = self.module.types.object(&variable.ty)?;
                let holds = |test| self.module.types.holds(&ty, test);
                if self.facts.address_taken.contains(&id)
                    || holds(Type::is_sync)
                    || (holds(Type::is_pointer) && self.facts.uses_heap)
                {
                    return Err(Unsupported::because(format!(
                        "a client's thread-local `{name}`, which is or has a pointer"
                    )));
                }
                let (local, place) = self.local(name, ty, LocalKind::Variable);
                self.own.inherited.insert(local);
                self.frames[0].bind(id, place.clone());
                Ok(place)
            }
        }
    }

    /// An `errno` that is unset may be anything.
    pub(super) fn is_errno(&self, place: &Place) -> bool {
        let errno = self.tree.errno.and_then(|errno| self.frames.first()?.place_of(errno));
        errno.is_some_and(|errno| errno.as_ref() == Ok(place))
    }

    pub(super) fn set_errno_if(&mut self, failed: Expr, error: Option<i32>) {
        let (Some(errno), Some(error), false) = (self.tree.errno, error, failed.is_false()) else { return };
        self.either(failed, |this, failed| {
            match failed.then(|| this.thread_local(errno)) {
                Some(Ok(errno)) => this.store(&errno, Value::Scalar(number(error)), &|| "`errno`".into())?,
                Some(Err(why)) if this.facts.reads_errno => return Err(why),
                _ => {}
            }
            Ok(())
        });
    }

    /// After a call that may have set it to anything.
    pub(super) fn forget_errno(&mut self) {
        if let Some(Ok(errno)) = self.tree.errno.filter(|_| self.facts.reads_errno).map(|it| self.thread_local(it)) {
            self.unset(vec![errno]);
        }
    }

    /// After a call that is not inlined, which cannot reach `errno` itself.
    pub(super) fn forget_errno_after(&mut self, callee: RoutineId) {
        let may_set = |it: &RoutineId| self.tree.routines[*it].meaning().is_some_and(Meaning::may_set_any_errno);
        if self.facts.reads_errno && self.facts.reached_from(callee).iter().any(may_set) {
            self.forget_errno();
        }
    }

    /// `va_start`, or `va_copy`.
    pub(super) fn start_arguments(&mut self, (list, term): &Argument, is_copy: bool) -> Lowered<Expr> {
        let (tree, address) = (self.tree, list.clone().scalar()?);
        let place = pointer::target(address.clone());
        self.store(&place, self.zeroes(&place), &|| tree.quote(term))?;
        let fresh = self.temporary(BYTE);
        if let Some(rest) = self.frames.iter_mut().rev().find_map(|frame| frame.rest.as_mut()) {
            let (started, next) = rest.list.get_or_insert((address.clone(), fresh)).clone();
            rest.has_several_lists |= is_copy || started != address;
            self.graph.store([(next, Expr::constant(0, BYTE))]);
        }
        Ok(number(0))
    }

    /// `va_arg`
    pub(super) fn next_argument(&mut self, term: &Term) -> Lowered<Value> {
        let mut calls = self.frames.iter().filter_map(|frame| frame.rest.as_ref());
        let (values, next) = match (calls.next(), calls.next()) {
            (Some(Rest { values, list: Some((_, next)), has_several_lists: false }), None) => {
                (values.clone(), next.clone())
            }
            _ => return Err(Unsupported::because("`va_arg` on other than the one list of an inlined call")),
        };
        let (ty, end) = (self.module.types.object(&term.ty)?, self.graph.new_step());
        let result = self.holder(ty.clone())?;
        for (position, value) in (0..u8::MAX.into()).zip(values) {
            let fits = match &value {
                Value::Scalar(value) => value.ty().aliases(&ty),
                _ => !ty.is_scalar(),
            };
            self.either(compare(BinaryOp::Eq, &next.read(), position), |this, is_this| {
                if is_this && fits {
                    this.deliver(Some(&result), value.clone())?;
                    this.graph.store([(next.clone(), plus(next.read(), 1))]);
                    this.graph.leave(Exit::Goto(end));
                }
                Ok(())
            });
        }
        self.graph.unsupported_if(Expr::bool(true), || "`va_arg` with no argument of that type left".into());
        self.graph.resume(end);
        Ok(Value::of(&result, self))
    }
}
