//! The state machine that an engineer would draw: the modes, and the calls that lead from one to another.
//!
//! It is a picture, and no verdict rests on it. Calls are taken one at a time, and all else is forgotten
//! between them, so it may show a change that the values of other variables never allow.

mod dimensions;
mod effects;
mod paths;

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Serialize;

use self::{
    dimensions::{Dimension, initial_value},
    effects::{Effect, effects},
    paths::{Path, Paths},
};
use crate::spec::{BinaryOp, Expr, ExprKind, FunctionId, Operation, Role, Spec, Type, fold, text::Printer};

const MAX_NODES: usize = 40;
const MAX_LINES_PER_EDGE: usize = 6;
const MAX_LINE_LENGTH: usize = 90;

/// What the template reads.
#[derive(Serialize)]
pub struct Diagram {
    files: String,
    pub is_partial: bool,
    /// The lines of each node's label.
    pub nodes: Vec<Vec<String>>,
    pub has_end: bool,
    pub edges: Vec<Edge>,
}

#[derive(Serialize)]
pub struct Edge {
    /// With none, it leads from the start, or to the end.
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub calls: Vec<String>,
    /// How many more there are.
    pub more: usize,
}

impl Diagram {
    pub fn new(spec: &Spec) -> Self {
        let (starts, calls) = paths(spec);
        let dimensions = dimensions::choose(spec, &starts.found, &calls.found);
        let mut graph = Graph {
            spec,
            printer: Printer::new(spec, None),
            dimensions,
            nodes: IndexSet::new(),
            edges: IndexMap::new(),
            is_partial: starts.is_partial || calls.is_partial,
        };
        for path in &starts.found {
            graph.start(path, Some(graph.label(path)));
        }
        if starts.found.is_empty() {
            graph.start(&Path::new(FunctionId::from_u32(0)), None);
        }
        graph.follow(&calls.found);
        graph.into_diagram()
    }

    /// With each text ready to stand between double quotes.
    pub(super) fn quoted(mut self) -> Self {
        let calls = self.edges.iter_mut().flat_map(|edge| &mut edge.calls);
        self.nodes.iter_mut().flatten().chain(calls).chain([&mut self.files]).for_each(|text| *text = quoted(text));
        self
    }
}

/// The paths that start a run, and those that may follow.
fn paths(spec: &Spec) -> (Paths, Paths) {
    let is_program = spec.main().is_some();
    let spawned = spec.steps().filter_map(|step| match step.operation {
        Some(Operation::Spawn { function, .. }) => Some(function),
        _ => None,
    });
    let (spawned, mut starts, mut calls) = (BTreeSet::from_iter(spawned), Paths::default(), Paths::default());
    for (id, function) in spec.functions.iter() {
        match function.role {
            Role::Initialiser | Role::Main => starts.add(spec, id),
            Role::Api | Role::Destructor if !is_program => calls.add(spec, id),
            _ if spawned.contains(&id) => calls.add(spec, id),
            _ => {}
        }
    }
    (starts, calls)
}

struct Graph<'a> {
    spec: &'a Spec,
    printer: Printer<'a>,
    dimensions: Vec<Dimension>,
    /// A value for each dimension.
    nodes: IndexSet<Vec<i128>>,
    edges: IndexMap<(Option<usize>, Option<usize>), IndexSet<String>>,
    is_partial: bool,
}

