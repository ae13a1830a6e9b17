//! The unpacked state that one move works on: the shared memory, and the thread that moves.

use std::{cell::RefCell, ops::Range, rc::Rc};

use super::ranges::Ranges;
use crate::spec::{Cell, FunctionId, Layout, Lifetime, StepId, Type, arithmetic::pointer, interpret::Phase};

/// Stands for a cell that was never set. Only a 128-bit integer could have this value, by a chance of one in 2^128.
pub const UNSET: i128 = i128::MIN + 0x5eed_0bad_c0de_f00d_7a11;

const LONGEST_TRACE: usize = 256;

/// The handle of a thread that the C started, where only its place in the state says which it is.
pub const ANONYMOUS: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Slot {
    Global(u32),
    /// Counted from the innermost frame's first cell.
    Local(u32),
    Heap(u32, u32),
    Nowhere,
}

pub struct World {
    pub shapes: Rc<Shapes>,
    pub globals: Vec<i128>,
    /// The old values of the globals that this move has changed.
    pub undo: Vec<(u32, i128)>,
    pub rest: Rest,
    pub thread: Thread,
    /// Where the innermost frame starts in the thread's locals.
    pub base: usize,
    /// The accesses of this move that might race, each with whether it writes.
    pub touched: RefCell<Vec<(Slot, bool)>>,
    /// The shared cells that have been loaded or stored, while that is wanted and they are few.
    pub trace: RefCell<Option<Vec<Slot>>>,
    pub ranges: Ranges,
    /// A hash of the cases taken, the cells picked, and how the operands of each comparison were ordered.
    pub signature: std::cell::Cell<u64>,
}

/// The shared state other than the globals.
#[derive(Clone, PartialEq)]
pub struct Rest {
    pub phase: Phase,
    /// The initialiser or `main` has been called.
    pub begun: bool,
    /// `None` is a number that is free to use again.
    pub blocks: Vec<Option<Block>>,
    /// For each thread that was started.
    pub ends: Vec<End>,
}

#[derive(Clone, PartialEq)]
pub struct Block {
    pub element: u32,
    pub count: u32,
    pub state: BlockState,
    pub cells: Vec<i128>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BlockState {
    Live,
    /// Live, and a client was given a pointer to it, or the process ended with one.
    HandedOut,
    Freed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Running,
    Ended(i128),
    Joined,
}

#[derive(Clone, Default, PartialEq)]
pub struct Thread {
    /// 0 for a client, so that clients in like states are equal. For the same reason it may be [`ANONYMOUS`].
    pub handle: u32,
    /// What an anonymous thread has ended with.
    pub result: Option<i128>,
    /// Counted only if `--calls` bounds it.
    pub calls: u32,
    pub held: Vec<Slot>,
    pub asleep_on: Option<Slot>,
    pub has_timer: bool,
    /// Set if its last move never ends, to whether it keeps changing something.
    pub looping: Option<bool>,
    pub frames: Vec<Frame>,
    pub locals: Vec<i128>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: FunctionId,
    pub step: StepId,
}

impl Frame {
    /// For what happens at no step in particular.
    pub const NOWHERE: Self = Self { function: FunctionId::NONE, step: StepId::ENTRY };
}

/// Where the cells of each kind of object lie.
#[derive(Default)]
pub struct Shapes {
    /// Each with the position of its first cell.
    pub globals: Vec<(u32, Shape)>,
    /// What each allocating step makes an array of.
    pub elements: Vec<(Shape, Lifetime)>,
}

pub struct Shape {
    pub size: u64,
    pub cells: Vec<Cell>,
}

impl Shape {
    pub fn new(layout: &Layout, ty: &Type) -> Self {
        Self { size: layout.size_of(ty), cells: layout.cells(ty) }
    }

    pub fn fresh_cells(&self, zeroed: bool) -> impl Iterator<Item = i128> + Clone {
        self.cells.iter().map(move |cell| if zeroed && !cell.ty.is_sync() { 0 } else { UNSET })
    }

    fn find(&self, offset: u64, ty: &Type) -> Option<(u32, &Type)> {
        let index = self.cells.binary_search_by_key(&offset, |cell| cell.offset).ok()?;
        self.cells[index].ty.aliases(ty).then(|| (index as u32, &self.cells[index].ty))
    }
}

impl World {
    #[inline]
    pub fn sign(&self, mark: u64) {
        self.signature.set((self.signature.get() ^ mark).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1));
    }

    #[inline]
    fn note(&self, slot: Slot) {
        if !matches!(slot, Slot::Local(_) | Slot::Nowhere) {
            let mut trace = self.trace.borrow_mut();
            trace.take_if(|it| {
                it.push(slot);
                it.len() > LONGEST_TRACE
            });
        }
    }

    #[inline]
    pub fn load(&self, slot: Slot) -> i128 {
        self.note(slot);
        self.peek(slot)
    }

