//! One function's contract: what it requires, what it may change, and a behaviour for each of its paths.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::{
    ClaimView, claim_view,
    expr::{Printer, can_print},
    paths::{Path, Walk},
    pointers,
};
use crate::{
    down::{
        Outline, Target,
        claims::{self, Claim},
        loops::Course,
        needs, obstacles, order, settled,
        state::suffix,
        text::{comment, identifier},
    },
    spec::{BinaryOp, EffectKind, Exit, Expr, FunctionId, Place, Projection, Role, Type, fold},
};

#[derive(Serialize)]
pub struct Contract {
    pub name: String,
    /// Its number, if a loop's invariant asks which function was called.
    pub caller: Option<u32>,
    source: String,
    role: &'static str,
    /// See [`pointers::object`].
    pub object: Option<String>,
    waits: bool,
    pub needs_memory: bool,
    requires: Vec<String>,
    succeeds: Option<String>,
    /// The groups whose rules it must keep.
    pub groups: BTreeSet<usize>,
    /// `None` if it may change what a contract cannot name, or let other threads change anything.
    pub assigns: Option<Vec<String>>,
    claims: Vec<ClaimView>,
    pub behaviours: Option<Vec<Behaviour>>,
}

#[derive(Serialize)]
pub struct Behaviour {
    name: String,
    assumes: String,
    /// `None` unless it returns with no wait.
    assigns: Option<Vec<String>>,
    ensures: Vec<String>,
    /// `None` if the run stops.
    tally: Option<Tally>,
}

/// What the stand-ins for library functions count, up to the return or the first wait.
#[derive(Serialize)]
struct Tally {
    waits: bool,
    signals: usize,
    broadcasts: usize,
    /// A sum, since freeing NULL does not count.
    frees: String,
}

pub fn contract(outline: &Outline, id: FunctionId, claims: &[&Claim]) -> Contract {
    let (spec, function) = (outline.spec, &outline.spec.functions[id]);
    let printer = Printer { function: Some(function), ..Printer::new(outline) };
    let object = pointers::object(spec, function).map(|pointer| printer.place(&pointer).to_string());
    let printer = Printer { object: object.as_deref().unwrap_or_default(), ..printer };
    let (walk, run) = (Walk { outline, id, function }, outline.run_by(id));
    let named = || run.iter().flat_map(|function| function.steps.values()).flat_map(obstacles::places);
    let needs_memory = outline.needs(id).memory || named().any(|place| needs::is_in_memory(spec, place));
    let waits = run.iter().any(|function| order::waits(function));

    let can_state = |expr: &Expr| {
        obstacles::in_condition(Target::Acsl, spec, expr)
            .or(obstacles::in_call(Target::Acsl, spec, function, expr))
            .is_none()
    };
    // What a loop's invariants say is seldom all that its rounds do.
    let is_summarised = outline.loops().of(id).iter().any(|it| it.course == Course::Summarised);
    let mut paths = (!is_summarised).then(|| walk.paths()).flatten().filter(|paths| {
        let places = paths.iter().flat_map(Path::places).map(Place::read);
        paths
            .iter()
            .flat_map(Path::expressions)
            .chain(places)
            .all(|it| object.is_some() || !needs::reads_object(spec, &it))
    });
    let is_ruled_out = |path: &mut Path| needs_memory && matches!(path.exit, Exit::Fail(..) | Exit::Discard);
    let ruled_out = paths.iter_mut().flat_map(|paths| paths.extract_if(.., is_ruled_out)).collect_vec();
    let paths = paths.filter(|paths| !paths.is_empty());

    let starts = matches!(function.role, Role::Initialiser | Role::Main);
    let stated = function.requires.iter().flat_map(|it| it.chain(BinaryOp::And)).map(claims::total);
    let assumed = (stated.filter(can_state).chain(initial_values(outline).filter(|_| starts)))
        .chain(pointers::preconditions(spec, function))
        .chain(ruled_out.into_iter().map(|path| fold::not(path.condition)));
    let buffers = pointers::buffers(function).filter(|it| can_state(&it.length)).chain(pointers::strings(function));
    let of_memory = buffers.map(|it| validity(&printer, &it)).chain(separations(&printer, walk, paths.as_deref()));
    let written = outline.state.footprints[id].written.iter().map(|&part| &outline.state.parts[part].place);
    let changed = written.chain(named().filter(|place| place.ty().is_sync()));
    let behaviours =
        paths.map(|paths| paths.iter().zip(1..).map(|(it, number)| behaviour(&printer, it, number)).collect());
    Contract {
        name: outline.name_of(id),
        caller: None,
        source: comment(&function.source.to_string()),
        role: match function.role {
            Role::Api => "api",
            Role::Initialiser => "initialiser",
            _ => "other",
        },
        waits,
        needs_memory,
        requires: assumed.map(|condition| printer.code(&condition).to_string()).chain(of_memory).unique().collect(),
        succeeds: function.succeeds.as_ref().map(|condition| printer.code(&claims::total(condition)).operand()),
        groups: BTreeSet::new(),
        assigns: (!needs_memory && !waits).then(|| changed.map(|place| every_cell(&printer, place)).unique().collect()),
        claims: claims.iter().map(|claim| claim_view(&printer, claim)).collect(),
        behaviours,
        object,
    }
}

