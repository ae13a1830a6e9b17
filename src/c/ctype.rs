//! C's types with typedefs and enums resolved, and the layout that clang gives structs and unions.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

use super::profile::Primitive;
use crate::spec::{IntType, Layout, Name};

#[derive(Clone, Debug, PartialEq)]
pub struct CType {
    pub kind: Kind,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_atomic: bool,
    /// `None` if the type is incomplete, or its layout is not known.
    pub extent: Option<Extent>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Void,
    Bool,
    Int(IntType),
    Pointer(Arc<CType>),
    Array(Arc<CType>, Option<u64>),
    /// Its extent is in its [`Record`], since it may be completed later.
    Record(RecordId),
    /// With its result.
    Function(Arc<CType>),
    /// With the bits of its significand, or 0 if it is complex or wider than a `double`.
    Float(u8),
    /// What kind of type it is, as a noun phrase.
    Unmodelled(&'static str),
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RecordId(u32);
entity_impl!(RecordId, "record");

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Its tag, or else its typedef name.
    pub name: Option<Name>,
    pub is_union: bool,
    pub members: Vec<Member>,
    pub extent: Option<Extent>,
    /// See [`Records::parts`].
    pub parts: u64,
    /// If a profile says what it is, its members do not count.
    pub primitive: Option<Primitive>,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// `None` for an anonymous struct or union, and for padding bits.
    pub name: Option<Name>,
    pub ty: CType,
    pub offset: u64,
    /// The same in bits.
    pub bit: u64,
    /// Of a bit-field.
    pub width: Option<u64>,
    pub packing: Packing,
}

/// What changes the alignment of a record or a member.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    pub packed: bool,
    pub aligned: Option<u64>,
    /// Under `#pragma pack`, no member is aligned to more than this.
    pub limit: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Records(pub PrimaryMap<RecordId, Record>);

impl Extent {
    pub const BYTE: Self = Self { size: 1, align: 1 };
}

impl CType {
    pub const VOID: Self = Self::new(Kind::Void, Some(Extent::BYTE));
    pub const UNKNOWN: Self = Self::new(Kind::Unmodelled("a type that bimap cannot lay out"), None);

    pub const fn new(kind: Kind, extent: Option<Extent>) -> Self {
        Self { kind, is_const: false, is_volatile: false, is_atomic: false, extent }
    }

    pub fn record(record: RecordId) -> Self {
        Self::new(Kind::Record(record), None)
    }

    /// The target of a pointer, or the element of an array.
    pub fn element(&self) -> Option<&CType> {
        match &self.kind {
            Kind::Pointer(element) | Kind::Array(element, _) => Some(element),
            _ => None,
        }
    }

    pub fn is_void(&self) -> bool {
        self.kind == Kind::Void
    }

    pub fn is_float(&self) -> bool {
        matches!(self.kind, Kind::Float(_))
    }

    /// Whether it is an array with no length, or GNU's length of 0.
    pub fn is_open_array(&self) -> bool {
        matches!(self.kind, Kind::Array(_, None | Some(0)))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, Kind::Pointer(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::Array(..))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.kind, Kind::Int(_) | Kind::Bool)
    }

    pub fn is_scalar(&self) -> bool {
        self.is_integer() || self.is_pointer()
    }

    /// What a function, or the one pointed to, returns.
    pub fn result(&self) -> Option<&CType> {
        match &self.element().unwrap_or(self).kind {
            Kind::Function(result) => Some(result),
            _ => None,
        }
    }
}

/// Adjacent bit-fields.
pub struct Run {
    pub name: Name,
    pub offset: u64,
    pub bytes: u64,
    /// How many have names.
    pub fields: usize,
}

impl Record {
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("anonymous")
    }

    /// The run that a member is in, unless that is too long to be one integer.
    pub fn run(&self, index: usize) -> Option<Run> {
        const MOST_BITS: usize = 128;
        let is_bits = |member: &&Member| member.width > Some(0) && !self.is_union;
        self.members.get(index).filter(is_bits)?;
        let first = index - self.members[..index].iter().rev().take(MOST_BITS).take_while(is_bits).count();
        let run: Vec<_> = self.members[first..].iter().take(MOST_BITS + 1).take_while(is_bits).collect();
        let (offset, last, mut names) = (run[0].offset, run.last()?, run.iter().filter_map(|it| it.name.as_ref()));
        let (bytes, name) = ((last.bit + last.width?).div_ceil(8) - offset, format!("{}__bits", names.next()?).into());
        (bytes * 8 <= MOST_BITS as u64).then(|| Run { name, offset, bytes, fields: 1 + names.count() })
    }
}

impl Records {
    pub fn primitive(&self, ty: &CType) -> Option<Primitive> {
        if let Kind::Record(record) = ty.kind { self.0[record].primitive } else { None }
    }

