//! The form that an unread sentence is most like.

use std::sync::LazyLock;

use foldhash::HashSet;
use itertools::Itertools;

use crate::requirements::{language::LANGUAGES, passage::Passage};

/// In characters.
const MAX_COMPARED: usize = 200;

/// Of rules, and of assumptions.
static FORMS: LazyLock<[Vec<(&str, Shape)>; 2]> = LazyLock::new(|| {
    [false, true].map(|is_assumption| {
        let examples = LANGUAGES.iter().map(|language| &language.examples);
        let examples = examples.flat_map(|it| if is_assumption { &it.assumptions } else { &it.rules });
        examples.map(|it| (it.as_str(), Shape::of(&Passage::new(0, it)))).collect()
    })
});

pub fn form(sentence: &Passage, is_assumption: bool) -> &'static str {
    let own = Shape::of(sentence);
    FORMS[usize::from(is_assumption)].iter().rev().max_by_key(|(_, it)| own.likeness(it)).map_or("", |(form, _)| form)
}

/// A sentence with its code left out.
struct Shape {
    text: String,
    pairs: HashSet<(char, char)>,
}

impl Shape {
    fn of(passage: &Passage) -> Self {
        let text: String = passage.map_code(|_| "`").to_lowercase().chars().take(MAX_COMPARED).collect();
        Self { pairs: text.chars().filter(|it| !it.is_whitespace()).tuple_windows().collect(), text }
    }

    /// How a sentence starts says most about the form that was meant. Dice's coefficient settles ties.
    fn likeness(&self, other: &Self) -> (usize, usize) {
        let start = self.text.split(' ').zip(other.text.split(' ')).take_while(|(a, b)| a == b).count();
        (start, 2000 * self.pairs.intersection(&other.pairs).count() / (self.pairs.len() + other.pairs.len()).max(1))
    }
}
