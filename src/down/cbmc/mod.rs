//! The harness for CBMC, which has two kinds of check.
//!
//! A *rule* check calls one function alone, from any state that the invariants and the state rules allow. It
//! cuts the loops that it can, where conformance unwinds them.
//! A *conformance* check first runs the spec's own steps, written out as C, and logs their operations. Then it
//! puts the state back and runs the real function, whose stubs hold it to that log. Both runs see the same
//! interference from other threads.
//!
//! Each assertion's description is `KIND: NUMBER words`, which is how the engine knows it.

mod blocks;
mod cuts;
mod expr;
mod names;
mod operations;
mod parts;
mod steps;
pub mod stubs;
mod types;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use serde::Serialize;

pub use self::{blocks::Bounds, steps::outside_functions};
use self::{
    blocks::{Memory, MemoryView},
    cuts::CutView,
    expr::{Printer, Snapshot, any_value, declaration, scalar_type},
    names::Names,
    parts::PartView,
    steps::{SpecFunction, Translator},
    types::StructView,
};
use super::{
    Outline, Target,
    claims::{self, Claim, Kind},
    client, copy, needs, obstacles, order,
    outline::Omission,
    sources::Sources,
    state::has_c_name,
    text::{comment, literal},
};
use crate::{
    spec::{Expr, FENCE, FunctionId, GlobalId, Operation, Place, Role, Source, Type},
    templates::{self, Generated, NotGenerated},
};

pub const FILE: &str = "cbmc.c";
/// Among the arguments for the rules, it makes their checks cut the loops that have invariants.
pub const CUTS: &str = "-DBIMAP_CUTS";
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
    /// To check calls only from states that runs reach.
    pub earlier: Option<&'a Earlier>,
}

/// What comes before the call, with no other thread running: one initialiser, and a few other calls.
#[derive(Clone, Default)]
pub struct Earlier {
    pub functions: Vec<FunctionId>,
    pub calls: usize,
}

