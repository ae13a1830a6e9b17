//! The dynamic slice of a run: the steps that its violation depends on.
//!
//! A step depends on the last writes of what it reads (data), on the branch that led to it (control), and on the
//! locking and unlocking round it, the signal that woke it and the thread that it joins (synchronisation).

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use petgraph::{
    algo::dominators::{Dominators, simple_fast},
    graph::{DiGraph, NodeIndex},
};

use crate::spec::{
    Actor, Call, Case, Exit, Function, FunctionId, Operation, StepId,
    arithmetic::pointer,
    interpret::{Event, Leap, Location, Machine, Observer, Record},
};

/// In a longer run, every step counts as mattering.
pub const MAX_STEPS: usize = 300_000;

/// What a violation is about, besides the run's last step.
#[derive(Clone, Default)]
pub struct Focus {
    /// The last two writes of each matter.
    pub state: BTreeSet<Location>,
    /// The last accesses of the cell by these threads matter.
    pub race: Option<(Location, [Actor; 2])>,
    pub block: Option<usize>,
    /// The last call has left something undone, so each of its branches and lock operations matters.
    pub is_omission: bool,
    /// Where each thread stands matters, and what it waits for.
    pub is_standstill: bool,
}

/// A call's start, a step or a leap, by its position in the run.
type Node = usize;

#[derive(Default)]
pub struct Slicer {
    focus: Focus,
    /// For each node, the nodes that it depends on.
    causes: Vec<Vec<Node>>,
    leaps: Vec<Node>,
    /// The start and the return of each call of a client, which are shown together.
    calls: Vec<(Node, Node)>,
    /// Of mutexes and condition variables.
    destructions: Vec<Node>,
    /// What the step in progress has been seen to depend on.
    pending: Vec<Node>,
    /// The last write of each shared cell, and the one before.
    writes: HashMap<Location, [Option<Node>; 2]>,
    /// The last step that made or freed each block.
    lives: HashMap<usize, Node>,
    signals: HashMap<Location, Node>,
    threads: BTreeMap<Actor, Thread>,
    last_actor: Option<Actor>,
    joins: HashMap<FunctionId, Dominators<NodeIndex>>,
}

#[derive(Default)]
struct Thread {
    frames: Vec<Frame>,
    last: Option<Node>,
    /// The step that took each mutex that it holds.
    held: Vec<(Location, Node)>,
    /// The condition variable that it last slept on, and the step in which it did.
    slept: Option<(Location, Node)>,
    /// The branches and lock operations of its last call.
    turns: Vec<Node>,
    /// The shared cells that it has read since it last took a mutex.
    tested: BTreeSet<Location>,
    /// Its last read and its last write of the cell that races.
    raced: [Option<Node>; 2],
}

struct Frame {
    /// The call that made it, which gave the parameters too.
    origin: Node,
    locals: HashMap<Location, Node>,
    /// The branches whose ways have not met again yet, each with the step where they will.
    branches: Vec<(Node, Option<StepId>)>,
}

impl Frame {
    fn new(origin: Node) -> Self {
        Self { origin, locals: HashMap::default(), branches: Vec::new() }
    }
}

impl Slicer {
    pub fn new(focus: Focus) -> Self {
        Self { focus, ..Self::default() }
    }

