//! The strings and buffers that input and output use. What they hold has no effect, but they must be there.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, outside, plus},
    blocks::{first_element, nth},
    memory::Quote,
    pointer,
    primitives::BYTE,
    request::{Argument, Request},
    value::Value,
};
use crate::{
    c::profile::Meaning,
    spec::{BinaryOp, BuiltIn, Exit, Expr, Place, Type, UnaryOp, fold},
};

const UNREAD: &str = "A string that is printed by a format that bimap cannot see has a terminator, and no other thread writes it meanwhile.";

/// How much of a buffer is used.
#[derive(Clone, Copy)]
enum Extent<'e> {
    Bytes(&'e Expr),
    /// Up to its terminator, or to so many bytes.
    String(Option<&'e Expr>),
}

impl<'e> Extent<'e> {
    fn most(self) -> Option<&'e Expr> {
        match self {
            Self::Bytes(size) => Some(size),
            Self::String(most) => most,
        }
    }
}

enum Precision {
    None,
    Written(u32),
    /// As the argument before.
    Passed,
}

impl Lowering<'_, '_> {
    pub(super) fn check_buffers(&mut self, request: &Request) -> Lowered<()> {
        let entry = request.entry;
        let factors = [entry.size, entry.limit].into_iter().filter_map(|it| request.scalar(it).ok());
        let size = factors.map(|it| fold::cast(it, &Type::U64)).reduce(|a, b| fold::binary(BinaryOp::Mul, a, b));
        if entry.does == Meaning::Receive {
            self.check_buffer(
                request.at(entry.result)?,
                size.as_ref().map_or(Extent::String(None), Extent::Bytes),
                false,
            );
        } else if let Ok(item) = request.at(entry.item) {
            let size = size.as_ref().filter(|_| entry.does != Meaning::Format);
            self.check_buffer(item, size.map_or(Extent::String(None), Extent::Bytes), true);
        }
        let Ok(format) = request.at(entry.format) else { return Ok(()) };
        let forwarded = || self.module.text_at(&format.0.clone().scalar().ok()?);
        let mut text = format.1.text().or_else(forwarded).map(<[u8]>::to_vec);
        if text.is_none() {
            self.check_buffer(format, Extent::String(None), true);
        }
        let mut printed = request.arguments[entry.format.map_or(0, |it| it.get().into())..].to_vec();
        if let Some(&(_, list)) = printed.first().filter(|_| entry.takes_list) {
            let calls: Vec<_> = self.frames.iter().filter_map(|frame| frame.rest.as_ref()).collect();
            printed = calls.iter().flat_map(|rest| &rest.values).map(|value| (value.clone(), list)).collect();
            text = text.filter(|_| calls.len() == 1 && !self.facts.takes_arguments);
        }
        let Some(strings) = text.and_then(|text| strings_in(&text)) else {
            printed.iter().for_each(|(value, _)| self.check_unread(value));
            return Ok(());
        };
        for (position, precision) in strings {
            let most = match precision {
                Precision::None => None,
                Precision::Written(most) => Some(Expr::constant(most.into(), Type::U64)),
                Precision::Passed => printed.get(position - 1).and_then(|(it, _)| it.clone().scalar().ok()),
            };
            let most = most.map(|it| fold::cast(it, &Type::U64));
            printed.get(position).into_iter().for_each(|it| self.check_buffer(it, Extent::String(most.as_ref()), true));
        }
        Ok(())
    }

    /// What may be printed as a string, by a format that is not known.
    pub(super) fn check_unread(&mut self, value: &Value) {
        let Value::Scalar(address) = value else { return };
        let is_text = address.ty().is_pointer() && address.ty().element().is_some_and(|it| it.aliases(&BYTE));
        if is_text && address.as_const().is_none() && self.module.text_at(address).is_none() {
            self.module.assume(UNREAD.into());
            self.graph.unsupported_if(self.dangles(address), || "whether this dangling pointer is printed".into());
        }
    }

