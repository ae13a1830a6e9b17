//! What is known of a few related variables: the reduced product of a zone and linear equalities.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Range,
    equalities::Equalities,
    linear::{Linear, Var},
    zone::{Feasible, Zone},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pack {
    pub zone: Zone,
    pub equalities: Equalities,
    /// They may have wrapped, so the equalities that they are in hold only modulo the size of their types.
    pub wrapped: BTreeSet<Var>,
    /// The latest tests that no zone can say, such as `more <= room - used`, as forms that are at most 0.
    tested: Vec<Linear>,
}

const MAX_TESTED: usize = 3;

/// What is known of a number, in terms of variables.
#[derive(Clone, Debug)]
pub struct Value {
    pub range: Range,
    pub low: Linear,
    pub high: Linear,
    /// It is congruent to this, modulo the size of its type.
    pub residue: Option<Linear>,
}

impl Value {
    pub fn within(range: Range) -> Self {
        Self { range, low: range.low.into(), high: range.high.into(), residue: range.value().map(Linear::from) }
    }

    pub fn exactly(form: Linear, range: Range) -> Self {
        Self { range, low: form.clone(), high: form.clone(), residue: Some(form) }
    }

    pub fn is_exact(&self) -> bool {
        self.low == self.high
    }
}

impl Pack {
    pub fn is_top(&self) -> bool {
        self.zone.vars().len() == 1 && self.equalities.rows().is_empty()
    }

    pub fn may_have_wrapped(&self, form: &Linear) -> bool {
        form.variables().any(|var| self.wrapped.contains(&var))
    }

    /// Multiples of the form that one equality lets it be written as, each with its factor.
    fn restatements(&self, form: &Linear) -> impl Iterator<Item = (Linear, i128)> {
        let rows =
            self.equalities.rows().iter().filter(|row| row.as_difference().is_none() && !self.may_have_wrapped(row));
        let ways =
            rows.flat_map(|row| form.variables().filter(|&var| row.coefficient(var) != 0).map(move |var| (row, var)));
        ways.filter_map(|(row, var)| form.without(var, row)).filter(|(form, _)| form.is_small())
    }

    pub fn upper(&self, form: &Linear) -> i128 {
        let plain = self.zone.upper(form);
        if form.as_difference().is_some() {
            return plain;
        }
        let by_tests = self.tested.iter().map(|test| self.zone.upper(&form.minus(test)));
        let by_rows = self.restatements(form).map(|(it, factor)| self.zone.upper(&it).div_euclid(factor));
        by_tests.chain(by_rows).fold(plain, i128::min)
    }

    /// Assumes that the form is at most 0.
    pub fn constrain(&mut self, form: &Linear) -> Feasible {
        let (restated, ties) = (self.restatements(form).collect_vec(), self.zone.ties());
        if form.as_difference().is_none() && !self.tested.contains(form) {
            self.tested.insert(0, form.clone());
            self.tested.truncate(MAX_TESTED);
        }
        self.zone.constrain(form)?;
        restated.iter().try_for_each(|(form, _)| self.zone.constrain(form))?;
        self.reduce(&ties)
    }

    /// Assumes that the form is 0.
    pub fn equate(&mut self, form: &Linear) -> Feasible {
        if !self.may_have_wrapped(form) {
            self.equalities.add(form.clone());
        }
        self.constrain(form)?;
        self.constrain(&form.negated())
    }

    /// Tells each domain what the other knows, but for the zone's `known` ties. The zone is closed.
    fn reduce(&mut self, known: &[(Var, Var)]) -> Feasible {
        for row in self.equalities.rows().iter().filter(|row| !row.variables().any(|it| self.wrapped.contains(&it))) {
            self.zone.constrain(row)?;
            self.zone.constrain(&row.negated())?;
        }
        for (a, b) in self.zone.ties().into_iter().filter(|tie| !known.contains(tie)) {
            let row = Linear::difference(a, b).minus(&self.zone.bound(a, b).into());
            if !self.may_have_wrapped(&row) {
                self.equalities.add(row);
            }
        }
        Ok(())
    }

    /// Makes a widened pack fit for use.
    pub fn closed(mut self) -> Feasible<Self> {
        self.zone.close()?;
        self.reduce(&self.zone.ties()).map(|()| self)
    }

