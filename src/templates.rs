//! The text of every generated language lives in `templates/`, which is compiled into the binary.

use std::{collections::HashSet, fs, io, path::Path};

use include_dir::{Dir, include_dir};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;

use crate::{error::Diagnostic, spec::Source};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// A generated file, named as it is under `--out`.
#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    pub name: String,
    pub text: String,
}

/// Makes parts of file names from users' text. No two are the same, even to a file system that ignores case.
#[derive(Default)]
pub struct Stems(HashSet<String>);

impl Stems {
    pub fn take(&mut self, text: &str) -> String {
        let plain: String = text.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).take(64).collect();
        // The first number that is tried is one that is likely to be free.
        let numbered = [2].into_iter().chain(self.0.len() + 1..).map(|number| format!("{plain}-{number}"));
        [plain.clone()].into_iter().chain(numbered).find(|it| self.0.insert(it.to_lowercase())).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum NotGenerated {
    /// The target language cannot say what the spec does on this line.
    Refused(Diagnostic),
    /// The user's own template, or a source file that is needed, is at fault.
    BadInput(Diagnostic),
}

impl NotGenerated {
    pub fn into_diagnostic(self) -> Diagnostic {
        let (Self::Refused(problem) | Self::BadInput(problem)) = self;
        problem
    }
}

/// Renders the template `name`. A file of that name in `overrides` replaces the built-in one, and so
/// for any template that it includes. Only HTML is escaped: any other view must hold text that is safe as it is.
pub fn render(name: &str, view: &impl Serialize, overrides: Option<&Path>) -> Result<String, NotGenerated> {
    let folder = overrides.map(Path::to_path_buf);
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
        .set_auto_escape_callback(|name| if name.ends_with(".html.j2") { AutoEscape::Html } else { AutoEscape::None });
    environment.set_loader(move |name| match folder.as_ref().map(|folder| fs::read_to_string(folder.join(name))) {
        Some(Ok(text)) => Ok(Some(text)),
        Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string()))
        }
        _ => Ok(BUILT_IN.get_file(name).and_then(|file| file.contents_utf8()).map(String::from)),
    });
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    let rendered = syntax.and_then(|syntax| {
        environment.set_syntax(syntax);
        environment.get_template(name)?.render(Serde(view))
    });
    rendered.map_err(|error| {
        // A fault in an included template is the cause of one in the template that includes it.
        let causes = std::iter::successors(Some(&error), |error| std::error::Error::source(*error)?.downcast_ref());
        let error = causes.last().unwrap_or(&error);
        let file = overrides.unwrap_or(Path::new("templates")).join(error.name().unwrap_or(name));
        let source = Source::new(&file.to_string_lossy(), error.line().unwrap_or(0) as u32);
        let cause = error.detail().map_or(error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
        NotGenerated::BadInput(
            Diagnostic::at(&source, cause).help("correct the template, or remove it to use the built-in one"),
        )
    })
}
