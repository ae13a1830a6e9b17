//! The native run: the user's C, compiled by clang, must do what the spec says under the same schedule.
//!
//! Each run is played on the interpreter (`player`), and its transcript becomes a `script` for the
//! runtime in `templates/native/`, which schedules the C and stands in for every library.

mod binding;
mod compile;
mod explain;
mod harness;
mod image;
mod outside;
mod player;
pub mod protocol;
mod runtime;
mod sample;
mod script;
mod step;
mod test_case;
mod transcript;

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use tempfile::TempDir;

use self::{
    binding::Binding,
    compile::Compiler,
    explain::Explainer,
    harness::Harness,
    image::Image,
    outside::Masks,
    player::Player,
    protocol::{Outcome, Report},
    sample::{Dice, Sampler},
    script::{Passage, Script},
    transcript::{Ending, Transcript},
};
use super::dialect::Text;
use crate::{
    c::Oddity,
    cancel,
    evidence::{Answer, Finding},
    limits::Limits,
    process,
    replay::Patience,
    spec::{CaseId, FunctionId, Role, Run, Spec, interpret::Machine},
};

/// The random runs: at least this many, and more for a large API, while the budget lasts.
const SAMPLES: usize = 300;
const SAMPLES_PER_FUNCTION: usize = 5;
/// Budgets are in the units of [`Transcript::cost`], so that verdicts repeat.
const SAMPLING_BUDGET: usize = 30_000;
/// Where runs differ only in their schedules, they end once they have cost this much, and twice what it took to
/// come to the last new case.
const LEAST_SCHEDULING: usize = 5_000;
const SAMPLE_BUDGET: usize = 4_000;
const LESSONS_BUDGET: usize = 200_000;
const LESSON_BUDGET: usize = 40_000;
const LONG_RUNS_BUDGET: usize = 80_000;
const REPLAY_BUDGET: usize = 1_000_000;
/// The runtime copies all static memory at the start of each run.
const MAX_DATA_BYTES: u64 = 256 << 20;
const DATA_BYTES_PER_COST: u64 = 1 << 14;
/// The runtime counts the C's basic blocks, so only a loop in inline assembly comes to this.
const ALLOWANCE: Duration = Duration::from_secs(60);

/// The C of one spec, compiled.
pub struct Native {
    spec: Spec,
    masks: Masks,
    /// Or else what the spec has and the C lacks.
    program: Result<Program, Vec<Finding>>,
    deadline: Option<Instant>,
}

