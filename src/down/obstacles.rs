//! What the annotated C cannot say. A function that has any of it is left out, with its line.

use super::{
    Target, acsl, claims,
    state::{has_c_name, is_in_stand_in},
    text::is_identifier,
};
use crate::{
    error::Diagnostic,
    spec::{
        Choice, EffectKind, Expr, ExprKind, Function, LocalKind, Operation, Origin, Place, Root, Source, Spec, Step,
        Type, c_name,
    },
};

/// The first thing in these functions, which one call may run, that the target cannot express.
pub fn find(target: Target, spec: &Spec, functions: &[&Function]) -> Option<Diagnostic> {
    let steps = || functions.iter().flat_map(|function| function.steps.values());
    let follows_pointer = || steps().find(|step| places(step).any(|place| matches!(place.root, Root::Deref(_))));
    let found = (functions.iter().find_map(|function| Some((&function.source, in_signature(target, spec, function)?))))
        .or_else(|| {
            functions.iter().find_map(|function| {
                function.steps.values().find_map(|step| Some((&step.source, in_step(target, spec, function, step)?)))
            })
        })
        .or_else(|| {
            let source: &Source = &follows_pointer()?.source;
            let is_foreign = target == Target::Acsl || functions.first().is_some_and(|it| takes_pointer(it, functions));
            is_foreign.then(|| (source, "follows a pointer whose target is not known here".into()))
        });
    found.map(|(source, cause)| Diagnostic::at(source, cause))
}

/// The tools get `-I` and `-D`, and no other option that could change what the C means.
pub fn in_origin(origin: &Origin) -> Option<String> {
    let is_harmless = |flag: &&String| {
        *flag == "-pthread" || ["-W", "-g", "-std="].iter().any(|start| flag.starts_with(start)) && !flag.contains(',')
    };
    (origin
        .profiles
        .first()
        .map(|profile| format!("is read with the profile `{profile}`, for which there are no stubs")))
    .or_else(|| origin.flags.iter().find(|flag| !is_harmless(flag)).map(|flag| format!("is compiled with `{flag}`")))
    .or_else(|| origin.compile_commands.as_ref().map(|file| format!("is compiled with the options in {file}")))
}

fn in_signature(target: Target, spec: &Spec, function: &Function) -> Option<String> {
    if let Some(cause) = in_origin(&spec.origin) {
        return Some(cause);
    }
    if function.locals.values().any(|it| matches!(it.kind, LocalKind::Argument(_))) {
        return Some("takes a pointer that its client provides".into());
    }
    let mut passed = function.locals.values().filter(|it| matches!(it.kind, LocalKind::Parameter | LocalKind::Result));
    if passed.any(|local| !local.ty.is_scalar()) {
        return Some("takes or returns a value that is neither an integer nor a pointer".into());
    }
    let mut assumed = function.requires.iter().chain(&function.succeeds);
    assumed.find_map(|it| in_condition(target, spec, it)).map(|cause| format!("has an assumption that {cause}"))
}

/// Why the target cannot state a rule's condition or an invariant, if it cannot.
pub fn in_condition(target: Target, spec: &Spec, condition: &Expr) -> Option<&'static str> {
    claims::obstacle(condition)
        .or_else(|| named_in(condition).into_iter().find_map(|place| in_place(target, spec, place)))
        .or((target == Target::Acsl && !acsl::can_print(condition)).then_some("uses an operator that ACSL lacks"))
}

fn in_place(target: Target, spec: &Spec, place: &Place) -> Option<&'static str> {
    if is_in_stand_in(place) {
        return Some("uses an object that the spec holds in a form of its own");
    }
    let global = &spec.globals[place.global()?];
    match target {
        _ if !has_c_name(global) => Some("uses an object that has no name in C"),
        Target::Acsl if global.name.contains("::") => Some("uses a static local, which a contract cannot name"),
        _ => None,
    }
}

