//! C11's and GCC's atomics. Each is one step, which both reads and stores if it modifies.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::compare,
    memory::Quote,
    pointer,
    request::{Request, number},
    value::Value,
};
use crate::{
    c::{
        atomic::{Action, BuiltIn as Atomic, Operand},
        profile::Convention,
    },
    spec::{BinaryOp, Choice, Exit, Expr, FENCE, Ordering, Place, Type, UnaryOp, fold},
};

/// By the numbers that C gives them. Compilers treat `consume` as `acquire`.
const ORDERS: [Ordering; 6] =
    [Ordering::Relaxed, Ordering::Acquire, Ordering::Acquire, Ordering::Release, Ordering::AcqRel, Ordering::SeqCst];

impl Lowering<'_, '_> {
    /// Reads the cell and stores what `update` makes of that, if anything. Gives the old value.
    pub(super) fn atomically(
        &mut self,
        cell: &Place,
        order: Ordering,
        quote: Quote,
        update: impl FnOnce(&mut Self, Expr) -> Lowered<Option<Expr>>,
    ) -> Lowered<Expr> {
        let old = self.temporary(cell.ty().clone());
        self.open_atomic(cell, order, quote);
        self.check_atomic_is_set(cell, quote);
        let new = update(self, cell.read())?.map(|new| (cell.clone(), fold::cast(new, cell.ty())));
        self.graph.store([(old.clone(), cell.read())].into_iter().chain(new));
        Ok(old.read())
    }

    pub(super) fn atomic_load(&mut self, cell: &Place, order: Ordering, quote: Quote) -> Lowered<Expr> {
        self.make_atomic(cell, order);
        self.load(cell, true, quote)?.scalar()
    }

    pub(super) fn atomic_store(&mut self, cell: &Place, order: Ordering, value: Value, quote: Quote) -> Lowered<()> {
        self.make_atomic(cell, order);
        self.store(cell, value, quote)
    }

    fn make_atomic(&mut self, cell: &Place, order: Ordering) {
        let is_sequential = self.tree.profiles.assume(Convention::AtomicsAreSequential);
        if cell.is_shared() {
            self.graph.make_atomic(if is_sequential { Ordering::SeqCst } else { order });
        }
    }

    fn open_atomic(&mut self, cell: &Place, order: Ordering, quote: Quote) {
        self.make_atomic(cell, order);
        self.check_access(cell, quote);
    }

    pub(super) fn check_atomic_is_set(&mut self, cell: &Place, quote: Quote) {
        if !self.may_be_unset(cell) {
        } else if self.tree.profiles.assume(Convention::UnsetValuesAreArbitrary) {
            let is_unset = fold::not(fold::unary(UnaryOp::IsSet, cell.read()));
            self.graph.unsupported_if(is_unset, || "an update of an atomic that was never set".into());
        } else {
            self.check_set(cell.read(), || format!("{} is read before it is set", quote()));
        }
    }

    /// `old op operand`, which wraps. A pointer moves by elements.
    pub(super) fn wrapping(op: BinaryOp, old: Expr, operand: Expr) -> Expr {
        match (old.ty(), op) {
            (Type::Pointer(_), BinaryOp::Sub) => {
                pointer::offset(old, fold::unary(UnaryOp::Neg, fold::cast(operand, &Type::I64)))
            }
            (Type::Pointer(_), _) => pointer::offset(old, operand),
            (Type::Bool, _) => fold::binary(op, fold::cast(old, &Type::I32), fold::cast(operand, &Type::I32)),
            (ty, _) => fold::binary(op, old.clone(), fold::cast(operand, ty)),
        }
    }

