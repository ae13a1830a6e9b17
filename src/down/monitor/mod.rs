//! C that wraps the API and checks, as the program runs, what was not proved.
//!
//! It includes the sources with each wrapped function renamed, and has their calls of outside functions that a rule
//! watches go to hooks. It reads the state only while no call is in progress, and so takes none of the library's locks.

mod expr;
mod follower;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use itertools::Itertools;
use serde::Serialize;

use self::{
    expr::{Printer, Result, Snapshot},
    follower::Follower,
};
use super::{
    sources::Sources,
    text::{comment, literal},
};
use crate::{
    c::prototypes::Prototype,
    error::Diagnostic,
    spec::{
        BuiltIn, Expr, Function, FunctionId, Happening, Lifetime, LocalKind, Operation, Requirement, Role, Rule, Scope,
        Spec, Tally, c_name, fold,
        protocol::{self, Protocol},
    },
    templates::{self, Generated, NotGenerated},
};

const FILE: &str = "monitor.c";
/// With how many bytes a call of each asks for.
const ALLOCATORS: [(&str, &str); 5] = [
    ("malloc", "bimap_0"),
    ("calloc", "bimap_0 * bimap_1"),
    ("realloc", "bimap_1"),
    ("aligned_alloc", "bimap_1"),
    ("strdup", "__builtin_strlen(bimap_0) + 1"),
];
const GUARDED: [&str; 4] = ["malloc", "calloc", "realloc", "free"];

#[derive(Clone, Serialize)]
pub struct Label {
    id: String,
    text: String,
}

#[derive(Serialize)]
struct Wrapper<'m> {
    #[serde(flatten)]
    prototype: &'m Prototype,
    checks: Vec<Check>,
    /// The requirements on its cost, for which it is measured.
    measured: Vec<Label>,
    is_initialiser: bool,
    is_destructor: bool,
}

#[derive(Serialize)]
struct Check {
    label: Label,
    number: usize,
    /// Of the call as it starts.
    given: String,
    snapshots: Vec<Snapshot>,
    holds: String,
    /// `always`; `alone`, if no other call overlapped this one; or `quiet`, if none is in progress as it ends.
    judged: &'static str,
}

#[derive(Serialize)]
struct Hook<'m> {
    #[serde(flatten)]
    prototype: &'m Prototype,
    bytes: Option<&'static str>,
    is_guarded: bool,
}

#[derive(Serialize)]
struct Monitor<'m> {
    #[serde(skip)]
    spec: &'m Spec,
    #[serde(skip)]
    prototypes: &'m BTreeMap<String, Prototype>,
    sources: &'m Sources,
    is_serial: bool,
    wrappers: BTreeMap<String, Wrapper<'m>>,
    hooks: BTreeMap<String, Hook<'m>>,
    followers: Vec<Follower>,
    /// The fields that count what a call uses.
    tallies: BTreeSet<String>,
    reads_state: bool,
    /// `memory` is not proved, and whether the library's blocks can be guarded.
    checks_memory: bool,
    guards_blocks: bool,
    looks_for_leaks: bool,
    checked: Vec<String>,
    unchecked: Vec<String>,
}

