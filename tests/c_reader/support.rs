//! Reads C, checks the shape of the result, and plays it on the interpreter.

use std::{
    fs,
    path::{Path, PathBuf},
};

use bimap::{
    c::{self, Program},
    spec::{
        Actor, Call, Exit, ExprKind, Move, Origin, Spec, Step, StepId,
        interpret::{Event, Halt, Machine, Observer, Record},
        validate::validate,
    },
};

/// The C files in a folder beside this file.
pub fn inputs(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new("tests/c_reader").join(folder)).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

pub fn origin(files: &[&Path]) -> Origin {
    Origin { files: files.iter().map(|file| file.to_str().unwrap().into()).collect(), ..Origin::default() }
}

pub fn read(origin: &Origin) -> Program {
    let program = c::read(origin).unwrap_or_else(|error| panic!("{error}"));
    validate(&program.spec).unwrap_or_else(|error| panic!("{:?}: {error}", origin.files));
    program.spec.steps().for_each(check_shape);
    program
}

fn check_shape(step: &Step) {
    let mut shared = Vec::new();
    for expression in step.expressions() {
        shared.extend(expression.reads().into_iter().filter(|place| place.is_shared()));
        let takes_local = |part: &_| matches!(bimap::spec::Expr::kind(part), ExprKind::Address(it) if !it.is_shared());
        assert!(!expression.any(&takes_local), "{}: a local's address is taken", step.source);
    }
    shared.dedup();
    let writes = step
        .cases
        .iter()
        .flat_map(|case| &case.updates)
        .filter(|update| update.place.is_shared() && !update.only_settles());
    let effects = step.cases.iter().flat_map(|case| &case.effects);
    let accesses = shared.len() + writes.count() + effects.count() + step.operation.iter().count();
    assert!(accesses <= 1 || step.atomic.is_some(), "{}: {accesses} accesses in one step", step.source);
    assert!((!step.inner || step.atomic.is_some()) && step.cases.last().unwrap().guard.is_true(), "{}", step.source);
    assert!(step.cases.iter().all(|case| case.exit != Exit::Goto(StepId::ENTRY) && case.reads.is_empty()));
}

#[derive(Default)]
pub struct Ending {
    pub result: Option<i128>,
    pub halt: Option<Halt>,
    pub leaks: bool,
    pub is_stuck: bool,
}

impl<'a> Observer<'a> for Ending {
    fn stepped(&mut self, before: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        for (event, _) in &record.events {
            if let (Event::Returned(frame), Actor::Client(_)) = (event, record.actor) {
                let result = after.spec.functions[frame.function].result();
                self.result = result.and_then(|it| *frame.locals[it.as_u32() as usize].values.first()?);
                self.leaks = !before.leaked(&[]).is_empty();
            }
        }
    }
}

/// Makes one call in the initial state, with a random schedule and random choices, until no thread can move.
pub fn play(spec: &Spec, call: Call, random: &mut fastrand::Rng) -> Ending {
    let (mut machine, mut ending) = (Machine::new(spec), Ending::default());
    let mut next = Some((Actor::Client(0), Some(call)));
    while let Some((actor, call)) = next {
        let choices = (0..8).map(|_| [0, 1, 0, -1, 4096, 2][random.usize(..6)]).collect();
        machine.play(&Move::new(actor, call, choices), &mut ending).unwrap();
        let is_ready = |actor: &Actor| !machine.is_blocked(*actor) && machine.threads[actor].asleep_on.is_none();
        let ready: Vec<_> = machine.busy().filter(is_ready).filter(|_| machine.halt.is_none()).collect();
        next = random.choice(ready).map(|actor| (actor, None));
    }
    Ending { is_stuck: machine.halt.is_none() && machine.busy().next().is_some(), halt: machine.halt, ..ending }
}

/// Runs on a stack as large as the one that the command gives the reader.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(512 << 20).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}
