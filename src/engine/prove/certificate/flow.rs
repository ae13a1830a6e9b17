//! The data-flow graph behind a rule about calls. A node makes a value, and each edge from it has what the symbolic
//! execution takes to be true of that value.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use itertools::Itertools;

use crate::{
    analysis::flow::{Fact, Flow},
    evidence::picture::{Edge, Node, Picture},
    spec::{
        Case, Choice, Exit, Expr, ExprKind, Function, FunctionId, Operation, Place, Rule, Spec, StepId, text::Printer,
    },
};

/// A larger function gets no graph, and a larger graph is cut short.
const MAX_STEPS: usize = 150;
const MAX_NODES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Maker {
    Entry,
    Loop(StepId),
    Operation(StepId),
    /// A step, a case of it, and an update of that.
    Update(StepId, usize, usize),
}

/// For each variable that has been stored in, what may have made its value.
#[derive(Clone, Default, PartialEq)]
struct Makers(BTreeMap<String, BTreeSet<Maker>>);

impl Makers {
    fn of(&self, variable: &str) -> BTreeSet<Maker> {
        self.0.get(variable).cloned().unwrap_or([Maker::Entry].into())
    }
}

impl Fact for Makers {
    fn join(&self, other: &Self) -> Self {
        Self(self.0.keys().chain(other.0.keys()).map(|it| (it.clone(), &self.of(it) | &other.of(it))).collect())
    }
}

struct Graph<'g> {
    code: &'g Function,
    flow: Flow,
    printer: Printer<'g>,
}

/// `invariants` are those of each loop that is folded.
pub fn picture(spec: &Spec, rule: &Rule, invariants: &HashMap<(FunctionId, StepId), Vec<String>>) -> Picture {
    let Some((function, code)) =
        rule.function().map(|it| (it, &spec.functions[it])).filter(|(_, it)| it.steps.len() <= MAX_STEPS)
    else {
        return Picture::default();
    };
    let graph = Graph { code, flow: Flow::new(code), printer: Printer::new(spec, Some(code)) };
    let arriving = graph.flow.solve(Makers::default(), |step, makers| {
        let cases = code.steps[step].cases.iter().enumerate();
        cases.filter_map(|(index, case)| Some((case.next()?, graph.after(makers, step, index)))).collect()
    });
    let at = |step: StepId| arriving[step].clone().unwrap_or_default();
    let returns = spec.cases_of(function).filter(|(id, case)| case.exit == Exit::Return && arriving[id.step].is_some());
    let at_end = returns
        .map(|(id, _)| graph.after(&at(id.step), id.step, id.case))
        .reduce(|a, b| a.join(&b))
        .unwrap_or_default();

    let (mut made, mut edges, mut user) = (IndexSet::<(String, Maker)>::new(), Vec::new(), 0);
    let mut uses = (graph.variables(rule.expressions()), at_end);
    while user <= MAX_NODES {
        for variable in uses.0 {
            for maker in uses.1.of(&variable) {
                let folded =
                    if let Maker::Loop(head) = maker { invariants.get(&(function, head)).cloned() } else { None };
                let own = folded.into_iter().flatten().filter(|it| names(it, &variable));
                let labels = own.pad_using(1, |_| graph.formula(&variable, maker)).collect();
                edges.push(Edge {
                    from: made.insert_full((variable.clone(), maker)).0 + 1,
                    to: user,
                    labels,
                    in_cycle: false,
                });
            }
        }
        let Some((variable, maker)) = made.get_index(user) else { break };
        uses = match *maker {
            Maker::Loop(head) => (vec![variable.clone()], at(head)),
            Maker::Update(step, case, update) => {
                let case = &code.steps[step].cases[case];
                (graph.variables([&case.updates[update].value, &case.guard]), graph.operated(&at(step), step))
            }
            Maker::Entry | Maker::Operation(_) => Default::default(),
        };
        user += 1;
    }
    let nodes = made.iter().map(|(variable, maker)| Node::Box(graph.name(variable, *maker)));
    Picture { nodes: [Node::End].into_iter().chain(nodes).collect(), edges, partial: user > MAX_NODES }
}

fn names(formula: &str, variable: &str) -> bool {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    formula
        .match_indices(variable)
        .any(|(at, _)| !formula[..at].ends_with(is_word) && !formula[at + variable.len()..].starts_with(is_word))
}

impl Graph<'_> {
    /// An array is one variable.
    fn variable(&self, place: &Place) -> String {
        self.printer.place(place).split('[').next().unwrap_or_default().into()
    }

    fn variables<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<String> {
        exprs.into_iter().flat_map(Expr::reads).map(|it| self.variable(it)).unique().collect()
    }

    /// As the step's cases find them.
    fn operated(&self, makers: &Makers, step: StepId) -> Makers {
        let mut makers = makers.clone();
        let body = self.flow.loop_heads.contains(step).then(|| self.flow.loop_body(step)).flatten().unwrap_or_default();
        let stores = body
            .into_iter()
            .flat_map(|it| &self.code.steps[it].cases)
            .filter(|it| it.next().is_some())
            .flat_map(|it| &it.updates);
        makers.0.extend(stores.map(|it| (self.variable(&it.place), [Maker::Loop(step)].into())));
        let target = self.code.steps[step].operation.as_ref().and_then(Operation::target);
        makers.0.extend(target.map(|it| (self.variable(it), [Maker::Operation(step)].into())));
        makers
    }

    fn after(&self, makers: &Makers, step: StepId, case: usize) -> Makers {
        let (mut makers, Case { updates, .. }) = (self.operated(makers, step), &self.code.steps[step].cases[case]);
        for (index, update) in updates.iter().enumerate().filter(|(_, it)| *it.value.kind() != ExprKind::Unset) {
            let variable = self.variable(&update.place);
            let mut own =
                if variable == self.printer.place(&update.place) { BTreeSet::new() } else { makers.of(&variable) };
            own.insert(Maker::Update(step, case, index));
            makers.0.insert(variable, own);
        }
        makers
    }

    fn name(&self, variable: &str, maker: Maker) -> Vec<String> {
        let line = match maker {
            Maker::Entry => "as the call finds it".into(),
            Maker::Loop(step) => format!("the loop at {}", self.code.steps[step].source),
            Maker::Operation(step) => self.code.steps[step].source.to_string(),
            Maker::Update(step, case, update) => self.code.steps[step].cases[case].updates[update].source.to_string(),
        };
        vec![variable.into(), line]
    }

    /// A prime marks the new value.
    fn formula(&self, variable: &str, maker: Maker) -> String {
        match maker {
            Maker::Entry => variable.into(),
            Maker::Loop(_) => format!("{variable}, round by round"),
            Maker::Operation(step) => match &self.code.steps[step].operation {
                Some(Operation::Choose { choice: Choice::Outside(name) | Choice::Argument(name), .. }) => {
                    format!("{variable}' is what {name} gives")
                }
                _ => format!("{variable}' is any value"),
            },
            Maker::Update(step, case, update) => {
                let Case { guard, updates, .. } = &self.code.steps[step].cases[case];
                let condition =
                    if guard.is_true() { String::new() } else { format!(" if {}", self.printer.expr(guard)) };
                format!(
                    "{}' == {}{condition}",
                    self.printer.place(&updates[update].place),
                    self.printer.stored(&updates[update].value)
                )
            }
        }
    }
}
