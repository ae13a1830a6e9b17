//! Groups of API functions that cannot affect each other, so that each group can be searched by itself.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use super::{flow::Truth, points_to::Object, sharing::Sharing};
use crate::spec::{EffectKind, Expr, FunctionId, Place, Role, Spec};

/// The objects that a function's own steps use.
#[derive(Default)]
pub struct Footprint {
    pub used: BTreeSet<Object>,
    pub changed: BTreeSet<Object>,
    /// The mutexes that it takes or releases.
    pub locks: BTreeSet<Object>,
}

impl Footprint {
    pub fn of(spec: &Spec, sharing: &Sharing, id: FunctionId) -> Self {
        let (function, mut footprint) = (&spec.functions[id], Self::default());
        let objects = |place: &Place| sharing.points_to.objects(id, place);
        function.requires.iter().for_each(|expr| footprint.add_reads(sharing, id, expr));
        for step in function.steps.values() {
            step.expressions().for_each(|expr| footprint.add_reads(sharing, id, expr));
            footprint.locks.extend(step.operation.iter().filter_map(|operation| operation.mutex()).flat_map(objects));
            footprint
                .changed
                .extend(step.operation.iter().filter_map(|operation| operation.target()).flat_map(objects));
            for case in &step.cases {
                footprint.used.extend(case.reads.iter().flat_map(|read| objects(&read.place)));
                footprint.changed.extend(case.updates.iter().flat_map(|update| objects(&update.place)));
                for effect in case.effects.iter().map(|effect| &effect.kind) {
                    match effect {
                        EffectKind::Release(mutex) => footprint.locks.extend(objects(mutex)),
                        EffectKind::Free(pointer, _) => {
                            footprint.changed.extend(sharing.points_to.targets(id, pointer))
                        }
                        other => footprint.changed.extend(other.places().flat_map(objects)),
                    }
                }
            }
        }
        footprint.used.extend(footprint.changed.iter().chain(&footprint.locks).copied().collect_vec());
        footprint
    }

    pub fn add_reads(&mut self, sharing: &Sharing, id: FunctionId, expr: &Expr) {
        expr.walk(&mut |part| {
            self.used.extend(part.as_read().into_iter().flat_map(|place| sharing.points_to.objects(id, place)));
            self.used.extend(part.ty().is_pointer().then(|| sharing.points_to.targets(id, part)).into_iter().flatten());
        });
    }
}

/// Each group also holds the initialisers.
pub fn clusters(spec: &Spec, sharing: &Sharing, footprint: impl Fn(FunctionId) -> Footprint) -> Vec<Vec<FunctionId>> {
    let (first, others): (Vec<_>, Vec<_>) =
        spec.functions.keys().partition(|&id| spec.functions[id].role == Role::Initialiser);
    if others.is_empty() || others.iter().any(|&id| matches!(spec.functions[id].role, Role::Internal | Role::Main)) {
        return vec![spec.functions.keys().collect()];
    }
    // A mutex ties its users together only if a thread can rest while it holds one.
    let rests_with_lock = |&id: &FunctionId| {
        spec.functions[id].steps.iter().any(|(step, code)| {
            (!code.inner || sharing.flows[id].loop_heads.contains(step))
                && sharing.held_at((id, step)).any() != Truth::No
        })
    };
    let mut footprints: BTreeMap<_, _> = others.iter().map(|&id| (id, footprint(id))).collect();
    // A block leaks once all who keep it have let go, so to overwrite or free a pointer is to change its block.
    for Footprint { used, changed, .. } in footprints.values_mut().filter(|_| !spec.allows_leaks) {
        let kept = changed.iter().flat_map(|&it| sharing.points_to.kept_by(it));
        let blocks = kept.filter(|it| matches!(it, Object::Allocated(..))).collect_vec();
        used.extend(&blocks);
        changed.extend(blocks);
    }
    let held_at_rest = footprints.iter().filter(|(id, _)| rests_with_lock(id)).flat_map(|(_, it)| &it.locks);
    let ties: BTreeSet<_> = footprints.values().flat_map(|it| &it.changed).chain(held_at_rest).collect();
    let (mut groups, mut first_user) = (UnionFind::new(spec.functions.len()), BTreeMap::new());
    for (id, footprint) in &footprints {
        for object in footprint.used.iter().filter(|object| ties.contains(object)) {
            groups.union(*first_user.entry(object).or_insert(id.as_u32()), id.as_u32());
        }
    }
    let grouped = others.into_iter().into_group_map_by(|id| groups.find(id.as_u32())).into_values().sorted();
    grouped.map(|group| [first.clone(), group].concat()).collect()
}
