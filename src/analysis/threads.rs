//! Which steps may run at the same time as which.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::{
    flow::{Fact, Flow},
    waits::behind,
};
use crate::spec::{Case, Function, FunctionId, Operation, Place, Priority, Role, Spec, Step, StepId};

/// Who may be running a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Runner {
    /// The only thread there has been: rules about states are not judged yet.
    First,
    /// The only thread that can move.
    Alone,
    /// The only client that is in a call.
    Client,
    /// One of any number of clients, which call after the initialiser and before the destructor.
    Clients,
    /// The one thread that is ever started with this function.
    Thread(FunctionId),
    /// The interrupt handlers of this priority.
    Handler(u16),
    #[default]
    Many,
}

impl Runner {
    pub fn is_solo(self) -> bool {
        matches!(self, Self::First | Self::Alone)
    }

    /// Before the step's operation. The thread that a join waits for still runs then.
    pub fn before(self, step: &Step) -> Self {
        if self == Self::Alone && matches!(step.operation, Some(Operation::Join { .. })) { Self::Client } else { self }
    }

    pub fn may_meet(self, other: Self) -> bool {
        match (self, other) {
            _ if self.is_solo() || other.is_solo() => false,
            (Self::Client, Self::Clients) | (Self::Clients, Self::Client) => false,
            _ => self != other || matches!(self, Self::Many | Self::Clients),
        }
    }

    /// Whether it may move between two steps of the other.
    pub fn may_interrupt(self, other: Self) -> bool {
        self.may_meet(other) && (self == Self::Many || self.priority() >= other.priority())
    }

    /// The least that it may be.
    pub fn priority(self) -> Priority {
        if let Self::Handler(priority) = self { Some(priority) } else { None }
    }
}

pub struct Threads {
    /// Who runs each step's cases, once its operation is done.
    pub runners: PrimaryMap<FunctionId, SecondaryMap<StepId, Runner>>,
    /// The functions that are called, not inlined.
    pub called: BTreeSet<FunctionId>,
    /// Those of them that touch nothing but their own locals, and call only each other.
    pub private: BTreeSet<FunctionId>,
    /// Those that may call themselves, directly or not.
    pub recursive: BTreeSet<FunctionId>,
    /// The functions that start as threads, each with the steps that start it.
    pub started: BTreeMap<FunctionId, Vec<(FunctionId, StepId)>>,
    /// `main` or the initialisers, unless the C itself calls or starts them too.
    pub run_once: BTreeSet<FunctionId>,
    /// Two threads or clients may be in progress at once. Handlers do not count.
    pub are_several: bool,
}

impl Threads {
    pub fn new(spec: &Spec, flows: &PrimaryMap<FunctionId, Flow>) -> Self {
        let mut started: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, function) in &spec.functions {
            for (step, code) in &function.steps {
                if let Some(Operation::Spawn { function: thread, .. }) = code.operation {
                    started.entry(thread).or_default().push((id, step));
                }
            }
        }
        let called: BTreeSet<_> = spec.steps().filter_map(Step::callee).collect();
        let openers = spec.with_role(Role::Initialiser).chain(spec.main());
        let run_once: BTreeSet<_> = openers.filter(|id| !called.contains(id) && !started.contains_key(id)).collect();
        let runs_once = |id| run_once.contains(&id);
        let only_first_starts = started.values().flatten().all(|&(starter, _)| runs_once(starter));
        let one_client = spec.has_one_client();
        let (are_several, has_handlers) = (!one_client || !started.is_empty(), spec.has_handlers());

        let runners = spec.functions.iter().map(|(id, function)| {
            let everywhere = SecondaryMap::with_default;
            match (function.role, started.get(&id).map(Vec::as_slice)) {
                _ if let Some(priority) = function.priority => everywhere(Runner::Handler(priority)),
                (Role::Main, _) if has_handlers && runs_once(id) => everywhere(Runner::Client),
                _ if runs_once(id) => first_thread(function, &flows[id], only_first_starts),
                _ if !are_several && !has_handlers => everywhere(Runner::Alone),
                _ if called.contains(&id) => everywhere(Runner::Many),
                (Role::Destructor, None) => everywhere(if started.is_empty() { Runner::Alone } else { Runner::Client }),
                (Role::Api, None) => everywhere(if one_client { Runner::Client } else { Runner::Clients }),
                (Role::Internal, Some(&[(starter, step)]))
                    if runs_once(starter) && !flows[starter].in_cycle.contains(step) =>
                {
                    everywhere(Runner::Thread(id))
                }
                _ => everywhere(Runner::Many),
            }
        });
        let callees = |id: FunctionId| spec.functions[id].steps.values().filter_map(Step::callee).collect();
        let recursive = called.iter().copied().filter(|&id| behind(id, callees).contains(&id)).collect();
        let (runners, private) = (runners.collect(), private(spec, called.clone()));
        Self { runners, recursive, private, called, started, run_once, are_several }
    }

    /// Whether the C itself calls it or starts it.
    pub fn is_invoked(&self, function: FunctionId) -> bool {
        self.called.contains(&function) || self.started.contains_key(&function)
    }
}