    /// Whether it points neither into a live object nor just past one, though it once did.
    fn dangles(&self, address: &Expr) -> Expr {
        if self.is_direct(&pointer::target(pointer::uncast(address).clone())) {
            return Expr::bool(false);
        }
        let byte = fold::cast(address.clone(), &BYTE.pointer_to());
        let before = fold::binary(BinaryOp::Add, byte.clone(), Expr::constant(-1, Type::I64));
        let [is_in, is_past] = [byte, before].map(|it| fold::unary(UnaryOp::IsValid, it));
        fold::and(fold::unary(UnaryOp::IsAddress, address.clone()), fold::not(fold::or(is_in, is_past)))
    }

    /// A function with no body may read what a `const` pointer points to: `length` elements, or else a string or one
    /// element. What it would do past the object's end is not known, so that is no fault.
    pub(super) fn show_to_outside(&mut self, (value, term): &Argument, length: Option<Expr>) {
        let (tree, Value::Scalar(address)) = (self.tree, value) else { return };
        let start = first_element(address);
        let (first, quote) = (pointer::target(start.clone()), || tree.quote(term));
        let is_constant = first.global().is_some_and(|it| self.module.statics.read_only.contains(&it));
        if address.as_const().is_some() || !first.is_shared() || is_constant {
            return;
        }
        let is_used = length.as_ref().map_or(Expr::bool(true), |it| compare(BinaryOp::Ne, it, 0));
        let message = || format!("{} dangles when it is passed to a function with no body", quote());
        self.graph.fail_if(fold::and(is_used, self.dangles(&start)), BuiltIn::Memory, message);
        // It may take the lock that guards the rest.
        if !self.facts.may_be_concurrent(self.module.is_library) || self.module.types.holds(first.ty(), Type::is_sync) {
            return;
        }
        let (is_void, is_string) = (*first.ty() == Type::Void, length.is_none() && first.ty().aliases(&BYTE));
        let start = if is_void { fold::cast(start, &BYTE.pointer_to()) } else { start };
        let is_in_bytes = term.ty.element().is_some_and(|it| it.is_void() || self.module.types.size(it) == Ok(1));
        let stride = if is_in_bytes { self.module.types.layout.size_of(first.ty()).max(1) } else { 1 };
        let count = length.map(|it| fold::binary(BinaryOp::Div, it, Expr::constant(stride.into(), Type::U64)));
        let read = |this: &mut Self, index: &Expr, done| {
            let element = nth(&start, index);
            this.graph.leave_if(fold::not(is_inside(&element)), Exit::Goto(done));
            for cell in this.scalars(&element) {
                this.graph.leave_if(fold::not(fold::unary(UnaryOp::IsCell, cell.address())), Exit::Goto(done));
                let value = this.load(&cell, false, &quote)?.scalar()?;
                this.graph
                    .leave_if(fold::and(Expr::bool(is_string), compare(BinaryOp::Eq, &value, 0)), Exit::Goto(done));
            }
            Ok(())
        };
        self.part_from_compiled_c();
        if count.is_some() || is_string {
            self.count_up(count.as_ref(), read);
        } else {
            let done = self.graph.new_step();
            let outcome = read(self, &Expr::constant(0, Type::U64), done);
            self.graph.settle(outcome);
            self.graph.enter(done);
        }
    }

    /// What `scanf` stores must fit, however long the input.
    pub(super) fn check_scanned(&mut self, request: &Request) -> Lowered<()> {
        let Some(position) = request.entry.format else { return Ok(()) };
        let unbounded = || Unsupported::because(format!("`{}` of text with no stated width", request.name));
        let format = request.at(Some(position))?.1.text().ok_or_else(unbounded)?;
        let stored = conversions(format).into_iter().filter(|(options, _)| !options.contains(&b'*'));
        for ((options, kind), argument) in stored.zip(request.arguments.iter().skip(position.get().into())) {
            let width = str::from_utf8(options).ok().and_then(|it| it.parse::<u32>().ok()).map(i128::from);
            let size = match kind {
                b's' | b'[' => width.ok_or_else(unbounded)? + 1,
                b'c' => width.unwrap_or(1),
                _ => continue,
            };
            self.check_buffer(argument, Extent::Bytes(&Expr::constant(size, Type::U64)), false);
        }
        Ok(())
    }

