//! The explorer's core: an exact breadth-first search, a level at a time, on all cores. It serves specs and CSP#.
//!
//! A state is a list of cells, each a small code whose meaning only its [`Space`] knows. While a level is expanded the
//! space is read-only. It defers any state that needs a new code, learns between calls of [`Search::expand`], and gets
//! those states again. So levels and rows never depend on the number of threads, although states' numbers do.

pub mod automaton;
mod components;
mod crew;
mod dive;
mod graph;
mod layout;
mod pages;
mod paths;
mod resize;
mod sieve;
mod store;
mod successors;
mod watch;

use std::{cmp::Ordering, ops::Range};

use itertools::Itertools;

pub(crate) use self::layout::with_known_length;
pub use self::{
    components::Components,
    crew::BATCH,
    dive::{Bearing, Dive},
    graph::{Edge, Graph},
    layout::{Field, Layout, known_length},
    successors::{Arrow, DEFERRED, PASSING, Successors},
    watch::{Listener, Progress, Resources, Stop, default_memory},
};
use self::{
    crew::Batches,
    layout::width_of,
    sieve::Sieve,
    store::{Claim, Full, Store},
    watch::Watch,
};

pub type StateId = u32;

/// A smaller store is in the cache itself.
const STATES_BEFORE_SIFTING: usize = 1 << 15;

pub trait Space: Sync {
    /// What one thread keeps from batch to batch.
    type Worker: Send;

    /// Adds the successors of each of `rows`, and sets its flags. A deferred state's successors are ignored.
    fn expand(&self, worker: &mut Self::Worker, layout: &Layout, rows: &[u64], successors: &mut Successors);
}

/// Which edges go into the [`Graph`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    None,
    /// Those that are not [`PASSING`].
    Some,
    /// The space marks none as passing.
    All,
}

pub struct Search {
    layout: Layout,
    /// The bits that each cell needs. The layout catches up before the next expansion.
    widths: Vec<u8>,
    has_outgrown_layout: bool,
    store: Store,
    keep: Keep,
    graph: Graph,
    /// Every state, level by level.
    found: Vec<Range<StateId>>,
    /// Where each level ends in `found`. The last is the one being expanded, and what follows it is of the next.
    level_ends: Vec<usize>,
    waiting: Vec<Range<StateId>>,
    /// The rest of a level that is [rationed](Self::ration).
    held_back: Vec<StateId>,
    states: usize,
    hands: Vec<Hand>,
    watch: Watch,
}

/// One thread's part of the search.
#[derive(Default)]
#[repr(align(128))]
struct Hand {
    claim: Claim,
    sieve: Sieve,
    rows: Vec<u64>,
    successors: Successors,
    targets: Vec<StateId>,
    deferred: Vec<StateId>,
    flagged: Vec<(StateId, u64)>,
}

impl Search {
    pub fn new(first: &[u32], keep: Keep, resources: &Resources) -> Result<Self, Stop> {
        let widths = first.iter().copied().map(width_of).collect_vec();
        let (layout, jobs) = (Layout::new(&widths, 0), resources.jobs.clamp(1, graph::MOST_LISTS));
        let mut hands = (0..jobs).map(|_| Hand::default()).collect_vec();
        let store = Store::new(&layout.pack(first), &mut hands[0].claim)?;
        let found = hands[0].claim.take_new().collect_vec();
        Ok(Self {
            graph: Graph::new(store.capacity(), jobs)?,
            layout,
            widths,
            has_outgrown_layout: false,
            store,
            keep,
            waiting: found.clone(),
            held_back: Vec::new(),
            found,
            level_ends: vec![1],
            states: 1,
            hands,
            watch: Watch::new(resources),
        })
    }

    /// Expands what waits in this level, with one worker for each of [`Self::jobs`]. Gives the states that were
    /// deferred, in the order of their rows; they wait for the next call. If there are none, the next level starts.
    pub fn expand<S: Space>(&mut self, space: &S, workers: &mut [S::Worker]) -> Result<Vec<StateId>, Stop> {
        if std::mem::take(&mut self.has_outgrown_layout) {
            self.widen()?;
        }
        while !self.waiting.is_empty() {
            let failures = self.expand_until_full(space, workers);
            self.collect_new();
            failures.iter().flatten().next().map_or(Ok(()), |&stop| Err(stop))?;
            if !failures.is_empty() {
                self.grow()?;
            }
        }
        let mut deferred = self.hands.iter_mut().flat_map(|hand| hand.deferred.drain(..)).collect_vec();
        if deferred.is_empty() && !self.held_back.is_empty() {
            self.waiting = ranges_of(&mut std::mem::take(&mut self.held_back));
        } else if deferred.is_empty() {
            self.level_ends.push(self.found.len());
            self.waiting.extend_from_slice(&self.found[self.level_ends[self.depth() - 1]..]);
        } else {
            self.waiting = ranges_of(&mut deferred);
            deferred.sort_unstable_by(|&a, &b| self.order(a, b));
        }
        Ok(deferred)
    }

