//! A property's proof trees, their data-flow graphs and its counterexamples' heaps, for Graphviz.

use itertools::Itertools;

use super::{Property, text::plain};
use crate::evidence::{
    picture::Picture,
    tree::{Goal, Status},
};

const WIDTH: usize = 48;

/// `None` if it has nothing to draw.
pub fn render(property: &Property) -> Option<String> {
    let mut clusters = Vec::new();
    for tree in &property.trees {
        let mut lines = Vec::new();
        goal(&tree.root, &format!("g{}", clusters.len()), &mut lines);
        clusters.push((format!("The proof of {}", property.id), lines));
        let title = format!("The data flow of {}", tree.function.as_deref().unwrap_or_default());
        clusters.push((title, picture(&tree.flow, clusters.len())));
    }
    for finding in &property.findings {
        let heap = finding.trace.iter().find_map(|it| it.scene.heap.as_ref());
        clusters.extend(heap.map(|it| (format!("The heap at {}", finding.source), picture(it, clusters.len()))));
    }
    let clusters =
        clusters.into_iter().filter(|(_, lines)| !lines.is_empty()).enumerate().map(|(index, (title, lines))| {
            format!(
                "  subgraph cluster_{index} {{\n    label={};\n    {}\n  }}\n",
                label([title]),
                lines.join("\n    ")
            )
        });
    let style = "  fontname=Helvetica;\n  node [shape=box, style=rounded, fontname=Helvetica];\n  edge [fontname=Helvetica, fontsize=10];\n";
    Some(clusters.collect::<String>())
        .filter(|it| !it.is_empty())
        .map(|it| format!("digraph explanation {{\n{style}{it}}}\n"))
}

fn goal(it: &Goal, name: &str, lines: &mut Vec<String>) {
    let colour = match it.status {
        Status::Refuted => "red",
        Status::Open => "orange",
        Status::Proved => "darkgreen",
    };
    let text =
        [it.claim.clone()].into_iter().chain(it.line.clone()).chain([format!("{}, by {}", it.status.word(), it.by)]);
    lines.push(format!("{name} [color={colour}, label={}];", label(text)));
    for (index, part) in it.parts.iter().enumerate() {
        lines.push(format!("{name} -> {name}_{index};"));
        goal(part, &format!("{name}_{index}"), lines);
    }
}

fn picture(it: &Picture, number: usize) -> Vec<String> {
    let nodes =
        it.nodes.iter().enumerate().map(|(index, node)| format!("p{number}_{index} [label={}];", label(node.lines())));
    let edges = it
        .edges
        .iter()
        .map(|it| format!("p{number}_{} -> p{number}_{} [label={}];", it.from, it.to, label(it.labels.clone())));
    nodes.chain(edges).collect()
}

/// Graphviz reads HTML's entities even in quotes.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let wrapped =
        lines.into_iter().flat_map(|it| textwrap::wrap(&plain(&it), WIDTH).into_iter().map(String::from).collect_vec());
    format!("\"{}\"", wrapped.map(|it| it.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")).join("\\n"))
}
