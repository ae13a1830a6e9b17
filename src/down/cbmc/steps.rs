//! A function of the spec as a C function that performs its steps and logs each operation.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use serde::Serialize;

use super::{
    Site,
    expr::{Printer, declaration, scalar_type},
    names::Names,
    operations::{EffectView, OperationView, outside_call},
};
use crate::{
    analysis::region::may_alias,
    down::{
        obstacles,
        order::{self, Item},
        text::{Code, comment, identifier, literal},
    },
    spec::{Case, Exit, Expr, ExprKind, Function, FunctionId, LocalKind, Place, Role, Source, Step, StepId, Update},
};

#[derive(Serialize)]
pub struct SpecFunction {
    name: String,
    result_type: String,
    result: Option<Target>,
    parameters: Vec<String>,
    locals: Vec<String>,
    /// See [`Names::is_static`].
    statics: Vec<String>,
    loops: Vec<u32>,
    /// Of the cut where calls nest too deeply, if it calls anything.
    depth_site: Option<usize>,
    /// It calls one outside function twice on a line, and CBMC may do so in the other order than clang.
    has_open_order: bool,
    may_name_function: bool,
    items: Vec<ItemView>,
}

#[derive(Serialize)]
#[serde(tag = "item", rename_all = "snake_case")]
enum ItemView {
    Step {
        number: u32,
        name: String,
        source: String,
        operation: Option<Box<OperationView>>,
        cases: Vec<CaseView>,
        site: usize,
    },
    LoopStart {
        number: u32,
    },
    LoopEnd {
        number: u32,
        source: String,
        site: usize,
    },
}

/// A cell that is stored in.
#[derive(Serialize)]
pub struct Target {
    place: String,
    /// Where it is noted that the cell is set.
    flag: Option<String>,
    is_pointer: bool,
}

#[derive(Serialize)]
pub struct CaseView {
    /// `None` if it always holds.
    guard: Option<String>,
    label: String,
    site: usize,
    /// What has to be read before anything is stored.
    temporaries: Vec<String>,
    /// Each of these says that a value that goes to shared memory is set.
    must_be_set: Vec<String>,
    stores: Vec<String>,
    effects: Vec<EffectView>,
    exit: &'static str,
    /// The label to jump to, or why the run stops.
    detail: String,
}

pub struct Translator<'a> {
    pub(super) printer: Printer<'a>,
    pub(super) id: FunctionId,
    pub(super) function: &'a Function,
    sites: &'a mut Vec<Site>,
    /// The heads of the loops that the step in hand is in.
    open_loops: Vec<StepId>,
    heads: Vec<StepId>,
}

pub fn spec_name(names: &Names, function: FunctionId) -> String {
    identifier(&names.outline.spec.functions[function].name)
}

impl<'a> Translator<'a> {
    pub fn new(printer: Printer<'a>, id: FunctionId, sites: &'a mut Vec<Site>) -> Self {
        let function = &printer.names.outline.spec.functions[id];
        let printer = Printer { function: Some(function), ..printer };
        Self { printer, id, function, sites, open_loops: Vec::new(), heads: Vec::new() }
    }

    pub fn translate(mut self) -> SpecFunction {
        let (function, names) = (self.function, self.printer.names);
        let layout = &names.outline.spec.layout;
        let items = order::arrange(function);
        self.heads =
            items.iter().filter_map(|it| if let Item::LoopStart(head) = it { Some(*head) } else { None }).collect();
        let (mut parameters, mut locals, mut statics) = (Vec::new(), Vec::new(), Vec::new());
        for local in function.locals.values() {
            let declared = declaration(layout, &local.ty, &names.local(function, local), scalar_type);
            let flags = Names::set_flag(local).map(|flag| declaration(layout, &local.ty, &flag, |_| "_Bool".into()));
            let zero = if local.ty.is_scalar() { "0" } else { "{ 0 }" };
            if local.kind == LocalKind::Parameter {
                parameters.push(declared);
            } else if Names::is_static(local) {
                statics.push(declared);
                locals.extend(flags.map(|declared| format!("{declared} = {zero}")));
            } else {
                locals.extend([declared].into_iter().chain(flags).map(|declared| format!("{declared} = {zero}")));
            }
        }
        let result = function.result().map(|result| function.local_place(result));
        let calls = function.steps.values().any(|step| step.callee().is_some());
        let outside_calls = function.steps.values().filter_map(|step| Some((outside_call(step)?.0, &step.source)));
        SpecFunction {
            name: spec_name(names, self.id),
            result_type: result.as_ref().map_or("void".into(), |result| scalar_type(result.ty())),
            result: result.map(|result| self.target(&result)),
            parameters,
            locals,
            statics,
            loops: self.heads.iter().map(|head| head.as_u32()).collect(),
            depth_site: calls.then(|| self.site(&function.source, "its calls nest more deeply than was followed")),
            has_open_order: outside_calls.duplicates().next().is_some(),
            may_name_function: expressions(function).any(|expr| expr.any(&obstacles::may_be_function)),
            items: items.into_iter().map(|item| self.item(item)).collect(),
        }
    }

    pub(super) fn site(&mut self, source: &Source, words: impl Into<String>) -> usize {
        self.sites.push(Site { function: self.id, source: source.clone(), words: words.into() });
        self.sites.len() - 1
    }

