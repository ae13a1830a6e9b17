//! Generated programs, each judged by something that shares no engine with bimap's verdicts.
//!
//! `tools/campaign` runs more seeds. A disagreement is shrunk, and printed with its seed.

mod concurrent;
mod oracle;
mod sequential;
mod shrink;

use std::{collections::BTreeMap, env};

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;

use crate::common::{Project, seeds};

/// The verdicts that were given, or the first disagreement. Its part before a colon says what kind it is.
type Trial = Result<Vec<String>, String>;

/// `try_out` gives `None` for a program that is not valid, as a shrunk one may be.
fn campaign(quick: std::ops::Range<u64>, generate: fn(u64) -> String, try_out: fn(u64, &str) -> Option<Trial>) {
    let trials = seeds(quick).collect_vec().into_par_iter().with_max_len(1).map(|seed| {
        let code = generate(seed);
        try_out(seed, &code).unwrap_or(Err("the program is not valid".into())).map_err(|fault| {
            let kind = |fault: &str| fault.split(':').next().map(String::from);
            let fault_of = |code: &str| try_out(seed, code)?.err().filter(|it| kind(it) == kind(&fault));
            eprintln!("seed {seed}: {fault}");
            let is_wanted = env::var_os("BIMAP_UNSHRUNK").is_none();
            let small = if is_wanted { shrink::lines(&code, |code| fault_of(code).is_some()) } else { code };
            eprintln!("seed {seed}: {}\n{small}", fault_of(&small).unwrap_or(fault.clone()));
            seed
        })
    });
    let (verdicts, failed): (Vec<_>, Vec<_>) = trials.collect::<Vec<_>>().into_iter().partition_result();
    let counts: BTreeMap<_, _> = verdicts.iter().flatten().counts().into_iter().collect();
    println!("{} programs agree, with these verdicts: {counts:?}", verdicts.len());
    assert_eq!(failed, [0; 0]);
    assert!(["proved", "violated"].iter().all(|it| counts.contains_key(&it.to_string())), "{counts:?}");
}

/// The report, unless bimap fails or contradicts itself.
fn verify(project: &Project, options: &str) -> Result<Value, String> {
    let ran = project.run(&format!("verify api.c req.md --format json {options}"));
    let report: Value =
        serde_json::from_str(&ran.stdout).map_err(|_| format!("no report: {options}: {}", ran.stderr))?;
    let is_amiss = |it: &&Value| it["consistent"] != true || (it["id"] == "conformance" && it["verdict"] == "violated");
    let amiss = properties(&report).find(is_amiss).cloned();
    match amiss {
        Some(it) => {
            Err(format!("inconsistent on {}: {options}: {} {}", it["id"], it["evidence"], it["findings"][0]["message"]))
        }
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
