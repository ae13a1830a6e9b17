//! Drops the guesses that fail, until the rest support each other.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::induction::{Obligations, Unit};
use crate::{
    analysis::flow::Truth,
    engine::symbolic::{Concern, solver::Solver, term::Term},
    evidence::Target,
};

/// For each flag, whether what it stands for is an invariant. It gives up as soon as the candidates that are left
/// allow a run to go where it was not followed, since fewer would too.
pub fn houdini(
    obligations: &Obligations,
    solver: &mut Solver,
    obstacle: impl Fn(&Concern) -> Option<String>,
) -> Result<Vec<bool>, String> {
    let mut alive = vec![true; obligations.flags.len()];
    let users =
        obligations.units.iter().enumerate().flat_map(|(unit, it)| it.assumes.iter().map(move |&flag| (flag, unit)));
    let users: BTreeMap<_, _> = users.into_group_map().into_iter().collect();
    let mut pending: BTreeSet<_> = (0..obligations.units.len()).collect();
    // A whole round at a time, so that a unit is not looked at again for each candidate that another drops.
    let mut last = 0;
    while let Some(unit) = pending.range(last..).next().or(pending.first()).copied() {
        pending.remove(&unit);
        let is_obstacle = |it: &Concern| *it != Concern::Reaches(Target::Unsupported) && obstacle(it).is_some();
        let met = may_happen(&obligations.units[unit], obligations, &alive, solver, is_obstacle);
        met.first().and_then(&obstacle).map_or(Ok(()), Err)?;
        let is_open = |concern: &Concern| matches!(concern, Concern::Breaks(flag) if alive[*flag]);
        for concern in may_happen(&obligations.units[unit], obligations, &alive, solver, is_open) {
            if let Concern::Breaks(flag) = concern {
                alive[flag] = false;
                pending.extend(users.get(&flag).into_iter().flatten());
            }
        }
        last = unit + 1;
    }
    Ok(alive)
}

pub fn may_happen(
    unit: &Unit,
    obligations: &Obligations,
    alive: &[bool],
    solver: &mut Solver,
    is_open: impl Fn(&Concern) -> bool,
) -> Vec<Concern> {
    let (concerns, conditions): (Vec<_>, Vec<_>) = unit
        .concerns
        .iter()
        .filter(|(concern, _)| is_open(concern))
        .map(|(concern, ways)| (concern, Term::any(ways.clone())))
        .unzip();
    let answers = solver.decide(&unit.facts(obligations, alive), &conditions, |_, _| {});
    concerns
        .into_iter()
        .zip(answers)
        .filter(|(_, answer)| *answer != Truth::No)
        .map(|(concern, _)| concern.clone())
        .collect()
}
