//! Pointers: conversions, arithmetic and comparisons.
//!
//! The address of an element stays one under arithmetic, with another index. A function's address is a
//! small number, and a pointer from outside the program is a large one that is no object's address.

use cranelift_entity::EntityRef;

use super::{Lowered, Lowering, Unsupported, arithmetic::compare, numbered::AS_INTEGER};
pub use crate::spec::arithmetic::pointer::NULL_PAGE;
use crate::{
    c::{ctype::CType, profile::Meaning, tree::RoutineId},
    spec::{BinaryOp, Expr, ExprKind, Place, Projection, Root, Type, UnaryOp, arithmetic::pointer::OBJECT_SHIFT, fold},
};

pub fn address(place: Place) -> Expr {
    match &place.root {
        Root::Deref(pointer) if place.path.is_empty() => pointer.clone(),
        _ => place.address(),
    }
}

/// `*pointer`
pub fn target(pointer: Expr) -> Place {
    match pointer.kind() {
        ExprKind::Address(place) => place.clone(),
        _ => Place::deref(pointer),
    }
}

/// Strips the conversions from one pointer type to another.
pub fn uncast(pointer: &Expr) -> &Expr {
    match pointer.kind() {
        ExprKind::Cast(operand) if operand.ty().is_pointer() && pointer.ty().is_pointer() => uncast(operand),
        _ => pointer,
    }
}

pub fn to_routine(routine: RoutineId) -> Expr {
    Expr::constant(routine.index() as i128 + 1, Type::Void.pointer_to())
}

/// The array and the index, if the pointer is the address of an element.
pub fn element(pointer: &Expr) -> Option<(Place, Expr)> {
    let ExprKind::Address(place) = pointer.kind() else { return None };
    let mut array = place.clone();
    match array.path.pop()? {
        (Projection::Index(index), _) => Some((array, index)),
        (Projection::Field(_), _) => None,
    }
}

/// `&pointer[count]`
pub fn offset(pointer: Expr, count: Expr) -> Expr {
    let wide = |number| fold::cast(number, &Type::I64);
    match element(&pointer) {
        Some((array, index)) if index.is_false() => index_into(array, count).address(),
        Some((array, index)) => index_into(array, fold::binary(BinaryOp::Add, wide(index), wide(count))).address(),
        None => fold::binary(BinaryOp::Add, pointer, wide(count)),
    }
}

pub fn index_into(array: Place, index: Expr) -> Place {
    let index = if *index.ty() == Type::Bool { fold::cast(index, &Type::I32) } else { index };
    fold::place(array.index(index))
}

/// Whether the pointer is to something outside the program.
pub fn is_foreign(pointer: &Expr) -> Expr {
    match pointer.as_const() {
        Some(number) => Expr::bool(number != 0),
        None => fold::and(
            fold::not(fold::unary(UnaryOp::IsAddress, pointer.clone())),
            compare(BinaryOp::Ge, pointer, NULL_PAGE),
        ),
    }
}

impl Lowering<'_, '_> {
    /// Whether the place is part of a variable, which is live wherever it can be named.
    pub(super) fn is_direct(&self, place: &Place) -> bool {
        match &place.root {
            Root::Deref(pointer) => pointer.as_read().and_then(Place::local).is_some_and(|it| self.boxes.contains(&it)),
            _ => true,
        }
    }

    pub(super) fn routine_address(&self, id: RoutineId) -> Lowered<Expr> {
        let routine = &self.tree.routines[id];
        if routine.is_weak && routine.meaning() == Some(Meaning::Outside) {
            return Err(Unsupported::because(format!("whether the weak `{}` is defined anywhere", routine.name)));
        }
        Ok(to_routine(id))
    }

    /// Whether the value is an integer constant that, as a pointer, would pass for the address of a function.
    pub(super) fn numbers_a_routine(&self, value: &Expr) -> bool {
        let number = value.as_const().filter(|_| !value.ty().is_pointer());
        number.is_some() && self.facts.pointed_to.iter().any(|&it| to_routine(it).as_const() == number)
    }

    fn points_to_variable(&self, pointer: &Expr) -> bool {
        pointer.ty().is_pointer() && self.is_direct(&target(uncast(pointer).clone()))
    }

    pub(super) fn truth(&self, value: Expr) -> Expr {
        if self.points_to_variable(&value) { Expr::bool(true) } else { fold::cast(value, &Type::Bool) }
    }

