//! Turns CBMC's trace of a failed conformance assertion into a finding on the user's lines.
//!
//! The harness notes what matters with `__CPROVER_input`. Of the other steps, only their places are used.

use itertools::Itertools;
use serde::Deserialize;

use super::{
    OUT_OF_TIME, Session, foreign,
    output::{self, Kind, Property},
};
use crate::{
    down::cbmc::{FILE, Harness, Site},
    evidence::{Finding, TraceLine},
    process::Finished,
    spec::{Actor, Expr, FunctionId, Source, Type},
};

const SIGNED_ENUMS: &str = "CBMC takes an enum to be signed";

#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    result: Vec<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    property: String,
    #[serde(default)]
    trace: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    step_type: String,
    #[serde(rename = "inputID")]
    input_id: Option<String>,
    #[serde(default)]
    values: Vec<Value>,
    value: Option<Value>,
    function: Option<Callee>,
    source_location: Option<Location>,
}

#[derive(Deserialize)]
struct Callee {
    identifier: String,
}

#[derive(Deserialize)]
struct Location {
    file: Option<String>,
    line: Option<String>,
}

#[derive(Deserialize)]
struct Value {
    data: Option<serde_json::Value>,
    binary: Option<String>,
    #[serde(rename = "type", default)]
    ty: String,
}

impl Value {
    /// `data` is C text, with suffixes and character constants, so a number is read from its bits.
    fn text(&self) -> String {
        let data = self.data.as_ref().map(|data| data.as_str().map_or(data.to_string(), String::from));
        let number = self.binary.as_ref().and_then(|bits| {
            let (value, unused) = (u128::from_str_radix(bits, 2).ok()?, 128 - bits.len());
            let is_negative = data.as_ref()?.contains('-');
            Some(if is_negative { ((value << unused) as i128 >> unused).to_string() } else { value.to_string() })
        });
        let plain = |text: String| if text.ends_with("NULL)") { "NULL".into() } else { text };
        number.or(data.map(plain)).unwrap_or("some pointer".into())
    }

    fn is_negative_enum(&self) -> bool {
        self.ty.starts_with("enum") && self.binary.as_ref().is_some_and(|bits| bits.starts_with('1'))
    }
}

/// For each property, the finding, or why its failure may not be the C's doing.
pub fn findings(
    session: &Session,
    harness: &Harness,
    properties: &[&Property],
) -> Result<Vec<Result<Finding, String>>, String> {
    let chosen = properties.iter().flat_map(|property| ["--property", &property.id]);
    let command = session.tool.command(&harness.conformance_arguments, &chosen.chain(["--json-ui"]).collect_vec());
    let read = |finished: Finished, _: &_| {
        serde_json::from_slice::<Vec<Message>>(&finished.stdout).map_err(|_| output::complaint(&finished))
    };
    let Some(messages) = session.workshop.run(session.outline, &harness.file, &command, read)? else {
        return Ok(vec![Err(format!("a check failed, but then {OUT_OF_TIME}"))]);
    };
    let found = properties.iter().map(|property| {
        let failure =
            messages.iter().flat_map(|it| &it.result).find(|it| it.property == property.id && !it.trace.is_empty());
        let mut story = Story::new(session, harness);
        failure.ok_or("a check failed, but CBMC gave no trace")?.trace.iter().for_each(|step| story.follow(step));
        story.finding(property)
    });
    Ok(found.collect())
}

struct Story<'a> {
    session: &'a Session<'a>,
    harness: &'a Harness,
    function: Option<FunctionId>,
    /// The calls that led to the state, each with its arguments.
    earlier: Vec<(FunctionId, Vec<String>)>,
    arguments: Vec<String>,
    before: Vec<String>,
    lines: Vec<(Option<Source>, String)>,
    /// The last line of the user's that ran.
    source: Option<Source>,
    /// What the C is doing, and what the spec does at that point.
    doing: String,
    said: Option<&'a Site>,
    /// What was last compared: its name, its value and the spec's.
    compared: [String; 3],
    doubt: Option<String>,
}

impl<'a> Story<'a> {
    fn new(session: &'a Session, harness: &'a Harness) -> Self {
        Self {
            session,
            harness,
            function: None,
            earlier: Vec::new(),
            arguments: Vec::new(),
            before: Vec::new(),
            lines: Vec::new(),
            source: None,
            doing: String::new(),
            said: None,
            compared: Default::default(),
            doubt: None,
        }
    }

    fn follow(&mut self, step: &Step) {
        let source = self.function.and(step.source_location.as_ref()).and_then(|location| self.users_line(location));
        if source.is_some() && step.value.as_ref().is_some_and(Value::is_negative_enum) {
            self.doubt = Some(SIGNED_ENUMS.into());
        }
        let file = step.source_location.as_ref().and_then(|location| location.file.as_deref());
        if self.harness.bounds.is_some() && file.is_some_and(|file| file.starts_with("<builtin-library-mem")) {
            self.doubt = Some("CBMC's `memset` and `memcpy` may miss a pointer that has several targets".into());
        }
        match (&step.input_id, &step.function) {
            (Some(id), _) => self.note(id, step.values.first().map_or("?".into(), Value::text)),
            (_, Some(callee)) if step.step_type == "function-call" && source.is_some() => {
                self.doing = format!("calls `{}`", callee.identifier);
            }
            (_, Some(callee)) if callee.identifier == "bimap_return" && step.step_type == "function-call" => {
                self.doing = "returns".into();
            }
            _ => {}
        }
        // A function's end is placed at its closing brace, which says less than the line before.
        let is_end = step.step_type == "function-return" && self.source.is_some();
        self.source = source.filter(|_| !is_end).or(self.source.take());
    }

