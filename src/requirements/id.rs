//! The ID that a requirement starts with, in each of the styles that people write.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_while_m_n},
    character::complete::{multispace0, multispace1, satisfy, space0, space1},
    combinator::{eof, not, opt, peek, recognize, value, verify},
    multi::many0_count,
    sequence::{delimited, preceded, terminated},
};

use super::{
    language,
    passage::{EMPHASIS, Passage, fold, is_wide, is_word_char},
};

const MAX_LENGTH: usize = 120;

#[derive(Clone, Debug, PartialEq)]
pub struct Id {
    pub name: String,
    /// It is an ID whatever follows. Others, such as `4.2`, are IDs only before a *shall*.
    pub is_certain: bool,
}

impl Id {
    /// Whether it looks like `R1` or `REQ-4`, and not like `UART0` or `int32_push`.
    pub fn is_conventional(&self) -> bool {
        let prefix = self.name.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
        !prefix.is_empty()
            && self.name.ends_with(|c: char| c.is_ascii_digit())
            && !prefix.starts_with(char::is_lowercase)
            && (prefix.len() <= 2 || prefix.contains(['-', '_', '.']) || is_id_word(prefix))
    }
}

/// The ID that a passage starts with, if it has one, and the rest without its marks of emphasis.
pub fn split(passage: &Passage) -> (Option<Id>, Passage) {
    let found = leading(&passage.text).map(|(id, rest)| (id, unbracketed(passage.skip_to(rest).without_emphasis())));
    match found {
        Some((id, rest)) => (Some(id), rest),
        None => (None, passage.without_emphasis()),
    }
}

/// The ID that a table's cell consists of.
pub fn whole(cell: &Passage) -> Option<Id> {
    let (rest, name) = delimited(many0_count(alt((emphasis, mark("[(`")))), name, closers).parse(&cell.text).ok()?;
    rest.is_empty().then(|| identified(name, true))
}

/// Cuts a paragraph before each line or sentence that starts with an ID of its own.
pub fn separate(paragraph: &Passage) -> Vec<Passage> {
    let text = &paragraph.text;
    let lines = paragraph.prose_chars().filter(|(_, c)| *c == '\n').map(|(at, _)| (at, false));
    let starts = itertools::merge(lines, paragraph.sentence_ends().map(|at| (at, true)));
    let cuts = starts.filter(|(at, starts_sentence)| {
        // A wrapped line may start with a reference to another requirement.
        let starts_anew = |(id, rest): (Id, &str)| id.is_certain && !rest.starts_with(char::is_lowercase);
        leading(text[*at..].trim_start()).is_some_and(|found| *starts_sentence || starts_anew(found))
    });
    paragraph.split_at(cuts.map(|(at, _)| at))
}

fn leading(text: &str) -> Option<(Id, &str)> {
    let bracketed = delimited((many0_count(emphasis), mark("[")), name, mark("]"));
    let emphasised = delimited((emphasis, opt(emphasis)), name, (opt(mark(".:")), emphasis));
    let before_colon = delimited(opt(emphasis), name, (space0, mark(":"), not(mark(":/"))));
    let word = verify(take_while_m_n(1, MAX_LENGTH, char::is_alphabetic), is_id_word);
    let numbered = delimited(opt(emphasis), recognize((word, space1, name)), alt((mark(".:"), emphasis)));
    let marked = alt((bracketed, emphasised, before_colon, numbered)).map(|name| identified(name, true));

    let before_title = delimited(emphasis, name, space1);
    let punctuated = delimited(opt(mark("(")), name, alt((mark(".)、"), recognize((space1, dash)), eof)));
    let quoted = delimited(mark("`"), name, (mark("`"), mark(":")));
    let set_off = alt((before_title, punctuated, quoted)).map(|name| identified(name, true));

    let starts_sentence = satisfy(|c| c == '`' || c.is_uppercase() || is_wide(c));
    let unmarked = terminated(name, (multispace1, peek(starts_sentence))).map(|name| identified(name, false));

    let is_number = |id: &Id| id.name.chars().all(|c| c.is_ascii_digit() || c == '.');
    let id = alt((
        marked,
        verify(set_off, |id| id.is_conventional() || is_number(id)),
        verify(unmarked, |id| id.is_conventional() || (is_number(id) && id.name.contains('.'))),
    ));
    terminated(id, closers).parse(text).ok().map(|(rest, id)| (id, rest))
}

fn is_id_word(word: &str) -> bool {
    language::is(word, |it| &it.layout.id_word)
}

fn identified(name: &str, is_marked: bool) -> Id {
    let name: String = name.chars().map(fold).collect();
    Id { is_certain: is_marked && name.starts_with(char::is_alphabetic), name }
}

/// A word with a digit in it, perhaps after a few Chinese characters, and without its final stop.
fn name(text: &str) -> IResult<&str, &str, ()> {
    let is_part = |c| is_word_char(c) || matches!(fold(c), '-' | '.' | '/' | '#');
    let prefix = take_while_m_n(0, 4, |c| is_wide(c) && !is_word_char(c) && c.is_alphabetic());
    let word = verify(take_while_m_n(1, MAX_LENGTH, is_part), |word: &str| word.contains(|c| fold(c).is_ascii_digit()));
    let (_, found) = recognize((prefix, word)).parse(text)?;
    let found = found.trim_end_matches(|c| !is_word_char(c));
    Ok((&text[found.len()..], found))
}

/// What may stand between an ID and its text.
fn closers(text: &str) -> IResult<&str, (), ()> {
    let closing_backtick = terminated(mark("`"), eof);
    let closer = alt((emphasis, mark(".:])"), dash, closing_backtick));
    value((), (many0_count(preceded(space0, closer)), multispace0)).parse(text)
}

fn dash(text: &str) -> IResult<&str, &str, ()> {
    recognize((mark("-—"), multispace1)).parse(text)
}

fn emphasis(text: &str) -> IResult<&str, &str, ()> {
    tag(EMPHASIS)(text)
}

fn mark<'a>(marks: &'static str) -> impl Parser<&'a str, Output = &'a str, Error = ()> {
    recognize(satisfy(move |c| marks.contains(fold(c))))
}

/// The text of `ID: [ text ]`.
fn unbracketed(rest: Passage) -> Passage {
    let inside = rest.text.strip_prefix('[').and_then(|text| text.trim_end_matches(['.', ' ']).strip_suffix(']'));
    inside.map_or_else(|| rest.clone(), |inside| Passage::new(rest.line, inside))
}
