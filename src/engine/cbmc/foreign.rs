//! What the sources use that the spec and CBMC may each understand in a way of their own.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::{Symbol, words};
use crate::{
    c::Profiles,
    down::{Outline, Target},
    engine::library,
    error::Diagnostic,
    spec::FunctionId,
};

/// The library functions that the harness stands in for, or whose meaning leaves no room for two views.
const KNOWN: &str = "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_mutex_init \
    pthread_mutex_destroy pthread_cond_init pthread_cond_destroy pthread_cond_wait pthread_cond_signal \
    pthread_cond_broadcast pthread_create pthread_join pthread_exit pthread_detach sched_yield exit _exit _Exit \
    quick_exit abort err errx assert __assert_fail memset memcpy memmove abs labs llabs imaxabs __builtin_expect \
    __builtin_trap __builtin_unreachable";

/// Each function that may call some other library function, with the reason to leave it out.
pub fn callers(
    outline: &Outline,
    profiles: &Profiles,
    table: &BTreeMap<String, Symbol>,
) -> Vec<(FunctionId, Diagnostic)> {
    let callers = outline.checked_functions(Target::Cbmc).into_iter().filter_map(|id| {
        let (callee, function) = (library_call(&outline.name_of(id), profiles, table)?, &outline.spec.functions[id]);
        let cause = format!("`{}` calls `{callee}`, which the harness does not stand in for", function.name);
        Some((id, Diagnostic::at(&function.source, cause)))
    });
    callers.collect()
}

fn library_call<'a>(function: &str, profiles: &Profiles, table: &'a BTreeMap<String, Symbol>) -> Option<&'a str> {
    let (mut pending, mut seen) = (vec![table.get(function)?], BTreeSet::new());
    while let Some(user) = pending.pop() {
        for (name, used) in words(&user.pretty_value).filter_map(|word| table.get_key_value(word)) {
            let is_known = KNOWN.split(' ').any(|it| it == name)
                || profiles.function(name).is_some_and(|entry| library::is_plain(entry))
                || name.starts_with("__VERIFIER_nondet_")
                || name.starts_with("__CPROVER_")
                || name.ends_with("_overflow");
            let is_modelled = used.pretty_value.is_empty() && profiles.function(name).is_some_and(|it| !it.system_only);
            if used.is_function() && !is_known && (!used.is_users() || name.starts_with("__") || is_modelled) {
                return Some(name);
            }
            if used.is_users() && seen.insert(name) {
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
