//! What lowering must know of the whole program before it starts: who calls whom, what is inlined, and
//! which variables are assigned or have their address taken.

use std::collections::{BTreeSet, HashSet};

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

use super::{
    ctype::Kind,
    known::{self, Meaning},
    tree::{self, Part, RoutineId, Statement, StatementKind, Storage, Term, TermKind, Tree, VariableId},
};

/// A function of more nodes than this, with all that is inlined in it, is called rather than inlined.
/// That is about 2,000 steps.
const INLINE_LIMIT: usize = 5000;

#[derive(Debug, Default)]
pub struct Facts {
    pub routines: SecondaryMap<RoutineId, RoutineFacts>,
    /// Callees come before their callers, and functions that call each other are together.
    pub bottom_up: Vec<Vec<RoutineId>>,
    /// The functions whose address is taken.
    pub pointed_to: BTreeSet<RoutineId>,
    pub assigned: HashSet<VariableId>,
    pub address_taken: HashSet<VariableId>,
    /// The variables that a struct, whose cells may be unset, is assigned to.
    copied_into: HashSet<VariableId>,
    copies_through_pointers: bool,
    /// For each function, how many of its calls are more than a statement of their own.
    results_used: SecondaryMap<RoutineId, isize>,
    pub uses_heap: bool,
    pub has_constructor: bool,
    pub has_destructor: bool,
    /// A pointer may be made that is neither NULL nor the address of one of the program's objects.
    pub has_foreign_pointers: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RoutineFacts {
    /// What it may call, through pointers too.
    pub callees: BTreeSet<RoutineId>,
    pub is_inlined: bool,
    /// It has one `return`, which is its last statement.
    pub returns_only_at_end: bool,
    /// In nodes, with all that is inlined in it.
    size: usize,
}

impl Facts {
    pub fn of(tree: &Tree) -> Self {
        let mut facts = Self {
            has_constructor: tree.routines.values().any(|routine| routine.is_constructor),
            has_destructor: tree.routines.values().any(|routine| routine.is_destructor),
            ..Self::default()
        };
        for (callback, _) in tree.routines.iter().filter(|(_, routine)| routine.is_callback) {
            facts.pointed_to.insert(callback);
            facts.note_outside(tree, callback);
        }
        for variable in tree.variables.values() {
            if let Storage::Static(Some(initialiser)) = &variable.storage {
                initialiser.walk(&mut |part| facts.note(tree, part));
            }
        }
        let bodies = || tree.routines.iter().filter_map(|(id, routine)| Some((id, routine.body.as_ref()?)));
        bodies().for_each(|(_, body)| tree::walk(&body.statements, &mut |part| facts.note(tree, part)));

        let mut calls: SecondaryMap<RoutineId, Vec<RoutineId>> = SecondaryMap::new();
        for (id, body) in bodies() {
            let (mut size, mut returns) = (0, 0);
            tree::walk(&body.statements, &mut |part| {
                size += 1;
                match part {
                    Part::Term(term) => calls[id].extend(facts.callees_of(tree, term)),
                    Part::Statement(statement) => {
                        returns += usize::from(matches!(statement.kind, StatementKind::Return(_)))
                    }
                }
            });
            let ends_in_return =
                body.statements.last().is_some_and(|last| matches!(last.kind, StatementKind::Return(_)));
            let callees = calls[id].iter().copied().collect();
            let returns_only_at_end = returns == 1 && ends_in_return;
            facts.routines[id] = RoutineFacts { callees, is_inlined: false, returns_only_at_end, size };
        }
        facts.decide_inlining(tree, &calls);
        facts
    }

