//! Looks for a difference in behaviour between a reviewed spec and the spec that its C gives now.

use itertools::Itertools;

use super::merge::Testimony;
use crate::{
    engine::{Task, explore, prove},
    evidence::{Answer, Finding, Lessons},
    extract::Drift,
    limits::Limits,
    model::Model,
    spec::{Question, Run, Spec},
};

pub const NAME: &str = "extract";

/// Gives what is wrong with `conformance` with no run of the C, and runs that would show more.
pub fn examine(task: &Task, drift: &Drift, testimonies: &[Testimony]) -> (Option<Answer>, Vec<Run>) {
    let fresh = match drift {
        Drift::Steps(fresh) => fresh,
        Drift::Declarations(differences) => {
            let findings = differences.iter().map(|it| {
                let (message, source, function) = (it.message.clone(), it.source.clone(), it.name.clone());
                Finding { message, source, function, object: String::new(), trace: Vec::new(), run: None }
            });
            return (Some(Answer::Violated(findings.collect())), Vec::new());
        }
    };
    let (model, limits, nothing) =
        (Model::new(fresh, task.questions), Limits { exhaustive: false, ..task.limits.clone() }, Lessons::default());
    let fresh_task = Task { spec: fresh, model: &model, limits: &limits, lessons: &nothing, ..*task };
    let (evidence, lessons) = explore::check(&Task { lessons: &prove::check(&fresh_task).1, ..fresh_task });

    let is_excluded = |question| {
        testimonies.iter().any(|(_, it)| it.question == question && it.scope.is_none() && it.answer == Answer::Proved)
    };
    let doubt = evidence.iter().find_map(|evidence| match &evidence.answer {
        Answer::Unknown(why)
            if is_excluded(evidence.question)
                && matches!(evidence.question, Question::BuiltIn(it) if it.stops_run()) =>
        {
            Some(Answer::Unknown(format!("the C has changed, and now: {why}")))
        }
        _ => None,
    });
    let findings = evidence.into_iter().filter_map(|evidence| match evidence.answer {
        Answer::Violated(findings) if is_excluded(evidence.question) => {
            let id = fresh.id_of(evidence.question);
            let finding = findings.into_iter().next().filter(|finding| !finding.trace.is_empty())?;
            Some(Finding {
                message: format!("the C violates {id}, which the spec does not: {}", finding.message),
                object: id.into(),
                run: None,
                ..finding
            })
        }
        _ => None,
    });
    let runs = lessons.runs.into_iter().chain(explore::differing_runs(task, &model));
    let violation = Some(findings.collect_vec()).filter(|it| !it.is_empty()).map(Answer::Violated);
    (violation.or(doubt), runs.filter_map(|run| translate(run, fresh, task.spec)).collect_vec())
}

fn translate(mut run: Run, from: &Spec, to: &Spec) -> Option<Run> {
    for call in run.moves.iter_mut().filter_map(|turn| turn.call.as_mut()) {
        call.function = to.function_named(&from.functions[call.function].name)?;
    }
    Some(run)
}
