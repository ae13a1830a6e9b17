//! "Error rules take precedence": a rule with no condition then has the condition that no other applies.

use std::{borrow::Cow, collections::HashMap};

use itertools::Itertools;

use super::{Binding, Refusal};
use crate::{
    requirements::{Branch, Documents, Event, Form, Formula, Sentence},
    spec::{BinaryOp, Happening, Watch},
};

const LONE_OTHERWISE: &str = "\"otherwise\" must follow a When or If sentence about a call, in the same item; write its \
    condition out, or assume \"Error rules take precedence.\"";

pub struct Precedence<'d> {
    documents: &'d Documents,
    /// That an error occurs, if the sentence is stated.
    error: Option<Event>,
    /// The rules of each function that have a condition.
    conditional: HashMap<&'d str, Vec<(&'d Sentence, &'d Formula)>>,
}

impl<'d> Precedence<'d> {
    pub fn among(documents: &'d Documents) -> Self {
        let is_stated = documents.sentences().any(|it| it.form == Form::ErrorsFirst);
        let conditional = documents.sentences().filter(|_| is_stated).filter_map(|sentence| match &sentence.form {
            Form::Call { function, branches, .. } => {
                Some((function.text.as_str(), (sentence, branches.last()?.when.as_ref()?)))
            }
            _ => None,
        });
        Self {
            documents,
            error: is_stated.then(|| documents.glossary.any_error()),
            conditional: conditional.into_group_map(),
        }
    }

    /// The function, if the rule yields to others.
    fn yielder<'s>(&self, sentence: &'s Sentence) -> Option<&'s str> {
        let Form::Call { function, branches, is_otherwise } = &sentence.form else { return None };
        // A protocol says for itself what follows an error, and a budget is for every call.
        let counts = [Happening::Completes, Happening::CountsBytes, Happening::CountsCost, Happening::CountsCalls];
        let is_limit = |it: &Formula| !matches!(it, Formula::Binary(BinaryOp::Eq | BinaryOp::And, ..));
        let mut events = branches.iter().map(|it| &it.ensures).filter(|it| is_limit(it)).flat_map(Formula::events);
        (*is_otherwise || !events.any(|it| counts.contains(&it.happening))).then_some(())?;
        (*is_otherwise || matches!(branches[..], [Branch { when: None, .. }])).then_some(&function.text)
    }

    pub fn watch(&self, sentence: &Sentence) -> Option<Watch> {
        Some(self.error.as_ref()?.watch(Some(self.yielder(sentence)?)))
    }

    /// Also says why a violation of it would be in doubt. `is_sound` tells the conditions that can be used.
    pub fn applied_to<'s>(
        &self,
        sentence: &'s Sentence,
        is_sound: impl Fn(&Sentence, &Formula) -> bool,
    ) -> Binding<(Cow<'s, Sentence>, Option<String>)> {
        let (name, Form::Call { function, branches, is_otherwise }) = (self.yielder(sentence), &sentence.form) else {
            return Ok((Cow::Borrowed(sentence), None));
        };
        let Some((name, error)) = name.zip(self.error.clone()) else {
            return if *is_otherwise {
                Err(Refusal::Unread(LONE_OTHERWISE.into()))
            } else {
                Ok((Cow::Borrowed(sentence), None))
            };
        };
        // "Otherwise, if" yields only to what comes before it.
        let is_rival = |other: &Sentence| branches[0].when.is_none() || other.source < sentence.source;
        let rivals = self.conditional.get(name).into_iter().flatten().filter(|(other, _)| is_rival(other));
        let (sound, unsound): (Vec<_>, Vec<_>) = rivals.partition(|(other, condition)| is_sound(other, condition));
        let is_unread =
            |it: &&Sentence| matches!(it.form, Form::Unread(_) | Form::Informal) && it.is_conditional_on(name);
        let unread = self.documents.sentences().filter(is_unread).filter(|it| is_rival(it));
        let doubt = unsound.iter().map(|(it, _)| *it).chain(unread).next();
        let doubt = doubt.map(|it| format!("it yields to the rule at {}, whose condition is not checked", it.source));
        let conditions = sound.into_iter().map(|(_, condition)| (*condition).clone());
        let yields = conditions.chain([Formula::Happens(error)]).dedup().tree_reduce(Formula::or);
        let narrowed = |Branch { when, ensures }: &Branch| Branch {
            when: yields.clone().map(Formula::negated).into_iter().chain(when.clone()).reduce(Formula::and),
            ensures: ensures.clone(),
        };
        let form = Form::Call {
            function: function.clone(),
            branches: branches.iter().map(narrowed).collect(),
            is_otherwise: false,
        };
        Ok((Cow::Owned(Sentence { form, ..sentence.clone() }), doubt))
    }
}
