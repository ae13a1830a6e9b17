//! Turns the typed tree into steps.
//!
//! A step makes at most one access to shared memory, and its other expressions read only locals. A
//! run-time error is a case before the one that it guards. Calls are inlined, and a pointer whose target
//! is known stays an `Address` of that place, so that using it is a direct access. A local whose address
//! is left in the steps after that is put in a box, and its function is lowered again.

mod ambient;
mod arithmetic;
mod atomics;
mod blocks;
mod bytes;
mod call;
mod control;
mod counters;
mod floats;
mod graph;
mod heap;
mod initialiser;
mod keys;
mod library;
mod locks;
mod memory;
mod numbered;
mod order;
mod outside;
mod pipes;
mod pointer;
mod primitives;
mod printing;
mod queues;
mod request;
mod scope;
mod sections;
mod slices;
mod statement;
mod statics;
mod streams;
mod strings;
mod tasks;
mod term;
mod threads;
mod types;
mod value;

use std::collections::{BTreeSet, HashMap, HashSet};

use cranelift_entity::PrimaryMap;
pub use outside::NO_FUNCTIONS;

pub use self::pointer::to_routine;
use self::{graph::Graph, scope::Frame, statics::Statics, threads::Own, types::Types};
use super::{
    facts::Facts,
    footprint::Footprints,
    interface::Signature,
    profile::Convention,
    tree::{RoutineId, Tree, VariableId, not_modelled},
};
use crate::spec::{Assumption, ExprKind, Function, FunctionId, Local, LocalId, Name, Role, Source, Spec, Type};

/// Why the run cannot be followed past this point. The nearest statement or branch makes it an exit.
#[derive(Clone, Debug, PartialEq)]
struct Unsupported(String);

type Lowered<T> = Result<T, Unsupported>;

impl Unsupported {
    fn because(what: impl std::fmt::Display) -> Self {
        Self(not_modelled(what))
    }
}

pub fn lower(tree: &Tree, facts: &Facts, entry_points: &[(RoutineId, Role)]) -> (Spec, Vec<Signature>) {
    let is_library = entry_points.iter().all(|(_, role)| *role != Role::Main);
    let mut module = Module {
        tree,
        facts,
        footprints: Footprints::new(tree, facts, facts.may_be_concurrent(is_library)),
        spec: Spec { allows_leaks: tree.profiles.assume(Convention::LeaksAreAllowed), ..Spec::default() },
        types: Types::new(tree, facts),
        statics: Statics::default(),
        names: Names::default(),
        functions: entry_points.iter().copied().collect(),
        internal: HashMap::new(),
        is_library,
        signatures: Vec::new(),
    };
    module.define_statics();
    let mut function_names = Names::default();
    while let Some(&(routine, role)) = module.functions.get(module.spec.functions.next_key()) {
        let function = module.function(routine, role, function_names.fresh(&tree.routines[routine].name, None));
        module.spec.functions.push(function);
    }
    (Spec { layout: module.types.layout, ..module.spec }, module.signatures)
}

/// What the functions share while they are lowered.
struct Module<'a> {
    tree: &'a Tree,
    facts: &'a Facts,
    footprints: Footprints<'a>,
    spec: Spec,
    types: Types<'a>,
    statics: Statics,
    /// What no local may be named.
    names: Names,
    /// The spec's functions, those still to be lowered included.
    functions: PrimaryMap<FunctionId, (RoutineId, Role)>,
    /// By the C function, and whether it starts a thread that has thread-local variables.
    internal: HashMap<(RoutineId, bool), FunctionId>,
    is_library: bool,
    /// Of the functions that have been lowered.
    signatures: Vec<Signature>,
}

