//! Makes the user's names and words safe to write into a generated file.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::spec::Name;

/// The words of Promela that have one of our prefixes.
const RESERVED: [&str; 5] = ["c_code", "c_decl", "c_expr", "c_state", "c_track"];
/// SPIN copies names into buffers of a few hundred bytes.
const MAX_LENGTH: usize = 120;

/// Hands out identifiers that differ from each other.
#[derive(Default)]
pub struct Names {
    taken: BTreeSet<Name>,
    repeats: BTreeMap<String, usize>,
}

impl Names {
    /// The first part is a prefix that keeps the name apart from the words of the target language.
    pub fn fresh(&mut self, parts: &[&str]) -> Name {
        let mut stem = parts.join("_").replace("::", "_").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        stem.truncate(MAX_LENGTH);
        loop {
            let repeats = self.repeats.entry(stem.clone()).or_default();
            *repeats += 1;
            let name = Name::from(if *repeats == 1 { stem.clone() } else { format!("{stem}_{repeats}") });
            if !RESERVED.contains(&&*name) && self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// The text on one line, with nothing that opens or closes a block comment in any of the languages.
pub fn comment(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let line = words.filter(|word| !word.is_empty()).join(" ");
    line.replace("/*", "/ *").replace("*/", "* /").replace("{-", "{ -").replace("-}", "- }")
}
