//! What the names in a sentence stand for, and why one cannot be used if it cannot.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, HashMap, HashSet},
};

use itertools::Itertools;

use super::{
    Binding, Refusal, guess,
    watches::{Noted, Notes},
};
use crate::{
    c,
    error::{Diagnostic, Result, nearest},
    extract::harness::{Harness, errno},
    requirements::{Event, Lexicon, Sentence, Term},
    spec::{
        Expr, ExprKind, FunctionId, GlobalId, Hint, Layout, LocalKind, Name, Place, Role, Source, Spec, Type, Watch,
        c_name, plant,
        protocol::Protocol,
        text::{self, Meaning, Names, Printer},
    },
};

const RESULT: &str = "result";

/// What the language itself defines.
const BUILT_IN: [&str; 5] = [RESULT, "NULL", "true", "false", errno::NAME];

/// Finding the nearest name takes a look at every name, so only this many unknown ones get it.
const MAX_SUGGESTIONS: usize = 50;

/// By the name in the C: the name in the spec, and the value.
type Constants = BTreeMap<String, (Name, i128)>;

/// Every name in the C and in the documents.
pub struct Symbols<'a> {
    pub program: &'a c::Program,
    pub spec: &'a Spec,
    pub printer: Printer<'a>,
    /// Each is under its name in the spec, and under its name in the C.
    globals: HashMap<&'a str, Vec<GlobalId>>,
    functions: HashMap<&'a str, FunctionId>,
    constants: Constants,
    /// All that the C declares.
    declared: BTreeMap<String, Declared<'a>>,
    /// What plants define.
    defined: HashSet<String>,
    pub notes: Notes,
    /// The argument in which a function gets the shared object, if that may be NULL.
    objects: HashMap<FunctionId, Place>,
    constant_names: OnceCell<HashSet<String>>,
    suggestions: RefCell<HashMap<String, Option<String>>>,
}

