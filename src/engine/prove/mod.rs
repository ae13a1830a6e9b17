//! Proofs by induction, with Z3, for all values and any number of calls and clients.
//!
//! Candidate invariants are assumed and checked together, and those that fail are dropped until the rest
//! support each other, as in Houdini. A target that no run can reach under them is ruled out.

mod absence;
mod arrays;
mod candidates;
mod certificate;
mod cuts;
mod guesses;
mod heap;
mod hints;
mod houdini;
mod induction;
mod interference;
mod joins;
mod lists;
mod loops;
mod peers;
mod recursion;
mod refine;
mod rescue;
mod setting;
mod sleepers;
mod tautology;
mod whole;

use std::collections::BTreeSet;

use itertools::Itertools;

pub use self::hints::problem as problem_with_hint;
use self::{
    certificate::{Attempt, Notary},
    houdini::{houdini, may_happen},
    induction::Plan,
    setting::{Setting, Survey},
    whole::Shown,
};
use super::{
    Task,
    conclusion::conclude,
    symbolic::{Concern, session::Budget, solver::Solver},
    with_own_context,
};
use crate::{
    analysis::sharing::Sharing,
    evidence::{Answer, Evidence, Lessons, Side, Target},
    limits::Limits,
    model::Model,
    spec::{BuiltIn, Case, Exit, Question},
};

pub const NAME: &str = "prove";

/// In Z3's resource units.
const BRIEF_EFFORT: u64 = 4_000_000;

pub fn check(task: &Task) -> (Vec<Evidence>, Lessons) {
    with_own_context(|| answer(task, None))
}

/// As [`check`], unless that takes much effort.
pub fn check_if_easy(task: &Task) -> Option<(Vec<Evidence>, Lessons)> {
    let unlifted = Limits { exhaustive: false, ..task.limits.clone() };
    with_own_context(|| {
        let budget = Budget::new(&unlifted, BRIEF_EFFORT);
        let answers = answer(task, Some(budget.clone()));
        (!budget.is_spent()).then_some(answers)
    })
}

/// Tries harder, on questions that [`check`] has left open. It adds to the task's lessons.
pub fn refine(task: &Task) -> (Vec<Evidence>, Lessons) {
    with_own_context(|| answer_again(task))
}

/// Where a search has followed every run and met nothing that is not modelled, the answers that it cannot give.
pub fn supplement(task: &Task) -> (Vec<Evidence>, Lessons) {
    let answer = || {
        let (sharing, mut found, mut lessons) = (Sharing::new(&task.model.spec), Vec::new(), Lessons::default());
        let (mut notary, mut tautologies) = (Notary::new(task, &sharing), tautology::Checker::new(task, &sharing));
        let mut solver = None;
        for &question in task.questions {
            let answer = match question {
                Question::Rule(_) => {
                    let solver = solver.get_or_insert_with(|| Solver::for_proofs(task.limits));
                    tautologies.answer(question, solver, &mut notary)
                }
                Question::BuiltIn(it @ BuiltIn::Determinism) if !absence::is_doubtful(task.spec, &sharing, it) => {
                    notary.certify_shape(&[question], &[]);
                    lessons.excluded.insert(Target::BuiltIn(it));
                    Some(Answer::Proved)
                }
                Question::BuiltIn(_) => None,
            };
            found.extend(answer.map(|it| evidence(question, it)));
        }
        (found, Lessons { dossier: notary.finish(), ..lessons })
    };
    let needs_solver = task.questions.iter().any(|it| matches!(it, Question::Rule(_)));
    if needs_solver { with_own_context(answer) } else { answer() }
}

