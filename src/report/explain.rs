//! One property in full: what its proof rests on, its counterexample, or what stood in the way of a proof.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::{
    Certificate, Excerpts, Obstacle, Property, Side, Source, TraceLine, Verdict,
    steps::{self, Step},
    text::{plain, story},
};
use crate::evidence::{
    picture::Picture,
    proof::{Lemma, Method},
    tree::{Goal, Status, Tree},
};

/// Unless all is asked for, a longer slice is given by its line numbers alone.
const MAX_SLICE_LINES: usize = 40;
/// A longer line of a trace does not widen the column for all the others.
const MAX_STORY_WIDTH: usize = 72;
const MAX_EXCERPT_LENGTH: usize = 160;

/// The property's entry in the report, and more.
#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    property: Property,
    /// The lines of C that can affect it.
    #[serde(skip_serializing_if = "Option::is_none")]
    slice: Option<Vec<Source>>,
    /// The text of each line that is named, by `file:line`.
    excerpts: BTreeMap<String, String>,
    /// What may be tried next on an open proof.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<Step>,
    #[serde(skip)]
    is_full: bool,
    #[serde(skip)]
    lines_left_out: usize,
}

impl Explanation {
    /// Unless it `is_full`, traces keep only the lines that matter.
    pub fn new(property: &Property, slice: Option<Vec<Source>>, files: &Excerpts, is_full: bool) -> Self {
        let mut property = property.clone();
        let traces = property.findings.iter_mut().map(|it| &mut it.trace);
        let lines_left_out = traces
            .map(|it| it.extract_if(.., |line| !is_full && !line.matters && line.scene.heap.is_none()).count())
            .sum();
        property.trace.retain(|line| is_full || line.matters);
        let told = property.findings.iter().flat_map(|it| it.trace.iter().map(|line| &line.source).chain([&it.source]));
        let lines = told.chain(property.obstacle.iter().flat_map(|it| &it.source)).chain(slice.iter().flatten());
        let excerpts = lines.filter_map(|source| {
            let text = files.line(source)?;
            Some((source.to_string(), text.trim().chars().take(MAX_EXCERPT_LENGTH).collect()))
        });
        Self { excerpts: excerpts.collect(), steps: steps::of(&property), property, slice, is_full, lines_left_out }
    }

    pub fn text(&self) -> String {
        let property = &self.property;
        let mut lines = heading(property);
        for (index, finding) in property.findings.iter().enumerate() {
            lines.extend([String::new(), format!("{}: {}", finding.source, finding.message)]);
            lines.extend(self.excerpt(&finding.source));
            lines.extend(finding.excused.iter().map(|reason| format!("The baseline excuses it: {reason}")));
            lines.extend(self.trace(&finding.trace));
            lines.extend(
                finding.trace.iter().flat_map(|it| &it.scene.heap).flat_map(|it| section("The heap then:", heap(it))),
            );
            let test = property.test.as_ref().map(|file| format!("; {file} shows it")).unwrap_or_default();
            lines.extend((index == 0 && property.replayed).then(|| format!("The compiled C does the same{test}.")));
        }
        if self.lines_left_out > 0 {
            lines.push(format!("Lines that it does not depend on: {}. --full shows them too.", self.lines_left_out));
        }
        for worst in &property.worst_cases {
            lines.extend([String::new(), format!("{worst}:")].into_iter().chain(self.trace(&worst.trace)));
        }
        lines.extend(property.certificate.iter().flat_map(proof));
        lines.extend(property.trees.iter().flat_map(|it| self.tree(it)));
        match &property.obstacle {
            Some(obstacle) => lines.extend(self.obstacle(obstacle)),
            None if matches!(property.verdict, Verdict::Bounded | Verdict::Unknown) => lines.extend(engines(property)),
            None => {}
        }
        lines.extend(self.next_steps());
        lines.extend(self.slice.iter().flat_map(|slice| self.slice(slice)));
        lines.iter().map(|line| plain(line) + "\n").collect()
    }

    fn excerpt(&self, source: &Source) -> Option<String> {
        self.excerpts.get(&source.to_string()).map(|text| format!("  | {text}"))
    }

