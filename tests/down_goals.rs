//! Frama-C on the annotations that the commands write, run as the top of `acsl.c` says: every goal is counted.

#[allow(dead_code, reason = "no report is read here")]
use std::process::Command;

use crate::common::Project;

const CROWDFUND: &str = include_str!("../examples/crowdfund/src/api.c");
const CROWDFUND_RULES: &str = include_str!("../examples/crowdfund/req.md");
const LEASES: &str = include_str!("../examples/leases/src/api.c");
const LEASES_RULES: &str = include_str!("../examples/leases/req.md");

/// The names of WP's goals.
struct Goals {
    proved: Vec<String>,
    open: Vec<String>,
}

impl Goals {
    /// That none is open, and that some goal has each of these words in its name.
    fn assert_all_proved(&self, kinds: &[&str]) {
        assert_eq!(self.open, [""; 0]);
        for kind in kinds {
            assert!(self.proved.iter().any(|goal| goal.contains(kind)), "no goal is {kind}: {:?}", self.proved);
        }
    }

    fn has_open(&self, words: &str) -> bool {
        self.open.iter().any(|goal| goal.contains(words))
    }
}

impl Project {
    fn annotated(code: &str, rules: &str) -> Self {
        let project = Self::new(&[("api.c", code), ("req.md", rules)]);
        assert_eq!(project.run("extract api.c req.md").code, 0);
        project
    }

    /// Of one function, or of all that the file's command names.
    fn goals(&self, function: Option<&str>, options: &str) -> Goals {
        let (text, folder) = (self.read("bimap-out/acsl.c"), self.0.path().join("bimap-out"));
        let line = text.lines().find(|line| line.contains("frama-c acsl.c")).unwrap();
        let functions = line.split(' ').skip_while(|word| *word != "-wp-fct").nth(1).unwrap();
        let line = line.replace(functions, function.unwrap_or(functions));
        let script = format!(
            "test -f why3.conf || why3 config detect; {line} -wp-par 1 -wp-steps 200000 -wp-timeout 20 {options}"
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).current_dir(&folder).env("WHY3CONFIG", folder.join("why3.conf"));
        let output = String::from_utf8(shell.output().unwrap().stdout).unwrap();

        let results = output.lines().filter_map(|line| line.split_once("] Goal ")?.1.split_once(" : "));
        let (proved, open): (Vec<_>, Vec<_>) = results.partition(|(_, status)| status.starts_with("Valid"));
        let smoke = output.lines().filter_map(|line| line.strip_prefix("[wp] [Failed] Smoke-test "));
        let names = |goals: Vec<(&str, &str)>| goals.into_iter().map(|(name, _)| name.to_string()).collect::<Vec<_>>();
        let goals = Goals { proved: names(proved), open: [names(open), smoke.map(String::from).collect()].concat() };
        let tally = output.lines().find_map(|line| line.split_once("Proved goals:")?.1.split_once('/'));
        let [passed, all] = <[_; 2]>::from(tally.expect(&output)).map(|it| it.trim().parse::<usize>().unwrap());
        assert!(all > 0 && (passed == all) == goals.open.is_empty(), "{output}");
        goals
    }
}

/// Contradictory assumptions would prove anything. A smoke test passes if `\false` is not proved in time.
const SMOKE: &str = "-wp-smoke-tests -wp-smoke-timeout 1 -wp-no-smoke-dead-code -wp-no-smoke-dead-call";

#[test]
fn every_goal_of_crowdfund_is_proved_and_none_vacuously() {
    let goals = Project::annotated(CROWDFUND, CROWDFUND_RULES).goals(None, SMOKE);
    goals.assert_all_proved(&["rule_1", "rule_2", "rule_3", "rule_4", "rule_5", "rule_6", "rule_7", "_complete_"]);
    assert!(goals.proved.len() >= 90, "{}", goals.proved.len());
}

#[test]
fn wrong_code_and_wrong_annotations_leave_goals_of_crowdfund_open() {
    let project = Project::annotated(CROWDFUND, CROWDFUND_RULES);
    project.edit("api.c", "state == SUCCESSFUL || value > raised", "value > raised");
    assert!(project.goals(Some("withdraw"), "").has_open("withdraw_ensures_rule_6"));
    project.edit("bimap-out/acsl.c", "requires wanted > 0;", "requires wanted < 0;");
    assert!(project.goals(Some("campaign_init"), SMOKE).has_open("smoke"));
}

