//! What comes from outside the program: functions with no body, clocks, and input and output.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, plus},
    bytes,
    call::Site,
    memory::Quote,
    pointer,
    request::{Request, number},
    value::Value,
};
use crate::{
    c::{
        ctype::{CType, Kind},
        profile::Meaning,
        tree::{Routine, RoutineId, Storage, Term, TermKind},
    },
    spec::{BinaryOp, Choice, Exit, Expr, Name, Operation, Ordering, Place, Root, Type, UnaryOp, fold},
};

/// What a choice of a value that was never set is named.
const UNSET: &str = "__unset";
const REGISTER: &str = "__register";
const STREAM: &str = "__stream";
/// Choices of which no sentence speaks.
pub const NO_FUNCTIONS: [&str; 2] = [UNSET, STREAM];
/// Some 270 years.
const MOST_SECONDS: i128 = (1 << 33) - 1;

impl Lowering<'_, '_> {
    /// A pointer from outside is NULL or above the null page, and is no object's address.
    fn any_scalar(&mut self, ty: &Type, name: &Name) -> Expr {
        let choice = Choice::Outside(name.clone());
        if !ty.is_pointer() {
            return self.choose(ty.clone(), choice);
        }
        let bits = Expr::constant((1 << (self.tree.layout.pointer_size * 8).min(47)) - pointer::NULL_PAGE, Type::U64);
        fold::cast(fold::binary(BinaryOp::BitAnd, self.choose(Type::U64, choice), bits), ty)
    }

    /// Gives a local any value, if it has none.
    pub(super) fn define(&mut self, cell: &Place) {
        self.either(fold::unary(UnaryOp::IsSet, cell.read()), |this, is_set| {
            let value = (!is_set).then(|| this.any_scalar(cell.ty(), &UNSET.into()));
            this.graph.store(value.map(|value| (cell.clone(), value)));
            Ok(())
        });
    }

    /// The same for a shared cell that has just been copied. Every later read of the cell gives that value too.
    pub(super) fn define_shared(&mut self, cell: &Place, copy: &Place, order: Option<Ordering>) {
        self.either(fold::unary(UnaryOp::IsSet, copy.read()), |this, is_set| {
            if !is_set {
                let any = this.any_scalar(cell.ty(), &UNSET.into());
                let value = Expr::select(Expr::unary(UnaryOp::IsSet, cell.read()), cell.read(), any);
                order.into_iter().for_each(|order| this.graph.make_atomic(order));
                this.graph.store([(cell.clone(), value.clone()), (copy.clone(), value)]);
            }
            Ok(())
        });
    }

    /// Which of `stdin`, `stdout` and `stderr` the place is, if any.
    pub(super) fn stream(&self, place: &Term) -> Option<usize> {
        let TermKind::Variable(id) = place.kind else { return None };
        let variable =
            Some(&self.tree.variables[id]).filter(|it| matches!(it.storage, Storage::Outside) && it.ty.is_pointer())?;
        ["stdin", "stdout", "stderr"].iter().position(|name| variable.name.as_deref() == Some(name))
    }

    /// Adds a step that tells a native run that the C may differ from here on.
    pub(super) fn part_from_compiled_c(&mut self) {
        self.choose(Type::Bool, Choice::Outside(STREAM.into()));
    }

    /// A pointer from outside, for which the C has another number.
    pub(super) fn stream_pointer(&mut self, stream: usize, ty: &CType) -> Expr {
        self.part_from_compiled_c();
        Expr::constant((stream as i128 + 1) * pointer::NULL_PAGE, self.module.types.lower(ty))
    }

    /// Whether the place is a volatile integer at a constant address.
    pub(super) fn is_register(&self, term: &Term, place: &Place) -> bool {
        let is_fixed = matches!(&place.root, Root::Deref(base) if base.as_const().is_some_and(|base| base != 0));
        is_fixed && term.is_volatile() && matches!(place.ty(), Type::Int(_))
    }

