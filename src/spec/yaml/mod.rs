//! A spec as a YAML file that a person can review and edit. `docs/spec.md` describes the format.
//!
//! `document` is the file's shape, from which the JSON Schema is made. `writer` and `reader` convert
//! between that and a [`Spec`], and reading what was written gives the very same spec.

mod document;
mod load;
mod nodes;
mod reader;
mod source;
mod writer;

use super::Spec;
use crate::error::{Diagnostic, Result};

/// The version of the format that this bimap reads and writes.
pub const FORMAT: u32 = 1;
/// Of a file.
pub const MAX_BYTES: u64 = 256 << 20;

const HEADER: &str = "\
# What the C does, step by step, and what is required of it. Review it, edit it and commit it.
# In a step, the first case whose `when` holds is taken, and every expression reads the old state.
# `@ 12` gives the line of C, where it is not the case's own. See docs/spec.md in bimap.
";

pub fn write(spec: &Spec) -> String {
    let options = serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
    let body = serde_saphyr::to_string_with_options(&writer::document(spec), options);
    format!("{HEADER}{}", body.expect("a document has only strings, numbers, lists and maps"))
}

/// Reads and validates. `file` names the text in messages.
pub fn read(text: &str, file: &str) -> Result<Spec> {
    reader::spec(&load::document(text, file)?, file)
}

/// The content of `specs/spec.schema.json`.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(document::Document).as_value())
}

/// Help for a name that is none of the candidates.
fn suggest<'a>(problem: Diagnostic, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    // Comparing takes time in proportion to both lengths.
    let start: String = name.chars().take(100).collect();
    match crate::error::nearest(&start, candidates) {
        Some(nearest) => problem.help(format!("did you mean `{nearest}`?")),
        None => problem.help("declare it, or remove this use of it"),
    }
}
