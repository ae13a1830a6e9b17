//! Which of a formula's atoms held in the last judged state.

use smallvec::SmallVec;

use super::graph::{Deed, Fate, Graph, NodeId, Watcher};
use crate::{
    model::Told,
    spec::{Role, Spec},
};

pub struct Letters<'s> {
    pub spec: &'s Spec,
    pub atoms: usize,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Reading {
    /// A bit for each atom. There is none before the first judged state.
    pub letter: Option<u64>,
    /// Those of the other judged states that the last move passed through.
    later: SmallVec<[u64; 1]>,
    is_updating: bool,
}

impl Watcher for Letters<'_> {
    type Memory = Reading;

    /// The destructor cancels what is still owed.
    fn after(&self, memory: &Reading, deed: &Deed) -> Option<Reading> {
        deed.called.is_none_or(|it| self.spec.functions[it].role != Role::Destructor).then_some(())?;
        let (mut next, mut letter) = (memory.clone(), 0);
        for &(told, value) in deed.told {
            match told {
                Told::Updating(_) => next.is_updating = true,
                Told::Atom(_, at) => letter |= u64::from(value != 0) << at,
                _ => {}
            }
            if matches!(told, Told::Atom(_, at) if at + 1 == self.atoms) {
                let (letter, last) = (std::mem::take(&mut letter), next.later.last().copied().or(next.letter));
                next.later.extend((last != Some(letter)).then_some(letter));
                next.is_updating = false;
            }
        }
        Some(self.unwound(&next).unwrap_or(next))
    }

    fn unwound(&self, memory: &Reading) -> Option<Reading> {
        let (&letter, later) = memory.later.split_first()?;
        Some(Reading { letter: Some(letter), later: later.into(), ..*memory })
    }
}

impl Graph<'_, '_, '_, Letters<'_>> {
    pub fn letter(&self, node: NodeId) -> Option<u64> {
        self.memory(node).letter
    }

    pub fn is_judged(&self, node: NodeId) -> bool {
        let Reading { letter, later, is_updating } = self.memory(node);
        letter.is_some() && (!later.is_empty() || !is_updating && self.fate(node) != Fate::Failed)
    }

    /// The nodes of the first judged states.
    pub fn starts(&self) -> Vec<NodeId> {
        let entries = self.edges.iter().filter(|it| self.letter(it.source).is_none()).map(|it| it.target);
        [0].into_iter().chain(entries).filter(|&it| self.letter(it).is_some()).collect()
    }
}
