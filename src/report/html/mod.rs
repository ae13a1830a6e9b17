//! `report.html`: one file that needs no other, and no network. The template escapes every text.

mod drawing;
mod listing;
mod plot;
mod timeline;

use std::{collections::HashMap, path::Path};

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use self::{listing::Listings, timeline::Timeline};
use super::{Excerpts, Module, Outcome, Property, Report, Side, Verdict, problems::Problem, tally, text::plain};
use crate::{
    spec::BuiltIn,
    templates::{self, NotGenerated},
};

/// Further findings are listed without their runs.
const MAX_TIMELINES: usize = 100;
/// Further proofs are left to `bimap explain`.
const MAX_TREES: usize = 40;

pub fn render(
    report: &Report,
    problems: &[Problem],
    excerpts: &Excerpts,
    overrides: Option<&Path>,
) -> Result<String, NotGenerated> {
    let tolerated = report.tolerated();
    let all = problems.iter().chain(&tolerated).collect_vec();
    let listings = Listings::new(report, &all, excerpts);
    let mut cards = all.iter().enumerate().map(|(index, problem)| card(report, index, problem, &listings));
    let mut first_cards = HashMap::new();
    for (index, problem) in all.iter().enumerate().rev() {
        first_cards.extend(problem.properties.iter().map(|it| (it.id.as_str(), index + 1)));
    }
    let modules = report.by_module().collect_vec();
    let modules = modules.par_iter().map(|&(it, properties)| module(report, it, properties, &first_cards));
    let counts = report.properties.iter().map(|it| it.verdict).sorted().dedup_with_count();
    let bounds = report.by_reason(|it| it.verdict == Verdict::Bounded).into_iter();
    let unconstrained =
        report.unconstrained.iter().map(|it| json!({ "text": it.to_string(), "line": listings.anchor(&it.source) }));
    let trees = report.properties.iter().flat_map(|property| property.trees.iter().map(move |it| (&property.id, it)));
    let trees = trees.sorted_by_key(|(_, it)| it.root.status).collect_vec();
    let proofs = trees.par_iter().take(MAX_TREES).map(|(id, it)| {
        json!({ "id": id, "root": it.root, "flow": (!it.flow.edges.is_empty()).then(|| drawing::draw(&it.flow, |it| it)) })
    });
    let mut view = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "verdict": report.verdict,
        "tally": report.tally(),
        "consistent": report.consistent,
        "requires_proof": report.requires_proof,
        "is_project": report.is_project(),
        "sources": report.sources,
        "only": report.only,
        "shard": report.shard.as_ref().map(|it| format!("{}/{}", it.index, it.count)),
        "counts": counts.map(|(count, verdict)| json!({ "verdict": verdict, "count": count })).collect_vec(),
        "steps": report.next_steps(problems),
        "problems": cards.by_ref().take(problems.len()).collect_vec(),
        "tolerated": cards.collect_vec(),
        "stale": report.stale.in_words(),
        "modules": modules.collect::<Vec<_>>(),
        "contradictions": report.contradictions.iter().map(ToString::to_string).collect_vec(),
        "unconstrained": unconstrained.collect_vec(),
        "drift": report.drift,
        "proofs": proofs.collect::<Vec<_>>(),
        "more_proofs": trees.len().saturating_sub(MAX_TREES),
        "hints": report.hints,
        "listings": listings.files,
        "assumptions": report.assumptions,
        "worst_cases": report.worst_cases().map(|(id, it)| json!({ "id": id, "text": it.to_string(), "trace": it.trace })).collect_vec(),
        "bounds": bounds.map(|(reason, same)| json!({ "ids": same.iter().map(|it| &it.id).collect_vec(), "reason": reason })).collect_vec(),
        "engines": report.engines,
        "warnings": report.warnings,
    });
    make_plain(&mut view);
    templates::render("report.html.j2", &view, overrides)
}

fn make_plain(value: &mut Value) {
    match value {
        Value::String(text) => *text = plain(text),
        Value::Array(items) => items.iter_mut().for_each(make_plain),
        Value::Object(fields) => fields.values_mut().for_each(make_plain),
        _ => {}
    }
}

