//! A function as edges that test and store the followed cells, worked out once for all the rounds of the analysis.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{
    cells::{Cells, Spellings},
    linear::Var,
};
use crate::{
    analysis::{liveness::Liveness, sharing::Sharing},
    spec::{BinaryOp, Case, Exit, Expr, ExprKind, FunctionId, Operation, Place, Spec, Step, StepId, Type, fold},
};

/// A case is split on so many of the conditions of its `?:`s.
const MAX_SPLITS: usize = 2;
/// A case is told that so many of those just before it did not apply.
const MAX_EARLIER_CASES: usize = 24;

#[derive(Clone)]
pub struct Plan {
    pub function: FunctionId,
    pub stages: SecondaryMap<StepId, Stage>,
    /// By their heads. Those that can be entered in the middle are left out.
    pub loops: BTreeMap<StepId, Loop>,
    /// The first and last position in the flow's order at which each local may be needed.
    pub spans: BTreeMap<Var, (usize, usize)>,
    pub written: BTreeSet<Var>,
}

#[derive(Clone, Default)]
pub struct Stage {
    /// How many loops it is in.
    pub depth: u16,
    /// What its operation gives any value.
    pub scrambled: Vec<Var>,
    pub edges: Vec<Edge>,
}

#[derive(Clone)]
pub struct Edge {
    pub conditions: Vec<Expr>,
    pub stores: IndexMap<Var, Expr>,
    /// What it may change through a pointer.
    pub scrambled: Vec<Var>,
    /// The locals that are not read after it.
    pub dead: Vec<Var>,
    pub exit: Exit,
}

#[derive(Clone)]
pub struct Loop {
    pub body: BTreeSet<StepId>,
    /// What it writes, and carries from one round to the next. Those that move by some amount come first.
    pub carried: IndexSet<Var>,
    pub counters: usize,
}

impl Stage {
    pub fn written(&self) -> impl Iterator<Item = Var> {
        self.edges.iter().flat_map(Edge::written).chain(self.scrambled.iter().copied())
    }
}

struct Planner<'a> {
    sharing: &'a Sharing,
    cells: &'a Cells,
    function: FunctionId,
    liveness: Liveness,
}

impl Plan {
    pub fn new(spec: &Spec, sharing: &Sharing, cells: &Cells, function: FunctionId) -> Self {
        let (code, flow) = (&spec.functions[function], &sharing.flows[function]);
        let planner = Planner { sharing, cells, function, liveness: Liveness::new(spec, code, flow, false) };
        let (mut stages, mut spans, mut loops) = (SecondaryMap::<_, Stage>::new(), BTreeMap::new(), BTreeMap::new());
        for (position, &id) in flow.order.iter().enumerate() {
            stages[id] = planner.stage(id, &code.steps[id]);
            for var in planner.live(id).chain(stages[id].written()).filter(|&var| !cells.is_shared(var)) {
                spans.entry(var).or_insert((position, position)).1 = position;
            }
        }
        for (head, body) in flow.loop_heads.iter().filter_map(|head| Some((head, flow.loop_body(head)?))) {
            body.iter().for_each(|&step| stages[step].depth = stages[step].depth.saturating_add(1));
            loops.insert(head, planner.looping(head, body, &stages));
        }
        Self { function, written: stages.values().flat_map(Stage::written).collect(), stages, loops, spans }
    }

    /// With just these variables, which are those of `cells`.
    pub fn only(&self, is_kept: impl Fn(Var) -> bool, cells: &Spellings) -> Self {
        let mut plan = self.clone();
        for edge in plan.stages.values_mut().flat_map(|stage| &mut stage.edges) {
            edge.stores.retain(|&var, _| is_kept(var));
            edge.conditions.retain(|condition| matters(condition, cells));
        }
        plan.loops.values_mut().for_each(|looping| looping.carried.retain(|&var| is_kept(var)));
        plan
    }
}

impl Loop {
    pub fn counters(&self) -> impl Iterator<Item = &Var> {
        self.carried.iter().take(self.counters)
    }

    /// Those that do not leave it.
    pub fn edges<'p>(&self, stages: &'p SecondaryMap<StepId, Stage>) -> impl Iterator<Item = &'p Edge> {
        let stays = |edge: &&Edge| matches!(edge.exit, Exit::Goto(next) if self.body.contains(&next));
        self.body.iter().flat_map(|&step| &stages[step].edges).filter(stays)
    }
}

