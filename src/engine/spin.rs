//! Runs SPIN on the Promela model: `spin -a` writes a verifier, gcc compiles it, and that searches.
//!
//! One search answers every assertion of a variant. It goes on past errors, and leaves a trail to the first state
//! that meets each condition. The verifier exits with 0 whatever it finds, even if it has given up:
//!
//! ```text
//! pan: reached -DMEMLIM bound
//! Warning: Search not completed
//! State-vector 96 byte, depth reached 41, errors: 2
//!    815230 states, stored
//! ```

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use itertools::Itertools;
use tempfile::TempDir;

use super::{Engine, Task};
use crate::{
    engine::export::{Export, Kind, Outcome, Query, ran_out_of},
    evidence::Evidence,
    limits::Limits,
    process,
    up::Target,
};

const DEFAULT_MEMORY: u64 = 2 << 30;
/// The search for cycles is depth first, and sets aside a stack of this depth before it starts.
const MAX_DEPTH: &str = "-m1000000";
/// A trail that was written in time is replayed even after the deadline.
const REPLAY_ALLOWANCE: Duration = Duration::from_secs(5);

/// What the verifier prints when it has left out some states, and what it then lacked.
const SHORTAGES: [(&str, &str); 4] = [
    ("reached -DMEMLIM bound", "memory"),
    ("out of memory", "memory"),
    ("max search depth too small", "search depth"),
    ("VECTORSZ", "room in a state"),
];

pub struct Spin {
    pub path: PathBuf,
}

/// What one run of the verifier looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Search {
    /// Deadlock and the named conditions, from the start of this name.
    States(&'static str),
    Loops,
}

#[derive(Debug)]
pub struct Findings {
    /// The events that lead to what each assertion looks for, by its position. A loop has none.
    pub trails: BTreeMap<Option<usize>, Vec<String>>,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// With the number of states.
    Whole(u64),
    /// Some states were left out, for lack of this.
    Lacked(&'static str),
    FirstLoop,
}

impl Spin {
    pub fn find() -> Option<Self> {
        process::find("spin", &["spin"]).map(|path| Self { path })
    }

    /// `limits` has a deadline.
    pub fn search(&self, model: &str, search: Search, limits: &Limits) -> Result<Findings, String> {
        let folder = Folder::with_model(model)?;
        // Each assertion fails at most once, so this stops only a flood of errors that are not the model's own.
        let errors = format!("-c{}", model.matches("REPORT(").count());
        let (questions, mode, run): (_, _, &[&str]) = match search {
            Search::States(start) => {
                (format!("-DEACH -DGOOD -DSTART={start}"), "-DBFS", &[&errors, "-e", "-m100000000"])
            }
            Search::Loops => ("-DLOOPS".into(), "-DNP", &["-l", MAX_DEPTH]),
        };
        let spin = std::path::absolute(&self.path).map_err(|error| format!("cannot run SPIN: {error}"))?;
        // With `-o2`, a variable that is never read stays in the state, rather than become a global of the verifier.
        let generate = questions.split(' ').chain(["-o2", "-a", Target::Promela.file_name()]).collect_vec();
        let memory = format!("-DMEMLIM={}", (limits.memory.unwrap_or(DEFAULT_MEMORY) >> 20).max(1));
        let effort = if limits.exhaustive { "-O1" } else { "-O0" };
        let compile = [effort, "-w", mode, "-DNOREDUCE", "-DNOFAIR", "-DVECTORSZ=1048576", &memory, "-opan", "pan.c"];
        for (program, arguments) in [(&*spin, &generate[..]), (Path::new("gcc"), &compile)] {
            if folder.run(program, arguments, limits.deadline)?.timed_out {
                return Ok(Findings { trails: BTreeMap::new(), extent: Extent::Lacked("time") });
            }
        }
        let pan = folder.0.path().join("pan");
        let printed = folder.run(&pan, &[run, &["-n", "-w22"]].concat(), limits.deadline)?;
        let lack = if printed.timed_out { Some("time") } else { shortage(&printed.text) };
        let trails = folder.trails(&pan, lack.is_some())?;
        if search != Search::Loops && trails.contains_key(&None) {
            return Err("SPIN met an error that is none of the model's assertions".into());
        }
        let extent = lack.map_or_else(|| extent(&printed.text, search, trails.len()), |it| Ok(Extent::Lacked(it)))?;
        Ok(Findings { trails, extent })
    }
}

impl Engine for Spin {
    fn name(&self) -> &'static str {
        "spin"
    }

    fn follows_handlers(&self) -> bool {
        true
    }

    fn check(&self, task: &Task) -> Result<Vec<Evidence>, String> {
        let export = Export::new(Target::Promela, task)?;
        let limits = Limits { deadline: Some(export.deadline()), ..task.limits.clone() };
        let queries = export.queries();
        // Every pass rests on the plain search, so that has the first and largest share of the time.
        let searches = queries.iter().map(Search::of).unique().sorted_by_key(|it| *it != Search::States("Plain"));
        let mut findings = BTreeMap::new();
        for (left, search) in (0..searches.len()).rev().zip(searches) {
            let share = limits.for_part(if left == 0 { 1.0 } else { 0.5 });
            findings.insert(search, self.search(export.text(), search, &share)?);
        }
        Ok(export.evidence(queries.iter().map(|query| findings[&Search::of(query)].outcome(query)).collect()))
    }
}

