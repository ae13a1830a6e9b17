//! Reads the `report.json` of an earlier run.

use std::{fs, io, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::{FORMAT, Report};
use crate::{
    error::{Diagnostic, Result},
    files,
    spec::Source,
};

pub const RUN_AGAIN: &str = "run `bimap verify` again";
const MAX_BYTES: u64 = 2 << 30;

impl Report {
    pub fn read(path: &Path, if_missing: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Option<Value>,
        }
        let problem =
            |line: usize, cause: String| Diagnostic::at(&Source::new(&path.to_string_lossy(), line as u32), cause);
        if fs::metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Err(problem(0, "there is no report of a run here".into()).help(if_missing).into());
        }
        let text = files::text(path, "report", MAX_BYTES)?;
        let damaged = |error: serde_json::Error| {
            problem(error.line(), format!("this is not a report as bimap writes them: {error}")).help(RUN_AGAIN)
        };
        let Versioned { format } = serde_json::from_str(&text).map_err(damaged)?;
        if let Some(format) = format.filter(|format| *format != FORMAT) {
            let cause = format!("this report has format {format}, and this bimap reads format {FORMAT}");
            return Err(problem(0, cause).help(RUN_AGAIN).into());
        }
        let report: Report = serde_json::from_str(&text).map_err(damaged)?;
        match report.by_module().map(|(_, properties)| properties.len()).sum::<usize>() == report.properties.len() {
            true => Ok(report),
            false => {
                Err(problem(0, "this report's properties are not those of its modules".into()).help(RUN_AGAIN).into())
            }
        }
    }
}
