//! The shared cells as any thread may find them: one pack for each of their packs, which every function adds to.
//!
//! A thread *publishes* its view of them wherever another may take over, and then takes in what the others have
//! published. A cell that it keeps to itself under a mutex counts as having the value that was last published.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Range,
    cells::Cells,
    linear::Var,
    pack::{Pack, Value},
    packing::Packing,
};
use crate::spec::{Expr, ExprKind, Spec};

pub struct Rest {
    pub packing: Packing,
    /// A pack is missing until something has been published of it.
    pub packs: BTreeMap<usize, Pack>,
    /// As each was last widened, and how often it has been.
    widened: BTreeMap<usize, (Pack, usize)>,
    /// As the process starts.
    pub initial: BTreeMap<usize, Pack>,
}

impl Rest {
    pub fn new(spec: &Spec, cells: &Cells, packing: Packing) -> Self {
        let given: foldhash::HashMap<_, _> =
            spec.globals.values().flat_map(|it| &it.initial).map(|(it, value)| (it, value)).collect();
        let start = |&var: &Var| {
            let number = match given.get(&cells[var].place).copied().map(Expr::kind) {
                None | Some(ExprKind::Unset) => 0,
                Some(ExprKind::Const(number, _)) => var.int().wrap(*number),
                _ => return (var, Value::within(var.limits())),
            };
            (var, Value::within(Range::new(number, number)))
        };
        let first = |id| {
            let mut pack = Pack::default();
            pack.assign(&packing.members(id).iter().map(start).collect::<Vec<_>>()).ok().map(|()| (id, pack))
        };
        Self {
            initial: packing.ids().filter_map(first).collect(),
            packing,
            packs: BTreeMap::new(),
            widened: BTreeMap::new(),
        }
    }

    /// What the pack would be if a thread published this view of it, all but its private cells.
    pub fn with(&self, id: usize, view: &Pack, private: &[Var]) -> Pack {
        let is_member = |var: Var| self.packing.members(id).contains(&var);
        let Some(known) = self.packs.get(&id) else { return view.only(is_member) };
        let mut published = view.only(|var| is_member(var) && !private.contains(&var));
        match private.is_empty() || published.meet(&known.only(|var| private.contains(&var))).is_ok() {
            true => known.join(&published),
            false => known.clone(),
        }
    }

    /// Ends a round, and gives the packs that have grown in it.
    pub fn widen(&mut self) -> BTreeSet<usize> {
        let mut grown = BTreeSet::new();
        for (&id, pack) in &mut self.packs {
            let (wider, rounds) = match self.widened.get(&id) {
                Some((before, rounds)) => (before.widen(pack, *rounds, self.packing.thresholds(id)), rounds + 1),
                None => (pack.clone(), 0),
            };
            if self.widened.get(&id).is_none_or(|(before, _)| *before != wider) {
                *pack = wider.clone().closed().unwrap_or_else(|_| pack.clone());
                self.widened.insert(id, (wider, rounds));
                grown.insert(id);
            }
        }
        grown
    }
}
