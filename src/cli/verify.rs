//! `bimap verify` and `bimap merge`

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{
    BAD_INPUT, Options,
    export::Exports,
    inputs::Inputs,
    module::{self, Checked},
    options::Require,
    project::{self, Assignment},
    publish::Publisher,
    worker::{INTERRUPTED, Job},
};
use crate::{
    cancel, config,
    error::{Diagnostic, Result},
    report::{
        self, Report,
        combine::{self, Shard},
    },
};

pub fn run(files: &[PathBuf], options: &Options) -> Result<u8> {
    match files {
        [] if !Path::new(config::FILE).exists() => {
            Err(Diagnostic::new(format!("no file is named, and there is no {} here", config::FILE))
                .help("name the C and its requirements, as in `bimap verify src/api.c req.md`")
                .into())
        }
        [] => of_project(Path::new(config::FILE), options),
        [file] if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) => of_project(file, options),
        _ => of_files(&Inputs::sort(files)?, options),
    }
}

/// They are one module, so only the first shard has anything to check.
fn of_files(inputs: &Inputs, options: &Options) -> Result<u8> {
    let job = Job { files: inputs.all(), options: options.clone() };
    let run = Run::new(vec![Assignment { name: String::new(), sources: inputs.sources.clone(), job }], options)?;
    let nothing = |report| Checked { report, exports: Exports::none(), inputs: inputs.all() };
    let Checked { report, exports, inputs } = match run.assignments.is_empty() {
        true => nothing(Report::default()),
        false => match module::check(inputs, false, options) {
            Err(_) if cancel::is_requested() => nothing(run.abandoned()),
            checked => checked?,
        },
    };
    run.publisher.publish(run.complete(report), exports, inputs)
}

fn of_project(path: &Path, options: &Options) -> Result<u8> {
    let project = config::read(path)?;
    let options = &Options {
        baseline: options.baseline.clone().or(project.baseline),
        require: options.require.or(project.requires_proof.then_some(Require::Proved)),
        ..options.clone()
    };
    let run = Run::new(project::assign(project.modules, options)?, options)?;
    let (report, has_bad_input) = project::check(&run.assignments, options)?;
    let code = run.publisher.publish(run.complete(report), Exports::none(), run.inputs())?;
    Ok(if has_bad_input { BAD_INPUT } else { code })
}

pub fn merge(paths: &[PathBuf], options: &Options) -> Result<u8> {
    let publisher = Publisher::new(options)?;
    let read = |path: &PathBuf| {
        let path = if path.is_dir() { path.join(report::JSON) } else { path.clone() };
        Report::read(&path, "name the report.json of each shard").map(|report| (path, report))
    };
    let (paths, reports): (Vec<_>, Vec<_>) = paths.iter().map(read).process_results(|reports| reports.unzip())?;
    let mut report = combine::merge(paths.iter().map(|it| it.display().to_string()).zip(reports).collect())?;
    report.requires_proof |= options.require.is_some();
    publisher.publish(report, Exports::default(), paths)
}

/// What one `verify` has to check.
struct Run<'o> {
    assignments: Vec<Assignment>,
    shard: Option<Shard>,
    publisher: Publisher,
    options: &'o Options,
}

impl<'o> Run<'o> {
    fn new(mut assignments: Vec<Assignment>, options: &'o Options) -> Result<Self> {
        let publisher = Publisher::new(options)?;
        let shard = options.shard.map(|(index, count)| Shard {
            index,
            count,
            modules: assignments.iter().map(|it| it.name.clone()).collect(),
            settings: settings(&assignments, &publisher),
        });
        if let Some(shard) = &shard {
            assignments = assignments.drain(shard.range()).collect();
        }
        let run = Self { assignments, shard, publisher, options };
        run.publisher.fall_back_on(Report { interrupted: true, ..run.complete(run.abandoned()) }, run.inputs());
        Ok(run)
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.assignments.iter().flat_map(|it| it.job.files.clone()).collect()
    }

    fn abandoned(&self) -> Report {
        Report::join(
            self.assignments.iter().map(|it| Report::unchecked(it.sources.clone(), INTERRUPTED).named(&it.name)),
        )
    }

    fn complete(&self, report: Report) -> Report {
        Report {
            requires_proof: self.options.require.is_some(),
            interrupted: cancel::is_requested() || report.interrupted,
            only: self.options.only.iter().map(|id| id.trim().into()).unique().collect(),
            shard: self.shard.clone(),
            ..report
        }
    }
}

/// A hash of all that decides what a shard checks and what passes.
fn settings(assignments: &[Assignment], publisher: &Publisher) -> String {
    let each = assignments.iter().map(|Assignment { job: Job { files, options: it }, .. }| {
        format!("{:?}", (files, it.origin(&[]), &it.engines, &it.only, it.clients, it.calls, it.require.is_some()))
    });
    report::fingerprint(&[env!("CARGO_PKG_VERSION"), &each.collect::<String>(), &format!("{:?}", publisher.baseline)])
}
