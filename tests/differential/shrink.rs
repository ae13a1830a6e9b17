//! Makes a failing program short enough to read.

use itertools::Itertools;

/// Only indented lines go, so that what is declared stays declared. A block goes whole, or leaves its content.
pub fn lines(code: &str, still_fails: impl Fn(&str) -> bool) -> String {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let (mut lines, mut at) = (code.lines().collect_vec(), 0);
    while at < lines.len() {
        let inner = lines[at + 1..].iter().take_while(|line| depth(line) > depth(lines[at])).count();
        let end = (at + inner + usize::from(lines[at].ends_with('{')) + 1).min(lines.len());
        let without = [&lines[..at], &lines[end..]].concat();
        let unwrapped = (inner > 0).then(|| [&lines[..at], &lines[at + 1..=at + inner], &lines[end..]].concat());
        let mut candidates = [without].into_iter().chain(unwrapped).filter(|_| depth(lines[at]) > 0);
        match candidates.find(|candidate| still_fails(&candidate.join("\n"))) {
            Some(shorter) => lines = shorter,
            None => at += 1,
        }
    }
    lines.join("\n")
}

#[test]
fn only_what_the_failure_needs_is_kept() {
    let code = "f {\n  a;\n  if {\n    b;\n    bad;\n  }\n  while {\n    c;\n  }\n}";
    assert_eq!(lines(code, |code| code.contains("bad")), "f {\n    bad;\n}");
}
