//! Asks clang about macros, which its syntax tree does not hold.

use super::{clang, json};
use crate::{
    error::Result,
    spec::{Name, Origin},
};

const MARKER: &str = "__bimap_macro_";

/// The values of those names that are integer macros at the end of the file.
pub fn values(origin: &Origin, file: &str, names: &[&str]) -> Result<Vec<(Name, i128)>> {
    let is_identifier = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let probe: String = (names.iter().enumerate())
        .filter(|(_, name)| is_identifier(name) && !name.starts_with(|c: char| c.is_numeric()))
        .map(|(index, name)| format!("#ifdef {name}\nenum {{ {MARKER}{index} = ({name}) }};\n#endif\n"))
        .collect();
    if probe.is_empty() {
        return Ok(Vec::new());
    }
    let dump = clang::probe(origin, file, &probe, MARKER)?;
    let value = |node: json::Node| {
        let index: usize = node.name.strip_prefix(MARKER)?.parse().ok()?;
        Some((Name::from(*names.get(index)?), node.constant()?))
    };
    Ok(json::parse(&dump).unwrap_or_default().into_iter().filter_map(value).collect())
}

/// The macros with no parameters at the end of the file.
pub fn names(origin: &Origin, file: &str) -> Vec<Name> {
    let definitions = clang::definitions(origin, file).unwrap_or_default();
    let names = definitions.lines().filter_map(|line| line.split(' ').nth(1));
    names.filter(|name| !name.contains('(')).map(Name::from).collect()
}
