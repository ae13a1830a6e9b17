//! Reads the generated CSPM back, in place of FDR.

mod evaluate;
mod syntax;

pub use evaluate::{State, Text};
use indexmap::IndexMap;
use itertools::{Either, Itertools};
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

/// The model's definitions, and its assertions without their keyword.
pub fn read(model: &str) -> (Text, Vec<&str>) {
    // These two definitions only put the assertions, whose meaning `Graph::find` has built in.
    let lines = model.lines().filter(|line| !line.starts_with("Quiet(P) =") && !line.starts_with("Never(condition) ="));
    let (assertions, definitions): (_, Vec<_>) =
        lines.partition_map(|line| line.strip_prefix("assert ").map_or(Either::Right(line), Either::Left));
    (Text::new(&definitions.join("\n")), assertions)
}

/// The states after the first event, breadth first.
pub struct Graph {
    /// With the state and the event that first led to each.
    states: IndexMap<State, (Option<usize>, String)>,
    edges: Vec<Vec<(String, usize)>>,
    /// The conditions for which a state offers an event.
    conditions: Vec<Vec<String>>,
}

impl Graph {
    pub fn new(text: &Text, start: &str) -> Self {
        let (label, first) = text.offers(start, &[], &text.initial()).into_iter().exactly_one().unwrap();
        let mut graph =
            Self { states: IndexMap::from([(first, (None, label))]), edges: Vec::new(), conditions: Vec::new() };
        while let Some((state, _)) = graph.states.get_index(graph.edges.len()) {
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

    /// With the state before the first event.
    pub fn size(&self) -> usize {
        self.states.len() + 1
    }

    /// The events that lead to a `deadlock`, a `divergence`, a breach of `determinism`, or the condition of that name.
    pub fn find(&self, text: &Text, subject: &str) -> Option<Vec<String>> {
        let forks = |edges: &Vec<(String, usize)>| !edges.iter().unique().map(|(label, _)| label).all_unique();
        let state = match subject {
            "deadlock" => self.edges.iter().position(Vec::is_empty),
            "determinism" => self.edges.iter().position(forks),
            "divergence" => self.on_hidden_loop(&text.hidden()),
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
