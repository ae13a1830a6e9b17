//! The stand-alone C test of each counterexample that the compiled C showed.

use std::{collections::BTreeMap, path::Path};

use itertools::Itertools;

use super::{inquiry::Inquiry, merge::Merged};
use crate::{
    spec::{Question, Spec},
    templates::{Generated, Stems},
};

pub const TEST_PREFIX: &str = "replay-";

/// Gives each test a file name of its own, and notes that in its answer.
pub fn write(
    spec: &Spec,
    inquiry: &Inquiry,
    answers: &mut BTreeMap<Question, Merged>,
    folder: &Path,
) -> Vec<Generated> {
    let (mut files, mut stems) = (Vec::new(), Stems::default());
    for (question, answer) in answers.iter_mut().filter(|(_, answer)| answer.replayed) {
        let id = spec.id_of(*question);
        let name = format!("{TEST_PREFIX}{}", stems.take(id));
        let test = answer.findings.first().zip(inquiry.native.as_ref()).and_then(|(finding, compiled)| {
            compiled.native.test_case(finding.run.as_ref()?, &name, &format!("{id}: {}", finding.message), folder)
        });
        answer.test = test.is_some().then(|| format!("{name}.c"));
        files.extend(test.into_iter().flatten());
    }
    files.into_iter().unique_by(|file| file.name.clone()).collect()
}
