//! A step's expression as a rule would say it.

use crate::spec::{BinaryOp, Expr, ExprKind, Place, Type, UnaryOp, arithmetic::sync, fold};

pub fn exact_place(place: &Place) -> Place {
    place.map(&mut |operand| match operand.kind() {
        ExprKind::Const(index, None) if !operand.ty().is_pointer() => Expr::constant(*index, Type::I32),
        _ => exact(operand),
    })
}

/// The same condition on mathematical integers, with a cast only where a value may wrap.
pub fn exact(expr: &Expr) -> Expr {
    let number = |it: Expr| it.cast(Type::Math);
    let over_exact = |ty: &Type| Expr::new(expr.kind().map(&mut exact), ty.clone());
    match (expr.kind(), expr.ty()) {
        (ExprKind::Binary(op, state, mutex), _)
            if mutex.ty().is_sync() && mutex.as_const().is_none() && state.as_const().is_some() =>
        {
            exact(&Expr::binary(fold::mirrored(*op), mutex.clone(), state.clone()))
        }
        (ExprKind::Binary(op, mutex, state), _) if mutex.ty().is_sync() && state.as_const().is_some() => {
            let held = mutex.as_read().map(|it| Expr::new(ExprKind::Held(exact_place(it)), Type::Bool));
            let is_free = matches!(op, BinaryOp::Ne | BinaryOp::Lt) != (state.as_const() == Some(sync::READY));
            held.map_or_else(|| expr.clone(), |held| if is_free { Expr::unary(UnaryOp::Not, held) } else { held })
        }
        (ExprKind::Overflows(..) | ExprKind::Unary(UnaryOp::IsSet, _) | ExprKind::Held(_), _) => expr.clone(),
        (ExprKind::Binary(BinaryOp::Add, base, count), Type::Pointer(_)) => {
            Expr::binary(BinaryOp::Add, exact(base), exact(count).cast(Type::I64))
        }
        (ExprKind::Read(place), Type::Int(_)) => number(exact_place(place).read()),
        (ExprKind::Read(place), _) => exact_place(place).read(),
        (ExprKind::Address(place), _) => exact_place(place).address(),
        (ExprKind::Cast(operand), Type::Int(_)) if *operand.ty() == Type::Bool => number(exact(operand)),
        (ExprKind::Cast(operand), Type::Int(to)) if to.includes(operand.ty().representation()) => exact(operand),
        (ExprKind::Cast(_), ty @ Type::Int(_)) => number(over_exact(ty)),
        (
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl, ..)
            | ExprKind::Unary(UnaryOp::Neg | UnaryOp::BitNot, _),
            ty @ Type::Int(int),
        ) if !int.signed && int.bits.is_power_of_two() => number(over_exact(&Type::Math).cast(ty.clone())),
        (_, Type::Int(_)) => over_exact(&Type::Math),
        (_, ty) => over_exact(ty),
    }
}