    /// Each line, with its C beside it. In a full trace, a star marks those that matter.
    fn trace(&self, trace: &[TraceLine]) -> Vec<String> {
        let story = story(trace);
        let width = story.iter().map(|it| it.chars().count()).filter(|&it| it <= MAX_STORY_WIDTH).max().unwrap_or(0);
        let told = trace.iter().zip(story).map(|(line, text)| {
            let mark = if self.is_full && line.matters { '*' } else { ' ' };
            format!("{mark} {text:width$}{}", self.excerpt(&line.source).unwrap_or_default()).trim_end().into()
        });
        (!trace.is_empty()).then(String::new).into_iter().chain(told).collect()
    }

    fn tree(&self, tree: &Tree) -> Vec<String> {
        let name = |node: usize| tree.flow.nodes.get(node).map(|it| it.lines().join(", ")).unwrap_or_default();
        let edges = tree.flow.edges.iter().filter(|_| self.is_full);
        let edges = edges.map(|it| format!("{} -> {}: {}", name(it.from), name(it.to), it.labels.join("; ")));
        [section("The proof tree:", goal(&tree.root)), section("Its data-flow graph, with each edge's label:", edges)]
            .concat()
    }

    fn next_steps(&self) -> Vec<String> {
        let leaves = self.property.trees.iter().flat_map(|it| it.root.leaves()).filter(|it| it.status == Status::Open);
        let steps = self.steps.iter().zip(1..).map(|(it, number)| format!("{number}. {}: {}", it.rule, it.hint));
        let how = format!("`bimap explain {} --step N --with FORMULA` writes one out as a hint.", self.property.id);
        match self.steps.is_empty() {
            true => Vec::new(),
            false => {
                [section("The open leaves:", leaves.map(title)), section("The rules that apply:", steps.chain([how]))]
                    .concat()
            }
        }
    }

    fn obstacle(&self, obstacle: &Obstacle) -> Vec<String> {
        let place = obstacle.source.as_ref().map(|source| format!("{source}: ")).unwrap_or_default();
        let cause = [format!("{place}{}", obstacle.cause)].into_iter();
        let state = obstacle.state.iter().map(|it| match it.note.as_str() {
            "" => format!("{} = {}", it.name, it.value),
            note => format!("{} = {}  ({note})", it.name, it.value),
        });
        let has_none = obstacle.known.is_empty() && !obstacle.state.is_empty();
        let known = obstacle.known.iter().flat_map(lemma).chain(has_none.then(|| "none".into()));
        [
            section(
                "What stood in the way of a proof:",
                cause.chain(obstacle.source.iter().flat_map(|it| self.excerpt(it))),
            ),
            section("It fails from this state, which the invariants allow, though no run need reach it:", state),
            section("The invariants that were found about those variables:", known),
            section("What you can do:", obstacle.advice.split_inclusive(". ").map(|it| it.trim_end().into())),
        ]
        .concat()
    }

    fn slice(&self, slice: &[Source]) -> Vec<String> {
        let lines = if self.is_full || slice.len() <= MAX_SLICE_LINES {
            let width = slice.iter().map(|it| it.to_string().chars().count()).max().unwrap_or(0);
            slice
                .iter()
                .map(|it| format!("{:width$}{}", it.to_string(), self.excerpt(it).unwrap_or_default()))
                .collect()
        } else {
            let files =
                slice.chunk_by(|a, b| a.file == b.file).map(|lines| format!("{}: {}", lines[0].file, ranges(lines)));
            files.chain(["--full shows their text.".into()]).collect_vec()
        };
        section("The lines that can affect it:", lines.into_iter().pad_using(1, |_| "none".into()))
    }
}

fn title(it: &Goal) -> String {
    it.claim.trim_end_matches('.').to_string() + &it.line.iter().map(|line| format!(", at {line}")).join("")
}

fn goal(it: &Goal) -> Vec<String> {
    let script = it.script.iter().map(|file| format!(" ({file})")).join("");
    let mut lines = vec![format!("[{}] {}, by {}{script}", it.status.word(), title(it), it.by)];
    for (index, part) in it.parts.iter().enumerate() {
        let marks = if index + 1 == it.parts.len() { ["`- ", "   "] } else { ["|- ", "|  "] };
        lines.extend(goal(part).into_iter().enumerate().map(|(row, line)| format!("{}{line}", marks[row.min(1)])));
    }
    lines
}

