//! The annotated C, checked by the real CBMC and Frama-C.
//!
//! Each file in `down/conforming` starts with what CBMC must say of its conformance: `// proved`, or
//! `// bounded: ` and some of the words.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use bimap::{
    down::{self, Target},
    engine::{Engine, Task, cbmc::Cbmc, frama_c::FramaC},
    evidence::{
        Answer, Evidence, Finding, Lessons,
        proof::{Invariant, Site},
    },
    extract::extract,
    integrate::annotations,
    limits::Limits,
    model::Model,
    spec::{BinaryOp, BuiltIn, Case, Expr, Operation, Origin, Question, Spec, StepId, fold},
    templates::{Generated, NotGenerated},
};
use tempfile::TempDir;

use crate::common::sample;

const TILL: &str = "tests/down/till.c";
const RULES: &str = "tests/down/till.md";
const WISHES: &str = "tests/down/till-wishes.md";
const METER: &str = "tests/down/loops/meter.c";
const METER_RULES: &str = "tests/down/loops/meter.md";
const TRAY: &str = "tests/down/conforming/tray.c";
const WAITING: &str = "tests/down/conforming/waiting.c";
const CHAIN: &str = "tests/down/conforming/chain.c";
/// Words which say that a bounded check fell short for another reason than its bounds.
const FAULTS: [&str; 5] = ["left out", "no run may reach", "CBMC exited", "out of time", "no call of"];
const CONFORMANCE: Question = Question::BuiltIn(BuiltIn::Conformance);

fn cbmc() -> Cbmc {
    Cbmc::find().expect("CBMC is missing: run tools/setup")
}

fn frama_c() -> FramaC {
    FramaC::find().expect("Frama-C is missing: run tools/setup")
}

fn spec_of(file: impl AsRef<Path>, documents: &[&str]) -> Spec {
    let origin = Origin { files: vec![file.as_ref().display().to_string()], ..Origin::default() };
    extract(&origin, &documents.iter().map(PathBuf::from).collect::<Vec<_>>(), true).unwrap().spec
}

fn ask(engine: &dyn Engine, spec: &Spec, questions: &[Question], lessons: &Lessons) -> Result<Vec<Evidence>, String> {
    // A heap gets only a few seconds by default, which a busy machine may use up.
    let exhaustive = spec.steps().any(|step| matches!(step.operation, Some(Operation::Allocate { .. })));
    let (model, limits) = (Model::new(spec, &[]), Limits { jobs: 2, exhaustive, ..Limits::default() });
    engine.check(&Task { spec, model: &model, questions, limits: &limits, lessons, templates: None })
}

fn render(target: Target, spec: &Spec, folder: &Path) -> Result<Generated, NotGenerated> {
    let [file] = down::render([target], spec, &Lessons::default(), folder, None);
    file
}

fn conformance(spec: &Spec) -> Answer {
    let evidence = ask(&cbmc(), spec, &[CONFORMANCE], &Lessons::default()).unwrap().remove(0);
    assert_eq!((evidence.question, evidence.scope), (CONFORMANCE, None));
    evidence.answer
}

fn finding(spec: &Spec) -> Finding {
    match conformance(spec) {
        Answer::Violated(mut findings) => findings.remove(0),
        other => panic!("expected a violation, not {other:?}"),
    }
}

fn rules_of(spec: &Spec) -> Vec<Question> {
    spec.questions().into_iter().filter(|question| matches!(question, Question::Rule(_))).collect()
}

/// The IDs of what was proved. All else must be unknown, and all of it must have a scope.
fn proved(engine: &dyn Engine, spec: &Spec, lessons: &Lessons) -> Vec<String> {
    let evidence = ask(engine, spec, &rules_of(spec), lessons).unwrap();
    let ids = evidence.iter().filter_map(|evidence| {
        let Question::Rule(rule) = evidence.question else { return None };
        assert_eq!(evidence.scope.as_deref(), Some("one call at a time"));
        assert!(matches!(evidence.answer, Answer::Proved | Answer::Unknown(_)), "{evidence:?}");
        (evidence.answer == Answer::Proved).then(|| spec.requirements[rule.requirement].id.clone())
    });
    ids.collect()
}

