//! `bimap explain`, and the slices of counterexamples that it shows.

use crate::common::{Project, property, verdict};
use serde_json::Value;

const STOCK: &str = include_str!("certificates/stock.c");
const RULES: &str = include_str!("certificates/stock.md");
const SERIAL: &str = "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n";

fn verified(code: &str, rules: &str, options: &str) -> (Project, Value) {
    let project = Project::new(&[("api.c", code), ("req.md", rules)]);
    let report = project.report(&format!("api.c req.md {options}"));
    (project, report)
}

fn explained(project: &Project, arguments: &str) -> String {
    let ran = project.run(&format!("explain {arguments}"));
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    ran.stdout
}

/// The lines of the property's trace, or only those that matter.
fn told(code: &str, rules: &str, id: &str, is_sliced: bool) -> Vec<String> {
    let (_, report) = verified(code, rules, &format!("--engines explore --only {id}"));
    assert_eq!(verdict(&report, id), "violated");
    let lines = property(&report, id)["trace"].as_array().unwrap().iter();
    lines.filter(|it| !is_sliced || it["matters"] == true).map(|it| it["text"].as_str().unwrap().into()).collect()
}

fn count(lines: &[String], text: &str) -> usize {
    lines.iter().filter(|line| line.contains(text)).count()
}

#[test]
fn a_proof_is_explained() {
    let (project, _) = verified(STOCK, RULES, "--engines prove");
    insta::assert_snapshot!("proved", explained(&project, "r1"));
    let json: Value = serde_json::from_str(&explained(&project, "R1 --format json")).unwrap();
    assert_eq!(json["certificate"]["invariants"][0]["claim"], "stock <= LIMIT");
    assert_eq!(json["excerpts"]["api.c:11"], "stock += count;");
}

#[test]
fn a_counterexample_is_explained() {
    let broken = STOCK.replace("LIMIT 50", "LIMIT 1").replace(
        "        stock += count;",
        "    { pthread_mutex_unlock(&lock); sold(); pthread_mutex_lock(&lock);\n        stock += count; }",
    );
    let (project, _) =
        verified(&format!("unsigned sold(void);\n{broken}"), RULES, "--engines explore --only R1 --api deliver");
    let [sliced, full] = ["R1", "R1 --full"].map(|arguments| explained(&project, arguments));
    assert!(full.contains("reads sales") && full.contains("* client") && !sliced.contains("reads sales"), "{full}");
    insta::assert_snapshot!("violated", sliced);
}

#[test]
fn what_stood_in_the_way_is_explained() {
    let code = "static unsigned long long x = 1;\nvoid step(void) {\n    x = x * 6364136223846793005u + 2;\n}\n";
    let (project, report) =
        verified(code, &format!("{SERIAL}- R1: `x` shall never equal 0.\n"), "--engines prove --only R1");
    let obstacle = &property(&report, "R1")["obstacle"];
    let x: u64 = obstacle["state"][0]["value"].as_str().unwrap().parse().unwrap();
    assert_eq!(x.wrapping_mul(6364136223846793005).wrapping_add(2), 0);
    let text = explained(&project, "R1");
    assert!(
        text.contains(&format!("x = {x}")) && text.contains("| x = x * 63") && text.contains("What you can do"),
        "{text}"
    );

    let causes = [
        (
            STOCK.replace(
                "    unsigned count = sales;",
                "    pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock); unsigned count = sales;",
            ),
            "deadlock",
            "no one order",
        ),
        (STOCK.replace("    return count;", "    return count + stock;"), "data-race", "`stock`"),
        ("void f(unsigned n) { while (n > 1) n = n % 2 ? 3 * n + 1 : n / 2; }".into(), "divergence", "every round"),
        ("int f(int n) { __asm__(\"nop\" : \"=r\"(n)); return 1 / n; }".into(), "division-by-zero", "assembly"),
    ];
    for (code, id, cause) in causes {
        let (_, report) = verified(&code, "", &format!("--engines prove --only {id}"));
        let obstacle = &property(&report, id)["obstacle"];
        assert!(
            obstacle["cause"].as_str().unwrap().contains(cause) && obstacle["source"]["file"] == "api.c",
            "{obstacle}"
        );
    }
}

#[test]
fn bad_input_is_refused() {
    let project = Project::new(&[("api.c", STOCK), ("req.md", RULES)]);
    let refuses = |id: &str, cause: &str| {
        let ran = project.run(&format!("explain {id}"));
        assert!(ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(cause), "{}", ran.stderr);
    };
    refuses("R1", "run `bimap verify` first");
    project.report("api.c req.md --engines prove");
    refuses("deadlok", "did you mean `deadlock`?");
    project.write("api.c", &format!("\n{STOCK}"));
    refuses("R1", "api.c: this file has changed since the last run");
    project.write("bimap-out/report.json", "{\"format\": 7}");
    refuses("R1", "this report has format 7");
    project.write("bimap-out/report.json", "{\"format\": 1, \"verd");
    refuses("R1", "this is not a report");
}

#[test]
fn a_slice_follows_data_and_control() {
    let code = "static int noise[9], mode, armed, divisor = 1;
        static int halved(int n) { return n < 2 ? n : halved(n / 2); }
        int main(void) {
            mode = halved(2);
            for (int i = 0; i < 9; i++)
                noise[i] = i;
            if (mode == 1)
                armed = 1;
            if (armed)
                divisor = 0;
            noise[0] = 5;
            return 10 / divisor;
        }";
    let [full, sliced] = [false, true].map(|is_sliced| told(code, "", "division-by-zero", is_sliced));
    assert_eq!((count(&full, "sets noise"), count(&sliced, "noise"), count(&sliced, "i = ")), (10, 0, 0), "{sliced:?}");
    assert!(
        ["sets mode = 1", "sets armed = 1", "sets divisor = 0"].iter().all(|it| count(&sliced, it) == 1),
        "{sliced:?}"
    );
}

#[test]
fn a_slice_follows_locks_and_says_when_a_wakeup_is_spurious() {
    let code = "#include <assert.h>\n#include <pthread.h>
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
        static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
        static int items, calls;
        void put(void) { pthread_mutex_lock(&lock); items = 1; pthread_cond_signal(&filled); pthread_mutex_unlock(&lock); }
        void take(void) {
            pthread_mutex_lock(&other); calls = 1; pthread_mutex_unlock(&other);
            pthread_mutex_lock(&lock);
            if (!items) pthread_cond_wait(&filled, &lock);
            assert(items);
            pthread_mutex_unlock(&lock);
        }";
    let sliced = told(code, "", "assertion", true);
    assert_eq!(["waits on filled", "spuriously", "other"].map(|it| count(&sliced, it)), [1, 1, 0], "{sliced:?}");
}

#[test]
fn like_rounds_are_told_in_a_few_lines() {
    let code = "static unsigned char level; void raise_level(void) { level++; }";
    let lines = told(code, &format!("{SERIAL}- R1: `level` shall never exceed 200.\n"), "R1", false);
    assert!(lines.len() < 25 && count(&lines, "more calls") > 0 && count(&lines, "sets level = 201") == 1, "{lines:?}");
}

#[test]
fn a_message_leaves_out_the_handle() {
    let code = "#include <stdlib.h>\nstruct table { int used; };
        struct table *table_create(void) { return calloc(1, sizeof(struct table)); }
        void table_add(struct table *table) { table->used = 1; }";
    let (_, report) = verified(code, "- R1: `table->used` shall never exceed 0.\n", "--engines explore --only R1");
    assert_eq!(property(&report, "R1")["findings"][0]["message"], "a state is reached with table->used = 1");
}
