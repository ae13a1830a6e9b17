//! ACSL contracts for Frama-C's WP, on declarations that follow the sources.
//!
//! A contract speaks of a call that runs alone. Its behaviours are the spec's cases, and each rule is a
//! postcondition named `rule_NUMBER`, and each shared invariant one named `invariant_NUMBER`, which is how the engine knows it.

mod contract;
mod expr;
mod loops;
mod paths;
pub(super) mod pointers;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use serde::Serialize;

pub(super) use self::expr::can_print;
use self::{
    contract::{Contract, contract, every_cell},
    expr::Printer,
};
use super::{
    Effort, Outline, Target,
    cbmc::stubs,
    claims::{Claim, Kind},
    copy, needs, obstacles,
    outline::Omission,
    sources::Sources,
};
use crate::{
    spec::{FunctionId, Place, Role, Type},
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
    /// The functions whose contracts have every rule about all functions, and so need no frame.
    pub unframed: BTreeSet<String>,
    /// The functions whose contracts do not say all that the spec does.
    pub without_behaviours: Vec<FunctionId>,
}

#[derive(Serialize)]
struct View<'a> {
    sources: &'a Sources,
    /// See [`Sources::copies`].
    source_copies: BTreeMap<String, String>,
    command: String,
    omissions: Vec<Omission>,
    /// What the loops' annotations leave out.
    loop_omissions: Vec<Omission>,
    groups: BTreeMap<usize, Group>,
    has_initialiser: bool,
    has_conditions: bool,
    has_frees: bool,
    /// The variables that other threads may change during a wait.
    shared: Vec<String>,
    contracts: Vec<Contract>,
}

/// The invariants and the rules about all functions that share state with each other, and with no others.
#[derive(Serialize, Default)]
struct Group {
    /// They read through pointers, and may name the clients' object.
    needs_memory: bool,
    needs_object: bool,
    claims: Vec<ClaimView>,
}

#[derive(Serialize)]
struct ClaimView {
    label: String,
    is_invariant: bool,
    wording: String,
    is_change: bool,
    memory: usize,
    once: Option<String>,
    old_once: Option<String>,
    given: Option<String>,
    holds: String,
}