impl Search {
    fn of(query: &Query) -> Self {
        if query.kind == Kind::DivergenceFree { Self::Loops } else { Self::States(query.start) }
    }
}

impl Findings {
    fn outcome(&self, query: &Query) -> Outcome {
        let trail = self.trails.get(&Some(query.position).filter(|_| Search::of(query) != Search::Loops));
        match (trail, self.extent) {
            (Some(labels), _) => Outcome::Found(Some(labels.clone())),
            (None, Extent::Whole(_)) => Outcome::NotFound,
            (None, Extent::Lacked(lack)) => ran_out_of("SPIN", lack),
            (None, Extent::FirstLoop) => Outcome::Found(None),
        }
    }
}

fn shortage(printed: &str) -> Option<&'static str> {
    SHORTAGES.iter().find(|(words, _)| printed.contains(words)).map(|(_, lack)| *lack)
}

/// Reads the verifier's summary, which must own to one error for each trail.
pub fn extent(printed: &str, search: Search, trails: usize) -> Result<Extent, String> {
    let errors = printed.lines().filter_map(|line| line.split_once(", errors: ")?.1.parse::<usize>().ok());
    let count = |words| printed.lines().find_map(|line| line.split_once(words)?.0.trim().parse::<f64>().ok());
    // A breadth-first search also stores the states part-way through an event, which the nominal count leaves out.
    match (errors.exactly_one(), count(" nominal states").or(count(" states, stored"))) {
        (Ok(errors), Some(states)) if errors == trails && !printed.contains("Search not completed") => {
            Ok(Extent::Whole(states as u64))
        }
        // The search for a loop ends at the first.
        (Ok(errors), Some(_)) if errors == trails && search == Search::Loops && trails == 1 => Ok(Extent::FirstLoop),
        _ => Err("SPIN did not finish its search, or its summary does not agree with its trails".into()),
    }
}

struct Folder(TempDir);

struct Printed {
    text: String,
    timed_out: bool,
}

impl Folder {
    fn with_model(model: &str) -> Result<Self, String> {
        let folder = tempfile::tempdir()
            .and_then(|folder| fs::write(folder.path().join(Target::Promela.file_name()), model).map(|()| folder));
        folder.map(Self).map_err(|error| format!("cannot run SPIN: {error}"))
    }

    /// The verifier's exit code says nothing if it has named what it lacks.
    fn run(&self, program: &Path, arguments: &[&str], deadline: Option<Instant>) -> Result<Printed, String> {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        // Given as a path, a bare name would not be looked for on the `PATH`.
        let program = which::which(program).map_err(|_| format!("SPIN needs {name}, which is not installed"))?;
        let command = process::command(&program, arguments).dir(self.0.path()).env("TMPDIR", self.0.path());
        let allowance = deadline.map_or(REPLAY_ALLOWANCE, |it| it.saturating_duration_since(Instant::now()));
        let finished =
            process::run(&command, allowance, None).map_err(|error| format!("cannot run {name}: {error}"))?;
        let text = String::from_utf8_lossy(&[finished.stdout, finished.stderr].concat()).into_owned();
        let is_short = name == "pan" && shortage(&text).is_some();
        if finished.code != Some(0) && !finished.timed_out && !is_short {
            let complaint = text.lines().find(|line| line.to_lowercase().contains("error")).or(text.lines().last());
            return Err(format!("{name} ended abnormally: {}", complaint.unwrap_or("it gave no reason").trim()));
        }
        Ok(Printed { text, timed_out: finished.timed_out })
    }

    /// Replays each trail. If the search `is_cut_short`, one may be too, so only those that end in a condition count.
    fn trails(&self, pan: &Path, is_cut_short: bool) -> Result<BTreeMap<Option<usize>, Vec<String>>, String> {
        let files = fs::read_dir(&self.0).map_err(|error| format!("cannot read SPIN's trails: {error}"))?;
        let names = files.filter_map(|file| file.ok()?.file_name().into_string().ok());
        let mut trails = BTreeMap::new();
        for name in names.filter(|name| name.ends_with(".trail")).sorted() {
            let replayed = match self.run(pan, &["-S", "-r", &name], None) {
                Ok(replayed) if !replayed.timed_out => replayed.text,
                _ if is_cut_short => continue,
                other => return Err(other.err().unwrap_or("SPIN could not replay a trail in time".into())),
            };
            let is_label = |line: &&str| line.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it));
            let mut labels = replayed.lines().filter(|it| it.contains(['_', '.'])).filter(is_label).collect_vec();
            let end = labels.pop_if(|last| last.starts_with("reached."));
            let position = end.and_then(|end| end.strip_prefix("reached.")?.parse().ok());
            if position.is_some() || !is_cut_short {
                trails.insert(position, labels.into_iter().map(String::from).collect());
            }
        }
        Ok(trails)
    }
}
