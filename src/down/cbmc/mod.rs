//! The harness for CBMC, which has two kinds of check.
//!
//! A *rule* check calls one function alone, from any state that the invariants and the state rules allow.
//! A *conformance* check first runs the spec's own steps, written out as C, and logs their operations. Then it
//! puts the state back and runs the real function, whose stubs hold it to that log. Both runs see the same
//! interference from other threads.
//!
//! Each assertion's description is `KIND: NUMBER words`, which is how the engine knows it.

mod expr;
mod names;
mod parts;
mod steps;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use serde::Serialize;

use self::{
    expr::{Printer, any_value, declaration, scalar_type},
    names::Names,
    parts::PartView,
    steps::{SpecFunction, Translator},
};
use super::{
    Outline, Target,
    claims::{self, Claim, Kind},
    obstacles, order,
    outline::Omission,
    sources::Sources,
    state::has_c_name,
    text::{comment, literal},
};
use crate::{
    spec::{Expr, FunctionId, GlobalId, Operation, Role, Source, Type},
    templates::{self, Generated, NotGenerated},
};

pub const FILE: &str = "cbmc.c";
/// The most operations of one call that are followed.
const MAX_OPERATIONS: u64 = 40;
/// How often a function may be in progress at once.
const MAX_DEPTH: u32 = 4;

pub struct Request<'a> {
    pub functions: &'a [FunctionId],
    /// Also check the state that the program starts in.
    pub start: bool,
    pub claims: &'a [&'a Claim],
    /// How often each loop is followed round.
    pub rounds: u32,
    pub symbols: Option<&'a Symbols>,
}

/// What CBMC has found in the sources. Without it, the harness takes the usual case.
#[derive(Default)]
pub struct Symbols {
    pub static_locals: BTreeMap<GlobalId, String>,
    /// As `function::name`.
    pub parameters: BTreeSet<String>,
}

pub struct Harness {
    pub file: Generated,
    /// What follows the file's name on CBMC's command line, for each kind of check.
    pub rule_arguments: Vec<String>,
    pub conformance_arguments: Vec<String>,
    /// What the numbers in `cut:` assertions and in the log stand for.
    pub sites: Vec<Site>,
}

/// A point in the spec, with what the spec does there or why it is not followed further.
pub struct Site {
    pub function: FunctionId,
    pub source: Source,
    pub words: String,
}

#[derive(Serialize)]
struct View<'a> {
    sources: &'a Sources,
    rule_command: String,
    conformance_command: String,
    omissions: Vec<Omission>,
    /// The names of locals, which must not be macros.
    locals: BTreeSet<String>,
    /// CBMC's name for each static local.
    static_locals: BTreeMap<String, String>,
    /// Each global's name in C and its size in bytes, by its number.
    sizes: BTreeMap<u32, (String, u64)>,
    parts: Vec<PartView>,
    /// The most indexes that pick one cell.
    dimensions: usize,
    /// Each function with no body, and whether its result is used.
    outside: BTreeMap<String, bool>,
    uses_pthreads: bool,
    rounds: u32,
    max_depth: u32,
    max_operations: u64,
    spec_functions: Vec<SpecFunction>,
    checks: Vec<Check>,
    start: bool,
    has_initialiser: bool,
    has_lone_calls: bool,
    invariants: Vec<String>,
    /// The state and change rules.
    claims: Vec<ClaimView>,
    olds: Vec<Old>,
}

#[derive(Serialize)]
struct Check {
    number: u32,
    /// Follows `bimap_spec_`, `bimap_check_` and `bimap_conform_`.
    name: String,
    c_name: String,
    source: String,
    role: &'static str,
    /// Other threads may run from the start of the call.
    concurrent: bool,
    parameters: Vec<Parameter>,
    requires: Option<String>,
    succeeds: Option<String>,
    result: Option<Returned>,
    claims: Vec<ClaimView>,
    olds: Vec<Old>,
    /// The parts that the spec lets it change.
    writes: BTreeSet<usize>,
    /// Those, and the parts that the spec has it read.
    touches: BTreeSet<usize>,
}

#[derive(Serialize)]
struct Parameter {
    name: String,
    label: String,
    declaration: String,
    any: String,
    /// CBMC's name for it, if it may be of an enum type.
    symbol: Option<String>,
}

