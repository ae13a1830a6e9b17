//! The report as plain text: a line for each property, then each that needs attention, the worst first.

use itertools::Itertools;

use super::{Property, Report, Side, TraceLine, Verdict};

/// An ID longer than this does not widen the column for all the others.
const MAX_ID_WIDTH: usize = 24;
const MAX_UNCONSTRAINED: usize = 8;

pub fn render(report: &Report) -> String {
    let mut lines = vec![format!("{}: {}", report.sources.join(", "), api(report))];
    if !report.assumptions.is_empty() {
        lines.push(String::new());
        lines.extend(
            report
                .assumptions
                .iter()
                .map(|it| format!("{:9} {}", if it.stated { "assumed" } else { "guessed" }, it.text)),
        );
    }
    lines.push(String::new());
    let width =
        report.properties.iter().map(|it| it.id.chars().count()).filter(|&it| it <= MAX_ID_WIDTH).max().unwrap_or(0);
    lines.extend(report.properties.iter().map(|it| {
        format!(
            "{:9} {:width$}  {}{}",
            it.verdict,
            it.id,
            it.text,
            if it.required || it.verdict >= Verdict::Bounded { "" } else { " (not required)" }
        )
    }));

    let violated = report.properties.iter().filter(|it| it.verdict == Verdict::Violated);
    // A requirement that names a built-in property has that one's findings.
    for same in violated
        .into_group_map_by(|it| it.findings.iter().map(|it| (&it.message, it.trace.len())).collect_vec())
        .into_values()
        .sorted_by_key(|same| position(report, same[0]))
    {
        lines.push(String::new());
        lines.extend(same.iter().map(|it| heading(it)));
        lines.extend(counterexample(same[0]));
    }
    let others = report.properties.iter().filter(|it| it.reason.is_some()).sorted_by_key(|it| it.verdict);
    for same in others
        .into_group_map_by(|it| (it.verdict, &it.reason))
        .into_values()
        .sorted_by_key(|same| (same[0].verdict, position(report, same[0])))
    {
        let place = same[0]
            .source
            .as_ref()
            .filter(|_| same.len() == 1)
            .map(|source| format!(" ({source})"))
            .unwrap_or_default();
        lines.extend([
            String::new(),
            format!("{}: {}{place}", same[0].verdict, same.iter().map(|it| &it.id).join(", ")),
        ]);
        lines.extend(same[0].reason.iter().map(|reason| format!("  {reason}")));
        let hindered = same.iter().find(|it| it.obstacle.is_some());
        lines
            .extend(hindered.map(|it| format!("  (`bimap explain {}` shows what stood in the way of a proof)", it.id)));
    }

    lines.extend(report.contradictions.iter().flat_map(|it| [String::new(), it.to_string()]));
    if !report.unconstrained.is_empty() {
        lines.extend([String::new(), "no requirement constrains:".into()]);
        lines.extend(report.unconstrained.iter().take(MAX_UNCONSTRAINED).map(|it| format!("  {it}")));
        let more = report.unconstrained.len().checked_sub(MAX_UNCONSTRAINED + 1);
        lines.extend(more.map(|more| format!("  ({} more in report.md)", more + 1)));
    }

    lines.push(String::new());
    lines.extend(report.properties.iter().filter(|it| !it.consistent).map(|it| {
        format!(
            "engines contradict each other on {}: model side: {}; code side: {}",
            it.id,
            it.said_by(Side::Model),
            it.said_by(Side::Code)
        )
    }));
    lines.extend(
        report.engines.iter().filter_map(|it| Some(format!("{} did not run: {}", it.name, it.failure.as_ref()?))),
    );
    let engines = report.engines.iter().filter(|it| it.failure.is_none()).map(|it| &it.name).join(", ");
    let sides = if report.consistent {
        "model and code are consistent"
    } else {
        "model and code are NOT shown to be consistent"
    };
    lines.push(format!("{}: {}; {sides} ({engines})", report.verdict.to_string().to_uppercase(), report.tally()));
    lines.iter().map(|line| plain(line) + "\n").collect()
}

fn position(report: &Report, property: &Property) -> usize {
    report.properties.element_offset(property).unwrap_or(0)
}

fn api(report: &Report) -> String {
    const SHOWN: usize = 12;
    let more =
        report.api.len().checked_sub(SHOWN + 1).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
    format!("{}{more}", report.api.iter().take(SHOWN).join(", "))
}

fn heading(property: &Property) -> String {
    let place = property.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
    format!("violated: {}{place}: {}", property.id, property.text)
}

fn counterexample(property: &Property) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, finding) in property.findings.iter().enumerate() {
        lines.push(format!("  {}: {}", finding.source, finding.message));
        if index == 0 && property.required {
            let sliced = finding.trace.iter().filter(|line| line.matters).cloned().collect_vec();
            lines.extend(story(&sliced).iter().map(|line| format!("    {line}")));
            lines.extend((sliced.len() < finding.trace.len()).then(|| {
                let (shown, all) = (sliced.len(), finding.trace.len());
                format!("    ({shown} of {all} lines; `bimap explain {} --full` shows the others)", property.id)
            }));
            let test = property.test.as_ref().map(|file| format!("; {file} shows it")).unwrap_or_default();
            lines.extend(property.replayed.then(|| format!("    (the compiled C does the same{test})")));
        }
    }
    lines
}

pub(super) fn story(trace: &[TraceLine]) -> Vec<String> {
    let widest =
        |text: &dyn Fn(&TraceLine) -> String| trace.iter().map(|line| text(line).chars().count()).max().unwrap_or(0);
    let (threads, sources) = (widest(&|line| line.thread.clone()), widest(&|line| line.source.to_string()));
    trace
        .iter()
        .map(|line| format!("{:threads$}  {:sources$}  {}", line.thread, line.source.to_string(), line.text))
        .collect()
}

/// Users' text cannot steer the terminal, or start a line of its own.
pub fn plain(line: &str) -> String {
    line.chars().map(|it| if it.is_control() { ' ' } else { it }).collect()
}