    fn decide_inlining(&mut self, tree: &Tree, calls: &SecondaryMap<RoutineId, Vec<RoutineId>>) {
        let mut graph = DiGraphMap::<RoutineId, ()>::new();
        for id in (0..tree.routines.len()).map(RoutineId::new) {
            graph.add_node(id);
            graph.extend(self.routines[id].callees.iter().map(|&callee| (id, callee)));
        }
        self.bottom_up = kosaraju_scc(&graph);
        for group in &self.bottom_up {
            for &id in group {
                let inlined = calls[id].iter().map(|&callee| &self.routines[callee]).filter(|it| it.is_inlined);
                let size = self.routines[id].size + inlined.map(|callee| callee.size).sum::<usize>();
                let is_recursive = group.len() > 1 || graph.contains_edge(id, id);
                (self.routines[id].size, self.routines[id].is_inlined) = (size, !is_recursive && size <= INLINE_LIMIT);
            }
        }
    }

    fn note(&mut self, tree: &Tree, part: Part) {
        let term = match part {
            Part::Term(term) => term,
            Part::Statement(Statement { kind: StatementKind::Evaluate(whole), .. }) => {
                return whole.uncast().called().into_iter().for_each(|callee| self.results_used[callee] -= 1);
            }
            Part::Statement(_) => return,
        };
        match &term.kind {
            TermKind::Routine(routine) => {
                self.pointed_to.insert(*routine);
                self.note_outside(tree, *routine);
            }
            _ if let Some(callee) = term.called() => {
                self.results_used[callee] += 1;
                self.note_outside(tree, callee);
            }
            TermKind::AddressOf(place) | TermKind::Decay(place) => self.address_taken.extend(place.variable()),
            TermKind::Assign(target, _) | TermKind::Modify { target, .. } => {
                self.assigned.extend(target.variable());
                if matches!(target.ty.kind, Kind::Record(_)) {
                    self.copied_into.extend(target.variable());
                    self.copies_through_pointers |= target.variable().is_none();
                }
            }
            TermKind::Cast(operand) if term.ty.is_pointer() && operand.ty.is_integer() => {
                self.has_foreign_pointers |= !matches!(operand.uncast().kind, TermKind::Integer(0, _));
            }
            _ => {}
        }
    }

    fn note_outside(&mut self, tree: &Tree, routine: RoutineId) {
        match known::meaning(&tree.routines[routine]) {
            Some(Meaning::Malloc | Meaning::Calloc) => self.uses_heap = true,
            Some(Meaning::Copy) => self.copies_through_pointers = true,
            Some(Meaning::Outside | Meaning::Quiet) => {
                self.has_foreign_pointers |= tree.routines[routine].result.is_pointer();
            }
            _ => {}
        }
    }

    /// The functions that this term, if it is a call, may call.
    pub fn callees_of(&self, tree: &Tree, term: &Term) -> Vec<RoutineId> {
        match &term.kind {
            _ if let Some(routine) = term.called() => vec![routine],
            TermKind::Call(_, arguments) => self.candidates(tree, arguments.len()),
            _ => Vec::new(),
        }
    }

    /// The functions that a call through a pointer, with so many arguments, may call.
    pub fn candidates(&self, tree: &Tree, arguments: usize) -> Vec<RoutineId> {
        let fits = |routine: &RoutineId| {
            tree.routines[*routine].body.as_ref().is_none_or(|it| it.parameters.len() == arguments)
        };
        self.pointed_to.iter().copied().filter(fits).collect()
    }

    /// Whether an automatic variable keeps the value that it was initialised with.
    pub fn is_fixed(&self, tree: &Tree, variable: VariableId) -> bool {
        tree.variables[variable].is_initialised
            && !self.assigned.contains(&variable)
            && !self.address_taken.contains(&variable)
    }

    /// Whether some call of the function may use its result.
    pub fn is_result_used(&self, routine: RoutineId) -> bool {
        self.results_used[routine] > 0
    }

    /// Whether a copy may leave cells of a static variable unset.
    pub fn may_be_unset(&self, variable: VariableId) -> bool {
        self.copied_into.contains(&variable) || (self.copies_through_pointers && self.address_taken.contains(&variable))
    }
}
