//! The prover's loop invariants, put in terms of the loops that the C has.
//!
//! The spec does not say where a loop is written or what its variables are called there, so the C is read again.
//! Nothing here is trusted: both tools check what they are told of a loop.

mod frame;
mod matching;
mod scope;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

pub use self::{
    frame::{Cells, Frame},
    matching::stores,
};
use self::{matching::Shape, scope::Scope};
use super::{Effort, order, sources::Sources};
use crate::{
    analysis::{flow::Flow, liveness::Liveness},
    c::{self, loops::Written},
    evidence::{Lessons, proof::Site},
    spec::{BinaryOp, Expr, ExprKind, Function, FunctionId, Place, Source, Spec, Step, StepId, UnaryOp, c_name, fold},
};

/// A loop is written out only if, with those round it, that makes at most so many copies of its body.
const MAX_COPIES: usize = 9;
const DRIFTED: &str = "the C is no longer as the spec has it";

#[derive(Default)]
pub struct Loops {
    /// By the function of the spec that they are in.
    instances: BTreeMap<FunctionId, Vec<Instance>>,
    /// Those that cannot be annotated, and why.
    strays: BTreeMap<FunctionId, Vec<(Source, String)>>,
    /// The functions in which a `goto` makes a loop.
    pub jumping: BTreeSet<FunctionId>,
}

/// One copy of a loop of the C. A helper has one for each place where it is inlined.
pub struct Instance {
    pub written: Written,
    pub function: FunctionId,
    /// Its steps in the spec.
    pub body: Vec<StepId>,
    /// It has only locals: the variables that are in scope at the loop, which the expressions here read.
    pub scope: Function,
    /// The other names that the function has declared there.
    pub others: Vec<String>,
    pub course: Course,
    /// `old` reads the state in which the loop was entered.
    pub invariants: Vec<Expr>,
    /// How many more there are, which read what has no name there.
    pub unsaid: usize,
    pub measures: Vec<Measure>,
    pub frame: Result<Frame, &'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Course {
    /// Its head is reached at most so many times.
    Short(usize),
    /// Each round waits on a condition.
    Waits,
    /// The prover has invariants or a measure.
    Summarised,
    /// The prover says nothing of it. A constant in its test may suggest how often its head is reached.
    Unknown(Option<usize>),
}

/// A number that moves one way on every round.
pub struct Measure {
    pub value: Expr,
    pub grows: bool,
}

/// The instances of one loop that a call of each function may run.
pub type ByCaller<'a> = BTreeMap<FunctionId, Vec<&'a Instance>>;

impl Loops {
    pub(super) fn new(spec: &Spec, lessons: &Lessons, sources: &Sources, functions: &BTreeSet<FunctionId>) -> Self {
        let shapes = functions.iter().map(|&id| (id, Shape::all_in(&spec.functions[id])));
        let shapes = shapes.filter(|(_, shapes)| !shapes.is_empty()).collect_vec();
        let mut loops = Self::default();
        if shapes.is_empty() {
            return loops;
        }
        let program = c::read(&spec.origin).ok().filter(|it| has_same_globals(spec, &it.spec));
        let reader = program.as_ref().map(|program| Reader::new(spec, lessons, sources, program));
        for (id, shapes) in shapes {
            let drifted = || shapes.iter().map(|it| Err((it.source.clone(), DRIFTED))).collect();
            let found = reader.as_ref().and_then(|it| it.instances(id, &shapes)).unwrap_or_else(drifted);
            let (instances, strays): (Vec<_>, Vec<_>) = found.into_iter().partition_result();
            loops.instances.insert(id, instances);
            loops.strays.insert(id, strays.into_iter().map(|(source, why)| (source, why.into())).collect());
            loops
                .jumping
                .extend(program.as_ref().is_some_and(|it| it.jumps_back(&spec.functions[id].name)).then_some(id));
        }
        loops
    }

    pub fn of(&self, function: FunctionId) -> &[Instance] {
        self.instances.get(&function).map_or(&[], Vec::as_slice)
    }

    pub fn strays_of(&self, function: FunctionId) -> &[(Source, String)] {
        self.strays.get(&function).map_or(&[], Vec::as_slice)
    }
}

