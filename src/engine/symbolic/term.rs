//! Values for Z3, bit-precise, with constants worked out on the way.

use z3::{
    DeclKind,
    ast::{Ast, BV, Bool, Dynamic},
};

use crate::spec::{
    BinaryOp, IntType,
    arithmetic::{self, pointer},
};

/// A term does not know its type, so each operation is told. One bit is always a `Bool`.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Const(i128),
    Bool(Bool),
    Bits(BV),
}

pub const TRUE: Term = Term::Const(1);
pub const FALSE: Term = Term::Const(0);
pub const BIT: IntType = IntType { bits: 1, signed: false };
pub const OFFSET: IntType = IntType { bits: 32, signed: false };
pub const POINTER: IntType = IntType { bits: 64, signed: false };
pub const WIDE: IntType = IntType { bits: 128, signed: true };
/// How the name of a signed unknown starts. It is only a hint, which spares integers a wrap.
pub const SIGNED_PREFIX: &str = "s";
/// How many nested choices between pointers are taken apart.
const MAX_DISTRIBUTED: u32 = 4;

impl Term {
    pub fn fresh(int: IntType) -> Self {
        let prefix = if int.signed { SIGNED_PREFIX } else { "v" };
        if int == BIT {
            Self::Bool(Bool::fresh_const("b"))
        } else {
            Self::Bits(BV::fresh_const(prefix, int.bits.into()))
        }
    }

    pub fn from_bits(bits: BV, int: IntType) -> Self {
        if int == BIT { Self::Bool(bits.eq(BV::from_u64(1, 1))) } else { Self::Bits(bits) }
    }

    /// Only a number of up to 64 bits comes back as a constant.
    fn from_part(part: &Dynamic, int: IntType) -> Option<Self> {
        Some(match (part.as_bool(), part.as_bv()) {
            (Some(bool), _) => bool.as_bool().map_or(Self::Bool(bool), |it| Self::Const(it.into())),
            (_, bits) => {
                let bits = bits?;
                let number = bits.as_u64().filter(|_| int.bits <= 64 && bits.decl().kind() == DeclKind::Bnum);
                number.map_or(Self::Bits(bits), |it| Self::Const(int.wrap(it.into())))
            }
        })
    }

    fn parts(&self, kind: DeclKind) -> Option<Vec<Dynamic>> {
        match self {
            Self::Const(_) => None,
            Self::Bool(bool) => (bool.decl().kind() == kind).then(|| bool.children()),
            Self::Bits(bits) => (bits.decl().kind() == kind).then(|| bits.children()),
        }
    }

    /// The operands, if it is `condition ? a : b`.
    pub fn as_select(&self, int: IntType) -> Option<[Self; 3]> {
        let parts = self.parts(DeclKind::Ite)?;
        Some([Self::from_part(&parts[0], BIT)?, Self::from_part(&parts[1], int)?, Self::from_part(&parts[2], int)?])
    }

    pub fn as_const(&self) -> Option<i128> {
        match self {
            Self::Const(value) => Some(*value),
            _ => None,
        }
    }

    pub fn is_false(&self) -> bool {
        *self == FALSE
    }

    pub fn bits(&self, int: IntType) -> BV {
        let width = u32::from(int.bits);
        match self {
            Self::Const(value) if width <= 64 => BV::from_u64(*value as u64, width),
            Self::Const(value) => {
                BV::from_u64((value >> 64) as u64, width - 64).concat(BV::from_u64(*value as u64, 64))
            }
            Self::Bool(bool) => bool.ite(&BV::from_u64(1, width), &BV::from_u64(0, width)),
            Self::Bits(bits) => bits.clone(),
        }
    }

    pub fn bool(&self) -> Bool {
        match self {
            Self::Const(value) => Bool::from_bool(*value != 0),
            Self::Bool(bool) => bool.clone(),
            Self::Bits(bits) => bits.eq(BV::from_u64(0, bits.get_size())).not(),
        }
    }

    pub fn not(&self) -> Self {
        self.as_const().map_or_else(|| Self::Bool(self.bool().not()), |value| Self::Const((value == 0).into()))
    }

    pub fn and(&self, other: &Self) -> Self {
        match (self.as_const(), other.as_const()) {
            (Some(0), _) | (_, Some(0)) => FALSE,
            (Some(_), _) => other.clone(),
            (_, Some(_)) => self.clone(),
            _ => Self::Bool(Bool::and(&[self.bool(), other.bool()])),
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        Self::any([self.clone(), other.clone()])
    }

    pub fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        let open: Vec<_> = terms.into_iter().filter(|term| !term.is_false()).collect();
        match open.as_slice() {
            [] => FALSE,
            [only] => only.clone(),
            _ if open.contains(&TRUE) => TRUE,
            _ => Self::Bool(Bool::or(&open.iter().map(Self::bool).collect::<Vec<_>>())),
        }
    }

