//! The native run, on the small programs in `tests/native/`.

use std::{fs, net::TcpListener, path::Path, process::Command};

use bimap::{
    engine::native::{Native, Replay},
    evidence::{Answer, Finding},
    extract::extract,
    limits::Limits,
    spec::{
        Actor, BuiltIn, Call, Case, Exit, Move, Origin, Role, Run, Spec,
        interpret::{Halt, Machine},
    },
};
use tempfile::TempDir;

fn origin(files: &[&str]) -> Origin {
    Origin { files: files.iter().map(|file| format!("tests/native/{file}")).collect(), ..Origin::default() }
}

fn spec_of(origin: &Origin, reduce: bool) -> Spec {
    extract(origin, &[], reduce).unwrap().spec
}

fn build(spec: &Spec) -> Native {
    Native::build(spec, None, &Limits::default()).unwrap()
}

/// Gives how many cases were covered, and how many there are.
fn assert_conforms(spec: &Spec) -> (usize, usize) {
    let answer = build(spec).conformance(&[]);
    let Answer::Bounded(bounds) = &answer else { panic!("{:?}: {answer:#?}", spec.origin.files) };
    assert!(!bounds.contains("the two sides part"), "{bounds}");
    let numbers: Vec<usize> = bounds.split(' ').filter_map(|word| word.parse().ok()).collect();
    (numbers[1], numbers[2])
}

fn violation(spec: &Spec) -> Finding {
    match build(spec).conformance(&[]) {
        Answer::Violated(mut findings) => findings.remove(0),
        other => panic!("{:?}: {other:?}", spec.origin.files),
    }
}

/// The spec of a file, pointed at an edited copy of that file.
fn drifted(spec: &Spec, folder: &Path, from: &str, to: &str) -> Spec {
    let (original, mut spec) = (Path::new(&spec.origin.files[0]), spec.clone());
    let (text, copy) = (fs::read_to_string(original).unwrap(), folder.join(original));
    assert!(text.contains(from), "{from}");
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    fs::write(&copy, text.replace(from, to)).unwrap();
    spec.origin.files = vec![copy.to_str().unwrap().into()];
    spec
}

/// Each edit is what to replace, what with, and a part of the message.
fn assert_caught(file: &str, edits: &[(&str, &str, &str)]) {
    let (spec, folder) = (spec_of(&origin(&[file]), true), TempDir::new().unwrap());
    for (from, to, message) in edits {
        let finding = violation(&drifted(&spec, folder.path(), from, to));
        assert!(finding.message.contains(message), "{to}: {finding:#?}");
    }
}

#[test]
fn correct_extractions_conform() {
    for folder in ["library", "program"] {
        for file in fs::read_dir(Path::new("tests/native").join(folder)).unwrap() {
            let origin = origin(&[&format!("{folder}/{}", file.unwrap().file_name().display())]);
            for reduce in [true, false] {
                let (covered, cases) = assert_conforms(&spec_of(&origin, reduce));
                assert!(covered * 5 >= cases * 4, "{:?}: {covered} of {cases}", origin.files);
            }
        }
    }
}

#[test]
fn files_keep_their_own_statics_and_get_the_users_flags() {
    let origin = Origin { defines: vec!["START=40".into()], ..origin(&["files/left.c", "files/right.c"]) };
    let mut spec = spec_of(&origin, true);
    let (covered, cases) = assert_conforms(&spec);
    assert_eq!(covered, cases);
    spec.origin.defines = vec!["START=41".into()];
    assert!(violation(&spec).message.contains("starts as 41 in the C, and as 40 in the spec"));
}

#[test]
fn other_values_are_caught() {
    assert_caught(
        "library/fund.c",
        &[
            ("value <= 1000", "value < 1000", "the C leaves `raised` at"),
            ("raised >= goal", "raised > goal", "the C leaves `state` at 0, where the spec has 1"),
            ("result = -1", "result = -2", "the C returns -2, where the spec returns -1"),
            ("result = 0;", "result = 0; goal = 1;", "the C writes to `goal`, which the spec does not"),
        ],
    );
    assert_caught("library/values.c", &[("slots + index;", "slots;", "the C leaves `cursor` at &slots[0]")]);
    assert_caught("program/shared_locals.c", &[("+= job->share", "-= job->share", "the C leaves `sum")]);
}

