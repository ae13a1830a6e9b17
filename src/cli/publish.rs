//! The end of `verify` and `merge`: applies the baseline, writes each form of the report, and prints one.

use std::{fs, path::PathBuf};

use super::{Options, export::Exports, out, signals, stored};
use crate::{
    error::Result,
    report::{self, Report, baseline::Baseline, terminal},
    templates::{Generated, NotGenerated},
};

const BASELINE: &str = "baseline.toml";
/// Where the baseline that is in use has that name.
const NEXT_BASELINE: &str = "baseline-next.toml";

#[derive(Clone)]
pub struct Publisher {
    options: Options,
    pub baseline: Option<Baseline>,
}

impl Publisher {
    /// Before the work, so that a bad baseline or output folder wastes none.
    pub fn new(options: &Options) -> Result<Self> {
        out::check_writable(&options.out)?;
        Ok(Self { options: options.clone(), baseline: options.baseline.as_deref().map(Baseline::read).transpose()? })
    }

    /// No earlier run's report is left to pass for this one's, even if the engines do not stop when they are asked.
    pub fn fall_back_on(&self, report: Report, inputs: Vec<PathBuf>) {
        let publisher = self.clone();
        signals::before_leaving(Some(Box::new(move || drop(publisher.write(report, Exports::none(), inputs)))));
    }

    /// Gives the exit code.
    pub fn publish(&self, report: Report, exports: Exports, inputs: Vec<PathBuf>) -> Result<u8> {
        signals::before_leaving(None);
        self.write(report, exports, inputs)
    }

    fn write(&self, mut report: Report, mut exports: Exports, mut inputs: Vec<PathBuf>) -> Result<u8> {
        let options = &self.options;
        report.judge();
        self.baseline.iter().for_each(|baseline| baseline.apply(&mut report));
        let excerpts = stored::excerpts(&report.modules);
        let forms = options.timed("report", || report.files(&excerpts, options.templates.as_deref()));
        exports.files.extend(forms.map_err(NotGenerated::into_diagnostic)?);

        let in_use = options.baseline.as_ref().and_then(|path| fs::canonicalize(path).ok());
        let is_in_use = in_use.is_some() && in_use == fs::canonicalize(options.out.join(BASELINE)).ok();
        let name = if is_in_use { NEXT_BASELINE } else { BASELINE };
        exports.files.push(Generated { name: name.into(), text: Baseline::text_for(&report) });
        inputs.extend(in_use);
        out::write(&options.out, &exports.files, &exports.outdated, &inputs)?;

        let html = options.out.join(report::HTML);
        let text = || terminal::render(&report, &excerpts, &html.to_string_lossy(), options.look());
        options.print(text, || serde_json::json!(report));
        Ok(options.exit_code(&report))
    }
}
