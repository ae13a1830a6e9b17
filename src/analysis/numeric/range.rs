//! Intervals of integers.

use itertools::iproduct;

use crate::spec::IntType;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    /// Stands for all integers, with room to add and subtract.
    pub const ALL: Self = Self::around_zero(1 << 100);
    pub const FLAG: Self = Self::new(0, 1);

    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub const fn around_zero(magnitude: i128) -> Self {
        Self::new(-magnitude, magnitude)
    }

    pub fn of(ty: IntType) -> Self {
        let high = if ty == IntType::U128 { i128::MAX } else { ty.max() };
        Self::new(ty.min(), high).meet(Self::ALL)
    }

    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn contains(self, value: i128) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn includes(self, other: Self) -> bool {
        self.meet(other) == other
    }

    pub fn magnitude(self) -> i128 {
        self.high.max(-self.low)
    }

    pub fn value(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    /// Of the products of their numbers, unless those are too large.
    pub(super) fn times(self, other: Self) -> Option<Self> {
        let mut products = iproduct!([self.low, self.high], [other.low, other.high]).map(|(a, b)| a.checked_mul(b));
        products.try_fold(Self::new(i128::MAX, i128::MIN), |all, it| Some(all.join(Self::new(it?, it?))))
    }
}
