//! ACSL contracts for Frama-C's WP, on declarations that follow the sources.
//!
//! A contract speaks of a call that runs alone. Its behaviours are the spec's cases, and each rule is a
//! postcondition named `rule_NUMBER`, which is how the engine knows it.

mod expr;
mod paths;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use serde::Serialize;

pub(super) use self::expr::can_print;
use self::{expr::Printer, paths::Path};
use super::{
    Effort, Outline, Target,
    claims::{self, Claim, Kind},
    obstacles,
    outline::Omission,
    sources::Sources,
    state::suffix,
    text::{comment, identifier},
};
use crate::{
    spec::{BinaryOp, Exit, Expr, Function, FunctionId, Place, Projection, Role, Type, fold},
    templates::{self, Generated, NotGenerated},
};

pub const FILE: &str = "acsl.c";
/// An empty function, whose contract speaks of the initial state.
pub const START: &str = "bimap_start";
/// WP can do nothing with a loop that has no invariant, unless unrolling removes it.
const MAX_UNROLLING: u32 = 17;

pub struct Contracts {
    pub file: Generated,
    /// What follows the file's name on Frama-C's command line, but for the choice of provers.
    pub arguments: Vec<String>,
    /// For each function's name, the numbers of the claims in its contract.
    pub claims: BTreeMap<String, BTreeSet<usize>>,
    /// The functions whose contracts do not say all that the spec does.
    pub without_behaviours: Vec<FunctionId>,
}

#[derive(Serialize)]
struct View<'a> {
    sources: &'a Sources,
    command: String,
    omissions: Vec<Omission>,
    groups: BTreeMap<usize, Group>,
    has_initialiser: bool,
    contracts: Vec<Contract>,
}

/// The invariants and the rules about all functions that share state with each other, and with no others.
#[derive(Serialize, Default)]
struct Group {
    invariants: Vec<String>,
    claims: Vec<ClaimView>,
}

#[derive(Serialize)]
struct ClaimView {
    number: usize,
    wording: String,
    is_change: bool,
    memory: usize,
    once: Option<String>,
    old_once: Option<String>,
    given: Option<String>,
    holds: String,
}

#[derive(Serialize)]
struct Contract {
    name: String,
    source: String,
    role: &'static str,
    requires: Vec<String>,
    succeeds: Option<String>,
    /// The groups whose state it touches.
    groups: BTreeSet<usize>,
    assigns: Vec<String>,
    claims: Vec<ClaimView>,
    behaviours: Option<Vec<Behaviour>>,
}

#[derive(Serialize)]
struct Behaviour {
    name: String,
    assumes: String,
    /// `None` if the run stops.
    assigns: Option<Vec<String>>,
    ensures: Vec<String>,
}

