//! How a spec shows calls of functions with no body: a `Choose` for each thing that the call overwrites,
//! and then one for its result.

use std::collections::HashMap;

use crate::spec::{
    BinaryOp, Choice, Expr, ExprKind, Function, FunctionId, LocalId, LocalKind, Operation, Place, Spec, Type, c_name,
};

/// Parts of the names of the functions that the runtime can make fail: those that allocate, or start a thread.
const FALLIBLE: [&str; 4] = ["alloc", "align", "dup", "create"];

pub fn can_fail(name: &str) -> bool {
    FALLIBLE.iter().any(|part| name.to_lowercase().contains(part))
}

/// Whether its failure is the end of its time limit.
pub fn can_time_out(name: &str) -> bool {
    ["_timed", "_clock"].iter().any(|part| name.contains(part))
}

/// The name that the compiled C calls it by.
pub fn library_name(name: &str) -> &str {
    c_name(name).trim_start_matches("__builtin_")
}

/// Whether a `Choose` into this place gives the result, rather than something that is overwritten.
pub fn is_result(function: &Function, into: &Place) -> bool {
    into.local().is_some_and(|local| matches!(function.locals[local].kind, LocalKind::Temporary | LocalKind::Result))
}

/// The outside functions, each with the type of its result. A `Bool` may only stand for one that is unused.
pub fn results(spec: &Spec) -> HashMap<&str, Option<&Type>> {
    let mut results = HashMap::new();
    for function in spec.functions.values() {
        for operation in function.steps.values().filter_map(|step| step.operation.as_ref()) {
            if let Operation::Choose { into, choice: Choice::Outside(name) } = operation {
                let result: &mut Option<_> = results.entry(library_name(name)).or_default();
                *result = result.or(Some(into.ty()).filter(|ty| is_result(function, into) && **ty != Type::Bool));
            }
        }
    }
    results
}

/// For some locals, the bits of a chosen result that the function really returns.
pub type Masks = HashMap<(FunctionId, LocalId), i128>;

/// The spec keeps `rand`, clocks and pointers in their range by masking every use of the chosen value.
/// A narrow mask is the program's own test of some flags, which the C has to make for itself.
pub fn range_masks(spec: &Spec) -> Masks {
    let mut uses: HashMap<_, (isize, i128)> = HashMap::new();
    for (id, function) in &spec.functions {
        let key = |expr: &Expr| Some((id, expr.as_read().filter(|place| is_result(function, place))?.local()?));
        let mut visit = |expr: &Expr| {
            if let ExprKind::Binary(BinaryOp::BitAnd, left, right) = expr.kind()
                && let Some(key) = key(left)
            {
                let (unmasked, mask) = uses.entry(key).or_default();
                (*unmasked, *mask) = (*unmasked - 1, *mask | right.as_const().unwrap_or(-1));
            } else if let Some(key) = key(expr) {
                uses.entry(key).or_default().0 += 1;
            }
        };
        function.steps.values().flat_map(|step| step.expressions()).for_each(|expr| expr.walk(&mut visit));
    }
    let ranges = uses.into_iter().filter(|(_, (unmasked, mask))| *unmasked == 0 && *mask >= i32::MAX.into());
    ranges.map(|(key, (_, mask))| (key, mask)).collect()
}
