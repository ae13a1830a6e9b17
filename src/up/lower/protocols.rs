//! A protocol as a process over the model's own events, which the system must refine.
//!
//! It is made from the protocol's text, not from the ghost state in the steps, so each checks the other.

use indexmap::IndexSet;
use itertools::Itertools;

use super::Lowering;
use crate::{
    model,
    spec::{
        Choice, Expr, Function, FunctionId, Happening, Layout, LocalKind, Operation, Spec, StepId, Type, c_name, fold,
        protocol::{Offers, Protocol},
        text::{self, Elaborator, Mode, Names, SpecNames},
    },
    up::system::{Cue, Meaning, Process, Refinement, Transition},
};

/// Of one transition, in all the values of its fields.
const MAX_EVENTS: i128 = 1 << 16;

/// A transition that the protocol takes part in.
struct Site<'s> {
    process: &'s Process,
    transition: &'s Transition,
    callee: Option<&'s str>,
    /// A call of the watched function starts with it.
    restarts: bool,
}

impl Lowering<'_> {
    /// `processes` are those of `functions`, in order, and then any others.
    pub(super) fn refinements(&mut self, functions: &[FunctionId], processes: &[Process]) -> Vec<Refinement> {
        let count = |it: &Transition| {
            it.fields.iter().fold(1i128, |count, field| count.saturating_mul(field.range.high - field.range.low + 1))
        };
        let mut returns = processes.iter().flat_map(|it| &it.transitions).filter(|it| it.meaning == Meaning::Return);
        if returns.any(|it| count(it) > MAX_EVENTS) {
            return Vec::new();
        }
        let (spec, owned) = (self.spec, functions.iter().map(|&id| &self.spec.functions[id]).zip(processes));
        let watches = spec.watches.iter().filter(|it| it.happening == Happening::Strays);
        let refinements =
            watches.flat_map(|watch| watch.protocols().map(move |it| (watch, it))).filter_map(|(watch, protocol)| {
                let watched = watch.function.as_deref().filter(|_| !protocol.is_across_calls);
                let scope = owned.clone().filter(|(code, _)| watched.is_none_or(|it| it == c_name(&code.name)));
                let sites = sites(&protocol, scope, watched.is_some())?;
                let subject = watched.map_or("The API".into(), |it| format!("Each call of {it}"));
                Some(Refinement {
                    states: states(spec, &protocol, &sites)?,
                    events: sites.iter().map(|it| it.transition.event.clone()).collect(),
                    threads: sites.first()?.process.threads.filter(|_| watched.is_some()),
                    note: format!("{subject} follows protocol {}.", protocol.name),
                    name: protocol.name.into(),
                })
            });
        let refinements = refinements.collect_vec().into_iter();
        refinements.map(|it| Refinement { name: self.names.fresh(&["Follows", &it.name]), ..it }).collect()
    }
}

/// `None` unless each call that the protocol mentions is one event, which shows its result.
fn sites<'s>(
    protocol: &Protocol<'s>,
    scope: impl Iterator<Item = (&'s Function, &'s Process)>,
    is_per_call: bool,
) -> Option<Vec<Site<'s>>> {
    let (callees, mut sites) = (protocol.callees().into_iter().map(|(callee, _)| callee).collect_vec(), Vec::new());
    for (code, process) in scope {
        for transition in &process.transitions {
            let Meaning::Step { id, .. } = transition.meaning else { continue };
            let mut callee = None;
            if let Some(Operation::Choose { into, choice: Choice::Outside(name) }) = &code.steps[id].operation
                && let Some(&name) = callees.iter().find(|it| **it == &**name)
            {
                let is_result = into.local().is_some_and(|it| code.locals[it].kind == LocalKind::Temporary);
                (is_result && matches!(into.root_ty, Type::Int(_) | Type::Bool)).then_some(())?;
                callee = Some(name);
            }
            let restarts = is_per_call && id == StepId::ENTRY;
            sites.extend((callee.is_some() || restarts).then_some(Site { process, transition, callee, restarts }));
        }
    }
    callees.iter().all(|&callee| sites.iter().any(|it| it.callee == Some(callee))).then_some(sites)
}

/// What each set of offers lets happen, the first set first.
fn states(spec: &Spec, protocol: &Protocol, sites: &[Site]) -> Option<Vec<Vec<Cue>>> {
    let (names, mut known) = (SpecNames::new(spec), IndexSet::<Offers>::from([protocol.start()]));
    let mut states = Vec::new();
    while let Some(current) = known.get_index(states.len()).cloned() {
        let mut cues = Vec::new();
        for Site { process, transition, callee, restarts } in sites {
            let offers = if *restarts { protocol.start() } else { current.clone() };
            if callee.is_some_and(|it| protocol.cost(&offers, it).is_none()) {
                continue;
            }
            for values in transition.inputs.iter().map(|it| it.values.clone()).multi_cartesian_product() {
                let mut next = offers.clone();
                if let Some(callee) = callee {
                    let after = AfterCall { names: &names, result: *values.first()? };
                    let tests = protocol.tests(&offers, callee).into_iter().map(|it| Some((it, after.holds(it)?)));
                    let tests = tests.collect::<Option<Vec<_>>>()?;
                    next = protocol.after(&offers, callee, &|test| tests.contains(&(test, true)));
                }
                let (event, threads) = (transition.event.clone(), process.threads?);
                cues.push(Cue { event, threads, values, next: known.insert_full(next).0 });
            }
        }
        states.push(cues);
    }
    Some(states)
}

/// The names that a `when` may use.
struct AfterCall<'n> {
    names: &'n SpecNames<'n>,
    result: i128,
}

impl AfterCall<'_> {
    fn holds(&self, test: &str) -> Option<bool> {
        let condition = Elaborator::new(self, Mode::Math).condition(&text::parse(test).ok()?).ok()?;
        fold::rewrite(&model::Formula::new(&condition).holds(), &mut |_| None).as_const().map(|it| it != 0)
    }
}

impl Names for AfterCall<'_> {
    fn layout(&self) -> &Layout {
        self.names.layout()
    }

    fn lookup(&self, name: &str) -> Option<text::Meaning> {
        match name {
            "result" => Some(text::Meaning::Value(Expr::constant(self.result, Type::Math))),
            _ => self.names.lookup(name),
        }
    }
}
