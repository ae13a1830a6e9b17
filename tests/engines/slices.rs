//! Static slices: what they list, that they let a search end, and that they change no verdict.

use std::{collections::HashSet, mem::discriminant};

use bimap::{
    analysis::slice::Slice,
    engine::{Task, prove, sliced},
    evidence::{Answer, Evidence, Lessons},
    limits::Limits,
    model::Model,
    spec::{BuiltIn, Exit, Question, Spec},
};
use fastrand::Rng;
use itertools::Itertools;

use super::{answer, extracted, pick, program, seeds};

const DOOR: &str = include_str!("../slices/door.c");
const RULE: &str = "- R1: `state` shall never exceed 2.\n";

#[test]
fn a_slice_lists_what_can_affect_its_question() {
    let spec = extracted(DOOR, RULE, true).detailed.unwrap();
    let listed = |question, is_assertion_proved: bool| {
        let is_impossible = |case| is_assertion_proved && matches!(spec.case(case).exit, Exit::Fail(..));
        let slice = Slice::of_question(&spec, question, &is_impossible);
        (slice.lines().iter().map(|it| it.line).collect_vec(), slice.variables(&spec).into_iter().join(" "))
    };
    let rule = spec.questions()[0];
    assert_eq!(listed(rule, true), (vec![18, 20, 21, 22, 27, 30, 31, 32], "has_key state".into()));
    assert_eq!(listed(rule, false), (vec![18, 20, 21, 22, 27, 28, 29, 30, 31, 32], "has_key hinge state".into()));
    assert_eq!(listed(Question::BuiltIn(BuiltIn::Deadlock), true), (vec![18, 22, 27, 32], "".into()));
}

/// What the explorer says, with or without slices, and with or without what the prover has shown.
fn explored(spec: &Spec, questions: &[Question], is_unreduced: bool, is_helped: bool) -> (Vec<Evidence>, Lessons) {
    let (model, limits) = (&Model::new(spec, questions), &Limits { is_unreduced, ..Limits::default() });
    let task = Task { spec, model, questions, limits, lessons: &Lessons::default(), templates: None };
    let lessons = if is_helped { prove::check(&task).1 } else { Lessons::default() };
    sliced::explore(&Task { lessons: &lessons, ..task })
}

#[test]
fn statistics_do_not_stop_a_search_from_being_exact() {
    let spec = extracted(DOOR, RULE, true).spec;
    let rule = spec.questions()[0];
    let (evidence, lessons) = explored(&spec, &[rule], false, false);
    assert_eq!(answer(&evidence, rule), Some(&Answer::Proved));
    let is_new_record = |arguments: &[i128]| arguments.iter().any(|&seconds| seconds > 0);
    assert!(
        lessons.runs.iter().flat_map(|run| &run.moves).flat_map(|it| &it.call).any(|it| is_new_record(&it.arguments))
    );
    assert!(matches!(answer(&explored(&spec, &[rule], true, false).0, rule), Some(Answer::Bounded(_))));
}

/// Adds two variables that the rules do not name, and that only now and then matter to anything else.
fn with_statistics(code: &str, random: &mut Rng) -> String {
    let updates = ["hits = !hits;", "if (x > most) most = x;", "most = y;", "if (hits) most = 0;", "*counter = flag;"];
    let uses = ["assert(most < 2 || !hits);", "if (hits && most) y = 2;", "seen = most;", "seen = 2 / (2 - most);"];
    let mut lines = code.lines().map(|line| match random.u8(..12) {
        _ if line.starts_with("static int x") => format!("{line} static int hits, most, *counter = &hits;"),
        _ if !line.ends_with(';') || line.starts_with("static") || line.contains("pthread_create") => line.into(),
        0..6 => format!("{} {line}", pick(random, &updates)),
        6 if !line.starts_with("int seen") => format!("{} {line}", pick(random, &uses)),
        _ => line.into(),
    });
    lines.join("\n")
}

#[test]
fn slicing_changes_no_verdict() {
    let mut kinds = HashSet::new();
    for seed in seeds(200..204) {
        let ((code, document), mut random) = (program(seed), Rng::with_seed(seed));
        let code = with_statistics(&code, &mut random);
        let spec = extracted(&code, &document, true).spec;
        let is_searched = |it: &Question| !matches!(it, Question::BuiltIn(BuiltIn::Conformance | BuiltIn::Determinism));
        let all = spec.questions().into_iter().filter(is_searched).collect_vec();
        let whole = explored(&spec, &all, true, false).0;
        for _ in 0..3 {
            let (questions, is_helped) = (random.choose_multiple(all.clone(), 3), random.bool());
            kinds.insert(Model::sliced(&spec, &questions, &|_| false).is_some());
            for Evidence { question, answer: sliced, .. } in explored(&spec, &questions, false, is_helped).0 {
                let whole = answer(&whole, question).unwrap();
                let is_undecided = |it: &Answer| matches!(it, Answer::Bounded(_) | Answer::Unknown(_));
                // With its help, the explorer only glances at what the prover has settled.
                let agrees = discriminant(whole) == discriminant(&sliced)
                    || is_undecided(whole)
                    || (is_helped && is_undecided(&sliced) && !matches!(whole, Answer::Violated(_)));
                assert!(
                    agrees,
                    "seed {seed}, {question:?} of {questions:?}: {whole:?}, {sliced:?}\n{code}\n{document}"
                );
            }
        }
    }
    assert!(kinds.contains(&true));
}
