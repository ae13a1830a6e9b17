//! What a team already knows of its code: the findings that it excuses, and the proofs that it means to keep.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{Finding, Module, Outcome, Property, Report, Verdict, text::shortened};
use crate::{error::Result, evidence::proof::Method, files, spec::BuiltIn};

pub const FORMAT: u32 = 1;
const UNREVIEWED: &str = "Known when the baseline was made; not yet reviewed.";
const MAX_NOTE_LENGTH: usize = 200;
const HEADER: &str = "\
# What bimap already knows of this code. Give each finding its real reason, commit the file, and pass it with --baseline.
# The findings here no longer fail a run. A new one does, and so does a property under `proved` that no longer is.
";
const PARTIAL: &str = "# This run did not check everything, so this file may lack entries.\n";
const UNDECIDED: &str = "\n# These are undecided, so a run is still inconclusive. To pass one anyway, uncomment it.\n";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Baseline {
    #[serde(rename = "format", skip_serializing)]
    #[schemars(skip)]
    _format: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    proved: Vec<String>,
    #[serde(rename = "finding", skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Known>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    undecided: Vec<Undecided>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Known {
    property: String,
    #[serde(deserialize_with = "fingerprint")]
    fingerprint: String,
    /// What it was when it was found, for the reader.
    #[serde(default)]
    note: String,
    #[serde(deserialize_with = "reason")]
    reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Undecided {
    property: String,
    verdict: Verdict,
    #[serde(deserialize_with = "reason")]
    reason: String,
}

fn fingerprint<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<String, D::Error> {
    let text = String::deserialize(from)?.trim().to_lowercase();
    let is_one = text.len() == 16 && text.bytes().all(|it| it.is_ascii_hexdigit());
    is_one.then_some(text).ok_or(Error::custom("a fingerprint is 16 hexadecimal digits"))
}

fn reason<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<String, D::Error> {
    Some(String::deserialize(from)?)
        .filter(|it| !it.trim().is_empty())
        .ok_or(Error::custom("each entry needs a reason"))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(files::toml(path, "baseline", FORMAT)?.0)
    }

    /// The one with which this report would pass, but for what is undecided. It keeps the reasons that were given.
    pub fn text_for(report: &Report) -> String {
        let (mut next, mut offered) = (report.unverified.clone(), Self::default());
        for (module, properties) in report.by_module().filter(|(module, _)| module.unchecked.is_none()) {
            let is_cut = properties.iter().flat_map(|it| &it.findings).any(|it| it.stops);
            for property in properties.iter().filter(|it| is_covered(it) && !module.contradicted) {
                let is_kept = property.verdict == Verdict::Proved && !(is_cut && speaks_of_all_runs(property));
                next.proved.extend(is_kept.then(|| property.id.clone()));
                next.findings.extend(property.findings.iter().map(|it| Known::new(property, it)));
                let entry = |reason: &str| Undecided {
                    property: property.id.clone(),
                    verdict: property.verdict,
                    reason: reason.into(),
                };
                next.undecided.extend(property.excused.as_deref().map(entry));
                let is_open =
                    property.outcome(report.requires_proof) != Outcome::Pass && property.verdict > Verdict::Violated;
                let is_open = is_open && (property.verdict < Verdict::Bounded || report.requires_proof);
                offered.undecided.extend(is_open.then(|| entry(UNREVIEWED)));
            }
        }
        next.sort();
        let [next, offered] = [next, offered].map(|it| toml::to_string_pretty(&it).expect("a baseline has only texts"));
        let is_partial =
            report.shard.is_some() || report.interrupted || report.modules.iter().any(|it| it.unchecked.is_some());
        let offered = offered.lines().map(|line| format!("# {line}").trim_end().to_string() + "\n").join("");
        let notes = [(is_partial, PARTIAL), (!offered.is_empty(), UNDECIDED)];
        let [partial, undecided] = notes.map(|(applies, note)| if applies { note } else { "" });
        format!("{HEADER}{partial}format = {FORMAT}\n\n{next}{undecided}{offered}")
    }

    /// Replaces what any earlier baseline said.
    pub fn apply(&self, report: &mut Report) {
        let reasons: HashMap<_, _> = self.findings.iter().map(|it| (&it.fingerprint, &it.reason)).collect();
        for property in report.properties.iter_mut().filter(|it| is_covered(it)) {
            property
                .findings
                .iter_mut()
                .for_each(|it| it.excused = reasons.get(&it.fingerprint).map(|it| it.to_string()));
        }
        report.properties.chunk_by_mut(|a, b| a.module == b.module).for_each(bound_by_excused_errors);

        let proved: HashSet<_> = self.proved.iter().collect();
        let waivers: HashMap<_, _> = self.undecided.iter().map(|it| ((&it.property, it.verdict), &it.reason)).collect();
        let untried = untried_modules(report);
        let is_judged = |it: &&mut Property| is_covered(it) || it.verdict == Verdict::Informal;
        for property in report.properties.iter_mut().filter(is_judged).filter(|it| !untried.contains(&it.module)) {
            let is_undecided = !matches!(property.verdict, Verdict::Violated | Verdict::Proved);
            let waiver = waivers.get(&(&property.id, property.verdict)).filter(|_| is_undecided);
            property.excused = waiver.map(|it| it.to_string());
            property.fallen = is_undecided && property.excused.is_none() && proved.contains(&property.id);
        }
        (report.stale, report.unverified) = self.left_over(report, &untried);
        report.judge();
    }

    /// Of the entries that are this report's to judge and that it does not use: the stale ones, and the others.
    fn left_over(&self, report: &Report, untried: &HashSet<String>) -> (Self, Self) {
        let properties: HashMap<_, _> = report.properties.iter().map(|it| (it.id.as_str(), it)).collect();
        let findings = report.properties.iter().flat_map(|it| &it.findings).filter(|it| it.excused.is_some());
        let used: HashSet<_> = findings.map(|it| &it.fingerprint).collect();
        let is_ours = |id: &str| {
            report.shard.as_ref().is_none_or(|shard| match shard.modules.iter().position(|it| Module::owns(it, id)) {
                Some(position) => shard.range().contains(&position),
                None => shard.index == 1,
            })
        };
        let is_tried = |id: &str| {
            (properties.contains_key(id) || report.only.is_empty())
                && !untried.iter().any(|name| Module::owns(name, id))
        };
        let (mut stale, mut unverified) = (Self::default(), Self::default());
        for id in self.proved.iter().filter(|id| is_ours(id)) {
            if !is_tried(id) {
                unverified.proved.push(id.clone());
            } else if !properties.contains_key(id.as_str()) {
                stale.proved.push(id.clone());
            }
        }
        for entry in self.findings.iter().filter(|it| is_ours(&it.property) && !used.contains(&it.fingerprint)) {
            let is_undecided = |it: &&Property| matches!(it.verdict, Verdict::Unknown | Verdict::Unread);
            let is_gone = is_tried(&entry.property) && !properties.get(&*entry.property).is_some_and(is_undecided);
            if is_gone { &mut stale } else { &mut unverified }.findings.push(entry.clone());
        }
        let is_used = |entry: &Undecided| {
            properties.get(&*entry.property).is_some_and(|it| it.excused.is_some() && it.verdict == entry.verdict)
        };
        for entry in self.undecided.iter().filter(|it| is_ours(&it.property) && !is_used(it)) {
            if is_tried(&entry.property) { &mut stale } else { &mut unverified }.undecided.push(entry.clone());
        }
        stale.sort();
        unverified.sort();
        (stale, unverified)
    }

    pub fn extend(&mut self, other: Self) {
        self.proved.extend(other.proved);
        self.findings.extend(other.findings);
        self.undecided.extend(other.undecided);
        self.sort();
    }

    fn sort(&mut self) {
        self.proved = self.proved.drain(..).sorted().dedup().collect();
        self.findings.sort();
        self.undecided.sort();
    }

    /// Each entry, as one that is stale.
    pub fn in_words(&self) -> Vec<String> {
        let findings =
            self.findings.iter().map(|it| format!("{}: the finding {} is gone", it.property, it.fingerprint));
        let undecided = self.undecided.iter().map(|it| format!("{}: it is no longer {}", it.property, it.verdict));
        findings.chain(undecided).chain(self.proved.iter().map(|id| format!("{id}: it is no longer checked"))).collect()
    }
}

