//! The explicit-state explorer: every interleaving, on chosen values.
//!
//! A whole program with threads first gets a [`reduced`] search, which settles everything if nothing goes wrong.
//! Functions that cannot affect each other are searched apart. Each group gets a narrow search, coarse ones
//! that go deeper, a wide one, random runs and very long ones, and then values from Z3 for what those did not
//! reach. Budgets count work, not time.

mod answer;
mod census;
mod clashes;
mod codec;
mod compile;
mod determinism;
mod differ;
mod effects;
mod execute;
mod fusion;
mod haul;
mod heap;
mod kin;
mod leap;
mod learn;
mod log;
mod marks;
mod memo;
mod menu;
mod mover;
mod over_time;
mod plant;
mod program;
mod races;
mod ranges;
mod reduced;
mod rivals;
mod roll;
mod runner;
mod search;
mod sprint;
mod store;
mod stuck;
mod table;
mod values;
mod wakeups;
mod walk;
mod way;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use self::{
    answer::Coverage,
    haul::Haul,
    menu::{Breadth, Menu, Tips},
    mover::Mover,
    program::Program,
    reduced::Ending,
    search::Reach,
    values::Seeker,
};
pub use self::{differ::differing_runs, over_time::check as check_over_time, plant::check as check_with_plant};
use super::{Task, symbolic::solver::Solver, with_own_context};
use crate::{
    analysis::{clusters::clusters, sharing::Sharing},
    evidence::{Evidence, Finding, Lessons, Target},
    limits::Limits,
    model::{Action, Model},
    spec::{BuiltIn, FunctionId, Question, Role, Run},
};

pub const NAME: &str = "explore";

const DEFAULT_CLIENTS: usize = 3;

/// Work for the whole spec, in steps and transitions: to check a proof against the first few states, to find
/// examples, to find faults, and to finish a search that can still be exact.
const GLANCE: u64 = 20_000;
const EXAMPLES: u64 = 400_000;
const FAULTS: u64 = 2_000_000;
const EXACT: u64 = 12_000_000;
/// For long runs, whose steps cost less: in general, and where one thread's work was too long for the search.
const SPRINTS: u64 = 600_000;
const LONG_SPRINTS: u64 = 12_000_000;
/// Once the budgets are lifted, they get so many times more, up to a limit that the interpreter can follow.
const LIFTED_SPRINTS: (u64, u64) = (8, 40_000_000);
/// A quick look gets one part in this many of each budget.
const QUICK_SHARE: u64 = 30;
/// A quick look at a whole program with threads gets more of [`EXACT`], since a search that ends spares the prover.
const CLOSED_SHARE: u64 = 4;
/// However many groups there are, each gets this fraction of a budget or more.
const LEAST_SHARE: u64 = 100;

pub fn check(task: &Task) -> (Vec<Evidence>, Lessons) {
    // Where calls are never concurrent, one client makes those of all.
    let clients = task.limits.clients.filter(|_| task.spec.serial && !task.spec.has_handlers()).unwrap_or(1);
    let limits = &Limits { calls: task.limits.calls.map(|it| it.saturating_mul(clients)), ..task.limits.clone() };
    let task = &Task { limits, ..*task };
    if task.limits.is_glance { explore(task) } else { with_own_context(|| explore(task)) }
}

fn explore(task: &Task) -> (Vec<Evidence>, Lessons) {
    let (model, sharing) = (task.model, Sharing::new(&task.model.spec));
    let groups = clusters(&model.spec, &sharing, |id| model.footprint(&sharing, id));
    let clients = if model.spec.has_one_client() { 1 } else { task.limits.clients.unwrap_or(DEFAULT_CLIENTS) };
    let size = |functions: &Vec<FunctionId>| -> u64 {
        let own = functions.iter().map(|&id| &model.spec.functions[id]).filter(|it| it.role != Role::Initialiser);
        own.map(|function| function.steps.len() as u64).sum::<u64>().max(1)
    };
    let least_share = LEAST_SHARE.min(4 * groups.len() as u64);
    let total: u64 = groups.iter().map(size).sum();
    let share = |functions| (total / size(functions)).min(least_share);
    let groups = groups.iter().map(|it| Group { functions: it, share: share(it), is_quick: false }).collect_vec();
    let program = &Program::new(model, &sharing, task.limits.deadline);
    let mut explorer = Explorer {
        task,
        sharing: &sharing,
        program,
        may_reduce: !task.limits.is_unreduced && reduced::applies(program, &sharing),
        is_deterministic: false,
        far_findings: BTreeMap::new(),
        clients,
        haul: Haul::new(task),
        solver: None,
    };
    let mut searched = groups.iter().map(|&group| explorer.search_group(group)).collect_vec();
    if task.limits.exhaustive && !task.limits.is_glance {
        groups.iter().zip(&mut searched).for_each(|(group, searched)| explorer.search_on(group.functions, searched));
    }
    for (question, findings) in std::mem::take(&mut explorer.far_findings) {
        explorer.haul.findings.entry(question).or_insert(findings);
    }
    let coverage = Coverage::new(task, clients, searched.iter().map(|it| (&it.reach, it.walks)));
    let mut evidence = answer::evidence(task, &explorer.haul, &coverage);
    if explorer.asks_determinism() {
        let verdicts = if explorer.is_deterministic { Vec::new() } else { explorer.search_determinism(&groups) };
        evidence.push(answer::of_determinism(&explorer.haul, verdicts));
    }
    let runs = explorer.haul.runs.into_values().filter(is_short).unique().collect();
    let census = census::of(explorer.program, searched.iter().map(|it| &it.reach));
    (evidence, Lessons { runs, census, ..task.lessons.clone() })
}

