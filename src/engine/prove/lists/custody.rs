//! Who may touch shared memory: a thread that is alone, or the one that holds the lock.
//!
//! Any other may read only what never changes. A number that breaks that rule is *loose*, and may hold anything. What
//! changes and what is loose are found on the way, and the analysis starts again when it has relied on less.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::{
    Stop,
    heap::{Address, Heap, Life, Route, Value},
};
use crate::spec::LocalId;

/// The number of a form, and of a cell in it. [`WHOLE`] stands for the object's life.
pub type Kind = (usize, usize);
pub const WHOLE: usize = usize::MAX;

#[derive(Default)]
pub struct Custody {
    /// How many objects are globals.
    pub globals: usize,
    /// The mutexes that stay where they are, as they were met, and which of them is taken for the lock.
    pub mutexes: IndexSet<(Route, usize)>,
    pub lock: usize,
    pub loose: BTreeSet<Kind>,
    changing: BTreeSet<Kind>,
    read_freely: BTreeSet<Kind>,
}

impl Custody {
    pub fn new(globals: usize) -> Self {
        Self { globals, ..Self::default() }
    }

    pub fn with_next_lock(self) -> Option<Self> {
        let Self { globals, mutexes, lock, .. } = self;
        (lock + 1 < mutexes.len()).then(|| Self { globals, mutexes, lock: lock + 1, ..Self::default() })
    }

    /// Its number in a heap that has the globals.
    pub fn object_of(&self, local: LocalId) -> usize {
        self.globals + local.as_u32() as usize
    }

    pub fn is_shared(&self, heap: &Heap, object: usize) -> bool {
        object < self.globals
            || (heap.0[object].life != Life::Variable && heap.reached(0..self.globals).contains(&object))
    }

    /// The objects that are at the end of the same route for as long as threads run.
    fn anchors(&self, heap: &Heap) -> BTreeMap<usize, Route> {
        let mut anchors: BTreeMap<_, Route> = (0..self.globals).map(|it| (it, [it].into())).collect();
        let mut pending = Vec::from_iter((0..self.globals).rev());
        while let Some(holder) = pending.pop() {
            for (cell, value) in heap.0[holder].values.iter().enumerate() {
                let Some(Address { object, .. }) = value.address() else { continue };
                let changes = [(heap.0[holder].form.id, cell), (heap.0[object].form.id, WHOLE)]
                    .iter()
                    .any(|it| self.changing.contains(it));
                if !changes && heap.0[object].summary.is_none() && !anchors.contains_key(&object) {
                    anchors.insert(object, anchors[&holder].iter().copied().chain([cell]).collect());
                    pending.push(object);
                }
            }
        }
        anchors
    }

    pub fn is_lock(&mut self, heap: &Heap, (object, cell): (usize, usize)) -> bool {
        let Some(route) = self.anchors(heap).remove(&object) else { return false };
        self.mutexes.insert_full((route, cell)).0 == self.lock
    }

    /// By a thread that does not own shared memory.
    pub fn note_free_read(&mut self, kind: Kind, is_pointer: bool) -> Result<(), Stop> {
        self.read_freely.insert(kind);
        if self.changing.contains(&kind) { self.loosen(kind, is_pointer) } else { Ok(()) }
    }

    /// Of shared memory, while other threads run.
    pub fn note_write(&mut self, kind: Kind, is_pointer: bool, is_owner: bool) -> Result<(), Stop> {
        let is_new = self.changing.insert(kind);
        match () {
            _ if !is_owner || self.read_freely.contains(&kind) => self.loosen(kind, is_pointer),
            _ if is_new && is_pointer => Err(Stop::Restart),
            _ => Ok(()),
        }
    }

    fn loosen(&mut self, kind: Kind, is_pointer: bool) -> Result<(), Stop> {
        match () {
            _ if is_pointer => Err(Stop::GiveUp("a shared pointer changes, and no one mutex guards it".into())),
            _ if self.loose.insert(kind) => Err(Stop::Restart),
            _ => Ok(()),
        }
    }

    /// Changes each pointer from the thread's own memory into shared memory. `anchored` says what one that stays true becomes.
    pub fn detach(&self, heap: &mut Heap, anchored: impl Fn(&Route, Address) -> Value) {
        let (shared, anchors) = (BTreeSet::from_iter(heap.reached(0..self.globals)), self.anchors(heap));
        let own = heap.0.iter_mut().enumerate().filter(|(index, _)| !shared.contains(index));
        for value in own.flat_map(|(_, it)| &mut it.values) {
            if let Some(address) = value.address().filter(|it| shared.contains(&it.object)) {
                *value = anchors.get(&address.object).map_or(Value::Stale, |route| anchored(route, address));
            }
        }
    }

    /// One heap of the shared part and a thread's own. `None` if no run has both.
    pub fn joined(&self, shared: &Heap, own: &Heap, locals: usize) -> Result<Option<Heap>, Stop> {
        let (globals, blocks, mut shared, mut own) = (self.globals, shared.0.len(), shared.clone(), own.clone());
        shared.redirect(|it| Address { object: it.object + if it.object < globals { 0 } else { locals }, ..it });
        own.redirect(|it| Address { object: it.object + blocks, ..it });
        let (shared_blocks, own_blocks) = (shared.0.split_off(globals), own.0.split_off(locals));
        let mut heap = Heap([shared.0, own.0, shared_blocks, own_blocks].concat());
        for (holder, cell) in (0..heap.0.len())
            .flat_map(|it| (0..heap.0[it].values.len()).map(move |cell| (it, cell)))
            .collect::<Vec<_>>()
        {
            let Value::Anchored(route, offset) = heap.0[holder].values[cell].clone() else { continue };
            let mut object = route[0];
            for &step in &route[1..] {
                let Some(next) = heap.0[object].values.get(step).and_then(Value::address) else { return Ok(None) };
                object = next.object;
                if heap.0[object].summary.is_some() {
                    return Err(Stop::GiveUp("a list is read with no lock".into()));
                }
            }
            heap.0[holder].values[cell] = Value::Address(Address { object, offset, end: 0 });
        }
        Ok(Some(heap))
    }
}
