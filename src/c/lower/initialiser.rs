//! Initialisers: which cell each item of a list is for.

use std::collections::HashMap;

use super::{
    Lowered, Lowering, Unsupported, primitives,
    slices::Slice,
    value::{Value, shape},
};
use crate::{
    c::{
        ctype::{CType, Kind, RecordId},
        profile::Primitive,
        tree::{Part, Term, TermKind, Written},
    },
    spec::{Expr, Place, Type},
};

/// What a list says of one part of an object.
enum Item<'t> {
    Term(&'t Term),
    Slice(&'t Term, Slice),
    Constant(Expr),
}

impl Lowering<'_, '_> {
    /// The value that an object of this type starts with.
    pub(super) fn initial_value(&mut self, ty: &CType, initialiser: &Term) -> Lowered<Value> {
        let is_listed = matches!(initialiser.kind, TermKind::List(_) | TermKind::Zero | TermKind::Text(_));
        if !is_listed && !self.is_primitive_constant(ty, initialiser) {
            return self.value(initialiser);
        }
        let object = shape(self.module.types.object(ty)?);
        let mut given: HashMap<_, _> = self.initial_cells(&object, ty, initialiser)?.into_iter().collect();
        let cells = self
            .scalars(&object)
            .into_iter()
            .map(|cell| given.remove(&cell).unwrap_or_else(|| self.module.types.zero(&cell)));
        let mut cells: Vec<_> = cells.collect();
        Ok(if ty.is_scalar() { Value::Scalar(cells.remove(0)) } else { Value::Cells(cells) })
    }

    /// What zeroes leave in an object.
    pub(super) fn zeroes(&self, object: &Place) -> Value {
        let mut cells: Vec<_> = self.scalars(object).iter().map(|cell| self.module.types.zero(cell)).collect();
        if object.ty().is_scalar() { Value::Scalar(cells.remove(0)) } else { Value::Cells(cells) }
    }

    fn is_primitive_constant(&self, ty: &CType, term: &Term) -> bool {
        self.tree.records.primitive(ty).is_some()
            && matches!(term.uncast().kind, TermKind::List(_) | TermKind::Integer(..))
    }

    /// A lock's own initialiser, or a semaphore's or a queue's that names its sizes.
    fn flatten_primitive<'t>(
        &mut self,
        place: Place,
        record: RecordId,
        term: &'t Term,
        into: &mut Vec<(Place, Item<'t>)>,
    ) -> Lowered<()> {
        let (tree, declared, types) = (self.tree, &self.tree.records.0[record], &self.module.types);
        let (mut kind, mut is_odd) = (None, false);
        term.walk(&mut |part| match part {
            Part::Term(Term { kind: TermKind::Integer(_, Written::Enumerator(name)), .. })
                if tree.profiles.mutex_kind(name).is_some() =>
            {
                kind = tree.profiles.mutex_kind(name);
            }
            Part::Term(Term { kind: TermKind::Integer(number, _), .. }) => is_odd |= *number != 0,
            _ => {}
        });
        match (declared.primitive, &term.kind) {
            (Some(Primitive::Semaphore | Primitive::Queue), TermKind::List(items)) => {
                let own = |name| match name {
                    "max_msgs" => "limit",
                    "msg_size" => "size",
                    other => other,
                };
                let named = declared.members.iter().zip(items);
                into.extend(named.filter_map(|(member, item)| {
                    Some((types.cell(&place, own(member.name.as_deref()?))?, Item::Term(item)))
                }));
            }
            (Some(Primitive::RecursiveMutex | Primitive::Condition), _) => {}
            _ if is_odd || (kind.is_some() && types.cell(&place, "kind").is_none()) => {
                return Err(Unsupported::because("this initialiser of a lock"));
            }
            _ => {}
        }
        let locks = self.scalars(&place).into_iter().filter(|cell| cell.ty().is_sync());
        into.extend(locks.map(|lock| (lock.clone(), Item::Constant(primitives::ready(&lock)))));
        let kind = kind.zip(types.cell(&place, "kind"));
        into.extend(kind.map(|(kind, cell)| (cell, Item::Constant(Expr::constant(kind as i128, primitives::BYTE)))));
        Ok(())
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
            .filter_map(|(_, item)| if let Item::Term(term) | Item::Slice(term, _) = item { Some(*term) } else { None })
            .collect();
        let (mut values, mut cells) = (self.operands(&terms)?.into_iter(), Vec::new());
        for (place, item) in items {
            match item {
                Item::Constant(value) => cells.push((place, value)),
                Item::Term(_) => cells.extend(self.cell_stores(&place, values.next().unwrap_or(Value::Void))?),
                Item::Slice(_, slice) => {
                    let value = values.next().unwrap_or(Value::Void).scalar()?;
                    let old = cells.pop_if(|(last, _)| *last == place).map(|(_, old)| old);
                    let new = match place.ty().is_pointer() || value.ty().is_pointer() {
                        true => self.convert(value, place.ty())?,
                        false => slice.inserted(old.unwrap_or_else(|| self.module.types.zero(&place)), value),
                    };
                    cells.push((place, new));
                }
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
            (_, Kind::Record(record), _) if self.is_primitive_constant(ty, term) => {
                self.flatten_primitive(place, *record, term, into)?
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
                    let is_view = |part: &Place| part.root != place.root;
                    match (self.member(place.clone(), *record, index), self.member_slice(*record, index)) {
                        _ if matches!(item.kind, TermKind::Zero) => {}
                        (Ok(part), _) if is_view(&part) && is_all_zeroes(item) && !member.ty.is_open_array() => {}
                        (Ok(part), _) if is_view(&part) => {
                            return Err(Unsupported::because("an initialiser of this member"));
                        }
                        (Ok(part), Some(slice)) => into.push((part, Item::Slice(item, slice))),
                        (Ok(part), None) => self.flatten(part, &member.ty, item, into)?,
                        (Err(_), _) => self.leave_out(&member.ty, item)?,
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

fn is_all_zeroes(term: &Term) -> bool {
    match &term.uncast().kind {
        TermKind::List(items) => items.iter().all(is_all_zeroes),
        other => matches!(other, TermKind::Zero | TermKind::Integer(0, _)),
    }
}
