//! The declarations of structs, unions, enums and typedefs, and the scopes that their names live in.

use std::{collections::HashMap, sync::Arc};

use super::{Declared, Resolver};
use crate::{
    c::{
        ctype::{CType, Extent, Kind, Member, Packing, Record},
        json::Node,
        profile::Primitive,
    },
    spec::{IntType, Name},
};

/// How the names in the prelude start.
const PRELUDE: &str = "__bimap_";

pub struct Scopes {
    /// The prelude's enumerators.
    target: HashMap<String, u64>,
    /// What clang says of the records under `#pragma pack`, by its id for them.
    measured: HashMap<String, Extent>,
    /// The alignment of such a record, while those inside it are laid out.
    pack_limit: Option<u64>,
    /// Outermost first.
    pub scopes: Vec<Scope>,
    /// Types with no tag, by the position that clang prints for them.
    pub unnamed: HashMap<String, CType>,
    /// The latest such type and its column, until its position has been seen. All those of one macro
    /// have one position, so only the order tells them apart.
    pub latest_unnamed: Option<(u32, CType)>,
}

#[derive(Default)]
pub struct Scope {
    pub tags: HashMap<Name, CType>,
    pub typedefs: HashMap<Name, CType>,
    pub values: HashMap<Name, Declared>,
}

impl Scopes {
    pub fn new(declarations: &[Node], measured: HashMap<String, Extent>) -> Self {
        let is_prelude = |node: &&Node| node.parts().next().is_some_and(|first| first.name.starts_with(PRELUDE));
        let enumerators = declarations.iter().filter(is_prelude).flat_map(Node::parts);
        let target = enumerators
            .filter_map(|node| Some((node.name.strip_prefix(PRELUDE)?.into(), node.constant()?.try_into().ok()?)));
        Self {
            target: target.collect(),
            measured,
            pack_limit: None,
            scopes: vec![Scope::default()],
            unnamed: HashMap::new(),
            latest_unnamed: None,
        }
    }

    /// Of a type that the prelude names.
    pub fn extent(&self, name: &str) -> Option<Extent> {
        let measure = |what| self.target.get(&format!("{what}_{name}")).copied();
        if name == "char" {
            Some(Extent::BYTE)
        } else {
            Some(Extent { size: measure("size")?, align: measure("align")? })
        }
    }

    /// Whether that enumerator of the prelude is true.
    pub fn target_has(&self, property: &str) -> bool {
        self.target.get(property) == Some(&1)
    }

    pub fn integer(&self, name: &str, signed: bool) -> CType {
        self.extent(name).map_or(CType::UNKNOWN, |extent| {
            CType::new(Kind::Int(IntType { bits: (extent.size * 8) as u8, signed }), Some(extent))
        })
    }

    pub fn pointer(&self, target: CType) -> CType {
        CType::new(Kind::Pointer(Arc::new(target)), self.extent("pointer"))
    }

    pub fn find(&self, name: &str, among: impl Fn(&Scope) -> &HashMap<Name, CType>) -> Option<CType> {
        self.scopes.iter().rev().find_map(|scope| among(scope).get(name).cloned())
    }

    pub fn innermost(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the file's scope is never left")
    }

    /// `None` if an alignment cannot be read.
    fn packing(&self, node: &Node) -> Option<Packing> {
        let mut packing = Packing { packed: node.has("PackedAttr"), ..Packing::default() };
        for attribute in node.inner.iter().filter(|child| child.kind == "AlignedAttr") {
            let is_bare = attribute.inner.first().is_some_and(|operand| operand.kind.is_empty());
            let bytes =
                if is_bare { *self.target.get("align_biggest")? } else { attribute.constant()?.try_into().ok()? };
            packing.aligned = packing.aligned.max(Some(bytes.max(1)));
        }
        Some(packing)
    }
}

impl<'a> Resolver<'a> {
    pub(super) fn new_record(&mut self, name: &str, is_union: bool) -> CType {
        let mut record = Record { name: (!name.is_empty()).then(|| name.into()), is_union, ..Record::default() };
        record.primitive =
            self.tree.profiles.primitive(&format!("{} {name}", if is_union { "union" } else { "struct" }));
        // The compiler's own, which the dump does not define.
        if matches!(name, "__va_list_tag" | "__va_list") {
            (record.primitive, record.extent) = (Some(Primitive::Arguments), self.types.extent("va_list"));
        }
        CType::record(self.tree.records.0.push(record))
    }

