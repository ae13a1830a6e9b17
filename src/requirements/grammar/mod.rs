//! The grammar of sentences. It says which phrases make up each form; a language's table says how
//! each phrase is worded, and in what order its parts come.

mod assumptions;
mod clauses;
mod conditions;
mod locks;
mod meaning;
mod nearest;
mod over_time;
mod responses;
mod rules;
mod terms;
mod values;

use std::cell::{Cell, RefCell};

use nom::{
    Parser,
    character::complete::{multispace0, satisfy},
    combinator::{eof, value},
    multi::many0_count,
};

use self::meaning::Statement;
pub use self::meaning::{Context, Move};
use super::{
    Form, Glossary, Lexicon, Term,
    language::{self, LANGUAGES, Language},
    passage::{Passage, fold, one_line},
    pattern::{Hole, Pattern, Visitor},
};
use crate::spec::Source;

/// No list in a sentence is longer, which keeps formulas shallow.
const MAX_LIST: usize = 64;

/// How much of a sentence is quoted, in characters.
const MAX_QUOTED: usize = 40;

type Parsed<'a, T> = nom::IResult<&'a str, T, ()>;

const NO_MATCH: nom::Err<()> = nom::Err::Error(());

type Part<'a, T> = fn(&Reader<'a>, &'a str) -> Parsed<'a, T>;

/// A sentence that fits no form.
pub struct Misfit {
    /// How many bytes no attempt could read.
    pub unread: usize,
    /// The words that could have come next, if they were asked for.
    pub expected: Vec<String>,
    is_assumption: bool,
}

/// Reads a requirement. `context` is what the sentences before it have said.
pub fn rule(sentence: &Passage, glossary: &Glossary, context: &mut Context) -> Result<Vec<Form>, Misfit> {
    let (last, progress) = (context.last_function().map(String::from), Progress::of(sentence));
    let reader = Reader {
        is_present: context.is_present,
        goes_on: context.is_about_a_call(),
        ..Reader::new(sentence, glossary, &progress)
    };
    let statements = reader.about_its_function(last.as_deref()).ok_or_else(|| progress.misfit(false))?;
    Ok(statements.into_iter().flat_map(|statement| context.interpret(statement)).collect())
}

pub fn assumption(sentence: &Passage) -> Result<Form, Misfit> {
    let (glossary, progress) = (Glossary::default(), Progress::of(sentence));
    let form = Reader::new(sentence, &glossary, &progress).in_any_language(|it| it.assumption().ok());
    form.ok_or_else(|| progress.misfit(true))
}

/// Whether the sentence reads, where a word is a name only if the C has it.
pub fn probe(
    sentence: &Passage,
    is_assumption: bool,
    glossary: &Glossary,
    lexicon: &dyn Lexicon,
) -> Result<(), Misfit> {
    let progress = Progress::of(sentence);
    let reader = Reader {
        lexicon: Some(lexicon),
        is_present: !sentence.demands(),
        ..Reader::new(sentence, glossary, &progress)
    };
    let reads = match is_assumption {
        true => reader.in_any_language(|it| it.assumption().ok()).is_some(),
        false => reader.about_its_function(None).is_some(),
    };
    if reads { Ok(()) } else { Err(progress.misfit(is_assumption)) }
}

/// The values in a table's cell, or `None` for *any*.
pub fn values(cell: &Passage, glossary: &Glossary) -> Result<Option<Vec<Term>>, Misfit> {
    let progress = Progress::of(cell);
    match language::is(&cell.text, |it| &it.layout.any_state) {
        true => Ok(None),
        false => Reader::new(cell, glossary, &progress)
            .in_any_language(|it| it.cell().ok())
            .map(Some)
            .ok_or_else(|| progress.misfit(false)),
    }
}

/// A condition in words as one C expression, if it can be one.
pub fn in_c(condition: &Passage) -> Option<String> {
    let (glossary, progress) = (Glossary::default(), Progress::of(condition));
    Reader::new(condition, &glossary, &progress).in_any_language(|it| {
        let (rest, found) = it.condition(&condition.text).ok()?;
        it.end(rest).ok().and(found.formula.in_c())
    })
}