impl Request<'_> {
    fn called(&self) -> impl Iterator<Item = &FunctionId> {
        self.functions.iter().chain(self.earlier.iter().flat_map(|earlier| &earlier.functions))
    }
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
    /// If it has a heap.
    pub bounds: Option<Bounds>,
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
    /// See [`Sources::copies`].
    source_copies: BTreeMap<String, String>,
    cuts: Vec<CutView>,
    rule_command: String,
    conformance_command: String,
    omissions: Vec<Omission>,
    /// The loops that the checks of rules cannot cut.
    unwound: Vec<Omission>,
    /// The names of locals, which must not be macros.
    locals: BTreeSet<String>,
    /// CBMC's name for each static local.
    static_locals: BTreeMap<String, String>,
    /// Each global's name in C and its size in bytes, by its number.
    sizes: BTreeMap<u32, (String, u64)>,
    structs: Vec<StructView>,
    /// The declaration of each variable that only the spec has, and that is not compared.
    clients: Vec<String>,
    memory: Option<MemoryView>,
    families: BTreeSet<String>,
    has_atomics: bool,
    /// See [`Request::earlier`].
    earlier: Option<Vec<Check>>,
    earlier_calls: usize,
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
    /// The invariants, and the state and change rules.
    claims: Vec<ClaimView>,
    olds: Vec<Old>,
    copies: Vec<Snapshot>,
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
    /// What the C function is passed.
    passed: Vec<String>,
    /// The spec has to run first, even for the rules.
    runs_spec: bool,
    requires: Option<String>,
    succeeds: Option<String>,
    result: Option<Returned>,
    claims: Vec<ClaimView>,
    olds: Vec<Old>,
    copies: Vec<Snapshot>,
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
    let footprints = || request.called().map(|&function| &state.footprints[function]);
    let touched: BTreeSet<_> = footprints().flat_map(|footprint| &footprint.touched).copied().collect();
    let run: BTreeSet<_> = footprints().flat_map(|footprint| &footprint.functions).copied().collect();
    let run_steps = || run.iter().flat_map(|&function| spec.functions[function].steps.values());

    let needs: Vec<_> = request.called().map(|&function| outline.needs(function)).collect();
    let uses_memory = needs.iter().any(|needs| needs.memory);

    // What none of these functions touches, they keep: the frame condition sees to that.
    let reads_memory = |expr: &Expr| needs::reads_memory(spec, expr);
    let concerns = |exprs: Vec<&Expr>| {
        let may_be_written = exprs.iter().any(|expr| reads_memory(expr)) && (uses_memory || !touched.is_empty());
        let is_ghost = |it: &Place| it.global().is_some_and(|it| spec.globals[it].of_clients);
        let is_noted = needs.iter().any(|it| it.notes) && exprs.iter().flat_map(|it| it.reads()).any(is_ghost);
        request.start || may_be_written || is_noted || !state.read_by(exprs).is_disjoint(&touched)
    };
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
    let checked_claims = request.functions.iter().map(|&id| Some(id)).chain([None]).flat_map(claims_on);
    // A spec that runs beside the C is followed only so far, which the bounds of the memory say.
    let keeps_notes = !by_kind.is_empty() && needs.iter().any(|needs| needs.notes);
    let has_memory = uses_memory || keeps_notes || checked_claims.into_iter().any(|claim| outline.needs_memory(claim));
    let calls = request.earlier.map(|earlier| earlier.calls + 1);
    let memory = outline.heap.as_ref().filter(|_| has_memory).map(|heap| Memory::new(spec, heap, &run, calls));
    let printer =
        Printer { names: &names, function: None, olds: &olds, memory: memory.as_ref(), in_old: false, in_loop: false };
    let cuts =
        cuts::cuts(printer, if request.earlier.is_none() && !by_kind.is_empty() { request.functions } else { &[] });

    let (mut sites, has_atomics) = (Vec::new(), needs.iter().any(|needs| needs.atomics));
    let (claims, shared_olds, copies) = claim_views(&printer, claims_on(None));
    let spec_functions = run.iter().map(|&id| Translator::new(printer, id, &mut sites).translate()).collect();
    let is_waiting = request.rounds == 1 && run_steps().all(|step| step.callee().is_none());
    let depth = if is_waiting { request.rounds } else { request.rounds.max(MAX_DEPTH) };
    let [mut rule_arguments, conformance_arguments] =
        arguments([depth.max(cuts.rounds), depth], has_atomics, memory.as_ref());
    rule_arguments.extend((!cuts.views.is_empty()).then(|| CUTS.into()));
    let command = |arguments: &[String]| outline.sources.command_line("cbmc", FILE, arguments);
    let named_globals = || spec.globals.iter().filter(|(_, global)| has_c_name(global));

    let mut parts = parts::views(&printer, &touched);
    parts.extend(memory.iter().flat_map(|memory| memory.parts(&printer)));
    let clients = spec
        .globals
        .iter()
        .filter(|(_, global)| (global.of_clients && !client::is_object(global)) || *global.name == *FENCE);
    let view = View {
        sources: &outline.sources,
        source_copies: outline.sources.copies(&cuts.insertions),
        cuts: cuts.views,
        rule_command: command(&rule_arguments),
        conformance_command: command(&conformance_arguments),
        omissions: outline.omissions(Target::Cbmc, &refused),
        unwound: cuts.omissions,
        static_locals: named_globals()
            .filter_map(|(id, _)| Some((names.variable(id), names.static_local(id)?)))
            .collect(),
        sizes: (state.parts.iter().map(|part| part.global))
            .map(|global| (global.as_u32(), (names.variable(global), spec.layout.size_of(&spec.globals[global].ty))))
            .collect(),
        clients: clients.map(|(id, it)| declaration(&spec.layout, &it.ty, &names.global(id), scalar_type)).collect(),
        families: stubs::families(spec),
        has_atomics,
        earlier: request.earlier.map(|it| it.functions.iter().map(|&id| check(printer, id, &[])).collect()),
        earlier_calls: request.earlier.map_or(0, |earlier| earlier.calls),
        dimensions: parts.iter().flat_map(|part| &part.leaves).map(|leaf| leaf.lengths.len()).max().unwrap_or(0),
        parts,
        outside: outside_functions(run.iter().map(|&function| &spec.functions[function])),
        uses_pthreads: request.functions.iter().any(|function| outline.threads.contains(function))
            || run_steps().any(|step| matches!(step.operation, Some(Operation::Spawn { .. } | Operation::Join { .. })))
            || run_steps().flat_map(obstacles::places).any(|it| it.ty().is_sync()),
        rounds: request.rounds,
        max_depth: MAX_DEPTH,
        max_operations: max_operations(outline, request),
        spec_functions,
        checks: request.functions.iter().map(|&id| check(printer, id, claims_on(Some(id)))).collect(),
        start: request.start,
        has_initialiser: spec.with_role(Role::Initialiser).next().is_some(),
        has_lone_calls: outline.has_lone_calls(),
        claims,
        olds: shared_olds,
        copies,
        memory: memory.as_ref().map(|memory| memory.view(&printer)),
        structs: names.types.definitions(),
        locals: names.used.take(),
    };
    let bounds = memory.as_ref().map(Memory::bounds);
    let text = copy::renumber(&templates::render("down/cbmc.c.j2", &view, outline.templates)?, FILE);
    Ok(Harness { file: Generated { name: FILE.into(), text }, rule_arguments, conformance_arguments, bounds, sites })
}

