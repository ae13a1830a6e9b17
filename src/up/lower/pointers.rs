//! Pointers as terms: what they lead to, whether that is valid, and their arithmetic.

use super::{
    Lowering, Result,
    aims::{Aims, Offsets},
    objects::Placement,
    variables::{Located, MAX_CELLS},
};
use crate::{
    analysis::points_to::Object,
    spec::{BinaryOp, Expr, ExprKind, Place, Projection, Root, Type},
    up::{
        control::{BLOCKS, Control, LIVE, OUT_OF_RANGE, SIZES},
        term::{Range, Term},
    },
};

/// No index moves a pointer further than this many bytes, so that sums of them fit in a word.
const MAX_DISTANCE: i128 = 1 << 26;

/// A stored value or a global's address, and how far it has been moved since.
pub struct Pointer {
    pub root: Term,
    aims: Aims,
    distance: Distance,
    /// Whether the indexes that were to be checked are in range. Only then does the distance mean anything.
    inside: Term,
}

/// `variable` bytes, which are a multiple of the modulus, and then the residue.
#[derive(Clone)]
struct Distance {
    variable: Term,
    known: Offsets,
}

/// One object that a pointer may lead into. The other terms may be evaluated only `when` it does.
pub struct Hit {
    pub object: Object,
    pub when: Term,
    /// Which of the pool's blocks.
    pub block: Term,
    offset: Distance,
}

impl Distance {
    fn beyond(&self, start: i128) -> Term {
        self.variable.plus(self.known.residue - start)
    }

    fn add(&mut self, bytes: &Term, known: Offsets) {
        self.known = self.known.plus(bytes.value().map_or(known, Offsets::exactly));
        if bytes.value().is_none() {
            self.variable = self.variable.plus(bytes.minus(known.residue));
        }
    }
}

impl Hit {
    pub fn offset(&self) -> Term {
        self.offset.beyond(0)
    }
}

