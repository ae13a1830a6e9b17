//! The phrases that stand for expressions, from the glossaries of all the documents.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Event, Term, grammar, language,
    language::LANGUAGES,
    passage::{Passage, Token, tokens},
};
use crate::{
    error::Diagnostic,
    spec::{Happening, Source, text},
};

#[derive(Clone, Debug, Default)]
pub struct Glossary {
    /// By their first word, and the longest first.
    terms: HashMap<String, Vec<Definition>>,
    /// What it is for a call to succeed, and to fail.
    outcomes: Vec<Definition>,
    has_names: bool,
}

#[derive(Clone, Debug)]
pub struct Definition {
    words: Vec<String>,
    /// An expression in backticks, or else words that the grammar reads in the term's place.
    pub meaning: Passage,
    pub source: Source,
    /// The only functions whose rules it is for, if any.
    pub functions: Vec<String>,
    /// The term says the opposite of the meaning.
    pub is_negated: bool,
    /// The term has a verb in it, so it is a condition.
    pub is_statement: bool,
}

impl Glossary {
    /// Fails if the term already means something else.
    pub(super) fn define(
        &mut self,
        term: &str,
        meaning: &Passage,
        functions: &str,
        source: Source,
    ) -> Result<(), Diagnostic> {
        let words = tokens(term).map(|token| token.text.to_string()).collect_vec();
        let functions =
            tokens(functions).filter(|it| it.is_word() && !is_filler(it)).map(|it| it.text.into()).collect();
        let (meaning, opposites) = (in_backticks(meaning), opposites(&words));
        let definition =
            Definition { words, meaning, source, functions, is_negated: false, is_statement: !opposites.is_empty() };
        let is_failure = language::is(term, |it| &it.outcomes.failure);
        if is_failure || language::is(term, |it| &it.outcomes.success) {
            let definition = Definition { words: Vec::new(), is_negated: is_failure, ..definition };
            return add(&mut self.outcomes, definition, term);
        }
        let Some(first) = definition.words.first().filter(|_| !definition.meaning.is_empty()) else { return Ok(()) };
        self.has_names |= definition.words.len() == 1;
        add(self.terms.entry(key(first)).or_default(), definition.clone(), term)?;
        for words in opposites {
            let others = self.terms.entry(key(&words[0])).or_default();
            _ = add(others, Definition { words, is_negated: true, ..definition.clone() }, term);
        }
        Ok(())
    }

    /// Whether some term is one word, which may then stand in an expression.
    pub(super) fn has_names(&self) -> bool {
        self.has_names
    }

    /// The terms that the text starts with, the longest first, each with the text after it.
    pub(super) fn terms_at<'g, 't>(&'g self, text: &'t str) -> impl Iterator<Item = (&'g Definition, &'t str)> {
        let first = tokens(text).next().filter(|_| !self.terms.is_empty());
        let candidates = first.and_then(|first| self.terms.get(&key(first.text))).into_iter().flatten();
        candidates.filter_map(move |definition| Some((definition, definition.strip(text)?)))
    }

    /// The expression with each name that is a term replaced by its meaning.
    pub(super) fn expanded(&self, code: &str, applies: impl Fn(&Definition) -> bool) -> String {
        let (mut expanded, mut done) = (String::new(), 0);
        for token in tokens(code).filter(|_| !self.terms.is_empty()).filter(Token::is_word) {
            let (start, end) = (token.start, token.start + token.text.len());
            let before = code[..start].trim_end();
            let is_field = before.ends_with("->") || (before.ends_with('.') && !before.ends_with(".."));
            let mut definitions = self.terms.get(&key(token.text)).into_iter().flatten();
            let found = definitions.find(|it| it.words == [token.text] && applies(it)).and_then(Definition::code);
            if let Some(meaning) = found.filter(|_| !is_field) {
                let is_tight = meaning.replace("->", ".").chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
                expanded += &code[done..start];
                expanded += &if is_tight { meaning.to_string() } else { format!("({meaning})") };
                done = end;
            }
        }
        expanded + &code[done..]
    }

    /// The sentence with each term replaced by its meaning.
    pub(super) fn spelt_out(&self, sentence: &Passage) -> Passage {
        let applies = |it: &Definition| it.functions.is_empty() || it.is_for_any_in(&sentence.text);
        let (mut text, mut rest) = (String::new(), sentence.text.as_str());
        while let Some(token) = tokens(rest).next() {
            let start = rest.len() - rest.trim_start().len();
            let found = self.terms_at(rest).filter(|(it, _)| applies(it)).find_map(|(it, after)| {
                let negated = || it.code().map(|code| format!("`!({code})`"));
                Some((if it.is_negated { negated()? } else { it.meaning.text.clone() }, after))
            });
            let code = rest[start..].strip_prefix('`').and_then(|inner| inner.split_once('`'));
            let code = code.map(|(code, after)| (format!("`{}`", self.expanded(code, applies)), after));
            let end = token.start + token.text.len();
            let (piece, after) = found.or(code).unwrap_or((rest[start..end].into(), &rest[end..]));
            text.extend([&rest[..start], &piece]);
            rest = after;
        }
        Passage { line: sentence.line, text: text + rest }
    }