    pub(super) fn atomic_built_in(&mut self, request: &Request) -> Lowered<Expr> {
        let unknown = || Unsupported::because(format!("`{}`", request.name));
        let atomic = Atomic::named(request.name).ok_or_else(unknown)?;
        let order = match atomic.order {
            Operand::Fixed(order) => number(order),
            Operand::Argument(position) => request.scalar(position)?,
        };
        let known = order.as_const().and_then(|order| ORDERS.get(usize::try_from(order).ok()?).copied());
        match atomic.action {
            // Where every atomic is `seq_cst`, a fence orders nothing more.
            Action::Fence if self.facts.has_weak_atomics => {
                let order = known.ok_or_else(|| Unsupported::because("a fence whose order is not a constant"))?;
                let fence = self.module.hidden(FENCE, Type::Bool, &self.graph.source);
                return self
                    .atomic_store(&fence, order, Value::Scalar(number(0)), &|| "a fence".into())
                    .map(|()| number(0));
            }
            Action::Fence | Action::SignalFence => return Ok(number(0)),
            _ => {}
        }
        let cell = match (atomic.action, request.object()?) {
            // These two act on one byte, whatever the pointer's type.
            (Action::TestAndSet | Action::Clear, (address, _)) if atomic.is_gnu => {
                Some(pointer::uncast(&address.clone().scalar()?).clone())
                    .filter(|it| it.ty().is_pointer())
                    .map(pointer::target)
                    .filter(|cell| cell.ty().is_scalar() && self.module.types.layout.size_of(cell.ty()) == 1)
                    .ok_or_else(unknown)?
            }
            (_, object) => self.pointee(object)?,
        };
        let ty =
            if atomic.action == Action::CompareAndSwap && !atomic.gives_old { Type::Bool } else { cell.ty().clone() };
        if let Some(order) = known {
            return self.atomic_in_order(request, &atomic, &cell, order);
        }
        let (result, end) = (self.temporary(ty.clone()), self.graph.new_step());
        for (value, ordering) in (0..).zip(ORDERS) {
            self.either(compare(BinaryOp::Eq, &order, value), |this, is_this| {
                if is_this {
                    let value = this.atomic_in_order(request, &atomic, &cell, ordering)?;
                    this.graph.store([(result.clone(), fold::cast(value, &ty))]);
                    this.graph.leave(Exit::Goto(end));
                }
                Ok(())
            });
        }
        self.graph.unsupported_if(Expr::bool(true), || "this memory order".into());
        self.graph.resume(end);
        Ok(result.read())
    }

    /// The argument at this position, or what it points to.
    fn operand(&mut self, request: &Request, position: u8, is_indirect: bool, ty: &Type) -> Lowered<Expr> {
        let (tree, argument) = (self.tree, request.at(position.try_into().ok())?);
        let value = match is_indirect {
            true => self.pointee(argument).and_then(|it| self.load(&it, true, &|| tree.quote(argument.1)))?,
            false => argument.0.clone(),
        };
        Ok(fold::cast(self.freeze(&value).scalar()?, ty))
    }

    fn store_through(&mut self, request: &Request, position: u8, value: Expr) -> Lowered<()> {
        let (tree, argument) = (self.tree, request.at(position.try_into().ok())?);
        self.pointee(argument).and_then(|to| self.store(&to, Value::Scalar(value), &|| tree.quote(argument.1)))
    }

    fn atomic_in_order(&mut self, request: &Request, atomic: &Atomic, cell: &Place, order: Ordering) -> Lowered<Expr> {
        let (tree, term, ty) = (self.tree, request.object()?.1, cell.ty());
        let quote = &|| tree.quote(term);
        match atomic.action {
            Action::Load => {
                let value = self.atomic_load(cell, order, quote)?;
                if atomic.is_indirect {
                    self.store_through(request, 2, value.clone())?;
                }
                Ok(value)
            }
            Action::Initialise => {
                let value = self.operand(request, 2, false, ty)?;
                self.store(cell, Value::Scalar(value), quote).map(|()| number(0))
            }
            Action::Store => {
                let value = self.operand(request, 2, atomic.is_indirect, ty)?;
                self.atomic_store(cell, order, Value::Scalar(value), quote).map(|()| number(0))
            }
            Action::Clear => self.atomic_store(cell, order, Value::Scalar(number(0)), quote).map(|()| number(0)),
            Action::TestAndSet => self.atomically(cell, order, quote, |_, _| Ok(Some(number(1)))),
            Action::Exchange => {
                let value = self.operand(request, 2, atomic.is_indirect, ty)?;
                let old = self.atomically(cell, order, quote, |_, _| Ok(Some(value)))?;
                if atomic.is_indirect {
                    self.store_through(request, 3, old.clone())?;
                }
                Ok(old)
            }
            Action::Modify(_) | Action::Nand | Action::Keep(_) => {
                let moves = atomic.is_c11 && matches!(atomic.action, Action::Modify(BinaryOp::Add | BinaryOp::Sub));
                if *ty == Type::Bool || (ty.is_pointer() && !moves) {
                    return Err(Unsupported::because(format!("`{}` on other than an integer", request.name)));
                }
                let operand = self.operand(request, 2, false, &if ty.is_pointer() { Type::I64 } else { ty.clone() })?;
                let new = |old: Expr| match atomic.action {
                    Action::Modify(op) => Self::wrapping(op, old, operand.clone()),
                    Action::Keep(op) => {
                        fold::select(fold::binary(op, old.clone(), operand.clone()), old, operand.clone())
                    }
                    _ => fold::unary(UnaryOp::BitNot, fold::binary(BinaryOp::BitAnd, old, operand.clone())),
                };
                let old = self.atomically(cell, order, quote, |_, old| Ok(Some(new(old))))?;
                Ok(if atomic.gives_old { old } else { new(old) })
            }
            _ => self.compare_and_swap(request, atomic, cell, order),
        }
    }

