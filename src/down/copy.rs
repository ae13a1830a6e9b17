//! A source with annotations put in. It stands in the generated file where its `#include` would, and keeps its
//! lines' numbers.

use std::{fs, path::Path};

/// Stands for the number of the next line of the generated file.
const BACK: &str = "#line BIMAP_NEXT_LINE";

/// Text to put before the byte at an offset.
pub type Insertion = (usize, String);

pub struct Original {
    text: String,
    /// As the user named it.
    file: String,
    /// From the generated file's folder.
    path: String,
}

impl Original {
    /// Fails with why a copy might not mean the same.
    pub fn read(file: &str, path: &str) -> Result<Self, &'static str> {
        let text = fs::read(file).ok().and_then(|it| with_plain_comments(&it)).ok_or("its file is not UTF-8")?;
        let is_computed = |line| included(line).is_some_and(|operand| !operand.starts_with(['"', '<']));
        if text.contains("__has_include") || text.lines().any(is_computed) {
            return Err("its file works out what to include");
        }
        if path.contains(['"', '\\']) {
            return Err("its file has a quote or a backslash in its path");
        }
        Ok(Self { text, file: file.into(), path: path.into() })
    }

    /// Whether the user has an ACSL annotation just before this offset.
    pub fn is_annotated_at(&self, offset: usize) -> bool {
        let before = self.text.get(..offset).unwrap_or_default().trim_end();
        let last = if before.ends_with("*/") { before.rsplit_once("/*") } else { None };
        let last = last.or_else(|| before.lines().next_back()?.split_once("//"));
        last.is_some_and(|(_, comment)| comment.starts_with('@'))
    }

    pub fn with(&self, insertions: &[Insertion]) -> String {
        let mut insertions: Vec<_> = insertions.iter().collect();
        insertions.sort_by_key(|(offset, _)| offset);
        let (mut copy, mut done, mut line) = (String::new(), 0, 1);
        for (offset, inserted) in insertions {
            let Some(piece) = self.text.get(done..*offset) else { continue };
            (done, line) = (*offset, line + piece.matches('\n').count());
            copy += piece;
            if inserted.contains('\n') {
                let own_line = self.text[..done].rsplit('\n').next().unwrap_or_default();
                let indent = &own_line[..own_line.len() - own_line.trim_start().len()];
                copy += &format!("{}\n#line {line}\n{indent}", inserted.replace('\n', &format!("\n{indent}")));
            } else {
                copy += inserted;
            }
        }
        copy += &self.text[done..];
        let lines = copy.trim_start_matches('\u{feff}').lines().map(|line| self.moved(line) + "\n");
        // The last line may end in a backslash.
        format!("#line 1 \"{}\"\n{}\n{BACK}", self.path, lines.collect::<String>())
    }

    /// A header beside the source is no longer beside the line that includes it.
    fn moved(&self, line: &str) -> String {
        let name = included(line).and_then(|operand| Some(operand.strip_prefix('"')?.split_once('"')?.0));
        match name.filter(|name| Path::new(&self.file).with_file_name("").join(name).is_file()) {
            Some(name) => {
                let path = Path::new(&self.path).with_file_name("").join(name);
                line.replacen(&format!("\"{name}\""), &format!("\"{}\"", path.display()), 1)
            }
            None => line.into(),
        }
    }
}

/// With `?` for each byte that is not UTF-8, so that offsets stay. `None` if one may be in a literal.
fn with_plain_comments(bytes: &[u8]) -> Option<String> {
    bytes.utf8_chunks().try_fold(String::new(), |text, chunk| {
        let text = text + chunk.valid();
        let is_quoted = !chunk.invalid().is_empty() && text.rsplit('\n').next()?.contains(['"', '\'']);
        (!is_quoted).then(|| text + &"?".repeat(chunk.invalid().len()))
    })
}

/// What follows `#include`.
fn included(line: &str) -> Option<&str> {
    Some(line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start())
}

/// Gives the lines after each copy their own numbers again.
pub fn renumber(text: &str, file: &str) -> String {
    let lines = text.lines().zip(2..).map(|(line, next)| match line {
        BACK => format!("#line {next} \"{file}\"\n"),
        _ => format!("{line}\n"),
    });
    lines.collect()
}
