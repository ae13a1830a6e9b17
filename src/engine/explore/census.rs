//! What the states of a finished search had in common, for its certificate.

use std::ops::RangeInclusive;

use super::{mover::Mover, program::Program, search::Reach, world::UNSET};
use crate::{
    evidence::proof::Census,
    spec::{GlobalId, MADE_UP, Type},
};

/// For each integer of the C that is a global by itself, its cell.
fn counters<'p>(program: &'p Program) -> impl Iterator<Item = (GlobalId, usize)> + 'p {
    let globals = program.model.spec.globals.iter().take(program.model.real_globals).zip(&program.shapes.globals);
    let counters =
        globals.filter(|((_, it), _)| matches!(it.ty, Type::Int(_)) && !it.of_clients && !it.name.starts_with(MADE_UP));
    counters.map(|((id, _), (cell, _))| (id, *cell as usize))
}

/// For each of the [`counters`], its values in the shared components that the mover has made.
pub fn ranges(mover: &mut Mover) -> Vec<RangeInclusive<i128>> {
    let mut ranges: Vec<_> = counters(mover.program).map(|(_, cell)| (cell, i128::MAX, i128::MIN)).collect();
    for component in 0..mover.codec.shared_components() {
        mover.load(component);
        for (cell, least, most) in &mut ranges {
            let value = Some(mover.world.globals[*cell]).filter(|&it| it != UNSET);
            (*least, *most) = value.map_or((*least, *most), |it| (it.min(*least), it.max(*most)));
        }
    }
    ranges.into_iter().map(|(_, least, most)| least..=most).collect()
}

/// Of searches of groups of functions that cannot affect each other.
pub fn of<'r>(program: &Program, searches: impl Iterator<Item = &'r Reach> + Clone) -> Census {
    let ranges = counters(program).enumerate().filter_map(|(index, (id, _))| {
        let ranges = searches.clone().filter_map(|reach| reach.ranges.get(index));
        let (least, most) = (ranges.clone().map(|it| *it.start()).min()?, ranges.map(|it| *it.end()).max()?);
        (least < most).then(|| (program.model.spec.global_place(id), least, most))
    });
    Census { ranges: ranges.collect(), states: searches.map(|reach| reach.states).sum() }
}
