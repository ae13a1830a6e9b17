//! What an earlier run left: its report, and the inputs that it was made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs, io,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::{
    inputs::{is_c, is_document},
    out::hash,
};
use crate::{
    error::{Diagnostic, Result},
    files,
    report::{self, Excerpts, Module, Report},
    spec::{Source, Spec},
};

pub const RUN_AGAIN: &str = "run `bimap verify` again";
const MAX_REPORT_BYTES: u64 = 2 << 30;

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

pub fn report(path: &Path, if_missing: &str) -> Result<Report> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Option<Value>,
    }
    let problem =
        |line: usize, cause: String| Diagnostic::at(&Source::new(&path.to_string_lossy(), line as u32), cause);
    if fs::metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return Err(problem(0, "there is no report of a run here".into()).help(if_missing).into());
    }
    let text = files::text(path, "report", MAX_REPORT_BYTES)?;
    let damaged = |error: serde_json::Error| {
        problem(error.line(), format!("this is not a report as bimap writes them: {error}")).help(RUN_AGAIN)
    };
    let Versioned { format } = serde_json::from_str(&text).map_err(damaged)?;
    if let Some(format) = format.filter(|format| *format != report::FORMAT) {
        let cause = format!("this report has format {format}, and this bimap reads format {}", report::FORMAT);
        return Err(problem(0, cause).help(RUN_AGAIN).into());
    }
    let report: Report = serde_json::from_str(&text).map_err(damaged)?;
    match report.by_module().map(|(_, properties)| properties.len()).sum::<usize>() == report.properties.len() {
        true => Ok(report),
        false => Err(problem(0, "this report's properties are not those of its modules".into()).help(RUN_AGAIN).into()),
    }
}
