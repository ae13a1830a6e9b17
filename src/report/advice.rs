//! What to do next, most urgent first.

use itertools::Itertools;
use serde::Serialize;

use super::{
    Outcome, Report, Verdict,
    problems::{Kind, Problem},
    text::{counted, shortened},
};

#[derive(Serialize)]
pub struct Step {
    pub text: String,
    /// The part of the HTML report that says more.
    pub section: &'static str,
}

impl Report {
    pub fn next_steps(&self, problems: &[Problem]) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut advise = |count: usize, section, [one, several]: [&str; 2], sentence: &str| {
            steps.extend(
                (count > 0).then(|| Step { text: sentence.replacen("{}", &counted(count, one, several), 1), section }),
            );
        };
        let with = |kind| problems.iter().filter(move |it| it.kind == kind);
        let is_checked = |it: &&Problem| self.module_of(it.property()).is_some_and(|it| it.unchecked.is_none());
        let undecided = |verdict| {
            with(Kind::Undecided)
                .filter(is_checked)
                .flat_map(|it| &it.properties)
                .filter(|it| it.verdict == verdict)
                .count()
        };
        const PROPERTY: [&str; 2] = ["property", "properties"];
        const REQUIREMENT: [&str; 2] = ["requirement", "requirements"];

        advise(
            self.interrupted.into(),
            "matrix",
            ["", ""],
            "Run bimap again: it was interrupted, so this report is partial.",
        );
        let shards = self.missing_shards.iter().join(", ");
        advise(
            self.missing_shards.len(),
            "matrix",
            ["shard", "shards"],
            &format!("Merge again, with the {{}} missing here: {shards}."),
        );
        let unchecked = self.modules.iter().filter(|it| it.unchecked.is_some()).count();
        advise(unchecked, "findings", ["module", "modules"], "See why {} went unchecked.");
        advise(
            with(Kind::Contradicted).count(),
            "findings",
            PROPERTY,
            "Report the {} on which engines disagree: that is a fault in one of them.",
        );
        let (drift, faults): (Vec<_>, Vec<_>) = with(Kind::Violated).partition(|it| it.is_drift());
        let drifted = drift.iter().unique_by(|it| &it.property().module).count();
        advise(
            drifted,
            "findings",
            ["module", "modules"],
            "Review the C of {}, which does not do what its spec says. If that is meant, extract the spec again and commit it.",
        );
        let clashes = self.contradictions.len();
        advise(
            clashes,
            "document",
            ["contradiction", "contradictions"],
            "Mend {} in the requirements: no code could meet them.",
        );
        if let Some(worst) = faults.first() {
            let start = if faults.len() > 1 { ", starting with that of" } else { " of" };
            let sentence =
                format!("Fix {{}}{start} {} at {}: {}.", worst.ids(), worst.source, shortened(&worst.message, 160));
            advise(faults.len(), "findings", ["violation", "violations"], &sentence);
        }
        let fallen = with(Kind::Fallen).map(|it| it.properties.len()).sum();
        advise(
            fallen,
            "findings",
            ["proof", "proofs"],
            "Restore {} that the baseline has; `bimap explain` says what stands in the way.",
        );
        advise(undecided(Verdict::Unread), "findings", REQUIREMENT, "Reword {} that bimap could not read.");
        advise(
            undecided(Verdict::Unknown),
            "findings",
            PROPERTY,
            "Act on the reason given for {} that bimap could not decide.",
        );
        advise(undecided(Verdict::Vacuous), "findings", REQUIREMENT, "Correct {} that checked nothing.");
        advise(
            undecided(Verdict::Bounded),
            "findings",
            PROPERTY,
            "Help the proof of {}; `bimap explain` says what stands in the way.",
        );
        advise(
            self.stale.in_words().len(),
            "baseline",
            ["stale entry", "stale entries"],
            "Remove {} from the baseline.",
        );
        let excused = self.tolerated().iter().filter(|it| it.property().required).count();
        advise(excused, "baseline", ["finding", "findings"], "Plan to fix {} that the baseline excuses.");
        let guesses = self.assumptions.iter().filter(|it| !it.stated).count();
        advise(
            guesses,
            "assumptions",
            ["assumption", "assumptions"],
            "Confirm {} that bimap guessed: every verdict rests on the assumptions.",
        );
        let bounded =
            self.properties.iter().filter(|it| it.verdict == Verdict::Bounded && self.verdict == Outcome::Pass).count();
        advise(
            bounded,
            "assumptions",
            PROPERTY,
            "Read the bounds of {} with no proof, and judge whether they are enough.",
        );
        advise(
            self.unconstrained.len(),
            "source",
            ["case", "cases"],
            "Consider a requirement for {} that none constrains.",
        );
        steps
    }
}
