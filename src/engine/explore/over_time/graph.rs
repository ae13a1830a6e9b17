//! The states of a model with every edge between them, and with each thread kept in its place, since fairness must
//! know who has moved. Each node also has what a [`Watcher`] remembers of the run so far.

use std::{collections::VecDeque, hash::Hash, ops::Range};

use hashbrown::HashMap;
use indexmap::IndexSet;

use crate::{
    engine::explore::{
        codec::IDLE,
        execute::Stop,
        menu::{Menu, Picker},
        mover::{Company, Mover, Outcome, Script},
        roll::Woken,
        table::Key,
    },
    evidence::Target,
    limits::Limits,
    model::{GoalKind, Told},
    spec::{FunctionId, Move, Run},
};

/// Each has a bit in [`Edge::demands`], and so has its weak compare-and-swap.
const MAX_PLACES: usize = 32;
/// A move that tells more is in a loop, and is not followed.
const MAX_TOLD: usize = 1_024;

pub type NodeId = usize;
type State<W> = (Box<[u32]>, <W as Watcher>::Memory, Fate);

pub trait Watcher {
    type Memory: Clone + Default + Eq + Hash;

    /// `None` if the run is of no more interest.
    fn after(&self, memory: &Self::Memory, deed: &Deed) -> Option<Self::Memory>;

    /// If the last move passed through several states that matter, the next of those.
    fn unwound(&self, _memory: &Self::Memory) -> Option<Self::Memory> {
        None
    }
}

/// What a watcher sees of a move.
pub struct Deed<'d> {
    pub place: usize,
    pub called: Option<FunctionId>,
    pub told: &'d [(Told, i128)],
    pub has_returned: bool,
    /// It wakes with no signal.
    pub is_spurious: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fate {
    GoesOn,
    /// The process has ended, so this state repeats.
    Finished,
    /// A run-time error has stopped the run, and nothing is owed.
    Failed,
}

#[derive(Default)]
pub struct Node {
    pub edges: Range<usize>,
    /// The edge that it was first reached by.
    parent: Option<usize>,
    pub depth: usize,
    /// The spec allows moves from here that are not among its edges.
    pub is_open: bool,
    /// No client is free.
    pub is_crowded: bool,
}

pub struct Edge {
    pub source: NodeId,
    pub target: NodeId,
    /// A fair run that takes it again and again also meets each of these again and again.
    pub demands: u64,
    pub meets: u64,
    pub is_spurious: bool,
    /// The thread's place and the step, unless nobody moves.
    mover: Option<(u8, u32)>,
}

struct Step {
    script: Script,
    outcome: Outcome,
    called: Option<FunctionId>,
    told: Vec<(Told, i128)>,
    has_returned: bool,
}

pub struct Graph<'g, 'p, 'm, W: Watcher> {
    mover: Mover<'p, 'm>,
    menu: &'g Menu,
    /// How many clients there are, unless one is all that there can be.
    clients: Option<usize>,
    states: IndexSet<State<W>, foldhash::fast::FixedState>,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    steps: Vec<Step>,
    /// Each with whether values were sampled.
    known: HashMap<Key, (Range<usize>, bool)>,
    /// The depth of the first node that was not expanded.
    pub horizon: Option<usize>,
    pub used_samples: bool,
    /// A run to what is not modelled.
    pub obstacle: Option<Run>,
    pub met_large_number: bool,
}

impl<'g, 'p, 'm, W: Watcher> Graph<'g, 'p, 'm, W> {
    /// Breadth first, until the edges and the mover's work come to `budget`.
    pub fn new(mut mover: Mover<'p, 'm>, menu: &'g Menu, watcher: &W, budget: u64, limits: &Limits) -> Self {
        let (spec, first) = (&mover.program.model.spec, mover.start());
        let start = Deed { place: 0, called: None, told: &mover.log.told, has_returned: false, is_spurious: false };
        let memory = watcher.after(&Default::default(), &start).unwrap_or_default();
        let mut graph = Self {
            clients: (!spec.has_one_client()).then(|| mover.clients - spec.interrupt_depth()),
            mover,
            menu,
            states: IndexSet::from_iter([(first.into(), memory, Fate::GoesOn)]),
            nodes: vec![Node::default()],
            edges: Vec::new(),
            steps: Vec::new(),
            known: HashMap::new(),
            horizon: None,
            used_samples: false,
            obstacle: None,
            met_large_number: false,
        };
        graph.note_large_numbers();
        let mut next = 0;
        while next < graph.nodes.len() && graph.horizon.is_none() {
            let is_spent = graph.mover.work / 4 + graph.edges.len() as u64 > budget || graph.mover.codec.is_full();
            if is_spent || (next.is_multiple_of(256) && limits.expired()) {
                graph.horizon = Some(graph.nodes[next].depth);
                graph.nodes[next..].iter_mut().for_each(|it| it.is_open = true);
            } else {
                graph.expand(next, watcher);
            }
            next += 1;
        }
        graph
    }

