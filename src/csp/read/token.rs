//! The words and signs of CSP#.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_till, take_until, take_while, take_while1},
    character::complete::{char, digit1, satisfy},
    combinator::{recognize, value},
    multi::many0_count,
};

use crate::csp::syntax::{Aside, At, Line};

/// Each comes before any that it starts with.
const SIGNS: [&str; 47] = [
    "|||", "[*]", "<->", "||", "&&", "[]", "<>", "->", "|=", "==", "!=", "<=", ">=", "++", "--", "..", "/\\", "\\/",
    "(", ")", "[", "]", "{", "}", "<", ">", "=", "+", "-", "*", "/", "%", "!", "?", "&", "|", "^", ".", ",", ":", ";",
    "@", "\\", "#", "$", "~", "'",
];

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub text: &'t str,
    pub class: Class,
    pub at: At,
    pub follows_space: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Word,
    Number,
    /// Its text includes the quotes.
    Quoted,
    Sign,
    End,
}

/// Ends with a token of [`Class::End`]. A failure is a line and a cause.
pub fn tokens(text: &str, mut at: Line) -> Result<Vec<Token<'_>>, (At, String)> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        let (after_space, space) = blank(rest).unwrap_or((rest, ""));
        let (last_line, follows_space) = (Aside(at), !space.is_empty());
        at.line += (space.matches(['\r', '\n']).count() - space.matches("\r\n").count()) as u32;
        if after_space.is_empty() {
            tokens.push(Token { text: "", class: Class::End, at: last_line, follows_space });
            return Ok(tokens);
        }
        let found = token(after_space).ok().filter(|_| !after_space.starts_with("/*"));
        let (after, class) = found.ok_or_else(|| (Aside(at), complaint(after_space)))?;
        let text = &after_space[..after_space.len() - after.len()];
        tokens.push(Token { text, class, at: Aside(at), follows_space });
        rest = after;
    }
}

fn blank(text: &str) -> IResult<&str, &str> {
    let space = take_while1(|it: char| it.is_whitespace() || it == '\u{feff}');
    let line_comment = recognize((tag("//"), take_till(is_line_end)));
    let block_comment = recognize((tag("/*"), take_until("*/"), tag("*/")));
    recognize(many0_count(alt((space, line_comment, block_comment)))).parse(text)
}

fn token(text: &str) -> IResult<&str, Class> {
    let word = (satisfy(|it| it.is_ascii_alphabetic() || it == '_'), take_while(is_in_word));
    let quoted = (char('"'), take_till(|it| it == '"' || is_line_end(it)), char('"'));
    let sign = |text| {
        let sign = SIGNS.iter().find(|&&sign| str::starts_with(text, sign));
        tag(*sign.unwrap_or(&SIGNS[0])).parse(text)
    };
    alt((
        value(Class::Word, word),
        value(Class::Number, digit1),
        value(Class::Quoted, quoted),
        value(Class::Sign, sign),
    ))
    .parse(text)
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_line_end(character: char) -> bool {
    matches!(character, '\r' | '\n')
}

fn complaint(rest: &str) -> String {
    match rest.chars().next().unwrap_or_default() {
        '/' => "this comment is never closed".into(),
        '"' => "this quotation is not closed on its line".into(),
        quote @ ('“' | '”' | '„' | '‘' | '’') => {
            format!("`{quote}` is a typographic quote; type a plain `\"`")
        }
        dash @ ('–' | '—' | '−') => format!("`{dash}` is a typographic dash; type a plain `-`"),
        '\0' | char::REPLACEMENT_CHARACTER => "this is neither UTF-8, nor UTF-16 with a byte order mark".into(),
        other => {
            format!("`{}` (U+{:04X}) cannot be used in CSP#, outside a comment", other.escape_debug(), other as u32)
        }
    }
}
