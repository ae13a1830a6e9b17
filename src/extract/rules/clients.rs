//! The assumptions, stated or guessed, about what clients pass and how many call at once.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Binding, assumptions::unread, formula::Lowering, names::Symbols, reading};
use crate::{
    analysis::region::may_alias,
    extract::harness::{Guess, Habits, Interface, Pointer, Provenance, Target},
    requirements::{Formula, Passed, Term},
    spec::{Expr, ExprKind, FunctionId, Name, Place, Role, Source, Spec, Type, c_name, fold},
};

/// Enough for a list to have a middle.
const USUALLY_KEPT: u8 = 3;
const MOST_KEPT: i128 = 16;

const ONE_CALL_BACK: &str = "A callback makes at most one call, which makes none in turn, and which no rule is about.";

pub struct Clients<'a> {
    pub symbols: &'a Symbols<'a>,
    pub interface: Interface<'a>,
    pub habits: Habits,
    is_sharing_stated: bool,
    pub is_call_back_limited: bool,
    /// The pointers that are guessed to be NULL at times, whether or not the function tests for that.
    pub nulls: HashSet<(FunctionId, Name)>,
}

impl<'a> Clients<'a> {
    pub fn new(symbols: &'a Symbols, interface: Interface<'a>) -> Self {
        let (habits, nulls) = Default::default();
        Self { symbols, interface, habits, is_sharing_stated: false, is_call_back_limited: false, nulls }
    }

    pub fn share(&mut self, spec: &Spec, name: &Term) -> Binding<String> {
        let (name, names) = (&name.text, self.interface.object_type(spec).map(|ty| self.interface.object_names(&ty)));
        if !names.into_iter().flatten().any(|it| *it == **name) {
            return unread(format!("no initialiser makes `{name}`; say which function is called first"));
        }
        self.is_sharing_stated = true;
        Ok(format!("all clients share {name}"))
    }

    /// Gives the limit.
    pub fn crowd(&mut self, names: &[Term], limit: &Formula, source: &Source) -> Binding<u8> {
        let functions = names.iter().map(|name| self.symbols.api_function(name)).try_collect()?;
        let Some(limit) = self.constant(limit, source)?.and_then(|it| u8::try_from(it).ok()).filter(|it| *it > 0)
        else {
            return unread(format!("the number of threads must be a constant from 1 to {}", u8::MAX));
        };
        self.habits.crowds.push((functions, limit));
        Ok(limit)
    }

    /// Whether the condition needs a mutex to be held that no function only takes, or only gives back.
    pub fn needs_own_lock(&self, condition: &Expr) -> bool {
        let spans_calls = |mutex: &Place| {
            called(self.symbols.spec).any(|id| {
                let steps = self.interface.reached_steps(id);
                let takes = steps.iter().filter_map(|it| it.operation.as_ref()?.mutex()).any(|it| may_alias(it, mutex));
                takes != self.interface.has_effect(id, |kind| kind.released().is_some_and(|it| may_alias(it, mutex)))
            })
        };
        let is_never_held = |part: &Expr| matches!(part.kind(), ExprKind::Held(mutex) if !spans_calls(mutex));
        condition.any(&is_never_held)
            && fold::rewrite(condition, &mut |part| is_never_held(part).then(|| Expr::bool(false))).is_false()
    }

    fn constant(&self, number: &Formula, source: &Source) -> Binding<Option<i128>> {
        Lowering::new(self.symbols, None, source).constant(number)
    }

