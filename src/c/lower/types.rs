//! The spec's type for each C type. What is not modelled becomes so many opaque bytes.

use std::{collections::HashMap, sync::Arc};

use super::{
    Lowered, Names, Unsupported, floats,
    primitives::{self, UNKNOWN},
};
use crate::{
    c::{
        ctype::{CType, Extent, Kind, Member, RecordId, Records},
        facts::Facts,
        profile::Meaning,
        tree::Tree,
    },
    spec::{Field, IntType, Layout, Name, Struct, Type},
};

pub struct Types<'a> {
    pub tree: &'a Tree,
    pub layout: Layout,
    /// Mutexes may be recursive or check for errors.
    pub has_mutex_kinds: bool,
    /// The values of floating-point numbers matter.
    pub follows_floats: bool,
    pub has_queues: bool,
    names: Names,
    structs: HashMap<RecordId, Name>,
    /// Several files that see one struct each have a record of it, and all have one shape.
    shapes: HashMap<String, Name>,
}

/// An array at the end of a struct, whose length is settled when a block is allocated.
pub struct Tail {
    pub name: Name,
    pub offset: u64,
    pub element: CType,
}

impl<'a> Types<'a> {
    pub fn new(tree: &'a Tree, facts: &Facts) -> Self {
        let has_handles = [Meaning::CreateMutex, Meaning::CreateSemaphore].iter().any(|it| facts.used.contains(it));
        Self {
            tree,
            layout: primitives::sized_layout(tree, facts.has_mutex_kinds, has_handles),
            has_mutex_kinds: facts.has_mutex_kinds,
            follows_floats: facts.tests_floats,
            has_queues: facts.has_queues,
            names: Names::default(),
            structs: HashMap::new(),
            shapes: HashMap::new(),
        }
    }

    pub fn lower(&mut self, ty: &CType) -> Type {
        let extent = self.tree.records.extent(ty);
        match (&ty.kind, extent) {
            (Kind::Void | Kind::Function(_), _) | (_, None) => Type::Void,
            (_, Some(extent)) if self.tree.records.is_too_large(ty) => Type::Opaque(extent.size),
            (Kind::Bool, _) => Type::Bool,
            (Kind::Int(int), _) => Type::Int(*int),
            (Kind::Pointer(target), _) => self.element(target).pointer_to(),
            (Kind::Float(digits @ 1..), Some(extent)) if self.follows_floats => {
                self.made_up("float_exact", extent.size, &[("sixteenths", 0, floats::cell(*digits))])
            }
            (Kind::Float(_), Some(extent)) => self.made_up("float", extent.size, &[("opaque", 0, UNKNOWN)]),
            (_, Some(extent)) if let Some(primitive) = self.tree.records.primitive(ty) => {
                self.primitive(primitive, extent.size)
            }
            (Kind::Array(element, Some(length @ 1..)), _) => Type::Array(Arc::new(self.element(element)), *length),
            (Kind::Record(record), Some(extent)) => Type::Struct(self.structure(*record, extent.size)),
            (_, Some(extent)) => Type::Opaque(extent.size),
        }
    }

    /// As the element of an array, or the target of a pointer.
    pub fn element(&mut self, ty: &CType) -> Type {
        match self.lower(ty) {
            lock if lock.is_sync() => self.padded(lock, self.size(ty).unwrap_or(0)),
            other => other,
        }
    }

    /// A struct with a tail of this length.
    pub fn with_tail(&mut self, head: &CType, tail: &Tail, length: u64) -> Lowered<Type> {
        let plain = self.object(head)?;
        let (Type::Struct(name), 1..) = (&plain, length) else { return Ok(plain) };
        let array = self.object(&self.tree.records.array(tail.element.clone(), Some(length)))?;
        let (mut whole, shape) = (self.layout.structs[name].clone(), format!("{name} {array:?}"));
        whole.size = whole.size.max(tail.offset + self.layout.size_of(&array));
        whole.fields.push(Field { name: tail.name.clone(), offset: tail.offset, ty: array });
        let wanted = format!("{}_of_{length}", crate::spec::c_name(name));
        let name = self.shapes.entry(shape).or_insert_with(|| self.names.fresh(&wanted, None)).clone();
        self.layout.structs.insert(name.clone(), whole);
        Ok(Type::Struct(name))
    }

    /// The type of an object whose cells are modelled.
    pub fn object(&mut self, ty: &CType) -> Lowered<Type> {
        match self.lower(ty) {
            Type::Void | Type::Opaque(_) => Err(self.why_not(ty)),
            lowered => Ok(lowered),
        }
    }

