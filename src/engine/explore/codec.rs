//! States as numbered components: one for the shared memory, and one for each thread.
//!
//! The globals are cut into pages, so that a move packs and unpacks only the pages that differ. A thread
//! keeps only its live locals, and no trace of which client it is.

use super::{
    program::Program,
    store::{Packed, Reader, Store},
    world::{Block, BlockState, End, Frame, Rest, Slot, Thread, UNSET, World},
};
use crate::spec::{FunctionId, MASKED, Priority, Role, StepId, arithmetic::pointer, interpret::Phase};

const PAGE_CELLS: usize = 64;

#[derive(Default)]
pub struct Codec {
    /// A shared component is the rest of the shared state, then its one page or the numbers of its pages.
    shared: Store,
    pages: Store,
    threads: Store,
    /// What a search needs to know of each thread component without unpacking it.
    pub outlines: Vec<Outline>,
    /// The shared component in the world, and its pages.
    loaded: Option<u32>,
    loaded_pages: Vec<u32>,
    changed_pages: Vec<u32>,
    row: Packed,
}

pub struct Outline {
    pub is_idle: bool,
    pub priority: Priority,
    /// Nothing of a lower priority moves while it is like this.
    pub level: Priority,
    pub looping: Option<bool>,
    pub calls: u32,
    pub held: Vec<Slot>,
    pub asleep_on: Option<Slot>,
    /// Only a signal is sure to get it going.
    pub sleeps_for_good: bool,
    pub retests: bool,
    /// It is in the initialiser or the destructor, so no other client can come.
    pub is_sole: bool,
    pub pointers: Vec<i128>,
}

impl Codec {
    pub fn bytes(&self) -> usize {
        self.shared.bytes() + self.pages.bytes() + self.threads.bytes() + self.outlines.len() * size_of::<Outline>()
    }

    pub fn shared_components(&self) -> u32 {
        self.shared.len() as u32
    }

    /// The world must hold no change that has not been rolled back.
    pub fn load_shared(&mut self, id: u32, world: &mut World) {
        if self.loaded.replace(id) == Some(id) {
            return;
        }
        let mut row = self.shared.row(id);
        read_rest(&mut row, &mut world.rest);
        if world.globals.len() <= PAGE_CELLS {
            return world.globals.fill_with(|| row.value());
        }
        for ((page, loaded), cells) in
            row.counts().zip(&mut self.loaded_pages).zip(world.globals.chunks_mut(PAGE_CELLS))
        {
            if std::mem::replace(loaded, page) != page {
                let mut row = self.pages.row(page);
                cells.fill_with(|| row.value());
            }
        }
    }

    /// Packs the first state, and takes it as the one that is loaded.
    pub fn save_first(&mut self, world: &mut World) -> u32 {
        world.undo.clear();
        self.loaded_pages =
            (0..world.globals.len().div_ceil(PAGE_CELLS)).map(|page| self.save_page(world, page)).collect();
        let id = self.save_shared(world);
        self.loaded = Some(id);
        id
    }

    pub fn save_shared(&mut self, world: &World) -> u32 {
        if world.globals.len() <= PAGE_CELLS {
            write_rest(self.row.restart(), &world.rest);
            world.globals.iter().for_each(|&value| _ = self.row.value(value));
            return self.shared.intern(&self.row).0;
        }
        self.changed_pages.clone_from(&self.loaded_pages);
        world.undo.iter().for_each(|&(cell, _)| self.changed_pages[cell as usize / PAGE_CELLS] = u32::MAX);
        for page in 0..self.changed_pages.len() {
            if self.changed_pages[page] == u32::MAX {
                self.changed_pages[page] = self.save_page(world, page);
            }
        }
        write_rest(self.row.restart(), &world.rest);
        self.changed_pages.iter().for_each(|&page| _ = self.row.count(page));
        self.shared.intern(&self.row).0
    }

    fn save_page(&mut self, world: &World, page: usize) -> u32 {
        self.row.restart();
        world.globals.iter().skip(page * PAGE_CELLS).take(PAGE_CELLS).for_each(|&value| _ = self.row.value(value));
        self.pages.intern(&self.row).0
    }