fn heap(picture: &Picture) -> Vec<String> {
    let name = |node: usize| picture.nodes.get(node).and_then(|it| it.lines().into_iter().next()).unwrap_or_default();
    let objects = picture.nodes.iter().enumerate().map(|(index, node)| {
        let pointers = picture
            .edges
            .iter()
            .filter(|it| it.from == index)
            .map(|it| format!("{} -> {}", it.labels.join(""), name(it.to)));
        format!(
            "{}: {}",
            name(index),
            node.lines().into_iter().skip(1).chain(pointers).map(|it| it.trim().to_string()).join("; ")
        )
    });
    objects
        .map(|it| it.trim_end_matches([':', ' ']).replace(": -> ", " -> "))
        .chain(picture.partial.then(|| "and more".into()))
        .collect()
}

/// As `3-5, 9`.
fn ranges(lines: &[Source]) -> String {
    let mut runs = lines
        .chunk_by(|a, b| a.line + 1 == b.line)
        .map(|run| [run.first(), run.last()].into_iter().flatten().map(|it| it.line).dedup().join("-"));
    runs.join(", ")
}

/// Where the prover has nothing to tell.
fn engines(property: &Property) -> Vec<String> {
    let said = property.evidence.iter().map(|it| {
        let scope = it.scope.as_ref().map(|scope| format!(" ({scope})")).unwrap_or_default();
        let reason = it.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{} {}{scope}{reason}", it.engine, it.verdict)
    });
    let has_run = |engine: &str| property.evidence.iter().any(|it| it.engine == engine);
    let advice = match property.evidence.iter().any(|it| it.side == Side::Model) {
        true => (!has_run("prove")).then_some("No proof by induction was tried. Add `prove` to --engines."),
        false => (has_run("native") && !has_run("cbmc"))
            .then_some("Runs of the C only test it. CBMC can prove it: see `bimap doctor`, and --engines."),
    };
    [section("What each engine said:", said), section("What you can do:", advice.map(String::from))].concat()
}

/// The text of a certificate's own file.
pub fn certificate(property: &Property) -> String {
    let lines = heading(property).into_iter().chain(property.certificate.iter().flat_map(proof));
    lines.map(|line| plain(&line) + "\n").collect()
}

fn heading(property: &Property) -> Vec<String> {
    let place = property.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
    let title = format!("{}: {}{place}: {}", property.verdict, property.id, property.text);
    [title].into_iter().chain(property.reason.iter().map(|reason| format!("  {reason}"))).collect()
}

/// A title after a blank line, and these lines below it, unless there are none.
fn section(title: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let lines: Vec<_> = lines.into_iter().map(|line| format!("  {line}")).collect();
    if lines.is_empty() { lines } else { [vec![String::new(), title.into()], lines].concat() }
}

fn proof(certificate: &Certificate) -> Vec<String> {
    let grounds = &certificate.grounds;
    let method = match grounds.method {
        Method::Induction if grounds.invariants.is_empty() => "By induction over the steps, with no invariant needed.",
        Method::Induction => "By induction over the steps.",
        Method::Shape => "By the shape of the code.",
        Method::Lists => "By the shapes that its lists can have.",
        Method::Search => "By a search of every state.",
        Method::Run => "By a run that the plain interpreter has played again.",
        Method::Tool => "By an outside tool.",
    };
    let checked = "Obligations, each checked again (`z3 FILE` must print only `unsat`):";
    let unchecked =
        (!certificate.rechecked).then(|| "It leaves no obligation for a solver, and was not checked again.".into());
    let facts = grounds.facts.iter().chain(&unchecked).map(|fact: &String| format!("  {fact}"));
    let invariants = section("Invariants:", grounds.invariants.iter().flat_map(lemma));
    [String::new(), method.into()]
        .into_iter()
        .chain(facts)
        .chain(invariants)
        .chain(section("Theorems:", certificate.theorems.clone()))
        .chain(section("Axioms, for outside functions:", certificate.axioms.clone()))
        .chain(section(checked, grounds.scripts.clone()))
        .collect()
}

fn lemma(lemma: &Lemma) -> Vec<String> {
    let name = lemma.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let notes = [&lemma.holds].into_iter().chain(&lemma.ghosts).map(|note| format!("    {note}"));
    [format!("{name}{}", lemma.claim)].into_iter().chain(notes).collect()
}
