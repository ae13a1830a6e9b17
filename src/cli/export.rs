//! `bimap up` and `bimap down`, and the files that `extract` and `verify` write in the same way.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::json;

use super::{Options, inputs::read_spec, out, signals, warn};
use crate::{
    c, down,
    error::{Diagnostic, Result},
    evidence::{Lessons, proof},
    extract,
    integrate::{self, roster::Roster},
    model,
    report::Verdict,
    spec::Spec,
    templates::{Generated, NotGenerated},
    up,
};

#[derive(Clone, Copy, ValueEnum)]
pub enum Model {
    /// CSP#, for PAT
    Csp,
    /// CSPM, for FDR
    Cspm,
    /// Promela, for SPIN
    Promela,
    /// SMV, for NuSMV and nuXmv
    Smv,
    /// The abstract state machine, for Graphviz
    Dot,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Annotation {
    /// A harness for CBMC
    Cbmc,
    /// Contracts for Frama-C
    Acsl,
    /// C that wraps the API and checks at run time what was not proved
    Monitor,
}

/// The Promela and the SMV are written only when they are asked for.
const MODELS: [up::Target; 3] = [up::Target::Csp, up::Target::Cspm, up::Target::Dot];
const ANNOTATIONS: [(down::Target, &str); 2] = [(down::Target::Cbmc, "cbmc.c"), (down::Target::Acsl, "acsl.c")];

pub fn up(path: &Path, to: Model, options: &Options) -> Result<()> {
    let spec = read(path, options)?.narrowed();
    let (target, model) = (up::Target::ALL[to as usize], model::Model::new(&spec, &spec.exported_questions()));
    let files = up::render(&[target], &model, &options.limits(), options.templates.as_deref());
    files.into_iter().try_for_each(|file| write_one(file, path, &spec, options))
}

pub fn down(path: &Path, to: Annotation, options: &Options) -> Result<()> {
    let spec = read(path, options)?;
    let Some(&(target, _)) = ANNOTATIONS.get(to as usize) else { return monitor(path, spec, options) };
    let lessons = annotations(&spec, options)?;
    let [file] = down::render([target], &spec, &lessons, &options.out, options.templates.as_deref());
    write_one(file, path, &spec, options)
}

/// It verifies first, since what is proved of the C as it is now needs no check.
fn monitor(path: &Path, spec: Spec, options: &Options) -> Result<()> {
    let extraction = options.timed("extract", || extract::compare(spec, !options.no_reduce))?;
    let plan = integrate::Options { only: Vec::new(), ..options.plan(Roster::new(&options.engines)?) };
    let (report, spec) = (integrate::verify(&extraction, &plan)?.report, extraction.written());
    let is_proved = |id: &str| report.properties.iter().any(|it| it.id == id && it.verdict == Verdict::Proved);
    let prototypes = c::prototypes::prototypes(&spec.origin)?;
    let file = down::monitor::render((spec, &prototypes), &is_proved, &options.out, options.templates.as_deref());
    write_one(file.inspect(|it| warn(&it.1)).map(|it| it.0), path, spec, options)
}

pub fn annotations(spec: &Spec, options: &Options) -> Result<Lessons> {
    options.timed("prove", || integrate::annotations::find(spec, &options.engines, options.limits()))
}

fn read(path: &Path, options: &Options) -> Result<Spec> {
    read_spec(path, options.origin(&[]))
}

fn write_one(
    file: std::result::Result<Generated, NotGenerated>,
    path: &Path,
    spec: &Spec,
    options: &Options,
) -> Result<()> {
    let file = file.map_err(NotGenerated::into_diagnostic)?;
    let written = Exports { files: vec![file], ..Exports::default() }.write(spec, &[path.into()], options)?;
    options.print(|| format!("wrote {}\n", written.join(", ")), || json!({ "files": written }));
    Ok(())
}

/// Files to write, and the exports that the spec does not allow.
#[derive(Default)]
pub struct Exports {
    pub files: Vec<Generated>,
    pub refusals: Vec<Diagnostic>,
    /// How the names of earlier files start that these replace, or that would now mislead.
    pub outdated: Vec<&'static str>,
}

impl Exports {
    /// With none, no earlier run's are left to mislead.
    pub fn none() -> Self {
        let own = [integrate::TEST_PREFIX, proof::FOLDER];
        Self { outdated: Self::names().chain(own).collect(), ..Self::default() }
    }

    fn names() -> impl Iterator<Item = &'static str> {
        MODELS.map(up::Target::file_name).into_iter().chain(ANNOTATIONS.map(|(_, name)| name))
    }

    /// The usual models and every annotated form.
    pub fn of(written: &Spec, lessons: &Lessons, options: &Options) -> Result<Self> {
        let (mut exports, templates) = (Self::default(), options.templates.as_deref());
        let up = || {
            let model = model::Model::new(&written.clone().narrowed(), &written.exported_questions());
            up::render(&MODELS, &model, &options.limits(), templates)
        };
        let down = || down::render(ANNOTATIONS.map(|(target, _)| target), written, lessons, &options.out, templates);
        let (models, annotated) = rayon::join(|| options.timed("up", up), || options.timed("down", down));
        Self::names().zip(models.into_iter().chain(annotated)).try_for_each(|(name, file)| exports.add(name, file))?;
        Ok(exports)
    }

    fn add(&mut self, name: &'static str, file: std::result::Result<Generated, NotGenerated>) -> Result<()> {
        match file {
            Ok(file) => self.files.push(file),
            Err(NotGenerated::BadInput(problem)) => return Err(problem.into()),
            Err(NotGenerated::Refused(reason)) => {
                self.refusals.push(Diagnostic { cause: format!("{name} is not written: {}", reason.cause), ..reason });
                self.outdated.push(name);
            }
        }
        Ok(())
    }

    /// Gives the paths written.
    pub fn write(&self, spec: &Spec, inputs: &[PathBuf], options: &Options) -> Result<Vec<String>> {
        let inputs: Vec<_> = inputs.iter().cloned().chain(spec.origin.files.iter().map(PathBuf::from)).collect();
        signals::refuse_if_stopped()?;
        out::write(&options.out, &self.files, &self.outdated, &inputs)
    }
}
