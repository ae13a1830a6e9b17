//! Small edits to the C of the examples. Against the original's spec, each must break `conformance`, unless it
//! changes nothing.

use std::fs;

use fastrand::Rng;
use itertools::Itertools;

use crate::common::{Project, sample, seeds, verdict};

/// Each source in `examples`, with what else its spec is made from.
const SOURCES: [(&str, &str); 7] = [
    ("crowdfund/src/api.c", "crowdfund/req.md"),
    ("gateway/src/retry.c", "-I gateway/include"),
    ("gateway/src/sessions.c", "-I gateway/include -D MAX_SESSIONS=64"),
    ("gateway/src/stats.c", "-I gateway/include"),
    ("leases/src/api.c", "leases/req.md"),
    ("queue/src/api.c", "queue/req.md"),
    ("uart/src/api.c", "uart/req.md"),
];

#[rustfmt::skip]
const REPLACEMENTS: [(&str, &str); 22] = [
    (" == ", " != "), (" != ", " == "), (" < ", " <= "), (" <= ", " < "), (" > ", " >= "), (" >= ", " > "),
    (" && ", " || "), (" || ", " && "), (" + ", " - "), (" - ", " + "), (" * ", " + "), (" % ", " / "),
    (" += ", " -= "), (" -= ", " += "), ("++", "--"), ("--", "++"), ("!queue", "queue"), ("true", "false"),
    ("false", "true"), ("while (", "if ("), ("_signal", "_broadcast"), ("_broadcast", "_signal"),
];

/// The mutants that must still conform, by a part of their names, and why.
const EQUIVALENT: [(&str, &str); 10] = [
    ("retry.c:8: if (base_ms < 0 ||", "the product is then 0 too"),
    ("retry.c:8: if (base_ms <= 0 || attempt < 0)", "the product is then 0 too"),
    ("retry.c:11: return delay <= MAX_DELAY_MS", "the two are then equal"),
    ("leases/src/api.c:44: swapped with line 43", "that only sets a local"),
    ("leases/src/api.c:58: swapped with line 57", "that only sets a local"),
    ("leases/src/api.c:71: swapped with line 70", "that only sets a local"),
    ("queue/src/api.c:23: swapped with line 24", "no other thread has the queue yet"),
    ("queue/src/api.c:24: swapped with line 25", "no other thread has the queue yet"),
    ("queue/src/api.c:37: queue->slots[(queue->oldest - queue->length)", "modulo 2, `-` is `+`"),
    ("queue/src/api.c:53: queue->oldest = (queue->oldest - 1)", "modulo 2, `-` is `+`"),
];

/// The tests take one mutant in so many.
const STRIDE: usize = 100;

struct Mutant {
    name: String,
    text: String,
}

fn mutants(file: &str) -> Vec<Mutant> {
    let original = fs::read_to_string(format!("examples/{file}")).unwrap();
    let (lines, mut mutants) = (original.lines().collect_vec(), Vec::new());
    let is_statement = |line: &str| line.starts_with(' ') && line.ends_with(';');
    let synchronises = |line: &str| {
        is_statement(line) && line.contains('(') && ["pthread_", "irq_"].iter().any(|it| line.trim().starts_with(it))
    };
    let depth = |line: &str| line.len() - line.trim_start().len();
    for (at, &line) in lines.iter().enumerate().filter(|(_, it)| !it.starts_with("/*") && !it.starts_with("#include")) {
        let mut add = |what: &str, lines: &[&str]| {
            mutants.push(Mutant { name: format!("{file}:{}: {what}", at + 1), text: lines.join("\n") + "\n" })
        };
        for edited in edits(line).chain(synchronises(line).then(|| ";".into())) {
            add(edited.trim(), &[&lines[..at], &[&edited], &lines[at + 1..]].concat());
        }
        if synchronises(line) {
            let neighbours = (!synchronises(lines[at - 1])).then_some(at - 1).into_iter().chain([at + 1]);
            for other in neighbours.filter(|&it| is_statement(lines[it]) && depth(lines[it]) == depth(line)) {
                let mut swapped = lines.clone();
                swapped.swap(at, other);
                add(&format!("swapped with line {}", other + 1), &swapped);
            }
        }
    }
    mutants
}

/// The line with one operator replaced, or one number raised.
fn edits(line: &str) -> impl Iterator<Item = String> {
    let with = |at: usize, old: &str, new: &str| [&line[..at], new, &line[at + old.len()..]].concat();
    let operators =
        REPLACEMENTS.iter().flat_map(move |(old, new)| line.match_indices(old).map(move |(at, _)| with(at, old, new)));
    let words = line.split(|it: char| !it.is_alphanumeric() && it != '_');
    let placed = words.scan(0, |next, word| Some((std::mem::replace(next, *next + word.len() + 1), word)));
    operators
        .chain(placed.filter_map(move |(at, word)| Some(with(at, word, &(word.parse::<u32>().ok()? + 1).to_string()))))
}

#[test]
fn each_excuse_is_for_one_mutant() {
    let all = SOURCES.iter().flat_map(|(file, _)| mutants(file)).collect_vec();
    for (name, _) in EQUIVALENT {
        assert_eq!(all.iter().filter(|mutant| mutant.name.contains(name)).count(), 1, "{name}");
    }
}

#[test]
fn a_mutant_conforms_only_if_it_is_equivalent() {
    let mut all =
        SOURCES.iter().flat_map(|source| mutants(source.0).into_iter().map(move |it| (source, it))).collect_vec();
    Rng::with_seed(seeds(0..1).start).shuffle(&mut all);
    let (project, chosen, mut wrong) = (Project::example(""), sample(all, STRIDE), Vec::new());
    for ((file, more), mutant) in &chosen {
        let out = file.replace('/', "-");
        if !project.has(&out) {
            assert_eq!(project.run(&format!("extract {file} {more} --engines explore --out {out}")).code, 0, "{file}");
        }
        project.write(file, &mutant.text);
        let report = project.report(&format!("{file} {out}/spec.yaml --only conformance --engines builtin"));
        let is_equivalent = EQUIVALENT.iter().any(|(name, _)| mutant.name.contains(name));
        let found = verdict(&report, "conformance");
        wrong.extend(
            (found != if is_equivalent { "bounded" } else { "violated" }).then(|| format!("{found}: {}", mutant.name)),
        );
    }
    println!("{} mutants were verified", chosen.len());
    assert!(wrong.is_empty(), "{wrong:#?}");
}
