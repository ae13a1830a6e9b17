//! Convex sets of points with rational coordinates, decided exactly by Fourier-Motzkin elimination.

use std::ops::{Add, Mul, Neg, Sub};

use itertools::{Itertools, iproduct};
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

pub type Number = BigRational;

/// A sum of multiples of variables, and a constant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Linear {
    /// By rising variable. No factor is zero.
    terms: Vec<(usize, Number)>,
    constant: Number,
}

impl Linear {
    pub fn variable(variable: usize) -> Self {
        Self { terms: vec![(variable, Number::one())], constant: Number::zero() }
    }

    pub fn as_number(&self) -> Option<&Number> {
        self.terms.is_empty().then_some(&self.constant)
    }

    pub fn has(&self, variable: usize) -> bool {
        self.factor(variable).is_some()
    }

    fn factor(&self, variable: usize) -> Option<&Number> {
        self.terms.iter().find(|it| it.0 == variable).map(|it| &it.1)
    }

    fn with(&self, variable: usize, value: &Self) -> Self {
        self.factor(variable).map_or_else(|| self.clone(), |it| self + &(&(value - &Self::variable(variable)) * it))
    }

    pub fn at_most(&self, other: &Self) -> Bound {
        Bound { excess: self - other, is_strict: false }
    }

    pub fn below(&self, other: &Self) -> Bound {
        Bound { excess: self - other, is_strict: true }
    }

    pub fn between(&self, [low, high]: [&Self; 2]) -> Zone {
        Zone(vec![low.at_most(self), self.at_most(high)])
    }

    pub fn equal_to(&self, other: &Self) -> Zone {
        self.between([other, other])
    }
}

impl From<Number> for Linear {
    fn from(constant: Number) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl Add for &Linear {
    type Output = Linear;

    fn add(self, other: Self) -> Linear {
        let pairs = self.terms.iter().merge_join_by(&other.terms, |a, b| a.0.cmp(&b.0));
        let terms = pairs.map(|pair| pair.map_any(Clone::clone, Clone::clone).reduce(|a, b| (a.0, a.1 + b.1)));
        Linear { terms: terms.filter(|it| !it.1.is_zero()).collect(), constant: &self.constant + &other.constant }
    }
}

impl Mul<&Number> for &Linear {
    type Output = Linear;

    fn mul(self, factor: &Number) -> Linear {
        let terms = self.terms.iter().filter(|_| !factor.is_zero()).map(|(variable, it)| (*variable, it * factor));
        Linear { terms: terms.collect(), constant: &self.constant * factor }
    }
}

impl Neg for &Linear {
    type Output = Linear;

    fn neg(self) -> Linear {
        Linear { terms: self.terms.iter().map(|(variable, it)| (*variable, -it)).collect(), constant: -&self.constant }
    }
}

impl Sub for &Linear {
    type Output = Linear;

    fn sub(self, other: Self) -> Linear {
        self + &-other
    }
}

/// The excess is at most 0, or below it.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    excess: Linear,
    is_strict: bool,
}

impl Bound {
    pub fn negated(&self) -> Self {
        Self { excess: -&self.excess, is_strict: !self.is_strict }
    }

    pub fn has_variables(&self) -> bool {
        !self.excess.terms.is_empty()
    }

    fn is_false(&self) -> bool {
        self.excess.as_number().is_some_and(|it| it.is_positive() || (self.is_strict && it.is_zero()))
    }

    /// Its first factor is then 1 or -1.
    fn scaled(self) -> Self {
        match self.excess.terms.first().map(|it| it.1.abs()).filter(|it| !it.is_one()) {
            Some(factor) => Self { excess: &self.excess * &factor.recip(), ..self },
            None => self,
        }
    }

    /// As in `limit >= 10`.
    fn text(&self, names: &[&str]) -> String {
        let is_upper = self.excess.terms.first().is_none_or(|it| it.1.is_positive());
        let Linear { terms, constant } = if is_upper { self.excess.clone() } else { -&self.excess };
        let terms = terms.iter().enumerate().map(|(at, (variable, factor))| {
            let sign = if at == 0 {
                ""
            } else if factor.is_negative() {
                " - "
            } else {
                " + "
            };
            let times = if factor.abs().is_one() { String::new() } else { format!("{} * ", in_digits(&factor.abs())) };
            format!("{sign}{times}{}", names[*variable])
        });
        let relation = [[">=", ">"], ["<=", "<"]][usize::from(is_upper)][usize::from(self.is_strict)];
        format!("{} {relation} {}", terms.format(""), in_digits(&-constant))
    }
}

