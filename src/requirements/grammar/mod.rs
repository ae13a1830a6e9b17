//! The grammar of sentences. It says which phrases make up each form; a language's table says how
//! each phrase is worded, and in what order its parts come.

mod assumptions;
mod conditions;
mod meaning;
mod responses;
mod rules;
mod values;

use std::cell::Cell;

use nom::{
    Parser,
    character::complete::{multispace0, satisfy},
    combinator::{eof, value},
    multi::many0_count,
};

pub use meaning::Context;

use super::{
    Form,
    language::{Examples, LANGUAGES, Language},
    passage::{Passage, fold, one_line},
    pattern::{Hole, Pattern, Visitor},
};

/// No list in a sentence is longer, which keeps formulas shallow.
const MAX_LIST: usize = 64;

/// How much of a sentence is quoted, in characters.
const MAX_QUOTED: usize = 40;

/// How much of a sentence is compared with the forms, in characters.
const MAX_COMPARED: usize = 200;

type Parsed<'a, T> = nom::IResult<&'a str, T, ()>;

const NO_MATCH: nom::Err<()> = nom::Err::Error(());

/// A sentence that fits no form.
pub struct Misfit {
    /// How many bytes no attempt could read.
    unread: usize,
    examples: fn(&Examples) -> &[String],
}

/// Reads a requirement. `context` is what the sentences before it, in the same item, have said.
pub fn rule(sentence: &Passage, context: &mut Context) -> Result<Vec<Form>, Misfit> {
    let statements = in_any_language(sentence, |examples| &examples.rules, |reader| reader.statements().ok())?;
    Ok(statements.into_iter().flat_map(|statement| context.interpret(statement)).collect())
}

pub fn assumption(sentence: &Passage) -> Result<Form, Misfit> {
    in_any_language(sentence, |examples| &examples.assumptions, |reader| reader.assumption().ok())
}

fn in_any_language<T>(
    sentence: &Passage,
    examples: fn(&Examples) -> &[String],
    read: impl Fn(&Reader) -> Option<T>,
) -> Result<T, Misfit> {
    let unread = Cell::new(sentence.text.len());
    let found = LANGUAGES.iter().find_map(|words| read(&Reader { words, sentence, unread: &unread }));
    found.ok_or(Misfit { unread: unread.get(), examples })
}

impl Misfit {
    /// Says where reading stopped, and which form is nearest.
    pub fn explain(&self, sentence: &Passage) -> Form {
        let rest = one_line(&sentence.text[sentence.text.len() - self.unread..]);
        let place = match rest.char_indices().nth(MAX_QUOTED) {
            _ if !rest.contains(|c| fold(c) != '.') => "at the end of the sentence".into(),
            Some((end, _)) => format!("at \"{}...\"", rest[..end].trim_end()),
            None => format!("at \"{rest}\""),
        };
        let shape = |passage: &Passage| -> String {
            passage.map_code(|_| "`").to_lowercase().chars().take(MAX_COMPARED).collect()
        };
        let own = shape(sentence);
        let examples = LANGUAGES.iter().flat_map(|language| (self.examples)(&language.examples));
        // How a sentence starts says most about the form that was meant.
        let likeness = |example: &&String| {
            let other = shape(&Passage::new(0, example));
            let shared = own.split(' ').zip(other.split(' ')).take_while(|(a, b)| a == b).count();
            (shared, (strsim::sorensen_dice(&own, &other) * 1000.0) as u32)
        };
        let nearest = examples.rev().max_by_key(likeness).map_or("", String::as_str);
        Form::Unread(format!("reading stopped {place}; the nearest form is \"{nearest}\""))
    }
}

/// One attempt to read one sentence in one language.
struct Reader<'a> {
    words: &'a Language,
    sentence: &'a Passage,
    /// The least that any attempt has left unread. nom forgets how far an abandoned branch got.
    unread: &'a Cell<usize>,
}

impl<'a> Reader<'a> {
    fn reached(&self, rest: &str) {
        self.unread.set(self.unread.get().min(rest.len()));
    }

    /// A phrase with no holes.
    fn words(&self, pattern: &'a Pattern) -> impl Parser<&'a str, Output = (), Error = ()> {
        move |text| self.fill(pattern, text, |_, _| None).map(|rest| (rest, ())).ok_or(NO_MATCH)
    }

    /// A phrase with one hole.
    fn phrase<A>(
        &self,
        pattern: &'a Pattern,
        hole: fn(&Self, &'a str) -> Parsed<'a, A>,
    ) -> impl Parser<&'a str, Output = A, Error = ()> {
        move |text| {
            let mut found = None;
            let rest = self.fill(pattern, text, |_, text| keep(hole(self, text), &mut found));
            rest.zip(found).ok_or(NO_MATCH)
        }
    }

    /// A phrase with two holes, whichever of them comes first in this language.
    fn pair<A, B>(
        &self,
        pattern: &'a Pattern,
        first: fn(&Self, &'a str) -> Parsed<'a, A>,
        second: fn(&Self, &'a str) -> Parsed<'a, B>,
    ) -> impl Parser<&'a str, Output = (A, B), Error = ()> {
        move |text| {
            let (mut a, mut b) = (None, None);
            let rest = self.fill(pattern, text, |hole, text| match hole {
                Hole::First => keep(first(self, text), &mut a),
                Hole::Second => keep(second(self, text), &mut b),
            });
            rest.zip(a.zip(b)).ok_or(NO_MATCH)
        }
    }

    /// A part of the grammar, as a parser.
    fn part<A>(&self, part: fn(&Self, &'a str) -> Parsed<'a, A>) -> impl Parser<&'a str, Output = A, Error = ()> {
        move |text| part(self, text)
    }

    fn fill(
        &self,
        pattern: &Pattern,
        text: &'a str,
        fill: impl FnMut(Hole, &'a str) -> Option<&'a str>,
    ) -> Option<&'a str> {
        pattern.visit(text, &mut Filler { reader: self, fill })
    }

    fn end(&self, text: &'a str) -> Parsed<'a, ()> {
        let stop = many0_count(satisfy(|c| matches!(fold(c), '.' | ';' | '!')));
        value((), (multispace0, stop, multispace0, eof)).parse(text)
    }
}

fn keep<'a, T>(parsed: Parsed<'a, T>, found: &mut Option<T>) -> Option<&'a str> {
    let (rest, value) = parsed.ok()?;
    *found = Some(value);
    Some(rest)
}

struct Filler<'r, 'a, F> {
    reader: &'r Reader<'a>,
    fill: F,
}

impl<'a, F: FnMut(Hole, &'a str) -> Option<&'a str>> Visitor<'a> for Filler<'_, 'a, F> {
    fn fill(&mut self, hole: Hole, text: &'a str) -> Option<&'a str> {
        (self.fill)(hole, text)
    }

    fn passed_word(&mut self, rest: &'a str) {
        self.reader.reached(rest);
    }
}
