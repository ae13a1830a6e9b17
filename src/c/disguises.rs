//! Whether a `void *` or a pointer to bytes may lead to anything other than bytes.
//!
//! Finding out what memory holds takes many steps, so the reader leaves those out where this says no. If that is
//! ever wrong, the access is only reported as not modelled.

use std::{collections::HashSet, ptr};

use itertools::Itertools;

use super::{
    ctype::{CType, Kind},
    profile::Meaning,
    tree::{Part, Term, TermKind, Tree},
};

#[derive(Debug, Default)]
pub struct Disguises {
    pub as_void: bool,
    pub as_bytes: bool,
    /// What blocks that show no type are taken to hold: the one type whose size the program tells a generic container.
    pub element: Option<CType>,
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

/// The types whose size is an argument of this call. One that comes with a value can be left to go as bytes, if it has those.
fn told_sizes<'t>(tree: &'t Tree, arguments: &'t [Term]) -> impl Iterator<Item = &'t CType> {
    let is_given =
        |ty: &CType| arguments.iter().any(|it| it.uncast().ty.element().is_some_and(|it| it.kind == ty.kind));
    arguments.iter().filter_map(move |argument| match &argument.uncast().kind {
        TermKind::SizeOf(ty) if !(ty.is_array() || is_given(ty) && has_bytes(tree, ty)) => Some(ty),
        _ => None,
    })
}

fn has_bytes(tree: &Tree, ty: &CType) -> bool {
    match &ty.kind {
        _ if tree.records.is_too_large(ty) => false,
        Kind::Array(element, _) => has_bytes(tree, element),
        Kind::Record(record) => tree.records.0[*record].members.iter().all(|it| has_bytes(tree, &it.ty)),
        _ => ty.is_integer(),
    }
}

impl Disguises {
    pub fn of(tree: &Tree) -> Self {
        let (mut found, mut reveals_bytes, mut passing) = (Self::default(), false, HashSet::new());
        let (mut elements, mut typed, mut has_untyped_blocks) = (Vec::new(), HashSet::new(), false);
        tree.walk(&mut |part| {
            let Part::Term(term) = part else { return };
            match (&term.kind, term.called().map(|it| &tree.routines[it])) {
                (TermKind::Cast(operand), _) if target(&term.ty).is_some_and(|it| it != Target::Void) => {
                    _ = typed.insert(ptr::from_ref(&**operand))
                }
                (TermKind::Call(_, arguments), Some(callee)) if !typed.contains(&ptr::from_ref(term)) => {
                    has_untyped_blocks |=
                        matches!(callee.meaning(), Some(Meaning::Malloc | Meaning::Calloc | Meaning::Realloc));
                    elements.extend(told_sizes(tree, arguments).filter(|_| callee.body.is_some()));
                }
                _ => {}
            }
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
        let is_one = elements.iter().map(|it| &it.kind).all_equal();
        let element = elements.first().filter(|_| is_one && has_untyped_blocks).map(|&it| it.clone());
        let as_void = found.as_void || found.as_bytes || element.is_some();
        Self { as_void, as_bytes: found.as_bytes || (as_void && reveals_bytes), element }
    }
}
