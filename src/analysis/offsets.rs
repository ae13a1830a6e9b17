//! Sets of byte offsets within one element of an object, whichever element that is.

use num_integer::gcd;

use crate::spec::{Layout, Place, Projection, Type};

/// More offsets than this are not looked at one by one.
const MAX_LISTED: u64 = 256;

/// The offsets that leave this remainder. The modulus divides the element's size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offsets {
    remainder: u64,
    modulus: u64,
}

/// `first`, `first + stride` and so on, up to `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    first: u64,
    last: u64,
    stride: u64,
}

impl Span {
    pub const ALL: Self = Self { first: 0, last: u64::MAX, stride: 1 };

    /// False only if they have no offset in common.
    pub fn meets(self, other: Self) -> bool {
        self.first <= other.last
            && other.first <= self.last
            && self.first.abs_diff(other.first).is_multiple_of(gcd(self.stride, other.stride))
    }
}

impl Offsets {
    pub const ANY: Self = Self { remainder: 0, modulus: 1 };

    pub fn start(element_size: u64) -> Self {
        Self { remainder: 0, modulus: element_size }
    }

    pub fn join(self, other: Self) -> Self {
        self.plus(None, gcd(other.modulus, self.remainder.abs_diff(other.remainder)))
    }

    /// Moved by `count` times `stride` bytes. No count is any count.
    pub fn plus(self, count: Option<i128>, stride: u64) -> Self {
        let modulus = if count.is_some() { self.modulus } else { gcd(self.modulus, stride) };
        let steps = count.unwrap_or(0).rem_euclid(modulus.into()) as u128;
        let remainder = (u128::from(self.remainder) + steps * u128::from(stride)) % u128::from(modulus);
        Self { remainder: remainder as u64, modulus }
    }

    /// Of the place's address, from those of its root. An index in an address may be out of range.
    pub fn along(self, layout: &Layout, place: &Place) -> Self {
        place.projections().fold(self, |offsets, pair| match pair {
            (ty, Projection::Field(name)) => offsets.plus(Some(1), layout.field_position(ty, name).0),
            (ty, Projection::Index(index)) => {
                offsets.plus(index.as_const(), ty.element().map_or(1, |element| layout.size_of(element)))
            }
        })
    }

    /// Where the cells of the place start, from the offsets of its root. An access is within its arrays.
    pub fn span(self, layout: &Layout, place: &Place, element_size: u64) -> Span {
        let size = layout.size_of(place.ty());
        let (mut first, mut extent, mut stride) =
            if place.ty().is_scalar() { (self.remainder, 0, 0) } else { (self.remainder, size.saturating_sub(1), 1) };
        for pair in place.projections() {
            match pair {
                (ty, Projection::Field(name)) => first += layout.field_position(ty, name).0,
                (Type::Array(element, length), _) if !layout.size_of(element).is_multiple_of(element_size) => {
                    extent = extent.saturating_add(layout.size_of(element).saturating_mul(length.saturating_sub(1)));
                    stride = gcd(stride, layout.size_of(element));
                }
                _ => {}
            }
        }
        if self.modulus == element_size && first.saturating_add(extent) < element_size {
            return Span { first, last: first + extent, stride };
        }
        let stride = gcd(stride, self.modulus);
        Span { first: first % stride, last: element_size - 1, stride }
    }

    /// Whether a `part` starts at each of these offsets of the element.
    pub fn are_all_of(self, layout: &Layout, element: &Type, part: &Type) -> bool {
        let count = layout.size_of(element) / self.modulus;
        (1..=MAX_LISTED).contains(&count)
            && (0..count).all(|index| starts_at(layout, element, self.remainder + index * self.modulus, part))
    }
}

fn starts_at(layout: &Layout, whole: &Type, offset: u64, part: &Type) -> bool {
    match whole {
        _ if offset == 0 && whole.aliases(part) => true,
        _ if offset >= layout.size_of(whole) => false,
        Type::Array(element, _) => starts_at(layout, element, offset % layout.size_of(element), part),
        _ => {
            let field = layout.fields(whole).iter().rfind(|field| field.offset <= offset);
            field.is_some_and(|field| starts_at(layout, &field.ty, offset - field.offset, part))
        }
    }
}
