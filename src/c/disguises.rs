//! Whether a `void *` or a pointer to bytes may lead to anything other than bytes.
//!
//! Finding out what memory holds takes many steps, so the reader leaves those out where this says no. If that is
//! ever wrong, the access is only reported as not modelled.

use std::{collections::HashSet, ptr};

use super::{
    ctype::{CType, Kind},
    tree::{Part, Term, TermKind, Tree},
};

#[derive(Debug, Default)]
pub struct Disguises {
    pub as_void: bool,
    pub as_bytes: bool,
}

#[derive(PartialEq)]
enum Target {
    Void,
    Bytes,
    Other,
}

fn target(pointer: &CType) -> Option<Target> {
    let innermost = std::iter::successors(pointer.element(), |it| it.element().filter(|_| it.is_array())).last()?;
    match innermost.kind {
        Kind::Void => Some(Target::Void),
        Kind::Int(int) if int.bits == 8 => Some(Target::Bytes),
        Kind::Function(_) => None,
        _ => Some(Target::Other),
    }
}

/// The casts that a pointer goes through, with any arithmetic in between.
fn casts(pointer: &Term) -> impl Iterator<Item = *const Term> {
    let inner = |term: &&'_ Term| matches!(term.kind, TermKind::Cast(_) | TermKind::Binary(..));
    std::iter::successors(Some(pointer), |term| term.operands().first().copied()).take_while(inner).map(ptr::from_ref)
}

impl Disguises {
    pub fn of(tree: &Tree) -> Self {
        let (mut found, mut reveals_bytes, mut passing) = (Self::default(), false, HashSet::new());
        tree.walk(&mut |part| {
            let Part::Term(term) = part else { return };
            match &term.kind {
                // The library sees through the casts on its own arguments, and keeps none of them.
                TermKind::Call(_, arguments) if term.called().is_some_and(|it| tree.routines[it].entry.is_some()) => {
                    passing
                        .extend(arguments.iter().filter(|it| matches!(it.kind, TermKind::Cast(_))).map(ptr::from_ref));
                }
                TermKind::Cast(operand) if !passing.contains(&ptr::from_ref(term)) => {
                    let callee = operand.called().map(|it| &tree.routines[it]);
                    match (target(&operand.ty), target(&term.ty)) {
                        (Some(Target::Other), Some(Target::Void)) => found.as_void = true,
                        (Some(Target::Other), Some(Target::Bytes)) => found.as_bytes = true,
                        (Some(Target::Void), Some(Target::Bytes)) => {
                            reveals_bytes |= callee.is_none_or(|it| it.body.is_some())
                        }
                        // A wrapper of `malloc` has had the block as a `void *`.
                        (Some(Target::Void), Some(Target::Other)) if callee.is_some_and(|it| it.body.is_some()) => {
                            found.as_void = true
                        }
                        // As in `container_of`, the bytes are only counted.
                        (_, Some(Target::Other)) => passing.extend(casts(operand)),
                        _ => {}
                    }
                }
                _ => {}
            }
        });
        Self { as_void: found.as_void || found.as_bytes, as_bytes: found.as_bytes || (found.as_void && reveals_bytes) }
    }
}