    /// Gives any value. The step is there even for a write, which does nothing else.
    pub(super) fn touch_register(&mut self, place: &Place, ty: Type, quote: Quote) -> Expr {
        self.check_indexes(place, quote);
        self.choose(ty, Choice::Outside(REGISTER.into()))
    }

    /// Any number from 0 to `most`, or to the type's greatest.
    fn any_up_to(&mut self, most: Expr, name: &Name, ty: &Type) -> Lowered<Expr> {
        if !matches!(ty, Type::Int(_)) {
            return Err(Unsupported::because(format!("`{name}` with a result of this type")));
        }
        let mask = most.as_const().filter(|most| most & (most + 1) == 0);
        let chosen = self.choose(ty.clone(), Choice::Outside(name.clone()));
        let mask_by = |mask| {
            fold::binary(BinaryOp::BitAnd, chosen.clone(), Expr::constant(mask & ty.representation().max(), ty.clone()))
        };
        if let Some(mask) = mask {
            return Ok(mask_by(mask));
        }
        let (value, most) = (fold::cast(mask_by(-1), &Type::U64), fold::cast(most, &Type::U64));
        Ok(fold::cast(fold::select(fold::binary(BinaryOp::Le, value.clone(), most.clone()), value, most), ty))
    }

    pub(super) fn any_result(&mut self, name: &Name, site: Site) -> Lowered<Value> {
        if !site.is_used {
            return Ok(Value::Void);
        }
        let ty = self.module.types.object(&site.term.ty)?;
        if site.term.ty.is_float() {
            self.choose(Type::Bool, Choice::Outside(name.clone()));
            return Ok(self.unknown_real(ty));
        }
        if ty.is_scalar() && !ty.is_sync() {
            return Ok(Value::Scalar(self.any_scalar(&ty, name)));
        }
        let into = self.temporary(ty);
        self.choose_into(into.clone(), name).map(|()| Value::of(&into, self))
    }

    pub(super) fn system_call(&mut self, id: RoutineId, request: &Request) -> Lowered<Expr> {
        use Meaning::*;
        let (tree, &Request { name, entry, site, .. }) = (self.tree, request);
        let most = Expr::constant(entry.most.unwrap_or(0).into(), Type::U64);
        let ty = if site.term.ty.is_integer() { self.module.types.lower(&site.term.ty) } else { Type::I32 };
        match entry.does {
            AnyUpTo => {
                let value = self.any_up_to(most, name, &ty)?;
                request.at(entry.result).map_or(Ok(()), |out| self.store_unless_null(out, value.clone()))?;
                return Ok(value);
            }
            ReadClock => {
                let (address, term) = request.at(entry.result)?;
                let cells = self.scalars(&pointer::target(address.clone().scalar()?));
                if cells.len() != 2 {
                    return Err(Unsupported::because(format!("`{name}` with these arguments")));
                }
                for (cell, most) in cells.iter().zip([Expr::constant(MOST_SECONDS, Type::U64), most]) {
                    let value = self.any_up_to(most, name, cell.ty())?;
                    self.store(cell, Value::Scalar(value), &|| tree.quote(term))?;
                }
                return Ok(request.success());
            }
            Format => return self.format(request, &ty),
            Pipe => self.overwrite(name, request.object()?, None)?,
            Receive => self.overwrite(name, request.at(entry.result)?, Some(request.scalar(entry.limit)?))?,
            _ => {}
        }
        self.forget_errno();
        if !self.facts.is_result_used(id) {
            return Ok(request.success());
        }
        let failed = self.choose(Type::Bool, Choice::Failure(name.clone()));
        self.pick(failed, ty.clone(), |this, failed| match entry.failure {
            Some(failure) if failed => Ok(number(failure)),
            _ if matches!(entry.does, Send | Receive) => this.any_up_to(request.scalar(entry.limit)?, name, &ty),
            _ => Ok(request.success()),
        })
    }

