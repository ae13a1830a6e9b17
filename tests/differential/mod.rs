//! Generated programs, each judged by something that shares no engine with bimap's verdicts.
//!
//! `tools/campaign` runs more seeds. A disagreement is shrunk, and printed with its seed.

mod concurrent;
mod lists;
mod oracle;
mod sequential;
mod shrink;

use std::{collections::BTreeMap, env, ops::Range, panic, sync::Mutex, thread, time::Instant};

use bimap::{
    cli::STACK_BYTES,
    extract::{Extraction, extract},
    integrate::{self, Options, roster::Roster},
    limits::Limits,
    spec::Origin,
};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{Project, seeds};

/// The verdicts that were given, or the first disagreement. Its part before a colon says what kind it is.
type Trial = Result<Vec<String>, String>;
/// It gives `None` for a program that is not valid, as a shrunk one may be.
type TryOut = fn(u64, &str) -> Option<Trial>;

fn campaign(quick: Range<u64>, generate: fn(u64) -> String, try_out: TryOut) {
    let waiting = Mutex::new(seeds(quick));
    let work = || {
        let seeds = std::iter::from_fn(|| waiting.lock().unwrap().next());
        let timed = |seed| {
            let start = Instant::now();
            (run_trial(seed, generate(seed), try_out).ok_or(seed), (start.elapsed(), seed))
        };
        on_cores(1, || seeds.map(timed).collect_vec())
    };
    let (trials, times): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let workers = (0..rayon::current_num_threads()).map(|_| scope.spawn(work)).collect_vec();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).unzip()
    });
    let (verdicts, failed): (Vec<_>, Vec<_>) = trials.into_iter().partition_result();
    let counts: BTreeMap<_, _> = verdicts.iter().flatten().counts().into_iter().collect();
    println!("{} programs agree, with these verdicts: {counts:?}", verdicts.len());
    times.iter().max().into_iter().for_each(|(time, seed)| println!("the slowest took {time:.1?}: seed {seed}"));
    assert_eq!(failed, [0; 0]);
    assert!(["proved", "violated"].iter().all(|it| counts.contains_key(&it.to_string())), "{counts:?}");
}

/// Gives the verdicts, or else prints the disagreement.
fn run_trial(seed: u64, code: String, try_out: TryOut) -> Option<Vec<String>> {
    let try_out = |code: &str| panic::catch_unwind(|| try_out(seed, code)).unwrap_or(Some(Err("a panic".into())));
    let fault = match try_out(&code).unwrap_or(Err("the program is not valid".into())) {
        Ok(verdicts) => return Some(verdicts),
        Err(fault) => fault,
    };
    let kind = |fault: &str| fault.split(':').next().map(String::from);
    let fault_of = |code: &str| try_out(code)?.err().filter(|it| kind(it) == kind(&fault));
    if env::var_os("BIMAP_UNSHRUNK").is_some() {
        eprintln!("seed {seed}: {fault}\n{code}");
    } else {
        let small = shrink::lines(&code, |code| fault_of(code).is_some());
        eprintln!("seed {seed}: {}\n{small}", fault_of(&small).unwrap_or(fault.clone()));
    }
    None
}

fn on_cores<T: Send>(jobs: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build().unwrap().install(work)
}

fn extracted(project: &Project, reduce: bool) -> Option<Extraction> {
    let origin = Origin { files: vec![project.path("api.c").display().to_string()], ..Origin::default() };
    extract(&origin, &[project.path("req.md")], reduce).ok()
}

/// The report of `bimap verify`, without the cost of its files, unless it contradicts itself.
fn verify(extraction: &Extraction, engines: &[&str], limits: Limits) -> Result<Value, String> {
    let options = Options {
        roster: Roster::new(&engines.iter().map(|it| it.to_string()).collect_vec()).unwrap(),
        only: Vec::new(),
        requires_proof: false,
        limits: Limits { jobs: rayon::current_num_threads(), ..limits },
        templates: None,
        out: ".".into(),
    };
    let report = json!(integrate::verify(extraction, &options).unwrap().report);
    let is_amiss = |it: &&Value| it["consistent"] != true || (it["id"] == "conformance" && it["verdict"] == "violated");
    let amiss = properties(&report).find(is_amiss).cloned();
    match amiss {
        Some(it) => Err(format!("inconsistent on {}: {} {}", it["id"], it["evidence"], it["findings"][0]["message"])),
        None => Ok(report),
    }
}

fn properties(report: &Value) -> impl Iterator<Item = &Value> + Clone {
    report["properties"].as_array().unwrap().iter()
}

fn verdicts(report: &Value) -> Vec<String> {
    let counted = properties(report).filter(|it| it["id"] != "conformance");
    counted.map(|it| it["verdict"].as_str().unwrap().into()).collect()
}

#[test]
fn sequential_programs_do_what_their_compiled_code_does() {
    campaign(0..6, sequential::program, oracle::sequential);
}

#[test]
fn concurrent_programs_get_the_same_answers_every_way() {
    campaign(0..3, concurrent::program, concurrent::try_out);
}

#[test]
fn no_search_breaks_what_is_proved_of_lists() {
    campaign(2..4, lists::program, lists::try_out);
}
