//! GitLab's Code Quality report.

use serde_json::{Value, json};

use super::MAX_MESSAGE_LENGTH;
use crate::report::{Excerpts, problems::Problem, text::shortened};

pub fn render(problems: &[Problem], excerpts: &Excerpts) -> String {
    let entries = problems.iter().map(|problem| {
        let severity = match problem.severity() {
            7.0.. => "critical",
            _ if problem.fails() => "major",
            _ => "minor",
        };
        json!({
            "description": shortened(&problem.sentence(), MAX_MESSAGE_LENGTH),
            "check_name": problem.rule(),
            "fingerprint": problem.fingerprint(),
            "severity": severity,
            "location": {
                "path": excerpts.path_in_repository(&problem.source),
                "lines": { "begin": problem.source.line.max(1) },
            },
        })
    });
    format!("{:#}\n", entries.collect::<Value>())
}