    pub fn forget(&mut self, is_lost: impl Fn(Var) -> bool) {
        self.zone.forget(&is_lost);
        self.equalities.forget(&is_lost);
        self.tested.retain(|test| !test.variables().any(&is_lost));
        self.wrapped.retain(|&var| !is_lost(var));
    }

    pub fn only(&self, is_kept: impl Fn(Var) -> bool) -> Self {
        let mut part = self.clone();
        part.forget(|var| !is_kept(var));
        part
    }

    /// All at once. The values speak only of this pack's variables.
    pub fn assign(&mut self, stores: &[(Var, Value)]) -> Feasible {
        if let Some(amounts) = stores.iter().map(|(var, value)| self.step_of(*var, value)).collect::<Option<Vec<_>>>() {
            for (&(var, _), amount) in stores.iter().zip(amounts) {
                self.zone.shift(var, amount);
                self.equalities.shift(var, amount);
                self.tested.retain(|test| test.coefficient(var) == 0);
            }
            return Ok(());
        }
        let (before, stored) = (self.clone(), stores.iter().map(|store| store.0).collect_vec());
        let read = stores.iter().flat_map(|(_, it)| it.low.variables().chain(it.high.variables())).collect_vec();
        let value = |var: Var| stores.iter().find(|store| store.0 == var).map(|store| &store.1);
        self.zone.assign(&stored, &read, |a, b| {
            let gap = match (value(a), value(b)) {
                (Some(a), Some(b)) => a.high.minus(&b.low),
                (Some(a), None) => a.high.minus(&b.into()),
                (None, b) => Linear::from(a).minus(b.map_or(&Linear::default(), |it| &it.low)),
            };
            let [ours, theirs] = [a, b].map(|var| value(var).map_or_else(|| before.zone.range(var), |it| it.range));
            before.upper(&gap).min(ours.high - theirs.low)
        })?;
        self.tested.retain(|test| !test.variables().any(|var| stored.contains(&var)));
        self.equalities.assign(&stores.iter().map(|(var, it)| (*var, it.residue.as_ref())).collect_vec());
        for (var, value) in stores {
            match value.residue.as_ref().is_some_and(|form| !value.is_exact() || before.may_have_wrapped(form)) {
                true => self.wrapped.insert(*var),
                false => self.wrapped.remove(var),
            };
        }
        let ties = before.zone.ties().into_iter().filter(|(a, b)| !stored.contains(a) && !stored.contains(b));
        self.reduce(&ties.collect_vec())
    }

    /// The constant that the value adds to the variable, if that is all. This is the commonest store, and the quickest.
    fn step_of(&self, var: Var, value: &Value) -> Option<i128> {
        let (Range { low, high }, amount) = (self.zone.range(var), value.low.constant());
        let is_step = value.is_exact() && value.low.terms() == [(var, 1)];
        (is_step && value.range == Range::new(low + amount, high + amount)).then_some(amount)
    }

    pub fn meet(&mut self, other: &Self) -> Feasible {
        self.zone.meet(&other.zone)?;
        self.wrapped.extend(&other.wrapped);
        other.equalities.rows().iter().for_each(|row| self.equalities.add(row.clone()));
        self.reduce(&[])
    }

    pub fn join(&self, other: &Self) -> Self {
        self.joined(other, self.zone.join(&other.zone))
    }

    /// The first rounds only join. Later ones pass over more and more of the thresholds, which are in order.
    pub fn widen(&self, other: &Self, round: usize, thresholds: &[i128]) -> Self {
        const JOINS: usize = 1;
        const CAREFUL_ROUNDS: usize = 8;
        /// A constant, and those on either side of it.
        const KEPT: usize = 3;
        let outermost = || [&thresholds[..KEPT], &thresholds[thresholds.len() - KEPT..]].concat();
        match round {
            ..JOINS => self.join(other),
            CAREFUL_ROUNDS.. if thresholds.len() > 2 * KEPT => {
                self.joined(other, self.zone.widen(&other.zone, &outermost()))
            }
            _ => self.joined(other, self.zone.widen(&other.zone, thresholds)),
        }
    }

    fn joined(&self, other: &Self, zone: Zone) -> Self {
        let tested = self.tested.iter().filter(|test| other.tested.contains(test)).cloned().collect();
        Self {
            zone,
            equalities: self.equalities.join(&other.equalities),
            wrapped: &self.wrapped | &other.wrapped,
            tested,
        }
    }
}
