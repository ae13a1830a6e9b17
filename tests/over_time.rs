//! Behaviour over time: formulas, delivery, protocols, resources, plants and monitors.

mod formulas;
mod monitor;
mod plants;

use serde_json::Value;

use crate::common::{Project, property, verdict};

const ON_THE_MODEL: &str = "src/api.c req.md --engines prove,explore";

fn verdicts<'r>(report: &'r Value, ids: &str) -> Vec<&'r str> {
    ids.split(' ').map(|id| verdict(report, id)).collect()
}

#[test]
fn threads_that_take_turns_make_progress_until_one_keeps_the_turn() {
    let project = Project::example("turns");
    assert_eq!(verdicts(&project.report(ON_THE_MODEL), "R1 R2 R3 R4 R5"), ["proved"; 5]);

    project.edit("src/api.c", "turn = 1 - me;", "turn = 1;");
    let report = project.report(ON_THE_MODEL);
    assert_eq!(verdicts(&report, "R1 R2 R3 R4"), ["proved", "violated", "proved", "violated"]);
    assert!(property(&report, "R2")["trace"].to_string().contains("all this repeats for ever"));
}

#[test]
fn the_bakery_is_proved_by_induction() {
    let report = Project::example("bakery").report(&format!("{ON_THE_MODEL} --only R1"));
    let rule = property(&report, "R1");
    assert_eq!((&rule["verdict"], &rule["certificate"]["method"]), (&"proved".into(), &"induction".into()), "{rule}");
}

#[test]
fn diagrams_take_over_where_a_search_is_cut_short() {
    let report = Project::example("philosophers").report("src/api.c req.md -DSEATS=9 --only R1 --engines builtin");
    let evidence = property(&report, "R1")["evidence"].as_array().unwrap().iter();
    let said: Vec<_> = evidence.map(|it| format!("{} {}", it["engine"], it["verdict"]).replace('"', "")).collect();
    assert_eq!(said, ["explore bounded", "bdd proved"]);
}

#[test]
fn an_item_that_is_doubled_lost_or_overtaken_is_found() {
    let faults = [
        ("count--;", "count -= count > 1;"),
        ("bool has_room = count < SLOTS;", "bool has_room = true; count -= count == SLOTS;"),
        ("slots[first];\n        first = (first + 1) % SLOTS;", "slots[count - 1];"),
    ];
    let only = format!("{ON_THE_MODEL} --only R1");
    assert_eq!(verdict(&Project::example("mailbox").report(&only), "R1"), "bounded");
    for (right, wrong) in faults {
        let project = Project::example("mailbox");
        project.edit("src/api.c", right, wrong);
        assert_eq!(verdict(&project.report(&only), "R1"), "violated", "{wrong}");
    }
}

#[test]
fn an_item_that_passes_through_a_wrapper_is_no_fault() {
    let code = "static int slot; static _Bool is_full;
        _Bool put(int item) { if (is_full) return 0; slot = item; is_full = 1; return 1; }
        _Bool get(int *out) { if (!is_full) return 0; *out = slot; is_full = 0; return 1; }
        _Bool put_seven(void) { return put(7); }";
    let rules = "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n
- R1: Each `item` accepted by `put` shall be delivered by `get` exactly once.";
    let project = Project::new(&[("api.c", code), ("req.md", rules)]);
    assert_eq!(verdict(&project.report("api.c req.md --engines explore --only R1"), "R1"), "bounded");
    let stored = project.report("bimap-out/spec.yaml --out again --engines explore --only R1");
    assert_eq!(verdict(&stored, "R1"), "bounded");
}

#[test]
fn a_limit_comes_with_the_worst_case() {
    let project = Project::example("modem");
    let worst = |report: &Value, id| {
        let case = &property(report, id)["worst_cases"][0];
        (verdict(report, id).to_string(), case["value"].as_u64(), case["proved"] == true, case["trace"] != Value::Null)
    };
    let report = project.report(ON_THE_MODEL);
    assert_eq!(verdict(&report, "R1"), "proved");
    assert_eq!(worst(&report, "R2"), ("proved".into(), Some(3), true, true));
    assert_eq!(worst(&report, "R3"), ("proved".into(), Some(45), true, true));

    project.edit("src/api.c", "TRIES 3", "TRIES 5");
    project.edit("src/api.c", "modem_off();\n    return", "if (status == 0)\n        modem_off();\n    return");
    let report = project.report(ON_THE_MODEL);
    assert_eq!(verdict(&report, "R1"), "violated");
    assert_eq!(worst(&report, "R2"), ("violated".into(), Some(5), true, true));
    assert_eq!(worst(&report, "R3").1, Some(61));
}

#[test]
fn a_protocol_goes_up_as_a_refinement_and_down_as_ghost_state() {
    let project = Project::example("modem");
    let answers = |project: &Project| {
        let report = project.report("src/api.c req.md --engines cbmc");
        let checked =
            serde_json::from_str(&project.run("check bimap-out/model.csp --out checked --format json").stdout).unwrap();
        format!("{} {}", verdict(&checked, "Plain() refines Follows_Session()"), verdicts(&report, "R1 R2").join(" "))
    };
    assert_eq!(answers(&project), "proved bounded bounded");
    project.edit("src/api.c", "    modem_off();", "    modem_off();\n    modem_send(0), modem_send(0);");
    assert_eq!(answers(&project), "violated unknown unknown");
}

#[test]
fn a_fault_that_needs_no_spurious_wake_up_comes_first() {
    let code = r#"#include <pthread.h>
#include <stdbool.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t taken = PTHREAD_COND_INITIALIZER;
static int slot;
static bool is_full;
bool give(int item) {
    pthread_mutex_lock(&lock);
    bool has_room = !is_full;
    if (has_room) {
        slot = item, is_full = true;
        pthread_cond_wait(&taken, &lock);
        is_full = false;
    }
    pthread_mutex_unlock(&lock);
    return has_room;
}
bool give_seven(void) { return give(7); }
bool take(int *item) {
    pthread_mutex_lock(&lock);
    bool has_any = is_full;
    if (has_any) *item = slot, pthread_cond_signal(&taken);
    pthread_mutex_unlock(&lock);
    return has_any;
}
"#;
    let rule = "- R1: Each `item` accepted by `give` shall be delivered by `take` exactly once.";
    let report = Project::new(&[("src/api.c", code), ("req.md", rule)]).report(&format!("{ON_THE_MODEL} --only R1"));
    let trace = property(&report, "R1")["trace"].to_string();
    assert!(trace.contains("take()") && !trace.contains("spuriously") && !trace.contains("give_seven"), "{trace}");
}
