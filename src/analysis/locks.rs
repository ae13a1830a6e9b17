//! Which mutexes a thread holds at each step.

use cranelift_entity::SecondaryMap;

use super::{
    flow::{Fact, Flow, Truth},
    region::may_alias,
};
use crate::spec::{BinaryOp, Case, Expr, Function, Operation, Place, Role, Spec, Step, StepId, fold};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Held {
    /// Held on every path. Their indexes and pointers read only locals that have not changed since.
    pub surely: Vec<Place>,
    /// The same, for read locks.
    pub shared: Vec<Place>,
    /// Held on some path. Each stands for any mutex that it may alias.
    pub perhaps: Vec<Place>,
    /// Others may be held too: a caller's, or those that this function has lost track of.
    pub others: bool,
}

/// What holds of the whole spec's use of locks.
#[derive(Clone, Copy)]
pub struct Habits {
    has_locks: bool,
    /// A client may hold a mutex as its call starts.
    held_between_calls: bool,
    /// Some function that is called, not inlined, takes or releases a mutex.
    callees_lock: bool,
}

impl Habits {
    pub fn of(spec: &Spec) -> Self {
        let locks = |function: &Function| {
            function.steps.values().any(|step| {
                step.operation.as_ref().and_then(Operation::mutex).is_some()
                    || step.cases.iter().flat_map(|case| &case.effects).any(|effect| effect.kind.released().is_some())
            })
        };
        let callees: std::collections::BTreeSet<_> = spec.steps().filter_map(Step::callee).collect();
        Self {
            has_locks: spec.functions.values().any(locks),
            held_between_calls: spec.main().is_none() && !spec.handed_back_locks().is_empty(),
            callees_lock: callees.into_iter().any(|callee| locks(&spec.functions[callee])),
        }
    }
}

impl Fact for Held {
    fn join(&self, other: &Self) -> Self {
        let both =
            |ours: &[Place], theirs: &[Place]| ours.iter().filter(|mutex| theirs.contains(mutex)).cloned().collect();
        let (surely, shared) = (both(&self.surely, &other.surely), both(&self.shared, &other.shared));
        let added = other.perhaps.iter().filter(|mutex| !self.perhaps.contains(mutex));
        Self {
            surely,
            shared,
            perhaps: self.perhaps.iter().chain(added).cloned().collect(),
            others: self.others || other.others,
        }
    }
}

impl Held {
    /// As each step of the function starts.
    pub fn throughout(
        function: &Function,
        flow: &Flow,
        habits: Habits,
        is_called: bool,
    ) -> SecondaryMap<StepId, Option<Self>> {
        let inherits = is_called || (habits.held_between_calls && function.role != Role::Internal);
        flow.solve(Self { others: habits.has_locks && inherits, ..Self::default() }, |id, held| {
            let step = &function.steps[id];
            let edge = |case: &Case| Some((case.next()?, held.during(step, case, habits).after(case)));
            step.cases.iter().filter_map(edge).collect()
        })
    }

    /// While the case reads and stores: after the step's operation, and before any effect.
    pub fn during(&self, step: &Step, case: &Case, habits: Habits) -> Self {
        let mut held = self.clone();
        match &step.operation {
            Some(Operation::Acquire(mutex)) => held.take(mutex, false, true),
            Some(Operation::AcquireShared(mutex)) => held.take(mutex, true, true),
            Some(Operation::TryAcquire { mutex, shared, into }) => {
                let tests = |condition: Expr| case.guard.chain(BinaryOp::And).contains(&&condition);
                if !tests(fold::not(into.read())) {
                    held.take(mutex, *shared, tests(into.read()));
                }
            }
            Some(Operation::Call { .. }) if habits.callees_lock => {
                held = Self { perhaps: held.perhaps, others: true, ..Self::default() }
            }
            _ => {}
        }
        step.operation.iter().filter_map(Operation::target).for_each(|target| held.forget(target));
        held
    }

    /// From what is held during the case, what is held as it leaves.
    pub fn after(mut self, case: &Case) -> Self {
        for mutex in case.effects.iter().filter_map(|effect| effect.kind.released()) {
            // Mutexes that are held together are distinct, so releasing one of them leaves the rest.
            let known = self.surely.contains(mutex);
            self.surely.retain(|held| if known { held != mutex } else { !may_alias(held, mutex) });
            let was_shared = self.shared.contains(mutex);
            self.shared.retain(|held| !may_alias(held, mutex));
            if known || was_shared || mutex.is_fixed() {
                self.perhaps.retain(|held| held != mutex);
            }
        }
        case.updates.iter().for_each(|update| self.forget(&update.place));
        self
    }

    fn take(&mut self, mutex: &Place, shared: bool, surely: bool) {
        let stable = mutex.operands().flat_map(Expr::reads).all(|read| !read.is_shared());
        let certain = if shared { &mut self.shared } else { &mut self.surely };
        if surely && stable && !certain.contains(mutex) {
            certain.push(mutex.clone());
        }
        if self.perhaps.contains(mutex) {
            self.others |= shared || !mutex.is_fixed();
        } else {
            self.perhaps.push(mutex.clone());
        }
    }

    /// A store to a local changes which mutex a place that reads it stands for.
    fn forget(&mut self, stored: &Place) {
        for certain in [&mut self.surely, &mut self.shared] {
            certain.retain(|mutex| mutex.operands().flat_map(Expr::reads).all(|read| read.root != stored.root));
        }
    }

    /// The mutexes that are held on every path, in either way.
    pub fn certain(&self) -> Vec<Place> {
        [&self.surely[..], &self.shared].concat()
    }

    pub fn any(&self) -> Truth {
        match (self.surely.is_empty() && self.shared.is_empty(), self.perhaps.is_empty() && !self.others) {
            (false, _) => Truth::Yes,
            (true, true) => Truth::No,
            (true, false) => Truth::Maybe,
        }
    }
}
