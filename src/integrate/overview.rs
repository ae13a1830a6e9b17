//! What the report shows of the code itself: its state machine, its lock order, and the lines that runs took.
//! No verdict rests on these.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};

use crate::{
    analysis::{
        flow::Flow,
        locks::{Habits, Held},
    },
    evidence::picture::{Edge, Node, Picture},
    limits::Limits,
    replay::{self, Patience},
    report::{self, Coverage},
    spec::{Exit, Function, Operation, Place, Projection, Root, Run, Spec, Step, Type, c_name, text::Printer},
    up::diagram::Diagram,
};

const STEPS_OF_AN_EXAMPLE: usize = 20_000;

pub fn states(spec: &Spec) -> Picture {
    let Diagram { nodes, edges, has_end, is_partial, .. } = Diagram::new(spec);
    let (start, end) = (nodes.len(), nodes.len() + 1);
    let states =
        nodes.into_iter().map(|lines| Node::Box(if lines.is_empty() { vec!["running".into()] } else { lines }));
    let edges = edges.into_iter().map(|edge| Edge {
        from: edge.from.unwrap_or(start),
        to: edge.to.unwrap_or(end),
        labels: edge.calls.into_iter().chain((edge.more > 0).then(|| format!("{} more", edge.more))).collect(),
        in_cycle: false,
    });
    let nodes = states.chain([Node::Start]).chain(has_end.then_some(Node::End)).collect();
    Picture { nodes, edges: edges.collect(), partial: is_partial }
}

/// An edge leads from a mutex to one that some function may wait for while it holds that.
pub fn lock_order(spec: &Spec) -> Picture {
    let (habits, mut mutexes) = (Habits::of(spec), IndexSet::new());
    let mut nestings = IndexMap::<_, IndexSet<_>>::new();
    for function in spec.functions.values().filter(|it| it.steps.values().any(Step::may_block)) {
        let held = Held::throughout(function, &Flow::new(function), habits, false);
        let mut number = |mutex| mutexes.insert_full(mutex_name(spec, function, mutex)).0;
        for (id, step) in &function.steps {
            let Some(Operation::Acquire(mutex) | Operation::AcquireShared(mutex)) = &step.operation else { continue };
            let inner = number(mutex);
            for outer in held[id].iter().flat_map(|held| &held.perhaps) {
                let site = format!("{}() at {}", c_name(&function.name), report::Source::from(&step.source));
                nestings.entry((number(outer), inner)).or_default().insert(site);
            }
        }
    }
    let rings = tarjan_scc(&DiGraphMap::<_, ()>::from_edges(nestings.keys().copied())).into_iter().enumerate();
    let ring: BTreeMap<_, _> =
        rings.flat_map(|(ring, members)| members.into_iter().map(move |it| (it, ring))).collect();
    let edges = nestings.into_iter().map(|((from, to), sites)| Edge {
        from,
        to,
        labels: sites.into_iter().collect(),
        in_cycle: ring[&from] == ring[&to],
    });
    // What a caller holds is not followed into a function that could not be inlined.
    let partial =
        spec.steps().filter_map(Step::callee).any(|it| spec.functions[it].steps.values().any(Step::may_block));
    Picture { nodes: mutexes.into_iter().map(|name| Node::Box(vec![name])).collect(), edges: edges.collect(), partial }
}

/// One name for the mutexes of an array, and one for those of a type's objects, whichever pointer leads there.
fn mutex_name(spec: &Spec, function: &Function, mutex: &Place) -> String {
    let root = match (&mutex.root, &mutex.root_ty) {
        (Root::Deref(_), Type::Mutex) => return Printer::new(spec, Some(function)).place(mutex),
        (Root::Deref(_), ty) => format!("({ty})"),
        (Root::Global(global), _) => c_name(&spec.globals[*global].name).into(),
        (Root::Local(local), _) => c_name(&function.locals[*local].name).into(),
    };
    let way = mutex.path.iter().map(|(projection, _)| match projection {
        Projection::Field(name) => format!(".{name}"),
        Projection::Index(index) => format!("[{}]", index.as_const().map_or("…".into(), |it| it.to_string())),
    });
    root + &way.collect::<String>()
}

pub fn coverage<'r>(
    spec: &Spec,
    examples: impl Iterator<Item = &'r Run>,
    limits: &Limits,
) -> BTreeMap<String, Coverage> {
    let patience = Patience { deadline: limits.deadline, steps: STEPS_OF_AN_EXAMPLE };
    let taken = replay::lines_taken(spec, examples, patience);
    let cases = spec.steps().flat_map(|step| &step.cases).filter(|case| !matches!(case.exit, Exit::Fail(..)));
    let lines = cases.flat_map(|case| case.sources()).chain(spec.steps().map(|step| &step.source));
    let lines: BTreeSet<_> =
        lines.chain(spec.functions.values().map(|it| &it.source)).filter(|it| it.line > 0).collect();
    let files = lines.into_iter().chunk_by(|it| report::Source::from(*it).file);
    let split = files.into_iter().map(|(file, lines)| {
        let (reached, unreached): (Vec<_>, Vec<_>) = lines.partition(|it| taken.contains(it));
        let [reached, unreached] = [reached, unreached].map(|lines| lines.iter().map(|it| it.line).collect());
        (file, Coverage { reached, unreached })
    });
    split.collect()
}
