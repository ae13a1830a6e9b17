//! Has the steps take note of what happens during a call, in variables that rules then read like any other.
//!
//! What one call does goes into locals of that call. What must never happen raises an *alarm*: a flag of the clients',
//! which is judged in every state.

mod calls;
mod changes;
mod detour;
mod heap;
mod locks;
mod protocols;
mod resources;

use std::{cell::OnceCell, collections::HashMap, rc::Rc};

use itertools::Itertools;

use self::{detour::Detour, protocols::Follower};
use super::{Binding, Refusal, called, formula::Lowering, names::Symbols};
use crate::{
    analysis::{sharing::Sharing, waits},
    c::marks,
    extract::harness::{Harness, Namer, add_global, waiting},
    requirements::Term,
    spec::{
        BinaryOp, Case, CaseId, Expr, Function, FunctionId, Happening, LocalKind, Place, Role, Source, Spec, Step,
        Type, Update, Watch, c_name,
    },
};

/// How a rule says that something has happened.
#[derive(Clone)]
pub struct Noted {
    pub expr: Expr,
    /// Why a run that breaks such a rule may be no fault.
    pub doubt: Option<String>,
    /// Why it may happen and not be seen, so that no rule can forbid it.
    pub unseen: Option<String>,
}

pub type Notes = HashMap<Watch, Binding<Noted>>;

impl From<Expr> for Noted {
    fn from(expr: Expr) -> Self {
        Self { expr, doubt: None, unseen: None }
    }
}

/// The symbols' spec with each of these watched. Each has the line of a sentence that asks for it.
pub fn install(symbols: &Symbols, harness: &Harness, watches: &[(Watch, Source)]) -> (Spec, Notes) {
    let mut spec = symbols.spec.clone();
    spec.watches = watches.iter().map(|(watch, _)| watch.clone()).collect();
    let (whole, namer) = (OnceCell::new(), Namer::new(&spec));
    let (detours, waiters, followers) = Default::default();
    let mut watcher = Watcher { symbols, harness, whole: &whole, namer, spec, detours, waiters, followers };
    let notes = watches.iter().map(|(watch, source)| (watch.clone(), watcher.note(watch, source))).collect();
    let Watcher { mut spec, detours, waiters, .. } = watcher;
    if watches.iter().any(|(watch, _)| !watch.callees().is_empty()) {
        spec.functions.values_mut().for_each(marks::erase);
    }
    // A detour before a step moves it.
    detours.into_iter().sorted_by_key(|it| it.after.is_none()).for_each(|detour| detour.insert(&mut spec));
    waiters.iter().for_each(|(function, flag)| waiting::install(&mut spec.functions[*function], flag));
    (spec, notes)
}

struct Watcher<'a> {
    /// Of the spec as it was.
    symbols: &'a Symbols<'a>,
    harness: &'a Harness,
    whole: &'a OnceCell<Whole>,
    namer: Namer,
    /// Until the end, it gains only variables and updates, so its steps keep their numbers.
    spec: Spec,
    detours: Vec<Detour>,
    waiters: Vec<(FunctionId, Place)>,
    /// By the function, if any, and the protocol's text.
    followers: HashMap<(Option<FunctionId>, String), Rc<Follower>>,
}

/// The spec with its clients' steps, without which no pointer argument points anywhere.
struct Whole {
    spec: Spec,
    sharing: Sharing,
}

impl<'a> Watcher<'a> {
    fn note(&mut self, watch: &Watch, source: &Source) -> Binding<Noted> {
        let term = |text: &String| Term::code(text, source.line);
        let operands = watch.operands.iter().map(term).collect_vec();
        let function = watch.function.as_ref().map(|name| called(self.symbols, &term(name))).transpose()?;
        let lowering = Lowering::new(self.symbols, function, source);
        match (watch.happening, function, &operands[..]) {
            (Happening::Blocks, Some(function), []) => self.blocks(function),
            (Happening::Error, Some(function), pairs) => self.any_error(function, pairs, source),
            (Happening::AllocationFails, Some(function), []) => self.allocation_fails(function),
            (Happening::Fails, Some(function), [callee, rest @ ..]) => {
                self.fails(function, callee, rest.first(), source)
            }
            (Happening::Calls, Some(function), [callee, rest @ ..]) => self.calls(function, callee, rest, &lowering),
            (Happening::Frees, Some(function), [pointer]) => self.frees(function, pointer, &lowering),
            (Happening::FreesAll, Some(function), owner) => self.frees_all(function, owner.first(), &lowering),
            (Happening::ReturnsNew, Some(function), []) => self.returns_new(function),
            (Happening::ChangesNothing, Some(function), []) => self.changes_nothing(function),
            (Happening::Strays, _, [protocol]) => self.strays(function, &protocol.text, source),
            (Happening::Completes, Some(function), [protocol]) => self.completes(function, &protocol.text, &lowering),
            (Happening::CountsCalls, Some(function), [callee]) => self.counts_calls(function, callee),
            (Happening::CountsBytes, Some(function), []) => self.counts_bytes(function),
            (Happening::CountsCost, Some(function), protocols) => self.counts_cost(function, protocols, source),
            (happening, None, [thing, mutex]) => self.breaks_lock_rule(happening, thing, mutex, &lowering),
            _ => Err(Refusal::Unsupported("this cannot be watched".into())),
        }
    }