pub fn contracts(outline: &Outline, functions: &[FunctionId], claims: &[&Claim]) -> Result<Contracts, NotGenerated> {
    let (spec, state) = (outline.spec, &outline.state);
    let printer = Printer { outline, function: None, in_old: false };
    let (claims, refused) = outline.sort_claims(Target::Acsl, claims);
    let about_all: Vec<_> = claims.iter().copied().filter(|claim| claim.is_about_all()).collect();
    let own = claims.iter().filter_map(|&it| if let Kind::Call(id) = it.kind { Some((id, it)) } else { None });
    let own = own.into_group_map();
    let is_usable = |it: &&Expr| outline.has_lone_calls() && obstacles::in_condition(Target::Acsl, spec, it).is_none();
    let invariants: Vec<_> = outline.invariants.iter().copied().filter(is_usable).collect();

    // The position after the last part stands for what reads no state.
    let mut joined = UnionFind::<usize>::new(state.parts.len() + 1);
    let reads = about_all.iter().map(|claim| state.read_by(claim.expressions()));
    for parts in reads.chain(invariants.iter().map(|&invariant| state.read_by([invariant]))) {
        parts.into_iter().tuple_windows().for_each(|(a, b)| _ = joined.union(a, b));
    }
    let group_of = |parts: BTreeSet<usize>| joined.find(parts.first().copied().unwrap_or(state.parts.len()));
    let (mut groups, mut members) = (BTreeMap::<_, Group>::new(), BTreeMap::<_, Vec<&Claim>>::new());
    for &claim in &about_all {
        let group = group_of(state.read_by(claim.expressions()));
        groups.entry(group).or_default().claims.push(claim_view(&printer, claim));
        members.entry(group).or_default().push(claim);
    }
    for invariant in invariants {
        groups
            .entry(group_of(state.read_by([invariant])))
            .or_default()
            .invariants
            .push(printer.code(invariant).to_string());
    }

    let has_initialiser = spec.with_role(Role::Initialiser).next().is_some();
    let is_initial = |claim: &&Claim| claim.kind == Kind::State;
    let at_start = about_all.iter().filter(|claim| !has_initialiser || !is_initial(claim)).map(|claim| claim.number);
    let mut stated = BTreeMap::from([(START.to_string(), at_start.collect())]);
    let mut contracts = Vec::new();
    for &id in functions {
        let (function, own) = (&spec.functions[id], own.get(&id).map_or(&[][..], Vec::as_slice));
        let mut contract = contract(Printer { function: Some(function), ..printer }, id, own);
        let read = state.read_by(own.iter().flat_map(|claim| claim.expressions()));
        let touched = state.footprints[id].touched.iter().chain(&read).map(|&part| joined.find(part));
        contract.groups = match function.role {
            Role::Initialiser => members.keys().copied().collect(),
            Role::Api | Role::Destructor => touched.filter(|group| groups.contains_key(group)).collect(),
            Role::Main | Role::Internal => BTreeSet::new(),
        };
        let shared = contract.groups.iter().filter_map(|group| members.get(group)).flatten();
        let shared =
            shared.filter(|it| function.role == Role::Api || (function.role == Role::Initialiser && is_initial(it)));
        stated.insert(contract.name.clone(), shared.chain(own).map(|claim| claim.number).collect());
        contracts.push(contract);
    }

    let arguments = arguments(outline, functions);
    let without_behaviours = functions.iter().zip(&contracts).filter(|(_, contract)| contract.behaviours.is_none());
    let without_behaviours = without_behaviours.map(|(&id, _)| id).collect();
    let view = View {
        sources: &outline.sources,
        command: outline.sources.command_line("frama-c", FILE, &arguments),
        omissions: outline.omissions(Target::Acsl, &refused),
        groups,
        has_initialiser,
        contracts,
    };
    let file = Generated { name: FILE.into(), text: templates::render("down/acsl.c.j2", &view, outline.templates)? };
    Ok(Contracts { file, arguments, claims: stated, without_behaviours })
}

fn arguments(outline: &Outline, functions: &[FunctionId]) -> Vec<String> {
    let names = functions.iter().map(|&function| outline.name_of(function)).chain([START.into()]).join(",");
    let rounds = functions
        .iter()
        .map(|&function| outline.rounds(function, Effort::Usual))
        .filter(|&it| it <= MAX_UNROLLING)
        .max();
    let unrolling = rounds.filter(|&rounds| rounds > 0).map_or(String::new(), |rounds| format!(" -ulevel {rounds}"));
    let line = format!("-machdep gcc_x86_64 -main {START} -inline-calls @all{unrolling} -wp -wp-fct {names}");
    line.split(' ').map(String::from).collect()
}

fn claim_view(printer: &Printer, claim: &Claim) -> ClaimView {
    ClaimView {
        number: claim.number,
        wording: printer.outline.wording(claim),
        is_change: claim.kind == Kind::Change,
        memory: claim.memory,
        once: claim.once.as_ref().map(|once| printer.code(once).operand()),
        old_once: claim.once.as_ref().map(|once| printer.code(&once.clone().old()).operand()),
        given: (!claim.given.is_true()).then(|| printer.code(&claim.given).operand()),
        holds: printer.code(&claim.holds).operand(),
    }
}

