//! Integer operators, each after the checks for what C leaves undefined.

use super::{Lowered, Lowering, Unsupported, request::number};
use crate::{
    c::{ctype::CType, profile::Meaning, tree::Term},
    spec::{BinaryOp, BuiltIn, Expr, IntType, Type, UnaryOp, fold, interpret::message},
};

impl Lowering<'_, '_> {
    /// The operands have been converted as C says. `whole` is quoted in messages.
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        (a, a_ty): (Expr, &CType),
        (b, b_ty): (Expr, &CType),
        whole: &Term,
    ) -> Lowered<Expr> {
        match (a_ty.is_pointer(), b_ty.is_pointer()) {
            (false, false) => {}
            _ if op.is_comparison() => return Ok(self.compare_pointers(op, a, b)),
            (true, true) => return self.distance(a, b, a_ty),
            (true, false) => return self.advance(a, a_ty, b, op == BinaryOp::Sub),
            (false, true) => return self.advance(b, b_ty, a, false),
        }
        let (tree, int) = (self.tree, a.ty().representation());
        let b = if op.is_shift() { b } else { fold::cast(b, a.ty()) };
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            let message = || format!("{} divides by zero", tree.quote(whole));
            self.graph.fail_if(compare(BinaryOp::Eq, &b, 0), BuiltIn::DivisionByZero, message);
        }
        if op.is_shift() {
            let message = || format!("{} {}", tree.quote(whole), message::BAD_SHIFT);
            self.graph.fail_if(outside(&b, int.bits.into()), BuiltIn::Overflow, message);
        }
        if op == BinaryOp::Shl && !tree.wraps {
            let message = || format!("{} {}", tree.quote(whole), message::NEGATIVE_SHIFT);
            self.graph.fail_if(compare(BinaryOp::Lt, &a, 0), BuiltIn::Overflow, message);
        }
        if int.signed
            && (!tree.wraps || matches!(op, BinaryOp::Div | BinaryOp::Rem))
            && matches!(
                op,
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl
            )
        {
            self.check_overflow(fold::overflows(op, a.clone(), b.clone()), int, whole);
        }
        Ok(fold::binary(op, a, b))
    }

    /// `-value`, which is checked only where `applies` holds.
    pub(super) fn negate(&mut self, value: Expr, applies: Expr, whole: &Term) -> Expr {
        let int = value.ty().representation();
        if int.signed && !self.tree.wraps {
            let overflows = fold::overflows(BinaryOp::Sub, Expr::constant(0, value.ty().clone()), value.clone());
            self.check_overflow(fold::and(applies, overflows), int, whole);
        }
        fold::unary(UnaryOp::Neg, value)
    }

    /// What one of the functions on a number's bits gives.
    pub(super) fn rearranged(&mut self, does: Meaning, value: Expr, name: &str) -> Expr {
        let bits = i32::from(value.ty().representation().bits);
        let value = fold::cast(value, &Type::int(bits as u8, false));
        let shifted = |op, value: Expr, by| fold::binary(op, value, number(by));
        let masked = |from, mask| {
            fold::binary(
                BinaryOp::BitAnd,
                shifted(BinaryOp::Shr, value.clone(), from),
                Expr::constant(mask, value.ty().clone()),
            )
        };
        let sum =
            |parts: Vec<Expr>| parts.into_iter().reduce(|a, b| fold::binary(BinaryOp::Add, a, b)).unwrap_or(number(0));
        match does {
            Meaning::NetworkOrder if self.tree.is_big_endian => value,
            Meaning::NetworkOrder | Meaning::SwapBytes => {
                sum((0..bits).step_by(8).map(|at| shifted(BinaryOp::Shl, masked(at, 0xff), bits - 8 - at)).collect())
            }
            Meaning::CountOnes => sum((0..bits).map(|at| masked(at, 1)).collect()),
            _ => {
                self.graph
                    .unsupported_if(compare(BinaryOp::Eq, &value, 0), || format!("`{name}` of 0, which is undefined"));
                let op = if does == Meaning::LeadingZeroes { BinaryOp::Shr } else { BinaryOp::Shl };
                // Each shift that leaves nothing shows one more zero at the other end.
                let is_gone = |by| fold::cast(compare(BinaryOp::Eq, &shifted(op, value.clone(), by), 0), &Type::I32);
                sum((1..bits).map(is_gone).collect())
            }
        }
    }

    fn check_overflow(&mut self, overflows: Expr, int: IntType, whole: &Term) {
        let tree = self.tree;
        self.graph.fail_if(overflows, BuiltIn::Overflow, || match int.bits {
            32 if tree.layout.pointer_size > 2 => format!("{} overflows int", tree.quote(whole)),
            bits => format!("{} overflows a signed {bits}-bit integer", tree.quote(whole)),
        });
    }
}

/// `a op b` wrapped into `ty`, and whether that differs from the exact result.
pub fn checked(op: BinaryOp, a: Expr, b: Expr, ty: &Type) -> Lowered<(Expr, Expr)> {
    let (x, y) = (a.ty().representation(), b.ty().representation());
    if a.ty() == ty && b.ty() == ty && x.signed {
        return Ok((fold::binary(op, a.clone(), b.clone()), fold::overflows(op, a, b)));
    }
    let signed = op != BinaryOp::Mul || x.signed || y.signed;
    let wide = match x.bits.max(y.bits).max(ty.representation().bits) {
        ..=32 => Type::int(64, signed),
        33..=64 => Type::int(128, signed),
        _ => return Err(Unsupported::because("overflow built-ins on 128-bit operands")),
    };
    let exact = fold::binary(op, fold::cast(a, &wide), fold::cast(b, &wide));
    let wrapped = fold::cast(exact.clone(), ty);
    Ok((wrapped.clone(), fold::binary(BinaryOp::Ne, fold::cast(wrapped, &wide), exact)))
}

/// `value op number`, where the value's type can hold the number.
pub fn compare(op: BinaryOp, value: &Expr, number: i128) -> Expr {
    fold::binary(op, value.clone(), Expr::constant(number, value.ty().clone()))
}

/// Whether the value is not in `0..limit`.
pub fn outside(value: &Expr, limit: u64) -> Expr {
    let can_reach = value.ty().representation().contains(limit.into());
    let above = if can_reach { compare(BinaryOp::Ge, value, limit.into()) } else { Expr::bool(false) };
    fold::or(compare(BinaryOp::Lt, value, 0), above)
}

/// `value + amount`, which wraps.
pub fn plus(value: Expr, amount: i128) -> Expr {
    let (op, ty) = (if amount < 0 { BinaryOp::Sub } else { BinaryOp::Add }, value.ty().clone());
    fold::binary(op, value, Expr::constant(amount.abs(), ty))
}
