//! Checks one module.

use std::path::PathBuf;

use super::{Options, export::Exports, extract::spec_file, inputs::Inputs, out, progress, signals, stored, warn};
use crate::{
    cancel,
    error::Result,
    evidence::proof,
    integrate::{self, Verification, roster::Roster},
    limits::Limits,
    report::Report,
};

pub struct Checked {
    pub report: Report,
    /// Its spec, models, tests and certificates, still to be written.
    pub exports: Exports,
    /// The files that those must not replace.
    pub inputs: Vec<PathBuf>,
}

/// A project's module is searched for all its findings, as one with a baseline is, so that a baseline can be made.
pub fn check(inputs: &Inputs, is_of_project: bool, options: &Options) -> Result<Checked> {
    keep_freed_memory();
    let mut plan = options.plan(Roster::new(&options.engines)?);
    plan.limits = Limits { seeks_all: plan.limits.seeks_all || is_of_project, ..plan.limits };
    let extraction = inputs.extract(options)?;
    signals::refuse_if_stopped()?;
    progress::stage("proving and searching");
    let Verification { mut report, warnings, annotations, files, timings } = integrate::verify(&extraction, &plan)?;
    timings.into_iter().for_each(|(engine, time)| options.note_time(engine, time));

    let exports = (!cancel::is_requested()).then(|| Exports::of(extraction.written(), &annotations, options));
    let mut exports = exports.filter(|_| !cancel::is_requested()).transpose()?.unwrap_or_else(Exports::none);
    let warnings = [extraction.warnings.clone(), warnings, exports.refusals.clone()].concat();
    report.warnings = warnings.iter().map(|it| it.on_one_line()).collect();
    warn(&warnings);
    let (spec, module) =
        (inputs.spec.is_none().then(|| spec_file(extraction.written(), options)), &mut report.modules[0]);
    module.inputs = stored::stamp(&extraction.spec, &inputs.all());
    let reviewed = inputs.spec.as_ref().and_then(|path| module.inputs.get(path.to_str()?).cloned());
    module.spec = spec.as_ref().map(|it| out::hash(it.text.as_bytes())).or(reviewed).unwrap_or_default();
    exports.files.extend(spec.into_iter().chain(files));
    exports.outdated.extend([integrate::TEST_PREFIX, proof::FOLDER]);
    let inputs = module.inputs.keys().chain(&extraction.spec.origin.files).map(PathBuf::from).collect();
    Ok(Checked { report, exports, inputs })
}

/// Each Z3 context takes megabytes. Unless told not to, glibc gives them back at once, and pays for every page again.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in
        [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20), (libc::M_TOP_PAD, 4 << 20)]
    {
        // SAFETY: `mallopt` takes the allocator's own lock, and changes no block that is in use.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