impl Known {
    fn new(property: &Property, finding: &Finding) -> Self {
        Self {
            property: property.id.clone(),
            fingerprint: finding.fingerprint.clone(),
            note: shortened(&format!("{}: {}", finding.source, finding.message), MAX_NOTE_LENGTH),
            reason: finding.excused.as_deref().unwrap_or(UNREVIEWED).into(),
        }
    }
}

/// Drift is mended in the spec, and whether `conformance` is proved depends on the tools that are installed.
fn is_covered(property: &Property) -> bool {
    property.required && property.built_in() != Some(BuiltIn::Conformance)
}

/// Those whose verdicts say little, since they were stopped early or never begun.
fn untried_modules(report: &Report) -> HashSet<String> {
    let modules = report.modules.iter().filter(|it| report.interrupted || it.unchecked.is_some());
    modules.map(|it| it.name.clone()).collect()
}

fn speaks_of_all_runs(property: &Property) -> bool {
    let is_by_a_run = property.certificate.as_ref().is_some_and(|it| it.grounds.method == Method::Run);
    !is_by_a_run && property.built_in() != Some(BuiltIn::Conformance)
}

/// A run stops at a run-time error, and the real program goes on. What C does then is undefined, so it could affect
/// any property of the module.
fn bound_by_excused_errors(properties: &mut [Property]) {
    let errors = properties.iter().flat_map(|it| &it.findings).filter(|it| it.stops && it.excused.is_some());
    let places = errors.map(|it| it.source.to_string()).unique().collect_vec();
    let more = places.len().checked_sub(4).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
    let bounds = format!("runs up to the excused error at {}{more}", places.iter().take(3).join(", "));
    for property in properties.iter_mut().filter(|it| !places.is_empty() && speaks_of_all_runs(it)) {
        match property.verdict {
            Verdict::Proved => {
                (property.verdict, property.reason, property.certificate) =
                    (Verdict::Bounded, Some(bounds.clone()), None)
            }
            Verdict::Bounded if property.reason.as_ref().is_none_or(|own| !own.ends_with(&bounds)) => {
                property.reason = Some(property.reason.take().into_iter().chain([bounds.clone()]).join("; "));
            }
            _ => {}
        }
    }
}