/// Lowers one function of the spec, with all that is inlined in it.
struct Lowering<'m, 'a> {
    module: &'m mut Module<'a>,
    tree: &'a Tree,
    facts: &'a Facts,
    role: Role,
    graph: Graph,
    locals: PrimaryMap<LocalId, Local>,
    names: Names,
    result: Option<LocalId>,
    /// The function itself, then each inlined call that is in progress. A static's initialiser has none.
    frames: Vec<Frame>,
    /// The variables that live in shared memory.
    boxed: BTreeSet<VariableId>,
    /// The variable that each local stands for.
    owners: HashMap<LocalId, VariableId>,
    /// The locals that point to boxes.
    boxes: HashSet<LocalId>,
    /// The locals that keep their value for as long as they are in scope.
    stable: HashSet<LocalId>,
    /// The locals that are set wherever they are read.
    always_set: HashSet<LocalId>,
    /// Those that this function is the home of.
    thread_locals: Vec<VariableId>,
    own: Own,
    /// The statement being lowered starts a row that sets all the bit-fields of a cell.
    fills_bits: bool,
    /// The code being lowered may run more than once in a call.
    repeats: bool,
    /// How many times over it is being lowered, for the orders of the operands around it.
    copies: usize,
}

impl<'a> Module<'a> {
    fn lowering(&mut self, role: Role, source: &Source, boxed: BTreeSet<VariableId>) -> Lowering<'_, 'a> {
        Lowering {
            tree: self.tree,
            facts: self.facts,
            module: self,
            role,
            graph: Graph::new(source.clone()),
            locals: PrimaryMap::new(),
            names: Names::default(),
            result: None,
            frames: Vec::new(),
            boxed,
            owners: HashMap::new(),
            boxes: HashSet::new(),
            stable: HashSet::new(),
            always_set: HashSet::new(),
            thread_locals: Vec::new(),
            own: Own::default(),
            fills_bits: false,
            repeats: false,
            copies: 1,
        }
    }

    fn function(&mut self, routine: RoutineId, role: Role, name: Name) -> Function {
        let source = self.tree.routines[routine].source.clone();
        let starts_thread =
            role == Role::Main || self.internal.get(&(routine, true)) == Some(&self.spec.functions.next_key());
        let mut boxed = BTreeSet::new();
        loop {
            let mut lowering = self.lowering(role, &source, boxed.clone());
            let signature = lowering.outermost(routine, starts_thread);
            let taken = lowering.graph.has_sections().then(|| lowering.temporary(Type::Bool));
            let Lowering { graph, locals, owners, .. } = lowering;
            let ((steps, loops), before) = (graph.finish(taken.as_ref(), role == Role::Main), boxed.len());
            for expression in steps.values().flat_map(|step| step.expressions()) {
                expression.walk(&mut |part| {
                    if let ExprKind::Address(place) = part.kind() {
                        boxed.extend(place.local().and_then(|local| owners.get(&local)));
                    }
                });
            }
            if boxed.len() == before {
                self.signatures.push(Signature { loops, ..signature });
                return Function {
                    name,
                    source,
                    role,
                    priority: None,
                    locals,
                    requires: None,
                    succeeds: None,
                    buffers: Vec::new(),
                    steps,
                };
            }
        }
    }

    /// Lists a guess in the report.
    fn assume(&mut self, text: String) {
        let assumption = Assumption { text, source: None };
        if !self.spec.assumptions.contains(&assumption) {
            self.spec.assumptions.push(assumption);
        }
    }

    /// The spec's function for calling this one or starting it as a thread.
    fn internal(&mut self, routine: RoutineId, starts_thread: bool) -> FunctionId {
        *self
            .internal
            .entry((routine, starts_thread && self.facts.has_thread_locals))
            .or_insert_with(|| self.functions.push((routine, Role::Internal)))
    }
}

/// The names that are taken, each with the last number tried after it.
#[derive(Default)]
struct Names(HashMap<Name, u32>);

impl Names {
    /// `wanted`, or else `wanted$2` and so on: the first that is taken neither here nor in `outer`.
    fn fresh(&mut self, wanted: &str, outer: Option<&Names>) -> Name {
        let mut number = self.0.get(wanted).copied().unwrap_or(1);
        let mut name: Name = wanted.into();
        while self.0.contains_key(&name) || outer.is_some_and(|outer| outer.0.contains_key(&name)) {
            number += 1;
            name = format!("{wanted}${number}").into();
        }
        self.0.insert(name.clone(), 1);
        self.0.insert(wanted.into(), number);
        name
    }

    fn reserve(&mut self, name: &str) {
        self.0.entry(name.into()).or_insert(1);
    }
}
