//! `bimap explain`

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Options, inputs::is_document, out::hash, warn};
use crate::{
    error::{Diagnostic, Error, Result, nearest},
    extract, integrate,
    report::{
        self, Property, Report,
        explain::{Excerpts, Explanation},
    },
    spec::{Source, Spec},
};

const RUN_AGAIN: &str = "run `bimap verify` again";

pub fn run(id: &str, is_full: bool, options: &Options) -> Result<()> {
    let report = read_report(&options.out.join("report.json"))?;
    let property = find(&report, id.trim())?;
    let excerpts = read_inputs(&report)?;
    let is_sliced = property.findings.is_empty() && property.verdict >= report::Verdict::Unknown;
    let slice = is_sliced.then(|| read_spec(&report, &options.out)).flatten();
    let slice = slice.and_then(|spec| integrate::static_slice(&spec, &report, &property.id));
    let explanation = Explanation::new(property, slice, &excerpts, is_full);
    options.print(|| explanation.text(), || json!(explanation));
    Ok(())
}

/// Notes what the run was made from, so that `explain` can tell whether it still holds.
pub fn stamp(report: &mut Report, spec: &Spec, named: &[PathBuf]) {
    let lines = spec.steps().map(|step| &step.source).chain(spec.requirements.iter().map(|it| &it.source));
    let files = lines.map(|it| &*it.file).chain(named.iter().filter_map(|it| it.to_str()));
    let files: BTreeSet<_> = files.chain(spec.origin.files.iter().map(String::as_str)).collect();
    // The system's headers differ between machines, and the report should not.
    let is_users = |file: &&str| Path::new(file).is_relative() || named.iter().any(|it| it.as_os_str() == *file);
    let hashed = files.into_iter().filter(is_users).filter_map(|file| Some((file.into(), hash(&fs::read(file).ok()?))));
    report.inputs = hashed.collect();
}

fn read_report(path: &Path) -> Result<Report> {
    let problem = |cause: String| Diagnostic::at(&Source::new(&path.to_string_lossy(), 0), cause);
    let bytes = fs::read(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => problem("there is no report of a run here".into())
            .help("run `bimap verify` first, or name its output folder with --out"),
        _ => problem(format!("cannot read this report: {error}")).help(RUN_AGAIN),
    })?;
    let damaged = |error: serde_json::Error| {
        problem(format!("this is not a report as bimap writes them: {error}")).help(RUN_AGAIN)
    };
    let report: Value = serde_json::from_slice(&bytes).map_err(damaged)?;
    if let Some(format) = report.get("format").filter(|format| **format != report::FORMAT) {
        let cause = format!("this report has format {format}, and this bimap reads format {}", report::FORMAT);
        return Err(problem(cause).help(RUN_AGAIN).into());
    }
    Ok(serde_json::from_value(report).map_err(damaged)?)
}

fn find<'r>(report: &'r Report, id: &str) -> Result<&'r Property> {
    let properties = || report.properties.iter();
    let found = properties().find(|it| it.id == id).or_else(|| properties().find(|it| it.id.eq_ignore_ascii_case(id)));
    let unknown = || {
        let nearest = nearest(id, properties().map(|it| it.id.as_str())).unwrap_or_default();
        Diagnostic::new(format!("the last run has no property `{id}`"))
            .help(format!("did you mean `{nearest}`? A run with --only reports only what that names"))
    };
    Ok(found.ok_or_else(unknown)?)
}

/// A file that has changed makes the report untrue. One that is not here only leaves it without excerpts.
fn read_inputs(report: &Report) -> Result<Excerpts> {
    let (mut texts, mut changed, mut missing) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (file, known) in &report.inputs {
        let problem = |cause: String| Diagnostic::at(&Source::new(file, 0), cause);
        match fs::read(file) {
            Ok(bytes) if hash(&bytes) == *known => {
                let text = encoding_rs::UTF_8.decode(&bytes).0;
                texts.insert(file.clone(), text.lines().map(String::from).collect());
            }
            Ok(_) => changed.push(problem("this file has changed since the last run".into()).help(RUN_AGAIN)),
            Err(error) => missing.push(
                problem(format!("cannot tell whether this file has changed since the last run: {error}"))
                    .help("run `bimap explain` in the folder where `bimap verify` ran"),
            ),
        }
    }
    Error::unless_empty(changed)?;
    warn(&missing);
    Ok(Excerpts(texts))
}

/// The spec of the run: the reviewed one that it was given, or the one that it wrote.
fn read_spec(report: &Report, folder: &Path) -> Option<Spec> {
    let inputs = || report.inputs.keys().map(PathBuf::from);
    let mut files = inputs().chain([folder.join("spec.yaml")]);
    let file = files.find(|file| fs::read(file).is_ok_and(|bytes| hash(&bytes) == report.spec));
    let Some(spec) = file.as_ref().and_then(|file| extract::read_spec(file).ok()) else {
        warn(&[Diagnostic::new("the spec of the last run is gone or changed, so no slice is shown").help(RUN_AGAIN)]);
        return None;
    };
    // A step of that spec stands for several lines of C, so the C is read again where it can be.
    let documents = inputs().filter(|file| is_document(file)).collect_vec();
    let is_extracted = !inputs().any(|it| Some(&it) == file.as_ref());
    let unreduced = is_extracted.then(|| extract::extract(&spec.origin, &documents, false).ok()).flatten();
    Some(unreduced.map_or(spec, |it| it.spec))
}
