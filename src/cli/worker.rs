//! Each module of a project is checked by a process of its own. So none can change another's verdicts or use its
//! memory, and one that crashes leaves the others' answers.

use std::{env, io, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{BAD_INPUT, Options, inputs::Inputs, module, on_cores, out, printing::print, signals};
use crate::{
    cancel,
    error::{Diagnostic, Result},
    process,
    report::Report,
};

/// It is no part of the command line that users see.
pub const ARGUMENT: &str = "--as-worker";
pub const INTERRUPTED: &str = "the run was interrupted";
/// Less than the parent's, so that the parent has time to write the report.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub files: Vec<PathBuf>,
    pub options: Options,
}

pub struct Done {
    /// Or why there is none.
    pub report: std::result::Result<Report, String>,
    pub is_bad_input: bool,
    /// What the worker said on standard error.
    pub said: String,
}

impl Job {
    pub fn run(&self) -> Done {
        let start = || {
            let command = duct::cmd(env::current_exe()?, [ARGUMENT]).stdin_bytes(serde_json::to_vec(self)?);
            process::run_to_end(&command)
        };
        let finished = match start() {
            Ok(finished) => finished,
            Err(error) => return Done::without_report(format!("its process could not be run: {error}")),
        };
        let is_bad_input = finished.code == Some(BAD_INPUT.into());
        let said = String::from_utf8_lossy(&finished.stderr).into_owned();
        let report = serde_json::from_slice(&finished.stdout).map_err(|_| match finished.code {
            _ if is_bad_input => {
                said.lines().find_map(|line| line.strip_prefix("error: ")).unwrap_or("bad input").into()
            }
            _ if cancel::is_requested() => INTERRUPTED.into(),
            Some(code) => format!("bimap failed on it, with exit code {code}"),
            None => "its process was killed, perhaps for lack of memory; try a lower --jobs or --memory".into(),
        });
        Done { report, is_bad_input, said: if cancel::is_requested() { String::new() } else { said } }
    }
}

impl Done {
    pub fn without_report(why: String) -> Self {
        Self { report: Err(why), is_bad_input: false, said: String::new() }
    }
}

/// Does the job on standard input: writes the module's own files, and prints its report.
pub fn serve() -> Result<u8> {
    let job = serde_json::from_reader(io::stdin().lock());
    let Job { files, options } = job.map_err(|error| Diagnostic::new(format!("cannot read the job: {error}")))?;
    let work = || {
        let module::Checked { report, exports, inputs } = module::check(&Inputs::sort(&files)?, true, &options)?;
        out::write(&options.out, &exports.files, &exports.outdated, &inputs)?;
        print(Report { interrupted: cancel::is_requested(), ..report }.json().as_bytes());
        Ok(0)
    };
    signals::watch(PATIENCE, || on_cores(options.jobs, work))
}
