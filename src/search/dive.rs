//! Turns a search depth-first, to come upon states that lie beyond any level that could be finished.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;

use super::{Search, StateId};

/// The search must have one job, and keep all edges. Its levels then each expand one state, and mean nothing more.
pub struct Dive {
    bearing: Bearing,
    /// By the number of ways out of the parent, if that matters, and then the newest first.
    open: BinaryHeap<(Reverse<u32>, u32, StateId)>,
    pushed: u32,
    current: StateId,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bearing {
    /// Changes the same cells for as long as it can, as trying the steps in the order of the text would.
    Steady,
    /// Toward states with few steps.
    Narrowing,
}

impl Dive {
    pub fn new(bearing: Bearing) -> Self {
        Self { bearing, open: BinaryHeap::new(), pushed: 0, current: 0 }
    }

    /// Call after each level, to choose the next.
    pub fn steer(&mut self, search: &mut Search) {
        let ways = if self.bearing == Bearing::Narrowing { search.graph.edges(self.current).len() } else { 0 };
        let found = search.waiting.drain(..).flatten().collect_vec();
        for state in found.into_iter().sorted_unstable_by(|&a, &b| search.order(a, b)) {
            self.pushed += 1;
            self.open.push((Reverse(ways as u32), self.pushed, state));
        }
        if let Some((.., next)) = self.open.pop() {
            self.current = next;
            search.waiting.push(next..next + 1);
        }
    }
}