struct Explorer<'e, 't> {
    task: &'t Task<'t>,
    sharing: &'e Sharing,
    program: &'e Program<'t>,
    clients: usize,
    haul: Haul<'t>,
    /// A reduced search may yet settle everything.
    may_reduce: bool,
    /// As a reduced search has shown.
    is_deterministic: bool,
    /// Those of a reduced search, for where no other finds a shorter run.
    far_findings: BTreeMap<Question, Vec<Finding>>,
    /// Made when it is first needed.
    solver: Option<Solver<'t>>,
}

#[derive(Clone, Copy)]
struct Group<'g> {
    functions: &'g [FunctionId],
    /// It gets one part in this many of each budget, by its size.
    share: u64,
    /// This is a first look, with no solver.
    is_quick: bool,
}

struct Searched {
    reach: Reach,
    walks: usize,
    tips: Tips,
}

impl Explorer<'_, '_> {
    /// A quick look comes first, so that a fault which only the last technique finds does not cost every budget.
    fn search_group(&mut self, group: Group) -> Searched {
        self.haul.aim_at(targets_of(self.task.model, group.functions));
        // With no fault to look for, the whole budget is a small one.
        let share = group.share * if self.haul.faults.is_empty() { 1 } else { QUICK_SHARE };
        let quick = Group { share, is_quick: true, ..group };
        if self.task.limits.is_glance || self.haul.is_undecided() {
            let (stuck_attempts, searched) = (self.haul.stuck_attempts, self.search_each_way(quick));
            let is_settled = searched.reach.is_complete() && searched.walks == 0;
            if self.task.limits.is_glance || is_settled || self.task.limits.expired() {
                return searched;
            }
            self.haul.stuck_attempts = stuck_attempts;
        }
        self.search_each_way(group)
    }

    fn search_each_way(&mut self, group @ Group { functions, share, is_quick }: Group) -> Searched {
        let (model, limits) = (self.task.model, self.task.limits);
        let budget = move |haul: &Haul| {
            (if !haul.faults.is_empty() {
                FAULTS
            } else if haul.wants_example() || haul.wants_others {
                EXAMPLES
            } else {
                GLANCE
            }) / share
        };
        let (mut tips, mut walks) = (Tips::default(), 0);
        // The quick look has found what is shallow, and no search gets through thousands of calls or threads.
        let sprints_first = (self.program.gathers_threads || !self.program.is_whole) && !is_quick;
        if sprints_first {
            walks += self.sprint(group, if self.program.is_whole { 3 * SPRINTS } else { SPRINTS }, &tips);
        }
        let work = match (self.haul.faults.is_empty(), is_quick) {
            (true, _) => FAULTS / 2,
            (false, true) if !(limits.is_glance && limits.exhaustive) => EXACT / CLOSED_SHARE,
            (false, _) => EXACT,
        };
        let reduced = self.search_reduced(functions, work);
        let (is_too_large, is_closed) = (self.may_reduce, limits.is_glance && self.program.starts_threads);
        let mut reach = reduced.unwrap_or_else(|| {
            self.search(functions, Breadth::Narrow, &tips, |haul, is_exact| match is_exact && !haul.faults.is_empty() {
                // A library's counters tend to run on for longer than any search can, and a failing run needs no proof.
                true if model.spec.main().is_none() || !haul.findings.is_empty() || is_too_large => FAULTS / share,
                true if is_closed => EXACT / CLOSED_SHARE,
                true => EXACT / if is_quick { QUICK_SHARE } else { 1 },
                false => budget(haul) / 8,
            })
        });
        if reach.depth.is_some() {
            self.search_deeper(group);
        }
        for is_first in [true, false] {
            if reach.used_samples {
                reach = self.search(functions, Breadth::Wide, &tips, |haul, _| budget(haul) / 3);
            }
            if !reach.is_complete() || model.hides_races() || (reach.spare_clients == 0 && self.clients > 1) {
                let menus = [Breadth::Plain, Breadth::Wide].map(|breadth| Menu::new(model, functions, breadth, &tips));
                walks += walk::walk(self.program, &menus, &mut self.haul, limits, |haul| budget(haul) / 4);
            }
            if is_first && !sprints_first && (!reach.is_complete() || (reach.spare_clients == 0 && self.clients > 1)) {
                let is_long = self.program.is_sequential() && (reach.was_cut || reach.depth.is_some());
                walks += self.sprint(group, if is_long { LONG_SPRINTS } else { SPRINTS }, &tips);
            }
            let before = (self.haul.runs.len(), tips.count());
            if is_first && reach.used_samples && !is_quick {
                self.pick_values(group, &mut tips);
            }
            if (self.haul.runs.len(), tips.count()) == before || self.haul.is_content() {
                break;
            }
        }
        Searched { reach, walks, tips }
    }

