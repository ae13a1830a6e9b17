//! Mutexes, read-write locks, spinlocks and condition variables.
//!
//! A recursive mutex is taken once, and counts the further times in `depth`, which only its holder touches.

use super::{
    Lowered, Lowering,
    arithmetic::{compare, plus},
    primitives::{BYTE, is_always_recursive},
    request::{Argument, Request, number},
    value::Value,
};
use crate::{
    c::profile::{Meaning, MutexKind},
    spec::{BinaryOp, Choice, EffectKind, Expr, ExprKind, Operation, Place, Type, fold},
};

pub fn held(mutex: &Place) -> Expr {
    Expr::new(ExprKind::Held(mutex.clone()), Type::Bool)
}

impl Lowering<'_, '_> {
    fn lock_at(&mut self, request: &Request, argument: &Argument) -> Lowered<Place> {
        self.primitive(request, argument, "mutex", Some(Type::Mutex))
    }

    fn own_lock(&mut self, request: &Request) -> Lowered<Place> {
        match &request.entry.global {
            Some(name) => Ok(self.module.hidden(name, Type::Mutex, &self.graph.source)),
            None => self.lock_at(request, request.object()?),
        }
    }

    fn condition_variable(&mut self, request: &Request) -> Lowered<Place> {
        let object = self.primitive(request, request.object()?, "cond", Some(Type::Cond))?;
        Ok(self.part(&object, "cond"))
    }

    pub(super) fn plain_effect(&mut self, request: &Request) -> Lowered<Expr> {
        let effect = match request.entry.does {
            Meaning::DestroyLock => self.own_lock(request).map(|it| EffectKind::Destroy(self.part(&it, "mutex")))?,
            Meaning::InitialiseCondition => EffectKind::Initialise(self.condition_variable(request)?),
            Meaning::DestroyCondition => EffectKind::Destroy(self.condition_variable(request)?),
            Meaning::Signal => EffectKind::Signal(self.condition_variable(request)?),
            _ => EffectKind::Broadcast(self.condition_variable(request)?),
        };
        self.graph.effect(effect);
        Ok(request.success())
    }

    /// The kind of mutex that the `value` argument asks for.
    fn asked_kind(request: &Request) -> Lowered<Expr> {
        let (entry, mut kind) = (request.entry, Expr::constant(0, BYTE));
        for (values, named) in
            [(&entry.recursive, MutexKind::Recursive), (&entry.error_checking, MutexKind::ErrorChecking)]
        {
            for &value in values {
                let is_asked = compare(BinaryOp::Eq, &request.scalar(entry.value)?, value.into());
                kind = fold::select(is_asked, Expr::constant(named as i128, BYTE), kind);
            }
        }
        Ok(kind)
    }

    pub(super) fn set_mutex_kind(&mut self, request: &Request) -> Lowered<Expr> {
        let kind = Self::asked_kind(request)?;
        if self.module.types.has_mutex_kinds {
            let attributes = self.primitive(request, request.object()?, "kind", None)?;
            self.poke(&self.part(&attributes, "kind"), kind)?;
        } else {
            self.check_plain(request, &kind);
        }
        Ok(request.success())
    }

    fn check_plain(&mut self, request: &Request, kind: &Expr) {
        let what = || format!("`{}` with a kind of mutex that the program does not name", request.name);
        self.graph.unsupported_if(compare(BinaryOp::Ne, kind, 0), what);
    }

    pub(super) fn initialise_lock(&mut self, request: &Request) -> Lowered<Expr> {
        let (tree, lock, mut kind) = (self.tree, self.own_lock(request)?, Self::asked_kind(request)?);
        self.graph.effect(EffectKind::Initialise(self.part(&lock, "mutex")));
        let Some(cell) = self.module.types.cell(&lock, "kind") else {
            self.check_plain(request, &kind);
            return Ok(request.success());
        };
        if request.entry.attributes.is_some() {
            let argument = request.at(request.entry.attributes)?;
            kind = self.pick(self.truth(argument.0.clone().scalar()?), BYTE, |this, is_given| match is_given {
                true => {
                    let attributes = this.primitive(request, argument, "kind", None)?;
                    this.load(&this.part(&attributes, "kind"), true, &|| tree.quote(argument.1)).and_then(Value::scalar)
                }
                false => Ok(number(0)),
            })?;
        }
        self.poke(&cell, kind)?;
        self.poke(&self.part(&lock, "depth"), number(0)).map(|()| request.success())
    }

