//! How far each variable is from the open questions, so that refinement tries the nearest predicates first.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::{algo::dijkstra, graphmap::DiGraphMap};

use crate::{
    engine::Task,
    evidence::Target,
    model::Action,
    spec::{
        Case, CaseId, Exit, Expr, FunctionId, GlobalId, LocalId, Name, Operation, Place, Projection, Question, Root,
    },
};

/// What a store reads is nearer than what decides whether it is made, and that than any other guard.
const BY_VALUE: usize = 1;
const BY_GUARD: usize = 2;
const BY_ANY_GUARD: usize = 4;
const UNRELATED: usize = 12;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Variable {
    Local(FunctionId, LocalId),
    /// In this global or behind a pointer, with the name of the last field.
    Shared(Option<GlobalId>, Option<Name>),
}

#[derive(Default)]
pub struct Relevance {
    distances: HashMap<Variable, usize>,
    /// The failures that are asked about, and not ruled out yet.
    feared: BTreeSet<CaseId>,
}

fn variable(function: FunctionId, place: &Place) -> Variable {
    let field =
        place.path.iter().rev().find_map(|(it, _)| if let Projection::Field(name) = it { Some(name) } else { None });
    match place.root {
        Root::Local(local) => Variable::Local(function, local),
        _ => Variable::Shared(place.global(), field.cloned()),
    }
}

impl Relevance {
    pub fn new(task: &Task) -> Self {
        let (model, spec) = (task.model, &task.model.spec);
        let is_open = |target: Target| {
            !task.lessons.excluded.contains(&target)
                && target.question(model).is_none_or(|it| task.questions.contains(&it))
        };
        // From what is stored, or from the questions, to what that depends on.
        let (mut needs, mut feared) = (Vec::<(Option<Variable>, Variable, usize)>::new(), BTreeSet::new());
        for (id, function) in &spec.functions {
            let mut need = |stored: Option<Variable>, expr: &Expr, cost| {
                needs.extend(expr.reads().into_iter().map(|it| (stored.clone(), variable(id, it), cost)))
            };
            for (case, code) in spec.cases_of(id) {
                match code.exit {
                    Exit::Fail(..) | Exit::Unsupported(_) if is_open(Target::Case(case)) => {
                        feared.insert(case);
                        need(None, &code.guard, 0);
                    }
                    Exit::Fail(..) | Exit::Unsupported(_) => {}
                    _ => need(None, &code.guard, BY_ANY_GUARD),
                }
                for update in &code.updates {
                    need(Some(variable(id, &update.place)), &update.value, BY_VALUE);
                    need(Some(variable(id, &update.place)), &code.guard, BY_GUARD);
                }
            }
            for action in model.actions_of(id).flat_map(Action::flattened) {
                match action {
                    Action::Assign(place, value) => need(Some(variable(id, place)), value, BY_VALUE),
                    Action::Reach(goal, condition) => {
                        let is_asked = task.questions.contains(&Question::Rule(model.goals[*goal].rule));
                        need(None, condition, if is_asked { 0 } else { UNRELATED })
                    }
                    Action::If(condition, _) | Action::Tell(_, condition) => need(None, condition, BY_GUARD),
                }
            }
            for operation in function.steps.values().filter_map(|step| step.operation.as_ref()) {
                match operation {
                    Operation::Call { function: callee, arguments, .. }
                    | Operation::Spawn { function: callee, arguments, .. } => {
                        let cells = spec.functions[*callee].parameter_cells(&spec.layout);
                        cells
                            .iter()
                            .zip(arguments)
                            .for_each(|(cell, it)| need(Some(variable(*callee, cell)), it, BY_VALUE));
                    }
                    _ => operation.expressions().for_each(|it| need(None, it, BY_ANY_GUARD)),
                }
            }
        }
        let names = needs.iter().flat_map(|(from, to, _)| [from.clone(), Some(to.clone())]);
        let names: IndexSet<_> = [None].into_iter().chain(names).collect();
        let number = |name: Option<Variable>| names.get_index_of(&name).unwrap_or(0);
        // A later edge replaces an earlier one.
        let edges = needs.into_iter().sorted_by_key(|it| std::cmp::Reverse(it.2));
        let graph =
            DiGraphMap::<_, _>::from_edges(edges.map(|(from, to, cost)| (number(from), number(Some(to)), cost)));
        let distances = dijkstra(&graph, 0, None, |(.., cost)| *cost).into_iter();
        Self { distances: distances.filter_map(|(at, it)| Some((names[at].clone()?, it))).collect(), feared }
    }

    /// That of the furthest variable that it reads.
    pub fn distance(&self, function: FunctionId, expr: &Expr) -> usize {
        let reads = expr.reads().into_iter().map(|place| self.distances.get(&variable(function, place)));
        reads.map(|it| it.map_or(UNRELATED, |&it| it.min(UNRELATED))).max().unwrap_or(0)
    }

    /// Whether the case only guards against a failure that does not matter.
    pub fn is_beside_the_point(&self, id: CaseId, case: &Case) -> bool {
        matches!(case.exit, Exit::Fail(..) | Exit::Unsupported(_)) && !self.feared.contains(&id)
    }
}
