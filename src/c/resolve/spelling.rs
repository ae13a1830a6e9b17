//! Parses a type as clang prints it: specifiers, then a declarator with no name.
//!
//! Whatever is not understood is [`CType::UNKNOWN`], which no step may touch.

use std::sync::Arc;

use super::{Declared, Resolver};
use crate::c::{
    ctype::{CType, Extent, Kind},
    json::Spelling,
};

pub const VARIABLE_LENGTH: &str = "this variable-length array";
const QUALIFIERS: [&str; 7] = ["const", "volatile", "restrict", "__restrict", "_Nonnull", "_Nullable", "static"];
const ARITHMETIC: [&str; 10] =
    ["signed", "unsigned", "char", "short", "int", "long", "__int128", "float", "double", "_Complex"];

impl Resolver<'_> {
    pub(super) fn ctype(&mut self, spelling: &Spelling) -> CType {
        self.ctype_over(spelling, None)
    }

    /// `tag`, if given, is what the struct, union or enum among the specifiers stands for.
    pub(super) fn ctype_over(&mut self, spelling: &Spelling, tag: Option<CType>) -> CType {
        let (written, desugared) = (&*spelling.qual_type, &*spelling.desugared_qual_type);
        // A typedef's name may mean something else in this scope.
        if let Some(Declared::Type(named)) = self.declared.get(spelling.type_alias_decl_id) {
            let mut rest = written;
            let before = qualifiers(&mut rest);
            if word(&mut rest).is_some() && rest.is_empty() {
                return qualified(named.clone(), before);
            }
        }
        let text = if written.contains("typeof") && !desugared.is_empty() { desugared } else { written };
        self.parse(text, tag).or_else(|| self.parse(desugared, None)).unwrap_or(CType::UNKNOWN)
    }

    pub(super) fn parse(&mut self, mut text: &str, tag: Option<CType>) -> Option<CType> {
        let before = qualifiers(&mut text);
        let base = qualified(self.specifiers(&mut text, tag)?, before);
        let base = qualified(base, qualifiers(&mut text));
        self.declarator(text, base)
    }

    fn specifiers(&mut self, text: &mut &str, tag: Option<CType>) -> Option<CType> {
        let words: Vec<_> = std::iter::from_fn(|| word_among(text, &ARITHMETIC)).collect();
        if !words.is_empty() {
            return Some(self.arithmetic(&words));
        }
        match word(text)? {
            "void" => Some(CType::VOID),
            keyword @ ("struct" | "union" | "enum") => {
                let name = tag_name(text)?;
                tag.or_else(|| self.tagged(keyword, name))
            }
            "_Atomic" => {
                let plain = self.parse(bracketed(text, '(', ')')?, None)?;
                let extent = plain.extent.filter(|_| plain.is_scalar()).map(|it| Extent { align: it.size, ..it });
                Some(match plain.is_scalar() {
                    true => CType { is_atomic: true, extent, ..plain },
                    false => CType::new(Kind::Unmodelled("atomics that are not integers or pointers"), None),
                })
            }
            "typeof" | "__typeof__" => {
                let operand = bracketed(text, '(', ')')?;
                Some(self.parse(operand, None).unwrap_or(CType::UNKNOWN))
            }
            name => (self.types.find(name, |scope| &scope.typedefs))
                .or_else(|| matches!(name, "_Bool" | "bool").then_some(CType::new(Kind::Bool, Some(Extent::BYTE)))),
        }
    }

    fn arithmetic(&self, words: &[&str]) -> CType {
        let has = |word| words.contains(&word);
        let name = match words.iter().filter(|&&word| word == "long").count() {
            0 => ["char", "short", "__int128", "float", "double"].into_iter().find(|&it| has(it)).unwrap_or("int"),
            1 if has("double") => "long_double",
            1 => "long",
            _ => "long_long",
        };
        if has("float") || has("double") || has("_Complex") {
            let parts = if has("_Complex") { 2 } else { 1 };
            let extent = self.types.extent(name).map(|one| Extent { size: one.size * parts, ..one });
            let digits = match extent.filter(|_| parts == 1).map(|it| it.size) {
                Some(4) => f32::MANTISSA_DIGITS,
                Some(8) => f64::MANTISSA_DIGITS,
                _ => 0,
            };
            return CType::new(Kind::Float(digits as u8), extent);
        }
        self.types.integer(
            name,
            has("signed") || (!has("unsigned") && (name != "char" || self.types.target_has("char_signed"))),
        )
    }

    fn tagged(&mut self, keyword: &str, name: Tag) -> Option<CType> {
        match name {
            Tag::At(position) => {
                let is_here = |(column, _): &mut (u32, CType)| position.ends_with(&format!(":{column}"));
                if let Some((_, ty)) = self.types.latest_unnamed.take_if(is_here) {
                    self.types.unnamed.insert(position.into(), ty);
                }
                self.types.unnamed.get(position).cloned()
            }
            Tag::Named(name) => self.types.find(name, |scope| &scope.tags).or_else(|| {
                if keyword == "enum" {
                    return self.types.find(name, |scope| &scope.typedefs);
                }
                let incomplete = self.new_record(name, keyword == "union");
                self.types.scopes.first_mut()?.tags.insert(name.into(), incomplete.clone());
                Some(incomplete)
            }),
        }
    }

    fn declarator(&self, mut text: &str, mut ty: CType) -> Option<CType> {
        while let Some(rest) = text.trim_start().strip_prefix('*') {
            text = rest;
            ty = qualified(self.types.pointer(ty), qualifiers(&mut text));
        }
        let is_grouped = text.trim_start().strip_prefix('(').is_some_and(|rest| rest.starts_with(['*', '(', '[']));
        let group = if is_grouped { bracketed(&mut text, '(', ')') } else { None };
        let ty = self.suffixes(text, ty)?;
        match group {
            Some(group) => self.declarator(group, ty),
            None => Some(ty),
        }
    }

    fn suffixes(&self, mut text: &str, ty: CType) -> Option<CType> {
        if let Some(length) = bracketed(&mut text, '[', ']') {
            let element = self.suffixes(text, ty)?;
            return Some(match length.parse() {
                Ok(length) => self.tree.records.array(element, Some(length)),
                Err(_) if length.is_empty() => self.tree.records.array(element, None),
                Err(_) => CType::new(Kind::Unmodelled(VARIABLE_LENGTH), None),
            });
        }
        // Only attributes can follow a function's parameters.
        if bracketed(&mut text, '(', ')').is_some() {
            return Some(CType::new(Kind::Function(Arc::new(ty)), Some(Extent::BYTE)));
        }
        text.trim().is_empty().then_some(ty)
    }
}

