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
mod induction;
mod interference;
mod loops;
mod recursion;
mod rescue;
mod sleepers;
mod tautology;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::{algo::is_cyclic_directed, graphmap::DiGraphMap};

use self::{
    certificate::{Attempt, Notary},
    induction::{Obligations, Unit},
};
use super::{
    Answer, Evidence, Lessons, Side, Target, Task,
    symbolic::{Concern, solver::Solver, term::Term},
    target::conclude,
    with_own_context,
};
use crate::{
    analysis::{flow::Truth, sharing::Sharing},
    model::Model,
    spec::{BuiltIn, Case, Exit, Operation, Question, Role, Spec},
};

pub const NAME: &str = "prove";

pub fn check(task: &Task) -> (Vec<Evidence>, Lessons) {
    with_own_context(|| answer(task))
}

fn answer(task: &Task) -> (Vec<Evidence>, Lessons) {
    let (model, sharing, mut solver) = (task.model, Sharing::new(&task.model.spec), Solver::for_proofs(task.limits));
    let mut notary = Notary::new(task, &sharing);
    let lessons = prove(task, &sharing, &mut solver, &mut notary).unwrap_or_else(|obstacle| {
        let excluded = absence::excluded(&model.spec, &sharing, &mut solver);
        notary.certify_absence(&excluded, &obstacle);
        Lessons { excluded, ..Lessons::default() }
    });
    let mut tautologies = tautology::Checker::new(task, &sharing);
    let evidence =
        task.questions.iter().filter(|&&it| it != Question::BuiltIn(BuiltIn::Conformance)).map(|&question| {
            let is_empty = tautologies.refute(question, &mut solver).map(|fails| {
                notary.certify_tautology(question, &fails);
                Answer::Vacuous("it would be true of any code".into())
            });
            let answer = is_empty.or_else(|| conclude(task, question, &lessons.excluded));
            Evidence {
                question,
                side: Side::Model,
                scope: None,
                answer: answer.unwrap_or_else(|| notary.excuse(question)),
            }
        });
    (evidence.collect(), Lessons { dossier: notary.finish(), ..lessons })
}

/// Fails, with the reason, if some run may go where the execution did not follow.
fn prove(task: &Task, sharing: &Sharing, solver: &mut Solver, notary: &mut Notary) -> Result<Lessons, String> {
    let model = task.model;
    // Each call is executed by itself, so nothing but the globals and the residents may outlast one.
    if model.spec.main().is_none() && !model.spec.handed_back_locks().is_empty() {
        return Err("induction does not follow a mutex that clients hold between calls".into());
    }
    let minds_waits =
        [BuiltIn::Deadlock, BuiltIn::LostWakeup].iter().any(|&it| task.questions.contains(&Question::BuiltIn(it)));
    let sleepers = (minds_waits && model.spec.has_waits()).then(|| sleepers::count(model, sharing)).flatten();
    let (counted, waits) = sleepers.as_ref().map_or((model, &[][..]), |(counted, waits)| (counted, waits));
    let obligations = induction::obligations(model, counted, waits, sharing, &task.lessons.summarised, solver)?;
    let alive = houdini(model, &obligations, solver)?;
    let mut possible = BTreeSet::new();
    for unit in &obligations.units {
        let is_open = |concern: &Concern| match concern {
            Concern::Reaches(Target::Case(id)) => {
                matches!(model.spec.case(*id).exit, Exit::Fail(..) | Exit::Unsupported(_))
            }
            _ => !matches!(concern, Concern::Breaks(_)) && !possible.contains(concern),
        };
        possible.extend(may_happen(unit, &obligations, &alive, solver, is_open));
    }
    if let Some(reason) = possible.iter().find_map(|concern| obstacle(model, concern)) {
        return Err(reason);
    }
    let is_checked = |target: &Target| !matches!(target, Target::Case(id) if !matches!(model.spec.case(*id).exit, Exit::Fail(..) | Exit::Unsupported(_)));
    let mut excluded: BTreeSet<_> =
        Target::all(model).filter(is_checked).filter(|&it| !possible.contains(&Concern::Reaches(it))).collect();
    let mut endless = obligations.measures.iter().filter(|measures| !alive[measures.flags.clone()].contains(&true));
    let shown = Shown {
        loops_end: endless.clone().next().is_none(),
        calls_loops_end: !endless.any(|it| it.is_clients),
        wakeups_arrive: sleepers.is_some() && waits.iter().all(|wait| wait.kept_by(&obligations, &alive).is_some()),
        rescues_were_tried: sleepers.is_some() && rescue::applies(&model.spec, sharing, waits),
    };
    for property in unproved_globally(&model.spec, sharing, &possible, shown) {
        excluded.remove(&Target::BuiltIn(property));
    }
    if heap::may_leak_unseen(&model.spec, sharing, &possible, &excluded) {
        excluded.remove(&Target::BuiltIn(BuiltIn::Memory));
    }
    let attempt = Attempt {
        model: counted,
        obligations: &obligations,
        alive: &alive,
        possible: &possible,
        excluded: &excluded,
        waits,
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
        Concern::Reaches(Target::Unsupported) => Some("some step may have no case that applies".into()),
        _ => None,
    }
}

