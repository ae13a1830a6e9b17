//! Puts a difference between the C and the spec into words.

use itertools::Itertools;

use super::{
    Program,
    protocol::{Op, Outcome, Report, Value},
    script::Passage,
    transcript::{Act, CellId, Deed, Entry, Part, Transcript},
};
use crate::{
    evidence::{Finding, TraceLine},
    replay,
    spec::{FunctionId, IntType, Lifetime, Run, Source, Spec, Type, c_name, interpret::Object, text::Printer},
};

pub struct Explainer<'a> {
    pub spec: &'a Spec,
    pub program: &'a Program,
    pub transcript: &'a Transcript,
}

impl Explainer<'_> {
    /// `None` if the report speaks of something that the run does not have: the C has overwritten it.
    pub fn difference(&self, report: &Report, passage: &Passage) -> Option<Finding> {
        let entries = &self.transcript.entries;
        let reached = &entries[..passage.entries_before(report.reached)];
        let cell = Some((report.object, report.cell))
            .filter(|(object, cell)| self.transcript.objects.get(*object).is_some_and(|it| *cell < it.cells.len()));
        let Some(entry) = reached.get(passage.entries_before(report.item).wrapping_sub(1)) else {
            return self.other_start(report, cell?);
        };
        let (message, object) = self.message(report, entry, cell)?;
        let source = self.program.image.line_before(report.code).unwrap_or(&entry.source);
        let cited = if *source == entry.source { String::new() } else { format!(" (the spec's {})", entry.source) };
        let mut finding = self.finding(message + &cited, entry.function, source, reached.last());
        finding.object = object;
        Some(finding)
    }

    /// The C has come to a step of which no case applies.
    pub fn unsaid(&self, function: FunctionId, source: &Source) -> Finding {
        let message = "the C goes on from here, but no case of the spec's step applies";
        self.finding(message.into(), function, source, self.transcript.entries.last())
    }

    /// The trace is the spec's, up to the end of the move in which the C parts from it.
    fn finding(&self, message: String, function: FunctionId, source: &Source, last: Option<&Entry>) -> Finding {
        let moves = self.transcript.run.moves.iter().take(last.map_or(0, |entry| entry.turn + 1));
        let run = Run { moves: moves.cloned().collect() };
        let mut trace = replay::tell(self.spec, &run);
        trace.extend(last.map(|entry| TraceLine::new(entry.actor, source, &message)));
        let function = self.spec.functions[function].name.clone();
        Finding { message, source: source.clone(), function, object: String::new(), trace, run: Some(run) }
    }

    fn other_start(&self, report: &Report, cell: CellId) -> Option<Finding> {
        let global = self.spec.globals.values().nth(cell.0).filter(|_| report.outcome == Outcome::OtherValue)?;
        let (found, wanted) = self.values(report, self.ty(cell));
        Some(Finding {
            message: format!("`{}` starts as {found} in the C, and as {wanted} in the spec", self.cell(cell)),
            source: global.source.clone(),
            function: "".into(),
            object: global.name.to_string(),
            trace: Vec::new(),
            run: None,
        })
    }

    /// With the object that it is about, if there is one.
    fn message(&self, report: &Report, entry: &Entry, cell: Option<CellId>) -> Option<(String, String)> {
        let act = match &entry.deed {
            Deed::Operate(act) => Some(act),
            _ => None,
        };
        let message = match report.outcome {
            Outcome::OtherOperation => {
                format!("the C {}, where the spec {}", self.found_act(report), self.act(act?))
            }
            Outcome::OtherOperand => {
                let (found, wanted) = self.values(report, &Type::Void.pointer_to());
                format!("the C {} with {found}, where the spec does so with {wanted}", self.act(act?))
            }
            Outcome::OtherResult => {
                let Act::Return(parts) = act? else { return None };
                let Part { cell, .. } = parts.get(report.cell)?;
                let (found, wanted) = self.values(report, &cell.ty);
                let part = if parts.len() > 1 { format!(" at byte {} of its result", cell.offset) } else { "".into() };
                format!("the C returns {found}{part}, where the spec returns {wanted}")
            }
            Outcome::StrayWrite => "the C writes to memory that is in no live object of the spec".into(),
            Outcome::Crashed => format!("the C {}, where the spec goes on", crash(report.found)),
            Outcome::Hung => "the C loops or recurses without end, where the spec goes on".into(),
            _ => return Some((self.cell_message(report, cell?)?, self.object_name(cell?.0))),
        };
        Some((message, String::new()))
    }

    fn cell_message(&self, report: &Report, cell: CellId) -> Option<String> {
        let name = self.cell(cell);
        Some(match report.outcome {
            Outcome::OtherValue => {
                let (found, wanted) = self.values(report, self.ty(cell));
                format!("the C leaves `{name}` at {found}, where the spec has {wanted}")
            }
            Outcome::MissedRead => format!("the C does not read `{name}` at the point where the spec does"),
            Outcome::Uninitialised => format!("the C does not initialise `{name}`, as the spec does"),
            Outcome::HiddenInitialise => format!("the C initialises `{name}`, which the spec does not"),
            Outcome::HiddenWrite => format!("the C writes to `{name}`, which the spec does not"),
            Outcome::UnguardedRead | Outcome::UnguardedWrite => {
                let verb = if report.outcome == Outcome::UnguardedRead { "reads" } else { "writes to" };
                let printer = Printer::new(self.spec, None);
                let guards = &self.spec.globals.values().nth(cell.0)?.guarded_by;
                let guards = guards.iter().map(|mutex| format!("`{}`", printer.place(mutex))).join(" and ");
                format!("the C {verb} `{name}` without holding {guards}, which the spec says guards it")
            }
            _ => return None,
        })
    }

    pub fn act(&self, act: &Act) -> String {
        let result = |parts: &[Part]| parts.iter().map(|part| self.value(part.value, &part.cell.ty)).join(", ");
        let operand = match act {
            Act::Acquire { mutex: lock, .. } | Act::Wait { cond: lock, .. } | Act::On(_, lock) => {
                format!("`{}`", self.cell(*lock))
            }
            Act::Spawn { function, .. } => format!("`{}`", self.spec.functions[*function].name),
            Act::Join(handle) => handle.to_string(),
            Act::Allocate(object) => self.spec.layout.size_of(&self.transcript.objects[*object].ty).to_string(),
            Act::Free(object) => format!("`{}`", self.object_name(*object)),
            Act::Fail(function) | Act::Outside(function, _) => format!("`{function}`"),
            Act::Return(parts) => result(parts),
            Act::Await { .. } | Act::AwaitScheduler | Act::TimeOut | Act::Stop(_) | Act::Fault(_) => String::new(),
        };
        phrase(act.op(), &operand)
    }

    fn found_act(&self, report: &Report) -> String {
        let operand = match (report.op, report.found) {
            (Op::Return | Op::Exit | Op::Assert | Op::Await, _) => None,
            (Op::Call, Value::Number(stub)) => {
                self.program.harness.stub_symbol(stub as usize).map(|it| format!("`{it}`"))
            }
            (Op::Spawn, Value::Number(address)) => {
                let mut functions = self.program.image.functions.iter();
                let found = functions.find(|(_, all)| all.iter().any(|function| function.it.address == address as u64));
                found.map(|(name, _)| format!("`{name}`"))
            }
            (Op::Join | Op::Allocate, Value::Number(number)) => Some(number.to_string()),
            (_, Value::Pointer { object, offset }) => Some(format!("`{}`", self.target(object, offset))),
            _ => Some("something that the spec does not have".into()),
        };
        phrase(report.op, &operand.unwrap_or_default())
    }

    /// What the C has, and what the spec has.
    fn values(&self, report: &Report, ty: &Type) -> (String, String) {
        (self.value(report.found, ty), self.value(report.wanted, ty))
    }

    pub fn value(&self, value: Value, ty: &Type) -> String {
        match value {
            Value::Unset => "no value".into(),
            Value::Pointer { object, offset } => format!("&{}", self.target(object, offset)),
            Value::Address(_) => "a function".into(),
            Value::NumberOrFunction(number) => number.to_string(),
            Value::Number(0) if ty.is_pointer() => "NULL".into(),
            // An address of the C's would differ from one run to the next.
            Value::Number(number) if ty.is_pointer() && number as u64 >= 1 << 22 => "another pointer".into(),
            Value::Number(number) if *ty == Type::Int(IntType::U128) => (number as u128).to_string(),
            Value::Number(number) if *ty == Type::Bool => number.to_string(),
            Value::Number(number) => ty.representation().wrap(number).to_string(),
        }
    }

    pub fn ty(&self, (object, cell): CellId) -> &Type {
        &self.transcript.objects[object].cells[cell].ty
    }

    fn target(&self, object: usize, offset: i64) -> String {
        let cells = self.transcript.objects.get(object).map_or(&[][..], |object| &object.cells);
        match cells.iter().position(|cell| cell.offset as i64 == offset) {
            Some(cell) => self.cell((object, cell)),
            None => format!("{} + {offset} bytes", self.object_name(object)),
        }
    }

    pub fn cell(&self, (object, cell): CellId) -> String {
        let ty = match &self.transcript.objects[object].ty {
            Type::Array(element, 1) if object >= self.spec.globals.len() => element,
            ty => ty,
        };
        let offset = self.transcript.objects[object].cells[cell].offset;
        self.object_name(object) + &self.spec.layout.path_to(ty, offset)
    }

    pub fn object_name(&self, object: usize) -> String {
        let is_local = |object: &Object| object.lifetime == Some(Lifetime::Stack);
        let mut entries = self.transcript.entries.iter().take_while(|_| object >= self.spec.globals.len());
        let local = entries.find_map(|entry| match &entry.deed {
            Deed::Make(index, made, name) if *index == object && is_local(made) => Some(name),
            _ => None,
        });
        let name = self.spec.globals.values().nth(object).map(|global| &global.name).or(local);
        name.map_or("block", |name| c_name(name)).into()
    }
}

