//! Gives parsed text its meaning. It panics where FDR might misbehave: on an undeclared name, a
//! mix of numbers and truth values, an overflow, a bad index or a value outside a channel's type.

use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;

use super::syntax::{Declaration, Id, Node, Parser};

/// A value for each cell. One that is not in the map has none.
pub type State = Rc<Vec<Option<i32>>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(i64),
    Truth(bool),
    /// An event or a constructor, with its fields so far.
    Dotted(Id, Vec<Value>),
    List(Rc<Vec<Value>>),
    Map(State),
}

enum Meaning {
    Definition(Vec<Id>, Node),
    /// The position of its first cell, if it is used as one, and the set of each field.
    Dotted(usize, Vec<Rc<Vec<Value>>>),
}

pub struct Text {
    names: IndexSet<String>,
    meanings: Vec<Option<Meaning>>,
    cells: usize,
}

impl Text {
    pub fn new(text: &str) -> Self {
        let mut parser = Parser::new(text);
        let declarations = parser.declarations();
        let meanings = parser.names.iter().map(|_| None).collect();
        let mut text = Self { names: parser.names, meanings, cells: 0 };
        declarations.into_iter().for_each(|declaration| text.declare(declaration));
        text
    }

    fn declare(&mut self, declaration: Declaration) {
        let (name, meaning) = match declaration {
            Declaration::Definition(name, parameters, body) => (name, Meaning::Definition(parameters, body)),
            Declaration::Dotted(name, fields) => {
                let set = |field: &Node| match field {
                    Node::Name(name) if self.names[*name] == "Condition" => Rc::default(),
                    _ => self.frame().list(field),
                };
                let sets = fields.iter().map(set).collect_vec();
                let first = self.cells;
                self.cells += sets.first().map_or(1, |set| set.len());
                (name, Meaning::Dotted(first, sets))
            }
        };
        assert!(self.meanings[name].replace(meaning).is_none(), "{} is declared twice", self.names[name]);
    }

    fn frame(&self) -> Frame<'_> {
        Frame { text: self, locals: Vec::new(), base: 0 }
    }

    fn definition(&self, name: &str) -> (&[Id], &Node) {
        match &self.meanings[self.names.get_index_of(name).expect(name)] {
            Some(Meaning::Definition(parameters, body)) => (parameters, body),
            _ => panic!("{name} is not defined"),
        }
    }

    pub fn initial(&self) -> State {
        self.frame().map(self.definition("Initial").1)
    }

    /// The events that the process offers, each with the state in which `System` goes on.
    pub fn offers(&self, process: &str, arguments: &[i64], state: &State) -> Vec<(String, State)> {
        let ((parameters, body), mut frame, mut offers) = (self.definition(process), self.frame(), Vec::new());
        let carried = [Value::Map(state.clone())];
        frame.locals = parameters
            .iter()
            .copied()
            .zip_eq(carried.into_iter().chain(arguments.iter().map(|it| Value::Number(*it))))
            .collect();
        frame.offers(body, &mut offers);
        offers
    }

    /// The channels that `Looping` hides.
    pub fn hidden(&self) -> Vec<String> {
        let Node::Binary("\\", _, set) = self.definition("Looping").1 else { return Vec::new() };
        self.frame().list(set).iter().map(|event| self.label(event)).collect()
    }

    pub fn constant(&self, name: &str) -> i64 {
        self.frame().number(self.definition(name).1)
    }

    /// The value of a variable that is no array.
    pub fn cell(&self, state: &State, name: &str) -> i64 {
        match self.meanings[self.names.get_index_of(name).expect(name)] {
            Some(Meaning::Dotted(first, _)) => state[first].unwrap_or(0).into(),
            _ => panic!("{name} is no variable"),
        }
    }

    fn label(&self, value: &Value) -> String {
        match value {
            Value::Dotted(name, fields) => {
                [self.names[*name].clone()].into_iter().chain(fields.iter().map(|it| self.label(it))).join(".")
            }
            Value::Number(number) => number.to_string(),
            _ => panic!("{value:?} in an event"),
        }
    }
}

