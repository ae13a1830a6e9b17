//! `report.md`, for a reviewer.

use std::path::Path;

use serde_json::{Value, json};

use super::{Report, Side, terminal::plain};
use crate::templates::{self, Generated, NotGenerated};

pub fn render(report: &Report, overrides: Option<&Path>) -> Result<Generated, NotGenerated> {
    let mut view = json!(report);
    view["tally"] = json!(report.tally());
    view["contradictions"] = report.contradictions.iter().map(ToString::to_string).collect();
    view["unconstrained"] = report.unconstrained.iter().map(ToString::to_string).collect();
    for (property, entry) in report.properties.iter().zip(view["properties"].as_array_mut().into_iter().flatten()) {
        entry["model"] = json!(property.said_by(Side::Model));
        entry["code"] = json!(property.said_by(Side::Code));
    }
    escape_all(&mut view);
    Ok(Generated { name: "report.md".into(), text: templates::render("report.md.j2", &view, overrides)? })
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
            part.chars().flat_map(|it| "\\*_[]<>|&~#!$".contains(it).then_some('\\').into_iter().chain([it])).collect()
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
