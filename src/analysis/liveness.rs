//! Which locals may still be read.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::flow::Flow;
use crate::spec::{
    Case, Exit, Expr, Function, Lifetime, Local, LocalId, LocalKind, Operation, Place, Spec, StepId, Type,
};

pub type Locals = BTreeSet<LocalId>;

pub struct Liveness {
    /// As each step starts.
    pub at: SecondaryMap<StepId, Locals>,
    at_return: Locals,
    at_failure: Locals,
}

impl Liveness {
    pub fn new(spec: &Spec, function: &Function, flow: &Flow, has_heap: bool) -> Self {
        Self::with_monitors(spec, function, flow, has_heap, |_, _, _, _| {})
    }

    /// `monitor` turns what is live after a case's ghost code into what is live before it. It is called
    /// for the code that follows the case's updates (`true`), and then for the code before them.
    pub fn with_monitors(
        spec: &Spec,
        function: &Function,
        flow: &Flow,
        has_heap: bool,
        monitor: impl Fn(StepId, usize, bool, &mut Locals),
    ) -> Self {
        // A pointer that is never read again still keeps its block from being a leak.
        let holds_pointer = |ty: &Type| has_heap && spec.layout.cells(ty).iter().any(|cell| cell.ty.is_pointer());
        let those = |test: &dyn Fn(&Local) -> bool| -> Locals {
            function.locals.iter().filter(|(_, local)| test(local)).map(|(id, _)| id).collect()
        };
        let pinned = those(&|local| holds_pointer(&local.ty));
        let at_return = &pinned | &those(&|local| local.kind.is_visible() && local.kind != LocalKind::Parameter);
        let mut liveness = Self { at: SecondaryMap::new(), at_return, at_failure: pinned.clone() };
        let mut pending: BTreeSet<_> = (0..flow.order.len()).collect();
        while let Some(id) = pending.pop_last().map(|position| flow.order[position]) {
            let (step, mut live) = (&function.steps[id], Locals::new());
            for (index, case) in step.cases.iter().enumerate() {
                let mut needed = liveness.after(case).clone();
                monitor(id, index, true, &mut needed);
                case.updates.iter().for_each(|update| overwrite(&update.place, &mut needed));
                case.expressions().for_each(|expr| add_reads(expr, &mut needed));
                monitor(id, index, false, &mut needed);
                live.extend(needed);
            }
            if let Some(operation) = &step.operation {
                operation.target().into_iter().for_each(|target| overwrite(target, &mut live));
                operation.expressions().for_each(|expr| add_reads(expr, &mut live));
            }
            live.extend(&pinned);
            if liveness.at[id] != live {
                liveness.at[id] = live;
                pending.extend(flow.predecessors[id].iter().map(|&from| flow.position[from]));
            }
        }
        liveness
    }

    pub fn after(&self, case: &Case) -> &Locals {
        static NONE: Locals = Locals::new();
        match case.exit {
            Exit::Goto(next) => &self.at[next],
            Exit::Return | Exit::EndThread | Exit::EndProcess => &self.at_return,
            Exit::Fail(..) => &self.at_failure,
            _ => &NONE,
        }
    }
}

pub fn has_heap(spec: &Spec) -> bool {
    spec.steps().any(|step| matches!(step.operation, Some(Operation::Allocate { lifetime: Lifetime::Heap, .. })))
}

/// Only a store to the whole of a local ends the life of its old value.
pub fn overwrite(place: &Place, live: &mut Locals) {
    if let Some(local) = place.local().filter(|_| place.path.is_empty()) {
        live.remove(&local);
    }
}

pub fn add_reads(expr: &Expr, live: &mut Locals) {
    live.extend(expr.reads().into_iter().filter_map(Place::local));
}
