//! The states from which some thread seems never to get on, by the strongly connected components of a search's graph.

use itertools::Itertools;

use super::table::{IN_CALL, SPURIOUS, View, WAY_OUT, WORKER};
use crate::search::{Components, Search, StateId, Stop};

/// The last bit stands for all the workers from there up.
fn bit(worker: usize) -> u32 {
    1 << worker.min(31)
}

pub fn state(core: &Search, id: StateId) -> Vec<u32> {
    (0..core.layout().cells()).map_while(|cell| core.code(id, cell).checked_sub(1)).collect()
}

/// In a library, the states from which the calls in progress cannot all return. In a whole program, one of each set that
/// leads nowhere else but round and round, with some thread making no progress or with threads that change places.
pub fn suspects(core: &Search, view: View) -> Result<Vec<StateId>, Stop> {
    let edges = |id| core.graph().edges(id).iter().filter(|edge| edge.label & SPURIOUS == 0);
    let unfinished = |id| view.roll.unfinished(&state(core, id)).map(bit).fold(0, |all, one| all | one);
    let (mut can_end, mut depths) = (vec![true; core.numbers()], vec![0; core.numbers()]);
    for depth in 0..core.depth() {
        for id in core.level(depth).iter().flat_map(Clone::clone) {
            (can_end[id as usize], depths[id as usize]) = (false, depth as u32);
        }
    }
    let nearest =
        |&a: &StateId, &b: &StateId| depths[a as usize].cmp(&depths[b as usize]).then_with(|| core.order(a, b));
    let mut suspects = Vec::new();
    Components::new(core).without(SPURIOUS).each(core.expanded(), |component| {
        let members = component.iter().copied();
        let mut all_edges = members.clone().flat_map(edges);
        if all_edges.clone().any(|edge| edge.label & WAY_OUT != 0 || can_end[edge.target as usize])
            || members.clone().any(|id| unfinished(id) == 0)
        {
            members.for_each(|id| can_end[id as usize] = true);
        } else if !view.roll.is_whole {
            suspects.extend(members.filter(|&id| view.is_judged(&state(core, id))));
        } else {
            let sorted = members.clone().sorted_unstable().collect_vec();
            let progressing = all_edges.clone().fold(0, |all, edge| all | bit((edge.label & WORKER) as usize));
            let is_suspect = |&first: &StateId| {
                all_edges.all(|edge| sorted.binary_search(&edge.target).is_ok())
                    && (unfinished(first) & !(progressing & !bit(31)) != 0 || !view.roll.kin.is_none())
            };
            suspects.extend(members.min_by(nearest).filter(is_suspect));
        }
    })?;
    // It is easiest to show that nothing helps where nothing is under way.
    let is_under_way = |id| edges(id).any(|edge| edge.label & IN_CALL != 0);
    suspects.sort_unstable_by(|a, b| is_under_way(*a).cmp(&is_under_way(*b)).then_with(|| nearest(a, b)));
    Ok(suspects)
}
