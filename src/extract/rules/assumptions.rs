//! What the assumptions, stated or guessed, say of each function.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Binding, Refusal,
    clients::Clients,
    formula::{self, Lowering},
    guess,
    interrupts::Interrupts,
    names::Symbols,
    reading,
};
use crate::{
    c::Oddity,
    error::Diagnostic,
    extract::harness::{Harness, Interface, Making, Target, USUAL_CHARACTERS, outside},
    requirements::{self, Assumed, Form, Formula, Sentence, Term},
    spec::{
        Assumption, Expr, FunctionId, Name, Role, Source, Spec, Type, UnaryOp,
        plant::{self, Plant},
    },
};

const WHOLE_PROGRAM: &str = "this is a whole program, with `main`, so its own code decides what is called when";

pub struct Assumptions<'a> {
    symbols: &'a Symbols<'a>,
    spec: Spec,
    /// The functions that have been given a role, by a sentence or by a guess.
    placed: HashSet<FunctionId>,
    conditions: BTreeMap<(FunctionId, Moment), Vec<Expr>>,
    /// The outside functions, each with whether a sentence speaks of it.
    outside: IndexMap<Name, bool>,
    clients: Clients<'a>,
    interrupts: Interrupts<'a>,
    guesses: Vec<String>,
}

/// The spec under the assumptions.
pub struct Settled {
    /// The harness is declared in it, but not installed.
    pub spec: Spec,
    pub harness: Harness,
    pub guesses: Vec<String>,
    /// Those of the guesses that leave out runs which real clients might make.
    pub limits: Vec<String>,
    /// How short searches keep the buffers, in sentences.
    pub search_bounds: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

/// When a condition on a call is assumed to hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    Call,
    Return,
}

