//! The assumptions, stated or guessed, about what clients pass and how many call at once.

use itertools::Itertools;

use super::{Binding, assumptions::unread, formula::Lowering, names::Symbols, reading};
use crate::{
    extract::harness::{Guess, Habits, Interface, Pointer, Target, compared_with, upper_bound},
    requirements::{Formula, Passed, Term},
    spec::{Expr, Function, FunctionId, Place, Role, Source, Spec, Type, c_name, text::promote},
};

/// A length that nothing bounds is taken to be at most this, or just past a constant that matters to the function.
const USUAL_LENGTH: i128 = 4;
const LONGEST_GUESS: i128 = 65;

const USUAL_CHARACTERS: u64 = 3;

pub struct Clients<'a> {
    symbols: &'a Symbols<'a>,
    pub interface: Interface<'a>,
    pub habits: Habits,
    is_sharing_stated: bool,
}

impl<'a> Clients<'a> {
    pub fn new(symbols: &'a Symbols, interface: Interface<'a>) -> Self {
        Self { symbols, interface, habits: Habits::default(), is_sharing_stated: false }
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
        let (name, only) = (&parameter.text, function.map(|it| self.symbols.api_function(it)).transpose()?);
        let object = self.interface.object_type(spec);
        let mut found = Vec::new();
        for id in only.map_or_else(|| called(spec).collect(), |only| vec![only]) {
            let Some(pointer) = self.interface.pointers(id).iter().find(|it| *it.name == **name) else { continue };
            let (target, meaning) = self.target(id, passed, source)?;
            let key = (id, pointer.local);
            if let Some(target) = &target {
                if pointer.is_callback() || self.is_handle(spec, id, pointer, object.as_ref()) {
                    return unread(format!("`{name}` is a callback or the shared object, not the caller's memory"));
                } else if *target == Target::Opaque && !pointer.is_void() {
                    return unread(format!("only a `void *` can be opaque, and `{name}` is not one"));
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
            Passed::Opaque => Ok((Some(Target::Opaque), "is opaque".into())),
            Passed::MayBeNull => Ok((None, "may be NULL".into())),
        }
    }

    fn is_handle(&self, spec: &Spec, function: FunctionId, pointer: &Pointer, object: Option<&Type>) -> bool {
        let handle = object.and_then(|ty| self.interface.handle(function, spec.functions[function].role, ty));
        handle.is_some_and(|handle| handle.local == pointer.local)
    }

    /// The sentences for what nothing has said of the pointer arguments, and those of them that bound a length.
    pub fn guess_arguments(&self, spec: &Spec) -> (Vec<String>, Vec<String>) {
        let object = self.interface.object_type(spec);
        let shared = object.iter().filter(|_| !self.is_sharing_stated).flat_map(|ty| self.interface.object_names(ty));
        let mut guesses = shared.take(1).map(|name| format!("All clients share the object `{name}`.")).collect_vec();
        let mut limits = Vec::new();
        for (id, pointer) in called(spec).flat_map(|id| self.interface.pointers(id).iter().map(move |it| (id, it))) {
            let subject = format!("In `{}`, `{}`", c_name(&spec.functions[id].name), pointer.name);
            let key = (id, pointer.local);
            let is_settled = pointer.is_callback()
                || self.is_handle(spec, id, pointer, object.as_ref())
                || self.habits.targets.contains_key(&key);
            if !is_settled {
                let Ok(guess) = self.interface.guess(id, pointer, object.as_ref()) else { continue };
                let sentence = format!("{subject} {}.", predicate(&guess));
                limits.extend(matches!(guess, Guess::Text).then(|| sentence.clone()));
                guesses.push(sentence);
            }
            if pointer.usage.is_tested && !self.habits.may_be_null.contains(&key) {
                guesses.push(format!("{subject} may be NULL."));
            }
        }
        (guesses, limits)
    }

    /// A sentence for each length of a buffer that the conditions on its function leave unbounded.
    pub fn guess_bounds<'c>(&self, conditions: &dyn Fn(FunctionId) -> &'c [Expr]) -> Vec<String> {
        let sizes = self.habits.targets.iter().filter_map(|((id, _), target)| match target {
            Target::Elements(size) | Target::Bytes(size) => Some((*id, size)),
            Target::Text(_) | Target::Opaque => None,
        });
        let open = sizes.filter(|(id, size)| upper_bound(size, conditions(*id)).is_none());
        let lengths = open.flat_map(|(id, size)| size.reads().into_iter().map(move |length| (id, length))).unique();
        let is_open = |(id, length): &(FunctionId, &Place)| {
            let is_passed = !length.is_shared() || length.path.is_empty() && length.global().is_none();
            is_passed && !length.ty().is_pointer() && upper_bound(&length.read(), conditions(*id)).is_none()
        };
        let sentence = |(id, length): (FunctionId, &Place)| {
            let function = &self.symbols.spec.functions[id];
            let compared = compared_with(function, &length.read());
            let notable = compared.iter().copied().chain(array_lengths(function)).map(|it| it.saturating_add(1));
            let most = notable.filter(|&it| it <= LONGEST_GUESS).fold(USUAL_LENGTH, i128::max);
            let name = match length.local() {
                Some(local) if length.path.is_empty() => c_name(&function.locals[local].name).into(),
                _ => reading::expr(self.symbols, Some(id), &promote(length.read())),
            };
            // A function that refuses a negative length is given some.
            let is_signed = length.ty().representation().signed && compared.iter().all(|&it| it > 1);
            let least = if is_signed { format!("{name} >= 0 && ") } else { String::new() };
            format!("`{}` is called only when `{least}{name} <= {most}`.", c_name(&function.name))
        };
        lengths.filter(is_open).map(sentence).collect()
    }
}

fn called(spec: &Spec) -> impl Iterator<Item = FunctionId> {
    spec.functions.iter().filter(|(_, function)| function.role != Role::Internal).map(|(id, _)| id)
}

fn predicate(guess: &Guess) -> String {
    match guess {
        Guess::Elements(count) if count == "1" => "points to 1 element".into(),
        Guess::Elements(count) => format!("points to `{count}` elements"),
        Guess::Bytes(size) => format!("points to `{size}` bytes"),
        Guess::Text => format!("points to a string of at most {USUAL_CHARACTERS} characters"),
        Guess::Opaque => "is an opaque value".into(),
    }
}

/// Of the arrays that the function stores in, which a longer buffer might overrun.
fn array_lengths(function: &Function) -> impl Iterator<Item = i128> {
    let updates = function.steps.values().flat_map(|step| &step.cases).flat_map(|case| &case.updates);
    updates.flat_map(|update| update.place.projections()).filter_map(|(ty, _)| match ty {
        Type::Array(_, length) => Some(i128::from(*length)),
        _ => None,
    })
}
