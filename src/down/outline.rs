//! What both targets need to know of a spec. It is worked out once, however many files are then made.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::OnceLock,
};

use serde::Serialize;

use super::{
    Effort, Target,
    claims::{Claim, Kind},
    client,
    heap::Heap,
    loops::{ByCaller, Loops},
    needs::{self, Needs},
    obstacles, order, settled,
    sources::Sources,
    state::{State, stand_in, suffix},
    text::comment,
};
use crate::{
    c::loops::Written,
    error::Diagnostic,
    evidence::{Lessons, proof::Invariant},
    spec::{
        Case, EffectKind, Exit, Expr, ExprKind, Function, FunctionId, GlobalId, Lifetime, Operation, Place, Role, Root,
        Source, Spec, Step, UnaryOp, c_name, fold,
    },
    templates::NotGenerated,
};

pub struct Outline<'a> {
    pub spec: &'a Spec,
    pub claims: Vec<Claim>,
    lessons: Option<&'a Lessons>,
    /// Worked out on first use, since the C is read again for them.
    loops: OnceLock<Loops>,
    pub(super) sources: Sources,
    pub(super) state: State,
    /// Unless no pointer is ever followed.
    pub(super) heap: Option<Heap>,
    pub(super) templates: Option<&'a Path>,
    /// The functions that start as threads.
    pub(super) threads: BTreeSet<FunctionId>,
    /// Where clients or threads start.
    entries: Vec<FunctionId>,
    /// Why nothing can be said of the state between calls, if that is so.
    against_rules: Option<Diagnostic>,
    /// What a tool has found in the sources themselves.
    found_obstacles: BTreeMap<FunctionId, Diagnostic>,
}

/// A function or a rule that a file does not check.
#[derive(Serialize)]
pub(super) struct Omission {
    name: String,
    reason: String,
}

impl Omission {
    pub fn new(name: &str, reason: &str) -> Self {
        Self { name: comment(name), reason: comment(reason) }
    }
}

impl<'a> Outline<'a> {
    /// The files will be written in `folder`.
    pub fn new(
        spec: &'a Spec,
        lessons: &'a Lessons,
        folder: &Path,
        templates: Option<&'a Path>,
    ) -> Result<Self, NotGenerated> {
        let spawns = spec.steps().filter_map(|step| match step.operation {
            Some(Operation::Spawn { function, .. }) => Some((function, &step.source)),
            _ => None,
        });
        let spawns: Vec<_> = spawns.collect();
        let threads: BTreeSet<_> = spawns.iter().map(|(function, _)| *function).collect();
        let entries = spec.functions.iter().filter(|(id, it)| it.role != Role::Internal || threads.contains(id));
        let unmodelled = spec.functions.values().find_map(unmodelled);
        let against_rules = [
            spec.main()
                .map(|main| Diagnostic::at(&spec.functions[main].source, "a whole program is not run call by call")),
            spawns
                .first()
                .map(|(_, source)| Diagnostic::at(source, "this thread may change the state during any call")),
            spec.handlers()
                .next()
                .map(|(_, it)| Diagnostic::at(&it.source, "this handler may change the state during any call")),
            unmodelled.map(|case| Diagnostic::at(&case.source, "this C is not modelled, so it may change any state")),
        ];
        let lessons = super::takes_invariants(spec).then_some(lessons);
        let mut claims = Claim::all_of(spec);
        let has_memory = spec.globals.values().any(|global| global.of_clients)
            || spec.functions.values().any(|function| client::assignments(function).next().is_some())
            || spec.functions.values().any(needs::has_outputs)
            || spec.steps().any(needs::allocates_or_frees)
            || spec.steps().flat_map(obstacles::places).any(|place| needs::is_in_memory(spec, place))
            || spec.functions.values().flat_map(|it| &it.requires).any(|expr| needs::reads_memory(spec, expr))
            || claims.iter().flat_map(Claim::expressions).any(|expr| needs::reads_memory(spec, expr));
        let heap = has_memory.then(|| Heap::new(spec));
        let state = State::new(spec, heap.as_ref().map(|heap| &heap.sharing.points_to));
        let shared = lessons.iter().flat_map(|it| &it.invariants).filter_map(Invariant::between_calls).cloned();
        let invariants = settled::invariants(spec, &state).into_iter().chain(shared);
        let is_followed = |invariant: &Expr| has_memory || !needs::reads_memory(spec, invariant);
        Claim::add_invariants(&mut claims, spec, invariants.filter(is_followed));
        Ok(Self {
            spec,
            claims,
            lessons,
            loops: OnceLock::new(),
            sources: Sources::new(spec, folder)?,
            state,
            heap,
            templates,
            entries: entries.map(|(id, _)| id).collect(),
            threads,
            found_obstacles: BTreeMap::new(),
            against_rules: against_rules.into_iter().flatten().next(),
        })
    }