impl<'a> Assumptions<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        Self {
            symbols,
            spec: symbols.spec.clone(),
            placed: HashSet::new(),
            conditions: BTreeMap::new(),
            outside: guess::outside_functions(symbols.spec).into_iter().map(|name| (name, false)).collect(),
            clients: Clients::new(symbols, Interface::new(symbols.program)),
            interrupts: Interrupts::new(symbols),
            guesses: Vec::new(),
        }
    }

    /// Fixes the role of each function that the other spec has too.
    pub fn take_roles(&mut self, other: &Spec) {
        let roles: HashMap<_, _> = other.functions.values().map(|function| (&function.name, function.role)).collect();
        for (id, function) in self.spec.functions.iter_mut().filter(|(_, function)| function.role == Role::Api) {
            if let Some(&role) = roles.get(&function.name) {
                function.role = role;
                self.placed.insert(id);
            }
        }
    }

    /// Takes on the assumptions among the sentences, and gives the reading of each by its position.
    pub fn state(&mut self, sentences: &[&Sentence]) -> HashMap<usize, Binding<String>> {
        // The C reader's own guesses have no alternative, so they are known by their words.
        let mut repeated = HashMap::new();
        for (at, sentence) in sentences.iter().enumerate() {
            let is_same = |guess: &mut Assumption| guess.source.is_none() && guess.text == sentence.text;
            let guesses = self.spec.assumptions.extract_if(.., is_same);
            repeated.extend(guesses.map(|_| (at, Ok("assume: as bimap would have guessed".into()))));
        }
        let stated = sentences.iter().enumerate().filter(|(_, it)| it.form.is_assumption());
        // These may be said of an initialiser, or of its object, that is only guessed.
        let (late, early): (Vec<_>, Vec<_>) = stated.partition(|(_, it)| {
            matches!(
                it.form,
                Form::Assume(_, Assumed::Succeeds(_) | Assumed::MayCall(_))
                    | Form::Shares(_)
                    | Form::Passes { .. }
                    | Form::StartsMasked(_)
            )
        });
        let mut readings: HashMap<_, _> = early.into_iter().map(|(at, sentence)| (at, self.take(sentence))).collect();
        self.placed.extend(self.interrupts.settle(&mut self.spec));
        self.guess(guess::roles(self.symbols.program, &self.clients.interface, &self.spec, &self.placed));
        readings.extend(late.into_iter().map(|(at, sentence)| (at, self.take(sentence))));
        readings.extend(repeated);
        readings
    }

    /// Has clients pass NULL wherever these rules, or earlier guesses, allow for it.
    pub fn expect_nulls<'f>(&mut self, forms: impl IntoIterator<Item = &'f Form>) {
        self.clients.nulls = forms.into_iter().flat_map(|form| self.clients.expected_nulls(form)).collect();
    }

    pub fn finish(mut self) -> Settled {
        let open =
            self.spec.with_role(Role::Initialiser).filter(|id| !self.conditions.contains_key(&(*id, Moment::Return)));
        let (interface, program) = (&self.clients.interface, self.symbols.program);
        let object = interface.object_type(&self.spec);
        let fills = |id| object.as_ref().is_some_and(|ty| interface.making(id, ty) == Some(Making::Fills));
        self.guess(open.flat_map(|id| guess::successes(program, &self.spec.functions[id], fills(id))).collect());
        let (guesses, mut limits) = self.clients.guess_arguments(&self.spec);
        self.guess(guesses);
        let (guesses, more_limits) = self.clients.guess_fields(&self.spec);
        self.guess(guesses);
        let habits = self.clients.guess_habits();
        limits.extend(more_limits.into_iter().chain(habits.clone()));
        self.guess(habits);
        let order = Oddity::AddressOrder
            .is_in(&self.spec)
            .then(|| "Objects lie in the order in which they are made.".to_string());
        limits.extend(order.clone());
        self.guess(Vec::from_iter(order));
        let stated = |id| self.conditions.get(&(id, Moment::Call)).map_or(&[][..], Vec::as_slice);
        let lengths = self.clients.guess_lengths(&stated);
        limits.extend(lengths.limits);
        self.guess(lengths.guesses);
        let mut search_bounds = self.bound_searches(lengths.search_bounds);
        let has_long_string = self.clients.habits.targets.values().any(Target::is_long_string);
        search_bounds.extend(has_long_string.then(|| format!("Strings have at most {USUAL_CHARACTERS} characters.")));
        self.guess(Vec::from_iter(self.interrupts.guess_start(&self.spec)));
        let unmentioned = self
            .outside
            .iter()
            .filter(|(name, is_stated)| !**is_stated && !self.interrupts.only_masks(&self.spec, name));
        self.guesses.extend(unmentioned.map(|(name, _)| format!("`{name}` returns any value.")));
        for ((id, moment), conditions) in &self.conditions {
            let all = Some(formula::conjunction(conditions));
            match moment {
                Moment::Call => self.spec.functions[*id].requires = all,
                Moment::Return => self.spec.functions[*id].succeeds = all,
            }
        }
        // With nothing else to call, no two calls can meet.
        self.spec.serial |= self.spec.plant.is_some() && self.spec.with_role(Role::Api).count() == 1;
        let Interrupts { masks, start_masked, warnings, .. } = self.interrupts;
        self.clients.habits.awaited_masks = (start_masked == Some(true)).then_some(masks);
        let harness = Harness::declare(&mut self.spec, &self.clients.interface, &self.clients.habits);
        Settled { spec: self.spec, harness, guesses: self.guesses, limits, search_bounds, warnings }
    }

    /// A guess is read like any other sentence, so it means the same if it is pasted into the document.
    fn guess(&mut self, sentences: Vec<String>) {
        for text in sentences {
            if self.apply(&requirements::assumption(&text), &Source::new("", 0)).is_ok() {
                self.guesses.push(text);
            }
        }
    }

    /// Takes on conditions on calls for searches alone, and gives those that could be read.
    fn bound_searches(&mut self, mut sentences: Vec<String>) -> Vec<String> {
        sentences.retain(|text| {
            let Form::Assume(names, Assumed::Requires(condition)) = requirements::assumption(text) else {
                return false;
            };
            let Ok(conditions) = self.preconditions(&names, &condition, &Source::new("", 0)) else { return false };
            let bounds = conditions.into_iter().map(|(id, it)| (id, Expr::unary(UnaryOp::SearchBound, it)));
            !self.require(bounds.collect(), Moment::Call).is_empty()
        });
        sentences
    }

    fn take(&mut self, sentence: &Sentence) -> Binding<String> {
        self.symbols.check(sentence).map_err(|refusal| match (refusal, &sentence.form) {
            (Refusal::BadInput(problems), Form::Assume(_, Assumed::Masks(_))) => {
                let help = "name a function; if this is a macro, wrap it in one";
                Refusal::BadInput(problems.into_iter().map(|problem| problem.help(help)).collect())
            }
            (other, _) => other,
        })?;
        self.apply(&sentence.form, &sentence.source).map_err(|refusal| match refusal {
            Refusal::Unsupported(reason) => Refusal::Unread(reason),
            other => other,
        })
    }

    /// Changes nothing unless all of the sentence can be honoured.
    fn apply(&mut self, form: &Form, source: &Source) -> Binding<String> {
        let (names, assumed) = match form {
            Form::Assume(names, assumed) => (names, assumed),
            Form::AllocationSucceeds => {
                outside::let_allocation_succeed(&mut self.spec);
                return Ok("assume: allocation succeeds".into());
            }
            Form::Atomic(names) => {
                return self.interrupts.make_atomic(&mut self.spec, names, source).map(|it| format!("assume: {it}"));
            }
            Form::StartsMasked(is_masked) => {
                return self.interrupts.start(&self.spec, *is_masked).map(|it| format!("assume: {it}"));
            }
            Form::ErrorsFirst => {
                return Ok(
                    "assume: a rule with no condition yields to errors, and to its function's other rules".into()
                );
            }
            Form::Keeps(most) => return self.clients.keep(most, source).map(|it| format!("assume: {it}")),
            Form::CallsBackOnce => {
                self.clients.is_call_back_limited = true;
                return Ok("assume: a callback makes one call at most".into());
            }
            Form::Shares(name) => return self.clients.share(&self.spec, name).map(|it| format!("assume: {it}")),
            Form::Passes { function, parameter, passed } if self.spec.main().is_none() || self.spec.has_handlers() => {
                let reading = self.clients.pass(&self.spec, function.as_ref(), parameter, passed, source)?;
                return Ok(format!("assume: {reading}"));
            }
            Form::Plant(text, function, _) if self.spec.main().is_none() => return self.attach(text, function, source),
            Form::Serial if self.spec.main().is_none() => {
                self.spec.serial = true;
                return Ok("assume: calls are made one at a time".into());
            }
            _ => return unread(WHOLE_PROGRAM.into()),
        };
        let listed = |joiner| names.iter().map(|name| &name.text).join(joiner);
        let reading = match assumed {
            Assumed::First(result) => {
                let conditions =
                    result.as_ref().map(|it| self.lowered(names, it, source)).transpose()?.unwrap_or_default();
                self.place(names, Role::Initialiser)?;
                let successes = self.require(conditions, Moment::Return).into_iter().map(|it| format!(", and {it}"));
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
                let conditions = self.lowered(names, result, source)?;
                if conditions.iter().any(|(function, _)| self.spec.functions[*function].role != Role::Initialiser) {
                    return unread(format!("`{}` is not an initialiser; say that it is called first", listed("")));
                }
                self.require(conditions, Moment::Return).join(", and ")
            }
            Assumed::Requires(condition) => {
                let conditions = match condition {
                    Formula::Not(excluded) => {
                        let excluded = self.preconditions(names, excluded, source)?.into_iter();
                        excluded.map(|(id, it)| (id, formula::unless(it))).collect()
                    }
                    _ => self.preconditions(names, condition, source)?,
                };
                if conditions.iter().any(|(_, it)| self.clients.needs_own_lock(it)) {
                    return unread("clients lock only through the API, which never leaves that mutex held".into());
                }
                self.require(conditions, Moment::Call).join(", and ")
            }
            Assumed::ReturnsAnything => {
                self.leave_open(names).map(|()| format!("{} may return anything", listed(" and ")))?
            }
            Assumed::Returns(result) => {
                format!("{} returns only with {}", listed(" and "), self.limit(names, result, source)?)
            }
            Assumed::Handles { priority, enabled } => {
                let priority = self.interrupts.priority(priority.as_ref(), source)?;
                let conditions = enabled.as_ref().map(|it| self.preconditions(names, it, source)).transpose()?;
                self.make_handlers(names, priority)?;
                let conditions = self
                    .require(conditions.unwrap_or_default(), Moment::Call)
                    .into_iter()
                    .map(|it| format!(", and {it}"));
                format!("{} may interrupt at priority {priority}{}", listed(" and "), conditions.format(""))
            }
            Assumed::MayCall(functions) => match names.iter().find(|name| !self.outside.contains_key(&*name.text)) {
                Some(name) => {
                    return unread(format!(
                        "`{}` is neither a callback nor an outside function that the C calls",
                        name.text
                    ));
                }
                None => self.clients.call_back(&self.spec, names, functions)?,
            },
            Assumed::Masks(masking) => self.interrupts.mask(names, *masking)?,
            Assumed::AtMost(limit) => {
                let limit = self.clients.crowd(names, limit, source)?;
                format!("calls of {} are in progress at most {limit} at a time", listed(" and "))
            }
        };
        Ok(format!("assume: {reading}"))
    }

    /// The steps let one client at a time make the plant's call, with any arguments.
    fn attach(&mut self, text: &str, function: &Term, source: &Source) -> Binding<String> {
        if self.spec.plant.is_some() {
            return unread("there is a plant already; put all the lines in one".into());
        }
        let names = std::slice::from_ref(function);
        let code = &self.symbols.spec.functions[self.symbols.api_function(function)?];
        let arguments = Plant::parse(text).map_or(0, |it| it.arguments.len());
        let parameters = code.parameters().map(|it| &code.locals[it].ty).collect_vec();
        if parameters.len() != arguments || !parameters.iter().all(|it| matches!(it, Type::Int(_) | Type::Bool)) {
            return unread(format!(
                "the plant must pass each parameter of `{}`, and each be an integer",
                function.text
            ));
        }
        self.place(names, Role::Api)?;
        self.clients.crowd(names, &Formula::Term(Term::code("1", 0)), source)?;
        self.spec.plant = Some(plant::Written { text: text.into(), source: source.clone() });
        Ok(format!("assume: only the plant calls {}", function.text))
    }

    fn place(&mut self, names: &[Term], role: Role) -> Binding<()> {
        let functions: Vec<_> = names.iter().map(|name| self.symbols.api_function(name)).try_collect()?;
        let has_other_role = |id: &FunctionId| {
            let function = &self.spec.functions[*id];
            function.priority.is_some() || self.placed.contains(id) && function.role != role
        };
        if self.spec.main().is_some() && role != Role::Internal {
            return unread(WHOLE_PROGRAM.into());
        }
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
        self.interrupts.clear(&functions);
        self.placed.extend(functions);
        Ok(())
    }

    fn make_handlers(&mut self, names: &[Term], priority: u16) -> Binding<()> {
        let functions: Vec<_> = names.iter().map(|name| self.symbols.api_function(name)).try_collect()?;
        let is_other = |id: &FunctionId| {
            let function = &self.spec.functions[*id];
            function.priority.map_or(!self.interrupts.is_suspect(*id), |earlier| earlier != priority)
        };
        if let Some(at) = functions.iter().position(is_other) {
            return unread(format!("an earlier assumption says otherwise of when `{}` runs", names[at].text));
        }
        functions.iter().for_each(|id| self.spec.functions[*id].priority = Some(priority));
        self.interrupts.clear(&functions);
        Ok(())
    }

    fn preconditions(&self, names: &[Term], condition: &Formula, source: &Source) -> Binding<Vec<(FunctionId, Expr)>> {
        let conditions = self.lowered(names, condition, source)?;
        if conditions.iter().any(|(function, condition)| self.reads_result(*function, condition)) {
            return unread("a condition on making a call cannot use its `result`".into());
        }
        Ok(conditions)
    }

    /// The condition as it reads for each function.
    fn lowered(&self, names: &[Term], condition: &Formula, source: &Source) -> Binding<Vec<(FunctionId, Expr)>> {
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
        let locals = &self.spec.functions[function].locals;
        condition.reads().iter().filter_map(|place| place.local()).any(|local| !locals[local].kind.is_passed())
    }

    /// Takes on each function's condition, and says so.
    fn require(&mut self, conditions: Vec<(FunctionId, Expr)>, moment: Moment) -> Vec<String> {
        let add = |(id, condition): (FunctionId, Expr)| {
            let (name, printed) = (&self.spec.functions[id].name, reading::expr(self.symbols, Some(id), &condition));
            self.conditions.entry((id, moment)).or_default().push(condition);
            match moment {
                Moment::Call => format!("{name} requires {printed}"),
                Moment::Return => format!("clients start only if {name} ends with {printed}"),
            }
        };
        conditions.into_iter().map(add).collect()
    }

    /// Takes on a condition on the results of outside functions, and prints it.
    fn limit(&mut self, names: &[Term], result: &Formula, source: &Source) -> Binding<String> {
        let mut limited = Vec::new();
        for name in names {
            let calls = outside::calls(&self.spec, &name.text, self.symbols.program.limits_result(&name.text));
            if calls.is_empty() {
                return no_outside_function(name);
            }
            for call in calls {
                let condition = Lowering::returning(self.symbols, &call.result, source).in_one_state(result)?;
                if condition.reads().iter().any(|place| place.is_shared()) {
                    return unread("what an outside function returns can be compared only with constants".into());
                }
                limited.push((call, condition));
            }
        }
        self.leave_open(names)?;
        limited.iter().for_each(|(call, condition)| call.assume(&mut self.spec, condition));
        Ok(limited.iter().map(|(call, it)| reading::of_result(self.symbols, &call.result, it)).unique().join(", and "))
    }

    fn leave_open(&mut self, names: &[Term]) -> Binding<()> {
        if let Some(name) = names.iter().find(|name| !self.outside.contains_key(&*name.text)) {
            return no_outside_function(name);
        }
        self.outside.extend(names.iter().map(|name| (name.text.as_str().into(), true)));
        Ok(())
    }
}

fn no_outside_function<T>(name: &Term) -> Binding<T> {
    unread(format!("`{}` is not an outside function whose result the C uses", name.text))
}

pub fn unread<T>(reason: String) -> Binding<T> {
    Err(Refusal::Unread(reason))
}
