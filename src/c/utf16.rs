//! Sources and headers in UTF-16, which clang refuses. It is given copies in UTF-8 under their names.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs, io,
    path::{self, Path},
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::json;

use super::clang::plain;

/// Those that clang has refused.
fn known() -> MutexGuard<'static, BTreeSet<String>> {
    static KNOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn count() -> usize {
    known().len()
}

/// Takes note of the file that clang's messages refuse, if any.
pub fn learn_from(messages: &str) -> bool {
    let refusal = messages.lines().filter(|line| line.contains("UTF-16")).find_map(|it| it.split_once("detected in '"));
    let file = refusal.and_then(|(_, rest)| rest.rsplit_once("', but"));
    file.map(|(file, _)| known().insert(plain(file).into())).is_some()
}

/// For clang. The copies go in the folder.
pub fn options(folder: &Path) -> io::Result<Vec<OsString>> {
    let (files, mut roots) = (known().clone(), Vec::new());
    for (number, file) in files.iter().enumerate().filter(|(_, file)| Path::new(file).exists()) {
        let (name, copy) = (path::absolute(file)?, folder.join(format!("utf-8-{number}")));
        fs::write(&copy, as_clang_reads(file)?)?;
        roots.push(
            json!({ "type": "file", "name": name.to_string_lossy(), "external-contents": copy.to_string_lossy() }),
        );
    }
    if roots.is_empty() {
        return Ok(Vec::new());
    }
    let overlay = folder.join("overlay.json");
    fs::write(&overlay, json!({ "version": 0, "use-external-names": false, "roots": roots }).to_string())?;
    Ok(vec!["-ivfsoverlay".into(), overlay.into()])
}

pub fn as_clang_reads(file: &str) -> io::Result<Vec<u8>> {
    let bytes = fs::read(file)?;
    Ok(if known().contains(plain(file)) { encoding_rs::UTF_8.decode(&bytes).0.as_bytes().into() } else { bytes })
}