    /// The type of an integer or a pointer.
    pub fn scalar(&mut self, ty: &CType) -> Lowered<Type> {
        if ty.is_scalar() { Ok(self.lower(ty)) } else { Err(self.why_not(ty)) }
    }

    pub fn size(&self, ty: &CType) -> Lowered<u64> {
        self.tree.records.extent(ty).map(|extent| extent.size).ok_or_else(|| self.why_not(ty))
    }

    pub fn why_not(&self, ty: &CType) -> Unsupported {
        if self.tree.records.is_too_large(ty) {
            return Unsupported::because(format!("an object of more than {} scalars, or of 2 GiB", Layout::MAX_CELLS));
        }
        Unsupported::because(match &ty.kind {
            Kind::Unmodelled(what) => what,
            Kind::Float(_) => "this use of a floating point number",
            Kind::Record(_) if self.tree.records.extent(ty).is_none() => "a struct whose layout it cannot work out",
            Kind::Array(element, Some(1..)) => return self.why_not(element),
            Kind::Array(..) => "an array with no length",
            _ if self.tree.records.primitive(ty).is_some() => "the inside of a lock, or one this small",
            _ => "a value of this type here",
        })
    }

    /// Whether some cell of the type passes the test.
    pub fn holds(&self, ty: &Type, test: fn(&Type) -> bool) -> bool {
        match ty {
            Type::Array(element, _) => self.holds(element, test),
            _ => test(ty) || self.layout.fields(ty).iter().any(|field| self.holds(&field.ty, test)),
        }
    }

    fn structure(&mut self, record: RecordId, size: u64) -> Name {
        if let Some(name) = self.structs.get(&record) {
            return name.clone();
        }
        let mut members = Vec::new();
        self.flatten(record, 0, &mut members);
        let wanted = self.tree.records.0[record].label();
        let outline: Vec<_> = members.iter().map(|(name, offset, ty)| (name, offset, self.outline(ty))).collect();
        let shape = format!("{wanted} {size} {outline:?}");
        let name = self.shapes.entry(shape).or_insert_with(|| self.names.fresh(wanted, None)).clone();
        self.structs.insert(record, name.clone());
        if !self.layout.structs.contains_key(&name) {
            // The entry is made first, since a member may point back to it.
            self.layout.structs.insert(name.clone(), Struct { size, fields: Vec::new() });
            let fields = members.into_iter().map(|(name, offset, ty)| Field { name, offset, ty: self.lower(&ty) });
            self.layout.structs[&name].fields = fields.collect();
        }
        name
    }

    /// What tells two members' types apart, short of following pointers.
    fn outline(&mut self, ty: &CType) -> String {
        match &ty.kind {
            Kind::Pointer(_) => "*".into(),
            Kind::Array(element, length) => format!("{length:?} {}", self.outline(element)),
            _ => format!("{:?}", self.lower(ty)),
        }
    }

    /// The named members that take whole bytes, those of anonymous structs included, and the runs of bit-fields.
    fn flatten(&self, record: RecordId, start: u64, into: &mut Vec<(Name, u64, CType)>) {
        let (records, representative) = (&self.tree.records, self.tree.records.representative(record));
        let declared = &records.0[record];
        for (index, member) in declared.members.iter().enumerate() {
            let has_bytes = member.width.is_none() && records.extent(&member.ty).is_some_and(|extent| extent.size > 0);
            match (field_name(records, member), &member.ty.kind, declared.run(index)) {
                (.., Some(run)) if into.last().is_none_or(|(name, ..)| *name != run.name) => {
                    let int = IntType { bits: (run.bytes * 8) as u8, signed: false };
                    into.push((
                        run.name,
                        start + run.offset,
                        CType::new(Kind::Int(int), Some(Extent { size: run.bytes, align: 1 })),
                    ));
                }
                _ if !has_bytes || (declared.is_union && representative != Some(index)) => {}
                (Some(name), ..) => into.push((name, start + member.offset, member.ty.clone())),
                (None, Kind::Record(inner), _) => self.flatten(*inner, start + member.offset, into),
                (None, ..) => {}
            }
        }
    }
}

/// An anonymous union is named after its first member. An anonymous struct has no field of its own.
pub fn field_name(records: &Records, member: &Member) -> Option<Name> {
    match (&member.name, &member.ty.kind) {
        (None, Kind::Record(inner)) if records.0[*inner].is_union => {
            let first = records.0[*inner].members.iter().find_map(|it| it.name.as_deref());
            Some(format!("{}__union{}", first.unwrap_or("anonymous"), member.offset).into())
        }
        (name, _) => name.clone(),
    }
}