/// A later kind explains a name better than an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Declared<'a> {
    Local(&'a str),
    Field,
    Parameter(&'a str),
    PointerParameter,
    Function,
    Variable,
}

impl<'a> Symbols<'a> {
    /// `spec` is the program's, with these constants added.
    pub fn new(program: &'a c::Program, spec: &'a Spec, constants: Constants, defined: &[String]) -> Self {
        let names = |(id, name): (GlobalId, &'a str)| [name, c_name(name)].into_iter().dedup().map(move |it| (it, id));
        let globals = spec.globals.iter().map(|(id, global)| (id, &*global.name)).flat_map(names).into_group_map();
        let callable = program.spec.functions.iter().filter(|(_, function)| function.role != Role::Internal);
        Self {
            program,
            spec,
            printer: Printer::new(spec, None).math(),
            constants,
            globals,
            functions: callable.map(|(id, function)| (c_name(&function.name), id)).collect(),
            declared: declared(program),
            defined: defined.iter().cloned().collect(),
            constant_names: OnceCell::new(),
            suggestions: RefCell::default(),
            notes: Notes::new(),
            objects: HashMap::new(),
        }
    }

    /// Lets sentences name the clients' object as any function does.
    pub fn with(mut self, harness: &'a Harness) -> Self {
        for (name, object) in harness.object_names() {
            self.globals.entry(name).or_insert(vec![object]);
        }
        let functions = self.spec.functions.keys();
        self.objects = functions.filter_map(|id| Some((id, harness.object_argument(id)?.clone()))).collect();
        self
    }

    pub fn is_in_c(&self, name: &str) -> bool {
        self.declared.contains_key(name) || self.constants.contains_key(name) || self.constant_names().contains(name)
    }

    pub fn is_function(&self, name: &str) -> bool {
        self.declared.get(name) == Some(&Declared::Function)
    }

    fn constant_names(&self) -> &HashSet<String> {
        self.constant_names.get_or_init(|| self.program.constant_names().into_iter().map(|it| it.to_string()).collect())
    }

    fn is_known(&self, name: &str) -> bool {
        BUILT_IN.contains(&name)
            || self.globals.contains_key(name)
            || self.defined.contains(name)
            || self.is_in_c(name)
            || self.within(None).is_type(name)
            || self.program.has_function(name)
    }

    /// Any function will do, even a static one or one of the system's.
    pub fn require_function(&self, term: &Term) -> Binding<()> {
        match self.is_function(&term.text) || self.program.has_function(&term.text) {
            true => Ok(()),
            false => Err(Refusal::Unread(format!("`{}` is not the name of a function", term.text))),
        }
    }

    /// Refuses a sentence with a name that nothing defines. Only a word in backticks is surely meant as one.
    pub fn check(&self, sentence: &Sentence) -> Binding<()> {
        self.check_terms(sentence.form.terms(), &sentence.source)
    }

    pub fn check_terms(&self, terms: Vec<&Term>, source: &Source) -> Binding<()> {
        let names = terms
            .into_iter()
            .flat_map(|term| names_in(&term.text).into_iter().map(move |name| (term, name)))
            .collect_vec();
        let unknown = names.iter().filter(|(_, name)| !self.is_known(name)).collect_vec();
        if let Some((_, word)) = unknown.iter().find(|(term, _)| !term.quoted) {
            return Err(Refusal::Unread(format!("reading stopped at \"{word}\", which is not a name in the C")));
        }
        let problem = |(term, name): &(&Term, String)| self.unknown(name, &term.source(source));
        if unknown.is_empty() { Ok(()) } else { Err(Refusal::BadInput(unknown.into_iter().map(problem).collect())) }
    }

    /// The first name in them that a plant defines.
    pub fn analog_name(&self, terms: Vec<&Term>) -> Option<String> {
        let mut names = terms.into_iter().filter(|_| !self.defined.is_empty()).flat_map(|it| names_in(&it.text));
        names.find(|name| self.defined.contains(name))
    }

    fn unknown(&self, name: &str, source: &Source) -> Diagnostic {
        let mut suggestions = self.suggestions.borrow_mut();
        if suggestions.len() < MAX_SUGGESTIONS && !suggestions.contains_key(name) {
            let (inner, outer): (Vec<_>, Vec<_>) =
                self.declared.iter().rev().partition(|(_, kind)| **kind <= Declared::Field);
            let names =
                outer.into_iter().chain(inner).map(|(name, _)| name).chain(self.constant_names().iter().sorted());
            suggestions.insert(name.into(), nearest(name, names.map(String::as_str).chain([RESULT])).map(String::from));
        }
        let problem = Diagnostic::at(source, format!("`{name}` is not a name in the C"));
        match suggestions.get(name).and_then(Option::as_ref) {
            Some(nearest) => problem.help(format!(
                "the nearest name is `{nearest}`; to keep `{name}`, add \"| `{name}` | `{nearest}` |\" to a glossary"
            )),
            None => problem,
        }
    }

    /// A function that clients call, unless an assumption says that they do not.
    pub fn api_function(&self, term: &Term) -> Binding<FunctionId> {
        let name = &term.text;
        match self.functions.get(name.as_str()) {
            _ if !self.is_function(name) => Err(Refusal::Unread(format!("`{name}` is not the name of a function"))),
            Some(function) if Some(*function) != self.spec.main() => Ok(*function),
            _ if self.spec.main().is_some() => Err(Refusal::Unsupported(format!(
                "this is a whole program, with `main`, so no client calls `{name}`; speak of its variables instead"
            ))),
            _ => Err(Refusal::Unsupported(format!(
                "`{name}` is static or has no body, so no client calls it; speak of an API function instead"
            ))),
        }
    }

    pub fn within(&'a self, function: Option<FunctionId>) -> InScope<'a> {
        InScope { symbols: self, function, outside_result: None }
    }
}

impl Lexicon for Symbols<'_> {
    fn is_name(&self, word: &str) -> bool {
        let is_value = !matches!(self.declared.get(word), Some(Declared::Local(_) | Declared::Field));
        self.is_known(word) && (is_value || self.globals.contains_key(word))
    }

    fn is_function(&self, word: &str) -> bool {
        self.functions.contains_key(word)
    }

    fn similar(&self, word: &str) -> Option<String> {
        let names = self.declared.iter().filter(|(_, kind)| **kind > Declared::Field).map(|(name, _)| name);
        let names = names.chain(self.constant_names().iter().filter(|_| word.contains('_')).sorted());
        let near = nearest(word, names.map(String::as_str).filter(|it| it.len().abs_diff(word.len()) <= 1))?;
        let distance = strsim::damerau_levenshtein(&near.to_lowercase(), &word.to_lowercase());
        (near != word && distance <= usize::from(word.len() > 5)).then(|| near.into())
    }
}

/// The names that one sentence may use.
#[derive(Clone, Copy)]
pub struct InScope<'a> {
    symbols: &'a Symbols<'a>,
    pub function: Option<FunctionId>,
    pub outside_result: Option<&'a Expr>,
}

impl InScope<'_> {
    pub fn result(&self) -> Binding<Meaning> {
        if let Some(result) = self.outside_result {
            return Ok(Meaning::Value(result.clone()));
        }
        let Some(function) = self.function.map(|id| &self.symbols.spec.functions[id]) else {
            return Err(Refusal::Unread("only a rule about a call has a `result`".into()));
        };
        let result = function.result().map(|result| Meaning::Place(function.local_place(result)));
        result.ok_or_else(|| Refusal::Unread(format!("`{}` returns nothing", c_name(&function.name))))
    }

    pub fn noted(&self, event: &Event) -> Binding<Noted> {
        let function = self.function.map(|id| c_name(&self.symbols.spec.functions[id].name));
        let noted = self.symbols.notes.get(&event.watch(function)).cloned();
        noted
            .unwrap_or_else(|| Err(Refusal::Unread("only a rule about a call can speak of what happens in one".into())))
    }

    /// The function's arguments.
    pub fn arguments(&self) -> Vec<Expr> {
        let function = self.function.map(|id| &self.symbols.spec.functions[id]).into_iter();
        let passed = function
            .flat_map(|it| it.locals.iter().filter(|(_, it)| it.kind.is_passed()).map(|(id, _)| it.local_place(id)));
        passed.filter(|it| it.ty().is_scalar()).map(|it| it.read()).collect()
    }

    pub fn reads_errno(&self, expr: &Expr) -> bool {
        let locals = expr.reads().into_iter().filter_map(|place| place.local());
        locals
            .into_iter()
            .any(|id| self.function.is_some_and(|it| errno::is_errno(&self.symbols.spec.functions[it].locals[id])))
    }

    pub fn resolve(&self, name: &str) -> Binding<Meaning> {
        let is_static_local = |id: &GlobalId| self.symbols.spec.globals[*id].name.contains("::");
        let namesakes = self.symbols.globals.get(name).filter(|_| name == RESULT && self.result().is_ok());
        if namesakes.is_some_and(|all| all.iter().all(is_static_local)) {
            return self.result();
        }
        match (self.variable(name)?, name) {
            (Some(_), RESULT) if self.result().is_ok() => {
                Err(Refusal::Unread("`result` is also a name in the C; write \"shall return\" for the result".into()))
            }
            (Some(variable), _) => Ok(variable),
            (None, RESULT) => self.result(),
            (None, _) => match self.symbols.constants.get(name) {
                Some((unique, value)) if **unique == *name => Ok(Meaning::Constant(*value)),
                Some((unique, value)) => {
                    Ok(Meaning::Value(Expr::new(ExprKind::Const(*value, Some(unique.clone())), Type::Math)))
                }
                None => Err(self.why_not(name)),
            },
        }
    }

    /// As in C, a parameter or the function's own static local hides a global.
    fn variable(&self, name: &str) -> Binding<Option<Meaning>> {
        let spec = self.symbols.spec;
        let function = self.function.map(|id| &spec.functions[id]);
        if let Some(function) = function
            && let Some((parameter, _)) = function
                .locals
                .iter()
                .find(|(_, it)| (it.kind.is_passed() || errno::is_errno(it)) && c_name(&it.name) == name)
        {
            return Ok(Some(Meaning::Place(function.local_place(parameter))));
        }
        let distance = |id: &&GlobalId| {
            let global = &spec.globals[**id];
            match (global.name.split_once("::"), function) {
                (Some((owner, _)), Some(function)) if *owner == *function.name => 0,
                (None, Some(function)) if global.source.file == function.source.file => 1,
                (None, _) => 2,
                (Some(_), _) => 3,
            }
        };
        match self.symbols.globals.get(name).into_iter().flatten().min_set_by_key(distance)[..] {
            [] => Ok(None),
            // Under another function's name for it, the shared object is still what this one is passed.
            [global]
                if spec.globals[*global].of_clients
                    && matches!(spec.globals[*global].ty, Type::Pointer(_) | Type::Struct(_))
                    && let Some(own) = self.function.and_then(|it| self.symbols.objects.get(&it)) =>
            {
                Ok(Some(Meaning::Place(own.clone())))
            }
            [global] if spec.globals[*global].of_clients && matches!(spec.globals[*global].ty, Type::Struct(_)) => {
                Ok(Some(Meaning::Value(spec.global_place(*global).address())))
            }
            [global] => Ok(Some(Meaning::Place(spec.global_place(*global)))),
            ref several => {
                let describe =
                    |id: &&GlobalId| format!("`{}` at {}", spec.globals[**id].name, spec.globals[**id].source);
                Err(Refusal::Unread(format!("`{name}` could be {}", several.iter().take(3).map(describe).join(" or "))))
            }
        }
    }

    fn why_not(&self, name: &str) -> Refusal {
        Refusal::Unread(match self.symbols.declared.get(name) {
            Some(Declared::PointerParameter) if self.function.is_none() => {
                return Refusal::Unsupported(format!(
                    "`{name}` is not the object that clients share, so only a rule about a call can name it"
                ));
            }
            _ if name == errno::NAME && self.function.is_none() => "only a rule about a call can name `errno`".into(),
            _ if name == errno::NAME => {
                return Refusal::Unsupported("the C never uses `errno`, so it is not followed".into());
            }
            Some(Declared::PointerParameter) => format!("`{name}` is a parameter of another function"),
            Some(Declared::Parameter(owner)) => {
                format!("`{name}` is a parameter of `{owner}`, so only its rules can name it")
            }
            Some(Declared::Local(owner)) => format!("`{name}` is local to `{owner}`, so no rule can name it"),
            Some(Declared::Field) => format!("`{name}` is a field; name its variable too, as in `s.{name}`"),
            Some(Declared::Function) => format!("`{name}` is a function, not a value"),
            _ => format!("`{name}` is neither a variable nor an integer constant"),
        })
    }

    fn is_type(&self, name: &str) -> bool {
        let ty = text::parse_type(name).ok();
        ty.is_some_and(|ty| text::Elaborator::new(self, text::Mode::Math).ty(&ty).is_ok())
    }
}

