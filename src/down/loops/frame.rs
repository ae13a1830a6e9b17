//! What a round of a loop may change. What it does only on the way out does not count.

use std::collections::HashSet;

use itertools::Itertools;

use super::scope::Scope;
use crate::{
    down::state::leaves,
    spec::{
        BinaryOp, EffectKind, Expr, ExprKind, Layout, Lifetime, Operation, Place, Projection, Root, Step, Type, fold,
    },
};

#[derive(Default)]
pub struct Frame {
    pub cells: Vec<Cells>,
    /// It stores through a pointer whose target is not a variable that the loop could name.
    pub is_indirect: bool,
    pub effects: Vec<EffectKind>,
}

/// A place in the loop's own terms. An index that is unset stands for all of them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cells {
    pub place: Place,
    /// The first and the last number that is added to the pointer which leads to it.
    pub offsets: Option<[Expr; 2]>,
}

impl Frame {
    pub fn new(scope: &Scope) -> Result<Self, &'static str> {
        if steps(scope).any(|step| step.callee().is_some()) {
            return Err("it calls a function that is recursive or very large");
        }
        let effects = steps(scope).flat_map(|step| &step.cases).flat_map(|case| &case.effects).map(|it| &it.kind);
        let effects = effects.filter(|it| !matches!(it, EffectKind::Free(_, Lifetime::Stack))).collect_vec();
        if effects.iter().any(|it| matches!(it, EffectKind::Sleep { .. })) {
            return Err("other threads run while it waits");
        }
        let operations = || steps(scope).filter_map(|step| step.operation.as_ref());
        let own_boxes = operations().filter_map(|operation| match operation {
            Operation::Allocate { lifetime: Lifetime::Stack, into, .. } => Some(Root::Deref(into.read())),
            _ => None,
        });
        let own_boxes = own_boxes.collect_vec();
        let synchronised = operations().filter_map(Operation::mutex).chain(effects.iter().flat_map(|it| it.places()));
        let mut frame = Self { effects: effects.iter().copied().cloned().collect(), ..Self::default() };
        for place in scope.stored.iter().copied().chain(synchronised).filter(|it| !own_boxes.contains(&it.root)) {
            match Cells::new(scope, place) {
                Some(cells) => {
                    frame.is_indirect |= place.global().is_none() && cells.place.local().is_none();
                    frame.cells.push(cells);
                }
                // It is a temporary, or the body declares it.
                None if place.local().is_some() => {}
                None => return Err("it stores through a pointer that moves, or that has no name here"),
            }
        }
        let all: HashSet<_> = frame.cells.iter().collect();
        let cells = frame.cells.iter().map(|it| it.widest(&scope.spec.layout, &all)).unique().collect();
        Ok(Self { cells, ..frame })
    }
}

fn steps<'s>(scope: &'s Scope) -> impl Iterator<Item = &'s Step> {
    scope.body.iter().map(|&step| &scope.original.steps[step])
}

impl Cells {
    /// The outermost struct round it of which `all` has every part, since the C may assign that as a whole.
    fn widest(&self, layout: &Layout, all: &HashSet<&Self>) -> Self {
        let with = |place| Self { place, offsets: self.offsets.clone() };
        let mut wholes = (0..self.place.path.len())
            .map(|depth| Place { path: self.place.path[..depth].to_vec(), ..self.place.clone() });
        let is_covered = |whole: &Place| {
            let parts = leaves(layout, whole.ty());
            let stored = all.iter().filter(|it| it.offsets == self.offsets && it.place.root == whole.root);
            matches!(whole.ty(), Type::Struct(_))
                && stored.filter(|it| it.place.path.starts_with(&whole.path) && !it.place.ty().is_sync()).count()
                    == parts.len()
        };
        wholes.find(is_covered).map_or(self.clone(), with)
    }

    fn new(scope: &Scope, stored: &Place) -> Option<Self> {
        let (mut place, mut offsets) = (stored.clone(), Vec::new());
        if let (Root::Deref(pointer), None) = (&stored.root, scope.variable_at(stored)) {
            let mut start = scope.resolve(pointer);
            while let ExprKind::Binary(BinaryOp::Add, inner, offset) = start.kind() {
                offsets.push(offset.clone());
                start = inner.clone();
            }
            place = match start.kind() {
                ExprKind::Address(target) => {
                    Place { path: [&target.path[..], &stored.path].concat(), ..target.clone() }
                }
                _ if !scope.is_steady(&start) => return None,
                _ if offsets.is_empty() => Place { root: Root::Deref(start), ..place },
                _ => Place { root: Root::Deref(Expr::binary(BinaryOp::Add, start, any())), ..place },
            };
        }
        let outermost = place.projections().find_map(|pair| match pair {
            (Type::Array(_, length), Projection::Index(index)) => Some((index.clone(), *length)),
            _ => None,
        });
        for (projection, _) in &mut place.path {
            if let Projection::Index(index) = projection {
                *index = any();
            }
        }
        let place = scope.name_place(&place)?;
        let Root::Deref(pointer) = &place.root else { return Some(Self { place, offsets: None }) };
        let ExprKind::Binary(BinaryOp::Add, start, _) = pointer.kind() else {
            return Some(Self { place, offsets: None });
        };
        let (offset, length) = match (&offsets[..], outermost) {
            ([], Some((index, length))) => (scope.resolve(&index), Some(length)),
            ([only], _) => (only.clone(), None),
            _ => (any(), None),
        };
        let offsets = Some(range(scope, &offset, length));
        Some(Self { place: Place { root: Root::Deref(start.clone()), ..place.clone() }, offsets })
    }
}

fn any() -> Expr {
    Expr::unset(Type::I64)
}

/// Up to what the loop's test compares the offset with, or else to the array's length, or else as far as it may go.
fn range(scope: &Scope, offset: &Expr, length: Option<u64>) -> [Expr; 2] {
    let number = |value| Expr::constant(value, Type::Math);
    let counter = match offset.kind() {
        ExprKind::Cast(inner) => fold::unwidened(inner),
        _ => offset,
    };
    let guards = steps(scope).flat_map(|step| &step.cases).filter(|case| !case.exit.stops_run());
    let mut limits = guards.map(|case| scope.resolve(&case.guard)).filter_map(|guard| match guard.kind() {
        ExprKind::Binary(BinaryOp::Lt, value, limit) if fold::unwidened(value) == counter && scope.is_steady(limit) => {
            scope.name(limit)
        }
        _ => None,
    });
    let int = counter.ty().representation();
    match (limits.next(), length) {
        (Some(limit), _) => [number(0), fold::binary(BinaryOp::Sub, fold::cast(limit, &Type::Math), number(1))],
        (None, Some(length)) => [number(0), number(i128::from(length) - 1)],
        (None, None) => [number(int.min()), number(int.max())],
    }
}