struct Program {
    folder: TempDir,
    path: PathBuf,
    harness: Harness,
    image: Image,
    binding: Binding,
    /// The two sides may differ anywhere, although the spec is right.
    is_doubted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Replay {
    /// The compiled C did the same all the way. That includes the waits of a deadlock, and the run-time error
    /// that ends the run, if one does.
    Confirmed,
    Contradicted(Finding),
    NotReplayed(String),
}

/// How the C took one run.
struct Played {
    replay: Replay,
    /// How many of the transcript's entries it followed.
    followed: usize,
}

impl Native {
    pub fn build(spec: &Spec, templates: Option<&Path>, limits: &Limits) -> Result<Self, String> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) || spec.layout.pointer_size != 8 {
            return Err("the native run needs Linux on x86-64, as the host and as the target".into());
        }
        let folder =
            TempDir::with_prefix("bimap-").map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let (path, harness) = Compiler { folder: folder.path(), templates, limits }.build(spec)?;
        let image = fs::read(&path).map_err(Into::into).and_then(|bytes| Image::read(&bytes));
        let image = image.map_err(|error| format!("cannot read the compiled C: {error}"))?;
        if image.data.end - image.data.start > MAX_DATA_BYTES {
            return Err(format!("the C has more than {} MiB of static variables", MAX_DATA_BYTES >> 20));
        }
        // A profile may give any function another meaning, even one that has a body. Clang calls the C's own
        // `memcpy` and the like to copy a struct or to clear an array.
        let is_doubted = image.is_unusual
            || ["memcpy", "memmove", "memset"].iter().any(|it| image.functions.contains_key(*it))
            || Oddity::Bytes.is_in(spec)
            || !spec.origin.profiles.is_empty()
            || Text::of(&spec.origin).find(compile::REVEALING).is_some();
        let binding = Binding::new(spec, &image, &harness);
        let program = binding.map(|binding| Program { folder, path, harness, image, binding, is_doubted });
        Ok(Self { spec: spec.clone(), masks: outside::range_masks(spec), program, deadline: limits.deadline })
    }

    /// For a run that is to be replayed.
    pub fn patience(&self) -> Patience {
        Patience { deadline: self.deadline, steps: REPLAY_BUDGET }
    }

    pub fn replay(&self, run: &Run) -> Replay {
        self.replay_all(&[run]).remove(0)
    }

    /// One answer for each run. They share a process.
    pub fn replay_all(&self, runs: &[&Run]) -> Vec<Replay> {
        let Ok(program) = &self.program else {
            return vec![Replay::NotReplayed("the C lacks something that the spec declares".into()); runs.len()];
        };
        let start = Machine::new(&self.spec);
        let transcripts: Vec<_> = runs.iter().map(|run| self.transcribe(&start, run, REPLAY_BUDGET)).collect();
        let mut replays = Vec::new();
        while replays.len() < runs.len() {
            match self.play(program, &start, &transcripts[replays.len()..]) {
                Ok(played) => replays.extend(played.into_iter().map(|played| played.replay)),
                Err(why) => replays.resize(runs.len(), Replay::NotReplayed(why)),
            }
        }
        replays
    }

    fn transcribe(&self, start: &Machine, run: &Run, budget: usize) -> Transcript {
        let mut player = Player::new(start.clone(), &self.masks, budget, self.deadline).showing_faults();
        let whole = run.length() <= budget as u64 && player.follow(run) && !player.is_given_up();
        let mut transcript = player.finish();
        if !whole && transcript.ending == Ending::Whole {
            transcript.ending = Ending::Cut("the spec does not allow the whole run, or it is too long".into());
        }
        transcript
    }

    /// Tests the C on these runs, on random ones, and on long ones if those leave some case out.
    pub fn conformance(&self, lessons: &[Run]) -> Answer {
        self.test(lessons, false)
    }

    /// For a spec that is just what the C gives now. It gets no long runs, and fewer random ones if it has no input.
    pub fn fresh_conformance(&self, lessons: &[Run]) -> Answer {
        self.test(lessons, true)
    }

    fn test(&self, lessons: &[Run], is_fresh: bool) -> Answer {
        let program = match &self.program {
            Ok(program) => program,
            Err(drifted) => return Answer::Violated(drifted.clone()),
        };
        let start = Machine::new(&self.spec);
        let transcripts = self.transcripts(program, &start, lessons, is_fresh);
        let played = match self.play(program, &start, &transcripts) {
            Ok(played) => played,
            Err(why) => return Answer::Unknown(why),
        };
        let (mut runs, mut covered, mut obstacle) = (0, HashSet::new(), None);
        for (Played { replay, followed }, transcript) in played.into_iter().zip(&transcripts) {
            match replay {
                Replay::Contradicted(finding) => return Answer::Violated(vec![finding]),
                Replay::NotReplayed(why) => obstacle = obstacle.or(Some(why)),
                Replay::Confirmed => {}
            }
            runs += usize::from(followed > 0);
            let cases = transcript.cases.iter().filter(|(_, end)| *end <= followed).map(|(case, _)| *case);
            covered.extend(cases.filter(|case| !self.spec.case(*case).exit.stops_run()));
        }
        let cases = self.spec.steps().flat_map(|step| &step.cases).filter(|case| !case.exit.stops_run()).count();
        let tested = format!(
            "the compiled C was tested on {runs} run{}, covering {} of the spec's {cases} cases that do not stop a run",
            if runs == 1 { "" } else { "s" },
            covered.len()
        );
        match obstacle {
            Some(why) if covered.is_empty() => Answer::Unknown(why),
            Some(why) => Answer::Bounded(format!("{tested}; some were cut short, as at {why}")),
            None if runs == 0 && cases > 0 => Answer::Unknown("no call was found that the assumptions allow".into()),
            None => Answer::Bounded(tested),
        }
    }

    /// Distinct runs: the lessons, each played to its end, then random ones, and then long ones.
    fn transcripts(&self, program: &Program, start: &Machine, lessons: &[Run], is_fresh: bool) -> Vec<Transcript> {
        let has_input = self.spec.takes_input() || self.spec.has_handlers();
        let least_cost = if is_fresh && !has_input { LEAST_SCHEDULING } else { usize::MAX };
        let dice = Dice::new(&self.spec);
        let mut sampler = Sampler::new(&self.spec, &dice);
        let reset_cost = ((program.image.data.end - program.image.data.start) / DATA_BYTES_PER_COST) as usize;
        let (mut transcripts, mut seen) = (Vec::new(), HashSet::new());
        let (covered, spent, enough) = (RefCell::new(HashSet::new()), Cell::new(0), Cell::new(least_cost));
        let mut keep = |player: Player, budget: &mut usize| {
            let transcript = player.finish();
            spent.update(|it| it + transcript.cost);
            if transcript.cases.iter().filter(|(case, _)| covered.borrow_mut().insert(*case)).count() > 0 {
                enough.set(least_cost.max(2 * spent.get()));
            }
            *budget = budget.saturating_sub(transcript.cost + reset_cost);
            if seen.insert(transcript.run.clone()) {
                transcripts.push(transcript);
            }
            *budget > 0 && !cancel::is_due(self.deadline)
        };
        let mut budget = LESSONS_BUDGET;
        lessons.iter().all(|run| {
            let mut player = Player::new(start.clone(), &self.masks, budget.min(LESSON_BUDGET), self.deadline);
            player.follow(run);
            player.allow(SAMPLE_BUDGET);
            sampler.complete(&mut player);
            keep(player, &mut budget)
        });
        let mut budget = SAMPLING_BUDGET;
        (0..SAMPLES.max(SAMPLES_PER_FUNCTION * self.spec.functions.len())).all(|_| {
            let mut player = Player::new(start.clone(), &self.masks, SAMPLE_BUDGET, self.deadline);
            sampler.sample(&mut player);
            keep(player, &mut budget) && spent.get() < enough.get()
        });
        let lacks_a_case = |function: &FunctionId| {
            let covered = covered.borrow();
            let is_its_own = |case: &&CaseId| case.function == *function && !self.spec.case(**case).exit.stops_run();
            let cases = self.spec.functions[*function].steps.values().flat_map(|step| &step.cases);
            covered.iter().filter(is_its_own).count() < cases.filter(|case| !case.exit.stops_run()).count()
        };
        let mut budget = LONG_RUNS_BUDGET;
        self.spec.with_role(Role::Api).filter(|it| !is_fresh && lacks_a_case(it)).all(|function| {
            let mut player = Player::new(start.clone(), &self.masks, budget.min(LESSON_BUDGET), self.deadline);
            sampler.repeat(&mut player, function);
            keep(player, &mut budget)
        });
        transcripts
    }

    /// Plays the runs in one process, up to the first that the C contradicts. At least one is answered.
    fn play(&self, program: &Program, start: &Machine, transcripts: &[Transcript]) -> Result<Vec<Played>, String> {
        let mut script = Script::new(start, program);
        let passages: Vec<_> = transcripts.iter().map(|transcript| script.add(transcript)).collect();
        let reports = program.run(script.finish(), self.deadline)?;
        let mut played = Vec::new();
        for (index, (transcript, passage)) in transcripts.iter().zip(&passages).enumerate() {
            let outcome = reports.get(index).and_then(|report| self.judge(program, transcript, passage, report));
            played.push(outcome.ok_or("the compiled C broke the runtime that it was tested in")?);
            if matches!(played[index].replay, Replay::Contradicted(_)) {
                break;
            }
        }
        Ok(played)
    }

    fn judge(&self, program: &Program, transcript: &Transcript, passage: &Passage, report: &Report) -> Option<Played> {
        let explainer = Explainer { spec: &self.spec, program, transcript };
        let followed = passage.entries_before(report.reached);
        let here = |why: &str| {
            let at = program.image.line_before(report.code).map(|source| format!("{source}: "));
            Replay::NotReplayed(at.unwrap_or_default() + why)
        };
        let replay = match (report.outcome, &passage.cut, &transcript.ending) {
            (Outcome::Same, Some(why), _) | (Outcome::Same, _, Ending::Cut(why)) => Replay::NotReplayed(why.clone()),
            (Outcome::Same, _, Ending::Whole) => Replay::Confirmed,
            (Outcome::Same, _, Ending::Unsaid(function, at)) => Replay::Contradicted(explainer.unsaid(*function, at)),
            (Outcome::Abandoned, ..) => here("the compiled C cannot be made to follow the run here"),
            (Outcome::Doubted, ..) => match transcript.fault().filter(|_| followed == transcript.entries.len()) {
                Some(fault) => Replay::NotReplayed(format!(
                    "{}: the compiled C follows the run up to here, but its hooks do not show the error",
                    fault.source
                )),
                None => here("the two sides part here, after C that the native run cannot pair exactly with the spec"),
            },
            _ => Replay::Contradicted(explainer.difference(report, passage)?),
        };
        Some(Played { replay, followed })
    }
}

impl Program {
    fn run(&self, script: Vec<u8>, deadline: Option<Instant>) -> Result<Vec<Report>, String> {
        let attempt = || {
            let input = tempfile::NamedTempFile::new_in(&self.folder)?;
            fs::write(&input, script)?;
            let command = duct::cmd!(&self.path).stdin_path(input.path()).dir(self.folder.path());
            process::run(&command.full_env([("", ""); 0]), ALLOWANCE, deadline)
        };
        let finished = attempt().map_err(|error| format!("cannot run the compiled C: {error}"))?;
        match finished.code {
            _ if finished.timed_out => Err("the time limit was reached while the compiled C ran".into()),
            Some(protocol::REFUSED) => {
                Err("the system refused the memory or the seccomp filter to run the C with".into())
            }
            _ => Ok(Report::read_all(&finished.stdout)),
        }
    }
}
