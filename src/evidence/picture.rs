//! Boxes and labelled arrows, for a report to draw.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Picture {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// Some of it was too long or too large to follow.
    pub partial: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Node {
    Start,
    End,
    /// With the lines of its label.
    Box(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edge {
    /// Positions among the nodes.
    pub from: usize,
    pub to: usize,
    /// The calls that lead there, the formulas that hold there, or the field that points there.
    pub labels: Vec<String>,
    /// Said only of the lock order.
    pub in_cycle: bool,
}

impl Node {
    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::Start => vec!["start".into()],
            Self::End => vec!["end".into()],
            Self::Box(lines) => lines.clone(),
        }
    }
}
