//! What makes an exported model finite: its threads, its numbers, and the inputs that it tries.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::term::Range;
use crate::{
    analysis::{flow::Flow, liveness::Locals, waits::behind},
    limits::Limits,
    spec::{
        Actor, BinaryOp, Expr, ExprKind, Function, LocalId, Operation, Place, Role, Rule, Spec, Type, fold::unwidened,
    },
};

const DEFAULT_CLIENTS: usize = 2;
/// Threads allowed for a `pthread_create` that may run again and again.
const THREADS_PER_LOOP: usize = 4;
/// The blocks in a pool, unless there are more threads than that.
const BLOCKS_PER_POOL: usize = 4;
/// In a block whose length is only known at run time.
pub const MAX_ELEMENTS: u64 = 8;
/// Two values of a pointer that the library only passes on. Smaller ones would be NULL plus an offset.
const OPAQUE_VALUES: [i128; 2] = [4096, 4097];
/// Variables reach twice the largest constant, but no less and no more than these.
const MAGNITUDES: Range = Range::new(31, (1 << 24) - 1);
/// An input is tried near this many of its function's constants, the smallest first.
const MAX_CONSTANTS: usize = 3;
/// The most combinations of values for the inputs of one event.
const MAX_COMBINATIONS: usize = 256;

pub struct Bounds {
    /// A whole program has one, which runs `main`.
    pub clients: usize,
    pub calls: Option<usize>,
    /// How many threads the C may start. They are numbered after the clients.
    pub pool: usize,
    /// Of the interrupt handlers, in rising order. Each has a thread, numbered after all the others.
    pub priorities: Vec<u16>,
    /// How many blocks from one allocation may be live or pointed to at once.
    pub blocks: usize,
    /// No variable holds a number outside this, unless it has a limit of its own.
    pub numbers: Range,
    is_program: bool,
    allocates: bool,
    /// The length of some block is only known at run time.
    has_lengths: bool,
}

impl Bounds {
    pub fn new(spec: &Spec, limits: &Limits) -> Self {
        let is_program = spec.main().is_some();
        let clients = if is_program { 1 } else { limits.clients.unwrap_or(DEFAULT_CLIENTS).max(1) };
        let calls = limits.calls.filter(|_| !is_program);
        let pool = spec.functions.values().map(threads_started).sum::<usize>().max(limits.started.unwrap_or(0));
        let counts = spec.steps().filter_map(|step| match &step.operation {
            Some(Operation::Allocate { count, .. }) => Some(count.as_const()),
            _ => None,
        });
        let counts = counts.collect_vec();
        Self {
            clients,
            calls,
            pool,
            priorities: spec.handlers().filter_map(|(_, it)| it.priority).sorted().dedup().collect(),
            blocks: BLOCKS_PER_POOL.max(clients.saturating_add(pool)),
            numbers: numbers(spec),
            is_program,
            allocates: !counts.is_empty(),
            has_lengths: counts.contains(&None),
        }
    }

    pub fn threads(&self) -> usize {
        self.clients + self.pool + self.priorities.len()
    }

    /// Who the thread of this number is in the spec.
    pub fn actor(&self, thread: usize) -> Option<Actor> {
        match (thread.checked_sub(self.clients), thread.checked_sub(self.clients + self.pool)) {
            (None, _) => Some(Actor::Client(thread as u32)),
            (Some(started), None) => Some(Actor::Thread(started as u32 + 1)),
            (_, Some(level)) => self.priorities.get(level).copied().map(Actor::Interrupt),
        }
    }

    /// The values that a variable of this type may hold.
    pub fn range_of(&self, ty: &Type) -> Range {
        Range::of(ty.representation()).meet(self.numbers)
    }

    /// The values of a variable that no run takes outside `sure`. Where the code itself keeps it within a word, it is
    /// held exactly, whatever is `allowed`. One that only its type stops would give too many states.
    pub fn fitted(ty: &Type, allowed: Range, sure: Range) -> Range {
        let limits = Range::of(ty.representation()).meet(Range::around_zero(Range::WORD.high / 2));
        let low = if sure.low > limits.low { sure.low } else { allowed.low.max(sure.low) };
        let high = if sure.high < limits.high { sure.high } else { allowed.high.min(sure.high) };
        if low <= high { Range::new(low, high) } else { allowed }
    }

    /// The values to try for each input of one event of the function.
    pub fn samples(&self, function: &Function, types: &[Type]) -> Vec<Vec<i128>> {
        let near = compared_constants(function).into_iter().filter(|value| self.numbers.contains(*value));
        let near = near.sorted_by_key(|value| value.abs()).filter(|value| !(0..=1).contains(value)).take(MAX_CONSTANTS);
        let near = near.collect_vec();
        let around = |offset| near.iter().map(move |value| value + offset);
        let wanted = [0, 1].into_iter().chain(around(0)).chain([2, -1]).chain(around(1)).chain(around(-1)).unique();
        let wanted = wanted.collect_vec();
        let allowed = |ty: &Type| match ty {
            Type::Pointer(_) => [0].into_iter().chain(OPAQUE_VALUES).collect_vec(),
            _ => wanted.iter().copied().filter(|&it| self.range_of(ty).contains(it)).collect_vec(),
        };
        let mut samples = types.iter().map(allowed).collect_vec();
        while samples.iter().fold(1usize, |product, values| product.saturating_mul(values.len())) > MAX_COMBINATIONS {
            samples.iter_mut().max_by_key(|values| values.len()).and_then(Vec::pop);
        }
        samples.iter_mut().for_each(|values| values.sort_unstable());
        samples
    }