/// The file's spec, for a copy of the file in which `old` has become `new`.
fn drifted(file: &str, old: &str, new: &str) -> (Spec, TempDir) {
    let (mut spec, folder, text) = (spec_of(file, &[]), TempDir::new().unwrap(), fs::read_to_string(file).unwrap());
    assert!(text.contains(old), "{file} has no {old:?}");
    spec.origin.files = vec![write(&folder, "drifted.c", &text.replacen(old, new, 1))];
    (spec, folder)
}

fn write(folder: &TempDir, name: &str, text: &str) -> String {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

/// The till's spec, with the case of `pay_in` that takes the money changed.
fn corrupted(change: impl FnOnce(&mut Case)) -> Spec {
    let mut spec = spec_of(TILL, &[]);
    let pay_in = spec.function_named("pay_in").unwrap();
    let mut cases = spec.functions[pay_in].steps.values_mut().flat_map(|step| &mut step.cases);
    change(cases.find(|case| case.updates.iter().any(|update| update.place.is_shared())).unwrap());
    spec
}

fn add_one(case: &mut Case, shared: bool) {
    let update = case.updates.iter_mut().find(|update| update.place.is_shared() == shared).unwrap();
    update.value = fold::binary(BinaryOp::Add, update.value.clone(), Expr::constant(1, update.value.ty().clone()));
}

#[test]
fn a_correct_extraction_conforms() {
    let mut files: Vec<_> = fs::read_dir("tests/down/conforming").unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    assert!(!files.is_empty());
    for file in sample(files, 2) {
        let text = fs::read_to_string(&file).unwrap();
        match (text.lines().next().unwrap().strip_prefix("// bounded: "), conformance(&spec_of(&file, &[]))) {
            (None, Answer::Proved) => {}
            (Some(expected), Answer::Bounded(words))
                if words.contains(expected) && FAULTS.iter().all(|it| text.contains(it) || !words.contains(it)) => {}
            (_, other) => panic!("{}: {other:?}", file.display()),
        }
    }
}

#[test]
fn an_unreduced_spec_conforms() {
    let origin = Origin { files: vec!["tests/down/conforming/misuse.c".into()], ..Origin::default() };
    assert_eq!(conformance(&extract(&origin, &[], false).unwrap().spec), Answer::Proved);
}

#[test]
fn a_changed_update_is_told_on_the_line_of_the_unlock() {
    let finding = finding(&corrupted(|case| add_one(case, true)));
    assert!(finding.message.starts_with("`pay_in` calls `pthread_mutex_unlock` with `cash` at "), "{finding:?}");
    assert_eq!(
        (finding.source.to_string(), &*finding.function, &*finding.object),
        (format!("{TILL}:26"), "pay_in", "cash")
    );
    let call = &finding.trace[0].text;
    assert!(call.starts_with("pay_in(amount = ") && call.contains("cash = "), "{call}");
}

#[test]
fn a_corrupted_spec_does_not_conform() {
    assert_eq!(
        finding(&corrupted(|case| add_one(case, false))).message,
        "`pay_in` returns 0, where the spec returns 1"
    );
    assert!(finding(&corrupted(|case| case.guard = Expr::bool(false))).message.contains("no case of the spec's step"));

    let mut unlocked = corrupted(|case| case.effects.clear());
    let pay_in = unlocked.function_named("pay_in").unwrap();
    unlocked.functions[pay_in].steps[StepId::ENTRY].operation = None;
    let message = finding(&unlocked).message;
    assert!(message.starts_with("`pay_in` calls `pthread_mutex_lock`, where the spec "), "{message}");
}

#[test]
fn drifted_c_does_not_conform() {
    let (lock, unlock) = ("pthread_mutex_lock(&lock);", "pthread_mutex_unlock(&lock);");
    let closing = format!("{lock}\n    shift = CLOSED;\n    uint32_t total = cash;\n    {unlock}");
    let drifts = [
        (
            "cash += amount;",
            format!("{unlock} {lock} cash += amount;"),
            "`pay_in` calls `pthread_mutex_unlock` with `cash`",
        ),
        (&closing, format!("uint32_t total = cash; {lock} shift = CLOSED; {unlock}"), "`cash_up` returns"),
        (&closing, format!("{lock} shift = CLOSED; {unlock} uint32_t total = cash;"), "`cash_up` returns"),
        (&closing, format!("{lock} uint32_t total = cash; {unlock} shift = CLOSED;"), "with `shift` at"),
        ("amount <= limit", "amount < limit".into(), "`pay_in`"),
        ("return drawer;", "return drawer++;".into(), "state that the spec's function never writes"),
        ("rc = 0;", "rc = (int)amount + 9; rc = 0;".into(), "arithmetic overflow"),
        ("drawer = 7", "drawer = 8".into(), "`drawer` starts with 8, where the spec has 7"),
        ("uint32_t cash;", "int32_t cash;".into(), "`cash` has another type"),
    ];
    for (old, new, expected) in drifts {
        let message = finding(&drifted(TILL, old, &new).0).message;
        assert!(message.contains(expected), "{new}: {message}");
    }
}

#[test]
fn threads_and_waits_are_held_to_the_spec() {
    let drifts = [
        ("program.c", "work, &step", "work, &done", "where the spec starts `work`"),
        ("program.c", "pthread_join(second", "pthread_join(first", "where the spec joins"),
        (
            "waiting.c",
            "while (stock",
            "if (stock",
            "`take` calls `pthread_mutex_unlock`, where the spec waits on `filled`",
        ),
    ];
    for (file, old, new, expected) in drifts {
        let message = finding(&drifted(&format!("tests/down/conforming/{file}"), old, new).0).message;
        assert!(message.contains(expected), "{new}: {message}");
    }
}

#[test]
fn handles_and_heaps_are_held_to_the_spec() {
    let drifts = [
        (TRAY, "pthread_cond_signal(&tray->filled);", "", "where the spec signals `tray->filled`"),
        (TRAY, "while (tray->held", "if (tray->held", "where the spec waits on `tray->filled`"),
        (TRAY, "cards[--tray->held]", "cards[--tray->room]", "`tray_draw` returns with `(tray).room` at"),
        (TRAY, "free(tray->cards);", "", "where the spec frees `tray->cards`"),
        (CHAIN, "free(link);", "", "`chain_cut` returns, where the spec frees `link`"),
    ];
    for (file, old, new, expected) in drifts {
        let message = finding(&drifted(file, old, new).0).message;
        assert!(message.contains(expected), "{old}: {message}");
    }
}

#[test]
fn a_mismatch_after_cbmcs_own_memset_is_no_violation() {
    let (spec, _folder) = drifted(TRAY, "tray->room = room;", "");
    assert!(matches!(conformance(&spec), Answer::Bounded(words) if words.contains("`memset`")));
}

#[test]
fn a_mismatch_on_a_heap_is_told_from_the_start() {
    let finding = finding(&drifted(CHAIN, "top = link->next;", "top = NULL;").0);
    let calls: Vec<_> = finding.trace.iter().filter_map(|line| Some(line.text.split_once('(')?.0)).collect();
    assert_eq!(calls[..3], ["chain_add", "chain_add", "chain_cut"], "{finding:?}");
}

/// No run makes a link that leads to itself.
#[test]
fn a_mismatch_on_a_heap_that_no_run_reaches_is_no_violation() {
    let (spec, _folder) = drifted(CHAIN, "top = link->next;", "top = link->next == link ? NULL : link->next;");
    assert!(matches!(conformance(&spec), Answer::Bounded(words) if words.contains("a state that no run may reach")));
}

#[test]
fn rules_about_a_handle_pass_only_within_bounds() {
    let spec = spec_of(TRAY, &["tests/down/tray.md"]);
    let evidence = ask(&cbmc(), &spec, &rules_of(&spec), &Lessons::default()).unwrap();
    let passed = evidence.iter().filter(|it| !matches!(it.answer, Answer::Unknown(_))).map(|it| {
        assert!(matches!(it.answer, Answer::Bounded(_)) && it.scope.is_some(), "{it:?}");
        spec.id_of(it.question)
    });
    assert_eq!(passed.collect::<Vec<_>>(), ["R1", "R2", "R3", "R4"], "{evidence:?}");
}

fn by_frama_c(spec: &Spec) -> Answer {
    ask(&frama_c(), spec, &[CONFORMANCE], &Lessons::default()).unwrap().remove(0).answer
}

#[test]
fn contracts_count_waits_and_signals() {
    assert_eq!(by_frama_c(&spec_of(WAITING, &[])), Answer::Proved);
    let (dropped, _folder) = drifted(WAITING, "pthread_cond_signal(&filled);", "");
    assert!(matches!(by_frama_c(&dropped), Answer::Unknown(words) if words.contains("every behaviour of `give`")));
}

/// With `if`, another thread may have emptied the stock again by the end of the wait.
#[test]
fn a_contract_lets_other_threads_run_during_a_wait() {
    let folder = TempDir::new().unwrap();
    let rules = write(&folder, "req.md", "- R1: `stock` shall never exceed 9.\n");
    let text = fs::read_to_string(WAITING).unwrap();
    for (test, expected) in [("while (stock", &["R1"][..]), ("if (stock", &[])] {
        let spec = spec_of(write(&folder, "stock.c", &text.replace("while (stock", test)), &[&rules]);
        assert_eq!(proved(&frama_c(), &spec, &Lessons::default()), expected, "{test}");
    }
}

#[test]
fn contracts_speak_of_a_handle_and_an_out_parameter() {
    let mut spec = spec_of(TRAY, &["tests/down/tray.md"]);
    // Each goal that WP cannot prove costs seconds, and it knows nothing of what the constructor allocates.
    spec.requirements.retain(|it| ["R2", "R3", "W1"].contains(&it.id.as_str()));
    assert_eq!(proved(&frama_c(), &spec, &Lessons::default()), ["R2", "R3"]);
}

#[test]
fn state_that_the_spec_lacks_keeps_conformance_from_being_proved() {
    let (spec, _folder) = drifted(TILL, "return drawer;", "static int calls; return calls++ ? 0 : drawer;");
    assert!(matches!(conformance(&spec), Answer::Bounded(words) if words.contains("calls")));
}

#[test]
fn what_cbmc_passes_over_keeps_conformance_from_being_proved() {
    let folder = TempDir::new().unwrap();
    let code = "void beep(void), launch(void), _exit(int);\nvoid f(int n) { beep(); /* more */ }\n";
    let file = write(&folder, "api.c", code);
    for (more, expected) in [
        ("_exit(1);", "uses `_exit`"),
        ("launch();", "uses `launch`"),
        ("__asm__(\"ud2\");", "uses `asm`"),
        ("beep();", "where the spec does not"),
        ("*(int *)0 = 1;", "pointer NULL"),
        ("n = 1u << (n + 40);", "shift"),
        ("\n#ifdef __clang__\nlaunch();\n#endif\n;", "`__clang__`"),
    ] {
        let (spec, _folder) = drifted(&file, "/* more */", &format!("if (n == 7) {more}"));
        let answer = conformance(&spec);
        assert!(matches!(&answer, Answer::Bounded(words) if words.contains(expected)), "{more}: {answer:?}");
    }
}

#[test]
fn c_that_cbmc_reads_in_its_own_way_is_no_violation() {
    let folder = TempDir::new().unwrap();
    for (code, expected) in [
        ("int f(void) { return __GNUC__ > 4; }", "`__GNUC__>`"),
        ("static int t[4] = {[1 ... 3] = 5};\nint f(void) { return t[2]; }", "`...3`"),
        ("static enum { A, B } s;\nint f(void) { s = B; return 0; }\nint g(int n) { return s > n; }", "an enum"),
    ] {
        let answer = conformance(&spec_of(write(&folder, "api.c", code), &[]));
        assert!(matches!(&answer, Answer::Bounded(why) | Answer::Unknown(why) if why.contains(expected)), "{answer:?}");
    }
}

#[test]
fn frama_c_is_not_asked_what_it_would_take_on_trust() {
    let folder = TempDir::new().unwrap();
    for code in [
        "/*@ requires n == 0; */ int f(int n) { return n; }",
        "union { int a; unsigned b; } u;\nint f(void) { u.a = 0; u.b = 1; return u.a; }",
        "int rand(void);\nint f(void) { return rand() > 40000; }",
    ] {
        let spec = spec_of(write(&folder, "api.c", code), &[]);
        assert!(ask(&frama_c(), &spec, &[CONFORMANCE], &Lessons::default()).unwrap_err().contains("need not be true"));
    }
    let spec = spec_of(write(&folder, "api.c", "int x;\nint f(void) { x = 0; *(char *)&x = 1; return x; }"), &[]);
    assert!(render(Target::Acsl, &spec, folder.path()).unwrap().text.contains("as another type than it has"));
}

#[test]
fn both_tools_prove_true_rules() {
    let spec = spec_of(TILL, &[RULES]);
    for engine in [&cbmc() as &dyn Engine, &frama_c()] {
        assert_eq!(proved(engine, &spec, &Lessons::default()), ["R1", "R2", "R3", "R4", "R5"], "{}", engine.name());
    }
}

/// W2 follows from W1, which is false.
#[test]
fn neither_tool_proves_a_false_rule_or_what_rests_on_one() {
    let spec = spec_of(TILL, &[WISHES]);
    for engine in [&cbmc() as &dyn Engine, &frama_c()] {
        assert_eq!(proved(engine, &spec, &Lessons::default()), ["W6"], "{}", engine.name());
    }
}

#[test]
fn invariants_are_checked_and_assumed_and_a_rule_that_never_applies_is_not_proved() {
    let folder = TempDir::new().unwrap();
    let rules = "- R1: `cash` shall never decrease.\n- R2: When `cash > limit`, `pay_in` shall return 5.\n";
    let spec = spec_of(TILL, &[&write(&folder, "req.md", rules)]);
    let read = |name| spec.globals.iter().find(|(_, it)| &*it.name == name).map(|(id, _)| spec.global_place(id).read());
    let (cash, limit) = (read("cash").unwrap(), read("limit").unwrap());
    let lessons = |op| {
        let claim = fold::binary(op, cash.clone(), limit.clone());
        Lessons {
            invariants: vec![Invariant { site: Site::Shared { unless_locked: None }, claim }],
            ..Lessons::default()
        }
    };
    assert!(proved(&cbmc(), &spec, &Lessons::default()).is_empty());
    assert_eq!(proved(&cbmc(), &spec, &lessons(BinaryOp::Le)), ["R1"]);
    // R1 would follow from this one too, but it is false.
    assert!(proved(&cbmc(), &spec, &lessons(BinaryOp::Lt)).is_empty());
}

fn lessons_of(spec: &Spec) -> Lessons {
    annotations::find(spec, &["prove".into()], Limits::default()).unwrap()
}

#[test]
fn cbmc_proves_rules_for_any_number_of_rounds() {
    let spec = spec_of(METER, &[METER_RULES]);
    let (mut lessons, all) = (lessons_of(&spec), ["R1", "R2", "R3", "R4"]);
    assert_eq!(proved(&cbmc(), &spec, &lessons), all);

    // No round keeps this one, and any rule would follow from it.
    let site = lessons.invariants.iter().map(|it| it.site.clone()).find(|it| matches!(it, Site::Loop { .. })).unwrap();
    lessons.invariants.push(Invariant { site, claim: Expr::bool(false) });
    assert!(!proved(&cbmc(), &spec, &lessons).contains(&"R2".into()));
}

#[test]
fn cbmc_writes_out_a_quantifier_over_a_short_array() {
    let spec = spec_of("tests/down/loops/stack.c", &["tests/down/loops/stack.md"]);
    assert_eq!(proved(&cbmc(), &spec, &lessons_of(&spec)), ["R1", "R2"]);
}

#[test]
fn both_tools_use_invariants_about_the_shared_objects_fields() {
    let spec = spec_of("tests/down/pool.c", &["tests/down/pool.md"]);
    let answer = |engine: &dyn Engine, lessons: &Lessons| {
        ask(engine, &spec, &rules_of(&spec), lessons).unwrap().remove(0).answer
    };
    assert!(matches!(answer(&cbmc(), &Lessons::default()), Answer::Unknown(_)));
    assert!(matches!(answer(&cbmc(), &lessons_of(&spec)), Answer::Bounded(_)));
    assert_eq!(answer(&frama_c(), &lessons_of(&spec)), Answer::Proved);
}

/// CBMC does not rely on the spec for what a round changes. Here it is something else only after many rounds.
#[test]
fn a_cut_loop_is_held_to_its_frame() {
    let spec = spec_of(METER, &[METER_RULES]);
    let lessons = lessons_of(&spec);
    let folder = TempDir::new().unwrap();
    let [file] = down::render([Target::Cbmc], &spec, &lessons, folder.path(), None).map(Result::unwrap);
    for store in ["", "if (taken == 5000) most = 1;", "if (taken == 5000) wanted++;"] {
        write(&folder, &file.name, &file.text.replace("taken++;", &format!("taken++; {store}")));
        let line = file.text.lines().find(|line| line.contains("--function bimap_rules")).unwrap();
        let output =
            Command::new(cbmc().path).args(line.split_whitespace().skip(1)).current_dir(&folder).output().unwrap();
        let output = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.contains("changes nothing else: FAILURE"), !store.is_empty(), "{output}");
        assert_eq!(output.contains("VERIFICATION SUCCESSFUL"), store.is_empty(), "{output}");
    }
}

