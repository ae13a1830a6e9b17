//! The globals cut into parts that are saved, compared and overwritten whole, and who touches which.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
};

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::text::{identifier, is_identifier};
use crate::{
    analysis::points_to::{Object, PointsTo},
    spec::{Expr, Field, FunctionId, Global, GlobalId, Layout, Place, Projection, Role, Root, Spec, Type, c_name},
};

/// What the stubs know the made-up structs of.
const PRIMITIVES: [&str; 7] = ["mutex", "lock", "condition", "attributes", "semaphore", "barrier", "once"];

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
    pub fn new(spec: &Spec, points_to: Option<&PointsTo>) -> Self {
        let mut state = Self {
            parts: Vec::new(),
            footprints: PrimaryMap::new(),
            of_global: SecondaryMap::new(),
            positions: HashMap::new(),
        };
        let mut names = HashSet::new();
        for (id, _) in spec.globals.iter().filter(|(_, global)| has_c_name(global)) {
            let first = state.parts.len();
            state.add_parts(spec, id, &mut names);
            state.of_global[id] = first..state.parts.len();
        }
        let own: PrimaryMap<FunctionId, _> =
            spec.functions.keys().map(|function| state.note_accesses(spec, function, points_to)).collect();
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

    fn add_parts(&mut self, spec: &Spec, global: GlobalId, names: &mut HashSet<String>) {
        for place in parts_within(&spec.layout, spec.global_place(global)) {
            let name = identifier(&format!("{}{}", spec.globals[global].name, suffix(&place.path, |_| String::new())));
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

    fn note_accesses(&mut self, spec: &Spec, id: FunctionId, points_to: Option<&PointsTo>) -> Footprint {
        let function = &spec.functions[id];
        let steps = || function.steps.values();
        let cases = || steps().flat_map(|step| &step.cases);
        let targets = steps().filter_map(|step| step.operation.as_ref()?.target());
        let stores: Vec<_> = cases().flat_map(|case| &case.updates).map(|it| &it.place).chain(targets).collect();
        let reads = steps().flat_map(|step| step.expressions()).flat_map(Expr::reads);
        let reached = |place: &Place| match place.root {
            Root::Deref(_) => (points_to.iter().flat_map(|it| it.objects(id, place)))
                .flat_map(|object| if let Object::Global(it) = object { self.of_global[it].clone() } else { 0..0 })
                .collect(),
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

/// Whether the harness knows nothing of the field. A run of bit-fields is one such.
fn is_opaque(whole: &Type, field: &str) -> bool {
    stand_in(whole).is_some_and(|kind| !PRIMITIVES.contains(&kind)) || field.ends_with("__bits")
}

fn known_fields<'a>(layout: &'a Layout, ty: &'a Type) -> impl Iterator<Item = &'a Field> {
    layout.fields(ty).iter().filter(move |field| !is_opaque(ty, &field.name))
}

pub fn is_hidden(place: &Place) -> bool {
    place.projections().any(|(whole, step)| matches!(step, Projection::Field(field) if is_opaque(whole, field)))
}

pub fn is_in_stand_in(place: &Place) -> bool {
    place.projections().any(|(whole, _)| stand_in(whole).is_some())
}

/// Whether the spec has a lock, a semaphore or the like in it as a struct of its own.
pub fn has_primitive(layout: &Layout, ty: &Type) -> bool {
    match (ty, stand_in(ty)) {
        (_, Some(kind)) => PRIMITIVES.contains(&kind),
        (Type::Array(element, _), _) => has_primitive(layout, element),
        _ => layout.fields(ty).iter().any(|field| has_primitive(layout, &field.ty)),
    }
}

/// The scalars and arrays that fields alone lead to, and that hold data.
pub fn parts_within(layout: &Layout, whole: Place) -> Vec<Place> {
    if !matches!(whole.ty(), Type::Struct(_)) {
        return Vec::from_iter((!leaves(layout, whole.ty()).is_empty()).then_some(whole));
    }
    let fields = known_fields(layout, whole.ty()).map(|it| whole.clone().field(it.name.clone(), it.ty.clone()));
    fields.flat_map(|field| parts_within(layout, field)).collect()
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
        _ => known_fields(layout, ty).flat_map(|it| below(Way::Field(identifier(&it.name)), &it.ty)).collect(),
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
