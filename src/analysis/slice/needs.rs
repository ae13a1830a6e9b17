//! Data dependence: the cells that are needed, whatever the order of steps.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};

use crate::{
    analysis::{holder::Holder, points_to::PointsTo, region::Shape},
    spec::{Expr, ExprKind, FunctionId, Place, UnaryOp},
};

/// How much of a cell is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Only whether it has been set, as for a payload that is copied and never looked at.
    IsSet,
    Value,
}

#[derive(Default)]
pub struct Needs {
    cells: BTreeMap<Holder, IndexMap<Shape, Need>>,
    /// As the code spells those whose values are needed.
    pub places: IndexSet<(FunctionId, Place)>,
    /// Those of which more is needed than when this was last emptied.
    pub grown: BTreeSet<Holder>,
}

impl Needs {
    pub fn of(&self, holders: impl IntoIterator<Item = Holder>, shape: &Shape) -> Option<Need> {
        let needed = holders.into_iter().filter_map(|holder| self.cells.get(&holder)).flatten();
        needed.filter(|(other, _)| other.overlaps(shape)).map(|(_, need)| *need).max()
    }

    pub fn add_reads(&mut self, points_to: &PointsTo, function: FunctionId, expr: &Expr) {
        match expr.kind() {
            ExprKind::Read(place) => self.add(points_to, function, place, Need::Value),
            ExprKind::Unary(UnaryOp::IsSet, operand) if let Some(place) = operand.as_read() => {
                self.add(points_to, function, place, Need::IsSet)
            }
            other => other.operands().for_each(|operand| self.add_reads(points_to, function, operand)),
        }
    }

    pub fn add(&mut self, points_to: &PointsTo, function: FunctionId, place: &Place, need: Need) {
        if need == Need::Value && !self.places.insert((function, place.clone())) {
            return;
        }
        place.operands().for_each(|operand| self.add_reads(points_to, function, operand));
        for holder in Holder::all_of(points_to, function, place) {
            let (shapes, shape) = (self.cells.entry(holder).or_default(), Shape::of(place));
            if shapes.get(&shape) < Some(&need) {
                shapes.insert(shape, need);
                self.grown.insert(holder);
            }
        }
    }
}
