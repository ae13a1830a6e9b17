//! Follows one function from its entry. Each loop is widened and then narrowed before anything after it is looked at.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    Mode, Program, Range,
    evaluate::Evaluator,
    linear::Var,
    pack::Value,
    plan::{Edge, Loop},
    rest::Rest,
    state::State,
    subject::Subject,
    zone::{Feasible, Unreachable},
};
use crate::{
    analysis::threads::Runner,
    spec::{Exit, Expr, Function, Operation, Place, Role, StepId},
};

/// A loop remembers what so many variables of each pack held earlier.
const MAX_REMEMBERED: usize = 4;

/// What the last look at a function finds.
#[derive(Default)]
pub struct Findings {
    pub heads: BTreeMap<StepId, Head>,
    /// Of what each variable is given.
    pub ranges: BTreeMap<Var, Range>,
}

pub struct Head {
    pub always: State,
    /// After a round or more.
    pub again: State,
}

impl Head {
    /// The age of the copies in `again` that were made as the last round began, for a loop of this depth.
    pub fn round_age(depth: u16) -> u16 {
        (u16::MAX - 1).saturating_sub(depth)
    }
}

impl Subject {
    /// Adds to `rest` what the function may publish.
    pub fn contribute(&mut self, program: &Program, rest: &mut Rest) {
        self.follow(program, rest, None);
    }

    /// Once `rest` has stopped growing.
    pub fn examine(&mut self, program: &Program, rest: &mut Rest) -> Findings {
        let mut findings = Findings::default();
        self.follow(program, rest, Some(&mut findings));
        findings
    }

    fn follow(&mut self, program: &Program, rest: &mut Rest, findings: Option<&mut Findings>) {
        let (function, evaluator) = (&program.spec.functions[self.plan.function], self.evaluator(program.mode));
        let mut walk =
            Walk { program, function, subject: self, evaluator, rest, findings, fuel: self.fuel, is_final: true };
        if let Ok(state) = walk.entry() {
            walk.sweep(StepId::ENTRY, state, None);
        }
        self.fuel = walk.fuel;
    }
}

struct Walk<'w> {
    program: &'w Program<'w>,
    function: &'w Function,
    subject: &'w Subject,
    evaluator: Evaluator<'w>,
    rest: &'w mut Rest,
    /// With none, it is `rest` that is being worked out.
    findings: Option<&'w mut Findings>,
    fuel: usize,
    /// Every loop that it is in has been narrowed, so what it finds counts.
    is_final: bool,
}

type Jumps = Vec<(StepId, State)>;

