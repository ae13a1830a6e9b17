//! Types and structs.

use std::collections::{HashMap, HashSet};

use petgraph::{algo::toposort, graphmap::DiGraphMap};

use super::{Checker, Site};
use crate::spec::{Layout, Struct, Type};

const MAX_OBJECT_SIZE: u64 = (1 << 31) - 1;
const MAX_NESTING: u32 = 64;
/// Counting those of the structs inside, since [`Layout`] walks them all.
const MAX_FIELDS: u64 = 1 << 20;

/// Of each struct, so that no check walks one twice.
pub type Shapes<'a> = HashMap<&'a str, Shape>;

#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub cells: u64,
    pub has_sync: bool,
    fields: u64,
    nesting: u32,
}

impl Checker<'_> {
    pub(super) fn layout(&mut self) {
        let layout = &self.spec.layout;
        self.require((1..=8).contains(&layout.pointer_size), "a pointer must have from 1 to 8 bytes");
        let has_sizes = [layout.mutex_size, layout.cond_size].iter().all(|size| (1..=4096).contains(size));
        self.require(has_sizes, "a mutex and a condition variable must have from 1 to 4096 bytes");

        let mut inside = DiGraphMap::<usize, ()>::new();
        for (index, (name, declared)) in layout.structs.iter().enumerate() {
            self.site = Site::Struct(index);
            self.identifier(name);
            self.fields(declared);
            inside.add_node(index);
            for field in &declared.fields {
                if let Type::Struct(inner) = innermost_element(&field.ty) {
                    inside.extend(layout.structs.get_index_of(inner).map(|inner| (inner, index)));
                }
            }
        }
        match toposort(&inside, None) {
            Ok(order) => order.into_iter().for_each(|index| self.measure(index)),
            Err(cycle) => {
                self.site = Site::Struct(cycle.node_id());
                self.report("a struct cannot contain itself, except through a pointer");
            }
        }
    }

    pub(super) fn objects(&mut self) {
        for (id, global) in &self.spec.globals {
            self.site = Site::Global(id);
            self.object(&global.ty);
        }
        for (id, function) in &self.spec.functions {
            self.site = Site::Function(id);
            for local in function.locals.values() {
                self.object(&local.ty);
            }
        }
    }

    fn fields(&mut self, declared: &Struct) {
        let (mut names, mut end) = (HashSet::new(), 0);
        for field in &declared.fields {
            self.new_name(&field.name, &mut names);
            if self.storable(&field.ty) {
                self.require(field.offset >= end, format_args!("`{}` overlaps the field before it", field.name));
                end = field.offset.saturating_add(self.spec.layout.size_of(&field.ty));
                self.require(end <= declared.size, format_args!("`{}` ends past the struct's size", field.name));
            }
        }
    }

    /// The structs inside it have been measured.
    fn measure(&mut self, index: usize) {
        let Some((name, declared)) = self.spec.layout.structs.get_index(index) else { return };
        let parts = declared.fields.iter().map(|field| self.shape(&field.ty));
        let shape = parts.fold(Shape::default(), |sum, part| Shape {
            cells: sum.cells.saturating_add(part.cells),
            has_sync: sum.has_sync || part.has_sync,
            fields: sum.fields.saturating_add(part.fields).saturating_add(1),
            nesting: sum.nesting.max(part.nesting + 1),
        });
        self.site = Site::Struct(index);
        let is_modest = shape.nesting <= MAX_NESTING && shape.fields <= MAX_FIELDS;
        if self.require(is_modest, format_args!("it has over {MAX_NESTING} levels or {MAX_FIELDS} fields in all")) {
            self.shapes.insert(name, shape);
        }
    }

    pub(super) fn shape(&self, ty: &Type) -> Shape {
        match ty {
            Type::Array(element, length) => {
                let shape = self.shape(element);
                Shape { cells: shape.cells.saturating_mul(*length), ..shape }
            }
            Type::Struct(name) => self.shapes.get(&**name).copied().unwrap_or_default(),
            _ => Shape { cells: ty.is_scalar().into(), has_sync: ty.is_sync(), ..Shape::default() },
        }
    }

    /// Whether everything that the type names exists.
    pub(super) fn known(&mut self, ty: &Type) -> bool {
        match ty {
            Type::Pointer(element) | Type::Array(element, _) => {
                self.require(**element != Type::Math, "no memory holds an `integer`") && self.known(element)
            }
            Type::Int(int) => self.require((1..=128).contains(&int.bits), "an integer must have from 1 to 128 bits"),
            Type::Struct(name) => {
                self.require(self.spec.layout.structs.contains_key(name), format_args!("`{ty}` is not declared"))
            }
            _ => true,
        }
    }

    pub(super) fn storable(&mut self, ty: &Type) -> bool {
        let is_abstract = matches!(innermost_element(ty), Type::Void | Type::Math);
        self.require(!is_abstract, format_args!("no object has the type `{ty}`")) && self.known(ty)
    }

    /// The type of a variable, or of a place whose every cell is visited.
    pub(super) fn object(&mut self, ty: &Type) -> bool {
        let most = Layout::MAX_CELLS;
        self.storable(ty)
            && self.require(self.shape(ty).cells <= most, format_args!("`{ty}` has more than {most} cells"))
            && self.require(
                self.spec.layout.size_of(ty) <= MAX_OBJECT_SIZE || matches!(ty, Type::Opaque(_)),
                format_args!("`{ty}` takes 2 GiB or more"),
            )
    }
}

fn innermost_element(ty: &Type) -> &Type {
    if let Type::Array(element, _) = ty { innermost_element(element) } else { ty }
}
