//! A [`System`] as one guarded transition relation, in SMV's expressions on 32-bit words.
//!
//! Each thread has its own copy of each event, and each cell is a variable. What a statement stores gets a name.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::{
    arithmetic::width,
    control::{Control, OUTCOME},
    names::comment,
    system::{Check, Statement, System, Transition, Variant},
    term::{Node, Range, Slot, Term},
};
use crate::spec::{BinaryOp, Name};

#[derive(Serialize)]
pub struct Relation {
    cells: Vec<Cell>,
    /// Each with the most values that it has in any event.
    inputs: BTreeMap<Name, usize>,
    events: Vec<Event>,
    /// One for each assertion, unless it has no condition.
    conditions: Vec<String>,
    variants: Vec<&'static str>,
}

#[derive(Serialize)]
struct Cell {
    name: String,
    bits: u32,
    initial: String,
    /// The events that store in it, each with what.
    stores: Vec<(String, String)>,
}

#[derive(Serialize, Default)]
struct Event {
    name: String,
    note: String,
    starts: Option<&'static str>,
    /// Of these inputs, and of any.
    guard: String,
    is_possible: String,
    definitions: Vec<(String, String)>,
}

/// As the variable `event` has it.
fn event_name(transition: &Transition, thread: Option<i128>) -> String {
    format!("{}{}", transition.event, thread.map(|it| format!("#{it}")).unwrap_or_default())
}

fn word(value: i128) -> String {
    if value < 0 { format!("(-0sd32_{})", -value) } else { format!("0sd32_{value}") }
}

impl Relation {
    pub fn new(system: &System) -> Self {
        let (mut cells, mut first_cells, ranges) = (Vec::new(), BTreeMap::new(), stored_ranges(system));
        for variable in &system.variables {
            first_cells.insert(&*variable.name, (cells.len(), variable.initial.len()));
            let stored = variable.initial.iter().map(|it| it.range).chain(ranges.get(&variable.name).copied());
            let range =
                stored.reduce(Range::join).filter(|_| variable.range == Control::RANGE).unwrap_or(variable.range);
            cells.extend(variable.initial.iter().enumerate().map(|(at, initial)| Cell {
                name: if variable.is_array { format!("{}#{at}", variable.name) } else { format!("{}#", variable.name) },
                bits: (width(range) + 1).clamp(2, 32),
                initial: word(initial.range.low),
                stores: Vec::new(),
            }));
        }
        let starts = system.starts.iter().filter(|it| it.0 != Variant::Alone);
        let steps = system.processes.iter().flat_map(|process| {
            let threads = process.threads.map_or(vec![None], |it| (it.low..=it.high).map(Some).collect());
            process.transitions.iter().cartesian_product(threads).map(|(it, thread)| (it, thread, None))
        });
        let mut events = Vec::new();
        for (transition, thread, starts) in
            starts.clone().map(|(variant, it)| (it, None, Some(variant.name()))).chain(steps)
        {
            let event = Event {
                name: event_name(transition, thread),
                note: comment(&transition.note),
                starts,
                ..Event::default()
            };
            let (event, stored) =
                Writer { cells: &cells, first_cells: &first_cells, event, thread, stored: Stored::default() }
                    .write(transition);
            stored.cells.into_iter().for_each(|(cell, value)| cells[cell].stores.push((event.name.clone(), value)));
            events.push(event);
        }
        let writer = Writer {
            cells: &cells,
            first_cells: &first_cells,
            event: Event::default(),
            thread: None,
            stored: Stored::default(),
        };
        let conditions = system
            .assertions
            .iter()
            .map(|it| if let Check::Reaches(_, condition) = &it.check { writer.term(condition) } else { String::new() })
            .collect();
        let inputs = system.transitions().flat_map(|it| &it.inputs).map(|it| (it.name.clone(), it.values.len()));
        let inputs = inputs.into_grouping_map().max().into_iter().collect();
        Self { conditions, cells, inputs, events, variants: starts.map(|it| it.0.name()).collect() }
    }
}

/// Of what is stored in each variable.
fn stored_ranges(system: &System) -> BTreeMap<Name, Range> {
    let (mut ranges, mut pending) =
        (BTreeMap::new(), system.transitions().flat_map(|it| &it.block.statements).collect_vec());
    while let Some(statement) = pending.pop() {
        let (name, value) = match statement {
            Statement::Set(slot, value) => (slot.variable.clone(), value.range),
            Statement::Stop(outcome) => (OUTCOME.name.into(), outcome.range),
            Statement::If(_, then, otherwise) => {
                pending.extend(then.iter().chain(otherwise));
                continue;
            }
            Statement::Note(_) => continue,
        };
        ranges.entry(name).and_modify(|it: &mut Range| *it = it.join(value)).or_insert(value);
    }
    ranges
}

/// The present values of what an event has set.
#[derive(Default)]
struct Stored {
    cells: BTreeMap<usize, String>,
    /// The inputs and the scratch variables.
    named: BTreeMap<Name, String>,
}

struct Writer<'w> {
    cells: &'w [Cell],
    first_cells: &'w BTreeMap<&'w str, (usize, usize)>,
    event: Event,
    thread: Option<i128>,
    stored: Stored,
}

