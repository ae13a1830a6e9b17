//! The user's text files, however they were saved.

use std::{fs::File, io::Read, path::Path};

use crate::{error::Diagnostic, spec::Source};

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
