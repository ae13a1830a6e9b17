//! Reads a generated model back and checks its assertions, in place of PAT and FDR.

mod evaluate;
mod syntax;

use std::collections::BTreeMap;

pub use evaluate::{State, Text};
use indexmap::IndexMap;
use itertools::Itertools;
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};
pub use syntax::Language;

const MAX_STATES: usize = 50_000;

pub struct Model {
    pub text: Text,
    pub assertions: Vec<Assertion>,
}

pub struct Assertion {
    /// As written, without its keyword.
    pub line: String,
    start: &'static str,
    /// `deadlock`, `divergence`, `determinism`, or the name of the condition to reach.
    pub subject: String,
}

/// The labels of the events that lead to what an assertion looks for, if anything does.
pub type Found = Option<Vec<String>>;

impl Model {
    pub fn new(language: Language, text: &str) -> Self {
        // These two CSPM definitions only put the assertions, whose meaning `check` has built in.
        let lines =
            text.lines().filter(|line| !line.starts_with("Quiet(P) =") && !line.starts_with("Never(condition) ="));
        let keyword = if language == Language::Csp { "#assert " } else { "assert " };
        let (assertions, definitions): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with(keyword));
        let assertions = assertions.iter().map(|line| Assertion::new(line[keyword.len()..].trim_end_matches(';')));
        Self { text: Text::new(language, &definitions.join("\n")), assertions: assertions.collect() }
    }

    /// One result for each assertion.
    pub fn check(&self) -> Vec<Found> {
        let mut graphs = BTreeMap::new();
        let check = |assertion: &Assertion| {
            let graph =
                graphs.entry(assertion.start).or_insert_with(|| Graph::new(&self.text, assertion.start, MAX_STATES));
            assert!(graph.edges.len() == graph.states.len(), "more than {MAX_STATES} states");
            graph.find(&self.text, &assertion.subject)
        };
        self.assertions.iter().map(check).collect()
    }
}

impl Assertion {
    fn new(line: &str) -> Self {
        let start =
            ["Races", "Alone", "Calming"].into_iter().find(|it| line.contains(&format!("{it}("))).unwrap_or("Plain");
        let subject = match (line.split_once(" reaches "), line.strip_prefix("Never(")) {
            (Some((_, name)), _) => name,
            (_, Some(rest)) => rest.split(')').next().unwrap(),
            _ if line.contains("deterministic") => "determinism",
            _ => ["deadlock", "divergence"].into_iter().find(|word| line.contains(word)).unwrap(),
        };
        Self { line: line.into(), start, subject: subject.into() }
    }
}

/// The states after the first event, breadth first.
pub struct Graph {
    /// With the state and the event that first led to each.
    pub states: IndexMap<State, (Option<usize>, String)>,
    pub edges: Vec<Vec<(String, usize)>>,
    /// The conditions for which a CSPM state offers an event.
    conditions: Vec<Vec<String>>,
}

impl Graph {
    pub fn new(text: &Text, start: &str, limit: usize) -> Self {
        let (label, first) = text.offers(start, &[], &text.initial()).into_iter().exactly_one().unwrap();
        let mut graph =
            Self { states: IndexMap::from([(first, (None, label))]), edges: Vec::new(), conditions: Vec::new() };
        while let Some((state, _)) = graph.states.get_index(graph.edges.len()).filter(|_| graph.edges.len() < limit) {
            let (mut edges, mut conditions) = (Vec::new(), Vec::new());
            for (label, next) in text.offers("System", &[], state) {
                if let Some(condition) = label.strip_prefix("reached.") {
                    conditions.push(condition.into());
                    continue;
                }
                let entry = graph.states.entry(next);
                edges.push((label.clone(), entry.index()));
                entry.or_insert((Some(graph.edges.len()), label));
            }
            graph.edges.push(edges);
            graph.conditions.push(conditions);
        }
        graph
    }

    fn find(&self, text: &Text, subject: &str) -> Found {
        let forks = |edges: &Vec<(String, usize)>| !edges.iter().unique().map(|(label, _)| label).all_unique();
        let state = match subject {
            "deadlock" => self.edges.iter().position(Vec::is_empty),
            "determinism" => self.edges.iter().position(forks),
            "divergence" => self.on_hidden_loop(&text.hidden()),
            _ if text.language == Language::Csp => self.states.keys().position(|state| text.holds(subject, state)),
            _ => self.conditions.iter().position(|names| names.iter().any(|name| name == subject)),
        };
        let back = std::iter::successors(Some(&self.states[state?]), |(from, _)| Some(&self.states[(*from)?]));
        Some(back.map(|(_, label)| label.clone()).collect_vec().into_iter().rev().collect())
    }

    fn on_hidden_loop(&self, hidden: &[String]) -> Option<usize> {
        let is_hidden = |label: &str| hidden.iter().any(|it| it == label || label.starts_with(&format!("{it}.")));
        let edges = self.edges.iter().enumerate().flat_map(|(from, edges)| {
            edges.iter().filter(|(label, _)| is_hidden(label)).map(move |(_, to)| (from, *to))
        });
        let graph = DiGraphMap::<_, ()>::from_edges(edges);
        kosaraju_scc(&graph).into_iter().filter(|it| it.len() > 1 || graph.contains_edge(it[0], it[0])).flatten().min()
    }
}
