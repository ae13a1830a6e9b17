//! `memset`, `memcpy` and the string functions, on whole typed elements.
//!
//! A constant number of them is unrolled, and any other is a loop.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, plus},
    memory::Quote,
    pointer,
    primitives::BYTE,
    request::{Argument, Request, number},
    value::Value,
};
use crate::{
    c::profile::Meaning,
    spec::{BinaryOp, Exit, Expr, ExprKind, Layout, Place, StepId, Type, UnaryOp, fold},
};

const RAGGED: &str = "`memset` or `memcpy` of other than whole elements";

/// The address of the first element there that is not itself an array.
fn first_element(address: &Expr) -> Expr {
    let mut start = pointer::uncast(address).clone();
    while let Some(Type::Array(..)) = start.ty().element() {
        start = pointer::target(start).index(Expr::constant(0, Type::I32)).address();
    }
    start
}

/// `start[index]`, which may run on from one row of a matrix into the next.
pub fn nth(start: &Expr, index: &Expr) -> Place {
    let is_row = pointer::element(start).is_some_and(|(row, _)| pointer::element(&row.address()).is_some());
    pointer::target(match is_row {
        true => fold::binary(BinaryOp::Add, start.clone(), fold::cast(index.clone(), &Type::I64)),
        false => pointer::offset(start.clone(), index.clone()),
    })
}

impl Lowering<'_, '_> {
    /// Lowers a loop over 0, 1, 2 and so on, which ends at `limit`, or where `round` goes to the step that it is
    /// given. Gives the index that it ended at.
    pub(super) fn count_up(
        &mut self,
        limit: Option<&Expr>,
        round: impl FnOnce(&mut Self, &Expr, StepId) -> Lowered<()>,
    ) -> Expr {
        let (index, [head, done]) = (self.temporary(Type::U64), [(); 2].map(|()| self.graph.new_step()));
        self.graph.store([(index.clone(), Expr::constant(0, Type::U64))]);
        self.graph.enter(head);
        if let Some(limit) = limit {
            self.graph.leave_if(
                fold::binary(BinaryOp::Ge, index.read(), fold::cast(limit.clone(), &Type::U64)),
                Exit::Goto(done),
            );
        }
        let outcome = round(self, &index.read(), done);
        self.graph.settle(outcome);
        self.graph.store([(index.clone(), plus(index.read(), 1))]);
        self.graph.leave(Exit::Goto(head));
        self.graph.resume(done);
        index.read()
    }

    /// The pointers, as pointers to the one type of element that they show. That is a byte if they show none.
    fn typed<const N: usize>(&mut self, addresses: [&Expr; N]) -> Lowered<([Expr; N], u64)> {
        let starts = addresses.map(first_element);
        let mut shown = starts.iter().filter_map(|start| start.ty().element()).filter(|ty| **ty != Type::Void);
        let element = shown.next().cloned().unwrap_or(BYTE);
        let layout = &self.module.types.layout;
        if shown.any(|other| !other.aliases(&element)) || layout.cell_count(&element) == 0 {
            return Err(Unsupported::because("a copy between objects of different types"));
        }
        let (stride, untyped) = (layout.size_of(&element), element.pointer_to());
        let has_type = |start: &Expr| start.ty().element().is_some_and(|ty| *ty != Type::Void);
        Ok((starts.map(|start| if has_type(&start) { start } else { fold::cast(start, &untyped) }), stride))
    }

    /// How many whole elements there are in so many bytes, and whether some bytes are left over.
    pub(super) fn elements(&mut self, bytes: Expr, stride: u64) -> Lowered<(Expr, Expr)> {
        // Such a product stays a multiple even if it wraps.
        let is_multiple = |factor: &Expr| factor.as_const().is_some_and(|it| it % i128::from(stride) == 0);
        let is_product = stride.is_power_of_two()
            && matches!(fold::unwidened(&bytes).kind(), ExprKind::Binary(BinaryOp::Mul, a, b) if is_multiple(a) || is_multiple(b));
        let (bytes, size) =
            (fold::cast(self.freeze_scalar(bytes)?, &Type::U64), Expr::constant(stride.into(), Type::U64));
        let rest = if stride == 1 || is_product {
            number(0)
        } else {
            fold::binary(BinaryOp::Rem, bytes.clone(), size.clone())
        };
        Ok((fold::binary(BinaryOp::Div, bytes, size), compare(BinaryOp::Ne, &rest, 0)))
    }

