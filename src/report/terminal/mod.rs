//! The report for a terminal or a log: a line for each property or module, then each problem, the worst first.

mod diagnostic;
mod page;

use std::collections::HashSet;

use anstyle::Style;
use itertools::Itertools;

pub use self::page::Look;
use self::page::{BOLD, FAINT, Page, of_outcome, of_verdict};
use super::{
    Excerpts, Outcome, Property, Report, Verdict,
    problems::Problem,
    tally,
    text::{aside, counted},
};

/// An ID longer than this does not widen the column for all the others.
const MAX_ID_WIDTH: usize = 24;
const MAX_PROBLEMS: usize = 50;
const MAX_TRACES: usize = 10;
const MAX_LISTED: usize = 8;

/// `html` is the path of the report that has all that this leaves out.
pub fn render(report: &Report, excerpts: &Excerpts, html: &str, look: Look) -> String {
    let (mut page, problems) = (Page::new(look), report.problems());
    if report.is_project() {
        modules(&mut page, report)
    } else {
        properties(&mut page, report)
    }

    let mut traced = HashSet::new();
    for problem in problems.iter().take(MAX_PROBLEMS) {
        let with_trace = traced.len() < MAX_TRACES && traced.insert(&problem.property().id);
        diagnostic::show(&mut page, report, problem, excerpts, with_trace);
    }
    if let Some(more @ 1..) = problems.len().checked_sub(MAX_PROBLEMS) {
        page.gap();
        page.indented(0, &format!("({} in the report)", counted(more, "more problem", "more problems")));
    }
    notes(&mut page, report, &problems);

    page.gap();
    let failures =
        report.engines.iter().filter_map(|it| Some(format!("{} did not run: {}", it.name, it.failure.as_ref()?)));
    failures.take(MAX_LISTED).for_each(|line| page.indented(0, &line));
    page.line(&[(FAINT, "report: ")], html);
    let verdict = format!("{}: ", report.verdict.to_string().to_uppercase());
    page.line(&[(of_outcome(report.verdict), &verdict)], &conclusion(report));
    page.finish()
}

fn conclusion(report: &Report) -> String {
    let engines = report.engines.iter().filter(|it| it.failure.is_none()).map(|it| &it.name).join(", ");
    let sides = format!("model and code are {}consistent", if report.consistent { "" } else { "NOT shown to be " });
    let parts = [
        report.interrupted.then(|| "interrupted".into()),
        report.shard.as_ref().map(|it| format!("shard {}/{}", it.index, it.count)),
        (!report.missing_shards.is_empty())
            .then(|| format!("missing shards: {}", report.missing_shards.iter().join(", "))),
        Some(report.tally()),
        (!engines.is_empty()).then(|| format!("{sides} ({engines})")),
    ];
    parts.into_iter().flatten().join("; ")
}

fn column<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|it| it.chars().count()).filter(|&it| it <= MAX_ID_WIDTH).max().unwrap_or(0)
}

fn modules(page: &mut Page, report: &Report) {
    let width = column(report.modules.iter().map(|it| &it.name));
    for (module, properties) in report.by_module() {
        let (outcome, name) = (report.outcome_of(module, properties), format!("{:width$}  ", module.name));
        let text = module.unchecked.as_ref().map_or_else(|| tally(properties), |_| "not checked".into());
        page.line(&[(of_outcome(outcome), &format!("{outcome:13}")), (BOLD, &name)], &text);
    }
}

fn properties(page: &mut Page, report: &Report) {
    const NAMED: usize = 12;
    let more =
        report.api.len().checked_sub(NAMED + 1).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
    if !report.api.is_empty() {
        page.indented(0, &format!("{}: {}{more}", report.sources.join(", "), report.api.iter().take(NAMED).join(", ")));
    }
    page.gap();
    for assumption in &report.assumptions {
        page.line(&[(FAINT, if assumption.stated { "assumed   " } else { "guessed   " })], &assumption.text);
    }
    page.gap();
    let width = column(report.properties.iter().map(|it| &it.id));
    for it in &report.properties {
        let (verdict, id) = (format!("{:10}", it.verdict), format!("{:width$}  ", it.id));
        page.line(&[(of_verdict(it.verdict), &verdict), (Style::new(), &id)], &(it.text.clone() + &aside(it.remark())));
    }
}

/// What fails no run.
fn notes(page: &mut Page, report: &Report, problems: &[Problem]) {
    let mut list = |title: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            page.gap();
            page.line(&[(BOLD, title)], "");
            lines.iter().take(MAX_LISTED).for_each(|line| page.indented(2, line));
            let more = lines.len().checked_sub(MAX_LISTED + 1);
            more.into_iter().for_each(|more| page.indented(2, &format!("({} more in the report)", more + 1)));
        }
    };
    list("contradictions in the requirements:", report.contradictions.iter().map(ToString::to_string).collect());
    let drifted: HashSet<_> = problems.iter().filter(|it| it.is_drift()).map(|it| &it.property().module).collect();
    let rewritten = report.drift.iter().filter(|it| !drifted.contains(&it.module));
    let title = "the C differs from the spec, though no run that shows it was found:";
    list(title, rewritten.map(|it| format!("{}: {}", it.source, it.text)).collect());

    let tolerated = report.tolerated();
    let (excused, spared): (Vec<_>, Vec<_>) = tolerated.iter().partition(|it| it.property().required);
    let told = |it: &&Problem| {
        format!(
            "{} at {}: {}",
            it.ids(),
            it.source,
            it.finding.and_then(|it| it.excused.as_ref()).unwrap_or(&it.message)
        )
    };
    let waived = report
        .properties
        .iter()
        .filter_map(|it| Some(format!("{} is {}: {}", it.id, it.verdict, it.excused.as_ref()?)));
    list("excused by the baseline:", excused.iter().map(told).chain(waived).collect());
    list("stale in the baseline:", report.stale.in_words());
    if report.is_project() {
        return;
    }
    list("violated, but not required:", spared.iter().map(told).collect());
    list("undecided, but not required:", reasons(report, |it| !it.required && it.verdict < Verdict::Bounded));
    let is_enough =
        |it: &Property| it.verdict == Verdict::Bounded && it.outcome(report.requires_proof) == Outcome::Pass;
    list("bounded:", reasons(report, is_enough));
    list("worst cases:", report.worst_cases().map(|(id, it)| format!("{id}: {it}")).collect());
    list("no requirement constrains:", report.unconstrained.iter().map(ToString::to_string).collect());
}

/// One line for all those that have the same reason.
fn reasons(report: &Report, is_wanted: impl Fn(&Property) -> bool) -> Vec<String> {
    let lines = report.by_reason(is_wanted).into_iter().map(|(reason, same)| {
        let hindered = same.iter().find(|it| it.obstacle.is_some());
        let help = hindered.map(|it| format!("`bimap explain {}` shows what stood in the way of a proof", it.id));
        format!("{}: {reason}{}", same.iter().map(|it| &it.id).join(", "), aside(help))
    });
    lines.collect()
}
