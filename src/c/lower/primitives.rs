//! The cells that stand for locks, semaphores and other types that only their own functions touch.

use std::collections::HashSet;

use super::types::Types;
use crate::{
    c::{
        Oddity,
        ctype::{CType, Kind, RecordId},
        profile::{Convention, Primitive},
        tree::{Part, TermKind, Tree},
    },
    spec::{Expr, Field, Layout, MADE_UP, Place, Struct, Type, arithmetic::sync},
};

pub const BYTE: Type = Type::int(8, false);
/// The one cell of a value that is not modelled. No C type has this width, so none can be used to read it.
pub const UNKNOWN: Type = Type::int(7, false);
const RECURSIVE: &str = "recursive_mutex";

/// The spec has one size of mutex and one of condition variable: the smallest that the program uses.
pub fn sized_layout(tree: &Tree, has_mutex_kinds: bool, has_handles: bool) -> Layout {
    let mut pending: Vec<&CType> = tree.variables.values().map(|variable| &variable.ty).collect();
    tree.walk(&mut |part| match part {
        Part::Term(term) if matches!(term.kind, TermKind::Cast(_)) => pending.push(&term.ty),
        _ => {}
    });
    let (mut seen, mut mutexes, mut conditions) = (HashSet::<RecordId>::new(), Vec::new(), Vec::new());
    mutexes.extend(has_handles.then_some(1));
    while let Some(ty) = pending.pop() {
        let size = tree.records.extent(ty).map(|extent| extent.size).filter(|size| (1..=4096).contains(size));
        match (&ty.kind, tree.records.primitive(ty)) {
            (_, Some(Primitive::Mutex)) if has_mutex_kinds => mutexes.push(1),
            (_, Some(Primitive::RecursiveMutex)) => mutexes.push(1),
            (_, Some(Primitive::Mutex | Primitive::Lock)) => mutexes.extend(size),
            (_, Some(Primitive::Condition)) => conditions.extend(size),
            (Kind::Record(record), None) if seen.insert(*record) => {
                pending.extend(tree.records.0[*record].members.iter().map(|member| &member.ty));
            }
            _ => pending.extend(ty.element()),
        }
    }
    let mutex_size = mutexes.into_iter().min().unwrap_or(tree.layout.mutex_size);
    Layout {
        mutex_size,
        cond_size: conditions.into_iter().min().unwrap_or(tree.layout.cond_size),
        ..tree.layout.clone()
    }
}

pub const QUEUE_BYTES: u64 = 32;

