//! Assumptions: what callers and outside functions are trusted to do.

use nom::{
    Parser,
    branch::alt,
    combinator::{opt, value},
    sequence::terminated,
};

use super::{Parsed, Reader};
use crate::requirements::{Assumed, Form, Term};

impl<'a> Reader<'a> {
    /// The whole sentence.
    pub(super) fn assumption(&self) -> Result<Form, nom::Err<()>> {
        let words = &self.words.assumptions;
        let end = || self.part(Self::end);
        let plain = |words, functions, assumed: Assumed| {
            terminated(self.phrase(words, functions), end()).map(move |it| Form::Assume(it, assumed.clone()))
        };
        let limited = |words| terminated(self.pair(words, Self::all_of, Self::plain_condition), end());
        let first = (self.phrase(&words.first, Self::one_of), opt(self.phrase(&words.and_returns, Self::returned)));
        let (_, form) = alt((
            terminated(first, end()).map(|(functions, result)| Form::Assume(functions, Assumed::First(result))),
            plain(&words.last, Self::one_of, Assumed::Last),
            plain(&words.never_called, Self::all_of, Assumed::NeverCalled),
            plain(&words.any_time, Self::all_of, Assumed::CalledAnyTime),
            plain(&words.returns_anything, Self::all_of, Assumed::ReturnsAnything),
            limited(&words.only_when).map(|(functions, it)| Form::Assume(functions, Assumed::Requires(it.formula))),
            limited(&words.never_when)
                .map(|(functions, it)| Form::Assume(functions, Assumed::Requires(it.formula.negated()))),
            terminated(self.pair(&words.succeeds, Self::function, Self::returned), end())
                .map(|(function, result)| Form::Assume(vec![function], Assumed::Succeeds(result))),
            value(Form::Serial, (self.words(&words.serial), end())),
        ))
        .parse(&self.sentence.text)?;
        Ok(form)
    }

    fn all_of(&self, text: &'a str) -> Parsed<'a, Vec<Term>> {
        self.list(Self::function, &self.words.values.and).map(joined).parse(text)
    }

    fn one_of(&self, text: &'a str) -> Parsed<'a, Vec<Term>> {
        self.list(Self::function, &self.words.values.or).map(joined).parse(text)
    }
}

fn joined((first, rest): (Term, Vec<Term>)) -> Vec<Term> {
    [vec![first], rest].concat()
}
