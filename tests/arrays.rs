//! Each C file in `tests/proofs/arrays` says in comments what induction proves of it, for arrays too long to search:
//!
//!     // assume: Calls are never concurrent.
//!     // proved: `fill` shall ensure `forall i in 0..n: a[i] == 0`.
//!     // proved: memory, assertion
//!     // broken: i < n => i < n && i != 70
//!
//! With the text before `=>` replaced by that after it, the first of those properties is false, and must not be proved.

use std::fs;

use crate::common::{Project, property, sample, verdict};
use bimap::spec::BuiltIn;
use serde_json::Value;

struct Program {
    name: String,
    code: String,
    document: String,
    proved: Vec<String>,
    faults: Vec<(String, String)>,
}

fn programs() -> Vec<Program> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let (mut assumptions, mut rules, mut proved, mut faults) = (String::new(), String::new(), vec![], vec![]);
        for (label, text) in text.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": ")) {
            match (label, text.split_once(" => ")) {
                ("assume", _) => assumptions += &format!("- {text}\n"),
                ("broken", Some((right, wrong))) => faults.push((right.into(), wrong.into())),
                ("proved", _) if text.split(", ").all(|id| BuiltIn::from_id(id).is_some()) => {
                    proved.extend(text.split(", ").map(String::from))
                }
                ("proved", _) => {
                    rules += &format!("- R{}: {text}\n", proved.len());
                    proved.push(format!("R{}", proved.len()));
                }
                _ => panic!("{}: {label}", path.display()),
            }
        }
        let code = text.lines().filter(|line| !line.starts_with("// ")).collect::<Vec<_>>().join("\n");
        let document = format!("# Assumptions\n\n{assumptions}\n# Rules\n\n{rules}");
        Program { name: path.display().to_string(), code, document, proved, faults }
    };
    fs::read_dir("tests/proofs/arrays").unwrap().map(read).collect()
}

fn report(code: &str, document: &str, options: &str) -> Value {
    Project::new(&[("api.c", code), ("req.md", document)]).report(&format!("api.c req.md {options}"))
}

#[test]
fn each_program_is_proved_and_its_certificate_stands() {
    let mut unproved = Vec::new();
    for Program { name, code, document, proved, .. } in programs() {
        let report = report(&code, &document, &format!("--engines prove --only {}", proved.join(",")));
        unproved.extend(proved.iter().filter(|id| verdict(&report, id) != "proved").map(|id| format!("{name} {id}")));
    }
    assert_eq!(unproved, [""; 0]);
}

#[test]
fn no_broken_twin_is_proved() {
    for Program { name, code, document, proved, faults } in programs() {
        assert!(!faults.is_empty(), "{name}");
        for (right, wrong) in sample(faults, 8) {
            assert_eq!(code.matches(&right).count(), 1, "{name}: {right}");
            let report =
                report(&code.replace(&right, &wrong), &document, &format!("--engines prove --only {}", proved[0]));
            assert_eq!(verdict(&report, &proved[0]), "unknown", "{name}: {wrong}");
            assert_eq!(property(&report, &proved[0])["reason"].as_str().map(|it| it.contains("again")), Some(false));
        }
    }
}

const TOTAL: &str = "#include <stddef.h>
#include <stdint.h>
uint32_t bytes(const uint32_t *words, uint32_t count) {
    uint32_t total = 0;
    for (uint32_t i = 0; i < count; i++) total |= words[i];
    return total ? SIZE : count;
}";

#[test]
fn nothing_is_proved_past_2_gib_where_a_byte_count_could_wrap_there() {
    let answer = |size: &str, document: &str| {
        let document = format!("{document}\n# Rules\n- R1: `bytes` shall ensure `result >= count`.");
        verdict(&report(&TOTAL.replace("SIZE", size), &document, "--engines prove --only R1"), "R1").to_string()
    };
    assert_eq!(answer("count", ""), "proved");
    assert_eq!(answer("count * 4", ""), "bounded");
    assert_eq!(answer("count * 4", "# Assumptions\n- `bytes` is called only when `count <= 536870911`."), "proved");
    assert_eq!(answer("count * 16", ""), "unknown");
}

#[test]
fn a_search_says_how_short_it_kept_the_buffers() {
    let report = report(&TOTAL.replace("SIZE", "count"), "", "--engines explore --only memory");
    assert_eq!(verdict(&report, "memory"), "bounded");
    assert!(property(&report, "memory")["reason"].as_str().unwrap().contains("`count <= 4`"));
}