    pub(super) fn convert(&mut self, value: Expr, to: &Type) -> Lowered<Expr> {
        let bits = (self.tree.layout.pointer_size * 8) as u8;
        let is_narrowed = bits < 64 && to.is_pointer() && !value.ty().is_pointer();
        let value = if is_narrowed { fold::cast(value, &Type::int(bits, false)) } else { value };
        let converted = fold::cast(value.clone(), to);
        match (value.ty().is_pointer(), to) {
            (_, Type::Bool) => return Ok(self.truth(value)),
            (true, Type::Int(_)) if self.points_to_variable(&value) => return Err(Unsupported::because(AS_INTEGER)),
            (true, Type::Int(_)) if let Some(number) = self.constant_address(&value) => {
                return Ok(Expr::constant(number, to.clone()));
            }
            (true, Type::Int(_)) => {
                self.graph.unsupported_if(fold::unary(UnaryOp::IsAddress, value), || AS_INTEGER.into())
            }
            (false, Type::Pointer(_))
                if value.as_const().is_none() && fold::unwidened(&value).ty().representation().bits > 32 =>
            {
                let looks_real = fold::unary(UnaryOp::IsAddress, converted.clone());
                self.graph.unsupported_if(looks_real, || "an integer this large as a pointer".into());
            }
            _ => {}
        }
        Ok(converted)
    }

    /// The number that a pointer such as `&((T *)0)->member` is.
    pub(super) fn constant_address(&self, pointer: &Expr) -> Option<i128> {
        let (place, layout) = (target(uncast(pointer).clone()), &self.module.types.layout);
        let Root::Deref(base) = &place.root else { return None };
        place.projections().try_fold(base.as_const()?, |sum, (ty, projection)| match projection {
            Projection::Field(name) => sum.checked_add(layout.field_position(ty, name).0.into()),
            Projection::Index(index) => {
                sum.checked_add(index.as_const()?.checked_mul(layout.size_of(ty.element()?).into())?)
            }
        })
    }

    /// `pointer + count`, or `pointer - count`.
    pub(super) fn advance(&mut self, pointer: Expr, ty: &CType, count: Expr, backwards: bool) -> Lowered<Expr> {
        self.stride(ty)?;
        let count = if backwards { fold::unary(UnaryOp::Neg, fold::cast(count, &Type::I64)) } else { count };
        Ok(offset(fold::cast(pointer, &self.module.types.lower(ty)), count))
    }

    fn stride(&self, pointer: &CType) -> Lowered<u64> {
        self.module.types.size(pointer.element().unwrap_or(&CType::UNKNOWN))
    }

    /// `a - b`, in elements.
    pub(super) fn distance(&mut self, a: Expr, b: Expr, ty: &CType) -> Lowered<Expr> {
        if let Some((i, j)) = indexes(&a, &b) {
            return Ok(fold::binary(BinaryOp::Sub, i, j));
        }
        let number = |value: i128| Expr::constant(value, Type::I64);
        let (stride, a, b) = (self.stride(ty)?, fold::cast(a, &Type::I64), fold::cast(b, &Type::I64));
        let object = |pointer: &Expr| fold::binary(BinaryOp::Shr, pointer.clone(), number(OBJECT_SHIFT.into()));
        let are_apart = fold::binary(BinaryOp::Ne, object(&a), object(&b));
        self.graph.unsupported_if(are_apart, || "the distance between pointers into different objects".into());
        Ok(fold::binary(BinaryOp::Div, fold::binary(BinaryOp::Sub, a, b), number(stride.into())))
    }

    pub(super) fn compare_pointers(&mut self, op: BinaryOp, a: Expr, b: Expr) -> Expr {
        if let Some((i, j)) = indexes(uncast(&a), uncast(&b)) {
            return fold::binary(op, i, j);
        }
        match (a.as_const(), b.as_const()) {
            (_, Some(number)) => return self.compare_with_number(op, uncast(&a), number),
            (Some(number), _) => return self.compare_with_number(fold::mirrored(op), uncast(&b), number),
            _ => {}
        }
        if self.facts.has_foreign_pointers {
            let is_address = |pointer: &Expr| fold::unary(UnaryOp::IsAddress, pointer.clone());
            let are_mixed =
                fold::or(fold::and(is_foreign(&a), is_address(&b)), fold::and(is_foreign(&b), is_address(&a)));
            self.graph
                .unsupported_if(are_mixed, || "whether a pointer from outside is one of the program's own".into());
        }
        let a = uncast(&a).clone();
        let b = fold::cast(b, a.ty());
        fold::binary(op, a, b)
    }

    fn compare_with_number(&self, op: BinaryOp, pointer: &Expr, number: i128) -> Expr {
        match op {
            BinaryOp::Eq | BinaryOp::Ne if self.points_to_variable(pointer) => Expr::bool(op == BinaryOp::Ne),
            _ => compare(op, pointer, number),
        }
    }
}

/// The indexes of two elements of one array.
pub fn indexes(a: &Expr, b: &Expr) -> Option<(Expr, Expr)> {
    let ((first, i), (second, j)) = element(a).zip(element(b))?;
    (first == second).then(|| (fold::cast(i, &Type::I64), fold::cast(j, &Type::I64)))
}
