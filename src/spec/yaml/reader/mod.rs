//! From a [`Document`] to a valid [`Spec`]: first its declarations, then the code that names them.
//!
//! A part that cannot be read is logged and left out, so that one run finds the problems of all the
//! others. The spec is used only if nothing was logged.

mod declarations;
mod rules;
mod steps;

use std::{cell::RefCell, collections::HashMap};

use itertools::Itertools;

use super::{
    document::{self as doc, Document},
    nodes::{At, Stores, Text},
    source, suggest,
};
use crate::{
    error::{Diagnostic, Error, Result},
    spec::{
        Expr, FunctionId, Global, GlobalId, Place, Source, Spec, Type,
        text::{self, Elaborator, Mode, Problem, SpecNames, Syntax, TextError},
        validate::{self, Fault, Site},
    },
};

/// More than this many are no help, and each suggestion costs a search of all the names.
const MAX_PROBLEMS: usize = 50;

pub fn spec(document: &Document, file: &str) -> Result<Spec> {
    let log = Log { whole: Source::new(file, 0), problems: RefCell::default(), lines: RefCell::default() };
    let declared = declarations::read(document, &log);
    log.check()?;
    log.faults(&declared, validate::type_faults(&declared))?;

    let functions = declared.functions.iter().map(|(id, function)| (&*function.name, id)).collect();
    let reader = Reader { spec: &declared, names: SpecNames::new(&declared), functions: &functions, log: &log };
    let mut spec = declared.clone();
    for ((id, global), (_, written)) in spec.globals.iter_mut().zip(&document.state.0) {
        reader.global(id, written, global);
    }
    for ((id, function), (_, written)) in spec.functions.iter_mut().zip(&document.functions.0) {
        reader.within(id).function(id, written, function);
    }
    spec.requirements = document.properties.0.iter().enumerate().map(|entry| reader.requirement(entry)).collect();
    log.check()?;

    log.faults(&spec, validate::faults(&spec)).map(|()| spec)
}

struct Log {
    /// The file.
    whole: Source,
    problems: RefCell<Vec<Diagnostic>>,
    /// Where each part is written, for the validator's faults.
    lines: RefCell<HashMap<Site, u32>>,
}

impl Log {
    fn report(&self, line: u32, problem: impl FnOnce(&Source) -> Diagnostic) {
        let mut problems = self.problems.borrow_mut();
        match problems.len() {
            ..MAX_PROBLEMS => problems.push(problem(&Source { line, ..self.whole.clone() })),
            MAX_PROBLEMS => problems.push(Diagnostic::at(&self.whole, "there are more problems than these")),
            _ => {}
        }
    }

    fn refuse<T>(&self, line: u32, cause: &str, help: &str) -> Option<T> {
        self.report(line, |source| Diagnostic::at(source, cause).help(help));
        None
    }

    /// Of keys that exclude each other, each is `None` if it is not given, and holds `None` if it is bad.
    fn only_one<T, const N: usize>(
        &self,
        read: [Option<Option<T>>; N],
        line: u32,
        cause: &str,
        keys: &str,
    ) -> Option<T> {
        read.into_iter()
            .flatten()
            .exactly_one()
            .unwrap_or_else(|_| self.refuse(line, cause, &format!("give one of {keys}")))
    }

    fn unknown<'a, T>(&self, what: &str, name: &Text, candidates: impl IntoIterator<Item = &'a str>) -> Option<T> {
        self.report(name.line(), |at| {
            suggest(Diagnostic::at(at, format!("unknown {what} `{}`", &**name)), name, candidates)
        });
        None
    }

    /// Logs the error, if there is one, of the expression or type that is written on that line.
    fn accept<T>(&self, outcome: std::result::Result<T, TextError>, line: u32, names: &SpecNames) -> Option<T> {
        let explain = |error: TextError, source: &Source| {
            let problem = Diagnostic::at(source, error.to_string());
            match error.problem {
                Problem::UnknownName(name) => suggest(problem, &name, names.all()),
                Problem::UnknownType(_) => {
                    problem.help("write one such as `u32` or `bool`, or a struct under `structs`")
                }
                _ => problem.help(error.help.unwrap_or_else(|| "see docs/spec.md for the form of expressions".into())),
            }
        };
        outcome.map_err(|error| self.report(line, |source| explain(error, source))).ok()
    }

    fn ty(&self, written: &str, line: u32, names: &SpecNames) -> Option<Type> {
        let resolve = |name| Elaborator::new(names, Mode::Machine).ty(&name);
        self.accept(text::parse_type(written).and_then(resolve), line, names)
    }

    /// With no `source`, a part is put at its own line of the spec file.
    fn source(&self, written: &Option<Text>, key: &Text) -> Source {
        let own = Source { line: key.line(), ..self.whole.clone() };
        line_within(written, &own)
    }

    fn mark(&self, site: Site, line: u32) {
        self.lines.borrow_mut().insert(site, line);
    }

    fn faults(&self, spec: &Spec, faults: Vec<Fault>) -> Result<()> {
        for fault in faults {
            let line = self.lines.borrow().get(&fault.site).copied().unwrap_or(0);
            self.report(line, |source| {
                Diagnostic::at(source, fault.diagnostic(spec).cause).help("correct it, or extract the spec again")
            });
        }
        self.check()
    }

    fn check(&self) -> Result<()> {
        Error::unless_empty(self.problems.take())
    }
}

