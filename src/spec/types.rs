//! Types, and how an object of each is laid out as a row of scalar cells.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Name, c_name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Only as the target of a pointer. Pointers to functions and to incomplete types use it too.
    Void,
    Bool,
    Int(IntType),
    /// A mathematical integer. Only properties and assumptions have it.
    Math,
    Pointer(Arc<Type>),
    Mutex,
    Cond,
    Array(Arc<Type>, u64),
    Struct(Name),
    /// So many bytes with no cells: C that is not modelled, which no step may touch.
    Opaque(u64),
}

/// From 1 to 128 bits. A value is an `i128` in the type's range; `u128` alone keeps its bit pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntType {
    pub bits: u8,
    pub signed: bool,
}

impl IntType {
    pub const U128: Self = Self { bits: 128, signed: false };

    pub fn min(self) -> i128 {
        if self.signed { i128::MIN >> (128 - self.bits) } else { 0 }
    }

    pub fn max(self) -> i128 {
        if self.signed { !self.min() } else { (u128::MAX >> (128 - self.bits)) as i128 }
    }

    /// The value of this type that has the same low bits.
    #[inline]
    pub fn wrap(self, value: i128) -> i128 {
        let unused = 128 - self.bits;
        if self.signed { (value << unused) >> unused } else { (((value as u128) << unused) >> unused) as i128 }
    }

    /// Whether every value of `other` is one of this type's.
    pub fn includes(self, other: Self) -> bool {
        if self.signed == other.signed { self.bits >= other.bits } else { self.signed && self.bits > other.bits }
    }

    /// Whether the number is one of this type's values.
    pub fn contains(self, number: i128) -> bool {
        self.wrap(number) == number && (self.signed || number >= 0)
    }
}

impl Type {
    pub const I32: Self = Self::int(32, true);
    pub const I64: Self = Self::int(64, true);
    pub const U64: Self = Self::int(64, false);

    pub const fn int(bits: u8, signed: bool) -> Self {
        Self::Int(IntType { bits, signed })
    }

    pub fn pointer_to(self) -> Self {
        Self::Pointer(Arc::new(self))
    }

    /// How the values of a scalar type are represented.
    pub fn representation(&self) -> IntType {
        match self {
            Self::Int(int) => *int,
            Self::Bool => IntType { bits: 1, signed: false },
            Self::Mutex | Self::Cond => IntType { bits: 16, signed: false },
            Self::Math => IntType { bits: 128, signed: true },
            _ => IntType { bits: 64, signed: false },
        }
    }

    /// Whether an object of this type is one cell.
    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Void | Self::Array(..) | Self::Struct(_) | Self::Opaque(_))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    /// Whether this is a mutex or a condition variable, which only their own operations touch.
    pub fn is_sync(&self) -> bool {
        matches!(self, Self::Mutex | Self::Cond)
    }

    /// The target of a pointer, or the element of an array.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::Pointer(element) | Self::Array(element, _) => Some(element),
            _ => None,
        }
    }

    /// Whether a cell of this type may be accessed through a pointer to `other`.
    pub fn aliases(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.bits == b.bits,
            (Self::Pointer(_), Self::Pointer(_)) => true,
            _ => self == other,
        }
    }
}

/// The target's sizes in bytes, and the structs.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub pointer_size: u64,
    pub mutex_size: u64,
    pub cond_size: u64,
    pub structs: IndexMap<Name, Struct>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Struct {
    pub size: u64,
    /// In order of offset, with no overlap.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: Name,
    pub offset: u64,
    pub ty: Type,
}

/// One scalar of an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub offset: u64,
    pub ty: Type,
}

impl Default for Layout {
    /// 64-bit Linux.
    fn default() -> Self {
        Self { pointer_size: 8, mutex_size: 40, cond_size: 48, structs: IndexMap::new() }
    }
}

impl Layout {
    /// No object has more cells than this.
    pub const MAX_CELLS: u64 = 1 << 17;

    pub fn size_of(&self, ty: &Type) -> u64 {
        match ty {
            Type::Void | Type::Bool => 1,
            Type::Int(_) | Type::Math => u64::from(ty.representation().bits).div_ceil(8),
            Type::Pointer(_) => self.pointer_size,
            Type::Mutex => self.mutex_size,
            Type::Cond => self.cond_size,
            Type::Array(element, length) => self.size_of(element).saturating_mul(*length),
            Type::Struct(name) => self.structs[name].size,
            Type::Opaque(size) => *size,
        }
    }

    /// The fields of a struct. Other types have none.
    pub fn fields(&self, ty: &Type) -> &[Field] {
        match ty {
            Type::Struct(name) => &self.structs[name].fields,
            _ => &[],
        }
    }

    pub fn field(&self, ty: &Type, name: &str) -> Option<&Field> {
        self.fields(ty).iter().find(|field| &*field.name == name)
    }

    pub fn cell_count(&self, ty: &Type) -> u64 {
        match ty {
            Type::Array(element, length) => self.cell_count(element).saturating_mul(*length),
            Type::Struct(_) => {
                self.fields(ty).iter().fold(0, |sum, field| sum.saturating_add(self.cell_count(&field.ty)))
            }
            _ => u64::from(ty.is_scalar()),
        }
    }

    /// Where a field starts in its struct: in bytes, and in cells.
    pub fn field_position(&self, ty: &Type, name: &str) -> (u64, u64) {
        let earlier = self.fields(ty).iter().take_while(|field| &*field.name != name);
        (self.field(ty, name).map_or(0, |field| field.offset), earlier.map(|field| self.cell_count(&field.ty)).sum())
    }

    /// The fields and indexes that lead to this byte, as C spells them.
    pub fn path_to(&self, ty: &Type, offset: u64) -> String {
        if let Type::Array(element, _) = ty {
            let stride = self.size_of(element).max(1);
            return format!("[{}]{}", offset / stride, self.path_to(element, offset % stride));
        }
        let field = self.fields(ty).iter().rfind(|field| field.offset <= offset);
        let onward =
            |field: &Field| format!(".{}{}", c_name(&field.name), self.path_to(&field.ty, offset - field.offset));
        field.map(onward).unwrap_or_default()
    }

    /// The cells of an object, in order of offset.
    pub fn cells(&self, ty: &Type) -> Vec<Cell> {
        let mut cells = Vec::new();
        self.push_cells(ty, 0, &mut cells);
        cells
    }

    fn push_cells(&self, ty: &Type, offset: u64, cells: &mut Vec<Cell>) {
        match ty {
            Type::Array(element, length) if self.cell_count(element) > 0 => {
                let stride = self.size_of(element);
                (0..*length).for_each(|index| self.push_cells(element, offset + index * stride, cells));
            }
            Type::Struct(_) => self.fields(ty).iter().for_each(|f| self.push_cells(&f.ty, offset + f.offset, cells)),
            _ if ty.is_scalar() => cells.push(Cell { offset, ty: ty.clone() }),
            _ => {}
        }
    }
}
