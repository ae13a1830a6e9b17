//! Invariants and unknowns in the words of the C.

use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    engine::symbolic::{
        legend::{Legend, Unknown},
        memory::Aspect,
    },
    evidence::proof::{Invariant, Lemma, Site},
    model::{Action, Model},
    spec::{
        Choice, Expr, ExprKind, FunctionId, Global, GlobalId, Lifetime, Operation, Place, Spec, StepId, Type,
        arithmetic::pointer,
        c_name, fold,
        text::{Printer, exact, exact_place},
    },
};

/// What a ghost stands for, by the first word of its name. Its line follows.
const ROLES: [(&str, &str); 12] = [
    (
        "one",
        "is of any one thread: where it rests (100 times the line, or 0 in no call), a local, or what it has added to a counter; see",
    ),
    ("other", "is the same of any other thread; see"),
    ("first", "is the counter when there was last only one thread; see"),
    ("rest", "is the counter without what the acting thread has added to it; see"),
    ("ended", "says that a thread has ended which was started with the function at"),
    ("closing", "says that the destructor has begun, at"),
    ("asleep", "counts the threads that sleep in the wait at"),
    ("woken", "counts the threads that have been signalled, and not yet gone on, in the wait at"),
    ("updaters", "counts the threads that are part-way through an update of the state of the rule at"),
    ("judging", "says that start-up is over and the destructor has not begun, for the rule at"),
    ("once", "says that the `Once` condition has held, for the rule at"),
    ("answerable", "says that a function which is not exempt has changed the state of the rule at"),
];

/// Stands in for an index that is left out.
const ANY_INDEX: i128 = i32::MAX as i128;

pub struct Wording<'a> {
    model: &'a Model,
    legend: &'a Legend,
    shown: &'a Spec,
    printer: Printer<'a>,
    /// What each ghost is a copy of, if it is one.
    copies: HashMap<GlobalId, &'a Expr>,
}

/// The spec with each variable named as in the C, and with a global for each block, at that block's address.
pub fn as_in_c(spec: &Spec, legend: &Legend) -> Spec {
    let mut spec = spec.clone();
    for (ty, function, step) in &legend.blocks {
        let (locals, step) = (&spec.functions[*function].locals, &spec.functions[*function].steps[*step]);
        let variable = match &step.operation {
            Some(Operation::Allocate { lifetime: Lifetime::Stack, into, .. }) => into.local(),
            _ => None,
        };
        spec.globals.push(Global {
            name: variable
                .map_or_else(|| format!("block_of_line_{}", step.source.line).into(), |it| locals[it].name.clone()),
            ty: if let Type::Array(element, 1) = ty { (**element).clone() } else { ty.clone() },
            source: step.source.clone(),
            initial: Vec::new(),
            guarded_by: Vec::new(),
            of_clients: false,
        });
    }
    let locals = spec.functions.values_mut().flat_map(|it| it.locals.values_mut()).map(|it| &mut it.name);
    locals.chain(spec.globals.values_mut().map(|it| &mut it.name)).for_each(|name| *name = c_name(name).into());
    spec
}

impl<'a> Wording<'a> {
    /// `shown` is the model's spec [`as_in_c`].
    pub fn new(model: &'a Model, shown: &'a Spec, legend: &'a Legend) -> Self {
        let actions = model.spec.functions.keys().flat_map(|id| model.actions_of(id)).flat_map(Action::flattened);
        let copies = actions.filter_map(|action| {
            let (ghost, reads) = (action.target()?.global()?, action.expr().reads());
            let is_real = |it: &&Place| it.is_shared() && it.global() != Some(ghost);
            (!reads.is_empty() && reads.iter().all(is_real)).then(|| (ghost, action.expr()))
        });
        Self { model, legend, shown, printer: Printer::new(shown, None).math(), copies: copies.collect() }
    }

    /// Reaches each resident through a pointer, rather than by its address.
    pub fn respelt(&self, expr: &Expr) -> Expr {
        fold::rewrite(expr, &mut |part| {
            let (object, offset) = pointer::split(part.as_const().filter(|_| part.ty().is_pointer())?)?;
            Some(fold::cast(self.legend.pointers.get(&object).filter(|_| offset == 0)?.read(), part.ty()))
        })
    }

    pub fn respelt_place(&self, place: &Place) -> Place {
        place.map(&mut |operand| self.respelt(operand))
    }

