//! Shape analysis: proofs about singly and doubly linked lists of any length.
//!
//! It is an abstract interpreter. A state is a graph of blocks in which a summary stands for a run of nodes, with linear
//! facts about the numbers in it. A node is taken out of its summary when the code comes to it, and folded back later.

mod allowance;
mod custody;
mod evaluate;
mod execute;
mod facts;
mod fixpoint;
mod fold;
mod forms;
mod heap;
mod locks;
mod number;
mod path;
mod ranking;
mod store;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use self::{allowance::Allowance, custody::Custody, fixpoint::Analysis, forms::Forms, heap::Address, number::Number};
use crate::{
    analysis::{points_to::Object, sharing::Sharing},
    engine::{Task, conclusion::conclude},
    evidence::{Target, proof::Lemma},
    spec::{BuiltIn, Exit, GlobalId, Question, Source},
};

type Result<T, E = Stop> = std::result::Result<T, E>;

/// Why an evaluation, or the analysis, goes no further as it is.
pub enum Stop {
    /// It needs the node at this end of a summary.
    Unfold(Address),
    /// It needs to know whether this holds.
    Decide(Number),
    /// It has relied on something that is not so.
    Restart,
    /// Nothing that was asked can be shown any more.
    Hopeless,
    GiveUp(String),
}

#[derive(Default)]
pub struct Outcome {
    pub excluded: BTreeSet<Target>,
    pub lemmas: Vec<Lemma>,
    /// Where it could not rule out some of the other targets.
    pub lines: BTreeMap<Target, Source>,
    pub has_lock: bool,
}

/// Fails with the line and the reason, if there is any to tell.
pub fn analyse(task: &Task, sharing: &Sharing) -> Result<Outcome, Option<(Source, String)>> {
    let forms = |sorts_nodes| Forms::new(task.model, sorts_nodes).ok().filter(|_| !task.spec.has_handlers());
    let first = attempt(task, sharing, &forms(false).ok_or(None)?)?;
    let settled = |it: &Outcome| {
        task.questions.iter().filter(|&&question| conclude(task, question, &it.excluded).is_some()).count()
    };
    // Sorted nodes say in which order constants come, but grow without end where those alternate.
    let is_open = first.lines.keys().filter_map(|it| it.question(task.model)).any(|it| task.questions.contains(&it));
    let sorted = is_open.then(|| forms(true)).flatten().filter(Forms::has_sorted_nodes);
    let second = sorted.and_then(|it| attempt(task, sharing, &it).ok());
    Ok(second.filter(|it| settled(it) > settled(&first)).unwrap_or(first))
}

fn attempt(task: &Task, sharing: &Sharing, forms: &Forms) -> Result<Outcome, Option<(Source, String)>> {
    let mut custody = Custody::new(forms.globals.len());
    let allowance = Allowance::new(task);
    loop {
        let mut analysis = Analysis::new(task, (sharing, forms), &mut custody, &allowance).ok_or(None)?;
        let is_hopeless = |possible: &BTreeMap<Target, Source>| {
            let at_best =
                Target::all(task.model).filter(|it| !possible.contains_key(it) && can_exclude(task, *it)).collect();
            task.questions.iter().all(|&it| conclude(task, it, &at_best).is_none())
        };
        match analysis.complete(is_hopeless).map(|()| outcome(&mut analysis)) {
            Ok(outcome) => return Ok(outcome),
            Err(Stop::Restart) => {}
            Err(Stop::GiveUp(reason)) => {
                let source = analysis.source.clone();
                custody = custody.with_next_lock().filter(|_| !allowance.is_spent()).ok_or(Some((source, reason)))?;
            }
            Err(_) => return Ok(Outcome { lines: analysis.possible, ..Outcome::default() }),
        }
    }
}

fn can_exclude(task: &Task, target: Target) -> bool {
    let spec = &task.model.spec;
    match target {
        Target::Case(id) => matches!(spec.case(id).exit, Exit::Fail(..) | Exit::Unsupported(_)),
        Target::BuiltIn(BuiltIn::Deadlock | BuiltIn::Divergence) => {
            spec.main().is_none() && !spec.starts_threads() && !spec.has_awaits()
        }
        Target::BuiltIn(BuiltIn::LostWakeup | BuiltIn::Determinism | BuiltIn::Conformance) => false,
        Target::Called | Target::Started => false,
        _ => true,
    }
}

fn outcome(analysis: &mut Analysis) -> Outcome {
    let (task, mut possible) = (analysis.task, BTreeSet::from_iter(analysis.possible.keys().copied()));
    let [deadlock, divergence, race] = [BuiltIn::Deadlock, BuiltIn::Divergence, BuiltIn::DataRace].map(Target::BuiltIn);
    let minds_loops = !task.model.judged_in_deadlock.is_empty()
        || [BuiltIn::Deadlock, BuiltIn::Divergence].iter().any(|&it| task.questions.contains(&Question::BuiltIn(it)));
    if !(minds_loops && can_exclude(task, divergence) && analysis.loops_end().unwrap_or(false)) {
        possible.extend([deadlock, divergence]);
    }
    possible.extend((!analysis.minds_leaks && !task.spec.allows_leaks).then_some(Target::BuiltIn(BuiltIn::Memory)));
    possible.extend(analysis.may_be_held_up.then_some(deadlock));
    // A loose global may yet be atomic, or have a mutex of its own.
    let may_race = |&(form, _): &custody::Kind| match analysis.forms.globals.iter().position(|it| it.id == form) {
        Some(global) => analysis.sharing.racy().any(|(it, _)| it == Object::Global(GlobalId::from_u32(global as u32))),
        None => true,
    };
    possible.extend(analysis.custody.loose.iter().any(may_race).then_some(race));
    Outcome {
        excluded: Target::all(task.model).filter(|&it| can_exclude(task, it) && !possible.contains(&it)).collect(),
        lemmas: wording::lemmas(analysis),
        lines: analysis.possible.clone(),
        has_lock: !analysis.custody.mutexes.is_empty(),
    }
}
