//! Which positive results of a function are error numbers.

use std::collections::{BTreeSet, HashSet};

use super::tree::{self, Part, RoutineId, Statement, StatementKind, Term, TermKind, Tree, VariableId, Written};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ErrorNumbers {
    /// Those that it may return, and that were spelled as macros of `errno.h`.
    pub constants: BTreeSet<i128>,
    /// It may return the result of a `pthread_` function, where all but 0 are error numbers.
    pub from_pthread: bool,
}

pub fn returned_by(tree: &Tree, routine: RoutineId) -> ErrorNumbers {
    let mut search =
        Search { tree, found: ErrorNumbers::default(), routines: HashSet::new(), variables: HashSet::new() };
    search.result_of(routine);
    search.found
}

/// Follows a value back through casts, choices, variables and calls.
struct Search<'t> {
    tree: &'t Tree,
    found: ErrorNumbers,
    routines: HashSet<RoutineId>,
    variables: HashSet<VariableId>,
}

impl Search<'_> {
    fn result_of(&mut self, id: RoutineId) {
        let routine = &self.tree.routines[id];
        match &routine.body {
            None => self.found.from_pthread |= routine.name.starts_with("pthread_"),
            Some(body) if self.routines.insert(id) => tree::walk(&body.statements, &mut |part| {
                if let Part::Statement(Statement { kind: StatementKind::Return(Some(value)), .. }) = part {
                    self.value(value, &body.statements);
                }
            }),
            Some(_) => {}
        }
    }

    fn value(&mut self, term: &Term, body: &[Statement]) {
        match &term.uncast().kind {
            TermKind::Integer(number @ 1.., Written::ErrorNumber) => self.found.constants.extend([number]),
            TermKind::Conditional(_, then, otherwise) => [then, otherwise].iter().for_each(|it| self.value(it, body)),
            TermKind::Assign(_, value) | TermKind::Comma(_, value) => self.value(value, body),
            TermKind::Call(callee, _) => callee.routine().into_iter().for_each(|callee| self.result_of(callee)),
            TermKind::Load(place) => place.variable().into_iter().for_each(|variable| self.stored_in(variable, body)),
            _ => {}
        }
    }

    fn stored_in(&mut self, variable: VariableId, body: &[Statement]) {
        if !self.variables.insert(variable) {
            return;
        }
        tree::walk(body, &mut |part| match part {
            Part::Statement(Statement { kind: StatementKind::Declare(target, Some(value)), .. })
                if *target == variable =>
            {
                self.value(value, body)
            }
            Part::Term(Term { kind: TermKind::Assign(target, value), .. }) if target.variable() == Some(variable) => {
                self.value(value, body)
            }
            _ => {}
        });
    }
}