fn answer(task: &Task, allowance: Option<Budget>) -> (Vec<Evidence>, Lessons) {
    let (model, sharing, mut solver) = (task.model, Sharing::new(&task.model.spec), Solver::for_proofs(task.limits));
    let mut notary = Notary::new(task, &sharing);
    // Pointers into pools make every question hard, and the search is then the better hope. Nor does any verdict wait
    // for invariants of loops that could be unrolled.
    let is_brief = heap::has_pools(&model.spec, &sharing) || !task.lessons.summarised.is_empty();
    solver.allowance = allowance.or_else(|| is_brief.then(|| Budget::new(task.limits, BRIEF_EFFORT)));
    let attempt = prove(task, &sharing, &Survey::default(), Plan::default(), &mut solver, &mut notary);
    solver.allowance = None;
    let lessons = attempt.unwrap_or_else(|obstacle| {
        let excluded = absence::excluded(&model.spec, &sharing, &mut solver);
        notary.certify_absence(&excluded, &obstacle);
        Lessons { excluded, ..Lessons::default() }
    });
    let mut tautologies = tautology::Checker::new(task, &sharing);
    let evidence =
        task.questions.iter().filter(|&&it| it != Question::BuiltIn(BuiltIn::Conformance)).map(|&question| {
            let is_empty = tautologies.answer(question, &mut solver, &mut notary);
            let answer = is_empty.or_else(|| conclude(task, question, &lessons.excluded));
            evidence(question, answer.unwrap_or_else(|| notary.excuse(question)))
        });
    (evidence.collect(), Lessons { dossier: notary.finish(), ..lessons })
}

/// Gives evidence only on the questions that it settles.
fn answer_again(task: &Task) -> (Vec<Evidence>, Lessons) {
    let (sharing, mut solver) = (Sharing::new(&task.model.spec), Solver::for_proofs(task.limits));
    // There is less hope where the first attempt could not even follow every run.
    let is_hard = heap::has_pools(&task.model.spec, &sharing) || !task.lessons.excluded.contains(&Target::Unsupported);
    let effort = refine::EFFORT / if is_hard { 5 } else { 1 };
    let (hopeless, budget) = (whole::beyond_induction(task, &sharing), Budget::new(task.limits, effort));
    let (mut settled, mut lessons, survey) = (Vec::<Evidence>::new(), task.lessons.clone(), Survey::default());
    if task.spec.involves_lists() || heap::has_pools(&task.model.spec, &sharing) {
        let mut notary = Notary::new(task, &sharing);
        let excluded = notary.certify_lists(lists::analyse(task, &sharing));
        settled.extend(task.questions.iter().filter_map(|&it| Some(evidence(it, conclude(task, it, &excluded)?))));
        lessons.dossier = notary.finish();
        lessons.excluded.extend(excluded);
    }
    for plan in arrays::plan(task, &sharing).into_iter().chain(refine::plans(task, &sharing)) {
        let is_open = |&question: &Question| {
            !matches!(question, Question::BuiltIn(it) if hopeless.contains(&it))
                && settled.iter().all(|it| it.question != question)
        };
        let questions = task.questions.iter().copied().filter(is_open).collect_vec();
        if questions.is_empty() || budget.is_spent() {
            break;
        }
        let task = Task { questions: &questions, lessons: &lessons, ..*task };
        solver.allowance = Some(budget.clone());
        let plan = if plan.minds_arrays {
            Some(plan)
        } else {
            refine::improve(&task, &sharing, &survey, plan, &mut solver, &budget)
        };
        let Some(plan) = plan else { continue };
        let mut notary = Notary::new(&task, &sharing);
        solver.allowance = Some(budget.renewed(effort));
        let Ok(more) = prove(&task, &sharing, &survey, plan, &mut solver, &mut notary) else { continue };
        settled.extend(questions.iter().filter_map(|&it| Some(evidence(it, conclude(&task, it, &more.excluded)?))));
        lessons.dossier = notary.finish();
        lessons.excluded.extend(more.excluded);
        lessons.invariants = lessons.invariants.into_iter().chain(more.invariants).unique().collect();
    }
    (settled, lessons)
}

