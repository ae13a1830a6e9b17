//! Zones: a bound on the difference of each two variables. Intervals are the differences from zero.
//!
//! Every type is finite, so every bound is. All but a widened zone are closed: no bound follows from two others.

use itertools::{Itertools, iproduct};

use super::{
    Range,
    linear::{Linear, Var},
};

/// A variable that it does not list may have any value of its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    /// In order, so that `Var::UNIT` is the last.
    vars: Vec<Var>,
    /// The most that the row's variable less the column's may be.
    bounds: Vec<i128>,
}

/// No state meets the constraints.
#[derive(Debug)]
pub struct Unreachable;

pub type Feasible<T = ()> = Result<T, Unreachable>;

impl Default for Zone {
    fn default() -> Self {
        Self { vars: vec![Var::UNIT], bounds: vec![0] }
    }
}

impl Zone {
    /// With `Var::UNIT`.
    pub fn vars(&self) -> &[Var] {
        &self.vars
    }

    fn position(&self, var: Var) -> Option<usize> {
        self.vars.binary_search(&var).ok()
    }

    fn at(&self, row: usize, column: usize) -> i128 {
        self.bounds[row * self.vars.len() + column]
    }

    /// The most that `a - b` may be.
    pub fn bound(&self, a: Var, b: Var) -> i128 {
        self.between((a, self.position(a)), (b, self.position(b)))
    }

    fn between(&self, (a, row): (Var, Option<usize>), (b, column): (Var, Option<usize>)) -> i128 {
        let zero = self.vars.len() - 1;
        match (row, column) {
            (Some(row), Some(column)) => self.at(row, column),
            _ if a == b => 0,
            _ => {
                row.map_or_else(|| a.limits().high, |row| self.at(row, zero))
                    + column.map_or_else(|| -b.limits().low, |column| self.at(zero, column))
            }
        }
    }

    pub fn range(&self, var: Var) -> Range {
        Range::new(-self.bound(Var::UNIT, var), self.bound(var, Var::UNIT))
    }

    /// The same bounds, on just these variables.
    fn over(&self, vars: Vec<Var>) -> Self {
        if vars == self.vars {
            return self.clone();
        }
        let found = vars.iter().map(|&var| (var, self.position(var))).collect_vec();
        Self { bounds: iproduct!(&found, &found).map(|(&a, &b)| self.between(a, b)).collect(), vars }
    }

    fn include(&mut self, vars: impl IntoIterator<Item = Var>) {
        let new = vars.into_iter().filter(|&var| self.position(var).is_none()).sorted_unstable().dedup().collect_vec();
        if !new.is_empty() {
            *self = self.over(self.vars.iter().copied().merge(new).collect());
        }
    }

    pub fn forget(&mut self, is_lost: impl Fn(Var) -> bool) {
        let kept = self.vars.iter().copied().filter(|&var| var == Var::UNIT || !is_lost(var)).collect_vec();
        if kept.len() < self.vars.len() {
            *self = self.over(kept);
        }
    }

    /// The most that the form may be, by the intervals and the best one difference.
    pub fn upper(&self, form: &Linear) -> i128 {
        if let Some((a, b)) = form.as_difference() {
            return self.bound(a, b) + form.constant();
        }
        let ends = form.terms().iter().map(|&(var, factor)| {
            (var, factor, if factor > 0 { self.bound(var, Var::UNIT) } else { self.bound(Var::UNIT, var) })
        });
        let ends = ends.collect_vec();
        let pairs = iproduct!(&ends, &ends).filter(|(a, b)| a.1 > 0 && b.1 < 0);
        let gain = pairs.map(|(a, b)| a.1.min(-b.1) * (a.2 + b.2 - self.bound(a.0, b.0))).max();
        form.constant() + ends.iter().map(|(_, factor, end)| factor.abs() * end).sum::<i128>() - gain.unwrap_or(0)
    }

    /// Assumes that the form is at most 0.
    pub fn constrain(&mut self, form: &Linear) -> Feasible {
        if let Some((a, b)) = form.as_difference() {
            return self.tighten(a, b, -form.constant());
        }
        let (terms, opposite) = (form.terms(), form.negated());
        if self.upper(&opposite) < 0 {
            return Err(Unreachable);
        }
        let side = |sign| terms.iter().map(move |&(var, factor)| (var, sign * factor)).filter(|term| term.1 > 0);
        let [added, taken] = [1, -1].map(|sign| side(sign).chain([(Var::UNIT, i128::MAX)]));
        for ((a, ours), (b, theirs)) in iproduct!(added, taken).filter(|(a, b)| a.0 != b.0) {
            let factor = ours.min(theirs);
            if let Some(pair) = Linear::difference(a, b).times(factor) {
                self.tighten(a, b, self.upper(&pair.plus(&opposite)).div_euclid(factor))?;
            }
        }
        Ok(())
    }

