//! A model's file, and those that it includes.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::token::{Class, Token, tokens};
use crate::{
    csp::syntax::Line,
    error::Diagnostic,
    spec::{Name, Source},
};

const MAX_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Files {
    pub names: Vec<Name>,
    texts: Vec<String>,
}

impl Files {
    /// A file counts once, however often it is included.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let (mut files, mut seen) = (Self::default(), HashSet::new());
        let mut wanted: Vec<(PathBuf, Option<Source>)> = vec![(path.into(), None)];
        while let Some((path, included_at)) = wanted.pop() {
            if !seen.insert(fs::canonicalize(&path).unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let name = path.to_string_lossy();
            let text = files.text_of(&path).map_err(|error| match &included_at {
                Some(source) => Diagnostic::at(source, format!("cannot read `{name}`: {error}")),
                None => Diagnostic::at(&Source::new(&name, 0), format!("cannot read this model: {error}")),
            })?;
            files.add(&name, text);
            for three in files.tokens_of(files.texts.len() - 1)?.windows(3).rev() {
                if [three[0].text, three[1].text] == ["#", "include"] && three[2].class == Class::Quoted {
                    let included = three[2].text.trim_matches('"').replace('\\', "/");
                    wanted.push((path.with_file_name("").join(included), Some(Source::new(&name, three[2].at.0.line))));
                }
            }
        }
        Ok(files)
    }

    pub fn add(&mut self, name: &str, text: String) {
        self.names.push(name.into());
        self.texts.push(text);
    }

    fn text_of(&self, path: &Path) -> io::Result<String> {
        let room = MAX_BYTES.saturating_sub(self.texts.iter().map(|text| text.len() as u64).sum());
        let mut bytes = Vec::new();
        if File::open(path)?.take(room + 1).read_to_end(&mut bytes)? as u64 > room {
            return Err(io::Error::other(format!("a model and its includes may have at most {} MB", MAX_BYTES >> 20)));
        }
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn tokens_of(&self, file: usize) -> Result<Vec<Token<'_>>, Diagnostic> {
        tokens(&self.texts[file], Line { file: file as u32, line: 1 })
            .map_err(|(at, cause)| Diagnostic::at(&Source::new(&self.names[file], at.0.line), cause))
    }

    /// The included files come first. Each ends with its [`Class::End`].
    pub fn tokens(&self) -> Result<Vec<Token<'_>>, Diagnostic> {
        let each = (1..self.texts.len()).chain([0]).map(|file| self.tokens_of(file));
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }
}
