//! The strings and buffers that input and output use. What they hold has no effect, but they must be there.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, outside, plus},
    blocks::{first_element, nth},
    bytes,
    memory::Quote,
    pointer,
    primitives::BYTE,
    request::{Argument, Request},
    value::Value,
};
use crate::{
    c::{profile::Meaning, tree::Term},
    spec::{BinaryOp, BuiltIn, Exit, Expr, Place, Type, UnaryOp, fold},
};

const UNREAD: &str = "A string that is printed by a format that bimap cannot see has a terminator, and no other thread writes it meanwhile.";
const NOT_NULL: &str = "No string or buffer that is given to the C library is NULL.";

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

    fn is_used(self) -> Expr {
        self.most().map_or(Expr::bool(true), |size| compare(BinaryOp::Ne, size, 0))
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
        let is_input = entry.does == Meaning::Receive;
        if let Ok(buffer) = request.at(if is_input { entry.result } else { entry.item }) {
            let size = size.as_ref().filter(|_| entry.does != Meaning::Format);
            let extent = size.map_or(Extent::String(None), Extent::Bytes);
            if !entry.allows_null {
                self.check_not_null(buffer, extent);
            }
            self.check_buffer(buffer, extent, !is_input);
        }
        let Ok(format) = request.at(entry.format) else { return Ok(()) };
        let forwarded = || self.module.text_at(&format.0.clone().scalar().ok()?);
        let mut text = format.1.text().or_else(forwarded).map(<[u8]>::to_vec);
        match &text {
            None => self.check_buffer(format, Extent::String(None), true),
            Some(text) if conversions(text).iter().any(|(_, kind)| *kind == b'n') => {
                return Err(Unsupported::because("`%n` in a format"));
            }
            Some(_) => {}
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
            if let Some(string) = printed.get(position) {
                self.check_not_null(string, Extent::String(most.as_ref()));
                self.check_not_output(request, string);
                self.check_buffer(string, Extent::String(most.as_ref()), true);
            }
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

    /// A function with no body may read what a `const` pointer points to.
    pub(super) fn show_to_outside(&mut self, (value, term): &Argument, length: Option<Expr>) {
        let (tree, Value::Scalar(address)) = (self.tree, value) else { return };
        let start = first_element(address);
        if address.as_const().is_none() && self.may_change(&pointer::target(start.clone())) {
            let is_used = length.as_ref().map_or(Expr::bool(true), |it| compare(BinaryOp::Ne, it, 0));
            let message = || format!("{} dangles when it is passed to a function with no body", tree.quote(term));
            self.graph.fail_if(fold::and(is_used, self.dangles(&start)), BuiltIn::Memory, message);
            self.read_elements(start, term, length);
        }
    }

    fn may_change(&self, place: &Place) -> bool {
        place.is_shared() && !place.global().is_some_and(|it| self.module.statics.read_only.contains(&it))
    }

    /// Reads `length` of what the term points to, or else a string or one element, so that they may race. It stops at
    /// the object's end.
    fn read_elements(&mut self, start: Expr, term: &Term, length: Option<Expr>) {
        let (tree, first) = (self.tree, pointer::target(start.clone()));
        let quote = || tree.quote(term);
        // The reader may take the lock that guards the rest.
        let has_lock = self.module.types.holds(first.ty(), Type::is_sync);
        if has_lock || !self.may_change(&first) || !self.facts.may_be_concurrent(self.module.is_library) {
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
        if count.as_ref().map_or(is_string, |count| count.as_const() != Some(1)) {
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

    /// As in `snprintf(text, size, "%s...", text)`.
    fn check_not_output(&mut self, request: &Request, (string, term): &Argument) {
        let (tree, Value::Scalar(string), Ok(output)) = (self.tree, string, request.scalar(request.entry.result))
        else {
            return;
        };
        let is_output = string.as_const().is_none() && pointer::uncast(string) == pointer::uncast(&output);
        let message = || format!("`{}` prints {} into itself", request.name, tree.quote(term));
        self.graph.fail_if(Expr::bool(is_output), BuiltIn::Memory, message);
    }

    /// A pointer from outside may seem to be NULL though no real one would, as that of `strerror` does.
    fn check_not_null(&mut self, (value, term): &Argument, extent: Extent) {
        let (tree, Value::Scalar(address)) = (self.tree, value) else { return };
        let is_null = fold::all([
            Expr::bool(address.ty().is_pointer()),
            fold::not(self.truth(address.clone())),
            extent.is_used(),
        ]);
        if self.facts.has_foreign_pointers && is_null.as_const().is_none() {
            self.module.assume(NOT_NULL.into());
        } else {
            self.graph.fail_if(is_null, BuiltIn::Memory, || format!("{} is null", tree.quote(term)));
        }
    }

    fn check_buffer(&mut self, (value, term): &Argument, extent: Extent, is_read: bool) {
        let tree = self.tree;
        let quote: Quote = &|| tree.quote(term);
        if let (Some(text), Extent::Bytes(size)) = (term.text(), extent) {
            let message = || format!("more bytes are read than {} has", quote());
            return self.graph.fail_if(outside(size, text.len() as u64 + 2), BuiltIn::Memory, message);
        }
        let Value::Scalar(address) = value else { return };
        let is_literal = matches!(extent, Extent::String(_)) && self.module.text_at(address).is_some();
        if !address.ty().is_pointer() || address.as_const().is_some() || is_literal {
            return;
        }
        let start = first_element(address);
        let (first, has_bytes) =
            (pointer::target(start.clone()), start.ty().element().is_some_and(|it| it.aliases(&BYTE)));
        let is_own =
            if self.is_direct(&first) { Expr::bool(true) } else { fold::unary(UnaryOp::IsAddress, start.clone()) };
        self.only_if(fold::and(is_own, extent.is_used()), |this| {
            this.check_bounds(&first, quote);
            if let Extent::Bytes(size) = extent {
                this.check_room(pointer::uncast(address), size, quote);
            }
            match extent {
                _ if !is_read => {}
                _ if has_bytes => {
                    if first.is_shared() {
                        this.part_from_compiled_c();
                    }
                    this.read_bytes(&start, extent, quote);
                }
                Extent::Bytes(size) => this.read_elements(start.clone(), term, Some(size.clone())),
                Extent::String(_) => {}
            }
            Ok(())
        });
    }

    /// Checks the last of so many bytes, which are more than none. The first element has been checked.
    fn check_room(&mut self, address: &Expr, size: &Expr, quote: Quote) {
        let (first, last) = (pointer::target(address.clone()), plus(size.clone(), -1));
        let stride = self.module.types.layout.size_of(first.ty());
        if last.as_const().is_some_and(|last| last < stride.into()) {
            return;
        }
        if pointer::element(address).is_some() && stride > 0 {
            let index = fold::binary(BinaryOp::Div, last, Expr::constant(stride.into(), Type::U64));
            self.check_bounds(&pointer::target(pointer::offset(address.clone(), index)), quote);
        } else if self.is_direct(&first) {
            self.graph.fail_if(outside(&last, stride), BuiltIn::Memory, || format!("{} has too few bytes", quote()));
        } else {
            self.check_bounds(&Place::deref(bytes::moved(address, last)), quote);
        }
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
