//! The globals cut into parts that are saved, compared and overwritten whole, and who touches which.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
};

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::text::{identifier, is_identifier};
use crate::spec::{
    Expr, ExprKind, Field, Function, FunctionId, Global, GlobalId, Layout, Place, Projection, Role, Root, Spec, Type,
    c_name,
};

pub struct State {
    pub parts: Vec<Part>,
    /// Of each function, with the functions that it calls.
    pub footprints: PrimaryMap<FunctionId, Footprint>,
    of_global: SecondaryMap<GlobalId, Range<usize>>,
    positions: HashMap<Place, usize>,
}

/// A scalar or an array, reached from a global by fields alone. It holds data, not only locks.
pub struct Part {
    pub global: GlobalId,
    pub place: Place,
    /// An identifier that no other part has.
    pub name: String,
    pub is_written: bool,
    /// By a function that may run beside another.
    pub is_written_concurrently: bool,
    /// By name, in a function that any number of clients may be in. So no access without a lock is private.
    pub is_written_by_clients: bool,
    /// The spec lists a read of it that no lock protects.
    pub is_read_unprotected: bool,
}

#[derive(Clone, Default)]
pub struct Footprint {
    /// Positions in [`State::parts`].
    pub touched: BTreeSet<usize>,
    pub written: BTreeSet<usize>,
    /// The function itself, and those that its calls lead to.
    pub functions: BTreeSet<FunctionId>,
}

impl State {
    pub fn new(spec: &Spec) -> Self {
        let mut state = Self {
            parts: Vec::new(),
            footprints: PrimaryMap::new(),
            of_global: SecondaryMap::new(),
            positions: HashMap::new(),
        };
        let mut names = HashSet::new();
        for (id, global) in spec.globals.iter().filter(|(_, global)| has_c_name(global)) {
            let first = state.parts.len();
            state.add_parts(&spec.layout, id, spec.global_place(id), identifier(&global.name), &mut names);
            state.of_global[id] = first..state.parts.len();
        }
        let pointed_to = state.pointed_to(spec);
        let own: PrimaryMap<FunctionId, _> =
            spec.functions.values().map(|function| state.note_accesses(spec, function, &pointed_to)).collect();
        for id in spec.functions.keys() {
            let (mut all, mut pending) = (Footprint::default(), vec![id]);
            while let Some(next) = pending.pop() {
                if all.functions.insert(next) {
                    all.touched.extend(&own[next].touched);
                    all.written.extend(&own[next].written);
                    pending.extend(&own[next].functions);
                }
            }
            state.footprints.push(all);
        }
        state
    }

    fn add_parts(
        &mut self,
        layout: &Layout,
        global: GlobalId,
        place: Place,
        name: String,
        names: &mut HashSet<String>,
    ) {
        for field in c_fields(layout, place.ty()) {
            let inner = place.clone().field(field.name.clone(), field.ty.clone());
            self.add_parts(layout, global, inner, format!("{name}_{}", identifier(&field.name)), names);
        }
        if !matches!(place.ty(), Type::Struct(_)) && !leaves(layout, place.ty()).is_empty() {
            let name = if names.contains(&name) { format!("{name}${}", self.parts.len()) } else { name };
            names.insert(name.clone());
            self.positions.insert(place.clone(), self.parts.len());
            self.parts.push(Part {
                global,
                place,
                name,
                is_written: false,
                is_written_concurrently: false,
                is_written_by_clients: false,
                is_read_unprotected: false,
            });
        }
    }

    /// The parts of each global whose address is taken.
    fn pointed_to(&self, spec: &Spec) -> Vec<usize> {
        let initial = spec.globals.values().flat_map(|global| &global.initial).map(|(_, value)| value);
        let mut globals = BTreeSet::new();
        for expr in spec.steps().flat_map(|step| step.expressions()).chain(initial) {
            expr.walk(&mut |inner| {
                if let ExprKind::Address(place) = inner.kind() {
                    globals.extend(place.global());
                }
            });
        }
        globals.into_iter().flat_map(|global| self.of_global[global].clone()).collect()
    }