    fn asks_determinism(&self) -> bool {
        self.task.questions.contains(&Question::BuiltIn(BuiltIn::Determinism))
            && !self.haul.is_excluded(Target::BuiltIn(BuiltIn::Determinism))
            && !self.task.limits.is_glance
    }

    /// Gives a complete search or none. It leaves the others half of the time.
    fn search_reduced(&mut self, functions: &[FunctionId], budget: u64) -> Option<Reach> {
        self.may_reduce &= self.haul.findings.is_empty() && self.haul.obstacle.is_none();
        (self.may_reduce && (!self.haul.faults.is_empty() || self.asks_determinism())).then_some(())?;
        let (task, menu) = (self.task, Menu::new(self.task.model, functions, Breadth::Narrow, &Tips::default()));
        let fresh = || {
            let mut haul = Haul::new(task);
            haul.aim_at(targets_of(task.model, functions));
            haul
        };
        match reduced::search((self.program, self.sharing), &menu, &task.limits.for_part(0.5), budget, fresh) {
            (Ending::Sound(reach, is_deterministic), haul) => {
                (self.haul, self.is_deterministic) = (haul, is_deterministic);
                return Some(reach);
            }
            (Ending::GivenUp, haul) => (self.may_reduce, self.far_findings) = (false, haul.findings),
            (Ending::Spent, _) => {}
        }
        None
    }

    fn sprint(&mut self, Group { functions, share, is_quick }: Group, budget: u64, tips: &Tips) -> usize {
        let (model, limits, (factor, most)) = (self.task.model, self.task.limits, LIFTED_SPRINTS);
        if !self.haul.is_undecided() {
            return 0;
        }
        let budget = if limits.exhaustive && !is_quick { most.min(factor * budget) } else { budget };
        let menus = [Breadth::Plain, Breadth::Wide].map(|breadth| Menu::new(model, functions, breadth, tips));
        sprint::sprint(self.program, &menus, &mut self.haul, limits, budget / share)
    }

    /// Coarsely with one client, then two, and so on, since each more makes a search much shallower. Last, and with
    /// fewer clients than the search that was cut short, it lets threads switch anywhere.
    fn search_deeper(&mut self, Group { functions, share, .. }: Group) {
        let limits = self.task.limits;
        let menu = Menu::new(self.task.model, functions, Breadth::Plain, &Tips::default());
        let coarse = (1..=self.clients.min(DEFAULT_CLIENTS)).map(|clients| (clients, true));
        for (clients, is_coarse) in coarse.chain((self.clients > 2).then_some((2, false))) {
            if self.haul.faults.is_empty() && !self.haul.wants_witness() {
                return;
            }
            let mut mover = Mover::new(self.program, clients, limits.calls);
            mover.is_coarse = is_coarse;
            search::run(&mut mover, &menu, &mut self.haul, limits, |_, _| FAULTS / 4 / share);
        }
    }

    /// With the budgets lifted. Without a deadline, only a search that could end in a proof goes on.
    fn search_on(&mut self, functions: &[FunctionId], searched: &mut Searched) {
        self.haul.aim_at(targets_of(self.task.model, functions));
        if searched.reach.depth.is_some()
            && self.haul.lacks_finding()
            && let Some(reach) = self.search_reduced(functions, u64::MAX)
        {
            searched.reach = reach;
        }
        let has_deadline = self.task.limits.deadline.is_some();
        if searched.reach.depth.is_some() && self.haul.lacks_finding() && (has_deadline || !searched.reach.used_samples)
        {
            let budget = |haul: &Haul, is_exact| {
                if haul.lacks_finding() && (is_exact || has_deadline) { u64::MAX } else { 0 }
            };
            let further = self.search(functions, Breadth::Wide, &searched.tips, budget);
            searched.reach = std::cmp::max_by_key(searched.reach.clone(), further, |reach| reach.states);
        }
    }

