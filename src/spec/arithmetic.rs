//! What each operator computes. Folding, the interpreter and the explorer all call this.
//!
//! Every operator is total, so that evaluation never fails: what C leaves undefined is an explicit
//! case of the spec, which comes before the case that computes.

use super::{BinaryOp, IntType};

/// `a op b` on operands of type `ty`. Results wrap; a zero divisor or a shift out of range gives 0.
#[inline]
pub fn binary(op: BinaryOp, ty: IntType, a: i128, b: i128) -> i128 {
    let wide = ty == IntType::U128;
    let order = || if wide { (a as u128).cmp(&(b as u128)) } else { a.cmp(&b) };
    match op {
        BinaryOp::Add => ty.wrap(a.wrapping_add(b)),
        BinaryOp::Sub => ty.wrap(a.wrapping_sub(b)),
        BinaryOp::Mul => ty.wrap(a.wrapping_mul(b)),
        BinaryOp::Div | BinaryOp::Rem if b == 0 => 0,
        BinaryOp::Div if wide => (a as u128 / b as u128) as i128,
        BinaryOp::Rem if wide => (a as u128 % b as u128) as i128,
        BinaryOp::Div => ty.wrap(a.wrapping_div(b)),
        BinaryOp::Rem => a.wrapping_rem(b),
        BinaryOp::Shl | BinaryOp::Shr if !(0..i128::from(ty.bits)).contains(&b) => 0,
        BinaryOp::Shl => ty.wrap(a << b),
        BinaryOp::Shr if wide => (a as u128 >> b) as i128,
        BinaryOp::Shr => a >> b,
        BinaryOp::BitAnd | BinaryOp::And => a & b,
        BinaryOp::BitOr | BinaryOp::Or => a | b,
        BinaryOp::BitXor => a ^ b,
        BinaryOp::Implies => (a ^ 1) | b,
        BinaryOp::Eq => (a == b).into(),
        BinaryOp::Ne => (a != b).into(),
        BinaryOp::Lt => order().is_lt().into(),
        BinaryOp::Le => order().is_le().into(),
        BinaryOp::Gt => order().is_gt().into(),
        BinaryOp::Ge => order().is_ge().into(),
    }
}

/// `a op b` on mathematical integers, or `None` where an `i128` cannot hold it.
pub fn exact(op: BinaryOp, a: i128, b: i128) -> Option<i128> {
    match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div if b != 0 => a.checked_div(b),
        BinaryOp::Shl if a != 0 && b >= 0 => (b < 128 && (a << b) >> b == a).then(|| a << b),
        BinaryOp::Shr if b >= 0 => Some(a >> b.min(127)),
        _ => Some(binary(op, IntType { bits: 128, signed: true }, a, b)),
    }
}

/// Whether the exact result of `a op b` lies outside the signed type `ty`. For a remainder, as in C,
/// it is the quotient that counts.
#[inline]
pub fn overflows(op: BinaryOp, ty: IntType, a: i128, b: i128) -> bool {
    let op = if op == BinaryOp::Rem { BinaryOp::Div } else { op };
    !exact(op, a, b).is_some_and(|result| ty.contains(result))
}

/// The states of a mutex or a condition variable. One that was never initialised is unset.
pub mod sync {
    pub const READY: i128 = 0;
    pub const LOCKED: i128 = 1;
    pub const DESTROYED: i128 = 2;
    /// With one read lock on it. Each further one adds 1.
    pub const SHARED: i128 = 3;

    /// The state once a thread has taken it, unless the thread would have to wait.
    pub fn taken(state: i128, shared: bool) -> Option<i128> {
        match (state, shared) {
            (READY, _) => Some(if shared { SHARED } else { LOCKED }),
            (SHARED.., true) => Some(state + 1),
            _ => None,
        }
    }

    pub fn released(state: i128) -> i128 {
        if state > SHARED { state - 1 } else { READY }
    }

    pub fn is_held(state: i128) -> bool {
        state == LOCKED || state >= SHARED
    }
}

/// A pointer is 64 bits: a tag, an object and a byte offset. Any other value (NULL, or an integer
/// that was cast) points to no object. Globals are the first objects, in the spec's order.
pub mod pointer {
    pub const TAG: i128 = 0x7b1;
    pub const TAG_SHIFT: u32 = 52;
    pub const OBJECT_SHIFT: u32 = 32;
    pub const MAX_OBJECTS: usize = 1 << (TAG_SHIFT - OBJECT_SHIFT);
    /// The low half is the offset plus this, so that pointers before an object's start keep their order.
    pub const BIAS: i128 = 1 << 31;
    /// Smaller numbers, as pointers, are NULL plus an offset or stand for functions.
    pub const NULL_PAGE: i128 = 4096;
    /// What the engines pass where a client's pointer is an opaque value.
    pub const OPAQUE_SAMPLES: [i128; 2] = [0x10000, 0x20000];

    #[inline]
    pub fn new(object: usize, offset: u64) -> i128 {
        TAG << TAG_SHIFT | (object as i128) << OBJECT_SHIFT | (BIAS + i128::from(offset)) & 0xffff_ffff
    }

    /// The object and the offset.
    #[inline]
    pub fn split(value: i128) -> Option<(usize, i64)> {
        let object = (value >> OBJECT_SHIFT) as usize & (MAX_OBJECTS - 1);
        (value >> TAG_SHIFT == TAG).then(|| (object, ((value & 0xffff_ffff) - BIAS) as i64))
    }

    /// Moves a pointer within its object. One that strays 2 GiB from it stays invalid for good.
    #[inline]
    pub fn add(value: i128, bytes: i128) -> i128 {
        if split(value).is_none() {
            return i128::from(value.wrapping_add(bytes) as u64);
        }
        let (object, low) = (value & !0xffff_ffff, value & 0xffff_ffff);
        let moved = low.saturating_add(bytes);
        if low != 0 && (0..1 << 32).contains(&moved) { object | moved } else { object }
    }
}