pub fn contracts(outline: &Outline, functions: &[FunctionId], claims: &[&Claim]) -> Result<Contracts, NotGenerated> {
    let (spec, state) = (outline.spec, &outline.state);
    let printer = Printer { object: "bimap_object", ..Printer::new(outline) };
    let (claims, refused) = outline.sort_claims(Target::Acsl, claims);
    let about_all: Vec<_> = claims.iter().copied().filter(|claim| claim.is_about_all()).collect();
    let own = claims.iter().filter_map(|&it| if let Kind::Call(id) = it.kind { Some((id, it)) } else { None });
    let own = own.into_group_map();
    let loops = loops::annotate(outline, functions)?;

    // The position after the last part stands for what reads no state. Each rule that reads through a pointer is a
    // group of its own.
    let mut joined = UnionFind::<usize>::new(state.parts.len() + 1);
    let reads =
        about_all.iter().filter(|claim| !outline.needs_memory(claim)).map(|claim| state.read_by(claim.expressions()));
    for parts in reads {
        parts.into_iter().tuple_windows().for_each(|(a, b)| _ = joined.union(a, b));
    }
    let group_of = |parts: BTreeSet<usize>| joined.find(parts.first().copied().unwrap_or(state.parts.len()));
    let (mut groups, mut members) = (BTreeMap::<_, Group>::new(), BTreeMap::<_, Vec<&Claim>>::new());
    for &claim in &about_all {
        let needs_memory = outline.needs_memory(claim);
        let group =
            if needs_memory { state.parts.len() + claim.memory } else { group_of(state.read_by(claim.expressions())) };
        let entry = groups.entry(group).or_default();
        entry.needs_memory |= needs_memory;
        entry.needs_object |= claim.expressions().any(|expr| needs::reads_object(spec, expr));
        entry.claims.push(claim_view(&printer, claim));
        members.entry(group).or_default().push(claim);
    }

    let has_initialiser = spec.with_role(Role::Initialiser).next().is_some();
    let is_initial = |claim: &&Claim| claim.kind == Kind::State;
    let at_start = about_all.iter().filter(|claim| !has_initialiser || !is_initial(claim));
    let at_start =
        at_start.filter(|it| !it.expressions().any(|expr| needs::reads_object(spec, expr))).map(|it| it.number);
    let mut stated = BTreeMap::from([(START.to_string(), at_start.collect())]);
    let mut contracts = Vec::new();
    for &id in functions {
        let (function, own) = (&spec.functions[id], own.get(&id).map_or(&[][..], Vec::as_slice));
        let mut contract = contract(outline, id, own);
        contract.caller = loops.callers.contains(&id).then(|| id.as_u32());
        let read = state.read_by(own.iter().flat_map(|claim| claim.expressions()));
        let touched = state.footprints[id].touched.iter().chain(&read).map(|&part| joined.find(part));
        let touched: BTreeSet<_> = touched.collect();
        let applies = |(number, group): &(&usize, &Group)| match function.role {
            Role::Main | Role::Internal => false,
            _ if group.needs_object && contract.object.is_none() => false,
            Role::Initialiser => members.contains_key(number),
            _ => group.needs_memory || contract.assigns.is_none() || touched.contains(number),
        };
        contract.groups = groups.iter().filter(applies).map(|(&number, _)| number).collect();
        let shared = contract.groups.iter().filter_map(|group| members.get(group)).flatten();
        let shared =
            shared.filter(|it| function.role == Role::Api || (function.role == Role::Initialiser && is_initial(it)));
        stated.insert(contract.name.clone(), shared.chain(own).map(|claim| claim.number).collect());
        contracts.push(contract);
    }

    let arguments = arguments(outline, functions, &loops.bare);
    let without_behaviours = functions.iter().zip(&contracts).filter(|(_, contract)| contract.behaviours.is_none());
    let without_behaviours = without_behaviours.map(|(&id, _)| id).collect();
    let unframed = contracts.iter().filter(|it| it.assigns.is_none()).map(|it| it.name.clone()).collect();
    let can_name = |place: &&Place| obstacles::in_place(Target::Acsl, spec, place).is_none();
    let shared =
        state.parts.iter().filter(|part| part.is_written_concurrently).map(|part| &part.place).filter(can_name);
    let steps = || functions.iter().flat_map(|&id| outline.run_by(id)).flat_map(|it| it.steps.values());
    let view = View {
        sources: &outline.sources,
        source_copies: outline.sources.copies(&loops.insertions),
        command: outline.sources.command_line("frama-c", FILE, &arguments),
        loop_omissions: loops.omissions,
        omissions: outline.omissions(Target::Acsl, &refused),
        groups,
        has_initialiser,
        has_conditions: steps().flat_map(obstacles::places).any(|place| *place.ty() == Type::Cond),
        has_frees: stubs::families(spec).contains("heap"),
        shared: shared.map(|place| every_cell(&printer, place)).collect(),
        contracts,
    };
    let text = copy::renumber(&templates::render("down/acsl.c.j2", &view, outline.templates)?, FILE);
    let file = Generated { name: FILE.into(), text };
    Ok(Contracts { file, arguments, claims: stated, unframed, without_behaviours })
}

/// The `bare` functions run a loop that could not be annotated.
fn arguments(outline: &Outline, functions: &[FunctionId], bare: &[FunctionId]) -> Vec<String> {
    // WP stops altogether at a loop that a `goto` makes.
    let names = functions
        .iter()
        .filter(|it| !outline.loops().jumping.contains(it))
        .map(|&function| outline.name_of(function))
        .chain([START.into()])
        .join(",");
    let rounds =
        bare.iter().map(|&function| outline.rounds(function, Effort::Usual)).filter(|&it| it <= MAX_UNROLLING).max();
    let unrolling =
        rounds.filter(|&rounds| rounds > 0).map_or(String::new(), |rounds| format!(" -ulevel {}", rounds.max(2)));
    let line = format!("-machdep gcc_x86_64 -main {START} -inline-calls @all{unrolling} -wp -wp-fct {names}");
    line.split(' ').map(String::from).collect()
}

fn claim_view(printer: &Printer, claim: &Claim) -> ClaimView {
    ClaimView {
        label: format!("{}_{}", if claim.rule.is_some() { "rule" } else { "invariant" }, claim.number),
        is_invariant: claim.rule.is_none(),
        wording: printer.outline.wording(claim),
        is_change: claim.kind == Kind::Change,
        memory: claim.memory,
        once: claim.once.as_ref().map(|once| printer.code(once).operand()),
        old_once: claim.once.as_ref().map(|once| printer.code(&once.clone().old()).operand()),
        given: (!claim.given.is_true()).then(|| printer.code(&claim.given).operand()),
        holds: Printer { is_goal: true, ..*printer }.code(&claim.holds).operand(),
    }
}
