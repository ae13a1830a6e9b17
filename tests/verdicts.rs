//! Each C file in `tests/verdicts` states its requirements and what bimap must say of them, in comments:
//!
//!     // assume: Calls are never concurrent.
//!     // define: succeeds | `result == 0`
//!     // options: --target msp430
//!     // proved: `count` shall never exceed 3.
//!     // violated: data-race
//!
//! `holds` stands for `proved` or `bounded`. A required built-in property that is not listed must hold,
//! unless the file says `// All else is unknown.`, and `--no-reduce` must give the same answers on the model side.
//! The tests try that on a sample, and `tools/campaign` on all.
//! `BIMAP_VERDICTS` keeps to the files that have it in their names.

use std::{fs, path::Path};

use crate::common::{Project, property, sample, verdict};
use bimap::spec::BuiltIn;
use rayon::prelude::*;

const VERDICTS: [&str; 7] = ["proved", "bounded", "holds", "violated", "vacuous", "unknown", "unread"];

fn faults(path: &Path, options: &str) -> Vec<String> {
    let code = fs::read_to_string(path).unwrap();
    let (mut assumptions, mut rules, mut expected) = (String::new(), String::new(), Vec::new());
    let terms = code.lines().filter_map(|line| Some(format!("| {} |\n", line.strip_prefix("// define: ")?)));
    let glossary = format!("# Glossary\n\n| term | meaning | function |\n|---|---|---|\n{}", String::from_iter(terms));
    let own_options = code.lines().find_map(|line| line.strip_prefix("// options: ")).unwrap_or("");
    for (label, text) in code.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": ")) {
        if label == "assume" {
            assumptions += &format!("- {text}\n");
        } else if VERDICTS.contains(&label) && text.split(", ").all(|id| BuiltIn::from_id(id).is_some()) {
            expected.extend(text.split(", ").map(|id| (id.to_string(), label)));
        } else if VERDICTS.contains(&label) {
            rules += &format!("- R{}: {text}\n", expected.len());
            expected.push((format!("R{}", expected.len()), label));
        }
    }
    assert!(!expected.is_empty(), "{} expects nothing", path.display());
    let others = if code.contains("// All else is unknown.") { "unknown" } else { "holds" };
    let unlisted = BuiltIn::ALL
        .into_iter()
        .filter(|it| !matches!(it, BuiltIn::Determinism | BuiltIn::Conformance))
        .map(BuiltIn::id);
    let unlisted: Vec<_> =
        unlisted.filter(|id| expected.iter().all(|(it, _)| it != id)).map(|id| (id.to_string(), others)).collect();

    let document = format!("# Assumptions\n\n{assumptions}\n# Rules\n\n{rules}\n{glossary}");
    let engines = if options.is_empty() { "builtin" } else { "prove,explore" };
    let report = Project::new(&[("api.c", &code), ("req.md", &document)])
        .report(&format!("api.c req.md --engines {engines} {own_options} {options}"));
    let is_right = |found: &str, wanted: &str| match wanted {
        "holds" => ["proved", "bounded"].contains(&found),
        // Without the reduction a proof may be harder to find, but nothing else may change.
        "proved" if !options.is_empty() => ["proved", "bounded"].contains(&found),
        _ => found == wanted,
    };
    let asked = expected.into_iter().chain(unlisted).filter(|(id, _)| options.is_empty() || id != "conformance");
    let wrong = asked.filter(|(id, wanted)| !is_right(verdict(&report, id), wanted));
    let mut faults: Vec<_> = wrong.map(|(id, wanted)| (id, format!("expected {wanted}"))).collect();
    faults.extend(
        (options.is_empty() && report["consistent"] != true && !code.contains(": conformance"))
            .then(|| ("conformance".into(), "the report is not consistent".into())),
    );
    let describe = |(id, fault): (String, String)| {
        let it = property(&report, &id);
        format!(
            "{} {options}: {} {fault}, but it is {}: {} {}",
            path.display(),
            it["text"],
            it["verdict"],
            it["reason"],
            it["findings"][0]["message"]
        )
    };
    faults.into_iter().map(describe).collect()
}

fn check_all(options: &str, stride: usize) {
    let mut paths: Vec<_> = fs::read_dir("tests/verdicts").unwrap().map(|entry| entry.unwrap().path()).collect();
    let wanted = std::env::var("BIMAP_VERDICTS").unwrap_or_default();
    paths.retain(|path| path.to_string_lossy().contains(&wanted));
    paths.sort();
    let paths = sample(paths, if wanted.is_empty() { stride } else { 1 });
    let faults: Vec<_> = paths.par_iter().with_max_len(1).flat_map(|path| faults(path, options)).collect();
    assert!(!paths.is_empty() && faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_file_gets_its_verdicts() {
    check_all("", 1);
}

#[test]
fn no_verdict_depends_on_the_reduction() {
    check_all("--no-reduce", 31);
}
