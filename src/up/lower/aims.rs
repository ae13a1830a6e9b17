//! Where each pointer may point, down to the offset, so that an access is written out for few columns.
//!
//! The analysis ignores the order of steps. It must miss nothing: a pointer is taken to be nowhere else.

use std::collections::BTreeMap;

use num_integer::gcd;

use super::{
    assignments::{Assignment, Value},
    objects::{Column, Placement, Space},
    variables::MAX_CELLS,
};
use crate::{
    analysis::points_to::Object,
    spec::{BinaryOp, Expr, ExprKind, FunctionId, Layout, Place, Projection, Root, Type},
    up::term::Range,
};

/// `residue` plus any multiple of `modulus`, which is 0 if there is just one.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Offsets {
    pub residue: i128,
    pub modulus: i128,
}

#[derive(Clone, Default, PartialEq)]
pub struct Aims {
    pub objects: BTreeMap<Object, Offsets>,
    /// Its values where it is no object's address.
    pub plain: Offsets,
}

pub struct Aiming<'a> {
    layout: &'a Layout,
    pub space: Space,
    contents: BTreeMap<Column, Aims>,
}

impl Offsets {
    pub fn exactly(residue: i128) -> Self {
        Self { residue, modulus: 0 }
    }

    pub fn multiples(modulus: i128) -> Self {
        Self { residue: 0, modulus }
    }

    pub fn exact(self) -> Option<i128> {
        (self.modulus == 0).then_some(self.residue)
    }

    pub fn plus(self, other: Self) -> Self {
        Self { residue: self.residue.saturating_add(other.residue), modulus: gcd(self.modulus, other.modulus) }
    }

    fn join(self, other: Self) -> Self {
        Self { modulus: gcd(gcd(self.modulus, other.modulus), self.residue - other.residue), ..self }
    }

    pub fn contains(self, offset: i128) -> bool {
        self.join(Self::exactly(offset)) == self
    }

    /// Whether one of these offsets, in that range, is a cell's.
    pub fn meet(self, range: Range, placement: &Placement) -> bool {
        if placement.cells() > MAX_CELLS {
            return true;
        }
        let starts = placement.dimensions.iter().fold(vec![placement.start], |starts, &(stride, length)| {
            starts.iter().flat_map(|start| (0..length).map(move |index| start + index * stride)).collect()
        });
        starts.into_iter().any(|start| range.contains(start) && self.contains(start))
    }

    /// How far so many elements of this size reach.
    fn of(count: &Expr, size: u64) -> Self {
        let count = count.as_const().filter(|count| Range::WORD.contains(*count));
        count.map_or(Self::multiples(size.into()), |count| Self::exactly(count * i128::from(size)))
    }
}

impl Aims {
    pub fn at(object: Object) -> Self {
        Self { objects: BTreeMap::from([(object, Offsets::default())]), ..Self::default() }
    }

    fn plain(plain: Offsets) -> Self {
        Self { plain, ..Self::default() }
    }

    fn moved(mut self, by: Offsets) -> Self {
        self.objects.values_mut().chain([&mut self.plain]).for_each(|offsets| *offsets = offsets.plus(by));
        self
    }

    fn join(mut self, other: Self) -> Self {
        for (object, offsets) in other.objects {
            self.objects.entry(object).and_modify(|known| *known = known.join(offsets)).or_insert(offsets);
        }
        Self { plain: self.plain.join(other.plain), ..self }
    }

    pub fn has_blocks(&self) -> bool {
        self.objects.keys().any(|object| matches!(object, Object::Allocated(..)))
    }
}

