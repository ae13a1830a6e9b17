//! A proof by induction as a tree, whose leaves are the formulas that Z3 was given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::picture::Picture;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tree {
    pub root: Goal,
    /// That of a rule about calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The part of that function's data-flow graph which leads to the rule, with a formula on each edge.
    pub flow: Picture,
    /// Whether the proof folds a loop of that function.
    pub has_loops: bool,
    /// Conditions that an open proof could be split on.
    pub tests: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Goal {
    pub claim: String,
    /// How it follows from its parts or, for a leaf, what decided it.
    pub by: String,
    pub status: Status,
    /// As `file:line`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// The SMT-LIB file in the output folder that has its obligations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Goal>,
}

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// A run breaks it.
    Refuted,
    Open,
    Proved,
}

impl Status {
    pub fn word(self) -> &'static str {
        ["refuted", "open", "proved"][self as usize]
    }
}

impl Goal {
    pub fn leaf(claim: impl Into<String>, by: impl Into<String>, status: Status) -> Self {
        Self { claim: claim.into(), by: by.into(), status, line: None, script: None, parts: Vec::new() }
    }

    /// It stands as well as its worst part.
    pub fn of(claim: impl Into<String>, by: impl Into<String>, parts: Vec<Self>) -> Self {
        let status = parts.iter().map(|it| it.status).min().unwrap_or(Status::Proved);
        Self { parts, ..Self::leaf(claim, by, status) }
    }

    pub fn leaves(&self) -> Vec<&Self> {
        if self.parts.is_empty() { vec![self] } else { self.parts.iter().flat_map(Self::leaves).collect() }
    }

    /// Changes each goal, its parts first, and then gives it the status of its worst part.
    pub fn revise(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.parts.iter_mut().for_each(|it| it.revise(change));
        change(self);
        self.status = self.parts.iter().map(|it| it.status).min().unwrap_or(self.status);
    }
}
