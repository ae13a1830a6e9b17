//! What the annotated C cannot say. A function that has any of it is left out, with its line.

use super::{
    Target,
    acsl::{self, pointers},
    cbmc::stubs,
    claims, client,
    heap::Heap,
    needs::{self, Needs},
    state::{has_c_name, is_hidden, is_in_stand_in},
    text::is_identifier,
};
use crate::{
    analysis::points_to::Object,
    c::{NO_FUNCTIONS, Oddity},
    error::Diagnostic,
    spec::{
        Case, Choice, EffectKind, Exit, Expr, ExprKind, FENCE, Function, FunctionId, GlobalId, Lifetime, LocalKind,
        Operation, Origin, Place, Role, Spec, Step, Type, UnaryOp, c_name, protocol,
    },
};

/// See [`may_be_function`].
pub const FUNCTIONS_END: i128 = 4096;
/// A larger block would only use up CBMC's time.
const MAX_BLOCK_CELLS: u64 = 4096;

/// The first thing in these functions, which one call may run, that the target cannot express.
pub fn find(target: Target, spec: &Spec, heap: Option<&Heap>, run: &[FunctionId]) -> Option<Diagnostic> {
    let functions = || run.iter().map(|&id| (id, &spec.functions[id]));
    let signatures = functions().filter_map(|(_, it)| Some((&it.source, in_signature(target, spec, it)?)));
    let steps = functions().flat_map(|(id, function)| {
        function.steps.values().filter_map(move |step| {
            let in_memory = || Some(in_memory(spec, heap?, id, step)?.into());
            Some((&step.source, in_step(target, spec, function, step).or_else(in_memory)?))
        })
    });
    let allocations = heap.iter().flat_map(|heap| &heap.allocations).filter(|it| run.contains(&it.site.0));
    let allocations = allocations.filter_map(|it| {
        let function = &spec.functions[it.site.0];
        let cause = match it.lifetime {
            Lifetime::Stack if it.is_shared => "lets other threads reach a local",
            Lifetime::Heap if function.role != Role::Initialiser && client::opening(function).contains(&it.site.1) => {
                "may free its client's memory"
            }
            Lifetime::Caller if spec.layout.cells(&it.element).iter().any(|cell| cell.ty.is_sync()) => {
                "takes a struct with locks in it from its client"
            }
            _ if it.length.saturating_mul(spec.layout.cell_count(&it.element)) > MAX_BLOCK_CELLS => {
                "makes a very large block"
            }
            _ => return None,
        };
        Some((&it.source, cause.into()))
    });
    let found = signatures.chain(steps).chain(allocations).next();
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
    if Oddity::Cleanup.is_in(spec) {
        return Some("is part of C with the `cleanup` attribute, which the tools ignore".into());
    }
    if client::links_memory(function) {
        return Some("takes a struct with pointers in it from its client".into());
    }
    if let Some((_, handler)) = spec.handlers().next() {
        return Some(format!("is part of C with the interrupt handler `{}`", c_name(&handler.name)));
    }
    if callbacks(function).next().is_some() {
        return Some("takes a callback".into());
    }
    if target == Target::Acsl && Needs::of(spec, &[function]).atomics {
        return Some("makes an atomic access".into());
    }
    let mut passed = function.locals.values().filter(|it| matches!(it.kind, LocalKind::Parameter | LocalKind::Result));
    if passed.any(|local| !local.ty.is_scalar()) {
        return Some("takes or returns a value that is neither an integer nor a pointer".into());
    }
    // A contract that requires less is still true.
    let mut assumed = function.requires.iter().filter(|_| target == Target::Cbmc).chain(&function.succeeds);
    // That each instance of a quantifier is defined has to be written out too.
    let as_printed = |it: &Expr| if it.has_quantifier() { claims::total(it) } else { it.clone() };
    assumed
        .find_map(|it| in_condition(target, spec, &as_printed(it)).or(in_call(target, spec, function, it)))
        .map(|cause| format!("has an assumption that {cause}"))
}

