//! Interrupt handlers, and the functions that mask them. Both change what is read, so they are known first.

use std::{collections::HashSet, sync::Arc};

use super::{
    ctype::CType,
    facts::Facts,
    profile::{Entry, Meaning},
    tree::{self, Part, Routine, RoutineId, Statement, StatementKind, Storage, Term, TermKind, Tree},
};
use crate::spec::Name;

/// What the assumptions say, by the functions' names.
#[derive(Debug, Default)]
pub struct Interrupts {
    pub handlers: Vec<String>,
    /// Each with one of the meanings that mask, unmask or restore.
    pub masks: Vec<(String, Meaning)>,
}

const PREFIXES: [&str; 3] = ["isr_", "ISR_", "__vector_"];
const SUFFIXES: [&str; 7] = ["_IRQHandler", "_Handler", "_irq_handler", "_isr", "_ISR", "_Isr", "_vect"];

/// Marks the handlers, and those that look like one.
pub fn mark_handlers(tree: &mut Tree, facts: &Facts, stated: &Interrupts) {
    let mut called = HashSet::new();
    tree.walk(&mut |part| {
        if let Part::Term(term) = part {
            called.extend(term.called());
        }
    });
    for (id, routine) in &mut tree.routines {
        let is_guessed = !called.contains(&id) && looks_like_handler(routine, facts.pointed_to.contains(&id));
        let is_stated = stated.handlers.iter().any(|name| **name == *routine.name);
        routine.is_handler =
            (routine.is_handler || is_stated || is_guessed) && routine.body.is_some() && &*routine.name != "main";
    }
    if tree.routines.values().any(|routine| routine.is_handler) {
        // A section that keeps out other tasks and not interrupts would have to be both atomic and not.
        for entry in tree.routines.values_mut().filter_map(|it| it.entry.as_mut()).filter(|it| it.tasks_only) {
            *entry = Arc::new(Entry { does: Meaning::Unmodelled, ..Entry::default() });
        }
    }
}

/// One that has a parameter must be registered, or it is rather a function for a handler to call.
fn looks_like_handler(routine: &Routine, is_registered: bool) -> bool {
    let (name, Some(body)) = (&*routine.name, &routine.body) else { return false };
    let is_named = PREFIXES.iter().any(|it| name.starts_with(it)) || SUFFIXES.iter().any(|it| name.ends_with(it));
    let is_for_handlers = ["_from_isr", "_in_isr"].iter().any(|it| name.to_lowercase().ends_with(it));
    name == "ISR"
        || is_named && !is_for_handlers && routine.result.is_void() && (body.parameters.is_empty() || is_registered)
}

/// Gives the functions their meanings. Says, of each that cannot have its own, why not.
pub fn give_meanings(tree: &mut Tree, facts: &Facts, stated: &Interrupts) -> Vec<(Name, &'static str)> {
    let (has_handlers, mut refused) = (tree.routines.values().any(|routine| routine.is_handler), Vec::new());
    for id in tree.routines.keys() {
        let name = tree.routines[id].name.clone();
        let Some(&(_, does)) = stated.masks.iter().find(|(stated, _)| **stated == *name) else { continue };
        let entry = Some(Arc::new(Entry { does, ..Entry::default() }));
        if tree.routines[id].body.is_some() && !has_handlers {
            refused.push((name, "no function is an interrupt handler"));
        } else if !uses_state(tree, facts, id) {
            // Its body is then only how it masks, which is usually by inline assembly.
            (tree.routines[id].body, tree.routines[id].entry) = (None, entry);
        } else if does != Meaning::MaskInterrupts && has_return(tree, id) {
            refused.push((name, "it uses the program's variables and has a `return`; name a function that it calls"));
        } else {
            let bare = Routine { entry, ..Routine::new(name, tree.routines[id].source.clone(), CType::VOID) };
            let callee = Term::new(TermKind::Routine(tree.routines.push(bare)), CType::UNKNOWN);
            let Some(body) = &mut tree.routines[id].body else { continue };
            let kind = StatementKind::Evaluate(Term::new(TermKind::Call(Box::new(callee), Vec::new()), CType::VOID));
            let position = if does == Meaning::MaskInterrupts { 0 } else { body.statements.len() };
            body.statements.insert(position, Statement { kind, source: None });
        }
    }
    refused
}

/// Whether it, or a function that it calls, names a static variable.
fn uses_state(tree: &Tree, facts: &Facts, first: RoutineId) -> bool {
    let (mut pending, mut seen, mut uses) = (vec![first], HashSet::from([first]), false);
    while let Some(id) = pending.pop() {
        pending.extend(facts.routines[id].callees.iter().filter(|&&callee| seen.insert(callee)));
        walk_body(tree, id, |part| {
            uses |= matches!(part, Part::Term(Term { kind: TermKind::Variable(it), .. })
                if matches!(tree.variables[*it].storage, Storage::Static(_) | Storage::ThreadLocal(_)));
        });
    }
    uses
}

fn has_return(tree: &Tree, id: RoutineId) -> bool {
    let mut returns = false;
    walk_body(tree, id, |part| {
        returns |= matches!(part, Part::Statement(Statement { kind: StatementKind::Return(_), .. }))
    });
    returns
}

fn walk_body<'t>(tree: &'t Tree, id: RoutineId, mut visit: impl FnMut(Part<'t>)) {
    tree.routines[id].body.iter().for_each(|body| tree::walk(&body.statements, &mut visit));
}
