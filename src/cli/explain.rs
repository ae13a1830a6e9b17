//! `bimap explain`

use std::{
    fs,
    path::{Path, PathBuf},
};

use itertools::{Either, Itertools};
use serde_json::json;

use super::{
    Options,
    inputs::is_document,
    options::Explain,
    out::{self, hash},
    stored, warn,
};
use crate::{
    error::{Diagnostic, Error, Result, nearest},
    extract, files, integrate,
    report::{self, Excerpts, Module, Property, RUN_AGAIN, Report, dot, explain::Explanation, steps},
    spec::{Source, Spec, text},
    templates::Generated,
};

const HINTS: &str = "hints.md";
const DRAWING: &str = "explanation.dot";

pub fn run(request: &Explain, options: &Options) -> Result<()> {
    let help = "run `bimap verify` first, or name its output folder with --out";
    let report = Report::read(&options.out.join(report::JSON), help)?;
    let property = find(&report, request.id.trim())?;
    let module = report.module_of(property).cloned().unwrap_or_default();
    let excerpts = stored::excerpts([&module]);
    if let Some(number) = request.step {
        return take_step(property, (number.get(), request.with.as_deref()), options);
    }
    check_inputs(&module, &excerpts)?;
    if request.to.is_some() {
        let nothing = || {
            Diagnostic::new(format!("`{}` has no proof tree and no heap to draw", property.id))
                .help("leave out --to, to see what it has")
        };
        let text = dot::render(property).ok_or_else(nothing)?;
        let files = out::write(&options.out, &[Generated { name: DRAWING.into(), text: text.clone() }], &[], &[])?;
        options.print(|| text, || json!({ "files": files }));
        return Ok(());
    }
    let is_sliced =
        property.findings.is_empty() && property.verdict >= report::Verdict::Unknown && module.unchecked.is_none();
    let slice = is_sliced.then(|| read_spec(&module, &options.out.join(Module::folder(&module.name)))).flatten();
    let slice = slice.and_then(|spec| integrate::static_slice(&spec, &report, property));
    let explanation = Explanation::new(property, slice, &excerpts, request.full);
    options.print(|| explanation.text(), || json!(explanation));
    Ok(())
}

/// Steps add up in one file, which is a document like any other.
fn take_step(property: &Property, (number, formula): (usize, Option<&str>), options: &Options) -> Result<()> {
    let refusal = |cause: String| {
        Diagnostic::new(cause).help(format!("`bimap explain {}` lists the steps that apply", property.id))
    };
    let step =
        steps::of(property).into_iter().nth(number - 1).ok_or_else(|| refusal(format!("there is no step {number}")))?;
    let formula = formula.map(|it| it.split_whitespace().join(" "));
    if let Some(error) = formula.as_deref().and_then(|it| text::parse(it).err()) {
        return Err(Diagnostic::new(format!("cannot read the formula: {error}")).into());
    }
    let needs = if formula.is_some() { "takes no --with" } else { "needs a formula: give it with --with" };
    let hint =
        format!("- {}\n", step.completed(formula.as_deref()).ok_or_else(|| refusal(format!("step {number} {needs}")))?);
    let path = options.out.join(HINTS);
    let earlier = if path.exists() { files::text(&path, "file of hints", 1 << 20)? } else { "## Hints\n\n".into() };
    let text = if earlier.contains(&hint) { earlier } else { earlier + &hint };
    let files = out::write(&options.out, &[Generated { name: HINTS.into(), text: text.clone() }], &[], &[])?;
    let told = || {
        format!(
            "{text}\nThis is in {}. Paste it into your document, or name that file beside it, and verify again.\n",
            files[0]
        )
    };
    options.print(told, || json!({ "files": files, "hints": text }));
    Ok(())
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
fn check_inputs(module: &Module, excerpts: &Excerpts) -> Result<()> {
    let unread = module.inputs.keys().filter(|file| !excerpts.files.contains_key(*file));
    let (changed, missing): (Vec<_>, Vec<_>) = unread.partition_map(|file| {
        let problem = |cause: String| Diagnostic::at(&Source::new(file, 0), cause);
        match fs::metadata(file) {
            Ok(_) => Either::Left(problem("this file has changed since the last run".into()).help(RUN_AGAIN)),
            Err(error) => Either::Right(
                problem(format!("cannot tell whether this file has changed since the last run: {error}"))
                    .help("run `bimap explain` in the folder where `bimap verify` ran"),
            ),
        }
    });
    Error::unless_empty(changed)?;
    warn(&missing);
    Ok(())
}

/// The spec of the run: the reviewed one that it was given, or the one that it wrote.
fn read_spec(module: &Module, folder: &Path) -> Option<Spec> {
    let inputs = || module.inputs.keys().map(PathBuf::from);
    let mut files = inputs().chain([folder.join("spec.yaml")]);
    let file = files.find(|file| fs::read(file).is_ok_and(|bytes| hash(&bytes) == module.spec));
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
