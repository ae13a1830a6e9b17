//! A [`System`] in the shape that the templates read: flat lists, so that no template has to recurse.
//!
//! A term is a list of tokens. Those that the languages spell alike are given as text. The others are
//! `<and>`, `<or>`, `<not>`, and the pairs `<read>`, `<at>` and `<power>`, which `</read>` and so on close.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::{
    arithmetic::width,
    control::OUTCOME,
    names::comment,
    refinement::Refinement,
    smv::Relation,
    system::{self, Check, Meaning, Statement, Subject, System, Variant},
    tense::Claim,
    term::{Node, Range, Slot, Term},
};
use crate::spec::{BinaryOp, Name, Spec};

type Tokens = Vec<String>;

#[derive(Serialize)]
pub struct View {
    files: String,
    bounds: Vec<String>,
    assumptions: Vec<String>,
    /// The requirements that have a sentence with no assertion.
    unasked: Vec<String>,
    constants: Vec<(Name, i64)>,
    uses_powers: bool,
    variables: Vec<Variable>,
    /// Every input and every scratch variable of any transition.
    inputs: Vec<Name>,
    scratch: Vec<Name>,
    starts: Vec<Start>,
    processes: Vec<Process>,
    /// The events that may be part of a call's loop, and the same with every value of their fields.
    loop_events: Vec<Name>,
    loop_labels: Vec<String>,
    assertions: Vec<Assertion>,
    formulas: Vec<Claim>,
    refinements: Vec<Refinement>,
    /// Only for the template that reads it.
    relation: Option<Relation>,
}

#[derive(Serialize)]
struct Variable {
    name: Name,
    is_array: bool,
    initial: Vec<Tokens>,
    /// The positions of the cells that do not start as 0.
    nonzero: Vec<usize>,
    /// All its cells start alike.
    is_uniform: bool,
    /// If it holds no negative number.
    range: Option<Span>,
    /// How many bits, the sign aside, hold its every value.
    bits: u32,
    note: String,
}

#[derive(Serialize)]
struct Start {
    name: &'static str,
    transition: Transition,
}

#[derive(Serialize)]
struct Process {
    name: Name,
    note: String,
    threads: Option<Span>,
    transitions: Vec<Transition>,
}

#[derive(Serialize)]
pub struct Span {
    low: i64,
    high: i64,
}

impl From<Range> for Span {
    fn from(range: Range) -> Self {
        Self { low: range.low as i64, high: range.high as i64 }
    }
}

#[derive(Serialize)]
struct Transition {
    event: Name,
    note: String,
    is_return: bool,
    inputs: Vec<Input>,
    guard: Tokens,
    /// `me`, if there is a thread, and the inputs that the guard reads; and each combination of their values.
    tested: Vec<Name>,
    combinations: Vec<Vec<String>>,
    /// One for each input, or for a return, for each cell of the result.
    fields: Vec<Tokens>,
    scratch: Vec<Name>,
    lines: Vec<Line>,
    /// The number of the state that the block leaves. It starts in state 0.
    last: usize,
}

#[derive(Serialize)]
struct Input {
    name: Name,
    values: Vec<String>,
}

/// A line of a block. For a language with no assignment, the states between statements are numbered.
#[derive(Serialize, Default)]
struct Line {
    /// `set`, `note`, `if`, `else_if`, `else` or `end`.
    kind: &'static str,
    indent: String,
    /// The cell that a `set` stores to, or the text of a `note`.
    target: Tokens,
    /// The value of a `set`, or the condition of an `if` or an `else_if`.
    term: Tokens,
    /// The state that the statement starts in, and the one that it leaves.
    from: usize,
    into: usize,
    /// The state that the arm which this line closes leaves.
    closed: usize,
    /// Whether the statement that an `end` closes has an `else`.
    has_else: bool,
    /// How many conditions that statement tests.
    tests: usize,
}

#[derive(Serialize)]
struct Assertion {
    /// `deadlock`, `divergence` or `determinism`; or for a named condition, `avoids` if no run should reach it,
    /// `reaches` if one should, and else `informs`.
    kind: &'static str,
    start: &'static str,
    is_required: bool,
    name: Option<Name>,
    condition: Tokens,
    notes: Vec<String>,
}