fn contract(printer: Printer, id: FunctionId, claims: &[&Claim]) -> Contract {
    let (outline, function) = (printer.outline, &printer.outline.spec.functions[id]);
    let steps = || outline.run_by(id).into_iter().flat_map(|function| function.steps.values());
    let locks: Vec<_> = steps().flat_map(obstacles::places).filter(|place| place.ty().is_sync()).collect();
    let locks: Vec<_> = locks.into_iter().map(|lock| every_cell(&printer, lock)).unique().collect();
    let written = outline.state.footprints[id].written.iter().map(|&part| &outline.state.parts[part].place);
    let starts = matches!(function.role, Role::Initialiser | Role::Main);
    let assumed = function.requires.iter().map(claims::total).chain(initial_values(outline).filter(|_| starts));
    let behaviours = paths::paths(function).filter(|paths| !paths.is_empty()).map(|paths| {
        paths.iter().zip(1..).map(|(path, number)| behaviour(&printer, function, path, number, &locks)).collect()
    });
    Contract {
        name: outline.name_of(id),
        source: comment(&function.source.to_string()),
        role: match function.role {
            Role::Api => "api",
            Role::Initialiser => "initialiser",
            _ => "other",
        },
        requires: assumed.map(|condition| printer.code(&condition).to_string()).collect(),
        succeeds: function.succeeds.as_ref().map(|condition| printer.code(&claims::total(condition)).operand()),
        groups: BTreeSet::new(),
        assigns: written.map(|place| every_cell(&printer, place)).chain(locks.iter().cloned()).collect(),
        claims: claims.iter().map(|claim| claim_view(&printer, claim)).collect(),
        behaviours,
    }
}

/// Of the scalars that a contract can name.
fn initial_values<'a>(outline: &'a Outline) -> impl Iterator<Item = Expr> + 'a {
    let integers = outline.state.parts.iter().filter(|part| matches!(part.place.ty(), Type::Int(_) | Type::Bool));
    let equalities = integers.map(|part| {
        let given = outline.spec.globals[part.global].initial.iter().find(|(place, _)| *place == part.place);
        let value = given.map_or(Expr::constant(0, part.place.ty().clone()), |(_, value)| value.clone());
        fold::binary(BinaryOp::Eq, part.place.read(), value)
    });
    equalities.filter(|it| can_print(it) && obstacles::in_condition(Target::Acsl, outline.spec, it).is_none())
}

/// The place for an `assigns` clause, with every index that varies, and every array, as a whole range.
fn every_cell(printer: &Printer, place: &Place) -> String {
    let root = printer.place(&Place::new(place.root.clone(), place.root_ty.clone())).to_string();
    let is_array = |ty: &&Type| matches!(ty, Type::Array(..));
    let dimensions = std::iter::successors(Some(place.ty()).filter(is_array), |ty| ty.element().filter(is_array));
    let path: &[(Projection, Type)] = &place.path;
    let index = |index: &Expr| index.as_const().map_or(" .. ".into(), |index| index.to_string());
    root + &suffix(path, index) + &"[ .. ]".repeat(dimensions.count())
}

fn behaviour(printer: &Printer, function: &Function, path: &Path, number: usize, locks: &[String]) -> Behaviour {
    let outcome = match &path.exit {
        Exit::Return => "returns",
        Exit::Fail(property, _) => property.id(),
        Exit::Unsupported(_) => "not_modelled",
        _ => "stops",
    };
    let stores = || path.stores.iter().filter(|_| path.exit == Exit::Return);
    let ensures = stores().filter(|_| function.role != Role::Main).map(|(place, value)| {
        let old = |expr: &Expr| if expr.as_const().is_some() { expr.clone() } else { expr.clone().old() };
        printer.code(&Expr::binary(BinaryOp::Eq, place.map(&mut |index| old(index)).read(), old(value))).to_string()
    });
    let assigns = stores().filter(|(place, _)| place.is_shared()).map(|(place, _)| printer.place(place).to_string());
    Behaviour {
        name: format!("case_{number}_{}_at_line_{}", identifier(outcome), path.source.line),
        assumes: printer.code(&path.condition).to_string(),
        assigns: (path.exit == Exit::Return).then(|| assigns.chain(locks.iter().cloned()).collect()),
        ensures: ensures.collect(),
    }
}
