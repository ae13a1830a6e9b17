//! The strings and buffers that input and output use. What they hold has no effect, but they must be there.

use super::{
    Lowered, Lowering,
    arithmetic::{compare, plus},
    blocks::first_element,
    pointer,
    primitives::BYTE,
    request::{Argument, Request},
    value::Value,
};
use crate::{
    c::profile::Meaning,
    spec::{BinaryOp, Expr, Type, UnaryOp, fold},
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

    /// With no size it is a string. Only the first byte is read: one that came from outside may have any others.
    fn check_buffer(&mut self, (value, term): &Argument, size: Option<&Expr>, is_read: bool) {
        let (tree, Value::Scalar(address)) = (self.tree, value) else { return };
        if !address.ty().is_pointer() || address.as_const().is_some() {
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
                this.load(&first, size.is_none(), &quote)?;
            }
            Ok(())
        });
    }
}

/// Of each argument that the format takes, whether it is a string. One with a precision need have no bytes.
fn are_strings(format: &[u8]) -> Vec<bool> {
    let (mut strings, mut rest) = (Vec::new(), format);
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        rest = &rest[start + 1..];
        let (options, tail) =
            rest.split_at(rest.iter().take_while(|it| b"-+ #'0123456789.*hlLjzt".contains(it)).count());
        strings.extend(options.iter().filter(|&&it| it == b'*').map(|_| false));
        match tail.first() {
            None | Some(b'$') => break,
            Some(b'%' | b'm') => {}
            Some(&kind) => strings.push(kind == b's' && !options.contains(&b'.')),
        }
        rest = &tail[1..];
    }
    strings
}
