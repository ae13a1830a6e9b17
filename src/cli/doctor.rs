//! `bimap doctor`

use serde::Serialize;

use super::Options;
use crate::{c, integrate::roster::TOOLS, report::text::plain};

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    required: bool,
    found: bool,
    /// Where it is, or how to get it.
    detail: String,
    purpose: &'static str,
}

pub fn run(options: &Options) {
    let entry = |name, required, purpose, found: Result<String, String>| Entry {
        name,
        required,
        found: found.is_ok(),
        detail: found.unwrap_or_else(|advice| advice),
        purpose,
    };
    let clang = c::clang()
        .map(|path| path.display().to_string())
        .map_err(|error| error.0.into_iter().filter_map(|it| it.help).collect());
    let mut entries = vec![
        entry("clang", true, "reads the C, and compiles it for the native run", clang),
        entry("z3", true, "finds proofs and values", Ok(format!("{}, linked", z3::full_version()))),
    ];
    entries.extend(TOOLS.iter().map(|tool| {
        entry(
            tool.name,
            false,
            tool.purpose,
            (tool.find)().map(|(path, _)| path.display().to_string()).ok_or_else(|| tool.advice()),
        )
    }));
    let lines = entries.iter().flat_map(|it| {
        let (status, need) =
            (if it.found { "found" } else { "missing" }, if it.required { "required" } else { "optional" });
        [format!("{:8} {status:8} {}", it.name, it.detail), format!("{:17} {need}: {}", "", it.purpose)]
    });
    options.print(|| lines.map(|line| plain(&line) + "\n").collect(), || serde_json::json!({ "tools": entries }));
}
