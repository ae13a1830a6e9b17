//! What the sources use that the spec and CBMC may each understand in a way of their own.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::survey::{Symbol, words};
use crate::{
    c::{Oddity, Profiles},
    down::{
        Outline, Target,
        cbmc::{self, stubs},
    },
    engine::{dialect::Text, library},
    error::Diagnostic,
    spec::{BinaryOp, Exit, Expr, ExprKind, Function, FunctionId, Projection, Spec, Step, Type, UnaryOp, c_name},
};

/// The library functions whose meaning leaves no room for two views.
const KNOWN: &str = "__assert_fail memset memcpy memmove abs labs llabs imaxabs __builtin_expect";
/// Those that may end the run, and the ones among them that have a stub if `stdlib.h` declares them.
const ENDING: &str = "exit _exit _Exit quick_exit abort err errx assert __builtin_trap __builtin_unreachable";
const STUBBED_ENDING: &str = "exit _Exit abort";
/// What CBMC 6 may give another value than clang does. See [`Text::find`].
const MISREAD: &str = "_Generic, __FILE__, __builtin_add_overflow, __builtin_sub_overflow, __builtin_mul_overflow, \
    ... !), = ( … ) {, = ( struct … ) {, ( mode (, ( __mode__ (";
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
    words_reached(function, is_stubbed, table).into_iter().find(|&name| {
        let Some(used) = table.get(name).filter(|it| it.is_function()) else { return false };
        let is_known = lists(KNOWN, name)
            || lists(ENDING, name)
            || profiles.function(name).is_some_and(|entry| library::is_plain(entry))
            || is_stubbed(name)
            || KNOWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || name.ends_with("_overflow");
        let is_modelled = used.pretty_value.is_empty() && profiles.function(name).is_some_and(|it| !it.system_only);
        !is_known && (!used.is_users() || name.starts_with("__") || is_modelled)
    })
}

/// What a function may do that CBMC passes over, or ends a path at, with no stub to hold it to the spec.
pub fn unheld(outline: &Outline, profiles: &Profiles, table: &BTreeMap<String, Symbol>) -> Vec<String> {
    let found = outline.checked_functions(Target::Cbmc).into_iter().filter_map(|id| {
        let outside = cbmc::outside_functions(outline.run_by(id).into_iter());
        let name = words_reached(&outline.name_of(id), &|_| false, table).into_iter().find(|&name| {
            let bodiless = table.get(name).filter(|it| it.is_function() && it.pretty_value.is_empty());
            name == "asm"
                || bodiless.is_some_and(|it| match lists(ENDING, name) {
                    true => it.is_users() || !lists(STUBBED_ENDING, name),
                    false => it.is_users() && profiles.function(name).is_none() && !outside.contains_key(name),
                })
        })?;
        Some(format!("`{}` uses `{name}`, which CBMC does not hold to the spec", outline.spec.functions[id].name))
    });
    found.collect()
}

/// Those of the function's body, and of the user's functions and variables that it leads to.
fn words_reached<'a>(
    function: &str,
    is_stubbed: &dyn Fn(&str) -> bool,
    table: &'a BTreeMap<String, Symbol>,
) -> IndexSet<&'a str> {
    let (mut pending, mut seen) = (Vec::from_iter(table.get(function)), IndexSet::new());
    while let Some(user) = pending.pop() {
        let new = words(&user.pretty_value).filter(|&word| seen.insert(word) && !is_stubbed(word));
        pending.extend(new.filter_map(|word| table.get(word)).filter(|used| used.is_users()));
    }
    seen
}

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}

/// Why a mismatch anywhere in these sources need not be the C's doing, if there is a reason.
pub fn doubt(spec: &Spec, text: &Text, table: &BTreeMap<String, Symbol>) -> Option<String> {
    let of_symbols = table.values().filter(|symbol| symbol.is_users()).find_map(|symbol| {
        let mut all = words(&symbol.pretty_type).chain(words(&symbol.pretty_value));
        match () {
            _ if symbol.is_thread_local && symbol.is_static_lifetime => Some("thread-local variables"),
            _ if symbol.is_type && symbol.pretty_type.starts_with("union") => Some("unions"),
            _ if symbol.is_type && symbol.pretty_type.contains(" : ") => Some("bit-fields"),
            _ => all.any(|word| word == "float" || word == "double").then_some("floating point"),
        }
    });
    // CBMC runs a constructor, where a spec that knows of it only says that it is not modelled.
    let has_gap = spec.steps().flat_map(|step| &step.cases).any(|case| matches!(case.exit, Exit::Unsupported(_)));
    (of_symbols.or(Oddity::Bytes.is_in(spec).then_some("values that are taken apart into bytes")).map(String::from))
        .or_else(|| text.find(MISREAD))
        // With an enum, the spec has nothing left of these tests.
        .or_else(|| {
            text.find("> - 1, < = - 1")
                .filter(|_| table.values().any(|it| it.is_users() && it.enums().next().is_some()))
        })
        .or_else(|| text.find("( constructor, ( __constructor__").filter(|_| has_gap))
}

/// Whether it has a value that is below 0 for CBMC, which takes these enums to be signed, and large for clang.
pub fn depends_on_sign(spec: &Spec, function: &Function, enums: &BTreeSet<String>) -> bool {
    let is_enum = |expr: &Expr| {
        let Some(place) = expr.as_read() else { return false };
        let field =
            place.path.iter().rev().find_map(|(it, _)| if let Projection::Field(it) = it { Some(it) } else { None });
        let variable =
            place.global().map(|it| &spec.globals[it].name).or(place.local().map(|it| &function.locals[it].name));
        field.or(variable).is_some_and(|it| enums.contains(c_name(it.rsplit("::").next().unwrap_or(it))))
    };
    let may_be_negative = |expr: &Expr| match expr.kind() {
        ExprKind::Const(value, _) => *value > i32::MAX.into(),
        ExprKind::Cast(inner) => matches!(inner.ty(), Type::Int(int) if int.signed),
        ExprKind::Binary(BinaryOp::Sub, ..) | ExprKind::Unary(UnaryOp::Neg | UnaryOp::BitNot, _) => true,
        _ => false,
    };
    let unsigned = Type::int(32, false);
    let mixes = |expr: &Expr| {
        let operands = || expr.kind().operands().chain([expr]).filter(|it| *it.ty() == unsigned);
        operands().any(is_enum) && operands().any(may_be_negative)
    };
    function.steps.values().flat_map(Step::expressions).any(|it| it.any(&mixes))
}
