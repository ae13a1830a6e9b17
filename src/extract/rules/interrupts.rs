//! The assumptions, stated or guessed, about interrupts.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Binding, assumptions::unread, formula::Lowering, names::Symbols};
use crate::{
    c,
    error::Diagnostic,
    extract::harness::interrupts::{self, Masks},
    requirements::{Assumed, Form, Formula, Masking, Sentence, Term},
    spec::{Choice, FunctionId, Operation, Source, Spec, Type, Unmodelled, c_name},
};

/// The priority of a handler of which none is stated is 0.
const MAX_PRIORITY: u16 = 1000;

/// What the C reader must know beforehand.
pub fn stated<'s>(sentences: impl IntoIterator<Item = &'s Sentence>) -> c::Interrupts {
    let mut stated = c::Interrupts::default();
    for sentence in sentences {
        let Form::Assume(names, assumed) = &sentence.form else { continue };
        let names = names.iter().map(|name| name.text.clone());
        match assumed {
            Assumed::Handles { .. } => stated.handlers.extend(names),
            Assumed::Masks(masking) => stated.masks.extend(names.map(|name| (name, meaning(*masking)))),
            _ => {}
        }
    }
    stated
}

fn meaning(masking: Masking) -> c::Meaning {
    match masking {
        Masking::Masks => c::Meaning::MaskInterrupts,
        Masking::Unmasks => c::Meaning::UnmaskInterrupts,
        Masking::Restores => c::Meaning::RestoreInterrupts,
    }
}

pub struct Interrupts<'a> {
    symbols: &'a Symbols<'a>,
    pub masks: Masks,
    /// Whether they are masked as `main` starts, once that is stated or guessed.
    pub start_masked: Option<bool>,
    pub warnings: Vec<Diagnostic>,
    /// The functions that look like handlers, and of which nothing has been said.
    suspects: BTreeSet<FunctionId>,
}

impl<'a> Interrupts<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        let (masks, suspects) = (Masks::of(symbols.program), symbols.program.handlers().collect());
        Self { symbols, masks, start_masked: None, warnings: Vec::new(), suspects }
    }

    pub fn is_suspect(&self, function: FunctionId) -> bool {
        self.suspects.contains(&function)
    }

    /// A sentence says when clients call these, if ever.
    pub fn clear(&mut self, functions: &[FunctionId]) {
        self.suspects.retain(|suspect| !functions.contains(suspect));
    }

    pub fn priority(&self, stated: Option<&Formula>, source: &Source) -> Binding<u16> {
        let number = stated.map_or(Ok(Some(0)), |it| Lowering::new(self.symbols, None, source).constant(it))?;
        match number.and_then(|it| u16::try_from(it).ok()).filter(|it| *it <= MAX_PRIORITY) {
            Some(priority) => Ok(priority),
            None => unread(format!("a priority must be a constant from 0 to {MAX_PRIORITY}")),
        }
    }

    /// The reader has already given them their meaning, if it could.
    pub fn mask(&self, names: &[Term], masking: Masking) -> Binding<String> {
        for Term { text: name, .. } in names {
            if !self.symbols.is_function(name) {
                return unread(format!("`{name}` is not the name of a function; name the one that it stands for"));
            } else if let Err(why) = self.symbols.program.check_meaning(name, meaning(masking)) {
                return unread(format!("`{name}` cannot be given this meaning, since {why}"));
            }
        }
        let does = match masking {
            Masking::Masks => "masks interrupts, so that nothing else runs",
            Masking::Unmasks => "unmasks interrupts or, given a saved value, restores them",
            Masking::Restores => "undoes the last masking of interrupts",
        };
        Ok(format!("{} {does}", names.iter().map(|name| &name.text).join(" or ")))
    }

    pub fn make_atomic(&mut self, spec: &mut Spec, terms: &[Term], source: &Source) -> Binding<String> {
        let mut places = Vec::new();
        for term in terms {
            // The shared object has no name yet but as a parameter.
            let place = |function| Lowering::new(self.symbols, function, source).place(term);
            let place =
                place(None).or_else(|why| spec.functions.keys().find_map(|id| place(Some(id)).ok()).ok_or(why))?;
            if !interrupts::can_be_atomic(&place) {
                return unread(format!("`{}` is neither a variable of the file nor a field", term.text));
            }
            places.push((&term.text, place));
        }
        for (name, place) in &places {
            interrupts::make_atomic(spec, place);
            if let Some(word) = interrupts::word_bits(spec).filter(|&word| interrupts::is_wider(spec, place, word)) {
                let cause = format!("`{name}` is taken to be atomic, but this target moves only {word} bits at a time");
                self.warnings
                    .push(Diagnostic::at(source, cause).help("mask interrupts round each access to it instead"));
            }
        }
        Ok(format!("each read and each write of {} is atomic", places.iter().map(|(name, _)| name).join(" and ")))
    }

    pub fn start(&mut self, spec: &Spec, is_masked: bool) -> Binding<String> {
        let Some(main) = spec.main() else { return unread("this is a library, with no `main`".into()) };
        if self.start_masked.is_some_and(|earlier| earlier != is_masked) {
            return unread("an earlier assumption says otherwise".into());
        } else if is_masked && !self.masks.are_lifted_in(spec, main) {
            return unread("`main` itself must then call a function that is said to unmask them".into());
        }
        self.start_masked = Some(is_masked);
        Ok(if is_masked { "no handler runs until main unmasks interrupts" } else { "handlers run from the start" }
            .into())
    }

    /// Makes a handler, of which nothing is known, of each suspect. Gives every handler.
    pub fn settle(&mut self, spec: &mut Spec) -> Vec<FunctionId> {
        for id in std::mem::take(&mut self.suspects) {
            let name = c_name(&spec.functions[id].name);
            let otherwise = if spec.main().is_some() { "is never called" } else { "may be called at any time" };
            let help = format!("add the assumption \"`{name}` is an interrupt handler.\" or \"`{name}` {otherwise}.\"");
            let reason = format!("`{name}` looks like an interrupt handler, but is not declared as one");
            interrupts::leave_unknown(&mut spec.functions[id], Unmodelled::advising(reason, help));
        }
        spec.handlers().map(|(id, _)| id).collect()
    }

    pub fn guess_start(&self, spec: &Spec) -> Option<String> {
        let main = spec.main().filter(|_| spec.has_handlers() && self.start_masked.is_none())?;
        let state = if self.masks.are_lifted_first(spec, main) { "masked" } else { "unmasked" };
        Some(format!("Interrupts are {state} when `main` starts."))
    }

    /// Whether the outside function masks or unmasks, and gives nothing that the C uses.
    pub fn only_masks(&self, spec: &Spec, name: &str) -> bool {
        let gives_value = |operation: &Operation| matches!(operation, Operation::Choose { into, choice: Choice::Outside(it) } if **it == *name && *into.ty() != Type::Bool);
        self.masks.include(name) && !spec.steps().filter_map(|step| step.operation.as_ref()).any(gives_value)
    }
}
