//! What moves did, by the values of the few cells that they used. A move is then made once, and not once for each
//! shared component that differs only elsewhere.

use std::{hash::Hash, sync::Arc};

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    execute::Wait,
    mover::{Mover, Outcome},
    races::Touches,
    world::{Slot, World},
};

/// For each key, a tree that asks for one cell after another.
pub struct Memo<K, V> {
    roots: HashMap<K, usize>,
    nodes: Vec<Node<V>>,
    children: HashMap<(usize, i128), usize>,
}

enum Node<V> {
    Asks(Slot),
    Gives(V),
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { roots: HashMap::new(), nodes: Vec::new(), children: HashMap::new() }
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn get(&self, key: &K, world: &World) -> Option<&V> {
        let mut node = *self.roots.get(key)?;
        loop {
            match &self.nodes[node] {
                Node::Asks(slot) => node = *self.children.get(&(node, world.load(*slot)))?,
                Node::Gives(value) => return Some(value),
            }
        }
    }

    /// The key, and what the world has in the cells before it, must decide which cell is `used` next.
    pub fn insert(&mut self, key: K, used: &[Slot], world: &World, value: V) {
        let mut node = *self.roots.entry(key).or_insert(self.nodes.len());
        for &slot in used.iter().unique() {
            match self.nodes.get(node) {
                None => self.nodes.push(Node::Asks(slot)),
                Some(known) => debug_assert!(matches!(known, Node::Asks(it) if *it == slot)),
            }
            node = *self.children.entry((node, world.load(slot))).or_insert(self.nodes.len());
        }
        debug_assert_eq!(node, self.nodes.len());
        self.nodes.push(Node::Gives(value));
    }
}

/// All that one thread can do from one state.
pub struct Deeds {
    /// Each with what it stores in shared cells.
    pub outcomes: Vec<(Outcome, Vec<(Slot, i128)>)>,
    pub wait: Option<Wait>,
    pub touches: Option<Arc<Touches>>,
    pub are_ample: bool,
}

impl Mover<'_, '_> {
    /// Loads a shared component, and numbers what its cells do not say: the phase, the threads, and the blocks' kinds.
    pub fn load_frame(&mut self, shared: u32) -> u32 {
        self.load(shared);
        *self.frame.get_or_insert_with(|| self.codec.save_frame(&self.world.rest))
    }

    /// Also gives the shared cells that the work used, in order, unless they are many.
    pub fn tracing<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Option<Vec<Slot>>) {
        *self.world.trace.get_mut() = self.fusion.is_some().then(Vec::new);
        (work(self), self.world.trace.take())
    }

    /// The shared cells that the last move has changed, if it is traced and has changed nothing else that is shared.
    pub fn changes(&mut self, shared: u32) -> Option<Vec<(Slot, i128)>> {
        let traced = self.world.trace.borrow().clone()?;
        (self.codec.save_frame(&self.world.rest) == self.load_frame(shared)).then_some(())?;
        let has_changed = |&(slot, value): &(Slot, i128)| match slot {
            Slot::Global(cell) => self.world.undo.iter().any(|(it, _)| *it == cell),
            Slot::Heap(block, cell) => {
                let block = self.rest.blocks.get(block as usize).and_then(Option::as_ref);
                block.and_then(|it| it.cells.get(cell as usize)).is_some_and(|&old| old != value)
            }
            _ => false,
        };
        let slots = traced.into_iter().sorted_unstable().dedup();
        Some(slots.map(|slot| (slot, self.world.peek(slot))).filter(has_changed).collect())
    }

    /// The shared component that these changes make of the one that is loaded.
    pub fn changed(&mut self, changes: &[(Slot, i128)]) -> u32 {
        self.stores.clear();
        self.stores.extend(changes.iter().map(|&(slot, value)| (slot, self.world.store(slot, value))));
        let shared = self.codec.save_shared(&self.world);
        self.stores.iter().for_each(|&(slot, old)| _ = self.world.store(slot, old));
        self.world.undo.clear();
        self.work += 2 + self.bulk() as u64;
        shared
    }
}