/// For each flag, whether what it stands for is an invariant. It gives up as soon as the candidates that are left
/// allow a run to go where it was not followed, since fewer would too.
fn houdini(model: &Model, obligations: &Obligations, solver: &mut Solver) -> Result<Vec<bool>, String> {
    let mut alive = vec![true; obligations.flags.len()];
    let users =
        obligations.units.iter().enumerate().flat_map(|(unit, it)| it.assumes.iter().map(move |&flag| (flag, unit)));
    let users: BTreeMap<_, _> = users.into_group_map().into_iter().collect();
    let mut pending: BTreeSet<_> = (0..obligations.units.len()).collect();
    // A whole round at a time, so that a unit is not looked at again for each candidate that another drops.
    let mut last = 0;
    while let Some(unit) = pending.range(last..).next().or(pending.first()).copied() {
        pending.remove(&unit);
        let is_obstacle = |it: &Concern| *it != Concern::Reaches(Target::Unsupported) && obstacle(model, it).is_some();
        let met = may_happen(&obligations.units[unit], obligations, &alive, solver, is_obstacle);
        met.first().and_then(|concern| obstacle(model, concern)).map_or(Ok(()), Err)?;
        let is_open = |concern: &Concern| matches!(concern, Concern::Breaks(flag) if alive[*flag]);
        for concern in may_happen(&obligations.units[unit], obligations, &alive, solver, is_open) {
            if let Concern::Breaks(flag) = concern {
                alive[flag] = false;
                pending.extend(users.get(&flag).into_iter().flatten());
            }
        }
        last = unit + 1;
    }
    Ok(alive)
}

fn may_happen(
    unit: &Unit,
    obligations: &Obligations,
    alive: &[bool],
    solver: &mut Solver,
    is_open: impl Fn(&Concern) -> bool,
) -> Vec<Concern> {
    let facts = unit.assumes.iter().map(|&flag| {
        if alive[flag] { obligations.flags[flag].term.clone() } else { obligations.flags[flag].term.not() }
    });
    let facts = facts.filter(|fact| fact.as_const().is_none()).map(|fact| fact.bool()).collect_vec();
    let (concerns, conditions): (Vec<_>, Vec<_>) = unit
        .concerns
        .iter()
        .filter(|(concern, _)| is_open(concern))
        .map(|(concern, ways)| (concern, Term::any(ways.clone())))
        .unzip();
    let answers = solver.decide(&facts, &conditions, |_, _| {});
    concerns
        .into_iter()
        .zip(answers)
        .filter(|(_, answer)| *answer != Truth::No)
        .map(|(concern, _)| concern.clone())
        .collect()
}

struct Shown {
    /// Or else wait on each round.
    loops_end: bool,
    calls_loops_end: bool,
    wakeups_arrive: bool,
    rescues_were_tried: bool,
}

/// The built-in properties that no single step breaks, and that the shape of the whole does not settle.
fn unproved_globally(spec: &Spec, sharing: &Sharing, possible: &BTreeSet<Concern>, shown: Shown) -> Vec<BuiltIn> {
    let nestings = possible
        .iter()
        .filter_map(|concern| if let Concern::Nests(outer, inner) = concern { Some((*outer, *inner)) } else { None });
    let has_rivals = !sharing.threads.started.is_empty() || !(spec.serial || spec.main().is_some());
    let has_lock_cycle = has_rivals && is_cyclic_directed(&DiGraphMap::<_, ()>::from_edges(nestings));
    let threads_join = spec
        .functions
        .values()
        .filter(|it| it.role == Role::Internal)
        .flat_map(|it| it.steps.values())
        .any(|it| matches!(it.operation, Some(Operation::Join { .. })));
    let is_unproved = |property: &BuiltIn| match property {
        BuiltIn::Deadlock => {
            let may_wait_for_ever = (spec.has_waits() && !shown.rescues_were_tried) || spec.has_awaits();
            has_lock_cycle || !shown.loops_end || threads_join || may_wait_for_ever
        }
        BuiltIn::LostWakeup if shown.wakeups_arrive => false,
        BuiltIn::Divergence => !shown.calls_loops_end && spec.main().is_none(),
        _ => absence::is_doubtful(spec, sharing, *property),
    };
    BuiltIn::ALL.into_iter().filter(is_unproved).collect()
}
