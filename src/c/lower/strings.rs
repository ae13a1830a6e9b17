//! The string functions and `memcmp`, a byte at a time.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, plus},
    blocks::{first_element, nth},
    pointer,
    primitives::BYTE,
    request::{Argument, Request, number},
    value::{Value, shape},
};
use crate::{
    c::profile::Meaning,
    spec::{BinaryOp, Exit, Expr, Type, fold},
};

impl Lowering<'_, '_> {
    /// An argument as a pointer to bytes.
    pub(super) fn bytes_at(&mut self, (address, _): &Argument) -> Lowered<Expr> {
        let start = first_element(&self.freeze(address).scalar()?);
        let has_bytes = start.ty().element().is_some_and(|ty| ty.aliases(&BYTE));
        Ok(if has_bytes { start } else { fold::cast(start, &BYTE.pointer_to()) })
    }

    fn byte(&mut self, start: &Expr, index: &Expr, argument: &Argument) -> Lowered<Expr> {
        let tree = self.tree;
        Ok(fold::cast(self.load(&nth(start, index), true, &|| tree.quote(argument.1))?.scalar()?, &BYTE))
    }

    fn length(&mut self, start: &Expr, limit: Option<&Expr>, string: &Argument) -> Expr {
        self.count_up(limit, |this, index, done| {
            let is_end = compare(BinaryOp::Eq, &this.byte(start, index, string)?, 0);
            this.graph.leave_if(is_end, Exit::Goto(done));
            Ok(())
        })
    }

    /// One more argument than the plain function has is the limit of its `n` form.
    pub(super) fn string_call(&mut self, request: &Request) -> Lowered<Expr> {
        let (does, first) = (request.entry.does, request.object()?);
        if matches!(does, Meaning::Strchr | Meaning::Strrchr | Meaning::Memchr) {
            return self.search(request);
        }
        let strings = if matches!(does, Meaning::Strlen | Meaning::Strdup) { 1 } else { 2 };
        let limit = request.arguments.get(strings).map(|(limit, _)| self.freeze(limit).scalar()).transpose()?;
        let (limit, second) = (limit.as_ref(), request.at((strings as u8).try_into().ok())?);
        let (a, b) = (self.bytes_at(first)?, self.bytes_at(second)?);

        match does {
            Meaning::Strlen => Ok(self.length(&a, limit, first)),
            Meaning::Strdup => {
                let (length, element) = (self.length(&a, limit, first), nth(&a, &number(0)).ty().clone());
                let size = plus(length.clone(), 1);
                self.allocated(request.name, request.entry, true, &element, |this, block| {
                    this.make_block(block, &element, size.clone(), false)?;
                    this.copy_text([&block.read(), &a], &length, &size, [first; 2]);
                    Ok(())
                })
            }
            Meaning::Strspn | Meaning::Strcspn => Ok(self.span([&a, &b], does == Meaning::Strspn, [first, second])),
            Meaning::Strpbrk => {
                let index = self.span([&a, &b], false, [first, second]);
                let is_found = compare(BinaryOp::Ne, &self.byte(&a, &index, first)?, 0);
                Ok(fold::select(is_found, pointer::address(nth(&a, &index)), Expr::constant(0, a.ty().clone())))
            }
            Meaning::Strstr => Ok(self.find([&a, &b], [first, second])),
            Meaning::Strcpy | Meaning::Strcat => {
                let appends = does == Meaning::Strcat;
                let to = if appends { pointer::offset(a.clone(), self.length(&a, None, first)) } else { a.clone() };
                let length = self.length(&b, limit, second);
                let size = limit.filter(|_| !appends).cloned().unwrap_or(plus(length.clone(), 1));
                let (tree, copied) = (self.tree, if limit.is_some() { &length } else { &size });
                self.forbid_overlap([&to, &b], copied, [&|| tree.quote(first.1), &|| tree.quote(second.1)]);
                self.copy_text([&to, &b], &length, &size, [first, second]);
                Ok(a)
            }
            _ => self.difference(request, [&a, &b], limit, [first, second]),
        }
    }

    /// Stores `size` bytes: the text, and then zeroes.
    fn copy_text(&mut self, [to, from]: [&Expr; 2], length: &Expr, size: &Expr, arguments: [&Argument; 2]) {
        let tree = self.tree;
        self.count_up(Some(size), |this, index, _| {
            let is_inside = fold::binary(BinaryOp::Lt, index.clone(), length.clone());
            let byte = this.pick(is_inside, BYTE, |this, is_inside| {
                if is_inside { this.byte(from, index, arguments[1]) } else { Ok(number(0)) }
            })?;
            this.store(&nth(to, index), Value::Scalar(byte), &|| tree.quote(arguments[0].1))
        });
    }

    /// How many bytes at the start of the text are in the set, or else are not.
    fn span(&mut self, [text, set]: [&Expr; 2], is_inside: bool, arguments: [&Argument; 2]) -> Expr {
        self.count_up(None, |this, index, done| {
            let byte = this.byte(text, index, arguments[0])?;
            this.graph.leave_if(compare(BinaryOp::Eq, &byte, 0), Exit::Goto(done));
            this.count_up(None, |this, index, next| {
                let member = this.byte(set, index, arguments[1])?;
                let (if_found, if_not) = if is_inside { (next, done) } else { (done, next) };
                this.graph.leave_if(compare(BinaryOp::Eq, &member, 0), Exit::Goto(if_not));
                this.graph.leave_if(fold::binary(BinaryOp::Eq, member, byte), Exit::Goto(if_found));
                Ok(())
            });
            Ok(())
        })
    }

