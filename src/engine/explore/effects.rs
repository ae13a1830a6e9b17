//! What a move does to mutexes, condition variables and blocks.

use super::{
    compile::Cells,
    execute::{Bounds, Execution, Stop},
    log::{Acquired, Signal},
    program::Effect,
    world::{Block, BlockState, Slot, UNSET},
};
use crate::spec::{
    BuiltIn, Layout, Lifetime,
    arithmetic::{pointer, sync},
};

/// Looking further for a free number would make a long run take quadratic time.
const REUSED_BLOCKS: usize = 256;

impl Execution<'_, '_> {
    pub(super) fn allocate(&mut self, element: u32, count: i128, zeroed: bool) -> Option<i128> {
        let (shape, blocks) = (&self.program.shapes.elements[element as usize].0, &mut self.world.rest.blocks);
        let count = u32::try_from(count)
            .ok()
            .filter(|&count| u64::from(count) * shape.cells.len() as u64 <= Layout::MAX_CELLS)?;
        let cells =
            std::iter::repeat_n(shape.fresh_cells(zeroed), if shape.cells.is_empty() { 0 } else { count as usize });
        let index = blocks.iter().take(REUSED_BLOCKS).position(Option::is_none).unwrap_or(blocks.len());
        self.log.allocated += Bounds::CELLS / pointer::MAX_OBJECTS + count as usize * shape.cells.len();
        (self.log.allocated <= Bounds::CELLS).then_some(())?;
        blocks.resize(blocks.len().max(index + 1), None);
        blocks[index] = Some(Block { element, count, state: BlockState::Live, cells: cells.flatten().collect() });
        Some(pointer::new(self.program.shapes.globals.len() + index, 0))
    }

    pub(super) fn try_acquire(&mut self, mutex: &Cells, shared: bool) -> Result<bool, Stop> {
        let mutex = self.usable(mutex.slot(self.world))?;
        let Some(state) = sync::taken(self.world.load(mutex), shared) else { return Ok(false) };
        self.world.store(mutex, state);
        let thread = &mut self.world.thread;
        thread.held.insert(thread.held.partition_point(|&held| held < mutex), mutex);
        (thread.asleep_on, thread.has_timer) = (None, false);
        let touches = self.world.touched.get_mut().len()..usize::MAX;
        self.log.acquired.push(Acquired { mutex, is_shared: shared, touches });
        Ok(true)
    }

    pub(super) fn perform(&mut self, effect: &Effect, operand: usize) -> Result<(), Stop> {
        let (slot, address) = self.stores[operand];
        match effect {
            Effect::Release(_) => self.release(slot)?,
            Effect::Initialise(_) if slot == Slot::Nowhere => return Err(self.fault(BuiltIn::Memory)),
            Effect::Initialise(_) | Effect::Destroy(_) if sync::is_held(self.world.load(slot)) => {
                return Err(self.fault(BuiltIn::LockMisuse));
            }
            Effect::Initialise(_) => _ = self.world.store(slot, sync::READY),
            Effect::Destroy(_) => {
                let slot = self.usable(slot)?;
                self.world.store(slot, sync::DESTROYED);
            }
            Effect::Sleep(_, _, timed) => {
                (self.world.thread.asleep_on, self.world.thread.has_timer) = (Some(self.usable(slot)?), *timed);
                self.release(self.stores[operand + 1].0)?;
            }
            Effect::Wake { all, .. } => {
                let cond = self.usable(slot)?;
                self.log.signals.push(Signal { cond, all: *all, position: self.log.choices.len() });
            }
            Effect::Free(..) if address == 0 => {}
            Effect::Free(_, lifetime) => self.free(address, *lifetime).ok_or_else(|| self.fault(BuiltIn::Memory))?,
        }
        Ok(())
    }

    fn free(&mut self, address: i128, lifetime: Lifetime) -> Option<()> {
        let index = self.world.block_of(address).filter(|_| matches!(pointer::split(address), Some((_, 0))))?;
        let block = self.world.rest.blocks[index].as_mut()?;
        let is_freeable =
            block.state != BlockState::Freed && self.program.shapes.elements[block.element as usize].1 == lifetime;
        is_freeable.then(|| *block = Block { element: 0, count: 0, state: BlockState::Freed, cells: Vec::new() })
    }

    fn release(&mut self, mutex: Slot) -> Result<(), Stop> {
        self.usable(mutex)?;
        let Ok(position) = self.world.thread.held.binary_search(&mutex) else {
            return Err(self.fault(BuiltIn::LockMisuse));
        };
        self.world.thread.held.remove(position);
        self.log.released.extend((!self.log.released.contains(&mutex)).then_some(mutex));
        if let Some(Acquired { touches, .. }) = self.log.acquired.iter_mut().rfind(|it| it.mutex == mutex) {
            touches.end = touches.end.min(self.world.touched.get_mut().len());
        }
        self.world.store(mutex, sync::released(self.world.load(mutex)));
        Ok(())
    }

    fn usable(&mut self, slot: Slot) -> Result<Slot, Stop> {
        match self.world.load(slot) {
            _ if slot == Slot::Nowhere => Err(self.fault(BuiltIn::Memory)),
            UNSET | sync::DESTROYED => Err(self.fault(BuiltIn::LockMisuse)),
            _ => Ok(slot),
        }
    }
}
