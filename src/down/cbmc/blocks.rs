//! The harness's own memory, and the values that it gives to pointers.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    fmt,
};

use indexmap::IndexSet;
use serde::Serialize;

use super::{
    expr::Printer,
    parts::{self, PartView},
};
use crate::{
    analysis::points_to::Objects,
    down::{
        client,
        heap::{self, Block, Heap, Origin, Writers},
        obstacles,
        state::{is_hidden, leaves, parts_within, suffix},
        text::{comment, identifier, literal},
    },
    spec::{FunctionId, Lifetime, Place, Spec, StepId, Type},
};

/// Of one part. Any others keep arbitrary bits.
const MAX_POINTERS: usize = 64;
/// A product of variables, or a division by one, is followed only while its operands are nearer to zero than this.
/// A SAT solver cannot tell that two wide ones agree.
const SMALL: u32 = 16;

pub struct Memory<'a> {
    heap: &'a Heap,
    functions: &'a BTreeSet<FunctionId>,
    pub blocks: Vec<Block>,
    pub has_small_operands: Cell<bool>,
    picks: RefCell<IndexSet<Pick>>,
}

/// What checks on a heap are limited to.
#[derive(Clone, Copy)]
pub struct Bounds {
    is_pooled: bool,
    has_short_arrays: bool,
    has_small_operands: bool,
}

impl Bounds {
    /// Of several checks together, if any of them had a heap.
    pub fn of_all(each: impl IntoIterator<Item = Self>) -> Option<Self> {
        each.into_iter().reduce(|a, b| Self {
            is_pooled: a.is_pooled || b.is_pooled,
            has_short_arrays: a.has_short_arrays || b.has_short_arrays,
            has_small_operands: a.has_small_operands || b.has_small_operands,
        })
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let limits = [
            (self.is_pooled, format!("{} earlier blocks of each type, ", heap::OLD_BLOCKS)),
            (self.has_short_arrays, format!("arrays of up to {} elements, ", heap::ELEMENTS)),
            (self.has_small_operands, format!("operands below {SMALL} where variables multiply or divide, ")),
        ];
        let limits: String = limits.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words).collect();
        write!(f, "on heaps with {limits}pointers only to the start of an object or a field")
    }
}

/// The values that one kind of pointer may have.
#[derive(Serialize, PartialEq, Eq, Hash)]
struct Pick {
    addresses: Vec<String>,
    /// It may also be any small number, and not only NULL.
    may_be_opaque: bool,
    /// Smaller numbers stand for functions in the spec, so only an argument may be one.
    least: u32,
}

#[derive(Serialize)]
pub struct MemoryView {
    blocks: Vec<BlockView>,
    picks: Vec<Pick>,
    small: u32,
    bounds: String,
    /// Each pointer that the clients keep, and what gives it a value.
    handles: Vec<(String, String)>,
}

#[derive(Serialize)]
struct BlockView {
    name: String,
    label: String,
    ty: String,
    is_old: bool,
    /// It is there from the start.
    is_clients: bool,
    /// One of the file's functions allocates it.
    is_made_here: bool,
    is_array: bool,
    /// `free` may be given it.
    is_on_heap: bool,
}

impl<'a> Memory<'a> {
    /// See [`Heap::blocks`].
    pub fn new(spec: &Spec, heap: &'a Heap, functions: &'a BTreeSet<FunctionId>, calls: Option<usize>) -> Self {
        Self {
            heap,
            functions,
            blocks: heap.blocks(spec, functions, calls),
            has_small_operands: Cell::new(false),
            picks: RefCell::default(),
        }
    }

    /// The positions of the blocks that a step may allocate.
    pub fn made_by(&self, function: FunctionId, step: StepId) -> Vec<usize> {
        (0..self.blocks.len()).filter(|&it| self.blocks[it].origin == Origin::Step(function, step)).collect()
    }

    pub fn name(&self, printer: &Printer, block: usize) -> String {
        match self.blocks[block].origin {
            Origin::Clients(global) => printer.names.global(global),
            _ => format!("bimap_block_{block}"),
        }
    }

    pub fn place(&self, printer: &Printer, block: usize, place: &Place) -> String {
        self.name(printer, block) + &suffix(&place.path, |index| printer.text(index))
    }

    /// The function that turns any bits into a pointer for this place, to one of these objects.
    fn pick(&self, printer: &Printer, objects: &Objects, of: &Place) -> String {
        let pointees = heap::pointees(printer.names.outline.spec, &self.blocks, objects, of.ty()).into_iter();
        let address = |it: heap::Pointee| match it.block {
            Some(block) => format!("&{}", self.place(printer, block, &it.place)),
            None => printer.address(&it.place).to_string(),
        };
        let addresses: Vec<_> = pointees.map(address).collect();
        let least = if of.is_shared() { obstacles::FUNCTIONS_END as u32 } else { 0 };
        let may_be_opaque = addresses.is_empty() || of.ty().element() == Some(&Type::Void);
        format!("bimap_pointer_{}", self.picks.borrow_mut().insert_full(Pick { addresses, may_be_opaque, least }).0)
    }

