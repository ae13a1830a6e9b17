//! What the unknowns of an execution stand for, and where its concerns arose, so that a person can be told.

use std::collections::{BTreeMap, VecDeque};

use indexmap::IndexMap;
use itertools::Itertools;
use z3::{
    DeclKind,
    ast::{Ast, Bool, Dynamic},
};

use super::{
    Concern,
    memory::{Aspect, Key, Memory, Owner},
    term::Term,
};
use crate::{
    analysis::points_to::PointsTo,
    evidence::Target,
    spec::{
        BinaryOp, Expr, FunctionId, GlobalId, Layout, Place, Projection, Root, Source, StepId, Type,
        arithmetic::pointer, fold,
    },
};

#[derive(Default)]
pub struct Legend {
    /// The line that is being executed.
    pub line: Option<Source>,
    /// For each resident that a global leads to, the nearest place that points to it.
    pub pointers: BTreeMap<usize, Place>,
    /// For each block in turn, its type and the step that allocates it.
    pub blocks: Vec<(Type, FunctionId, StepId)>,
    /// The columns of the mutexes that nest.
    pub mutexes: BTreeMap<Key, Place>,
    unknowns: IndexMap<Dynamic, Unknown>,
    lines: IndexMap<(Concern, Bool), Source>,
}

/// What a place held at a line.
#[derive(Clone)]
pub struct Unknown {
    /// Whose local it is, if it is one.
    pub function: FunctionId,
    /// A block is spelt by its address, and any element of an array by an unset index.
    pub place: Place,
    pub aspect: Aspect,
    pub line: Option<Source>,
}

impl Legend {
    pub fn unknown(&self, term: &Dynamic) -> Option<&Unknown> {
        self.unknowns.get(term)
    }

    pub fn line_of(&self, concern: &Concern, way: &Term) -> Option<&Source> {
        self.lines.get(&(concern.clone(), way.bool()))
    }

    pub fn place(&mut self, concern: &Concern, way: &Term) {
        if let Some(line) = self.line.as_ref().filter(|_| !matches!(concern, Concern::Reaches(Target::Case(_)))) {
            self.lines.entry((concern.clone(), way.bool())).or_insert_with(|| line.clone());
        }
    }

    /// An unknown is named after the first place that holds it.
    pub fn name(&mut self, term: Option<Dynamic>, function: FunctionId, place: &Place, aspect: Aspect) {
        if let Some(term) = term.filter(|it| it.decl().kind() == DeclKind::Uninterpreted) {
            let line = self.line.clone();
            self.unknowns.entry(term).or_insert_with(|| Unknown { function, place: place.clone(), aspect, line });
        }
    }
}

impl Term {
    pub fn as_open(&self) -> Option<Dynamic> {
        match self {
            Self::Const(_) => None,
            Self::Bool(bool) => Some(bool.into()),
            Self::Bits(bits) => Some(bits.into()),
        }
    }
}

impl Memory<'_> {
    pub fn move_to(&self, line: &Source) {
        self.legend.borrow_mut().line = Some(line.clone());
    }

    /// The term stands for the column's cell at this offset, or else for all of it.
    pub fn label(&self, key: Key, offset: Option<u64>, term: Option<Dynamic>) {
        let function = if let Owner::Local { frame, .. } = key.owner { self.frames[frame] } else { FunctionId::NONE };
        if let Some(place) = self.cell_of(key, offset) {
            self.legend.borrow_mut().name(term, function, &place, key.aspect);
        }
    }

    /// The column's cell at this offset, or else any of them.
    pub fn cell_of(&self, key: Key, offset: Option<u64>) -> Option<Place> {
        let way = self.leaves(key.owner).get(key.leaf)?.place.clone();
        let way = offset.map_or(way.clone(), |offset| indexed(&self.spec.layout, &way, offset));
        let root = match key.owner {
            Owner::Object(number) if self.block(number).is_some() => {
                let ((_, element), path) = way.path.split_first()?;
                let start = Expr::constant(pointer::new(number, 0), element.clone().pointer_to());
                let index = way.operands().next()?.clone();
                let is_single = matches!(way.root_ty, Type::Array(_, 1)) || key.aspect == Aspect::Live;
                let address =
                    if is_single { start } else { Expr::binary(BinaryOp::Add, start, fold::cast(index, &Type::I64)) };
                let path = if key.aspect == Aspect::Live { Vec::new() } else { path.to_vec() };
                return Some(Place { path, ..Place::deref(address) });
            }
            Owner::Object(number) => Root::Global(GlobalId::from_u32(number as u32)),
            Owner::Local { local, .. } => Root::Local(local),
            Owner::Started | Owner::Thread(_) => return None,
        };
        Some(Place { root, ..way })
    }

    /// Once the execution is over.
    pub fn into_legend(self, points_to: &PointsTo) -> Legend {
        let mut legend = self.legend.take();
        legend.blocks = self.blocks.iter().map(|it| (it.ty.clone(), it.site.0, it.site.1)).collect();
        let nested =
            legend.lines.keys().filter_map(|it| if let (Concern::Nests(a, b), _) = it { Some([*a, *b]) } else { None });
        legend.mutexes = nested.flatten().filter_map(|key| Some((key, self.cell_of(key, None)?))).collect();
        let globals = self.spec.globals.keys().filter(|_| self.residents > 0);
        // The clients' handle comes first, since requirements name the state through that.
        let globals = globals.sorted_by_key(|&id| !self.spec.globals[id].of_clients);
        let mut holders: VecDeque<_> = globals.map(|id| self.spec.global_place(id)).collect();
        while let Some(holder) = holders.pop_front() {
            if holder.ty().is_pointer()
                && let Ok(object) = points_to.targets(FunctionId::NONE, &holder.read()).into_iter().exactly_one()
                && let Some(number) = self.number_of(object).filter(|&it| self.block(it).is_some())
                && holder.ty().element() == self.type_of(Owner::Object(number)).element()
                && !legend.pointers.contains_key(&number)
            {
                holders.push_back(Place::deref(holder.read()));
                legend.pointers.insert(number, holder.clone());
            }
            let fields = self.spec.layout.fields(holder.ty()).iter();
            holders.extend(fields.map(|field| holder.clone().field(field.name.clone(), field.ty.clone())));
        }
        legend
    }
}

/// The leaf's place, with the indexes of its cell at this offset.
fn indexed(layout: &Layout, leaf: &Place, mut offset: u64) -> Place {
    let mut place = Place::new(leaf.root.clone(), leaf.root_ty.clone());
    for ((whole, projection), (_, part)) in leaf.projections().zip(&leaf.path) {
        place = match projection {
            Projection::Field(name) => {
                offset = offset.saturating_sub(layout.field_position(whole, name).0);
                place.field(name.clone(), part.clone())
            }
            Projection::Index(_) => {
                let (index, rest) = num_integer::div_rem(offset, layout.size_of(part).max(1));
                offset = rest;
                place.index(Expr::constant(index.into(), Type::I32))
            }
        };
    }
    place
}
