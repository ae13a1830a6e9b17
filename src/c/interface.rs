//! What a library's functions look like to their clients, and the callbacks that clients may pass.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    ctype::{CType, Kind},
    loops::Loop,
    profile::{Entry, Meaning},
    tree::{self, Body, Part, Routine, RoutineId, Term, TermKind, Tree, VariableId},
};
use crate::spec::{LocalId, Name, Type};

#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// In the C's order.
    pub parameters: Vec<Parameter>,
    pub is_static: bool,
    /// The first of the user's headers that declares it.
    pub header: Option<Name>,
    /// Those of the functions that are inlined in it too.
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Name,
    /// `None` if its type is not modelled.
    pub local: Option<LocalId>,
    /// Of a pointer to data. For a `void *` it is what the function converts that to, and `Void` if nothing.
    pub pointee: Option<Type>,
    pub points_to_const: bool,
    pub is_function_pointer: bool,
}

/// The outside functions that clients' function pointers lead to, by the name of the parameter or field.
pub type Callbacks = BTreeMap<Name, RoutineId>;

/// Adds an outside function for each function pointer in or behind the parameters of these functions.
pub fn add_callbacks(tree: &mut Tree, functions: impl Iterator<Item = RoutineId>) -> Callbacks {
    let (mut found, outside) = (Vec::new(), Arc::new(Entry { does: Meaning::Outside, ..Entry::default() }));
    for function in functions.map(|id| &tree.routines[id]) {
        for parameter in function.body.iter().flat_map(|body| &body.parameters).map(|&id| &tree.variables[id]) {
            let (name, ty) = (parameter.name.clone().unwrap_or("unnamed".into()), &parameter.ty);
            let given = ty.element().filter(|_| ty.result().is_none()).unwrap_or(ty);
            function_pointers(tree, name, given, &mut |name, result| {
                found.push(Routine {
                    is_callback: true,
                    entry: Some(outside.clone()),
                    ..Routine::new(name, function.source.clone(), result.clone())
                })
            });
        }
    }
    let mut callbacks = Callbacks::new();
    for routine in found {
        match callbacks.get(&routine.name) {
            Some(&known) if routine.result.is_pointer() => tree.routines[known].result = routine.result,
            Some(_) => {}
            None => drop(callbacks.insert(routine.name.clone(), tree.routines.push(routine))),
        }
    }
    callbacks
}

fn function_pointers(tree: &Tree, name: Name, ty: &CType, visit: &mut impl FnMut(Name, &CType)) {
    match &ty.kind {
        _ if !tree.records.holds_callback(ty) => {}
        Kind::Array(element, _) => function_pointers(tree, name, element, visit),
        Kind::Record(record) => tree.records.0[*record]
            .members
            .iter()
            .for_each(|member| function_pointers(tree, member.name.clone().unwrap_or(name.clone()), &member.ty, visit)),
        _ => ty.result().into_iter().for_each(|result| visit(name.clone(), result)),
    }
}

/// What the function first converts this `void *` to a pointer to.
pub fn used_as(body: &Body, parameter: VariableId) -> Option<&CType> {
    let mut found = None;
    tree::walk(&body.statements, &mut |part| {
        if let Part::Term(cast @ Term { kind: TermKind::Cast(_), .. }) = part
            && matches!(&cast.uncast().kind, TermKind::Load(place) if place.variable() == Some(parameter))
        {
            found = found.or(cast.ty.element().filter(|target| target.kind != Kind::Void));
        }
    });
    found
}