    fn compare_and_swap(&mut self, request: &Request, atomic: &Atomic, cell: &Place, order: Ordering) -> Lowered<Expr> {
        let (tree, term, ty) = (self.tree, request.object()?.1, cell.ty());
        let (quote, updates_expected) = (&|| tree.quote(term), atomic.is_c11 || atomic.is_gnu);
        let expected = self.operand(request, 2, updates_expected, ty)?;
        let (desired, seen) = (self.operand(request, 3, atomic.is_indirect, ty)?, self.temporary(ty.clone()));
        let is_weak = match atomic.weak {
            Operand::Fixed(weak) => Expr::bool(weak != 0),
            Operand::Argument(position) => self.truth(request.scalar(position)?),
        };
        let stated =
            request.arguments.last().filter(|_| updates_expected).and_then(|it| it.0.clone().scalar().ok()?.as_const());
        let on_failure = stated.and_then(|order| ORDERS.get(usize::try_from(order).ok()?).copied()).unwrap_or(order);
        let is_spurious = self.pick(is_weak, Type::Bool, |this, is_weak| {
            Ok(if is_weak { this.choose(Type::Bool, Choice::Failure(request.name.clone())) } else { Expr::bool(false) })
        })?;
        // A step has one order, so a failure that orders less or more than success would is a step of its own.
        let differs =
            order.acquires() != on_failure.acquires() && !tree.profiles.assume(Convention::AtomicsAreSequential);
        let (looks_first, looks_after) = (differs && order.acquires(), differs && on_failure.acquires());
        let fails = self.pick(fold::or(Expr::bool(looks_first), is_spurious.clone()), Type::Bool, |this, looks| {
            if !looks {
                return Ok(Expr::bool(false));
            }
            let value = this.atomic_load(cell, on_failure, quote)?;
            this.graph.store([(seen.clone(), value)]);
            Ok(fold::or(is_spurious.clone(), fold::binary(BinaryOp::Ne, seen.read(), expected.clone())))
        })?;
        let swapped = self.pick(fails, Type::Bool, |this, fails| {
            if fails {
                return Ok(Expr::bool(false));
            }
            let attempt = looks_after.then(|| this.graph.new_step()).inspect(|&step| this.graph.enter(step));
            this.open_atomic(cell, order, quote);
            this.check_atomic_is_set(cell, quote);
            let (matches, read) =
                (fold::binary(BinaryOp::Eq, cell.read(), expected.clone()), (seen.clone(), cell.read()));
            let swapped = this.store_if(matches, vec![read.clone(), (cell.clone(), desired.clone())], vec![read]);
            if let Some(attempt) = attempt {
                this.only_if(fold::not(swapped.clone()), |this| {
                    this.part_from_compiled_c();
                    let value = this.atomic_load(cell, on_failure, quote)?;
                    this.graph
                        .leave_if(fold::binary(BinaryOp::Eq, value.clone(), expected.clone()), Exit::Goto(attempt));
                    this.graph.store([(seen.clone(), value)]);
                    Ok(())
                });
            }
            Ok(swapped)
        })?;
        if updates_expected {
            self.either(
                swapped.clone(),
                |this, swapped| if swapped { Ok(()) } else { this.store_through(request, 2, seen.read()) },
            );
        }
        Ok(if atomic.gives_old { seen.read() } else { swapped })
    }
}