fn in_step(target: Target, spec: &Spec, function: &Function, step: &Step) -> Option<String> {
    let is_temporary = |local| function.locals[local].kind == LocalKind::Temporary;
    let effects = || step.cases.iter().flat_map(|case| &case.effects).map(|effect| &effect.kind);
    let asks_held = |expr: &Expr| matches!(expr.kind(), ExprKind::Held(_) | ExprKind::HoldsAnyLock);
    let cause = match (&step.operation, target) {
        (Some(operation), _) if operation.is_shared() => "takes a read lock",
        (Some(Operation::Await(_)), _) => "waits on a semaphore or a barrier",
        _ if step.atomic.is_some() => "makes an atomic access",
        _ if effects().any(|it| matches!(it, EffectKind::Sleep { timed: true, .. })) => "waits with a time limit",
        (Some(Operation::Allocate { .. }), _) => "allocates memory or takes the address of a local",
        (Some(Operation::Choose { choice: Choice::Failure(name), .. }), _) => {
            return Some(format!("calls `{name}`, which may fail"));
        }
        (Some(Operation::Choose { choice: Choice::Outside(name), .. }), _) if !is_identifier(c_name(name)) => {
            return Some(format!("takes any value for {name}"));
        }
        (Some(Operation::Choose { choice: Choice::Outside(name), into }), _)
            if !matches!(into.ty(), Type::Int(_) | Type::Bool) || !into.local().is_some_and(is_temporary) =>
        {
            return Some(format!("lets `{name}` write to memory"));
        }
        (Some(Operation::Spawn { .. } | Operation::Join { .. }), Target::Acsl) => "starts or joins a thread",
        (_, Target::Acsl) if effects().any(|it| matches!(it, EffectKind::Sleep { .. })) => "waits on a condition",
        _ if effects().any(|effect| matches!(effect, EffectKind::Free(..))) => "frees memory",
        _ if step.expressions().any(|expr| expr.any(&asks_held)) => "asks which locks are held",
        _ => places(step).find_map(|place| in_place(target, spec, place))?,
    };
    Some(cause.into())
}

/// Whether a pointer that the call did not make itself may reach it. CBMC would take it for any address at all.
fn takes_pointer(entry: &Function, functions: &[&Function]) -> bool {
    let is_foreign = |expr: &Expr| match expr.kind() {
        ExprKind::Read(place) => place.is_shared() && expr.ty().is_pointer(),
        ExprKind::Cast(number) => expr.ty().is_pointer() && !number.ty().is_pointer(),
        _ => false,
    };
    let reads_argument = |place: &Place| {
        place.ty().is_pointer() && place.local().is_some_and(|it| entry.locals[it].kind == LocalKind::Parameter)
    };
    let receives = |step: &Step| match &step.operation {
        Some(Operation::Call { .. }) | None => false,
        Some(other) => other.target().is_some_and(|into| matches!(into.ty(), Type::Pointer(_))),
    };
    let mut steps = functions.iter().flat_map(|function| function.steps.values());
    entry.steps.values().flat_map(Step::expressions).flat_map(Expr::reads).any(reads_argument)
        || steps.any(|step| receives(step) || step.expressions().any(|expr| expr.any(&is_foreign)))
}

/// A spec gives each function a small number for an address, which looks just like a cast integer.
pub fn may_be_function(expr: &Expr) -> bool {
    expr.ty().is_pointer() && expr.as_const().is_some_and(|address| (1..4096).contains(&address))
}

/// Every place that the step names.
pub fn places(step: &Step) -> impl Iterator<Item = &Place> {
    let operated = step.operation.iter().flat_map(|operation| operation.mutex().into_iter().chain(operation.target()));
    let changed = step.cases.iter().flat_map(|case| {
        let synchronised = case.effects.iter().flat_map(|effect| effect.kind.places());
        case.updates.iter().map(|update| &update.place).chain(synchronised)
    });
    operated.chain(changed).chain(step.expressions().flat_map(named_in))
}

fn named_in(expr: &Expr) -> Vec<&Place> {
    let mut places = Vec::new();
    expr.walk(&mut |inner| {
        if let ExprKind::Read(place) | ExprKind::Address(place) = inner.kind() {
            places.push(place);
        }
    });
    places
}