/// Also gives a warning for each property that is neither proved nor checked.
pub fn render(
    (spec, prototypes): (&Spec, &BTreeMap<String, Prototype>),
    is_proved: &dyn Fn(&str) -> bool,
    folder: &Path,
    templates: Option<&Path>,
) -> std::result::Result<(Generated, Vec<Diagnostic>), NotGenerated> {
    if let Some(main) = spec.main() {
        let problem = Diagnostic::at(&spec.functions[main].source, "a whole program has no API for a monitor to wrap");
        return Err(NotGenerated::Refused(problem.help("extract the spec from the library's sources alone")));
    }
    let sources = &Sources::new(spec, folder)?;
    let (mut monitor, mut warnings) = (Monitor::new(spec, prototypes, sources), Vec::new());
    for requirement in spec.requirements.iter().filter(|it| !is_proved(&it.id)) {
        let label = Label { id: literal(&requirement.id), text: literal(&requirement.text) };
        let formal = requirement.rules.iter().filter(|it| **it != Rule::Informal);
        let (checked, reasons): (Vec<()>, Vec<_>) =
            formal.map(|it| monitor.add(requirement, it, &label)).partition_result();
        monitor
            .checked
            .extend((!checked.is_empty()).then(|| comment(&format!("{}: {}", requirement.id, requirement.text))));
        for reason in reasons.into_iter().unique() {
            let cause = format!("{} is not proved, and the monitor does not check it: it {reason}", requirement.id);
            monitor.unchecked.push(comment(&cause));
            warnings.push(Diagnostic::at(&requirement.source, cause));
        }
    }
    if !is_proved(BuiltIn::Memory.id()) {
        monitor.check_memory();
    }
    let text = templates::render("down/monitor.c.j2", &monitor, templates)?;
    Ok((Generated { name: FILE.into(), text }, warnings))
}

impl<'m> Monitor<'m> {
    fn new(spec: &'m Spec, prototypes: &'m BTreeMap<String, Prototype>, sources: &'m Sources) -> Self {
        Self {
            spec,
            prototypes,
            sources,
            is_serial: spec.serial && !Self::has_own_threads(spec),
            wrappers: BTreeMap::new(),
            hooks: BTreeMap::new(),
            followers: Vec::new(),
            tallies: BTreeSet::new(),
            reads_state: false,
            checks_memory: false,
            guards_blocks: false,
            looks_for_leaks: false,
            checked: Vec::new(),
            unchecked: Vec::new(),
        }
    }

    fn has_own_threads(spec: &Spec) -> bool {
        spec.has_handlers() || spec.starts_threads()
    }

    fn api(&self) -> impl Iterator<Item = &'m Function> + use<'m> {
        self.spec.functions.values().filter(|it| it.role != Role::Internal)
    }

    fn add(&mut self, requirement: &Requirement, rule: &Rule, label: &Label) -> Result<()> {
        let (spec, is_named) = (self.spec, |name: &str, start| name.starts_with(start));
        let mut globals = rule.expressions().into_iter().flat_map(Expr::reads).filter_map(|it| it.global());
        let strays = |rule: &Rule| {
            rule.expressions()
                .into_iter()
                .flat_map(Expr::reads)
                .filter_map(|it| it.global())
                .any(|it| is_named(&spec.globals[it].name, protocol::ALARM))
        };
        match rule {
            _ if spec.has_handlers() => Err("is of C with interrupt handlers, in which a monitor can take no lock"),
            Rule::State { .. }
                if let Some(alarm) = globals.find(|&it| is_named(&spec.globals[it].name, protocol::ALARM)) =>
            {
                let raises = |function: &Function| {
                    function
                        .steps
                        .values()
                        .flat_map(|it| &it.cases)
                        .flat_map(|it| &it.updates)
                        .any(|it| it.place.global() == Some(alarm))
                };
                let name = c_name(&spec.globals[alarm].name).trim_start_matches(protocol::ALARM).trim_end_matches('_');
                let named = spec.watches.iter().filter(|it| {
                    it.happening == Happening::Strays && it.protocols().any(|it| it.name.trim_end_matches('_') == name)
                });
                let completes = requirement
                    .rules
                    .iter()
                    .filter_map(Rule::function)
                    .map(|it| c_name(&spec.functions[it].name))
                    .collect_vec();
                let is_own = |function: &str| {
                    completes.contains(&function) || self.api().any(|it| c_name(&it.name) == function && raises(it))
                };
                let own = named
                    .sorted_by_key(|it| it.function.is_some() == completes.is_empty())
                    .find(|it| it.function.as_deref().is_none_or(is_own));
                let watch = own.ok_or("speaks of an event that a monitor does not see")?;
                self.follow(watch.function.as_deref(), &watch.operands[0]).map(|it| it.labels.push(label.clone()))
            }
            // The follower also judges the return.
            Rule::Call { function, ensures, .. }
                if requirement.rules.iter().any(strays) && self.is_protocol_end(*function, ensures) =>
            {
                Ok(())
            }
            Rule::Call { function, when, ensures } => {
                self.check(&spec.functions[*function], (when.as_ref(), ensures), label, false)
            }
            Rule::State { scope: Scope { once: None, during, .. }, holds } => {
                let holds = fold::implies(during.clone().unwrap_or(Expr::bool(true)), holds.clone());
                let results = self.api().filter(|it| it.role != Role::Destructor).map(|function| {
                    let holds = fold::implies(function.succeeds.clone().unwrap_or(Expr::bool(true)), holds.clone());
                    self.check(function, (None, &holds), label, true)
                });
                results.reduce(Result::or).unwrap_or(Ok(()))
            }
            Rule::State { .. } | Rule::Change { .. } => {
                Err("needs each state, and a monitor sees only those between calls")
            }
            Rule::Unread(_) | Rule::Unsupported(_) => Err("was not understood, or is not supported"),
            Rule::BuiltIn(BuiltIn::Memory) => Ok(()),
            _ => Err("is of a kind that no one run decides, or that a sanitizer checks better"),
        }
    }

