//! Semaphores, barriers, once, and an RTOS's handles: integer cells that atomic steps update.
//!
//! A semaphore or a barrier whose `limit` is 0 or unset is not initialised.

use super::{
    Lowered, Lowering,
    arithmetic::{compare, plus},
    call::Site,
    request::{Request, number},
};
use crate::{
    c::profile::Meaning,
    spec::{BinaryOp, BuiltIn, EffectKind, Expr, Lifetime, Ordering, Place, Type, fold},
};

const RUNNING: i128 = 1;
const DONE: i128 = 2;

impl Lowering<'_, '_> {
    fn counter(&mut self, request: &Request, cell: &str) -> Lowered<[Place; 2]> {
        let object = self.primitive(request, request.object()?, cell, None)?;
        Ok([self.part(&object, "limit"), self.part(&object, cell)])
    }

    /// Opens an atomic step on a counter that must be initialised, which first waits for the condition.
    pub(super) fn use_counter(&mut self, request: &Request, limit: &Place, awaited: Option<Expr>) -> Lowered<()> {
        let (tree, term, is_unusable) = (self.tree, request.object()?.1, compare(BinaryOp::Eq, &limit.read(), 0));
        if let Some(condition) = awaited {
            self.graph.wait_until(fold::or(condition, is_unusable.clone()));
            self.check_access(limit, &|| tree.quote(term));
        }
        self.graph.make_atomic(Ordering::SeqCst);
        self.graph.fail_if(is_unusable, BuiltIn::LockMisuse, || {
            format!("uses {}, which was never initialised or was destroyed", tree.quote(term))
        });
        Ok(())
    }

    /// The count and the limit that a semaphore or a barrier starts with, and whether they are out of range.
    fn starting_values(request: &Request, most: i32) -> Lowered<[Expr; 3]> {
        let given = |position: Option<_>, otherwise| match position {
            Some(_) => request.scalar(position).map(|value| fold::cast(value, &Type::I64)),
            None => Ok(fold::cast(number(otherwise), &Type::I64)),
        };
        let (count, limit) = (given(request.entry.value, 0)?, given(request.entry.limit, most)?);
        let limit = fold::select(
            compare(BinaryOp::Gt, &limit, i32::MAX.into()),
            fold::cast(number(i32::MAX), &Type::I64),
            limit,
        );
        let is_over = fold::binary(BinaryOp::Gt, count.clone(), limit.clone());
        let are_wrong = fold::any([compare(BinaryOp::Le, &limit, 0), compare(BinaryOp::Lt, &count, 0), is_over]);
        Ok([fold::cast(count, &Type::I32), fold::cast(limit, &Type::I32), are_wrong])
    }

    pub(super) fn initialise_counter(&mut self, request: &Request) -> Lowered<Expr> {
        let cell = if request.entry.does == Meaning::InitialiseBarrier { "arrived" } else { "count" };
        let [count, limit, are_wrong] = Self::starting_values(request, i32::MAX)?;
        if request.entry.failure.is_none() {
            self.graph.unsupported_if(are_wrong.clone(), || format!("`{}` with a count out of range", request.name));
        }
        self.either(are_wrong.clone(), |this, are_wrong| {
            if !are_wrong {
                let object = this.primitive(request, request.object()?, cell, None)?;
                let size = this.module.types.cell(&object, "size").zip(request.scalar(request.entry.size).ok());
                let zeroed = ["round", "leaving", "first", "last"]
                    .map(|name| this.module.types.cell(&object, name).map(|it| (it, number(0))));
                let cells = [(this.part(&object, cell), count.clone()), (this.part(&object, "limit"), limit.clone())];
                this.graph.make_atomic(Ordering::SeqCst);
                this.graph.store(cells.into_iter().chain(size).chain(zeroed.into_iter().flatten()));
            }
            Ok(())
        });
        self.outcome(request, are_wrong)
    }

    pub(super) fn destroy_counter(&mut self, request: &Request) -> Lowered<Expr> {
        let object = self.primitive(request, request.object()?, "limit", None)?;
        let (limit, leaving) = (self.part(&object, "limit"), self.module.types.cell(&object, "leaving"));
        // The first thread through a barrier may destroy it, so the others must get out first.
        self.use_counter(request, &limit, leaving.map(|leaving| compare(BinaryOp::Eq, &leaving.read(), 0)))?;
        self.graph.store([(limit, number(0))]);
        Ok(request.success())
    }

    pub(super) fn take(&mut self, request: &Request) -> Lowered<Expr> {
        let failed = self.pick(request.blocks()?, Type::Bool, |this, blocks| {
            let [limit, count] = this.counter(request, "count")?;
            let is_ready = compare(BinaryOp::Gt, &count.read(), 0);
            this.use_counter(request, &limit, blocks.then(|| is_ready.clone()))?;
            let taken = [(count.clone(), plus(count.read(), -1))];
            if blocks {
                this.graph.store(taken);
                return Ok(Expr::bool(false));
            }
            Ok(fold::not(this.store_if(is_ready, taken.into(), Vec::new())))
        })?;
        self.outcome(request, failed)
    }

    pub(super) fn give(&mut self, request: &Request) -> Lowered<Expr> {
        let [limit, count] = self.counter(request, "count")?;
        self.use_counter(request, &limit, None)?;
        let has_room = fold::binary(BinaryOp::Lt, count.read(), limit.read());
        let given = self.store_if(has_room, vec![(count.clone(), plus(count.read(), 1))], Vec::new());
        self.outcome(request, fold::not(given))
    }