fn card(report: &Report, index: usize, problem: &Problem, listings: &Listings) -> Value {
    let (property, finding) = (problem.property(), problem.finding);
    let changes = report.drift.iter().filter(|it| problem.is_drift() && it.module == property.module);
    let obstacle = problem.properties.iter().find_map(|it| it.obstacle.as_ref());
    let timeline = finding.filter(|it| index < MAX_TIMELINES && !it.trace.is_empty());
    json!({
        "number": index + 1,
        "label": problem.label(),
        "tone": if problem.fails() { Verdict::Violated } else { property.verdict },
        "id": property.id,
        "ids": problem.ids(),
        "message": problem.message,
        "place": problem.source.to_string(),
        "line": listings.anchor(&problem.source),
        "excerpt": listings.excerpt(&problem.source),
        "properties": problem.properties.iter().take(4).map(|it| json!({ "id": it.id, "text": it.text })).collect_vec(),
        "cwe": finding.map(|it| &it.cwe[..]).unwrap_or_default(),
        "fingerprint": finding.map(|it| &it.fingerprint),
        "excused": finding.and_then(|it| it.excused.as_ref()),
        "replayed": problem.replay().is_some(),
        "test": problem.replay().flatten(),
        "changes": changes.collect_vec(),
        "obstacle": obstacle.map(|it| json!({ "cause": it.cause, "advice": it.advice })),
        "has_run": problem.steps().next().is_some(),
        "charts": timeline.map(|it| plot::charts(&it.trace)).unwrap_or_default(),
        "heap": timeline.and_then(|it| it.trace.last()?.scene.heap.as_ref()).map(|it| drawing::draw(it, |it| it)),
        "timeline": timeline.map(|it| Timeline::new(it, listings)),
    })
}

fn module(report: &Report, module: &Module, properties: &[Property], cards: &HashMap<&str, usize>) -> Value {
    let verdict_of = |built_in| properties.iter().find(|it| it.built_in() == Some(built_in)).map(|it| it.verdict);
    let conformance = verdict_of(BuiltIn::Conformance);
    let rows = properties.iter().map(|property| {
        let said = |side| {
            let evidence = property.evidence.iter().filter(|it| it.side == side && it.verdict != Verdict::Unknown);
            let is_proved = evidence.clone().any(|it| it.verdict == Verdict::Proved && it.scope.is_none());
            let telling = evidence.filter(|it| !is_proved || it.verdict != Verdict::Bounded);
            telling.unique_by(|it| (&it.engine, it.verdict)).collect_vec()
        };
        let consistency = match conformance {
            _ if !property.consistent => "contradicted",
            Some(Verdict::Violated) => "drifted",
            _ if said(Side::Model).is_empty() && said(Side::Code).is_empty() => "none",
            _ if property.replayed => "replayed",
            Some(Verdict::Proved) => "proved",
            Some(Verdict::Bounded) => "tested",
            _ => "untied",
        };
        json!({
            "id": property.own_id(),
            "text": property.text,
            "place": property.source.as_ref().map(ToString::to_string),
            "is_built_in": property.built_in().is_some(),
            "verdict": property.verdict,
            "remark": property.remark(),
            "excused": property.excused,
            "model": said(Side::Model),
            "code": said(Side::Code),
            "replayed": property.replayed,
            "consistency": consistency,
            "card": cards.get(property.id.as_str()),
            "proof": property.certificate.as_ref().map(|it| json!({
                "method": it.grounds.method,
                "rechecked": it.rechecked,
                "file": it.file,
                "theorems": it.theorems,
                "axioms": it.axioms,
                "invariants": it.grounds.invariants.iter().map(|it| &it.claim).collect_vec(),
            })),
        })
    });
    let outcome = report.outcome_of(module, properties);
    json!({
        "name": module.name,
        "outcome": outcome,
        "is_open": outcome != Outcome::Pass || report.modules.len() <= 3,
        "tally": tally(properties),
        "sources": module.sources,
        "api": module.api,
        "unchecked": module.unchecked,
        "rows": rows.collect_vec(),
        "deadlock": verdict_of(BuiltIn::Deadlock),
        "states": drawing::draw(&module.states, drawing::callee),
        "locks": drawing::draw(&module.locks, drawing::callee),
    })
}