    /// `self ? then : otherwise`
    pub fn select(&self, int: IntType, then: &Self, otherwise: &Self) -> Self {
        match self.as_const() {
            Some(0) => otherwise.clone(),
            None if then != otherwise && int == BIT => Self::Bool(self.bool().ite(&then.bool(), &otherwise.bool())),
            None if then != otherwise => Self::Bits(self.bool().ite(&then.bits(int), &otherwise.bits(int))),
            _ => then.clone(),
        }
    }

    pub fn cast(&self, from: IntType, to: IntType) -> Self {
        match self {
            Self::Const(value) => Self::Const(to.wrap(*value)),
            _ if from == to => self.clone(),
            _ => Self::from_bits(resize(self.bits(from), from, to.bits.into()), to),
        }
    }

    pub fn equals(&self, int: IntType, value: i128) -> Self {
        self.binary(BinaryOp::Eq, int, &Self::Const(value))
    }

    /// Whether it is at least 0 and less than `end`.
    pub fn is_below(&self, int: IntType, end: u64) -> Self {
        let is_natural = if int.signed { self.binary(BinaryOp::Ge, int, &Self::Const(0)) } else { TRUE };
        if int.contains(end.into()) {
            is_natural.and(&self.binary(BinaryOp::Lt, int, &Self::Const(end.into())))
        } else {
            is_natural
        }
    }

    /// Itself if, as an unsigned number, it is less than `end`, or else 0.
    pub fn clamped(&self, int: IntType, end: u64) -> Self {
        self.is_below(IntType { signed: false, ..int }, end).select(int, self, &FALSE)
    }

    /// As [`arithmetic::binary`]. A shift's amount must have the same type.
    pub fn binary(&self, op: BinaryOp, int: IntType, other: &Self) -> Self {
        use BinaryOp::*;
        match (op, self.as_const(), other.as_const()) {
            (_, Some(a), Some(b)) => return Self::Const(arithmetic::binary(op, int, a, b)),
            (Add, Some(0), _) => return other.clone(),
            (Add | Sub, _, Some(0)) | (Mul, _, Some(1)) => return self.clone(),
            _ if op.is_comparison() && self == other => return Self::Const(arithmetic::binary(op, int, 0, 0)),
            _ => {}
        }
        let (a, b, zero) = (self.bits(int), other.bits(int), Self::Const(0));
        let only_if = |condition: Self, bits| condition.select(int, &Self::from_bits(bits, int), &zero);
        let bits = match (op, int.signed) {
            (Add, _) => a.bvadd(b),
            (Sub, _) => a.bvsub(b),
            (Mul, _) => a.bvmul(b),
            (Div, signed) => {
                return only_if(other.equals(int, 0).not(), if signed { a.bvsdiv(b) } else { a.bvudiv(b) });
            }
            (Rem, signed) => {
                return only_if(other.equals(int, 0).not(), if signed { a.bvsrem(b) } else { a.bvurem(b) });
            }
            (Shl, _) => a.bvshl(b),
            (Shr, true) => return only_if(other.is_below(int, int.bits.into()), a.bvashr(b)),
            (Shr, false) => a.bvlshr(b),
            (BitAnd | And, _) => a.bvand(b),
            (BitOr | Or, _) => a.bvor(b),
            (BitXor, _) => a.bvxor(b),
            (Implies, _) => a.bvnot().bvor(b),
            (Eq, _) => return Self::Bool(a.eq(b)),
            (Ne, _) => return Self::Bool(a.eq(b).not()),
            (Lt, signed) => return Self::Bool(if signed { a.bvslt(b) } else { a.bvult(b) }),
            (Ge, _) => return self.binary(Lt, int, other).not(),
            (Gt, _) => return other.binary(Lt, int, self),
            (Le, _) => return other.binary(Lt, int, self).not(),
        };
        Self::from_bits(bits, int)
    }

    /// As [`arithmetic::overflows`]. A shift's amount must have the same type.
    pub fn overflows(&self, op: BinaryOp, int: IntType, other: &Self) -> Self {
        if let Some((a, b)) = self.as_const().zip(other.as_const()) {
            return Self::Const(arithmetic::overflows(op, int, a, b).into());
        }
        let width = u32::from(int.bits);
        let wide = |width| [self, other].map(|term| resize(term.bits(int), int, width));
        let exact = match op {
            BinaryOp::Add | BinaryOp::Sub => {
                let [a, b] = wide(width + 2);
                if op == BinaryOp::Add { a.bvadd(b) } else { a.bvsub(b) }
            }
            BinaryOp::Mul => {
                let [a, b] = wide(2 * width + 1);
                a.bvmul(b)
            }
            BinaryOp::Div | BinaryOp::Rem if int.signed => {
                return self.equals(int, int.min()).and(&other.equals(int, -1));
            }
            BinaryOp::Shl => {
                let restored = self.binary(op, int, other).binary(BinaryOp::Shr, int, other);
                return other.binary(BinaryOp::Ge, int, &FALSE).and(&restored.binary(BinaryOp::Ne, int, self));
            }
            _ => return FALSE,
        };
        let [least, most] = [int.min(), int.max()].map(|end| resize(Self::Const(end).bits(int), int, exact.get_size()));
        Self::Bool(Bool::or(&[exact.bvslt(least), most.bvslt(exact)]))
    }

