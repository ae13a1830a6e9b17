//! `report.md`, for a reviewer, and `summary.md`, for the page of a CI job.

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    Outcome, Report, Side,
    problems::Problem,
    text::{plain, shortened},
};
use crate::templates::{self, NotGenerated};

/// With these, a summary stays well below the mebibyte above which GitHub drops it.
const MAX_ROWS: usize = 100;
const MAX_CELL_LENGTH: usize = 300;

pub fn render(report: &Report, overrides: Option<&Path>) -> Result<String, NotGenerated> {
    let mut view = json!(report);
    view["tally"] = json!(report.tally());
    view["stale"] = json!(report.stale.in_words());
    view["contradictions"] = report.contradictions.iter().map(ToString::to_string).collect();
    view["unconstrained"] = report.unconstrained.iter().map(ToString::to_string).collect();
    for (property, entry) in report.properties.iter().zip(view["properties"].as_array_mut().into_iter().flatten()) {
        entry["remark"] = json!(property.remark());
        entry["model"] = json!(property.said_by(Side::Model));
        entry["code"] = json!(property.said_by(Side::Code));
    }
    escape_all(&mut view);
    templates::render("report.md.j2", &view, overrides)
}

pub fn summary(report: &Report, problems: &[Problem], overrides: Option<&Path>) -> Result<String, NotGenerated> {
    let cell = |text: &str| shortened(text, MAX_CELL_LENGTH);
    let rows = problems.iter().take(MAX_ROWS).map(|it| {
        let (ids, place) = (cell(&it.ids()), cell(&it.source.to_string()));
        json!({ "label": it.label(), "ids": ids, "place": place, "message": cell(&it.message) })
    });
    let modules = report
        .by_module()
        .filter(|_| report.is_project())
        .map(|(module, properties)| (report.outcome_of(module, properties), &module.name, super::tally(properties)));
    let modules = modules.sorted_by_key(|(outcome, ..)| *outcome).take(MAX_ROWS);
    let modules = modules.map(|(outcome, name, tally)| {
        json!({ "name": name, "outcome": outcome, "passes": outcome == Outcome::Pass, "tally": tally })
    });
    let mut view = json!({
        "verdict": report.verdict,
        "tally": report.tally(),
        "steps": report.next_steps(problems).iter().map(|it| cell(&it.text)).collect_vec(),
        "problems": rows.collect_vec(),
        "more_problems": problems.len().saturating_sub(MAX_ROWS),
        "modules": modules.collect_vec(),
        "more_modules": report.modules.len().saturating_sub(MAX_ROWS),
    });
    escape_all(&mut view);
    templates::render("summary.md.j2", &view, overrides)
}

fn escape_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = escape(text),
        Value::Array(items) => items.iter_mut().for_each(escape_all),
        Value::Object(fields) => fields.values_mut().for_each(escape_all),
        _ => {}
    }
}

/// Text in backticks stays code, and nothing else is markup. It is safe in a table's cell.
fn escape(text: &str) -> String {
    let text = plain(text);
    let parts: Vec<_> = text.split('`').collect();
    // Outside a table `\|` would show its backslash in code, so code with a bar is written as text.
    let is_code = |index: usize, part: &str| {
        index % 2 == 1 && index + 1 < parts.len() && !part.trim().is_empty() && !part.contains('|')
    };
    let is_apart = |index: usize| !parts[index + 1].is_empty() || index + 2 == parts.len();
    let written = parts.iter().enumerate().map(|(index, part)| match is_code(index, part) && is_apart(index) {
        true => format!("`{part}`"),
        false => {
            let escaped =
                part.chars().flat_map(|it| "\\*_[]<>|&~#!$@".contains(it).then_some('\\').into_iter().chain([it]));
            // GitHub makes links of these by itself.
            escaped.collect::<String>().replace("://", "\\://").replace("www.", "www\\.")
        }
    });
    written.collect()
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn hostile_text_makes_no_markup() {
        for text in [
            "<script>x</script>",
            "[a](b) ![c](d)",
            "a | b `c || d`",
            "`a``<b>`",
            "x`<i>",
            "\\`<b>`",
            "a\n# b",
            "**a** &lt;",
        ] {
            let table = format!("| a |\n|---|\n| {} |\n", escape(text));
            let events: Vec<_> = Parser::new_ext(&table, Options::ENABLE_TABLES).collect();
            let is_markup = |event: &Event| match event {
                Event::Start(tag) => !matches!(tag, Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell),
                other => matches!(other, Event::Html(_) | Event::InlineHtml(_)),
            };
            assert!(!events.iter().any(is_markup), "{text}");
            let shown: String = events
                .iter()
                .filter_map(|it| if let Event::Text(it) | Event::Code(it) = it { Some(&**it) } else { None })
                .collect();
            assert_eq!(shown, format!("a{}", plain(text).replace('`', "")));
        }
    }
}