#[derive(Serialize)]
struct Returned {
    name: String,
    declaration: String,
    is_pointer: bool,
}

#[derive(Serialize)]
struct ClaimView {
    number: usize,
    id: String,
    wording: String,
    is_change: bool,
    memory: usize,
    once: Option<String>,
    given: Option<String>,
    holds: String,
}

/// A local copy of a part, as it was before the call.
#[derive(Serialize)]
struct Old {
    name: String,
    part: usize,
}

/// The sources alone, as the harness includes them.
pub fn sources(outline: &Outline) -> Result<Generated, NotGenerated> {
    let text =
        templates::render("down/sources.c.j2", &BTreeMap::from([("sources", &outline.sources)]), outline.templates)?;
    Ok(Generated { name: FILE.into(), text })
}

pub fn harness(outline: &Outline, request: &Request) -> Result<Harness, NotGenerated> {
    let (spec, state) = (outline.spec, &outline.state);
    let (names, olds) = (Names::new(outline, request.symbols), RefCell::default());
    let printer = Printer { names: &names, function: None, olds: &olds, in_old: false };
    let footprints = || request.functions.iter().map(|&function| &state.footprints[function]);
    let touched: BTreeSet<_> = footprints().flat_map(|footprint| &footprint.touched).copied().collect();
    let run: BTreeSet<_> = footprints().flat_map(|footprint| &footprint.functions).copied().collect();
    let run_steps = || run.iter().flat_map(|&function| spec.functions[function].steps.values());

    // What none of these functions touches, they keep: the frame condition sees to that.
    let concerns = |exprs: Vec<&Expr>| request.start || !state.read_by(exprs).is_disjoint(&touched);
    let (claims, refused) = outline.sort_claims(Target::Cbmc, request.claims);
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for claim in claims {
        match claim.kind {
            Kind::Call(function) => by_kind.entry(Some(function)).or_default().push(claim),
            _ if concerns(claim.expressions().collect()) => by_kind.entry(None).or_default().push(claim),
            _ => {}
        }
    }
    let claims_on = |function| by_kind.get(&function).map_or(&[][..], Vec::as_slice);
    let invariants = outline.invariants.iter().filter(|invariant| {
        concerns(vec![invariant]) && obstacles::in_condition(Target::Cbmc, spec, invariant).is_none()
    });

    let mut sites = Vec::new();
    let (claims, shared_olds) = claim_views(&printer, claims_on(None));
    let [rule_arguments, conformance_arguments] = arguments(request.rounds);
    let command = |arguments: &[String]| outline.sources.command_line("cbmc", FILE, arguments);
    let named_globals = || spec.globals.iter().filter(|(_, global)| has_c_name(global));

    let leaves = state.parts.iter().flat_map(|part| super::state::leaves(&spec.layout, part.place.ty()));
    let view = View {
        sources: &outline.sources,
        rule_command: command(&rule_arguments),
        conformance_command: command(&conformance_arguments),
        omissions: outline.omissions(Target::Cbmc, &refused),
        static_locals: named_globals()
            .filter_map(|(id, _)| Some((names.global(id), names.static_local(id)?)))
            .collect(),
        sizes: (state.parts.iter().map(|part| part.global))
            .map(|global| (global.as_u32(), (names.global(global), spec.layout.size_of(&spec.globals[global].ty))))
            .collect(),
        parts: parts::views(&printer, &touched),
        dimensions: leaves.map(|leaf| leaf.dimensions()).max().unwrap_or(0),
        outside: steps::outside_functions(run.iter().map(|&function| &spec.functions[function])),
        uses_pthreads: request.functions.iter().any(|function| outline.threads.contains(function))
            || run_steps().any(|step| matches!(step.operation, Some(Operation::Spawn { .. } | Operation::Join { .. })))
            || run_steps().flat_map(obstacles::places).any(|it| it.ty().is_sync()),
        rounds: request.rounds,
        max_depth: MAX_DEPTH,
        max_operations: max_operations(outline, request),
        spec_functions: run.iter().map(|&id| Translator::new(printer, id, &mut sites).translate()).collect(),
        checks: request.functions.iter().map(|&id| check(printer, id, claims_on(Some(id)))).collect(),
        start: request.start,
        has_initialiser: spec.with_role(Role::Initialiser).next().is_some(),
        has_lone_calls: outline.has_lone_calls(),
        invariants: invariants.map(|invariant| printer.text(invariant)).collect(),
        claims,
        olds: shared_olds,
        locals: names.used.take(),
    };
    let text = templates::render("down/cbmc.c.j2", &view, outline.templates)?;
    Ok(Harness { file: Generated { name: FILE.into(), text }, rule_arguments, conformance_arguments, sites })
}

