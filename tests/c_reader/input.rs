//! Files, options, bad input, and what a `Program` can be asked.

use std::fs;

use bimap::{
    c::{self, Program},
    error::Diagnostic,
    spec::{Choice, Operation, Origin, Role, Root, Spec, Type},
};
use tempfile::TempDir;

use crate::c_reader::support;

/// Writes the files, and names those that are C.
pub fn project(files: &[(&str, &[u8])]) -> (Origin, TempDir) {
    let (folder, mut origin) = (tempfile::tempdir().unwrap(), Origin::default());
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        origin.files.extend(name.ends_with(".c").then(|| path.to_str().unwrap().to_string()));
    }
    (origin, folder)
}

fn read(text: &str) -> (Program, TempDir) {
    let (origin, folder) = project(&[("input.c", text.as_bytes())]);
    (support::read(&origin), folder)
}

fn refusal(files: &[(&str, &[u8])]) -> Diagnostic {
    let problem = c::read(&project(files).0).unwrap_err().0.remove(0);
    assert!(problem.help.is_some());
    problem
}

pub fn functions(spec: &Spec) -> Vec<(&str, Role)> {
    spec.functions.values().map(|function| (&*function.name, function.role)).collect()
}

fn globals(spec: &Spec) -> Vec<&str> {
    spec.globals.values().map(|global| &*global.name).collect()
}

fn operations(spec: &Spec) -> impl Iterator<Item = &Operation> {
    spec.steps().flat_map(|step| &step.operation)
}

#[test]
fn bad_input_is_told_with_its_line_and_cause() {
    let nested = format!("int f(int x) {{ return x{}; }}", " + x".repeat(1100));
    let cases = [
        ("int f(void) {\n  return missing;\n}", 2, "undeclared identifier 'missing'"),
        ("\n#include \"absent.h\"", 2, "'absent.h' file not found"),
        ("static int f(void) { return 0; }", 0, "no function to verify"),
        ("", 0, "no function to verify"),
        (&nested, 1, "nests too deeply"),
    ];
    for (text, line, cause) in cases {
        let problem = support::with_large_stack(|| refusal(&[("bad: input.c", text.as_bytes())]));
        let source = problem.source.unwrap();
        assert!(source.file.ends_with("bad: input.c") && problem.cause.contains(cause), "{source}: {}", problem.cause);
        assert_eq!(source.line, line);
    }
    assert!(
        refusal(&[("a.c", b"int f(void) { return 1; }"), ("b.c", b"int f(void) { return 2; }")])
            .cause
            .contains("a.c:1")
    );
    for absent in ["absent.c", "tests"] {
        let error = c::read(&Origin { files: vec![absent.into()], ..Origin::default() }).unwrap_err();
        assert!(error.to_string().contains(&format!("{absent}: cannot read")), "{error}");
    }
}

#[test]
fn odd_names_and_bytes_change_nothing() {
    let clean = "/** note */\nstatic struct { int n; } s;\nint add(int x) {\n  return s.n + x;\n}\n";
    let odd = [b"\xef\xbb\xbf/** \xd7\xa2\xff */".as_slice(), clean[11..].replace('\n', "\r\n").as_bytes()].concat();
    let (origin, _folder) = project(&[("-座位 (1) #$.c", &odd)]);
    let cases = |spec: &Spec| -> Vec<_> {
        spec.steps()
            .flat_map(|step| &step.cases)
            .map(|it| (it.source.line, it.guard.clone(), it.exit.clone()))
            .collect()
    };
    let spec = support::read(&origin).spec;
    assert_eq!(cases(&spec), cases(&read(clean).0.spec));
    assert!(spec.steps().all(|step| *step.source.file == *origin.files[0]));
}

#[test]
fn options_reach_clang_and_headers_keep_their_lines() {
    let header = b"#include <assert.h>\nstatic int seen[SIZE];\nstatic inline void check(int x) {\n  assert(x);\n}\n";
    let (mut origin, folder) =
        project(&[("a b/own.h", header), ("a.c", b"#include <own.h>\nvoid f(int x) { check(x); }")]);
    origin.include_dirs.push(folder.path().join("a b").to_str().unwrap().into());
    origin.defines.push("SIZE=1 + 2".into());
    let failures = |spec: &Spec| -> Vec<_> {
        spec.steps()
            .flat_map(|step| &step.cases)
            .filter(|it| it.exit.stops_run())
            .map(|it| it.source.to_string())
            .collect()
    };
    let spec = support::read(&origin).spec;
    assert_eq!(spec.globals.values().next().unwrap().ty, Type::Array(Type::I32.into(), 3));
    assert_eq!(failures(&spec), [format!("{}/own.h:4", origin.include_dirs[0])]);
    origin.defines.push("NDEBUG".into());
    assert!(failures(&support::read(&origin).spec).is_empty());
}