fn line_within(written: &Option<Text>, outer: &Source) -> Source {
    written.as_ref().map_or_else(|| outer.clone(), |line| source::parse(line, outer))
}

/// Reads expressions, over the declarations and perhaps one function's locals.
struct Reader<'a> {
    spec: &'a Spec,
    names: SpecNames<'a>,
    functions: &'a HashMap<&'a str, FunctionId>,
    log: &'a Log,
}

/// An expression's text, and its line in the spec file.
#[derive(Clone, Copy)]
struct Written<'a>(&'a str, u32);

impl<'a> From<&'a Text> for Written<'a> {
    fn from(text: &'a Text) -> Self {
        Self(text, text.line())
    }
}

impl Reader<'_> {
    fn within(&self, function: FunctionId) -> Self {
        Self { names: self.names.within(&self.spec.functions[function]), ..*self }
    }

    fn function_named(&self, name: &Text) -> Option<FunctionId> {
        let all = self.spec.functions.values().map(|function| &*function.name);
        self.functions.get(&**name).copied().or_else(|| self.log.unknown("function", name, all))
    }

    fn elaborate<T>(
        &self,
        Written(written, line): Written,
        meaning: impl FnOnce(&Syntax) -> std::result::Result<T, TextError>,
    ) -> Option<T> {
        self.log.accept(text::parse(written).and_then(|syntax| meaning(&syntax)), line, &self.names)
    }

    fn machine(&self) -> Elaborator<'_> {
        Elaborator::new(&self.names, Mode::Machine).ignoring_old()
    }

    fn place<'t>(&self, written: impl Into<Written<'t>>) -> Option<Place> {
        self.elaborate(written.into(), |syntax| self.machine().place(syntax))
    }

    fn value<'t>(&self, written: impl Into<Written<'t>>) -> Option<Expr> {
        self.elaborate(written.into(), |syntax| self.machine().value(syntax))
    }

    fn value_of<'t>(&self, written: impl Into<Written<'t>>, ty: &Type) -> Option<Expr> {
        self.elaborate(written.into(), |syntax| self.machine().value_of(syntax, ty))
    }

    /// A condition on mathematical integers, if one is written.
    fn property(&self, written: &Option<Text>) -> Option<Expr> {
        self.elaborate(written.as_ref()?.into(), |syntax| Elaborator::new(&self.names, Mode::Math).condition(syntax))
    }

    fn global(&self, id: GlobalId, written: &doc::Global, global: &mut Global) {
        let cell = |place: Place, value: Written| self.value_of(value, place.ty()).map(|value| (place, value));
        global.initial = match &*written.initial {
            Some(At { value: Stores::Whole(value), line }) => {
                cell(self.spec.global_place(id), Written(value, *line)).into_iter().collect()
            }
            other => entries(other).filter_map(|(place, value)| cell(self.place(place)?, value.into())).collect(),
        };
        global.guarded_by = written.guarded_by.0.iter().filter_map(|mutex| self.place(mutex)).collect();
    }
}

/// Each place with its value.
fn entries(stores: &Option<At<Stores>>) -> impl Iterator<Item = &(Text, Text)> {
    let maps = match stores.as_deref() {
        Some(Stores::Map(map)) => std::slice::from_ref(map),
        Some(Stores::Maps(maps)) => maps,
        Some(Stores::Whole(_)) | None => &[],
    };
    maps.iter().flat_map(|map| &map.0)
}
