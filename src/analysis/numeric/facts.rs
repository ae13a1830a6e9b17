//! The few facts from which all that a pack knows follows.

use itertools::{Itertools, iproduct};

use super::{
    linear::{Linear, Var},
    pack::Pack,
};

/// A difference of more than this, or a bound this near to its type's end, comes from the types and not the code.
pub const NEAR: i128 = 1024;
const MAX_FACTS_PER_PACK: usize = 24;

pub enum Fact {
    Zero(Linear),
    /// It is 0 modulo two to this power.
    Congruent(Linear, u8),
    AtMostZero(Linear),
}

impl Fact {
    pub fn form(&self) -> &Linear {
        match self {
            Self::Zero(form) | Self::Congruent(form, _) | Self::AtMostZero(form) => form,
        }
    }
}

/// What the pack says of the variables that change, given what it says of the others.
pub fn about_changes(pack: &Pack, changes: impl Fn(Var) -> bool) -> Vec<Fact> {
    let mut known = pack.only(|var| !changes(var));
    // Old values are named only where nothing else will do.
    let rows = pack.equalities.solved_by(|var| if changes(var) { 0 } else { 1 + u8::from(var.age == 0) });
    let is_telling = |row: &Linear| row.variables().any(&changes) && row.terms().iter().all(|it| it.1.abs() <= NEAR);
    let mut facts = Vec::new();
    for row in rows.into_iter().filter(is_telling) {
        let is_exact = pack.zone.upper(&row) == 0 && pack.zone.upper(&row.negated()) == 0;
        match row.variables().filter(|var| !is_exact && pack.wrapped.contains(var)).map(|var| var.int().bits).min() {
            Some(bits) => facts.push(Fact::Congruent(row, bits)),
            None => facts.extend(known.equate(&row).ok().map(|()| Fact::Zero(row))),
        }
    }
    facts.extend(bounds(pack, known, |form| form.variables().any(&changes)));
    facts.truncate(MAX_FACTS_PER_PACK);
    facts
}

/// The wanted bounds of the pack that do not follow from `known` and each other.
pub fn bounds(pack: &Pack, mut known: Pack, is_wanted: impl Fn(&Linear) -> bool) -> Vec<Fact> {
    let (zone, vars) = (&pack.zone, pack.zone.vars());
    let are_apart = |a, b| zone.bound(a, b) + zone.bound(b, a) > 0;
    let is_roundabout = |a, b| {
        let mut between = vars.iter().filter(|&&via| are_apart(a, via) && are_apart(via, b));
        between.any(|&via| zone.bound(a, via) + zone.bound(via, b) <= zone.bound(a, b))
    };
    let is_telling = |&(a, b): &(Var, Var)| match (a, b) {
        (var, Var::UNIT) | (Var::UNIT, var) => {
            let room = a.limits().high - b.limits().low - zone.bound(a, b);
            room > NEAR || (room > 0 && (var.int().bits < 32 || zone.bound(a, b).abs() <= NEAR))
        }
        _ => zone.bound(a, b).abs() <= NEAR,
    };
    let pairs =
        iproduct!(vars.iter().copied(), vars.iter().copied()).filter(|pair| pair.0 != pair.1 && is_telling(pair));
    let plainest = pairs.sorted_by_cached_key(|&(a, b)| (is_roundabout(a, b), a.age.max(b.age), a.max(b) != Var::UNIT));
    let forms = plainest.map(|(a, b)| Linear::difference(a, b).minus(&zone.bound(a, b).into())).filter(is_wanted);
    let new = forms.filter(|form| known.upper(form) > 0 && known.constrain(form).is_ok());
    new.take(MAX_FACTS_PER_PACK).map(Fact::AtMostZero).collect()
}
