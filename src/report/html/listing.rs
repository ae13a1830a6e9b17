//! The C, with what the report says of each line.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value, json};

use crate::report::{Excerpts, Report, Source, problems::Problem, text::shortened};

/// Of a longer file, only the lines near one with a step or a note are listed.
const MAX_LINES: usize = 3_000;
const NEAR: u32 = 3;
const MAX_LINE_LENGTH: usize = 400;

pub struct Listings<'a> {
    pub files: Vec<Listing<'a>>,
    names: IndexSet<&'a str>,
    excerpts: &'a Excerpts,
}

#[derive(Serialize)]
pub struct Listing<'a> {
    file: &'a str,
    reached: usize,
    with_code: usize,
    has_findings: bool,
    /// None if the file has changed or gone.
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    number: u32,
    text: String,
    /// Whether a run took it, if it has a step.
    is_reached: Option<bool>,
    notes: Vec<Value>,
}

#[derive(Default)]
struct Marks {
    is_reached: BTreeMap<u32, bool>,
    notes: BTreeMap<u32, Vec<Value>>,
    has_findings: bool,
}

impl<'a> Listings<'a> {
    /// The problems are numbered from 1.
    pub fn new(report: &'a Report, problems: &[&'a Problem], excerpts: &'a Excerpts) -> Self {
        let covered = report.modules.iter().flat_map(|it| &it.coverage).filter(|(file, _)| !file.starts_with('<'));
        let names: IndexSet<_> =
            report.sources.iter().chain(covered.clone().map(|(file, _)| file)).map(String::as_str).collect();
        let mut marks = HashMap::<&str, Marks>::new();
        for (file, coverage) in covered {
            let lines =
                coverage.unreached.iter().map(|&it| (it, false)).chain(coverage.reached.iter().map(|&it| (it, true)));
            lines.for_each(|(line, is_reached)| {
                *marks.entry(file).or_default().is_reached.entry(line).or_default() |= is_reached
            });
        }
        for (problem, card) in problems.iter().zip(1..).filter(|(it, _)| it.finding.is_some()) {
            let marks = marks.entry(&problem.source.file).or_default();
            let note = json!({ "card": card, "ids": problem.ids(), "text": problem.message });
            marks.notes.entry(problem.source.line).or_default().push(note);
            marks.has_findings = true;
        }
        for gap in &report.unconstrained {
            let call = gap.call.clone().unwrap_or_else(|| format!("any call of `{}`", gap.function));
            let note = json!({ "card": null, "text": format!("No requirement constrains {call}.") });
            marks.entry(&gap.source.file).or_default().notes.entry(gap.source.line).or_default().push(note);
        }
        let files = names.iter().map(|file| Listing::new(file, marks.remove(file).unwrap_or_default(), excerpts));
        Self { files: files.collect(), names, excerpts }
    }

    /// The ID of a line's element, if it is listed.
    pub fn anchor(&self, source: &Source) -> Option<String> {
        let position = self.names.get_index_of(source.file.as_str())?;
        let is_listed = self.files[position].lines.binary_search_by_key(&source.line, |it| it.number).is_ok();
        is_listed.then(|| format!("f{}-{}", position + 1, source.line))
    }

    pub fn excerpt(&self, source: &Source) -> Option<String> {
        self.excerpts.line(source).map(|line| shortened(line.trim(), MAX_LINE_LENGTH))
    }
}

impl<'a> Listing<'a> {
    fn new(file: &'a str, mut marks: Marks, excerpts: &Excerpts) -> Self {
        let texts = excerpts.files.get(file).map(Vec::as_slice).unwrap_or_default();
        let marked = marks.is_reached.keys().chain(marks.notes.keys()).filter(|_| texts.len() > MAX_LINES);
        let near: HashSet<_> = marked.flat_map(|line| line.saturating_sub(NEAR)..=line.saturating_add(NEAR)).collect();
        let listed = texts.iter().zip(1..).filter(|(_, number)| texts.len() <= MAX_LINES || near.contains(number));
        let lines = listed.map(|(text, number)| Line {
            number,
            text: shortened(&text.replace('\t', "    "), MAX_LINE_LENGTH),
            is_reached: marks.is_reached.get(&number).copied(),
            notes: marks.notes.remove(&number).unwrap_or_default(),
        });
        let (lines, reached) = (lines.collect(), marks.is_reached.values().filter(|&&it| it).count());
        Self { file, reached, with_code: marks.is_reached.len(), has_findings: marks.has_findings, lines }
    }
}
