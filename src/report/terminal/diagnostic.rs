//! One problem as a compiler would print it.

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::page::{BOLD, Look, Page};
use crate::report::{
    Excerpts, Report, Source,
    excerpts::content,
    problems::Problem,
    text::{counted, for_log, margins, plain, shortened},
};

const MAX_LINE_LENGTH: usize = 400;
/// The columns before a line of source, at most.
const GUTTER: usize = 10;
const MAX_PARTIES: usize = 4;
const THREAD_COLOURS: [AnsiColor; 4] = [AnsiColor::Blue, AnsiColor::Magenta, AnsiColor::Cyan, AnsiColor::Yellow];

pub fn show(page: &mut Page, report: &Report, problem: &Problem, excerpts: &Excerpts, with_trace: bool) {
    page.gap();
    page.block(&heading(page, problem, excerpts));
    let last_line = problem.parties().iter().map(|it| it.source.line).fold(problem.source.line, u32::max);
    let gutter = " ".repeat(last_line.to_string().len());
    let mut note = |label: &str, text: &str| page.line(&[(BOLD, &format!("{gutter} = {label}: "))], text);
    for property in problem.properties.iter().filter(|_| problem.finding.is_some() || problem.properties.len() == 1) {
        let place = property.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
        if property.source.as_ref() != Some(&problem.source) || excerpts.line(&problem.source).is_none() {
            note("required", &format!("{}{place}", property.text));
        }
    }
    if problem.is_drift() && with_trace {
        let changes = report.drift.iter().filter(|it| it.module == problem.property().module);
        changes.for_each(|it| note("changed", &format!("{}: {}", it.source, it.text)));
    }
    let id = &problem.property().id;
    let (shown, all) = (problem.steps().count(), problem.finding.map_or(0, |it| it.trace.len()));
    if with_trace && shown > 0 {
        note(
            "run",
            &if shown < all {
                format!("{shown} of its {all} lines; `bimap explain {id} --full` has all")
            } else {
                counted(all, "line", "lines")
            },
        );
        trace(page, problem);
    } else if shown > 0 {
        note("help", &format!("`bimap explain {id}` shows the run"));
    } else if let Some(hindered) = problem.properties.iter().find(|it| it.obstacle.is_some()) {
        note("help", &format!("`bimap explain {}` shows what stood in the way of a proof", hindered.id));
    }
    if let Some(test) = problem.replay() {
        let test = test.map(|file| format!("; {file} shows it")).unwrap_or_default();
        page.line(&[(BOLD, &format!("{gutter} = note: "))], &format!("the compiled C does the same{test}"));
    }
}

fn heading(page: &Page, problem: &Problem, excerpts: &Excerpts) -> String {
    let level = if problem.fails() { Level::ERROR } else { Level::WARNING }.with_name(problem.label());
    let (ids, message) = (plain(&problem.ids()), for_log(&plain(&problem.message)));
    let used = problem.label().len() + textwrap::core::display_width(&ids) + "[]: ".len();
    let title =
        page.look.width.map_or(message.clone(), |width| textwrap::fill(&message, width.saturating_sub(used).max(20)));

    let parties =
        problem.parties().into_iter().take(MAX_PARTIES).map(|it| (&it.source, format!("{}: {}", it.thread, it.text)));
    let mut labels = parties.sorted_by(|a, b| a.1.cmp(&b.1)).into_group_map();
    let places = [&problem.source].into_iter().chain(problem.parties().into_iter().map(|it| &it.source)).unique();
    let elements = places.filter_map(|source| {
        let label = labels.remove(source).map(|labels| plain(&labels.join("; ")));
        (label.is_some() || *source == problem.source)
            .then(|| excerpt(source, *source == problem.source, label, excerpts, page.look))
    });
    let renderer = if page.look.is_coloured { Renderer::styled() } else { Renderer::plain() };
    let group = level.primary_title(title).id(ids).elements(elements.collect_vec());
    renderer.term_width(page.look.width.unwrap_or(4 * MAX_LINE_LENGTH)).render(&[group]).trim_end().into()
}

fn excerpt(
    source: &Source,
    is_primary: bool,
    label: Option<String>,
    excerpts: &Excerpts,
    look: Look,
) -> Element<'static> {
    let (path, room) = (plain(&source.file), look.width.map(|width| width.saturating_sub(GUTTER)));
    let fitted = |line: &str| shortened(&for_log(&line.replace('\t', "    ")), room.unwrap_or(MAX_LINE_LENGTH));
    let Some(line) = excerpts.line(source).map(fitted) else {
        return if source.line == 0 { Origin::path(path) } else { Origin::path(path).line(source.line as usize) }
            .into();
    };
    let kind = if is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
    // The run below says the same.
    let label = label.filter(|label| room.is_none_or(|room| line.chars().count() + label.chars().count() < room));
    let annotation = kind.span(content(&line)).label(label);
    Snippet::source(line).line_start(source.line as usize).path(path).annotation(annotation).into()
}

fn trace(page: &mut Page, problem: &Problem) {
    let threads = problem.steps().map(|line| &line.thread).unique().collect_vec();
    for (margin, line) in margins(problem.steps()).iter().zip(problem.steps()) {
        let lane = threads.iter().position(|it| **it == line.thread).unwrap_or(0);
        let colour = THREAD_COLOURS[lane % THREAD_COLOURS.len()].on_default();
        page.line(&[(Style::new(), "     "), (colour, margin)], &line.text);
    }
}
