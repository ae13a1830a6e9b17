//! Records under `#pragma pack`. The dump leaves out the pragma's value, so clang is asked for each one's
//! alignment, which stands in for it, and for its size, which the layout is checked against.

use std::collections::HashMap;

use itertools::Itertools;

use super::types::owned_tag;
use crate::{
    c::{ctype::Extent, json::Node, probe},
    error::Result,
    spec::Origin,
};

/// The extents of such records at file scope, by clang's id for them.
pub fn measure(origin: &Origin, file: &str, declarations: &[Node]) -> Result<HashMap<String, Extent>> {
    let nexts = declarations.iter().skip(1).map(Some).chain([None]);
    let limited =
        declarations.iter().zip(nexts).filter(|(it, _)| it.has("MaxFieldAlignmentAttr") && !it.has("AlignedAttr"));
    let named = limited.filter_map(|(record, next)| Some((record.id, type_name(record, next)?))).collect_vec();
    let questions = named.iter().flat_map(|(_, name)| ["sizeof", "_Alignof"].map(|it| (None, format!("{it}({name})"))));
    let answers = probe::values(origin, file, &questions.collect_vec())?;
    let numbers = answers.into_iter().map(|answer| u64::try_from(answer?).ok());
    let extents = numbers.tuples().map(|(size, align)| Some(Extent { size: size?, align: align? }));
    Ok(named.iter().zip(extents).filter_map(|((id, _), extent)| Some((id.to_string(), extent?))).collect())
}

/// How to write the record's type: by its tag, or through the declaration after it.
fn type_name(record: &Node, next: Option<&Node>) -> Option<String> {
    match next {
        _ if !record.name.is_empty() => Some(format!("{} {}", record.tag_used, record.name)),
        Some(typedef) if owned_tag(typedef).is_some_and(|tag| tag.id == record.id) => Some(typedef.name.to_string()),
        Some(variable) if variable.kind == "VarDecl" => Some(format!("__typeof__({})", variable.name)),
        _ => None,
    }
}