/// How far the attempts to read a sentence have got. nom forgets that of an abandoned branch.
struct Progress {
    unread: Cell<usize>,
    expected: RefCell<Vec<String>>,
    /// Some words mean one thing for one function, and another for the next.
    minds_function: Cell<bool>,
}

impl Progress {
    fn of(sentence: &Passage) -> Self {
        Self { unread: Cell::new(sentence.text.len()), expected: RefCell::default(), minds_function: Cell::new(false) }
    }

    fn misfit(&self, is_assumption: bool) -> Misfit {
        Misfit { unread: self.unread.get(), expected: self.expected.take(), is_assumption }
    }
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
        let nearest = nearest::form(sentence, self.is_assumption);
        Form::Unread(format!("reading stopped {place}; the nearest form is \"{nearest}\""))
    }
}

/// One attempt to read one sentence in one language.
#[derive(Clone, Copy)]
struct Reader<'a> {
    words: &'a Language,
    sentence: &'a Passage,
    glossary: &'a Glossary,
    subject: Subject<'a>,
    /// A response needs no *shall*.
    is_present: bool,
    /// The sentence before it in its item was about a call, so *it* is still that function.
    goes_on: bool,
    /// Set if the sentence is the meaning of a term.
    defined_at: Option<&'a Source>,
    lexicon: Option<&'a dyn Lexicon>,
    progress: &'a Progress,
}

/// The function that a sentence is about.
#[derive(Clone, Copy)]
enum Subject<'a> {
    /// With that of the sentence before.
    Sought(Option<&'a str>),
    Known(Option<&'a str>),
}

impl<'a> Reader<'a> {
    fn new(sentence: &'a Passage, glossary: &'a Glossary, progress: &'a Progress) -> Self {
        let (words, subject) = (&LANGUAGES[0], Subject::Sought(None));
        Self {
            words,
            sentence,
            glossary,
            subject,
            is_present: false,
            goes_on: false,
            defined_at: None,
            lexicon: None,
            progress,
        }
    }

    fn in_any_language<T>(self, read: impl Fn(&Reader<'a>) -> Option<T>) -> Option<T> {
        LANGUAGES.iter().find_map(|words| read(&Reader { words, ..self }))
    }

    /// A first reading finds the function, which may come after the words that depend on it.
    fn about_its_function(self, last: Option<&'a str>) -> Option<Vec<Statement>> {
        let first = Reader { subject: Subject::Sought(last), ..self }.in_any_language(|it| it.statements().ok())?;
        if !self.progress.minds_function.get() {
            return Some(first);
        }
        self.progress.unread.set(self.sentence.text.len());
        let function = first.first().and_then(|it| it.function(last));
        Reader { subject: Subject::Known(function), ..self }.in_any_language(|it| it.statements().ok())
    }

    fn reached(&self, rest: &str) {
        if self.defined_at.is_none() && rest.len() < self.progress.unread.get() {
            self.progress.unread.set(rest.len());
            self.progress.expected.borrow_mut().clear();
        }
    }

    /// A phrase with no holes.
    fn words(&self, pattern: &'a Pattern) -> impl Parser<&'a str, Output = (), Error = ()> {
        move |text| self.fill(pattern, text, |_, _| None).map(|rest| (rest, ())).ok_or(NO_MATCH)
    }

    /// A phrase with one hole.
    fn phrase<A>(&self, pattern: &'a Pattern, hole: Part<'a, A>) -> impl Parser<&'a str, Output = A, Error = ()> {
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
        first: Part<'a, A>,
        second: Part<'a, B>,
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
    fn part<A>(&self, part: Part<'a, A>) -> impl Parser<&'a str, Output = A, Error = ()> {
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

    fn missed_word(&mut self, word: &str, text: &'a str) {
        let Reader { lexicon, progress, .. } = self.reader;
        if lexicon.is_some() && text.len() == progress.unread.get() {
            progress.expected.borrow_mut().push(word.into());
        }
    }
}