    /// Leaves no trace.
    #[inline]
    pub fn peek(&self, slot: Slot) -> i128 {
        match slot {
            Slot::Global(cell) => self.globals[cell as usize],
            Slot::Local(cell) => self.thread.locals[self.base + cell as usize],
            Slot::Heap(block, cell) => self.block(block).and_then(|it| it.cells.get(cell as usize)).map_or(0, |it| *it),
            Slot::Nowhere => 0,
        }
    }

    /// Gives the old value.
    #[inline]
    pub fn store(&mut self, slot: Slot, value: i128) -> i128 {
        self.note(slot);
        let cell = match slot {
            Slot::Global(cell) => {
                self.undo.push((cell, self.globals[cell as usize]));
                Some(&mut self.globals[cell as usize])
            }
            Slot::Local(cell) => Some(&mut self.thread.locals[self.base + cell as usize]),
            Slot::Heap(block, cell) => {
                self.rest.blocks[block as usize].as_mut().and_then(|it| it.cells.get_mut(cell as usize))
            }
            Slot::Nowhere => None,
        };
        cell.map_or(value, |cell| std::mem::replace(cell, value))
    }

    pub fn roll_back(&mut self) {
        for (cell, value) in self.undo.drain(..).rev() {
            self.globals[cell as usize] = value;
        }
    }

    fn block(&self, block: u32) -> Option<&Block> {
        self.rest.blocks.get(block as usize)?.as_ref()
    }

    /// The block that a value points into.
    pub fn block_of(&self, value: i128) -> Option<usize> {
        pointer::split(value)?.0.checked_sub(self.shapes.globals.len()).filter(|&block| block < self.rest.blocks.len())
    }

    /// Keeps the blocks that these of the thread's locals point to from ever leaking.
    pub fn hand_out(&mut self, locals: Range<usize>) {
        for local in locals {
            let block = self.block_of(self.thread.locals[local]).and_then(|it| self.rest.blocks[it].as_mut());
            block.into_iter().filter(|it| it.state == BlockState::Live).for_each(|it| it.state = BlockState::HandedOut);
        }
    }

    /// The live object that holds `size` bytes at this address, and the offset in it.
    pub fn extent(&self, address: i128, size: u64) -> Option<(usize, u64)> {
        let (object, offset) = pointer::split(address)?;
        let length = match self.shapes.globals.get(object) {
            Some((_, shape)) => shape.size,
            None => {
                let block = self
                    .block((object - self.shapes.globals.len()) as u32)
                    .filter(|it| it.state != BlockState::Freed)?;
                self.shapes.elements[block.element as usize].0.size * u64::from(block.count)
            }
        };
        let offset = u64::try_from(offset).ok()?;
        (offset.saturating_add(size) <= length).then_some((object, offset))
    }

    /// The cell at this address that may be accessed as a `ty`, and its own type.
    pub fn resolve(&self, address: i128, ty: &Type, size: u64) -> Option<(Slot, &Type)> {
        let (object, offset) = self.extent(address, size)?;
        if let Some((first, shape)) = self.shapes.globals.get(object) {
            return shape.find(offset, ty).map(|(cell, ty)| (Slot::Global(first + cell), ty));
        }
        let block = (object - self.shapes.globals.len()) as u32;
        let shape = &self.shapes.elements[self.block(block)?.element as usize].0;
        let (cell, ty) = shape.find(offset.checked_rem(shape.size)?, ty)?;
        Some((Slot::Heap(block, (offset / shape.size) as u32 * shape.cells.len() as u32 + cell), ty))
    }

    /// Forgets the freed blocks that nothing points to, and says whether a live one has leaked. `roots` are
    /// the values that threads hold.
    pub fn collect_garbage(&mut self, roots: impl IntoIterator<Item = i128>) -> bool {
        let is_root = |block: &&Block| {
            block.state == BlockState::HandedOut || self.shapes.elements[block.element as usize].1 == Lifetime::Stack
        };
        let results =
            self.rest.ends.iter().filter_map(|end| if let End::Ended(result) = end { Some(result) } else { None });
        let kept = self.rest.blocks.iter().flatten().filter(is_root).flat_map(|block| &block.cells);
        let values = roots.into_iter().chain(self.globals.iter().chain(results).chain(kept).copied());
        let mut pending: Vec<_> = values.filter_map(|value| self.block_of(value)).collect();
        let mut reached: Vec<_> = (self.rest.blocks.iter())
            .map(|block| block.as_ref().is_some_and(|block| block.state != BlockState::Freed && is_root(&block)))
            .collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                pending.extend(
                    self.rest.blocks[block].iter().flat_map(|it| &it.cells).filter_map(|&value| self.block_of(value)),
                );
            }
        }
        let mut leaks = false;
        for (block, _) in self.rest.blocks.iter_mut().zip(reached).filter(|(_, reached)| !reached) {
            let is_heap = |block: &Block| self.shapes.elements[block.element as usize].1 == Lifetime::Heap;
            leaks |= block.take().is_some_and(|block| block.state == BlockState::Live && is_heap(&block));
        }
        while self.rest.blocks.pop_if(|block| block.is_none()).is_some() {}
        leaks
    }
}
