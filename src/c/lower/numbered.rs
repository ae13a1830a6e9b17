//! The uses of an object's address as an integer whose outcome does not depend on where the object lies.
//!
//! They are recognised within one expression, on targets whose pointers have as many bits as the spec's.

use super::{Lowered, Lowering, arithmetic::compare, bytes, pointer};
use crate::{
    c::{
        Oddity,
        ctype::{CType, Kind},
        tree::{Term, TermKind},
    },
    spec::{BinaryOp, Expr, Place, Type, UnaryOp, arithmetic::pointer::OBJECT_SHIFT, fold},
};

pub const AS_INTEGER: &str = "an object's address as an integer";

fn is_word(ty: &CType) -> bool {
    matches!(ty.kind, Kind::Int(int) if int.bits == 64)
}

/// The pointer to data that this integer was cast from.
fn origin(term: &Term) -> Option<&Term> {
    match &term.kind {
        TermKind::Cast(operand) if is_word(&term.ty) && operand.ty.is_pointer() => {
            Some(&**operand).filter(|it| it.ty.result().is_none())
        }
        TermKind::Cast(operand) if is_word(&term.ty) => origin(operand),
        _ => None,
    }
}

fn is_address(pointer: &Expr) -> Expr {
    fold::unary(UnaryOp::IsAddress, pointer.clone())
}

impl Lowering<'_, '_> {
    /// `None` if the term is no such use.
    pub(super) fn numbered(&mut self, term: &Term) -> Option<Lowered<Expr>> {
        match &term.kind {
            _ if self.tree.layout.pointer_size != 8 => None,
            TermKind::Cast(number) if term.ty.is_pointer() => match &number.kind {
                TermKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), base, bytes) => {
                    origin(base).map(|base| self.displaced(*op, [base, bytes], &term.ty))
                }
                _ => origin(number)
                    .map(|pointer| Ok(fold::cast(self.scalar(pointer)?, &self.module.types.scalar(&term.ty)?))),
            },
            TermKind::Binary(op, left, right) => match (origin(left)?, origin(right)) {
                (a, Some(b)) if op.is_comparison() || *op == BinaryOp::Sub => {
                    Some(self.related(*op, [a, b], &left.ty, term))
                }
                (pointer, None) if matches!(op, BinaryOp::BitAnd | BinaryOp::Rem | BinaryOp::Eq | BinaryOp::Ne) => {
                    Some(self.low_bits(*op, [pointer, right], term))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// `(T *)((uintptr_t)base + bytes)`
    fn displaced(&mut self, op: BinaryOp, operands: [&Term; 2], ty: &CType) -> Lowered<Expr> {
        let ([base, bytes], ty) = (self.scalar_operands(operands)?, self.module.types.scalar(ty)?);
        let bytes = fold::binary(op, Expr::constant(0, Type::I64), fold::cast(bytes, &Type::I64));
        match self.constant_address(&base) {
            Some(number) => self.convert(fold::binary(BinaryOp::Add, Expr::constant(number, Type::I64), bytes), &ty),
            None => Ok(fold::cast(bytes::moved(&base, bytes), &ty)),
        }
    }

    fn number_of(&self, pointer: &Expr, ty: &Type) -> Expr {
        self.constant_address(pointer)
            .map_or_else(|| fold::cast(pointer.clone(), ty), |it| Expr::constant(it, ty.clone()))
    }

    /// The order of two addresses, or the distance between them in one object.
    fn related(&mut self, op: BinaryOp, operands: [&Term; 2], ty: &CType, whole: &Term) -> Lowered<Expr> {
        let (pointers, word) = (self.scalar_operands(operands)?, self.module.types.scalar(ty)?);
        let [a, b] = pointers.each_ref().map(|it| self.number_of(it, &word));
        let [x, y] = pointers
            .each_ref()
            .map(|it| if self.constant_address(it).is_some() { Expr::bool(false) } else { is_address(it) });
        let object =
            |it: &Expr| fold::binary(BinaryOp::Shr, it.clone(), Expr::constant(OBJECT_SHIFT.into(), Type::I32));
        let is_unclear = match op {
            BinaryOp::Sub => fold::and(fold::or(x, y), fold::binary(BinaryOp::Ne, object(&a), object(&b))),
            _ => fold::all([
                fold::binary(BinaryOp::Ne, x, y),
                compare(BinaryOp::Ne, &a, 0),
                compare(BinaryOp::Ne, &b, 0),
            ]),
        };
        self.graph.unsupported_if(is_unclear, || AS_INTEGER.into());
        let is_in_one_array = pointer::indexes(pointer::uncast(&pointers[0]), pointer::uncast(&pointers[1])).is_some();
        let is_number = a.as_const().or(b.as_const()).is_some();
        if !matches!(op, BinaryOp::Sub | BinaryOp::Eq | BinaryOp::Ne) && !is_in_one_array && !is_number {
            self.module.types.note(Oddity::AddressOrder);
        }
        let value = self.binary(op, (a, ty), (b, ty), whole)?;
        Ok(fold::cast(value, &self.module.types.scalar(&whole.ty)?))
    }

    /// A test for NULL, or of no more alignment than the object's type has.
    fn low_bits(&mut self, op: BinaryOp, operands: [&Term; 2], whole: &Term) -> Lowered<Expr> {
        let ([pointer, other], word) = (self.scalar_operands(operands)?, &operands[1].ty);
        let align = operands[0]
            .uncast()
            .ty
            .element()
            .and_then(|it| self.tree.records.extent(it))
            .map_or(1, |it| i128::from(it.align));
        let is_within = other.as_const().is_some_and(|number| match op {
            BinaryOp::BitAnd => (0..align).contains(&number),
            BinaryOp::Rem => number > 0 && align % number == 0,
            _ => false,
        });
        let first =
            self.scalars(&Place::deref(pointer::uncast(&pointer).clone())).into_iter().next().filter(|_| is_within);
        let is_clear = first.map_or(Expr::bool(op.is_comparison() && other.is_false()), |cell| bytes::is_cell(&cell));
        let number = match is_clear.is_false() || self.constant_address(&pointer).is_some() {
            true => self.convert(pointer, other.ty())?,
            false => {
                self.graph.unsupported_if(fold::and(is_address(&pointer), fold::not(is_clear)), || AS_INTEGER.into());
                fold::cast(pointer, other.ty())
            }
        };
        let value = self.binary(op, (number, word), (other, word), whole)?;
        Ok(fold::cast(value, &self.module.types.scalar(&whole.ty)?))
    }
}