    fn is_protocol_end(&self, function: FunctionId, ensures: &Expr) -> bool {
        let mut locals = ensures.reads().into_iter().filter_map(|it| it.local());
        ensures.as_const().is_some()
            || locals.any(|it| self.spec.functions[function].locals[it].name.starts_with(protocol::STATE))
    }

    fn check(
        &mut self,
        function: &'m Function,
        (when, claim): (Option<&Expr>, &Expr),
        label: &Label,
        is_of_state: bool,
    ) -> Result<()> {
        let (name, number) = (c_name(&function.name), self.wrappers.values().map(|it| it.checks.len()).sum());
        let mut printer = Printer::new(self.spec, self.sources, function, number);
        let holds = printer.condition(claim)?;
        printer.is_before = true;
        let given = printer.condition(when.unwrap_or(&Expr::bool(true)))?;
        if printer.reads_state {
            (!Self::has_own_threads(self.spec))
                .then_some(())
                .ok_or("reads state that the library's own threads change")?;
            self.wrap_all()?;
        }
        for (tally, field) in printer.tallies.iter().unique_by(|it| &it.1) {
            self.count(name, *tally, field, label)?;
        }
        let judged = if is_of_state {
            "quiet"
        } else if printer.reads_state {
            "alone"
        } else {
            "always"
        };
        self.wrap(function)?.checks.push(Check {
            label: label.clone(),
            number,
            given,
            snapshots: printer.snapshots,
            holds,
            judged,
        });
        self.reads_state |= printer.reads_state;
        Ok(())
    }

    fn count(&mut self, function: &str, tally: Tally, field: &str, label: &Label) -> Result<()> {
        match tally {
            Tally::Calls => self.hook(&field[tally.name().len()..]).map(drop)?,
            Tally::Bytes => {
                for (name, bytes) in
                    ALLOCATORS.into_iter().filter(|it| self.prototypes.contains_key(it.0)).collect_vec()
                {
                    self.hook(name)?.bytes = Some(bytes);
                }
            }
            Tally::Cost => {
                let own = self
                    .spec
                    .watches
                    .iter()
                    .filter(|it| it.happening == Happening::CountsCost && it.function.as_deref() == Some(function));
                for text in own.flat_map(|it| &it.operands) {
                    let charges = &mut self.follow(Some(function), text)?.charges;
                    charges.extend((!charges.iter().any(|it| it == function)).then(|| function.to_string()));
                }
                self.wrappers.get_mut(function).into_iter().for_each(|it| it.measured.push(label.clone()));
            }
        }
        self.tallies.insert(field.into());
        Ok(())
    }

