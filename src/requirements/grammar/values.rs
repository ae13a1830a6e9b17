//! Names and expressions, and what can be said of a value.

use std::borrow::Cow;

use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag, take_until1, take_while1},
    character::complete::{char, digit1, multispace0, satisfy},
    combinator::{not, opt, recognize, verify},
    multi::{many_m_n, many0_count, separated_list1},
    sequence::{delimited, preceded, terminated},
};

use super::{MAX_LIST, NO_MATCH, Parsed, Part, Reader};
use crate::{
    requirements::{
        Formula, Term,
        passage::{fold, is_word_char},
        pattern::Pattern,
    },
    spec::{
        BinaryOp::{self, *},
        Happening,
    },
};

/// What is said of a value: each comparison holds, or if it is negated, not all do.
#[derive(Clone)]
pub struct Test {
    comparisons: Vec<(BinaryOp, Term)>,
    is_negated: bool,
    /// It is one word, such as *negative*.
    is_kind: bool,
    /// Its verb is that of several subjects.
    is_plural: bool,
}

impl Test {
    pub fn new(op: BinaryOp, operand: Term) -> Self {
        Self { comparisons: vec![(op, operand)], is_negated: false, is_kind: false, is_plural: false }
    }

    pub fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }

    pub fn of_several(self, is_plural: bool) -> Self {
        Self { is_plural, ..self }
    }

    pub fn is_plural(&self) -> bool {
        self.is_plural
    }

    pub fn is_negated(&self) -> bool {
        self.is_negated
    }

    /// Whether a value after "or" is another that the subject may have.
    pub fn is_one_of_a_choice(&self) -> bool {
        self.is_equality() || (self.is_kind && !self.is_negated)
    }

    pub fn has_only_literals(&self) -> bool {
        self.comparisons.iter().all(|(_, it)| it.is_literal())
    }

    /// It says only that the value is not zero, as *true* does.
    pub fn is_truth(&self) -> bool {
        !self.is_negated && matches!(&self.comparisons[..], [(Ne, it)] if it.text == "0")
    }

    pub fn is_equality(&self) -> bool {
        !self.is_negated && matches!(self.comparisons[..], [(Eq, _)])
    }

    pub fn of(self, subject: &Formula) -> Formula {
        self.with(subject, Formula::Term)
    }

    /// Of what a call returns, compared with the state before the call.
    pub fn of_result(self) -> Formula {
        self.with(&Formula::Result, |operand| Formula::Term(operand).before())
    }

    fn with(self, subject: &Formula, operand: fn(Term) -> Formula) -> Formula {
        let compare = |(op, term): (BinaryOp, _)| {
            let op = if self.is_negated { op.opposite() } else { op };
            Formula::binary(op, subject.clone(), operand(term))
        };
        let joiner = if self.is_negated { Or } else { And };
        let joined = self.comparisons.into_iter().map(compare).reduce(|a, b| Formula::binary(joiner, a, b));
        joined.unwrap_or_else(|| subject.clone())
    }
}

