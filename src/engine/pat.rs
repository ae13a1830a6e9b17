//! Runs the user's own copy of PAT on the CSP# model, one assertion at a time.
//!
//! PAT's console exits with 0 whatever happens, and writes its verdict to a file:
//!
//! ```text
//! The Assertion (Plain() reaches bad_R1) is VALID.
//! The following trace leads to a state where the condition is satisfied.
//! <init -> start_plain -> call_invest.0.2 -> step_invest_entry.0>
//! ```

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    slice,
    time::Instant,
};

use itertools::Itertools;

use super::{Engine, Task};
use crate::{
    cancel,
    engine::export::{Export, Kind, Outcome, mentions, ran_out_of},
    evidence::Evidence,
    process,
    up::Target,
};

/// How the console's messages about a model or a command that it cannot use begin, in lower case.
const COMPLAINTS: [&str; 6] = [
    "parsing error",
    "runtime exception occurred",
    "error occurred",
    "invalid file name",
    "invalid folder name",
    "invalid arguments",
];

pub struct Pat {
    /// `PAT3.Console.exe`, which is run under Mono, or a program that takes the same arguments.
    pub path: PathBuf,
}

impl Pat {
    pub fn find() -> Option<Self> {
        process::find("pat", &["PAT3.Console.exe"]).map(|path| Self { path })
    }

    /// The program to start, and its first arguments.
    fn command_line(&self) -> Result<(PathBuf, Vec<OsString>), String> {
        let path = std::path::absolute(&self.path).map_err(|error| format!("cannot run PAT: {error}"))?;
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe")) {
            return Ok((path, Vec::new()));
        }
        let mono = process::find("mono", &["mono"]).ok_or("PAT needs Mono: install it, or set BIMAP_MONO")?;
        Ok((mono, vec![path.into()]))
    }

    fn ask(&self, model: &str, kind: Kind, deadline: Instant) -> Result<Outcome, String> {
        let cannot_run = |error: io::Error| format!("cannot run PAT: {error}");
        let folder = tempfile::tempdir().map_err(cannot_run)?;
        let (input, output) = (folder.path().join(Target::Csp.file_name()), folder.path().join("result.txt"));
        fs::write(&input, model).map_err(cannot_run)?;
        // Breadth first gives the shortest trace, but only these two kinds are known to offer it.
        let search = if matches!(kind, Kind::DeadlockFree | Kind::Reaches(_)) { "1" } else { "0" };
        let (program, mut arguments) = self.command_line()?;
        arguments.extend(["-csp".as_ref(), "-engine".as_ref(), Path::new(search), &input, &output].map(OsString::from));
        let command = process::command(&program, arguments).dir(folder.path());
        let finished =
            process::run(&command, deadline.saturating_duration_since(Instant::now()), None).map_err(cannot_run)?;
        if finished.timed_out {
            return Ok(ran_out_of("PAT", "time"));
        }
        let console = String::from_utf8_lossy(&[finished.stdout, finished.stderr].join(&b'\n')).into_owned();
        let complaint = console.lines().find(|line| COMPLAINTS.iter().any(|start| line.to_lowercase().contains(start)));
        let result = String::from_utf8_lossy(&fs::read(&output).unwrap_or_default()).into_owned();
        match (complaint, outcome(&result, kind)) {
            (_, Some(undecided @ Outcome::Undecided(_))) => Ok(undecided),
            (Some(complaint), _) => Err(format!("PAT could not check the model: {}", complaint.trim())),
            (None, _) if finished.code != Some(0) => Err("PAT ended abnormally".into()),
            (None, outcome) => {
                outcome.ok_or_else(|| "PAT's output does not have exactly one verdict for the assertion".into())
            }
        }
    }
}

impl Engine for Pat {
    fn name(&self) -> &'static str {
        "pat"
    }

    fn follows_handlers(&self) -> bool {
        true
    }

    fn check(&self, task: &Task) -> Result<Vec<Evidence>, String> {
        let export = Export::new(Target::Csp, task)?;
        let deadline = export.deadline();
        let outcomes = export.queries().into_iter().map(|query| {
            if cancel::is_due(Some(deadline)) {
                return Ok(ran_out_of("PAT", "time"));
            }
            let model = export.with_assertions("#assert ", slice::from_ref(&query))?;
            // PAT's formulas may misjudge a run that ends in a deadlock, which `reaches` does not.
            self.ask(&model.replace("() |= [] !", "() reaches "), query.kind, deadline)
        });
        Ok(export.evidence(outcomes.try_collect()?))
    }
}

/// Reads a result file, which must have one verdict, and that on an assertion of this kind.
pub fn outcome(result: &str, kind: Kind) -> Option<Outcome> {
    let verdict = result.lines().map(str::trim).filter(|line| line.starts_with("The Assertion")).exactly_one().ok()?;
    let (assertion, verdict) = verdict.rsplit_once(") is ")?;
    let (words, found_if_valid) = match kind {
        Kind::DeadlockFree => ("deadlockfree", false),
        Kind::DivergenceFree => ("divergencefree", false),
        Kind::Deterministic => ("deterministic", false),
        Kind::Reaches(name) => (name, true),
    };
    let is_valid = match verdict {
        _ if !mentions(assertion, words) => return None,
        "VALID." => true,
        "NOT valid." => false,
        "NEITHER PROVED NOR DISPROVED." => {
            return Some(Outcome::Undecided("PAT neither proved nor disproved it".into()));
        }
        _ => return None,
    };
    let trace = result.lines().find_map(|line| line.trim().strip_prefix("<init"));
    Some(if is_valid == found_if_valid { Outcome::Found(trace.map(labels)) } else { Outcome::NotFound })
}

/// A hidden event is in square brackets, and a loop, which is taken once here, is `(a -> b)*`.
fn labels(trace: &str) -> Vec<String> {
    let steps = trace.split("->").map(|step| step.trim_matches([' ', '[', ']', '(', ')', '*', '>']));
    steps.filter(|step| !["", "τ"].contains(step)).map(String::from).collect()
}
