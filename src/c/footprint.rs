//! The shared state that an expression may touch, to tell whether the order of two operands matters.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::{
    facts::Facts,
    profile::Meaning,
    tree::{self, Part, RoutineId, Storage, Term, TermKind, Tree, VariableId},
};

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    reads: Places,
    writes: Places,
    /// It orders this thread against others.
    synchronises: bool,
    /// It touches something that another thread could change.
    is_exposed_to_threads: bool,
    pub calls: bool,
}

#[derive(Clone, Debug, Default)]
struct Places {
    variables: BTreeSet<VariableId>,
    /// One of the variables has its address taken.
    exposed: bool,
    through_pointers: bool,
}

/// The footprint of a call of each function.
pub struct Footprints<'a> {
    tree: &'a Tree,
    facts: &'a Facts,
    is_concurrent: bool,
    routines: SecondaryMap<RoutineId, Footprint>,
}

impl<'a> Footprints<'a> {
    pub fn new(tree: &'a Tree, facts: &'a Facts, is_concurrent: bool) -> Self {
        let mut footprints = Self { tree, facts, is_concurrent, routines: SecondaryMap::new() };
        for group in &facts.bottom_up {
            let mut whole = Footprint::default();
            for body in group.iter().filter_map(|&routine| tree.routines[routine].body.as_ref()) {
                tree::walk(&body.statements, &mut |part| footprints.add(&mut whole, part, false));
            }
            group.iter().for_each(|&routine| footprints.routines[routine] = whole.clone());
        }
        footprints
    }

    pub fn of(&self, term: &Term) -> Footprint {
        let mut footprint = Footprint::default();
        term.walk(&mut |part| self.add(&mut footprint, part, true));
        footprint
    }

    /// A function's own automatic variables do not count for its caller.
    fn add(&self, footprint: &mut Footprint, part: Part, automatics_count: bool) {
        let Part::Term(term) = part else { return };
        let touch = |places: &mut Places, place: &Term| match place.variable() {
            Some(it) if automatics_count || !matches!(self.tree.variables[it].storage, Storage::Automatic) => {
                places.variables.insert(it);
                places.exposed |= self.facts.address_taken.contains(&it);
            }
            Some(_) => {}
            None => places.through_pointers = true,
        };
        if let TermKind::Load(place) | TermKind::Assign(place, _) | TermKind::Modify { target: place, .. } = &term.kind
            && self.is_concurrent
        {
            footprint.is_exposed_to_threads |= self.may_be_shared(place, automatics_count);
            footprint.synchronises |= place.ty.is_atomic;
        }
        match &term.kind {
            TermKind::Load(place) => touch(&mut footprint.reads, place),
            TermKind::Assign(target, _) | TermKind::Modify { target, .. } => touch(&mut footprint.writes, target),
            TermKind::Call(_, arguments) => {
                footprint.calls = true;
                for callee in self.facts.callees_of(self.tree, term) {
                    footprint.include(&self.routines[callee]);
                    let meaning = self.tree.routines[callee].meaning();
                    footprint.synchronises |= meaning.is_some_and(Meaning::synchronises);
                    let pointers = arguments.iter().filter(|it| it.ty.is_pointer() && it.text().is_none());
                    for pointer in pointers.filter(|_| meaning.is_some_and(Meaning::uses_pointers)) {
                        match &pointer.uncast().kind {
                            TermKind::AddressOf(place) | TermKind::Decay(place) => touch(&mut footprint.writes, place),
                            TermKind::Integer(..) => {}
                            _ => footprint.writes.through_pointers = true,
                        }
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether another thread could change the place.
    fn may_be_shared(&self, place: &Term, automatics_count: bool) -> bool {
        let Some(variable) = place.variable() else { return true };
        let is_pointed_to = self.facts.address_taken.contains(&variable) && !self.tree.variables[variable].ty.is_const;
        match self.tree.variables[variable].storage {
            Storage::Static(_) => is_pointed_to || self.facts.assigned.contains(&variable),
            _ => is_pointed_to && automatics_count,
        }
    }
}

impl Footprint {
    /// Whether running the two in the other order could give another outcome. With no call in either, a write
    /// to what the other touches would be undefined behaviour rather than an open order.
    pub fn conflicts(&self, other: &Self) -> bool {
        let disturbs = |a: &Self, b: &Self| {
            ((a.calls || b.calls) && (a.writes.overlaps(&b.reads) || a.writes.overlaps(&b.writes)))
                || (a.synchronises && (b.synchronises || b.is_exposed_to_threads))
        };
        disturbs(self, other) || disturbs(other, self)
    }

    fn include(&mut self, other: &Self) {
        self.reads.include(&other.reads);
        self.writes.include(&other.writes);
        self.synchronises |= other.synchronises;
        self.is_exposed_to_threads |= other.is_exposed_to_threads;
    }
}

impl Places {
    fn overlaps(&self, other: &Self) -> bool {
        !self.variables.is_disjoint(&other.variables)
            || (self.through_pointers && (other.through_pointers || other.exposed))
            || (self.exposed && other.through_pointers)
    }

    fn include(&mut self, other: &Self) {
        self.variables.extend(&other.variables);
        self.exposed |= other.exposed;
        self.through_pointers |= other.through_pointers;
    }
}
