//! The user's text files, however they were saved.

use std::{
    env,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{error::Diagnostic, source::Source};

/// `kind` is what messages call it. It is UTF-8, unless a byte order mark says otherwise.
pub fn text(path: &Path, kind: &str, most_bytes: u64) -> Result<String, Diagnostic> {
    let at = |line| Source::new(&path.to_string_lossy(), line);
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Diagnostic::at(&at(0), format!("cannot read this {kind}: {error}")))? as u64 > most_bytes {
        let cause = format!("this {kind} is larger than {} MB", most_bytes >> 20);
        return Err(Diagnostic::at(&at(0), cause).help("split it into several"));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 with no byte order mark is often valid UTF-8, full of NULs.
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(position) => {
            let line = 1 + text[..position].matches('\n').count() as u32;
            let cause =
                format!("this {kind} cannot be decoded: it is neither UTF-8, nor UTF-16 with a byte order mark");
            Err(Diagnostic::at(&at(line), cause).help("save it as plain text in UTF-8"))
        }
    }
}

/// Where each line of a text starts.
pub struct Lines(Vec<usize>);

impl Lines {
    /// From 1.
    pub fn of(&self, byte: usize) -> u32 {
        self.0.partition_point(|&start| start <= byte) as u32
    }
}

/// A TOML file whose `format` must be this one.
pub fn toml<T: DeserializeOwned>(path: &Path, kind: &str, format: u32) -> Result<(T, Lines), Diagnostic> {
    const MOST_BYTES: u64 = 64 << 20;
    #[derive(Deserialize)]
    struct Versioned {
        format: Option<u32>,
    }
    let text = text(path, kind, MOST_BYTES)?;
    let at = |line| Source::new(&path.to_string_lossy(), line);
    let lines = Lines([0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect());
    let malformed = |error: toml::de::Error| {
        let line = error.span().map_or(0, |span| lines.of(span.start));
        let help = match (line as usize).checked_sub(1).and_then(|index| text.lines().nth(index)) {
            Some(line) if line.contains(['“', '”', '‘', '’']) => "write straight quotes (\"), not curly ones",
            Some(line) if line.contains('\u{a0}') => "write plain spaces, not non-breaking ones",
            _ => "see docs/ci.md for each key's form",
        };
        Diagnostic::at(&at(line), format!("cannot read this {kind}: {}", error.message().trim())).help(help)
    };
    match toml::from_str::<Versioned>(&text).map_err(malformed)?.format {
        Some(found) if found == format => Ok((toml::from_str(&text).map_err(malformed)?, lines)),
        Some(found) => {
            let cause = format!("this {kind} has format {found}, but this bimap reads format {format}");
            Err(Diagnostic::at(&at(0), cause).help("use the bimap that it was written for"))
        }
        None => Err(Diagnostic::at(&at(0), format!("this {kind} has no `format` key"))
            .help(format!("start it with `format = {format}`"))),
    }
}

/// The way from the current folder, so that specs and reports are the same on any machine.
pub fn relative(path: &Path) -> PathBuf {
    let from_here = || {
        // The current folder is named with no link in it. A link to the file itself is kept, for its name.
        let real = fs::canonicalize(path.parent()?).ok()?.join(path.components().next_back()?);
        let way = pathdiff::diff_paths(real, env::current_dir().ok()?)?;
        Some(if way.as_os_str().is_empty() { ".".into() } else { way })
    };
    path.is_absolute().then(from_here).flatten().unwrap_or(path.into())
}

/// As [`relative`], but a folder of the system's, which shares nothing with the current one, keeps its name.
pub fn near(path: &Path) -> PathBuf {
    let top = |path: &Path| path.components().nth(1).map(|top| top.as_os_str().to_owned());
    let real = fs::canonicalize(path).ok().filter(|real| env::current_dir().is_ok_and(|here| top(&here) == top(real)));
    real.map_or(path.into(), |real| relative(&real))
}
