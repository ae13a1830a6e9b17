//! The built-in properties that no single step breaks, and what must be shown of the whole to prove them.

use std::collections::BTreeSet;

use petgraph::{algo::is_cyclic_directed, graphmap::DiGraphMap};

use super::{absence, heap, joins, rescue, sleepers};
use crate::{
    analysis::sharing::Sharing,
    engine::{Task, symbolic::Concern},
    evidence::Target,
    spec::{BuiltIn, Spec},
};

/// The built-in properties that no invariant would be enough for.
pub fn beyond_induction(task: &Task, sharing: &Sharing) -> Vec<BuiltIn> {
    let (spec, waits) = (&task.model.spec, sleepers::count(task.model, sharing).map(|(_, waits)| waits));
    let at_best = Shown {
        loops_end: true,
        calls_loops_end: true,
        wakeups_arrive: waits.is_some(),
        rescues_were_tried: waits.is_some_and(|it| rescue::applies(spec, sharing, &it)),
        races_were_tried: true,
        awaits_were_tried: rescue::awaits_hold_up_nobody(spec, sharing),
        counts_on_quiet: false,
    };
    let leaks = heap::may_leak_unseen(spec, sharing, &BTreeSet::new(), &Target::all(task.model).collect());
    unproved(spec, sharing, &BTreeSet::new(), at_best).into_iter().chain(leaks.then_some(BuiltIn::Memory)).collect()
}

pub struct Shown {
    /// Or else wait on each round.
    pub loops_end: bool,
    pub calls_loops_end: bool,
    pub wakeups_arrive: bool,
    pub rescues_were_tried: bool,
    pub races_were_tried: bool,
    pub awaits_were_tried: bool,
    /// A loop may have been shown to end only once the other threads have run on, which they must be able to do.
    pub counts_on_quiet: bool,
}

pub fn unproved(spec: &Spec, sharing: &Sharing, possible: &BTreeSet<Concern>, shown: Shown) -> Vec<BuiltIn> {
    let nestings = possible
        .iter()
        .filter_map(|concern| if let Concern::Nests(outer, inner) = concern { Some((*outer, *inner)) } else { None });
    let has_lock_cycle = sharing.threads.are_several && is_cyclic_directed(&DiGraphMap::<_, ()>::from_edges(nestings));
    let may_wait_for_ever =
        (spec.has_waits() && !shown.rescues_were_tried) || (spec.has_awaits() && !shown.awaits_were_tried);
    let may_be_held_up =
        has_lock_cycle || !shown.loops_end || possible.contains(&Concern::Reaches(Target::BuiltIn(BuiltIn::Deadlock)));
    let is_unproved = |property: &BuiltIn| match property {
        BuiltIn::Deadlock => may_be_held_up || !joins::only_first_joins(spec, sharing) || may_wait_for_ever,
        BuiltIn::LostWakeup if shown.wakeups_arrive => false,
        BuiltIn::DataRace if shown.races_were_tried => false,
        BuiltIn::Divergence => {
            spec.main().is_none() && (!shown.calls_loops_end || (shown.counts_on_quiet && may_be_held_up))
        }
        _ => absence::is_doubtful(spec, sharing, *property),
    };
    BuiltIn::ALL.into_iter().filter(is_unproved).collect()
}