    fn kind_of(&mut self, lock: &Place) -> Lowered<Expr> {
        match is_always_recursive(lock.ty()) {
            true => Ok(Expr::constant(MutexKind::Recursive as i128, BYTE)),
            false => self.peek(&self.part(lock, "kind")),
        }
    }

    pub(super) fn lock(&mut self, request: &Request) -> Lowered<Expr> {
        let lock = self.own_lock(request)?;
        let mutex = self.part(&lock, "mutex");
        let Some(depth) = self.module.types.cell(&lock, "depth") else { return self.acquire(request, &mutex) };
        self.pick(held(&mutex), Type::I32, |this, is_held| {
            let kind = if is_held { this.kind_of(&lock)? } else { Expr::constant(0, BYTE) };
            let is = |named: MutexKind| compare(BinaryOp::Eq, &kind, named as i128);
            this.pick(is(MutexKind::Recursive), Type::I32, |this, is_recursive| {
                if is_recursive {
                    let times = this.peek(&depth)?;
                    this.graph
                        .unsupported_if(compare(BinaryOp::Eq, &times, -1), || "a mutex locked so many times".into());
                    return this.poke(&depth, plus(times, 1)).map(|()| request.success());
                }
                let is_refused = fold::and(Expr::bool(request.entry.misuse.is_some()), is(MutexKind::ErrorChecking));
                this.pick(is_refused, Type::I32, |this, is_refused| match request.entry.misuse {
                    Some(error) if is_refused => Ok(number(error)),
                    _ => this.acquire(request, &mutex),
                })
            })
        })
    }

    /// One that may time out is a try: it fails only while the mutex is held.
    pub(super) fn acquire(&mut self, request: &Request, mutex: &Place) -> Lowered<Expr> {
        let shared = matches!(request.entry.does, Meaning::ReadLock | Meaning::TryReadLock);
        let failed = self.pick(request.blocks()?, Type::Bool, |this, blocks| {
            let mutex = mutex.clone();
            if blocks {
                this.graph.operate(if shared { Operation::AcquireShared(mutex) } else { Operation::Acquire(mutex) });
                return Ok(Expr::bool(false));
            }
            let taken = this.temporary(Type::Bool);
            this.graph.operate(Operation::TryAcquire { shared, mutex, into: taken.clone() });
            Ok(fold::not(taken.read()))
        })?;
        self.outcome(request, failed)
    }

    pub(super) fn unlock(&mut self, request: &Request) -> Lowered<Expr> {
        let lock = self.own_lock(request)?;
        let mutex = self.part(&lock, "mutex");
        let release = |this: &mut Self| {
            this.graph.effect(EffectKind::Release(mutex.clone()));
            Ok(request.success())
        };
        let Some(depth) = self.module.types.cell(&lock, "depth") else { return release(self) };
        self.pick(held(&mutex), Type::I32, |this, is_held| match request.entry.misuse {
            _ if is_held => {
                let times = this.peek(&depth)?;
                this.pick(compare(BinaryOp::Ne, &times, 0), Type::I32, |this, is_nested| match is_nested {
                    true => this.poke(&depth, plus(times.clone(), -1)).map(|()| request.success()),
                    false => release(this),
                })
            }
            Some(error) => {
                let checks = compare(BinaryOp::Ne, &this.kind_of(&lock)?, 0);
                this.pick(checks, Type::I32, |this, checks| if checks { Ok(number(error)) } else { release(this) })
            }
            None => release(this),
        })
    }

    pub(super) fn wait(&mut self, request: &Request) -> Lowered<Expr> {
        let (cond, lock) =
            (self.condition_variable(request)?, self.lock_at(request, request.at(request.entry.mutex)?)?);
        let mutex = self.part(&lock, "mutex");
        if let Some(depth) = self.module.types.cell(&lock, "depth") {
            let is_nested = compare(BinaryOp::Ne, &self.peek(&depth)?, 0);
            self.graph.unsupported_if(is_nested, || "a wait with a mutex that is locked more than once".into());
        }
        let failed = self.pick(request.blocks()?, Type::Bool, |this, blocks| {
            this.graph.effect(EffectKind::Sleep { timed: !blocks, cond: cond.clone(), mutex: mutex.clone() });
            this.graph.operate(Operation::Acquire(mutex.clone()));
            Ok(if blocks { Expr::bool(false) } else { this.choose(Type::Bool, Choice::Failure(request.name.clone())) })
        })?;
        self.outcome(request, failed)
    }
}
