//! Checks on the document itself: rules that contradict each other, and calls that no rule constrains.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::merge::Merged;
use crate::{
    analysis::named::named_state,
    engine::clash,
    limits::Limits,
    replay::{self, LoneCall, Patience},
    report::{Contradiction, Unconstrained, Verdict},
    spec::{Expr, FunctionId, Happening, Question, Role, Rule, Run, Source, Spec, c_name},
};

const STEPS_OF_AN_EXAMPLE: usize = 5_000;

pub fn contradictions(spec: &Spec, answers: &BTreeMap<Question, Merged>, limits: &Limits) -> Vec<Contradiction> {
    let violated = answers.iter().filter_map(|(question, answer)| match (question, answer.verdict) {
        (Question::Rule(id), Verdict::Violated) => Some((*id, answer.findings.first()?.run.as_ref())),
        _ => None,
    });
    let violated = violated.collect_vec();
    let is_sure = |it: &clash::Clash| {
        it.rules.iter().all(|id| !spec.requirements[id.requirement].doubts.contains_key(&id.sentence))
    };
    let found = if violated.is_empty() { Vec::new() } else { clash::find(spec, &violated, limits) };
    let named = found.into_iter().filter(is_sure).map(|it| Contradiction {
        ids: it.rules.map(|id| spec.requirements[id.requirement].id.clone()),
        call: it.call,
    });
    named.unique_by(|it| it.ids.clone()).collect()
}

/// `examples` are runs that take the cases of each function.
pub fn unconstrained(spec: &Spec, examples: &[Run], limits: &Limits) -> Vec<Unconstrained> {
    let rules = spec.rules().filter(|(id, rule)| matches!(rule.question(*id), Some(Question::Rule(_))));
    let mut rules = rules.map(|(_, rule)| rule).into_group_map_by(|rule| rule.function());
    if spec.requirements.is_empty() || spec.main().is_some() {
        return Vec::new();
    }
    let of_states = rules.remove(&None).unwrap_or_default().into_iter().filter(|it| !matches!(it, Rule::Possible(_)));
    let named = of_states.flat_map(|rule| named_state(spec, rule)).unique().collect_vec();
    let conditions = |function| {
        rules.get(&Some(function)).into_iter().flatten().map(|rule| match rule {
            Rule::Call { when, .. } => when.as_ref(),
            _ => None,
        })
    };
    let is_constrained = |call: &LoneCall| {
        conditions(call.function()).any(|when| when.is_none_or(|it| call.meets(it) != Some(false)))
            || call.writes(&named)
    };
    let patience = Patience { deadline: limits.deadline, steps: STEPS_OF_AN_EXAMPLE };
    let calls = examples.iter().flat_map(|run| replay::lone_calls(spec, run, patience)).filter(|it| it.end.is_some());
    let mut seen = BTreeMap::<FunctionId, Seen>::new();
    for call in calls {
        let Seen { is_ever_constrained, free } = seen.entry(call.function()).or_default();
        if is_constrained(&call) {
            *is_ever_constrained = true;
        } else if let Some(end) = &call.end {
            free.entry(end.clone()).or_insert_with(|| example(&call, conditions(call.function()).flatten()));
        }
    }
    let api = spec.functions.iter().filter(|(_, function)| function.role != Role::Internal);
    api.flat_map(|(id, function)| {
        let (Seen { is_ever_constrained, free }, name) = (seen.remove(&id).unwrap_or_default(), c_name(&function.name));
        let entry = |source, call| Unconstrained { function: name.into(), source, call };
        let never_blocks =
            spec.watches.iter().any(|it| it.happening == Happening::Blocks && it.function.as_deref() == Some(name));
        if is_ever_constrained || never_blocks || conditions(id).next().is_some() {
            free.into_iter().map(|(end, call)| entry((&end).into(), Some(call))).collect()
        } else {
            vec![entry((&function.source).into(), None)]
        }
    })
    .collect()
}

#[derive(Default)]
struct Seen {
    is_ever_constrained: bool,
    /// For each line at which some call ends unconstrained, the first such call.
    free: BTreeMap<Source, String>,
}

fn example<'e>(call: &LoneCall, conditions: impl IntoIterator<Item = &'e Expr>) -> String {
    [call.in_words(conditions)].into_iter().chain(call.result.clone()).join(", which returns ")
}