    /// Why the tools would not read the sources as the spec's author did, if they would not.
    pub fn against_all(&self) -> Option<Diagnostic> {
        let file = self.spec.origin.files.first()?;
        Some(Diagnostic::at(&Source::new(file, 0), format!("the C {}", obstacles::in_origin(&self.spec.origin)?)))
    }

    pub fn leave_out(&mut self, functions: Vec<(FunctionId, Diagnostic)>) {
        self.found_obstacles.extend(functions);
    }

    pub fn checked_functions(&self, target: Target) -> Vec<FunctionId> {
        self.entries.iter().copied().filter(|&function| self.obstacle(target, function).is_none()).collect()
    }

    /// Each function that cannot be checked, with the line and the reason.
    pub fn left_out(&self, target: Target) -> Vec<(FunctionId, Diagnostic)> {
        self.entries.iter().filter_map(|&function| Some((function, self.obstacle(target, function)?))).collect()
    }

    fn obstacle(&self, target: Target, function: FunctionId) -> Option<Diagnostic> {
        let is_copy = || self.entries.iter().any(|&it| it < function && self.name_of(it) == self.name_of(function));
        let code = &self.spec.functions[function];
        let copy = (target == Target::Acsl && *code.name != *c_name(&code.name) && is_copy())
            .then(|| Diagnostic::at(&code.source, "is a second use of a function that has a contract"));
        let Some(found) = obstacles::find(target, self.spec, self.heap.as_ref(), &self.ids_run_by(function)).or(copy)
        else {
            return self.found_obstacles.get(&function).cloned();
        };
        Some(Diagnostic { cause: format!("`{}` {}", self.spec.functions[function].name, found.cause), ..found })
    }

