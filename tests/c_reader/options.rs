//! Compiler options, targets, compilation databases and a stated API.

use bimap::{
    c,
    spec::{Origin, Role, Type},
};

use crate::c_reader::{
    input::{functions, project},
    outcomes::outcomes,
    support,
};

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}

#[test]
fn targets_have_their_own_widths() {
    let code = b"void assert(int);
        struct pair { char tag; void *link; };
        void widths(void) {
            assert(sizeof(struct pair) == 2 * WIDTH && (void *)-1 == (void *)(__UINTPTR_TYPE__)-1);
            assert((int)(__INTPTR_TYPE__)(void *)-2 == -2);
        }
        int sum(void) { int most = 32767; return most + 1; }";
    let (origin, _folder) = project(&[("input.c", code)]);
    for (flags, pointer_size, overflows) in
        [("-m32 -D WIDTH=4", 4, 0), ("--target=msp430 -DWIDTH=2 -O2", 2, 1), ("-target msp430 -DWIDTH=2 -fwrapv", 2, 0)]
    {
        let spec = support::read(&Origin { flags: words(flags), ..origin.clone() }).spec;
        assert_eq!(spec.layout.pointer_size, pointer_size);
        assert_eq!(Vec::from_iter(outcomes(&spec).iter().map(|it| it.1)), vec!["overflow"; overflows], "{flags}");
    }
}

#[test]
fn targets_lay_out_bit_fields_their_own_way() {
    let code = b"void assert(int); struct padded { char tag; int : 4; };
        void size(void) { assert(sizeof(struct padded) == SIZE); }";
    let (origin, _folder) = project(&[("input.c", code)]);
    for (flags, stops) in [
        ("--target=arm-none-eabi -DSIZE=4", None),
        ("--target=i386-linux-gnu -DSIZE=2", None),
        ("--target=x86_64-windows-gnu -DSIZE=8", Some("unsupported")),
    ] {
        let spec = support::read(&Origin { flags: words(flags), ..origin.clone() }).spec;
        assert_eq!(outcomes(&spec).first().map(|it| it.1), stops, "{flags}");
    }
}

#[test]
fn other_options_are_refused_by_name() {
    let (origin, _folder) = project(&[("input.c", b"void f(void) {}")]);
    for flags in ["-o out", "-Xclang -load", "-fplugin=absent.so", "@more", "-Wp,-MD,out", "-MD", "-I", "-fpack-struct"]
    {
        let error = c::read(&Origin { flags: words(flags), ..origin.clone() }).unwrap_err();
        assert!(error.0[0].cause.contains(&format!("`{}`", words(flags)[0])), "{error}");
    }
}

#[test]
fn each_file_has_its_own_command() {
    let database = br#"[
        {"directory": "build", "file": "../a.c", "command": "cc -I ../own '-DN=(1 + 1)' -MD -MF a.d -o a.o -c ../a.c"},
        {"directory": ".", "file": "b.c", "arguments": ["cc", "-include", "own/size.h", "-DN=3", "-c", "b.c"]}]"#;
    let (origin, folder) = project(&[
        ("a.c", b"#include <size.h>\nchar a[N * SIZE]; void f(void) {}"),
        ("b.c", b"char b[N * SIZE];"),
        ("own/size.h", b"#define SIZE 5"),
        ("build/keep", b""),
        ("commands.json", database),
        ("empty.json", b"[]"),
        ("more.json", br#"[{"directory": ".", "file": "a.c", "command": "cc @more -c a.c"}]"#),
    ]);
    let with = |name| Origin { compile_commands: folder.path().join(name).to_str().map(Into::into), ..origin.clone() };
    let spec = support::read(&with("commands.json")).spec;
    assert_eq!(Vec::from_iter(spec.globals.values().map(|global| spec.layout.size_of(&global.ty))), [10, 15]);
    assert!(c::read(&with("empty.json")).unwrap_err().0[0].cause.contains("no command for"));
    assert!(c::read(&with("more.json")).unwrap_err().0[0].cause.contains("`@more`, which bimap does not model"));
}

#[test]
fn the_api_may_be_stated() {
    let (origin, _folder) = project(&[
        ("api.h", b"void push(void);"),
        ("input.c", b"#include \"api.h\"\nvoid push(void) {} void pop(void) {} int main(void) {}"),
    ]);
    let with = |api| Origin { api: words(api), ..origin.clone() };
    assert_eq!(functions(&support::read(&with("api.h")).spec), [("push", Role::Api)]);
    assert_eq!(functions(&support::read(&with("pop api.h")).spec), [("push", Role::Api), ("pop", Role::Api)]);
    assert_eq!(c::read(&with("pup")).unwrap_err().0[0].help.as_deref(), Some("did you mean `pop`?"));
}

#[test]
fn inlining_grows_in_step_with_the_source() {
    let link = |n: usize| format!("int f{}(int a) {{ total ^= a; return f{n}(a) ^ total; }}\n", n + 1);
    let steps = |length: usize| {
        let code = format!("int total; int f0(int a) {{ return a; }}\n{}", String::from_iter((0..length).map(link)));
        let (origin, _folder) = project(&[("input.c", code.as_bytes())]);
        support::with_large_stack(|| c::read(&origin).unwrap().spec.steps().count())
    };
    let (short, long) = (steps(100), steps(300));
    assert!(long < 3 * short, "{short} steps grow to {long}");
}

#[test]
fn signatures_say_what_clients_pass() {
    let code = b"struct job { int (*done)(void); };
        int run(const struct job *job, void *state, void (*log)(int), double rate) {
            log(*(short *)state);
            return job->done();
        }";
    let (origin, _folder) = project(&[("input.c", code)]);
    let program = support::read(&origin);
    let parameters = &program.signature(program.spec.function_named("run").unwrap()).unwrap().parameters;
    let facts = parameters
        .iter()
        .map(|it| (it.pointee.clone(), it.points_to_const, it.is_function_pointer, it.local.is_some()));
    let expected = [
        (Some(Type::Struct("job".into())), true, false, true),
        (Some(Type::int(16, true)), false, false, true),
        (None, false, true, true),
        (None, false, false, false),
    ];
    assert_eq!(Vec::from_iter(facts), expected);
    assert_ne!(program.callback("log").unwrap(), program.callback("done").unwrap());
    assert_eq!(program.callback("state"), None);
}
