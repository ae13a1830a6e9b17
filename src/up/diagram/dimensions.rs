//! Picks what the nodes of the diagram tell apart: the modes, or failing those, what the guards test.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::paths::Path;
use crate::spec::{BinaryOp, Expr, ExprKind, Place, Spec, Type, fold};

const MAX_NODES: usize = 32;
const MAX_PREDICATES: usize = 3;

pub struct Dimension {
    pub expr: Expr,
    /// Constants, with names where the C gives them.
    pub values: Vec<Expr>,
    pub is_mode: bool,
}

/// `calls` are the paths that may run again and again, and `starts` those of the initialisers.
pub fn choose(spec: &Spec, starts: &[Path], calls: &[Path]) -> Vec<Dimension> {
    let changed: IndexSet<_> = calls.iter().flat_map(Path::global_stores).map(|(place, _)| place).collect();
    let mut nodes = 1;
    let mut modes = modes(spec, &changed, starts.iter().chain(calls));
    modes.retain(|mode| {
        let fits = nodes * mode.values.len() <= MAX_NODES;
        nodes *= if fits { mode.values.len() } else { 1 };
        fits
    });
    if modes.is_empty() { predicates(&changed, calls) } else { modes }
}

pub fn initial_value(spec: &Spec, place: &Place) -> Option<Expr> {
    let given = spec.globals[place.global()?].initial.iter().find(|(other, _)| other == place);
    Some(given.map_or_else(|| Expr::constant(0, place.ty().clone()), |(_, value)| value.clone()))
}

/// A mode is a `bool`, a variable that is only ever given constants, or one that is given anything and
/// then only compared for equality with constants that have names.
fn modes<'a>(spec: &Spec, changed: &IndexSet<&'a Place>, paths: impl Iterator<Item = &'a Path>) -> Vec<Dimension> {
    #[derive(Default)]
    struct Uses {
        constants: Vec<Expr>,
        is_computed: bool,
        is_given: bool,
        is_named: bool,
    }
    let scalars = changed.iter().filter(|place| place.operands().next().is_none() && !place.ty().is_pointer());
    let mut uses: IndexMap<_, _> = scalars.map(|place| (*place, Uses::default())).collect();
    for path in paths {
        for (place, value) in path.global_stores() {
            match (uses.get_mut(place), fold::unwidened(value).kind()) {
                (None, _) => {}
                (Some(uses), ExprKind::Const(..)) => uses.constants.push(value.clone()),
                (Some(uses), ExprKind::Read(_)) => uses.is_given = true,
                (Some(uses), _) => uses.is_computed = true,
            }
        }
        for test in &path.tests {
            test.walk(&mut |part| {
                if let ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, a, b) = part.kind()
                    && let (Some(place), ExprKind::Const(_, Some(_))) = (a.as_read(), b.kind())
                    && let Some(uses) = uses.get_mut(place)
                {
                    uses.constants.push(b.clone());
                    uses.is_named = true;
                }
            });
        }
    }
    let mode = |(place, uses): (&Place, Uses)| {
        let is_bool = *place.ty() == Type::Bool;
        let known = if is_bool { vec![Expr::bool(false), Expr::bool(true)] } else { uses.constants };
        let values = known.into_iter().chain(initial_value(spec, place));
        let named_first = values.sorted_by_key(|it| (it.as_const(), matches!(it.kind(), ExprKind::Const(_, None))));
        let values = named_first.unique_by(Expr::as_const).collect_vec();
        let is_mode = is_bool || (!uses.is_computed && (!uses.is_given || uses.is_named));
        (is_mode && values.len() > 1).then(|| Dimension { expr: place.read(), values, is_mode })
    };
    uses.into_iter().filter_map(mode).collect()
}

/// The comparisons of changing state that the most paths make.
fn predicates(changed: &IndexSet<&Place>, calls: &[Path]) -> Vec<Dimension> {
    let mut counts = IndexMap::<Expr, usize>::new();
    for test in calls.iter().flat_map(|path| &path.tests) {
        test.walk(&mut |part| {
            let ExprKind::Binary(op, ..) = part.kind() else { return };
            let reads = if op.is_comparison() { part.reads() } else { return };
            if reads.iter().all(|place| place.global().is_some()) && reads.iter().any(|place| changed.contains(place)) {
                let is_negative = matches!(op, BinaryOp::Ne | BinaryOp::Ge | BinaryOp::Le);
                *counts.entry(if is_negative { fold::not(part.clone()) } else { part.clone() }).or_default() += 1;
            }
        });
    }
    let commonest = counts.into_iter().sorted_by_key(|(_, count)| std::cmp::Reverse(*count)).take(MAX_PREDICATES);
    commonest
        .map(|(expr, _)| Dimension { expr, values: vec![Expr::bool(false), Expr::bool(true)], is_mode: false })
        .collect()
}