    /// Whether each node matters.
    pub fn finish(self) -> Vec<bool> {
        let (mut pending, mut matters) = (self.roots(), vec![false; self.causes.len()]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut matters[node], true) {
                pending.extend(&self.causes[node]);
            }
        }
        for &(start, end) in &self.calls {
            matters[end] |= matters[start];
        }
        // What is skipped matters if the round before it does.
        for &leap in &self.leaps {
            matters[leap] = matters[..leap].iter().rev().take(32).any(|&it| it);
        }
        matters
    }

    fn roots(&self) -> Vec<Node> {
        let Focus { state, race, block, is_omission, is_standstill } = &self.focus;
        let last_writes = |cell| self.writes.get(cell).into_iter().flatten().flatten();
        let mut roots: Vec<_> = state.iter().flat_map(last_writes).copied().collect();
        roots.extend(block.and_then(|block| self.lives.get(&block)));
        for (actor, thread) in &self.threads {
            let (is_last, held) = (self.last_actor == Some(*actor), thread.held.iter().map(|(_, node)| *node));
            if race.is_some_and(|(_, actors)| actors.contains(actor)) {
                roots.extend(thread.raced.iter().flatten());
            } else if *is_standstill && !(thread.frames.is_empty() && thread.held.is_empty()) {
                roots.extend(thread.last.into_iter().chain(held));
                roots.extend(thread.tested.iter().flat_map(|cell| last_writes(cell).take(1)));
                roots.extend(thread.slept.and_then(|(cond, _)| self.signals.get(&cond)));
            } else if is_last {
                roots.extend(thread.last.into_iter().chain(held));
                roots.extend(thread.turns.iter().chain(&self.destructions).filter(|_| *is_omission));
            }
        }
        roots
    }

    /// Notes the writes that the step reads, and the making or freeing of the blocks that it points to.
    fn follow_data(&mut self, before: &Machine, record: &Record) {
        let (view, function) = (before.view(record.actor), &before.spec.functions[record.function]);
        let step = &function.steps[record.step];
        let operation = step.operation.as_ref().filter(|_| before.top(record.actor).is_some_and(|it| !it.resumed));
        let (passed, taken) =
            record.case.map_or((&[][..], None), |it| (&step.cases[..it.case], step.cases.get(it.case)));
        let operands =
            operation.into_iter().flat_map(Operation::expressions).chain(taken.into_iter().flat_map(Case::expressions));
        operands.chain(passed.iter().map(|case| &case.guard)).for_each(|expr| _ = view.value(expr));
        if let Some(result) = function.result().filter(|_| taken.is_some_and(|case| case.exit == Exit::Return)) {
            function.local_place(result).scalars(&before.spec.layout).iter().for_each(|it| _ = view.value(&it.read()));
        }
        let own = operation.and_then(|it| it.target()?.local());
        let frame = self.threads.get(&record.actor).and_then(|thread| thread.frames.last());
        for location in view.notes.take().reads {
            self.pending.extend(match location {
                Location::Local { local, .. } if Some(local) == own => continue,
                Location::Local { .. } => frame.and_then(|frame| frame.locals.get(&location).copied()),
                Location::Shared { .. } => self.writes.get(&location).and_then(|writes| writes[0]),
            });
            self.pending.extend(view.load(location).and_then(pointer::split).and_then(|it| self.lives.get(&it.0)));
        }
    }

    /// Follows the step's place among the branches of its call.
    fn follow_control(&mut self, function: &Function, record: &Record, node: Node) {
        let thread = self.threads.entry(record.actor).or_default();
        let Some(frame) = thread.frames.last_mut() else { return };
        while frame.branches.pop_if(|(_, join)| *join == Some(record.step)).is_some() {}
        self.pending.push(frame.branches.last().map_or(frame.origin, |(branch, _)| *branch));
        let cases = function.steps[record.step].cases.iter().filter(|case| !case.exit.stops_run());
        if record.case.is_some() && !cases.map(Case::next).all_equal() {
            let joins = self.joins.entry(record.function).or_insert_with(|| joins(function));
            let join =
                joins.immediate_dominator(record.step.as_u32().into()).map(|it| StepId::from_u32(it.index() as u32));
            frame.branches.pop_if(|(_, other)| *other == join);
            frame.branches.push((node, join));
            thread.turns.push(node);
        }
    }

    fn follow_event(&mut self, event: &Event, actor: Actor, node: Node) {
        if let Event::Joined(other) = event {
            self.pending.extend(self.threads.get(other).and_then(|it| it.last));
        }
        let thread = self.threads.entry(actor).or_default();
        if let Event::Read { location, .. } | Event::Wrote { location, .. } = *event
            && let Location::Shared { .. } = location
        {
            self.pending.extend(thread.held.iter().map(|(_, node)| node));
            if self.focus.race.is_some_and(|(cell, _)| cell == location) {
                thread.raced[usize::from(matches!(event, Event::Wrote { .. }))] = Some(node);
            }
        }
        match *event {
            Event::Read { location, .. } => _ = thread.tested.insert(location),
            Event::Wrote { location: location @ Location::Local { .. }, .. } => {
                thread.frames.last_mut().into_iter().for_each(|frame| _ = frame.locals.insert(location, node));
            }
            Event::Wrote { location, .. } => {
                let writes = self.writes.entry(location).or_default();
                *writes = [Some(node), writes[0]];
            }
            Event::Acquired(mutex) => {
                if let Some((cond, sleep)) = thread.slept.take() {
                    self.pending
                        .extend(self.signals.get(&cond).filter(|&&signal| signal > sleep).into_iter().chain([&sleep]));
                }
                thread.held.push((mutex, node));
                thread.turns.push(node);
                thread.tested.clear();
            }
            Event::Released(mutex) => {
                for (_, taken) in thread.held.extract_if(.., |(held, _)| *held == mutex) {
                    self.causes.get_mut(taken).into_iter().for_each(|causes| causes.push(node));
                }
                thread.turns.push(node);
            }
            Event::Destroyed(_) => self.destructions.push(node),
            Event::Slept(cond) => thread.slept = Some((cond, node)),
            Event::Signalled(cond) | Event::Broadcast(cond) => _ = self.signals.insert(cond, node),
            Event::Spawned(other) => self.threads.entry(other).or_default().frames.push(Frame::new(node)),
            Event::Allocated(block) | Event::Freed(block) => _ = self.lives.insert(block, node),
            _ => {}
        }
    }
}