/// For rules, and for conformance. A run stops at its first run-time error, so a rule check need not look for them.
/// CBMC calls it an overflow when an atomic wraps.
fn arguments(depths: [u32; 2], has_atomics: bool, memory: Option<&Memory>) -> [Vec<String>; 2] {
    let is_plain_heap = memory.is_some_and(|memory| !memory.has_small_operands.get());
    // On a heap, the solver's preprocessor can take a hundred times as long as the solver. It pays only if
    // variables multiply or divide.
    let solving = if is_plain_heap { " --no-sat-preprocessor" } else { "" };
    let [of_rules, of_conformance] = depths.map(|depth| format!(
        "--unwind {} --drop-unused-functions --no-standard-checks --unwinding-assertions --no-self-loops-to-assumptions{solving}",
        depth + 2
    ));
    let overflow = if has_atomics { "" } else { "--signed-overflow-check " };
    // These only keep a check from counting as a proof, which one on a heap never does.
    let unsure = if memory.is_some() { "" } else { " --pointer-check --undefined-shift-check" };
    let errors = format!("{overflow}--div-by-zero-check --bounds-check{unsure}");
    [format!("--function bimap_rules {of_rules}"), format!("--function bimap_conformance {of_conformance} {errors}")]
        .map(|line| line.split(' ').map(String::from).collect())
}

fn max_operations(outline: &Outline, request: &Request) -> u64 {
    let of_call = |&function: &FunctionId| {
        let run = outline.run_by(function);
        let calls = run.iter().flat_map(|it| it.steps.values()).any(|step| step.callee().is_some());
        if calls { MAX_OPERATIONS } else { run.iter().map(|it| order::most_operations(it, request.rounds)).sum() }
    };
    request.called().map(of_call).max().unwrap_or(1).min(MAX_OPERATIONS)
}

fn check(printer: Printer, id: FunctionId, claims: &[&Claim]) -> Check {
    let (names, outline) = (printer.names, printer.names.outline);
    let (spec, function) = (outline.spec, &outline.spec.functions[id]);
    let printer = Printer { function: Some(function), ..printer };
    let declared = |local| {
        let local = &function.locals[local];
        declaration(&spec.layout, &local.ty, &names.local(function, local), scalar_type)
    };
    let parameters = function.parameters().map(|parameter| {
        let local = &function.locals[parameter];
        let pointer = printer.memory.filter(|_| local.ty.is_pointer());
        let pointer = pointer.map(|memory| memory.any_argument(&printer, id, &function.local_place(parameter)));
        Parameter {
            name: names.local(function, local),
            label: literal(&local.name),
            declaration: declared(parameter),
            any: pointer.unwrap_or(any_value(&local.ty).to_string()),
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
    let (claims, olds, copies) = claim_views(&printer, claims);
    Check {
        number: id.as_u32(),
        name: steps::spec_name(names, id),
        c_name: outline.name_of(id),
        source: comment(&function.source.to_string()),
        role,
        concurrent,
        parameters: parameters.collect(),
        passed: client::passed(function).into_iter().map(|it| names.local(function, &function.locals[it])).collect(),
        runs_spec: outline.needs(id).runs_spec(),
        requires: assumed(&function.requires),
        succeeds: assumed(&function.succeeds),
        result: function.result().map(|result| Returned {
            name: names.local(function, &function.locals[result]),
            declaration: declared(result),
            is_pointer: function.locals[result].ty.is_pointer(),
        }),
        claims,
        olds,
        copies,
        touches: outline.state.footprints[id].touched.clone(),
        writes: outline.state.footprints[id].written.clone(),
    }
}

fn claim_views(printer: &Printer, claims: &[&Claim]) -> (Vec<ClaimView>, Vec<Old>, Vec<Snapshot>) {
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
    let views = views.collect();
    let olds = printer.take_olds();
    (views, olds.parts.into_iter().map(|part| Old { name: names.old(part), part }).collect(), olds.copies)
}
