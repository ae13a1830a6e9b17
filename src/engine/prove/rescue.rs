//! Shows that new clients could always free a sleeper, by trying each call, and each two calls, alone.
//!
//! Once every critical section has ended, the state is one that the invariants allow, with no mutex held. If from
//! each of those some calls signal the wait and make its test fail, no sleeper is blocked for ever.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    induction::Induction,
    interference::Viewer,
    sleepers::{Wait, is_zero},
};
use crate::{
    analysis::{
        flow::Truth,
        points_to::Object,
        sharing::Sharing,
        threads::Runner,
        waits::{self, sleeps},
    },
    engine::symbolic::{Executor, Exits, Loop, Path, evaluate::Frame, term::Term},
    evidence::Target,
    spec::{
        BinaryOp, BuiltIn, Expr, FunctionId, Operation, Role, Spec, Step, StepId, arithmetic::pointer::OPAQUE_SAMPLES,
    },
};

const MAX_FIRST_CALLS: usize = 12;
const MAX_ROUNDS: usize = 4;

/// Whether any number of new clients can come, and nothing but these waits and mutexes can hold them up.
pub fn applies(spec: &Spec, sharing: &Sharing, waits: &[Wait]) -> bool {
    has_only_clients(spec, sharing)
        && awaits_hold_up_nobody(spec, sharing)
        && waits.iter().all(|wait| wait.holds_nothing)
}

fn has_only_clients(spec: &Spec, sharing: &Sharing) -> bool {
    let is_plain = spec.main().is_none() && sharing.threads.started.is_empty() && !spec.has_handlers() && !spec.serial;
    is_plain && !calls_a_wait_alone(spec)
}

/// Whether an initialiser or a destructor calls a function that waits. No client can come then, though the callee's
/// steps are among those that clients take.
fn calls_a_wait_alone(spec: &Spec) -> bool {
    let callees = |id: FunctionId| spec.functions[id].steps.values().filter_map(Step::callee).collect();
    let alone = spec.with_role(Role::Initialiser).chain(spec.with_role(Role::Destructor));
    alone.flat_map(|id| waits::behind(id, callees)).any(|id| spec.functions[id].steps.values().any(waits::waits))
}

/// Whether a thread that waits for a condition, as on a semaphore, has no mutex and no priority.
pub fn awaits_hold_up_nobody(spec: &Spec, sharing: &Sharing) -> bool {
    let steps = spec.functions.iter().flat_map(|(id, it)| it.steps.iter().map(move |(step, code)| ((id, step), code)));
    let mut awaits = steps.filter(|(_, code)| matches!(code.operation, Some(Operation::Await(_))));
    awaits.all(|(site, _)| !spec.has_handlers() && sharing.held_at(site).any() == Truth::No)
}

impl Executor<'_, Induction> {
    /// Reaches `deadlock` where the calls that are tried do not free a thread in this wait.
    pub(super) fn try_rescues(&mut self, wait: &Wait, mut path: Path) {
        let frame = self.new_frame(FunctionId::NONE, 0);
        self.let_others_run(frame, None, Viewer::NewCall, true, &mut path);
        path.assume(&self.scope(frame, &path).value(&is_zero(&wait.asleep)).not());
        let asleep = self.scope(frame, &path).value(&wait.asleep.read());
        let homes = wait.may_sleep_again.reads().into_iter().filter_map(|it| self.memory.home(it));
        let first = self.functions_that_change(&homes.map(|home| self.memory.object(home)).collect());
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

    /// Reaches `deadlock` where the condition is false with all other threads quiet, and no new call makes it true.
    pub(super) fn try_to_end_await(&mut self, frame: Frame, step: StepId, condition: &Expr, mut path: Path) {
        let is_cut = self.is_cut(frame, step);
        if is_cut {
            self.let_others_run(frame, None, Viewer::Thread(Runner::Many, &[]), true, &mut path);
            self.strategy.peers.iter().for_each(|peers| peers.assume_quiet(self, frame, &mut path));
        }
        path.assume(&self.scope(frame, &path).value(condition).not());
        let (function, spec) = (self.function_id(frame), &self.model.spec);
        let awaited =
            condition.reads().into_iter().flat_map(|it| self.sharing.points_to.objects(function, it)).collect();
        let may_call = is_cut && has_only_clients(spec, self.sharing);
        let helpers = if may_call { self.functions_that_change(&awaited) } else { Vec::new() };
        let ends =
            self.trying(|prover| helpers.iter().filter_map(|&id| prover.try_call(id, path.clone())).collect_vec());
        let is_freed = Term::any(ends.iter().map(|end| end.guard.and(&self.scope(frame, end).value(condition))));
        self.memory.move_to(&self.function(frame).steps[step].source);
        self.reach(Target::BuiltIn(BuiltIn::Deadlock), &path, &is_freed.not());
    }

    fn functions_that_change(&self, objects: &BTreeSet<Object>) -> Vec<FunctionId> {
        let changes =
            |&id: &FunctionId| self.model.footprint(self.sharing, id).changed.iter().any(|it| objects.contains(it));
        self.model.spec.with_role(Role::Api).filter(changes).take(MAX_FIRST_CALLS).collect()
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