/// For each step, the first that every way on from it comes to. A way that stops the run does not count.
fn joins(function: &Function) -> Dominators<NodeIndex> {
    let end = function.steps.len() as u32;
    let edges = function.steps.iter().flat_map(|(from, step)| {
        let cases = step.cases.iter().filter(|case| !case.exit.stops_run());
        cases.map(move |case| (case.next().map_or(end, StepId::as_u32), from.as_u32()))
    });
    simple_fast(&DiGraph::<(), ()>::from_edges(edges.chain([(end, end)])), end.into())
}

impl<'a> Observer<'a> for Slicer {
    fn called(&mut self, _: &Machine<'a>, actor: Actor, _: &Call) {
        let (node, thread) = (self.causes.len(), self.threads.entry(actor).or_default());
        (thread.frames, thread.last, thread.turns) = (vec![Frame::new(node)], Some(node), Vec::new());
        thread.tested.clear();
        self.causes.push(Vec::new());
        self.last_actor = Some(actor);
    }

    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        let (node, actor, depth) = (self.causes.len(), record.actor, after.threads[&record.actor].frames.len());
        self.follow_data(before, record);
        self.follow_control(&after.spec.functions[record.function], record, node);
        let thread = self.threads.entry(actor).or_default();
        let has_returned = depth < thread.frames.len();
        self.calls.extend(
            thread
                .frames
                .first()
                .filter(|_| depth == 0 && !matches!(actor, Actor::Thread(_)))
                .map(|it| (it.origin, node)),
        );
        thread.frames.resize_with(depth, || Frame::new(node));
        thread.last = Some(node);
        // Of the locals that a return stores in, only the caller's last.
        let target = after.next_step(actor).and_then(|step| step.operation.as_ref()?.target()?.local());
        let is_gone = |event: &Event| {
            has_returned
                && matches!(*event, Event::Wrote { location: Location::Local { local, .. }, .. } if Some(local) != target)
        };
        for (event, _) in record.events.iter().filter(|(event, _)| !is_gone(event)) {
            self.follow_event(event, actor, node);
        }
        self.causes.push(std::mem::take(&mut self.pending));
        self.last_actor = Some(actor);
    }

    fn leaps(&mut self, _: &Leap) -> bool {
        self.leaps.push(self.causes.len());
        self.causes.push(Vec::new());
        true
    }
}
