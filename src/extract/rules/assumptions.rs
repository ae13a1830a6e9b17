//! What the assumptions, stated or guessed, say of each function.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{
    Binding, Refusal,
    formula::{self, Lowering},
    guess,
    names::Symbols,
    reading,
};
use crate::{
    requirements::{self, Assumed, Form, Formula, Sentence, Term},
    spec::{BinaryOp, Expr, FunctionId, Name, Role, Source, Spec},
};

pub struct Assumptions<'a> {
    symbols: &'a Symbols<'a>,
    spec: Spec,
    /// The functions that have been given a role, by a sentence or by a guess.
    placed: HashSet<FunctionId>,
    /// The outside functions of which nothing has been said.
    outside: Vec<Name>,
    guesses: Vec<String>,
}

impl<'a> Assumptions<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        let spec = symbols.spec.clone();
        Self { symbols, outside: guess::outside_functions(&spec), spec, placed: HashSet::new(), guesses: Vec::new() }
    }

    /// Takes on the assumptions among the sentences, and gives the reading of each by its position.
    pub fn state(&mut self, sentences: &[&Sentence]) -> HashMap<usize, Binding<String>> {
        let stated = sentences.iter().enumerate().filter(|(_, it)| matches!(it.form, Form::Assume(..) | Form::Serial));
        // What an initialiser must return may be said of one that is only guessed.
        let (late, early): (Vec<_>, Vec<_>) =
            stated.partition(|(_, it)| matches!(it.form, Form::Assume(_, Assumed::Succeeds(_))));
        let mut readings: HashMap<_, _> = early.into_iter().map(|(at, sentence)| (at, self.take(sentence))).collect();
        self.guess(guess::roles(self.symbols.program, &self.spec, &self.placed));
        readings.extend(late.into_iter().map(|(at, sentence)| (at, self.take(sentence))));
        readings
    }

    /// The spec under the assumptions, and the sentences that were guessed.
    pub fn finish(mut self) -> (Spec, Vec<String>) {
        self.guess(guess::successes(self.symbols.program, &self.spec));
        self.guesses.extend(self.outside.iter().map(|name| format!("`{name}` returns any value.")));
        (self.spec, self.guesses)
    }

    /// A guess is read like any other sentence, so it means the same if it is pasted into the document.
    fn guess(&mut self, sentences: Vec<String>) {
        for text in sentences {
            if self.apply(&requirements::assumption(&text), &Source::new("", 0)).is_ok() {
                self.guesses.push(text);
            }
        }
    }

    fn take(&mut self, sentence: &Sentence) -> Binding<String> {
        self.symbols.check(sentence)?;
        self.apply(&sentence.form, &sentence.source).map_err(|refusal| match refusal {
            Refusal::Unsupported(reason) => Refusal::Unread(reason),
            other => other,
        })
    }

    /// Changes nothing unless all of the sentence can be honoured.
    fn apply(&mut self, form: &Form, source: &Source) -> Binding<String> {
        let (names, assumed) = match form {
            Form::Assume(names, assumed) => (names, assumed),
            Form::Serial if self.spec.main().is_none() => {
                self.spec.serial = true;
                return Ok("assume: calls are made one at a time".into());
            }
            _ => {
                return unread(
                    "this is a whole program, with `main`, so its own code decides what is called when".into(),
                );
            }
        };
        let listed = |joiner| names.iter().map(|name| &name.text).join(joiner);
        let reading = match assumed {
            Assumed::First(result) => {
                let conditions =
                    result.as_ref().map(|it| self.conditions(names, it, source)).transpose()?.unwrap_or_default();
                self.place(names, Role::Initialiser)?;
                let successes = self.require(conditions, true).into_iter().map(|it| format!(", and {it}"));
                format!("{} is called once, first{}", listed(" or "), successes.format(""))
            }
            Assumed::Last => {
                self.place(names, Role::Destructor).map(|()| format!("{} is called once, last", listed(" or ")))?
            }
            Assumed::NeverCalled => {
                self.place(names, Role::Internal).map(|()| format!("no client calls {}", listed(" or ")))?
            }
            Assumed::CalledAnyTime => {
                self.place(names, Role::Api).map(|()| format!("clients call {} at any time", listed(" and ")))?
            }
            Assumed::Succeeds(result) => {
                let conditions = self.conditions(names, result, source)?;
                if conditions.iter().any(|(function, _)| self.spec.functions[*function].role != Role::Initialiser) {
                    return unread(format!("`{}` is not an initialiser; say that it is called first", listed("")));
                }
                self.require(conditions, true).join(", and ")
            }
            Assumed::Requires(condition) => {
                let conditions = self.conditions(names, condition, source)?;
                if conditions.iter().any(|(function, condition)| self.reads_result(*function, condition)) {
                    return unread("a condition on making a call cannot use its `result`".into());
                }
                self.require(conditions, false).join(", and ")
            }
            Assumed::ReturnsAnything => {
                self.leave_open(names).map(|()| format!("{} may return anything", listed(" and ")))?
            }
        };
        Ok(format!("assume: {reading}"))
    }

    fn place(&mut self, names: &[Term], role: Role) -> Binding<()> {
        let functions: Vec<_> = names.iter().map(|name| self.symbols.api_function(name)).try_collect()?;
        let has_other_role = |id: &FunctionId| self.placed.contains(id) && self.spec.functions[*id].role != role;
        if let Some(at) = functions.iter().position(has_other_role) {
            return unread(format!("an earlier assumption says otherwise of when `{}` is called", names[at].text));
        }
        if matches!(role, Role::Initialiser | Role::Destructor)
            && let Some(rival) = self.spec.with_role(role).find(|id| !functions.contains(id))
        {
            let rival = &self.spec.functions[rival].name;
            return unread(format!(
                "the same is assumed of `{rival}`; if it is one or the other, write \"`f` or `g`\""
            ));
        }
        functions.iter().for_each(|id| self.spec.functions[*id].role = role);
        self.placed.extend(functions);
        Ok(())
    }

    /// The condition as it reads for each function.
    fn conditions(&self, names: &[Term], condition: &Formula, source: &Source) -> Binding<Vec<(FunctionId, Expr)>> {
        let lower = |name| {
            let function = self.symbols.api_function(name)?;
            let condition = Lowering::new(self.symbols, Some(function), source).condition(condition)?;
            match formula::reads_old(&condition) {
                true => unread("an assumption cannot speak of the state before a call as well as after it".into()),
                false => Ok((function, condition)),
            }
        };
        names.iter().map(lower).collect()
    }

    fn reads_result(&self, function: FunctionId, condition: &Expr) -> bool {
        let result = self.spec.functions[function].result();
        result.is_some() && condition.reads().iter().any(|place| place.local() == result)
    }

    /// Adds each condition to what is assumed before its function's call, or after it, and says so.
    fn require(&mut self, conditions: Vec<(FunctionId, Expr)>, is_after: bool) -> Vec<String> {
        let add = |(id, condition): (FunctionId, Expr)| {
            let function = &mut self.spec.functions[id];
            let (name, printed) = (&function.name, reading::expr(self.symbols, Some(id), &condition));
            let (slot, reading) = match is_after {
                true => (&mut function.succeeds, format!("clients start only if {name} ends with {printed}")),
                false => (&mut function.requires, format!("{name} requires {printed}")),
            };
            *slot = slot.take().into_iter().chain([condition]).reduce(|a, b| Expr::binary(BinaryOp::And, a, b));
            reading
        };
        conditions.into_iter().map(add).collect()
    }

    fn leave_open(&mut self, names: &[Term]) -> Binding<()> {
        let all = guess::outside_functions(self.symbols.spec);
        if let Some(name) = names.iter().find(|name| !all.iter().any(|outside| **outside == name.text)) {
            return unread(format!("`{}` is not an outside function whose result the C uses", name.text));
        }
        self.outside.retain(|outside| names.iter().all(|name| name.text != **outside));
        Ok(())
    }
}

fn unread<T>(reason: String) -> Binding<T> {
    Err(Refusal::Unread(reason))
}
