//! The inputs that a report was made from: their hashes, and their text if they are unchanged.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;

use super::{
    inputs::{is_c, is_document},
    out::hash,
};
use crate::{
    report::{Excerpts, Module},
    spec::Spec,
};

/// A hash of each file that a run was made from, by which to tell later whether its report still holds.
pub fn stamp(spec: &Spec, named: &[PathBuf]) -> BTreeMap<String, String> {
    let lines = spec.steps().map(|step| &step.source).chain(spec.requirements.iter().map(|it| &it.source));
    // A spec or a `#line` may name any file, and the reports quote these.
    let quoted = lines.map(|it| &*it.file).filter(|file| is_document(Path::new(file)) || is_c(Path::new(file)));
    let files = quoted.chain(named.iter().filter_map(|it| it.to_str()));
    let files: BTreeSet<_> = files.chain(spec.origin.files.iter().map(String::as_str)).collect();
    // The system's headers differ between machines, and the report should not.
    let users = files.into_iter().filter(|file| Path::new(file).is_relative());
    users.filter_map(|file| Some((file.into(), hash(&read_regular(file)?)))).collect()
}

/// A spec or a report may name a device or a pipe, which would never end.
fn read_regular(file: &str) -> Option<Vec<u8>> {
    Path::new(file).is_file().then(|| fs::read(file).ok())?
}

/// Of the inputs that are still as they were.
pub fn excerpts<'m>(modules: impl IntoIterator<Item = &'m Module>) -> Excerpts {
    let (mut excerpts, here) = (Excerpts::default(), env::current_dir().unwrap_or_default());
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    for (file, known) in modules.into_iter().flat_map(|it| &it.inputs).unique() {
        if let Some(bytes) = read_regular(file).filter(|bytes| hash(bytes) == *known) {
            excerpts
                .files
                .insert(file.clone(), encoding_rs::UTF_8.decode(&bytes).0.lines().map(String::from).collect());
        }
        let real = fs::canonicalize(file).ok().filter(|real| real.starts_with(root)).unwrap_or(here.join(file));
        excerpts.paths.extend(real.strip_prefix(root).ok().map(|path| (file.clone(), path.to_string_lossy().into())));
    }
    excerpts
}
