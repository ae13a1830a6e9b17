//! The annotation before each loop: a short one is unrolled, and any other gets invariants, a frame and a variant.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::{
    contract::every_cell,
    expr::{Printer, can_name, can_print},
};
use crate::{
    c::loops::Written,
    down::{
        Outline, Target,
        copy::Insertion,
        loops::{self, ByCaller, Cells, Course, Instance, Measure},
        obstacles,
        outline::Omission,
        state::suffix,
    },
    spec::{BinaryOp, EffectKind, Expr, ExprKind, FunctionId, Name, Root, Source, Type, fold},
    templates::{self, NotGenerated},
};

/// A call is followed through one wait, so it comes to the head of a loop that waits twice.
const WAITING_ROUNDS: usize = 2;

#[derive(Default)]
pub struct Annotations {
    /// By file.
    pub insertions: BTreeMap<Name, Vec<Insertion>>,
    pub omissions: Vec<Omission>,
    /// The functions whose calls some invariant asks about.
    pub callers: BTreeSet<FunctionId>,
    /// The functions that run a loop with no annotation.
    pub bare: Vec<FunctionId>,
}

#[derive(Serialize, Default)]
struct View {
    /// How often it is written out.
    rounds: Option<usize>,
    /// It ends within those rounds.
    is_short: bool,
    invariants: Vec<Clause>,
    assigns: Option<Vec<String>>,
    variant: Option<String>,
}

#[derive(Serialize)]
struct Clause {
    text: String,
    /// It is claimed only in calls of these.
    callers: Vec<String>,
}

pub fn annotate(outline: &Outline, functions: &[FunctionId]) -> Result<Annotations, NotGenerated> {
    let mut annotations = Annotations::default();
    let mut gaps = BTreeSet::<(Source, String)>::new();
    for &function in functions {
        let strays = outline.stray_loops(function).collect_vec();
        annotations.bare.extend((!strays.is_empty()).then_some(function));
        gaps.extend(strays.into_iter().map(|(source, why)| (source.clone(), format!("no annotation, since {why}"))));
    }
    for (written, callers) in outline.loops_of(functions) {
        let Written { source, start: Some(start), .. } = written else { continue };
        if outline.sources.original(&source.file).is_ok_and(|it| it.is_annotated_at(*start)) {
            gaps.insert((source.clone(), "it keeps the annotation that it has".into()));
            continue;
        }
        let mut note = |gap: String| _ = gaps.insert((source.clone(), gap));
        let mut view = view(outline, &callers, &mut annotations.callers, &mut note);
        // Those that have no annotation are unrolled by an option, which would apply to this one too.
        view.rounds = view.rounds.or((!annotations.bare.is_empty()).then_some(0));
        if view.rounds.is_some() || view.assigns.is_some() || view.variant.is_some() || !view.invariants.is_empty() {
            let text = templates::render("down/loop.acsl.j2", &view, outline.templates)?;
            annotations.insertions.entry(source.file.clone()).or_default().push((*start, text.trim_end().into()));
        }
    }
    annotations.omissions = gaps.iter().map(|(source, gap)| Omission::new(&source.to_string(), gap)).collect();
    Ok(annotations)
}