/// For rules, and for conformance. A run stops at its first run-time error, so a rule check need not look for them.
fn arguments(rounds: u32) -> [Vec<String>; 2] {
    let common = format!(
        "--unwind {} --drop-unused-functions --no-standard-checks --unwinding-assertions --no-self-loops-to-assumptions",
        rounds.max(MAX_DEPTH) + 2
    );
    let errors = "--signed-overflow-check --div-by-zero-check --bounds-check";
    [format!("--function bimap_rules {common}"), format!("--function bimap_conformance {common} {errors}")]
        .map(|line| line.split(' ').map(String::from).collect())
}

fn max_operations(outline: &Outline, request: &Request) -> u64 {
    let of_call = |&function: &FunctionId| {
        let run = outline.run_by(function);
        let calls = run.iter().flat_map(|it| it.steps.values()).any(|step| step.callee().is_some());
        if calls { MAX_OPERATIONS } else { run.iter().map(|it| order::most_operations(it, request.rounds)).sum() }
    };
    request.functions.iter().map(of_call).max().unwrap_or(1).min(MAX_OPERATIONS)
}

fn check(printer: Printer, id: FunctionId, claims: &[&Claim]) -> Check {
    let (names, outline) = (printer.names, printer.names.outline);
    let (spec, function) = (outline.spec, &outline.spec.functions[id]);
    let printer = Printer { function: Some(function), ..printer };
    let declared = |local| {
        let local = &function.locals[local];
        declaration(&spec.layout, &local.ty, &names.local(local), scalar_type)
    };
    let parameters = function.parameters().map(|id| {
        let local = &function.locals[id];
        Parameter {
            name: names.local(local),
            label: literal(&local.name),
            declaration: declared(id),
            any: any_value(&local.ty).to_string(),
            symbol: names.parameter(function, local).filter(|_| local.ty == Type::int(32, false)),
        }
    });
    let assumed = |condition: &Option<Expr>| condition.as_ref().map(|it| printer.text(&claims::total(it)));
    let (role, concurrent) = match function.role {
        Role::Api => ("api", !spec.serial || !outline.threads.is_empty()),
        Role::Destructor => ("destructor", !outline.threads.is_empty()),
        Role::Initialiser => ("initialiser", false),
        Role::Main => ("main", false),
        Role::Internal => ("thread", true),
    };
    let (claims, olds) = claim_views(&printer, claims);
    Check {
        number: id.as_u32(),
        name: steps::spec_name(names, id),
        c_name: outline.name_of(id),
        source: comment(&function.source.to_string()),
        role,
        concurrent,
        parameters: parameters.collect(),
        requires: assumed(&function.requires),
        succeeds: assumed(&function.succeeds),
        result: function.result().map(|result| Returned {
            name: names.local(&function.locals[result]),
            declaration: declared(result),
            is_pointer: function.locals[result].ty.is_pointer(),
        }),
        claims,
        olds,
        touches: outline.state.footprints[id].touched.clone(),
        writes: outline.state.footprints[id].written.clone(),
    }
}

fn claim_views(printer: &Printer, claims: &[&Claim]) -> (Vec<ClaimView>, Vec<Old>) {
    let (names, outline) = (printer.names, printer.names.outline);
    let views = claims.iter().map(|claim| ClaimView {
        number: claim.number,
        id: literal(claim.id(outline.spec)),
        wording: outline.wording(claim),
        is_change: claim.kind == Kind::Change,
        memory: claim.memory,
        once: claim.once.as_ref().map(|once| printer.code(once).operand()),
        given: (!claim.given.is_true()).then(|| printer.code(&claim.given).operand()),
        holds: printer.code(&claim.holds).operand(),
    });
    (views.collect(), printer.olds.take().into_iter().map(|part| Old { name: names.old(part), part }).collect())
}
