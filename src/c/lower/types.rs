//! The spec's type for each C type. What is not modelled becomes so many opaque bytes.

use std::{collections::HashMap, sync::Arc};

use super::{Lowered, Names, Unsupported};
use crate::{
    c::{
        ctype::{CType, Kind, RecordId},
        tree::Tree,
    },
    spec::{Field, Layout, Name, Struct, Type},
};

pub struct Types<'a> {
    tree: &'a Tree,
    pub layout: Layout,
    names: Names,
    structs: HashMap<RecordId, Name>,
    /// Several files that see one struct each have a record of it, and all have one shape.
    shapes: HashMap<String, Name>,
}

impl<'a> Types<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            layout: tree.layout.clone(),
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
            (Kind::Pointer(target), _) => self.lower(target).pointer_to(),
            (Kind::Mutex, _) => Type::Mutex,
            (Kind::Cond, _) => Type::Cond,
            (Kind::Array(element, Some(length @ 1..)), _) => Type::Array(Arc::new(self.lower(element)), *length),
            (Kind::Record(record), Some(extent)) if !self.tree.records.0[*record].is_union => {
                Type::Struct(self.structure(*record, extent.size))
            }
            (_, Some(extent)) => Type::Opaque(extent.size),
        }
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
            Kind::Record(record) if self.tree.records.0[*record].is_union => "unions",
            Kind::Record(_) if self.tree.records.extent(ty).is_none() => "a struct whose layout it cannot work out",
            Kind::Array(element, Some(1..)) => return self.why_not(element),
            Kind::Array(..) => "an array with no length",
            Kind::Mutex | Kind::Cond => "a mutex or a condition variable used as a value",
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
        let wanted = self.tree.records.0[record].name.as_deref().unwrap_or("anonymous");
        let outline: Vec<_> = members.iter().map(|(name, offset, ty)| (name, offset, self.outline(ty))).collect();
        let shape = format!("{wanted} {size} {outline:?}");
        let name = self.shapes.entry(shape).or_insert_with(|| self.names.fresh(wanted, None)).clone();
        self.structs.insert(record, name.clone());
        if !self.layout.structs.contains_key(&name) {
            // The entry is made first, since a member may point back to it.
            self.layout.structs.insert(name.clone(), Struct { size, fields: Vec::new() });
            let fields = members.into_iter().map(|(name, offset, ty)| Field { name, offset, ty: self.lower(ty) });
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

    /// The named members that take whole bytes, those of anonymous structs included.
    fn flatten(&self, record: RecordId, start: u64, into: &mut Vec<(Name, u64, &'a CType)>) {
        let records = &self.tree.records;
        let has_bytes = |ty| records.extent(ty).is_some_and(|extent| extent.size > 0);
        for member in records.0[record].members.iter().filter(|it| it.width.is_none() && has_bytes(&it.ty)) {
            match (&member.name, &member.ty.kind) {
                (Some(name), _) => into.push((name.clone(), start + member.offset, &member.ty)),
                (None, Kind::Record(inner)) if !records.0[*inner].is_union => {
                    self.flatten(*inner, start + member.offset, into);
                }
                (None, _) => {}
            }
        }
    }
}