impl Names for InScope<'_> {
    fn layout(&self) -> &Layout {
        &self.symbols.spec.layout
    }

    fn lookup(&self, name: &str) -> Option<Meaning> {
        self.resolve(name).ok()
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        self.symbols.program.integer_type(name)
    }

    fn bit_fields(&self, name: &str) -> Vec<text::BitField> {
        self.symbols.program.bit_fields(name)
    }
}

/// Of an expression or a protocol.
fn names_in(code: &str) -> Vec<String> {
    if let Ok(syntax) = plant::expression(code) {
        return syntax.names().into_iter().filter(|it| plant::decimal(it).is_none()).map(String::from).collect();
    }
    let protocol = Protocol::parse(code).ok();
    let callees = protocol.iter().flat_map(Protocol::callees).map(|(callee, _)| callee.to_string());
    callees.chain(protocol.iter().flat_map(Protocol::conditions).flat_map(names_in)).collect()
}

/// The constants that the sentences and the watches name, each with a name that means nothing else in the spec.
pub fn constants(
    program: &c::Program,
    sentences: &[&Sentence],
    watches: &[(Watch, Source)],
    hints: &[Hint],
) -> Result<Constants> {
    let spec = &program.spec;
    let variables: HashSet<&str> = spec.globals.values().map(|global| c_name(&global.name)).collect();
    let terms = sentences.iter().flat_map(|sentence| sentence.form.terms()).map(|term| &term.text);
    let names = terms
        .chain(watches.iter().flat_map(|(watch, _)| &watch.operands))
        .chain(hints.iter().map(|it| &it.claim))
        .unique()
        .flat_map(|it| names_in(it))
        .unique();
    let names = names.filter(|name| !variables.contains(&**name) && !BUILT_IN.contains(&&**name)).collect_vec();
    let locals: HashSet<&str> = spec.functions.values().flat_map(|it| it.locals.values()).map(|it| &*it.name).collect();
    let values = program.constants(&names.iter().map(String::as_str).collect_vec())?;
    let constant = |name: &String| {
        let value = *values.get(name.as_str())?;
        let mut spellings = std::iter::once(name.clone()).chain((2..).map(|count| format!("{name}${count}")));
        let is_free = |it: &String| !locals.contains(&**it) && spec.constants.get(&**it).is_none_or(|it| *it == value);
        Some((name.clone(), (spellings.find(is_free)?.into(), value)))
    };
    Ok(names.iter().filter_map(constant).collect())
}

fn declared(program: &c::Program) -> BTreeMap<String, Declared<'_>> {
    let spec = &program.spec;
    let locals = spec.functions.values().flat_map(|function| {
        function.locals.values().filter_map(|local| {
            let kind = match local.kind {
                LocalKind::Parameter if local.ty.is_pointer() => Declared::PointerParameter,
                LocalKind::Parameter => Declared::Parameter(c_name(&function.name)),
                LocalKind::Variable => Declared::Local(c_name(&function.name)),
                _ => return None,
            };
            Some((c_name(&local.name).to_string(), kind))
        })
    });
    let fields =
        spec.layout.structs.values().flat_map(|it| &it.fields).map(|it| (it.name.to_string(), Declared::Field));
    let functions = program
        .function_names()
        .into_iter()
        .chain(guess::outside_functions(spec))
        .map(|name| (name.to_string(), Declared::Function));
    let globals = spec.globals.values().map(|global| (c_name(&global.name).to_string(), Declared::Variable));
    locals.chain(fields).chain(functions).chain(globals).into_grouping_map().max().into_iter().collect()
}
