//! Loops that a check of rules does not unwind. At the head, the invariants are asserted, what a round may change is
//! given any values that they allow, and one round is run. That must keep them, and change nothing else.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::expr::{Printer, Snapshot, scalar_type};
use crate::{
    c::loops::{Head, Written},
    down::{
        Outline, Target,
        copy::Insertion,
        loops::{self, ByCaller, Course, Instance},
        needs, obstacles,
        outline::Omission,
        state::{has_primitive, leaves},
        text::{identifier, literal},
    },
    spec::{Expr, ExprKind, FunctionId, Name, Place, Source, Type},
};

#[derive(Default)]
pub struct Cuts {
    pub views: Vec<CutView>,
    /// By file.
    pub insertions: BTreeMap<Name, Vec<Insertion>>,
    pub omissions: Vec<Omission>,
    /// How often the short loops are to be unwound.
    pub rounds: u32,
}

#[derive(Serialize)]
pub struct CutView {
    number: usize,
    source: String,
    /// The loop is cut only in the checks of these functions.
    callers: Vec<u32>,
    /// What the invariants read as it was when the loop was entered.
    entered: Vec<Snapshot>,
    invariants: Vec<Invariant>,
    measure: Option<MeasureView>,
    /// Each variable in scope that a round may change, and whether it is a scalar.
    changed: BTreeMap<String, bool>,
    kept: BTreeSet<String>,
    /// For each part that a round may change, the callers in which it may.
    parts: BTreeMap<usize, BTreeSet<u32>>,
}

#[derive(Serialize)]
struct Invariant {
    text: String,
    /// Empty if it is claimed in all of them.
    callers: Vec<u32>,
}

#[derive(Serialize)]
struct MeasureView {
    value: String,
    ty: String,
    grows: bool,
}

pub fn cuts(printer: Printer, functions: &[FunctionId]) -> Cuts {
    let (outline, mut cuts) = (printer.names.outline, Cuts::default());
    // On a heap the spec runs first, and it is followed only so far.
    let functions = functions.iter().copied().filter(|&it| outline.has_lone_calls() && !outline.needs(it).any());
    let functions = functions.collect_vec();
    let mut gaps: BTreeSet<_> = functions.iter().flat_map(|&it| outline.stray_loops(it)).cloned().collect();
    for (written, mut callers) in outline.loops_of(&functions) {
        let mut note = |reason: &str| _ = gaps.insert((written.source.clone(), reason.into()));
        let rounds =
            callers.values().flatten().map(|it| if let Course::Short(rounds) = it.course { rounds } else { 0 });
        cuts.rounds = rounds.fold(cuts.rounds, |most, it| most.max(it as u32));
        callers.retain(|_, instances| {
            let is_needed = instances
                .iter()
                .any(|it| !matches!(it.course, Course::Short(_) | Course::Waits | Course::Unknown(Some(_))));
            is_needed && instances.iter().find_map(|it| obstacle(outline, it)).map(&mut note).is_none()
        });
        if let (Written { source, start: Some(start), head: Some(head), .. }, false) = (written, callers.is_empty()) {
            let number = cuts.views.len() + 1;
            let hook = match *head {
                Head::Test(offset) => (offset, format!("BIMAP_HEAD_{number}, ")),
                Head::Body(offset) => (offset, format!(" if (BIMAP_HEAD_{number}); else ")),
            };
            let insertions = cuts.insertions.entry(source.file.clone()).or_default();
            insertions.extend([(*start, format!(" BIMAP_LOOP_{number} ")), hook]);
            cuts.views.push(view(printer, number, written, &callers));
        }
    }
    let omission = |(source, why): &(Source, String)| Omission::new(&source.to_string(), why);
    Cuts { omissions: gaps.iter().map(omission).collect(), ..cuts }
}

