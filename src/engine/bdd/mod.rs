//! Symbolic model checking of the exported model with binary decision diagrams: which states can be reached, and CTL.
//!
//! It wins where many threads each meet few others. It proves only what it has followed whole: a program with no
//! inputs but yes or no, none of whose runs leaves the model's bounds.

mod branching;
mod code;
mod lore;
mod space;

use self::{
    branching::States,
    space::{Budget, Space},
};
use super::{
    Task,
    conclusion::{conclude, needed_by},
    ctl::{self, Sets},
    export::{Export, Outcome},
    sliced,
};
use crate::{
    evidence::{Answer, Evidence, Side, Target},
    limits::Limits,
    model::GoalKind,
    replay,
    spec::{Actor, Call, Move, Operation, Question, Rule, RuleId, Spec, Type, interpret::Machine, text::Printer},
    up::{
        self,
        lift::lift,
        play::{Board, Fact},
        system::{Check, Variant},
    },
};

pub const NAME: &str = "bdd";

/// In nodes: by default, and where budgets are lifted.
const BUDGETS: [usize; 2] = [100_000_000, 5_000_000_000];
const TOO_LARGE: &str = "the decision diagrams grew too large, or the time ran out; try --timeout";

/// How many threads `main` starts if it runs alone.
pub fn threads_started(spec: &Spec) -> usize {
    const MAX_MOVES: usize = 5_000;
    let Some(function) = spec.main() else { return 0 };
    let (mut machine, main) = (Machine::new(spec), Actor::Client(0));
    let arguments = vec![0; spec.functions[function].parameter_cells(&spec.layout).len()];
    let moves = [Move::new(main, Some(Call { function, arguments }), Vec::new())].into_iter();
    _ = moves
        .chain(std::iter::repeat_n(Move::onward(main), MAX_MOVES))
        .try_for_each(|turn| machine.play(&turn, &mut ()));
    machine.threads.keys().filter(|it| matches!(it, Actor::Thread(_))).count()
}

/// Whether the exported model has every run, as long as none is cut short.
pub fn has_every_input(spec: &Spec) -> bool {
    let is_flag = |it: &Operation| !matches!(it, Operation::Choose { into, .. } if *into.ty() != Type::Bool);
    spec.main().is_some_and(|it| spec.functions[it].parameters().next().is_none())
        && !spec.has_handlers()
        && spec.steps().flat_map(|it| &it.operation).all(is_flag)
}

/// The task's model is not used. `detailed` has the spec's runs, with each statement a step of its own.
pub fn check(task: &Task, detailed: &Spec) -> Result<Vec<Evidence>, String> {
    let limits = &Limits { started: Some(threads_started(task.spec)), ..task.limits.clone() };
    let model_of = |questions: &[Question]| sliced::model_for(task, questions);
    let (formulas, others): (Vec<_>, Vec<_>) = task.questions.iter().partition(|&&it| task.spec.is_over_time(it));
    let mut evidence = match others.is_empty() {
        true => Vec::new(),
        false => reachability(&Task { model: &model_of(&others), questions: &others, limits, ..*task })?,
    };
    for question in formulas {
        let Question::Rule(id) = question else { continue };
        if matches!(task.spec.rule(id), Rule::Temporal(it) if it.branches()) {
            let answer = branching(&Task { model: &model_of(&[question]), limits, ..*task }, detailed, id);
            evidence.push(Evidence {
                question,
                side: Side::Model,
                scope: None,
                answer: answer.unwrap_or_else(Answer::Unknown),
            });
        }
    }
    Ok(evidence)
}

fn budget(limits: &Limits) -> Budget<'_> {
    Budget { left: BUDGETS[usize::from(limits.exhaustive)].into(), limits }
}

