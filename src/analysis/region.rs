//! The cells that a place may stand for, whatever the values of its indexes and pointers.

use super::points_to::{Object, PointsTo};
use crate::spec::{FunctionId, Name, Place, Projection, Root, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub object: Object,
    pub shape: Shape,
}

/// The way to a place from its root.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// What the pointer points to, if the root is one and so may lie anywhere in the object.
    through: Option<Type>,
    parts: Vec<Part>,
    ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    Field(Name),
    /// `None` is any element.
    Element(Option<i128>),
}

impl Region {
    pub fn all_of(points_to: &PointsTo, function: FunctionId, place: &Place) -> Vec<Self> {
        points_to.objects(function, place).into_iter().map(|object| Self { object, shape: Shape::of(place) }).collect()
    }

    pub fn whole(object: Object) -> Self {
        Self { object, shape: Shape { through: None, parts: Vec::new(), ty: Type::Void } }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.object == other.object && self.shape.overlaps(&other.shape)
    }
}

impl Shape {
    pub fn of(place: &Place) -> Self {
        let parts = place.path.iter().map(|(projection, _)| match projection {
            Projection::Field(name) => Part::Field(name.clone()),
            Projection::Index(index) => Part::Element(index.as_const()),
        });
        let through = matches!(place.root, Root::Deref(_)).then(|| place.root_ty.clone());
        Self { through, parts: parts.collect(), ty: place.ty().clone() }
    }

    /// Whether the two may share a cell, if they are in one object.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self.ty.is_scalar() && other.ty.is_scalar() && !self.ty.aliases(&other.ty) {
            return false;
        }
        !self.is_aligned_with(other)
            || self.parts.iter().zip(&other.parts).all(|pair| match pair {
                (Part::Element(None), Part::Element(_)) | (Part::Element(_), Part::Element(None)) => true,
                (a, b) => a == b,
            })
    }

    /// Whether the two, where they share a cell, have the same root and the same indexes. No two structs of
    /// one type overlap in part, since extraction spells the fields of an [overlay](PointsTo::is_overlay) as scalars.
    pub fn is_aligned_with(&self, other: &Self) -> bool {
        self.through == other.through && matches!(self.through, None | Some(Type::Struct(_)))
    }
}

/// Whether two places of one call may share a cell, judged by their form alone.
pub fn may_alias(a: &Place, b: &Place) -> bool {
    let roots_meet = match (&a.root, &b.root) {
        (Root::Deref(_), other) | (other, Root::Deref(_)) => !matches!(other, Root::Local(_)),
        (x, y) => x == y,
    };
    roots_meet && Shape::of(a).overlaps(&Shape::of(b))
}
