//! The text of a run's inputs, for the forms of the report that quote them.

use std::{collections::BTreeMap, ops::Range};

use super::Source;

#[derive(Default)]
pub struct Excerpts {
    /// The lines of each file that is still as it was checked.
    pub files: BTreeMap<String, Vec<String>>,
    /// Each file's path from the root of its repository, where that is another.
    pub paths: BTreeMap<String, String>,
}

impl Excerpts {
    pub fn line(&self, source: &Source) -> Option<&str> {
        self.files.get(&source.file)?.get((source.line as usize).checked_sub(1)?).map(String::as_str)
    }

    pub fn path_in_repository<'a>(&'a self, source: &'a Source) -> &'a str {
        self.paths.get(&source.file).unwrap_or(&source.file)
    }
}

/// The bytes of a line but for the spaces round them.
pub fn content(line: &str) -> Range<usize> {
    let end = line.trim_end().len();
    end - line.trim().len()..end
}
