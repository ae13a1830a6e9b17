//! Assumptions: what callers and outside functions are trusted to do.

use nom::{
    Parser,
    branch::alt,
    combinator::{opt, value},
    sequence::{preceded, terminated},
};

use super::{Parsed, Reader};
use crate::requirements::{Assumed, Form, Formula, Masking, Passed, Term};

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
            value(Form::AllocationSucceeds, (self.words(&words.allocation_succeeds), end())),
            terminated(self.pair(&words.returns, Self::all_of, Self::returned), end())
                .map(|(functions, result)| Form::Assume(functions, Assumed::Returns(result))),
            terminated(self.part(Self::crowd), end()),
            terminated(self.phrase(&words.shares, Self::subject), end()).map(Form::Shares),
            terminated(self.part(Self::passing), end()),
            terminated(self.part(Self::habit), end()),
            terminated(self.part(Self::handler), end()),
            terminated(self.part(Self::masking), end()),
            terminated(self.phrase(&words.atomic, Self::subjects), end()).map(Form::Atomic),
        ))
        .parse(&self.sentence.text)?;
        Ok(form)
    }

    fn crowd(&self, text: &'a str) -> Parsed<'a, Form> {
        let words = &self.words.assumptions;
        let one = self.phrase(&words.one_thread, Self::all_of).map(|functions| (functions, self.bare("1", text)));
        alt((one, self.pair(&words.at_most, Self::all_of, Self::term)))
            .map(|(functions, limit)| Form::Assume(functions, Assumed::AtMost(Formula::Term(limit))))
            .parse(text)
    }

    fn passing(&self, text: &'a str) -> Parsed<'a, Form> {
        let words = &self.words.assumptions;
        let sized = |words, passed: fn(Formula) -> Passed| {
            self.pair(words, Self::subject, Self::term).map(move |(name, size)| (name, passed(Formula::Term(size))))
        };
        let kept = |source, is_lent| {
            (self.phrase(source, Self::subject), opt(self.words(&words.given_back)))
                .map(move |(name, back)| (name, Passed::Kept { is_lent, is_given_back: back.is_some() }))
        };
        let passed = alt((
            self.phrase(&words.itself, Self::subject).map(|name| (name, Passed::Itself)),
            kept(&words.handed_out, false),
            kept(&words.lent, true),
            sized(&words.within, Passed::Within),
            sized(&words.elements, Passed::Elements),
            sized(&words.bytes, Passed::Bytes),
            sized(&words.text, Passed::Text),
            self.phrase(&words.opaque, Self::subject).map(|name| (name, Passed::Opaque)),
            self.phrase(&words.may_be_null, Self::subject).map(|name| (name, Passed::MayBeNull)),
            self.phrase(&words.is_null, Self::subject).map(|name| (name, Passed::Null)),
        ));
        (opt(self.phrase(&words.in_function, Self::function)), passed)
            .map(|(function, (parameter, passed))| Form::Passes { function, parameter, passed })
            .parse(text)
    }

    fn habit(&self, text: &'a str) -> Parsed<'a, Form> {
        let words = &self.words.assumptions;
        alt((
            self.phrase(&words.keeps, Self::term).map(|most| Form::Keeps(Formula::Term(most))),
            value(Form::ErrorsFirst, self.words(&words.errors_first)),
            value(Form::CallsBackOnce, self.words(&words.calls_back_once)),
            (self.pair(&words.may_call, Self::all_of, Self::any_of))
                .map(|(outside, api)| Form::Assume(outside, Assumed::MayCall(api))),
        ))
        .parse(text)
    }

    /// Joined by *and*, or by *or*.
    pub(super) fn any_of(&self, text: &'a str) -> Parsed<'a, Vec<Term>> {
        let last = opt(preceded(self.words(&self.words.values.or), self.part(Self::one_of)));
        (self.part(Self::all_of), last).map(|(first, last)| [first, last.unwrap_or_default()].concat()).parse(text)
    }

    fn handler(&self, text: &'a str) -> Parsed<'a, Form> {
        let words = &self.words.assumptions;
        let ranked = self.pair(&words.ranked_handler, Self::all_of, Self::term).map(|(names, it)| (names, Some(it)));
        let plain = (self.phrase(&words.handler, Self::all_of), opt(self.phrase(&words.priority, Self::term)));
        (alt((ranked, plain)), opt(self.phrase(&words.enabled, Self::plain_condition)))
            .map(|((names, priority), enabled)| {
                Form::Assume(
                    names,
                    Assumed::Handles { priority: priority.map(Formula::Term), enabled: enabled.map(|it| it.formula) },
                )
            })
            .parse(text)
    }

    fn masking(&self, text: &'a str) -> Parsed<'a, Form> {
        let words = &self.words.assumptions;
        let does =
            |words, masking| self.phrase(words, Self::all_of).map(move |it| Form::Assume(it, Assumed::Masks(masking)));
        alt((
            value(Form::StartsMasked(true), self.words(&words.starts_masked)),
            value(Form::StartsMasked(false), self.words(&words.starts_unmasked)),
            does(&words.masks, Masking::Masks),
            does(&words.unmasks, Masking::Unmasks),
            does(&words.restores, Masking::Restores),
        ))
        .parse(text)
    }

    pub(super) fn subjects(&self, text: &'a str) -> Parsed<'a, Vec<Term>> {
        self.list(Self::subject, &self.words.values.and).map(joined).parse(text)
    }

    pub(super) fn all_of(&self, text: &'a str) -> Parsed<'a, Vec<Term>> {
        self.list(Self::function, &self.words.values.and).map(joined).parse(text)
    }

    fn one_of(&self, text: &'a str) -> Parsed<'a, Vec<Term>> {
        self.list(Self::function, &self.words.values.or).map(joined).parse(text)
    }
}

fn joined((first, rest): (Term, Vec<Term>)) -> Vec<Term> {
    [vec![first], rest].concat()
}
