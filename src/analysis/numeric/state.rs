//! What is known at one point of a function: each pack by itself. One pack sees another only as intervals.

use std::{collections::BTreeMap, rc::Rc};

use itertools::Itertools;

use super::{
    Range,
    linear::{Linear, Var},
    pack::{Pack, Value},
    packing::Packing,
    zone::{Feasible, Unreachable},
};

#[derive(Clone)]
pub struct State {
    packing: Rc<Packing>,
    /// Nothing is known of those that it leaves out.
    packs: BTreeMap<usize, Rc<Pack>>,
}

impl State {
    pub fn top(packing: &Rc<Packing>) -> Self {
        Self { packing: packing.clone(), packs: BTreeMap::new() }
    }

    pub fn pack(&self, id: usize) -> Rc<Pack> {
        self.packs.get(&id).cloned().unwrap_or_default()
    }

    pub fn pack_mut(&mut self, id: usize) -> &mut Pack {
        Rc::make_mut(self.packs.entry(id).or_default())
    }

    pub fn range(&self, var: Var) -> Range {
        self.packs.get(&self.packing.home(var)).map_or(var.limits(), |pack| pack.zone.range(var))
    }

    fn homes(&self, form: &Linear) -> Vec<usize> {
        form.variables().map(|var| self.packing.home(var)).sorted_unstable().dedup().collect()
    }

    pub fn upper(&self, form: &Linear) -> i128 {
        if let [(var, factor)] = *form.terms() {
            let Range { low, high } = self.range(var);
            return form.constant() + factor * if factor > 0 { high } else { low };
        }
        let part = |id| self.pack(id).upper(&form.part(|var| self.packing.home(var) == id));
        form.constant() + self.homes(form).into_iter().map(part).sum::<i128>()
    }

    pub fn lower(&self, form: &Linear) -> i128 {
        -self.upper(&form.negated())
    }

    /// A form in one pack's variables that is at most this one, or with `is_above` at least.
    fn seen_from(&self, id: usize, form: &Linear, is_above: bool) -> Linear {
        let own = form.part(|var| self.packing.home(var) == id);
        if own.terms().len() == form.terms().len() {
            return form.clone();
        }
        let rest = form.minus(&own);
        own.plus(&if is_above { self.upper(&rest) } else { self.lower(&rest) }.into())
    }

    /// The same, if the other packs' variables are constants.
    fn exactly_in(&self, id: usize, form: &Linear) -> Option<Linear> {
        Some(self.seen_from(id, form, false)).filter(|it| it.is_small() && *it == self.seen_from(id, form, true))
    }

    /// Assumes that the form is at most 0.
    pub fn constrain(&mut self, form: &Linear) -> Feasible {
        if self.lower(form) > 0 {
            return Err(Unreachable);
        }
        for id in self.homes(form) {
            let seen = self.seen_from(id, form, false);
            if self.pack(id).upper(&seen) > 0 {
                self.pack_mut(id).constrain(&seen)?;
            }
        }
        Ok(())
    }

    /// Notes an equality whose two bounds have been assumed.
    pub fn equate(&mut self, form: &Linear) -> Feasible {
        for id in self.homes(form).into_iter().filter(|_| form.as_difference().is_none()) {
            if let Some(seen) = self.exactly_in(id, form) {
                self.pack_mut(id).equate(&seen)?;
            }
        }
        Ok(())
    }

    /// All at once.
    pub fn assign(&mut self, stores: Vec<(Var, Value)>) -> Feasible {
        let mut by_pack = BTreeMap::<_, Vec<_>>::new();
        for (var, Value { range, low, high, residue }) in stores {
            let id = self.packing.home(var);
            let (low, high) = (self.seen_from(id, &low, false), self.seen_from(id, &high, true));
            let value = Value { range, low, high, residue: residue.and_then(|form| self.exactly_in(id, &form)) };
            by_pack.entry(id).or_default().push((var, value));
        }
        by_pack.into_iter().try_for_each(|(id, stores)| self.pack_mut(id).assign(&stores))
    }

    pub fn forget(&mut self, vars: &[Var]) {
        for (id, lost) in vars.iter().into_group_map_by(|&&var| self.packing.home(var)) {
            if let Some(pack) = self.packs.get_mut(&id) {
                Rc::make_mut(pack).forget(|var| lost.contains(&&var));
                if pack.is_top() {
                    self.packs.remove(&id);
                }
            }
        }
    }

    pub fn join(&self, other: &Self) -> Self {
        self.combined(other, |_, ours, theirs| ours.join(theirs))
    }

    /// `None` if the other adds nothing.
    pub fn widen(&self, other: &Self, round: usize) -> Option<Self> {
        let wider = self.combined(other, |id, ours, theirs| ours.widen(theirs, round, self.packing.thresholds(id)));
        (wider.packs != self.packs).then_some(wider)
    }

    /// Makes a widened state fit for use. The packs that it still shares with `entry` are so already.
    pub fn closed(&self, entry: &Self) -> Feasible<Self> {
        let closed = |(&id, pack): (&usize, &Rc<Pack>)| match entry.packs.get(&id) {
            Some(same) if Rc::ptr_eq(same, pack) => Ok((id, pack.clone())),
            _ => Ok((id, Rc::new(Pack::clone(pack).closed()?))),
        };
        Ok(Self { packing: self.packing.clone(), packs: self.packs.iter().map(closed).try_collect()? })
    }

    fn combined(&self, other: &Self, combine: impl Fn(usize, &Pack, &Pack) -> Pack) -> Self {
        let packs = self.packs.iter().filter_map(|(&id, ours)| {
            let theirs = other.packs.get(&id)?;
            Some((id, if Rc::ptr_eq(ours, theirs) { ours.clone() } else { Rc::new(combine(id, ours, theirs)) }))
        });
        Self { packing: self.packing.clone(), packs: packs.collect() }
    }
}
