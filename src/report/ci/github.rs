//! Workflow commands, which GitHub shows beside the lines of a pull request.

use itertools::Itertools;

use super::MAX_MESSAGE_LENGTH;
use crate::report::{Excerpts, problems::Problem, text::shortened};

/// Of each level. GitHub shows no more of one step.
const MAX_ANNOTATIONS: usize = 10;

pub fn render(problems: &[Problem], excerpts: &Excerpts) -> String {
    let data = |text: &str| shortened(text, MAX_MESSAGE_LENGTH).replace('%', "%25");
    let value = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let commands = [("error", true), ("warning", false)].into_iter().flat_map(|(level, fails)| {
        problems.iter().filter(move |it| it.fails() == fails).take(MAX_ANNOTATIONS).map(move |it| {
            let (file, title) =
                (value(excerpts.path_in_repository(&it.source)), value(&format!("bimap: {}", it.rule())));
            format!("::{level} file={file},line={},title={title}::{}\n", it.source.line.max(1), data(&it.sentence()))
        })
    });
    commands.collect_vec().concat()
}