    /// Any other block goes by the name of its stand-in.
    fn shown(&self, expr: &Expr) -> Expr {
        fold::rewrite(&self.respelt(expr), &mut |part| {
            let (object, offset) = pointer::split(part.as_const().filter(|_| part.ty().is_pointer())?)?;
            let global =
                Some(GlobalId::from_u32(object as u32)).filter(|&it| offset == 0 && self.shown.globals.is_valid(it))?;
            let whole = self.shown.global_place(global);
            let is_row = whole.ty().element() == part.ty().element() && !whole.ty().is_pointer();
            let start = if is_row { whole.index(Expr::constant(0, Type::I32)) } else { whole };
            Some(fold::cast(start.address(), part.ty()))
        })
    }

    fn printer(&self, function: FunctionId) -> Printer<'a> {
        self.shown.functions.get(function).map_or_else(|| self.printer.clone(), |it| self.printer.within(it))
    }

    pub fn expr(&self, function: FunctionId, expr: &Expr) -> String {
        self.printer(function).expr(&exact(&self.shown(expr)))
    }

    /// Any element of an array is `[]`.
    pub fn place(&self, function: FunctionId, place: &Place) -> String {
        let shown = fold::place(place.map(&mut |operand| self.shown(operand)));
        let is_open = |it: &Expr| it.any(&|part| *part.kind() == ExprKind::Unset) && !it.ty().is_pointer();
        let marked =
            shown.map(&mut |it| fold::rewrite(it, &mut |it| is_open(it).then(|| Expr::constant(ANY_INDEX, Type::I32))));
        self.printer(function).place(&exact_place(&marked)).replace(&format!("[{ANY_INDEX}]"), "[]")
    }

    pub fn lemma(&self, Invariant { site, claim }: &Invariant) -> Lemma {
        let spec = &self.model.spec;
        let line = |function: FunctionId, step: StepId| &spec.functions[function].steps[step].source;
        let name = |function: FunctionId| c_name(&spec.functions[function].name);
        let old = |moment| if claim.any(&|it| matches!(it.kind(), ExprKind::Old(_))) { moment } else { "" };
        let holds = match *site {
            Site::Shared { unless_locked: None } => {
                "after start-up, wherever another thread or call may come in".into()
            }
            Site::Shared { unless_locked: Some(ref mutex) } => {
                format!("after start-up, whenever `{}` is not locked", self.place(FunctionId::NONE, mutex))
            }
            Site::Loop { function, head } => {
                format!("at the head of the loop at {}{}", line(function, head), old("; `old` is as it was entered"))
            }
            Site::Round { function, head } => {
                format!("over each round of the loop at {}, which therefore ends", line(function, head))
            }
            Site::Entry { function } => format!("as `{}` is called", name(function)),
            Site::Return { function } => {
                format!("as `{}` returns{}", name(function), old("; `old` is as it was called"))
            }
        };
        let ghosts = claim
            .reads()
            .into_iter()
            .filter_map(Place::global)
            .unique()
            .filter_map(|id| Some(format!("`{}` {}", c_name(&spec.globals[id].name), self.ghost(id)?)));
        let claim_text = self.expr(site.function().unwrap_or(FunctionId::NONE), claim);
        Lemma { name: None, claim: claim_text, holds, ghosts: ghosts.collect() }
    }

    /// What the global stands for, if it is a ghost.
    pub fn ghost(&self, id: GlobalId) -> Option<String> {
        let global = Some(&self.model.spec.globals[id]).filter(|_| id.as_u32() as usize >= self.model.real_globals)?;
        let role = ROLES.iter().find(|(word, _)| global.name.split('_').next() == Some(word));
        let role = match (role, self.copies.get(&id)) {
            (Some((_, role)), _) => role.to_string(),
            (_, Some(copied)) => {
                format!("is `{}` as the last update began, for the rule at", self.expr(FunctionId::NONE, copied))
            }
            _ => "is a ghost variable, kept for".into(),
        };
        Some(format!("{role} {}", global.source))
    }

    pub fn unknown(&self, Unknown { function, place, aspect, .. }: &Unknown) -> String {
        let steps = self.model.spec.functions.get(*function).into_iter().flat_map(|it| it.steps.values());
        let chosen = steps.filter(|_| place.local().is_some()).find_map(|step| match &step.operation {
            Some(Operation::Choose { into, choice }) if into == place => Some(choice),
            _ => None,
        });
        let name = self.place(*function, place);
        match (aspect, chosen) {
            (Aspect::Value, Some(Choice::Outside(callee))) => format!("{}()", c_name(callee)),
            (Aspect::Value, Some(Choice::Failure(callee))) => format!("fails({})", c_name(callee)),
            (Aspect::Value, _) => name,
            (Aspect::Set, _) => format!("is_set({name})"),
            (Aspect::Live, _) => format!("is_allocated({name})"),
            (Aspect::HeldBy(_), _) => format!("held({name})"),
        }
    }
}