fn phrase(op: Op, operand: &str) -> String {
    let (before, after) = match op {
        Op::Lock => ("locks", ""),
        Op::TryLock => ("tries to lock", ""),
        Op::ReadLock => ("read-locks", ""),
        Op::TryReadLock => ("tries to read-lock", ""),
        Op::Await => ("waits on a semaphore or a barrier", ""),
        Op::TimeOut => ("times out", ""),
        Op::Fault => ("has a run-time error", ""),
        Op::Unlock => ("unlocks", ""),
        Op::Wait => ("waits on", ""),
        Op::Signal => ("signals", ""),
        Op::Broadcast => ("broadcasts", ""),
        Op::Destroy => ("destroys", ""),
        Op::Spawn => ("starts a thread in", ""),
        Op::Join => ("joins thread", ""),
        Op::Allocate => ("allocates", " bytes"),
        Op::Free => ("frees", ""),
        Op::Fail => ("calls", ", which fails"),
        Op::Call => ("calls", ""),
        Op::Return => ("returns", ""),
        Op::Exit => ("ends the process", ""),
        Op::Assert => ("fails an assert", ""),
    };
    format!("{before} {operand}{after}").trim_end().into()
}

fn crash(signal: Value) -> &'static str {
    let Value::Number(signal) = signal else { return "crashes" };
    match signal as i32 {
        libc::SIGSEGV | libc::SIGBUS => "crashes on invalid memory",
        libc::SIGFPE => "crashes in a division",
        libc::SIGSYS => "makes a system call of its own",
        _ => "crashes",
    }
}
