//! Where one thread may take over from another. The thread *publishes* its state there, of which the candidate
//! invariants must hold, and *resumes* in any state that they allow.

use itertools::Itertools;

use super::{induction::Prover, interference::Viewer};
use crate::{
    engine::{
        Target,
        symbolic::{
            Concern, Path,
            evaluate::Frame,
            memory::{Aspect, Key},
            term::{BIT, Term},
        },
    },
    spec::{BuiltIn, Expr, ExprKind, Operation, StepId, Type, arithmetic::sync},
};

impl Prover<'_> {
    /// Whether other threads may run before this step.
    pub(super) fn is_cut(&self, frame: Frame, step: StepId) -> bool {
        self.sharing.is_cut(&self.model.spec, (self.function_id(frame), step))
    }

    pub(super) fn publish(&mut self, frame: Frame, step: StepId, path: &mut Path) {
        if matches!(self.function(frame).steps[step].operation, Some(Operation::Join { .. })) {
            self.note_blocking_with_lock(frame, path);
        }
        if self.is_cut(frame, step) {
            self.check_invariants(frame, path);
        }
    }

    pub(super) fn resume(&mut self, frame: Frame, step: StepId, mut path: Path) -> Path {
        if self.is_cut(frame, step) {
            let site = (self.function_id(frame), step);
            let held = self.sharing.held_at(site).certain();
            let held = held.iter().filter_map(|mutex| self.sharing.identify(site.0, mutex)).collect_vec();
            let runner = self.sharing.runner_before(&self.model.spec, site);
            self.let_others_run(frame, Viewer::Thread(runner, &held), false, &mut path);
        }
        path
    }

    /// A thread that ends or waits for another while it holds a mutex may keep others waiting for ever.
    pub(super) fn note_blocking_with_lock(&mut self, frame: Frame, path: &Path) {
        let holds_lock = self.scope(frame, path).value(&Expr::new(ExprKind::HoldsAnyLock, Type::Bool));
        self.reach(Target::BuiltIn(BuiltIn::Deadlock), path, &holds_lock);
    }

    pub(super) fn check_invariants(&mut self, frame: Frame, path: &Path) {
        for (index, _) in self.strategy.relevant.clone().into_iter().filter(|&(_, may_break)| may_break) {
            let holds = self.scope(frame, path).value(&self.strategy.candidates[index].claim());
            self.note(Concern::Breaks(index), path, &holds.not());
        }
    }

    /// `is_alone` says that no other thread is part-way through a call, so that every mutex is free.
    pub(super) fn let_others_run(&mut self, frame: Frame, viewer: Viewer, is_alone: bool, path: &mut Path) {
        for key in self.strategy.interference.changed(&self.strategy.objects, viewer) {
            if self.strategy.interference.stays_set(&self.memory, &path.state, key) {
                continue;
            }
            if key.aspect != Aspect::Value || !self.memory.leaves(key.owner)[key.leaf].place.ty().is_sync() {
                self.memory.forget(&mut path.state, key);
            } else if !is_alone {
                self.forget_locks(frame, key, path);
            }
        }
        for &(index, _) in &self.strategy.relevant {
            let holds = self.scope(frame, path).value(&self.strategy.candidates[index].claim());
            path.assume(&self.strategy.flags[index].term.not().or(&holds));
        }
    }

    /// The mutexes that this thread holds stay locked.
    fn forget_locks(&self, frame: Frame, key: Key, path: &mut Path) {
        let mine = self.memory.column(&path.state, key.with(Aspect::HeldBy(frame.thread)));
        self.memory.forget(&mut path.state, key);
        for (offset, is_mine) in mine.listed(BIT, &self.memory.leaves(key.owner)[key.leaf]).unwrap_or_default() {
            self.memory.write(&mut path.state, key, &is_mine, &Term::Const(offset.into()), &Term::Const(sync::LOCKED));
        }
    }
}
