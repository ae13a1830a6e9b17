//! Members that are only part of a cell, or another view of one: bit-fields, and the members of unions.
//!
//! Adjacent bit-fields are one cell, as they are one memory location in C. A union has the cells of its largest
//! member. Its other scalars are the low bits of that, and the rest are reached through a cast pointer.

use super::{Lowered, Lowering, memory::Quote, request::number, value::Value};
use crate::{
    c::{
        ctype::RecordId,
        profile::Convention,
        tree::{Term, TermKind},
    },
    spec::{BinaryOp, Expr, Place, Type, UnaryOp, fold},
};

pub struct Slice {
    shift: i32,
    width: u8,
    /// Of the member.
    ty: Type,
    /// Other bit-fields are in the cell too.
    has_neighbours: bool,
}

impl Slice {
    /// The cell's new value.
    pub fn inserted(&self, old: Expr, value: Expr) -> Expr {
        let whole = Type::int(old.ty().representation().bits, false);
        let mask = Expr::constant((u128::MAX >> (128 - self.width) << self.shift) as i128, whole.clone());
        let moved = fold::binary(BinaryOp::Shl, fold::cast(fold::cast(value, &self.ty), &whole), number(self.shift));
        let kept =
            fold::binary(BinaryOp::BitAnd, fold::cast(old.clone(), &whole), fold::unary(UnaryOp::BitNot, mask.clone()));
        fold::cast(fold::binary(BinaryOp::BitOr, kept, fold::binary(BinaryOp::BitAnd, moved, mask)), old.ty())
    }

    /// The value as the member holds it.
    pub fn narrowed(&self, value: Expr) -> Expr {
        let Type::Int(int) = self.ty else { return fold::cast(value, &self.ty) };
        fold::cast(fold::cast(value, &Type::int(self.width, int.signed)), &self.ty)
    }
}

impl Lowering<'_, '_> {
    pub(super) fn slice(&mut self, term: &Term) -> Option<Slice> {
        let TermKind::Member(_, record, index) = term.kind else { return None };
        self.member_slice(record, index)
    }

    pub(super) fn member_slice(&mut self, record: RecordId, index: usize) -> Option<Slice> {
        let (records, declared) = (&self.tree.records, &self.tree.records.0[record]);
        let member = &declared.members[index];
        if let Some(run) = declared.run(index) {
            let (shift, width) = ((member.bit - run.offset * 8) as i32, member.width? as u8);
            return Some(Slice {
                shift,
                width,
                ty: self.module.types.lower(&member.ty),
                has_neighbours: run.fields > 1,
            });
        }
        records.holder_of(record, index).filter(|_| !self.tree.is_big_endian)?;
        let width = (records.extent(&member.ty)?.size * 8) as u8;
        Some(Slice { shift: 0, width, ty: self.module.types.lower(&member.ty), has_neighbours: false })
    }

    /// Reads the place that a term gave.
    pub(super) fn load_term(&mut self, term: &Term, place: &Place, is_used: bool) -> Lowered<Value> {
        let tree = self.tree;
        let quote: Quote = &|| tree.quote(term);
        if term.ty.is_atomic {
            return self.atomic_load(place, crate::spec::Ordering::SeqCst, quote).map(Value::Scalar);
        }
        let value = match self.is_register(term, place) {
            true => Value::Scalar(self.touch_register(place, place.ty().clone(), quote)),
            false if self.may_be_recast(place) => Value::Scalar(self.load_recast(place, quote)?),
            false => self.load(place, is_used, quote)?,
        };
        let Some(slice) = self.slice(term) else { return Ok(value) };
        let value = value.scalar()?;
        Ok(Value::Scalar(if value.ty().is_pointer() || slice.ty.is_pointer() {
            self.convert(value, &slice.ty)?
        } else {
            let bits =
                fold::cast(fold::binary(BinaryOp::Shr, value, number(slice.shift)), &Type::int(slice.width, false));
            slice.narrowed(bits)
        }))
    }

    pub(super) fn store_term(&mut self, term: &Term, place: &Place, value: Value) -> Lowered<()> {
        let tree = self.tree;
        let quote: Quote = &|| tree.quote(term);
        if term.ty.is_atomic {
            return self.atomic_store(place, crate::spec::Ordering::SeqCst, value, quote);
        }
        if self.is_register(term, place) {
            self.touch_register(place, Type::Bool, quote);
            return Ok(());
        }
        let Some(slice) = self.slice(term) else {
            return if self.is_over_bytes(place) {
                self.store_recast(place, value.scalar()?, quote)
            } else {
                self.store(place, value, quote)
            };
        };
        let value = value.scalar()?;
        let new = if place.ty().is_pointer() || slice.ty.is_pointer() {
            self.convert(value, place.ty())?
        } else {
            let old = self.load(place, false, quote)?.scalar()?;
            if slice.has_neighbours
                && !self.fills_bits
                && self.may_be_unset(place)
                && !tree.profiles.assume(Convention::UnsetValuesAreArbitrary)
            {
                let what = || format!("setting the bit-field {} while those beside it are unset", quote());
                self.graph.unsupported_if(fold::not(fold::unary(UnaryOp::IsSet, old.clone())), what);
            }
            slice.inserted(old, value)
        };
        self.store(place, Value::Scalar(new), quote)
    }
}
