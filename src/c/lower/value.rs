//! What an expression gives, and how that is kept in temporaries.

use super::{Lowered, Lowering, Unsupported, floats};
use crate::spec::{Expr, ExprKind, Local, LocalId, LocalKind, Place, Root, Type, fold};

/// Its expressions read only locals.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Void,
    Scalar(Expr),
    /// Of a struct or an array, in order.
    Cells(Vec<Expr>),
    /// It may be passed on or ignored, but not looked at.
    Opaque(Unsupported),
}

impl Value {
    pub fn scalar(self) -> Lowered<Expr> {
        match self {
            Self::Scalar(expr) => Ok(expr),
            Self::Opaque(why) => Err(why),
            _ => Err(Unsupported::because("a call whose arguments or result do not match the function")),
        }
    }

    pub fn cells(self) -> Lowered<Vec<Expr>> {
        match self {
            Self::Cells(cells) => Ok(cells),
            other => Ok(vec![other.scalar()?]),
        }
    }

    /// The content of a local.
    pub fn of(place: &Place, lowering: &Lowering) -> Self {
        match place.ty().is_scalar() {
            true => Self::Scalar(place.read()),
            false => Self::Cells(lowering.scalars(place).iter().map(Place::read).collect()),
        }
    }

    /// Replaces the parts that are worked out at run time. The address of a place keeps its shape where
    /// `keeps` says so, with its pointer and indexes replaced.
    pub fn map_parts(&self, keeps: &impl Fn(&Place) -> bool, replace: &mut impl FnMut(&Expr) -> Expr) -> Self {
        match self {
            Self::Scalar(expr) => Self::Scalar(map_parts(expr, keeps, replace)),
            Self::Cells(cells) => Self::Cells(cells.iter().map(|cell| map_parts(cell, keeps, replace)).collect()),
            other => other.clone(),
        }
    }
}

/// An object that is never accessed: only the paths below it matter.
pub fn shape(ty: Type) -> Place {
    Place::new(Root::Local(LocalId::from_u32(0)), ty)
}

fn map_parts(expr: &Expr, keeps: &impl Fn(&Place) -> bool, replace: &mut impl FnMut(&Expr) -> Expr) -> Expr {
    let is_shape = match expr.kind() {
        ExprKind::Const(..) | ExprKind::Unset => true,
        ExprKind::Address(place) => keeps(place),
        ExprKind::Cast(operand) => operand.ty().is_pointer() && expr.ty().is_pointer(),
        _ => false,
    };
    match is_shape {
        true => Expr::new(expr.kind().map(&mut |operand| map_parts(operand, keeps, replace)), expr.ty().clone()),
        false => replace(expr),
    }
}

impl Lowering<'_, '_> {
    pub(super) fn local(&mut self, name: &str, ty: Type, kind: LocalKind) -> (LocalId, Place) {
        let name =
            if kind == LocalKind::Result { name.into() } else { self.names.fresh(name, Some(&self.module.names)) };
        let local = self.locals.push(Local { name, ty: ty.clone(), kind });
        (local, Place::new(Root::Local(local), ty))
    }

    /// A local for one construct to set, and for the rest of the statement to read.
    pub(super) fn temporary(&mut self, ty: Type) -> Place {
        let (local, place) = self.local("tmp", ty, LocalKind::Temporary);
        self.stable.insert(local);
        self.clear_later(&place);
        place
    }

    /// A temporary that holds values of this type.
    pub(super) fn holder(&mut self, ty: Type) -> Lowered<Place> {
        match self.module.types.holds(&ty, Type::is_sync) {
            true => Err(Unsupported::because("a copy of a mutex or a condition variable")),
            false => Ok(self.temporary(ty)),
        }
    }

    pub(super) fn scalars(&self, place: &Place) -> Vec<Place> {
        place.scalars(&self.module.types.layout)
    }

    /// The same value, whatever is assigned later in its scope.
    pub(super) fn freeze(&mut self, value: &Value) -> Value {
        self.copy_parts(value, &|_| true, |this, part| {
            part.as_read()
                .is_some_and(|place| place.path.is_empty() && place.local().is_some_and(|it| this.stable.contains(&it)))
        })
    }

    pub(super) fn freeze_scalar(&mut self, expr: Expr) -> Lowered<Expr> {
        self.freeze(&Value::Scalar(expr)).scalar()
    }

    /// The same value once the locals from `first` on have gone out of scope.
    pub(super) fn outlive(&mut self, value: &Value, first: LocalId) -> Value {
        let is_older = |place: &Place| place.local().is_none_or(|local| local < first);
        self.copy_parts(value, &is_older, |this, part| {
            part.as_read().and_then(Place::local).is_some_and(|local| local < first && this.boxes.contains(&local))
        })
    }

    fn copy_parts(
        &mut self,
        value: &Value,
        keeps: &impl Fn(&Place) -> bool,
        is_safe: impl Fn(&Self, &Expr) -> bool,
    ) -> Value {
        let mut stores = Vec::new();
        let copied = value.map_parts(keeps, &mut |part| {
            if is_safe(self, part) {
                return part.clone();
            }
            let copy = self.temporary(part.ty().clone());
            stores.push((copy.clone(), part.clone()));
            copy.read()
        });
        self.graph.store(stores);
        copied
    }

    /// Pairs each scalar of the place with its part of the value.
    pub(super) fn cell_stores(&self, place: &Place, value: Value) -> Lowered<Vec<(Place, Expr)>> {
        let (places, cells) = (self.scalars(place), value.cells()?);
        let is_misread = |(place, cell): (&Place, &Expr)| {
            place.ty() != cell.ty() && [place.ty(), cell.ty()].into_iter().any(floats::is_cell)
        };
        if places.len() != cells.len() || places.iter().zip(&cells).any(is_misread) {
            return Err(Unsupported::because("a value whose type differs from one declaration to another"));
        }
        let convert = |(place, cell): (Place, Expr)| match cell.kind() {
            ExprKind::Unset => (place.clone(), Expr::unset(place.ty().clone())),
            _ => (place.clone(), fold::cast(cell, place.ty())),
        };
        Ok(places.into_iter().zip(cells).map(convert).collect())
    }
}
