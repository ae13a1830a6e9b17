//! Drafts a document from the code, and keeps only the sentences that read back and that no run contradicts.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;

use super::{Options, verify};
use crate::{
    error::{Error, Result},
    extract::{
        self,
        draft::{self, Proposal, Topic},
    },
    report::Verdict,
    requirements,
    spec::{Origin, Requirement},
    templates,
};

const FILE: &str = "req.md";

#[derive(Default)]
pub struct Draft {
    pub kept: Vec<(Topic, String)>,
    /// What the code seems meant to do, though some run does otherwise.
    pub doubted: Vec<String>,
}

impl Draft {
    pub fn of(origin: &Origin, options: &mut Options) -> Result<Self> {
        let bare = extract::extract(origin, &[], !options.limits.is_unreduced)?;
        let proposals = draft::propose(origin, bare.written())?;
        let mut trials = proposals.into_iter().map(|proposal| Trial { proposal, verdicts: Vec::new() }).collect_vec();
        while trials.iter().any(Trial::is_open) {
            try_next(&mut trials, origin, options)?;
        }
        let doubted = trials.iter().filter(|it| it.verdicts.first() == Some(&Verdict::Violated));
        let doubted = doubted.filter(|it| matches!(it.proposal.topic, Topic::Function(_)));
        Ok(Self {
            kept: trials.iter().filter_map(|it| Some((it.proposal.topic.clone(), it.kept()?.clone()))).collect(),
            doubted: doubted.map(|it| it.proposal.wordings[0].clone()).collect(),
        })
    }

    pub fn text(&self, options: &Options) -> Result<String> {
        let (assumed, required): (Vec<_>, Vec<_>) = self.kept.iter().partition(|it| it.0 == Topic::Assumption);
        let numbered = required.into_iter().zip(1..).chunk_by(|((topic, _), _)| topic);
        let sections = numbered.into_iter().map(|(topic, rules)| {
            let rules = rules.map(|((_, text), number)| json!({ "number": number, "text": text })).collect_vec();
            match topic {
                Topic::Function(name) => json!({ "topic": "function", "name": name, "rules": rules }),
                Topic::Lock => json!({ "topic": "locks", "rules": rules }),
                _ => json!({ "topic": "invariants", "rules": rules }),
            }
        });
        let assumptions = assumed.iter().map(|it| &it.1).collect_vec();
        let view = json!({ "assumptions": assumptions, "sections": sections.collect_vec(), "doubted": self.doubted });
        templates::render("req.md.j2", &view, options.templates.as_deref())
            .map_err(|reason| reason.into_diagnostic().into())
    }
}

struct Trial {
    proposal: Proposal,
    /// Of the wordings that have been tried.
    verdicts: Vec<Verdict>,
}

impl Trial {
    fn kept(&self) -> Option<&String> {
        let is_kept = match (self.verdicts.last()?, &self.proposal.topic) {
            (verdict, Topic::Invariant) => *verdict >= Verdict::Bounded,
            (verdict, _) => *verdict >= Verdict::Bounded || *verdict == Verdict::Unknown,
        };
        is_kept.then(|| &self.proposal.wordings[self.verdicts.len() - 1])
    }

    fn next(&self) -> Option<&String> {
        self.proposal.wordings.get(self.verdicts.len()).filter(|_| self.kept().is_none())
    }

    fn is_open(&self) -> bool {
        self.next().is_some()
    }
}

/// Gives at least one open trial another verdict. In the document that it checks, trial N has the ID `TN`.
fn try_next(trials: &mut [Trial], origin: &Origin, options: &mut Options) -> Result<()> {
    let item = |(index, trial): (usize, &Trial)| {
        let is_assumed = trial.proposal.topic == Topic::Assumption;
        let text = trial.next().or(trial.kept().filter(|_| is_assumed)).map_or("", String::as_str);
        let heading = if is_assumed { "Assumptions" } else { "Rules" };
        format!("# {heading}\n{}\n", if text.is_empty() { String::new() } else { format!("- T{index}: {text}") })
    };
    let documents = requirements::parse(&[(FILE, &trials.iter().enumerate().map(item).join(""))])?;
    let extraction = match extract::extract_with(origin, &documents, &[], !options.limits.is_unreduced) {
        Ok(extraction) => extraction,
        Err(Error(problems)) => {
            let lines = problems.iter().filter_map(|it| it.source.as_ref()).filter(|it| &*it.file == FILE);
            let at_fault = lines.map(|it| it.line.saturating_sub(1) as usize / 2).unique();
            let at_fault = at_fault.filter(|&it| trials.get(it).is_some_and(Trial::is_open)).collect_vec();
            at_fault.iter().for_each(|&index| trials[index].verdicts.push(Verdict::Unread));
            return if at_fault.is_empty() { Err(Error(problems)) } else { Ok(()) };
        }
    };
    let spec = &extraction.spec;
    let is_asked = |it: &&Requirement| it.rules.iter().all(|it| !it.expressions().is_empty());
    options.only = spec.requirements.iter().filter(is_asked).map(|it| it.id.clone()).collect_vec();
    let mut verdicts: HashMap<_, _> = spec.requirements.iter().map(|it| (it.id.clone(), Verdict::Unread)).collect();
    if !options.only.is_empty() {
        let report = verify(&extraction, options)?.report;
        verdicts.extend(report.properties.into_iter().map(|it| (it.id, it.verdict)));
    }
    for (index, trial) in trials.iter_mut().enumerate().filter(|(_, it)| it.is_open()) {
        // An assumption that was understood is no property.
        trial.verdicts.push(verdicts.get(&format!("T{index}")).copied().unwrap_or(Verdict::Informal));
    }
    Ok(())
}
