//! The reader of requirements documents. It knows nothing of the C: names are bound later.
//!
//! `markdown` cuts a document into blocks, `outline` nests them, `find` picks out the items, and
//! `grammar` gives each sentence its [`Form`], using the words of one `language` and the `glossary`. What asks
//! for something and fits no form is [`Form::Unread`]; it is never dropped.

mod advice;
mod find;
mod form;
mod formula;
mod glossary;
mod grammar;
mod hints;
mod html;
mod id;
mod language;
mod lead_in;
mod markdown;
mod outline;
mod passage;
mod pattern;
mod protocols;
mod tables;

use std::path::PathBuf;

use itertools::Itertools;

pub use self::{
    advice::{Lexicon, advice},
    form::{Assumed, Branch, Delivered, Form, Masking, Passed},
    formula::{Event, Formula, Term},
    glossary::Glossary,
};
use crate::{
    error::{Diagnostic, Error, Result},
    files,
    spec::{Hint, Source},
};

const MAX_BYTES: u64 = 16 << 20;

/// What all the documents say.
#[derive(Clone, Debug, Default)]
pub struct Documents {
    pub items: Vec<Item>,
    pub glossary: Glossary,
    pub hints: Vec<Hint>,
    /// The names that plants define.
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
    /// It is under a heading *Assumptions*.
    pub is_assumed: bool,
}

impl Sentence {
    /// Whether it has a word such as *if*, and this name.
    pub fn is_conditional_on(&self, name: &str) -> bool {
        passage::tokens(&self.text).any(|token| token.text == name)
            && passage::Passage::new(0, &self.text).mentions(|language| &language.conditionals)
    }
}

impl Documents {
    pub fn sentences(&self) -> impl Iterator<Item = &Sentence> + Clone {
        self.items.iter().flat_map(|item| &item.sentences)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    /// The words in it that might be names in the C.
    pub names: Vec<String>,
    pub warning: Diagnostic,
    is_table: bool,
}

pub fn read(paths: &[PathBuf]) -> Result<Documents> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), files::text(path, "document", MAX_BYTES)?));
    let (texts, problems): (Vec<_>, Vec<Diagnostic>) = paths.iter().unique().map(read).partition_result();
    let documents = parse(&texts.iter().map(|(file, text)| (file.as_str(), text.as_str())).collect_vec());
    Error::unless_empty(
        problems.into_iter().chain(documents.as_ref().err().into_iter().flat_map(|it| it.0.clone())).collect(),
    )?;
    documents
}

/// Reads each text as the content of its file. Any of them may use the others' glossaries.
pub fn parse(texts: &[(&str, &str)]) -> Result<Documents> {
    let outline = |&(file, text)| Ok((Source::new(file, 0), outline::nodes(&markdown::blocks(file, text)?)));
    let (outlines, problems): (Vec<_>, Vec<Error>) = texts.iter().map(outline).partition_result();
    let (mut glossary, mut problems) = (Glossary::default(), problems.into_iter().flat_map(|it| it.0).collect_vec());
    outlines.iter().for_each(|(file, nodes)| find::terms(file, nodes, &mut glossary, &mut problems));
    Error::unless_empty(problems)?;
    let mut documents = Documents::default();
    outlines.iter().for_each(|(file, nodes)| find::items(file, nodes, &glossary, &mut documents));
    let (mut protocols, mut problems) = (protocols::Protocols::default(), Vec::new());
    outlines.iter().for_each(|(file, nodes)| protocols.add(file, nodes, &mut problems));
    protocols.apply(&mut documents, &mut problems);
    Error::unless_empty(problems).map(|()| Documents { glossary, ..documents })
}

/// Reads one sentence as an assumption.
pub fn assumption(text: &str) -> Form {
    let sentence = passage::Passage::new(0, text);
    grammar::assumption(&sentence).unwrap_or_else(|misfit| misfit.explain(&sentence))
}
