//! What an RTOS adds to threads: a scheduler that holds them back, threads that variables define, and notifications.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, outside, plus},
    pointer,
    request::{Request, number},
    value::Value,
};
use crate::{
    c::{
        ctype::Kind,
        profile::{Meaning, Primitive},
        tree::{Storage, Term, TermKind},
    },
    spec::{BinaryOp, Exit, Expr, Ordering, Place, Role, Type, fold},
};

const MOST_NOTIFIED: u64 = 16;
/// FreeRTOS's `eIncrement`.
const INCREMENT: i128 = 2;

/// A handle as a number, or as a pointer that is neither NULL nor the address of a function or an object.
pub fn handle_as(handle: Expr, ty: &Type) -> Expr {
    match ty.is_pointer() {
        true => fold::cast(plus(fold::cast(handle, &Type::U64), pointer::NULL_PAGE), ty),
        false => fold::cast(handle, ty),
    }
}

impl Lowering<'_, '_> {
    /// At the start of a thread that is not the first.
    pub(super) fn await_scheduler(&mut self) {
        if self.facts.used.contains(&Meaning::StartScheduler) && !self.module.is_library {
            let is_running = self.own_state("scheduler", Type::Bool);
            self.graph.close();
            self.graph.wait_until(is_running.read());
            self.graph.close();
        }
    }

    /// It never returns, and `main`'s variables stay.
    pub(super) fn start_scheduler(&mut self, request: &Request) -> Lowered<Expr> {
        if self.role != Role::Main {
            return Err(Unsupported::because(format!("`{}` other than in `main`", request.name)));
        }
        let is_running = self.own_state("scheduler", Type::Bool);
        self.atomic_store(&is_running, Ordering::SeqCst, Value::Scalar(Expr::bool(true)), &|| "the scheduler".into())?;
        self.graph.leave(Exit::EndThread);
        Ok(request.success())
    }

    /// Zephyr's `K_THREAD_DEFINE`.
    pub(super) fn start_static_threads(&mut self) -> Lowered<()> {
        let tree = self.tree;
        for variable in
            tree.variables.values().filter(|it| tree.records.primitive(&it.ty) == Some(Primitive::StaticThread))
        {
            let (Storage::Static(Some(Term { kind: TermKind::List(items), .. })), Kind::Record(record)) =
                (&variable.storage, &variable.ty.kind)
            else {
                continue;
            };
            let members = || tree.records.0[*record].members.iter().zip(items);
            let item = |name: &str| {
                members()
                    .find(|(it, _)| it.name.as_deref().is_some_and(|it| it.starts_with(name)))
                    .map(|(_, item)| item)
            };
            let start = item("init_entry").and_then(Term::routine).filter(|_| self.role == Role::Main);
            let start = start
                .ok_or_else(|| Unsupported::because("a thread that a variable defines, in C that has no `main`"))?;
            self.graph.move_to(&variable.source);
            for delay in item("init_delay").map_or(Ok(Vec::new()), |it| self.value(it)?.cells())? {
                self.graph
                    .unsupported_if(compare(BinaryOp::Eq, &delay, -1), || "a thread that waits to be started".into());
            }
            let arguments = ["init_p1", "init_p2", "init_p3"].into_iter().filter_map(item).map(|it| self.value(it));
            let (arguments, into) = (arguments.collect::<Lowered<_>>()?, self.temporary(Type::U64));
            self.launch(start, arguments, &into)?;
            let object = item("init_thread").map(|it| self.scalar(it)).transpose()?.map(pointer::target);
            object
                .and_then(|it| self.module.types.cell(&it, "handle"))
                .map_or(Ok(()), |cell| self.poke(&cell, into.read()))?;
        }
        Ok(())
    }

    fn notices(&mut self, handle: Expr) -> Place {
        self.graph.unsupported_if(outside(&handle, MOST_NOTIFIED), || "a notification of this task".into());
        self.graph.close();
        self.own_state("notices", Type::Array(Type::int(32, false).into(), MOST_NOTIFIED)).index(handle)
    }

    pub(super) fn give_notice(&mut self, request: &Request) -> Lowered<Expr> {
        if let Ok(action) = request.scalar(request.entry.value) {
            self.graph.unsupported_if(compare(BinaryOp::Ne, &action, INCREMENT), || {
                format!("`{}`, other than to count", request.name)
            });
        }
        let notices =
            self.notices(plus(fold::cast(request.object()?.0.clone().scalar()?, &Type::U64), -pointer::NULL_PAGE));
        let old = self.atomically(&notices, Ordering::SeqCst, &|| "a task".into(), |_, old| Ok(Some(plus(old, 1))))?;
        request.at(request.entry.result).map_or(Ok(()), |out| self.store_unless_null(out, old))?;
        Ok(request.success())
    }

    /// Gives the count, and then clears it or takes one from it.
    pub(super) fn take_notice(&mut self, request: &Request) -> Lowered<Expr> {
        let own = self.own.handle.clone().ok_or_else(|| self.not_own(&format!("`{}`", request.name)))?;
        let (notices, clears) = (self.notices(own), self.truth(request.scalar(request.entry.value)?));
        let (count, has_some) = (self.temporary(notices.ty().clone()), compare(BinaryOp::Ne, &notices.read(), 0));
        let left = fold::select(
            fold::and(has_some.clone(), fold::not(clears)),
            plus(notices.read(), -1),
            fold::cast(number(0), notices.ty()),
        );
        self.either(request.blocks()?, |this, blocks| {
            if blocks {
                this.graph.wait_until(has_some.clone())
            } else {
                this.graph.make_atomic(Ordering::SeqCst)
            }
            this.graph.store([(count.clone(), notices.read()), (notices.clone(), left.clone())]);
            Ok(())
        });
        Ok(count.read())
    }
}