    pub fn memory(&self, node: NodeId) -> &W::Memory {
        &self.states[node].1
    }

    pub fn fate(&self, node: NodeId) -> Fate {
        self.states[node].2
    }

    pub fn has_called(&self, function: FunctionId) -> bool {
        self.steps.iter().any(|it| it.called == Some(function))
    }

    /// Whether it has every run of the spec, with any number of clients.
    pub fn is_exact(&self) -> bool {
        self.nodes.iter().all(|it| !it.is_open)
    }

    /// Whether what is possible from here would likely have been seen.
    pub fn is_inner(&self, node: NodeId) -> bool {
        !self.nodes[node].is_crowded && self.horizon.is_none_or(|it| self.nodes[node].depth <= it / 3)
    }

    fn expand(&mut self, id: NodeId, watcher: &W) {
        let ((state, memory, fate), first) = (self.states[id].clone(), self.edges.len());
        let mut enabled = 0;
        if let Some(memory) = watcher.unwound(&memory) {
            self.link(id, (state, memory, fate), None);
            return self.nodes[id].edges = first..self.edges.len();
        }
        let is_busy = |it: &&u32| **it != IDLE && self.mover.roll().outline(**it).priority.is_none();
        let is_sole = self.mover.roll().outline(state[1]).is_sole;
        let is_crowded = !is_sole
            && self.clients.is_some_and(|all| state[1..=self.mover.clients].iter().filter(is_busy).count() >= all);
        let is_open = is_crowded || self.mover.max_calls.is_some() || state.len() > MAX_PLACES;
        (self.nodes[id].is_crowded, self.nodes[id].is_open) = (is_crowded, is_open && fate == Fate::GoesOn);
        if fate == Fate::GoesOn && state.len() <= MAX_PLACES {
            enabled = (1..state.len()).fold(0, |all, place| all | u64::from(self.follow(id, place, watcher)) << place);
        }
        // Clients may stop calling.
        if enabled == 0 && fate != Fate::Failed && state.len() <= MAX_PLACES {
            self.link(id, (state, memory, fate), None);
        }
        self.edges[first..].iter_mut().for_each(|edge| edge.demands |= enabled);
        self.nodes[id].edges = first..self.edges.len();
    }

    /// Adds the edges of one thread. Says whether fairness owes it a move.
    fn follow(&mut self, id: NodeId, place: usize, watcher: &W) -> bool {
        let (state, memory, _) = self.states[id].clone();
        let (roll, thread) = (self.mover.roll(), state[place]);
        let (is_idle, is_asleep) = (roll.outline(thread).is_idle, roll.outline(thread).sleeps_for_good);
        if is_idle && (place > roll.clients || state[1..place].contains(&thread)) {
            return false;
        }
        let company = roll.company(&state);
        let (steps, is_sampled) =
            self.steps_of(([state[0], thread], Company { is_calm: is_idle && company.is_calm, ..company }));
        self.nodes[id].is_open |= is_sampled;
        for at in steps.clone() {
            let Step { outcome, called, told, has_returned, .. } = &self.steps[at];
            let fate = match outcome.stop {
                None if told.len() <= MAX_TOLD => Fate::GoesOn,
                Some(Stop::Ended) => Fate::Finished,
                Some(Stop::Failed) => Fate::Failed,
                Some(Stop::Preempted | Stop::Discarded) => continue,
                stop => {
                    self.nodes[id].is_open = true;
                    if stop == Some(Stop::Unsupported) && self.obstacle.is_none() {
                        let last = self.steps[at].script.moves(self.mover.actor(place), &[]);
                        self.obstacle = Some(Run { moves: [self.run_to(id).moves, last].concat() });
                    }
                    continue;
                }
            };
            let deed = Deed { place, called: *called, told, has_returned: *has_returned, is_spurious: is_asleep };
            let Some(memory) = watcher.after(&memory, &deed) else { continue };
            let weak = |fails| u64::from(told.contains(&(Told::WeakFailure, fails))) << (MAX_PLACES + place);
            let (demands, meets) = (weak(1), weak(0) | 1 << place);
            for (next, _) in self.successors(&state, place, at) {
                let edge = self.link(id, (next.into(), memory.clone(), fate), Some((place as u8, at as u32)));
                (edge.demands, edge.meets, edge.is_spurious) = (demands, meets, is_asleep);
            }
        }
        !is_idle && !is_asleep && self.steps[steps].iter().any(|it| it.outcome.stop != Some(Stop::Preempted))
    }

