//! A sentence to paste in place of one that was not understood.
//!
//! It is found by trying small edits where reading stopped, so the grammar is known to read whatever is offered.

use std::ops::Range;

use itertools::Itertools;

use super::{
    Glossary, Sentence,
    grammar::{self, Misfit},
    language::{LANGUAGES, Language},
    passage::{Passage, Token, is_wide, tokens},
};

const MAX_EDITS: usize = 4;
const MAX_BYTES: usize = 1000;
/// A phrase may start so many joints before the place where reading stopped, and end so many after.
const REACH: (usize, usize) = (3, 6);

/// What the C has.
pub trait Lexicon {
    fn is_name(&self, word: &str) -> bool;

    fn is_function(&self, word: &str) -> bool;

    /// A name that the word may be a misspelling of.
    fn similar(&self, word: &str) -> Option<String>;
}

/// `None` if the wording is not what is wrong.
pub fn advice(sentence: &Sentence, glossary: &Glossary, lexicon: &dyn Lexicon) -> Option<String> {
    let read = |text: &str| grammar::probe(&Passage::new(0, text), sentence.is_assumed, glossary, lexicon).err();
    let misfit = read(&sentence.text)?;
    let language = LANGUAGES.iter().max_by_key(|it| it.modals.iter().any(|modal| sentence.text.contains(modal)))?;
    let language = if sentence.text.contains(is_wide) { language } else { &LANGUAGES[0] };
    let Some((text, phrases)) = repaired(&sentence.text, misfit, language, lexicon, &read) else {
        let function = tokens(&sentence.text).find(|it| lexicon.is_function(it.text));
        let template = match function {
            _ if sentence.is_assumed => return Some("reword it so, or end it with \"(informal)\"".into()),
            Some(function) => language.advice.call.replace("`f`", &format!("`{}`", function.text)),
            None => language.advice.state.clone(),
        };
        return Some(format!("try a sub-item \"{template}\", or end it with \"(informal)\""));
    };
    let rows = phrases.iter().map(|phrase| format!("\"| {phrase} | `…` |\"")).join(" and ");
    let or_define =
        if rows.is_empty() { rows } else { format!(", or add {rows} to a table under a heading \"Glossary\"") };
    Some(format!("try \"{text}\"{or_define}"))
}

struct Edit {
    span: Range<usize>,
    replacement: String,
    /// It stands for a phrase that a glossary could define.
    is_gap: bool,
}

/// The sentence once it reads, and the phrases that had to be left open.
fn repaired(
    text: &str,
    mut misfit: Misfit,
    language: &Language,
    lexicon: &dyn Lexicon,
    read: &dyn Fn(&str) -> Option<Misfit>,
) -> Option<(String, Vec<String>)> {
    let (mut text, mut phrases) = (Some(text).filter(|it| it.len() <= MAX_BYTES)?.to_string(), Vec::new());
    for _ in 0..MAX_EDITS {
        let (words, stop) = (tokens(&text).collect_vec(), text.len() - misfit.unread);
        let edits = respellings(&text, &words, stop, &misfit, language, lexicon)
            .chain(gaps(&text, &words, stop, language, lexicon));
        let tried = edits.map(|edit| {
            let edited = [&text[..edit.span.start], &edit.replacement, &text[edit.span.end..]].concat();
            (read(&edited), edited, edit)
        });
        let goes_further = |(misfit, _, edit): &(Option<Misfit>, _, Edit)| {
            misfit.as_ref().is_none_or(|it| {
                it.unread < text.len() - edit.span.end.max(stop)
                    || !edit.is_gap && it.unread <= text.len() - edit.span.end
            })
        };
        let rank = |(misfit, _, edit): &(Option<Misfit>, _, Edit)| {
            (misfit.is_some() && edit.is_gap, edit.is_gap, misfit.as_ref().map(|it| it.unread), edit.span.len())
        };
        let (left, edited, edit) = tried.filter(goes_further).min_by_key(rank)?;
        phrases.extend(edit.is_gap.then(|| text[edit.span].to_string()));
        match left {
            Some(left) => (text, misfit) = (edited, left),
            None => return Some((edited, phrases)),
        }
    }
    None
}

