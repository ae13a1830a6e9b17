//! Bad input as data: where, why, and what to do. Only the command layer prints it.

use std::fmt;

use crate::source::Source;

pub type Result<T> = std::result::Result<T, Error>;

/// Every problem that one stage found. It is never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(pub Vec<Diagnostic>);

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// Line 0 stands for the file as a whole.
    pub source: Option<Source>,
    pub cause: String,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { source: None, cause: cause.into(), help: None }
    }

    pub fn at(source: &Source, cause: impl Into<String>) -> Self {
        Self { source: Some(source.clone()), ..Self::new(cause) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn on_one_line(&self) -> String {
        self.to_string().replace("\n  help:", ";")
    }
}

impl Error {
    /// Succeeds if there are no problems.
    pub fn unless_empty(problems: Vec<Diagnostic>) -> Result<()> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(source) = &self.source {
            write!(f, "{source}: ")?;
        }
        write!(f, "{}", self.cause)?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|diagnostic| writeln!(f, "error: {diagnostic}"))
    }
}

impl std::error::Error for Error {}

/// The candidate that a misspelt name most likely meant.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    candidates.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(&name, &candidate.to_lowercase()))
}
