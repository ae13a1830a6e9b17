//! `malloc` and its kin. A block is a row of elements, whose type comes from how the result is used.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{self, compare},
    blocks::nth,
    call::Site,
    pointer,
    primitives::BYTE,
    request::{Argument, Request, number},
};
use crate::{
    c::{
        ctype::{CType, Kind},
        profile::{Convention, Entry},
        tree::{Part, Term, TermKind},
    },
    spec::{BinaryOp, Choice, EffectKind, Exit, Expr, Lifetime, Name, Operation, Place, Type, UnaryOp, fold},
};

/// A flexible array whose length is only known at run time may have up to this many elements.
const LONGEST_TAIL: u64 = 16;

impl Lowering<'_, '_> {
    /// `malloc` with one argument, or `calloc` with two.
    pub(super) fn allocate(&mut self, request: &Request) -> Lowered<Expr> {
        let factors = request.arguments.iter().map(|(it, _)| Ok(fold::cast(it.clone().scalar()?, &Type::U64)));
        let (mut factors, wanted) = (factors.collect::<Lowered<Vec<_>>>()?, self.wanted_by(request.site));
        let element = wanted.as_ref().map_or(BYTE, |wanted| self.module.types.element(wanted));
        let (stride, zeroed) = (self.module.types.layout.size_of(&element), factors.len() == 2);
        let is_flexible = wanted.as_ref().is_some_and(|wanted| self.tree.records.flexible_member(wanted).is_some());
        let count = match factors.iter().position(|factor| factor.as_const() == Some(stride.into())) {
            Some(position) if zeroed && !is_flexible => factors.remove(1 - position),
            _ => {
                let (bytes, wraps) = match factors.as_slice() {
                    [a, b] => arithmetic::checked(BinaryOp::Mul, a.clone(), b.clone(), &Type::U64)?,
                    _ => (factors.remove(0), Expr::bool(false)),
                };
                self.graph.unsupported_if(wraps, || "a block this large".into());
                if let Some(head) = wanted.filter(|_| is_flexible) {
                    return self.allocated(request.name, request.entry, true, &element, |this, block| {
                        this.make_flexible(block, &head, &bytes, zeroed)
                    });
                }
                self.whole_elements(request.name, bytes, stride)?
            }
        };
        self.allocated(request.name, request.entry, true, &element, |this, block| {
            this.make_block(block, &element, count.clone(), zeroed)
        })
    }

    /// One whose size is not its only argument. It may store the block through another, and return an error number.
    pub(super) fn allocate_aligned(&mut self, request: &Request) -> Lowered<Expr> {
        let Request { name, entry, mut site, .. } = *request;
        let out = request.at(entry.result).ok();
        site.cast_to = out.map_or(site.cast_to, |(_, term)| term.uncast().ty.element().and_then(CType::element));
        let block = self.allocate(&Request { name, entry, site, arguments: vec![request.at(entry.limit)?.clone()] })?;
        let Some(out) = out else { return Ok(block) };
        let failed = compare(BinaryOp::Eq, &block, 0);
        self.only_if(fold::not(failed.clone()), |this| this.store_unless_null(out, block.clone()));
        self.outcome(request, failed)
    }

    fn whole_elements(&mut self, name: &str, bytes: Expr, stride: u64) -> Lowered<Expr> {
        let (count, is_ragged) = self.elements(bytes, stride)?;
        self.graph.unsupported_if(is_ragged, || {
            format!("`{name}` of other than a whole number of elements of the type that it is used as")
        });
        Ok(count)
    }

    /// The type that the call's cast or `sizeof` shows, or else that of the call of a wrapper around it.
    pub(super) fn wanted_by(&self, site: Site) -> Option<CType> {
        let mut candidates: Vec<_> = site.cast_to.into_iter().collect();
        for argument in site.arguments {
            argument.walk(&mut |part| {
                if let Part::Term(Term { kind: TermKind::SizeOf(ty), .. }) = part {
                    candidates.push(ty);
                }
            });
        }
        candidates.extend(self.frames.last().and_then(|frame| frame.wanted.as_ref()));
        let fits = |ty: &&CType| self.can_be_element(ty);
        candidates.into_iter().find(fits).cloned()
    }

    fn can_be_element(&self, ty: &CType) -> bool {
        !matches!(ty.kind, Kind::Void | Kind::Function(_)) && self.tree.records.extent(ty).is_some_and(|it| it.size > 0)
    }

    /// NULL if the allocation fails, and otherwise the pointer that `make` sets.
    pub(super) fn allocated(
        &mut self,
        name: &Name,
        entry: &Entry,
        may_fail: bool,
        element: &Type,
        mut make: impl FnMut(&mut Self, &Place) -> Lowered<()>,
    ) -> Lowered<Expr> {
        let may_fail = may_fail && !self.tree.profiles.assume(Convention::AllocationSucceeds);
        let fails = if may_fail { self.choose(Type::Bool, Choice::Failure(name.clone())) } else { Expr::bool(false) };
        let block = self.temporary(element.clone().pointer_to());
        self.either(fails, |this, fails| {
            if !fails {
                return make(this, &block);
            }
            this.graph.store([(block.clone(), fold::cast(number(0), block.ty()))]);
            this.set_errno_if(Expr::bool(true), entry.errno);
            Ok(())
        });
        Ok(fold::cast(block.read(), &Type::Void.pointer_to()))
    }

