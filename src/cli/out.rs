//! The output folder. Each file appears whole or not at all, and nothing of the user's is lost.
//!
//! A list of hashes tells bimap's own files from those that a person has put there or edited. Such a file
//! is moved aside before its name is used again, and one that is an input is never touched.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Permissions},
    hash::Hasher,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use itertools::Itertools;
use tempfile::TempPath;

use super::warn;
use crate::{
    error::{Diagnostic, Result},
    spec::Source,
    templates::Generated,
};

const HASHES: &str = ".bimap-files.json";

/// Writes the files, and removes bimap's own earlier ones whose names start with an `outdated` one. Gives the paths written.
pub fn write(folder: &Path, files: &[Generated], outdated: &[&str], inputs: &[PathBuf]) -> Result<Vec<String>> {
    let inputs: BTreeSet<_> = inputs.iter().filter_map(|input| fs::canonicalize(input).ok()).collect();
    let is_input = |path: &Path| fs::canonicalize(path).is_ok_and(|path| inputs.contains(&path));
    if let Some(path) = files.iter().map(|file| folder.join(&file.name)).find(|path| is_input(path)) {
        return Err(problem(&path, "this input would be overwritten".into()).into());
    }
    write_all(folder, files, outdated).map_err(|error| cannot_write(folder, error))?;
    Ok(files.iter().map(|file| folder.join(&file.name).display().to_string()).collect())
}

/// Before the work, so that none is wasted. It leaves nothing behind.
pub fn check_writable(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(nearest).map_err(|error| cannot_write(folder, error))?;
    Ok(())
}

fn write_all(folder: &Path, files: &[Generated], outdated: &[&str]) -> io::Result<()> {
    let _writing = hold();
    fs::create_dir_all(folder)?;
    // Two runs into one folder take turns.
    let lock = fs::File::open(folder)?;
    lock.lock()?;
    let mut hashes = known_hashes(folder);
    let is_link = |inner: &str| folder.join(inner).is_symlink();
    let is_outdated = |name: &String| {
        let is_within =
            name.rsplit_once('/').is_none_or(|(inner, _)| outdated.contains(&&*format!("{inner}/")) && !is_link(inner));
        is_within && outdated.iter().any(|start| name.starts_with(start))
    };
    let written: BTreeSet<_> = files.iter().map(|file| &file.name).collect();
    for inner in written.iter().filter_map(|name| Some(name.rsplit_once('/')?.0)).dedup() {
        make_within(folder, inner)?;
    }
    // A full disk shows here, and then leaves the earlier run's files as they were.
    let drafts: Vec<_> = files.iter().map(|file| draft(&folder.join(&file.name), &file.text)).try_collect()?;
    for (name, known) in hashes.extract_if(.., |name, _| is_outdated(name) && !written.contains(name)) {
        if fs::read(folder.join(&name)).is_ok_and(|bytes| known == hash(&bytes)) {
            fs::remove_file(folder.join(name))?;
        }
    }
    for (Generated { name, text }, draft) in files.iter().zip(drafts) {
        let path = folder.join(name);
        let is_users = |bytes: Vec<u8>| bytes != text.as_bytes() && hashes.get(name) != Some(&hash(&bytes));
        if path.is_file() && fs::read(&path).map_or(true, is_users) {
            move_aside(&path)?;
        }
        draft.persist(path)?;
        hashes.insert(name.clone(), hash(text.as_bytes()));
    }
    let path = folder.join(HASHES);
    Ok(draft(&path, &format!("{:#}\n", serde_json::json!(hashes)))?.persist(path)?)
}

/// While this is held, no file is being written.
pub fn hold() -> MutexGuard<'static, ()> {
    static WRITING: Mutex<()> = Mutex::new(());
    WRITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the path of a folder in the output folder.
pub fn inner_folder(folder: &Path, inner: &str) -> Result<PathBuf> {
    let _writing = hold();
    Ok(fs::create_dir_all(folder)
        .and_then(|()| make_within(folder, inner))
        .map_err(|error| cannot_write(folder, error))?)
}

fn make_within(folder: &Path, inner: &str) -> io::Result<PathBuf> {
    Path::new(inner).iter().try_fold(folder.to_owned(), |outer, name| {
        let path = outer.join(name);
        // A link would lead out of the folder.
        if path.is_symlink() || path.is_file() {
            move_aside(&path)?;
        }
        fs::create_dir_all(&path).map(|()| path)
    })
}

fn problem(path: &Path, cause: String) -> Diagnostic {
    Diagnostic::at(&Source::new(&path.to_string_lossy(), 0), cause).help("name another folder with --out")
}

fn cannot_write(folder: &Path, error: io::Error) -> Diagnostic {
    problem(folder, format!("cannot write here: {error}"))
}

fn known_hashes(folder: &Path) -> BTreeMap<String, String> {
    fs::read(folder.join(HASHES)).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default()
}

/// For a file that people edit and refer to by name, so that theirs is not even moved aside.
pub fn vacant_name(folder: &Path, stem: &str, extension: &str) -> String {
    let hashes = known_hashes(folder);
    let is_ours = |name: &String| fs::read(folder.join(name)).is_ok_and(|it| hashes.get(name) == Some(&hash(&it)));
    let numbered = (2..).map(|number| format!("{stem}-{number}.{extension}"));
    let mut names = [format!("{stem}.{extension}")].into_iter().chain(numbered);
    names.find(|name| folder.join(name).symlink_metadata().is_err() || is_ours(name)).unwrap_or_default()
}

fn move_aside(path: &Path) -> io::Result<()> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("kept-{number}")));
    let kept = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
    fs::rename(path, &kept)?;
    let cause = format!("bimap did not write this file as it was, so that version is kept as {}", kept.display());
    warn(&[Diagnostic::at(&Source::new(&path.to_string_lossy(), 0), cause)
        .help("keep the files that you edit outside the output folder")]);
    Ok(())
}

/// A temporary file beside `path`.
fn draft(path: &Path, text: &str) -> io::Result<TempPath> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    Ok(file.into_temp_path())
}

pub fn hash(bytes: &[u8]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(bytes);
    format!("{:016x}", hasher.finish())
}
