//! A heap of a fixed size: the blocks that stand for all that a program allocates, and what may point to each.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::{
    client,
    state::{has_c_name, is_hidden},
};
use crate::{
    analysis::{
        points_to::{Object, Objects},
        region::{Region, Shape},
        sharing::{Kind, Sharing},
    },
    spec::{
        Expr, FunctionId, GlobalId, Layout, Lifetime, Name, Operation, Place, Projection, Role, Root, Source, Spec,
        StepId, Type,
    },
};

/// How many blocks of one type there are before a call, where a run may make any number.
pub const OLD_BLOCKS: usize = 2;
/// The length of a block whose length is not a constant.
pub const ELEMENTS: u64 = 4;
/// How many places a pointer may point to.
const MAX_TARGETS: usize = 8;
/// How many cells of an array speak for the rest.
const MAX_CELLS: usize = 64;

pub struct Heap {
    pub sharing: Sharing,
    pub allocations: Vec<Allocation>,
    /// What is stored in the pointers of one type: in the fields of one name, or else anywhere.
    stored: HashMap<(Type, Option<Name>), Objects>,
}

/// A step that allocates.
pub struct Allocation {
    pub site: (FunctionId, StepId),
    pub source: Source,
    pub element: Type,
    pub length: u64,
    /// Its length is not the program's, but [`ELEMENTS`].
    pub is_guessed: bool,
    pub lifetime: Lifetime,
    /// A run does it at most once.
    pub is_single: bool,
    pub is_in_loop: bool,
    pub is_shared: bool,
}

/// Memory that the C has no variable for.
pub struct Block {
    pub origin: Origin,
    /// As messages name it.
    pub label: String,
    pub ty: Type,
    pub is_guessed: bool,
    pub lifetime: Lifetime,
    /// What it stands for.
    pub objects: Objects,
    /// It is there before a call from any state.
    pub is_old: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// That step allocates it.
    Step(FunctionId, StepId),
    /// Some earlier call did.
    Earlier,
    /// The object that the clients have the initialiser fill in.
    Clients(GlobalId),
}

/// Something that a pointer may point to: a part of a global, or else of a block.
pub struct Pointee {
    pub block: Option<usize>,
    pub place: Place,
}

/// Who writes a part of a block while other threads run.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Writers {
    None,
    Some,
    /// They may meet each other, so no access without a lock is private.
    Rivals,
}

impl Heap {
    pub fn new(spec: &Spec) -> Self {
        let mut heap = Self { sharing: Sharing::new(spec), allocations: Vec::new(), stored: HashMap::new() };
        for (place, value) in spec.globals.values().flat_map(|global| &global.initial) {
            heap.note_store(FunctionId::NONE, place, value);
        }
        for (id, function) in &spec.functions {
            for step in heap.sharing.flows[id].order.clone() {
                for update in function.steps[step].cases.iter().flat_map(|case| &case.updates) {
                    heap.note_store(id, &update.place, &update.value);
                }
                heap.allocations.extend(Allocation::new(spec, &heap.sharing, (id, step)));
            }
        }
        heap
    }

    fn note_store(&mut self, function: FunctionId, place: &Place, value: &Expr) {
        if place.is_shared() && place.ty().is_pointer() {
            let targets = self.sharing.points_to.targets(function, value);
            self.stored.entry((place.ty().clone(), last_field(place))).or_default().extend(targets);
        }
    }

    /// The blocks that calls of these functions need. With `calls`, they are for so many calls from the start,
    /// and otherwise for one from any state.
    pub fn blocks(&self, spec: &Spec, functions: &BTreeSet<FunctionId>, calls: Option<usize>) -> Vec<Block> {
        let shared_objects = spec.globals.iter().filter(|(_, global)| client::is_object(global));
        let mut blocks = shared_objects
            .map(|(id, global)| Block {
                origin: Origin::Clients(id),
                label: global.name.to_string(),
                ty: global.ty.clone(),
                is_guessed: false,
                lifetime: Lifetime::Caller,
                objects: Objects::from([Object::Global(id)]),
                is_old: true,
            })
            .collect_vec();
        for it in self.allocations.iter().filter(|it| it.is_lasting() || functions.contains(&it.site.0)) {
            let is_reused = it.is_single || (it.lifetime != Lifetime::Heap && !it.is_shared);
            let copies = if is_reused { 1 } else { calls.unwrap_or(1).max(if it.is_in_loop { 2 } else { 1 }) };
            blocks.extend((0..copies).map(|_| Block { is_old: it.is_lasting(), ..it.block() }));
        }
        let pooled = self.allocations.iter().filter(|it| it.is_shared && !it.is_single && calls.is_none());
        for element in pooled.clone().map(|it| &it.element).unique() {
            let alike = pooled.clone().filter(|it| it.element == *element).collect_vec();
            let Some(longest) = alike.iter().max_by_key(|it| it.length) else { continue };
            let objects: Objects = alike.iter().map(|it| it.object()).collect();
            blocks.extend((0..OLD_BLOCKS).map(|_| Block {
                origin: Origin::Earlier,
                lifetime: Lifetime::Heap,
                objects: objects.clone(),
                is_old: true,
                ..longest.block()
            }));
        }
        blocks
    }