    /// Leaves any string in the buffer. One with a `failure` returns the length of what fits, and others any length.
    fn format(&mut self, request: &Request, ty: &Type) -> Lowered<Expr> {
        let (tree, &Request { name, entry, .. }) = (self.tree, request);
        let buffer = request.at(entry.result)?;
        let needed = request.at(entry.format).ok().and_then(|(_, format)| format.text()).and_then(longest_output);
        let size = match entry.limit {
            Some(_) => fold::cast(request.scalar(entry.limit)?, &Type::U64),
            None => {
                let room = buffer
                    .1
                    .uncast()
                    .operands()
                    .first()
                    .and_then(|array| array.ty.extent.filter(|_| array.ty.is_array()));
                let size = room.zip(needed).filter(|(room, needed)| room.size > *needed).map(|(room, _)| room.size);
                let what = || {
                    Unsupported::because(format!(
                        "`{name}`, unless it prints only integers into an array that has room"
                    ))
                };
                Expr::constant(size.ok_or_else(what)?.into(), Type::U64)
            }
        };
        let (has_room, last) = (compare(BinaryOp::Ne, &size, 0), plus(size.clone(), -1));
        self.either(has_room.clone(), |this, has_room| {
            if !has_room {
                return Ok(());
            }
            this.overwrite(name, buffer, Some(size.clone()))?;
            let end = pointer::offset(this.bytes_at(buffer)?, last.clone());
            this.store(&pointer::target(end), Value::Scalar(number(0)), &|| tree.quote(buffer.1))
        });
        let fitting = fold::select(has_room, last, Expr::constant(0, Type::U64));
        self.any_up_to(
            if entry.failure.is_some() { fitting } else { Expr::constant(needed.map_or(-1, i128::from), Type::U64) },
            name,
            ty,
        )
    }

    /// Gives any value to so many bytes. One step chooses a whole array, so the rest of that is then put back.
    fn overwrite(&mut self, name: &Name, (value, term): &(Value, &Term), size: Option<Expr>) -> Lowered<()> {
        let tree = self.tree;
        let quote: Quote = &|| tree.quote(term);
        let Some(place) = self.written_by(name, value, term, true)? else { return Ok(()) };
        self.check_access(&place, quote);
        let spared = size.map_or(Ok(Vec::new()), |size| self.spared(value, size))?;
        if spared.is_empty() {
            return self.choose_into(place, name);
        }
        let kept = self.holder(place.ty().clone())?;
        let copy = |this: &mut Self, to: &Place, from: &Place| {
            for (first, count) in &spared {
                this.count_up(Some(count), |this, index, _| {
                    let at =
                        |array: &Place| array.clone().index(fold::binary(BinaryOp::Add, first.clone(), index.clone()));
                    this.copy_element([&at(to), &at(from)], [quote; 2])
                });
            }
        };
        self.part_from_compiled_c();
        copy(self, &kept, &place);
        self.choose_into(place.clone(), name)?;
        copy(self, &place, &kept);
        Ok(())
    }

    /// The elements of the array that lie before so many bytes from the address, and after them: the first, and how many.
    fn spared(&mut self, address: &Value, size: Expr) -> Lowered<Vec<(Expr, Expr)>> {
        let Some((array, index)) = pointer::element(pointer::uncast(&address.clone().scalar()?)) else {
            return Ok(Vec::new());
        };
        let Type::Array(element, length) = array.ty() else { return Ok(Vec::new()) };
        let wide = |number: u64| Expr::constant(number.into(), Type::U64);
        let (stride, index) = (self.module.types.layout.size_of(element).max(1), fold::cast(index, &Type::U64));
        let rounded = plus(fold::cast(size, &Type::U64), i128::from(stride) - 1);
        let end = fold::binary(BinaryOp::Add, index.clone(), fold::binary(BinaryOp::Div, rounded, wide(stride)));
        let at_most = |it: Expr| fold::select(compare(BinaryOp::Lt, &it, (*length).into()), it, wide(*length));
        let (index, end) = (self.freeze_scalar(at_most(index))?, self.freeze_scalar(at_most(end))?);
        let rest = fold::binary(BinaryOp::Sub, wide(*length), end.clone());
        // A loop of unknown length is hard on proofs, and a local with no initialiser seldom has anything to keep.
        let owner = array.local().and_then(|local| self.owners.get(&local));
        let is_blank = owner.is_some_and(|&it| !self.tree.variables[it].is_initialised);
        let is_kept = |(_, count): &(Expr, Expr)| count.as_const().map_or(!is_blank, |count| count > 0);
        Ok([(wide(0), index), (end, rest)].into_iter().filter(is_kept).collect())
    }

