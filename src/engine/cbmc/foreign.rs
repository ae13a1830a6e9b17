//! What the sources use that the spec and CBMC may each understand in a way of their own.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::{Symbol, words};
use crate::{
    c::Profiles,
    down::{Outline, Target, cbmc::stubs},
    engine::library,
    error::Diagnostic,
    spec::FunctionId,
};

/// The library functions whose meaning leaves no room for two views.
const KNOWN: &str = "exit _exit _Exit quick_exit abort err errx assert __assert_fail memset memcpy memmove abs labs \
    llabs imaxabs __builtin_expect __builtin_trap __builtin_unreachable";
const KNOWN_PREFIXES: [&str; 4] = ["__VERIFIER_nondet_", "__CPROVER_", "__atomic_store", "__atomic_thread_fence"];
const ATOMIC_PREFIXES: [&str; 2] = ["__atomic_", "__sync_"];

/// Each function that may call some other library function, with the reason to leave it out.
pub fn callers(
    outline: &Outline,
    profiles: &Profiles,
    table: &BTreeMap<String, Symbol>,
) -> Vec<(FunctionId, Diagnostic)> {
    let families = stubs::families(outline.spec);
    let callers = outline.checked_functions(Target::Cbmc).into_iter().filter_map(|id| {
        let (needs, mut families) = (outline.needs(id), families.clone());
        families.retain(|family| needs.memory || family != "heap");
        let is_stubbed = |name: &str| {
            stubs::stubbed(&families).any(|it| it == name)
                || (needs.atomics && ATOMIC_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
        };
        let function = &outline.spec.functions[id];
        let callee = library_call(&outline.name_of(id), &is_stubbed, profiles, table)?;
        let cause = format!("`{}` calls `{callee}`, which the harness does not stand in for", function.name);
        Some((id, Diagnostic::at(&function.source, cause)))
    });
    callers.collect()
}

fn library_call<'a>(
    function: &str,
    is_stubbed: &dyn Fn(&str) -> bool,
    profiles: &Profiles,
    table: &'a BTreeMap<String, Symbol>,
) -> Option<&'a str> {
    let (mut pending, mut seen) = (vec![table.get(function)?], BTreeSet::new());
    while let Some(user) = pending.pop() {
        for (name, used) in words(&user.pretty_value).filter_map(|word| table.get_key_value(word)) {
            let is_known = KNOWN.split_whitespace().any(|it| it == name)
                || profiles.function(name).is_some_and(|entry| library::is_plain(entry))
                || is_stubbed(name)
                || KNOWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || name.ends_with("_overflow");
            let is_modelled = used.pretty_value.is_empty() && profiles.function(name).is_some_and(|it| !it.system_only);
            if used.is_function() && !is_known && (!used.is_users() || name.starts_with("__") || is_modelled) {
                return Some(name);
            }
            if used.is_users() && !is_stubbed(name) && seen.insert(name) {
                pending.push(used);
            }
        }
    }
    None
}

/// Why a mismatch anywhere in these sources need not be the C's doing, if there is a reason.
pub fn doubt(table: &BTreeMap<String, Symbol>) -> Option<&'static str> {
    table.values().filter(|symbol| symbol.is_users()).find_map(|symbol| {
        let mut all = words(&symbol.pretty_type).chain(words(&symbol.pretty_value));
        match () {
            _ if symbol.is_thread_local && symbol.is_static_lifetime => Some("thread-local variables"),
            _ if symbol.is_type && symbol.pretty_type.starts_with("union") => Some("unions"),
            _ if symbol.is_type && symbol.pretty_type.contains(" : ") => Some("bit-fields"),
            _ => all.any(|word| word == "float" || word == "double").then_some("floating point"),
        }
    })
}