fn private(spec: &Spec, mut functions: BTreeSet<FunctionId>) -> BTreeSet<FunctionId> {
    loop {
        let keeps_to_itself = |step: &Step| {
            let operates = step.operation.is_some() && step.callee().is_none_or(|callee| !functions.contains(&callee));
            !operates && !step.cases.iter().any(Case::touches_shared)
        };
        let kept: BTreeSet<_> =
            functions.iter().copied().filter(|&id| spec.functions[id].steps.values().all(keeps_to_itself)).collect();
        if std::mem::replace(&mut functions, kept) == functions {
            return functions;
        }
    }
}

/// The threads that the first thread has started and not joined.
#[derive(Clone, Default, PartialEq)]
struct Children {
    ever: bool,
    /// For each, the locals that hold its handle.
    running: Vec<Vec<Place>>,
    lost_track: bool,
}

impl Fact for Children {
    fn join(&self, other: &Self) -> Self {
        let ever = self.ever || other.ever;
        if self.lost_track || other.lost_track || self.running.len() != other.running.len() {
            return Self { ever, running: Vec::new(), lost_track: true };
        }
        let common = |(a, b): (&Vec<Place>, &Vec<Place>)| a.iter().filter(|place| b.contains(place)).cloned().collect();
        Self { ever, running: self.running.iter().zip(&other.running).map(common).collect(), lost_track: false }
    }
}

impl Children {
    fn operate(&self, step: &Step, only_first_starts: bool) -> Self {
        let mut next = self.clone();
        if let Some(target) = step.operation.as_ref().and_then(Operation::target) {
            next.forget(target);
        }
        match &step.operation {
            Some(Operation::Spawn { into, .. }) => {
                next.running.push(vec![into.clone()]);
                (next.ever, next.lost_track) = (true, self.lost_track || !only_first_starts);
            }
            Some(Operation::Call { .. }) if !only_first_starts => (next.ever, next.lost_track) = (true, true),
            Some(Operation::Join { thread, .. }) => {
                let joined =
                    self.running.iter().position(|handles| thread.as_read().is_some_and(|it| handles.contains(it)));
                joined.map(|index| next.running.remove(index));
            }
            _ => {}
        }
        next
    }

    fn copy_handles(&self, case: &Case) -> Self {
        let mut next = self.clone();
        for update in &case.updates {
            next.forget(&update.place);
            let copied = update.value.as_read().filter(|_| !update.place.is_shared() && update.place.is_fixed());
            if let Some(index) = self.running.iter().position(|handles| copied.is_some_and(|it| handles.contains(it))) {
                next.running[index].push(update.place.clone());
            }
        }
        next
    }

    fn forget(&mut self, stored: &Place) {
        self.running.iter_mut().for_each(|handles| handles.retain(|handle| !super::region::may_alias(handle, stored)));
    }
}

fn first_thread(function: &Function, flow: &Flow, only_first_starts: bool) -> SecondaryMap<StepId, Runner> {
    let children = flow.solve(Children::default(), |id, children| {
        let operated = children.operate(&function.steps[id], only_first_starts);
        function.steps[id].cases.iter().filter_map(|case| Some((case.next()?, operated.copy_handles(case)))).collect()
    });
    let runner = |id| match children[id].as_ref().map(|it| it.operate(&function.steps[id], only_first_starts)) {
        None | Some(Children { ever: false, .. }) => Runner::First,
        Some(Children { running, lost_track: false, .. }) if running.is_empty() => Runner::Alone,
        Some(_) => Runner::Client,
    };
    function.steps.keys().map(|id| (id, runner(id))).collect()
}
