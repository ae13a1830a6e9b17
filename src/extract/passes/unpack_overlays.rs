//! Spells a field of a struct that is laid over other memory as `*&p->field`.
//!
//! The analyses take two fields of one struct type to be apart. That is false of two headers in one buffer, and they
//! assume nothing of a pointer to a scalar.

use crate::{
    analysis::points_to::PointsTo,
    spec::{Expr, FunctionId, Operation, Place, Rewriter, Root, Spec, Step, fold},
};

pub fn unpack_overlays(spec: &mut Spec, points_to: &PointsTo) {
    for (function, code) in &mut spec.functions {
        let mut unpacker = Unpacker { points_to, function };
        for step in code.steps.values_mut() {
            if accessed(step).any(|place| unpacker.is_in_overlay(place)) {
                *step = step.map(&mut unpacker);
            }
        }
    }
}

fn accessed(step: &Step) -> impl Iterator<Item = &Place> {
    let stored = step.cases.iter().flat_map(|case| &case.updates).map(|update| &update.place);
    step.expressions().flat_map(Expr::reads).chain(stored).chain(step.operation.iter().filter_map(Operation::target))
}

struct Unpacker<'p> {
    points_to: &'p PointsTo,
    function: FunctionId,
}

impl Unpacker<'_> {
    fn is_in_overlay(&self, place: &Place) -> bool {
        place.ty().is_scalar() && matches!(&place.root, Root::Deref(it) if self.points_to.is_overlay(self.function, it))
    }
}

impl Rewriter for Unpacker<'_> {
    fn expr(&mut self, expr: &Expr) -> Expr {
        fold::rewrite(expr, &mut |part| Some(self.place(part.as_read()?).read()))
    }

    fn place(&mut self, place: &Place) -> Place {
        let mapped = place.map(&mut |operand| self.expr(operand));
        if self.is_in_overlay(place) { Place::deref(mapped.address()) } else { mapped }
    }
}
