//! The objects that pointers may lead to, and their addresses.
//!
//! Each step that allocates has a pool of blocks of its own type. A pointer is a number: the address of a
//! global or a block, plus an offset in bytes. Addresses are a round `span` apart, above every plain number.

use std::collections::{BTreeMap, BTreeSet};

use super::{assignments::expressions, variables::root_name};
use crate::{
    analysis::{flow::Flow, points_to::Object, sharing::Sharing},
    model::Model,
    spec::{ExprKind, FunctionId, Layout, Lifetime, LocalId, Name, Operation, Place, Projection, Root, Source, Type},
    up::{
        bounds::{Bounds, MAX_ELEMENTS, runs_once},
        names::Names,
        term::{Range, Term},
    },
};

/// Pointers that are no object's address reach at least this far, which is past the opaque values tried.
const PLAIN_POINTERS: i128 = (1 << 14) - 1;

/// Something that holds values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Object(Object),
    Local(FunctionId, LocalId),
    /// The results of threads that have ended.
    ExitValues,
}

/// The cells of a holder that the same fields lead to. They are one variable of the model.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    pub holder: Holder,
    pub fields: Vec<Name>,
}

/// Where a column's cells lie in their object.
#[derive(Clone)]
pub struct Placement {
    pub column: Column,
    pub ty: Type,
    pub start: i128,
    /// The stride and the length of each array on the way, outermost first.
    pub dimensions: Vec<(i128, i128)>,
}

/// A global, or all the blocks of one pool.
pub struct Extent {
    pub name: Name,
    /// Of the first block.
    pub address: Term,
    /// The most bytes in one block.
    pub size: i128,
    pub blocks: i128,
    pub placements: Vec<Placement>,
    pub pool: Option<Pool>,
}

pub struct Pool {
    /// The number of its first block, among those of all pools.
    pub first: i128,
    pub lifetime: Lifetime,
    pub zeroed: bool,
    /// The number of elements is only known at run time.
    pub varies: bool,
    pub source: Source,
}

pub struct Space {
    pub extents: BTreeMap<Object, Extent>,
    pub span: i128,
    /// NULL, functions, opaque values and cast integers.
    pub plain: Range,
    /// Every pointer into a block of a pool. It is empty if there are none.
    pub pooled: Range,
    pub blocks: i128,
}

impl Column {
    pub const EXIT_VALUES: Self = Self { holder: Holder::ExitValues, fields: Vec::new() };

    /// Unless a pointer leads to the place.
    pub fn of(function: FunctionId, place: &Place) -> Option<Self> {
        let holder = match place.root {
            Root::Global(global) => Holder::Object(Object::Global(global)),
            Root::Local(local) => Holder::Local(function, local),
            Root::Deref(_) => return None,
        };
        let fields = place.path.iter().filter_map(|(projection, _)| match projection {
            Projection::Field(name) => Some(name.clone()),
            Projection::Index(_) => None,
        });
        Some(Self { holder, fields: fields.collect() })
    }
}

impl Placement {
    pub fn cells(&self) -> i128 {
        self.dimensions.iter().fold(1, |cells, (_, length)| cells.saturating_mul(*length))
    }

    fn within(self, layout: &Layout, all: &mut Vec<Self>) {
        match &self.ty {
            Type::Array(_, 0) => {}
            Type::Array(element, length) => {
                let mut inner = Self { ty: (**element).clone(), ..self.clone() };
                inner.dimensions.extend((*length > 1).then(|| (layout.size_of(element).into(), i128::from(*length))));
                inner.within(layout, all);
            }
            ty if ty.is_scalar() => all.push(self),
            ty => {
                for field in layout.fields(ty) {
                    let start = self.start + i128::from(field.offset);
                    let mut inner = Self { ty: field.ty.clone(), start, ..self.clone() };
                    inner.column.fields.push(field.name.clone());
                    inner.within(layout, all);
                }
            }
        }
    }
}