    fn check_buffer(&mut self, (value, term): &Argument, extent: Extent, is_read: bool) {
        let (tree, Value::Scalar(address)) = (self.tree, value) else { return };
        let is_literal = matches!(extent, Extent::String(_)) && self.module.text_at(address).is_some();
        if !address.ty().is_pointer() || address.as_const().is_some() || is_literal {
            return;
        }
        let (start, quote) = (first_element(pointer::uncast(address)), || tree.quote(term));
        let (first, has_bytes) =
            (pointer::target(start.clone()), start.ty().element().is_some_and(|it| it.aliases(&BYTE)));
        let is_own =
            if self.is_direct(&first) { Expr::bool(true) } else { fold::unary(UnaryOp::IsAddress, start.clone()) };
        let is_used = fold::and(is_own, extent.most().map_or(Expr::bool(true), |size| compare(BinaryOp::Ne, size, 0)));
        self.only_if(is_used, |this| {
            this.check_bounds(&first, &quote);
            if let (Extent::Bytes(size), true) = (extent, has_bytes) {
                this.check_bounds(&pointer::target(pointer::offset(start.clone(), plus(size.clone(), -1))), &quote);
            }
            if has_bytes && is_read {
                if first.is_shared() {
                    this.part_from_compiled_c();
                }
                this.read_bytes(&start, extent, &quote);
            }
            Ok(())
        });
    }

    /// An outside function may seem to leave a string with no end, though no real one would.
    fn read_bytes(&mut self, start: &Expr, extent: Extent, quote: Quote) {
        self.count_up(extent.most(), |this, index, done| {
            let byte = nth(start, index);
            if matches!(extent, Extent::Bytes(_)) {
                return this.load(&byte, false, quote).map(drop);
            }
            let is_freed = fold::not(fold::unary(UnaryOp::IsValid, start.clone()));
            let runs_over = fold::and(fold::not(is_inside(&byte)), fold::not(is_freed));
            if this.facts.has_outside_text {
                this.module.assume("Each string that is printed has a terminator.".into());
                this.graph.leave_if(runs_over, Exit::Discard);
            }
            let is_end = compare(BinaryOp::Eq, &this.load(&byte, true, quote)?.scalar()?, 0);
            this.graph.leave_if(is_end, Exit::Goto(done));
            Ok(())
        });
    }
}

/// Whether the element is within its array, or else within a live object.
fn is_inside(element: &Place) -> Expr {
    match &pointer::element(&pointer::address(element.clone())) {
        Some((array, index)) if let Type::Array(_, length) = array.ty() => fold::not(outside(index, *length)),
        _ => fold::unary(UnaryOp::IsValid, pointer::address(element.clone())),
    }
}

/// Each conversion in a format: what stands between its `%` and its letter, and the letter.
fn conversions(format: &[u8]) -> Vec<(&[u8], u8)> {
    let (mut found, mut rest) = (Vec::new(), format);
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        rest = &rest[start + 1..];
        let (options, tail) =
            rest.split_at(rest.iter().take_while(|it| b"-+ #'0123456789.*hlLjzt".contains(it)).count());
        match tail.first() {
            None | Some(b'$') => break,
            Some(b'%' | b'm') => {}
            Some(&kind) => found.push((options, kind)),
        }
        rest = &tail[1..];
    }
    found
}

/// The position of each string among the arguments that `printf` takes. `None` if the format numbers them.
fn strings_in(format: &[u8]) -> Option<Vec<(usize, Precision)>> {
    let is_numbered = |rest: &[u8]| rest.iter().find(|it| !it.is_ascii_digit()) == Some(&b'$');
    if format.split(|&it| it == b'%').skip(1).any(is_numbered) {
        return None;
    }
    let (mut strings, mut position) = (Vec::new(), 0);
    for (options, kind) in conversions(format) {
        position += options.iter().filter(|&&it| it == b'*').count();
        let precision = match options.split(|&it| it == b'.').nth(1) {
            None => Precision::None,
            Some([b'*', ..]) => Precision::Passed,
            Some(digits) => Precision::Written(str::from_utf8(digits).ok().and_then(|it| it.parse().ok()).unwrap_or(0)),
        };
        strings.extend((kind == b's').then_some((position, precision)));
        position += 1;
    }
    Some(strings)
}