impl Walk<'_> {
    fn top(&self) -> State {
        State::top(&self.subject.packing)
    }

    fn is_invoked(&self) -> bool {
        self.program.sharing.threads.is_invoked(self.subject.plan.function)
    }

    fn entry(&mut self) -> Feasible<State> {
        let (mut state, is_first) = (self.top(), matches!(self.function.role, Role::Initialiser | Role::Main));
        for id in self.subject.shared.keys() {
            let first = self.rest.initial.get(id).filter(|_| is_first);
            let later =
                self.rest.packs.get(id).filter(|_| !is_first || self.is_invoked() || self.program.spec.has_handlers());
            let found = first.into_iter().chain(later).cloned().reduce(|a, b| a.join(&b)).ok_or(Unreachable)?;
            state.pack_mut(self.home(*id)).meet(&found)?;
        }
        if let Some(condition) = self.function.requires.as_ref().filter(|_| !self.is_invoked()) {
            self.evaluator.assume(&mut state, condition, true)?;
        }
        let parameters =
            self.function.parameters().flat_map(|it| self.program.cells.of_local(self.subject.plan.function, it));
        self.record(&state, parameters);
        Ok(state)
    }

    /// The function's own pack that a pack of shared cells is part of.
    fn home(&self, shared: usize) -> usize {
        self.subject.packing.home(self.rest.packing.members(shared)[0])
    }

    fn record<'v>(&mut self, state: &State, stored: impl IntoIterator<Item = &'v Var>) {
        let Some(findings) = self.findings.as_mut().filter(|_| self.is_final) else { return };
        for &var in stored {
            let range = state.range(var);
            findings.ranges.entry(var).and_modify(|known| *known = known.join(range)).or_insert(range);
        }
    }

    /// Takes steps in order. Gives the jumps out of the loop, and back to its head.
    fn sweep(&mut self, first: StepId, state: State, within: Option<&Loop>) -> BTreeMap<StepId, State> {
        let (flow, loops) = (&self.program.sharing.flows[self.subject.plan.function], &self.subject.plan.loops);
        let (mut pending, mut left, mut cut) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
        let mut jumps = self.take(first, state);
        loop {
            for (next, state) in jumps {
                match within.is_none_or(|it| next != first && it.body.contains(&next)) {
                    true => add(&mut pending, flow.position[next], state),
                    false => add(&mut left, next, state),
                }
            }
            let Some((position, state)) = pending.pop_first() else { return left };
            let step = flow.order[position];
            jumps = match loops.get(&step) {
                Some(looping) => self.repeat(step, looping, state).unwrap_or_default(),
                None if !flow.loop_heads.contains(step) => self.take(step, state),
                None if cut.insert(step) => self.take(step, self.top()),
                None => Vec::new(),
            };
        }
    }

    fn repeat(&mut self, head: StepId, looping: &Loop, mut entry: State) -> Feasible<Jumps> {
        let age = self.subject.plan.stages[head].depth;
        let mut copies = self.remember(&mut entry, looping.carried.iter(), age)?;
        let is_final = std::mem::replace(&mut self.is_final, false);
        let mut narrowed = self.settle(head, looping, &entry);
        self.is_final = is_final;
        let paced = looping.counters().filter(|_| is_final && looping.counters > 1);
        copies.extend(self.remember(&mut narrowed, paced, Head::round_age(age))?);
        let mut left = self.sweep(head, narrowed, Some(looping));
        if let Some(again) = left.remove(&head).filter(|_| is_final && self.findings.is_some()) {
            // What other threads may undo at once is not worth knowing.
            let states = [entry.join(&again), again].map(|mut state| self.pause(head, &mut state).map(|()| state));
            if let (Some(findings), [Ok(always), Ok(again)]) = (&mut self.findings, states) {
                findings.heads.insert(head, Head { always, again });
            }
        }
        left.values_mut().for_each(|state| state.forget(&copies));
        Ok(left.into_iter().collect())
    }

    /// Copies some of the variables, for guesses to compare them with later. Gives the copies.
    fn remember<'v>(&self, state: &mut State, vars: impl Iterator<Item = &'v Var>, age: u16) -> Feasible<Vec<Var>> {
        let mut counts = BTreeMap::<_, usize>::new();
        let has_room = |&&var: &&Var| {
            let count = counts.entry(self.subject.packing.home(var)).or_default();
            *count += 1;
            *count <= MAX_REMEMBERED
        };
        let is_wanted = self.program.mode == Mode::Likely && self.findings.is_some();
        let copied = vars.filter(|var| is_wanted && var.int().bits > 1).filter(has_room);
        let stores = copied.map(|&var| (var.aged(age), Value::exactly(var.into(), state.range(var)))).collect_vec();
        let copies = stores.iter().map(|store| store.0).collect();
        state.assign(stores).map(|()| copies)
    }

    /// A state that holds each time that the head is reached.
    fn settle(&mut self, head: StepId, looping: &Loop, entry: &State) -> State {
        let mut wide = entry.clone();
        for round in 0.. {
            let Some(state) = wide.closed(entry).ok().filter(|_| self.fuel > 0) else { break };
            let Some(back) = self.sweep(head, state, Some(looping)).remove(&head) else { return entry.clone() };
            match wide.widen(&back, round) {
                Some(wider) => wide = wider,
                None => return entry.join(&back),
            }
        }
        self.top()
    }

    fn take(&mut self, step: StepId, mut state: State) -> Jumps {
        if self.operate(step, &mut state).is_err() {
            return Vec::new();
        }
        let edges = &self.subject.plan.stages[step].edges;
        self.fuel = self.fuel.saturating_sub(edges.len());
        edges.iter().filter_map(|edge| self.cross(edge, state.clone()).ok().flatten()).collect()
    }

    /// Who rests before the step.
    fn runner(&self, id: StepId) -> Runner {
        self.program.sharing.runner_before(self.program.spec, (self.subject.plan.function, id))
    }

    /// Lets other threads run before the step, if they may.
    fn pause(&mut self, id: StepId, state: &mut State) -> Feasible {
        let (Program { sharing, cells, .. }, function, runner) =
            (self.program, self.subject.plan.function, self.runner(id));
        if self.function.steps[id].inner || runner.is_solo() || self.subject.shared.is_empty() {
            return Ok(());
        }
        let held = sharing.held_at((function, id));
        let named = |locks: &[Place]| locks.iter().filter_map(|it| sharing.identify(function, it)).collect_vec();
        let (alone, at_all) = (named(&held.surely), named(&held.certain()));
        self.exchange(state, |var| cells[var].is_private(&alone), |var| cells[var].is_unstable(runner, &at_all))
    }

    fn operate(&mut self, id: StepId, state: &mut State) -> Feasible {
        let (Program { sharing, cells, .. }, step, runner) = (self.program, &self.function.steps[id], self.runner(id));
        self.pause(id, state)?;
        match &step.operation {
            Some(Operation::Await(condition)) => self.evaluator.assume(state, condition, true)?,
            Some(Operation::Spawn { .. }) => self.publish(state)?,
            Some(Operation::Call { function, .. })
                if !runner.is_solo() || !sharing.threads.private.contains(function) =>
            {
                let callees_write = &self.program.written_by_callees;
                self.exchange(
                    state,
                    |_| false,
                    |var| callees_write.contains(&var) || cells[var].is_unstable(runner, &[]),
                )?
            }
            _ => {}
        }
        let scrambled = &self.subject.plan.stages[id].scrambled;
        state.forget(scrambled);
        self.record(state, scrambled);
        Ok(())
    }

    fn cross(&mut self, edge: &Edge, mut state: State) -> Feasible<Option<(StepId, State)>> {
        edge.conditions.iter().try_for_each(|condition| self.evaluator.assume(&mut state, condition, true))?;
        let stored = |(&var, value): (&Var, &Expr)| (var, self.evaluator.stored(&state, var, value));
        state.assign(edge.stores.iter().map(stored).collect())?;
        state.forget(&edge.scrambled);
        self.record(&state, edge.stores.keys().chain(&edge.scrambled));
        state.forget(&edge.dead);
        match (&edge.exit, self.function.role) {
            (Exit::Goto(next), _) => return Ok(Some((*next, state))),
            (exit, _) if exit.stops_run() => return Ok(None),
            (Exit::Return, Role::Main | Role::Destructor) if !self.is_invoked() => return Ok(None),
            (Exit::Return, Role::Initialiser) if !self.is_invoked() => {
                self.function.succeeds.iter().try_for_each(|it| self.evaluator.assume(&mut state, it, true))?
            }
            _ => {}
        }
        self.publish(&mut state).map(|()| None)
    }

    fn publish(&mut self, state: &mut State) -> Feasible {
        self.exchange(state, |_| false, |_| false)
    }

    /// Lets other code see the shared cells that are not private, and change those that are unstable.
    fn exchange(
        &mut self,
        state: &mut State,
        is_private: impl Fn(Var) -> bool,
        is_unstable: impl Fn(Var) -> bool,
    ) -> Feasible {
        // All are published before any is changed, which could make the state unreachable.
        let mut found = Vec::new();
        for (&id, &is_written) in &self.subject.shared {
            let those = |test: &dyn Fn(Var) -> bool| {
                self.rest.packing.members(id).iter().copied().filter(|&it| test(it)).collect_vec()
            };
            let (private, unstable) = (those(&is_private), those(&is_unstable));
            let publishes = is_written && self.findings.is_none() && (self.is_final || !unstable.is_empty());
            let published = publishes.then(|| self.rest.with(id, &state.pack(self.home(id)), &private));
            if let Some(pack) = published.as_ref().or(self.rest.packs.get(&id)).filter(|_| !unstable.is_empty()) {
                found.push((id, pack.only(|var| !private.contains(&var)), unstable));
            }
            self.rest.packs.extend(published.filter(|_| self.is_final).map(|pack| (id, pack)));
        }
        found.into_iter().try_for_each(|(id, pack, unstable)| {
            state.forget(&unstable);
            state.pack_mut(self.home(id)).meet(&pack)
        })
    }
}

fn add<K: Ord>(states: &mut BTreeMap<K, State>, key: K, state: State) {
    states.entry(key).and_modify(|known| *known = known.join(&state)).or_insert(state);
}
