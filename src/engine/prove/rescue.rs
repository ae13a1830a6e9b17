//! Shows that new clients could always free a sleeper, by trying each call, and each two calls, alone.
//!
//! Once every critical section has ended, the state is one that the invariants allow, with no mutex held. If from
//! each of those some calls signal the wait and make its test fail, no sleeper is blocked for ever.

use super::{
    induction::Induction,
    interference::Viewer,
    sleepers::{Wait, is_zero},
};
use crate::{
    analysis::{sharing::Sharing, waits::sleeps},
    engine::{
        Target,
        symbolic::{Executor, Exits, Loop, Path, evaluate::Frame, term::Term},
    },
    spec::{BinaryOp, BuiltIn, FunctionId, Role, Spec, StepId, arithmetic::pointer::OPAQUE_SAMPLES},
};

const MAX_FIRST_CALLS: usize = 12;
const MAX_ROUNDS: usize = 4;

/// Whether any number of new clients can come, and nothing but these waits and mutexes can hold them up.
pub fn applies(spec: &Spec, sharing: &Sharing, waits: &[Wait]) -> bool {
    let has_only_clients = spec.main().is_none() && sharing.threads.started.is_empty() && !spec.has_handlers();
    has_only_clients && !spec.serial && !spec.has_awaits() && waits.iter().all(|wait| wait.holds_nothing)
}

impl Executor<'_, Induction> {
    /// Reaches `deadlock` where the calls that are tried do not free a thread in this wait.
    pub(super) fn try_rescues(&mut self, wait: &Wait, mut path: Path) {
        let frame = self.new_frame(FunctionId::NONE, 0);
        self.let_others_run(frame, None, Viewer::NewCall, true, &mut path);
        path.assume(&self.scope(frame, &path).value(&is_zero(&wait.asleep)).not());
        let asleep = self.scope(frame, &path).value(&wait.asleep.read());
        let touches_test = |&id: &FunctionId| {
            let changed = self.model.footprint(self.sharing, id).changed;
            let mut homes = wait.may_sleep_again.reads().into_iter().filter_map(|it| self.memory.home(it));
            homes.any(|home| changed.contains(&self.memory.object(home)))
        };
        let first: Vec<_> = self.model.spec.with_role(Role::Api).filter(touches_test).take(MAX_FIRST_CALLS).collect();
        let ends = self.trying(|prover| {
            let after_one: Vec<_> = first.iter().filter_map(|&id| prover.try_call(id, path.clone())).collect();
            let pairs = itertools::iproduct!(&after_one, &wait.wakers);
            let after_two = pairs.filter_map(|(path, &id)| prover.try_call(id, path.clone())).collect();
            [after_one, after_two].concat()
        });
        let frees = |end: &Path| {
            let scope = self.scope(frame, end);
            let is_woken =
                scope.value(&wait.asleep.read()).binary(BinaryOp::Lt, wait.asleep.ty().representation(), &asleep);
            end.guard.and(&is_woken).and(&scope.value(&wait.may_sleep_again).not())
        };
        let is_freed = Term::any(ends.iter().map(frees));
        self.reach(Target::BuiltIn(BuiltIn::Deadlock), &path, &is_freed.not());
    }

    /// Follows a thread that runs alone, with nothing failing. The runs that it loses on the way are not noted.
    pub(super) fn trying<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        let concerns = self.concerns.len();
        self.strategy.is_trying = true;
        let followed = follow(self);
        self.strategy.is_trying = false;
        self.concerns.truncate(concerns);
        followed
    }

    /// Gives the runs on which one particular call returns without waiting.
    fn try_call(&mut self, function: FunctionId, mut path: Path) -> Option<Path> {
        let spec = &self.model.spec;
        let cells = spec.functions[function].parameter_cells(&spec.layout).into_iter();
        let arguments: Vec<_> =
            cells.map(|it| Term::Const(if it.ty().is_pointer() { OPAQUE_SAMPLES[0] } else { 1 })).collect();
        let frame = self.begin(function, 0, &arguments, &mut path);
        self.run(frame, StepId::ENTRY, path).and_then(|path| self.finish(frame, path))
    }

    /// In a call that is tried, a thread that has gone to sleep gets no further.
    pub(super) fn go_on_alone(&self, frame: Frame, step: StepId, path: Path) -> Option<Path> {
        let (steps, flow) = (&self.function(frame).steps, &self.sharing.flows[self.function_id(frame)]);
        let mut entering = flow.predecessors[step].iter().flat_map(|&from| &steps[from].cases);
        (!entering.any(|case| case.next() == Some(step) && sleeps(case))).then_some(path)
    }

    pub(super) fn repeat_alone(&mut self, frame: Frame, looping: &Loop, path: Path, exits: &mut Exits) {
        (0..MAX_ROUNDS).try_fold(path, |path, _| self.run_round(frame, looping, path, exits));
    }
}
