//! What each of the compilers' atomic built-ins does, from its name.

use super::profile::Position;
use crate::spec::BinaryOp;

pub const SEQ_CST: i32 = 5;
const ACQUIRE: i32 = 2;
const RELEASE: i32 = 3;

pub struct BuiltIn {
    pub action: Action,
    pub order: Operand,
    pub weak: Operand,
    /// Values are passed and returned through pointers.
    pub is_indirect: bool,
    pub gives_old: bool,
    /// It is named `__c11_atomic_*`.
    pub is_c11: bool,
    /// It is named `__atomic_*`.
    pub is_gnu: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Load,
    Store,
    /// A store that is not atomic.
    Initialise,
    Exchange,
    CompareAndSwap,
    Modify(BinaryOp),
    Nand,
    /// Keeps the old value if it compares so with the operand.
    Keep(BinaryOp),
    TestAndSet,
    Clear,
    Fence,
    SignalFence,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Fixed(i32),
    Argument(Option<Position>),
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<Self> {
        use Action::*;
        let (is_c11, is_gnu) = (name.starts_with("__c11_atomic_"), name.starts_with("__atomic_"));
        let stem = ["__c11_atomic_", "__atomic_", "__sync_"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
        // Clang adds the operand's size to the name of a `__sync` built-in.
        let stem = stem.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        let (at, sequential) = (|position| Operand::Argument(Position::new(position)), Operand::Fixed(SEQ_CST));
        let is_indirect = is_gnu && matches!(stem, "load" | "store" | "exchange" | "compare_exchange");
        let (action, order) = match stem.strip_suffix("_n").unwrap_or(stem) {
            "load" => (Load, at(2 + u8::from(is_indirect))),
            "store" => (Store, at(3)),
            "init" => (Initialise, sequential),
            "exchange" => (Exchange, at(3 + u8::from(is_indirect))),
            "compare_exchange" => (CompareAndSwap, at(5)),
            "compare_exchange_strong" | "compare_exchange_weak" => (CompareAndSwap, at(4)),
            "bool_compare_and_swap" | "val_compare_and_swap" => (CompareAndSwap, sequential),
            "test_and_set" => (TestAndSet, at(2)),
            "clear" => (Clear, at(2)),
            "lock_test_and_set" => (Exchange, Operand::Fixed(ACQUIRE)),
            "lock_release" => (Clear, Operand::Fixed(RELEASE)),
            "swap" => (Exchange, sequential),
            "thread_fence" => (Fence, at(1)),
            "synchronize" => (Fence, sequential),
            "signal_fence" => (SignalFence, sequential),
            _ => {
                let before = ["fetch_and_", "fetch_"].iter().find_map(|prefix| stem.strip_prefix(prefix));
                let after = || ["_and_fetch", "_fetch"].iter().find_map(|suffix| stem.strip_suffix(suffix));
                (modifier(before.or_else(after)?)?, if is_c11 || is_gnu { at(3) } else { sequential })
            }
        };
        let weak = if is_gnu { at(4) } else { Operand::Fixed(stem.ends_with("weak").into()) };
        let gives_old = stem.starts_with("fetch_") || stem.starts_with("val_");
        Some(Self { action, order, weak, is_indirect, gives_old, is_c11, is_gnu })
    }
}

fn modifier(word: &str) -> Option<Action> {
    Some(match word {
        "add" => Action::Modify(BinaryOp::Add),
        "sub" => Action::Modify(BinaryOp::Sub),
        "and" => Action::Modify(BinaryOp::BitAnd),
        "or" => Action::Modify(BinaryOp::BitOr),
        "xor" => Action::Modify(BinaryOp::BitXor),
        "nand" => Action::Nand,
        "min" => Action::Keep(BinaryOp::Lt),
        "max" => Action::Keep(BinaryOp::Gt),
        _ => return None,
    })
}
