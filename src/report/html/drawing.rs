//! Lays a picture out, for the template to draw in SVG.

use dagre::{
    EdgeLabel, LayoutOptions, NodeLabel, Point,
    graph::{Graph, GraphOptions},
    layout::types::LabelPos,
};
use itertools::Itertools;
use serde_json::{Value, json};
use textwrap::core::display_width;

use crate::{
    evidence::picture::{Edge, Node, Picture},
    report::text::shortened,
};

/// A larger picture could not be read, so it is only listed.
const MAX_PARTS: usize = 120;
const MAX_LABEL_LINES: usize = 4;
const MAX_LABEL_LENGTH: usize = 44;
/// Of the style sheet's font, in pixels.
const LETTER: f64 = 7.3;
const LINE: f64 = 16.0;
const PADDING: f64 = 10.0;
const DOT: f64 = 14.0;
/// How far a loop stands out from its node.
const LOOP: f64 = 30.0;
const MARGIN: f64 = 8.0;

/// `brief` gives the part of a label that is drawn.
pub fn draw(picture: &Picture, brief: fn(&str) -> &str) -> Value {
    let name = |node: usize| Some(picture.nodes.get(node)?.lines().join(", "));
    let edges = picture.edges.iter().filter(|it| it.from.max(it.to) < picture.nodes.len()).collect_vec();
    let listed = edges.iter().map(|it| json!({ "from": name(it.from), "to": name(it.to), "labels": it.labels }));
    let is_drawn = (1..=MAX_PARTS).contains(&(picture.nodes.len() + edges.len()));
    json!({
        "is_empty": picture.nodes.is_empty(),
        "partial": picture.partial,
        "has_cycle": edges.iter().any(|it| it.in_cycle),
        "list": listed.collect_vec(),
        "drawing": is_drawn.then(|| lay_out(&picture.nodes, &edges, brief)),
    })
}

/// The function alone, since its conditions would crowd the picture.
pub fn callee(call: &str) -> &str {
    call.split('(').next().unwrap_or(call)
}

fn label(edge: &Edge, brief: fn(&str) -> &str) -> Vec<String> {
    let mut names = edge.labels.iter().map(|it| brief(it)).unique().map(String::from).collect_vec();
    if names.len() > MAX_LABEL_LINES {
        names.splice(MAX_LABEL_LINES - 1.., ["…".into()]);
    }
    names
}

struct Text {
    lines: Vec<String>,
    width: f64,
    height: f64,
}

impl Text {
    fn new(lines: &[String], padding: f64) -> Self {
        let lines = lines.iter().map(|line| shortened(line, MAX_LABEL_LENGTH)).collect_vec();
        let letters = lines.iter().map(|line| display_width(line)).max().unwrap_or(0);
        Self { width: letters as f64 * LETTER + 2.0 * padding, height: lines.len() as f64 * LINE + padding, lines }
    }

    fn at(&self, x: f64, y: f64) -> Value {
        let top = y - (self.lines.len() as f64 - 1.0) * LINE / 2.0;
        let lines = self
            .lines
            .iter()
            .zip(0..)
            .map(|(text, row)| json!({ "text": text, "y": round(top + f64::from(row) * LINE) }));
        let [x, y, left, top, width, height] =
            [x, y, x - self.width / 2.0, y - self.height / 2.0, self.width, self.height].map(round);
        json!({ "x": x, "y": y, "left": left, "top": top, "width": width, "height": height, "lines": lines.collect_vec() })
    }
}

fn round(number: f64) -> i64 {
    number.round() as i64
}

fn lay_out(nodes: &[Node], edges: &[&Edge], brief: fn(&str) -> &str) -> Value {
    let boxes = nodes.iter().map(|node| match node {
        Node::Box(lines) => Text::new(lines, PADDING),
        Node::Start | Node::End => Text { lines: Vec::new(), width: DOT, height: DOT },
    });
    let (boxes, labels) =
        (boxes.collect_vec(), edges.iter().map(|edge| Text::new(&label(edge, brief), 2.0)).collect_vec());
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    for (number, Text { width, height, .. }) in boxes.iter().enumerate() {
        graph.set_node(number.to_string(), Some(NodeLabel { width: *width, height: *height, ..NodeLabel::default() }));
    }
    for (edge, Text { width, height, .. }) in edges.iter().zip(&labels) {
        let width = if edge.from == edge.to { width + LOOP } else { *width };
        let label = EdgeLabel { width, height: *height, labelpos: LabelPos::Center, ..EdgeLabel::default() };
        graph.set_edge(edge.from.to_string(), edge.to.to_string(), Some(label), None);
    }
    let options =
        LayoutOptions { nodesep: 36.0, ranksep: 44.0, marginx: MARGIN, marginy: MARGIN, ..LayoutOptions::default() };
    dagre::layout(&mut graph, Some(options));

    let nodes = nodes.iter().zip(&boxes).enumerate().filter_map(|(number, (node, text))| {
        let placed = graph.node(&number.to_string())?;
        let kind = match node {
            Node::Start => "start",
            Node::End => "end",
            Node::Box(_) => "box",
        };
        Some(json!({ "kind": kind, "text": text.at(placed.x?, placed.y?) }))
    });
    let (mut width, height) = graph.graph_label::<dagre::GraphLabel>().map_or((0.0, 0.0), |it| (it.width, it.height));
    let edges = edges.iter().zip(&labels).filter_map(|(edge, text)| {
        let (points, x, y) = if edge.from == edge.to {
            // The layout leaves room for a loop, but puts its label on top of it.
            let node = graph.node(&edge.from.to_string())?;
            let (side, y) = (node.x? + node.width / 2.0, node.y?);
            let corners = [(0.0, -6.0), (LOOP - 6.0, -16.0), (LOOP - 6.0, 16.0), (0.0, 6.0)];
            width = width.max(side + LOOP + text.width + MARGIN);
            (corners.map(|(right, down)| Point::new(side + right, y + down)).into(), side + LOOP + text.width / 2.0, y)
        } else {
            let placed = graph.edge(&edge.from.to_string(), &edge.to.to_string(), None)?;
            (placed.points.clone(), placed.x.unwrap_or(0.0), placed.y.unwrap_or(0.0))
        };
        Some(json!({ "path": curve(&points), "in_cycle": edge.in_cycle, "text": text.at(x, y) }))
    });
    let (nodes, edges) = (nodes.collect_vec(), edges.collect_vec());
    json!({ "width": round(width), "height": round(height), "nodes": nodes, "edges": edges })
}

/// An SVG path from the first point to the last, which rounds off the others.
fn curve(points: &[Point]) -> String {
    let at = |x: f64, y: f64| format!("{},{}", round(x), round(y));
    let [first, inner @ .., last] = points else { return String::new() };
    let bends = inner.iter().zip(&points[2..]).enumerate().map(|(index, (bend, next))| {
        let end = if index + 1 == inner.len() {
            at(next.x, next.y)
        } else {
            at((bend.x + next.x) / 2.0, (bend.y + next.y) / 2.0)
        };
        format!(" Q{} {end}", at(bend.x, bend.y))
    });
    format!("M{}{}", at(first.x, first.y), bends.pad_using(1, |_| format!(" L{}", at(last.x, last.y))).join(""))
}
