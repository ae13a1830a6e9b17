//! A spec's steps let the plant's call have any arguments at any time. So a proof of them stands, but a run that an
//! engine found may be one that the plant never makes.

use rayon::prelude::*;

use super::merge::{Merged, Testimony};
use crate::{
    engine::{Task, explore},
    evidence::{Answer, Evidence, Finding, Side},
    report::Verdict,
    spec::{
        BuiltIn, Question, Rule, Spec, c_name,
        plant::{Plant, Written},
    },
};

/// Answers the task's questions again, with the plant, wherever it could matter.
pub fn close(task: &Task, detailed: &Spec, written: &Written, testimonies: &mut Vec<Testimony>) {
    let called = Plant::parse(&written.text).map(|it| it.function).unwrap_or_default();
    let needs_plant = |finding: &Finding| {
        let mut calls = finding.run.iter().flat_map(|it| &it.moves).flat_map(|it| &it.call);
        finding.run.is_none() || calls.any(|it| c_name(&task.spec.functions[it.function].name) == called)
    };
    let answer = |&question: &Question| {
        let open = Merged::of(&Vec::from_iter(testimonies.iter().filter(|(_, it)| it.question == question)));
        let rule = if let Question::Rule(id) = question { Some(task.spec.rule(id)) } else { None };
        let is_wish = task.spec.asks_for_a_run(question);
        let branches = matches!(rule, Some(Rule::Temporal(it)) if it.branches());
        // Whether it says that some run exists.
        let is_doubtful = match open.verdict {
            Verdict::Violated if !is_wish => {
                branches || task.spec.is_over_time(question) || open.findings.iter().any(needs_plant)
            }
            Verdict::Proved | Verdict::Bounded => is_wish || branches,
            _ => false,
        };
        let is_decidable = match question {
            Question::BuiltIn(BuiltIn::Conformance) => return None,
            Question::BuiltIn(it) => it.stops_run(),
            Question::Rule(_) => rule.is_some_and(|it| !it.is_over_time()),
        };
        let is_open = matches!(open.verdict, Verdict::Bounded | Verdict::Unknown);
        let with_plant = || explore::check_with_plant(task, detailed, written, question);
        let answer = match rule {
            Some(Rule::Analog { .. }) => with_plant(),
            _ if is_decidable && is_doubtful => with_plant(),
            _ if is_decidable && is_open => {
                Some(with_plant()).filter(|it| !matches!(it, Answer::Unknown(_) | Answer::Bounded(_)))?
            }
            _ if is_doubtful => {
                let found = open.findings.first().map(|it| format!("{}: {}; but ", it.source, it.message));
                Answer::Unknown(format!(
                    "{}it was judged of any calls of `{called}`, not just the plant's",
                    found.unwrap_or_default()
                ))
            }
            _ => return None,
        };
        Some(Evidence { question, side: Side::Model, scope: None, answer })
    };
    let answers: Vec<_> = task.questions.par_iter().filter_map(answer).collect();
    testimonies.retain(|(_, old)| answers.iter().all(|new| new.question != old.question));
    testimonies.extend(answers.into_iter().map(|it| (explore::NAME, it)));
}
