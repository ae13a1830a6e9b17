//! The reader of requirements documents. It knows nothing of the C: names are bound later.
//!
//! `markdown` cuts a document into blocks, `outline` nests them, `find` picks out the items, and
//! `grammar` gives each sentence its [`Form`], using the words of one `language`. What asks for
//! something and fits no form is [`Form::Unread`]; it is never dropped.

mod find;
mod form;
mod grammar;
mod html;
mod id;
mod language;
mod markdown;
mod outline;
mod passage;
mod pattern;

use std::path::Path;

pub use form::{Assumed, Branch, Form, Formula, Masking, Passed, Term};

use crate::{
    error::{Diagnostic, Result},
    spec::Source,
};

const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub items: Vec<Item>,
    /// The names that its glossaries and plants define.
    pub names: Vec<String>,
    /// Background that is worded like a rule, and deserves a warning if it names something in the C.
    pub suspects: Vec<Suspect>,
    pub warnings: Vec<Diagnostic>,
}

/// One requirement or assumption.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// As written, so it may be repeated.
    pub id: Option<String>,
    pub source: Source,
    pub text: String,
    /// Never empty. Background is left out, and a sentence that says two things is here twice.
    pub sentences: Vec<Sentence>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sentence {
    pub source: Source,
    pub text: String,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    /// The words in it that might be names in the C.
    pub names: Vec<String>,
    pub warning: Diagnostic,
}

pub fn read(path: &Path) -> Result<Document> {
    let file = path.display().to_string();
    let problem = |cause: String| Diagnostic::at(&Source::new(&file, 0), cause);
    let unreadable = |error: std::io::Error| problem(format!("cannot read this document: {error}"));
    if path.metadata().map_err(unreadable)?.len() > MAX_BYTES {
        let cause = format!("this document is larger than {} MB", MAX_BYTES >> 20);
        return Err(problem(cause).help("split it into several documents").into());
    }
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 with no byte order mark is often valid UTF-8, full of NULs.
    if let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        let source = Source::new(&file, 1 + passage::line_breaks(&text[..at]));
        let cause = "this document cannot be decoded: it is neither UTF-8, nor UTF-16 with a byte order mark";
        return Err(Diagnostic::at(&source, cause).help("save it as Markdown text in UTF-8").into());
    }
    parse(&file, &text)
}

/// Reads `text` as the content of `file`.
pub fn parse(file: &str, text: &str) -> Result<Document> {
    Ok(find::items(file, &outline::nodes(&markdown::blocks(file, text)?)))
}

/// Reads one sentence as an assumption.
pub fn assumption(text: &str) -> Form {
    let sentence = passage::Passage::new(0, text);
    grammar::assumption(&sentence).unwrap_or_else(|misfit| misfit.explain(&sentence))
}
