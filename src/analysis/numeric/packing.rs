//! Which variables are related: those that are compared or assigned together, and those that change together.
//!
//! Packs stay small, so that the analysis takes near linear time. A function's packs are made from those of the
//! shared cells, which are the same for every function.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    cells::{Cells, Spellings},
    linear::Var,
    plan::{Edge, Plan},
};
use crate::spec::{BinaryOp, Expr, ExprKind, Name, Role, Spec, Type};

const MAX_SHARED: usize = 8;
/// That are needed at once. Locals whose lives do not overlap take no room from each other.
const MAX_LIVE: usize = 10;
const MAX_MEMBERS: usize = 256;

#[derive(Default)]
pub struct Packing {
    /// By cell, so that a variable's old values are beside it.
    homes: HashMap<u32, usize>,
    /// A pack that has been merged into another is empty.
    members: Vec<Vec<Var>>,
    thresholds: Vec<Vec<i128>>,
}

/// What one function's code says about its variables.
#[derive(Default)]
pub struct Ties {
    /// Sets of related variables, the most telling first.
    links: Vec<Vec<Var>>,
    /// Each constant that a variable is compared with or is given, and its neighbours.
    thresholds: Vec<(Var, i128)>,
    pub names: Vec<((Var, i128), Name)>,
}

impl Packing {
    pub fn home(&self, var: Var) -> usize {
        self.homes[&var.cell]
    }

    pub fn members(&self, pack: usize) -> &[Var] {
        &self.members[pack]
    }

    pub fn thresholds(&self, pack: usize) -> &[i128] {
        &self.thresholds[pack]
    }

    pub fn ids(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(|&pack| !self.members[pack].is_empty())
    }

    pub fn of_shared(spec: &Spec, cells: &Cells, functions: &[(Ties, Plan)]) -> Self {
        let (mut packing, mut thresholds) = (Self::default(), Vec::new());
        let shared = |vars: &[Var]| vars.iter().copied().filter(|&var| cells.is_shared(var)).collect_vec();
        let fits = |members: &[Var]| members.len() <= MAX_SHARED;
        for (ties, plan) in functions {
            let named = cells.spellings[plan.function].values().chain(&plan.written).copied().collect_vec();
            shared(&named).into_iter().for_each(|var| packing.add(&[var]));
            let mut own = Self::default();
            named.into_iter().for_each(|var| own.add(&[var]));
            ties.links.iter().for_each(|link| own.link(link, |members| members.len() <= MAX_MEMBERS));
            own.set_thresholds(ties.thresholds.iter().copied());
            for pack in own.ids() {
                let related = shared(own.members(pack));
                packing.link(&related, fits);
                let near = related.into_iter().take(MAX_SHARED).cartesian_product(own.thresholds(pack).iter().copied());
                thresholds.extend(near);
            }
        }
        for (_, plan) in functions
            .iter()
            .filter(|(_, it)| !matches!(spec.functions[it.function].role, Role::Initialiser | Role::Main))
        {
            packing.link(&shared(&plan.written.iter().copied().collect_vec()), fits);
        }
        packing.set_thresholds(thresholds);
        packing
    }

    pub fn of_function(cells: &Cells, shared: &Self, plan: &Plan, ties: &Ties) -> Self {
        let (mut packing, mut thresholds) = (Self::default(), ties.thresholds.clone());
        for &var in cells.spellings[plan.function].values().chain(&plan.written) {
            if !cells.is_shared(var) {
                packing.add(&[var]);
            } else if !packing.homes.contains_key(&var.cell) {
                packing.add(shared.members(shared.home(var)));
                thresholds.extend(shared.thresholds(shared.home(var)).iter().map(|&number| (var, number)));
            }
        }
        let fits = |members: &[Var]| {
            let spans = members.iter().map(|var| plan.spans.get(var).copied().unwrap_or((0, usize::MAX - 1)));
            let mut changes = spans.flat_map(|(first, last)| [(first, 1), (last + 1, -1)]).sorted_unstable();
            let add = |live: usize, (_, change)| live.checked_add_signed(change).filter(|&it| it <= MAX_LIVE);
            members.len() <= MAX_MEMBERS && changes.try_fold(0, add).is_some()
        };
        ties.links.iter().for_each(|link| packing.link(link, fits));
        packing.set_thresholds(thresholds);
        packing
    }

    /// As a pack of their own, unless they have one.
    fn add(&mut self, vars: &[Var]) {
        if vars.iter().all(|var| !self.homes.contains_key(&var.cell)) {
            self.homes.extend(vars.iter().map(|var| (var.cell, self.members.len())));
            self.members.push(vars.to_vec());
        }
    }

