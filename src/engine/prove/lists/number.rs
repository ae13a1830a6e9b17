//! Mathematical integers for the solver. Each knows a range, so that few sums need a wrap.

use z3::ast::{Ast, Bool, Int};

use crate::spec::{BinaryOp, IntType};

#[derive(Clone, PartialEq)]
pub enum Number {
    Known(i128),
    /// 1 or 0.
    Truth(Bool),
    /// With its least and its greatest value.
    Open(Int, i128, i128),
}

use Number::{Known, Open, Truth};

impl From<bool> for Number {
    fn from(value: bool) -> Self {
        Known(value.into())
    }
}

impl Number {
    /// Whoever makes one must assume [`Self::is_in_range`].
    pub fn fresh(low: i128, high: i128) -> Self {
        if (low, high) == (0, 1) { Self::fresh_truth() } else { Open(Int::fresh_const("n"), low, high) }
    }

    pub fn fresh_truth() -> Self {
        Truth(Bool::fresh_const("b"))
    }

    pub fn is_in_range(&self) -> Option<Bool> {
        let Open(term, low, high) = self else { return None };
        Some(term.ge(Int::from_i128(*low)) & term.le(Int::from_i128(*high)))
    }

    pub fn known(&self) -> Option<i128> {
        if let Known(value) = self { Some(*value) } else { None }
    }

    pub fn range(&self) -> (i128, i128) {
        match self {
            Known(value) => (*value, *value),
            Truth(_) => (0, 1),
            Open(_, low, high) => (*low, *high),
        }
    }

    pub fn int(&self) -> Int {
        match self {
            Known(value) => Int::from_i128(*value),
            Truth(holds) => holds.ite(&Int::from_i64(1), &Int::from_i64(0)),
            Open(term, ..) => term.clone(),
        }
    }

    /// Whether it is not 0.
    pub fn bool(&self) -> Bool {
        match self {
            Known(value) => Bool::from_bool(*value != 0),
            Truth(holds) => holds.clone(),
            Open(term, ..) => term.eq(Int::from_i64(0)).not(),
        }
    }

    /// The formula, said of `other` in place of this unknown.
    pub fn renamed(&self, other: &Self, formula: &Bool) -> Bool {
        match (self, other) {
            (Truth(old), Truth(new)) => formula.substitute(&[(old, new)]),
            _ => formula.substitute(&[(&self.int(), &other.int())]),
        }
    }

    pub fn value_in(&self, model: &z3::Model) -> Option<i128> {
        self.known().or_else(|| model.eval(&self.int(), true)?.as_i128())
    }

    pub fn not(&self) -> Self {
        self.known().map_or_else(|| Truth(self.bool().not()), |it| (it == 0).into())
    }

    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Known(0), _) | (_, Known(0)) => Known(0),
            (Known(_), it) | (it, Known(_)) => it.clone(),
            _ => Truth(self.bool() & other.bool()),
        }
    }

    pub fn select(&self, then: &Self, otherwise: &Self) -> Self {
        let ((a, b), (c, d)) = (then.range(), otherwise.range());
        match (self, a.min(c), b.max(d)) {
            (Known(0), ..) => otherwise.clone(),
            _ if self.known().is_some() || then == otherwise => then.clone(),
            (_, 0, 1) => Truth(self.bool().ite(&then.bool(), &otherwise.bool())),
            (_, low, high) => Open(self.bool().ite(&then.int(), &otherwise.int()), low, high),
        }
    }

    pub fn compare(&self, op: BinaryOp, other: &Self) -> Self {
        let ((a, b), (c, d)) = (self.range(), other.range());
        match op {
            BinaryOp::Eq if b < c || d < a => Known(0),
            BinaryOp::Eq if self == other => Known(1),
            BinaryOp::Eq => Truth(self.int().eq(other.int())),
            BinaryOp::Le if b <= c || self == other => Known(1),
            BinaryOp::Le if a > d => Known(0),
            BinaryOp::Le => Truth(self.int().le(other.int())),
            BinaryOp::Ge => other.compare(BinaryOp::Le, self),
            BinaryOp::Lt => other.compare(BinaryOp::Le, self).not(),
            _ => self.compare(op.opposite(), other).not(),
        }
    }

    pub fn lies_in(&self, int: IntType) -> Self {
        self.compare(BinaryOp::Ge, &Known(int.min())).and(&self.compare(BinaryOp::Le, &Known(int.max())))
    }

    /// With no wrap. `None` for what is not linear, or too large.
    pub fn exactly(&self, op: BinaryOp, other: &Self) -> Option<Self> {
        let ((a, b), (c, d), [x, y]) = (self.range(), other.range(), [self, other].map(Self::int));
        let (term, low, high) = match (op, other.known()) {
            (BinaryOp::Add, _) => (x + y, a.checked_add(c)?, b.checked_add(d)?),
            (BinaryOp::Sub, _) => (x - y, a.checked_sub(d)?, b.checked_sub(c)?),
            (BinaryOp::Mul, None) if self.known().is_some() => return other.exactly(op, self),
            (BinaryOp::Mul, Some(factor)) => {
                let (first, last) = (a.checked_mul(factor)?, b.checked_mul(factor)?);
                (x * y, first.min(last), first.max(last))
            }
            // C rounds towards 0, and the solver down.
            (BinaryOp::Div, Some(1..)) => (x.ge(0).ite(&(&x / &y), &-(-&x / &y)), a / c, b / c),
            (BinaryOp::Rem, Some(1..)) => {
                (x.ge(0).ite(&x.modulo(&y), &-(-&x).modulo(&y)), a.clamp(1 - c, 0), b.clamp(0, c - 1))
            }
            (BinaryOp::BitAnd, Some(mask @ 0..)) if mask & mask.checked_add(1)? == 0 => (x.modulo(y + 1), 0, mask),
            _ => return None,
        };
        Some(if low == high { Known(low) } else { Open(term, low, high) })
    }

    /// `None` if the type is too wide to say how it wraps.
    pub fn wrapped(&self, int: IntType) -> Option<Self> {
        let ((low, high), term) = (self.range(), self.int());
        if int.contains(low) && int.contains(high) {
            return Some(self.clone());
        } else if let Known(value) = self {
            return Some(Known(int.wrap(*value)));
        }
        let modulus = (int.bits < 126).then(|| 1i128 << int.bits)?;
        let [least, most, size] = [int.min(), int.max(), modulus].map(Int::from_i128);
        let wrapped = match low >= int.min() - modulus && high <= int.max() + modulus {
            true => term.gt(most).ite(&(&term - &size), &term.lt(least).ite(&(&term + &size), &term)),
            false => (term - &least).modulo(size) + least,
        };
        Some(Open(wrapped, int.min(), int.max()))
    }
}