impl Lowering<'_> {
    pub(super) fn pointer(&mut self, expr: &Expr) -> Result<Pointer> {
        match (expr.kind(), expr.ty()) {
            (ExprKind::Cast(operand), _) if operand.ty().is_pointer() => self.pointer(operand),
            (ExprKind::Address(place), _) => self.pointer_to(place, false),
            (ExprKind::Binary(BinaryOp::Add, base, count), Type::Pointer(element)) => {
                let (mut pointer, count) = (self.pointer(base)?, self.integer(count)?);
                self.advance(&mut pointer, &count, element);
                Ok(pointer)
            }
            _ => Ok(Self::at(self.integer(expr)?, self.aiming.of(self.function, expr))),
        }
    }

    fn at(root: Term, aims: Aims) -> Pointer {
        let distance = Distance { variable: 0.into(), known: Offsets::default() };
        Pointer { root, aims, distance, inside: Term::truth(true) }
    }

    fn pointer_to(&mut self, place: &Place, checks_indexes: bool) -> Result<Pointer> {
        let mut pointer = match &place.root {
            Root::Deref(pointer) => self.pointer(pointer)?,
            Root::Global(global) => {
                let object = Object::Global(*global);
                Self::at(self.aiming.space.extents[&object].address.clone(), Aims::at(object))
            }
            Root::Local(_) => return Err(self.refusal("the address of a local")),
        };
        for projection in place.projections() {
            match projection {
                (ty, Projection::Field(name)) => {
                    let start = i128::from(self.spec.layout.field_position(ty, name).0);
                    pointer.distance.add(&start.into(), Offsets::default());
                }
                (Type::Array(element, length), Projection::Index(index)) => {
                    let mut index = self.integer(index)?;
                    if checks_indexes {
                        let valid = Range::new(0, i128::from(*length) - 1);
                        index = self.block.confined(&index, Range::WORD);
                        pointer.inside = pointer.inside.and(self.block.lies_in(&index, valid));
                        index = index.within(valid);
                    }
                    self.advance(&mut pointer, &index, element);
                }
                (_, Projection::Index(_)) => return Err(self.refusal("an index of something that is no array")),
            }
        }
        Ok(pointer)
    }

    fn advance(&mut self, pointer: &mut Pointer, count: &Term, element: &Type) {
        let size = i128::from(self.spec.layout.size_of(element));
        let count = self.block.confined(count, Range::around_zero(MAX_DISTANCE / size.max(1)));
        pointer.distance.add(&count.times(size), Offsets::multiples(size));
    }

    pub(super) fn hits(&self, pointer: &Pointer) -> Vec<Hit> {
        let space = &self.aiming.space;
        let hit = |(&object, offsets): (&Object, &Offsets)| {
            let extent = space.extents.get(&object)?;
            let reach = offsets.exact().map_or(space.window(), |it| Range::new(it, it).meet(space.window()));
            let first = extent.address.plus(reach.low);
            let values =
                Range::new(first.range.low, extent.address.range.low + (extent.blocks - 1) * space.span + reach.high);
            let when = match values.low == values.high {
                true => pointer.root.equals(&first),
                false => self.block.lies_in(&pointer.root, values),
            };
            if reach.is_empty() || when.value() == Some(0) {
                return None;
            }
            let (past, mut offset) = (pointer.root.within(values).minus(&first), pointer.distance.clone());
            let own = offsets.exact().map_or_else(|| past.modulo(space.span).plus(reach.low), Term::from);
            offset.add(&own, *offsets);
            Some(Hit { object, when, block: past.over(space.span), offset })
        };
        pointer.aims.objects.iter().filter_map(hit).collect()
    }

    /// A cell of an array that has one for each block of every pool, unless the hit is of a global.
    pub(super) fn block_cell(&self, control: Control, hit: &Hit) -> Option<Term> {
        let (_, pool) = self.aiming.space.pool(hit.object)?;
        Some(self.block.read(&control.slot_of(&hit.block.plus(pool.first)), Control::RANGE))
    }

    /// Whether the pointer leads into that object, and it is live.
    pub(super) fn is_live(&self, hit: &Hit) -> Term {
        hit.when.and(self.block_cell(BLOCKS, hit).map_or(Term::truth(true), |it| it.compare(BinaryOp::Ge, LIVE)))
    }

    /// Whether a `ty` there ends within its block, if that may be shorter than the pool has room for.
    fn ends_in_block(&self, hit: &Hit, ty: &Type) -> Term {
        let varies = self.aiming.space.pool(hit.object).is_some_and(|(_, pool)| pool.varies);
        let end = hit.offset.beyond(-i128::from(self.spec.layout.size_of(ty)));
        let size = self.block_cell(SIZES, hit).filter(|_| varies);
        size.map_or(Term::truth(true), |size| self.block.known(end.compare(BinaryOp::Le, size)))
    }

    pub(super) fn is_valid(&mut self, expr: &Expr) -> Result<Term> {
        let (pointer, ty) = (self.pointer(expr)?, expr.ty().element().unwrap_or(&Type::Void));
        Ok(Term::any(self.hits(&pointer).iter().map(|hit| {
            let last = self.aiming.space.extents[&hit.object].size - i128::from(self.spec.layout.size_of(ty));
            let fits = self.block.lies_in(&hit.offset(), Range::new(0, last));
            self.is_live(hit).and(fits).and(self.ends_in_block(hit, ty))
        })))
    }

    pub(super) fn is_cell(&mut self, expr: &Expr) -> Result<Term> {
        let pointer = self.pointer(expr)?;
        let cells = self.cells_at(&pointer, expr.ty().element().unwrap_or(&Type::Void))?;
        Ok(Term::any(cells.into_iter().map(|cell| cell.inside)))
    }

    pub(super) fn is_address(&mut self, expr: &Expr) -> Result<Term> {
        if self.aiming.of(self.function, expr).objects.is_empty() {
            return Ok(Term::truth(false));
        }
        Ok(self.integer(expr)?.compare(BinaryOp::Gt, self.aiming.space.plain.high))
    }

    /// The cells that a place which a pointer leads to may be.
    pub(super) fn follow(&mut self, place: &Place) -> Result<Vec<Located>> {
        let pointer = self.pointer_to(place, true)?;
        self.cells_at(&pointer, place.ty())
    }

    fn cells_at(&self, pointer: &Pointer, ty: &Type) -> Result<Vec<Located>> {
        let mut all = Vec::new();
        for hit in self.hits(pointer) {
            let blocks = self.aiming.space.extents[&hit.object].blocks;
            for placement in self.aiming.placements(hit.object, ty, hit.offset.known, hit.offset().range) {
                let cells = placement.cells().saturating_mul(blocks);
                if cells > MAX_CELLS {
                    return Err(self.too_many_cells());
                }
                let (is_cell, position) = self.position_in(placement, &hit.offset);
                let inside = pointer.inside.and(self.is_live(&hit)).and(is_cell).and(self.ends_in_block(&hit, ty));
                let (column, offset) = (placement.column.clone(), hit.block.times(placement.cells()).plus(position));
                all.push(Located { column, ty: placement.ty.clone(), offset, cells: cells as usize, inside });
            }
        }
        all.retain(|cell| cell.inside.value() != Some(0));
        Ok(all)
    }

    /// Whether one of the column's cells starts at this offset, and if so which.
    fn position_in(&self, placement: &Placement, offset: &Distance) -> (Term, Term) {
        let (mut rest, mut is_cell, mut position) = (offset.beyond(placement.start), Term::truth(true), Term::from(0));
        for &(stride, length) in &placement.dimensions {
            let array = Range::new(0, stride * length - 1);
            is_cell = is_cell.and(self.block.lies_in(&rest, array));
            position = position.times(length).plus(rest.within(array).over(stride));
            rest = rest.within(array).modulo(stride);
        }
        let is_aligned = placement.dimensions.last().is_some_and(|&(finest, _)| {
            let strides = placement.dimensions.iter().map(|(stride, _)| *stride);
            strides.chain([offset.known.modulus, offset.known.residue - placement.start]).all(|it| it % finest == 0)
        });
        (if is_aligned { is_cell } else { is_cell.and(self.block.known(rest.equals(0))) }, position)
    }

    /// The pointer as one number. The run is out of range if that would seem to come from another object.
    pub(super) fn address(&mut self, expr: &Expr) -> Result<Term> {
        let mut pointer = self.pointer(expr)?;
        let (distance, space) = (pointer.distance.beyond(0), &self.aiming.space);
        pointer.root = self.block.confined(&pointer.root, space.pointers());
        let moved = pointer.root.plus(&distance);
        let mut strays =
            Term::any(self.hits(&pointer).iter().map(|hit| hit.when.and(hit.offset().outside(space.window()))));
        let plain = pointer.aims.plain.exact().map_or(pointer.root.within(space.plain), Term::from);
        let is_plain = pointer.root.compare(BinaryOp::Le, space.plain.high);
        strays = strays.or(is_plain.and(plain.plus(&distance).outside(space.plain)));
        self.block.stop_if(&strays, OUT_OF_RANGE);
        Ok(moved.within(space.pointers()))
    }

    /// A number as a pointer. The run is out of range if that would look like an address.
    pub(super) fn plain_pointer(&mut self, number: &Term) -> Term {
        let space = &self.aiming.space;
        let is_beyond = number.value().is_some() && number.range.low > space.pointers().high;
        if !space.extents.is_empty() && !is_beyond {
            let is_large = self.block.decided(number.compare(BinaryOp::Gt, space.plain.high));
            self.block.stop_if(&is_large, OUT_OF_RANGE);
        }
        number.clone()
    }

    /// Which object a pointer leads into, as a number that is 0 for none.
    pub(super) fn object_number(&mut self, pointer: &Term) -> Term {
        let (space, first) = (&self.aiming.space, self.aiming.space.plain.high + 1);
        let pointer = self.block.confined(pointer, space.pointers());
        let number =
            pointer.within(Range::new(first, space.pointers().high)).minus(first - space.span).over(space.span);
        self.block.select(&pointer.below(first), 0, number)
    }

    /// The model's addresses are in the spec's order, except that blocks are used again and that they are small.
    pub(super) fn require_order(&mut self, a: &Expr, b: &Expr) -> Result<()> {
        for (number, other) in [(a, b), (b, a)] {
            if number.as_const().is_some_and(|number| number > self.aiming.space.pointers().high) {
                let is_address = self.is_address(other)?;
                self.block.stop_if(&is_address, OUT_OF_RANGE);
            }
        }
        if [a, b].iter().all(|it| self.aiming.of(self.function, it).has_blocks()) {
            let (a, b, space) = (self.integer(a)?, self.integer(b)?, &self.aiming.space);
            let are_blocks = space.is_pooled(&a).and(space.is_pooled(&b));
            self.block.stop_if(&are_blocks.and(space.block_of(&a).differs(space.block_of(&b))), OUT_OF_RANGE);
        }
        Ok(())
    }
}
