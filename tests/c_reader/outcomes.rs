//! The runs of each function in `outcomes/` stop on exactly the lines that say so.
//!
//! A comment `//! KIND: TEXT` names a built-in property or `unsupported`, and part of the message.
//! `leak` and `stuck` stand on the function's first line.

use std::{collections::BTreeSet, fs, path::Path};

use bimap::spec::{Call, Origin, Role, Spec, interpret::Halt};

use crate::c_reader::support;

const RUNS_EACH: usize = 40;

#[test]
fn runs_stop_where_the_comments_say() {
    let files = support::inputs("outcomes");
    let differences: Vec<_> = files.iter().flat_map(|file| differences(file, &support::origin(&[file]))).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

pub fn differences(file: &Path, origin: &Origin) -> Vec<String> {
    let (found, mut differences) = (outcomes(&support::read(origin).spec), Vec::new());
    let text = fs::read_to_string(file).unwrap();
    let comments =
        (1..).zip(text.lines()).flat_map(|(line, text)| text.split("//! ").skip(1).map(move |it| (line, it)));
    let expected: Vec<_> =
        comments.map(|(line, it)| (line, it.trim().split_once(": ").unwrap_or((it.trim(), "")))).collect();
    let matches = |(line, (kind, part)): &(u32, (&str, &str)), found: &(u32, &str, String)| {
        (*line, *kind) == (found.0, found.1) && found.2.contains(part)
    };
    let missing = expected.iter().filter(|it| !found.iter().any(|found| matches(it, found)));
    differences.extend(missing.map(|it| format!("{}: missing {it:?}", file.display())));
    let extra = found.iter().filter(|found| !expected.iter().any(|it| matches(it, found)));
    differences.extend(extra.map(|it| format!("{}: unexpected {it:?}", file.display())));
    differences
}

pub fn outcomes(spec: &Spec) -> BTreeSet<(u32, &'static str, String)> {
    let (mut random, mut found) = (fastrand::Rng::with_seed(3), BTreeSet::new());
    for function in spec.with_role(Role::Api).chain(spec.main()) {
        let (line, parameters) =
            (spec.functions[function].source.line, spec.functions[function].parameter_cells(&spec.layout));
        for _ in 0..RUNS_EACH {
            let arguments = parameters.iter().map(|_| random.i128(-1..5)).collect();
            let ending = support::play(spec, Call { function, arguments }, &mut random);
            found.extend(ending.leaks.then(|| (line, "leak", String::new())));
            found.extend(ending.is_stuck.then(|| (line, "stuck", String::new())));
            found.extend(match ending.halt {
                Some(Halt::Fault(property, message, source)) => Some((source.line, property.id(), message)),
                Some(Halt::Unsupported(reason, source)) => Some((source.line, "unsupported", reason.to_string())),
                _ => None,
            });
        }
    }
    found
}