    pub fn any_argument(&self, printer: &Printer, function: FunctionId, parameter: &Place) -> String {
        let objects = self.heap.sharing.points_to.targets(function, &parameter.read());
        format!("{}(nondet_bimap_pointer())", self.pick(printer, &objects, parameter))
    }

    /// Statements that give a meaning to the arbitrary bits in each pointer of a part.
    pub fn aim(&self, printer: &Printer, part: &Place, text: impl Fn(&Place) -> String) -> Vec<String> {
        let layout = &printer.names.outline.spec.layout;
        let has_pointer = leaves(layout, part.ty()).iter().any(|leaf| leaf.ty.is_pointer());
        let cells = if has_pointer { part.scalars(layout) } else { Vec::new() };
        let pointers = cells.iter().filter(|cell| cell.ty().is_pointer() && !is_hidden(cell)).take(MAX_POINTERS);
        let aimed =
            |cell: &Place| format!("{0} = {1}({0})", text(cell), self.pick(printer, &self.heap.stored_in(cell), cell));
        pointers.map(aimed).collect()
    }

    /// The C has its own memory for a local, so the spec's is not compared.
    pub fn parts(&self, printer: &Printer) -> Vec<PartView> {
        let spec = printer.names.outline.spec;
        let compared = self.blocks.iter().enumerate().filter(|(_, it)| it.lifetime != Lifetime::Stack);
        let views = compared.flat_map(|(position, block)| {
            parts_within(&spec.layout, block.place()).into_iter().enumerate().map(move |(number, part)| {
                let (writers, fields) =
                    (self.heap.writers(&spec.layout, block, &part), suffix(&part.path, |_| "".into()));
                let aiming = self.aim(printer, &part, |cell| self.place(printer, position, cell));
                PartView {
                    name: format!("bimap_{position}_{number}{}", identifier(&fields)),
                    place: self.place(printer, position, &part),
                    label: literal(&format!("{}{fields}", block.label)),
                    block: Some(position),
                    is_forgotten: part.global().is_some() && !aiming.is_empty(),
                    aiming,
                    written_concurrently: writers > Writers::None,
                    written_by_clients: writers == Writers::Rivals,
                    ..parts::followed(&spec.layout, part.ty())
                }
            })
        });
        views.collect()
    }

    /// Like [`Self::view`], it knows only of what has been printed.
    pub fn bounds(&self) -> Bounds {
        Bounds {
            is_pooled: self.blocks.iter().any(|block| block.origin == Origin::Earlier),
            has_short_arrays: self.blocks.iter().any(|block| block.is_guessed),
            has_small_operands: self.has_small_operands.get(),
        }
    }

    /// This comes last, since it lists the pointers that were asked for.
    pub fn view(&self, printer: &Printer) -> MemoryView {
        let (names, spec) = (printer.names, printer.names.outline.spec);
        let handles = spec.globals.iter().filter(|(_, global)| client::is_handle(global)).map(|(id, global)| {
            let objects = self.heap.sharing.points_to.targets(FunctionId::NONE, &spec.global_place(id).read());
            let value = match &heap::pointees(spec, &self.blocks, &objects, &global.ty)[..] {
                [heap::Pointee { block: Some(block), place }] => format!("&{}", self.place(printer, *block, place)),
                _ => format!("{}(nondet_bimap_pointer())", self.pick(printer, &objects, &spec.global_place(id))),
            };
            (names.global(id), value)
        });
        let tables = spec.globals.iter().filter(|(_, global)| client::is_table(global));
        let kept = tables.flat_map(|(id, _)| spec.global_place(id).scalars(&spec.layout));
        let handles = handles.chain(kept.filter(|cell| cell.ty().is_pointer()).map(|cell| {
            let pick = self.pick(printer, &self.heap.stored_in(&cell), &cell);
            (printer.place(&cell).to_string(), format!("{pick}(nondet_bimap_pointer())"))
        }));
        let blocks = self.blocks.iter().enumerate().map(|(position, block)| BlockView {
            name: self.name(printer, position),
            label: comment(&block.label),
            ty: names.types.name(&block.ty),
            is_old: block.is_old,
            is_clients: matches!(block.origin, Origin::Clients(_)),
            is_made_here: matches!(block.origin, Origin::Step(function, _) if self.functions.contains(&function)),
            is_array: matches!(block.ty, Type::Array(..)),
            is_on_heap: block.lifetime == Lifetime::Heap,
        });
        MemoryView {
            small: SMALL,
            bounds: self.bounds().to_string(),
            handles: handles.collect(),
            blocks: blocks.collect(),
            picks: self.picks.take().into_iter().collect(),
        }
    }
}
