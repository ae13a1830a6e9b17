//! What keeps a run from passing, worst first. Every form of the report lists these.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Finding, Module, Outcome, Property, Report, Side, Source, TraceLine, Verdict, fingerprint, text::aside, weakness,
};
use crate::{config, spec::BuiltIn};

const MAX_IDS: usize = 12;

pub struct Problem<'r> {
    pub kind: Kind,
    /// Those that have it, a built-in one first.
    pub properties: Vec<&'r Property>,
    pub finding: Option<&'r Finding>,
    pub source: Source,
    pub message: String,
}

/// From the worst.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Contradicted,
    Violated,
    Fallen,
    Undecided,
}

impl Report {
    pub fn problems(&self) -> Vec<Problem<'_>> {
        let open = self.by_module().flat_map(|(module, properties)| {
            let open = properties.iter().filter(|it| it.outcome(self.requires_proof) != Outcome::Pass);
            open.flat_map(move |property| Problem::all_of(module, property))
        });
        grouped(open)
    }

    /// The findings that fail no run: those that the baseline excuses, and those of what is not required.
    pub fn tolerated(&self) -> Vec<Problem<'_>> {
        let findings = self.properties.iter().flat_map(|property| {
            let tolerated = property.findings.iter().filter(|it| it.excused.is_some() || !property.required);
            tolerated.map(move |finding| Problem::of_finding(property, finding))
        });
        grouped(findings)
    }
}

/// A requirement that names a built-in property has that one's findings, and one cause often leaves many undecided.
fn grouped<'r>(problems: impl Iterator<Item = Problem<'r>>) -> Vec<Problem<'r>> {
    let mut groups = IndexMap::<_, Problem>::new();
    for problem in problems {
        let (property, finding) = (problem.property(), problem.finding);
        let key =
            (problem.kind, &property.module, property.verdict, problem.message.clone(), finding.map(|it| &it.source));
        match groups.get_mut(&key) {
            Some(group)
                if finding.is_some() && property.built_in().is_some() && group.property().built_in().is_none() =>
            {
                group.properties.insert(0, property);
                group.finding = finding;
            }
            Some(group) if group.properties.iter().all(|it| it.id != property.id) => group.properties.push(property),
            Some(_) => {}
            None => drop(groups.insert(key, problem)),
        }
    }
    let rank = |it: &Problem| (it.kind, it.property().verdict, -(it.severity() * 10.0) as i32);
    groups.into_values().sorted_by_key(rank).collect()
}

impl<'r> Problem<'r> {
    fn of_finding(property: &'r Property, finding: &'r Finding) -> Self {
        let (source, message) = (finding.source.clone(), finding.message.clone());
        Self { kind: Kind::Violated, properties: vec![property], finding: Some(finding), source, message }
    }

    fn all_of(module: &Module, property: &'r Property) -> Vec<Self> {
        let file = module.sources.first().map_or(config::FILE, String::as_str);
        let place = property.source.as_ref().or(property.obstacle.as_ref().and_then(|it| it.source.as_ref()));
        let source = place.cloned().unwrap_or(Source { file: file.into(), line: 0 });
        let other =
            |kind, message| Self { kind, properties: vec![property], finding: None, source: source.clone(), message };
        let [model, code] = [Side::Model, Side::Code].map(|side| property.said_by(side));
        let dispute =
            || other(Kind::Contradicted, format!("the engines disagree: model side: {model}; code side: {code}"));
        let (verdict, reason) = (property.verdict, property.reason.as_deref().unwrap_or_default());
        let own = match verdict {
            Verdict::Violated => property
                .findings
                .iter()
                .filter(|it| it.excused.is_none())
                .map(|it| Self::of_finding(property, it))
                .collect(),
            _ if property.fallen => vec![other(
                Kind::Fallen,
                format!("it was proved, and is now {verdict}{}", aside(property.reason.as_ref())),
            )],
            Verdict::Bounded => {
                vec![other(Kind::Undecided, format!("a proof is required, and it holds only for: {reason}"))]
            }
            _ => vec![other(Kind::Undecided, reason.into())],
        };
        (!property.consistent).then(dispute).into_iter().chain(own).collect()
    }

    pub fn property(&self) -> &'r Property {
        self.properties[0]
    }

    pub fn ids(&self) -> String {
        let more = self.properties.len().checked_sub(MAX_IDS + 1).map(|more| format!(" and {} more", more + 1));
        self.properties.iter().take(MAX_IDS).map(|it| &it.id).join(", ") + &more.unwrap_or_default()
    }

    pub fn label(&self) -> String {
        match self.kind {
            Kind::Contradicted => "contradicted".into(),
            Kind::Fallen => "regressed".into(),
            Kind::Violated | Kind::Undecided => self.property().verdict.to_string(),
        }
    }

    /// All of it in one line, for a service that shows no more.
    pub fn sentence(&self) -> String {
        let stated = self.properties.iter().find(|it| it.source.is_some()).filter(|_| self.finding.is_some());
        format!("{} {}: {}{}", self.ids(), self.label(), self.message, aside(stated.map(|it| &it.text)))
    }

    /// What CI services call its rule.
    pub fn rule(&self) -> &'r str {
        match self.kind {
            Kind::Violated => &self.property().id,
            Kind::Contradicted => "engines-disagree",
            Kind::Fallen => "no-longer-proved",
            Kind::Undecided => "not-decided",
        }
    }

    pub fn fingerprint(&self) -> String {
        let own = || {
            // An ID that bimap made up has a line in it, so the text stands for it.
            let property = self.property();
            fingerprint(&[self.rule(), &property.module, &property.text])
        };
        self.finding.map_or_else(own, |it| it.fingerprint.clone())
    }

    pub fn fails(&self) -> bool {
        self.kind != Kind::Undecided
    }

    pub fn severity(&self) -> f32 {
        self.finding.map_or(0.0, |_| weakness::severity(self.property().built_in()))
    }

    pub fn is_drift(&self) -> bool {
        self.finding.is_some() && self.property().built_in() == Some(BuiltIn::Conformance)
    }

    /// The lines of its trace that it depends on.
    pub fn steps(&self) -> impl Iterator<Item = &'r TraceLine> + Clone + use<'r> {
        self.finding.into_iter().flat_map(|it| &it.trace).filter(|line| line.matters)
    }

    /// Where each thread of a race or a deadlock is.
    pub fn parties(&self) -> Vec<&'r TraceLine> {
        let is_joint = |it: &Finding| it.cwe.iter().any(|it| [weakness::RACE, weakness::DEADLOCK].contains(it));
        let is_named =
            |line: &&TraceLine| self.message.contains(&line.source.to_string()) || self.message.contains(&line.thread);
        let steps = self.steps().filter(|_| self.finding.is_some_and(is_joint)).filter(is_named).collect_vec();
        steps.into_iter().rev().unique_by(|line| &line.thread).collect()
    }

    /// Set if the compiled C showed this very finding, to the file that plays it, if there is one.
    pub fn replay(&self) -> Option<Option<&'r str>> {
        let property = self.property();
        let is_first = self.finding.zip(property.findings.first()).is_some_and(|(a, b)| a.fingerprint == b.fingerprint);
        (is_first && property.replayed).then_some(property.test.as_deref())
    }
}
