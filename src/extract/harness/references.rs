//! Recognises an object that counts its references. Clients hold none, so they would drop ones that they never took.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Interface, Pointer, edit::last_field};
use crate::spec::{BinaryOp, Case, Exit, Expr, ExprKind, FunctionId, Name, Step, Type};

impl Interface<'_> {
    /// If the function counts a field down and only sometimes frees the object: the function that counts it up.
    pub fn retainer(&self, function: FunctionId, handle: &Pointer) -> Option<FunctionId> {
        let (ty, steps) = (handle.pointee.as_ref()?, &self.program.spec.functions[function].steps);
        let may_spare = |case: &Case| {
            let (mut pending, mut seen) = (vec![case], HashSet::new());
            while let Some(case) = pending.pop() {
                if handle.usage.copies.are_freed_by(case) {
                    continue;
                } else if matches!(case.exit, Exit::Return) {
                    return true;
                }
                pending.extend(case.next().filter(|next| seen.insert(*next)).iter().flat_map(|&it| &steps[it].cases));
            }
            false
        };
        let own = steps.values().filter(|_| handle.usage.is_freed).collect_vec();
        let (_, field) = counted(&own, ty, -1).into_iter().find(|(case, _)| may_spare(case))?;
        let raises = |id| counted(&self.reached_steps(id), ty, 1).iter().any(|(_, name)| *name == field);
        self.api().find(|&id| id != function && self.taken(id, ty).is_some() && raises(id))
    }
}

/// The fields of that struct to which the steps add `change`, directly or by way of a local, each with its case.
fn counted<'a>(steps: &[&'a Step], ty: &Type, change: i128) -> Vec<(&'a Case, &'a Name)> {
    let adds = |value: &Expr| {
        let mut adds = false;
        value.walk(&mut |part| match part.kind() {
            ExprKind::Binary(BinaryOp::Add, _, amount) => adds |= amount.as_const() == Some(change),
            ExprKind::Binary(BinaryOp::Sub, _, amount) => adds |= amount.as_const() == Some(-change),
            _ => {}
        });
        adds
    };
    let cases = steps.iter().flat_map(|step| &step.cases);
    let updates = cases.flat_map(|case| case.updates.iter().map(move |update| (case, update)));
    let sums: HashSet<_> = updates.clone().filter(|(_, it)| adds(&it.value)).map(|(_, it)| &it.place).collect();
    let counts = updates.filter(|(_, it)| adds(&it.value) || it.value.as_read().is_some_and(|it| sums.contains(it)));
    let fields = counts.filter_map(|(case, update)| Some((case, last_field(&update.place)?)));
    fields.filter(|(_, (whole, _))| *whole == ty).map(|(case, (_, name))| (case, name)).collect()
}