/// It starts as a semaphore does. Each item has `size` bytes.
pub fn queue_fields(start: u64) -> [(&'static str, u64, Type); 5] {
    let link = || Type::Void.pointer_to();
    [
        ("limit", start, Type::I32),
        ("count", start + 4, Type::I32),
        ("size", start + 8, Type::I32),
        ("first", 16, link()),
        ("last", 24, link()),
    ]
}

impl Types<'_> {
    pub(super) fn primitive(&mut self, primitive: Primitive, size: u64) -> Type {
        let counted = [("mutex", 0, Type::Mutex), ("kind", 1, BYTE), ("depth", 2, Type::int(16, false))];
        let bare = |ty: Type| if self.layout.size_of(&ty) <= size { ty } else { Type::Opaque(size) };
        match primitive {
            Primitive::Mutex if self.has_mutex_kinds => self.made_up("mutex", size, &counted),
            Primitive::Mutex | Primitive::Lock => bare(Type::Mutex),
            Primitive::RecursiveMutex => self.made_up(RECURSIVE, size, &counted),
            Primitive::Condition => bare(Type::Cond),
            Primitive::Semaphore => {
                self.made_up("semaphore", size, &[("limit", 0, Type::I32), ("count", 4, Type::I32)])
            }
            Primitive::Barrier => self.made_up(
                "barrier",
                size,
                &[
                    ("limit", 0, Type::I32),
                    ("arrived", 4, Type::I32),
                    ("round", 8, Type::I32),
                    ("leaving", 12, Type::I32),
                ],
            ),
            Primitive::Once => self.made_up("once", size, &[("state", 0, BYTE)]),
            Primitive::Attributes => self.made_up("attributes", size, &[("kind", 0, BYTE)]),
            Primitive::Queue => self.made_up("queue", size, &queue_fields(0)),
            Primitive::Thread => self.made_up("thread", size, &[("handle", 0, Type::int(32, false))]),
            Primitive::StaticThread => Type::Opaque(size),
            Primitive::Opaque => Type::Void,
            Primitive::Arguments => self.made_up("arguments", size, &[("opaque", 0, UNKNOWN)]),
        }
    }

    /// What an RTOS's handle points to. It is a mutex if `limit` is 0, and otherwise a semaphore or a queue.
    pub fn handle(&mut self) -> Type {
        let mut fields = vec![("mutex", 0, Type::Mutex), ("depth", 2, Type::int(16, false))];
        fields.extend(queue_fields(4).into_iter().take(if self.has_queues { usize::MAX } else { 2 }));
        self.made_up("handle", if self.has_queues { QUEUE_BYTES } else { 12 }, &fields)
    }

    pub(super) fn note(&mut self, oddity: Oddity) {
        self.layout.structs.insert(oddity.mark().into(), Struct { size: 1, fields: Vec::new() });
    }

    /// As an array's element, where a lock must take up all of its bytes.
    pub(super) fn padded(&mut self, ty: Type, size: u64) -> Type {
        match ty {
            _ if self.layout.size_of(&ty) == size => ty,
            Type::Mutex => self.made_up("lock", size, &[("mutex", 0, ty)]),
            Type::Cond => self.made_up("condition", size, &[("cond", 0, ty)]),
            _ => ty,
        }
    }

    /// It is opaque if the fields do not fit.
    pub(super) fn made_up(&mut self, name: &str, size: u64, fields: &[(&str, u64, Type)]) -> Type {
        let ends = fields.iter().map(|(_, offset, ty)| offset + self.layout.size_of(ty));
        if ends.zip(fields.iter().skip(1).map(|field| field.1).chain([size])).any(|(end, next)| end > next) {
            return Type::Opaque(size);
        }
        let fields =
            fields.iter().map(|(name, offset, ty)| Field { name: (*name).into(), offset: *offset, ty: ty.clone() });
        let name: crate::spec::Name = format!("{MADE_UP}{name}_{size}").into();
        self.layout.structs.entry(name.clone()).or_insert_with(|| Struct { size, fields: fields.collect() });
        Type::Struct(name)
    }

    /// One of the cells of a made-up struct.
    pub fn cell(&self, object: &Place, name: &str) -> Option<Place> {
        let field = self.layout.field(object.ty(), name).filter(|_| is_made_up(object.ty(), ""))?;
        Some(object.clone().field(field.name.clone(), field.ty.clone()))
    }

    /// What zeroes leave in a cell. Unless a profile says otherwise, they initialise no lock.
    pub fn zero(&self, cell: &Place) -> Expr {
        let assume = |convention| self.tree.profiles.assume(convention);
        let is_recursive = cell.projections().last().is_some_and(|(whole, _)| is_always_recursive(whole));
        match cell.ty() {
            Type::Mutex if assume(Convention::ZeroedMutexesWork) && !is_recursive => ready(cell),
            Type::Cond if assume(Convention::ZeroedConditionsWork) => ready(cell),
            ty if ty.is_sync() => Expr::unset(ty.clone()),
            ty => Expr::constant(0, ty.clone()),
        }
    }
}

pub fn ready(cell: &Place) -> Expr {
    Expr::constant(sync::READY, cell.ty().clone())
}

pub fn is_made_up(ty: &Type, kind: &str) -> bool {
    matches!(ty, Type::Struct(name) if name.strip_prefix(MADE_UP).is_some_and(|rest| rest.starts_with(kind)))
}

pub fn is_always_recursive(ty: &Type) -> bool {
    is_made_up(ty, RECURSIVE) || is_made_up(ty, "handle")
}
