//! C types with the layout of the spec's, since the spec does not know what the C calls its own.

use std::cell::RefCell;

use indexmap::IndexMap;
use serde::Serialize;

use super::expr::scalar_type;
use crate::{
    down::text::{identifier, integer_type},
    spec::{Layout, Name, Type},
};

pub struct Types<'a> {
    layout: &'a Layout,
    /// Each comes after those that it holds.
    structs: RefCell<IndexMap<Name, StructView>>,
}

#[derive(Serialize)]
pub struct StructView {
    name: String,
    members: Vec<String>,
}

impl<'a> Types<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, structs: RefCell::default() }
    }

    /// Fit to stand before a declarator, or in a cast.
    pub fn name(&self, ty: &Type) -> String {
        match ty {
            Type::Void => "char".into(),
            Type::Array(element, length) => format!("__typeof__({}[{length}])", self.name(element)),
            Type::Struct(name) => self.define(name, ty),
            Type::Int(int) if int.bits != 128 && integer_type(*int).is_none() => bytes(self.layout.size_of(ty)),
            Type::Mutex | Type::Cond | Type::Opaque(_) => bytes(self.layout.size_of(ty)),
            _ => scalar_type(ty),
        }
    }

    fn define(&self, name: &Name, ty: &Type) -> String {
        if let Some(known) = self.structs.borrow().get(name) {
            return known.name.clone();
        }
        let padding = |from: u64, to: u64| (to > from).then(|| format!("{} bimap_gap_{from}", bytes(to - from)));
        let (mut members, mut end) = (Vec::new(), 0);
        for field in self.layout.fields(ty) {
            members.extend(padding(end, field.offset));
            members.push(format!("{} {}", self.name(&field.ty), identifier(&field.name)));
            end = field.offset + self.layout.size_of(&field.ty);
        }
        members.extend(padding(end, self.layout.size_of(ty)));
        let tag = format!("struct bimap_{}_{}", self.structs.borrow().len(), identifier(name).trim_start_matches('_'));
        self.structs.borrow_mut().insert(name.clone(), StructView { name: tag.clone(), members });
        tag
    }

    /// The structs that were named.
    pub fn definitions(&self) -> Vec<StructView> {
        self.structs.take().into_values().collect()
    }
}

/// One number costs CBMC less than an array of bytes.
fn bytes(size: u64) -> String {
    if size == 0 { "__typeof__(char[0])".into() } else { format!("BIMAP_BYTES({size})") }
}
