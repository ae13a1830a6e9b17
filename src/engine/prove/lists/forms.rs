//! The cells of each variable and each kind of block, and which of their numbers the code relates.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use cranelift_entity::PrimaryMap;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use crate::{
    model::{Action, Model},
    spec::{
        BinaryOp, BuiltIn, Exit, Expr, ExprKind, FunctionId, Name, Operation, Place, Projection, Root, Spec, Step,
        Type, Walk, fold,
    },
};

const MAX_CELLS: usize = 256;
/// A longer array of numbers is one cell, of which only is known whether it is set.
const MAX_ELEMENTS: u64 = 4;
/// What stands for the node in a test.
pub const NODE: &str = "node";

pub struct Form {
    pub id: usize,
    /// A variable's. A block has none.
    pub name: Option<Name>,
    pub ty: Type,
    pub cells: Vec<Cell>,
}

pub struct Cell {
    pub offset: u64,
    pub ty: Type,
    pub elements: u64,
    pub class: Class,
    /// A constant in it is part of the shape, since it has few.
    pub is_mode: bool,
}

/// Variables and fields that are compared with each other, or copied to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Class(usize);

impl Class {
    /// With all that counts up or down.
    pub const LENGTHS: Self = Self(0);
}

pub struct Forms {
    pub globals: Vec<Rc<Form>>,
    pub locals: PrimaryMap<FunctionId, Vec<Rc<Form>>>,
    /// By the type of the whole block. One that is too large has none.
    pub blocks: IndexMap<Type, Rc<Form>>,
    /// The bounds that are worth trying.
    pub thresholds: HashMap<Class, BTreeSet<i128>>,
    /// What an assertion rules out of one node.
    pub tests: Vec<Expr>,
}

impl Forms {
    /// If it `sorts_nodes`, a field that is only given constants is part of the shape.
    pub fn new(model: &Model, sorts_nodes: bool) -> Result<Self, String> {
        let (spec, kin) = (&model.spec, Kinship { sorts_nodes, ..Kinship::of(model) });
        let mut count = 0;
        let mut form = |name: Option<&Name>, ty: &Type| {
            let mut cells = Vec::new();
            kin.add_cells(spec, (ty, 0, name.map_or("", |it| it)), name.is_some(), &mut cells);
            count += 1;
            let form = (cells.len() <= MAX_CELLS)
                .then(|| Rc::new(Form { id: count, name: name.cloned(), ty: ty.clone(), cells }));
            form.ok_or_else(|| format!("`{ty}` has too many parts"))
        };
        let globals = spec.globals.values().map(|it| form(Some(&it.name), &it.ty)).try_collect()?;
        let locals =
            spec.functions.values().map(|it| it.locals.values().map(|it| form(Some(&it.name), &it.ty)).try_collect());
        let locals = locals.collect::<Result<_, _>>()?;
        let blocks = spec.steps().filter_map(|it| block_type(it.operation.as_ref()?)).unique();
        let blocks = blocks.filter_map(|ty| Some((ty.clone(), form(None, &ty).ok()?))).collect();
        let mut thresholds = HashMap::<_, BTreeSet<_>>::from([(Class::LENGTHS, [1, 2].into())]);
        for (name, value) in &kin.constants {
            thresholds.entry(kin.class(name)).or_default().extend([
                value.saturating_sub(1),
                *value,
                value.saturating_add(1),
            ]);
        }
        Ok(Self { globals, locals, blocks, thresholds, tests: spec.steps().flat_map(tests).unique().collect() })
    }

    /// Whether some block has a number that is part of the shape.
    pub fn has_sorted_nodes(&self) -> bool {
        self.blocks
            .values()
            .flat_map(|it| &it.cells)
            .any(|it| it.is_mode && it.elements == 1 && matches!(it.ty, Type::Int(_) | Type::Bool))
    }
}

/// Of what the operation allocates, if its length is a constant.
pub fn block_type(operation: &Operation) -> Option<Type> {
    let Operation::Allocate { element, count, .. } = operation else { return None };
    let count = u64::try_from(count.as_const()?).ok()?;
    Some(if count == 1 { element.clone() } else { Type::Array(element.clone().into(), count) })
}

pub fn is_bulk(ty: &Type) -> bool {
    matches!(ty, Type::Array(element, length) if *length > MAX_ELEMENTS && matches!(**element, Type::Int(_) | Type::Bool))
}

/// The parts of each failing assertion's guard that read only the numbers in one node.
fn tests(step: &Step) -> impl Iterator<Item = Expr> {
    let failing = step.cases.iter().filter(|it| matches!(it.exit, Exit::Fail(BuiltIn::Assertion, _)));
    failing.filter_map(|case| {
        let of_node = |part: &&Expr| {
            let mut named = |it: &Expr| {
                let place = it.as_read().filter(|it| !it.ty().is_pointer())?;
                let Root::Deref(pointer) = &place.root else { return None };
                Some(
                    Place { root: Root::Deref(Expr::bound(NODE.into(), pointer.ty().clone())), ..place.clone() }.read(),
                )
            };
            let test = fold::rewrite(part, &mut named);
            let is_own = |it: &Place| matches!(&it.root, Root::Deref(it) if !it.is_closed());
            (!test.is_closed() && test.reads().into_iter().all(is_own)).then_some(test)
        };
        case.guard.chain(BinaryOp::And).iter().filter_map(of_node).reduce(fold::and)
    })
}