#[test]
fn files_are_linked_and_those_that_serve_are_not_api() {
    let (mut origin, _folder) = project(&[
        ("box.h", b"struct box { int n; }; extern struct box shared; extern int table[]; int bump(struct box *);"),
        (
            "api.c",
            b"#include \"box.h\"\nstatic int own = 20;\nint get(void) { return bump(&shared) + own + table[1]; }",
        ),
        (
            "box.c",
            b"#include \"box.h\"\nstruct box shared = { 1 }; int table[] = { 0, 4000 }; static int own = 300;\n\
                    int bump(struct box *b) { static int unused; return b->n + own; }",
        ),
    ]);
    origin.files.push(origin.files[0].clone());
    let spec = support::read(&origin).spec;
    assert_eq!(functions(&spec), [("get", Role::Api)]);
    assert_eq!(globals(&spec), ["shared", "table", "own", "own$2", "bump::unused"]);
    assert_eq!(spec.layout.structs.len(), 1);
    let call = bimap::spec::Call { function: spec.function_named("get").unwrap(), arguments: Vec::new() };
    assert_eq!(support::play(&spec, call, &mut fastrand::Rng::with_seed(0)).result, Some(4321));
}

#[test]
fn a_weak_variable_gives_way() {
    let (weak, strong) = (b"int n __attribute__((weak)) = 1; int get(void) { return n; }", b"int n;");
    let (mut origin, _folder) = project(&[("weak.c", weak), ("strong.c", strong)]);
    for _ in 0..2 {
        assert!(support::read(&origin).spec.globals.values().all(|global| global.initial.is_empty()));
        origin.files.reverse();
    }
}

#[test]
fn a_section_may_list_a_constructor() {
    let (program, _folder) = read(
        "static void early(void) {} void (*first)(void) __attribute__((section(\".init_array\"))) = early;
        int main(void) {}",
    );
    assert!(super::outcomes::outcomes(&program.spec).iter().any(|it| it.2.contains("`constructor`")));
}

#[test]
fn a_whole_program_keeps_only_what_main_starts() {
    let (program, _folder) = read(
        "#include <pthread.h>
        void unused(void) {}
        void *work(void *p) { return p; }
        int main(int argc, char **argv) { pthread_t t; pthread_create(&t, 0, work, 0); return argc; unused(); }",
    );
    assert_eq!(functions(&program.spec), [("main", Role::Main), ("work", Role::Internal)]);
    assert!(program.spec.assumptions[0].text.contains("`argc` is 1"));
}

#[test]
fn pointers_with_a_known_target_become_direct_places() {
    let (program, _folder) = read(
        "#include <pthread.h>
        static struct account { pthread_mutex_t lock; int log[4]; } table[3];
        static struct account *find(int i) { return &table[i]; }
        static void sum(const int *values, int *into) { for (int i = 0; i < 4; i++) *into += values[i]; }
        int total(int i) {
            struct account *account;
            int all = 0;
            if (i < 0) goto out;
            account = find(i++);
            pthread_mutex_lock(&account->lock);
            sum(account->log, &all);
            pthread_mutex_unlock(&account->lock);
        out:
            return all + all;
        }",
    );
    let cases = program.spec.steps().flat_map(|step| &step.cases);
    let written = cases.flat_map(|case| &case.updates).map(|update| &update.place);
    let read = program.spec.steps().flat_map(|step| step.expressions()).flat_map(|it| it.reads());
    assert!(written.chain(read).all(|place| !matches!(place.root, Root::Deref(_)) && !place.ty().is_pointer()));
    assert!(operations(&program.spec).all(|it| it.mutex().is_some_and(|mutex| mutex.global().is_some())));
}