    /// Holds back all but so many of the waiting states, those with the least rows, until these are expanded. Gives how
    /// many wait now. No state may be deferred or held back already.
    pub fn ration(&mut self, most: usize) -> usize {
        let count = self.waiting.iter().map(Range::len).sum();
        if count > most {
            let mut first = self.waiting.iter().flat_map(Clone::clone).collect_vec();
            first.select_nth_unstable_by(most, |&a, &b| self.order(a, b));
            self.held_back = first.split_off(most);
            self.waiting = ranges_of(&mut first);
        }
        most.min(count)
    }

    /// A failure of `None` is a full store.
    fn expand_until_full<S: Space>(&mut self, space: &S, workers: &mut [S::Worker]) -> Vec<Option<Stop>> {
        let (depth, layout, store, watch, keep) = (self.depth(), &self.layout, &self.store, &self.watch, self.keep);
        let (spans, lists) = (&self.graph.spans, &mut self.graph.lists);
        let hands = self.hands.iter_mut().zip(workers).zip(lists.iter_mut().enumerate());
        let (failures, undone) = Batches::of(&self.waiting).share(hands, |((hand, worker), list), batch, is_alone| {
            let Hand { claim, sieve, rows, successors, targets, deferred, flagged } = hand;
            watch.check(store.numbers(), depth)?;
            rows.clear();
            rows.extend(store.rows.of(batch.clone()));
            successors.restart(batch.len());
            space.expand(worker, layout, rows, successors);
            let all_flags = successors.flags.iter().fold(0, |all, flags| all | flags);
            if all_flags & DEFERRED != 0 {
                successors.retain(layout.words(), |_, _, flags| *flags & DEFERRED == 0);
            }
            if keep != Keep::All && store.numbers() > STATES_BEFORE_SIFTING {
                sieve.sift(layout.words(), successors, keep);
            }
            if let Err(Full) = store.insert(&successors.rows, targets, claim, is_alone) {
                sieve.forget();
                return Err(None);
            }
            if keep != Keep::None {
                list.1.add((list.0, spans), (batch.start, batch.len()), &successors.arrows, targets)?;
            }
            if all_flags != 0 {
                for (state, &flags) in batch.zip(&successors.flags).filter(|(_, flags)| **flags != 0) {
                    if flags & DEFERRED == 0 { flagged.push((state, flags)) } else { deferred.push(state) }
                }
            }
            Ok(())
        });
        self.waiting.clear();
        self.waiting.extend(undone);
        failures
    }

    /// In about the order that they were found, which keeps states with the same successors together.
    fn collect_new(&mut self) {
        let first = self.found.len();
        for range in self.hands.iter_mut().flat_map(|hand| hand.claim.take_new()) {
            self.states += range.len();
            self.found.push(range);
        }
        self.found[first..].sort_unstable_by_key(|range| range.start);
    }

    /// The states that the space has flagged since the last call, in no fixed order.
    pub fn take_flagged(&mut self) -> Vec<(StateId, u64)> {
        self.hands.iter_mut().flat_map(|hand| hand.flagged.drain(..)).collect()
    }

    /// For long work between expansions to call now and then.
    pub fn check(&self) -> Result<(), Stop> {
        self.watch.check(self.states, self.depth())
    }

    pub fn jobs(&self) -> usize {
        self.hands.len()
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The levels that are wholly expanded.
    pub fn depth(&self) -> usize {
        self.level_ends.len() - 1
    }

    /// How many have been found.
    pub fn states(&self) -> usize {
        self.states
    }

    /// Every state's number is less than this.
    pub fn numbers(&self) -> usize {
        self.store.numbers()
    }

    /// Level by level, up to the one being expanded.
    pub fn expanded(&self) -> impl DoubleEndedIterator<Item = StateId> + Clone {
        self.found[..self.level_start(self.depth())].iter().flat_map(Clone::clone)
    }

    /// The states that take exactly so many steps to reach, for a depth of no more than [`Self::depth`].
    pub fn level(&self, depth: usize) -> &[Range<StateId>] {
        &self.found[self.level_start(depth)..self.level_ends[depth]]
    }

    fn level_start(&self, depth: usize) -> usize {
        depth.checked_sub(1).map_or(0, |before| self.level_ends[before])
    }

    pub fn depth_of(&self, state: StateId) -> usize {
        let position = self.found.iter().position(|range| range.contains(&state)).unwrap_or(0);
        self.level_ends.partition_point(|&end| end <= position)
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn row(&self, state: StateId) -> Vec<u64> {
        self.store.row(state).collect()
    }

    pub fn code(&self, state: StateId, cell: usize) -> u32 {
        let field = self.layout.field(cell);
        Field { word: 0, ..field }.get(&[self.store.row(state).nth(field.word as usize).unwrap_or(0)])
    }

    /// An order on states that does not depend on the number of threads.
    pub fn order(&self, a: StateId, b: StateId) -> Ordering {
        self.store.row(a).cmp(self.store.row(b))
    }
}

fn ranges_of(states: &mut [StateId]) -> Vec<Range<StateId>> {
    states.sort_unstable();
    let ranges = states.iter().map(|&state| state..state + 1);
    ranges.coalesce(|a, b| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) }).collect()
}

#[cfg(test)]
mod tests;
