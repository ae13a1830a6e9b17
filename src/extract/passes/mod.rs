//! From the reader's spec, with one shared access a step, to the one that people and engines read.

mod mark_atomic;
mod merge_cases;
mod movers;
mod propagate_values;
mod settle_pointers;
mod shape_entries;
mod tidy;
mod unpack_overlays;

use crate::{analysis::points_to::PointsTo, spec::Spec};

/// Decides where threads may switch. Each statement is still a step of its own, so a trace can show it.
pub fn reduce(spec: &mut Spec, by_lipton: bool) {
    // First, so that a check that cannot fail forces no cut, and `locks[i]` is spelt one way throughout.
    let points_to = PointsTo::new(spec);
    settle_pointers::settle_pointers(spec, &points_to);
    // Before anything asks which places may be one.
    unpack_overlays::unpack_overlays(spec, &points_to);
    propagate_values::propagate_values(spec);
    tidy::drop_unreachable_steps(spec);
    shape_entries::shape_entries(spec);
    mark_atomic::mark_atomic(spec, by_lipton);
    tidy::drop_unreachable_steps(spec);
}

/// Makes a reduced spec short. Its runs stay the same.
pub fn condense(spec: &mut Spec) {
    merge_cases::merge_cases(spec);
    tidy::drop_unreachable_steps(spec);
    tidy::drop_unused_locals(spec);
}
