//! Rules about progress, delivery and protocols, and formulas of temporal logic.

use nom::{
    Parser,
    branch::alt,
    combinator::{opt, value},
};

use super::{NO_MATCH, Parsed, Reader, meaning::Claim};
use crate::{
    requirements::{Delivered, Form, Formula, Term},
    spec::temporal::Temporal,
};

impl<'a> Reader<'a> {
    pub(super) fn over_time(&self, text: &'a str) -> Parsed<'a, Claim> {
        let words = &self.words.over_time;
        let of_subject = |words| {
            self.pair(words, Self::subject, Self::quality).map(|(subject, test)| test.of(&Formula::Term(subject)))
        };
        let of_condition = |words| self.phrase(words, Self::plain_condition).map(|it| it.formula);
        let follows = |(function, protocol)| Form::Follows { function, protocol };
        let forms = alt((
            self.part(Self::formula),
            self.part(Self::delivery),
            self.phrase(&words.returns, Self::function).map(Form::Returns),
            self.phrase(&words.api_follows, Self::function).map(move |it| follows((None, it))),
            self.pair(&words.follows, Self::function, Self::function).map(move |it| follows((Some(it.0), it.1))),
        ));
        alt((
            forms.map(Claim::Whole),
            alt((of_condition(&words.holds), of_subject(&words.becomes))).map(Claim::Eventually),
            alt((of_condition(&words.stays_possible), of_subject(&words.may_yet_become))).map(Claim::StaysPossible),
        ))
        .parse(text)
    }

    /// `LTL: ...` or `CTL: ...`, where the label may stand before the backticks.
    fn formula(&self, text: &'a str) -> Parsed<'a, Form> {
        let words = &self.words.over_time;
        let logic = || alt((value(false, self.words(&words.linear)), value(true, self.words(&words.branching))));
        let (rest, (outside, term)) = (opt(logic()), self.part(Self::subject)).parse(text)?;
        let inside = [(false, &words.linear), (true, &words.branching)];
        let inside = inside.iter().find_map(|(branches, label)| Some((*branches, label.strip(&term.text)?)));
        let (branches, written) = outside.map(|it| (it, term.text.as_str())).or(inside).ok_or(NO_MATCH)?;
        let form = match Temporal::parse(&written.replace('→', " -> ")) {
            Ok(it) if it.paths().next().is_none() => {
                Form::Unread("this formula has no temporal operator, so it speaks only of the first state".into())
            }
            Ok(it) if it.branches() == branches => {
                Form::Temporal(it.map(|atom| Formula::Term(Term { text: atom.clone(), ..term.clone() })))
            }
            Ok(_) if branches => Form::Unread("in CTL, each temporal operator has an `A` or an `E` before it".into()),
            Ok(_) => Form::Unread("LTL has no `A` or `E`; write `CTL:` before it".into()),
            Err(why) => Form::Unread(why),
        };
        Ok((rest, form))
    }

    fn delivery(&self, text: &'a str) -> Parsed<'a, Form> {
        let words = &self.words.over_time;
        let ends = |functions: Vec<Term>, item: Option<Term>| {
            let end =
                |function: Term| Delivered { success: self.success_of(&function.text), function, item: item.clone() };
            functions.into_iter().map(end).collect()
        };
        let (text, (item, inlets)) = self.pair(&words.accepted, Self::subject, Self::any_of).parse(text)?;
        let by_calls = (
            self.phrase(&words.delivered, Self::any_of),
            opt(self.phrase(&words.delivered_as, Self::subject)),
            self.words(&words.exactly_once),
            opt(self.words(&words.in_order)),
        );
        let by_calls = by_calls.map(|(outlets, item, (), in_order)| (ends(outlets, item), in_order.is_some()));
        let called = value((Vec::new(), false), self.words(&words.called));
        let (rest, (outlets, is_ordered)) = alt((by_calls, called)).parse(text)?;
        Ok((rest, Form::Delivery { inlets: ends(inlets, Some(item)), outlets, is_ordered }))
    }
}