impl<'a> Aiming<'a> {
    pub fn new(layout: &'a Layout, space: Space, assignments: &[Assignment]) -> Self {
        let (mut aiming, mut grew) = (Self { layout, space, contents: BTreeMap::new() }, true);
        while std::mem::take(&mut grew) {
            for assignment in assignments.iter().filter(|it| it.target.iter().all(|(_, it)| it.ty().is_pointer())) {
                let aims = match &assignment.value {
                    Value::Of(function, value) => aiming.of(*function, value),
                    Value::Block(object) => Aims::at(*object),
                    Value::Number => Aims::plain(Offsets::multiples(1)),
                    Value::Joined => aiming.content(&Column::EXIT_VALUES),
                };
                for column in aiming.targets(assignment) {
                    let known = aiming.contents.entry(column).or_default();
                    let joined = known.clone().join(aims.clone());
                    grew |= std::mem::replace(known, joined) != *known;
                }
            }
        }
        aiming
    }

    pub fn content(&self, column: &Column) -> Aims {
        self.contents.get(column).cloned().unwrap_or_default()
    }

    pub fn of(&self, function: FunctionId, expr: &Expr) -> Aims {
        match (expr.kind(), expr.ty()) {
            (ExprKind::Unset, _) => Aims::default(),
            (ExprKind::Const(value, _), Type::Pointer(_)) => Aims::plain(Offsets::exactly(*value)),
            (ExprKind::Read(place), Type::Pointer(_)) => {
                self.columns(function, place).iter().fold(Aims::default(), |all, it| all.join(self.content(it)))
            }
            (ExprKind::Address(place), _) => self.root(function, place).moved(self.path(place).0),
            (ExprKind::Cast(operand), Type::Pointer(_)) if operand.ty().is_pointer() => self.of(function, operand),
            (ExprKind::Select(_, a, b), _) => self.of(function, a).join(self.of(function, b)),
            (ExprKind::Binary(BinaryOp::Add, base, count), Type::Pointer(element)) => {
                self.of(function, base).moved(Offsets::of(count, self.layout.size_of(element)))
            }
            _ => Aims::plain(Offsets::multiples(1)),
        }
    }

    fn root(&self, function: FunctionId, place: &Place) -> Aims {
        match &place.root {
            Root::Global(global) => Aims::at(Object::Global(*global)),
            Root::Deref(pointer) => self.of(function, pointer),
            Root::Local(_) => Aims::default(),
        }
    }

    /// The place's offsets from its root, and the range that they lie in if its indexes do.
    fn path(&self, place: &Place) -> (Offsets, Range) {
        let (mut offsets, mut slack) = (Offsets::default(), 0i128);
        for projection in place.projections() {
            let further = match projection {
                (ty, Projection::Field(name)) => Offsets::exactly(self.layout.field_position(ty, name).0.into()),
                (ty, Projection::Index(index)) => {
                    let further = Offsets::of(index, ty.element().map_or(0, |it| self.layout.size_of(it)));
                    slack += further.exact().map_or(i128::from(self.layout.size_of(ty)) - further.modulus, |_| 0);
                    further
                }
            };
            offsets = offsets.plus(further);
        }
        (offsets, Range::new(offsets.residue, offsets.residue + slack))
    }

    /// The columns that a scalar place may be a cell of.
    pub fn columns(&self, function: FunctionId, place: &Place) -> Vec<Column> {
        if let Some(column) = Column::of(function, place) {
            return vec![column];
        }
        let (path, reach) = self.path(place);
        let reached = self.root(function, place).objects.into_iter().flat_map(|(object, root)| {
            let range = root.exact().map_or(Range::ALL, |root| Range::new(root + reach.low, root + reach.high));
            self.placements(object, place.ty(), root.plus(path), range)
        });
        reached.map(|placement| placement.column.clone()).collect()
    }

    /// Those of the object that may be accessed as this type at one of these offsets.
    pub fn placements(&self, object: Object, ty: &Type, offsets: Offsets, range: Range) -> Vec<&Placement> {
        let all = self.space.extents.get(&object).into_iter().flat_map(|extent| &extent.placements);
        all.filter(|it| it.ty.aliases(ty) && offsets.meet(range, it)).collect()
    }

    pub fn targets(&self, assignment: &Assignment) -> Vec<Column> {
        assignment.target.as_ref().map_or(vec![Column::EXIT_VALUES], |(function, place)| self.columns(*function, place))
    }
}
