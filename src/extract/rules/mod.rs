//! Binds the documents' sentences to the C: assumptions become roles and preconditions, and requirements
//! become rules over the spec's own variables.

mod assumptions;
mod clients;
mod formula;
mod guess;
mod interrupts;
mod lengths;
mod names;
mod nulls;
mod over_time;
mod pitfalls;
mod precedence;
mod reading;
mod rule;
mod watches;

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

pub(super) use self::assumptions::Settled;
use self::{assumptions::Assumptions, names::Symbols, precedence::Precedence, rule::called};
use crate::{
    c,
    error::{Diagnostic, Error, Result},
    requirements::{self, Documents, Item, Sentence},
    spec::{Assumption, BuiltIn, Origin, Requirement, Rule, Source, Spec, Watch, plant::Plant},
};

/// Finding a sentence to paste takes many readings, so only this many unread ones get it.
const MAX_ADVISED: usize = 100;

#[derive(Clone, Debug)]
pub struct Bound {
    pub spec: Spec,
    pub warnings: Vec<Diagnostic>,
    /// In the documents' order.
    pub readings: Vec<Reading>,
    /// The guesses that leave out runs which real clients might make.
    pub limits: Vec<String>,
    pub search_bounds: Vec<String>,
}

/// How one sentence was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub id: String,
    pub source: Source,
    pub text: String,
    /// On one line. It starts with `unread:` or `unsupported:` if the sentence is not checked.
    pub formal: String,
}

/// Why a sentence that fits a form is not checked.
#[derive(Clone, Debug)]
enum Refusal {
    Unread(String),
    Unsupported(String),
    BadInput(Vec<Diagnostic>),
}

type Binding<T> = std::result::Result<T, Refusal>;

enum Outcome {
    /// With why a run that breaks it may be no fault.
    Rule(Rule, Option<String>),
    /// With its reading.
    Assumed(String),
}

/// Reads the C as the documents need it read.
pub fn bind(origin: &Origin, documents: &Documents) -> Result<Bound> {
    bind_to(&read_for(origin, documents)?, documents)
}

pub(super) fn read_for(origin: &Origin, documents: &Documents) -> Result<c::Program> {
    read(origin, &documents.sentences().collect_vec(), &watches_of(documents, &Precedence::among(documents)))
}

fn watches_of(documents: &Documents, precedence: &Precedence) -> Vec<(Watch, Source)> {
    let asked = documents.sentences().flat_map(|it| {
        it.form.watches().into_iter().chain(precedence.watch(it)).zip(std::iter::repeat(it.source.clone()))
    });
    asked.unique_by(|(watch, _)| watch.clone()).collect()
}

pub(super) fn bind_to(program: &c::Program, documents: &Documents) -> Result<Bound> {
    let (sentences, precedence) = (documents.sentences().collect_vec(), Precedence::among(documents));
    let watches = watches_of(documents, &precedence);
    let constants = names::constants(program, &sentences, &watches, &documents.hints)?;
    let mut unbound = Spec { hints: documents.hints.clone(), ..program.spec.clone() };
    unbound.constants.extend(constants.values().cloned());
    let symbols_of = |spec| Symbols::new(program, spec, constants.clone(), &documents.names);

    // Rules come last, since they depend on which functions clients call.
    let symbols = symbols_of(&unbound);
    let mut assumptions = Assumptions::new(&symbols);
    let mut assumed = assumptions.state(&sentences);
    assumptions.expect_nulls(sentences.iter().map(|it| &it.form));
    let Settled { spec: declared, harness, guesses, limits, search_bounds, warnings: doubts } = assumptions.finish();
    let (watched, notes) = watches::install(&symbols_of(&declared).with(&harness), &harness, &watches);
    let (mut symbols, mut spec) = (symbols_of(&watched).with(&harness), watched.clone());
    symbols.notes = notes;
    let (mut outcomes, mut problems, mut unread, mut advised) = (Vec::new(), Vec::new(), Vec::new(), 0..MAX_ADVISED);
    for (index, sentence) in sentences.iter().enumerate() {
        let outcome = match assumed.remove(&index) {
            Some(reading) => reading.map(Outcome::Assumed),
            None => {
                rule::bind(&symbols, &harness, &precedence, sentence).map(|(rule, doubt)| Outcome::Rule(rule, doubt))
            }
        };
        match outcome {
            Err(Refusal::Unread(reason)) | Ok(Outcome::Rule(Rule::Unread(reason), _)) => {
                let is_misfit = reason.starts_with("reading stopped") && advised.next().is_some();
                let advice = is_misfit.then(|| requirements::advice(sentence, &documents.glossary, &symbols)).flatten();
                let reason = [reason].into_iter().chain(advice).join("; ");
                unread.push(Diagnostic::at(&sentence.source, format!("this sentence is unread: {reason}")));
                outcomes.push(Outcome::Rule(Rule::Unread(reason), None));
            }
            Ok(outcome) => outcomes.push(outcome),
            Err(Refusal::Unsupported(reason)) => outcomes.push(Outcome::Rule(Rule::Unsupported(reason), None)),
            Err(Refusal::BadInput(found)) => problems.extend(found),
        }
    }
    if !problems.is_empty() {
        let all = problems.into_iter().chain(unread).unique_by(Diagnostic::to_string);
        return Err(Error(all.sorted_by_key(|it| it.source.clone()).collect()));
    }

    let mut warnings = warnings(documents, &symbols);
    warnings.extend(doubts);
    let readings = record(&mut spec, &symbols, &documents.items, &outcomes, &mut warnings);
    spec.assumptions.extend(guesses.into_iter().map(|text| Assumption { text, source: None }));
    harness.install(&mut spec);
    Ok(Bound { spec, warnings, readings, limits, search_bounds })
}

