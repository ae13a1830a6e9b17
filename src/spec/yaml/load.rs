//! From text to a [`Document`], with YAML's errors put in the user's terms.

use serde::{Deserialize, de::DeserializeOwned};
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter, budget::BudgetBreach};

use super::{FORMAT, document::Document, nodes::At, suggest};
use crate::{error::Diagnostic, spec::Source};

/// The one key that every version of the format has.
#[derive(Deserialize)]
struct Versioned {
    format: Option<At<u32>>,
}

pub fn document(text: &str, file: &str) -> Result<Document, Diagnostic> {
    let whole = Source::new(file, 0);
    match parse::<Document>(text) {
        Ok(document) => check_format(&document.format, file).map(|()| document),
        // Another version would have other keys, so its version is the thing to report.
        Err(error) => match parse::<Versioned>(text).map(|versioned| versioned.format) {
            Ok(Some(format)) => check_format(&format, file).and(Err(explain(&error, file))),
            Ok(None) => Err(Diagnostic::at(&whole, "this is not a bimap spec: it has no `format` key")
                .help(format!("a spec starts with `format: {FORMAT}`; `bimap extract` writes one"))),
            Err(_) => Err(explain(&error, file)),
        },
    }
}

/// An anchor would swallow the `&x` of an address. With none, what is read is no larger than the text,
/// so no other budget is needed.
fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Box<Error>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_anchors: 0,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
        },
        emit_comments: false,
        leading_zero_numbers_as_strings: true,
        null_as_string: true,
        reject_unsupported_tags: true,
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(Box::new)
}

fn check_format(format: &At<u32>, file: &str) -> Result<(), Diagnostic> {
    let cause = format!("this spec has format {}, but this bimap reads format {FORMAT}", format.value);
    let help = if format.value > FORMAT { "use a newer bimap, or extract it again" } else { "extract it again" };
    if format.value == FORMAT { Ok(()) } else { Err(Diagnostic::at(&Source::new(file, format.line), cause).help(help)) }
}

fn explain(error: &Error, file: &str) -> Diagnostic {
    let source = Source::new(file, error.location().map_or(0, |location| location.line() as u32));
    let problem = |cause: String| Diagnostic::at(&source, cause);
    match error.original_error() {
        Error::SerdeUnknownField { field, expected, .. } => {
            suggest(problem(format!("unknown key `{field}`")), field, expected.iter().copied())
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            problem(format!("unknown word `{variant}`")).help(format!("write one of {}", expected.join(", ")))
        }
        Error::SerdeMissingField { field, .. } => problem(format!("the key `{field}` is missing")).help("add it"),
        Error::DuplicateMappingKey { key, .. } => {
            problem(format!("the key `{}` is given twice", key.as_deref().unwrap_or_default())).help("remove one")
        }
        Error::Budget { breach: BudgetBreach::Anchors { .. }, .. } => problem("a spec cannot use YAML anchors".into())
            .help("write each value out, in quotes if it starts with `&`"),
        other => problem(UserMessageFormatter.format_message(other).into()).help(
            "see docs/spec.md for each key's form; put an expression in quotes if it starts with `!`, `*` or `&`, \
             or has `: ` in it",
        ),
    }
}