    pub(super) fn fill(&mut self, (to, term): &Argument, byte: Expr, size: Expr) -> Lowered<Expr> {
        let (tree, to, byte) = (self.tree, self.freeze(to).scalar()?, fold::cast(self.freeze_scalar(byte)?, &BYTE));
        let fill_cells = |this: &mut Self, cells: Vec<Place>| {
            let repeated = |cell: &Place| match cell.ty() {
                _ if byte.is_false() => Ok(this.module.types.zero(cell)),
                Type::Int(int) => {
                    let (unsigned, ones) = (Type::int(int.bits, false), (u128::MAX / 0xff) as i128);
                    let pattern = fold::binary(
                        BinaryOp::Mul,
                        fold::cast(byte.clone(), &unsigned),
                        Expr::constant(ones, unsigned),
                    );
                    Ok(fold::cast(pattern, cell.ty()))
                }
                _ => Err(Unsupported::because("`memset` of other than zeroes over cells that are not integers")),
            };
            let stores = cells.into_iter().map(|cell| repeated(&cell).map(|value| (cell, value)));
            let stores = stores.collect::<Lowered<_>>()?;
            this.store_cells(stores, &|| tree.quote(term))
        };
        if let Ok(cells) = self.region(&to, &size) {
            return fill_cells(self, cells.into_iter().map(|(_, cell)| cell).collect()).map(|()| to);
        }
        let ([start], stride) = self.typed([&to])?;
        let (count, is_ragged) = self.elements(size, stride)?;
        self.graph.unsupported_if(is_ragged, || RAGGED.into());
        self.count_up(Some(&count), |this, index, _| fill_cells(this, this.scalars(&nth(&start, index))));
        Ok(to)
    }

    pub(super) fn copy(&mut self, [to, from]: [&Argument; 2], size: Expr, may_overlap: bool) -> Lowered<Expr> {
        let tree = self.tree;
        let quotes: [Quote; 2] = [&|| tree.quote(to.1), &|| tree.quote(from.1)];
        let (to, from) = (self.freeze(&to.0).scalar()?, self.freeze(&from.0).scalar()?);
        if let (Ok(targets), Ok(sources)) = (self.region(&to, &size), self.region(&from, &size)) {
            return self.copy_cells(targets, sources, quotes).map(|()| to);
        }
        let ([target, source], stride) = self.typed([&to, &from])?;
        let (count, is_ragged) = self.elements(size, stride)?;
        let is_backward = if may_overlap {
            self.compare_pointers(BinaryOp::Gt, target.clone(), source.clone())
        } else {
            Expr::bool(false)
        };
        self.count_up(Some(&count), |this, index, _| {
            let mirrored = fold::binary(BinaryOp::Sub, plus(count.clone(), -1), index.clone());
            let index = fold::select(is_backward, mirrored, index.clone());
            this.copy_element([&nth(&target, &index), &nth(&source, &index)], quotes)
        });
        // A scalar that has only some of its bytes is still not set.
        self.either(is_ragged, |this, is_ragged| {
            let last = nth(&target, &count);
            match last.ty().is_scalar() && !last.ty().is_sync() {
                _ if !is_ragged => {}
                true => {
                    this.check_access(&last, quotes[0]);
                    this.graph.unsupported_if(fold::unary(UnaryOp::IsSet, last.read()), || RAGGED.into());
                }
                false => return Err(Unsupported::because(RAGGED)),
            }
            Ok(())
        });
        Ok(to)
    }

    pub(super) fn copy_element(&mut self, [to, from]: [&Place; 2], quotes: [Quote; 2]) -> Lowered<()> {
        let value = self.load(from, false, quotes[1])?;
        self.store(to, value, quotes[0])
    }

