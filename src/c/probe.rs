//! Asks clang for what its syntax tree does not hold: macros, and the values of constant expressions.

use super::{clang, json};
use crate::{
    error::Result,
    spec::{Name, Origin},
};

const MARKER: &str = "__bimap_probe_";

/// The value of each integer constant expression at the end of the file. One that comes with a name is
/// tried only if that is a macro.
pub fn values(origin: &Origin, file: &str, questions: &[(Option<&str>, String)]) -> Result<Vec<Option<i128>>> {
    let mut answers = vec![None; questions.len()];
    if questions.is_empty() {
        return Ok(answers);
    }
    let lines = questions.iter().enumerate().map(|(index, (name, expression))| {
        let condition = name.map_or("1".into(), |name| format!("defined {name}"));
        format!("#if {condition}\nenum {{ {MARKER}{index} = ({expression}) }};\n#endif\n")
    });
    let dump = clang::probe(origin, file, &lines.collect::<String>(), MARKER)?;
    for node in json::parse(&dump).unwrap_or_default() {
        let index = node.name.strip_prefix(MARKER).and_then(|index| index.parse::<usize>().ok());
        index.and_then(|index| answers.get_mut(index)).into_iter().for_each(|answer| *answer = node.constant());
    }
    Ok(answers)
}

/// The values of those names that are integer macros.
pub fn macro_values(origin: &Origin, file: &str, names: &[&str]) -> Result<Vec<(Name, i128)>> {
    let is_identifier = |name: &&str| {
        name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let names = names.iter().copied().filter(is_identifier);
    let questions: Vec<_> = names.clone().map(|name| (Some(name), name.into())).collect();
    let answers = names.zip(values(origin, file, &questions)?);
    Ok(answers.filter_map(|(name, value)| Some((name.into(), value?))).collect())
}

/// The macros with no parameters at the end of the file.
pub fn macro_names(origin: &Origin, file: &str) -> Vec<Name> {
    let definitions = clang::definitions(origin, file).unwrap_or_default();
    let names = definitions.lines().filter_map(|line| line.split(' ').nth(1));
    names.filter(|name| !name.contains('(')).map(Name::from).collect()
}