    fn users_line(&self, location: &Location) -> Option<Source> {
        let file = location.file.as_deref().filter(|file| *file != FILE && !file.starts_with('<'))?;
        Some(Source::new(&self.session.outline.source_named(file), location.line.as_ref()?.parse().ok()?))
    }

    fn note(&mut self, id: &str, value: String) {
        let (kind, name) = id.split_once(' ').unwrap_or((id, "result"));
        let functions = &self.session.outline.spec.functions;
        let function = value.parse().ok().filter(|&it| it < functions.len() as u32).map(FunctionId::from_u32);
        match kind {
            "function" => self.function = function,
            "earlier" => self.earlier.extend(function.map(|it| (it, std::mem::take(&mut self.arguments)))),
            "argument" => self.arguments.push(format!("{name} = {value}")),
            "before" => self.before.push(format!("{name} = {value}")),
            "others" => self.add_line(format!("other threads leave {name} = {value}")),
            // Until here it was the spec that ran, and the same interference is about to come again.
            "c" => self.lines.clear(),
            "said" => {
                self.said = value.parse().ok().and_then(|site: usize| self.harness.sites.get(site));
                self.add_line(self.doing.replace('`', ""));
            }
            "found" => self.compared = [name.split('[').next().unwrap_or(name).into(), value, String::new()],
            "expected" => self.compared[2] = value,
            "doubt" => self.doubt = Some(name.into()),
            _ => {}
        }
    }

    fn add_line(&mut self, text: String) {
        self.lines.push((self.source.clone(), text));
    }

    fn finding(self, property: &Property) -> Result<Finding, String> {
        if let Some(doubt) = self.doubt {
            return Err(format!("a check failed, but that may be because {doubt}"));
        }
        let Some(function) = self.function.map(|id| &self.session.outline.spec.functions[id]) else {
            return self.finding_at_start(property);
        };
        // CBMC does `++` and `+=` in the variable's own type, where C does them in `int`.
        let is_narrow = |expr: &Expr| matches!(expr.ty(), Type::Int(int) if int.signed && int.bits < 32);
        let Session { outline, survey, .. } = self.session;
        let run = || self.function.iter().flat_map(|&id| outline.run_by(id));
        let steps = || run().flat_map(|it| it.steps.values());
        if property.id.contains(".overflow.")
            && steps().flat_map(|step| step.expressions()).any(|it| it.any(&is_narrow))
        {
            return Err("CBMC sees an overflow, but that may be a `char` or a `short` that wraps".into());
        }
        if run().any(|it| foreign::depends_on_sign(outline.spec, it, &survey.enums)) {
            return Err(format!("a check failed, but that may be because {SIGNED_ENUMS}"));
        }
        let (name, doing, [object, found, expected]) = (&function.name, &self.doing, &self.compared);
        let stuck = property.number("guards").and_then(|site| self.harness.sites.get(site));
        let said = stuck
            .or(self.said)
            .map_or("does something else".into(), |site| format!("{} ({})", site.words, site.source));
        let (object, message) = match &property.kind {
            Kind::Labelled(kind, ..) if kind == "state" => {
                (object.as_str(), format!("`{name}` {doing} with `{object}` at {found}, where the spec has {expected}"))
            }
            Kind::Labelled(kind, ..) if kind == "rest" => {
                ("state", format!("`{name}` {doing} after changing state that the spec's function never writes"))
            }
            Kind::Labelled(kind, ..) if kind == "result" => {
                ("result", format!("`{name}` returns {found}, where the spec returns {expected}"))
            }
            Kind::Labelled(kind, ..) if kind == "guards" => {
                ("cases", format!("`{name}` goes on, where no case of the spec's {said} applies"))
            }
            Kind::Error(error) => {
                ("error", format!("`{name}` fails CBMC's check \"{error}\", where the spec has no error"))
            }
            _ => ("operations", format!("`{name}` {doing}, where the spec {said}")),
        };
        let source = stuck.map(|site| &site.source).or(self.source.as_ref()).unwrap_or(&function.source).clone();
        let call = format!("{name}({})", self.arguments.join(", "));
        let call = if self.before.is_empty() { call } else { format!("{call}, from {}", self.before.join(", ")) };
        let earlier = self.earlier.iter().map(|(id, arguments)| {
            let function = &self.session.outline.spec.functions[*id];
            (Some(function.source.clone()), format!("{}({})", function.name, arguments.join(", ")))
        });
        let lines = earlier
            .chain([(None, call)])
            .chain(self.lines.clone())
            .chain([(Some(source.clone()), message.replace('`', ""))]);
        let trace = lines
            .map(|(source, text)| TraceLine::new(Actor::Client(0), source.as_ref().unwrap_or(&function.source), text))
            .collect();
        Ok(Finding { message, source, function: name.clone(), object: object.into(), trace, run: None })
    }

    fn finding_at_start(&self, property: &Property) -> Result<Finding, String> {
        let [_, found, expected] = &self.compared;
        let Kind::Labelled(kind, global, object) = &property.kind else {
            return Err("a check failed in no function".into());
        };
        let message = match kind.as_str() {
            "type" => format!("`{object}` has another type than the spec gives it"),
            _ => format!("`{object}` starts with {found}, where the spec has {expected}"),
        };
        let global = self.session.outline.spec.globals.values().nth(*global).ok_or("a check failed on no variable")?;
        let (source, function) = (global.source.clone(), global.name.clone());
        let trace = vec![TraceLine::new(Actor::Client(0), &source, message.replace('`', ""))];
        Ok(Finding { message, source, function, object: object.clone(), trace, run: None })
    }
}