    /// What it is for the function to succeed, or to fail if the definition is negated. A row that lists no function is
    /// not for an outside one.
    pub(super) fn outcome(&self, function: &str, is_outside: bool, is_failure: bool) -> Option<&Definition> {
        let applies = |it: &&Definition| it.is_for(function) || (it.functions.is_empty() && !is_outside);
        self.outcomes.iter().filter(applies).min_by_key(|it| (it.functions.is_empty(), it.is_negated != is_failure))
    }

    /// That a call of this outside function fails.
    pub(super) fn failure_of(&self, callee: Term) -> Event {
        let condition = self.outcome(&callee.text, true, true).map(|it| {
            // Words that are no condition stay, so that the rules which need them are unread.
            let code = grammar::in_c(&it.meaning).unwrap_or_else(|| it.meaning.text.clone());
            let text = if it.is_negated { code } else { format!("!({code})") };
            Term { defined_at: Some(it.source.clone()), ..Term::code(text, 0) }
        });
        Event::new(Happening::Fails, [callee].into_iter().chain(condition))
    }

    /// That any outside call fails.
    pub fn any_error(&self) -> Event {
        let listed = self.outcomes.iter().flat_map(|it| &it.functions).unique();
        Event::new(Happening::Error, listed.flat_map(|name| self.failure_of(Term::code(name, 0)).operands))
    }
}

fn add(definitions: &mut Vec<Definition>, new: Definition, term: &str) -> Result<(), Diagnostic> {
    let is_rival = |old: &&Definition| {
        let is_shared = new.functions == old.functions || new.functions.iter().any(|it| old.is_for(it));
        old.words == new.words && old.is_negated == new.is_negated && is_shared
    };
    if let Some(old) = definitions.iter().filter(is_rival).find(|old| old.meaning.text != new.meaning.text) {
        let cause = format!("\"{term}\" already means {} at {}", old.meaning.text, old.source);
        return Err(Diagnostic::at(&new.source, cause).help("keep one row, or list different functions in each"));
    }
    let rank = |it: &Definition| (Reverse(it.words.len()), it.functions.is_empty(), it.is_negated);
    definitions.insert(definitions.partition_point(|it| rank(it) <= rank(&new)), new);
    Ok(())
}

impl Definition {
    pub fn is_for(&self, function: &str) -> bool {
        self.functions.iter().any(|it| it == function)
    }

    pub fn is_for_any_in(&self, text: &str) -> bool {
        tokens(text).any(|token| self.is_for(token.text))
    }

    fn code(&self) -> Option<&str> {
        self.meaning.text.strip_prefix('`')?.strip_suffix('`').filter(|code| !code.contains('`'))
    }

    /// Letter case matters only in backticks, and a term cannot end inside them.
    fn strip<'t>(&self, text: &'t str) -> Option<&'t str> {
        let (mut found, mut last) = (tokens(text), None);
        for word in &self.words {
            last =
                Some(found.next().filter(|it| if it.is_code { it.text == word } else { key(it.text) == key(word) })?);
        }
        let rest = last.map(|last| (last.is_code, &text[last.start + last.text.len()..]))?;
        if rest.0 { rest.1.trim_start().strip_prefix('`') } else { Some(rest.1) }
    }
}

fn key(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    word.chars().map(|c| super::passage::fold(c).to_ascii_lowercase()).collect()
}

fn is_filler(token: &Token) -> bool {
    !token.is_code && language::is(token.text, |it| &it.layout.every_function)
}

/// A meaning needs no backticks if it is an expression.
fn in_backticks(meaning: &Passage) -> Passage {
    let text = meaning.text.trim_end_matches(['.', '。']);
    let is_bare_code = !text.contains('`') && text::parse(text).is_ok();
    Passage::new(meaning.line, &if is_bare_code { format!("`{text}`") } else { text.into() })
}

/// The ways to say the opposite of a term that has one verb, and nothing else that a negation could apply to.
fn opposites(words: &[String]) -> Vec<Vec<String>> {
    let keys = words.iter().map(|word| key(word)).collect_vec();
    let of_language = |language: &'static language::Language| {
        let verbs = keys.iter().enumerate().filter_map(|(at, word)| Some((at, language.negations.get(word)?)));
        let is_simple = !keys.iter().any(|word| language.unnegatable.contains(word));
        let (at, negations) = verbs.exactly_one().ok().filter(|_| is_simple)?;
        let negated = move |negation: &String| {
            let negation = tokens(negation).map(|token| token.text.to_string());
            words[..at].iter().cloned().chain(negation).chain(words[at + 1..].iter().cloned()).collect()
        };
        Some(negations.iter().map(negated))
    };
    LANGUAGES.iter().filter_map(of_language).flatten().collect()
}
