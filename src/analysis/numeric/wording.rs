//! Facts as expressions, with no negative coefficient, each in the narrowest type in which it cannot wrap.

use std::collections::BTreeMap;

use super::{
    Range,
    facts::Fact,
    linear::{Linear, Var},
};
use crate::spec::{BinaryOp, Expr, ExprKind, IntType, Name, Place, Type, fold};

pub struct Wording<'a> {
    pub place: &'a dyn Fn(Var) -> Place,
    /// The macros and enumerators that the C uses with each variable.
    pub names: &'a BTreeMap<(Var, i128), Name>,
}

impl Wording<'_> {
    pub fn read(&self, var: Var) -> Expr {
        let value = (self.place)(var.aged(0)).read();
        if var.age == 0 { value } else { value.old() }
    }

    pub fn fact(&self, fact: &Fact) -> Expr {
        let form = fact.form();
        match (fact, form.terms()) {
            (Fact::AtMostZero(_), &[(var, sign @ (1 | -1))]) => {
                self.with_constant(if sign > 0 { BinaryOp::Le } else { BinaryOp::Ge }, var, -sign * form.constant())
            }
            (Fact::Zero(_), &[(var, sign @ (1 | -1))]) => {
                self.with_constant(BinaryOp::Eq, var, -sign * form.constant())
            }
            (Fact::AtMostZero(_), _) if form.constant() == 1 => self.relation(BinaryOp::Lt, &form.part(|_| true), None),
            (Fact::AtMostZero(_), _) => self.relation(BinaryOp::Le, form, None),
            (Fact::Zero(_), _) => self.relation(BinaryOp::Eq, form, None),
            (&Fact::Congruent(_, bits), _) => self.relation(BinaryOp::Eq, form, Some(IntType { bits, signed: false })),
        }
    }

    pub fn divides(&self, divisor: i128, form: &Linear) -> Expr {
        let [added, taken] = sides(form);
        let int = type_for([&added, &taken, &divisor.into()]);
        // A difference of natural numbers needs a sign.
        let is_enough = int.signed || taken.all_terms().is_empty();
        let ty = Type::Int(if is_enough { int } else { IntType { bits: int.bits + 1, signed: true } });
        let dividend = fold::binary(BinaryOp::Sub, self.sum(&added, &ty), self.sum(&taken, &ty));
        let remainder = fold::binary(BinaryOp::Rem, dividend, Expr::constant(divisor, ty.clone()));
        fold::binary(BinaryOp::Eq, remainder, Expr::constant(0, ty))
    }

    pub fn with_constant(&self, op: BinaryOp, var: Var, number: i128) -> Expr {
        let (name, ty) = (self.names.get(&(var, number)).cloned(), Type::Int(var.int()));
        fold::binary(op, fold::cast(self.read(var), &ty), Expr::new(ExprKind::Const(number, name), ty))
    }

    fn relation(&self, op: BinaryOp, form: &Linear, wrapping: Option<IntType>) -> Expr {
        let [left, right] = sides(form);
        let ty = Type::Int(wrapping.unwrap_or_else(|| type_for([&left, &right])));
        fold::binary(op, self.sum(&left, &ty), self.sum(&right, &ty))
    }

    fn sum(&self, form: &Linear, ty: &Type) -> Expr {
        let number = |value| Expr::constant(value, ty.clone());
        let terms = form.all_terms().iter().map(|&(var, factor)| match var {
            Var::UNIT => number(factor),
            _ => fold::binary(BinaryOp::Mul, number(factor), fold::cast(self.read(var), ty)),
        });
        terms.fold(number(0), |sum, term| fold::binary(BinaryOp::Add, sum, term))
    }
}

/// The terms that are added, and those that are taken away.
fn sides(form: &Linear) -> [Linear; 2] {
    [1, -1].map(|sign| form.all_terms().iter().map(|&(var, factor)| (var, (sign * factor).max(0))).collect())
}

/// The narrowest type that holds each of the sums, and any part of one.
fn type_for<const N: usize>(sums: [&Linear; N]) -> IntType {
    let range = |sum: &Linear| {
        sum.terms().iter().fold(Range::new(0, sum.constant()), |all, &(var, factor)| {
            Range::new(all.low + factor * var.limits().low, all.high + factor * var.limits().high)
        })
    };
    let Range { low, high } = sums.map(range).into_iter().fold(Range::FLAG, Range::join);
    let bits = (i128::BITS - high.max(!low).leading_zeros()) as u8;
    IntType { bits: bits + u8::from(low < 0), signed: low < 0 }
}