impl View {
    pub fn new(spec: &Spec, system: &System, is_symbolic: bool) -> Self {
        let mut writer = Writer::default();
        let variables = system.variables.iter().map(|variable| writer.variable(variable)).collect();
        let start = |(variant, start): &(_, _)| Start {
            name: Variant::name(*variant),
            transition: writer.transition(start, None),
        };
        let starts = system.starts.iter().map(start).collect();
        let processes = system.processes.iter().map(|process| writer.process(process)).collect();
        let assertions = system.assertions.iter().map(|assertion| writer.assertion(assertion)).collect();
        let loops = system.processes.iter().flat_map(|process| {
            let repeats = |it: &&system::Transition| {
                matches!(it.meaning, Meaning::Step { repeats: true, .. } | Meaning::Wake | Meaning::Chore)
            };
            process.transitions.iter().filter(repeats).map(move |transition| (process, transition))
        });
        let group = |name: &str| name.split('_').next().map(String::from);
        let constants = writer.constants.into_iter().sorted_by_key(|(name, value)| (group(name), *value));
        Self {
            files: comment(&spec.origin.files.join(", ")),
            bounds: system.bounds.in_words(),
            assumptions: spec.assumptions.iter().map(|assumption| comment(&assumption.text)).collect(),
            unasked: system.unasked.iter().map(|it| comment(it)).collect(),
            constants: constants.collect(),
            uses_powers: writer.uses_powers,
            variables,
            inputs: system.transitions().flat_map(|it| &it.inputs).map(|it| it.name.clone()).unique().collect(),
            scratch: system
                .transitions()
                .map(|it| &it.block.scratch)
                .max_by_key(|it| it.len())
                .cloned()
                .unwrap_or_default(),
            starts,
            processes,
            loop_events: loops.clone().map(|(_, transition)| transition.event.clone()).collect(),
            loop_labels: loops.flat_map(|(process, transition)| labels(process, transition)).collect(),
            assertions,
            formulas: system.formulas.iter().filter_map(Claim::new).collect(),
            refinements: system.refinements.iter().map(|it| Refinement::new(system, it)).collect(),
            relation: is_symbolic.then(|| Relation::new(system)),
        }
    }
}

fn labels(process: &system::Process, transition: &system::Transition) -> Vec<String> {
    let label = |values| [transition.event.to_string()].into_iter().chain(values).join(".");
    combinations(process.threads, transition.inputs.iter()).map(label).collect()
}

/// Each thread, if there are any, with each combination of the inputs' values.
fn combinations<'i>(
    threads: Option<Range>,
    inputs: impl Iterator<Item = &'i system::Input>,
) -> impl Iterator<Item = Vec<String>> {
    let threads = threads.into_iter().map(|threads| (threads.low..=threads.high).collect_vec());
    let all = threads.chain(inputs.map(|input| input.values.clone())).multi_cartesian_product();
    all.map(|values| values.into_iter().map(number).collect())
}

pub fn number(value: i128) -> String {
    if value < 0 { format!("({value})") } else { value.to_string() }
}

#[derive(Default)]
struct Writer {
    constants: BTreeMap<Name, i64>,
    uses_powers: bool,
    lines: Vec<Line>,
    states: usize,
}

impl Writer {
    fn variable(&mut self, variable: &system::Variable) -> Variable {
        Variable {
            name: variable.name.clone(),
            is_array: variable.is_array,
            initial: variable.initial.iter().map(|value| self.term(value)).collect(),
            nonzero: variable.initial.iter().positions(|value| value.value() != Some(0)).collect(),
            is_uniform: variable.initial.iter().all_equal(),
            range: (variable.range.low >= 0).then(|| variable.range.into()),
            bits: width(variable.range),
            note: comment(&variable.note),
        }
    }

    fn process(&mut self, process: &system::Process) -> Process {
        Process {
            name: process.name.clone(),
            note: comment(&process.note),
            threads: process.threads.map(Span::from),
            transitions: process.transitions.iter().map(|it| self.transition(it, process.threads)).collect(),
        }
    }

    fn transition(&mut self, transition: &system::Transition, threads: Option<Range>) -> Transition {
        let input = |input: &system::Input| Input {
            name: input.name.clone(),
            values: input.values.iter().copied().map(number).collect(),
        };
        let field = |field: &Term| {
            let mut term = Tokens::new();
            self.operand(field, &mut term);
            term
        };
        let fields = transition.fields.iter().map(field).collect();
        let tested = transition.inputs.iter().filter(|input| transition.guard.mentions(&input.name));
        self.states = 0;
        let last = self.statements(&transition.block.statements, 0, 0);
        Transition {
            event: transition.event.clone(),
            note: comment(&transition.note),
            is_return: transition.meaning == Meaning::Return,
            inputs: transition.inputs.iter().map(input).collect(),
            guard: self.term(&transition.guard),
            tested: threads.map(|_| "me".into()).into_iter().chain(tested.clone().map(|it| it.name.clone())).collect(),
            combinations: combinations(threads, tested).collect(),
            fields,
            scratch: transition.block.scratch.clone(),
            lines: std::mem::take(&mut self.lines),
            last,
        }
    }