    pub fn flexible_member(&self, ty: &CType) -> Option<&Member> {
        let Kind::Record(record) = ty.kind else { return None };
        self.0[record].members.last().filter(|last| last.ty.is_open_array() && !self.0[record].is_union)
    }

    /// The member whose cells a union has: the first of the largest, and a pointer or an integer if it can be.
    pub fn representative(&self, union: RecordId) -> Option<usize> {
        let members = self.0[union].members.iter().enumerate().rev().filter(|(_, it)| it.width.is_none());
        let rank = |ty: &CType| (self.extent(ty).map(|it| it.size), ty.is_pointer(), matches!(ty.kind, Kind::Int(_)));
        members.filter(|_| self.0[union].is_union).max_by_key(|(_, member)| rank(&member.ty)).map(|(index, _)| index)
    }

    /// The representative, if this other member of a union is its low bits.
    pub fn holder_of(&self, union: RecordId, index: usize) -> Option<usize> {
        let is_plain = |at: usize| {
            let Member { ty, width, .. } = &self.0[union].members[at];
            ty.is_scalar() && !ty.is_atomic && width.is_none()
        };
        let is_wide = |at: usize| self.0[union].members[at].ty.kind != Kind::Bool;
        self.representative(union)
            .filter(|&whole| whole != index && is_plain(whole) && is_wide(whole) && is_plain(index))
    }

    /// An `aligned` typedef has an extent of its own, which comes first.
    pub fn extent(&self, ty: &CType) -> Option<Extent> {
        match ty.kind {
            Kind::Record(record) => ty.extent.or(self.0[record].extent),
            _ => ty.extent,
        }
    }

    /// How many scalars and opaque parts an object has. One with too many is itself one opaque part.
    pub fn parts(&self, ty: &CType) -> u64 {
        if self.is_too_large(ty) { 1 } else { self.unlimited_parts(ty) }
    }

    pub fn is_too_large(&self, ty: &CType) -> bool {
        self.unlimited_parts(ty) > Layout::MAX_CELLS || self.extent(ty).is_some_and(|it| it.size > i32::MAX as u64)
    }

    fn unlimited_parts(&self, ty: &CType) -> u64 {
        match &ty.kind {
            Kind::Array(element, Some(length)) => self.unlimited_parts(element).saturating_mul(*length),
            Kind::Record(record) => self.0[*record].parts.max(1),
            _ => 1,
        }
    }

    /// Whether an object of this type holds the address of a function.
    pub fn holds_callback(&self, ty: &CType) -> bool {
        match &ty.kind {
            _ if self.is_too_large(ty) || self.primitive(ty).is_some() => false,
            Kind::Array(element, _) => self.holds_callback(element),
            Kind::Record(record) => self.0[*record].members.iter().any(|member| self.holds_callback(&member.ty)),
            _ => ty.result().is_some(),
        }
    }

    pub fn array(&self, element: CType, length: Option<u64>) -> CType {
        let extent = self.extent(&element).zip(length);
        let extent = extent.and_then(|(one, length)| Some(Extent { size: one.size.checked_mul(length)?, ..one }));
        CType { is_const: element.is_const, ..CType::new(Kind::Array(Arc::new(element), length), extent) }
    }

    /// Gives the members their offsets by the System V rules, and returns the record's extent. Bit-fields with no
    /// name align the record on some targets, such as Arm.
    pub fn lay_out(
        &self,
        members: &mut [Member],
        is_union: bool,
        packing: Packing,
        padding_aligns: bool,
    ) -> Option<Extent> {
        let (mut end_bits, mut record_align) = (0u64, packing.aligned.unwrap_or(1));
        for member in members {
            let natural = match &member.ty.kind {
                Kind::Array(element, None) => Extent { size: 0, ..self.extent(element)? },
                _ => self.extent(&member.ty)?,
            };
            let packed = packing.packed || member.packing.packed;
            let align = if packed { 1 } else { natural.align }.max(member.packing.aligned.unwrap_or(1));
            let align = align.min(packing.limit.unwrap_or(align));
            let may_straddle = packed || packing.limit.is_some();
            let (free, bits) = (if is_union { 0 } else { end_bits }, natural.size.checked_mul(8)?);
            let start = match member.width {
                None => free.checked_next_multiple_of(align * 8)?,
                Some(_) if member.packing.aligned.is_some() => return None,
                Some(width) if width == 0 || (!may_straddle && free % (align * 8) + width > bits) => {
                    free.checked_next_multiple_of(natural.align * 8)?
                }
                Some(_) => free,
            };
            (member.offset, member.bit) = (start / 8, start);
            end_bits = end_bits.max(start.checked_add(member.width.unwrap_or(bits))?);
            if member.width.is_none() || member.name.is_some() || padding_aligns {
                record_align = record_align.max(align);
            }
        }
        Some(Extent { size: end_bits.div_ceil(8).next_multiple_of(record_align), align: record_align })
    }
}
