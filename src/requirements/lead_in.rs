//! Sentences that end in a colon, and of which each item below is a part.

use super::{
    language::{self, Language},
    passage::{Passage, fold, is_wide, tokens},
    pattern::Pattern,
};

/// What is put round each sentence under it.
#[derive(Clone, Default)]
pub struct LeadIn {
    before: String,
    after: String,
    /// It has the *shall*, so each item under it is a requirement, and it is none by itself.
    pub demands: bool,
    /// Its items are conditions, of which any will do.
    is_choice: bool,
}

impl LeadIn {
    /// The one that this sentence is, under this one.
    pub fn continued(&self, sentence: &Passage) -> Option<Self> {
        let text = sentence.one_line();
        let open = text.trim_end_matches(|c| matches!(fold(c), ':' | ','));
        let at_word = |pattern| occurrences(open, pattern);
        let choice = at_word(|it| &it.layout.any_of_these).next().filter(|_| sentence.demands());
        let (before, after, demands) = if !sentence.is_open() {
            return None;
        } else if let Some((start, after)) = choice {
            holds_of_each(&open[..start], after).then_some((&open[..start], after, true))?
        } else if let Some((start, _)) = at_word(|it| &it.layout.these_things).find(|(_, rest)| rest.trim().is_empty())
        {
            (open[..start].trim_end(), "", true)
        } else if at_word(|it| &it.rules.shall).any(|(_, rest)| rest.trim().is_empty()) {
            (open, "", true)
        } else if is_circumstance(sentence) {
            (text.as_str(), "", false)
        } else {
            return None;
        };
        let (before, after) = (format!("{}{} ", self.before, before.trim_end()), format!("{after}{}", self.after));
        Some(Self {
            before,
            after,
            demands: self.demands || (demands && sentence.demands()),
            is_choice: choice.is_some(),
        })
    }

    pub fn complete(&self, sentence: &Passage) -> Passage {
        let mut own = sentence.text.as_str();
        if self.demands {
            // Each response is demanded, so an "or" after one stays, and makes it unread.
            let is_joiner = |word| {
                language::is(word, |it| &it.conditions.and)
                    || self.is_choice && language::is(word, |it| &it.conditions.or)
            };
            let last = tokens(own).last().filter(|it| !it.is_code);
            own = last.filter(|it| is_joiner(it.text)).map_or(own, |it| &own[..it.start]);
            own = own.trim_end_matches(|c| matches!(fold(c), '.' | ',' | ';' | ' '));
        }
        Passage { line: sentence.line, text: format!("{}{own}{}", self.before, self.after) }
    }
}

/// Where the phrase starts, each with the text after it.
fn occurrences(text: &str, phrase: fn(&Language) -> &Pattern) -> impl Iterator<Item = (usize, &str)> {
    let starts = tokens(text).filter(|it| !it.is_code).map(|it| it.start);
    starts.filter_map(move |start| Some((start, language::strip(&text[start..], phrase)?)))
}

/// Whether a sentence with "any of the following" between these parts says the same as one sentence for each. It does
/// after "if", but not after "only if", "unless" or "shall return".
fn holds_of_each(before: &str, after: &str) -> bool {
    // In Chinese, the word that marks a condition may follow it.
    let marker = String::from_iter(after.trim_start().chars().next().filter(|&it| is_wide(it)));
    let is_condition = occurrences(before, |it| &it.rules.shall)
        .last()
        .is_none_or(|(_, rest)| Passage::new(0, &[rest, &marker].concat()).mentions(|it| &it.conditionals));
    is_condition && [before, after].iter().all(|part| occurrences(part, |it| &it.layout.exclusion).next().is_none())
}

/// Whether it says when something applies.
pub fn is_circumstance(text: &Passage) -> bool {
    language::strip(&text.text, |it| &it.layout.circumstance).is_some() || text.mentions(|it| &it.circumstances)
}