fn cell(value: &Value) -> Option<i32> {
    let Value::Number(number) = value else { panic!("{value:?} is stored") };
    Some(*number as i32)
}

struct Frame<'a> {
    text: &'a Text,
    locals: Vec<(Id, Value)>,
    /// The locals before this position belong to callers.
    base: usize,
}

impl Frame<'_> {
    fn offers(&mut self, process: &Node, offers: &mut Vec<(String, State)>) {
        match process {
            Node::Binary("[]", a, b) => [a, b].into_iter().for_each(|side| self.offers(side, offers)),
            Node::Binary("&", guard, then) => {
                if self.truth(guard) {
                    self.offers(then, offers);
                }
            }
            Node::Each(name, set, body) => {
                for value in self.list(set).iter() {
                    self.locals.push((*name, value.clone()));
                    self.offers(body, offers);
                    self.locals.pop();
                }
            }
            Node::Call(name, arguments) => self.call(*name, arguments, |this, body| this.offers(body, offers)),
            Node::Prefix(event, next) => {
                let event = self.value(event);
                if let Value::Dotted(name, fields) = &event
                    && let Some(Meaning::Dotted(_, sets)) = &self.text.meanings[*name]
                {
                    assert_eq!(fields.len(), sets.len(), "{}", self.text.label(&event));
                }
                offers.push((self.text.label(&event), self.map(next)));
            }
            _ => panic!("{process:?} is no process"),
        }
    }

    fn local(&mut self, name: Id) -> Option<&mut Value> {
        self.locals[self.base..].iter_mut().rev().find(|(local, _)| *local == name).map(|(_, value)| value)
    }

    fn call<T>(&mut self, name: Id, arguments: &[Node], evaluate: impl FnOnce(&mut Self, &Node) -> T) -> T {
        let Some(Meaning::Definition(parameters, body)) = &self.text.meanings[name] else {
            panic!("{} is not defined", self.text.names[name])
        };
        let bindings =
            parameters.iter().zip_eq(arguments).map(|(name, argument)| (*name, self.value(argument))).collect_vec();
        let caller = std::mem::replace(&mut self.base, self.locals.len());
        self.locals.extend(bindings);
        let result = evaluate(self, body);
        self.locals.truncate(std::mem::replace(&mut self.base, caller));
        result
    }

    fn value(&mut self, node: &Node) -> Value {
        match node {
            Node::Number(number) => Value::Number(*number),
            Node::Truth(truth) => Value::Truth(*truth),
            Node::Name(name) if let Some(local) = self.local(*name) => local.clone(),
            Node::Name(name) => match &self.text.meanings[*name] {
                Some(Meaning::Definition(..)) => self.call(*name, &[], Self::value),
                Some(Meaning::Dotted(..)) => Value::Dotted(*name, Vec::new()),
                None => panic!("{} is not declared", self.text.names[*name]),
            },
            Node::Call(name, arguments) => match &*self.text.names[*name] {
                "System" => self.value(&arguments[0]),
                built_in if built_in.starts_with("map") => self.map_function(built_in, arguments),
                _ => self.call(*name, arguments, Self::value),
            },
            Node::Not(operand) => Value::Truth(!self.truth(operand)),
            Node::Binary(op, a, b) => self.binary(op, a, b),
            Node::List(items) => Value::List(Rc::new(items.iter().map(|item| self.value(item)).collect())),
            Node::If(condition, then, otherwise) => {
                let arm = if self.truth(condition) { then } else { otherwise };
                self.value(arm)
            }
            Node::Let(definitions, body) => {
                let depth = self.locals.len();
                for (name, definition) in definitions {
                    assert!(self.local(*name).is_none(), "`let` is recursive, so it cannot redefine a name");
                    let value = self.value(definition);
                    self.locals.push((*name, value));
                }
                (self.value(body), self.locals.truncate(depth)).0
            }
            _ => panic!("{node:?} is no value"),
        }
    }

    fn binary(&mut self, op: &str, a: &Node, b: &Node) -> Value {
        match op {
            "and" => return Value::Truth(self.truth(a) && self.truth(b)),
            "or" => return Value::Truth(self.truth(a) || self.truth(b)),
            "." => return self.dotted(a, b),
            _ => {}
        }
        let (a, b) = (self.number(a), self.number(b));
        let number = match op {
            "==" | "!=" => return Value::Truth((a == b) == (op == "==")),
            "<" | ">=" => return Value::Truth((a < b) == (op == "<")),
            ">" | "<=" => return Value::Truth((a > b) == (op == ">")),
            ".." => return Value::List(Rc::new((a..=b).map(Value::Number).collect())),
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            _ if b <= 0 => panic!("{a} {op} {b}"),
            "/" => a.div_euclid(b),
            _ => a.rem_euclid(b),
        };
        assert!(number.abs() <= i32::MAX.into(), "{a} {op} {b} overflows");
        Value::Number(number)
    }

    fn dotted(&mut self, a: &Node, b: &Node) -> Value {
        let (Value::Dotted(name, mut fields), field) = (self.value(a), self.value(b)) else {
            panic!("{a:?} has no fields")
        };
        if let (Some(Meaning::Dotted(_, sets)), Value::Number(_)) = (&self.text.meanings[name], &field) {
            assert!(sets[fields.len()].contains(&field), "{field:?} is outside {}", self.text.names[name]);
        }
        fields.push(field);
        Value::Dotted(name, fields)
    }

    fn map_function(&mut self, name: &str, arguments: &[Node]) -> Value {
        if name == "mapFromList" {
            let mut map = vec![None; self.text.cells];
            for pair in self.list(&arguments[0]).iter() {
                let Value::List(pair) = pair else { panic!("{pair:?} is no pair") };
                map[self.key(&pair[0])] = cell(&pair[1]);
            }
            return Value::Map(map.into());
        }
        let (mut map, key) = (self.map(&arguments[0]), self.value(&arguments[1]));
        let key = self.key(&key);
        match name {
            "mapMember" => return Value::Truth(map[key].is_some()),
            "mapLookup" => return Value::Number(map[key].unwrap().into()),
            "mapDelete" => Rc::make_mut(&mut map)[key] = None,
            "mapUpdate" => Rc::make_mut(&mut map)[key] = cell(&self.value(&arguments[2])),
            _ => panic!("{name} is not built in"),
        }
        Value::Map(map)
    }

    fn key(&self, key: &Value) -> usize {
        let Value::Dotted(name, fields) = key else { panic!("{key:?} is no cell") };
        match (&self.text.meanings[*name], &fields[..]) {
            (Some(Meaning::Dotted(first, sets)), []) if sets.is_empty() => *first,
            (Some(Meaning::Dotted(first, _)), [Value::Number(index)]) => first + *index as usize,
            _ => panic!("{} is incomplete", self.text.label(key)),
        }
    }

    fn number(&mut self, node: &Node) -> i64 {
        if let Value::Number(number) = self.value(node) { number } else { panic!("{node:?} is no number") }
    }

    fn truth(&mut self, node: &Node) -> bool {
        if let Value::Truth(truth) = self.value(node) { truth } else { panic!("{node:?} is no condition") }
    }

    fn list(&mut self, node: &Node) -> Rc<Vec<Value>> {
        if let Value::List(list) = self.value(node) { list } else { panic!("{node:?} is no set") }
    }

    fn map(&mut self, node: &Node) -> State {
        if let Value::Map(map) = self.value(node) { map } else { panic!("{node:?} is no state") }
    }
}