    /// Merges each variable's pack into that of the one before, where the two fit in one.
    fn link(&mut self, vars: &[Var], fits: impl Fn(&[Var]) -> bool) {
        for (&a, &b) in vars.iter().filter(|var| var.int().bits > 1).tuple_windows() {
            let (ours, theirs) = (self.home(a), self.home(b));
            let Some(both) = (ours != theirs).then(|| [self.members(ours), self.members(theirs)].concat()) else {
                continue;
            };
            if fits(&both) {
                self.homes.extend(std::mem::take(&mut self.members[theirs]).into_iter().map(|var| (var.cell, ours)));
                self.members[ours] = both;
            }
        }
    }

    fn set_thresholds(&mut self, thresholds: impl IntoIterator<Item = (Var, i128)>) {
        let mut sets = vec![BTreeSet::from([0]); self.members.len()];
        thresholds.into_iter().for_each(|(var, number)| _ = sets[self.home(var)].insert(number));
        self.thresholds = sets.into_iter().map(Vec::from_iter).collect();
    }
}

/// How much a link tells, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    TestOfCounter,
    Counters,
    InLoop,
    Carried,
    Elsewhere,
}

impl Ties {
    pub fn new(plan: &Plan, cells: &Spellings) -> Self {
        let (mut ties, mut ranked) = (Self::default(), BTreeMap::<_, Vec<Vec<Var>>>::new());
        let mut counters = BTreeSet::new();
        for looping in plan.loops.values().sorted_by_key(|it| it.body.len()) {
            let carried = looping.carried.iter().copied().collect_vec();
            counters.extend(carried[..looping.counters].iter().copied());
            ranked.entry(Rank::Counters).or_default().push(carried[..looping.counters].to_vec());
            ranked.entry(Rank::Carried).or_default().push(carried);
        }
        for stage in plan.stages.values() {
            for (link, is_test) in stage.edges.iter().flat_map(|edge| ties.note(edge, cells)).collect_vec() {
                let rank = match stage.depth {
                    0 => Rank::Elsewhere,
                    _ if is_test && link.iter().any(|var| counters.contains(var)) => Rank::TestOfCounter,
                    _ => Rank::InLoop,
                };
                ranked.entry(rank).or_default().push(link);
            }
        }
        Self { links: ranked.into_values().flatten().filter(|link| link.len() > 1).unique().collect(), ..ties }
    }

    /// Gives the variables of each comparison and each store, with whether it is a comparison.
    fn note(&mut self, edge: &Edge, cells: &Spellings) -> Vec<(Vec<Var>, bool)> {
        let mut tests = Vec::new();
        edge.conditions.iter().for_each(|condition| {
            condition.walk(&mut |part| {
                tests.extend(matches!(part.kind(), ExprKind::Binary(op, ..) if op.is_comparison()).then_some(part))
            })
        });
        let sums = tests.into_iter().map(|it| (None, it)).chain(edge.stores.iter().map(|(&var, it)| (Some(var), it)));
        let link = |(stored, expr): (Option<Var>, &Expr)| {
            let (mut vars, mut constants) = (Vec::from_iter(stored), Vec::new());
            leaves(expr, &mut |leaf| match leaf.kind() {
                ExprKind::Read(place) => vars.extend(cells.get(place)),
                ExprKind::Const(number, name) if i64::try_from(*number).is_ok() => constants.push((*number, name)),
                _ => {}
            });
            for (&var, &(number, name)) in vars.first().into_iter().cartesian_product(&constants) {
                // The step of a counter is no limit of it.
                let is_step = vars[1..].contains(&var) && is_sum(expr);
                let reach = i128::from(expr.as_const().is_none());
                self.thresholds.extend((number - reach..=number + reach).filter(|_| !is_step).map(|it| (var, it)));
                self.names.extend(name.clone().map(|name| ((var, number), name)));
            }
            (vars, stored.is_none())
        };
        sums.map(link).collect()
    }
}

fn is_sum(expr: &Expr) -> bool {
    match expr.kind() {
        ExprKind::Cast(operand) => is_sum(operand),
        other => matches!(other, ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)),
    }
}

/// The numbers that arithmetic starts from.
fn leaves<'e>(expr: &'e Expr, visit: &mut impl FnMut(&'e Expr)) {
    match expr.kind() {
        ExprKind::Read(_) | ExprKind::Const(..) if matches!(expr.ty(), Type::Int(_)) => visit(expr),
        ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Cast(_) | ExprKind::Select(..) => {
            expr.kind().operands().for_each(|operand| leaves(operand, visit))
        }
        _ => {}
    }
}
