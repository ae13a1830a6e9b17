//! Puts a state's heap in order: what nothing points to is dropped, and in a reduced search the rest is numbered as it is
//! reached, so that states which differ only in the order of their allocations are one.

use super::{
    mover::Mover,
    world::{Block, End, Slot, Thread, World},
};
use crate::{
    analysis::{points_to::Object, sharing::Sharing},
    spec::{BinaryOp, Expr, ExprKind, FunctionId, Spec, arithmetic::pointer},
};

/// Whether a pointer to a block may be ordered against another, or turned into a number.
pub fn sees_addresses(spec: &Spec, sharing: &Sharing) -> bool {
    let sees = |function, part: &Expr| {
        let operands = match part.kind() {
            ExprKind::Cast(_) if part.ty().is_pointer() => return false,
            ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, ..) => return false,
            ExprKind::Binary(BinaryOp::Add, ..) if part.ty().is_pointer() => return false,
            kind @ (ExprKind::Cast(_) | ExprKind::Binary(..) | ExprKind::Overflows(..)) => kind.operands(),
            _ => return false,
        };
        operands.flat_map(|it| sharing.points_to.targets(function, it)).any(|it| matches!(it, Object::Allocated(..)))
    };
    let in_code = spec
        .functions
        .iter()
        .flat_map(|(id, it)| it.steps.values().flat_map(|step| step.expressions()).map(move |expr| (id, expr)));
    let in_rules = spec.rules().flat_map(|(_, rule)| {
        rule.expressions().into_iter().map(|expr| (rule.function().unwrap_or(FunctionId::NONE), expr))
    });
    in_code.chain(in_rules).any(|(function, expr)| expr.any(&|part| sees(function, part)))
}

impl Mover<'_, '_> {
    /// Says whether a block has leaked. `swap` hears of the threads that change places.
    pub fn tidy(&mut self, state: &mut [u32], swap: impl FnMut(usize, usize)) -> bool {
        self.load(state[0]);
        let (outlines, threads) = (&self.codec.outlines, state[1..].iter());
        let roots = threads.flat_map(|&thread| &outlines[thread as usize].pointers).copied();
        let leaks = self.world.collect_garbage(roots.clone());
        let numbering = self.renumbers().then(|| Numbering::of(&self.world, roots)).flatten();
        if let Some(numbering) = &numbering {
            numbering.apply_to_shared(&mut self.world);
            let mut thread = Thread::default();
            for component in &mut state[1..] {
                if self.codec.outlines[*component as usize].names_blocks() {
                    self.codec.load_thread(self.program, *component, &mut thread);
                    numbering.apply_to_thread(&mut thread);
                    *component = self.codec.save_thread(self.program, &thread);
                }
            }
            self.roll().arrange(state, swap);
        }
        if self.has_changed_shared() {
            state[0] = self.codec.save_shared(&self.world);
            self.restore();
        }
        let cells: usize = self.world.rest.blocks.iter().flatten().map(|block| block.cells.len()).sum();
        self.work += (1 + cells as u64 / 16) * if numbering.is_some() { 4 } else { 1 };
        leaks && !self.program.model.spec.allows_leaks
    }

    /// Whether the last move, of a thread that has become another component, may leave the heap out of order.
    pub(super) fn has_disturbed_heap(&self, [before, after]: [u32; 2]) -> bool {
        let (world, old) = (&self.world, &self.rest);
        let first_block = world.shapes.globals.len();
        let block = |value: i128| pointer::split(value).and_then(|(object, _)| object.checked_sub(first_block));
        let differ = |a: &i128, b: &i128| a != b && block(*a) != block(*b);
        let have_changed = |(a, b): (&Option<Block>, &Option<Block>)| match (a, b) {
            (Some(a), Some(b)) => a.state != b.state || a.cells.iter().zip(&b.cells).any(|(a, b)| differ(a, b)),
            _ => a.is_some() || b.is_some(),
        };
        let [before, after] = [before, after].map(|it| &self.codec.outlines[it as usize].pointers);
        // Such a block's number may depend on the place of the thread that points to it.
        let is_own = |&value: &i128| {
            let found = block(value).and_then(|it| world.rest.blocks.get(it)?.as_ref());
            found.is_some_and(|it| it.cells.is_empty() || !self.program.made_by_main[it.element as usize])
        };
        let has_results = |ends: &[End]| ends.iter().any(|end| matches!(end, End::Ended(it) if block(*it).is_some()));
        !world.rest.blocks.is_empty()
            && (before != after
                || world.rest.blocks.len() != old.blocks.len()
                || old.blocks.iter().zip(&world.rest.blocks).any(have_changed)
                || world.undo.iter().any(|(cell, old)| differ(old, &world.globals[*cell as usize]))
                || has_results(&old.ends)
                || has_results(&world.rest.ends)
                || !self.log.spawned.is_empty()
                || (self.renumbers() && after.iter().any(is_own)))
    }
}

struct Numbering {
    /// For each block, its new number.
    numbers: Vec<usize>,
    /// The object that block 0 is.
    first: usize,
}

impl Numbering {
    /// Depth first from the globals, and then from `roots`. `None` if every block keeps its number.
    fn of(world: &World, roots: impl Iterator<Item = i128>) -> Option<Self> {
        let blocks = &world.rest.blocks;
        let (mut numbers, mut count, mut pending) = (vec![usize::MAX; blocks.len()], 0, Vec::new());
        let pointed = world.globals.iter().copied().chain(roots).filter_map(|value| world.block_of(value));
        let (used, free): (Vec<_>, Vec<_>) = (0..blocks.len()).partition(|&it| blocks[it].is_some());
        for root in pointed.chain(used).chain(free) {
            pending.push(root);
            while let Some(block) = pending.pop() {
                if numbers[block] == usize::MAX {
                    (numbers[block], count) = (count, count + 1);
                    let cells = blocks[block].iter().flat_map(|it| &it.cells);
                    pending.extend(cells.rev().filter_map(|&value| world.block_of(value)));
                }
            }
        }
        (!numbers.is_sorted()).then_some(Self { numbers, first: world.shapes.globals.len() })
    }

    fn value(&self, value: i128) -> i128 {
        let block = pointer::split(value).and_then(|(object, _)| object.checked_sub(self.first));
        let shift = block.and_then(|block| Some(*self.numbers.get(block)? as i128 - block as i128));
        value + (shift.unwrap_or(0) << pointer::OBJECT_SHIFT)
    }

    fn apply_to_shared(&self, world: &mut World) {
        for cell in 0..world.globals.len() {
            let value = self.value(world.globals[cell]);
            if value != world.globals[cell] {
                world.store(Slot::Global(cell as u32), value);
            }
        }
        let old = std::mem::replace(&mut world.rest.blocks, vec![None; self.numbers.len()]);
        for (mut block, &number) in old.into_iter().zip(&self.numbers) {
            block.iter_mut().flat_map(|it| &mut it.cells).for_each(|value| *value = self.value(*value));
            world.rest.blocks[number] = block;
        }
        while world.rest.blocks.pop_if(|block| block.is_none()).is_some() {}
    }

    fn apply_to_thread(&self, thread: &mut Thread) {
        thread.locals.iter_mut().chain(&mut thread.result).for_each(|value| *value = self.value(*value));
        for slot in thread.held.iter_mut().chain(&mut thread.asleep_on) {
            if let Slot::Heap(block, _) = slot {
                *block = self.numbers.get(*block as usize).map_or(*block, |&it| it as u32);
            }
        }
        thread.held.sort_unstable();
    }
}
