//! How the sources declare their functions, in words that generated C can repeat.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{clang::Dump, json::Node};
use crate::{error::Result, spec::Origin};

#[derive(Clone, Serialize)]
pub struct Prototype {
    /// Each with a name, and its type as the operand of `__typeof__`.
    pub parameters: Vec<(String, String)>,
    pub returns_nothing: bool,
    pub is_defined: bool,
    pub is_static: bool,
    /// Another function can be declared like it, and pass its arguments on.
    pub can_be_wrapped: bool,
}

/// By name. A definition counts for more than a declaration.
pub fn prototypes(origin: &Origin) -> Result<BTreeMap<String, Prototype>> {
    let mut all = BTreeMap::<String, Prototype>::new();
    for file in &origin.files {
        let dump = Dump::of(origin, file)?;
        for node in dump.declarations()?.iter().filter(|it| it.kind == "FunctionDecl" && !it.is_implicit) {
            let own = prototype(node);
            if all.get(&*node.name).is_none_or(|known| own.is_defined && !known.is_defined) {
                all.insert(node.name.to_string(), own);
            }
        }
    }
    Ok(all)
}

fn prototype(node: &Node) -> Prototype {
    let parameters = node.inner.iter().filter(|it| it.kind == "ParmVarDecl").enumerate();
    let is_defined = node.inner.iter().any(|it| it.kind == "CompoundStmt");
    let parameters = parameters.map(|(at, it)| {
        let name = if is_defined && !it.name.is_empty() { it.name.to_string() } else { format!("bimap_{at}") };
        (name, it.ty.qual_type.to_string())
    });
    let ty = &node.ty.qual_type;
    let is_nameless = ["__va_list_tag", "(unnamed", "(anonymous", "["].iter().any(|it| ty.contains(it));
    Prototype {
        parameters: parameters.collect(),
        returns_nothing: ty.starts_with("void (") && !ty.starts_with("void (*"),
        is_defined,
        is_static: node.storage_class == "static" || node.inline,
        can_be_wrapped: !node.variadic && !is_nameless && (is_defined || !ty.ends_with("()")),
    }
}