fn reachability(task: &Task) -> Result<Vec<Evidence>, String> {
    let export = Export::unwritten(task, |it| {
        it.variant == Variant::Plain && matches!(it.check, Check::Reaches(..) | Check::DeadlockFree)
    })?;
    if export.queries().is_empty() {
        return Ok(Vec::new());
    }
    let (board, budget) = (Board::new(&export.system), budget(task.limits));
    let space = Space::new(&board, &budget).ok_or(TOO_LARGE)?;
    let outcome = |position: usize| {
        let found = match &export.system.assertions[position].check {
            Check::Reaches(_, condition) => space.states(Fact::Holds(condition)),
            _ => space
                .actors
                .iter()
                .fold(space.reached.and_not(&space.states(Fact::MayRest)), |rest, it| rest.and_not(&it.able)),
        };
        if found.is_false() { Outcome::NotFound } else { Outcome::Found(space.run_to(&found)) }
    };
    let mut evidence = export.evidence(export.queries().iter().map(|it| outcome(it.position)).collect());
    let is_exact = has_every_input(task.spec) && space.states(Fact::IsCutShort).is_false();
    let has_started = !space.states(Fact::HasStarted).is_false();
    budget.lasts().ok_or(TOO_LARGE)?;
    for it in evidence.iter_mut().filter(|it| is_exact && it.scope.is_none() && matches!(it.answer, Answer::Bounded(_)))
    {
        let excluded = match it.question {
            Question::BuiltIn(property) => vec![Target::BuiltIn(property)],
            // The model does not tell whether a rule's condition arises.
            Question::Rule(id) if needed_by(task, id).iter().all(|it| it.0 == Target::Started && has_started) => {
                [GoalKind::Violation, GoalKind::TooLarge]
                    .into_iter()
                    .filter_map(|it| Target::of_rule(task.model, id, it))
                    .collect()
            }
            Question::Rule(_) => continue,
        };
        it.answer = conclude(task, it.question, &excluded.into_iter().collect()).unwrap_or(it.answer.clone());
    }
    Ok(evidence)
}

fn branching(task: &Task, detailed: &Spec, id: RuleId) -> Result<Answer, String> {
    let (spec, system) = (task.spec, up::system(task.model, task.limits).map_err(|it| it.to_string())?);
    let (Rule::Temporal(written), Some(formula)) =
        (spec.rule(id), system.formulas.first().filter(|_| has_every_input(spec)))
    else {
        return Err("decision diagrams decide CTL only for a whole program with no inputs".into());
    };
    let is_weak = |it: &Operation| matches!(it, Operation::Choose { choice, .. } if choice.is_spurious_failure());
    if !written.asks_only_what_is_reached() && spec.steps().flat_map(|it| &it.operation).any(is_weak) {
        return Err("decision diagrams do not know that a weak compare-and-swap succeeds in the end".into());
    }
    let (board, budget, numbered) = (Board::new(&system), budget(task.limits), written.numbered());
    let space = Space::new(&board, &budget).ok_or(TOO_LARGE)?;
    let states = States::new(&space, formula);
    let ((starts, has_every_start), is_exact) = (states.starts(), states.cut_short.is_false());
    // Every reached state lies after some start, so what must always hold needs no search backwards.
    let [whole, false_part] = ctl::invariant(&numbered).unwrap_or([&numbered; 2]).map(Clone::clone);
    let scope = if ctl::invariant(&numbered).is_some() { states.judged(None) } else { starts };
    let culprits = scope.and_not(&states.truth(&whole, true));
    let is_sure = || {
        is_exact
            || (has_every_start
                && ctl::invariant(&numbered).is_none()
                && scope.and_not(&states.truth(&whole, false)).is_false())
    };
    let is_idle = scope.is_false() || numbered.trigger().is_some_and(|&it| states.atom(it).is_false());
    let answer = if !culprits.is_false() {
        let run = space.run_to(&culprits).and_then(|labels| lift(&system, &labels));
        let text = false_part.text(&|&it| Printer::new(spec, None).math().expr(written.atoms()[it]));
        let found = [detailed, spec].into_iter().find_map(|it| replay::dead_end(it, id, run.as_ref()?, &text));
        Answer::Violated(vec![found.ok_or("its run could not be played again")?])
    } else if is_idle && is_exact {
        Answer::Vacuous("no state is judged, or its condition never arises".into())
    } else if !is_idle && is_sure() {
        ctl::qualified(task, id, Answer::Proved)
    } else {
        Answer::Unknown(format!(
            "some of the {} states end runs that leave these bounds: {}",
            space.code.count(&space.reached),
            system.bounds.in_words().join(", ")
        ))
    };
    budget.lasts().map(|()| answer).ok_or(TOO_LARGE.into())
}
