//! C's operators in terms of those that CSP#, CSPM and Promela share.
//!
//! Each gives the mathematical result, or ends the run as out of range. None ever gives another value.

use super::{
    block::Block,
    control::OUT_OF_RANGE,
    term::{Range, Term},
};
use crate::spec::{BinaryOp, IntType, fold::mirrored};

/// Two numbers of this magnitude can be multiplied within a word.
const MAX_FACTOR: i128 = 46_340;
/// Operands of bit operators stay below two to this power, so that their sums fit in a word.
const MAX_BITS: u32 = 29;
const MAX_SHIFT: i128 = 30;
/// Types up to this wide wrap in the model as in C. A wider one that wraps is out of range.
const MAX_WRAPPED_BITS: u8 = 16;

impl Block {
    /// `a op b` before it is wrapped to `ty`.
    pub fn operate(&mut self, op: BinaryOp, ty: IntType, a: &Term, b: &Term) -> Term {
        match op {
            BinaryOp::Add | BinaryOp::Sub => self.sum(op, ty, a, b),
            BinaryOp::Mul => self.product(a, b),
            BinaryOp::Div | BinaryOp::Rem => self.division(op, a, b),
            BinaryOp::Shl | BinaryOp::Shr => self.shift(op, ty, a, b),
            _ => self.bitwise(op, a, b),
        }
    }

    /// The value of type `ty` with the same low bits.
    pub fn wrapped(&mut self, value: &Term, ty: IntType) -> Term {
        let range = Range::of(ty);
        match value.value() {
            _ if range.includes(value.range) => value.clone(),
            Some(number) if ty != IntType::U128 => ty.wrap(number).into(),
            _ if ty.bits <= MAX_WRAPPED_BITS && !value.wide => {
                let period = 1 << ty.bits;
                let turns = ((range.low - value.range.low).max(0) + period - 1) / period;
                value.plus(turns * period - range.low).modulo(period).plus(range.low)
            }
            _ => self.confined(value, range),
        }
    }

    /// Compares two values of type `ty`, each given before it is wrapped.
    pub fn comparison(&mut self, op: BinaryOp, ty: IntType, a: &Term, b: &Term) -> Term {
        // Bounds checks and underflow bugs compare a negative number as a huge unsigned one.
        let wraps_past = |value: &Term, other: &Term| {
            let is_small = !value.wide && !other.wide && other.range.low >= 0;
            !ty.signed && ty.bits >= 32 && is_small && value.range.low < 0
        };
        if wraps_past(b, a) {
            return self.comparison(mirrored(op), ty, b, a);
        }
        if wraps_past(a, b) {
            let a = self.short(a);
            let as_huge = matches!(op, BinaryOp::Gt | BinaryOp::Ge | BinaryOp::Ne);
            return if as_huge { a.below(0).or(a.compare(op, b)) } else { a.below(0).not().and(a.compare(op, b)) };
        }
        let (a, b) = (self.wrapped(a, ty), self.wrapped(b, ty));
        self.decided(a.compare(op, b))
    }

    /// The condition, unless it takes more than a word to decide.
    pub fn decided(&mut self, condition: Term) -> Term {
        if condition.wide {
            self.stop(OUT_OF_RANGE);
            return Term::truth(false);
        }
        condition
    }

    fn sum(&mut self, op: BinaryOp, ty: IntType, a: &Term, b: &Term) -> Term {
        let apply = |a: &Term, b: &Term| if op == BinaryOp::Add { a.plus(b) } else { a.minus(b) };
        let (sum, Range { low, high }) = (apply(a, b), Range::of(ty));
        let half = Range::around_zero(Range::WORD.high / 2);
        let is_modest = |it: &Term| !it.wide && it.value().is_none_or(|value| half.contains(value));
        // `INT_MAX - x` cannot be computed, but a comparison is decided by its range once it does not wrap.
        match (a.value(), b.value(), op) {
            _ if sum.wide && is_modest(a) && is_modest(b) => apply(&self.confined(a, half), &self.confined(b, half)),
            _ if !sum.wide || Range::of(ty).includes(sum.range) => sum,
            (Some(_), Some(_), _) | (None, None, _) => sum,
            (Some(fixed), _, BinaryOp::Add) => apply(a, &self.confined(b, Range::new(low - fixed, high - fixed))),
            (Some(fixed), _, _) => apply(a, &self.confined(b, Range::new(fixed - high, fixed - low))),
            (_, Some(fixed), BinaryOp::Add) => apply(&self.confined(a, Range::new(low - fixed, high - fixed)), b),
            (_, Some(fixed), _) => apply(&self.confined(a, Range::new(low + fixed, high + fixed)), b),
        }
    }

    pub fn product(&mut self, a: &Term, b: &Term) -> Term {
        if a.range.magnitude().saturating_mul(b.range.magnitude()) <= Range::WORD.high {
            return a.times(b);
        }
        let is_first = a.value().is_some() || (b.value().is_none() && a.range.magnitude() <= b.range.magnitude());
        let (first, second) = if is_first { (a, b) } else { (b, a) };
        let limit = if first.value().is_some() { Range::WORD } else { Range::around_zero(MAX_FACTOR) };
        let first = self.confined(first, limit);
        first.times(self.confined(second, Range::around_zero(Range::WORD.high / first.range.magnitude().max(1))))
    }