#[test]
fn other_operations_are_caught() {
    let split = "uint32_t v = raised; pthread_mutex_unlock(&lock); pthread_mutex_lock(&lock); raised = v + value;";
    assert_caught(
        "library/fund.c",
        &[
            ("raised = raised + value;", split, "the C"),
            ("(&other)", "(&lock)", "the C locks `lock`, where the spec locks `other`"),
            ("pthread_mutex_unlock(&other);", "", "the C returns, where the spec unlocks `other`"),
        ],
    );
    assert_caught(
        "library/queue.c",
        &[
            ("pthread_cond_signal(&filled);", "", "the C unlocks `lock`, where the spec signals `filled`"),
            ("while (!head)", "if (!head)", "where the spec"),
            ("free(node);", "", "the C returns, where the spec frees"),
            ("calloc(1, ", "malloc(", "the C leaves `block.next`"),
            ("pthread_mutex_init(&lock, NULL);", "", "the C does not initialise `lock`"),
        ],
    );
    assert_caught(
        "library/outside.c",
        &[
            ("level = sensor();", "level = 0;", "where the spec calls `sensor`"),
            ("  sensor();", "  void launch(void); launch(); sensor();", "the C calls `launch`"),
        ],
    );
}

#[test]
fn hidden_accesses_are_caught_although_the_values_agree() {
    assert_caught(
        "library/fund.c",
        &[
            ("int result = -1;", "int result = -1; uint32_t v = raised;", "reads `raised` without holding `lock`"),
            ("return funded;", "state = funded; return funded;", "writes to `state` without holding `lock`"),
            ("return count * fee;", "fee = 2; return count * fee;", "writes to `fee`, which the spec does not"),
            ("return funded;", "static int calls; calls++; return funded;", "in no live object"),
        ],
    );
    assert_caught("library/racy.c", &[("last = last;", "last = value;", "does not read `last`")]);
}

#[test]
fn drifted_declarations_crashes_and_hangs_are_caught() {
    assert_caught(
        "library/fund.c",
        &[
            ("uint32_t cost(", "uint32_t price(", "the function `cost`, which the C does not define"),
            ("fee", "charge", "the variable `fee`, which the C does not define"),
            ("static uint32_t goal,", "static uint64_t goal; static uint32_t", "`goal` takes 8 bytes in the C"),
            ("uint32_t count) {", "uint32_t *p) { uint32_t count = *p;", "crashes on invalid memory"),
            ("count * fee", "count * fee + 0 / count", "crashes in a division"),
            ("return funded;", "for (;;) {}", "without end"),
        ],
    );
}

#[test]
fn a_finding_has_the_line_of_the_c_a_trace_and_a_run_that_replays() {
    let (spec, folder) = (spec_of(&origin(&["library/fund.c"]), true), TempDir::new().unwrap());
    let edited = drifted(&spec, folder.path(), "raised + value;", "raised + value + 1;");
    let finding = violation(&edited);
    assert_eq!((finding.source.line, &*finding.function, &*finding.object), (19, "invest", "raised"));
    assert!(finding.trace[0].text.starts_with("fund_init("), "{finding:#?}");
    let run = finding.run.as_ref().unwrap();
    assert_eq!(build(&spec).replay(run), Replay::Confirmed);
    let replays = build(&edited).replay_all(&[run, &Run::default(), run]);
    assert_eq!(replays, [Replay::Contradicted(finding.clone()), Replay::Confirmed, Replay::Contradicted(finding)]);
}

#[test]
fn corrupted_specs_are_caught() {
    let spec = spec_of(&origin(&["library/fund.c"]), true);
    let corrupt = |change: fn(&mut Vec<Case>)| {
        let mut spec = spec.clone();
        let invest = spec.function_named("invest").unwrap();
        spec.functions[invest].steps.values_mut().for_each(|step| change(&mut step.cases));
        violation(&spec).message
    };
    let no_updates = corrupt(|cases| cases.iter_mut().for_each(|case| case.updates.retain(|it| !it.place.is_shared())));
    assert!(no_updates.contains("the C leaves `raised`"), "{no_updates}");
    let no_release = corrupt(|cases| cases.iter_mut().for_each(|case| case.effects.clear()));
    assert!(no_release.contains("the C unlocks `lock`, where the spec returns"), "{no_release}");
    let no_case = corrupt(|cases| cases.truncate(1));
    assert!(no_case.contains("no case"), "{no_case}");
    let fails = corrupt(|cases| cases[0].exit = Exit::Fail(BuiltIn::Assertion, "made up".into()));
    assert!(fails.contains("where the spec fails an assert"), "{fails}");
}