    /// Every cell is read before any is written.
    fn copy_cells(
        &mut self,
        targets: Vec<(u64, Place)>,
        sources: Vec<(u64, Place)>,
        quotes: [Quote; 2],
    ) -> Lowered<()> {
        let is_alike = |((at, target), (from, source)): (&(u64, Place), &(u64, Place))| {
            at == from && target.ty().aliases(source.ty())
        };
        if targets.len() != sources.len() || !targets.iter().zip(&sources).all(is_alike) {
            return Err(Unsupported::because("a copy between objects of different types"));
        }
        let mut stores = Vec::new();
        for ((_, target), (_, source)) in targets.into_iter().zip(sources) {
            let value = self.load(&source, false, quotes[1])?;
            stores.extend(self.cell_stores(&target, value)?);
        }
        self.store_cells(stores, quotes[0])
    }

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
        let (tree, does, first) = (self.tree, request.entry.does, request.object()?);
        let strings = if matches!(does, Meaning::Strlen | Meaning::Strdup) { 1 } else { 2 };
        let limit = request.arguments.get(strings).map(|(limit, _)| self.freeze(limit).scalar()).transpose()?;
        let (limit, second) = (limit.as_ref(), request.at((strings as u8).try_into().ok())?);
        let (a, b) = (self.bytes_at(first)?, self.bytes_at(second)?);
        let quotes: [Quote; 2] = [&|| tree.quote(first.1), &|| tree.quote(second.1)];
        match does {
            Meaning::Strlen => Ok(self.length(&a, limit, first)),
            Meaning::Strdup => {
                let (size, element) = (plus(self.length(&a, None, first), 1), nth(&a, &number(0)).ty().clone());
                self.allocated(request.name, request.entry, true, &element, |this, block| {
                    this.make_block(block, &element, size.clone(), false)?;
                    this.count_up(Some(&size), |this, index, _| {
                        this.copy_element([&nth(&block.read(), index), &nth(&a, index)], quotes)
                    });
                    Ok(())
                })
            }
            Meaning::Strcpy => {
                let length = self.length(&b, limit, second);
                self.count_up(Some(&limit.cloned().unwrap_or(plus(length.clone(), 1))), |this, index, _| {
                    let is_inside = fold::binary(BinaryOp::Lt, index.clone(), length);
                    let byte = this.pick(is_inside, BYTE, |this, is_inside| {
                        if is_inside { this.byte(&b, index, second) } else { Ok(number(0)) }
                    })?;
                    this.store(&nth(&a, index), Value::Scalar(byte), quotes[0])
                });
                Ok(a)
            }
            _ => self.difference(request, [&a, &b], limit, [first, second]),
        }
    }

    /// Of the first bytes that differ. `memcmp` also takes arrays of wider integers.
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
        let is_wide = !matches!(starts[0].ty().element(), Some(Type::Int(_))) || (stride > 1 && tree.is_big_endian);
        self.graph.unsupported_if(fold::or(Expr::bool(is_wide), is_ragged.unwrap_or(Expr::bool(false))), || {
            "`memcmp` of other than whole integers".into()
        });
        self.graph.store([(result.clone(), number(0))]);
        self.count_up(count.as_ref(), |this, index, done| {
            let mut read =
                |side: usize| this.load(&nth(&starts[side], index), true, &|| tree.quote(arguments[side].1))?.scalar();
            let pair = [read(0)?, read(1)?];
            for shift in (0..stride.min(16) as i32 * 8).step_by(8).filter(|_| !is_wide) {
                let [x, y] = pair.clone().map(|it| {
                    fold::cast(fold::cast(fold::binary(BinaryOp::Shr, it, number(shift)), &BYTE), &Type::I32)
                });
                let stores = vec![(result.clone(), fold::binary(BinaryOp::Sub, x.clone(), y.clone()))];
                this.graph.store_and_leave_if(fold::binary(BinaryOp::Ne, x, y), stores, Exit::Goto(done));
            }
            this.graph.leave_if(fold::and(Expr::bool(is_string), compare(BinaryOp::Eq, &pair[0], 0)), Exit::Goto(done));
            Ok(())
        });
        Ok(result.read())
    }

    /// The cells in so many bytes from the address, each with its offset.
    fn region(&self, address: &Expr, size: &Expr) -> Lowered<Vec<(u64, Place)>> {
        let layout = &self.module.types.layout;
        let ragged = || Unsupported::because(RAGGED);
        let bytes = size.as_const().and_then(|size| u64::try_from(size).ok()).ok_or_else(ragged)?;
        let mut start = pointer::uncast(address).clone();
        // `&matrix[0][0]` stands for the whole matrix.
        while let Some((row, index)) = pointer::element(&start)
            && index.is_false()
            && bytes > layout.size_of(row.ty())
            && pointer::element(&row.address()).is_some()
        {
            start = row.address();
        }
        // Part of an array that is given by its own address.
        while let Some(array @ Type::Array(..)) = start.ty().element()
            && !bytes.is_multiple_of(layout.size_of(array))
        {
            start = pointer::target(start).index(Expr::constant(0, Type::I32)).address();
        }
        let element = start.ty().element().filter(|&ty| layout.cell_count(ty) > 0).ok_or_else(ragged)?;
        let (stride, cells) = (layout.size_of(element), layout.cells(element));
        if !bytes.is_multiple_of(stride) || (bytes / stride).saturating_mul(cells.len() as u64) > Layout::MAX_CELLS {
            return Err(ragged());
        }
        let elements = (0..bytes / stride).flat_map(|index| {
            let place = pointer::target(pointer::offset(start.clone(), Expr::constant(index.into(), Type::I64)));
            cells.iter().map(move |cell| index * stride + cell.offset).zip(self.scalars(&place))
        });
        Ok(elements.collect())
    }
}
