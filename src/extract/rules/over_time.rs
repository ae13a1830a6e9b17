//! Binds the sentences about delivery, and those that name a plant's variables.

use itertools::Itertools;

use super::{Binding, Refusal, formula::Lowering, names::Symbols, rule::called};
use crate::{
    extract::harness::{Harness, Moment, non_null},
    requirements::{Delivered, Form, Term},
    spec::{Delivery, Expr, Function, FunctionId, Handover, Place, Role, Rule, Source, Type, c_name, fold},
};

/// `name` is one of the plant's that the sentence has.
pub fn analog(symbols: &Symbols, form: &Form, name: &str) -> Binding<Rule> {
    let (condition, is_wish) = match form {
        _ if symbols.spec.plant.is_none() => {
            return Err(Refusal::Unread(format!("`{name}` comes from a plant that could not be read")));
        }
        Form::Always { once: None, during: None, holds } => (holds.bracketed(), false),
        Form::Always { once: None, during: Some(during), holds } => {
            (during.clone().negated().or(holds.clone()).bracketed(), false)
        }
        Form::Possible(condition) => (condition.bracketed(), true),
        _ => (None, false),
    };
    condition.map(|condition| Rule::Analog { condition, is_wish }).ok_or_else(|| {
        let kinds = "what shall always hold, or be possible";
        Refusal::Unsupported(format!("`{name}` is the plant's, so a rule with it can only say {kinds}"))
    })
}

pub fn delivery(
    (symbols, harness): (&Symbols, &Harness),
    [accepting, delivering]: [&[Delivered]; 2],
    is_ordered: bool,
    source: &Source,
) -> Binding<Rule> {
    let binder = Binder { symbols, harness, source };
    let mut inlets: Vec<_> = accepting.iter().map(|it| binder.handover(it, Moment::Before)).try_collect()?;
    let outlets: Vec<_> = delivering.iter().map(|it| binder.handover(it, Moment::After)).try_collect()?;
    let called = accepting.iter().filter(|_| delivering.is_empty()).find_map(|it| it.item.as_ref());
    if let Some(Term { text, .. }) = called {
        let no_callback = || Refusal::Unread(format!("`{text}` is no parameter that points to a function"));
        symbols.program.callback(text).ok_or_else(no_callback)?;
        inlets.iter_mut().for_each(|it| it.when = fold::and(it.when.clone(), non_null(it.item.clone())));
    }
    let left_out = other_callers(symbols, &inlets.iter().chain(&outlets).map(|it| it.function).collect_vec());
    let callback = called.map(|it| it.text.as_str().into());
    Ok(Rule::Delivery(Delivery { inlets, outlets, callback, is_ordered, left_out }))
}

/// The rest of the API that calls some of these.
fn other_callers(symbols: &Symbols, named: &[FunctionId]) -> Vec<FunctionId> {
    let name = |id: FunctionId| c_name(&symbols.spec.functions[id].name);
    let calls_one = |&id: &FunctionId| {
        symbols.program.callees(name(id)).iter().any(|callee| named.iter().any(|&it| **callee == *name(it)))
    };
    symbols.spec.with_role(Role::Api).filter(|it| !named.contains(it)).filter(calls_one).collect()
}

struct Binder<'a> {
    symbols: &'a Symbols<'a>,
    harness: &'a Harness,
    source: &'a Source,
}

impl Binder<'_> {
    /// `moment` is when memory that the client passes holds the item.
    fn handover(&self, end: &Delivered, moment: Moment) -> Binding<Handover> {
        let function = called(self.symbols, &end.function)?;
        let (code, lowering) =
            (&self.symbols.spec.functions[function], Lowering::new(self.symbols, Some(function), self.source));
        let term = end.item.clone().map_or_else(|| self.usual_item(code, &lowering), Ok)?;
        let item = lowering.operand(&term)?;
        let when = match &end.success {
            Some(success) => lowering.in_one_state(success)?,
            None => usual_success(code, &item)?,
        };
        let given = self.harness.non_null(function, &[&item, &when]);
        let when = given.into_iter().fold(when, |when, given| fold::and(given, when));
        let observed = |expr: &Expr, moment| {
            let expr = self.harness.observed(self.symbols.spec, Some(function), expr, moment);
            match expr.map_err(Refusal::Unsupported)? {
                it if it.reads().into_iter().any(Place::is_shared) => Err(Refusal::Unsupported(
                    "an item, and whether its call succeeds, can depend only on what is passed and returned".into(),
                )),
                it => Ok(it),
            }
        };
        Ok(Handover { function, when: observed(&when, Moment::After)?, item: observed(&item, moment)? })
    }

    /// What the one pointer argument that the call fills in then points to, or else the result.
    fn usual_item(&self, code: &Function, lowering: &Lowering) -> Binding<Term> {
        let passed = code.locals.values().filter(|it| it.kind.is_passed());
        let outputs = passed.filter(|it| matches!(it.ty.element(), Some(Type::Int(_) | Type::Bool | Type::Pointer(_))));
        let outputs = outputs.map(|it| Term::code(format!("*{}", c_name(&it.name)), self.source.line));
        let outputs = outputs.filter(|it| lowering.operand(it).is_ok()).unique_by(|it| it.text.clone()).collect_vec();
        match &outputs[..] {
            [] => Ok(Term::code("result", self.source.line)),
            [only] => Ok(only.clone()),
            [first, ..] => Err(Refusal::Unread(format!("say where the item comes out, as in \"as `{}`\"", first.text))),
        }
    }
}

/// Where the glossary is silent, only what needs no guess.
fn usual_success(code: &Function, item: &Expr) -> Binding<Expr> {
    let Some(result) = code.result().map(|it| code.local_place(it)) else { return Ok(Expr::bool(true)) };
    match (result.ty(), item.reads().contains(&&result)) {
        (Type::Pointer(_), _) => Ok(non_null(result.read())),
        (Type::Bool, false) => Ok(result.read()),
        _ => {
            let name = c_name(&code.name);
            Err(Refusal::Unread(format!(
                "no glossary says when `{name}` succeeds; add a row such as \"| succeeds | `result == 0` | `{name}` |\""
            )))
        }
    }
}
