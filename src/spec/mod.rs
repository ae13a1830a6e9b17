//! The middle layer: the one form that everything after extraction reads.
//!
//! A function is a graph of [`Step`]s. A thread at a step performs the step's [`Operation`], takes the
//! first [`Case`] whose guard holds, and goes on through `inner` steps with no other thread running.
//! Nothing here knows of clang, Markdown, a solver or a template.

pub mod arithmetic;
mod expr;
pub mod fold;
mod hint;
pub mod interpret;
mod lengths;
mod linked;
pub mod plant;
mod property;
pub mod protocol;
mod quantified;
mod run;
mod step;
pub mod temporal;
pub mod text;
mod types;
pub mod validate;
mod watch;
pub mod yaml;

use std::{collections::BTreeSet, sync::Arc};

use cranelift_entity::{PrimaryMap, entity_impl};
use indexmap::IndexMap;

pub use expr::{BinaryOp, Expr, ExprKind, Place, Projection, Root, UnaryOp};
pub use hint::{Hint, HintKind};
pub use lengths::Buffer;
pub use linked::{Linked, Walk};
pub use property::{Assumption, BuiltIn, Delivery, Handover, Question, Requirement, Rule, RuleId, Scope};
pub use quantified::{Quantified, Quantifier};
pub use run::{Actor, Call, Move, Repeat, Run};
pub use step::{
    Access, Case, Choice, Effect, EffectKind, Exit, Lifetime, Operation, Ordering, Rewriter, Step, Unmodelled, Update,
};
pub use types::{Cell, Field, IntType, Layout, Struct, Type};
pub use watch::{Happening, Tally, Watch};

pub use crate::source::Source;

pub type Name = Arc<str>;

/// How the names of the structs and globals that the C reader makes up start.
pub const MADE_UP: &str = "__bimap_";
/// The name of the outputs in which a call keeps values for rules alone. No client gets them.
pub const NOTED: &str = "__noted";
/// An atomic store to this global is a fence of that order.
pub const FENCE: &str = "__bimap_fence";

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(u32);
entity_impl!(LocalId, "local");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StepId(u32);
entity_impl!(StepId, "step");

impl FunctionId {
    /// Stands in where an expression belongs to no function, and so reads no local.
    pub const NONE: Self = Self(u32::MAX - 1);
}

impl StepId {
    /// Where a call starts. No case leads back to it.
    pub const ENTRY: Self = Self(0);
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub origin: Origin,
    pub layout: Layout,
    /// The enumerators and macros that expressions name.
    pub constants: IndexMap<Name, i128>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub functions: PrimaryMap<FunctionId, Function>,
    /// Calls are never concurrent.
    pub serial: bool,
    /// A block that is never freed is no fault.
    pub allows_leaks: bool,
    /// For the reader and the report. What they mean is in the functions and in `serial`.
    pub assumptions: Vec<Assumption>,
    pub watches: Vec<Watch>,
    pub hints: Vec<Hint>,
    /// It alone calls one function. The steps leave that call's arguments open, so they allow more runs than it does.
    pub plant: Option<plant::Written>,
    pub requirements: Vec<Requirement>,
}

/// The C that a spec describes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// As the user named them.
    pub files: Vec<String>,
    pub include_dirs: Vec<String>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Other options for clang: each `--cflag`, and `--target`.
    pub flags: Vec<String>,
    /// The path of a `compile_commands.json` that has each file's own options.
    pub compile_commands: Option<String>,
    /// Function names and headers, if the user says what the API is.
    pub api: Vec<String>,
    /// The names and paths of the profiles that are added to the default ones.
    pub profiles: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    /// The C name, or `function::name` for a static local. See [`c_name`].
    pub name: Name,
    pub ty: Type,
    pub source: Source,
    /// Constants and addresses. Other cells start as 0, but a mutex or condition variable starts unset.
    pub initial: Vec<(Place, Expr)>,
    /// The mutexes held at every concurrent access. Engines work this out for themselves; the code
    /// side holds the C to it.
    pub guarded_by: Vec<Place>,
    /// It is not in the C: the clients keep it, as they do the object that they share.
    pub of_clients: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// See [`c_name`].
    pub name: Name,
    pub source: Source,
    pub role: Role,
    /// Makes an `Api` function an interrupt handler, which no client calls. It may start whenever its `requires`
    /// holds and nothing of its priority or more is in progress, and then nothing lower moves until it returns.
    pub priority: Priority,
    /// Parameters come first, in order. All others start unset.
    pub locals: PrimaryMap<LocalId, Local>,
    /// Clients call it only when this holds of the state and the arguments. On mathematical integers.
    pub requires: Option<Expr>,
    /// Clients start only if this holds of an initialiser's result. On mathematical integers.
    pub succeeds: Option<Expr>,
    pub buffers: Vec<Buffer>,
    pub steps: PrimaryMap<StepId, Step>,
}

