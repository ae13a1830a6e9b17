//! Places, and the steps that read and write them.

use super::{
    Lowered, Lowering, Unsupported, arithmetic::outside, bytes, locks, pointer, primitives::BYTE, types::field_name,
    value::Value,
};
use crate::{
    c::{
        ctype::{CType, RecordId},
        profile::Convention,
        tree::{Term, TermKind},
    },
    spec::{
        BuiltIn, EffectKind, Expr, ExprKind, LocalKind, Place, Projection, Role, Root, Type, UnaryOp, c_name, fold,
        interpret::message,
    },
};

/// Gives the place as the source spells it, for a message.
pub type Quote<'q> = &'q dyn Fn() -> String;

impl Lowering<'_, '_> {
    /// Nothing is checked until the place is accessed.
    pub(super) fn place(&mut self, term: &Term) -> Lowered<Place> {
        match &term.kind {
            TermKind::Variable(variable) => self.variable_place(*variable),
            TermKind::Literal(variable, initialiser) => {
                let value = self.initial_value(&term.ty, initialiser)?;
                self.initialise(*variable, value)?;
                self.variable_place(*variable)
            }
            TermKind::Text(bytes) => self.module.text_place(bytes, &term.ty, &self.graph.source),
            TermKind::Member(whole, record, index) => {
                let whole = self.place(whole)?;
                self.member(whole, *record, *index)
            }
            TermKind::Index(array, index) => {
                let [address, index] = self.scalar_operands([array, index])?;
                let array = self.indexable(pointer::target(address), &array.ty)?;
                Ok(pointer::index_into(array, index))
            }
            TermKind::Deref(address) => {
                let (address, ty) = (self.scalar(address)?, self.module.types.element(&term.ty));
                Ok(pointer::target(fold::cast(address, &ty.pointer_to())))
            }
            TermKind::Unsupported(reason) => Err(Unsupported(reason.clone())),
            _ => Err(self.module.types.why_not(&term.ty)),
        }
    }

    pub(super) fn array(&mut self, term: &Term) -> Lowered<Place> {
        self.place(term).and_then(|place| self.indexable(place, &term.ty))
    }

    fn indexable(&self, place: Place, ty: &CType) -> Lowered<Place> {
        if matches!(place.ty(), Type::Array(..)) { Ok(place) } else { Err(self.module.types.why_not(ty)) }
    }

    /// The members of an anonymous struct are fields of the struct around it.
    pub(super) fn member(&mut self, whole: Place, record: RecordId, index: usize) -> Lowered<Place> {
        let (records, declared) = (&self.tree.records, &self.tree.records.0[record]);
        let (member, own) = (&declared.members[index], CType::record(record));
        if declared.primitive.is_some() || !matches!(whole.ty(), Type::Struct(_)) {
            return Err(self.module.types.why_not(&own));
        }
        let has_no_bytes = member.ty.is_open_array() || records.extent(&member.ty).is_some_and(|it| it.size == 0);
        let view = |address, ty: Type| Ok(pointer::target(fold::cast(address, &ty.pointer_to())));
        let name = match declared.run(index) {
            Some(run) => Some(run.name),
            None if member.width.is_some() => return Err(Unsupported::because("this bit-field")),
            None if has_no_bytes && *whole.ty() == self.module.types.lower(&own) => {
                let bytes = fold::cast(pointer::address(whole), &BYTE.pointer_to());
                return view(pointer::offset(bytes, Expr::constant(member.offset.into(), Type::I64)), Type::Void);
            }
            None if let Some(holder) = records.holder_of(record, index).filter(|_| !self.tree.is_big_endian) => {
                return self.member(whole, record, holder);
            }
            None if declared.is_union && records.representative(record) != Some(index) => {
                return view(pointer::address(whole), self.module.types.object(&member.ty)?);
            }
            None => field_name(records, member),
        };
        let Some(name) = name else { return Ok(whole) };
        match self.module.types.layout.field(whole.ty(), &name) {
            Some(field) => Ok(whole.field(name, field.ty.clone())),
            None => Err(self.module.types.why_not(&member.ty)),
        }
    }

    /// Adds the cases for an access that is out of bounds or through a bad pointer.
    pub(super) fn check_access(&mut self, place: &Place, quote: Quote) {
        self.check_bounds(place, quote);
        if !self.is_direct(place) && place.ty().is_scalar() {
            let what = || format!("{}, which accesses memory as another type than it has", quote());
            self.graph.unsupported_if(fold::not(bytes::is_cell(place)), what);
        }
    }

    /// The same, whatever type the memory has.
    pub(super) fn check_bounds(&mut self, place: &Place, quote: Quote) {
        let (Root::Deref(address), false) = (&place.root, self.is_direct(place)) else {
            return self.check_indexes(place, quote);
        };
        if self.facts.has_foreign_pointers {
            let what = || format!("{}, which is at a fixed address or outside the program", quote());
            self.graph.unsupported_if(pointer::is_foreign(pointer::uncast(address)), what);
        }
        self.check_indexes(place, quote);
        let message = || format!("{} {}", quote(), message::BAD_POINTER);
        self.graph.fail_unless(
            fold::unary(UnaryOp::IsValid, pointer::address(place.clone())),
            BuiltIn::Memory,
            message,
        );
    }