    /// Truncates as C does. A divisor of 0 gives 0, as in the spec.
    fn division(&mut self, op: BinaryOp, a: &Term, b: &Term) -> Term {
        let apply = |a: &Term, b: &Term| if op == BinaryOp::Div { a.over(b) } else { a.modulo(b) };
        if a.range.low >= 0 && b.range.low > 0 {
            return apply(a, b);
        }
        let [a, b] = [a, b].map(|operand| {
            let operand = self.confined(operand, Range::WORD);
            self.short(&operand)
        });
        let (dividend, divisor) = (self.magnitude(&a), self.magnitude(&b));
        if divisor.range.high == 0 {
            return 0.into();
        }
        let size = apply(&dividend, &divisor.within(Range::new(1, Range::WORD.high)));
        let size = self.select(&b.equals(0), 0, size);
        let (a_negative, b_negative) = (a.below(0), b.below(0));
        let negative = match op {
            BinaryOp::Div => a_negative.and(b_negative.not()).or(a_negative.not().and(b_negative)),
            _ => a_negative,
        };
        self.select(&negative, size.negated(), &size)
    }

    fn magnitude(&mut self, value: &Term) -> Term {
        self.select(&value.below(0), value.negated(), value).within(Range::new(0, Range::WORD.high))
    }

    fn shift(&mut self, op: BinaryOp, ty: IntType, a: &Term, amount: &Term) -> Term {
        let allowed = Range::new(0, i128::from(ty.bits) - 1);
        if op == BinaryOp::Shr && allowed.includes(amount.range) && amount.range.low > MAX_SHIFT && !a.wide {
            return self.select(&a.below(0), -1, 0);
        }
        let power = Term::power_of_two(&self.confined(amount, allowed.meet(Range::new(0, MAX_SHIFT))));
        if op == BinaryOp::Shl {
            return self.product(a, &power);
        }
        if a.range.low >= 0 {
            return a.over(power);
        }
        // Rounding down: the bits of a negative number are those of its complement, inverted.
        let (a, natural) = (self.confined(a, Range::around_zero(1 << MAX_SHIFT)), Range::new(0, Range::WORD.high));
        let (a, minus_one) = (self.short(&a), Term::from(-1));
        let negative = minus_one.minus(minus_one.minus(&a).within(natural).over(&power));
        self.select(&a.below(0), negative, a.within(natural).over(&power))
    }

    fn bitwise(&mut self, op: BinaryOp, a: &Term, b: &Term) -> Term {
        if op == BinaryOp::BitAnd {
            return self.common_bits(a, b);
        }
        let (a, b) = (self.bit_operand(a), self.bit_operand(b));
        let common = self.common_bits(&a, &b);
        let result = a.plus(&b).minus(common.times(if op == BinaryOp::BitOr { 1 } else { 2 }));
        let top = 1 << width(a.range.join(b.range));
        result.within(Range::new(if a.range.low.min(b.range.low) < 0 { -top } else { 0 }, top - 1))
    }

    /// `a & ~b`, whose second operand alone would not fit in a word if it is unsigned.
    pub fn without_bits(&mut self, a: &Term, b: &Term) -> Term {
        let a = self.bit_operand(a);
        let rest = a.minus(self.common_bits(&a, b));
        if a.range.low >= 0 { rest.within(Range::new(0, a.range.high)) } else { rest }
    }

    /// `a & b` in two's complement, as a sum over the bits.
    fn common_bits(&mut self, a: &Term, b: &Term) -> Term {
        if a.value().is_some() && b.value().is_none() {
            return self.common_bits(b, a);
        }
        // A mask that keeps high bits but not the sign would make a negative number a huge one.
        let keeps_high_bits = b.value().is_some_and(|mask| mask >= 1 << (MAX_BITS - 1));
        let a = if keeps_high_bits { self.confined(a, Range::new(0, Range::WORD.high)) } else { a.clone() };
        let a = self.bit_operand(&a);
        let b = match b.value() {
            Some(mask) if a.range.low >= 0 => Term::from(mask & ((1 << width(a.range)) - 1)),
            _ => self.bit_operand(b),
        };
        let bits = width(a.range.join(b.range));
        // Adding the sign bit's weight makes a number positive, and leaves its other bits as they are.
        let raised = |value: &Term| value.plus(if value.range.low < 0 { 1 << bits } else { 0 });
        if let Some(mask) = b.value().filter(|&mask| mask >= 0 && mask & (mask + 1) == 0) {
            return raised(&a).modulo(mask + 1);
        }
        let bit = |value: &Term, position: u32| raised(value).over(1 << position).modulo(2);
        let sign = |value: &Term| if value.range.low < 0 { Term::from(1).minus(bit(value, bits)) } else { 0.into() };
        let terms = (0..bits).map(|position| bit(&a, position).times(bit(&b, position)).times(1 << position));
        let sum = terms.fold(Term::from(0), |sum, term| sum.plus(term));
        self.short(&sum.minus(sign(&a).times(sign(&b)).times(1 << bits)))
    }

    fn bit_operand(&mut self, value: &Term) -> Term {
        let value = self.confined(value, Range::around_zero((1 << (MAX_BITS - 1)) - 1));
        if value.size > 2 { self.saved(&value) } else { value }
    }
}

/// How many bits, the sign aside, hold every number in the range.
pub fn width(range: Range) -> u32 {
    i128::BITS - range.magnitude().leading_zeros()
}
