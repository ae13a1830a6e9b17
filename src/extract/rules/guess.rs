//! What a C programmer would assume where the document is silent, as sentences.

use std::collections::HashSet;

use itertools::Itertools;

use crate::{
    c,
    spec::{Choice, EffectKind, Function, FunctionId, Lifetime, Name, Operation, Role, Spec, Type, c_name},
};

const DESTRUCTORS: [&str; 4] = ["_destroy", "_free", "_dispose", "_deinit"];

/// Which function is called first, and which last. `placed` are those whose role is stated.
pub fn roles(program: &c::Program, spec: &Spec, placed: &HashSet<FunctionId>) -> Vec<String> {
    let is_initialiser = |name: &str, _: FunctionId| name == "init" || name.ends_with("_init");
    let is_destructor = |name: &str, function: FunctionId| {
        DESTRUCTORS.iter().any(|suffix| name.ends_with(suffix))
            && spec.functions[function].parameters().next().is_none()
            && ends_state(spec, function)
    };
    let guess = |role, is_candidate: &dyn Fn(&str, FunctionId) -> bool, when: &str| {
        if spec.main().is_some() || spec.with_role(role).next().is_some() {
            return Vec::new();
        }
        let open = spec.with_role(Role::Api).filter(|id| !placed.contains(id));
        let named = open.map(|id| (c_name(&spec.functions[id].name), id));
        let candidates = named.filter(|(name, id)| is_candidate(&name.to_lowercase(), *id)).collect_vec();
        let called: HashSet<Name> = (candidates.iter())
            .flat_map(|(caller, _)| program.callees(caller).into_iter().filter(move |it| **it != **caller))
            .collect();
        let (inner, outer): (Vec<_>, Vec<_>) =
            candidates.iter().map(|(name, _)| *name).partition(|it| called.contains(*it));
        let subject = match outer[..] {
            [] => return Vec::new(),
            [only] => format!("`{only}`"),
            _ => format!("One of `{}`", outer.join("` or `")),
        };
        let left_out = inner.iter().map(|name| format!("`{name}` is never called by clients."));
        [format!("{subject} is called once {when}.")].into_iter().chain(left_out).collect()
    };
    let first = guess(Role::Initialiser, &is_initialiser, "before any other function");
    [first, guess(Role::Destructor, &is_destructor, "after all other calls have returned")].concat()
}

/// Whether the function tears something down, or does nothing to the state but reset it. `slots_free`
/// may well count the free slots, or give one back.
fn ends_state(spec: &Spec, function: FunctionId) -> bool {
    let (mut reached, mut pending, mut steps) = (HashSet::from([function]), vec![function], Vec::new());
    while let Some(function) = pending.pop() {
        let own = spec.functions[function].steps.values();
        pending.extend(own.clone().filter_map(|step| step.callee()).filter(|callee| reached.insert(*callee)));
        steps.extend(own);
    }
    let cases = || steps.iter().flat_map(|step| &step.cases);
    let is_teardown = |kind: &EffectKind| matches!(kind, EffectKind::Destroy(_) | EffectKind::Free(_, Lifetime::Heap));
    let stores = cases().flat_map(|case| &case.updates).filter(|update| update.place.global().is_some()).collect_vec();
    cases().flat_map(|case| &case.effects).any(|effect| is_teardown(&effect.kind))
        || steps.iter().any(|step| matches!(step.operation, Some(Operation::Join { .. })))
        || (!stores.is_empty() && stores.iter().all(|update| update.value.as_const().is_some()))
}

/// What an initialiser returns if it has not failed.
pub fn successes(program: &c::Program, function: &Function) -> Vec<String> {
    let name = c_name(&function.name);
    let errors = program.error_numbers(name);
    let no_errors = errors.constants.iter().filter(|it| **it > 0).map(|number| format!("a value other than {number}"));
    let values = match function.result().map(|result| &function.locals[result].ty) {
        Some(Type::Pointer(_)) => vec!["a non-NULL value".into()],
        Some(Type::Bool) => vec!["true".into()],
        Some(Type::Int(_)) if errors.from_pthread => vec!["0".into()],
        Some(Type::Int(int)) => {
            int.signed.then(|| "a non-negative value".into()).into_iter().chain(no_errors).collect()
        }
        _ => Vec::new(),
    };
    values.iter().map(|value| format!("Other functions are called only after `{name}` returns {value}.")).collect()
}

/// The functions with no body that the spec takes values from.
pub fn outside_functions(spec: &Spec) -> Vec<Name> {
    let names = spec.steps().filter_map(|step| match &step.operation {
        Some(Operation::Choose { choice: Choice::Outside(name), .. }) => Some(name.clone()),
        _ => None,
    });
    names.unique().collect()
}
