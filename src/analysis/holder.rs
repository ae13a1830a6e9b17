//! What a place may be part of: a local, or any of some objects.

use super::points_to::{Object, PointsTo};
use crate::spec::{FunctionId, LocalId, Place};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Holder {
    Local(FunctionId, LocalId),
    Object(Object),
}

impl Holder {
    pub fn all_of(points_to: &PointsTo, function: FunctionId, place: &Place) -> Vec<Self> {
        match place.local() {
            Some(local) => vec![Self::Local(function, local)],
            None => points_to.objects(function, place).into_iter().map(Self::Object).collect(),
        }
    }
}