    pub fn in_words(&self) -> Vec<String> {
        let count = |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        let calls =
            self.calls.map_or("any number of calls".into(), |calls| format!("at most {}", count(calls, "call")));
        let clients = (!self.is_program).then(|| format!("{} making {calls} each", count(self.clients, "client")));
        let pool = (self.pool > 0).then(|| format!("at most {} started", count(self.pool, "thread")));
        let blocks = self.allocates.then(|| format!("at most {} blocks from each allocation at a time", self.blocks));
        let lengths = self.has_lengths.then(|| format!("at most {MAX_ELEMENTS} elements in a block of varying length"));
        let numbers = format!("numbers from {} to {}", self.numbers.low, self.numbers.high);
        let inputs = "arguments and outside values near 0 and near the constants in guards".into();
        clients.into_iter().chain(pool).chain(blocks).chain(lengths).chain([numbers, inputs]).collect()
    }
}

pub fn runs_once(function: &Function) -> bool {
    matches!(function.role, Role::Main | Role::Initialiser | Role::Destructor)
}

fn threads_started(function: &Function) -> usize {
    let repeating = Flow::new(function).in_cycle;
    let spawns = function.steps.iter().filter(|(_, step)| matches!(step.operation, Some(Operation::Spawn { .. })));
    let may_repeat = |step| !runs_once(function) || repeating.contains(step);
    spawns.map(|(step, _)| if may_repeat(step) { THREADS_PER_LOOP } else { 1 }).sum()
}

fn numbers(spec: &Spec) -> Range {
    let initial = spec.globals.values().flat_map(|global| &global.initial).map(|(_, value)| value);
    let code = spec.steps().flat_map(|step| step.expressions());
    let assumed = spec.functions.values().flat_map(|function| &function.requires);
    let mut largest = 0;
    for expr in initial.chain(code).chain(assumed).chain(spec.rules().flat_map(|(_, rule)| Rule::expressions(rule))) {
        expr.walk(&mut |part| {
            let size = part.as_const().filter(|_| !part.ty().is_pointer()).map(i128::unsigned_abs);
            let size = size.filter(|&size| size <= MAGNITUDES.high as u128 / 2);
            largest = largest.max(size.unwrap_or(0));
        });
    }
    // A library's counters would run through every number allowed, but a program takes its own few values.
    let multiplies = |part: &Expr| matches!(part.kind(), ExprKind::Binary(BinaryOp::Mul, ..));
    if spec.main().is_some() && spec.steps().flat_map(|step| step.expressions()).any(|expr| expr.any(&multiplies)) {
        largest *= largest;
    }
    Range::around_zero(((2 * largest + 1).next_power_of_two() as i128 - 1).clamp(MAGNITUDES.low, MAGNITUDES.high))
}

/// The locals that an input may decide: those that it goes into, and those computed from or compared with them.
fn swayed_by_inputs(function: &Function) -> Locals {
    let mut influence = BTreeMap::<Option<LocalId>, Vec<Option<LocalId>>>::new();
    let mut add = |from: &Expr, to: Option<LocalId>| {
        for place in from.reads().into_iter().filter(|it| to.is_some() && it.global().is_none()) {
            // A pointer may lead to what a client passed, so `None` stands for that as well as for an input.
            influence.entry(place.local()).or_default().push(to);
        }
    };
    let steps = || function.steps.values();
    let updates = steps().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    updates.for_each(|update| add(&update.value, update.place.local()));
    for expr in steps().flat_map(|step| step.expressions()) {
        expr.walk(&mut |part| {
            if let ExprKind::Binary(op, a, b) = part.kind()
                && op.is_comparison()
            {
                [(a, b), (b, a)].into_iter().for_each(|(a, b)| add(a, unwidened(b).as_read().and_then(Place::local)));
            }
        });
    }
    let results = steps().filter_map(|step| step.operation.as_ref()?.target()?.local());
    influence.entry(None).or_default().extend(function.parameters().chain(results).map(Some));
    behind(None, |it| influence.get(&it).cloned().unwrap_or_default()).into_iter().flatten().collect()
}

/// The constants that the function compares those locals with, or divides them by.
fn compared_constants(function: &Function) -> BTreeSet<i128> {
    let (mut constants, swayed) = (BTreeSet::new(), swayed_by_inputs(function));
    let is_swayed = |place: &Place| place.local().is_some_and(|local| swayed.contains(&local));
    let reads_local = |expr: &Expr| expr.any(&|part| part.as_read().is_some_and(is_swayed));
    for expr in function.steps.values().flat_map(|step| step.expressions()).chain(&function.requires) {
        expr.walk(&mut |part| {
            if let ExprKind::Binary(op, a, b) = part.kind()
                && (op.is_comparison() || *op == BinaryOp::Rem)
            {
                let sides =
                    [(a, b), (b, a)].into_iter().filter(|(_, other)| !other.ty().is_pointer() && reads_local(other));
                constants.extend(sides.filter_map(|(constant, _)| unwidened(constant).as_const()));
            }
        });
    }
    constants
}