    fn item(&mut self, item: Item) -> ItemView {
        match item {
            Item::LoopStart(head) => {
                self.open_loops.push(head);
                ItemView::LoopStart { number: head.as_u32() }
            }
            Item::LoopEnd(head) => {
                self.open_loops.pop();
                let source = &self.function.steps[head].source;
                let site = self.site(source, "this loop may go round more often than was followed");
                ItemView::LoopEnd { number: head.as_u32(), source: literal(&source.to_string()), site }
            }
            Item::Step(id) => {
                let step = &self.function.steps[id];
                ItemView::Step {
                    number: id.as_u32(),
                    name: comment(&step.name),
                    source: comment(&step.source.to_string()),
                    operation: step.operation.as_ref().map(|operation| Box::new(self.operation(id, operation))),
                    cases: order::live_cases(step)
                        .iter()
                        .map(|(number, case)| self.case(step, case, *number))
                        .collect(),
                    site: self.site(&step.source, format!("step `{}`", step.name)),
                }
            }
        }
    }

    pub(super) fn target(&self, place: &Place) -> Target {
        Target {
            place: self.printer.place(place).to_string(),
            flag: self.printer.set_flag(place).map(|flag| flag.to_string()),
            is_pointer: place.ty().is_pointer(),
        }
    }

    fn case(&mut self, step: &Step, case: &Case, number: usize) -> CaseView {
        let (exit, detail) = match &case.exit {
            Exit::Goto(next) if self.open_loops.contains(next) => ("goto", format!("again_{}", next.as_u32())),
            Exit::Goto(next) if self.heads.contains(next) => ("goto", format!("loop_{}", next.as_u32())),
            Exit::Goto(next) => ("goto", format!("step_{}", next.as_u32())),
            Exit::Return => ("return", "returns".into()),
            Exit::EndThread => ("end_thread", "ends the thread".into()),
            Exit::EndProcess => ("end_process", "ends the process".into()),
            Exit::Discard => ("stop", "an assumption rules this out".into()),
            Exit::Fail(property, _) => ("stop", property.id().into()),
            Exit::Unsupported(reason) => ("cut", reason.to_string()),
        };
        let words = if exit == "goto" { "stores a value that was never set" } else { &detail };
        let mut view = CaseView {
            guard: (!case.guard.is_true()).then(|| self.printer.text(&case.guard)),
            label: literal(&format!("{}, step {}, case {number} ({})", self.function.name, step.name, case.source)),
            site: self.site(&case.source, words),
            temporaries: Vec::new(),
            must_be_set: Vec::new(),
            stores: Vec::new(),
            effects: Vec::new(),
            exit,
            detail: literal(&detail),
        };
        if !matches!(exit, "stop" | "cut") {
            self.add_updates(case, &mut view);
            view.effects = case.effects.iter().map(|effect| self.effect(effect, &mut view)).collect();
        }
        view
    }

    /// Updates are simultaneous: whatever reads a root that an earlier one stores in is read first.
    fn add_updates(&self, case: &Case, view: &mut CaseView) {
        let printer = self.printer;
        // The clients forget what their object held, which leaves it as the C finds it.
        let is_forgotten = |update: &Update| {
            *update.value.kind() == ExprKind::Unset
                && update.place.global().is_some_and(|it| printer.names.outline.spec.globals[it].of_clients)
        };
        let is_last = self.function.role == Role::Destructor && case.updates.iter().any(is_forgotten);
        view.stores.extend(is_last.then(|| "bimap_has_forgotten = 1".into()));
        for (position, update) in case.updates.iter().enumerate().filter(|(_, update)| !is_forgotten(update)) {
            let mut reads = update.place.operands().chain([&update.value]).flat_map(|expr| expr.reads());
            let earlier = &case.updates[..position];
            let is_stale = reads.any(|read| earlier.iter().any(|it| may_alias(read, &it.place)));
            let is_set = printer.is_set(&update.value);
            let value = (printer.place(&update.place), printer.code(&update.value), scalar_type(update.value.ty()));
            let flag = printer.set_flag(&update.place).map(|flag| (flag, is_set.clone(), "_Bool".to_string()));
            if flag.is_none() && is_set.to_string() != "1" {
                view.must_be_set.push(is_set.to_string());
            }
            for (mut place, mut value, ty) in [value].into_iter().chain(flag) {
                if is_stale {
                    value = view.temporary(&ty, value);
                    if !update.place.is_fixed() {
                        place = view.temporary(&format!("__typeof__({place}) *"), place.prefix("&")).prefix("*");
                    }
                }
                view.stores.push(format!("{place} = {value}"));
            }
        }
    }
}

impl CaseView {
    pub(super) fn temporary(&mut self, ty: &str, value: Code) -> Code {
        let name = format!("bimap_t{}", self.temporaries.len());
        self.temporaries.push(format!("{ty} {name} = {value}"));
        Code::atom(name)
    }
}

/// Each function with no body that these call, and whether its result is ever used. If not, it may have none.
pub fn outside_functions<'a>(functions: impl Iterator<Item = &'a Function>) -> BTreeMap<String, bool> {
    let mut found = BTreeMap::new();
    for function in functions {
        let read: HashSet<_> = expressions(function).flat_map(Expr::reads).collect();
        for (name, into) in function.steps.values().filter_map(outside_call) {
            *found.entry(identifier(name)).or_default() |= read.contains(into);
        }
    }
    found
}

fn expressions(function: &Function) -> impl Iterator<Item = &Expr> {
    function.steps.values().flat_map(Step::expressions)
}
