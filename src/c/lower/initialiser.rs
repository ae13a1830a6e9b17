//! Initialisers: which cell each item of a list is for.

use std::collections::HashMap;

use super::{
    Lowered, Lowering, Unsupported,
    value::{Value, shape},
};
use crate::{
    c::{
        ctype::{CType, Kind},
        tree::{Part, Term, TermKind},
    },
    spec::{Expr, Place, Type, arithmetic::sync},
};

/// What a list says of one part of an object.
enum Item<'t> {
    Term(&'t Term),
    Constant(Expr),
}

impl Lowering<'_, '_> {
    /// The value that an object of this type starts with.
    pub(super) fn initial_value(&mut self, ty: &CType, initialiser: &Term) -> Lowered<Value> {
        if !matches!(initialiser.kind, TermKind::List(_) | TermKind::Zero | TermKind::Text(_)) {
            return self.value(initialiser);
        }
        let object = shape(self.module.types.object(ty)?);
        let mut given: HashMap<_, _> = self.initial_cells(&object, ty, initialiser)?.into_iter().collect();
        let cells =
            self.scalars(&object).into_iter().map(|cell| given.remove(&cell).unwrap_or_else(|| zero(cell.ty())));
        let mut cells: Vec<_> = cells.collect();
        Ok(if ty.is_scalar() { Value::Scalar(cells.remove(0)) } else { Value::Cells(cells) })
    }

    /// The cells that the initialiser does not leave out, with their values.
    pub(super) fn initial_cells(
        &mut self,
        object: &Place,
        ty: &CType,
        initialiser: &Term,
    ) -> Lowered<Vec<(Place, Expr)>> {
        let mut items = Vec::new();
        self.flatten(object.clone(), ty, initialiser, &mut items)?;
        let terms: Vec<_> = (items.iter())
            .filter_map(|(_, item)| if let Item::Term(term) = item { Some(*term) } else { None })
            .collect();
        let (mut values, mut cells) = (self.operands(&terms)?.into_iter(), Vec::new());
        for (place, item) in items {
            match item {
                Item::Constant(value) => cells.push((place, value)),
                Item::Term(_) => cells.extend(self.cell_stores(&place, values.next().unwrap_or(Value::Void))?),
            }
        }
        Ok(cells)
    }

    fn flatten<'t>(
        &mut self,
        place: Place,
        ty: &CType,
        term: &'t Term,
        into: &mut Vec<(Place, Item<'t>)>,
    ) -> Lowered<()> {
        let element = |index: usize| place.clone().index(Expr::constant(index as i128, Type::I32));
        match (&term.kind, &ty.kind, place.ty()) {
            (TermKind::Zero, ..) => {}
            (_, _, Type::Opaque(_)) => self.leave_out(ty, term)?,
            (TermKind::List(_), Kind::Mutex | Kind::Cond, _) if is_all_zeroes(term) => {
                into.push((place.clone(), Item::Constant(Expr::constant(sync::READY, place.ty().clone()))));
            }
            (TermKind::List(_), Kind::Mutex | Kind::Cond, _) => {
                return Err(Unsupported::because("a mutex of another type than the default"));
            }
            (TermKind::Text(bytes), _, Type::Array(character, length)) => {
                let constant = |byte: u8| Item::Constant(Expr::constant(byte.into(), (**character).clone()));
                into.extend(
                    bytes.iter().take(*length as usize).enumerate().map(|(at, &byte)| (element(at), constant(byte))),
                );
            }
            (TermKind::List(items), Kind::Record(record), _) => {
                let members = self.tree.records.0[*record].members.iter().enumerate();
                for ((index, member), item) in
                    members.filter(|(_, it)| it.name.is_some() || it.width.is_none()).zip(items)
                {
                    match self.member(place.clone(), *record, index) {
                        Ok(part) => self.flatten(part, &member.ty, item, into)?,
                        Err(_) => self.leave_out(&member.ty, item)?,
                    }
                }
            }
            (TermKind::List(items), Kind::Array(inner, _), Type::Array(_, length))
                if !(inner.is_integer() && items.first().is_some_and(|first| first.ty.is_array())) =>
            {
                for (index, item) in items.iter().take(*length as usize).enumerate() {
                    self.flatten(element(index), inner, item, into)?;
                }
            }
            // Braces round a scalar or a string.
            (TermKind::List(items), ..) => {
                items.iter().take(1).try_for_each(|it| self.flatten(place.clone(), ty, it, into))?
            }
            _ => into.push((place, Item::Term(term))),
        }
        Ok(())
    }

    /// A part with no cells needs no value, since nothing can read it, provided that working the value
    /// out would do nothing.
    fn leave_out(&self, ty: &CType, initialiser: &Term) -> Lowered<()> {
        let mut reads = false;
        initialiser.walk(&mut |part| reads |= matches!(part, Part::Term(Term { kind: TermKind::Load(_), .. })));
        if reads || initialiser.has_effects { Err(self.module.types.why_not(ty)) } else { Ok(()) }
    }
}

/// Zeroes leave a mutex or a condition variable uninitialised.
pub fn zero(ty: &Type) -> Expr {
    if ty.is_sync() { Expr::unset(ty.clone()) } else { Expr::constant(0, ty.clone()) }
}

fn is_all_zeroes(term: &Term) -> bool {
    match &term.uncast().kind {
        TermKind::List(items) => items.iter().all(is_all_zeroes),
        other => matches!(other, TermKind::Zero | TermKind::Integer(0, _)),
    }
}