impl Writer<'_> {
    fn write(mut self, transition: &Transition) -> (Event, Stored) {
        let tested = transition.inputs.iter().filter(|it| transition.guard.mentions(&it.name));
        let each = tested.map(|it| it.values.iter().map(|value| (&it.name, *value))).multi_cartesian_product();
        let guards =
            each.map(|values| transition.guard.given(&|name| values.iter().find(|it| it.0 == name).map(|it| it.1)));
        self.event.is_possible = guards.map(|it| self.term(&it)).join(" | ");
        for input in &transition.inputs {
            let arms =
                input.values.iter().enumerate().map(|(at, value)| (format!("{} <= {at}", input.name), word(*value)));
            let value = self.define(choice(arms));
            self.stored.named.insert(input.name.clone(), value);
        }
        self.event.guard = self.term(&transition.guard);
        self.statements(&transition.block.statements, None);
        (self.event, self.stored)
    }

    fn define(&mut self, value: String) -> String {
        let name = format!("{}${}", self.event.name, self.event.definitions.len() + 1);
        self.event.definitions.push((name.clone(), value));
        name
    }

    /// `when` is the name of the condition under which they run.
    fn statements(&mut self, statements: &[Statement], when: Option<&str>) {
        let also = |condition: &str| when.into_iter().chain([condition]).join(" & ");
        for statement in statements {
            match statement {
                Statement::Note(_) => {}
                Statement::Set(slot, value) => self.set(slot, value, when),
                Statement::Stop(outcome) => self.set(&OUTCOME.slot(), outcome, when),
                Statement::If(condition, then, otherwise) => {
                    let condition = self.define(self.term(condition));
                    for (arm, condition) in [(then, also(&condition)), (otherwise, also(&format!("!{condition}")))] {
                        let when = (!arm.is_empty()).then(|| self.define(condition));
                        self.statements(arm, when.as_deref());
                    }
                }
            }
        }
    }

    fn set(&mut self, slot: &Slot, value: &Term, when: Option<&str>) {
        let (value, targets) = (self.define(self.term(value)), self.targets(slot));
        let updated = |this: &mut Self, test: Option<String>, old: String| {
            let condition = when.map(String::from).into_iter().chain(test).join(" & ");
            if condition.is_empty() { value.clone() } else { this.define(format!("({condition}) ? {value} : {old}")) }
        };
        if !self.first_cells.contains_key(&*slot.variable) {
            let value = updated(self, None, self.read(slot));
            self.stored.named.insert(slot.variable.clone(), value);
        }
        for (cell, test) in targets {
            let value = updated(self, test, self.cell(cell));
            self.stored.cells.insert(cell, value);
        }
    }

    /// The cells that it may be, each with when it is.
    fn targets(&self, slot: &Slot) -> Vec<(usize, Option<String>)> {
        let Some(&(first, length)) = self.first_cells.get(&*slot.variable) else { return Vec::new() };
        let index =
            slot.index.as_ref().map_or(0.into(), |it| it.given(&|name| self.thread.filter(|_| &**name == "me")));
        let text = index.value().is_none().then(|| self.term(&index));
        let test = |at: usize| text.as_ref().map(|index| format!("{index} = {}", word(at as i128)));
        (0..length).filter(|&at| index.range.contains(at as i128)).map(|at| (first + at, test(at))).collect()
    }

    fn cell(&self, cell: usize) -> String {
        self.stored.cells.get(&cell).cloned().unwrap_or_else(|| format!("resize({}, 32)", self.cells[cell].name))
    }

    fn read(&self, slot: &Slot) -> String {
        let arms = self.targets(slot).into_iter().map(|(cell, test)| (test.unwrap_or_default(), self.cell(cell)));
        self.stored.named.get(&slot.variable).cloned().unwrap_or_else(|| choice(arms))
    }

    fn term(&self, term: &Term) -> String {
        match term.node() {
            Node::Truth(value) => if *value { "TRUE" } else { "FALSE" }.into(),
            Node::Number(value) | Node::Constant(_, value) => word(*value),
            Node::Bound(name) => self.stored.named.get(name).cloned().unwrap_or_else(|| word(self.thread.unwrap_or(0))),
            Node::Read(slot) => self.read(slot),
            Node::PowerOfTwo(exponent) => format!("({} << ({})[4:0])", word(1), self.term(exponent)),
            Node::Not(condition) => format!("!({})", self.term(condition)),
            Node::Binary(op, a, b) => {
                let (a, b) = (self.term(a), self.term(b));
                // SMV works out both sides of `&`, so even a division that is never made must be defined.
                let divisor = || format!("({b} > {0} ? {b} : {1})", word(0), word(1));
                match op {
                    BinaryOp::Div => format!("({a} / {})", divisor()),
                    BinaryOp::Rem => format!("({a} mod {})", divisor()),
                    BinaryOp::And | BinaryOp::Or | BinaryOp::Eq => format!("({a} {} {b})", &op.symbol()[..1]),
                    _ => format!("({a} {} {b})", op.symbol()),
                }
            }
        }
    }
}

/// The first value whose test holds, or else the last.
fn choice(arms: impl Iterator<Item = (String, String)>) -> String {
    let mut arms = arms.collect_vec();
    let last = arms.pop().map_or(word(0), |it| it.1);
    let tested = arms.iter().map(|(test, value)| format!("{test} : {value}; ")).join("");
    if arms.is_empty() { last } else { format!("(case {tested}TRUE : {last}; esac)") }
}