/// Goes by names alone. That only chooses which facts are tried.
#[derive(Default)]
struct Kinship {
    /// The first stands for lengths.
    names: IndexSet<Name>,
    classes: Vec<usize>,
    pairs: Vec<(usize, usize)>,
    constants: Vec<(Name, i128)>,
    /// What is given more than constants.
    computed: BTreeSet<Name>,
    sorts_nodes: bool,
}

const LENGTH: &str = "#";

impl Kinship {
    fn of(model: &Model) -> Self {
        let (spec, mut kin) = (&model.spec, Self { names: [LENGTH.into()].into(), ..Self::default() });
        for (id, function) in &spec.functions {
            let actions = model.actions_of(id).chain(&model.on_start).flat_map(Action::flattened).collect_vec();
            let updates = spec
                .cases_of(id)
                .flat_map(|(_, case)| &case.updates)
                .filter(|it| !it.only_settles())
                .map(|it| (&it.place, &it.value));
            for (place, value) in updates.chain(actions.iter().filter_map(|it| Some((it.target()?, it.expr())))) {
                let name = name_of(spec, id, place);
                let steps = |it: &Expr| matches!(it.kind(), ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, _, by) if by.as_const().is_some());
                kin.relate(spec, id, &[&place.read(), value], value.any(&steps));
                kin.computed.extend((value.as_const().is_none() && *value.kind() != ExprKind::Unset).then_some(name));
            }
            let tested = function.steps.values().flat_map(Step::expressions).chain(&function.requires);
            for expr in tested.chain(actions.iter().map(|it| it.expr())) {
                expr.walk(&mut |part| match part.kind() {
                    ExprKind::Binary(op, a, b) if op.is_comparison() => kin.relate(spec, id, &[a, b], false),
                    _ => {}
                });
            }
        }
        let mut classes = UnionFind::new(kin.names.len());
        kin.pairs.iter().for_each(|&(a, b)| _ = classes.union(a, b));
        kin.classes = (0..kin.names.len()).map(|it| if classes.equiv(0, it) { 0 } else { classes.find(it) }).collect();
        kin
    }

    fn relate(&mut self, spec: &Spec, function: FunctionId, sides: &[&Expr], counts: bool) {
        let (mut names, mut constants) = (Vec::from_iter(counts.then(|| LENGTH.into())), Vec::new());
        let mut pending = sides.to_vec();
        while let Some(expr) = pending.pop() {
            match expr.kind() {
                ExprKind::Read(place) => names.push(name_of(spec, function, place)),
                ExprKind::Linked(it) => names.extend((it.walk == Walk::Length).then(|| LENGTH.into())),
                ExprKind::Const(value, _) => constants.push(*value),
                other => pending.extend(other.operands().filter(|it| *it.ty() != Type::Bool)),
            }
        }
        self.constants.extend(names.first().into_iter().cloned().cartesian_product(constants));
        self.pairs.extend(names.into_iter().map(|it| self.names.insert_full(it).0).tuple_windows::<(_, _)>());
    }

    fn class(&self, name: &str) -> Class {
        Class(self.names.get_index_of(name).map_or(usize::MAX, |it| self.classes[it]))
    }

    fn add_cells(&self, spec: &Spec, (ty, offset, name): (&Type, u64, &str), is_variable: bool, cells: &mut Vec<Cell>) {
        let cell = |ty: &Type, elements| {
            let has_few = (is_variable && *ty == Type::Bool)
                || ((is_variable || self.sorts_nodes) && !self.computed.contains(name));
            Cell {
                offset,
                ty: ty.clone(),
                elements,
                class: self.class(name),
                is_mode: has_few || ty.is_pointer() || ty.is_sync() || elements > 1,
            }
        };
        match ty {
            Type::Array(element, length) if is_bulk(ty) => cells.push(cell(element, *length)),
            Type::Array(element, length) => {
                for index in (0..*length).take(MAX_CELLS + 1) {
                    if cells.len() <= MAX_CELLS {
                        self.add_cells(
                            spec,
                            (element, offset + index * spec.layout.size_of(element), name),
                            false,
                            cells,
                        );
                    }
                }
            }
            _ if ty.is_scalar() => cells.push(cell(ty, 1)),
            _ => spec
                .layout
                .fields(ty)
                .iter()
                .for_each(|it| self.add_cells(spec, (&it.ty, offset + it.offset, &it.name), false, cells)),
        }
    }
}

/// Its last field, or else its variable.
fn name_of(spec: &Spec, function: FunctionId, place: &Place) -> Name {
    let field =
        place.path.iter().rev().find_map(|(it, _)| if let Projection::Field(name) = it { Some(name) } else { None });
    field.cloned().unwrap_or_else(|| match place.root {
        Root::Global(global) => spec.globals[global].name.clone(),
        Root::Local(local) => spec.functions[function].locals[local].name.clone(),
        Root::Deref(_) => "".into(),
    })
}
