//! What the report says of one module as a whole.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::picture::Picture;

/// Where a project's modules have their own folders, under `--out`.
const FOLDER: &str = "modules";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Module {
    /// As `bimap.toml` has it. Files that are named on the command line are one module with no name.
    pub name: String,
    pub sources: Vec<String>,
    pub api: Vec<String>,
    /// Why it was not checked at all, if so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// Two engines contradict each other, if only on a property that `--only` leaves out.
    pub contradicted: bool,
    /// A hash of each file that was read, the system's headers aside.
    pub inputs: BTreeMap<String, String>,
    /// A hash of the spec's file.
    pub spec: String,
    /// The modes, and the calls that lead from one to another.
    pub states: Picture,
    /// Which mutex is taken while which is held.
    pub locks: Picture,
    /// By file.
    pub coverage: BTreeMap<String, Coverage>,
}

/// The lines that the spec has a step for, by whether one of the search's example runs took them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub reached: Vec<u32>,
    pub unreached: Vec<u32>,
}

impl Module {
    /// How the names of its own files start, under `--out`.
    pub fn folder(name: &str) -> String {
        if name.is_empty() { String::new() } else { format!("{FOLDER}/{name}/") }
    }

    /// Whether a property with this ID would be one of that module's.
    pub fn owns(name: &str, id: &str) -> bool {
        name.is_empty() || id.strip_prefix(name).is_some_and(|rest| rest.starts_with('/'))
    }
}