fn validity(printer: &Printer, buffer: &pointers::Buffer) -> String {
    let p = printer.place(&buffer.pointer);
    let unless = if buffer.may_be_null { format!(r"{p} == \null || ") } else { String::new() };
    if buffer.is_string {
        let goes_on = format!(r"\valid({p} + bimap_k) && {p}[bimap_k] != 0 ==> \valid({p} + bimap_k + 1)");
        return format!(r"{unless}\valid({p}) && (\forall integer bimap_k; bimap_k >= 0 && {goes_on})");
    }
    format!(r"{unless}\valid({p} + (0 .. {} - 1))", printer.code(&buffer.length).bracketed())
}

/// That the pointers which the paths follow are to different objects, where every run has them so. With no
/// paths, those are the client's.
fn separations(printer: &Printer, walk: Walk, paths: Option<&[Path]>) -> Vec<String> {
    let apart = |a: &str, b: &str| format!(r"{a} == \null || \base_addr({a}) != \base_addr({b})");
    let Some(paths) = paths else {
        let given = pointers::given(printer.outline.spec, walk.function).map(|it| printer.place(&it).to_string());
        return given.collect_vec().iter().array_combinations().map(|[a, b]| apart(a, b)).collect();
    };
    let exprs = paths.iter().flat_map(Path::expressions).collect_vec();
    let places = exprs.iter().flat_map(Expr::reads).chain(paths.iter().flat_map(Path::places));
    let places = places.filter(|it| {
        needs::is_in_memory(printer.outline.spec, it) && (it.global().is_none() || !it.root_ty.is_pointer())
    });
    let base =
        |place: &Place| pointers::base(place).map_or(printer.object.into(), |it| printer.pointer(it).bracketed());
    let bases = places.map(|place| (base(place), place)).unique_by(|(text, _)| text.clone()).collect_vec();
    let pairs = bases.iter().array_combinations().filter(|[(_, a), (_, b)]| walk.are_apart(a, b));
    pairs.map(|[(a, _), (b, _)]| apart(a, b)).collect()
}

/// Of the scalars that a contract can name.
fn initial_values<'a>(outline: &'a Outline) -> impl Iterator<Item = Expr> + 'a {
    let equalities = outline.state.parts.iter().filter_map(|part| settled::initial_value(outline.spec, &part.place));
    equalities.filter(|it| can_print(it) && obstacles::in_condition(Target::Acsl, outline.spec, it).is_none())
}

/// The place for an `assigns` clause, with every index that varies, and every array, as a whole range.
pub fn every_cell(printer: &Printer, place: &Place) -> String {
    let root = printer.place(&Place::new(place.root.clone(), place.root_ty.clone())).to_string();
    let is_array = |ty: &&Type| matches!(ty, Type::Array(..));
    let dimensions = std::iter::successors(Some(place.ty()).filter(is_array), |ty| ty.element().filter(is_array));
    let path: &[(Projection, Type)] = &place.path;
    let index = |index: &Expr| index.as_const().map_or(" .. ".into(), |index| index.to_string());
    root + &suffix(path, index) + &"[ .. ]".repeat(dimensions.count())
}

fn behaviour(printer: &Printer, path: &Path, number: usize) -> Behaviour {
    let outcome = match &path.exit {
        _ if path.waits() => "waits",
        Exit::Return => "returns",
        Exit::Fail(property, _) => property.id(),
        Exit::Unsupported(_) => "not_modelled",
        _ => "stops",
    };
    let (returns, is_main) = (outcome == "returns", printer.function.is_some_and(|it| it.role == Role::Main));
    let old = |expr: &Expr| if expr.as_const().is_some() { expr.clone() } else { expr.clone().old() };
    let ensures = path.stores.iter().filter(|_| returns && !is_main).map(|(place, value)| {
        printer.code(&Expr::binary(BinaryOp::Eq, place.map(&mut |index| old(index)).read(), old(value))).to_string()
    });
    let assigns = path.places().filter(|place| place.is_shared()).map(|place| printer.place(place).to_string());
    let count = |test: fn(&EffectKind) -> bool| path.effects.iter().filter(|effect| test(effect)).count();
    let frees = path.effects.iter().filter_map(|effect| match effect {
        EffectKind::Free(block, _) => Some(format!(r"({} != \null ? 1 : 0)", printer.pointer(&old(block)).bracketed())),
        _ => None,
    });
    Behaviour {
        name: format!("case_{number}_{}_at_line_{}", identifier(outcome), path.source.line),
        assumes: printer.code(&path.condition).to_string(),
        assigns: returns.then(|| assigns.unique().collect()),
        ensures: ensures.collect(),
        tally: (returns || path.waits()).then(|| Tally {
            waits: path.waits(),
            signals: count(|effect| matches!(effect, EffectKind::Signal(_))),
            broadcasts: count(|effect| matches!(effect, EffectKind::Broadcast(_))),
            frees: frees.reduce(|sum, one| format!("{sum} + {one}")).unwrap_or("0".into()),
        }),
    }
}