    pub(super) fn check_indexes(&mut self, place: &Place, quote: Quote) {
        let mut array = match place.root {
            Root::Global(global) => Some(self.module.spec.globals[global].name.clone()),
            Root::Local(local) => Some(self.locals[local].name.clone()),
            Root::Deref(_) => None,
        };
        for (ty, projection) in place.projections() {
            match (ty, projection) {
                (_, Projection::Field(name)) => array = Some(name.clone()),
                (Type::Array(_, length), Projection::Index(index)) => {
                    let name = || array.as_ref().map_or_else(quote, |name| format!("`{}`", c_name(name)));
                    self.graph.fail_if(outside(index, *length), BuiltIn::Memory, || {
                        format!("index of {} {}", name(), message::OUT_OF_BOUNDS)
                    });
                }
                _ => {}
            }
        }
    }

    /// A scalar that is used must be set. A struct is copied as it is.
    pub(super) fn load(&mut self, place: &Place, is_used: bool, quote: Quote) -> Lowered<Value> {
        let must_be_set = is_used && place.ty().is_scalar() && self.may_be_unset(place);
        let is_arbitrary =
            must_be_set && (self.tree.profiles.assume(Convention::UnsetValuesAreArbitrary) || self.is_errno(place));
        let is_parameter = place.local().is_some_and(|local| self.locals[local].kind == LocalKind::Parameter);
        let needs_copy = place.is_shared() || (is_arbitrary && is_parameter);
        let copy = needs_copy.then(|| self.holder(place.ty().clone())).transpose()?;
        let (cells, order) = (self.accessed_cells(place)?, self.graph.order());
        let mut copies = copy.iter().flat_map(|copy| self.scalars(copy)).collect::<Vec<_>>().into_iter();
        for cell in cells {
            self.check_access(&cell, quote);
            if cell.local().is_some_and(|local| self.own.inherited.contains(&local)) {
                let what = || format!("what a client's earlier calls left in the thread-local {}", quote());
                self.graph.unsupported_if(fold::not(fold::unary(UnaryOp::IsSet, cell.read())), what);
            }
            if must_be_set && !is_arbitrary {
                self.check_set(cell.read(), || format!("{} is read before it is set", quote()));
            }
            self.graph.store(copies.next().map(|copy| (copy, cell.read())));
        }
        match &copy {
            Some(copy) if is_arbitrary && place.is_shared() => self.define_shared(place, copy, order),
            _ if is_arbitrary => self.define(copy.as_ref().unwrap_or(place)),
            _ => {}
        }
        Ok(Value::of(copy.as_ref().unwrap_or(place), self))
    }

    fn accessed_cells(&self, place: &Place) -> Lowered<Vec<Place>> {
        let cells = self.scalars(place);
        match cells.is_empty() && self.module.types.layout.size_of(place.ty()) > 0 {
            true => Err(Unsupported::because("an object none of whose members is modelled")),
            false => Ok(cells),
        }
    }

    pub(super) fn check_set(&mut self, value: Expr, message: impl FnOnce() -> String) {
        self.graph.fail_unless(fold::unary(UnaryOp::IsSet, value), BuiltIn::Uninitialized, message);
    }

    pub(super) fn may_be_unset(&self, place: &Place) -> bool {
        match place.root {
            Root::Global(global) => self.module.statics.may_be_unset.contains(&global),
            Root::Local(local) if self.locals[local].kind == LocalKind::Parameter => {
                self.role == Role::Internal && !place.path.is_empty()
            }
            Root::Local(local) => !self.always_set.contains(&local),
            Root::Deref(_) => true,
        }
    }

    pub(super) fn store(&mut self, place: &Place, value: Value, quote: Quote) -> Lowered<()> {
        self.accessed_cells(place)?;
        let stores = self.cell_stores(place, value)?;
        self.store_cells(stores, quote)
    }

    /// The locals are stored in one step, and each shared cell in its own.
    pub(super) fn store_cells(&mut self, stores: Vec<(Place, Expr)>, quote: Quote) -> Lowered<()> {
        let (shared, local): (Vec<_>, Vec<_>) = stores.into_iter().partition(|(cell, _)| cell.is_shared());
        local.iter().for_each(|(cell, _)| self.check_access(cell, quote));
        self.graph.store(local);
        for (cell, value) in shared {
            self.check_access(&cell, quote);
            let is_read_only = cell.global().is_some_and(|global| self.module.statics.read_only.contains(&global));
            self.graph.fail_if(Expr::bool(is_read_only), BuiltIn::Memory, || format!("{} is read-only", quote()));
            match value.kind() {
                _ if !cell.ty().is_sync() => self.graph.store([(cell, value)]),
                ExprKind::Const(..) => self.graph.effect(EffectKind::Initialise(cell)),
                // Most such stores clear a new object, so only a function that takes locks is checked.
                ExprKind::Unset if *cell.ty() == Type::Mutex && self.graph.has_locked() => {
                    let message = || format!("overwrites a mutex in {}, which it holds", quote());
                    self.graph.fail_if(locks::held(&cell), BuiltIn::LockMisuse, message)
                }
                ExprKind::Unset => {}
                _ => return Err(Unsupported::because("a copy of a mutex or a condition variable")),
            }
        }
        Ok(())
    }
}