    fn note_accesses(&mut self, spec: &Spec, function: &Function, pointed_to: &[usize]) -> Footprint {
        let steps = || function.steps.values();
        let cases = || steps().flat_map(|step| &step.cases);
        let targets = steps().filter_map(|step| step.operation.as_ref()?.target());
        let stores: Vec<_> = cases().flat_map(|case| &case.updates).map(|it| &it.place).chain(targets).collect();
        let reads = steps().flat_map(|step| step.expressions()).flat_map(Expr::reads);
        let reached = |place: &Place| match place.root {
            Root::Deref(_) => pointed_to.to_vec(),
            _ => self.parts_in(place),
        };
        let written: BTreeSet<_> = stores.iter().flat_map(|place| reached(place)).collect();
        let touched = reads.flat_map(reached).chain(written.iter().copied()).collect();

        for &part in &written {
            self.parts[part].is_written = true;
            self.parts[part].is_written_concurrently |= function.role != Role::Initialiser;
        }
        for place in stores.into_iter().filter(|_| function.role == Role::Api && !spec.serial) {
            if let Some(&part) = self.positions.get(place) {
                self.parts[part].is_written_by_clients = true;
            }
        }
        for read in cases().flat_map(|case| &case.reads) {
            if let Some(&part) = self.positions.get(&read.place) {
                self.parts[part].is_read_unprotected = true;
            }
        }
        Footprint { touched, written, functions: steps().filter_map(|step| step.callee()).collect() }
    }

    /// The part that a place lies in.
    pub fn part_of(&self, place: &Place) -> Option<usize> {
        let fields = place.path.iter().take_while(|(projection, _)| matches!(projection, Projection::Field(_)));
        let start = Place { root: place.root.clone(), root_ty: place.root_ty.clone(), path: fields.cloned().collect() };
        self.positions.get(&start).copied()
    }

    fn parts_in(&self, place: &Place) -> Vec<usize> {
        match (self.part_of(place), place.global()) {
            (None, Some(global)) => self.of_global[global].clone().collect(),
            (part, _) => part.into_iter().collect(),
        }
    }

    pub fn read_by<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> BTreeSet<usize> {
        exprs.into_iter().flat_map(Expr::reads).filter_map(|place| self.part_of(place)).collect()
    }
}

/// What the struct stands for, if the C reader made it up: "semaphore" for `__bimap_semaphore_32`. The C has
/// none of its fields.
pub fn stand_in(ty: &Type) -> Option<&str> {
    let Type::Struct(name) = ty else { return None };
    name.strip_prefix("__bimap_")?.split('_').next()
}

/// A run of bit-fields is one made-up field.
fn is_made_up(whole: &Type, field: &str) -> bool {
    stand_in(whole).is_some() || field.ends_with("__bits")
}

fn c_fields<'a>(layout: &'a Layout, ty: &'a Type) -> impl Iterator<Item = &'a Field> {
    layout.fields(ty).iter().filter(move |field| !is_made_up(ty, &field.name))
}

pub fn is_in_stand_in(place: &Place) -> bool {
    place.projections().any(|(whole, step)| matches!(step, Projection::Field(field) if is_made_up(whole, field)))
}

/// Literals, the library's own state and what the clients keep have none.
pub fn has_c_name(global: &Global) -> bool {
    let name = c_name(&global.name);
    is_identifier(name) && !global.of_clients && !name.starts_with("__") && name != "errno"
}

/// The data cells of a type that one list of fields leads to, whatever the indexes between them.
pub struct Leaf {
    pub path: Vec<Way>,
    pub ty: Type,
}

impl Leaf {
    pub fn dimensions(&self) -> usize {
        self.path.iter().filter(|way| matches!(way, Way::Element(_))).count()
    }
}

#[derive(Clone)]
pub enum Way {
    Field(String),
    /// Any of so many.
    Element(u64),
}

pub fn leaves(layout: &Layout, ty: &Type) -> Vec<Leaf> {
    let below = |way: Way, ty| {
        let prefixed = move |leaf: Leaf| Leaf { path: [vec![way.clone()], leaf.path].concat(), ..leaf };
        leaves(layout, ty).into_iter().map(prefixed)
    };
    match ty {
        Type::Array(_, 0) => Vec::new(),
        Type::Array(element, length) => below(Way::Element(*length), &**element).collect(),
        _ if ty.is_scalar() && !ty.is_sync() => vec![Leaf { path: Vec::new(), ty: ty.clone() }],
        _ => c_fields(layout, ty).flat_map(|it| below(Way::Field(identifier(&it.name)), &it.ty)).collect(),
    }
}

/// Fields and indexes, as C and ACSL write them.
pub fn suffix(path: &[(Projection, Type)], index: impl Fn(&Expr) -> String) -> String {
    let written = path.iter().map(|(projection, _)| match projection {
        Projection::Field(name) => format!(".{}", identifier(name)),
        Projection::Index(position) => format!("[{}]", index(position)),
    });
    written.collect()
}