/// The first run, depth first, that ends in a state that passes the test.
fn search(machine: &Machine, run: &Run, wanted: fn(&Machine) -> bool) -> Option<Run> {
    if wanted(machine) {
        return Some(run.clone());
    }
    machine.busy().find_map(|actor| {
        let (turn, mut next, mut run) = (Move::onward(actor), machine.clone(), run.clone());
        next.play(&turn, &mut ()).ok()?;
        run.moves.push(turn);
        search(&next, &run, wanted)
    })
}

/// Each function is called by a client of its own.
fn find_run(spec: &Spec, functions: &[&str], wanted: fn(&Machine) -> bool) -> Run {
    let (mut machine, mut run) = (Machine::new(spec), Run::default());
    for (client, name) in (0..).zip(functions) {
        let call = Some(Call { function: spec.function_named(name).unwrap(), arguments: Vec::new() });
        run.moves.push(Move::new(Actor::Client(client), call, Vec::new()));
        machine.play(&run.moves[client as usize], &mut ()).unwrap();
    }
    search(&machine, &run, wanted).unwrap()
}

#[test]
fn a_lost_update_replays_up_to_its_failing_assert() {
    let (spec, folder) = (spec_of(&origin(&["program/lost_update.c"]), true), TempDir::new().unwrap());
    let run = find_run(&spec, &["main"], |machine| matches!(machine.halt, Some(Halt::Fault(BuiltIn::Assertion, ..))));
    assert_eq!(build(&spec).replay(&run), Replay::Confirmed);

    let replay = build(&drifted(&spec, folder.path(), "count == 2", "count >= 1")).replay(&run);
    assert!(matches!(&replay, Replay::Contradicted(it) if it.message.contains("fails an assert")), "{replay:#?}");
    let refused = Run { moves: run.moves[1..].to_vec() };
    assert!(matches!(build(&spec).replay(&refused), Replay::NotReplayed(_)));
}

#[test]
fn a_deadlock_replays_up_to_its_waits() {
    let (spec, folder) = (spec_of(&origin(&["library/stuck.c"]), true), TempDir::new().unwrap());
    let run =
        find_run(&spec, &["forward", "backward"], |it| it.busy().filter(|actor| it.is_blocked(*actor)).count() == 2);
    assert_eq!(build(&spec).replay(&run), Replay::Confirmed);
    let one_lock = drifted(&spec, folder.path(), "pthread_mutex_lock(&a);\n  total ^= 2;", "return;");
    assert!(matches!(build(&one_lock).replay(&run), Replay::Contradicted(_)));
}

