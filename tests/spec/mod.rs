//! The spec's text forms: expressions, YAML, the schema and the validator.

mod expressions;
mod files;
mod generate;
mod validation;

use bimap::spec::{Spec, yaml};

/// It has every key of the format, and variables named like every built-in word.
const EVERYTHING: &str = include_str!("everything.yaml");

fn everything() -> Spec {
    yaml::read(EVERYTHING, "spec.yaml").unwrap_or_else(|error| panic!("{error}"))
}
