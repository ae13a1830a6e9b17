//! The smallest pieces of an expression. Each parser takes the white space after its piece.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, tag_no_case, take_while, take_while_m_n},
    character::complete::{anychar, char, digit1, hex_digit1, none_of, satisfy},
    combinator::{all_consuming, not, peek, recognize, success, value, verify},
    multi::{many_m_n, many0, many0_count, many1},
    sequence::{delimited, preceded, terminated},
};

use super::type_name::{C_WORDS, TypeName, Wrapper};
use crate::spec::Quantifier;

/// A failure here says nothing: the caller knows what it expected.
type Token<'a, T> = IResult<&'a str, T, ()>;

/// The most words in a type's name, and the most `*`s and bounds after it.
const MAX_TYPE_PARTS: usize = 32;

fn spaced<'a, T>(piece: impl Parser<&'a str, Output = T, Error = ()>) -> impl Parser<&'a str, Output = T, Error = ()> {
    terminated(piece, take_while(char::is_whitespace))
}

pub fn symbol<'a>(text: &'static str) -> impl Parser<&'a str, Output = &'a str, Error = ()> {
    spaced(tag(text))
}

fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn bare_name(input: &str) -> Token<'_, &str> {
    let identifier = || (satisfy(|c| continues_name(c) && !c.is_numeric()), take_while(continues_name));
    recognize((identifier(), many0_count((tag("::"), identifier())))).parse(input)
}

pub fn name(input: &str) -> Token<'_, &str> {
    spaced(bare_name).parse(input)
}

/// Whether a variable, constant, function, struct or field may have this name in a spec.
pub fn is_name(text: &str) -> bool {
    all_consuming(bare_name).parse(text).is_ok()
}

fn word<'a>(among: &'static [&'static str]) -> impl Parser<&'a str, Output = &'a str, Error = ()> {
    verify(name, |found: &str| among.contains(&found))
}

/// `forall i in`, `exists i in` or `sum(i in`, with the variable.
pub fn quantifier(input: &str) -> Token<'_, (Quantifier, &str)> {
    let opening = alt((
        value(Quantifier::Forall, word(&["forall"])),
        value(Quantifier::Exists, word(&["exists"])),
        value(Quantifier::Sum, (word(&["sum"]), symbol("("))),
    ));
    terminated((opening, name), word(&["in"])).parse(input)
}

/// An integer in any of C's bases. Its suffix says nothing, since its context gives it a type.
pub fn number(input: &str) -> Token<'_, u128> {
    let radix = alt((
        value(16, tag_no_case("0x")),
        value(2, tag_no_case("0b")),
        value(8, terminated(char('0'), peek(digit1))),
        success(10),
    ));
    let digits = (radix, hex_digit1).map_res(|(radix, digits)| u128::from_str_radix(digits, radix));
    let suffix = take_while_m_n(0, 3, |c| "uUlL".contains(c));
    let fraction = (char('.'), not(char('.')));
    spaced(terminated(digits, (suffix, not(satisfy(continues_name)), not(fraction)))).parse(input)
}

/// A character's code.
pub fn character(input: &str) -> Token<'_, u128> {
    let named = anychar.map_opt(|letter| "abtnvfr".find(letter).map(|position| 7 + position as u128));
    let escape = alt((
        preceded(char('x'), hex_digit1).map_res(|digits| u128::from_str_radix(digits, 16)),
        take_while_m_n(1, 3, |c: char| c.is_digit(8)).map_res(|digits| u128::from_str_radix(digits, 8)),
        named,
        satisfy(|c| "\\'\"?".contains(c)).map(u128::from),
    ));
    let content = alt((preceded(char('\\'), escape), none_of("\\'").map(u128::from)));
    spaced(delimited(char('\''), content, char('\''))).parse(input)
}

pub fn type_name(input: &str) -> Token<'_, TypeName> {
    let qualifiers = || many0_count(word(&["const", "volatile"]));
    let base = alt((
        (word(&["struct", "enum", "union"]), name).map(|(kind, tag)| format!("{kind} {tag}")),
        (word(&["opaque"]), number).map(|(kind, size)| format!("{kind} {size}")),
        many_m_n(1, MAX_TYPE_PARTS, word(&C_WORDS)).map(|words| words.join(" ")),
        name.map(String::from),
    ));
    let bound = delimited(symbol("["), number.map_res(u64::try_from), symbol("]")).map(Wrapper::Array);
    let wrappers = many0(alt((
        value(vec![Wrapper::Pointer], (symbol("*"), qualifiers())),
        many1(bound).map(|bounds| bounds.into_iter().rev().collect()),
    )));
    let wrappers = verify(wrappers.map(|runs| runs.concat()), |all: &[Wrapper]| all.len() <= MAX_TYPE_PARTS);
    (delimited(qualifiers(), base, qualifiers()), wrappers).map(|(base, all)| TypeName::new(base, all)).parse(input)
}