    /// Works on each pointer that this one picks from, so that those which are constants stay simple.
    fn distribute(&self, int: IntType, depth: u32, work: &impl Fn(&Self) -> Self) -> Self {
        match self.as_select(POINTER).filter(|_| depth > 0) {
            Some([condition, a, b]) => {
                condition.select(int, &a.distribute(int, depth - 1, work), &b.distribute(int, depth - 1, work))
            }
            None => work(self),
        }
    }

    /// A pointer's tag and object, and its biased offset.
    fn halves(&self) -> [Self; 2] {
        let half = |pointer: &Self, index: usize| {
            let parts =
                pointer.parts(DeclKind::Concat).filter(|it| it[0].as_bv().is_some_and(|it| it.get_size() == 32));
            parts.and_then(|parts| Self::from_part(&parts[index], OFFSET)).unwrap_or_else(|| {
                let high = || pointer.binary(BinaryOp::Shr, POINTER, &Self::Const(pointer::OBJECT_SHIFT.into()));
                if index == 0 { high() } else { pointer.clone() }.cast(POINTER, OFFSET)
            })
        };
        [0, 1].map(|index| self.distribute(OFFSET, MAX_DISTRIBUTED, &|pointer| half(pointer, index)))
    }

    pub fn is_address(&self) -> Self {
        self.distribute(BIT, MAX_DISTRIBUTED, &|pointer| {
            let bound = |op, tag: i128| match pointer.parts(DeclKind::Concat) {
                Some(_) => pointer.halves()[0].binary(
                    op,
                    OFFSET,
                    &Self::Const(tag << (pointer::TAG_SHIFT - pointer::OBJECT_SHIFT)),
                ),
                None => pointer.binary(op, POINTER, &Self::Const(tag << pointer::TAG_SHIFT)),
            };
            bound(BinaryOp::Ge, pointer::TAG).and(&bound(BinaryOp::Lt, pointer::TAG + 1))
        })
    }

    /// Whether the pointer is into this object, and the offset. A negative offset is a huge one.
    pub fn offset_in(&self, object: usize) -> (Self, Self) {
        let [high, low] = self.halves();
        let offset = low.binary(BinaryOp::Sub, OFFSET, &Self::Const(pointer::BIAS));
        (high.equals(OFFSET, pointer::new(object, 0) >> pointer::OBJECT_SHIFT), offset)
    }

    /// As [`pointer::add`], by a `WIDE` number of bytes.
    pub fn moved_by(&self, bytes: &Self) -> Self {
        if bytes.is_false() {
            return self.clone();
        }
        self.distribute(POINTER, MAX_DISTRIBUTED, &|start| {
            if let Some((address, bytes)) = start.as_const().zip(bytes.as_const()) {
                return Self::Const(pointer::add(address, bytes));
            }
            let [high, low] = start.halves();
            let moved = low.cast(OFFSET, WIDE).binary(BinaryOp::Add, WIDE, bytes);
            let stays = low.equals(OFFSET, 0).not().and(&moved.is_below(WIDE, 1 << 32));
            let low = stays.select(OFFSET, &moved.cast(WIDE, OFFSET), &FALSE);
            let plain = start.binary(BinaryOp::Add, POINTER, &bytes.cast(WIDE, POINTER));
            start.is_address().select(POINTER, &Self::Bits(high.bits(OFFSET).concat(low.bits(OFFSET))), &plain)
        })
    }
}

/// The number and the end, if the term was made by [`Term::clamped`].
pub fn as_clamped(term: &Dynamic) -> Option<(BV, u64)> {
    let [test, number, zero] = (term.decl().kind() == DeclKind::Ite).then(|| term.children())?.try_into().ok()?;
    let [tested, end] = (test.decl().kind() == DeclKind::Ult).then(|| test.children())?.try_into().ok()?;
    let value = |it: &Dynamic| it.as_bv().filter(|it| it.decl().kind() == DeclKind::Bnum)?.as_u64();
    (tested == number && value(&zero)? == 0).then_some((number.as_bv()?, value(&end).filter(|&end| end > 0)?))
}

fn resize(bits: BV, from: IntType, width: u32) -> BV {
    match width.checked_sub(from.bits.into()) {
        None => bits.extract(width - 1, 0),
        Some(0) => bits,
        Some(extra) => {
            if from.signed {
                bits.sign_ext(extra)
            } else {
                bits.zero_ext(extra)
            }
        }
    }
}
