//! Starting, joining and ending threads.

use super::{
    Lowered, Lowering, Unsupported,
    request::{Argument, Request},
    value::Value,
};
use crate::spec::{Choice, Exit, Expr, Operation, Role, Type};

impl Lowering<'_, '_> {
    pub(super) fn start_thread(&mut self, request: &Request) -> Lowered<Expr> {
        let (handle, start) = (request.object()?, request.at(request.entry.start)?);
        let argument = request.entry.argument.map(|position| request.at(Some(position))).transpose()?;
        let fails = match self.module.is_library {
            true => self.choose(Type::Bool, Choice::Failure(request.name.clone())),
            false => Expr::bool(false),
        };
        self.either(fails.clone(), |this, fails| if fails { Ok(()) } else { this.spawn(handle, start, argument) });
        self.outcome(request, fails)
    }

    fn spawn(&mut self, handle: &Argument, (start, term): &Argument, argument: Option<&Argument>) -> Lowered<()> {
        let (tree, place) = (self.tree, self.pointee(handle)?);
        if !matches!(place.ty(), Type::Int(_)) {
            return Err(Unsupported::because("a thread's handle that is not an integer"));
        }
        let into = self.temporary(place.ty().clone());
        let candidates = [0, 1].into_iter().flat_map(|count| self.facts.candidates(tree, count));
        let candidates = candidates.filter(|&routine| tree.routines[routine].body.is_some()).collect();
        let spawn = |this: &mut Self, routine| {
            let (function, arguments) =
                this.callable(routine, Vec::from_iter(argument.map(|it| it.0.clone())), true)?;
            this.graph.operate(Operation::Spawn { function, arguments, into: into.clone() });
            Ok(())
        };
        match term.routine() {
            Some(routine) => spawn(self, routine)?,
            None => self.dispatch(start.clone().scalar()?, candidates, term, spawn),
        }
        self.store(&place, Value::Scalar(into.read()), &|| tree.quote(handle.1))
    }

    pub(super) fn join(&mut self, request: &Request) -> Lowered<Expr> {
        let (thread, mut wanted) = (request.object()?.0.clone().scalar()?, None);
        if !matches!(thread.ty(), Type::Int(_)) {
            return Err(Unsupported::because("a thread's handle that is not an integer"));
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
        match self.role {
            Role::Main => {}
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
