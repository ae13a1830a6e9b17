//! `malloc` and its kin. A block is a row of elements, whose type comes from how the result is used.

use super::{
    Lowered, Lowering, Unsupported,
    arithmetic::{self, compare},
    blocks::nth,
    call::Site,
    pointer,
    primitives::BYTE,
    request::{Argument, Request, number},
    types::Tail,
};
use crate::{
    c::{
        ctype::{CType, Extent, Kind},
        profile::{Convention, Entry},
        tree::{Part, Term, TermKind},
    },
    spec::{BinaryOp, Choice, EffectKind, Exit, Expr, Lifetime, Name, Operation, Place, Type, UnaryOp, fold},
};

/// A flexible array whose length is only known at run time may have up to this many elements.
const LONGEST_TAIL: u64 = 16;

/// The operands of each `sizeof`.
fn sizes_in(terms: &[Term]) -> Vec<&CType> {
    let mut types = Vec::new();
    for term in terms {
        term.walk(&mut |part| {
            if let Part::Term(Term { kind: TermKind::SizeOf(ty), .. }) = part {
                types.push(ty);
            }
        });
    }
    types
}

impl Lowering<'_, '_> {
    /// `malloc` with one argument, or `calloc` with two.
    pub(super) fn allocate(&mut self, request: &Request) -> Lowered<Expr> {
        let factors = request.arguments.iter().map(|(it, _)| Ok(fold::cast(it.clone().scalar()?, &Type::U64)));
        let (factors, wanted) = (factors.collect::<Lowered<Vec<_>>>()?, self.wanted_by(request.site));
        let zeroed = factors.len() == 2;
        let (bytes, wraps) = match factors.as_slice() {
            [a, b] => arithmetic::checked(BinaryOp::Mul, a.clone(), b.clone(), &Type::U64)?,
            _ => (factors[0].clone(), Expr::bool(false)),
        };
        let tail = wanted.as_ref().and_then(|head| self.tail_of(head, request.site));
        self.as_elements(wanted.clone(), &bytes, |this, element| {
            let stride = this.module.types.layout.size_of(element);
            let count = match factors.iter().position(|factor| factor.as_const() == Some(stride.into())) {
                Some(position) if zeroed && tail.is_none() => factors[1 - position].clone(),
                _ => {
                    this.graph.unsupported_if(wraps.clone(), || "a block this large".into());
                    if let Some((head, tail)) = wanted.as_ref().zip(tail.as_ref()) {
                        return this.allocated(request.name, request.entry, true, element, |this, block| {
                            this.make_flexible(block, head, tail, &bytes, zeroed)
                        });
                    }
                    this.whole_elements(request.name, bytes.clone(), stride)?
                }
            };
            this.allocated(request.name, request.entry, true, element, |this, block| {
                this.make_block(block, element, count.clone(), zeroed)
            })
        })
    }

    /// `alloca`
    pub(super) fn allocate_on_stack(&mut self, request: &Request, bytes: Expr) -> Lowered<Expr> {
        let (bytes, wanted) = (fold::cast(bytes, &Type::U64), self.wanted_by(request.site));
        if wanted.as_ref().is_some_and(|head| self.tail_of(head, request.site).is_some()) {
            return Err(Unsupported::because(format!("`{}` of a struct with more after it", request.name)));
        }
        self.as_elements(wanted, &bytes, |this, element| {
            let count = this.whole_elements(request.name, bytes.clone(), this.module.types.layout.size_of(element))?;
            Ok(fold::cast(this.make_until_return(element, count)?, &Type::Void.pointer_to()))
        })
    }

    /// Lowers `make` for the block's type of element. Where the C shows none, that is the one type that the program
    /// keeps in generic containers, if the size allows, and otherwise a byte.
    fn as_elements(
        &mut self,
        shown: Option<CType>,
        bytes: &Expr,
        mut make: impl FnMut(&mut Self, &Type) -> Lowered<Expr>,
    ) -> Lowered<Expr> {
        let guess = match (shown, &self.facts.disguises.element) {
            (Some(shown), _) => {
                let element = self.module.types.element(&shown);
                return make(self, &element);
            }
            (None, Some(only)) if self.can_be_element(only) => self.module.types.element(only),
            _ => return make(self, &BYTE),
        };
        let (_, is_ragged) = self.elements(bytes.clone(), self.module.types.layout.size_of(&guess))?;
        self.pick(is_ragged, Type::Void.pointer_to(), |this, is_ragged| {
            make(this, &if is_ragged { BYTE } else { guess.clone() })
        })
    }