fn evidence(question: Question, answer: Answer) -> Evidence {
    Evidence { question, side: Side::Model, scope: None, answer }
}

/// Fails, with the reason, if some run may go where the execution did not follow.
fn prove(
    task: &Task,
    sharing: &Sharing,
    survey: &Survey,
    plan: Plan,
    solver: &mut Solver,
    notary: &mut Notary,
) -> Result<Lessons, String> {
    let model = task.model;
    let setting = Setting::new(task, sharing, survey, &plan)?;
    let obligations = induction::obligations(&setting, sharing, plan, solver)?;
    let alive = houdini(&obligations, solver, |it| obstacle(model, it));
    let too_hard = |solver: &Solver| solver.has_stopped().then(|| "induction takes too much effort here".to_string());
    let alive = alive.map_err(|reason| too_hard(solver).unwrap_or(reason))?;
    notary.note_hints(hints::standings(&obligations, &alive));
    // Of the cases, only those that go wrong are asked about.
    let is_checked = |target: &Target| match target {
        Target::Case(id) => matches!(model.spec.case(*id).exit, Exit::Fail(..) | Exit::Unsupported(_)),
        _ => true,
    };
    let mut possible = BTreeSet::new();
    for unit in &obligations.units {
        let is_open = |concern: &Concern| match concern {
            Concern::Reaches(case @ Target::Case(_)) => is_checked(case),
            _ => !matches!(concern, Concern::Breaks(_)) && !possible.contains(concern),
        };
        possible.extend(may_happen(unit, &obligations, &alive, solver, is_open));
    }
    if let Some(reason) = possible.iter().find_map(|concern| obstacle(model, concern)) {
        return Err(too_hard(solver).unwrap_or(reason));
    }
    let mut excluded: BTreeSet<_> =
        Target::all(model).filter(is_checked).filter(|&it| !possible.contains(&Concern::Reaches(it))).collect();
    let mut endless = obligations.measures.iter().filter(|measures| !alive[measures.flags.clone()].contains(&true));
    let waits = setting.waits.as_deref();
    let shown = Shown {
        loops_end: endless.clone().next().is_none(),
        calls_loops_end: !endless.any(|it| it.is_clients),
        wakeups_arrive: waits.is_some_and(|it| it.iter().all(|wait| wait.kept_by(&obligations, &alive).is_some())),
        rescues_were_tried: waits.is_some_and(|it| rescue::applies(&model.spec, sharing, it)),
        awaits_were_tried: setting.minds_awaits,
        counts_on_quiet: setting.peers.is_some() && !obligations.measures.is_empty(),
        races_were_tried: setting.peers.as_ref().is_some_and(|it| it.clash.is_some()),
    };
    for property in whole::unproved(&model.spec, sharing, &possible, shown) {
        excluded.remove(&Target::BuiltIn(property));
    }
    if heap::may_leak_unseen(&model.spec, sharing, &possible, &excluded) {
        excluded.remove(&Target::BuiltIn(BuiltIn::Memory));
    }
    let attempt = Attempt {
        model: &setting.model,
        obligations: &obligations,
        alive: &alive,
        possible: &possible,
        excluded: &excluded,
        waits: waits.unwrap_or_default(),
    };
    let invariants = notary.certify(&attempt);
    Ok(Lessons { invariants, excluded, unrolled: obligations.unrolled, ..Lessons::default() })
}

fn obstacle(model: &Model, concern: &Concern) -> Option<String> {
    match concern {
        Concern::Abandons(source, reason) => Some(format!("{source}: induction stops here, since {reason}")),
        Concern::Reaches(Target::Case(id)) => match model.spec.case(*id) {
            Case { exit: Exit::Unsupported(reason), source, .. } => Some(format!("{source}: {reason}")),
            _ => None,
        },
        Concern::Reaches(Target::Unsupported) => Some(
            "induction could not show that some case of each step applies; the solver may have run out of effort"
                .into(),
        ),
        _ => None,
    }
}