#[test]
fn a_tool_that_gives_no_results_proves_nothing() {
    let (spec, path) = (spec_of(TILL, &[RULES]), PathBuf::from("/bin/true"));
    for engine in [&Cbmc { path: path.clone() } as &dyn Engine, &FramaC { path }] {
        assert!(ask(engine, &spec, &spec.questions(), &Lessons::default()).unwrap_err().contains("recognises"));
    }
}

/// With two files that have a static of one name, `-I`, `-D`, and awkward characters in paths and in the document.
#[test]
fn the_commands_at_the_top_of_each_file_pass() {
    let folder = TempDir::new().unwrap();
    write(&folder, "it's here/step.h", "#define STEP (BASE + 1)\n");
    let first =
        "#include <step.h>\nstatic unsigned n;\nstatic unsigned char total;\nvoid up(void) { n += STEP; total = 3; }\n";
    let second = "static unsigned char n = 9;\nint down(void) { return --n; }\n";
    let origin = Origin {
        files: vec![write(&folder, "my src/a.c", first), write(&folder, "my src/b's.c", second)],
        include_dirs: vec![folder.path().join("it's here").display().to_string()],
        defines: vec!["BASE=2".into()],
        ..Origin::default()
    };
    let document = write(&folder, "req.md", "- R1: See \"a */ b\\\". `total` shall never exceed 3.\n");
    let (spec, out) = (extract(&origin, &[document.into()], true).unwrap().spec, folder.path().join("out/deep"));
    let run = |line: &str| {
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-c", line]).current_dir(&out).env("WHY3CONFIG", out.join("why3.conf")).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let files = [Target::Cbmc, Target::Acsl].map(|target| render(target, &spec, &out).unwrap());
    let commands = |file: &Generated, tool: &str| {
        write(&folder, &format!("out/deep/{}", file.name), &file.text);
        let lines = file.text.lines().filter(|line| line.contains(&format!("{tool} {}", file.name)));
        lines.map(String::from).collect::<Vec<_>>()
    };
    let cbmc_lines = commands(&files[0], "cbmc");
    assert_eq!(cbmc_lines.len(), 2);
    for line in cbmc_lines {
        assert!(run(&line.replacen("cbmc", &cbmc().path.display().to_string(), 1)).contains("VERIFICATION SUCCESSFUL"));
    }
    let output = run(&format!("why3 config detect && {}", commands(&files[1], "frama-c")[0]));
    let tally = output.lines().find_map(|line| line.split_once("Proved goals:")?.1.split_once('/')).unwrap();
    assert_eq!(tally.0.trim(), tally.1.trim());
    assert_eq!(conformance(&spec), Answer::Proved);
}

/// More functions than one run takes, and more variables than one run follows.
#[test]
fn a_write_to_another_batchs_state_is_seen() {
    let folder = TempDir::new().unwrap();
    let text: String = (0..26).map(|n| format!("static int v{n};\nvoid set{n}(int to) {{ v{n} = to; }}\n")).collect();
    let file = write(&folder, "many.c", &text);
    assert_eq!(conformance(&spec_of(&file, &[])), Answer::Proved);
    assert_eq!(&*finding(&drifted(&file, "v25 = to;", "v25 = to; v0 = 0;").0).function, "set25");
}

#[test]
fn a_missing_source_is_bad_input() {
    let mut spec = spec_of(TILL, &[]);
    spec.origin.files = vec!["tests/down/gone.c".into()];
    let refusal = render(Target::Cbmc, &spec, Path::new("out")).unwrap_err();
    assert!(matches!(refusal, NotGenerated::BadInput(problem) if problem.to_string().starts_with("tests/down/gone.c")));
}

#[test]
fn generated_files() {
    let spec = spec_of(TILL, &[RULES]);
    for target in [Target::Cbmc, Target::Acsl] {
        let file = render(target, &spec, Path::new("out")).unwrap();
        insta::with_settings!({ snapshot_path => "down/snapshots" }, { insta::assert_snapshot!(file.name, file.text) });
    }
}