    /// What follows a struct in its block: its flexible array, or else the rest of `sizeof(head) + rest`.
    fn tail_of(&self, head: &CType, site: Site) -> Option<Tail> {
        let records = &self.tree.records;
        if let Some(member) = records.flexible_member(head) {
            return Some(Tail {
                name: member.name.clone().unwrap_or("tail".into()),
                offset: member.offset,
                element: member.ty.element()?.clone(),
            });
        }
        let is_head = |term: &Term| matches!(&term.uncast().kind, TermKind::SizeOf(ty) if ty.kind == head.kind);
        let is_sum = |term: &&Term| matches!(term.kind, TermKind::Binary(BinaryOp::Add, ..));
        let sum =
            site.arguments.iter().map(Term::uncast).find(is_sum).filter(|_| matches!(head.kind, Kind::Record(_)))?;
        let firsts =
            std::iter::successors(Some(sum), |it| Some(it).filter(|it| is_sum(it)).map(|it| it.operands()[0].uncast()));
        firsts.filter(is_sum).flat_map(Term::operands).find(|it| is_head(it))?;
        let mut others = sizes_in(std::slice::from_ref(sum));
        others.remove(others.iter().position(|it| it.kind == head.kind)?);
        let element =
            others.first().copied().or(self.frames.last()?.wanted.as_ref()).filter(|it| self.can_be_element(it));
        let byte = CType::new(Kind::Int(BYTE.representation()), Some(Extent::BYTE));
        let tail = Tail {
            name: "__rest".into(),
            offset: records.extent(head)?.size,
            element: element.cloned().unwrap_or(byte),
        };
        (tail.element.kind != head.kind).then_some(tail)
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
        let mut candidates: Vec<_> = site.cast_to.into_iter().chain(sizes_in(site.arguments)).collect();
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
    fn make_flexible(&mut self, block: &Place, head: &CType, tail: &Tail, bytes: &Expr, zeroed: bool) -> Lowered<()> {
        let stride = self.tree.records.extent(&tail.element).map(|it| it.size).filter(|&size| size > 0);
        let stride = stride.ok_or_else(|| Unsupported::because("a flexible array of this type"))?;
        let start = Expr::constant(tail.offset.into(), Type::U64);
        let (length, _) = self.elements(fold::binary(BinaryOp::Sub, bytes.clone(), start), stride)?;
        let lengths = length.as_const().map_or(0..=LONGEST_TAIL, |length| length as u64..=length as u64);
        let end = self.graph.new_step();
        for each in lengths {
            self.either(compare(BinaryOp::Eq, &length, each.into()), |this, is_this| {
                if is_this {
                    let element = this.module.types.with_tail(head, tail, each)?;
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
        let (tree, old, size) = (self.tree, self.freeze(old).scalar()?, self.freeze_size(size)?);
        let shown = term.uncast().ty.element().filter(|ty| self.can_be_element(ty)).cloned();
        let wanted = shown.or_else(|| self.wanted_by(request.site));
        if wanted.as_ref().is_some_and(|wanted| tree.records.flexible_member(wanted).is_some()) {
            return Err(Unsupported::because("`realloc` of a struct with a flexible array"));
        }
        self.as_elements(wanted, &size, |this, element| this.move_block(request, (&old, term), size.clone(), element))
    }

    fn move_block(
        &mut self,
        request: &Request,
        (old, term): (&Expr, &Term),
        size: Expr,
        element: &Type,
    ) -> Lowered<Expr> {
        let (tree, count) =
            (self.tree, self.whole_elements(request.name, size, self.module.types.layout.size_of(element))?);
        let is_unclear = fold::and(compare(BinaryOp::Eq, &count, 0), self.truth(old.clone()));
        self.graph
            .unsupported_if(is_unclear, || "`realloc` to a size of 0, which each C library treats differently".into());
        let source = fold::cast(old.clone(), &element.clone().pointer_to());
        self.allocated(request.name, request.entry, true, element, |this, block| {
            this.make_block(block, element, count.clone(), false)?;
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
