//! Allocating and freeing blocks, and the sweep that finds leaks and makes blocks fit to use again.
//!
//! A block is used again only once nothing points to it, so a dangling pointer stays invalid for good.

use itertools::Itertools;

use super::{
    Lowering, Result,
    objects::{Column, Holder},
    pointers::Hit,
};
use crate::{
    analysis::points_to::Object,
    spec::{BinaryOp, BuiltIn, Expr, Lifetime, Place, StepId, Type},
    up::{
        bounds::MAX_ELEMENTS,
        control::{self, *},
        system::{Meaning, Transition},
        term::{Range, Slot, Term},
    },
};

/// Marks of a block that the sweep has reached, before and after it has followed the block's own pointers.
const FOUND: Symbol = Symbol("MARK_FOUND", 1);
const FOLLOWED: Symbol = Symbol("MARK_FOLLOWED", 2);

impl Lowering<'_> {
    pub(super) fn allocate(&mut self, step: StepId, element: &Type, count: &Expr, into: &Place) -> Result<()> {
        let (count, space) = (self.integer(count)?, &self.aiming.space);
        let Some((extent, pool)) = space.pool(Object::Allocated(self.function, step)) else { return Ok(()) };
        let size = pool.varies.then(|| {
            let count = self.block.confined(&count, Range::new(0, MAX_ELEMENTS.into()));
            count.times(i128::from(self.spec.layout.size_of(element)))
        });
        let is_used = |block: i128| BLOCKS.read_of(&(pool.first + block).into()).differs(UNUSED);
        self.block.stop_if(&Term::all((0..extent.blocks).map(is_used)), OUT_OF_RANGE);
        let mut chosen = Term::from(0);
        if extent.blocks > 1 {
            let slot = self.block.new_scratch();
            chosen = slot.read(Range::new(0, extent.blocks - 1));
            for block in 0..extent.blocks - 1 {
                self.block.set_if(&chosen.equals(block).and(is_used(block)), slot.clone(), block + 1);
            }
        }
        size.into_iter().for_each(|size| self.block.set(SIZES.slot_of(&chosen.plus(pool.first)), size));
        self.block.set(BLOCKS.slot_of(&chosen.plus(pool.first)), LIVE);
        let address = extent.address.plus(chosen.times(space.span));
        self.store_all(std::slice::from_ref(into), vec![(address, 1.into())])
    }

    /// The number of the block that this would free, or else -1 for NULL and -2 for an invalid pointer.
    /// Later stores do not change it.
    pub(super) fn freed_block(&mut self, expr: &Expr, lifetime: Lifetime) -> Result<Term> {
        let (pointer, value) = (self.pointer(expr)?, self.integer(expr)?);
        let is_null = self.block.decided(value.equals(0));
        let mut block = self.block.select(&is_null, -1, -2);
        for (hit, number) in self.blocks_of(self.hits(&pointer), |_, it| it == lifetime) {
            block = self.block.select(&self.is_live(&hit).and(hit.offset().equals(0)), number, block);
        }
        Ok(if block.value().is_some() { block } else { self.block.saved(&block) })
    }

    /// The hits in pools of the kind wanted, each with its block's number.
    fn blocks_of(&self, hits: Vec<Hit>, is_wanted: impl Fn(Object, Lifetime) -> bool) -> Vec<(Hit, Term)> {
        let numbered = |hit: Hit| {
            let (_, pool) = self.aiming.space.pool(hit.object).filter(|(_, it)| is_wanted(hit.object, it.lifetime))?;
            let number = hit.block.plus(pool.first);
            Some((hit, number))
        };
        hits.into_iter().filter_map(numbered).collect()
    }

    pub(super) fn free(&mut self, block: &Term) -> Result<()> {
        self.when(&block.below(0).not(), |this| {
            let slot = BLOCKS.slot_of(&block.within(Range::new(0, this.aiming.space.blocks - 1)));
            // One case may free a block twice.
            this.block.stop_if(&slot.read(Control::RANGE).equals(FREED), control::fault(BuiltIn::Memory));
            this.block.set(slot, FREED);
            this.block.set(UNSWEPT.slot(), 1);
            Ok(())
        })?;
        self.block.stop_if(&block.equals(-2), control::fault(BuiltIn::Memory));
        Ok(())
    }

    /// What the returning call hands to its client never leaks, nor does what that points to.
    pub(super) fn hand_over(&mut self) -> Result<()> {
        let locals = self.spec.handed_over(self.code()).map(|local| self.code().local_place(local));
        let cells = locals.flat_map(|local| local.scalars(&self.spec.layout)).filter(|it| it.ty().is_pointer());
        for cell in cells.collect_vec() {
            if !self.aiming.of(self.function, &cell.read()).has_blocks() {
                continue;
            }
            let pointer = self.pointer(&cell.read())?;
            let matters = |object, lifetime| lifetime == Lifetime::Heap || self.points_to_blocks(object);
            for (hit, number) in self.blocks_of(self.hits(&pointer), matters) {
                self.block.set_if(&self.is_live(&hit), BLOCKS.slot_of(&number), KEPT);
            }
        }
        Ok(())
    }

    fn points_to_blocks(&self, object: Object) -> bool {
        let placements = &self.aiming.space.extents[&object].placements;
        placements.iter().any(|placement| self.aiming.content(&placement.column).has_blocks())
    }

    /// Asks for a sweep if a pointer to a block is about to be overwritten.
    pub(super) fn forget(&mut self, column: &Column, old: &Term) {
        if self.aiming.content(column).has_blocks() {
            self.block.set_if(&self.aiming.space.is_pooled(old), UNSWEPT.slot(), 1);
        }
    }

    /// Follows pointers from the variables. It repeats until no block is left to follow.
    pub(super) fn sweep_transition(&mut self) -> Option<Transition> {
        let pools = self.aiming.space.pools();
        let blocks = pools.flat_map(|(object, extent, pool)| {
            (0..extent.blocks).map(move |block| (object, block, Term::from(pool.first + block), pool.lifetime))
        });
        let blocks = Some(blocks.collect_vec()).filter(|blocks| !blocks.is_empty())?;
        let mut roots = self.pointers_in(
            |holder| !matches!(holder, Holder::Object(Object::Allocated(..))) && !self.is_ghost(holder),
            None,
        );
        let leaves_blocks = self.aiming.content(&Column::EXIT_VALUES).has_blocks();
        roots.extend(self.every_thread().filter(|_| leaves_blocks).map(|thread| EXIT_VALUE.slot_of(&thread)));
        self.mark(&roots);
        for (_, _, number, lifetime) in &blocks {
            let is_root =
                BLOCKS.read_of(number).compare(BinaryOp::Ge, if *lifetime == Lifetime::Stack { LIVE } else { KEPT });
            self.block.set_if(&is_root.and(MARKS.read_of(number).equals(0)), MARKS.slot_of(number), FOUND);
        }
        let mut is_done = Term::truth(true);
        for (object, block, number, _) in &blocks {
            let pointers = self.pointers_in(|holder| holder == Holder::Object(*object), Some(*block));
            if !pointers.is_empty() {
                let is_next =
                    MARKS.read_of(number).equals(FOUND).and(BLOCKS.read_of(number).compare(BinaryOp::Ge, LIVE));
                let outer = self.block.open(&is_next);
                self.block.set(MARKS.slot_of(number), FOLLOWED);
                self.mark(&pointers);
                self.block.close_if(outer, &is_next);
                is_done = is_done.and(is_next.not());
            }
        }
        let outer = self.block.open(&is_done);
        blocks.iter().for_each(|(_, _, number, lifetime)| self.end_if_lost(number, *lifetime));
        // What a monitor remembers keeps an address from being used again, but not a block from leaking.
        self.mark(&self.pointers_in(|holder| self.is_ghost(holder), None));
        blocks.iter().for_each(|(object, block, number, _)| self.recycle(*object, *block, number));
        self.block.set(UNSWEPT.slot(), 0);
        self.block.close_if(outer, &is_done);
        let guard = UNSWEPT.read().equals(1).and(going().or(OUTCOME.read().equals(ENDED)));
        let note = "Finds the blocks that nothing points to any more.";
        Some(self.unguarded_transition(&["sweep", "blocks"], Meaning::Chore, note.into(), guard))
    }

    /// The cells that may point to blocks: all of these holders', or those of one block of their pool.
    fn pointers_in(&self, is_wanted: impl Fn(Holder) -> bool, block: Option<i128>) -> Vec<Slot> {
        let columns =
            self.variables.columns().filter(|it| is_wanted(it.holder) && self.aiming.content(it).has_blocks());
        columns.flat_map(|column| self.value_slots(column, block)).collect()
    }

    fn mark(&mut self, pointers: &[Slot]) {
        let space = &self.aiming.space;
        for pointer in pointers.iter().map(|slot| slot.read(space.pointers())) {
            let block = space.block_of(&pointer);
            let is_new = space.is_pooled(&pointer).and(MARKS.read_of(&block).equals(0));
            self.block.set_if(&is_new, MARKS.slot_of(&block), FOUND);
        }
    }

    fn end_if_lost(&mut self, number: &Term, lifetime: Lifetime) {
        let is_lost = MARKS.read_of(number).equals(0).and(BLOCKS.read_of(number).equals(LIVE));
        if lifetime != Lifetime::Stack {
            let outer = self.block.open(&is_lost);
            self.block.set(BLOCKS.slot_of(number), FREED);
            if lifetime == Lifetime::Heap && self.may_leak() {
                self.block.set(LEAKED.slot(), 1);
            }
            self.block.close_if(outer, &is_lost);
        }
    }

    pub(super) fn may_leak(&self) -> bool {
        !self.spec.allows_leaks && self.aiming.space.pools().any(|(_, _, pool)| pool.lifetime == Lifetime::Heap)
    }

    /// Clears a block that has ended, so that equal states look equal, and so that it is new when next used.
    fn recycle(&mut self, object: Object, block: i128, number: &Term) {
        let (is_freed, is_forgotten) = (BLOCKS.read_of(number).equals(FREED), MARKS.read_of(number).equals(0));
        let outer = self.block.open(&is_freed);
        self.clear(|holder| holder == Holder::Object(object), &block.into());
        if self.aiming.space.pool(object).is_some_and(|(_, pool)| pool.varies) {
            self.block.set(SIZES.slot_of(number), 0);
        }
        self.stop_watching(object, block);
        self.block.set_if(&is_forgotten, BLOCKS.slot_of(number), UNUSED);
        self.block.close_if(outer, &is_freed);
        self.block.set(MARKS.slot_of(number), 0);
    }
}