    fn search(
        &mut self,
        functions: &[FunctionId],
        breadth: Breadth,
        tips: &Tips,
        budget: impl Fn(&Haul, bool) -> u64,
    ) -> Reach {
        let menu = Menu::new(self.task.model, functions, breadth, tips);
        let mut mover = Mover::new(self.program, self.clients, self.task.limits.calls);
        search::run(&mut mover, &menu, &mut self.haul, self.task.limits, budget)
    }

    /// From the start, and then from the runs to each case, the newest first.
    fn pick_values(&mut self, Group { functions, share, .. }: Group, tips: &mut Tips) {
        const CALLS_FROM_START: usize = 5;
        const SEEDS: usize = 24;
        let seeker = Seeker { model: self.task.model, sharing: self.sharing, functions, limits: self.task.limits };
        let most_calls = |calls: usize| self.task.limits.calls.map_or(calls, |most| calls.min(most));
        let solver = self.solver.get_or_insert_with(|| Solver::for_values(self.task.limits));
        if !self.haul.is_content() {
            let keeps_state = functions.iter().any(|&id| {
                self.task.spec.functions[id].role == Role::Api
                    && !self.task.model.footprint(self.sharing, id).changed.is_empty()
            });
            let calls = if !keeps_state {
                1
            } else if self.haul.needs_more() {
                CALLS_FROM_START
            } else {
                2
            };
            seeker.seek(&Run::default(), most_calls(calls), solver, &mut self.haul, tips);
        }
        let (own, mut tried) = (targets_of(self.task.model, functions), Vec::new());
        while tried.len() < SEEDS / share.min(8) as usize && self.haul.needs_more() && !solver.is_tired() {
            let seeds = own
                .iter()
                .filter_map(|target| self.haul.runs.get(target))
                .filter(|run| run.moves.len() < 2_000 && is_short(run) && !tried.contains(*run));
            let has_schedules = self.program.is_whole && self.program.starts_threads;
            let seed = seeds.max_by_key(|run| run.moves.len()).cloned();
            let Some(seed) = seed.or(has_schedules.then(Run::default)) else { break };
            let onward = has_schedules.then(|| values::with_more_moves(&self.task.model.spec, &seed, tried.len()));
            seeker.seek(
                onward.as_ref().unwrap_or(&seed),
                usize::from(self.task.limits.calls.is_none()),
                solver,
                &mut self.haul,
                tips,
            );
            tried.push(seed);
        }
    }

    fn search_determinism(&self, groups: &[Group]) -> Vec<determinism::Verdict> {
        let (spec, plain) = (self.task.spec, Model::new(self.task.spec, &[]));
        let program = Program::new(&plain, &Sharing::new(&plain.spec), self.task.limits.deadline);
        let mut tips = Tips::default();
        self.haul.runs.values().for_each(|run| tips.learn(run));
        let search = |&Group { functions, share, .. }: &Group| {
            determinism::search(
                spec,
                &program,
                &Menu::new(&plain, functions, Breadth::Benign, &tips),
                self.task.limits,
                FAULTS / 2 / share,
            )
        };
        groups.iter().map(search).collect()
    }
}

/// Whether other engines can afford to play it.
fn is_short(run: &Run) -> bool {
    const MOST_MOVES: usize = 10_000;
    run.moves.len() <= MOST_MOVES && run.moves.iter().all(|turn| turn.after.is_none())
}

/// What runs of these functions might reach.
fn targets_of(model: &Model, functions: &[FunctionId]) -> BTreeSet<Target> {
    let own = |&&id: &&FunctionId| {
        functions.len() == model.spec.functions.len() || model.spec.functions[id].role != Role::Initialiser
    };
    let actions = functions.iter().flat_map(|&id| model.actions_of(id)).flat_map(Action::flattened);
    let goals =
        actions.filter_map(|action| if let Action::Reach(goal, _) = action { Some(Target::Goal(*goal)) } else { None });
    let cases = functions.iter().filter(own).flat_map(|&id| model.spec.cases_of(id)).map(|(id, _)| Target::Case(id));
    let searchable = BuiltIn::ALL.into_iter().filter(|it| !matches!(it, BuiltIn::Conformance | BuiltIn::Determinism));
    goals
        .chain(cases)
        .chain(searchable.map(Target::BuiltIn))
        .chain([Target::Called, Target::Started, Target::Unsupported])
        .collect()
}
