//! `bimap verify`

use std::path::PathBuf;

use super::{Options, explain, export::Exports, extract::spec_file, inputs::Inputs, out, warn};
use crate::{
    engine::proof,
    error::Result,
    integrate::{self, Verification, roster::Roster},
    report::{markdown, terminal},
    templates::Generated,
};

pub fn run(files: &[PathBuf], options: &Options) -> Result<u8> {
    keep_freed_memory();
    let (inputs, plan) = (Inputs::sort(files)?, options.plan(Roster::new(&options.engines)?));
    let extraction = inputs.extract(options)?;
    let Verification { mut report, annotations, files: written, timings } = integrate::verify(&extraction, &plan)?;
    timings.into_iter().for_each(|(engine, time)| options.note_time(engine, time));

    let mut exports = Exports::of(extraction.written(), &annotations, options)?;
    report.warnings = extraction.warnings.iter().chain(&exports.refusals).map(|it| it.on_one_line()).collect();
    let spec = inputs.spec.is_none().then(|| spec_file(extraction.written(), options));
    explain::stamp(&mut report, &extraction.spec, files);
    let reviewed = inputs.spec.and_then(|path| report.inputs.get(path.to_str()?).cloned());
    report.spec = spec.as_ref().map(|it| out::hash(it.text.as_bytes())).or(reviewed).unwrap_or_default();
    exports.files.extend(spec);
    exports.files.extend(written);
    exports.outdated.extend([integrate::TEST_PREFIX, proof::FOLDER]);
    exports.add("report.md", options.timed("report", || markdown::render(&report, options.templates.as_deref())))?;
    exports.files.push(Generated { name: "report.json".into(), text: report.json() });
    exports.write(&extraction.spec, files, options)?;
    warn(&[extraction.warnings, exports.refusals].concat());
    options.print(|| terminal::render(&report), || serde_json::json!(report));
    Ok(report.verdict.exit_code())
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