/// With a decimal point if that is exact, and else as a fraction.
pub fn in_digits(number: &Number) -> String {
    const MOST_PLACES: usize = 12;
    let shifted = std::iter::successors(Some(number.abs()), |it| Some(it * whole(10)));
    match shifted.take(MOST_PLACES).enumerate().find(|(_, it)| it.is_integer()) {
        Some((places @ 1.., digits)) => {
            let digits = format!("{:0>1$}", digits.to_string(), places + 1);
            let (before, after) = digits.split_at(digits.len() - places);
            format!("{}{before}.{after}", if number.is_negative() { "-" } else { "" })
        }
        _ => number.to_string(),
    }
}

pub fn whole(number: i128) -> Number {
    Number::from_integer(number.into())
}

/// One end of a range, with whether it is left out.
pub type End = Option<(Number, bool)>;

/// The points that meet every bound.
#[derive(Clone, Debug, Default)]
pub struct Zone(Vec<Bound>);

impl From<Bound> for Zone {
    fn from(bound: Bound) -> Self {
        Self(vec![bound])
    }
}

impl FromIterator<Bound> for Zone {
    /// Of bounds that are parallel, it keeps the tightest.
    fn from_iter<T: IntoIterator<Item = Bound>>(bounds: T) -> Self {
        let bounds = bounds.into_iter().filter(|it| it.has_variables() || it.is_false()).map(Bound::scaled);
        let tightest_first = bounds.sorted_by(|a, b| {
            let by_direction = a.excess.terms.cmp(&b.excess.terms);
            by_direction.then_with(|| (&b.excess.constant, b.is_strict).cmp(&(&a.excess.constant, a.is_strict)))
        });
        Self(tightest_first.dedup_by(|a, b| a.excess.terms == b.excess.terms).collect())
    }
}