    /// With no function, it is said of each that clients call. Changes nothing unless it can be honoured for all.
    pub fn pass(
        &mut self,
        spec: &Spec,
        function: Option<&Term>,
        parameter: &Term,
        passed: &Passed,
        source: &Source,
    ) -> Binding<String> {
        let (name, only) =
            (&parameter.text.replace(' ', ""), function.map(|it| self.symbols.api_function(it)).transpose()?);
        let object = self.interface.object_type(spec);
        let mut found = Vec::new();
        for id in only.map_or_else(|| called(spec).collect(), |only| vec![only]) {
            let parameters = self.interface.pointers(id);
            let whole = name.split_once("->").and_then(|(whole, _)| parameters.iter().find(|it| *it.name == *whole));
            let whole = whole.filter(|it| !self.is_handle(spec, id, it, object.as_ref()));
            let fields = whole.and_then(|whole| self.interface.fields(id, whole)).unwrap_or_default();
            let Some(pointer) = parameters.iter().chain(&fields).find(|it| *it.name == **name) else { continue };
            let (target, meaning) = self.target(id, passed, source)?;
            let key = (id, pointer.name.clone());
            if let Some(target) = &target {
                if pointer.is_callback() && *target != Target::Null
                    || self.is_handle(spec, id, pointer, object.as_ref())
                {
                    return unread(format!("`{name}` is a callback or the shared object, not the caller's memory"));
                } else if *target == Target::Itself && pointer.linked_struct().is_none() {
                    return unread(format!("`{name}` is not a field of a struct of the type that it points to"));
                } else if *target == Target::Opaque && !pointer.can_be_opaque() {
                    return unread(format!("only a `void *` can be opaque, and `{name}` is not one"));
                } else if matches!(target, Target::Kept(provenance, _) if pointer.is_field() || !self.has_source(pointer, *provenance, object.as_ref()))
                {
                    return unread(format!("no call leaves a client with a pointer that it could pass as `{name}`"));
                } else if self.habits.targets.get(&key).is_some_and(|earlier| earlier != target) {
                    return unread(format!("an earlier assumption says otherwise of what `{name}` points to"));
                }
            }
            found.push((key, target, format!("{name} of {} {meaning}", spec.functions[id].name)));
        }
        if found.is_empty() {
            let owner = function.map_or("a function that clients call".into(), |it| format!("`{}`", it.text));
            return unread(format!("`{name}` is not a pointer parameter of {owner}"));
        }
        let mut take = |(key, target, reading): (_, Option<Target>, String)| {
            match target {
                Some(target) => self.habits.targets.extend([(key, target)]),
                None => self.habits.may_be_null.extend([key]),
            }
            reading
        };
        Ok(found.into_iter().map(&mut take).join(", and "))
    }

    /// With how it reads.
    fn target(&self, function: FunctionId, passed: &Passed, source: &Source) -> Binding<(Option<Target>, String)> {
        let sized = |size, target: fn(Expr) -> Target, unit| {
            let size = Lowering::new(self.symbols, Some(function), source).number(size)?;
            let code = &self.symbols.spec.functions[function];
            if size.reads().iter().any(|place| place.local().is_some() && place.local() == code.result()) {
                return unread("the size of an argument cannot depend on the `result`".into());
            }
            let reading = format!("points to {unit}[{}]", reading::expr(self.symbols, Some(function), &size));
            Ok((Some(target(size)), reading))
        };
        match passed {
            Passed::Elements(count) => sized(count, Target::Elements, "elements"),
            Passed::Bytes(size) => sized(size, Target::Bytes, "bytes"),
            Passed::Text(length) => match self.constant(length, source)?.and_then(|it| u64::try_from(it).ok()) {
                Some(length) => Ok((Some(Target::Text(length)), format!("is a string no longer than {length}"))),
                None => unread("the length of a string must be a constant that is not negative".into()),
            },
            Passed::Within(block) => {
                let Formula::Term(term) = block else { return unread("name a pointer or an array".into()) };
                let block = Lowering::new(self.symbols, Some(function), source).operand(term)?;
                match block.ty().is_pointer() && block.reads().iter().any(|it| it.is_shared()) {
                    true => Ok((Some(Target::Within(block)), format!("points into {}", term.text))),
                    false => unread(format!("`{}` is not a pointer that the library keeps", term.text)),
                }
            }
            Passed::Opaque => Ok((Some(Target::Opaque), "is opaque".into())),
            Passed::Itself => Ok((Some(Target::Itself), "points to its own struct".into())),
            Passed::Null => Ok((Some(Target::Null), "is NULL".into())),
            Passed::Kept { is_lent, is_given_back } => {
                let (provenance, reading) = match is_lent {
                    true => (Provenance::Lent, "is the client's own, and was kept by an earlier call"),
                    false => (Provenance::HandedOut, "is a live pointer that an earlier call handed out"),
                };
                let end = if *is_given_back { ", and is not passed again" } else { "" };
                Ok((Some(Target::Kept(provenance, *is_given_back)), format!("{reading}{end}")))
            }
            Passed::MayBeNull => Ok((None, "may be NULL".into())),
        }
    }

