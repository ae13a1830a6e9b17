//! Runs NuSMV on the SMV model. It answers each invariant in a line, and a trace lists only what changes:
//!
//! ```text
//! -- invariant !bad_R1  is false
//! -> Input: 1.2 <-
//!   event = call_push#0
//!   in_item = 2
//! -> State: 1.2 <-
//! ```

use std::{collections::HashMap, fs, path::PathBuf, time::Instant};

use super::{
    Engine, Task,
    export::{Export, Kind, Outcome, ran_out_of},
};
use crate::{
    evidence::Evidence,
    process,
    up::{Target, system::System},
};

pub struct NuSmv {
    pub path: PathBuf,
}

impl NuSmv {
    pub fn find() -> Option<Self> {
        process::find("nusmv", &["NuSMV", "nusmv", "nuXmv"]).map(|path| Self { path })
    }
}

impl Engine for NuSmv {
    fn name(&self) -> &'static str {
        "nusmv"
    }

    fn follows_handlers(&self) -> bool {
        true
    }

    fn check(&self, task: &Task) -> Result<Vec<Evidence>, String> {
        let (export, failure) = (Export::new(Target::Smv, task)?, |error| format!("cannot run NuSMV: {error}"));
        let folder = tempfile::tempdir().map_err(failure)?;
        let model = folder.path().join(Target::Smv.file_name());
        fs::write(&model, export.text()).map_err(failure)?;
        let command =
            process::command(&self.path, ["-dynamic".as_ref(), "-is".as_ref(), "-ils".as_ref(), model.as_os_str()]);
        let allowance = export.deadline().saturating_duration_since(Instant::now());
        let finished = process::run(&command, allowance, None).map_err(failure)?;
        if finished.code != Some(0) && !finished.timed_out {
            let complaint = String::from_utf8_lossy(&finished.stderr);
            let complaint = complaint.lines().find(|it| !it.trim().is_empty());
            return Err(format!("NuSMV ended abnormally: {}", complaint.unwrap_or("it gave no reason").trim()));
        }
        let printed = String::from_utf8_lossy(&finished.stdout);
        let outcome = |kind| {
            let invariant = if let Kind::Reaches(name) = kind { format!("!{name}") } else { "no_deadlock".into() };
            match outcome(&printed, &invariant, &export.system) {
                None if finished.timed_out => ran_out_of("NuSMV", "time"),
                found => found.unwrap_or_else(|| Outcome::Undecided("NuSMV did not answer this".into())),
            }
        };
        Ok(export.evidence(export.queries().iter().map(|it| outcome(it.kind)).collect()))
    }
}

fn outcome(printed: &str, invariant: &str, system: &System) -> Option<Outcome> {
    let mut answers = printed.split("-- invariant ").skip(1).filter_map(|it| it.split_once('\n'));
    let (line, trace) = answers.find(|(line, _)| line.split_whitespace().next() == Some(invariant))?;
    match line.split_whitespace().last()? {
        "true" => Some(Outcome::NotFound),
        "false" => Some(Outcome::Found(labels(trace, system))),
        _ => None,
    }
}

fn labels(trace: &str, system: &System) -> Option<Vec<String>> {
    let (mut values, mut labels) = (HashMap::new(), Vec::new());
    for inputs in trace.split("-> Input:").skip(1).filter_map(|it| it.split("-> State:").next()) {
        values.extend(inputs.lines().filter_map(|it| it.trim().split_once(" = ")));
        let label = values.get("event")?.replace('#', ".");
        let transition = system.transitions().find(|it| label.split('.').next() == Some(&*it.event))?;
        let fields = transition.inputs.iter().map(|input| {
            let position: usize = values.get(&*input.name)?.parse().ok()?;
            Some(format!(".{}", input.values.get(position).or(input.values.last())?))
        });
        labels.push(label + &fields.collect::<Option<String>>()?);
    }
    Some(labels)
}
