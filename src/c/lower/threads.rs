//! POSIX mutexes, condition variables and threads.

use super::{Lowered, Lowering, Unsupported, call::Site, pointer, value::Value};
use crate::{
    c::{
        known::{EAGAIN, EBUSY, Meaning},
        tree::Term,
    },
    spec::{Choice, EffectKind, Exit, Expr, Name, Operation, Place, Role, Type, fold},
};

impl Lowering<'_, '_> {
    /// Gives the error number that the call returns.
    pub(super) fn pthread_call(&mut self, name: &Name, meaning: Meaning, site: Site) -> Lowered<Expr> {
        let number = |value| Expr::constant(value, Type::I32);
        let values = self.operands(&Vec::from_iter(site.arguments))?;
        let arguments: Vec<_> = values.iter().cloned().zip(site.arguments).collect();
        let own_type = if name.starts_with("pthread_cond") { Type::Cond } else { Type::Mutex };
        let effect = match (meaning, arguments.as_slice()) {
            (Meaning::Lock, [mutex]) => {
                let mutex = self.sync_object(mutex, Type::Mutex)?;
                self.graph.operate(Operation::Acquire(mutex));
                return Ok(number(0));
            }
            (Meaning::TryLock, [mutex]) => {
                let (mutex, taken) = (self.sync_object(mutex, Type::Mutex)?, self.temporary(Type::Bool));
                self.graph.operate(Operation::TryAcquire { shared: false, mutex, into: taken.clone() });
                return Ok(fold::select(taken.read(), number(0), number(EBUSY)));
            }
            (Meaning::Wait, [cond, mutex]) => {
                let (cond, mutex) = (self.sync_object(cond, Type::Cond)?, self.sync_object(mutex, Type::Mutex)?);
                self.graph.effect(EffectKind::Sleep { timed: false, cond, mutex: mutex.clone() });
                self.graph.operate(Operation::Acquire(mutex));
                return Ok(number(0));
            }
            (Meaning::StartThread, [handle, (attributes, _), start, (argument, _)]) => {
                self.check_no_attributes(name, attributes)?;
                let fails = if self.module.is_library {
                    self.choose(Type::Bool, Choice::Failure(name.clone()))
                } else {
                    Expr::bool(false)
                };
                self.either(
                    fails.clone(),
                    |this, fails| if fails { Ok(()) } else { this.start_thread(handle, start, argument) },
                );
                return Ok(fold::select(fails, number(EAGAIN), number(0)));
            }
            (Meaning::JoinThread, [(thread, _), result]) => return self.join(thread, result).map(|()| number(0)),
            (Meaning::EndThread, [(result, _)]) => return self.end_thread(result).map(|()| number(0)),
            (Meaning::Initialise, [object, (attributes, _)]) => {
                self.check_no_attributes(name, attributes)?;
                EffectKind::Initialise(self.sync_object(object, own_type)?)
            }
            (Meaning::Unlock, [mutex]) => EffectKind::Release(self.sync_object(mutex, Type::Mutex)?),
            (Meaning::Destroy, [object]) => EffectKind::Destroy(self.sync_object(object, own_type)?),
            (Meaning::Signal, [cond]) => EffectKind::Signal(self.sync_object(cond, Type::Cond)?),
            (Meaning::Broadcast, [cond]) => EffectKind::Broadcast(self.sync_object(cond, Type::Cond)?),
            _ => return Err(Unsupported::because(format!("`{name}` with these arguments"))),
        };
        self.graph.effect(effect);
        Ok(number(0))
    }

    fn sync_object(&mut self, (address, term): &(Value, &Term), ty: Type) -> Lowered<Place> {
        let (tree, address) = (self.tree, address.clone().scalar()?);
        if pointer::uncast(&address).ty().element().is_some_and(|found| *found != ty && *found != Type::Void) {
            return Err(Unsupported::because(format!("{} as a mutex or a condition variable", tree.quote(term))));
        }
        let place = pointer::target(fold::cast(address, &ty.pointer_to()));
        self.check_access(&place, &|| tree.quote(term));
        Ok(place)
    }

    fn check_no_attributes(&mut self, name: &str, attributes: &Value) -> Lowered<()> {
        let has_some = self.truth(attributes.clone().scalar()?);
        self.graph.unsupported_if(has_some, || format!("`{name}` with attributes"));
        Ok(())
    }

    fn start_thread(
        &mut self,
        handle: &(Value, &Term),
        (start, term): &(Value, &Term),
        argument: &Value,
    ) -> Lowered<()> {
        let (tree, place) = (self.tree, self.pointee(handle)?);
        if !matches!(place.ty(), Type::Int(_)) {
            return Err(Unsupported::because("a `pthread_t` that is not an integer"));
        }
        let into = self.temporary(place.ty().clone());
        let candidates = [0, 1].into_iter().flat_map(|count| self.facts.candidates(tree, count));
        let candidates = candidates.filter(|&routine| tree.routines[routine].body.is_some()).collect();
        let spawn = |this: &mut Self, routine| {
            let (function, arguments) = this.callable(routine, vec![argument.clone()])?;
            this.graph.operate(Operation::Spawn { function, arguments, into: into.clone() });
            Ok(())
        };
        match term.routine() {
            Some(routine) => spawn(self, routine)?,
            None => self.dispatch(start.clone().scalar()?, candidates, term, spawn),
        }
        self.store(&place, Value::Scalar(into.read()), &|| tree.quote(handle.1))
    }

    fn join(&mut self, thread: &Value, result: &(Value, &Term)) -> Lowered<()> {
        let is_wanted = self.truth(result.0.clone().scalar()?);
        let into = (!is_wanted.is_false()).then(|| self.temporary(Type::Void.pointer_to()));
        self.graph.operate(Operation::Join { thread: thread.clone().scalar()?, into: into.clone() });
        into.map_or(Ok(()), |into| self.store_unless_null(result, into.read()))
    }

    fn end_thread(&mut self, value: &Value) -> Lowered<()> {
        match self.role {
            Role::Main => {}
            Role::Internal => {
                let result = self.result_local(Type::Void.pointer_to());
                if !result.ty().is_pointer() {
                    return Err(Unsupported::because("`pthread_exit` in a function that returns no pointer"));
                }
                self.deliver(Some(&result), value.clone())?;
            }
            _ => return Err(Unsupported::because("`pthread_exit` on a client's thread")),
        }
        (0..self.frames.len()).rev().for_each(|frame| self.end_scopes(frame, 0));
        self.graph.leave(Exit::EndThread);
        Ok(())
    }
}
