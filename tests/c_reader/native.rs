//! Each function in `values/` gives the same result, or fails alike, in the spec and compiled by clang.

use std::{fmt::Write, fs, path::Path, process::Command};

use bimap::{
    c,
    spec::{BuiltIn, Call, Role, Spec, interpret::Halt},
};

use crate::c_reader::support;

const CALLS_EACH: usize = 24;
const SANITIZERS: &str = "signed-integer-overflow,shift,integer-divide-by-zero,array-bounds,null";

/// Each call is made in a child, so that it starts from the initial state and may trap.
const DRIVER: &str = r#"
int printf(const char *, ...), fflush(void *), fork(void), wait(int *);
void _exit(int);
#define TRY(call) if (!fork()) { printf("%lld\n", (long long)(call)); fflush(0); _exit(0); } \
    wait(&status); if (status) { printf((status & 127) == 6 ? "assertion\n" : "fault\n"); fflush(0); }
int main(void) {
    int status;
"#;

#[test]
fn agrees_with_compiled_code() {
    let mut differences = Vec::new();
    for file in support::inputs("values") {
        let spec = support::read(&support::origin(&[&file])).spec;
        let calls = calls(&spec);
        let native = run_natively(&file, &spec, &calls);
        assert_eq!(native.len(), calls.len());
        for (call, native) in calls.iter().zip(native) {
            let ending = support::play(&spec, call.clone(), &mut fastrand::Rng::with_seed(1));
            let modelled = match (ending.halt, ending.result) {
                (None, Some(result)) => (result as i64).to_string(),
                (Some(Halt::Fault(BuiltIn::Assertion, ..)), _) => "assertion".into(),
                (Some(Halt::Fault(BuiltIn::Overflow | BuiltIn::DivisionByZero | BuiltIn::Memory, ..)), _) => {
                    "fault".into()
                }
                other => format!("{other:?}"),
            };
            if modelled != native {
                differences.push(format!("{}: {} is {native}, not {modelled}", file.display(), text(&spec, call)));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Small numbers, the ends of each type, and any others.
fn calls(spec: &Spec) -> Vec<Call> {
    let (mut random, mut calls) = (fastrand::Rng::with_seed(7), Vec::new());
    for function in spec.with_role(Role::Api) {
        let parameters = spec.functions[function].parameter_cells(&spec.layout);
        for _ in 0..if parameters.is_empty() { 1 } else { CALLS_EACH } {
            let arguments = parameters.iter().map(|parameter| {
                let int = parameter.ty().representation();
                int.wrap(match random.u8(..10) {
                    0 => int.min(),
                    1 => int.max(),
                    2 => random.i128(..),
                    3 => random.i128(-2..70),
                    _ => random.i128(-1..7),
                })
            });
            calls.push(Call { function, arguments: arguments.collect() });
        }
    }
    calls
}

fn text(spec: &Spec, call: &Call) -> String {
    let arguments: Vec<_> = call.arguments.iter().map(|&argument| format!("{}ull", argument as u64)).collect();
    format!("{}({})", spec.functions[call.function].name, arguments.join(", "))
}

fn run_natively(file: &Path, spec: &Spec, calls: &[Call]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let (driver, program) = (folder.path().join("driver.c"), folder.path().join("driver"));
    let mut source = DRIVER.to_string();
    calls.iter().for_each(|call| writeln!(source, "    TRY({})", text(spec, call)).unwrap());
    fs::write(&driver, source + "}\n").unwrap();
    let compiled = Command::new(c::clang().unwrap())
        .args(c::LENIENT)
        .args([format!("-fsanitize={SANITIZERS}"), format!("-fsanitize-trap={SANITIZERS}")])
        .args(["-include".as_ref(), file, &driver, "-o".as_ref(), &program])
        .output()
        .unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    let output = Command::new(program).current_dir(folder.path()).output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}