/// Why the target cannot state a rule's condition or an invariant, if it cannot.
pub fn in_condition(target: Target, spec: &Spec, condition: &Expr) -> Option<&'static str> {
    let condition = &claims::without(target.lacks(), condition);
    let is_lacking =
        |part: &Expr| matches!(part.kind(), ExprKind::Quantified(it) if target.lacks().contains(&it.quantifier));
    let is_note = |id| matches!(&spec.globals[id], it if it.of_clients && it.ty.is_scalar() && !it.ty.is_pointer());
    // One call shows whether it strays, unless some protocol runs on across calls.
    let is_ghost = |id: GlobalId| {
        let has_shared_state = || spec.globals.values().any(|it| it.of_clients && it.name.starts_with(protocol::STATE));
        target == Target::Cbmc && spec.globals[id].name.starts_with(protocol::ALARM) && !has_shared_state()
    };
    let reads_note = condition.reads().into_iter().filter_map(Place::global).any(|it| is_note(it) && !is_ghost(it));
    (condition.any(&is_lacking).then_some("has a quantifier or a sum over a long range"))
        .or(reads_note.then_some("speaks of events that the C keeps no record of"))
        .or_else(|| claims::obstacle(target, condition))
        .or_else(|| named_in(condition).into_iter().find_map(|place| in_place(target, spec, place)))
        .or((target == Target::Acsl && !acsl::can_print(condition)).then_some("uses an operator that ACSL lacks"))
}

/// The same, for what the condition reads of one call.
pub fn in_call(target: Target, spec: &Spec, function: &Function, condition: &Expr) -> Option<&'static str> {
    let is = |place: &Place, kind| place.local().is_some_and(|it| function.locals[it].kind == kind);
    let is_later =
        |place: &&Place| is(place, LocalKind::Result) || (target == Target::Acsl && is(place, LocalKind::Output));
    let picks_later = |place: &&Place| {
        needs::is_in_memory(spec, place) && place.operands().flat_map(Expr::reads).any(|it| is_later(&it))
    };
    if condition.any(&|part| matches!(part.kind(), ExprKind::Old(inner) if named_in(inner).iter().any(picks_later))) {
        return Some("picks earlier memory by what the call returns");
    }
    let is_copy =
        |place: &Place| ["_before", "_after"].iter().any(|it| pointers::copied(function, place, it).is_some());
    let is_unnamed = condition.reads().into_iter().any(|place| is(place, LocalKind::Output) && !is_copy(place))
        || (needs::reads_object(spec, condition) && pointers::object(spec, function).is_none());
    (target == Target::Acsl && is_unnamed).then_some("reads memory that no parameter leads to")
}

pub fn in_place(target: Target, spec: &Spec, place: &Place) -> Option<&'static str> {
    if is_hidden(place) || (target == Target::Acsl && is_in_stand_in(place)) {
        return Some("uses an object that the spec holds in a form of its own");
    }
    let global = &spec.globals[place.global()?];
    match target {
        Target::Acsl if client::is_table(global) => Some("uses a pointer that a client keeps between calls"),
        Target::Acsl if *global.name == *FENCE => Some("has a fence"),
        _ if global.of_clients || *global.name == *FENCE => None,
        _ if !has_c_name(global) => Some("uses an object that has no name in C"),
        Target::Acsl if global.name.contains("::") => Some("uses a static local, which a contract cannot name"),
        _ => None,
    }
}