/// Expressions of the two specs can then read the same globals by the same numbers.
fn has_same_globals(spec: &Spec, original: &Spec) -> bool {
    let mut globals = original.globals.iter();
    globals.all(|(id, it)| spec.globals.get(id).is_some_and(|ours| (&ours.name, &ours.ty) == (&it.name, &it.ty)))
}

struct Reader<'a> {
    spec: &'a Spec,
    lessons: &'a Lessons,
    sources: &'a Sources,
    program: &'a c::Program,
    /// How many copies each loop has, by its number.
    copies: HashMap<u32, usize>,
    claims: HashMap<&'a Site, Vec<&'a Expr>>,
}

impl<'a> Reader<'a> {
    fn new(spec: &'a Spec, lessons: &'a Lessons, sources: &'a Sources, program: &'a c::Program) -> Self {
        let signatures = program.spec.functions.keys().filter_map(|id| program.signature(id));
        let copies = signatures.flat_map(|it| &it.loops).map(|it| it.written.number).counts();
        let claims = lessons.invariants.iter().map(|it| (&it.site, &it.claim)).into_group_map();
        Self { spec, lessons, sources, program, copies, claims }
    }

    /// One for each shape, or else the line and why it has none. `None` if the C has no such function.
    fn instances(&self, id: FunctionId, shapes: &[Shape]) -> Option<Vec<Result<Instance, (Source, &'static str)>>> {
        let (function, read) = (&self.spec.functions[id], &self.program.spec);
        let own = read.function_named(&function.name).or(read.function_named(c_name(&function.name)))?;
        let (original, c_loops) = (&read.functions[own], &self.program.signature(own)?.loops);
        let (originals, assigned) = (Shape::all_in(original), scope::assignments(original));
        let liveness = Liveness::new(self.spec, function, &Flow::new(function), false);
        let maker = match self.program.jumps_back(&function.name) {
            true => "a `goto` makes the loop",
            false => "the loop is in a library function",
        };
        let instances = shapes.iter().zip(matching::pair(shapes, &originals)).map(|(shape, twin)| {
            let found = twin.and_then(|twin| Some((twin, c_loops.iter().find(|it| it.head == twin.head)?)));
            let (twin, c_loop) = found.ok_or((shape.source.clone(), maker))?;
            let Written { source, start, number, .. } = &c_loop.written;
            self.sources.original(&source.file).map_err(|reason| (source.clone(), reason))?;
            start.ok_or((source.clone(), "the loop is inside a macro"))?;
            let has_copies = self.copies.get(number) > Some(&1);
            let scope = Scope::new(self.spec, function, original, &assigned, c_loop, &twin.body, has_copies);
            Ok(self.instance(id, shape, &liveness, c_loop.written.clone(), scope))
        });
        Some(instances.collect())
    }

    fn instance(&self, id: FunctionId, shape: &Shape, liveness: &Liveness, written: Written, scope: Scope) -> Instance {
        let (function, head) = (&self.spec.functions[id], shape.head);
        let sites = [Site::Loop { function: id, head }, Site::Round { function: id, head }];
        let [invariants, rounds] = sites.map(|site| self.claims.get(&site).cloned().unwrap_or_default());
        let course = match self.lessons.unrolled.get(&(id, head)) {
            _ if order::always_waits(function, &shape.body) => Course::Waits,
            _ if !invariants.is_empty() || !rounds.is_empty() => Course::Summarised,
            Some(&rounds) if rounds <= MAX_COPIES => Course::Short(rounds),
            _ => Course::Unknown(guessed_rounds(function, shape)),
        };
        let is_held = |claim: &&Expr| is_held_by_c(function, liveness, head, claim, &invariants);
        let held = invariants.iter().flat_map(|it| it.chain(BinaryOp::And)).filter(is_held).unique();
        let said = held.filter_map(without_tests_of_setting).map(|it| scope.translate(&it)).collect_vec();
        Instance {
            written,
            function: id,
            body: shape.body.clone(),
            course,
            unsaid: said.iter().filter(|it| it.is_none()).count(),
            invariants: said.into_iter().flatten().filter(|it| !it.is_true()).collect(),
            measures: rounds.iter().copied().filter(is_held).filter_map(|it| Measure::new(it, &scope)).collect(),
            frame: Frame::new(&scope),
            others: scope.others,
            scope: scope.variables,
        }
    }
}

