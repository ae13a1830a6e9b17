//! What a sequential program does, from its compiled code, and what its verdicts must therefore be.

use std::{collections::BTreeSet, process::Command};

use bimap::{
    limits::Limits,
    spec::{
        Actor, BuiltIn, Call, Move, Spec,
        interpret::{Halt, Machine},
    },
};
use fastrand::Rng;
use itertools::Itertools;

use super::{Trial, extracted, sequential::is_wide, verdicts, verify};
use crate::{
    common::{Project, verdict},
    engines::Results,
};

const SANITIZERS: &str = "signed-integer-overflow,shift,integer-divide-by-zero,array-bounds,null";
/// It prints the outcome of each call that its input asks for. A failed check is an illegal instruction, but
/// clang has none for `++` of a `_Bool` through NULL.
const DRIVER: &str = r#"
int printf(const char *, ...), scanf(const char *, ...), __sigsetjmp(void *, int);
void siglongjmp(void *, int) __attribute__((noreturn)), *signal(int, void (*)(int));
static long place[64];
static void fail(int how) { siglongjmp(place, how); }
void __assert_fail(const char *text, const char *file, unsigned line, const char *function) { fail(1); }
int main(void) {
    static long small, wide;
    signal(4, fail), signal(11, fail);
    while (scanf("%ld %ld", &small, &wide) == 2)
        if (__sigsetjmp(place, 1)) printf("fault\n");
        else trail = 0, wide = run(small, wide), printf("%ld after %lu\n", wide, trail);
}
"#;
/// The result shows few of the values that were worked out, so a hash of all that are stored is compared too.
const TRAIL: &str = "unsigned long trail;
#define note(it) (trail = trail * 31 + (unsigned long)(it))
#define show note
";
const ERRORS: [BuiltIn; 5] =
    [BuiltIn::Overflow, BuiltIn::DivisionByZero, BuiltIn::Memory, BuiltIn::Assertion, BuiltIn::Uninitialized];
const SERIAL: &str = "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n";
/// Of the programs, one in so many also goes to CBMC and the native run. It is odd, as the kinds of programs are not.
const CBMC_SHARE: u64 = 25;

enum Outcome {
    Returns { result: i64, trail: i128 },
    Fails(BuiltIn),
    NotModelled,
}

pub fn sequential(seed: u64, code: &str) -> Option<Trial> {
    let project = Project::new(&[("api.c", &format!("{TRAIL}{code}")), ("driver.c", DRIVER), ("req.md", SERIAL)]);
    let spec = extracted(&project, true)?.spec;
    let calls = calls(&spec, seed);
    project
        .write("calls", &calls.iter().map(|it| format!("{} {}\n", it.arguments[0], it.arguments[1] as i64)).join(""));
    let script = format!(
        "clang -w -fsanitize={SANITIZERS} -fsanitize-trap={SANITIZERS} -include api.c driver.c && ./a.out <calls"
    );
    let ran = Command::new("sh").args(["-c", &script]).current_dir(&project.0).output().unwrap();
    let printed = String::from_utf8(ran.stdout).ok().filter(|_| ran.status.success())?;

    let outcomes = calls.iter().map(|call| play(&spec, call)).collect_vec();
    for ((call, outcome), native) in calls.iter().zip(&outcomes).zip_eq(printed.lines()) {
        let modelled = match outcome {
            Outcome::Returns { result, trail } => format!("{result} after {trail}"),
            Outcome::Fails(_) => "fault".into(),
            Outcome::NotModelled => continue,
        };
        if modelled != native {
            return Some(Err(format!(
                "the interpreter differs: run{:?} gives {native}, not {modelled}",
                call.arguments
            )));
        }
    }
    project.write("api.c", code);
    Some(judge(&project, seed, &outcomes))
}

fn calls(spec: &Spec, seed: u64) -> Vec<Call> {
    let (function, mut random) = (spec.function_named("run").unwrap(), Rng::with_seed(seed));
    let int = spec.functions[function].parameter_cells(&spec.layout)[1].ty().representation();
    let call = |small| {
        let wide = [0, 1, -1, int.min(), int.max(), random.i128(..), random.i128(-300..300)][random.usize(..7)];
        Call { function, arguments: vec![small, if int.bits == 1 { wide & 1 } else { int.wrap(wide) }] }
    };
    (0..256).map(call).collect()
}

fn play(spec: &Spec, call: &Call) -> Outcome {
    let (mut machine, mut results, mut call) = (Machine::new(spec), Results::default(), Some(call.clone()));
    while call.is_some() || (machine.halt.is_none() && machine.busy().count() > 0) {
        machine.play(&Move::new(Actor::Client(0), call.take(), Vec::new()), &mut results).unwrap();
    }
    let trail = spec.globals.iter().find(|(_, it)| &*it.name == "trail");
    let trail = trail.map_or(0, |(id, _)| machine.view_in(&[], &[]).number(&spec.global_place(id).read()));
    match (machine.halt, results.0.pop().flatten()) {
        (None, Some(result)) => Outcome::Returns { result: result as i64, trail },
        (Some(Halt::Fault(property, ..)), _) => Outcome::Fails(property),
        _ => Outcome::NotModelled,
    }
}

/// What one of the calls breaks must not be proved. If they are all the calls there are, nothing else may be violated.
fn judge(project: &Project, seed: u64, outcomes: &[Outcome]) -> Trial {
    let results: BTreeSet<_> = outcomes
        .iter()
        .filter_map(|it| if let Outcome::Returns { result, .. } = it { Some(*result) } else { None })
        .collect();
    let mut expected = ERRORS
        .map(|error| {
            (error.id().to_string(), outcomes.iter().any(|it| matches!(it, Outcome::Fails(it) if *it == error)))
        })
        .to_vec();
    let rules = results.first().zip(results.last()).into_iter().flat_map(|(&least, &most)| {
        let some = i128::from(*Rng::with_seed(seed).choice(&results).unwrap());
        let is_met = results.iter().any(|&it| i128::from(it) == some + 1);
        [
            (format!("result != {some}"), true),
            (format!("result != {}", some + 1), is_met),
            (format!("{least} <= result && result <= {most}"), false),
        ]
    });
    let mut document = SERIAL.to_string();
    for ((claim, is_broken), number) in rules.zip(1..) {
        document += &format!("- R{number}: `run` shall ensure `{claim}`.\n");
        expected.push((format!("R{number}"), is_broken));
    }
    project.write("req.md", &document);
    let engines = &["prove", "explore", "native", "cbmc"][..if seed % CBMC_SHARE == 3 { 4 } else { 2 }];
    let report = verify(&extracted(project, true).unwrap(), engines, Limits::default())?;
    let is_whole = !is_wide(seed) && !outcomes.iter().any(|it| matches!(it, Outcome::NotModelled));
    for (id, is_broken) in expected {
        match (verdict(&report, &id), is_broken) {
            (found @ ("proved" | "vacuous"), true) if found == "proved" || !results.is_empty() => {
                return Err(format!("{id} is wrongly {found}: {document}"));
            }
            ("violated", false) if is_whole => return Err(format!("{id} is wrongly violated: {document}")),
            ("bounded", true) if is_whole => return Err(format!("{id} is missed: {document}")),
            _ => {}
        }
    }
    Ok(verdicts(&report))
}
