//! `memset`, `memcpy` and `memmove`, on whole typed elements where those can be seen.
//!
//! A constant number of them is unrolled, and any other is a loop.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{compare, plus},
    bytes::{self, Supply},
    floats,
    memory::Quote,
    pointer,
    primitives::BYTE,
    request::{Argument, number},
};
use crate::spec::{BinaryOp, BuiltIn, Expr, ExprKind, Layout, Place, Projection, Type, fold};

const BACKWARD: &str = "`memmove` to a higher address, of other than whole elements of one type";
/// So many cells are looked at to tell whether a `void *` points to the type of the other side.
const CELLS_TRIED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    Allowed,
    Forbidden,
    Impossible,
}

/// The address of the first element there that is not itself an array.
pub fn first_element(address: &Expr) -> Expr {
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
    /// The pointers, as pointers to the one type of element that they show. That is a byte if they show none.
    pub(super) fn typed<const N: usize>(&mut self, addresses: [&Expr; N]) -> Lowered<([Expr; N], u64)> {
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
                Type::Int(int) if !floats::is_cell(cell.ty()) => {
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
        let is_disguised = self.may_be_disguised(&first_element(&to));
        if let Some(cells) = self.region(&to, &size).filter(|_| !is_disguised) {
            return fill_cells(self, cells.into_iter().map(|(_, cell)| cell).collect()).map(|()| to);
        }
        let (size, quote): (_, Quote) = (self.freeze_size(size)?, &|| tree.quote(term));
        let ([start], stride) = self.typed([&to])?;
        let (count, is_ragged) = self.elements(size.clone(), stride)?;
        if is_disguised || is_ragged.is_true() {
            return self.move_bytes(&to, Supply::Repeated(&byte), &size, [quote; 2]).map(|()| to);
        }
        self.count_up(Some(&count), |this, index, _| fill_cells(this, this.scalars(&nth(&start, index))));
        self.only_if(is_ragged, |this| {
            let pattern = fold::binary(
                BinaryOp::Mul,
                fold::cast(byte.clone(), &Type::U64),
                Expr::constant((u64::MAX / 0xff).into(), Type::U64),
            );
            this.store_rest(&nth(&start, &count), &pattern, &size, quote)
        });
        Ok(to)
    }

    /// A product keeps its form, which shows what it is a multiple of.
    pub(super) fn freeze_size(&mut self, size: Expr) -> Lowered<Expr> {
        match size.kind() {
            ExprKind::Binary(BinaryOp::Mul, a, b) => {
                Ok(fold::binary(BinaryOp::Mul, self.freeze_scalar(a.clone())?, self.freeze_scalar(b.clone())?))
            }
            _ => self.freeze_scalar(size),
        }
    }

    pub(super) fn copy(&mut self, [to, from]: [&Argument; 2], size: Expr, overlap: Overlap) -> Lowered<Expr> {
        let tree = self.tree;
        let quotes: [Quote; 2] = [&|| tree.quote(to.1), &|| tree.quote(from.1)];
        let (to, from, size) = (self.freeze(&to.0).scalar()?, self.freeze(&from.0).scalar()?, self.freeze_size(size)?);
        if overlap == Overlap::Forbidden {
            self.forbid_overlap([&to, &from], &size, quotes);
        }
        let is_disguised = [&to, &from].into_iter().any(|it| self.may_be_disguised(&first_element(it)));
        if let (Some(targets), Some(sources), false) =
            (self.region(&to, &size), self.region(&from, &size), is_disguised)
        {
            let is_alike = |((at, target), (from, source)): (&(u64, Place), &(u64, Place))| {
                at == from && target.ty().aliases(source.ty())
            };
            if targets.len() == sources.len() && targets.iter().zip(&sources).all(is_alike) {
                return self.copy_cells(targets, sources, quotes).map(|()| to);
            } else if self.packed_size(&targets).is_some_and(|size| self.packed_size(&sources) == Some(size)) {
                return self.repack([&targets, &sources], quotes).map(|()| to);
            }
        }
        let in_bytes = |this: &mut Self| this.move_bytes(&to, Supply::At(&from), &size, quotes);
        let is_backward =
            if overlap == Overlap::Allowed { self.lies_within(&to, &from, &size) } else { Expr::bool(false) };
        let Ok(([target, source], stride)) = self.typed([&to, &from]) else {
            self.graph.unsupported_if(is_backward, || BACKWARD.into());
            return in_bytes(self).map(|()| to);
        };
        let (count, is_ragged) = self.elements(size.clone(), stride)?;
        let is_guessed = |(given, _): &(&Expr, &Expr)| first_element(given).ty().element() == Some(&Type::Void);
        let guessed = [(&to, &target), (&from, &source)].into_iter().filter(is_guessed);
        let cells: Vec<_> = guessed
            .flat_map(|(_, start)| self.scalars(&Place::deref(start.clone())).into_iter().take(CELLS_TRIED))
            .collect();
        let is_unlike = match stride {
            1 => Expr::bool(is_disguised),
            _ => fold::not(fold::all(cells.iter().map(bytes::is_cell))),
        };
        self.graph.unsupported_if(fold::and(is_backward.clone(), is_ragged.clone()), || BACKWARD.into());
        let needs_bytes =
            fold::and(fold::or(Expr::bool(is_ragged.is_true()), is_unlike), fold::not(is_backward.clone()));
        self.either(needs_bytes, |this, needs_bytes| {
            if needs_bytes {
                return if this.graph.is_reached() { in_bytes(this) } else { Ok(()) };
            }
            this.count_up(Some(&count), |this, index, _| {
                let mirrored = fold::binary(BinaryOp::Sub, plus(count.clone(), -1), index.clone());
                let index = fold::select(is_backward.clone(), mirrored, index.clone());
                this.copy_element([&nth(&target, &index), &nth(&source, &index)], quotes)
            });
            this.only_if(is_ragged.clone(), |this| {
                let value = this.load(&nth(&source, &count), false, quotes[1])?.cells()?.swap_remove(0);
                this.store_rest(&nth(&target, &count), &value, &size, quotes[0])
            });
            Ok(())
        });
        Ok(to)
    }

    pub(super) fn forbid_overlap(&mut self, [to, from]: [&Expr; 2], size: &Expr, quotes: [Quote; 2]) {
        let overlaps = fold::or(self.lies_within(to, from, size), self.lies_within(from, to, size));
        self.graph.fail_if(overlaps, BuiltIn::Memory, || {
            format!("{} and {} overlap, which only `memmove` allows", quotes[0](), quotes[1]())
        });
    }

    /// Whether the first address is among so many bytes from the second, other than the first of those.
    fn lies_within(&self, address: &Expr, start: &Expr, size: &Expr) -> Expr {
        let [first, second] = [address, start].map(first_element);
        let (a, b, size) =
            (pointer::target(first.clone()), pointer::target(second.clone()), fold::cast(size.clone(), &Type::U64));
        if let Some((i, j)) = pointer::indexes(&first, &second) {
            let stride = Expr::constant(self.module.types.layout.size_of(a.ty()).into(), Type::U64);
            let distance = fold::binary(
                BinaryOp::Mul,
                fold::cast(fold::binary(BinaryOp::Sub, i.clone(), j.clone()), &Type::U64),
                stride,
            );
            return fold::and(fold::binary(BinaryOp::Gt, i, j), fold::binary(BinaryOp::Lt, distance, size));
        }
        // An access that ran on from one variable or field into another would be out of bounds.
        let fields = |it: &Place| {
            it.path.iter().filter(|(step, _)| matches!(step, Projection::Field(_))).cloned().collect::<Vec<_>>()
        };
        let are_other_fields = a.root == b.root && fields(&a).iter().zip(fields(&b)).any(|(x, y)| *x != y);
        // No pointer leads to a local that has no box.
        if are_other_fields
            || (a.root != b.root && ((self.is_direct(&a) && self.is_direct(&b)) || !a.is_shared() || !b.is_shared()))
        {
            return Expr::bool(false);
        }
        let (address, end) = (bytes::moved(address, number(0)), bytes::moved(start, size));
        fold::and(
            fold::binary(BinaryOp::Gt, address.clone(), bytes::moved(start, number(0))),
            fold::binary(BinaryOp::Lt, address, end),
        )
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
        let mut stores = Vec::new();
        for ((_, target), (_, source)) in targets.into_iter().zip(sources) {
            let value = self.load(&source, false, quotes[1])?;
            stores.extend(self.cell_stores(&target, value)?);
        }
        self.store_cells(stores, quotes[0])
    }

    /// The cells in so many bytes from the address, each with its offset.
    fn region(&self, address: &Expr, size: &Expr) -> Option<Vec<(u64, Place)>> {
        let layout = &self.module.types.layout;

        let bytes = size.as_const().and_then(|size| u64::try_from(size).ok())?;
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
        let element = start.ty().element().filter(|&ty| layout.cell_count(ty) > 0)?;
        let (stride, cells) = (layout.size_of(element), layout.cells(element));
        if !bytes.is_multiple_of(stride) || (bytes / stride).saturating_mul(cells.len() as u64) > Layout::MAX_CELLS {
            return None;
        }
        let elements = (0..bytes / stride).flat_map(|index| {
            let place = pointer::target(pointer::offset(start.clone(), Expr::constant(index.into(), Type::I64)));
            cells.iter().map(move |cell| index * stride + cell.offset).zip(self.scalars(&place))
        });
        Some(elements.collect())
    }
}
