//! The terms of the glossary, and *succeeds* and *fails*, whose meaning depends on the function.

use nom::{Parser, sequence::terminated};

use super::{NO_MATCH, Parsed, Part, Reader, Subject};
use crate::requirements::{Formula, Term, glossary::Definition};

impl<'a> Reader<'a> {
    /// The longest term whose meaning is such a part.
    pub(super) fn defined<T>(&self, text: &'a str, part: Part<'a, T>) -> Parsed<'a, T> {
        let (rest, (meaning, definition)) = self.defined_either_way(text, part)?;
        if definition.is_negated { Err(NO_MATCH) } else { Ok((rest, meaning)) }
    }

    pub(super) fn defined_either_way<T>(&self, text: &'a str, part: Part<'a, T>) -> Parsed<'a, (T, &'a Definition)> {
        let mut terms = self.glossary.terms_at(text).filter(|(it, _)| self.applies(it));
        let (definition, rest) = terms.next().ok_or(NO_MATCH)?;
        let meaning = self.meaning_of(definition, part).ok_or(NO_MATCH)?;
        self.reached(rest);
        Ok((rest, (meaning, definition)))
    }

    /// No meaning is in terms of another.
    pub(super) fn applies(&self, definition: &Definition) -> bool {
        self.defined_at.is_none()
            && (definition.functions.is_empty() || {
                self.progress.minds_function.set(true);
                match self.subject {
                    Subject::Known(function) => function.is_some_and(|it| definition.is_for(it)),
                    Subject::Sought(last) => {
                        definition.is_for_any_in(&self.sentence.text) || last.is_some_and(|it| definition.is_for(it))
                    }
                }
            })
    }

    fn meaning_of<T>(&self, definition: &'a Definition, part: Part<'a, T>) -> Option<T> {
        let reader = Reader { sentence: &definition.meaning, defined_at: Some(&definition.source), ..*self };
        let whole = terminated(reader.part(part), reader.part(Self::end)).parse(&definition.meaning.text);
        whole.ok().map(|(_, meaning)| meaning)
    }

    /// Whether this is the function that the sentence is about. `None` is *it*.
    pub(super) fn is_subject(&self, callee: Option<&Term>) -> bool {
        self.progress.minds_function.set(true);
        match (self.subject, callee) {
            (Subject::Known(function), Some(callee)) => function == Some(&callee.text),
            (Subject::Sought(last), Some(callee)) => !self.goes_on || last.is_none_or(|it| it == callee.text),
            (_, None) => true,
        }
    }

    /// That the call which the sentence is about fails, or else succeeds.
    pub(super) fn outcome(&self, is_failure: bool) -> Formula {
        self.progress.minds_function.set(true);
        let function = if let Subject::Known(Some(function)) = self.subject { function } else { "" };
        self.outcome_of(function, is_failure).unwrap_or_else(|| {
            let [term, meaning] = &self.words.outcomes.example;
            let row = format!("| {term} | `{meaning}` | `{function}` |");
            Formula::Unclear(format!(
                "no glossary says when `{function}` succeeds or fails; add a row such as \"{row}\""
            ))
        })
    }

    pub(super) fn success_of(&self, function: &str) -> Option<Formula> {
        self.outcome_of(function, false)
    }

    fn outcome_of(&self, function: &str, is_failure: bool) -> Option<Formula> {
        let definition = self.glossary.outcome(function, false, is_failure).filter(|_| self.defined_at.is_none())?;
        Some(match self.meaning_of(definition, Self::condition) {
            Some(meaning) if definition.is_negated == is_failure => meaning.formula,
            Some(meaning) => meaning.formula.negated(),
            None => Formula::Unclear(format!("the meaning at {} is not a condition", definition.source)),
        })
    }
}