fn obstacle(outline: &Outline, instance: &Instance) -> Option<&'static str> {
    let frame = match &instance.frame {
        _ if instance.written.head.is_none() => return Some("a macro writes its head"),
        Ok(frame) => frame,
        Err(reason) => return Some(reason),
    };
    // CBMC does not follow a store through a pointer that may be any at all.
    let has_pointer = |ty: &Type| leaves(&outline.spec.layout, ty).iter().any(|leaf| leaf.ty.is_pointer());
    let variables = frame.cells.iter().filter(|it| it.place.local().is_some()).map(|it| &it.place.root_ty);
    let mut changed = variables.chain(parts(outline, instance).map(|part| outline.state.parts[part].place.ty()));
    match () {
        _ if frame.is_indirect => Some("it stores through a pointer"),
        _ => changed.any(has_pointer).then_some("it changes a pointer"),
    }
}

fn parts<'a>(outline: &'a Outline, instance: &'a Instance) -> impl Iterator<Item = usize> {
    let stored = loops::stores(&outline.spec.functions[instance.function], &instance.body);
    stored.filter_map(|place| outline.state.part_of(place))
}

fn view(printer: Printer, number: usize, written: &Written, callers: &ByCaller) -> CutView {
    let outline = printer.names.outline;
    let text = |instance: &Instance, expr: &Expr| {
        let printer = Printer { function: Some(&instance.scope), in_loop: true, memory: None, ..printer };
        can_state(outline, expr).then(|| printer.text(expr))
    };
    let numbers = |functions: Vec<FunctionId>| functions.into_iter().map(FunctionId::as_u32).collect();
    let invariants = loops::common(callers, |it| it.invariants.iter().filter_map(|expr| text(it, expr)).collect());
    let invariants =
        invariants.into_iter().map(|(text, only)| Invariant { text, callers: numbers(only.unwrap_or_default()) });
    let instances = || callers.values().flatten().copied();
    let measures = |instance: &Instance| {
        let said = instance
            .measures
            .iter()
            .filter_map(|it| Some((text(instance, &it.value)?, scalar_type(it.value.ty()), it.grows)));
        said.collect_vec()
    };
    let each = instances().map(measures).collect_vec();
    let measure = each.iter().flatten().find(|it| each.iter().all(|own| own.contains(it))).cloned();

    let (mut changed, mut kept, mut changed_parts) =
        (BTreeMap::new(), BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (caller, instance) in callers.iter().flat_map(|(caller, all)| all.iter().map(move |it| (caller, it))) {
        let locals = instance.frame.iter().flat_map(|it| &it.cells).filter_map(|it| it.place.local());
        changed.extend(locals.map(|it| &instance.scope.locals[it]).map(|it| (identifier(&it.name), it.ty.is_scalar())));
        let names =
            instance.scope.locals.values().map(|it| &*it.name).chain(instance.others.iter().map(String::as_str));
        kept.extend(names.map(identifier));
        parts(outline, instance).for_each(|part| _ = changed_parts.entry(part).or_default().insert(caller.as_u32()));
    }
    kept.retain(|name| !changed.contains_key(name));
    CutView {
        number,
        source: literal(&written.source.to_string()),
        callers: numbers(callers.keys().copied().collect()),
        invariants: invariants.collect(),
        entered: printer.take_olds().copies,
        measure: measure.map(|(value, ty, grows)| MeasureView { value, ty, grows }),
        changed,
        kept,
        parts: changed_parts,
    }
}

/// The harness's own names for structs come after the sources.
fn can_state(outline: &Outline, expr: &Expr) -> bool {
    let is_recast = |place: &Place| {
        let is_in_struct = needs::is_in_memory(outline.spec, place) && !place.root_ty.is_scalar();
        is_in_struct || has_primitive(&outline.spec.layout, &place.root_ty)
    };
    let is_unnamed = |part: &Expr| match part.kind() {
        ExprKind::Read(place) | ExprKind::Address(place) => is_recast(place),
        ExprKind::Binary(..) => part.ty().element().is_some_and(|it| !it.is_scalar()),
        _ => false,
    };
    obstacles::in_condition(Target::Cbmc, outline.spec, expr).is_none() && !expr.any(&is_unnamed)
}