    /// `strstr`.
    fn find(&mut self, [text, wanted]: [&Expr; 2], arguments: [&Argument; 2]) -> Expr {
        let found = self.temporary(text.ty().clone());
        self.graph.store([(found.clone(), number(0))]);
        self.count_up(None, |this, start, done| {
            let here = pointer::address(nth(text, start));
            this.count_up(None, |this, index, next| {
                let expected = this.byte(wanted, index, arguments[1])?;
                let is_whole = compare(BinaryOp::Eq, &expected, 0);
                this.graph.store_and_leave_if(is_whole, vec![(found.clone(), here)], Exit::Goto(done));
                let byte = this.byte(text, &fold::binary(BinaryOp::Add, start.clone(), index.clone()), arguments[0])?;
                this.graph.leave_if(compare(BinaryOp::Eq, &byte, 0), Exit::Goto(done));
                this.graph.leave_if(fold::binary(BinaryOp::Ne, byte, expected), Exit::Goto(next));
                Ok(())
            });
            Ok(())
        });
        found.read()
    }

    /// `strchr`, `strrchr`, or `memchr`, which has a limit and does not stop at a zero.
    fn search(&mut self, request: &Request) -> Lowered<Expr> {
        let [text, wanted, limit @ ..] = request.arguments.as_slice() else {
            return Err(Unsupported::because(format!("`{}` with these arguments", request.name)));
        };
        let (start, wanted) = (self.bytes_at(text)?, fold::cast(self.freeze(&wanted.0).scalar()?, &BYTE));
        let (limit, found) =
            (limit.first().map(|(it, _)| self.freeze(it).scalar()).transpose()?, self.temporary(start.ty().clone()));
        self.graph.store([(found.clone(), number(0))]);
        self.count_up(limit.as_ref(), |this, index, done| {
            let (byte, here) = (this.byte(&start, index, text)?, pointer::address(nth(&start, index)));
            let is_wanted = fold::binary(BinaryOp::Eq, byte.clone(), wanted);
            if request.entry.does == Meaning::Strrchr {
                this.graph.store([(found.clone(), fold::select(is_wanted, here, found.read()))]);
            } else {
                this.graph.store_and_leave_if(is_wanted, vec![(found.clone(), here)], Exit::Goto(done));
            }
            this.graph
                .leave_if(fold::and(Expr::bool(limit.is_none()), compare(BinaryOp::Eq, &byte, 0)), Exit::Goto(done));
            Ok(())
        });
        Ok(found.read())
    }

    /// Of the first bytes that differ. `memcmp` also takes wider integers, and structs of them that have no padding.
    fn difference(
        &mut self,
        request: &Request,
        bytes: [&Expr; 2],
        limit: Option<&Expr>,
        arguments: [&Argument; 2],
    ) -> Lowered<Expr> {
        let (tree, is_string, result) = (self.tree, request.entry.does == Meaning::Strcmp, self.temporary(Type::I32));
        let (starts, stride) = if is_string { (bytes.map(Expr::clone), 1) } else { self.typed(bytes)? };
        let (count, is_ragged) = limit.map(|limit| self.elements(limit.clone(), stride)).transpose()?.unzip();
        let (layout, element) = (&self.module.types.layout, shape(starts[0].ty().element().cloned().unwrap_or(BYTE)));
        let row: Vec<_> =
            layout.cells(element.ty()).iter().map(|cell| cell.offset).zip(self.scalars(&element)).collect();
        if stride > 1 && self.packed_size(&row) != Some(stride) {
            return Err(Unsupported::because("`memcmp` of other than integers"));
        }
        self.graph.unsupported_if(is_ragged.unwrap_or(Expr::bool(false)), || "`memcmp` of a part of a value".into());
        // `memcmp` may read all of both sides, wherever they first differ.
        if let Some(count) = count.as_ref().filter(|_| !is_string) {
            self.only_if(compare(BinaryOp::Ne, count, 0), |this| {
                for (start, (_, term)) in starts.iter().zip(arguments) {
                    this.check_bounds(&nth(start, &plus(count.clone(), -1)), &|| tree.quote(term));
                }
                Ok(())
            });
        }
        self.graph.store([(result.clone(), number(0))]);
        self.count_up(count.as_ref(), |this, index, done| {
            let [left, right] = starts.each_ref().map(|start| this.scalars(&nth(start, index)));
            for (a, b) in left.iter().zip(&right) {
                let mut read = |cell, side: usize| this.load(cell, true, &|| tree.quote(arguments[side].1))?.scalar();
                let pair = [read(a, 0)?, read(b, 1)?];
                for shift in (0..i32::from(a.ty().representation().bits)).step_by(8) {
                    let [x, y] = pair.clone().map(|it| {
                        let bits =
                            if *it.ty() == Type::Bool { it } else { fold::binary(BinaryOp::Shr, it, number(shift)) };
                        fold::cast(fold::cast(bits, &BYTE), &Type::I32)
                    });
                    let stores = vec![(result.clone(), fold::binary(BinaryOp::Sub, x.clone(), y.clone()))];
                    this.graph.store_and_leave_if(fold::binary(BinaryOp::Ne, x, y), stores, Exit::Goto(done));
                }
                this.graph
                    .leave_if(fold::and(Expr::bool(is_string), compare(BinaryOp::Eq, &pair[0], 0)), Exit::Goto(done));
            }
            Ok(())
        });
        Ok(result.read())
    }
}