    /// One for each way in which the step's signals can pick their sleepers.
    fn successors(&mut self, state: &[u32], place: usize, step: usize) -> Vec<(Vec<u32>, Woken)> {
        let (mut picker, mut found) = (Picker::in_turn(), Vec::new());
        while found.is_empty() || picker.advance() {
            let (mut next, mut woken) = (state.to_vec(), Vec::new());
            self.mover.apply(&mut next, (place, &self.steps[step].outcome), (&mut picker, &mut woken));
            found.push((next, woken));
        }
        found
    }

    fn steps_of(&mut self, key @ (at, company): Key) -> (Range<usize>, bool) {
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let (first, Self { mover, menu, steps, met_large_number, .. }) = (self.steps.len(), &mut *self);
        mover.used_samples = false;
        mover.expand(at, company, menu, &mut Picker::in_turn(), |mover, outcome| {
            *met_large_number |= has_large_number(mover);
            let (called, has_returned) = (mover.call.as_ref().map(|it| it.function), mover.log.result.is_some());
            let is_same =
                |it: &Step| it.outcome.is_like(&outcome) && (it.called, &it.told) == (called, &mover.log.told);
            if !steps[first..].iter().rev().take(32).any(is_same) {
                steps.push(Step {
                    script: mover.script(),
                    outcome,
                    called,
                    told: mover.log.told.clone(),
                    has_returned,
                });
            }
        });
        self.used_samples |= self.mover.used_samples;
        self.known.entry(key).or_insert((first..self.steps.len(), self.mover.used_samples)).clone()
    }

    fn note_large_numbers(&mut self) {
        self.met_large_number |= has_large_number(&self.mover);
    }

    fn link(&mut self, source: NodeId, to: State<W>, mover: Option<(u8, u32)>) -> &mut Edge {
        let ((target, is_new), id) = (self.states.insert_full(to), self.edges.len());
        if is_new {
            self.nodes.push(Node { parent: Some(id), depth: self.nodes[source].depth + 1, ..Node::default() });
        }
        self.edges.push(Edge { source, target, demands: 0, meets: 0, is_spurious: false, mover });
        &mut self.edges[id]
    }

    /// A shortest one.
    pub fn run_to(&mut self, node: NodeId) -> Run {
        let parent = |&edge: &usize| self.nodes[self.edges[edge].source].parent;
        let mut path = Vec::from_iter(std::iter::successors(self.nodes[node].parent, parent));
        path.reverse();
        Run { moves: self.moves(&path) }
    }

    pub fn moves(&mut self, path: &[usize]) -> Vec<Move> {
        let mut moves = Vec::new();
        for &edge in path {
            let Edge { source, target, mover: Some((place, step)), .. } = self.edges[edge] else { continue };
            let (state, place, step) = (self.states[source].0.clone(), place.into(), step as usize);
            let found =
                self.successors(&state, place, step).into_iter().find(|(next, _)| **next == *self.states[target].0);
            moves.extend(self.steps[step].script.moves(self.mover.actor(place), &found.unwrap_or_default().1));
        }
        moves
    }

    /// Adds to `goals` each node from which a path leads to one, by the edges that `may_take` allows.
    pub fn reaching(&self, mut goals: Vec<bool>, may_take: impl Fn(&Edge) -> bool) -> Vec<bool> {
        let mut sources = vec![Vec::new(); self.nodes.len()];
        self.edges
            .iter()
            .filter(|it| !goals[it.source] && may_take(it))
            .for_each(|it| sources[it.target].push(it.source));
        let mut pending = VecDeque::from_iter((0..goals.len()).filter(|&it| goals[it]));
        while let Some(node) = pending.pop_front() {
            pending.extend(sources[node].iter().filter(|&&it| !std::mem::replace(&mut goals[it], true)));
        }
        goals
    }
}

fn has_large_number(mover: &Mover) -> bool {
    let goals = &mover.program.model.goals;
    mover.log.reached.iter().any(|(it, _)| matches!(it, Target::Goal(it) if goals[*it].kind == GoalKind::TooLarge))
}