/// Other wordings of the word at which reading stopped.
fn respellings(
    text: &str,
    words: &[Token],
    stop: usize,
    misfit: &Misfit,
    language: &Language,
    lexicon: &dyn Lexicon,
) -> impl Iterator<Item = Edit> {
    let mut edits = Vec::new();
    if let Some(word) = words.iter().find(|it| it.start >= stop).filter(|it| !it.is_code) {
        let (lower, rest) = (word.text.to_lowercase(), text[word.start..].to_ascii_lowercase());
        let is_near = |it: &&String| {
            it.len() > 3
                && it.chars().next() == lower.chars().next()
                && strsim::damerau_levenshtein(it, &lower) <= 1 + it.len() / 8
        };
        let spellings = misfit.expected.iter().filter(is_near).cloned();
        let name = lexicon.similar(word.text).map(|name| format!("`{name}`"));
        let reworded = language.advice.rewordings.iter().filter(|(old, _)| rest.starts_with(*old));
        let whole = spellings.chain(name).map(|new| (word.text.len(), new));
        edits.extend(
            whole.chain(reworded.map(|(old, new)| (old.len(), new.clone()))).map(|(length, replacement)| Edit {
                span: word.start..word.start + length,
                replacement,
                is_gap: false,
            }),
        );
    }
    edits.into_iter()
}

/// A placeholder for each phrase round that place that is set off by joints, and has no *shall* or *if* in it.
fn gaps(
    text: &str,
    words: &[Token],
    stop: usize,
    language: &Language,
    lexicon: &dyn Lexicon,
) -> impl Iterator<Item = Edit> {
    let find = |list: &[String]| {
        let at = |word: &Token| {
            let rest = Some(&text[word.start..]).filter(|_| !word.is_code)?;
            let found = list.iter().filter_map(|it| super::pattern::strip_word(rest, it)).min_by_key(|it| it.len())?;
            Some(word.start..text.len() - found.len())
        };
        words.iter().filter_map(at).collect_vec()
    };
    // The function that the sentence is about is the last one before the modal, or else the first.
    let (modals, functions) = (find(&language.modals), words.iter().filter(|it| lexicon.is_function(it.text)));
    let subject = functions.reduce(|a, b| if modals.first().is_some_and(|it| b.start < it.start) { b } else { a });
    let subject = subject
        .map(|it| it.start.saturating_sub(usize::from(it.is_code))..it.start + it.text.len() + usize::from(it.is_code));
    let response = match (&subject, modals.is_empty()) {
        (None, true) => None,
        (_, true) => Some(format!("{} {}", language.modals[0], language.advice.response)),
        _ => Some(language.advice.response.clone()),
    };
    let barriers = [modals, find(&language.conditionals), Vec::from_iter(subject)].concat();
    let joints = [find(&language.advice.joints), barriers.clone()].concat();
    let starts =
        joints.iter().map(|it| it.end).chain([0]).filter(|&it| it <= stop).sorted().rev().dedup().take(REACH.0);
    let ends =
        joints.iter().map(|it| it.start).chain([text.len()]).filter(|&it| it >= stop).sorted().dedup().take(REACH.1);
    let spans = starts.cartesian_product(ends.collect_vec()).filter_map(|(start, end)| {
        let phrase = text.get(start..end)?;
        let start = end - phrase.trim_start().len();
        let span = start..start + phrase.trim().len();
        let is_whole = !barriers.iter().any(|it| span.contains(&it.start)) && !phrase.contains('…');
        Some(span).filter(|it| is_whole && !it.is_empty())
    });
    let placeholders = ["`…`".to_string()].into_iter().chain(response);
    let edits = spans.cartesian_product(placeholders).map(|(span, it)| Edit { span, replacement: it, is_gap: true });
    edits.collect_vec().into_iter()
}