    /// The objects that a pointer in memory may point into.
    pub fn stored_in(&self, cell: &Place) -> Objects {
        let field = last_field(cell);
        let fits = |(ty, other): &(Type, Option<Name>)| {
            ty == cell.ty() && (field.is_none() || other.is_none() || *other == field)
        };
        self.stored.iter().filter(|(key, _)| fits(key)).flat_map(|(_, objects)| objects).copied().collect()
    }

    pub fn writers(&self, layout: &Layout, block: &Block, part: &Place) -> Writers {
        let of_cell = |cell: &Place| {
            let regions = block.objects.iter().map(|&object| Region { object, shape: Shape::of(cell) }).collect_vec();
            let accesses = regions.iter().flat_map(|region| self.sharing.touching(region));
            let runners = accesses.filter(|(it, _)| it.kind == Kind::Write).map(|(it, _)| it.runner).collect_vec();
            (runners.iter().any(|it| !it.is_solo()), runners.iter().any(|&it| it.may_meet(it)))
        };
        let cells =
            part.scalars(layout).iter().filter(|cell| !cell.ty().is_sync()).take(MAX_CELLS).map(of_cell).collect_vec();
        match (cells.iter().any(|cell| cell.0), cells.iter().all(|cell| cell.1)) {
            (false, _) => Writers::None,
            (true, false) => Writers::Some,
            (true, true) => Writers::Rivals,
        }
    }
}

impl Allocation {
    fn new(spec: &Spec, sharing: &Sharing, site @ (id, step): (FunctionId, StepId)) -> Option<Self> {
        let function = &spec.functions[id];
        let Some(Operation::Allocate { element, count, lifetime, .. }) = &function.steps[step].operation else {
            return None;
        };
        let length = count.as_const().and_then(|count| u64::try_from(count).ok());
        let is_in_loop = sharing.flows[id].in_cycle.contains(step);
        let runs_once =
            matches!(function.role, Role::Main | Role::Initialiser) && !sharing.threads.called.contains(&id);
        Some(Self {
            site,
            source: function.steps[step].source.clone(),
            element: element.clone(),
            length: length.unwrap_or(ELEMENTS).max(1),
            is_guessed: length.is_none(),
            lifetime: *lifetime,
            is_single: runs_once && !is_in_loop,
            is_in_loop,
            is_shared: sharing.points_to.is_shared(Object::Allocated(id, step)),
        })
    }

    fn object(&self) -> Object {
        Object::Allocated(self.site.0, self.site.1)
    }

    /// Whether its one block is what later calls find.
    fn is_lasting(&self) -> bool {
        self.is_single && self.is_shared
    }

    fn block(&self) -> Block {
        let element = self.element.clone();
        Block {
            origin: Origin::Step(self.site.0, self.site.1),
            label: match (self.lifetime, &element) {
                (Lifetime::Caller, _) => "(the caller's memory)".into(),
                (_, Type::Struct(name)) => format!("({name})"),
                _ => format!("(the block from line {})", self.source.line),
            },
            ty: if self.length == 1 { element } else { Type::Array(element.into(), self.length) },
            is_guessed: self.is_guessed,
            lifetime: self.lifetime,
            objects: Objects::from([self.object()]),
            is_old: false,
        }
    }
}

impl Block {
    /// All of it, as the spec would name it.
    pub fn place(&self) -> Place {
        match self.origin {
            Origin::Clients(global) => Place::new(Root::Global(global), self.ty.clone()),
            _ => Place::deref(Expr::unset(self.ty.clone().pointer_to())),
        }
    }
}

/// Where a pointer of this type may point before a call, if it points into one of these objects.
pub fn pointees(spec: &Spec, blocks: &[Block], objects: &Objects, pointer: &Type) -> Vec<Pointee> {
    let globals = objects.iter().filter_map(|object| match *object {
        Object::Global(global) if has_c_name(&spec.globals[global]) => Some((None, spec.global_place(global))),
        _ => None,
    });
    let old = blocks.iter().enumerate().filter(|(_, block)| block.is_old && !block.objects.is_disjoint(objects));
    let wholes = old.map(|(position, block)| (Some(position), block.place())).chain(globals);
    let wanted = pointer.element().unwrap_or(&Type::Void);
    let found = wholes.flat_map(|(block, whole)| {
        parts_of_type(&spec.layout, whole, wanted).into_iter().map(move |place| Pointee { block, place })
    });
    found.take(MAX_TARGETS).collect()
}

/// Of an array, only the first element counts, or the first two if they are structs.
fn parts_of_type(layout: &Layout, whole: Place, wanted: &Type) -> Vec<Place> {
    let inner = match whole.ty() {
        _ if is_hidden(&whole) => Vec::new(),
        ty if ty == wanted || *wanted == Type::Void => return vec![whole],
        Type::Array(element, length) => (0..(*length).min(if element.is_scalar() { 1 } else { 2 }))
            .map(|index| whole.clone().index(Expr::constant(index.into(), Type::I32)))
            .collect(),
        ty => layout.fields(ty).iter().map(|field| whole.clone().field(field.name.clone(), field.ty.clone())).collect(),
    };
    inner.into_iter().flat_map(|part| parts_of_type(layout, part, wanted)).collect()
}

fn last_field(place: &Place) -> Option<Name> {
    match place.path.last()? {
        (Projection::Field(name), _) => Some(name.clone()),
        (Projection::Index(_), _) => None,
    }
}
