//! "Error rules take precedence": a rule with no condition then has the condition that no other applies.

use std::{borrow::Cow, collections::HashMap};

use itertools::Itertools;

use crate::{
    requirements::{Branch, Form, Formula, Sentence},
    spec::BinaryOp,
};

/// The conditions of each function's rules, if the sentence is stated.
pub struct Precedence<'s>(Option<HashMap<&'s str, Vec<&'s Formula>>>);

impl<'s> Precedence<'s> {
    pub fn among(sentences: &[&'s Sentence]) -> Self {
        let conditions = sentences.iter().filter_map(|sentence| match &sentence.form {
            Form::Call { function, branches } => Some((function.text.as_str(), branches.last()?.when.as_ref()?)),
            _ => None,
        });
        Self(sentences.iter().any(|it| it.form == Form::ErrorsFirst).then(|| conditions.into_group_map()))
    }

    pub fn applied_to<'a>(&self, sentence: &'a Sentence) -> Cow<'a, Sentence> {
        let (Some(conditions), Form::Call { function, branches }) = (&self.0, &sentence.form) else {
            return Cow::Borrowed(sentence);
        };
        let [Branch { when: None, ensures }] = branches.as_slice() else { return Cow::Borrowed(sentence) };
        let others = conditions.get(function.text.as_str()).into_iter().flatten().map(|&it| it.clone());
        let yields = others.chain([Formula::AnyError]).tree_reduce(|a, b| Formula::binary(BinaryOp::Or, a, b));
        let branches = vec![Branch { when: yields.map(Formula::negated), ensures: ensures.clone() }];
        Cow::Owned(Sentence { form: Form::Call { function: function.clone(), branches }, ..sentence.clone() })
    }
}