fn view(
    outline: &Outline,
    callers: &ByCaller,
    asked: &mut BTreeSet<FunctionId>,
    note: &mut impl FnMut(String),
) -> View {
    let instances = || callers.values().flatten().copied();
    let rounds = instances().map(|instance| match instance.course {
        Course::Short(rounds) => Some(rounds),
        Course::Waits => Some(WAITING_ROUNDS),
        _ => None,
    });
    if let Some(rounds) = rounds.collect::<Option<Vec<_>>>() {
        return View { rounds: rounds.into_iter().max(), is_short: true, assigns: Some(Vec::new()), ..View::default() };
    }
    let can_state = |expr: &&Expr| obstacles::in_condition(Target::Acsl, outline.spec, expr).is_none();
    let invariants = loops::common(callers, |instance| {
        instance.invariants.iter().filter(can_state).map(|it| printer(outline, instance).code(it).to_string()).collect()
    });
    let said = |(&caller, instances): (&FunctionId, &Vec<&Instance>)| {
        let said = invariants.iter().filter(|(_, only)| only.as_ref().is_none_or(|it| it.contains(&caller))).count();
        instances.iter().all(|it| it.unsaid + it.invariants.iter().unique().count() <= said)
    };
    if instances().any(|it| it.course != Course::Summarised) {
        note("no invariant, since the prover has none".into());
    } else if !callers.iter().all(said) {
        note("some invariants cannot be said there".into());
    }
    let assigns = instances().map(|instance| assigns(outline, instance)).collect::<Result<Vec<_>, _>>();
    let assigns = assigns.map_err(|why| note(format!("no `loop assigns`, since {why}")));
    let variants = loops::common(callers, |instance| {
        let variants = instance.measures.iter().flat_map(|measure| variants(instance, measure)).collect_vec();
        variants.iter().filter(can_state).map(|it| printer(outline, instance).code(it).to_string()).collect()
    });
    let variant = variants.into_iter().find(|(_, only)| only.is_none()).map(|(text, _)| text);
    if variant.is_none() {
        note("no variant, so its end is not checked".into());
    }
    asked.extend(callers.keys().filter(|_| invariants.iter().any(|(_, only)| only.is_some())));
    let clause = |(text, only): (String, Option<Vec<_>>)| Clause {
        text,
        callers: only.into_iter().flatten().map(|it| outline.name_of(it)).collect(),
    };
    View {
        rounds: instances().map(|it| if let Course::Unknown(guess) = it.course { guess } else { None }).min().flatten(),
        is_short: false,
        invariants: invariants.into_iter().map(clause).collect(),
        assigns: assigns.ok().map(|each| each.into_iter().flatten().unique().collect()),
        variant,
    }
}

fn printer<'a>(outline: &'a Outline, instance: &'a Instance) -> Printer<'a> {
    Printer { function: Some(&instance.scope), in_loop: true, ..Printer::new(outline) }
}

fn assigns(outline: &Outline, instance: &Instance) -> Result<Vec<String>, &'static str> {
    let (frame, printer) = (instance.frame.as_ref().map_err(|why| *why)?, printer(outline, instance));
    let cells = frame.cells.iter().map(|Cells { place, offsets }| {
        let pointer = if let Root::Deref(pointer) = &place.root { Some(pointer) } else { None };
        let is_sayable = pointer.into_iter().chain(offsets.iter().flatten()).all(can_print);
        if !is_sayable || !can_name(place) || obstacles::in_place(Target::Acsl, outline.spec, place).is_some() {
            return Err("it stores in what ACSL cannot name");
        }
        Ok(match pointer.zip(offsets.as_ref()) {
            Some((pointer, [first, last])) => {
                let (start, rest) = (printer.pointer(pointer).bracketed(), suffix(&place.path, |_| " .. ".into()));
                format!("{start}[{} .. {}]{rest}", printer.code(first), printer.code(last))
            }
            None => every_cell(&printer, place),
        })
    });
    let counters = frame.effects.iter().filter_map(|effect| match effect {
        EffectKind::Signal(_) => Some("bimap_signals"),
        EffectKind::Broadcast(_) => Some("bimap_broadcasts"),
        EffectKind::Free(..) => Some("bimap_frees"),
        _ => None,
    });
    cells.chain(counters.map(|it| Ok(it.into()))).collect()
}

/// How far the measure is from each limit that an invariant gives it, and then from the end of its type.
fn variants(instance: &Instance, measure: &Measure) -> Vec<Expr> {
    let (value, int) = (&measure.value, measure.value.ty().representation());
    let stored = || instance.frame.iter().flat_map(|frame| &frame.cells);
    let is_steady = |limit: &Expr| !limit.reads().iter().any(|it| stored().any(|cells| cells.place.root == it.root));
    let limits = instance.invariants.iter().filter_map(|invariant| {
        let ExprKind::Binary(op, left, right) = invariant.kind() else { return None };
        let (low, high) = match op {
            BinaryOp::Le | BinaryOp::Lt => (left, right),
            BinaryOp::Ge | BinaryOp::Gt => (right, left),
            _ => return None,
        };
        let (own, limit) = if measure.grows { (low, high) } else { (high, low) };
        (fold::unwidened(own) == fold::unwidened(value) && is_steady(limit)).then(|| limit.clone())
    });
    let end = (*value.ty() != Type::Math)
        .then(|| Expr::constant(if measure.grows { int.max() } else { int.min() }, Type::Math));
    let distance = |limit: Expr| {
        let [limit, value] = [limit, value.clone()].map(|it| fold::cast(it, &Type::Math));
        if measure.grows {
            fold::binary(BinaryOp::Sub, limit, value)
        } else {
            fold::binary(BinaryOp::Sub, value, limit)
        }
    };
    limits.chain(end).map(distance).collect()
}
