//! States as numbered components: one for the shared memory, and one for each thread.
//!
//! The globals are cut into pages, so that a move packs and unpacks only the pages that differ. A thread
//! keeps only its live locals, and no trace of which client it is.

use std::{hash::BuildHasher, ops::Range};

use itertools::Itertools;

use super::{
    program::Program,
    store::{Packed, Reader, Store},
    world::{ANONYMOUS, Block, BlockState, End, Frame, Rest, Slot, Thread, UNSET, World},
};
use crate::spec::{FunctionId, MASKED, Priority, Role, StepId, arithmetic::pointer, interpret::Phase};

const PAGE_CELLS: usize = 64;
/// The component of a client before its first call, and of an anonymous thread that has been joined.
pub const IDLE: u32 = 0;

#[derive(Default)]
pub struct Codec {
    /// A thread keeps only the locals that it may use, even where others point to blocks.
    pub drops_pointers: bool,
    /// A shared component is the rest of the shared state, then its one page or the numbers of its pages.
    shared: Store,
    pages: Store,
    frames: Store,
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
    /// The function that it goes on running in, and can never leave.
    pub trapped_in: Option<FunctionId>,
    pub calls: u32,
    pub held: Vec<Slot>,
    pub asleep_on: Option<Slot>,
    /// Only a signal is sure to get it going.
    pub sleeps_for_good: bool,
    pub retests: bool,
    /// It is in the initialiser or the destructor, so no other client can come.
    pub is_sole: bool,
    /// It has been started, and has not moved.
    pub is_new: bool,
    pub result: Option<i128>,
    /// Those into blocks.
    pub pointers: Vec<i128>,
    /// The component that a signal makes of it.
    pub woken: u32,
    /// Anonymous threads are sorted by this, which does not depend on the numbers of blocks.
    pub rank: u64,
}

impl Outline {
    pub fn names_blocks(&self) -> bool {
        !self.pointers.is_empty() || self.held.iter().chain(&self.asleep_on).any(|it| matches!(it, Slot::Heap(..)))
    }
}

impl Codec {
    pub fn is_full(&self) -> bool {
        self.shared.bytes() + self.pages.bytes() + self.threads.bytes() > Store::MAX_BYTES
    }

    pub fn shared_components(&self) -> u32 {
        self.shared.len() as u32
    }

    pub fn is_loaded(&self, id: u32) -> bool {
        self.loaded == Some(id)
    }

    /// The world must hold no change that has not been rolled back.
    pub fn load_shared(&mut self, id: u32, world: &mut World) {
        self.loaded = Some(id);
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
            write_rest(self.row.restart(), &world.rest, true);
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
        write_rest(self.row.restart(), &world.rest, true);
        self.changed_pages.iter().for_each(|&page| _ = self.row.count(page));
        self.shared.intern(&self.row).0
    }

    /// A number for all of it but the cells of its blocks.
    pub fn save_frame(&mut self, rest: &Rest) -> u32 {
        write_rest(self.row.restart(), rest, false);
        self.frames.intern(&self.row).0
    }

    fn save_page(&mut self, world: &World, page: usize) -> u32 {
        self.row.restart();
        world.globals.iter().skip(page * PAGE_CELLS).take(PAGE_CELLS).for_each(|&value| _ = self.row.value(value));
        self.pages.intern(&self.row).0
    }

    pub fn save_thread(&mut self, program: &Program, thread: &Thread) -> u32 {
        let row =
            self.row.restart().count(thread.handle).count(thread.calls).count(thread.looping.map_or(2, u32::from));
        thread.result.iter().fold(row.count(thread.result.is_some()), |row, &result| row.value(result));
        write_slots(row.count(thread.has_timer), &thread.held);
        write_slots(row, thread.asleep_on.as_slice());
        row.count(thread.frames.len());
        let mut base = 0;
        for frame in &thread.frames {
            let function = &program.functions[frame.function];
            row.count(frame.function.as_u32()).count(frame.step.as_u32());
            let live = kept(program, *frame, self.drops_pointers)
                .iter()
                .flat_map(|cells| &thread.locals[base..][cells.clone()]);
            live.for_each(|&value| _ = row.value(value));
            base += function.cells;
        }
        let (id, is_new) = self.threads.intern(&self.row);
        if is_new {
            let mut thread = Thread::default();
            self.load_thread(program, id, &mut thread);
            self.outlines.push(Outline::new(program, &thread, id));
            if thread.asleep_on.take().is_some() {
                if let Some(frame) = thread.frames.last_mut().filter(|_| thread.handle == ANONYMOUS) {
                    (frame.step, thread.has_timer) = (program.functions[frame.function].steps[frame.step].twin, false);
                }
                self.outlines[id as usize].woken = self.save_thread(program, &thread);
            }
        }
        id
    }

    /// Gives where the innermost frame starts.
    pub fn load_thread(&self, program: &Program, id: u32, thread: &mut Thread) -> usize {
        let mut row = self.threads.row(id);
        (thread.handle, thread.calls, thread.looping) =
            (row.count(), row.count(), [Some(false), Some(true), None][row.count() as usize]);
        thread.result = (row.count() == 1).then(|| row.value());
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
            kept(program, frame, self.drops_pointers)
                .iter()
                .for_each(|cells| thread.locals[base..][cells.clone()].fill_with(|| row.value()));
        }
        base
    }
}

impl Outline {
    fn new(program: &Program, thread: &Thread, id: u32) -> Self {
        let (spec, Thread { frames, asleep_on, .. }) = (&program.model.spec, thread);
        let step = frames.last().map(|it| &program.functions[it.function].steps[it.step]);
        let is_masked = frames.last().is_some_and(|it| spec.functions[it.function].is_in_section(it.step));
        let priority = frames.first().and_then(|it| spec.functions[it.function].priority);
        let values = || thread.locals.iter().chain(&thread.result).copied();
        let in_block = |value| pointer::split(value).filter(|(object, _)| *object >= program.shapes.globals.len());
        let rank = || {
            let values = values().map(|value| in_block(value).map(|(_, offset)| offset).ok_or(value)).collect_vec();
            foldhash::fast::FixedState::default().hash_one((frames, values, asleep_on.is_some()))
        };
        Self {
            priority,
            level: if is_masked && spec.has_handlers() { MASKED } else { priority },
            is_idle: frames.is_empty(),
            is_sole: frames
                .first()
                .is_some_and(|it| matches!(program.functions[it.function].role, Role::Initialiser | Role::Destructor)),
            looping: thread.looping,
            trapped_in: frames.last().filter(|_| step.is_some_and(|it| it.is_trap)).map(|it| it.function),
            calls: thread.calls,
            held: thread.held.clone(),
            asleep_on: *asleep_on,
            retests: step.is_some_and(|it| it.retests),
            sleeps_for_good: asleep_on.is_some() && !thread.has_timer,
            is_new: thread.handle > 0 && matches!(frames[..], [Frame { step: StepId::ENTRY, .. }]),
            result: thread.result,
            pointers: values().filter(|&value| in_block(value).is_some()).collect(),
            woken: id,
            rank: if thread.handle == ANONYMOUS { rank() } else { 0 },
        }
    }
}

fn kept<'p>(program: &'p Program, frame: Frame, drops_pointers: bool) -> &'p [Range<usize>] {
    let step = &program.functions[frame.function].steps[frame.step];
    if drops_pointers { &step.used } else { &step.live }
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

fn write_rest(row: &mut Packed, rest: &Rest, with_cells: bool) {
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
            block.cells.iter().filter(|_| with_cells).for_each(|&value| _ = row.value(value));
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