fn in_step(target: Target, spec: &Spec, function: &Function, step: &Step) -> Option<String> {
    let is_temporary = |local| function.locals[local].kind == LocalKind::Temporary;
    let effects = || step.cases.iter().flat_map(|case| &case.effects).map(|effect| &effect.kind);
    let asks_held = |expr: &Expr| matches!(expr.kind(), ExprKind::HoldsAnyLock);
    let cause = match (&step.operation, target) {
        (Some(Operation::Choose { choice: Choice::Failure(name), .. }), _) if stubs::failure_of(name).is_none() => {
            return Some(format!("calls `{name}`, which may fail"));
        }
        (Some(Operation::Choose { choice: Choice::Outside(name), .. }), _) if !is_identifier(c_name(name)) => {
            return Some(format!("takes any value for {name}"));
        }
        (Some(Operation::Choose { choice: Choice::Outside(name), .. }), _) if NO_FUNCTIONS.contains(&&**name) => {
            "uses a standard stream, prints shared memory or reads an unset value"
        }
        (Some(Operation::Choose { choice: Choice::Outside(name), .. }), _) if is_callback(spec, name) => {
            "calls a callback"
        }
        (Some(Operation::Choose { choice: Choice::Outside(name), into }), _)
            if !matches!(into.ty(), Type::Int(_) | Type::Bool) || !into.local().is_some_and(is_temporary) =>
        {
            return Some(format!("lets `{name}` write to memory"));
        }
        (Some(Operation::Allocate { element, into, .. }), _) if into.ty().element() != Some(element) => {
            "makes a struct with a flexible array"
        }
        (Some(Operation::Spawn { .. } | Operation::Join { .. }), Target::Acsl) => "starts or joins a thread",
        (_, Target::Acsl) if effects().any(|it| matches!(it, EffectKind::Sleep { timed: true, .. })) => {
            "waits with a time limit"
        }
        (_, Target::Acsl) if step.cases.iter().any(refuses_other_type) => {
            "may access memory as another type than it has"
        }
        (_, Target::Cbmc) if step.expressions().any(Expr::has_quantifier) => "has an assumption with a quantifier",
        _ if step.expressions().any(|expr| expr.any(&asks_held)) => "asks which locks are held",
        _ => places(step).find_map(|place| in_place(target, spec, place))?,
    };
    Some(cause.into())
}

/// WP takes memory of two types to be apart.
fn refuses_other_type(case: &Case) -> bool {
    matches!(case.exit, Exit::Unsupported(_))
        && case.guard.any(&|part| matches!(part.kind(), ExprKind::Unary(UnaryOp::IsCell, _)))
}

/// The spec's local is not where the C's is, so an operation cannot name it.
fn in_memory(spec: &Spec, heap: &Heap, function: FunctionId, step: &Step) -> Option<&'static str> {
    let is_local = |object| {
        matches!(object, Object::Allocated(id, step)
            if matches!(spec.functions[id].steps[step].operation, Some(Operation::Allocate { lifetime: Lifetime::Stack, .. })))
    };
    let awaits = matches!(step.operation, Some(Operation::Await(_)));
    let mut named = places(step).filter(|place| place.ty().is_sync() || (awaits && is_in_stand_in(place)));
    let is_private = |place: &Place| {
        let mut objects = heap.sharing.points_to.objects(function, place).into_iter();
        objects.any(|object| is_local(object) && !heap.sharing.points_to.is_shared(object))
    };
    named.any(|place| place.local().is_some() || is_private(place)).then_some("synchronises on a local")
}

fn callbacks(function: &Function) -> impl Iterator<Item = &str> {
    let given = client::assignments(function).filter(|(_, update)| update.value.any(&may_be_function));
    given.filter_map(|(_, update)| Some(c_name(&function.locals[update.place.local()?].name)))
}

/// The spec names one as its parameter or its field is named, and a call back into the library `__cb_calls_f`.
fn is_callback(spec: &Spec, name: &str) -> bool {
    let has_parameter = |function: &&Function| function.locals.values().any(|it| c_name(&it.name) == c_name(name));
    let mut fields = spec.layout.structs.values().flat_map(|it| &it.fields);
    (name.starts_with("__") && name.contains("_calls_"))
        || spec.functions.values().filter(has_parameter).flat_map(callbacks).any(|it| it == c_name(name))
        || (fields.any(|it| *it.name == *name && it.ty.is_pointer())
            && spec.functions.values().any(client::links_memory))
}

/// A spec gives each function a small number for an address, which looks just like a cast integer.
pub fn may_be_function(expr: &Expr) -> bool {
    expr.ty().is_pointer() && expr.as_const().is_some_and(|address| (1..FUNCTIONS_END).contains(&address))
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
