//! Gives the spec the variables that the clients keep.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{
    Habits, Harness, Interface, Making, Object, Provenance, Target,
    edit::Namer,
    errno,
    handles::Table,
    interface::{BYTE, MAX_CELLS},
    interrupts::Start,
    opaque,
    plan::Planner,
};
use crate::spec::{Function, FunctionId, Global, GlobalId, Lifetime, Role, Source, Spec, Type, c_name};

impl Harness {
    /// `spec` is the program's, with the roles and conditions that the assumptions give.
    pub fn declare(spec: &mut Spec, interface: &Interface, habits: &Habits) -> Self {
        let is_called = |(_, function): &(FunctionId, &Function)| !matches!(function.role, Role::Internal | Role::Main);
        let entries = spec.functions.iter().filter(is_called).map(|(id, _)| id).collect_vec();
        let ty = interface.object_type(spec);
        let is_freed =
            |ty: &Type| entries.iter().any(|&id| interface.taken(id, ty).is_some_and(|it| it.usage.is_freed));
        let lifetime = if ty.as_ref().is_some_and(is_freed) { Lifetime::Heap } else { Lifetime::Caller };
        let object = ty.as_ref().map(|ty| add_object(spec, interface, ty, lifetime));
        let tables = add_tables(spec, interface, habits);
        let is_passed =
            |ty: &&Type| tables.iter().any(|it| it.provenance == Provenance::HandedOut && it.pointee == **ty);
        let makers =
            ty.iter().filter(is_passed).flat_map(|ty| add_second_constructors(spec, interface, ty)).collect_vec();
        let start = Start::declare(spec, habits.awaited_masks.clone());
        let crowds = habits.crowds.iter().filter(|_| !spec.serial && spec.main().is_none()).collect_vec();
        let counters = crowds.iter().map(|(functions, _)| add_counter(spec, functions[0])).collect_vec();

        if habits.targets.values().any(|target| *target == Target::Opaque) {
            opaque::refuse_accesses(spec);
        }
        let namer = Namer::new(spec);
        spec.functions.values_mut().for_each(|function| rename_clashing_locals(function, &namer));
        errno::declare(spec, &namer);
        let mut clients = BTreeMap::new();
        for (id, original) in entries.into_iter().map(|id| (id, id)).chain(makers) {
            let (layout, function, shared) = (&spec.layout, &mut spec.functions[id], object.as_ref().zip(ty.as_ref()));
            let mut client = Planner {
                interface,
                habits,
                namer: &namer,
                layout,
                shared,
                lifetime,
                tables: &tables,
                id: original,
                function,
            }
            .plan();
            let crowds = crowds.iter().zip(&counters).filter(|((functions, _), _)| functions.contains(&id));
            client.counters = crowds.map(|((_, limit), counter)| (*counter, *limit)).collect();
            clients.insert(id, client);
        }
        Self { object, clients, tables, reentries: habits.reentries.clone(), start }
    }
}

fn add_object(spec: &mut Spec, interface: &Interface, ty: &Type, lifetime: Lifetime) -> Object {
    let initialisers = spec.with_role(Role::Initialiser).collect_vec();
    // As a variable of its own, each access to it is direct, which is what makes proofs possible.
    let is_in_place = lifetime == Lifetime::Caller
        && initialisers.iter().all(|&id| interface.making(id, ty) == Some(Making::Fills))
        && spec.layout.cell_count(ty) <= MAX_CELLS;
    let (names, source) = (interface.object_names(ty), spec.functions[initialisers[0]].source.clone());
    let global = add_global(spec, &names[0], if is_in_place { ty.clone() } else { ty.clone().pointer_to() }, source);
    Object { global: spec.global_place(global), names }
}

fn add_tables(spec: &mut Spec, interface: &Interface, habits: &Habits) -> Vec<Table> {
    let kept = habits.targets.iter().filter_map(|((id, name), target)| {
        let pointer = interface.pointers(*id).iter().find(|it| it.name == *name)?;
        let Target::Kept(provenance, _) = target else { return None };
        Some((*id, name, *provenance, interface.kept_type(pointer)))
    });
    let add = |(id, name, provenance, pointee): (FunctionId, _, _, Type)| {
        let ty = Type::Array(Arc::new(pointee.clone().pointer_to()), habits.most_kept.max(1).into());
        let global = add_global(spec, &format!("kept_{name}"), ty, spec.functions[id].source.clone());
        Table { provenance, pointee, slots: spec.global_place(global).scalars(&spec.layout) }
    };
    kept.unique_by(|(_, _, provenance, pointee)| (*provenance, pointee.clone())).map(add).collect()
}

/// Copies of the constructors, which any client calls for an object of its own. Gives each with its original.
fn add_second_constructors(spec: &mut Spec, interface: &Interface, ty: &Type) -> Vec<(FunctionId, FunctionId)> {
    let originals = spec.with_role(Role::Initialiser).filter(|&id| interface.can_make_another(id, ty)).collect_vec();
    let add = |original: FunctionId| {
        let function = &spec.functions[original];
        let mut names = (2..).map(|number| format!("{}${number}", c_name(&function.name)));
        let name = names.find(|name| spec.function_named(name).is_none()).unwrap_or_default().into();
        (spec.functions.push(Function { name, role: Role::Api, succeeds: None, ..function.clone() }), original)
    };
    originals.into_iter().map(add).collect()
}

fn add_counter(spec: &mut Spec, first: FunctionId) -> GlobalId {
    let function = &spec.functions[first];
    add_global(spec, &format!("callers_of_{}", c_name(&function.name)), BYTE, function.source.clone())
}

pub fn add_global(spec: &mut Spec, wanted: &str, ty: Type, source: Source) -> GlobalId {
    let name = Namer::new(spec).fresh(wanted, None);
    spec.globals.push(Global { name, ty, source, initial: Vec::new(), guarded_by: Vec::new(), of_clients: true })
}

fn rename_clashing_locals(function: &mut Function, namer: &Namer) {
    for local in function.locals.keys() {
        if namer.is_taken(&function.locals[local].name) {
            function.locals[local].name = namer.fresh(&function.locals[local].name, Some(function));
        }
    }
}