    /// An alarm, since a rule about calls would not judge one that never returns.
    fn blocks(&mut self, function: FunctionId) -> Binding<Noted> {
        let code = self.code(function);
        let waits = self.own(function, "waits", |_, step, _| waiting::is_wait(step).then_some(()))?;
        if code.role == Role::Destructor && !waits.is_empty() {
            return Err(Refusal::Unsupported("a wait in a destructor is not watched".into()));
        }
        let flag = self.global(&format!("blocked_in_{}", c_name(&code.name)), Type::Bool, &code.source);
        self.waiters.push((function, flag.clone()));
        Ok(flag.read().into())
    }

    fn code(&self, function: FunctionId) -> &'a Function {
        &self.symbols.spec.functions[function]
    }

    fn whole(&self) -> &'a Whole {
        self.whole.get_or_init(|| {
            let mut spec = self.symbols.spec.clone();
            self.harness.install(&mut spec);
            Whole { sharing: Sharing::new(&spec), spec }
        })
    }

    /// What `find` gives for each of a function's cases, but for those that stop the run.
    fn found<T>(
        &self,
        function: FunctionId,
        find: impl Fn(&'a Function, &'a Step, &'a Case) -> Option<T>,
    ) -> Vec<(CaseId, T)> {
        let (code, cases) = (self.code(function), self.symbols.spec.cases_of(function));
        let open = cases.filter(|(_, case)| !case.exit.stops_run());
        open.filter_map(|(id, case)| Some((id, find(code, &code.steps[id.step], case)?))).collect()
    }

    /// The same, unless a function that it calls has some too, which its locals could not take note of.
    fn own<T>(
        &self,
        function: FunctionId,
        does: &str,
        find: impl Fn(&'a Function, &'a Step, &'a Case) -> Option<T>,
    ) -> Binding<Vec<(CaseId, T)>> {
        match self.callees(function).find(|&callee| !self.found(callee, &find).is_empty()) {
            Some(callee) => Err(self.unseen(callee, does)),
            None => Ok(self.found(function, find)),
        }
    }

    /// Those that were not inlined, and theirs.
    fn callees(&self, function: FunctionId) -> impl Iterator<Item = FunctionId> + use<> {
        waits::behind(function, |id| self.code(id).steps.values().filter_map(Step::callee).collect()).into_iter()
    }

    fn unseen(&self, callee: FunctionId, does: &str) -> Refusal {
        let Function { name, source, .. } = self.code(callee);
        Refusal::Unsupported(format!("{source}: `{name}` {does}, and is recursive or too large to be watched"))
    }

    /// A local of the call that says whether any of these cases was taken while its condition held.
    fn flag(&mut self, function: FunctionId, name: &str, raisers: Vec<(CaseId, Expr)>) -> Expr {
        let flag = self.local(function, name, Type::Bool);
        for (case, condition) in raisers.into_iter().filter(|(_, condition)| !condition.is_false()) {
            let value =
                if condition.is_true() { condition } else { Expr::binary(BinaryOp::Or, flag.read(), condition) };
            self.store(case, flag.clone(), value);
        }
        flag.read()
    }

    fn local(&mut self, function: FunctionId, name: &str, ty: Type) -> Place {
        self.namer.add_local(&mut self.spec.functions[function], name, ty, LocalKind::Output)
    }

    fn store(&mut self, id: CaseId, place: Place, value: Expr) {
        let case = &mut self.spec.functions[id.function].steps[id.step].cases[id.case];
        case.updates.push(Update { place, value, source: case.source.clone() });
    }

    fn global(&mut self, wanted: &str, ty: Type, source: &Source) -> Place {
        let is_local =
            |name: &String| self.spec.functions.values().flat_map(|it| it.locals.values()).any(|it| *it.name == **name);
        let name =
            std::iter::successors(Some(wanted.to_string()), |it| Some(format!("{it}_"))).find(|it| !is_local(it));
        let global = add_global(&mut self.spec, &name.unwrap_or_default(), ty, source.clone());
        self.namer = Namer::new(&self.spec);
        self.spec.global_place(global)
    }
}

/// The words of an expression, for a variable's name.
fn identifier(term: &Term) -> String {
    term.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).join("_")
}
