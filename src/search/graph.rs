//! The edges that a search was asked to keep.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{
    Arrow, PASSING, StateId, Stop,
    pages::{Pages, prefetch},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edge {
    pub target: StateId,
    pub label: u32,
}

/// A state that is not yet expanded has no edges. Those of one state come in no fixed order.
pub struct Graph {
    pub(super) spans: Spans,
    /// One for each thread.
    pub(super) lists: Vec<EdgeList>,
}

/// For each state, which list has its edges, where they start and how many they are.
pub(super) struct Spans(Pages<AtomicU64>);

const LIST_SHIFT: u32 = 58;
const START_SHIFT: u32 = 24;
pub(super) const MOST_LISTS: usize = 1 << (u64::BITS - LIST_SHIFT);

#[derive(Default)]
#[repr(align(128))]
pub(super) struct EdgeList {
    edges: Vec<Edge>,
    ends: Vec<usize>,
}

impl Graph {
    pub(super) fn new(states: usize, lists: usize) -> Result<Self, Stop> {
        Ok(Self { spans: Spans(Pages::new(states)?), lists: (0..lists).map(|_| EdgeList::default()).collect() })
    }

    pub(super) fn grow(&mut self, states: usize) -> Result<(), Stop> {
        self.spans.0.grow(states)
    }

    /// How many edges it has.
    pub fn len(&self) -> usize {
        self.lists.iter().map(|list| list.edges.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.lists.iter().all(|list| list.edges.is_empty())
    }

    #[inline]
    pub fn edges(&self, state: StateId) -> &[Edge] {
        let span = self.spans.0[state as usize].load(Relaxed);
        let (start, count) = ((span & ((1 << LIST_SHIFT) - 1)) >> START_SHIFT, span & ((1 << START_SHIFT) - 1));
        &self.lists[(span >> LIST_SHIFT) as usize].edges[start as usize..][..count as usize]
    }

    /// Makes a later call of [`Self::edges`] quicker.
    #[inline]
    pub(super) fn expect(&self, state: StateId) {
        prefetch(&self.spans.0, state as usize);
    }
}

impl EdgeList {
    /// Files the arrows of a batch of states, which starts at `first`, under their sources.
    pub(super) fn add(
        &mut self,
        (list, spans): (usize, &Spans),
        (first, states): (StateId, usize),
        arrows: &[Arrow],
        targets: &[StateId],
    ) -> Result<(), Stop> {
        let kept = || arrows.iter().zip(targets).filter(|(arrow, _)| arrow.label & PASSING == 0);
        self.ends.clear();
        self.ends.resize(states, 0);
        kept().for_each(|(arrow, _)| self.ends[arrow.source as usize] += 1);
        let mut start = self.edges.len();
        for (end, span) in self.ends.iter_mut().zip(&spans.0[first as usize..]) {
            let count = std::mem::replace(end, start);
            if count >> START_SHIFT != 0 || start >> (LIST_SHIFT - START_SHIFT) != 0 {
                return Err(Stop::Memory);
            }
            if count > 0 {
                span.store((list << LIST_SHIFT | start << START_SHIFT | count) as u64, Relaxed);
            }
            start += count;
        }
        self.edges.try_reserve(start - self.edges.len()).map_err(|_| Stop::Memory)?;
        self.edges.resize(start, Edge::default());
        for (arrow, &target) in kept() {
            let end = &mut self.ends[arrow.source as usize];
            self.edges[*end] = Edge { target, label: arrow.label };
            *end += 1;
        }
        Ok(())
    }
}