    /// The function, and then the others that a call of it may run.
    pub fn run_by(&self, function: FunctionId) -> Vec<&'a Function> {
        self.ids_run_by(function).into_iter().map(|id| &self.spec.functions[id]).collect()
    }

    fn ids_run_by(&self, function: FunctionId) -> Vec<FunctionId> {
        let callees = self.state.footprints[function].functions.iter().filter(|&&other| other != function);
        [&function].into_iter().chain(callees).copied().collect()
    }

    pub(super) fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| {
            let checked =
                [Target::Acsl, Target::Cbmc].into_iter().filter(|&it| it == Target::Acsl || self.has_lone_calls());
            let run = checked.flat_map(|it| self.checked_functions(it)).flat_map(|it| self.ids_run_by(it)).collect();
            Loops::new(self.spec, self.lessons.unwrap_or(&Lessons::default()), &self.sources, &run)
        })
    }

    /// The loops that calls of these functions may run, and that can be annotated.
    pub(super) fn loops_of(&self, functions: &[FunctionId]) -> BTreeMap<&Written, ByCaller<'_>> {
        let mut loops = BTreeMap::<_, ByCaller>::new();
        for &caller in functions {
            for instance in self.ids_run_by(caller).into_iter().flat_map(|it| self.loops().of(it)) {
                loops.entry(&instance.written).or_default().entry(caller).or_default().push(instance);
            }
        }
        loops
    }

    /// The others, and why they cannot.
    pub(super) fn stray_loops(&self, function: FunctionId) -> impl Iterator<Item = &(Source, String)> {
        self.ids_run_by(function).into_iter().flat_map(|it| self.loops().strays_of(it))
    }

    pub fn needs(&self, function: FunctionId) -> Needs {
        Needs::of(self.spec, &self.run_by(function))
    }

    /// In the C, and not only as its client.
    pub fn allocates_or_frees(&self, function: FunctionId) -> bool {
        self.run_by(function).into_iter().any(|function| {
            let clients = client::opening(function);
            let on_heap = |step: &Step| match &step.operation {
                Some(Operation::Allocate { lifetime, .. }) => *lifetime == Lifetime::Heap,
                _ => step
                    .cases
                    .iter()
                    .flat_map(|it| &it.effects)
                    .any(|it| matches!(it.kind, EffectKind::Free(_, Lifetime::Heap))),
            };
            function.steps.iter().any(|(id, step)| !clients.contains(&id) && on_heap(step))
        })
    }

    /// Whether a check of the claim may rest on a heap of a fixed size.
    pub fn needs_memory(&self, claim: &Claim) -> bool {
        claim.expressions().any(|expr| needs::reads_memory(self.spec, expr))
    }

    /// The place as a message names it.
    pub(super) fn shown(&self, function: &Function, place: &Place) -> String {
        let path = place.path.iter().zip(place.projections()).take_while(|(_, (whole, _))| stand_in(whole).is_none());
        let path: Vec<_> = path.map(|(step, _)| step.clone()).collect();
        let value = |expr: &Expr| match fold::unwidened(expr).kind() {
            ExprKind::Read(inner) => self.shown(function, inner),
            ExprKind::Const(value, _) => value.to_string(),
            _ => "...".into(),
        };
        let rest = suffix(&path, value);
        match (&place.root, rest.strip_prefix('.')) {
            (Root::Global(global), _) => format!("{}{rest}", c_name(&self.spec.globals[*global].name)),
            (Root::Local(local), _) => format!("{}{rest}", c_name(&function.locals[*local].name)),
            (Root::Deref(pointer), Some(fields)) => format!("{}->{fields}", value(pointer)),
            (Root::Deref(pointer), None) => format!("(*{}){rest}", value(pointer)),
        }
    }

    /// How often to follow the loops that a call may run: 0 if it has none.
    pub fn rounds(&self, function: FunctionId, effort: Effort) -> u32 {
        let is_costly = self.needs(function).memory;
        let of_one = |function| match () {
            // A second wait shows that the test is repeated, and each one more costs much.
            _ if is_costly && order::only_waits(function) => 1,
            _ if order::waits(function) && order::has_nested_loops(function) => 1,
            _ => order::rounds(function, if is_costly { Effort::Usual } else { effort }),
        };
        self.run_by(function).into_iter().map(of_one).max().unwrap_or(0)
    }

    /// See [`order::weight`].
    pub fn weight(&self, function: FunctionId) -> u64 {
        let rounds = self.rounds(function, Effort::Usual);
        self.run_by(function).into_iter().map(|it| order::weight(it, rounds)).fold(0, u64::saturating_add)
    }

    /// The claims that the target can check, and for each of the others why it cannot.
    pub fn sort_claims<'c>(&self, target: Target, claims: &[&'c Claim]) -> (Vec<&'c Claim>, Vec<(&'c Claim, String)>) {
        let left_out = self.left_out(target);
        let obstacle = |claim: &Claim| {
            let needed = left_out.iter().find(|(id, _)| claim.is_about_all() || claim.kind == Kind::Call(*id));
            let own = claim.expressions().find_map(|expr| obstacles::in_condition(target, self.spec, expr));
            let own = own.or_else(|| self.in_calls(target, claim));
            let general = self.against_rules.as_ref().or(needed.map(|(_, obstacle)| obstacle));
            general.map(Diagnostic::to_string).or(own.map(|cause| format!("the rule {cause}")))
        };
        let (mut checked, mut refused) = (Vec::new(), Vec::new());
        for &claim in claims {
            match obstacle(claim) {
                None => checked.push(claim),
                Some(reason) => refused.push((claim, reason)),
            }
        }
        (checked, refused)
    }

    /// Why the claim cannot be put in terms of the calls that it is about, if it cannot.
    fn in_calls(&self, target: Target, claim: &Claim) -> Option<&'static str> {
        let spec = self.spec;
        let about = |function| claim.expressions().find_map(|it| obstacles::in_call(target, spec, function, it));
        let is_in_memory = target == Target::Acsl && self.needs_memory(claim);
        let others =
            || self.entries.iter().map(|&id| (id, &spec.functions[id])).filter(|(_, it)| it.role != Role::Destructor);
        let frees = |id| self.run_by(id).iter().flat_map(|it| it.steps.values()).any(needs::frees);
        let is_about = |id| claim.is_about_all() || claim.kind == Kind::Call(id);
        if is_in_memory && others().any(|(id, it)| is_about(id) && it.role != Role::Initialiser && frees(id)) {
            return Some("reads memory that may be freed, which WP does not follow");
        }
        match claim.kind {
            Kind::Call(id) => about(&spec.functions[id]),
            _ => others().filter(|_| is_in_memory).find_map(|(_, function)| about(function)),
        }
    }

    /// Whether a call can be looked at alone, from a state between calls.
    pub(super) fn has_lone_calls(&self) -> bool {
        self.against_rules.is_none()
    }

    /// What a file's opening comment lists as not checked.
    pub(super) fn omissions(&self, target: Target, refused: &[(&Claim, String)]) -> Vec<Omission> {
        let functions = self.left_out(target).into_iter();
        let functions = functions.map(|(id, reason)| Omission::new(&self.spec.functions[id].name, &reason.to_string()));
        let rules = refused.iter().filter(|(claim, _)| !claim.is_lemma);
        functions.chain(rules.map(|(claim, reason)| Omission::new(claim.id(self.spec), reason))).collect()
    }

    /// The requirement that a claim comes from, for a comment.
    pub(super) fn wording(&self, claim: &Claim) -> String {
        let Some(rule) = claim.rule else { return "an invariant".into() };
        let requirement = &self.spec.requirements[rule.requirement];
        let text =
            if claim.is_lemma { "its condition stays true (a help, which need not hold)" } else { &requirement.text };
        comment(&format!("{}: {text}", requirement.id))
    }

    /// The value of `CPATH` that generated files need, if they need one.
    pub fn include_path(&self) -> Option<&str> {
        Some(self.sources.include_path.as_str()).filter(|path| !path.is_empty())
    }

    /// The user's name for a file that a generated one includes as `path`.
    pub fn source_named(&self, path: &str) -> String {
        self.sources.users_name(path)
    }

    /// What generated files call a variable of file scope.
    pub fn global_name(&self, global: GlobalId) -> String {
        self.sources.name_of(&self.spec.globals[global].name, &self.spec.globals[global].source)
    }

    /// What generated files call the function.
    pub fn name_of(&self, function: FunctionId) -> String {
        let function = &self.spec.functions[function];
        self.sources.name_of(&function.name, &function.source)
    }
}

/// A case that only refuses some pointer does not count, since the tools follow the C through it. Nor does one
/// that refuses what a client would pass.
fn unmodelled(function: &Function) -> Option<&Case> {
    let mut clients = client::opening(function);
    client::assignments(function).for_each(|(step, _)| _ = clients.remove(&step));
    let probes = |part: &Expr| {
        matches!(part.kind(), ExprKind::Unary(UnaryOp::IsAddress | UnaryOp::IsCell | UnaryOp::IsValid, _))
    };
    let mut own = function.steps.iter().filter(|(id, _)| !clients.contains(id)).flat_map(|(_, step)| &step.cases);
    own.find(|case| matches!(case.exit, Exit::Unsupported(_)) && !case.guard.any(&probes))
}