    fn choose_into(&mut self, into: Place, name: &Name) -> Lowered<()> {
        // A union's member is a view of its cells. One that covers them all stands for the union.
        let (layout, whole) = (&self.module.types.layout, pointer::address(into.clone()));
        let whole = pointer::target(pointer::uncast(&whole).clone());
        let into = if layout.size_of(whole.ty()) == layout.size_of(into.ty()) { whole } else { into };
        if !self.is_direct(&into) && !into.ty().is_scalar() {
            let cells = self.scalars(&into);
            let are_its_own = fold::all(cells.first().into_iter().chain(cells.last()).map(bytes::is_cell));
            self.graph.unsupported_if(fold::not(are_its_own), || format!("`{name}` on memory of another type"));
        }
        if self.module.types.holds(into.ty(), |ty| ty.is_pointer() || ty.is_sync()) {
            return Err(Unsupported::because(format!(
                "the pointers or mutexes that `{name}`, which has no body, may set"
            )));
        }
        if self.module.types.layout.cell_count(into.ty()) > 0 {
            self.graph.operate(Operation::Choose { into, choice: Choice::Outside(name.clone()) });
        }
        Ok(())
    }

    pub(super) fn outside_call(&mut self, routine: &Routine, request: &Request) -> Lowered<Value> {
        let (tree, &Request { name, site, .. }) = (self.tree, request);
        let arguments: Vec<_> = request.arguments.iter().filter(|(_, term)| term.text().is_none()).collect();
        let mut written = Vec::new();
        for (position, (value, term)) in arguments.iter().enumerate() {
            if routine.is_callback && self.is_only_shown(term) {
                self.module
                    .assume(format!("`{name}` does not change what it is passed, where that holds pointers or locks."));
                continue;
            }
            let length = arguments.get(position + 1).filter(|(_, next)| next.ty.is_integer());
            let place = self.written_by(name, value, term, length.is_some())?;
            let length = length.and_then(|(it, _)| Some(fold::cast(it.clone().scalar().ok()?, &Type::U64)));
            written.extend(place.map(|place| (self.with_later_rows(place, term, length.as_ref()), term)));
            if term.ty.element().is_some_and(|it| it.is_const) {
                self.show_to_outside(arguments[position], length);
            }
        }
        // A pointer's index may itself be overwritten.
        let addresses = Value::Cells(written.iter().map(|(place, _)| pointer::address(place.clone())).collect());
        for (address, (_, term)) in self.freeze(&addresses).cells()?.into_iter().zip(written) {
            let place = pointer::target(address);
            self.check_access(&place, &|| tree.quote(term));
            self.choose_into(place, name)?;
        }
        if !site.is_used && routine.is_pure {
            self.part_from_compiled_c();
        } else if !site.is_used {
            // The call is a step even so, for the trace.
            self.choose(Type::Bool, Choice::Outside(name.clone()));
        }
        self.forget_errno();
        if routine.never_returns {
            self.graph.leave(Exit::EndProcess);
        }
        self.any_result(name, site)
    }