#[test]
fn every_goal_of_the_lease_table_is_proved_and_none_vacuously() {
    let project = Project::annotated(LEASES, LEASES_RULES);
    assert!(!project.read("bimap-out/acsl.c").contains("not annotated"));
    let rules = ["rule_1", "rule_2", "rule_3", "rule_4", "rule_5", "rule_6", "rule_7"];
    let goals = project.goals(None, SMOKE);
    goals.assert_all_proved(&rules);
    goals.assert_all_proved(&["loop_invariant", "loop_assigns", "loop_variant", "rte_index_bound"]);

    project.edit("bimap-out/acsl.c", "loop invariant slot <= used;", "loop invariant slot < used;");
    assert!(project.goals(Some("lease_grant"), "").has_open("loop_invariant"));
}

#[test]
fn the_broken_lease_table_is_violated_and_leaves_goals_open() {
    let (broken, fault) = (include_str!("../examples/leases/broken/api.c"), "while (slot <= used");
    assert!(broken.contains(fault));
    let project = Project::annotated(LEASES, LEASES_RULES);
    project.edit("bimap-out/acsl.c", "while (slot < used", fault);
    assert!(project.goals(Some("lease_release"), "").has_open("loop_invariant"));

    project.write("api.c", broken);
    let report = project.report("api.c req.md --engines explore --only memory --clients 1 --calls 1");
    assert_eq!(crate::common::verdict(&report, "memory"), "violated");
}

#[test]
fn each_loop_gets_its_own_invariants_in_its_own_terms() {
    let project = Project::new(&[
        ("src/shapes.c", include_str!("down/loops/shapes.c")),
        ("src/shapes.h", include_str!("down/loops/shapes.h")),
        ("req.md", include_str!("down/loops/shapes.md")),
    ]);
    assert_eq!(project.run("extract src/shapes.c req.md").code, 0);
    project.goals(None, "").assert_all_proved(&["rule_1", "rule_2", "rule_3", "rule_4", "rule_5", "rule_6"]);
}

#[test]
fn quantified_invariants_hold_for_buffers_of_any_length() {
    let project = Project::annotated(include_str!("down/loops/queries.c"), include_str!("down/loops/queries.md"));
    assert!(!project.read("bimap-out/acsl.c").contains("count <= 4"));
    project.goals(Some("position,halve"), "").assert_all_proved(&["rule_1", "rule_2", "rte_mem_access"]);
    assert!(!project.goals(Some("has_colon"), "").has_open("rte_mem_access"));
}

#[test]
fn what_is_not_annotated_is_listed_by_line() {
    let project =
        Project::new(&[("odd.c", include_str!("down/loops/odd.c")), ("odd.h", include_str!("down/loops/odd.h"))]);
    assert_eq!(project.run("extract odd.c --engines prove").code, 0);
    let text = project.read("bimap-out/acsl.c");
    let listed = text.lines().skip_while(|line| !line.contains("Loops that")).take_while(|line| *line != " */");
    insta::with_settings!({ snapshot_path => "down/snapshots" }, {
        insta::assert_snapshot!("unannotated", listed.collect::<Vec<_>>().join("\n"))
    });
    assert!(!project.goals(Some("own"), "").has_open("loop_invariant"));
}

#[test]
fn down_writes_what_verify_does() {
    let project =
        Project::new(&[("api.c", include_str!("down/loops/meter.c")), ("req.md", include_str!("down/loops/meter.md"))]);
    project.write(
        "api.c",
        &(project.read("api.c")
            + "static char row[50];\nvoid wipe(void) { for (int i = 0; i < 50; i++) row[i] = 0; }\n"),
    );
    project.report("api.c req.md --engines prove,explore");
    for target in ["acsl", "cbmc"] {
        assert_eq!(project.run(&format!("down bimap-out/spec.yaml --to {target} --out other")).code, 0);
        assert_eq!(project.read(&format!("other/{target}.c")), project.read(&format!("bimap-out/{target}.c")));
    }
    assert_eq!(project.read("other/acsl.c").matches("loop variant").count(), 3);
}