    pub(super) fn count(&mut self, request: &Request) -> Lowered<Expr> {
        let ([limit, count], copy) = (self.counter(request, "count")?, self.temporary(Type::I32));
        if request.entry.handle {
            let is_mutex = compare(BinaryOp::Eq, &self.peek(&limit)?, 0);
            self.graph.unsupported_if(is_mutex, || format!("`{}` of a mutex", request.name));
        }
        self.use_counter(request, &limit, None)?;
        let room = fold::binary(BinaryOp::Sub, limit.read(), count.read());
        self.graph.store([(copy.clone(), if request.entry.does == Meaning::Room { room } else { count.read() })]);
        match request.entry.result {
            None => Ok(copy.read()),
            result => self.store_unless_null(request.at(result)?, copy.read()).map(|()| request.success()),
        }
    }

    pub(super) fn arrive(&mut self, request: &Request) -> Lowered<Expr> {
        let barrier = self.primitive(request, request.object()?, "round", None)?;
        let [limit, arrived, round, leaving] =
            ["limit", "arrived", "round", "leaving"].map(|cell| self.part(&barrier, cell));
        self.use_counter(request, &limit, None)?;
        let (joined, more) = (self.temporary(Type::I32), plus(arrived.read(), 1));
        let is_last = self.store_if(
            fold::binary(BinaryOp::Eq, more.clone(), limit.read()),
            vec![
                (arrived.clone(), number(0)),
                (round.clone(), plus(round.read(), 1)),
                (leaving.clone(), fold::binary(BinaryOp::Add, leaving.read(), arrived.read())),
            ],
            vec![(arrived, more), (joined.clone(), round.read())],
        );
        self.pick(is_last, Type::I32, |this, is_last| {
            if is_last {
                return Ok(request.entry.last.map_or(request.success(), number));
            }
            this.use_counter(request, &limit, Some(fold::binary(BinaryOp::Ne, round.read(), joined.read())))?;
            this.graph.store([(leaving.clone(), plus(leaving.read(), -1))]);
            Ok(request.success())
        })
    }

    pub(super) fn once(&mut self, request: &Request) -> Lowered<Expr> {
        let (tree, [_, state], start) = (self.tree, self.counter(request, "state")?, request.at(request.entry.start)?);
        let constant = |value| Expr::constant(value, state.ty().clone());
        self.graph.wait_until(compare(BinaryOp::Ne, &state.read(), RUNNING));
        let object = request.object()?.1;
        self.check_atomic_is_set(&state, &|| tree.quote(object));
        let is_first = compare(BinaryOp::Eq, &state.read(), 0);
        let is_first = self.store_if(is_first, vec![(state.clone(), constant(RUNNING))], Vec::new());
        let site = Site { arguments: &[], is_used: false, ..request.site };
        self.either(is_first, |this, is_first| {
            if is_first {
                this.dispatch(
                    start.0.clone().scalar()?,
                    start.1.routine().map_or_else(|| this.facts.candidates(tree, 0), |it| vec![it]),
                    start.1,
                    |this, routine| this.call_with(routine, Vec::new(), site).map(drop),
                );
                this.graph.make_atomic(Ordering::SeqCst);
                this.graph.store([(state.clone(), constant(DONE))]);
            }
            Ok(())
        });
        Ok(request.success())
    }

    pub(super) fn create(&mut self, request: &Request) -> Lowered<Expr> {
        let ([count, limit, are_wrong], ty) = (Self::starting_values(request, 1)?, self.module.types.handle());
        self.graph.unsupported_if(are_wrong, || format!("`{}` with a count out of range", request.name));
        // One that is given its memory cannot fail.
        let may_fail = !request.arguments.iter().any(|(_, term)| term.ty.is_pointer());
        self.allocated(request.name, request.entry, may_fail, &ty, |this, block| {
            this.make_block(block, &ty, Expr::constant(1, Type::U64), true)?;
            let handle = Place::deref(block.read());
            if request.entry.does == Meaning::CreateMutex {
                this.graph.effect(EffectKind::Initialise(this.part(&handle, "mutex")));
                return Ok(());
            }
            if let Some((cell, size)) =
                this.module.types.cell(&handle, "size").zip(request.scalar(request.entry.size).ok())
            {
                this.poke(&cell, size)?;
            }
            this.poke(&this.part(&handle, "count"), count.clone())?;
            this.poke(&this.part(&handle, "limit"), limit.clone())
        })
    }

    pub(super) fn delete(&mut self, request: &Request) -> Lowered<Expr> {
        self.graph.effect(EffectKind::Free(request.object()?.0.clone().scalar()?, Lifetime::Heap));
        Ok(request.success())
    }

    /// Takes or gives what may be a mutex or a semaphore.
    pub(super) fn use_handle(&mut self, request: &Request) -> Lowered<Expr> {
        let handle = self.primitive(request, request.object()?, "limit", None)?;
        let is_mutex = match [Meaning::CreateMutex, Meaning::CreateSemaphore].map(|it| self.facts.used.contains(&it)) {
            [true, true] => compare(BinaryOp::Eq, &self.peek(&self.part(&handle, "limit"))?, 0),
            [mutexes, _] => Expr::bool(mutexes),
        };
        self.pick(is_mutex, Type::I32, |this, is_mutex| match (is_mutex, request.entry.does == Meaning::Give) {
            (true, true) => {
                this.graph.effect(EffectKind::Release(this.part(&handle, "mutex")));
                Ok(request.success())
            }
            (true, false) => this.acquire(request, &this.part(&handle, "mutex")),
            (false, true) => this.give(request),
            (false, false) => this.take(request),
        })
    }
}