impl Zone {
    pub fn and(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).cloned().collect()
    }

    pub fn with(&self, variable: usize, value: &Linear) -> Self {
        self.0.iter().map(|it| Bound { excess: it.excess.with(variable, value), is_strict: it.is_strict }).collect()
    }

    /// Any value of the variables that are not kept will do.
    pub fn keeping(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let mut zone = self.clone();
        while !zone.0.iter().any(Bound::is_false) {
            let uses = zone.0.iter().flat_map(|it| &it.excess.terms).map(|it| it.0).filter(|&it| !is_kept(it));
            let Some((_, rarest)) = uses.sorted().dedup_with_count().min() else { break };
            zone = zone.without(rarest);
        }
        zone
    }

    fn without(&self, variable: usize) -> Self {
        let (mut sides, mut others) = ([Vec::new(), Vec::new()], Vec::new());
        for bound in &self.0 {
            match bound.excess.factor(variable) {
                Some(it) => {
                    sides[usize::from(it.is_positive())].push((&bound.excess * &it.abs().recip(), bound.is_strict))
                }
                None => others.push(bound.clone()),
            }
        }
        let sums = iproduct!(&sides[0], &sides[1]).map(|(a, b)| Bound { excess: &a.0 + &b.0, is_strict: a.1 || b.1 });
        others.into_iter().chain(sums).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.keeping(|_| false).0.iter().any(Bound::is_false)
    }

    fn implies(&self, bound: &Bound) -> bool {
        self.0.contains(bound) || self.and(&bound.negated().into()).is_empty()
    }

    /// Without the bounds that the others imply.
    pub fn tidied(mut self) -> Self {
        for at in (0..self.0.len()).rev() {
            let bound = self.0.remove(at);
            if !self.implies(&bound) {
                self.0.insert(at, bound);
            }
        }
        self
    }

    /// What none of the others has of it, in parts that do not overlap.
    pub fn outside<'z>(&self, others: impl IntoIterator<Item = &'z Self>) -> Vec<Self> {
        let mut parts = Vec::from_iter((!self.is_empty()).then(|| self.clone()));
        for other in others {
            let cut = |mut rest: Self| {
                if rest.and(other).is_empty() {
                    return vec![rest];
                }
                let pieces = other.0.iter().map(|bound| {
                    let piece = rest.and(&bound.negated().into());
                    rest = rest.and(&bound.clone().into());
                    piece
                });
                pieces.filter(|it| !it.is_empty()).collect()
            };
            parts = parts.into_iter().flat_map(cut).collect();
            if parts.is_empty() {
                break;
            }
        }
        parts
    }

    /// Their union, if that is convex.
    fn joined(&self, other: &Self) -> Option<Self> {
        let shared = |a: &Self, b: &Self| a.0.iter().filter(|it| b.implies(it)).cloned().collect::<Self>();
        Some(shared(self, other).and(&shared(other, self))).filter(|it| it.outside([self, other]).is_empty())
    }

    /// Adds it to a union, which it leaves in few parts.
    pub fn add_to(self, union: &mut Vec<Self>) {
        match union.iter().enumerate().rev().find_map(|(at, it)| Some((at, self.joined(it)?))) {
            Some((at, both)) => {
                union.remove(at);
                both.add_to(union);
            }
            None => union.push(self.tidied()),
        }
    }

    /// The least and the most that the sum is, of a zone that is not empty.
    pub fn range(&self, sum: &Linear) -> [End; 2] {
        const SUM: usize = usize::MAX;
        let mut ends = [None, None];
        for Bound { excess, is_strict } in self.and(&Linear::variable(SUM).equal_to(sum)).keeping(|it| it == SUM).0 {
            let Some(factor) = excess.factor(SUM) else { continue };
            ends[usize::from(factor.is_positive())] = Some((-&excess.constant / factor, is_strict));
        }
        ends
    }

    /// Values of these variables, as round as is easy, for a zone that is not empty.
    pub fn sample(&self, variables: impl Iterator<Item = usize>) -> Vec<Number> {
        let mut zone = self.clone();
        let value = |variable| {
            let [low, high] = zone.range(&Linear::variable(variable));
            let is_inside = |it: &Number| {
                low.as_ref().is_none_or(|(end, is_open)| end < it || (end == it && !is_open))
                    && high.as_ref().is_none_or(|(end, is_open)| it < end || (end == it && !is_open))
            };
            let ends = low.iter().chain(&high).map(|it| it.0.clone()).collect_vec();
            let nearby =
                ends.iter().flat_map(|it| [it.ceil(), it.floor(), it.floor() + whole(1), it.ceil() - whole(1)]);
            let middle = ends.iter().sum::<Number>() / whole(2);
            let value = nearby.chain(ends.iter().cloned()).find(is_inside).unwrap_or(middle);
            zone = zone.with(variable, &value.clone().into());
            value
        };
        variables.map(value).collect()
    }

    pub fn text(&self, names: &[&str]) -> String {
        self.0.iter().map(|it| it.text(names)).join(" && ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds_at(zone: &Zone, point: &[Number]) -> bool {
        let fixed = point.iter().enumerate().fold(zone.clone(), |zone, (at, it)| zone.with(at, &it.clone().into()));
        fixed.0.is_empty()
    }

    #[test]
    fn sets_agree_with_their_points() {
        let mut random = fastrand::Rng::with_seed(1);
        let points = iproduct!(-4..=4, -4..=4).map(|(x, y)| [x, y].map(|it| whole(it) / whole(2))).collect_vec();
        for _ in 0..40 {
            let mut bound = || {
                let [a, b, c] = [(); 3].map(|()| whole(random.i128(-2..=2)));
                let excess = &(&(&Linear::variable(0) * &a) + &(&Linear::variable(1) * &b)) + &c.into();
                Bound { excess, is_strict: random.bool() }
            };
            let [first, second] = [(); 2].map(|()| Zone::from_iter([bound(), bound(), bound()]));
            let (rest, shadow, mut union) = (first.outside([&second]), first.keeping(|it| it == 0), Vec::new());
            rest.iter().chain([&second]).filter(|it| !it.is_empty()).for_each(|it| it.clone().add_to(&mut union));
            assert!(first.is_empty() || holds_at(&first, &first.sample(0..2)));
            for point in &points {
                let [in_first, in_second] = [&first, &second].map(|it| holds_at(it, point));
                assert_eq!(rest.iter().filter(|it| holds_at(it, point)).count(), usize::from(in_first && !in_second));
                assert_eq!(union.iter().any(|it| holds_at(it, point)), in_first || in_second);
                assert_eq!(holds_at(&shadow, point), !first.with(0, &point[0].clone().into()).is_empty());
            }
        }
    }

    #[test]
    fn a_number_is_written_exactly() {
        let written =
            [(19, 2), (-1, 20), (1, 3), (4, 1)].map(|(above, below)| in_digits(&(whole(above) / whole(below))));
        assert_eq!(written, ["9.5", "-0.05", "1/3", "4"]);
    }
}
