//! The sentences under a heading *Hints*. A misread one does no harm, so a word or two decides what each is.

use super::passage::{Passage, fold};
use crate::spec::{Hint, HintKind, Source, text::is_name};

/// Its claim is the last thing in backticks, and a name before that is its function.
pub fn read(sentence: &Passage, source: Source) -> Option<Hint> {
    let mut code = sentence.code();
    let claim = code.pop()?.chars().map(fold).collect();
    let function = code.into_iter().map(|it| it.trim_end_matches("()")).find(|it| is_name(it)).map(String::from);
    let kind = match () {
        _ if sentence.mentions(|language| &language.split_words) => HintKind::Split,
        _ if function.is_some() || sentence.mentions(|language| &language.loop_words) => HintKind::Invariant,
        _ => HintKind::Lemma,
    };
    Some(Hint { kind, function, claim, source })
}