impl Measure {
    fn new(claim: &Expr, scope: &Scope) -> Option<Self> {
        let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Gt), now, before) = claim.kind() else { return None };
        let value = scope.translate(now).filter(|_| *before == now.clone().old() && !now.ty().is_pointer())?;
        Some(Self { value, grows: *op == BinaryOp::Gt })
    }
}

/// What is said of all of a caller's instances, in order. Each comes with its callers, unless that is all of them.
pub fn common(callers: &ByCaller, say: impl Fn(&Instance) -> Vec<String>) -> Vec<(String, Option<Vec<FunctionId>>)> {
    let mut said = indexmap::IndexMap::<String, Vec<FunctionId>>::new();
    for (&caller, instances) in callers {
        let each = instances.iter().map(|instance| say(instance)).collect_vec();
        let shared = each.iter().flatten().unique().filter(|text| each.iter().all(|texts| texts.contains(text)));
        shared.for_each(|text| said.entry(text.clone()).or_default().push(caller));
    }
    said.into_iter().map(|(text, own)| (text, (own.len() < callers.len()).then_some(own))).collect()
}

/// The loops that the prover has unrolled, and that the tools need invariants for: they are long, or they are
/// another copy of a loop that has invariants.
pub fn too_long(spec: &Spec, lessons: &Lessons) -> BTreeSet<(FunctionId, StepId)> {
    let (mut long, mut short, mut summarised) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for (id, function) in spec.functions.iter().filter(|_| !lessons.unrolled.is_empty()) {
        let (shapes, rounds) = (Shape::all_in(function), |shape: &Shape| lessons.unrolled.get(&(id, shape.head)));
        for shape in &shapes {
            let outer = shapes.iter().filter(|it| it.body.contains(&shape.head)).filter_map(rounds);
            let copies = outer.filter(|&&it| it <= MAX_COPIES).fold(1usize, |all, &it| all.saturating_mul(it));
            match rounds(shape) {
                Some(&own) if own.max(copies) <= MAX_COPIES => short.push(((id, shape.head), shape.source.clone())),
                own => {
                    long.extend(own.map(|_| (id, shape.head)));
                    summarised.insert(shape.source.clone());
                }
            }
        }
    }
    long.extend(short.into_iter().filter(|(_, source)| summarised.contains(source)).map(|(site, _)| site));
    long
}

fn guessed_rounds(function: &Function, shape: &Shape) -> Option<usize> {
    let mut counts = order::suggested_rounds(shape.body.iter().map(|&step| &function.steps[step]));
    counts.retain(|&it| it > 2 && it as usize <= 2 * MAX_COPIES && it <= order::rounds(function, Effort::Usual));
    counts.last().map(|&it| it as usize)
}

/// Whether the C's variables have the values that the claim reads. The spec does not store what is never read
/// again, and it reads a variable that is not set as 0.
fn is_held_by_c(function: &Function, liveness: &Liveness, head: StepId, claim: &Expr, all: &[&Expr]) -> bool {
    let is_conditional = matches!(claim.kind(), ExprKind::Binary(BinaryOp::Or | BinaryOp::Implies, ..));
    let may_be_unset = |place: &Place| {
        let test = Expr::unary(UnaryOp::IsSet, place.read());
        let mut tested = function.steps.values().flat_map(Step::expressions);
        !all.contains(&&test) && tested.any(|expr| expr.any(&|part| *part == test))
    };
    claim.reads().into_iter().all(|place| {
        place.local().is_none_or(|local| {
            function.locals[local].kind.is_passed()
                || (liveness.at[head].contains(&local) && (is_conditional || !may_be_unset(place)))
        })
    })
}

/// Neither tool asks whether a value is set. Memory is taken to be, but a variable that is not holds anything.
fn without_tests_of_setting(claim: &Expr) -> Option<Expr> {
    let tested = |part: &Expr| match part.kind() {
        ExprKind::Unary(UnaryOp::IsSet, value) => {
            Some(value.as_read().is_some_and(|it| it.is_shared() || !it.path.is_empty()))
        }
        _ => None,
    };
    let claim = fold::rewrite(claim, &mut |part| tested(part)?.then(|| Expr::bool(true)));
    (!claim.any(&|part| tested(part).is_some())).then_some(claim)
}