    fn assertion(&mut self, assertion: &system::Assertion) -> Assertion {
        let (kind, name, condition) = match &assertion.check {
            Check::DeadlockFree => ("deadlock", None, Tokens::new()),
            Check::DivergenceFree => ("divergence", None, Tokens::new()),
            Check::Deterministic => ("determinism", None, Tokens::new()),
            Check::Reaches(name, condition) => {
                let kind = match assertion.subject {
                    Subject::BuiltIn(_) | Subject::Violation(_) | Subject::NotModelled => "avoids",
                    Subject::Witness(_) | Subject::ClientsStart | Subject::Returns(_) => "reaches",
                    Subject::Information => "informs",
                };
                (kind, Some(name.clone()), self.term(condition))
            }
        };
        let notes = assertion.notes.iter().map(|note| comment(note)).collect();
        Assertion { kind, start: assertion.variant.name(), is_required: assertion.is_required, name, condition, notes }
    }

    /// Adds the statements' lines, and gives the state that they leave.
    fn statements(&mut self, statements: &[Statement], depth: usize, first: usize) -> usize {
        statements.iter().fold(first, |from, statement| {
            self.states += usize::from(!matches!(statement, Statement::Note(_)));
            let into = self.states;
            let line = |kind| Line { kind, indent: "  ".repeat(depth), from, into, ..Line::default() };
            match statement {
                Statement::Note(text) => {
                    self.lines.push(Line { target: vec![comment(text)], ..line("note") });
                    return from;
                }
                Statement::Set(slot, value) => self.set(slot, value, line("set")),
                Statement::Stop(outcome) => self.set(&OUTCOME.slot(), outcome, line("set")),
                Statement::If(..) => {
                    let (mut rest, mut tests, mut closed) = (std::slice::from_ref(statement), 0, from);
                    while let [Statement::If(condition, then, otherwise)] = rest {
                        let term = self.term(condition);
                        self.lines.push(Line { term, closed, ..line(if tests == 0 { "if" } else { "else_if" }) });
                        (rest, tests, closed) = (otherwise, tests + 1, self.statements(then, depth + 1, from));
                    }
                    if !rest.is_empty() {
                        self.lines.push(Line { closed, ..line("else") });
                        closed = self.statements(rest, depth + 1, from);
                    }
                    self.lines.push(Line { closed, has_else: !rest.is_empty(), tests, ..line("end") });
                }
            }
            into
        })
    }

    fn set(&mut self, slot: &Slot, value: &Term, line: Line) {
        let (mut target, term) = (Tokens::new(), self.term(value));
        self.slot(slot, &mut target);
        self.lines.push(Line { target, term, ..line });
    }

    fn term(&mut self, term: &Term) -> Tokens {
        let mut tokens = Tokens::new();
        self.write(term, &mut tokens);
        tokens
    }

    fn write(&mut self, term: &Term, tokens: &mut Tokens) {
        match term.node() {
            Node::Truth(value) => text(tokens, &value.to_string()),
            Node::Number(value) => text(tokens, &number(*value)),
            Node::Constant(name, value) => {
                self.constants.insert(name.clone(), *value as i64);
                text(tokens, name);
            }
            Node::Bound(name) => text(tokens, name),
            Node::Read(slot) => {
                tokens.push("<read>".into());
                self.slot(slot, tokens);
                tokens.push("</read>".into());
            }
            Node::PowerOfTwo(exponent) => {
                self.uses_powers = true;
                tokens.push("<power>".into());
                self.write(exponent, tokens);
                tokens.push("</power>".into());
            }
            Node::Not(condition) => {
                tokens.push("<not>".into());
                self.bracketed(condition, tokens);
            }
            Node::Binary(op, a, b) => {
                let chains = matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Add);
                match a.node() {
                    Node::Binary(inner, ..) if chains && inner == op => self.write(a, tokens),
                    _ => self.operand(a, tokens),
                }
                match op {
                    BinaryOp::And => tokens.push("<and>".into()),
                    BinaryOp::Or => tokens.push("<or>".into()),
                    _ => text(tokens, &format!(" {} ", op.symbol())),
                }
                self.operand(b, tokens);
            }
        }
    }

    fn operand(&mut self, term: &Term, tokens: &mut Tokens) {
        match term.node() {
            Node::Binary(..) | Node::Not(_) => self.bracketed(term, tokens),
            _ => self.write(term, tokens),
        }
    }

    fn bracketed(&mut self, term: &Term, tokens: &mut Tokens) {
        text(tokens, "(");
        self.write(term, tokens);
        text(tokens, ")");
    }

    fn slot(&mut self, slot: &Slot, tokens: &mut Tokens) {
        text(tokens, &slot.variable);
        if let Some(index) = &slot.index {
            tokens.push("<at>".into());
            self.write(index, tokens);
            tokens.push("</at>".into());
        }
    }
}

/// Joins text to the text before it, since each token costs a template more than its length does.
fn text(tokens: &mut Tokens, text: &str) {
    match tokens.last_mut() {
        Some(last) if !last.starts_with('<') => last.push_str(text),
        _ => tokens.push(text.into()),
    }
}
