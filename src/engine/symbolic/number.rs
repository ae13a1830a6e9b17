//! An integer term with bounds, which stands for a vector of bits: they are its remainder by a power of two.
//!
//! A sum is left unwrapped until something looks at its value, and the bounds then say how many wraps are possible.
//! Mostly that is none, or one.

use num_bigint::BigInt;
use num_integer::Integer;
use z3::ast::{Bool, Int};

#[derive(Clone)]
pub struct Number {
    pub term: Int,
    pub low: BigInt,
    pub high: BigInt,
}

pub fn power(bits: u32) -> BigInt {
    BigInt::from(1) << bits
}

pub fn numeral(value: &BigInt) -> Int {
    i64::try_from(value).map_or_else(|_| value.to_string().parse().expect("a decimal is a numeral"), Int::from_i64)
}

/// The values of a type.
#[derive(Clone, Copy)]
pub struct Window {
    pub bits: u32,
    pub signed: bool,
}

impl Window {
    pub fn low(self) -> BigInt {
        if self.signed { -power(self.bits - 1) } else { BigInt::ZERO }
    }

    pub fn high(self) -> BigInt {
        self.low() + power(self.bits) - 1
    }

    /// How many times the value must be wrapped down to lie in it.
    fn turn(self, value: &BigInt) -> BigInt {
        (value - self.low()).div_floor(&power(self.bits))
    }
}

impl Number {
    pub fn constant(value: BigInt) -> Self {
        Self { term: numeral(&value), low: value.clone(), high: value }
    }

    /// The bounds must follow from those of the term's parts.
    pub fn new(term: impl FnOnce() -> Int, low: BigInt, high: BigInt) -> Self {
        if low == high { Self::constant(low) } else { Self { term: term(), low, high } }
    }

    pub fn as_constant(&self) -> Option<&BigInt> {
        (self.low == self.high).then_some(&self.low)
    }

    pub fn plus(&self, other: &Self) -> Self {
        match other.as_constant() {
            Some(value) if *value == BigInt::ZERO => self.clone(),
            _ => Self::new(|| &self.term + &other.term, &self.low + &other.low, &self.high + &other.high),
        }
    }

    pub fn times(&self, factor: &BigInt) -> Self {
        let (a, b) = (&self.low * factor, &self.high * factor);
        Self::new(|| numeral(factor) * &self.term, (&a).min(&b).clone(), a.max(b))
    }

    pub fn negated(&self) -> Self {
        self.times(&BigInt::from(-1))
    }

    /// Rounded down. The divisor is positive.
    pub fn over(&self, divisor: &BigInt) -> Self {
        Self::new(|| self.term.div(numeral(divisor)), self.low.div_floor(divisor), self.high.div_floor(divisor))
    }

    pub fn modulo(&self, divisor: &BigInt) -> Self {
        match self.over(divisor).as_constant() {
            Some(turns) => self.plus(&Self::constant(-turns * divisor)),
            None => Self::new(|| self.term.modulo(numeral(divisor)), BigInt::ZERO, divisor - 1),
        }
    }

    pub fn is_below(&self, other: &Self) -> Bool {
        match (self.high < other.low, self.low >= other.high) {
            (false, false) => self.term.lt(&other.term),
            (always, _) => Bool::from_bool(always),
        }
    }

    pub fn is_negative(&self) -> Bool {
        self.is_below(&Self::constant(BigInt::ZERO))
    }

    pub fn either(condition: &Bool, then: &Self, otherwise: &Self) -> Self {
        match condition.as_bool() {
            Some(true) => then.clone(),
            Some(false) => otherwise.clone(),
            None => {
                let (low, high) = ((&then.low).min(&otherwise.low), (&then.high).max(&otherwise.high));
                Self::new(|| condition.ite(&then.term, &otherwise.term), low.clone(), high.clone())
            }
        }
    }

    /// Negated where the condition holds.
    pub fn flipped_if(&self, condition: &Bool) -> Self {
        Self::either(condition, &self.negated(), self)
    }

    pub fn magnitude(&self) -> Self {
        let size = self.flipped_if(&self.is_negative());
        Self { low: size.low.max(BigInt::ZERO), ..size }
    }

    /// How many ways it may wrap into the window, besides one.
    pub fn wraps(&self, window: Window) -> BigInt {
        window.turn(&self.high) - window.turn(&self.low)
    }

    /// The value in the window that has the same bits, with a choice for each of [`Self::wraps`].
    pub fn wrapped(&self, window: Window) -> Self {
        let (first, size) = (window.turn(&self.low), power(window.bits));
        let shifted = |turn: &BigInt| self.plus(&Self::constant(-turn * &size));
        let (mut turn, mut value) = (window.turn(&self.high), shifted(&window.turn(&self.high)));
        if turn == first {
            return value;
        }
        while turn > first {
            let start = Self::constant(window.low() + &turn * &size);
            turn -= 1;
            value = Self::either(&self.is_below(&start), &shifted(&turn), &value);
        }
        Self { term: value.term, low: window.low(), high: window.high() }
    }

    /// The same bits, as near to the other as a constant can be.
    pub fn beside(&self, other: &Self, bits: u32) -> Self {
        let Some(value) = self.as_constant() else { return self.clone() };
        let middle: BigInt = (&other.low + &other.high + 1) >> 1;
        Self::constant(value - Window { bits, signed: true }.turn(&(value - middle)) * power(bits))
    }
}