    fn is_handle(&self, spec: &Spec, function: FunctionId, pointer: &Pointer, object: Option<&Type>) -> bool {
        let handle = object.and_then(|ty| self.interface.handle(function, spec.functions[function].role, ty));
        handle.is_some_and(|handle| handle.name == pointer.name)
    }

    fn has_source(&self, pointer: &Pointer, provenance: Provenance, object: Option<&Type>) -> bool {
        let pointee = self.interface.kept_type(pointer);
        match provenance {
            Provenance::HandedOut => self.interface.hands_out(&pointee, object),
            Provenance::Lent => self.interface.is_lent(&pointee),
        }
    }

    pub fn keep(&mut self, most: &Formula, source: &Source) -> Binding<String> {
        match self.constant(most, source)?.filter(|it| (1..=MOST_KEPT).contains(it)) {
            Some(most) => self.habits.most_kept = most as u8,
            None => return unread(format!("the number of pointers must be a constant from 1 to {MOST_KEPT}")),
        }
        Ok(format!("clients keep {} pointers of each type, and never pass the others", self.habits.most_kept))
    }

    /// `callbacks` must be outside functions.
    pub fn call_back(&mut self, spec: &Spec, callbacks: &[Term], names: &[Term]) -> Binding<String> {
        let functions: Vec<_> = names.iter().map(|name| self.symbols.api_function(name)).try_collect()?;
        let is_special =
            |id: &FunctionId| spec.functions[*id].role != Role::Api || spec.functions[*id].priority.is_some();
        if let Some(at) = functions.iter().position(is_special) {
            return unread(format!("clients do not call `{}` at any time, so no callback may", names[at].text));
        }
        let pairs = callbacks.iter().map(|it| it.text.as_str().into()).cartesian_product(functions);
        self.habits.reentries = self.habits.reentries.drain(..).chain(pairs).unique().collect();
        let [callbacks, names] = [callbacks, names].map(|it| it.iter().map(|name| &name.text).join(" or "));
        Ok(format!("{callbacks} may call {names}, on its own thread"))
    }

    /// The sentences for what nothing has said of the pointer arguments, and those of them that limit verdicts.
    pub fn guess_arguments(&self, spec: &Spec) -> (Vec<String>, Vec<String>) {
        let object = self.interface.object_type(spec);
        let shared = object.iter().filter(|_| !self.is_sharing_stated).flat_map(|ty| self.interface.object_names(ty));
        let sharing = shared.take(1).map(|name| format!("All clients share the object `{name}`."));
        let pointers = called(spec).flat_map(|id| self.interface.pointers(id).iter().map(move |it| (id, it.clone())));
        let (guesses, limits) = self.guess_pointers(spec, pointers);
        (sharing.chain(guesses).collect(), limits)
    }