#[test]
fn the_c_has_no_effect_outside_its_process() {
    let folder = TempDir::new().unwrap();
    let (kept, made, file) = (folder.path().join("kept"), folder.path().join("made"), folder.path().join("wild.c"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    fs::write(&kept, "").unwrap();
    let defines = vec![
        format!("KEPT={kept:?}"),
        format!("MADE={made:?}"),
        format!("PORT={}", listener.local_addr().unwrap().port().to_be()),
    ];
    let mut spec = spec_of(&Origin { defines, ..origin(&["wild.c"]) }, true);
    let (covered, _) = assert_conforms(&spec);
    assert!(covered > 0);

    // A system call of its own, which the spec does not know of and so does not stop short of.
    let unlink = r#"long call = 87; __asm__ volatile("syscall" : "+a"(call) : "D"(KEPT) : "rcx", "r11");"#;
    fs::write(&file, fs::read_to_string(&spec.origin.files[0]).unwrap().replace("/* more */", unlink)).unwrap();
    spec.origin.files = vec![file.to_str().unwrap().into()];
    assert!(violation(&spec).message.contains("a system call of its own"));

    // Either would run before the filter is installed.
    for start in ["void bimap_start(void) {}", r#"const char loader[] __attribute__((section(".interp"))) = KEPT;"#] {
        fs::write(&file, start).unwrap();
        assert!(Native::build(&spec, None, &Limits::default()).is_err_and(|it| it.contains("before it is contained")));
    }

    assert!(kept.exists() && !made.exists() && listener.accept().is_err());
}

#[test]
fn the_options_of_the_native_run_make_no_mismatch() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("api.c");
    for code in [
        "extern inline int low(int x) { return x & 1; }\nint f(int x) { return low(x); }",
        "static unsigned n;\n__attribute__((no_sanitize(\"thread\"))) unsigned f(void) { return n++; }",
        "int n;\nvoid *memset(void *p, int c, unsigned long k) { n = 1; return p; }\n\
         int f(void) { int a[20] = {0}; return a[2]; }",
        "int f(void) { return __has_feature(thread_sanitizer); }",
    ] {
        fs::write(&file, code).unwrap();
        let spec = spec_of(&Origin { files: vec![file.display().to_string()], ..Origin::default() }, true);
        assert!(matches!(build(&spec).conformance(&[]), Answer::Bounded(_)), "{code}");
    }
}

#[test]
fn a_long_run_fills_a_table() {
    let spec = spec_of(&Origin { files: vec!["examples/leases/src/api.c".into()], ..Origin::default() }, true);
    let folder = TempDir::new().unwrap();
    assert!(violation(&drifted(&spec, folder.path(), "return -1;", "return -2;")).message.contains("returns -2"));
}

#[test]
fn what_cannot_be_followed_is_said_and_is_no_mismatch() {
    let answer = |file| build(&spec_of(&origin(&[file]), true)).conformance(&[]);
    let by_value = answer("by_value.c");
    assert!(matches!(&by_value, Answer::Bounded(words) if words.contains("cut short")), "{by_value:?}");
    let floats = answer("float_parameter.c");
    assert!(matches!(&floats, Answer::Unknown(why) if why.contains("the parameters")), "{floats:?}");
}

#[test]
fn c_that_has_only_moved_still_conforms() {
    let (spec, folder) = (spec_of(&origin(&["program/same_names.c"]), true), TempDir::new().unwrap());
    let moved = drifted(&spec, folder.path(), "#include <pthread.h>", "\n\n\n#include <pthread.h>");
    assert_eq!(assert_conforms(&moved), assert_conforms(&spec));
}

#[test]
fn lessons_reach_what_random_runs_do_not() {
    let (spec, folder) = (spec_of(&origin(&["library/fund.c"]), true), TempDir::new().unwrap());
    let native = build(&drifted(&spec, folder.path(), "count * fee", "count == 77123 ? 0 : count * fee"));
    assert!(matches!(native.conformance(&[]), Answer::Bounded(_)));
    let call = |name, argument| {
        Move::new(
            Actor::Client(0),
            Some(Call { function: spec.function_named(name).unwrap(), arguments: vec![argument] }),
            Vec::new(),
        )
    };
    // The second initialiser is refused, and what came before it is used.
    let lesson = Run { moves: vec![call("fund_init", 1), call("cost", 77123), call("fund_init", 1)] };
    assert!(matches!(native.conformance(&[lesson]), Answer::Violated(_)));
}

fn find_fault(spec: &Spec, function: &str) -> Run {
    find_run(spec, &[function], |machine| matches!(machine.halt, Some(Halt::Fault(..))))
}

#[test]
fn the_c_shows_run_time_errors_itself() {
    for reduce in [true, false] {
        let spec = spec_of(&origin(&["faults.c"]), reduce);
        let native = build(&spec);
        for name in spec.with_role(Role::Api).map(|function| &*spec.functions[function].name) {
            let replay = native.replay(&find_fault(&spec, name));
            match name {
                "uses_unset_local" => {
                    assert!(matches!(&replay, Replay::NotReplayed(why) if why.contains("do not show")))
                }
                _ => assert_eq!(replay, Replay::Confirmed, "{name}"),
            }
        }
    }
}

#[test]
fn an_error_that_the_c_does_not_have_is_not_confirmed() {
    let (spec, folder) = (spec_of(&origin(&["faults.c"]), true), TempDir::new().unwrap());
    for (function, from, to) in [
        ("adds", "top + 1", "top - 1"),
        ("overruns", "block[four]", "block[four - 1]"),
        ("reads_unset", "return *block + 1", "*block = 0; return *block + 1"),
    ] {
        let replay = build(&drifted(&spec, folder.path(), from, to)).replay(&find_fault(&spec, function));
        assert!(matches!(replay, Replay::NotReplayed(_)), "{function}: {replay:?}");
    }
}

#[test]
fn a_saved_test_fails_until_the_c_is_corrected() {
    let (spec, folder) = (spec_of(&origin(&["program/lost_update.c"]), true), TempDir::new().unwrap());
    let (run, out) = (find_fault(&spec, "main"), folder.path().join("saved tests"));
    fs::create_dir(&out).unwrap();
    let copy = drifted(&spec, folder.path(), "count == 2", "count == 2");
    let files = build(&copy).test_case(&run, "assertion", "a \"lost\" update */", &out).unwrap();
    files.iter().for_each(|file| fs::write(out.join(&file.name), &file.text).unwrap());
    let command = files[0].text.split("\n\n").find(|part| part.trim_start().starts_with("(cd ")).unwrap();
    let outcome = || {
        let output = Command::new("sh").args(["-c", command]).current_dir(&out).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert_eq!(outcome(), (Some(1), "FAILED: a 'lost' update * /\n".into()));
    drifted(&spec, folder.path(), "count == 2", "count >= 1");
    assert_eq!(outcome(), (Some(0), "The C no longer takes this run.\n".into()));
}

#[test]
fn blocks_of_any_size_strings_and_kinds_of_lock_conform() {
    for file in ["blocks.c", "locks.c"] {
        // Many of their cases are for sizes and kinds that no run has.
        let (covered, cases) = assert_conforms(&spec_of(&origin(&[file]), true));
        assert!(covered * 3 >= cases, "{file}: {covered} of {cases}");
    }
    // Here threads switch in the middle of a `memmove`.
    let answer = build(&spec_of(&origin(&["blocks.c"]), false)).conformance(&[]);
    assert!(matches!(answer, Answer::Bounded(_)), "{answer:?}");
}

#[test]
fn what_goes_through_a_pipe_is_replayed() {
    let spec = spec_of(&origin(&["pipe.c"]), true);
    let run = find_run(&spec, &["main"], |machine| machine.halt == Some(Halt::Ended));
    assert_eq!(build(&spec).replay(&run), Replay::Confirmed);
    assert_conforms(&spec);
}

#[test]
fn tasks_and_queues_are_replayed() {
    let kernel = |file: &str, profile: &str| Origin {
        files: vec![format!("tests/verdicts/{file}")],
        profiles: vec![profile.into()],
        ..Origin::default()
    };
    let spec = spec_of(&kernel("thread_is_defined_by_a_variable.c", "zephyr"), true);
    assert_eq!(build(&spec).replay(&find_fault(&spec, "main")), Replay::Confirmed);
    let spec = spec_of(&kernel("task_starts_with_the_scheduler.c", "freertos"), true);
    let run = find_run(&spec, &["main"], |it| {
        it.threads.len() == 3 && it.busy().count() == 1 && it.busy().all(|actor| it.is_blocked(actor))
    });
    assert_eq!(build(&spec).replay(&run), Replay::Confirmed);
}

#[test]
fn clients_memory_atomics_and_kinds_of_lock_are_held_to_the_spec() {
    assert_caught("library/buffers.c", &[("*value = old;", "*value = old + 1;", "the C leaves `block`")]);
    assert_caught(
        "library/handles.c",
        &[
            ("ring->notify(1)", "1 || ring->notify(1)", "where the spec calls `notify`"),
            ("  free(ring);", "", "the spec frees"),
        ],
    );
    assert_caught("library/atomics.c", &[("fetch_add", "fetch_sub", "the C leaves `count`")]);
    assert_caught("locks.c", &[("rwlock_rdlock", "rwlock_wrlock", "where the spec read-locks `table`")]);
}

#[test]
fn a_difference_after_c_that_cannot_be_paired_only_cuts_the_run() {
    let (spec, folder) = (spec_of(&origin(&["blocks.c"]), true), TempDir::new().unwrap());
    let answer = build(&drifted(&spec, folder.path(), "strlen(copy)", "strlen(copy) + 1")).conformance(&[]);
    assert!(matches!(&answer, Answer::Bounded(words) if words.contains("the two sides part")), "{answer:?}");
}

#[test]
fn a_read_that_is_merged_with_the_clients_own_steps_is_still_paired() {
    let origin = Origin { files: vec!["tests/requirements/pointers.c".into()], ..Origin::default() };
    let (covered, _) = assert_conforms(&spec_of(&origin, true));
    assert!(covered > 0);
}