    pub(super) fn make_block(&mut self, block: &Place, element: &Type, count: Expr, zeroed: bool) -> Lowered<()> {
        let (start, into) = (fold::cast(block.read(), &element.clone().pointer_to()), block.clone());
        self.graph.operate(Operation::Allocate {
            element: element.clone(),
            count: count.clone(),
            zeroed,
            lifetime: Lifetime::Heap,
            into,
        });
        let locks = |this: &Self, index: &Expr| {
            let cells = this.scalars(&nth(&start, index)).into_iter().filter(|cell| cell.ty().is_sync());
            cells.filter(|cell| this.module.types.zero(cell).as_const().is_some()).collect::<Vec<_>>()
        };
        let initialise = |this: &mut Self, index: &Expr| {
            locks(this, index).into_iter().for_each(|lock| this.graph.effect(EffectKind::Initialise(lock)))
        };
        match count.as_const() {
            _ if !zeroed || locks(self, &number(0)).is_empty() => {}
            Some(1) => initialise(self, &number(0)),
            _ => drop(self.count_up(Some(&count), |this, index, _| {
                initialise(this, index);
                Ok(())
            })),
        }
        Ok(())
    }

    /// A struct that ends in a flexible array is made as another struct for each length of that.
    fn make_flexible(&mut self, block: &Place, head: &CType, bytes: &Expr, zeroed: bool) -> Lowered<()> {
        let records = &self.tree.records;
        let unknown = || Unsupported::because("a flexible array of this type");
        let tail = records.flexible_member(head).ok_or_else(unknown)?;
        let stride =
            tail.ty.element().and_then(|it| records.extent(it)).filter(|it| it.size > 0).ok_or_else(unknown)?.size;
        let start = Expr::constant(tail.offset.into(), Type::U64);
        let (length, _) = self.elements(fold::binary(BinaryOp::Sub, bytes.clone(), start), stride)?;
        let lengths = length.as_const().map_or(0..=LONGEST_TAIL, |length| length as u64..=length as u64);
        let end = self.graph.new_step();
        for each in lengths {
            self.either(compare(BinaryOp::Eq, &length, each.into()), |this, is_this| {
                if is_this {
                    let element = this.module.types.with_tail(head, each)?;
                    this.make_block(block, &element, Expr::constant(1, Type::U64), zeroed)?;
                    this.graph.leave(Exit::Goto(end));
                }
                Ok(())
            });
        }
        self.graph.unsupported_if(Expr::bool(true), || {
            format!("a flexible array whose run-time length is over {LONGEST_TAIL}")
        });
        self.graph.resume(end);
        Ok(())
    }

    /// The new block is always elsewhere.
    pub(super) fn reallocate(&mut self, request: &Request, (old, term): &Argument, size: Expr) -> Lowered<Expr> {
        let (tree, old) = (self.tree, self.freeze(old).scalar()?);
        let shown = term.uncast().ty.element().filter(|ty| self.can_be_element(ty)).cloned();
        let wanted = shown.or_else(|| self.wanted_by(request.site));
        if wanted.as_ref().is_some_and(|wanted| tree.records.flexible_member(wanted).is_some()) {
            return Err(Unsupported::because("`realloc` of a struct with a flexible array"));
        }
        let element = wanted.map_or(BYTE, |it| self.module.types.element(&it));
        let count = self.whole_elements(request.name, size, self.module.types.layout.size_of(&element))?;
        let is_unclear = fold::and(compare(BinaryOp::Eq, &count, 0), self.truth(old.clone()));
        self.graph
            .unsupported_if(is_unclear, || "`realloc` to a size of 0, which each C library treats differently".into());
        let source = fold::cast(old.clone(), &element.clone().pointer_to());
        self.allocated(request.name, request.entry, true, &element, |this, block| {
            this.make_block(block, &element, count.clone(), false)?;
            this.count_up(Some(&count), |this, index, done| {
                let from = nth(&source, index);
                let is_there = |address| fold::unary(UnaryOp::IsValid, fold::cast(address, &BYTE.pointer_to()));
                this.graph.leave_if(fold::not(is_there(pointer::address(from.clone()))), Exit::Goto(done));
                let is_whole = fold::unary(UnaryOp::IsValid, pointer::address(from.clone()));
                this.graph.unsupported_if(fold::not(is_whole), || "`realloc` of a block of another type".into());
                this.copy_element([&nth(&block.read(), index), &from], [&|| tree.quote(term), &|| tree.quote(term)])
            });
            this.free(old.clone());
            Ok(())
        })
    }

    pub(super) fn free(&mut self, address: Expr) -> Expr {
        if self.facts.has_foreign_pointers {
            self.graph
                .unsupported_if(pointer::is_foreign(&address), || "freeing memory from outside the program".into());
        }
        self.graph.effect(EffectKind::Free(pointer::uncast(&address).clone(), Lifetime::Heap));
        number(0)
    }
}
