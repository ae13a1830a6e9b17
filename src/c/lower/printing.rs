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
    spec::{BinaryOp, Exit, Expr, Type, UnaryOp, fold},
};

impl Lowering<'_, '_> {
    pub(super) fn check_buffers(&mut self, request: &Request) -> Lowered<()> {
        let entry = request.entry;
        let factors = [entry.size, entry.limit].into_iter().filter_map(|it| request.scalar(it).ok());
        let size = factors.map(|it| fold::cast(it, &Type::U64)).reduce(|a, b| fold::binary(BinaryOp::Mul, a, b));
        if entry.does == Meaning::Receive {
            self.check_buffer(request.at(entry.result)?, size.as_ref(), false);
        } else if let Ok(item) = request.at(entry.item) {
            self.check_buffer(item, size.as_ref().filter(|_| entry.does != Meaning::Format), true);
        }
        let mut rest = request.arguments.iter().skip(entry.format.map_or(usize::MAX, |it| usize::from(it.get()) - 1));
        if let Some(format) = rest.next() {
            let strings = rest.zip(format.1.text().map(are_strings).unwrap_or_default()).filter(|(_, it)| *it);
            strings.map(|(it, _)| it).chain([format]).for_each(|it| self.check_buffer(it, None, true));
        }
        Ok(())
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
            self.check_buffer(argument, Some(&Expr::constant(size, Type::U64)), false);
        }
        Ok(())
    }

    /// With no size it is a string.
    fn check_buffer(&mut self, (value, term): &Argument, size: Option<&Expr>, is_read: bool) {
        let (tree, Value::Scalar(address)) = (self.tree, value) else { return };
        if !address.ty().is_pointer() || address.as_const().is_some() || (term.text().is_some() && size.is_none()) {
            return;
        }
        let (start, quote) = (first_element(pointer::uncast(address)), || tree.quote(term));
        let (first, has_bytes) =
            (pointer::target(start.clone()), start.ty().element().is_some_and(|it| it.aliases(&BYTE)));
        let is_own =
            if self.is_direct(&first) { Expr::bool(true) } else { fold::unary(UnaryOp::IsAddress, start.clone()) };
        let is_used = fold::and(is_own, size.map_or(Expr::bool(true), |size| compare(BinaryOp::Ne, size, 0)));
        self.only_if(is_used, |this| {
            this.check_bounds(&first, &quote);
            if let Some(size) = size.filter(|_| has_bytes) {
                this.check_bounds(&pointer::target(pointer::offset(start.clone(), plus(size.clone(), -1))), &quote);
            }
            if has_bytes && is_read {
                if first.is_shared() {
                    this.part_from_compiled_c();
                }
                this.read_bytes(&start, size, &quote);
            }
            Ok(())
        });
    }

    /// An outside function may seem to leave a string with no end, though no real one would.
    fn read_bytes(&mut self, start: &Expr, size: Option<&Expr>, quote: Quote) {
        self.count_up(size, |this, index, done| {
            let byte = nth(start, index);
            if size.is_some() {
                return this.load(&byte, false, quote).map(drop);
            }
            let is_inside = match &pointer::element(&pointer::address(byte.clone())) {
                Some((array, index)) if let Type::Array(_, length) = array.ty() => fold::not(outside(index, *length)),
                _ => fold::unary(UnaryOp::IsValid, pointer::address(byte.clone())),
            };
            let is_freed = fold::not(fold::unary(UnaryOp::IsValid, start.clone()));
            let runs_over = fold::and(fold::not(is_inside), fold::not(is_freed));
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

/// Of each argument that `printf` takes, whether it is a string. One with a precision need have no bytes.
fn are_strings(format: &[u8]) -> Vec<bool> {
    let arguments = |(options, kind): (&[u8], u8)| {
        let widths = options.iter().filter(|&&it| it == b'*').map(|_| false);
        widths.chain([kind == b's' && !options.contains(&b'.')]).collect::<Vec<_>>()
    };
    conversions(format).into_iter().flat_map(arguments).collect()
}
