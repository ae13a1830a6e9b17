//! Variables, and sums of their multiples.

use itertools::{EitherOrBoth, Itertools};
use num_integer::gcd;

use super::Range;
use crate::spec::IntType;

/// Forms within these limits can be added, scaled by each other's coefficients and bounded with no overflow.
const MAX_COEFFICIENT: u128 = 1 << 24;
const MAX_CONSTANT: u128 = 1 << 96;

/// An integer cell, now or earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var {
    /// Elimination takes lower tiers first. It is 0 outside one.
    pub tier: u8,
    /// 0 for the present value, or else the depth of the loop at whose entry the cell held this one.
    pub age: u16,
    pub cell: u32,
    bits: u8,
    signed: bool,
}

impl Var {
    /// Stands for the number 1 in a form, and for 0 in a difference.
    pub const UNIT: Self = Self { tier: 100, age: 0, cell: u32::MAX, bits: 0, signed: false };

    pub fn new(cell: usize, IntType { bits, signed }: IntType) -> Self {
        Self { tier: 0, age: 0, cell: cell as u32, bits, signed }
    }

    pub fn aged(self, age: u16) -> Self {
        Self { age, ..self }
    }

    pub fn in_tier(self, tier: u8) -> Self {
        Self { tier, ..self }
    }

    pub fn int(self) -> IntType {
        IntType { bits: self.bits, signed: self.signed }
    }

    /// What its type allows.
    pub fn limits(self) -> Range {
        if self == Self::UNIT { Range::new(0, 0) } else { Range::of(self.int()) }
    }
}

/// Its terms are in order, and no coefficient is 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Linear(Vec<(Var, i128)>);

impl From<i128> for Linear {
    fn from(number: i128) -> Self {
        [(Var::UNIT, number)].into_iter().collect()
    }
}

impl From<Var> for Linear {
    fn from(var: Var) -> Self {
        Self(Vec::from_iter((var != Var::UNIT).then_some((var, 1))))
    }
}

/// No variable may come twice.
impl FromIterator<(Var, i128)> for Linear {
    fn from_iter<I: IntoIterator<Item = (Var, i128)>>(terms: I) -> Self {
        let mut terms: Vec<_> = terms.into_iter().filter(|term| term.1 != 0).collect();
        terms.sort_unstable();
        Self(terms)
    }
}

impl Linear {
    pub fn difference(a: Var, b: Var) -> Self {
        Self::from(a).minus(&b.into())
    }

    /// With the constant, as the last.
    pub fn all_terms(&self) -> &[(Var, i128)] {
        &self.0
    }

    pub fn terms(&self) -> &[(Var, i128)] {
        &self.0[..self.0.len() - usize::from(self.0.last().is_some_and(|term| term.0 == Var::UNIT))]
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> {
        self.terms().iter().map(|term| term.0)
    }

    pub fn coefficient(&self, var: Var) -> i128 {
        self.0.iter().find(|term| term.0 == var).map_or(0, |term| term.1)
    }

    pub fn constant(&self) -> i128 {
        self.coefficient(Var::UNIT)
    }

    pub fn is_small(&self) -> bool {
        self.constant().unsigned_abs() <= MAX_CONSTANT
            && self.terms().iter().all(|term| term.1.unsigned_abs() <= MAX_COEFFICIENT)
    }

    /// The two variables, if it is their difference plus a constant. Either may be `Var::UNIT`.
    pub fn as_difference(&self) -> Option<(Var, Var)> {
        match *self.terms() {
            [] => Some((Var::UNIT, Var::UNIT)),
            [(a, 1)] => Some((a, Var::UNIT)),
            [(b, -1)] => Some((Var::UNIT, b)),
            [(a, 1), (b, -1)] | [(b, -1), (a, 1)] => Some((a, b)),
            _ => None,
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combined(1, other, 1).unwrap_or_default()
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.combined(1, other, -1).unwrap_or_default()
    }

    pub fn negated(&self) -> Self {
        Self::default().minus(self)
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        self.combined(factor, &Self::default(), 0).filter(Self::is_small)
    }

    /// `ours * self + theirs * other`, unless that overflows.
    fn combined(&self, ours: i128, other: &Self, theirs: i128) -> Option<Self> {
        let mut terms = Vec::with_capacity(self.0.len() + other.0.len());
        for pair in self.0.iter().merge_join_by(&other.0, |a, b| a.0.cmp(&b.0)) {
            let (var, a, b) = match pair {
                EitherOrBoth::Both(a, b) => (a.0, a.1, b.1),
                EitherOrBoth::Left(a) => (a.0, a.1, 0),
                EitherOrBoth::Right(b) => (b.0, 0, b.1),
            };
            match a.checked_mul(ours)?.checked_add(b.checked_mul(theirs)?)? {
                0 => {}
                i128::MIN => return None,
                sum => terms.push((var, sum)),
            }
        }
        Some(Self(terms))
    }

    /// A positive multiple of this form, less the multiple of `row` that cancels `var`. Also gives the factor.
    pub fn without(&self, var: Var, row: &Self) -> Option<(Self, i128)> {
        let (ours, theirs) = (self.coefficient(var), row.coefficient(var));
        let divisor = gcd(ours, theirs) * theirs.signum();
        Some((self.combined(theirs / divisor, row, -ours / divisor)?, theirs / divisor))
    }

    /// The simplest form with the same zeros.
    pub fn normalised(mut self) -> Self {
        let Some(&(_, first)) = self.0.first().filter(|term| term.1 != 1) else { return self };
        let divisor = self.0.iter().fold(0, |all, term| if all == 1 { 1 } else { gcd(all, term.1) }) * first.signum();
        self.0.iter_mut().for_each(|term| term.1 /= divisor);
        self
    }

    /// With other variables for its own.
    pub fn renamed(&self, rename: impl Fn(Var) -> Var) -> Self {
        self.terms().iter().map(|&(var, factor)| (rename(var), factor)).chain([(Var::UNIT, self.constant())]).collect()
    }

    /// The terms that pass the test, with no constant.
    pub fn part(&self, test: impl Fn(Var) -> bool) -> Self {
        Self(self.terms().iter().copied().filter(|term| test(term.0)).collect())
    }
}
