//! Adjacent bit-fields are one cell, which is set or unset as a whole. So the first of them may be set only where
//! the others follow before anything could read them.

use std::collections::HashSet;

use super::{
    ctype::Kind,
    facts::Facts,
    profile::Meaning,
    tree::{Part, Statement, StatementKind, Storage, Term, TermKind, Tree, VariableId},
};

const MOST_STATEMENTS: usize = 64;

/// Whether the first statement sets a bit-field, and those after it go straight on to set all the others in its
/// cell that the program ever reads.
pub fn are_filled(tree: &Tree, facts: &Facts, statements: &[Statement]) -> bool {
    let Some(TermKind::Member(whole, record, index)) =
        statements.first().and_then(|it| targets(it).next()).map(|it| &it.kind)
    else {
        return false;
    };
    let record = &tree.records.0[*record];
    let Some(run) = record.run(*index) else { return false };
    let in_run = (0..record.members.len()).filter(|&other| record.run(other).is_some_and(|it| it.offset == run.offset));
    let mut missing: HashSet<_> = in_run
        .filter_map(|other| record.members[other].name.as_ref())
        .filter(|name| facts.bit_fields_read.contains(*name))
        .collect();
    let is_same_object =
        |target: &Term| matches!(&target.kind, TermKind::Member(other, ..) if are_same(tree, facts, whole, other));
    let mut picking = Vec::new();
    whole.walk(&mut |part| {
        if let Part::Term(Term { kind: TermKind::Load(place), .. }) = part {
            picking.extend(place.variable())
        }
    });
    let is_plain = |(position, statement): &(usize, &Statement)| {
        // Each bit-field that the first statement sets is let off, so they must all be of this cell.
        let is_in_cell = |target: &Term| {
            is_same_object(target)
                && matches!(target.kind, TermKind::Member(_, _, it) if record.run(it).is_some_and(|it| it.offset == run.offset))
        };
        is_harmless(tree, statement, &picking) && (*position > 0 || targets(statement).all(is_in_cell))
    };
    statements.iter().take(MOST_STATEMENTS).enumerate().take_while(is_plain).any(|(_, statement)| {
        targets(statement)
            .filter(|it| is_same_object(it))
            .filter_map(|it| tree.bit_field(it))
            .for_each(|name| _ = missing.remove(name));
        missing.is_empty()
    })
}

/// What `a = b = value;` assigns to.
fn targets(statement: &Statement) -> impl Iterator<Item = &Term> {
    let mut next = if let StatementKind::Evaluate(term) = &statement.kind { Some(term) } else { None };
    std::iter::from_fn(move || {
        let TermKind::Assign(target, value) = &next?.uncast().kind else { return None };
        next = Some(value);
        Some(&**target)
    })
}

/// Whether it runs straight through, reads no bit-field, lets no other code run, and assigns to none of these.
fn is_harmless(tree: &Tree, statement: &Statement, kept: &[VariableId]) -> bool {
    let term = match &statement.kind {
        StatementKind::Evaluate(term) | StatementKind::Declare(_, Some(term)) => term,
        other => return matches!(other, StatementKind::Declare(..)),
    };
    let mut is_harmless = true;
    term.walk(&mut |part| {
        use Meaning::*;
        let Part::Term(term) = part else { return is_harmless = false };
        let is_kept = |place: &Term| place.variable().is_some_and(|it| kept.contains(&it));
        is_harmless &= match &term.kind {
            TermKind::Load(place) => tree.bit_field(place).is_none() && !matches!(place.ty.kind, Kind::Record(_)),
            TermKind::Modify { target, .. } => tree.bit_field(target).is_none() && !is_kept(target),
            TermKind::Assign(target, _) => {
                !is_kept(target)
                    && (tree.bit_field(target).is_none() || targets(statement).any(|it| std::ptr::eq(it, &**target)))
            }
            TermKind::Call(..) => term.called().and_then(|it| tree.routines[it].meaning()).is_some_and(|does| {
                matches!(
                    does,
                    InitialiseLock
                        | InitialiseCondition
                        | InitialiseSemaphore
                        | Malloc
                        | Calloc
                        | Memset
                        | Strlen
                        | Strcpy
                        | Strdup
                        | AnyUpTo
                        | Nothing
                        | Quiet
                )
            }),
            _ => true,
        };
    });
    is_harmless
}

/// Whether the two are one place or value, as long as the function's own variables keep theirs.
fn are_same(tree: &Tree, facts: &Facts, a: &Term, b: &Term) -> bool {
    use TermKind::*;
    let same = |a, b| are_same(tree, facts, a, b);
    match (&a.kind, &b.kind) {
        (Variable(x), Variable(y)) => x == y,
        (Integer(x, _), Integer(y, _)) => x == y,
        (Member(x, _, i), Member(y, _, j)) => i == j && same(x, y),
        (Deref(x), Deref(y)) | (Cast(x), Cast(y)) => a.ty.kind == b.ty.kind && same(x, y),
        (Index(x, i), Index(y, j)) => same(x, y) && same(i, j),
        (Binary(first, x, i), Binary(second, y, j)) => first == second && same(x, y) && same(i, j),
        (Load(x), Load(y)) => {
            let is_own = |it: VariableId| {
                matches!(tree.variables[it].storage, Storage::Automatic) && !facts.address_taken.contains(&it)
            };
            x.variable().is_some_and(is_own) && same(x, y)
        }
        _ => false,
    }
}