impl Planner<'_> {
    fn live(&self, step: StepId) -> impl Iterator<Item = Var> {
        self.liveness.at[step].iter().flat_map(|&local| self.cells.of_local(self.function, local)).copied()
    }

    fn stage(&self, id: StepId, step: &Step) -> Stage {
        let target = step.operation.iter().filter_map(Operation::target);
        let scrambled = target.flat_map(|it| self.cells.aliases(self.sharing, self.function, it)).collect_vec();
        let conjuncts = step.cases.iter().map(|case| case.guard.chain(BinaryOp::And)).collect_vec();
        let mut edges = Vec::new();
        for (index, case) in
            step.cases.iter().enumerate().filter(|(_, it)| !it.exit.stops_run() || !it.updates.is_empty())
        {
            let own = &conjuncts[index];
            let excluded =
                conjuncts[index.saturating_sub(MAX_EARLIER_CASES)..index].iter().filter_map(|it| denial(it, own));
            let conditions = own
                .iter()
                .copied()
                .cloned()
                .chain(excluded)
                .filter(|it| matters(it, &self.cells.spellings[self.function]))
                .collect();
            let mut edge = self.edge(case, conditions);
            let needed = self.live(id).chain(edge.stores.keys().copied()).chain(scrambled.iter().copied());
            let is_dead =
                |&var: &Var| self.cells[var].place.local().is_some_and(|it| !self.liveness.after(case).contains(&it));
            edge.dead = needed.filter(is_dead).collect();
            edge.split(MAX_SPLITS, &mut edges);
        }
        Stage { depth: 0, scrambled, edges }
    }

    fn edge(&self, case: &Case, conditions: Vec<Expr>) -> Edge {
        let (mut stores, mut scrambled) = (IndexMap::new(), Vec::new());
        for update in &case.updates {
            match self.cells.spellings[self.function].get(&update.place) {
                Some(&var) => _ = stores.insert(var, update.value.clone()),
                None => scrambled.extend(self.cells.aliases(self.sharing, self.function, &update.place)),
            }
        }
        Edge { conditions, stores, scrambled, dead: Vec::new(), exit: case.exit.clone() }
    }

    fn looping(&self, head: StepId, body: Vec<StepId>, stages: &SecondaryMap<StepId, Stage>) -> Loop {
        let is_carried =
            |&var: &Var| self.cells[var].place.local().is_none_or(|local| self.liveness.at[head].contains(&local));
        let is_spelling = |place: &Place, var| self.cells.spellings[self.function].get(place) == Some(var);
        let mut looping = Loop { body: body.iter().copied().collect(), carried: IndexSet::new(), counters: 0 };
        let edges = looping.edges(stages).collect_vec();
        let stores = edges.iter().flat_map(|edge| &edge.stores);
        let moved = stores.filter(|(var, value)| value.reads().into_iter().any(|it| is_spelling(it, *var)));
        looping.carried.extend(moved.map(|(&var, _)| var).filter(is_carried));
        looping.counters = looping.carried.len();
        let by_operations = body.iter().flat_map(|&step| &stages[step].scrambled).copied();
        looping.carried.extend(edges.into_iter().flat_map(Edge::written).chain(by_operations).filter(is_carried));
        looping
    }
}

fn matters(condition: &Expr, cells: &Spellings) -> bool {
    condition.is_false() || condition.reads().into_iter().any(|place| cells.contains_key(place))
}

/// What follows from an earlier guard having failed where these conjuncts hold, if that is short and new.
fn denial(earlier: &[&Expr], own: &[&Expr]) -> Option<Expr> {
    let doubtful = earlier.iter().filter(|it| !own.contains(it)).take(3).map(|&it| fold::not(it.clone())).collect_vec();
    (doubtful.len() < 3 && !doubtful.iter().any(|it| own.contains(&it))).then(|| fold::any(doubtful))
}

impl Edge {
    fn written(&self) -> impl Iterator<Item = Var> {
        self.stores.keys().chain(&self.scrambled).copied()
    }

    /// Each way that a `?:` may go keeps relations that a join of its values would lose.
    fn split(self, splits: usize, edges: &mut Vec<Self>) {
        let mut first = None;
        for expr in self.stores.values().chain(&self.conditions).filter(|_| splits > 0) {
            expr.walk(&mut |part| {
                if let (None, ExprKind::Select(condition, ..), Type::Int(_)) = (&first, part.kind(), part.ty()) {
                    first = Some(condition.clone());
                }
            });
        }
        let Some(condition) = first else { return edges.push(self) };
        for truth in [true, false] {
            let decided =
                |expr: &Expr| fold::rewrite(expr, &mut |part| (*part == condition).then(|| Expr::bool(truth)));
            let taken = if truth { condition.clone() } else { fold::not(condition.clone()) };
            let conditions = self.conditions.iter().map(decided).chain([taken]).collect();
            let stores = self.stores.iter().map(|(&var, value)| (var, decided(value))).collect();
            Self { conditions, stores, ..self.clone() }.split(splits - 1, edges);
        }
    }
}