    /// Assumes that `a - b <= most`.
    pub fn tighten(&mut self, a: Var, b: Var, most: i128) -> Feasible {
        if most >= self.bound(a, b) {
            return Ok(());
        } else if most + self.bound(b, a) < 0 {
            return Err(Unreachable);
        }
        self.include([a, b]);
        let [a, b] = [a, b].map(|var| self.vars.partition_point(|&it| it < var));
        self.relax(a, most, b);
        Ok(())
    }

    /// Lets each bound be reached by way of this one on the difference of two positions.
    fn relax(&mut self, a: usize, most: i128, b: usize) {
        let size = self.vars.len();
        let onwards = self.bounds[b * size..][..size].to_vec();
        for row in self.bounds.chunks_mut(size) {
            let there = row[a].saturating_add(most);
            row.iter_mut().zip(&onwards).for_each(|(bound, on)| *bound = there.saturating_add(*on).min(*bound));
        }
    }

    pub fn close(&mut self) -> Feasible {
        (0..self.vars.len()).for_each(|middle| self.relax(middle, 0, middle));
        if (0..self.vars.len()).any(|it| self.at(it, it) < 0) { Err(Unreachable) } else { Ok(()) }
    }

    /// Each variable whose difference from a later one is fixed, with the last such one.
    pub fn ties(&self) -> Vec<(Var, Var)> {
        let partner = |a| (a + 1..self.vars.len()).rfind(|&b| self.at(a, b) + self.at(b, a) == 0);
        (0..self.vars.len()).filter_map(|a| Some((self.vars[a], self.vars[partner(a)?]))).collect()
    }

    /// Adds to a variable, which stays within its type.
    pub fn shift(&mut self, var: Var, amount: i128) {
        self.include([var]);
        let (size, moved) = (self.vars.len(), self.vars.partition_point(|&it| it < var));
        for other in 0..size {
            self.bounds[moved * size + other] += amount;
            self.bounds[other * size + moved] -= amount;
        }
    }

    /// Gives the variables new values all at once. `most` bounds each difference that one of them is in.
    pub fn assign(&mut self, stored: &[Var], read: &[Var], most: impl Fn(Var, Var) -> i128) -> Feasible {
        self.include(stored.iter().chain(read).copied());
        for ((&a, &b), bound) in iproduct!(&self.vars, &self.vars).zip(&mut self.bounds) {
            if a != b && (stored.contains(&a) || stored.contains(&b)) {
                *bound = most(a, b).min(a.limits().high - b.limits().low);
            }
        }
        self.close()
    }

    pub fn meet(&mut self, other: &Self) -> Feasible {
        self.include(other.vars.iter().copied());
        let theirs = other.over(self.vars.clone());
        self.bounds.iter_mut().zip(theirs.bounds).for_each(|(ours, theirs)| *ours = theirs.min(*ours));
        self.close()
    }

    pub fn join(&self, other: &Self) -> Self {
        self.loosened(other, |_, _, needed| needed)
    }

    /// A bound that has grown goes on to the next of the thresholds, which are in order.
    pub fn widen(&self, other: &Self, thresholds: &[i128]) -> Self {
        self.loosened(other, |a, b, needed| {
            let next = match (a, b) {
                (_, Var::UNIT) => thresholds.iter().copied().find(|&it| it >= needed),
                (Var::UNIT, _) => thresholds.iter().rev().map(|it| -it).find(|&it| it >= needed),
                _ => (-1..=1).find(|&it| it >= needed),
            };
            next.unwrap_or(i128::MAX).min(a.limits().high - b.limits().low)
        })
    }

    fn loosened(&self, other: &Self, loosen: impl Fn(Var, Var, i128) -> i128) -> Self {
        let common = self.vars.iter().copied().filter(|&var| other.position(var).is_some()).collect_vec();
        let (mut ours, theirs) = (self.over(common.clone()), other.over(common));
        for (((&a, &b), bound), &needed) in
            iproduct!(&theirs.vars, &theirs.vars).zip(&mut ours.bounds).zip(&theirs.bounds)
        {
            if needed > *bound {
                *bound = loosen(a, b, needed);
            }
        }
        ours
    }
}