/// `None`, which is the lowest, for all but interrupt handlers.
pub type Priority = Option<u16>;

/// Above any handler's priority: that of a thread which rests in an atomic section.
pub const MASKED: Priority = Some(u16::MAX);

/// Whether accesses by two threads, each with its priority and whether it is atomic, race unless they are ordered.
/// A handler's needs no atomicity against what cannot interrupt it.
pub fn may_race(a: (Priority, bool), b: (Priority, bool)) -> bool {
    let (lower, higher) = (a.min(b), a.max(b));
    if higher.0.is_none() { !(lower.1 && higher.1) } else { lower.0 < higher.0 && !lower.1 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Any client calls it at any time.
    Api,
    /// Each run starts with one call of any one initialiser.
    Initialiser,
    /// A run may end with one call of any one destructor, after every other call has returned.
    Destructor,
    /// A whole program is one call of it, and ends when it returns.
    Main,
    /// Only other functions call it, or start it as a thread.
    Internal,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Local {
    /// Unique in its function, and no global's or constant's name. See [`c_name`].
    pub name: Name,
    pub ty: Type,
    pub kind: LocalKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalKind {
    /// Never assigned, so that rules read it as passed.
    Parameter,
    /// A parameter of the C, at this position, that the client works out in the function's first steps. They
    /// assign it once, and rules read it as they do a parameter.
    Argument(u8),
    /// What the client finds once the call has returned, such as `*out`. Rules read it as they do the result.
    Output,
    /// What the function returns, named `result`. There is at most one.
    Result,
    /// Declared in the C, in this function or in one that was inlined.
    Variable,
    /// Made by extraction or by a monitor, and never shown in a trace.
    Temporary,
}

impl LocalKind {
    /// Whether it is part of the call as its client sees it, which is all that a rule may read.
    pub fn is_visible(self) -> bool {
        !matches!(self, Self::Variable | Self::Temporary)
    }

    pub fn is_passed(self) -> bool {
        matches!(self, Self::Parameter | Self::Argument(_))
    }
}

/// The C identifier in a spec's name. A `$` and a number tell apart names that would clash (`i$2`),
/// and a static local follows its function's name (`next_id::counter`).
pub fn c_name(name: &str) -> &str {
    let name = name.rsplit("::").next().unwrap_or(name);
    name.rsplit_once('$')
        .filter(|(stem, number)| !stem.is_empty() && number.parse::<u32>().is_ok())
        .map_or(name, |(stem, _)| stem)
}

impl Spec {
    pub fn global_place(&self, global: GlobalId) -> Place {
        Place::new(Root::Global(global), self.globals[global].ty.clone())
    }

    pub fn function_named(&self, name: &str) -> Option<FunctionId> {
        self.functions.iter().find(|(_, function)| &*function.name == name).map(|(id, _)| id)
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = FunctionId> {
        self.functions.iter().filter(move |(_, function)| function.role == role).map(|(id, _)| id)
    }

    /// `main`, if this is a whole program.
    pub fn main(&self) -> Option<FunctionId> {
        self.with_role(Role::Main).next()
    }

    /// Whether no two calls are ever in progress at once, handlers aside.
    pub fn has_one_client(&self) -> bool {
        self.serial || self.main().is_some()
    }

    /// Whether it allocates a struct that has a pointer to its own kind, or to a part of that.
    pub fn has_lists(&self) -> bool {
        let is_node = |ty: &Type| {
            let parts =
                self.layout.fields(ty).iter().map(|it| &it.ty).chain([ty]).filter(|it| matches!(it, Type::Struct(_)));
            parts.into_iter().any(|part| self.layout.fields(part).iter().any(|it| it.ty == part.clone().pointer_to()))
        };
        self.steps()
            .any(|step| matches!(&step.operation, Some(Operation::Allocate { element, .. }) if is_node(element)))
    }

    /// Whether the code makes a list, or a rule follows one.
    pub fn involves_lists(&self) -> bool {
        self.has_lists() || self.rules().any(|(_, rule)| rule.follows_links())
    }

    pub fn starts_threads(&self) -> bool {
        self.steps().any(|step| matches!(step.operation, Some(Operation::Spawn { .. })))
    }

    /// The interrupt handlers.
    pub fn handlers(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.functions.iter().filter(|(_, function)| function.priority.is_some())
    }

    pub fn has_handlers(&self) -> bool {
        self.handlers().next().is_some()
    }

    /// How many handlers can be in progress at once.
    pub fn interrupt_depth(&self) -> usize {
        self.handlers().map(|(_, handler)| handler.priority).collect::<BTreeSet<_>>().len()
    }

    /// Whether a call of the function counts as holding a lock, for the rules about states.
    pub fn is_exclusive(&self, function: &Function) -> bool {
        function.priority.is_some() || (self.serial && function.role == Role::Api)
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.functions.values().flat_map(|function| function.steps.values())
    }

    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.requirements[id.requirement].rules[id.sentence]
    }

    pub fn rules(&self) -> impl Iterator<Item = (RuleId, &Rule)> {
        self.requirements.iter().enumerate().flat_map(|(requirement, item)| {
            item.rules.iter().enumerate().map(move |(sentence, rule)| (RuleId { requirement, sentence }, rule))
        })
    }

    /// The mutexes that a client may hold between calls, because some API function releases them and
    /// never takes them: the global that each is part of, or `None` if a pointer leads to it.
    pub fn handed_back_locks(&self) -> BTreeSet<Option<GlobalId>> {
        let entries = self.functions.values().filter(|function| function.role != Role::Internal);
        let handed_back = entries.flat_map(|function| {
            let taken: BTreeSet<_> = function
                .steps
                .values()
                .filter_map(|step| step.operation.as_ref()?.mutex())
                .map(Place::global)
                .collect();
            let effects = function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.effects);
            effects
                .filter_map(|effect| effect.kind.released())
                .map(Place::global)
                .filter(move |it| taken.iter().all(|other| it.is_some() && other.is_some() && it != other))
        });
        handed_back.collect()
    }

    /// Whether a client may hold a mutex of this global, or else one on the heap, between calls.
    pub fn may_stay_held(&self, global: Option<GlobalId>) -> bool {
        self.handed_back_locks().into_iter().any(|lock| lock.is_none() || lock == global)
    }

    pub fn has_waits(&self) -> bool {
        let mut effects = self.steps().flat_map(|step| &step.cases).flat_map(|case| &case.effects);
        effects.any(|effect| matches!(effect.kind, EffectKind::Sleep { .. }))
    }

    /// The locals whose pointers are the client's once this call has returned, so that their blocks never leak.
    /// The object that the clients share is not among them, since a destructor must free it.
    pub fn handed_over<'s>(&self, function: &'s Function) -> impl Iterator<Item = LocalId> + 's {
        let makes_handle =
            function.role == Role::Initialiser && self.globals.values().any(|it| it.of_clients && it.ty.is_pointer());
        let is_kept = move |local: &Local| {
            function.role == Role::Main
                || (!makes_handle
                    && matches!(local.kind, LocalKind::Result | LocalKind::Output)
                    && c_name(&local.name) != NOTED)
        };
        function.locals.iter().filter(move |(_, local)| is_kept(local)).map(|(id, _)| id)
    }

    /// The ID of the property that the question is part of.
    pub fn id_of(&self, question: Question) -> &str {
        match question {
            Question::Rule(rule) => &self.requirements[rule.requirement].id,
            Question::BuiltIn(property) => property.id(),
        }
    }

    /// Whether any value comes from a client or from a function with no body.
    pub fn takes_input(&self) -> bool {
        let is_input = |step: &Step| {
            matches!(step.operation, Some(Operation::Choose { choice: Choice::Outside(_) | Choice::Argument(_), .. }))
        };
        self.main().is_none() || self.steps().any(is_input)
    }

    /// Whether one run is enough to prove it, while none violates it.
    pub fn asks_for_a_run(&self, question: Question) -> bool {
        matches!(question, Question::Rule(id) if matches!(self.rule(id), Rule::Possible(_) | Rule::Analog { is_wish: true, .. }))
    }

    pub fn has_awaits(&self) -> bool {
        self.steps().any(|step| matches!(step.operation, Some(Operation::Await(_))))
    }

    /// The first atomic access of the C whose order is weaker than sequential consistency.
    pub fn weak_atomic(&self) -> Option<&Step> {
        let is_in_c = |place: &Place| {
            place.is_shared()
                && place
                    .global()
                    .map(|it| &self.globals[it])
                    .is_none_or(|it| !it.of_clients && !it.name.starts_with(MADE_UP))
        };
        self.steps().filter(|step| step.atomic.is_some_and(|order| order != Ordering::SeqCst)).find(|step| {
            let stored = step.cases.iter().flat_map(|case| &case.updates).map(|update| &update.place);
            step.expressions().flat_map(Expr::reads).chain(stored).any(is_in_c)
        })
    }

    /// Whether it is about what happens over time, which no one state or call shows.
    pub fn is_over_time(&self, question: Question) -> bool {
        matches!(question, Question::Rule(id) if self.rule(id).is_over_time())
    }

    /// What the exported models are made for: [`Self::questions`], and the formulas.
    pub fn exported_questions(&self) -> Vec<Question> {
        let formulas = self.rules().filter(|(_, it)| matches!(it, Rule::Temporal(_))).map(|(id, _)| Question::Rule(id));
        let is_said = |it: &Question| !matches!(it, Question::Rule(id) if self.rule(*id).follows_links());
        self.questions().into_iter().chain(formulas).filter(is_said).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Every question that the report answers, but for those over time.
    pub fn questions(&self) -> Vec<Question> {
        let asked = self.rules().filter(|(_, it)| !it.is_over_time()).filter_map(|(id, rule)| rule.question(id));
        asked.chain(BuiltIn::ALL.map(Question::BuiltIn)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn cases_of(&self, function: FunctionId) -> impl Iterator<Item = (CaseId, &Case)> {
        self.functions[function].steps.iter().flat_map(move |(step, code)| {
            code.cases.iter().enumerate().map(move |(index, case)| (CaseId { function, step, case: index }, case))
        })
    }

    pub fn case(&self, id: CaseId) -> &Case {
        &self.functions[id.function].steps[id.step].cases[id.case]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CaseId {
    pub function: FunctionId,
    pub step: StepId,
    pub case: usize,
}

impl Function {
    pub fn local_place(&self, local: LocalId) -> Place {
        Place::new(Root::Local(local), self.locals[local].ty.clone())
    }

    /// Who makes the call that this client would, were it not a handler.
    pub fn caller(&self, client: Actor) -> Actor {
        self.priority.map_or(client, Actor::Interrupt)
    }

    /// Whether the step goes on an atomic section. Once reduced, an atomic access that nothing contests does too.
    /// Where there are handlers, a section may be cut at a choice: the thread then rests there [`MASKED`].
    pub fn is_in_section(&self, step: StepId) -> bool {
        let Step { atomic, inner, operation, .. } = &self.steps[step];
        atomic.is_some() && (*inner || matches!(operation, Some(Operation::Choose { .. })))
    }

    pub fn parameters(&self) -> impl Iterator<Item = LocalId> {
        self.locals.iter().filter(|(_, local)| local.kind == LocalKind::Parameter).map(|(id, _)| id)
    }

    /// The scalar places of the parameters. A call gives one value for each.
    pub fn parameter_cells(&self, layout: &Layout) -> Vec<Place> {
        self.parameters().flat_map(|parameter| self.local_place(parameter).scalars(layout)).collect()
    }

    /// Whether the assumption on its calls speaks of more than the arguments.
    pub fn requires_state(&self) -> bool {
        self.requires.iter().flat_map(Expr::reads).any(Place::is_shared)
    }

    pub fn result(&self) -> Option<LocalId> {
        self.locals.iter().find(|(_, local)| local.kind == LocalKind::Result).map(|(id, _)| id)
    }
}