    /// The same for the fields of the structs that clients pass, once it is settled which those are.
    pub fn guess_fields(&self, spec: &Spec) -> (Vec<String>, Vec<String>) {
        let is_struct = |id, it: &Pointer| {
            let target = self.habits.targets.get(&(id, it.name.clone()));
            matches!(target, Some(Target::Elements(count)) if fold::rewrite(count, &mut |_| None).is_true())
        };
        let wholes = called(spec).flat_map(|id| self.interface.pointers(id).iter().map(move |it| (id, it)));
        let fields = wholes.filter(|(id, it)| is_struct(*id, it)).flat_map(|(id, whole)| {
            self.interface.fields(id, whole).into_iter().flatten().map(move |field| (id, field))
        });
        self.guess_pointers(spec, fields)
    }

    fn guess_pointers(
        &self,
        spec: &Spec,
        pointers: impl Iterator<Item = (FunctionId, Pointer)>,
    ) -> (Vec<String>, Vec<String>) {
        let (object, mut guesses, mut limits) = (self.interface.object_type(spec), Vec::new(), Vec::new());
        for (id, pointer) in pointers {
            let subject = format!("In `{}`, `{}`", c_name(&spec.functions[id].name), pointer.name);
            let key = (id, pointer.name.clone());
            let mut is_null = self.habits.targets.get(&key) == Some(&Target::Null);
            let is_settled = pointer.is_callback()
                || self.is_handle(spec, id, &pointer, object.as_ref())
                || self.habits.targets.contains_key(&key);
            if !is_settled {
                let Ok(guess) = self.interface.guess(id, &pointer, object.as_ref()) else { continue };
                let sentence = format!("{subject} {}.", predicate(&guess, spec));
                is_null = matches!(guess, Guess::Null);
                // Such memory is new in each call, so no other pointer is ever equal to it.
                let is_apart =
                    pointer.usage.is_compared && matches!(guess, Guess::Elements(_) | Guess::Bytes(_) | Guess::Text);
                limits.extend((is_apart || matches!(guess, Guess::Null | Guess::Itself)).then(|| sentence.clone()));
                guesses.push(sentence);
            }
            if pointer.is_callback() && pointer.usage.is_compared && !is_null {
                limits.push(format!("{subject} is always the same function."));
            }
            let has_case = pointer.usage.is_tested || self.nulls.contains(&key);
            if has_case && !is_null && !self.habits.may_be_null.contains(&key) {
                guesses.push(format!("{subject} may be NULL."));
            }
        }
        (guesses, limits)
    }

    /// The sentences that bound what clients keep, and what callbacks do.
    pub fn guess_habits(&self) -> Vec<String> {
        let keeps = self.habits.most_kept == 0 && self.habits.targets.values().any(|it| matches!(it, Target::Kept(..)));
        let calls_back = !self.habits.reentries.is_empty() && !self.is_call_back_limited;
        let keeps = keeps.then(|| format!("Clients keep at most {USUALLY_KEPT} pointers of each type."));
        keeps.into_iter().chain(calls_back.then(|| ONE_CALL_BACK.into())).collect()
    }
}

fn called(spec: &Spec) -> impl Iterator<Item = FunctionId> {
    spec.functions.iter().filter(|(_, function)| function.role != Role::Internal).map(|(id, _)| id)
}

fn predicate(guess: &Guess, spec: &Spec) -> String {
    match guess {
        Guess::Elements(count) if count == "1" => "points to 1 element".into(),
        Guess::Elements(count) => format!("points to `{count}` elements"),
        Guess::Bytes(size) => format!("points to `{size}` bytes"),
        Guess::Text => {
            format!("points to a string of at most {} characters", spec.layout.most_elements(&Type::Void) - 1)
        }
        Guess::Within(block) => format!("points into `{block}`"),
        Guess::Opaque => "is an opaque value".into(),
        Guess::Null => "is NULL".into(),
        Guess::Itself => "points to its own struct".into(),
        Guess::Kept(provenance, is_given_back) => {
            let source = if *provenance == Provenance::Lent {
                "was passed to the API earlier"
            } else {
                "was handed out by the API"
            };
            format!("{source}{}", if *is_given_back { ", and is given back" } else { "" })
        }
    }
}
