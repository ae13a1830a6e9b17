//! The ways to word one phrase, as a language's table writes them.
//!
//! `a|b` is a choice, of which the first that fits is taken. `[a]` is optional, `(a)` groups, and `{1}`
//! and `{2}` are holes for the grammar to fill. Letter case and spacing do not matter.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_while1},
    character::complete::{char, multispace0, none_of},
    combinator::{all_consuming, recognize},
    multi::{many1, separated_list1},
    sequence::delimited,
};
use serde::Deserialize;

use super::passage::{fold, is_word_char};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Pattern {
    /// An English word, a Chinese character or a mark of punctuation.
    Word(String),
    Hole(Hole),
    Sequence(Vec<Pattern>),
    Choice(Vec<Pattern>),
    Optional(Box<Pattern>),
}

#[derive(Clone, Copy, Debug)]
pub enum Hole {
    First,
    Second,
}

/// What a pattern meets as it is matched. Each method is given the text that is left.
pub trait Visitor<'a> {
    /// Reads what belongs in a hole, and gives the text after it.
    fn fill(&mut self, hole: Hole, text: &'a str) -> Option<&'a str>;

    fn passed_word(&mut self, _rest: &'a str) {}

    fn missed_word(&mut self, _word: &str, _text: &'a str) {}
}

struct NoHoles;

impl<'a> Visitor<'a> for NoHoles {
    fn fill(&mut self, _: Hole, _: &'a str) -> Option<&'a str> {
        None
    }
}

impl Pattern {
    /// The text after the pattern, if the text starts with it.
    pub fn visit<'a>(&self, text: &'a str, visitor: &mut dyn Visitor<'a>) -> Option<&'a str> {
        match self {
            Self::Word(word) => {
                let rest = strip_word(text, word);
                match rest {
                    Some(rest) => visitor.passed_word(rest),
                    None => visitor.missed_word(word, text),
                }
                rest
            }
            Self::Hole(hole) => visitor.fill(*hole, text),
            Self::Sequence(parts) => parts.iter().try_fold(text, |text, part| part.visit(text, visitor)),
            Self::Choice(choices) => choices.iter().find_map(|choice| choice.visit(text, visitor)),
            Self::Optional(part) => part.visit(text, visitor).or(Some(text)),
        }
    }

    /// The same, for a pattern with no holes.
    pub fn strip<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.visit(text, &mut NoHoles)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.strip(text).is_some_and(|rest| rest.trim().is_empty())
    }
}

pub fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let mut rest = text.trim_start().chars();
    let is_same = word.chars().all(|expected| rest.next().is_some_and(|c| fold(c).eq_ignore_ascii_case(&expected)));
    let rest = rest.as_str();
    (is_same && !(rest.starts_with(is_word_char) && word.ends_with(is_word_char))).then_some(rest)
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        all_consuming(choice).parse(&text).map(|(_, pattern)| pattern).map_err(|_| format!("bad pattern: {text}"))
    }
}

fn choice(text: &str) -> IResult<&str, Pattern, ()> {
    let part = alt((
        delimited(char('('), choice, char(')')),
        delimited(char('['), choice, char(']')).map(|part| Pattern::Optional(Box::new(part))),
        tag("{1}").map(|_| Pattern::Hole(Hole::First)),
        tag("{2}").map(|_| Pattern::Hole(Hole::Second)),
        alt((take_while1(is_word_char), recognize(none_of("()[]{}<>|")))).map(|word: &str| Pattern::Word(word.into())),
    ));
    let sequence =
        many1(delimited(multispace0, part, multispace0)).map(|parts| unless_single(parts, Pattern::Sequence));
    separated_list1(char('|'), sequence).map(|choices| unless_single(choices, Pattern::Choice)).parse(text)
}

fn unless_single(parts: Vec<Pattern>, group: fn(Vec<Pattern>) -> Pattern) -> Pattern {
    <[Pattern; 1]>::try_from(parts).map_or_else(group, |[single]| single)
}
