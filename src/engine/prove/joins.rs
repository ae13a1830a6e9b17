//! Threads that are joined, and what is known once they have ended.
//!
//! Only the first thread's joins are followed: those of `main`, an initialiser and a destructor.

use std::collections::BTreeMap;

use super::{induction::Prover, setting::ghost};
use crate::{
    analysis::sharing::Sharing,
    engine::symbolic::{
        Path,
        evaluate::Frame,
        memory::{Aspect, Key, Owner},
        term::{FALSE, OFFSET, POINTER, TRUE, Term},
    },
    evidence::Target,
    model::{Action, Model},
    spec::{BinaryOp, BuiltIn, Exit, Expr, FunctionId, Operation, Place, Role, Spec, Type, c_name},
};

/// Ghost flags, where the code has threads of its own.
#[derive(Clone, Default)]
pub struct Endings {
    /// That some thread which was started with this function has ended.
    ended: BTreeMap<FunctionId, Place>,
    /// That the destructor has started, so that no client is in a call or will make one.
    closing: Option<Place>,
}

impl Endings {
    pub fn declare(model: &mut Model, sharing: &Sharing) -> Self {
        let raise = |flag: &Place| Action::Assign(flag.clone(), Expr::bool(true));
        let mut endings = Self::default();
        let is_joined = joining(&model.spec).next().is_some();
        for &id in sharing.threads.started.keys().filter(|id| is_joined && !sharing.threads.called.contains(id)) {
            let (name, source) = (&model.spec.functions[id].name, model.spec.functions[id].source.clone());
            let name = format!("ended_{}", c_name(name));
            let flag = ghost(&mut model.spec, &name, Type::Bool, &source);
            for (case, _) in model.spec.cases_of(id).filter(|(_, it)| matches!(it.exit, Exit::Return | Exit::EndThread))
            {
                model.monitors.entry(case).or_default().after.push(raise(&flag));
            }
            endings.ended.insert(id, flag);
        }
        for id in model.spec.with_role(Role::Destructor).collect::<Vec<_>>() {
            let source = model.spec.functions[id].source.clone();
            let flag = endings.closing.get_or_insert_with(|| ghost(&mut model.spec, "closing", Type::Bool, &source));
            model.on_call.entry(id).or_default().push(raise(flag));
        }
        endings
    }

    pub fn tests(&self) -> impl Iterator<Item = Expr> {
        self.ended.values().chain(&self.closing).map(Place::read)
    }
}

/// The functions that join.
pub fn joining(spec: &Spec) -> impl Iterator<Item = FunctionId> {
    let joins = |id: &FunctionId| {
        spec.functions[*id].steps.values().any(|it| matches!(it.operation, Some(Operation::Join { .. })))
    };
    spec.functions.keys().filter(joins)
}

/// Whether no other thread joins any.
pub fn only_first_joins(spec: &Spec, sharing: &Sharing) -> bool {
    joining(spec)
        .all(|id| !matches!(spec.functions[id].role, Role::Api | Role::Internal) && !sharing.threads.is_invoked(id))
}

fn is_joinable(thread: Frame) -> Key {
    Key { owner: Owner::Thread(thread.thread), leaf: 0, aspect: Aspect::Value }
}

impl Prover<'_> {
    /// As a client's call starts. A handler may run at any time.
    pub(super) fn assume_open(&self, frame: Frame, path: &mut Path) {
        if let Some(closing) =
            self.strategy.endings.closing.as_ref().filter(|_| self.function(frame).priority.is_none())
        {
            path.assume(&self.scope(frame, path).value(&closing.read()).not());
        }
    }

    pub(super) fn new_handle(&mut self, thread: Frame, path: &mut Path) -> Term {
        let handle = Term::fresh(OFFSET).cast(OFFSET, POINTER);
        path.assume(&handle.equals(POINTER, 0).not());
        for (other, theirs) in &self.strategy.handles {
            let is_running = self.memory.read(&path.state, is_joinable(*other), &FALSE);
            path.assume(&is_running.and(&handle.binary(BinaryOp::Eq, POINTER, theirs)).not());
        }
        self.memory.write(&mut path.state, is_joinable(thread), &TRUE, &FALSE, &TRUE);
        self.strategy.handles.push((thread, handle.clone()));
        handle
    }

    /// A handle that is not known to be a running thread's may be misused, but the run goes on.
    pub(super) fn await_thread(&mut self, handle: &Term, path: &mut Path) {
        let mut is_known = FALSE;
        for (thread, theirs) in
            self.strategy.handles.iter().filter(|_| only_first_joins(&self.model.spec, self.sharing))
        {
            let key = is_joinable(*thread);
            let is_it = self.memory.read(&path.state, key, &FALSE).and(&handle.binary(BinaryOp::Eq, POINTER, theirs));
            if let Some(ended) = self.strategy.endings.ended.get(&self.function_id(*thread)) {
                path.assume(&is_it.not().or(&self.scope(*thread, path).value(&ended.read())));
            }
            self.memory.write(&mut path.state, key, &is_it, &FALSE, &FALSE);
            is_known = is_known.or(&is_it);
        }
        self.reach(Target::BuiltIn(BuiltIn::LockMisuse), path, &is_known.not());
    }
}