#[test]
fn order_is_chosen_only_where_it_matters() {
    let choices = |expression: &str| {
        let (program, _folder) = read(&format!(
            "#include <pthread.h>
            static pthread_mutex_t m; static int a, b; static _Atomic int head, tail;
            static int peek(void) {{ return a; }}
            static int set_b(void) {{ return b = 1; }}
            static int locked(void) {{ pthread_mutex_lock(&m); pthread_mutex_unlock(&m); return 0; }}
            int f(void) {{ return {expression}; }}"
        ));
        operations(&program.spec).filter(|it| matches!(it, Operation::Choose { choice: Choice::Order, .. })).count()
    };
    assert_eq!(choices("peek() + a + peek() + set_b()"), 0);
    assert_eq!(choices("locked() - locked()"), 1);
    // Another thread may set `b`, but nothing sets `a`.
    assert_eq!((choices("locked() + a"), choices("locked() + b")), (0, 1));
    assert_eq!(choices("head - tail"), 1);
}

#[test]
fn inlining_does_not_grow_without_bound() {
    let mut text = "static int n; static void f0(void) { n++; }\n".to_string();
    text.extend((1..60).map(|level| format!("static void f{level}(void) {{ f{0}(); f{0}(); }}\n", level - 1)));
    let (program, _folder) = read(&(text + "void top(void) { f59(); }"));
    assert!(program.spec.steps().count() < 30_000, "{}", program.spec.steps().count());
    assert!(operations(&program.spec).any(|operation| matches!(operation, Operation::Call { .. })));
}

#[test]
fn a_program_answers_for_names() {
    let (program, _folder) = read(
        "#include <errno.h>
        #include <pthread.h>
        #include <stdint.h>
        #define WORDS (sizeof(long[3]) / 2)
        #define TEXT \"a\"
        #define RATIO 1.5
        #define EMPTY
        #define BRACE }
        #define CALL(x) x
        enum { LOW = -2, HIGH, result };
        static pthread_mutex_t m;
        void outside(void), declared(void);
        static int check(int x) { outside(); return x ? EINVAL : -ENOMEM; }
        int start(int x) { int rc = check(x); if (rc) return rc; return x == EBUSY ? HIGH : 7; }
        int setup(void) { return pthread_mutex_init(&m, 0); }",
    );
    let names =
        ["TEXT", "RATIO", "EMPTY", "BRACE", "CALL", "HIGH", "WORDS", "UINT64_MAX", "INT8_MIN", "m", "a\nb", "errno"];
    let constants = program.constants(&names).unwrap();
    let constants: Vec<_> = constants.iter().map(|(name, value)| (&**name, *value)).collect();
    assert_eq!(constants, [("HIGH", -1), ("INT8_MIN", -128), ("UINT64_MAX", u64::MAX.into()), ("WORDS", 12)]);
    assert_eq!(Vec::from_iter(&program.spec.constants), [(&"HIGH".into(), &-1)]);
    assert!(["LOW", "WORDS"].iter().all(|&name| program.constant_names().contains(&name.into())));
    assert_eq!(
        (program.integer_type("uint16_t"), program.integer_type("pthread_mutex_t")),
        (Some(Type::int(16, false)), None)
    );
    assert_eq!(program.function_names(), ["outside", "declared", "check", "start", "setup"].map(Into::into));
    assert_eq!(program.callees("start"), ["check", "outside"].map(Into::into).into());
    assert_eq!(program.error_numbers("start"), c::ErrorNumbers { constants: [22].into(), from_pthread: false });
    assert!(program.error_numbers("setup").from_pthread);
}

#[test]
fn printing_chooses_at_every_call_or_at_none() {
    let choices = |last: &str| {
        let (program, _folder) =
            read(&format!("#include <stdio.h>\nint n; void f(void) {{ (void)puts(\"a\"); {last}; }}"));
        operations(&program.spec).count()
    };
    assert_eq!((choices("puts(\"b\")"), choices("n = puts(\"b\")")), (0, 2));
}

#[test]
fn a_local_whose_address_escapes_is_allocated_on_its_own_line() {
    let (program, _folder) =
        read("int *kept;\nvoid f(void) {\n  int plain = 0;\n  int shared = plain;\n  kept = &shared;\n}");
    let allocations = program.spec.steps().filter(|step| matches!(step.operation, Some(Operation::Allocate { .. })));
    assert_eq!(Vec::from_iter(allocations.map(|step| step.source.line)), [4]);
}

#[test]
fn types_that_double_at_each_level_are_read_at_once() {
    let mut text = "struct s0 { int a, b; };\n".to_string();
    text.extend((1..45).map(|level| format!("struct s{level} {{ struct s{} a, b; }};\n", level - 1)));
    let (program, _folder) = read(&(text + "struct s44 all; long size(void) { return sizeof all; }"));
    assert_eq!(program.spec.globals.values().next().unwrap().ty, Type::Opaque(8 << 44));
}