fn read(origin: &Origin, sentences: &[&Sentence], watches: &[(Watch, Source)]) -> Result<c::Program> {
    let callees = watches.iter().flat_map(|(watch, _)| watch.callees()).collect_vec();
    c::read_with(origin, &interrupts::stated(sentences.iter().copied()), &callees)
}

/// The program with the roles and the watches that a reviewed spec has, and under the assumptions that it states.
pub(super) fn assume_as(reviewed: &Spec) -> Result<(Settled, c::Program)> {
    let sentence = |Assumption { text, source }: &Assumption| {
        Some(Sentence {
            source: source.clone()?,
            text: text.clone(),
            form: requirements::assumption(text),
            is_assumed: true,
        })
    };
    let mut sentences = reviewed.assumptions.iter().filter_map(sentence).collect_vec();
    if let Some(plant) = &reviewed.plant {
        let own = sentences.iter_mut().filter(|it| it.source == plant.source);
        own.for_each(|it| it.form = requirements::Form::of_plant(&plant.text, plant.source.line));
    }
    let sentences = sentences.iter().collect_vec();
    let watches = reviewed.watches.iter().map(|watch| (watch.clone(), Source::new("", 0))).collect_vec();
    let read = read(&reviewed.origin, &sentences, &watches)?;
    let program = &read;
    let (mut unbound, constants) = (program.spec.clone(), names::constants(program, &sentences, &watches, &[])?);
    unbound.constants.extend(constants.values().cloned().chain(reviewed.constants.clone()));
    let analog = reviewed.plant.iter().flat_map(|it| Plant::declared(&it.text)).map(String::from).collect_vec();
    let symbols = Symbols::new(program, &unbound, constants.clone(), &analog);
    let mut assumptions = Assumptions::new(&symbols);
    assumptions.take_roles(reviewed);
    assumptions.state(&sentences);
    // Its rules are already bound, so only its guesses say which of them are about NULL.
    let guesses = reviewed.assumptions.iter().filter(|it| it.source.is_none());
    assumptions.expect_nulls(&guesses.map(|it| requirements::assumption(&it.text)).collect_vec());
    let settled = assumptions.finish();
    let symbols = Symbols::new(program, &settled.spec, constants, &[]).with(&settled.harness);
    let (spec, _) = watches::install(&symbols, &settled.harness, &watches);
    drop(symbols);
    Ok((Settled { spec, ..settled }, read))
}

fn warnings(documents: &Documents, symbols: &Symbols) -> Vec<Diagnostic> {
    let suspects = documents.suspects.iter().filter(|it| it.names.iter().any(|name| symbols.is_in_c(name)));
    let warnings = documents.warnings.iter().chain(suspects.map(|suspect| &suspect.warning));
    warnings.cloned().sorted_by_key(|warning| warning.source.clone()).collect()
}

/// Puts the requirements and the stated assumptions in the spec. There is one outcome for each sentence.
fn record(
    spec: &mut Spec,
    symbols: &Symbols,
    items: &[Item],
    outcomes: &[Outcome],
    warnings: &mut Vec<Diagnostic>,
) -> Vec<Reading> {
    let (mut ids, mut outcomes, mut readings) = (Ids::new(), outcomes.iter(), Vec::new());
    for item in items {
        let (mut rules, mut doubts, mut read) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (Sentence { source, text, .. }, outcome) in item.sentences.iter().zip(&mut outcomes) {
            let formal = match outcome {
                Outcome::Rule(rule, doubt) => {
                    doubts.extend(doubt.clone().map(|doubt| (rules.len(), doubt)));
                    rules.push(rule.clone());
                    reading::rule(symbols, rule)
                }
                Outcome::Assumed(formal) => {
                    spec.assumptions.push(Assumption { text: text.clone(), source: Some(source.clone()) });
                    formal.clone()
                }
            };
            read.push((source.clone(), text.clone(), formal));
        }
        let mut id = item.id.clone().unwrap_or_else(|| item.source.to_string());
        if !rules.is_empty() {
            id = ids.distinct(id, item, warnings);
            spec.requirements.push(Requirement {
                id: id.clone(),
                text: item.text.clone(),
                source: item.source.clone(),
                rules,
                doubts,
            });
        }
        readings.extend(read.into_iter().map(|(source, text, formal)| Reading {
            id: id.clone(),
            source,
            text,
            formal,
        }));
    }
    readings
}

/// The IDs that properties have been given.
struct Ids {
    taken: HashSet<String>,
    repeats: HashMap<String, usize>,
}

impl Ids {
    fn new() -> Self {
        Self { taken: BuiltIn::ALL.iter().map(|property| property.id().into()).collect(), repeats: HashMap::new() }
    }

    fn distinct(&mut self, id: String, item: &Item, warnings: &mut Vec<Diagnostic>) -> String {
        let mut distinct = id.clone();
        while !self.taken.insert(distinct.clone()) {
            let count = self.repeats.entry(id.clone()).or_insert(1);
            *count += 1;
            distinct = format!("{id}#{count}");
        }
        if distinct != id && item.id.is_some() {
            let cause = format!("the ID {id} is already in use, so this requirement is reported as {distinct}");
            warnings.push(Diagnostic::at(&item.source, cause).help("give it an ID of its own"));
        }
        distinct
    }
}
