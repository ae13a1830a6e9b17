//! Interrupts, beyond the verdicts in `tests/verdicts/interrupt-*.c`: the example, the wordings and the spec's file.

use crate::common::{Project, property, verdict};

const RULES: &str = include_str!("../examples/uart/req.md");
const BUILT_IN: &str = "src/api.c req.md --engines builtin";

const DRIVER: &str = "
void off(void); void on(void); unsigned save(void); void restore(unsigned);
struct ring { int head, tail; };
static struct ring ring; static int running, depth; static long long wide;
static void tick(void) { ring.head = ring.tail; wide++; }
void tock(void) {}
int leave(void) { if (--depth) return 0; on(); return 1; }
void get(void) { off(); restore(save()); running = 1; on(); }
";

fn extract(assumptions: &str, options: &str) -> crate::common::Ran {
    let items: String = assumptions.lines().map(|line| format!("- {line}\n")).collect();
    let document = format!("# Assumptions\n{items}");
    Project::new(&[("api.c", DRIVER), ("req.md", &document)]).run(&format!("extract api.c req.md {options}"))
}

#[test]
fn the_uart_passes_from_its_document_and_from_its_spec() {
    let project = Project::new(&[("src/api.c", include_str!("../examples/uart/src/api.c")), ("req.md", RULES)]);
    assert_eq!(project.report(&format!("{BUILT_IN} --require proved"))["verdict"], "pass");
    let again = project.report("src/api.c bimap-out/spec.yaml --engines builtin --out again --only R7,conformance");
    assert_eq!((verdict(&again, "R7"), verdict(&again, "conformance")), ("proved", "bounded"));
    assert_eq!(project.run("up bimap-out/spec.yaml --to promela --out model").stdout, "wrote model/model.pml\n");
}

#[test]
fn the_broken_uart_loses_a_byte() {
    let project = Project::new(&[("src/api.c", include_str!("../examples/uart/broken/api.c")), ("req.md", RULES)]);
    let report = project.report(&format!("{BUILT_IN} --only R7"));
    let race = property(&report, "R7");
    assert_eq!((verdict(&report, "R7"), &race["replayed"]), ("violated", &true.into()));
    assert!(race["trace"].as_array().unwrap().iter().any(|line| line["thread"] == "interrupt"), "{race}");
}

#[test]
fn each_wording_has_its_reading() {
    let documents = [
        [
            (
                "`tick` is an interrupt handler of priority 2, enabled while `running`.",
                "at priority 2, and tick requires",
            ),
            ("`tock` is a priority 7 ISR.", "tock may interrupt at priority 7"),
            ("`off` and `save` disable interrupts.", "off or save masks"),
            ("`on` re-enables interrupts.", "on unmasks"),
            ("`restore` restores the interrupt state.", "restore undoes"),
            ("Accesses to `ring.head` and `running` are atomic.", "of ring.head and running is atomic"),
        ],
        [
            ("`tick` 是中断处理函数，优先级为 2，在 `running` 时使能。", "at priority 2, and tick requires"),
            ("`tock` 是优先级为 7 的中断服务程序。", "tock may interrupt at priority 7"),
            ("`off` 屏蔽中断。", "off masks"),
            ("`on` 解除中断屏蔽。", "on unmasks"),
            ("`restore` 恢复中断。", "restore undoes"),
            ("对 `running` 的访问是原子的。", "of running is atomic"),
        ],
        [
            ("`tick` is an interrupt handler of priority -1.", "a priority must be a constant"),
            ("`tock` is an interrupt handler.", "tock may interrupt at priority 0"),
            ("`tock` is never called.", "an earlier assumption says otherwise"),
            ("`leave` unmasks interrupts.", "has a `return`"),
            ("`off` is an interrupt handler.", "has no body"),
            ("Interrupts are masked when `main` starts.", "this is a library"),
        ],
    ];
    for document in documents {
        let ran = extract(&document.map(|(sentence, _)| sentence).join("\n"), "");
        for (sentence, reading) in document {
            assert!(ran.stdout.contains(reading), "{sentence}\n{}{}", ran.stdout, ran.stderr);
        }
    }
}

#[test]
fn calling_a_wide_integer_atomic_gets_a_warning() {
    let warns = |options| extract("Accesses to `wide` are atomic.", options).stderr.contains("only 32 bits at a time");
    assert_eq!([warns("--target armv7m-none-eabi"), warns("")], [true, false]);
}

#[test]
fn a_handler_is_known_by_its_attribute() {
    let code = "static int n; __attribute__((signal)) static void overflow(void) { n++; } int main(void) { return n; }";
    let report = Project::new(&[("main.c", code)]).report("main.c --engines builtin --target avr");
    assert!(property(&report, "data-race")["reason"].as_str().unwrap().contains("`overflow` looks like"), "{report}");
}
