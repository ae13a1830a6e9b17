//! Blocks of memory: `malloc`, `calloc`, `free`, `memset` and `memcpy`, on whole typed elements.

use super::{
    Lowered, Lowering, Unsupported, arithmetic::compare, call::Site, initialiser::zero, pointer, value::Value,
};
use crate::{
    c::tree::{Part, Term, TermKind},
    spec::{BinaryOp, Choice, EffectKind, Expr, Layout, Lifetime, Name, Operation, Place, Type, fold},
};

impl Lowering<'_, '_> {
    /// `malloc` with one argument, or `calloc` with two.
    pub(super) fn allocate(&mut self, name: &Name, site: Site) -> Lowered<Expr> {
        let values = self.operands(&Vec::from_iter(site.arguments))?;
        let mut factors: Vec<_> =
            values.into_iter().map(|it| Ok(fold::cast(it.scalar()?, &Type::U64))).collect::<Lowered<_>>()?;
        let untyped =
            || format!("`{name}` of other than a whole number of elements of a type that its cast or `sizeof` shows");
        let element = self.element_type(site).ok_or_else(|| Unsupported::because(untyped()))?;
        let size = Expr::constant(self.module.types.layout.size_of(&element).into(), Type::U64);
        let zeroed = factors.len() == 2;
        let count = match factors.iter().position(|factor| factor.as_const() == size.as_const()) {
            Some(position) if zeroed => factors.remove(1 - position),
            _ => {
                let (bytes, wraps) = match factors.as_slice() {
                    [a, b] => super::arithmetic::checked(BinaryOp::Mul, a.clone(), b.clone(), &Type::U64)?,
                    _ => (factors.remove(0), Expr::bool(false)),
                };
                let is_ragged = compare(BinaryOp::Ne, &fold::binary(BinaryOp::Rem, bytes.clone(), size.clone()), 0);
                self.graph.unsupported_if(fold::or(wraps, is_ragged), untyped);
                fold::binary(BinaryOp::Div, bytes, size)
            }
        };
        let (fails, block) =
            (self.choose(Type::Bool, Choice::Failure(name.clone())), self.temporary(element.clone().pointer_to()));
        self.either(fails, |this, fails| {
            let (element, count, into) = (element.clone(), count.clone(), block.clone());
            match fails {
                true => this.graph.store([(into, zero(block.ty()))]),
                false => {
                    this.graph.operate(Operation::Allocate { element, count, zeroed, lifetime: Lifetime::Heap, into })
                }
            }
            Ok(())
        });
        Ok(fold::cast(block.read(), &Type::Void.pointer_to()))
    }

    fn element_type(&mut self, site: Site) -> Option<Type> {
        let mut candidates: Vec<_> = site.cast_to.cloned().into_iter().collect();
        for argument in site.arguments {
            argument.walk(&mut |part| {
                if let Part::Term(Term { kind: TermKind::SizeOf(ty), .. }) = part {
                    candidates.push(self.module.types.lower(ty));
                }
            });
        }
        candidates.into_iter().find(|ty| *ty != Type::Void && self.module.types.layout.size_of(ty) > 0)
    }

    pub(super) fn free(&mut self, block: &Term) -> Lowered<()> {
        let address = self.scalar(block)?;
        if self.facts.has_foreign_pointers {
            self.graph
                .unsupported_if(pointer::is_foreign(&address), || "freeing memory from outside the program".into());
        }
        self.graph.effect(EffectKind::Free(pointer::uncast(&address).clone(), Lifetime::Heap));
        Ok(())
    }

    pub(super) fn fill(&mut self, arguments: [&Term; 3]) -> Lowered<Expr> {
        let (tree, [to, byte, size]) = (self.tree, self.scalar_operands(arguments)?);
        let (to, byte) = (self.freeze_scalar(to)?, fold::cast(byte, &Type::int(8, false)));
        let repeated = |ty: &Type| match ty {
            _ if byte.is_false() => Ok(zero(ty)),
            Type::Int(int) => {
                let (unsigned, ones) = (Type::int(int.bits, false), (u128::MAX / 0xff) as i128);
                let pattern =
                    fold::binary(BinaryOp::Mul, fold::cast(byte.clone(), &unsigned), Expr::constant(ones, unsigned));
                Ok(fold::cast(pattern, ty))
            }
            _ => Err(Unsupported::because("`memset` of other than zeroes over cells that are not integers")),
        };
        let cells =
            self.region(&to, &size)?.into_iter().map(|(_, cell)| repeated(cell.ty()).map(|value| (cell, value)));
        let stores = cells.collect::<Lowered<_>>()?;
        self.store_cells(stores, &|| tree.quote(arguments[0])).map(|()| to)
    }

    /// Every cell is read before any is written.
    pub(super) fn copy(&mut self, arguments: [&Term; 3]) -> Lowered<Expr> {
        let (tree, [to, from, size]) = (self.tree, self.scalar_operands(arguments)?);
        let to = self.freeze_scalar(to)?;
        let (targets, sources) = (self.region(&to, &size)?, self.region(&from, &size)?);
        let is_alike = |((at, target), (from, source)): (&(u64, Place), &(u64, Place))| {
            at == from && target.ty().aliases(source.ty())
        };
        if targets.len() != sources.len() || !targets.iter().zip(&sources).all(is_alike) {
            return Err(Unsupported::because("a copy between objects of different types"));
        }
        let mut stores = Vec::new();
        for ((_, target), (_, source)) in targets.into_iter().zip(sources) {
            let value: Value = self.load(&source, false, &|| tree.quote(arguments[1]))?;
            stores.extend(self.cell_stores(&target, value)?);
        }
        self.store_cells(stores, &|| tree.quote(arguments[0])).map(|()| to)
    }

    /// The cells in so many bytes from the address, each with its offset.
    fn region(&self, address: &Expr, size: &Expr) -> Lowered<Vec<(u64, Place)>> {
        let layout = &self.module.types.layout;
        let ragged = || Unsupported::because("`memset` or `memcpy` of other than a constant number of whole elements");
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
