//! Where one thread may take over from another. The thread *publishes* its state there, of which the candidate
//! invariants must hold, and *resumes* in any state that they allow.

use itertools::Itertools;

use super::{induction::Prover, interference::Viewer};
use crate::{
    engine::symbolic::{
        Concern, Path,
        evaluate::Frame,
        memory::{Aspect, Key},
        term::{BIT, TRUE, Term},
    },
    evidence::{Target, proof::Site},
    spec::{BuiltIn, Expr, ExprKind, Operation, StepId, Type, arithmetic::sync},
};

const SHARED: Site = Site::Shared { unless_locked: None };

impl Prover<'_> {
    /// Whether other threads may run before this step.
    pub(super) fn is_cut(&self, frame: Frame, step: StepId) -> bool {
        self.sharing.is_cut(&self.model.spec, (self.function_id(frame), step))
    }

    pub(super) fn publish(&mut self, frame: Frame, step: StepId, path: &Path) {
        if matches!(self.function(frame).steps[step].operation, Some(Operation::Join { .. })) {
            self.note_blocking_with_lock(frame, path);
        }
        if self.is_cut(frame, step) {
            self.check_invariants(frame, Some(step), path);
        }
    }

    pub(super) fn resume(&mut self, frame: Frame, step: StepId, mut path: Path) -> Path {
        if self.is_cut(frame, step) {
            let site = (self.function_id(frame), step);
            let held = self.sharing.held_at(site).certain();
            let held = held.iter().filter_map(|mutex| self.sharing.identify(site.0, mutex)).collect_vec();
            let runner = self.sharing.runner_before(&self.model.spec, site);
            self.let_others_run(frame, Some(step), Viewer::Thread(runner, &held), false, &mut path);
        }
        self.note_waiting(frame, step, &path);
        path
    }

    /// A thread that ends or waits for another while it holds a mutex may keep others waiting for ever.
    pub(super) fn note_blocking_with_lock(&mut self, frame: Frame, path: &Path) {
        let holds_lock = self.scope(frame, path).value(&Expr::new(ExprKind::HoldsAnyLock, Type::Bool));
        self.reach(Target::BuiltIn(BuiltIn::Deadlock), path, &holds_lock);
    }

    /// The thread rests at the step, or else is in no call.
    pub(super) fn check_invariants(&mut self, frame: Frame, rest: Option<StepId>, path: &Path) {
        let peers = self.strategy.peers.clone();
        let with_itself = peers.as_ref().map(|it| it.to_show(self, frame, rest, path)).unwrap_or_default();
        for (view, is_plain) in [(path, true)].into_iter().chain(with_itself.iter().map(|it| (it, false))) {
            for (index, _) in self.strategy.relevant.clone().into_iter().filter(|&(_, may_break)| may_break) {
                if is_plain || self.strategy.candidates[index].is_about_peers {
                    let holds = self.scope(frame, view).value(&self.strategy.candidates[index].claim());
                    self.note(Concern::Breaks(index), view, &holds.not());
                }
            }
            self.probe_shown(&SHARED, frame, view, view);
        }
    }

    /// `is_alone` says that every mutex is free, as it was at first.
    pub(super) fn let_others_run(
        &mut self,
        frame: Frame,
        rest: Option<StepId>,
        viewer: Viewer,
        is_alone: bool,
        path: &mut Path,
    ) {
        let peers = self.strategy.peers.clone();
        let shares = peers.as_ref().filter(|_| rest.is_some()).map(|it| it.own_shares(self, frame, path));
        let changed = self.strategy.interference.changed(&self.strategy.objects, viewer);
        for key in self.strategy.interference.settled(&self.strategy.objects).filter(|it| !changed.contains(it)) {
            self.memory.forget_unset(&mut path.state, key);
        }
        for key in changed {
            if self.strategy.interference.stays_set(&self.memory, &path.state, key) {
                continue;
            }
            if key.aspect != Aspect::Value || !self.memory.leaves(key.owner)[key.leaf].place.ty().is_sync() {
                self.memory.forget(&mut path.state, key);
            } else if is_alone {
                path.state.remove(&key);
            } else {
                self.forget_locks(frame, key, path);
            }
        }
        let other_pairs = peers.map_or(Vec::new(), |peers| {
            peers.keep_shares(self, frame, &shares.unwrap_or_default(), path);
            peers.watch_anew(self, frame, rest, path)
        });
        for &(index, _) in &self.strategy.relevant {
            let candidate = &self.strategy.candidates[index];
            let views = [&*path].into_iter().chain(other_pairs.iter().filter(|_| candidate.is_about_peers));
            let claims = views.map(|view| self.scope(frame, view).value(&candidate.claim()));
            let consequence = candidate.consequence.iter().map(|it| self.scope(frame, path).value(it));
            let holds = claims.chain(consequence).fold(TRUE, |all, it| all.and(&it));
            path.assume(&self.strategy.flags[index].term.not().or(&holds));
        }
        for state in other_pairs.into_iter().map(|it| it.state).chain([path.state.clone()]) {
            let view = Path { guard: path.guard.clone(), state };
            self.probe_assumed(&SHARED, frame, &view, &view).inspect(|switch| path.assume(switch));
        }
    }

    /// What may go wrong as a thread rests at the step, with others wherever the invariants allow.
    pub(super) fn note_waiting(&mut self, frame: Frame, step: StepId, path: &Path) {
        if let Some(Operation::Await(condition)) = &self.function(frame).steps[step].operation
            && self.strategy.minds_awaits
        {
            self.try_to_end_await(frame, step, condition, path.clone());
        }
        if let Some(peers) = self.strategy.peers.as_ref().filter(|_| self.is_cut(frame, step)) {
            self.reach(Target::BuiltIn(BuiltIn::DataRace), path, &peers.races(self, frame, step, path));
        }
    }

    /// The mutexes that this thread holds stay held, each in the way that it was.
    fn forget_locks(&self, frame: Frame, key: Key, path: &mut Path) {
        let mine = self.memory.column(&path.state, key.with(Aspect::HeldBy(frame.thread)));
        let (before, (leaves, int)) = (self.memory.column(&path.state, key), self.memory.describe(key));
        self.memory.forget(&mut path.state, key);
        for (offset, is_mine) in mine.listed(BIT, &leaves[key.leaf]).unwrap_or_default() {
            let (offset, mut state) = (Term::Const(offset.into()), Term::Const(sync::LOCKED));
            if self.has_read_locks {
                let any = self.memory.read(&path.state, key, &offset);
                let readers = any.is_below(int, sync::SHARED as u64).select(int, &Term::Const(sync::SHARED), &any);
                state = before.read(int, &offset).equals(int, sync::LOCKED).select(int, &state, &readers);
            }
            self.memory.write(&mut path.state, key, &is_mine, &offset, &state);
        }
    }
}