impl Graph<'_> {
    fn start(&mut self, path: &Path, label: Option<String>) {
        let at_first = |expr: &Expr| fold::rewrite(expr, &mut |part| initial_value(self.spec, part.as_read()?));
        let conditions = path.tests.iter().chain(&path.provisos).map(at_first).collect_vec();
        let after = self.dimensions.iter().map(|dimension| at_first(&path.after(&dimension.expr))).collect_vec();
        for effect in effects(&self.dimensions, &conditions, &after) {
            let node = effect.iter().map(|change| change.map_or(0, |(_, after)| after)).collect();
            self.connect(None, node, label.clone());
        }
    }

    /// Adds every node and edge that the calls lead to from the nodes so far.
    fn follow(&mut self, paths: &[Path]) {
        let ends = |path: &Path| self.spec.functions[path.function].role == Role::Destructor;
        let describe = |path: &Path| {
            let conditions = path.tests.iter().chain(&path.provisos).cloned().collect_vec();
            let after = self.dimensions.iter().map(|dimension| path.after(&dimension.expr)).collect_vec();
            (self.label(path), ends(path), effects(&self.dimensions, &conditions, &after))
        };
        let calls = paths.iter().filter(|path| path.changes_state || ends(path)).map(describe).collect_vec();
        let mut from = 0;
        while let Some(node) = self.nodes.get_index(from).cloned() {
            for (label, ends, effects) in &calls {
                for next in effects.iter().filter_map(|effect| applied(effect, &node)) {
                    if *ends {
                        self.edges.entry((Some(from), None)).or_default().insert(label.clone());
                    } else {
                        self.connect(Some(from), next, Some(label.clone()));
                    }
                }
            }
            from += 1;
        }
    }

    fn connect(&mut self, from: Option<usize>, node: Vec<i128>, label: Option<String>) {
        if self.nodes.len() >= MAX_NODES && !self.nodes.contains(&node) {
            self.is_partial = true;
            return;
        }
        let to = self.nodes.insert_full(node).0;
        self.edges.entry((from, Some(to))).or_default().extend(label);
    }

    /// The call, and the tests that the node it leaves does not already settle.
    fn label(&self, path: &Path) -> String {
        let function = &self.spec.functions[path.function];
        let is_mode = |place: &&_| self.dimensions.iter().any(|it| it.is_mode && it.expr.as_read() == Some(place));
        let tests = path.tests.iter().filter(|test| !test.reads().iter().all(is_mode));
        let guard = tests.cloned().reduce(|all, test| Expr::binary(BinaryOp::And, all, test));
        let guard = guard.map(|guard| format!(" [{}]", self.printer.within(function).expr(&guard)));
        let parameters = function.parameters().map(|parameter| &function.locals[parameter].name).join(", ");
        format!("{}({parameters}){}", function.name, guard.unwrap_or_default())
    }

    fn node_line(&self, dimension: &Dimension, value: i128) -> String {
        let expr = &dimension.expr;
        if *expr.ty() == Type::Bool {
            return self.printer.expr(&if value == 1 { expr.clone() } else { fold::not(expr.clone()) });
        }
        match dimension.values.iter().find(|known| known.as_const() == Some(value)).map(Expr::kind) {
            Some(ExprKind::Const(_, Some(name))) => format!("{} = {name}", self.printer.expr(expr)),
            _ => format!("{} = {value}", self.printer.expr(expr)),
        }
    }

    fn into_diagram(self) -> Diagram {
        let lines =
            |node: &Vec<i128>| self.dimensions.iter().zip(node).map(|(it, &value)| self.node_line(it, value)).collect();
        let edges = self.edges.iter().map(|(&(from, to), calls)| Edge {
            from,
            to,
            calls: calls.iter().take(MAX_LINES_PER_EDGE).cloned().collect(),
            more: calls.len().saturating_sub(MAX_LINES_PER_EDGE),
        });
        Diagram {
            files: self.spec.origin.files.join(", "),
            is_partial: self.is_partial,
            nodes: self.nodes.iter().map(lines).collect(),
            has_end: self.edges.keys().any(|(_, to)| to.is_none()),
            edges: edges.collect(),
        }
    }
}

/// The node that the effect leads to, if it can happen in this one.
fn applied(effect: &Effect, node: &[i128]) -> Option<Vec<i128>> {
    let next = |(change, &value): (&Option<(i128, i128)>, &i128)| {
        change.map_or(Some(value), |(before, after)| (before == value).then_some(after))
    };
    effect.iter().zip(node).map(next).collect()
}

/// One short line. Graphviz reads backslashes and HTML entities inside quotes.
fn quoted(text: &str) -> String {
    let mut line: String = text.replace(char::is_control, " ").chars().take(MAX_LINE_LENGTH).collect();
    line += if text.chars().count() > MAX_LINE_LENGTH { "..." } else { "" };
    line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(" &amp;&amp; ", " && ")
}
