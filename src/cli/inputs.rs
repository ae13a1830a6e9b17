//! Tells the files on a command line apart by their endings.

use std::path::{Path, PathBuf};

use super::{Options, warn};
use crate::{
    error::{Diagnostic, Result},
    extract::{self, Extraction, theorems},
    files,
    spec::{Origin, Source, Spec},
};

#[derive(Default)]
pub struct Inputs {
    pub sources: Vec<String>,
    documents: Vec<PathBuf>,
    pub spec: Option<PathBuf>,
}

impl Inputs {
    pub fn sort(files: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        for file in files.iter().map(|file| files::relative(file)) {
            let file = &file;
            let problem = |cause: &str| Diagnostic::at(&Source::new(&file.to_string_lossy(), 0), cause);
            let name = file.to_str().ok_or_else(|| problem("this name is not UTF-8").help("rename the file"))?;
            match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
                _ if is_c(file) => inputs.sources.push(name.into()),
                _ if is_document(file) => inputs.documents.push(file.clone()),
                Some("yaml" | "yml") if inputs.spec.is_none() => inputs.spec = Some(file.clone()),
                Some("yaml" | "yml") => return Err(problem("this is a second spec").help("name only one").into()),
                _ => {
                    return Err(problem("this is not a kind of file that bimap reads")
                        .help("name C files (.c), requirements documents (.md) or a spec (.yaml)")
                        .into());
                }
            }
        }
        if inputs.spec.is_some() && !inputs.documents.is_empty() {
            let help = "name either the documents, or the spec that was extracted from them";
            return Err(Diagnostic::new("a spec already holds its requirements").help(help).into());
        }
        Ok(inputs)
    }

    pub fn all(&self) -> Vec<PathBuf> {
        self.sources.iter().map(PathBuf::from).chain(self.documents.iter().chain(&self.spec).cloned()).collect()
    }

    pub fn only_c(self, command: &str) -> Result<Vec<String>> {
        match self.documents.iter().chain(&self.spec).next() {
            Some(file) => {
                Err(Diagnostic::at(&Source::new(&file.to_string_lossy(), 0), format!("`{command}` reads only C"))
                    .help("leave this file out")
                    .into())
            }
            None => Ok(self.sources),
        }
    }

    pub fn extract(&self, options: &Options) -> Result<Extraction> {
        let origin = options.origin(&self.sources);
        let theorems = options.theorems.as_deref().map(theorems::read).transpose()?.unwrap_or_default();
        if self.spec.is_some() && !theorems.is_empty() {
            warn(&[Diagnostic::new(
                "theorems stand in for C that is read with its documents, so a spec's proofs use none",
            )]);
        }
        options.timed("extract", || match &self.spec {
            Some(path) => extract::compare(read_spec(path, origin)?, !options.no_reduce),
            None => extract::extract_using(&origin, &self.documents, &theorems, !options.no_reduce),
        })
    }
}

pub fn is_c(file: &Path) -> bool {
    matches!(file.extension().unwrap_or_default().to_ascii_lowercase().to_str(), Some("c" | "i" | "h"))
}

pub fn is_document(file: &Path) -> bool {
    matches!(file.extension().unwrap_or_default().to_ascii_lowercase().to_str(), Some("md" | "markdown" | "txt"))
}

/// What the command line says of the C replaces what the spec says.
pub fn read_spec(path: &Path, given: Origin) -> Result<Spec> {
    let spec = extract::read_spec(path)?;
    let either = |given: Vec<String>, stored: &[String]| if given.is_empty() { stored.to_vec() } else { given };
    let origin = Origin {
        files: either(given.files, &spec.origin.files),
        include_dirs: either(given.include_dirs, &spec.origin.include_dirs),
        defines: either(given.defines, &spec.origin.defines),
        flags: either(given.flags, &spec.origin.flags),
        compile_commands: given.compile_commands.or(spec.origin.compile_commands.clone()),
        api: either(given.api, &spec.origin.api),
        profiles: either(given.profiles, &spec.origin.profiles),
    };
    Ok(Spec { origin, ..spec })
}
