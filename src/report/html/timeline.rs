//! A trace, with a lane for each thread.

use itertools::Itertools;
use serde::Serialize;

use super::listing::Listings;
use crate::report::Finding;

/// More threads than this share one lane.
const MAX_LANES: usize = 5;

#[derive(Serialize)]
pub struct Timeline<'a> {
    lanes: Vec<&'a str>,
    is_crowded: bool,
    /// How many rows the violation does not depend on.
    idle: usize,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    lane: usize,
    thread: &'a str,
    text: &'a str,
    matters: bool,
    is_call: bool,
    /// It is the last at the finding's line.
    is_fault: bool,
    place: String,
    line: Option<String>,
    /// For each lane, whether its thread holds a mutex here.
    locked: Vec<bool>,
    /// In JSON, for the script that steps through the run.
    scene: String,
}

impl<'a> Timeline<'a> {
    pub fn new(Finding { trace, source, .. }: &'a Finding, listings: &Listings) -> Self {
        let fault = trace.iter().rposition(|line| line.source == *source && line.matters);
        let threads = trace.iter().map(|line| line.thread.as_str()).unique().collect_vec();
        let is_crowded = threads.len() > MAX_LANES;
        let lanes = if is_crowded { vec!["all threads"] } else { threads };
        let is_one_file = trace.iter().map(|line| &line.source.file).all_equal();
        let mut holds = vec![false; lanes.len()];
        let rows = trace.iter().enumerate().map(|(position, line)| {
            let (lane, mut locked) = (lanes.iter().position(|it| *it == line.thread).unwrap_or(0), holds.clone());
            holds[lane] = !line.scene.holds.is_empty() && !is_crowded;
            locked[lane] |= holds[lane];
            Row {
                lane,
                thread: &line.thread,
                text: &line.text,
                matters: line.matters,
                is_call: line.scene.call,
                is_fault: fault == Some(position),
                place: if is_one_file { line.source.line.to_string() } else { line.source.to_string() },
                line: listings.anchor(&line.source),
                locked,
                scene: serde_json::json!(line.scene).to_string(),
            }
        });
        Self { rows: rows.collect(), is_crowded, idle: trace.iter().filter(|line| !line.matters).count(), lanes }
    }
}
