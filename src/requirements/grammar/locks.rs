//! Rules about what may be done with a mutex held, and without.

use nom::{Parser, branch::alt};

use super::{Parsed, Part, Reader, meaning::Claim};
use crate::{
    requirements::{Event, Term},
    spec::Happening,
};

impl<'a> Reader<'a> {
    pub(super) fn locking(&self, text: &'a str) -> Parsed<'a, Claim> {
        let words = &self.words.locks;
        let rule = |words, things: Part<'a, Vec<Term>>, happening| {
            self.pair(words, things, Self::subject).map(move |(things, mutex)| {
                Claim::Never(things.into_iter().map(|thing| Event::new(happening, [thing, mutex.clone()])).collect())
            })
        };
        alt((
            rule(&words.guarded, Self::subjects, Happening::AccessesWithout),
            rule(&words.writes_guarded, Self::subjects, Happening::WritesWithout),
            rule(&words.never_acquired, Self::any_of, Happening::AcquiresUnder),
            rule(&words.never_called, Self::any_of, Happening::CallsUnder),
        ))
        .parse(text)
    }
}