enum Tag<'t> {
    Named(&'t str),
    /// `file:line:column`
    At(&'t str),
}

/// Reads `name`, or `(unnamed struct at file:line:column)`, after any enclosing `scope::`.
fn tag_name<'t>(text: &mut &'t str) -> Option<Tag<'t>> {
    loop {
        let tag = match word(text) {
            Some(name) => Tag::Named(name),
            None => Tag::At(unnamed_position(text)?),
        };
        match text.strip_prefix("::") {
            Some(rest) => *text = rest,
            None => return Some(tag),
        }
    }
}

/// The file's name may hold brackets, so the end is the one that follows a column.
fn unnamed_position<'t>(text: &mut &'t str) -> Option<&'t str> {
    let rest = text.trim_start().strip_prefix('(')?;
    let is_end = |inside: &str| {
        !inside.contains(" at ") || inside.rsplit(':').next().is_some_and(|it| it.parse::<u32>().is_ok())
    };
    let (end, _) = rest.match_indices(')').find(|(end, _)| is_end(&rest[..*end]))?;
    *text = &rest[end + 1..];
    Some(rest[..end].split_once(" at ").map_or("", |(_, position)| position))
}

pub fn word<'t>(text: &mut &'t str) -> Option<&'t str> {
    let rest = text.trim_start();
    let end = rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(rest.len());
    (end > 0).then(|| {
        *text = &rest[end..];
        &rest[..end]
    })
}

fn word_among<'t>(text: &mut &'t str, words: &[&str]) -> Option<&'t str> {
    let mut rest = *text;
    word(&mut rest).filter(|word| words.contains(word)).inspect(|_| *text = rest)
}

fn qualifiers<'t>(text: &mut &'t str) -> Vec<&'t str> {
    std::iter::from_fn(|| word_among(text, &QUALIFIERS)).collect()
}

fn qualified(mut ty: CType, qualifiers: Vec<&str>) -> CType {
    ty.is_const |= qualifiers.contains(&"const");
    ty.is_volatile |= qualifiers.contains(&"volatile");
    ty
}

/// What stands between a pair of brackets at the start.
pub fn bracketed<'t>(text: &mut &'t str, open: char, close: char) -> Option<&'t str> {
    let rest = text.trim_start().strip_prefix(open)?;
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    })?;
    *text = &rest[end + 1..];
    Some(&rest[..end])
}
