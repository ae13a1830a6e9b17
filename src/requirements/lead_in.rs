//! Sentences that end in a colon, and of which each item below is a part.

use super::{
    language,
    passage::{Passage, fold, tokens},
};

/// What is put round each sentence under it.
#[derive(Clone, Default)]
pub struct LeadIn {
    before: String,
    after: String,
    /// It has the *shall*, so each item under it is a requirement, and it is none by itself.
    pub demands: bool,
}

impl LeadIn {
    /// The one that this sentence is, under this one.
    pub fn continued(&self, sentence: &Passage) -> Option<Self> {
        let text = sentence.one_line();
        let open = text.trim_end_matches(|c| matches!(fold(c), ':' | ','));
        let at_word = |pattern: fn(&language::Language) -> &super::pattern::Pattern| {
            let starts = tokens(open).filter(|it| !it.is_code).map(|it| it.start);
            starts.filter_map(move |start| Some((start, language::strip(&open[start..], pattern)?)))
        };
        let (before, after, demands) = if !sentence.is_open() {
            return None;
        } else if let Some((start, after)) = at_word(|it| &it.layout.any_of_these).next().filter(|_| sentence.demands())
        {
            (&open[..start], after, true)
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
        Some(Self { before, after, demands: self.demands || (demands && sentence.demands()) })
    }

    pub fn complete(&self, sentence: &Passage) -> Passage {
        let mut own = sentence.text.as_str();
        if self.demands {
            let joiner = |it: &language::Language| [&it.conditions.and, &it.conditions.or].map(Clone::clone);
            let last = tokens(own).last().filter(|it| !it.is_code);
            let is_joiner = |word| language::LANGUAGES.iter().flat_map(joiner).any(|it| it.matches(word));
            own = last.filter(|it| is_joiner(it.text)).map_or(own, |it| &own[..it.start]);
            own = own.trim_end_matches(|c| matches!(fold(c), '.' | ',' | ';' | ' '));
        }
        Passage { line: sentence.line, text: format!("{}{own}{}", self.before, self.after) }
    }
}

/// Whether it says when something applies.
pub fn is_circumstance(text: &Passage) -> bool {
    language::strip(&text.text, |it| &it.layout.circumstance).is_some() || text.mentions(|it| &it.circumstances)
}
