//! Names and expressions, and what can be said of a value.

use nom::{
    Parser,
    branch::alt,
    bytes::complete::{take_until1, take_while1},
    character::complete::{char, multispace0, satisfy},
    combinator::{not, opt, recognize, verify},
    multi::many_m_n,
    sequence::{delimited, preceded, terminated},
};

use super::{MAX_LIST, NO_MATCH, Parsed, Reader};
use crate::{
    requirements::{
        Formula, Term,
        passage::{fold, is_word_char},
        pattern::Pattern,
    },
    spec::BinaryOp::{self, *},
};

/// What is said of a value: each comparison holds, or if it is negated, not all do.
#[derive(Clone)]
pub struct Test {
    comparisons: Vec<(BinaryOp, Term)>,
    is_negated: bool,
}

impl Test {
    pub fn new(op: BinaryOp, operand: Term) -> Self {
        Self { comparisons: vec![(op, operand)], is_negated: false }
    }

    pub fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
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
        alt((self.part(Self::literal), self.part(Self::number), self.part(Self::subject))).parse(text)
    }

    /// A value that is not a mere number.
    pub(super) fn subject(&self, text: &'a str) -> Parsed<'a, Term> {
        alt((self.phrase(&self.words.values.value_of, Self::named), self.part(Self::named))).parse(text)
    }

    pub(super) fn function(&self, text: &'a str) -> Parsed<'a, Term> {
        let function = alt((self.phrase(&self.words.values.function, Self::named), self.part(Self::named)));
        function.map(|term| Term { text: term.text.trim_end_matches("()").into(), ..term }).parse(text)
    }

    /// One or more, with `joiner` between them.
    pub(super) fn list<T>(
        &self,
        element: fn(&Self, &'a str) -> Parsed<'a, T>,
        joiner: &'a Pattern,
    ) -> impl Parser<&'a str, Output = (T, Vec<T>), Error = ()> {
        (self.part(element), many_m_n(0, MAX_LIST, preceded(self.words(joiner), self.part(element))))
    }

    fn named(&self, text: &'a str) -> Parsed<'a, Term> {
        let is_name = |word: &str| {
            !word.starts_with(|c| fold(c).is_ascii_digit())
                && !self.words.reserved.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
        };
        let code = delimited(char('`'), take_until1("`"), char('`')).map(|code| (code, true));
        let name = verify(take_while1(is_word_char), is_name).map(|name| (name, false));
        let (rest, (found, quoted)) = preceded(multispace0, alt((code, name))).parse(text)?;
        self.reached(rest);
        Ok((rest, Term { quoted, ..self.bare(found, text) }))
    }

    fn number(&self, text: &'a str) -> Parsed<'a, Term> {
        // C would read `010` as eight.
        let is_number = |word: &str| match word.chars().map(fold).collect::<Vec<_>>()[..] {
            ['0', second, ..] => !second.is_ascii_digit(),
            [first, ..] => first.is_ascii_digit(),
            [] => false,
        };
        let digits = verify(take_while1(is_word_char), is_number);
        let number = recognize((opt(satisfy(|c| matches!(fold(c), '-' | '+'))), digits));
        let (rest, number) = preceded(multispace0, number).parse(text)?;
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
        let c: String = c.chars().map(fold).collect();
        let c = c.replace('≤', "<=").replace('≥', ">=").replace('≠', "!=");
        Term { text: c.trim().into(), line: self.sentence.line_of(text.trim_start()), quoted: false }
    }

    /// What follows *is* or *be*.
    pub(super) fn quality(&self, text: &'a str) -> Parsed<'a, Test> {
        let equal = self.part(Self::term).map(|term| Test::new(Eq, term));
        alt((self.part(Self::relation), self.part(Self::kind), equal)).parse(text)
    }

    /// *greater than `E`*, *exceeds `E`* and the like.
    pub(super) fn relation(&self, text: &'a str) -> Parsed<'a, Test> {
        let words = &self.words.values;
        let compare = |words, op| self.phrase(words, Self::term).map(move |term| Test::new(op, term));
        let between = |(low, high)| Test { comparisons: vec![(Ge, low), (Le, high)], is_negated: false };
        alt((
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
    fn kind(&self, text: &'a str) -> Parsed<'a, Test> {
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
        let read = |(words, op, c)| Some((self.value_word(words, text).ok()?.0, Test::new(op, self.bare(c, text))));
        kinds.into_iter().find_map(read).ok_or(NO_MATCH)
    }

    /// What follows *return*, as a formula about the result.
    pub(super) fn returned(&self, text: &'a str) -> Parsed<'a, Formula> {
        let words = &self.words.values;
        let test = alt((
            self.phrase(&words.value_in_relation, Self::relation),
            self.phrase(&words.value_of_kind, Self::kind),
            self.part(Self::quality),
        ));
        let such_that = self.phrase(&words.value_such_that, Self::named).map(Formula::Term);
        alt((such_that, test.map(Test::of_result))).parse(text)
    }
}
