//! Pieces of C text: expressions that know when they need brackets, and users' words made harmless.

use std::fmt;

use crate::spec::{BinaryOp, IntType};

/// An expression of C or of ACSL.
#[derive(Clone)]
pub struct Code {
    text: String,
    binding: Binding,
}

/// From loosest to tightest. Operators whose precedence people look up are all `Loose`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Loose,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Prefix,
    Atom,
}

impl Code {
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), binding: Binding::Atom }
    }

    pub fn number(value: i128, suffix: &str) -> Self {
        Self { text: format!("{value}{suffix}"), binding: if value < 0 { Binding::Prefix } else { Binding::Atom } }
    }

    pub fn prefix(self, operator: &str) -> Self {
        Self { text: format!("{operator}{}", self.at_least(Binding::Atom)), binding: Binding::Prefix }
    }

    pub fn cast(self, ty: &str) -> Self {
        Self { text: format!("({ty}){}", self.at_least(Binding::Prefix)), binding: Binding::Prefix }
    }

    pub fn binary(self, op: BinaryOp, right: Self) -> Self {
        use Binding::*;
        let (binding, on_left, on_right) = match op {
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem => (Product, Product, Prefix),
            BinaryOp::Add | BinaryOp::Sub => (Sum, Sum, Product),
            BinaryOp::And => (And, And, And),
            BinaryOp::Or => (Or, Or, Or),
            BinaryOp::Implies => (Loose, And, And),
            _ if op.is_comparison() => (Comparison, Sum, Sum),
            _ => (Loose, Prefix, Prefix),
        };
        Self { text: format!("{} {} {}", self.at_least(on_left), op.symbol(), right.at_least(on_right)), binding }
    }

    pub fn select(self, then: Self, otherwise: Self) -> Self {
        let [condition, then, otherwise] = [self, then, otherwise].map(|part| part.at_least(Binding::Comparison));
        Self { text: format!("{condition} ? {then} : {otherwise}"), binding: Binding::Loose }
    }

    /// Followed by the name that a number was written as. The number is what counts: the C may have changed.
    pub fn named(self, name: Option<&str>) -> Self {
        Self { text: name.map_or(self.text.clone(), |name| format!("{} /* {} */", self.text, comment(name))), ..self }
    }

    /// Fit to stand beside `&&`, `||` or `==>`.
    pub fn operand(self) -> String {
        self.at_least(Binding::And)
    }

    /// Fit to be followed by `[` or `.`.
    pub fn bracketed(self) -> String {
        self.at_least(Binding::Atom)
    }

    fn at_least(self, binding: Binding) -> String {
        if self.binding >= binding { self.text } else { format!("({})", self.text) }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The standard C type, if there is one.
pub fn integer_type(int: IntType) -> Option<&'static str> {
    let (signed, unsigned) = match int.bits {
        8 => ("signed char", "unsigned char"),
        16 => ("short", "unsigned short"),
        32 => ("int", "unsigned"),
        64 => ("long long", "unsigned long long"),
        _ => return None,
    };
    Some(if int.signed { signed } else { unsigned })
}

pub fn identifier(name: &str) -> String {
    name.replace("::", "_").replace(|letter: char| !letter.is_alphanumeric() && letter != '$', "_")
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && identifier(name) == name
}

/// One line that can neither end the comment that it is in, nor start another.
pub fn comment(words: &str) -> String {
    let line = words.split(|letter: char| letter.is_whitespace() || letter.is_control());
    line.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").replace("*/", "* /").replace("/*", "/ *")
}

/// Words for the inside of a string literal, which a tool then prints on one line.
pub fn literal(words: &str) -> String {
    comment(words).replace(['"', '\\', '?'], "'")
}

/// As a shell would read it, and safe inside a comment.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_./=,@:".contains(letter)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''").replace("*/", "*''/").replace("/*", "/''*"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_cannot_leave_a_comment_or_a_literal() {
        assert_eq!(comment("a */ b\n/*/ c"), "a * / b / * / c");
        assert_eq!(literal("say \"hi\"\\\n"), "say 'hi''");
        assert_eq!(shell_word("it's */"), r"'it'\''s *''/'");
    }
}
