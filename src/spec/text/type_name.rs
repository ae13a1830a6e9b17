//! Types as text: `u32`, `bool`, `mutex`, `struct account`, `u8[4]`, `struct node*`, and C's own names.

use std::{fmt, sync::Arc};

use super::{Names, Problem};
use crate::spec::{Layout, Type};

/// The words of which C makes its integer types.
pub(super) const C_WORDS: [&str; 7] = ["signed", "unsigned", "char", "short", "int", "long", "__int128"];

#[derive(Clone, Debug, PartialEq)]
pub struct TypeName {
    /// Its words, with one space between them.
    pub base: String,
    /// Innermost first.
    pub(super) wrappers: Vec<Wrapper>,
    /// It is written as in `(name)-x`, which is a subtraction if a variable has that name.
    pub(super) is_guessed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wrapper {
    Pointer,
    Array(u64),
}

impl TypeName {
    pub(super) fn new(base: String, wrappers: Vec<Wrapper>) -> Self {
        Self { base, wrappers, is_guessed: false }
    }

    pub(super) fn of(ty: &Type) -> Self {
        let base = match ty {
            Type::Pointer(element) => return Self::of(element).wrapped(Wrapper::Pointer),
            Type::Array(element, length) => return Self::of(element).wrapped(Wrapper::Array(*length)),
            Type::Void => "void".into(),
            Type::Bool => "bool".into(),
            Type::Int(int) => format!("{}{}", if int.signed { 'i' } else { 'u' }, int.bits),
            Type::Math => "integer".into(),
            Type::Mutex => "mutex".into(),
            Type::Cond => "cond".into(),
            Type::Struct(name) => format!("struct {name}"),
            Type::Opaque(size) => format!("opaque {size}"),
        };
        Self::new(base, Vec::new())
    }

    fn wrapped(mut self, wrapper: Wrapper) -> Self {
        self.wrappers.push(wrapper);
        self
    }

    /// Whether the same text could not be an expression.
    pub(super) fn is_certain(&self) -> bool {
        self.base.contains(' ') || C_WORDS.contains(&&*self.base) || self.wrappers.contains(&Wrapper::Pointer)
    }

    /// Whether `(name)-x` is more likely a cast than a subtraction.
    pub(super) fn is_likely(&self) -> bool {
        self.wrappers.is_empty() && (self.base.ends_with("_t") || built_in(&self.base, &Layout::default()).is_some())
    }

    pub fn resolve(&self, names: &dyn Names) -> Result<Type, Problem> {
        let base = names.type_named(&self.base).or_else(|| built_in(&self.base, names.layout()));
        let base = base.ok_or_else(|| Problem::UnknownType(self.base.clone()))?;
        Ok(self.wrappers.iter().fold(base, |ty, wrapper| match wrapper {
            Wrapper::Pointer => ty.pointer_to(),
            Wrapper::Array(length) => Type::Array(Arc::new(ty), *length),
        }))
    }
}

fn built_in(name: &str, layout: &Layout) -> Option<Type> {
    let word = u8::try_from(layout.pointer_size.saturating_mul(8)).unwrap_or(64);
    let sized = |digits: &str, signed| {
        digits.parse().ok().filter(|bits| (1..=128).contains(bits)).map(|bits| Type::int(bits, signed))
    };
    match name.split_once(' ').unwrap_or((name, "")) {
        ("void", "") => Some(Type::Void),
        ("bool" | "_Bool", "") => Some(Type::Bool),
        ("integer", "") => Some(Type::Math),
        ("mutex", "") => Some(Type::Mutex),
        ("cond", "") => Some(Type::Cond),
        ("size_t" | "uintptr_t", "") => Some(Type::int(word, false)),
        ("ssize_t" | "intptr_t" | "ptrdiff_t", "") => Some(Type::int(word, true)),
        ("opaque", size) => size.parse().ok().map(Type::Opaque),
        ("struct", tag) => layout.structs.get_key_value(tag).map(|(tag, _)| Type::Struct(tag.clone())),
        (first, _) if C_WORDS.contains(&first) => Some(c_integer(name, word)),
        _ => match name.strip_suffix("_t") {
            Some(stem) => sized(stem.strip_prefix("uint").or(stem.strip_prefix("int"))?, stem.starts_with('i')),
            None => sized(name.strip_prefix(['u', 'i'])?, name.starts_with('i')),
        },
    }
}

fn c_integer(name: &str, word: u8) -> Type {
    let count = |wanted| name.split(' ').filter(|found| *found == wanted).count();
    let bits = match count("long") {
        _ if count("char") > 0 => 8,
        _ if count("short") > 0 => 16,
        _ if count("__int128") > 0 => 128,
        0 => word.min(32),
        1 => word.max(32),
        _ => 64,
    };
    Type::int(bits, count("unsigned") == 0)
}

/// As in C, `u8[2][3]` is two arrays of three.
impl fmt::Display for TypeName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.base)?;
        let runs = self.wrappers.chunk_by(|a, b| (*a == Wrapper::Pointer) == (*b == Wrapper::Pointer));
        runs.flat_map(|run| run.iter().rev()).try_for_each(|wrapper| match wrapper {
            Wrapper::Pointer => f.write_str("*"),
            Wrapper::Array(length) => write!(f, "[{length}]"),
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        TypeName::of(self).fmt(f)
    }
}