    fn follow(&mut self, function: Option<&str>, text: &str) -> Result<&mut Follower> {
        let follower = Follower::new(function, text)?;
        let callees = Protocol::parse(text).map(|it| it.callees()).unwrap_or_default();
        callees
            .iter()
            .filter(|it| self.prototypes.contains_key(it.0))
            .collect_vec()
            .into_iter()
            .try_for_each(|it| self.hook(it.0).map(drop))?;
        self.api()
            .filter(|it| follower.function.as_ref().is_none_or(|own| own == c_name(&it.name)))
            .try_for_each(|it| self.wrap(it).map(drop))?;
        let known =
            self.followers.iter().position(|it| (&it.function, &it.text) == (&follower.function, &follower.text));
        self.followers.extend(known.is_none().then_some(follower));
        let last = self.followers.len() - 1;
        Ok(&mut self.followers[known.unwrap_or(last)])
    }

    fn wrap(&mut self, function: &Function) -> Result<&mut Wrapper<'m>> {
        let prototype = self
            .prototypes
            .get(c_name(&function.name))
            .filter(|it| it.is_defined && !it.is_static && it.can_be_wrapped);
        let prototype = prototype.ok_or("needs a wrapper for a function that is static, inline or variadic")?;
        let [is_initialiser, is_destructor] = [Role::Initialiser, Role::Destructor].map(|it| it == function.role);
        let wrapper = Wrapper { prototype, checks: Vec::new(), measured: Vec::new(), is_initialiser, is_destructor };
        Ok(self.wrappers.entry(c_name(&function.name).into()).or_insert(wrapper))
    }

    fn wrap_all(&mut self) -> Result<()> {
        self.api().try_for_each(|it| self.wrap(it).map(drop))
    }

    fn hook(&mut self, callee: &str) -> Result<&mut Hook<'m>> {
        let prototype = self.prototypes.get(callee).filter(|it| !it.is_defined && it.can_be_wrapped);
        let prototype = prototype.ok_or("watches a function that the sources define, or that is variadic")?;
        Ok(self.hooks.entry(callee.into()).or_insert(Hook { prototype, bytes: None, is_guarded: false }))
    }

    /// A block that a client is handed may be freed unseen, and its address then be another's.
    fn check_memory(&mut self) {
        let hands_out = |function: &Function| {
            let mut given =
                function.locals.values().filter(|it| matches!(it.kind, LocalKind::Result | LocalKind::Output));
            function.role == Role::Api && given.any(|it| it.ty.is_pointer())
        };
        let allocates = self
            .spec
            .steps()
            .any(|it| matches!(it.operation, Some(Operation::Allocate { lifetime: Lifetime::Heap, .. })));
        let can_hook = GUARDED.iter().all(|it| self.prototypes.get(*it).is_some_and(|it| !it.is_defined));
        (self.checks_memory, self.guards_blocks) =
            (true, allocates && can_hook && !self.spec.has_handlers() && !self.api().any(hands_out));
        for name in GUARDED.into_iter().filter(|_| self.guards_blocks).collect_vec() {
            self.hook(name).into_iter().for_each(|it| it.is_guarded = true);
        }
        let ends = self.api().filter(|it| it.role != Role::Api).collect_vec();
        let has_both =
            ends.iter().map(|it| it.role).dedup().count() > 1 && self.guards_blocks && !self.spec.allows_leaks;
        self.looks_for_leaks = has_both && ends.into_iter().all(|it| self.wrap(it).is_ok());
        self.checked.push(format!(
            "{}: {}",
            BuiltIn::Memory.id(),
            if self.guards_blocks {
                "the library's blocks, and whatever a sanitizer finds"
            } else {
                "whatever a sanitizer finds"
            }
        ));
    }
}