impl<'a> Reader<'a> {
    /// Any value.
    pub(super) fn term(&self, text: &'a str) -> Parsed<'a, Term> {
        alt((|text| self.defined(text, Self::term), self.part(Self::constant), self.part(Self::subject))).parse(text)
    }

    pub(super) fn constant(&self, text: &'a str) -> Parsed<'a, Term> {
        alt((self.part(Self::literal), self.part(Self::number))).parse(text)
    }

    /// All of a table's cell.
    pub(super) fn cell(&self) -> Result<Vec<Term>, nom::Err<()>> {
        let words = &self.words.values;
        let joiner = alt((self.words(&words.or), self.words(&words.and), preceded(multispace0, char('/')).map(drop)));
        Ok(terminated(separated_list1(joiner, self.part(Self::term)), self.part(Self::end))
            .parse(&self.sentence.text)?
            .1)
    }

    /// A value that is not a mere number.
    pub(super) fn subject(&self, text: &'a str) -> Parsed<'a, Term> {
        let words = &self.words.values;
        let plain: Part<Term> = |reader, text| {
            let described = reader.phrase(&reader.words.values.described, Self::named);
            alt((|text| reader.defined(text, Self::term), described, reader.part(Self::named))).parse(text)
        };
        alt((
            |text| self.defined(text, Self::term),
            self.words(&words.result).map(|()| self.bare("result", text)),
            self.phrase(&words.value_of, plain),
            self.part(plain),
        ))
        .parse(text)
    }

    pub(super) fn function(&self, text: &'a str) -> Parsed<'a, Term> {
        let function = alt((self.phrase(&self.words.values.function, Self::named), self.part(Self::named)));
        function.map(|term| Term { text: term.text.trim_end_matches("()").into(), ..term }).parse(text)
    }

    /// One or more, with `joiner` between them.
    pub(super) fn list<T>(
        &self,
        element: Part<'a, T>,
        joiner: &'a Pattern,
    ) -> impl Parser<&'a str, Output = (T, Vec<T>), Error = ()> {
        (self.part(element), many_m_n(0, MAX_LIST, preceded(self.words(joiner), self.part(element))))
    }

    fn named(&self, text: &'a str) -> Parsed<'a, Term> {
        if let Ok(found) = self.defined(text, Self::term) {
            return Ok(found);
        }
        let is_name = |word: &str| {
            !word.starts_with(|c| fold(c).is_ascii_digit())
                && self.lexicon.is_none_or(|it| it.is_name(word))
                && !self.words.reserved.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
        };
        let code = delimited(char('`'), take_until1("`"), char('`')).map(|code| (code, true));
        let fields = many0_count((tag("->"), take_while1(is_word_char)));
        let name = recognize((verify(take_while1(is_word_char), is_name), fields)).map(|name| (name, false));
        let (rest, (found, quoted)) = preceded(multispace0, alt((code, name))).parse(text)?;
        self.reached(rest);
        let term = self.bare(found, text);
        let expanded = self.glossary.has_names().then(|| self.glossary.expanded(&term.text, |it| self.applies(it)));
        Ok((rest, Term { quoted, text: expanded.unwrap_or(term.text), ..term }))
    }

    fn number(&self, text: &'a str) -> Parsed<'a, Term> {
        // C would read `010` as eight.
        let is_number = |word: &str| match word.chars().map(fold).collect::<Vec<_>>()[..] {
            ['0', second, ..] => !second.is_ascii_digit(),
            [first, ..] => first.is_ascii_digit(),
            [] => false,
        };
        let digits = verify(take_while1(is_word_char), is_number);
        let number = recognize((opt(satisfy(|c| matches!(fold(c), '-' | '+'))), digits, opt((char('.'), digit1))));
        // In a list, "1,500" would be two numbers.
        let thousands = (char(','), verify(digit1, |digits: &str| digits.len() == 3));
        let (rest, number) = delimited(multispace0, number, not(thousands)).parse(text)?;
        self.reached(rest);
        Ok((rest, self.bare(number, text)))
    }

    fn literal(&self, text: &'a str) -> Parsed<'a, Term> {
        let mut literals = self.words.values.literals.iter();
        let found = literals.find_map(|(c, words)| Some((self.value_word(words, text).ok()?.0, self.bare(c, text))));
        found.ok_or(NO_MATCH)
    }

    /// A word such as *zero*. In capitals, among words that are not, it is a name from the C instead.
    fn value_word(&self, words: &'a Pattern, text: &'a str) -> Parsed<'a, ()> {
        let before = &self.sentence.text[..self.sentence.text.len() - text.len()];
        let is_name = |word: &str| {
            word != "NULL" && word.chars().all(|c| c.is_ascii_uppercase()) && !before.ends_with(char::is_uppercase)
        };
        let name = terminated(verify(take_while1(is_word_char), is_name), not(char('-')));
        preceded(not((multispace0, name)), self.words(words)).parse(text)
    }

    /// The term that stands for `c`, and was found at the start of `text`.
    pub(super) fn bare(&self, c: &str, text: &str) -> Term {
        let c = if c.is_ascii() { Cow::Borrowed(c) } else { Cow::Owned(in_ascii(c)) };
        let line = self.sentence.line_of(text.trim_start());
        Term { text: c.trim().into(), line, quoted: false, defined_at: self.defined_at.cloned() }
    }

    /// What follows *is* or *be*.
    pub(super) fn quality(&self, text: &'a str) -> Parsed<'a, Test> {
        let equal = self.part(Self::term).map(|term| Test::new(Eq, term));
        alt((
            |text| self.defined(text, Self::quality),
            self.part(Self::relation),
            self.part(Self::kind),
            self.phrase(&self.words.values.value_of_kind, Self::kind),
            equal,
        ))
        .parse(text)
    }

    /// *greater than `E`*, *exceeds `E`* and the like.
    pub(super) fn relation(&self, text: &'a str) -> Parsed<'a, Test> {
        let words = &self.words.values;
        let compare = |words, op| self.phrase(words, Self::term).map(move |term| Test::new(op, term));
        let between =
            |(low, high)| Test { comparisons: vec![(Ge, low), (Le, high)], ..Test::new(Eq, self.bare("", text)) };
        let symbol = |text: &'a str| {
            let op = [Ge, Le, Eq, Ne, Gt, Lt].into_iter().find(|op| text.trim_start().starts_with(op.symbol()));
            let op = op.ok_or(NO_MATCH)?;
            self.constant(&text.trim_start()[op.symbol().len()..]).map(|(rest, term)| (rest, Test::new(op, term)))
        };
        alt((
            symbol,
            compare(&words.at_least, Ge),
            compare(&words.at_most, Le),
            compare(&words.greater, Gt),
            compare(&words.less, Lt),
            compare(&words.equal, Eq),
            compare(&words.unequal, Ne),
            self.pair(&words.between, Self::term, Self::term).map(between),
        ))
        .parse(text)
    }

    /// *negative*, *non-zero* and the like.
    pub(super) fn kind(&self, text: &'a str) -> Parsed<'a, Test> {
        let words = &self.words.values;
        let kinds = [
            (&words.zero, Eq, "0"),
            (&words.non_zero, Ne, "0"),
            (&words.null, Eq, "NULL"),
            (&words.non_null, Ne, "NULL"),
            (&words.positive, Gt, "0"),
            (&words.negative, Lt, "0"),
            (&words.non_negative, Ge, "0"),
        ];
        let read = |(words, op, c)| {
            Some((self.value_word(words, text).ok()?.0, Test { is_kind: true, ..Test::new(op, self.bare(c, text)) }))
        };
        kinds.into_iter().find_map(read).ok_or(NO_MATCH)
    }

    /// What follows *return*, as a formula about the result.
    pub(super) fn returned(&self, text: &'a str) -> Parsed<'a, Formula> {
        let words = &self.words.values;
        // As in "a NULL LIST_HANDLE".
        let type_name =
            verify(take_while1(is_word_char), |word: &str| word.ends_with("_HANDLE") || word.ends_with("_t"));
        let test = alt((
            self.phrase(&words.value_in_relation, Self::relation),
            terminated(self.phrase(&words.value_of_kind, Self::kind), opt((multispace0, type_name))),
            self.part(Self::quality),
        ));
        let such_that = self.phrase(&words.value_such_that, Self::named).map(Formula::Term);
        // A term may stand for what is returned, or for what is true of that.
        let is_about_result = |term: &Term| self.defined_at.is_some() && term.names_result();
        let value = alt((
            |text| self.defined(text, Self::returned),
            verify(self.part(Self::named), is_about_result).map(Formula::Term),
            self.words(&words.new_object).map(|()| Formula::happens(Happening::ReturnsNew, [])),
            such_that,
            test.map(Test::of_result),
        ));
        terminated(value, opt(self.words(&words.purpose))).parse(text)
    }
}

fn in_ascii(code: &str) -> String {
    code.chars().map(fold).collect::<String>().replace('≤', "<=").replace('≥', ">=").replace('≠', "!=")
}