    pub(super) fn record(&mut self, node: &'a Node<'a>) {
        if node.name.starts_with(PRELUDE) {
            return;
        }
        let is_union = node.tag_used == "union";
        let earlier = self.types.innermost().tags.get(&*node.name).cloned();
        let ty = earlier.unwrap_or_else(|| self.new_record(&node.name, is_union));
        self.declare_tag(node, &ty);
        let (Kind::Record(id), true) = (&ty.kind, node.complete_definition) else { return };

        let measured = self.types.measured.get(node.id).copied();
        let is_limited = node.has("MaxFieldAlignmentAttr");
        let limit = measured.map(|it| it.align).or(self.types.pack_limit).filter(|_| is_limited);
        let outer_limit = std::mem::replace(&mut self.types.pack_limit, limit);
        let mut is_known = !node.has("MSStructAttr") && is_limited == limit.is_some();
        let mut members = Vec::new();
        for child in node.parts() {
            if child.kind != "FieldDecl" {
                self.declaration(child);
                continue;
            }
            let (packing, width) = (self.types.packing(child), child.constant().and_then(|it| it.try_into().ok()));
            is_known &= packing.is_some() && width.is_some() == child.is_bitfield;
            is_known &= !(child.is_bitfield && self.types.target_has("microsoft_bit_fields"));
            self.declared.insert(child.id, Declared::Member(*id, members.len()));
            let name = (!child.name.is_empty()).then(|| child.name.as_ref().into());
            members.push(Member {
                name,
                ty: self.ctype(&child.ty),
                offset: 0,
                bit: 0,
                width,
                packing: packing.unwrap_or_default(),
            });
        }
        self.types.pack_limit = outer_limit;
        let records = &mut self.tree.records;
        let packing = self.types.packing(node).filter(|_| is_known).map(|packing| Packing { limit, ..packing });
        let padding_aligns = self.types.target_has("padding_aligns");
        let extent = packing.and_then(|packing| records.lay_out(&mut members, is_union, packing, padding_aligns));
        let extent = extent.filter(|&extent| measured.is_none_or(|measured| measured == extent));
        let parts = members.iter().map(|member| records.parts(&member.ty));
        let parts = if is_union { parts.max().unwrap_or(0) } else { parts.sum() };
        let record = &mut records.0[*id];
        (record.members, record.extent, record.parts) = (members, extent, parts);
        self.declare_tag(node, &ty);
    }

    fn declare_tag(&mut self, node: &'a Node<'a>, ty: &CType) {
        self.declared.insert(node.id, Declared::Type(ty.clone()));
        if node.name.is_empty() {
            self.types.latest_unnamed = Some((node.loc.site().col, ty.clone()));
        } else {
            self.types.innermost().tags.insert(node.name.as_ref().into(), ty.clone());
        }
    }

    pub(super) fn enumeration(&mut self, node: &'a Node<'a>) {
        let (mut next, mut values) = (Some(0), Vec::new());
        for enumerator in node.parts().filter(|child| child.kind == "EnumConstantDecl") {
            let value = if enumerator.parts().next().is_some() { enumerator.constant() } else { next };
            next = value.and_then(|value| value.checked_add(1));
            values.push(value);
            let Some(value) = value.filter(|_| !enumerator.name.starts_with(PRELUDE)) else { continue };
            self.declare(enumerator, Declared::Enumerator(value));
            let name = enumerator.name.as_ref();
            let is_first_at_file_scope = self.flow.routine.is_none() && self.unit == 0;
            if is_first_at_file_scope || !self.tree.enumerators.contains_key(name) {
                self.tree.enumerators.insert(name.into(), value);
            }
        }
        let values: Option<Vec<i128>> = values.into_iter().collect();
        let ty = match (&node.fixed_underlying_type, values) {
            (Some(fixed), _) => self.ctype(fixed),
            (None, Some(values)) if values.is_empty() => return,
            (None, Some(values)) if !node.has("AlignedAttr") && !node.has("ModeAttr") => {
                let signed = values.iter().any(|&value| value < 0);
                let names = ["char", "short", "int", "long", "long_long"];
                let candidates = names.iter().skip(if node.has("PackedAttr") || self.types.target_has("short_enums") {
                    0
                } else {
                    2
                });
                let fits = |ty: &CType| matches!(ty.kind, Kind::Int(int) if values.iter().all(|&it| int.contains(it)));
                candidates.map(|name| self.types.integer(name, signed)).find(fits).unwrap_or(CType::UNKNOWN)
            }
            _ => CType::UNKNOWN,
        };
        self.declare_tag(node, &ty);
    }

    pub(super) fn typedef(&mut self, node: &'a Node<'a>) {
        let name: Name = node.name.as_ref().into();
        // Clang prints `typedef struct { ... } T` as if `T` were the tag.
        let owned = match owned_tag(node).and_then(|tag| self.declared.get(tag.id)) {
            Some(Declared::Type(ty)) => Some(ty.clone()),
            _ => None,
        };
        let mut ty = self.ctype_over(&node.ty, owned);
        let extent = self.tree.records.extent(&ty);
        if let Kind::Record(record) = ty.kind {
            self.tree.records.0[record].name.get_or_insert(name.clone());
        }
        if let Some(primitive) = self.tree.profiles.primitive(&name) {
            if !matches!(ty.kind, Kind::Record(_)) {
                let record = Record { name: Some(name.clone()), extent, ..Record::default() };
                ty = CType::record(self.tree.records.0.push(record));
            }
            if let Kind::Record(record) = ty.kind {
                self.tree.records.0[record].primitive = Some(primitive);
            }
        }
        match (extent, self.types.packing(node)) {
            (_, Some(Packing { aligned: None, .. })) => {}
            (Some(extent), Some(Packing { aligned: Some(align), .. })) => ty.extent = Some(Extent { align, ..extent }),
            _ => ty = CType::UNKNOWN,
        }
        if self.flow.routine.is_none() {
            self.tree.typedefs.entry(name.clone()).or_insert(ty.clone());
        }
        self.declared.insert(node.id, Declared::Type(ty.clone()));
        self.types.innermost().typedefs.insert(name, ty);
    }
}

/// The struct, union or enum that a typedef itself declares.
pub fn owned_tag<'n>(node: &'n Node<'n>) -> Option<&'n Node<'n>> {
    let inner = || node.inner.first().filter(|child| child.kind != "TypedefType").and_then(owned_tag);
    node.owned_tag_decl.as_deref().or_else(inner)
}