    /// The matrix of which this is a row, if the length goes past the row, or is open and comes with `&matrix[0][0]`.
    fn with_later_rows(&self, row: Place, argument: &Term, length: Option<&Expr>) -> Place {
        let matrix = pointer::element(&row.clone().address()).filter(|_| matches!(row.ty(), Type::Array(..)));
        let Some((matrix, index)) = matrix else { return row };
        let unit = argument.ty.element().and_then(|it| self.module.types.size(it).ok()).unwrap_or(1).max(1);
        let goes_on = match length.and_then(Expr::as_const) {
            Some(length) => length > (self.module.types.layout.size_of(row.ty()) / unit).into(),
            None => index.is_false() && matches!(argument.uncast().kind, TermKind::AddressOf(_)),
        };
        if goes_on { self.with_later_rows(matrix, argument, length) } else { row }
    }

    /// Whether it points to a struct that any other content would wreck, as the library's own object is. A blank
    /// local is there to be filled in.
    fn is_only_shown(&mut self, argument: &Term) -> bool {
        if let TermKind::AddressOf(place) = &argument.uncast().kind
            && let Some(variable) = place.variable().map(|it| &self.tree.variables[it])
            && matches!(variable.storage, Storage::Automatic)
            && !variable.is_initialised
        {
            return false;
        }
        let types = &mut self.module.types;
        let pointee = argument.uncast().ty.element().map(|ty| types.lower(ty));
        pointee
            .is_some_and(|ty| matches!(ty, Type::Struct(_)) && types.holds(&ty, |it| it.is_pointer() || it.is_sync()))
    }

    /// What an outside function may overwrite through this argument.
    fn written_by(&mut self, name: &str, value: &Value, term: &Term, has_length: bool) -> Lowered<Option<Place>> {
        let tree = self.tree;
        let what = || format!("what `{name}`, which has no body, may do with {}", tree.quote(term));
        let (address, declared) = match (value, term.ty.element()) {
            // Registering a handler says no more than that it is one.
            _ if term.routine().is_some_and(|routine| tree.routines[routine].is_handler) => return Ok(None),
            (Value::Scalar(address), Some(declared)) if !address.is_false() => (pointer::uncast(address), declared),
            (Value::Cells(cells), _) if cells.iter().any(|cell| cell.ty().is_pointer() && !cell.is_false()) => {
                return Err(Unsupported::because(what()));
            }
            _ => return Ok(None),
        };
        let pointees = [declared, term.uncast().ty.element().unwrap_or(declared)];
        if pointees.iter().any(|pointee| tree.records.holds_callback(pointee)) {
            return Err(Unsupported::because(what()));
        }
        if declared.is_const {
            return Ok(None);
        }
        let is_buffer = has_length || matches!(declared.kind, Kind::Void) || self.module.types.size(declared) == Ok(1);
        let place = pointer::target(address.clone());
        Ok(match pointer::element(address) {
            Some((array, index)) => {
                let is_one = !is_buffer && (matches!(term.uncast().kind, TermKind::AddressOf(_)) || !index.is_false());
                Some(if is_one { place } else { array })
            }
            None if self.is_direct(&place) || !place.path.is_empty() => Some(place),
            None => {
                self.graph.unsupported_if(fold::unary(UnaryOp::IsAddress, address.clone()), what);
                None
            }
        }
        .filter(|place| !place.global().is_some_and(|global| self.module.statics.read_only.contains(&global))))
    }
}

/// The most bytes that a format can print, if it has only plain conversions of integers.
fn longest_output(format: &[u8]) -> Option<u64> {
    let longest = |rest: &[u8]| match rest {
        [b'd' | b'i' | b'u' | b'x' | b'c', ..] => Some(11),
        [b'l' | b'z', b'd' | b'u' | b'x', ..] => Some(20),
        _ => None,
    };
    let conversions: Option<u64> = format.split(|&byte| byte == b'%').skip(1).map(longest).sum();
    Some(format.len() as u64 + conversions?)
}