    pub fn save_thread(&mut self, program: &Program, thread: &Thread) -> u32 {
        let row =
            self.row.restart().count(thread.handle).count(thread.calls).count(thread.looping.map_or(2, u32::from));
        write_slots(row.count(thread.has_timer), &thread.held);
        write_slots(row, thread.asleep_on.as_slice());
        row.count(thread.frames.len());
        let mut base = 0;
        for frame in &thread.frames {
            let function = &program.functions[frame.function];
            row.count(frame.function.as_u32()).count(frame.step.as_u32());
            let live = function.steps[frame.step].live.iter().flat_map(|cells| &thread.locals[base..][cells.clone()]);
            live.for_each(|&value| _ = row.value(value));
            base += function.cells;
        }
        let (id, is_new) = self.threads.intern(&self.row);
        if is_new {
            let mut kept = Thread::default();
            self.load_thread(program, id, &mut kept);
            let Thread { looping, calls, held, asleep_on, has_timer, frames, mut locals, .. } = kept;
            locals.retain(|&value| pointer::split(value).is_some());
            locals.shrink_to_fit();
            let spec = &program.model.spec;
            let is_masked = frames.last().is_some_and(|it| spec.functions[it.function].is_in_section(it.step));
            let priority = frames.first().and_then(|it| spec.functions[it.function].priority);
            self.outlines.push(Outline {
                priority,
                level: if is_masked && spec.has_handlers() { MASKED } else { priority },
                is_idle: frames.is_empty(),
                is_sole: frames.first().is_some_and(|it| {
                    matches!(program.functions[it.function].role, Role::Initialiser | Role::Destructor)
                }),
                looping,
                calls,
                held,
                asleep_on,
                retests: frames.last().is_some_and(|it| program.functions[it.function].steps[it.step].retests),
                sleeps_for_good: asleep_on.is_some() && !has_timer,
                pointers: locals,
            });
        }
        id
    }

    /// Gives where the innermost frame starts.
    pub fn load_thread(&self, program: &Program, id: u32, thread: &mut Thread) -> usize {
        let mut row = self.threads.row(id);
        (thread.handle, thread.calls, thread.looping) =
            (row.count(), row.count(), [Some(false), Some(true), None][row.count() as usize]);
        thread.has_timer = row.count() == 1;
        thread.held.clear();
        (0..row.count()).for_each(|_| thread.held.push(read_slot(&mut row)));
        thread.asleep_on = (row.count() == 1).then(|| read_slot(&mut row));
        thread.frames.clear();
        thread.locals.clear();
        let mut base = 0;
        for _ in 0..row.count() {
            let frame = Frame { function: FunctionId::from_u32(row.count()), step: StepId::from_u32(row.count()) };
            let function = &program.functions[frame.function];
            base = thread.locals.len();
            thread.frames.push(frame);
            thread.locals.resize(base + function.cells, UNSET);
            function.steps[frame.step]
                .live
                .iter()
                .for_each(|cells| thread.locals[base..][cells.clone()].fill_with(|| row.value()));
        }
        base
    }
}

fn write_slots(row: &mut Packed, slots: &[Slot]) {
    row.count(slots.len());
    for slot in slots {
        match *slot {
            Slot::Heap(block, cell) => row.count(block + 1).count(cell),
            Slot::Global(cell) | Slot::Local(cell) => row.count(0).count(cell),
            Slot::Nowhere => row.count(0).count(u32::MAX),
        };
    }
}

fn read_slot(row: &mut Reader) -> Slot {
    match (row.count().checked_sub(1), row.count()) {
        (Some(block), cell) => Slot::Heap(block, cell),
        (None, cell) => Slot::Global(cell),
    }
}

const PHASES: [Phase; 3] = [Phase::Starting, Phase::Running, Phase::Ending];
const BLOCK_STATES: [BlockState; 3] = [BlockState::Live, BlockState::HandedOut, BlockState::Freed];

fn write_rest(row: &mut Packed, rest: &Rest) {
    row.count(2 * rest.phase as u32 + u32::from(rest.begun)).count(rest.ends.len());
    for end in &rest.ends {
        match *end {
            End::Running => row.count(0),
            End::Joined => row.count(1),
            End::Ended(result) => row.count(2).value(result),
        };
    }
    row.count(rest.blocks.len());
    for block in &rest.blocks {
        row.count(block.as_ref().map_or(BLOCK_STATES.len(), |block| block.state as usize));
        if let Some(block) = block {
            row.count(block.element).count(block.count).count(block.cells.len());
            block.cells.iter().for_each(|&value| _ = row.value(value));
        }
    }
}

fn read_rest(row: &mut Reader, rest: &mut Rest) {
    let stage = row.count() as usize;
    (rest.phase, rest.begun) = (PHASES[stage / 2], stage % 2 == 1);
    rest.ends.clear();
    for _ in 0..row.count() {
        rest.ends.push(match row.count() {
            0 => End::Running,
            1 => End::Joined,
            _ => End::Ended(row.value()),
        });
    }
    rest.blocks.clear();
    for _ in 0..row.count() {
        rest.blocks.push(BLOCK_STATES.get(row.count() as usize).map(|&state| {
            let (element, count) = (row.count(), row.count());
            Block { element, count, state, cells: (0..row.count()).map(|_| row.value()).collect() }
        }));
    }
}