impl Space {
    /// `threads` are those that may run each function.
    pub fn new(
        model: &Model,
        sharing: &Sharing,
        bounds: &Bounds,
        threads: &BTreeMap<FunctionId, Range>,
        names: &mut Names,
    ) -> Self {
        let (spec, mut extents, mut blocks) = (&model.spec, BTreeMap::new(), 0);
        let mut add = |object, name: &str, ty: Type, blocks, pool| {
            let (column, mut placements) = (Column { holder: Holder::Object(object), fields: Vec::new() }, Vec::new());
            let size = spec.layout.size_of(&ty).into();
            Placement { column, ty, start: 0, dimensions: Vec::new() }.within(&spec.layout, &mut placements);
            extents.insert(object, Extent { name: name.into(), address: 0.into(), size, blocks, placements, pool });
        };
        let mut addressed = BTreeSet::new();
        for (_, expr) in expressions(model) {
            expr.walk(&mut |part| {
                addressed.extend(if let ExprKind::Address(it) = part.kind() { it.global() } else { None })
            });
        }
        for id in addressed {
            add(Object::Global(id), &spec.globals[id].name, spec.globals[id].ty.clone(), 1, None);
        }
        for (&id, threads) in threads {
            let (function, flow): (_, &Flow) = (&spec.functions[id], &sharing.flows[id]);
            for (step, code) in &function.steps {
                let Some(Operation::Allocate { element, count, zeroed, lifetime, into }) = &code.operation else {
                    continue;
                };
                let (object, repeats) = (Object::Allocated(id, step), flow.in_cycle.contains(step));
                let size = match lifetime {
                    _ if runs_once(function) && !repeats => 1,
                    // On a loop, the last round's block is still pointed to as the next is made.
                    Lifetime::Stack | Lifetime::Caller if !sharing.points_to.is_shared(object) => {
                        (threads.high - threads.low + 1) * (1 + i128::from(repeats))
                    }
                    _ => bounds.blocks as i128,
                };
                let length = count.as_const().map(|count| u64::try_from(count).unwrap_or(u64::MAX));
                let (lifetime, zeroed, source) = (*lifetime, *zeroed, code.source.clone());
                let pool = Pool { first: blocks, lifetime, zeroed, varies: length.is_none(), source };
                let name = match element {
                    Type::Struct(name) => name.to_string(),
                    _ => format!("{}_{}", function.name, root_name(spec, id, into)),
                };
                add(
                    object,
                    &name,
                    Type::Array(element.clone().into(), length.unwrap_or(MAX_ELEMENTS)),
                    size,
                    Some(pool),
                );
                blocks += size;
            }
        }
        Self::lay_out(extents, blocks, bounds.numbers.high.max(PLAIN_POINTERS), names)
    }

    /// Globals come first and in order, as they do in the interpreter.
    fn lay_out(mut extents: BTreeMap<Object, Extent>, blocks: i128, plain: i128, names: &mut Names) -> Self {
        let largest = extents.values().map(|extent| extent.size).max().unwrap_or(0);
        let span = 10i128.pow((4 * largest).max(100).ilog10() + 1);
        let first = (plain / span + 2) * span;
        let mut next = first;
        for extent in extents.values_mut() {
            extent.address = Term::constant(&names.fresh(&["address", &extent.name]), next);
            next += extent.blocks * span;
        }
        let plain = Range::new(0, if extents.is_empty() { plain } else { first - span / 2 - 1 });
        Self { extents, span, plain, pooled: Range::new(next - blocks * span - span / 2, next - span / 2 - 1), blocks }
    }

    /// Every value that a pointer may have.
    pub fn pointers(&self) -> Range {
        if self.extents.is_empty() { self.plain } else { Range::new(0, self.pooled.high) }
    }

    /// The offsets that a pointer may have and still tell which object it came from.
    pub fn window(&self) -> Range {
        Range::new(-self.span / 2, self.span / 2 - 1)
    }

    pub fn pool(&self, object: Object) -> Option<(&Extent, &Pool)> {
        self.extents.get(&object).and_then(|extent| Some((extent, extent.pool.as_ref()?)))
    }

    pub fn pools(&self) -> impl Iterator<Item = (Object, &Extent, &Pool)> {
        self.extents.iter().filter_map(|(object, extent)| Some((*object, extent, extent.pool.as_ref()?)))
    }

    /// Whether a pointer leads into a block.
    pub fn is_pooled(&self, pointer: &Term) -> Term {
        pointer.below(self.least_pooled()).not()
    }

    fn least_pooled(&self) -> Term {
        Term::constant("LEAST_POINTER_TO_BLOCK", self.pooled.low)
    }

    /// The number of the block that a pointer leads into, if it is in [`Self::pooled`].
    pub fn block_of(&self, pointer: &Term) -> Term {
        pointer.within(self.pooled).minus(self.least_pooled()).over(self.span)
    }
}
