//! Counterexample-guided refinement, for the questions that the first guesses leave open.
//!
//! Each run that the invariants so far allow, and that ends badly, teaches a clause over the code's own tests. What is
//! learnt here is only one more guess: it is proved afterwards, like any other.

mod clauses;
mod code;
mod predicates;
pub mod probes;
pub mod relevance;
mod teacher;

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;

use self::{
    clauses::{Bits, Learner},
    teacher::Teacher,
};
use super::{
    houdini::{houdini, may_happen},
    induction::{self, Obligations, Plan},
    setting::{Setting, Survey},
};
use crate::{
    analysis::{
        region::Region,
        sharing::{Kind, Sharing},
    },
    engine::{
        Task,
        symbolic::{Concern, session::Budget, solver::Solver},
    },
    evidence::{
        Target,
        proof::{Invariant, Site},
    },
    model::GoalKind,
    spec::{BuiltIn, Question},
};

/// The dearest predicates and the longest clauses that are tried, in turn.
const STAGES: [(usize, usize); 6] = [(1, 2), (3, 2), (6, 2), (9, 2), (usize::MAX, 2), (9, 3)];
/// In Z3's resource units, of which it gets through two or three million a second: for all attempts, and for one stage.
pub const EFFORT: u64 = 8_000_000;
const STAGE_EFFORT: u64 = 3_000_000;
/// After so many rounds of one stage, the learner stops guessing one clause at a time.
const LAZY_ROUNDS: usize = 10;
/// A larger spec is left alone.
const MAX_STEPS: usize = 1_500;

/// The ways to try harder that suit the spec, the cheapest first.
pub fn plans(task: &Task, sharing: &Sharing) -> Vec<Plan> {
    let spec = &task.model.spec;
    let mut accesses = sharing.objects().flat_map(|object| sharing.touching(&Region::whole(object)).collect_vec());
    let has_rivals = accesses.any(|(it, _)| it.kind == Kind::Write && !it.runner.is_solo());
    let has_loops = sharing.flows.values().any(|flow| flow.loop_heads.iter().next().is_some());
    let plans = [
        Some(Plan::default()),
        has_loops.then(|| Plan { assumed_rounds: 3, ..Plan::default() }),
        has_rivals.then(|| Plan { watched: 1, ..Plan::default() }),
        has_rivals.then(|| Plan { watched: 2, ..Plan::default() }),
    ];
    plans.into_iter().flatten().filter(|_| spec.steps().count() <= MAX_STEPS).collect()
}

/// The plan with what it takes to answer some of the questions, if that was found.
pub fn improve(
    task: &Task,
    sharing: &Sharing,
    survey: &Survey,
    plan: Plan,
    solver: &mut Solver,
    budget: &Budget,
) -> Option<Plan> {
    let probing = Plan { is_probing: true, ..plan.clone() };
    let setting = Setting::new(task, sharing, survey, &probing).ok()?;
    let obligations = induction::obligations(&setting, sharing, probing, solver).ok()?;
    let has_loop = obligations.sites.keys().any(|site| matches!(site, Site::Loop { .. }));
    (has_loop || plan.assumed_rounds == 0).then_some(())?;
    let alive = houdini(&obligations, solver, |_| None).ok()?;
    let goals = goals(task, &setting, &obligations, &alive, solver);
    let teachers = obligations.units.iter().map(|unit| Teacher::new(&obligations, unit, &alive, &goals)).collect();
    let vital = goals.iter().positions(|goal| super::obstacle(task.model, goal).is_some()).collect();
    let mut course = Course { learner: Learner::default(), teachers, wanted: (0..goals.len()).collect(), vital };
    let stages =
        STAGES.map(|(cost, length)| (obligations.sites.values().map(|it| it.up_to(cost)).collect_vec(), length));
    // Those that come first are cheap where they work at all, and must leave something for the others.
    let budget =
        budget.part(if plan.assumed_rounds > 0 { EFFORT / 16 } else { EFFORT / 4 * (1 + plan.watched as u64) });
    for (allowed, length) in stages.into_iter().dedup() {
        if course.wanted.is_empty() || budget.is_spent() {
            break;
        }
        course.try_with(allowed, length, &budget.part(STAGE_EFFORT));
    }
    let Course { learner, wanted, vital, .. } = course;
    let is_lost = |question: &Question| wanted.iter().any(|&goal| spoils(task, &goals[goal], *question));
    let is_new = plan.watched + plan.assumed_rounds + learner.invariants().len() > 0;
    (is_new && wanted.is_disjoint(&vital) && !task.questions.iter().all(is_lost)).then_some(())?;
    let learnt = learner.invariants().iter().filter_map(|clause| {
        let (site, predicates) = obligations.sites.get_index(clause.site)?;
        Some(Invariant { site: site.clone(), claim: predicates.claim(clause) })
    });
    let dead = (0..alive.len()).filter(|&flag| !alive[flag] && !goals.contains(&Concern::Breaks(flag)));
    let refuted = dead.filter_map(|flag| obligations.flags[flag].meaning.clone());
    let refuted = refuted.filter(|it| matches!(it.site, Site::Shared { .. })).collect();
    Some(Plan { learnt: learnt.collect(), refuted, ..plan })
}

