//! The steps that a person may take on an open proof, each of which is a hint.

use serde::Serialize;

use super::{Property, Verdict};
use crate::{
    evidence::tree::Status,
    spec::{Hint, HintKind},
};

/// Stands for the formula that the user gives.
const FORMULA: &str = "FORMULA";

#[derive(Serialize)]
pub struct Step {
    /// The rule of proof.
    pub rule: &'static str,
    /// With `FORMULA` where it needs one.
    pub hint: String,
}

impl Step {
    /// `None` if it needs a formula and has none, or has one that it does not need.
    pub fn completed(&self, formula: Option<&str>) -> Option<String> {
        let blank = format!("`{FORMULA}`");
        match formula {
            Some(formula) => self.hint.contains(&blank).then(|| self.hint.replace(&blank, &format!("`{formula}`"))),
            None => (!self.hint.contains(&blank)).then(|| self.hint.clone()),
        }
    }
}

pub fn of(property: &Property) -> Vec<Step> {
    let is_undecided = matches!(property.verdict, Verdict::Bounded | Verdict::Unknown);
    let (mut steps, open) =
        (Vec::new(), property.trees.iter().filter(|it| is_undecided && it.root.status == Status::Open));
    for tree in open {
        let step = |rule, kind, claim: &str| Step { rule, hint: Hint::sentence(kind, tree.function.as_deref(), claim) };
        steps.extend(tree.has_loops.then(|| step("fold a loop with an invariant", HintKind::Invariant, FORMULA)));
        steps.push(step("use a lemma about shared state", HintKind::Lemma, FORMULA));
        steps.extend(
            tree.tests
                .iter()
                .map(String::as_str)
                .chain([FORMULA])
                .map(|it| step("split on cases", HintKind::Split, it)),
        );
    }
    steps
}