struct Course<'o> {
    learner: Learner,
    teachers: Vec<Teacher<'o>>,
    /// The goals that are not ruled out yet.
    wanted: BTreeSet<usize>,
    /// Those without which nothing is proved.
    vital: BTreeSet<usize>,
}

impl Course<'_> {
    fn try_with(&mut self, allowed: Vec<Bits>, length: usize, budget: &Budget) {
        self.learner.allow(allowed, length);
        self.teach(budget, Some(LAZY_ROUNDS));
        if !self.is_hopeless() && !budget.is_spent() {
            // The clauses are an invariant, so a few of them are soon found to be one too.
            if self.learner.stop_being_eager() {
                self.teach(&budget.renewed(STAGE_EFFORT), None);
            }
            self.learner.settle();
            self.wanted.retain(|goal| self.learner.lost.contains(goal));
        }
    }

    fn is_hopeless(&self) -> bool {
        !self.learner.lost.is_disjoint(&self.vital) || self.learner.lost.is_superset(&self.wanted)
    }

    /// Until no unit has an example against the clauses.
    fn teach(&mut self, budget: &Budget, lazy_rounds: Option<usize>) {
        let (mut unit, mut unchallenged, mut rounds) = (0, 0, 0);
        while unchallenged < self.teachers.len() && !self.is_hopeless() {
            let examples = self.teachers[unit].examples(&self.learner, &self.wanted, budget);
            if examples.is_empty() {
                (unit, unchallenged) = ((unit + 1) % self.teachers.len(), unchallenged + 1);
                continue;
            }
            self.learner.learn(examples);
            (unchallenged, rounds) = (0, rounds + 1);
            if Some(rounds) == lazy_rounds {
                self.learner.be_eager();
            }
        }
    }
}

/// Whether the question stays open if this may happen.
fn spoils(task: &Task, concern: &Concern, question: Question) -> bool {
    match (concern, question) {
        (Concern::Reaches(Target::Goal(goal)), Question::Rule(rule)) => {
            let goal = task.model.goals[*goal];
            goal.rule == rule && goal.kind != GoalKind::Trigger
        }
        (Concern::Reaches(target), Question::BuiltIn(property)) => *target == Target::BuiltIn(property),
        _ => false,
    }
}

/// What may still happen, and would leave one of the questions open.
fn goals(
    task: &Task,
    setting: &Setting,
    obligations: &Obligations,
    alive: &[bool],
    solver: &mut Solver,
) -> IndexSet<Concern> {
    let is_asked = |it| task.questions.contains(&Question::BuiltIn(it));
    let endless = obligations.measures.iter().filter(|it| !alive[it.flags.clone()].contains(&true));
    // Where threads are watched, a loop that retries is the one to think of, and its guess comes last.
    let measures = endless
        .flat_map(|it| it.flags.clone().rev().take(if setting.peers.is_some() { 1 } else { usize::MAX }))
        .filter(|_| is_asked(BuiltIn::Divergence) || is_asked(BuiltIn::Deadlock));
    let waits = setting.waits.iter().flatten().filter(|_| is_asked(BuiltIn::LostWakeup));
    let wakeups = waits.flat_map(|wait| obligations.candidates.iter().positions(|it| wait.is_kept_by(it)));
    let needed = measures.chain(wakeups).filter(|&flag| !alive[flag]).collect_vec();
    let matters = |concern: &Concern| match *concern {
        Concern::Reaches(Target::Unsupported) | Concern::Abandons(..) => true,
        Concern::Reaches(_) => task.questions.iter().any(|&question| spoils(task, concern, question)),

        Concern::Nests(..) => false,
        Concern::Breaks(flag) => needed.contains(&flag),
    };
    obligations.units.iter().flat_map(|unit| may_happen(unit, obligations, alive, solver, matters)).collect()
}
