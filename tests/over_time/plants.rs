use super::{ON_THE_MODEL, verdicts};
use crate::common::{Project, property};

const HEATER: &str = "#include <stdbool.h>\nstatic bool on;\nstatic unsigned calls;\n\
    void control(int reading) { calls++; on = reading * 1000 < 20000; }\n";

fn heater(plant: &str, rules: &[&str]) -> Project {
    let rules = rules.iter().enumerate().map(|(at, it)| format!("- R{at}: {it}\n"));
    let document = format!("```plant\n{plant}\nevery 1: control(floor(heat))\n```\n\n{}", String::from_iter(rules));
    Project::new(&[("src/api.c", HEATER), ("req.md", &document)])
}

#[test]
fn a_tank_whose_pump_is_late_stays_within_its_marks() {
    let project = Project::example("tank");
    let report = project.report(ON_THE_MODEL);
    assert_eq!(verdicts(&report, "R1 R2 R3"), ["proved", "proved", "bounded"]);
    assert_eq!(property(&report, "R3")["reason"], "it holds just when `rim >= 12`");

    project.edit("src/api.c", "DELAY 4", "DELAY 5");
    let report = project.report(ON_THE_MODEL);
    assert_eq!(property(&report, "R1")["findings"][0]["message"], "at time 11.5, level is 12.5 and rim is 0");
    assert!(project.read("bimap-out/report.html").contains("<polyline points="));
}

#[test]
fn only_what_the_plant_passes_counts_and_no_end_is_rounded() {
    let plant = "analog heat = 20\nwhile on: heat' in [0.5, 1.5]\nwhile !on: heat' = -1";
    let rules = [
        "`heat < 21.5` shall always hold.",
        "`heat < 21.499999` shall always hold.",
        "`heat` shall never be less than 19.",
        "It shall be possible that `heat == 21.5`.",
        "Whenever `on`, `!on` shall eventually hold.",
    ];
    let report = heater(plant, &rules).report(ON_THE_MODEL);
    assert_eq!(
        verdicts(&report, "R0 R1 R2 R3 R4 overflow"),
        ["proved", "violated", "proved", "violated", "unknown", "proved"]
    );
}

#[test]
fn an_open_rate_gets_its_range() {
    let plant = "analog heat = 20\nparameter power in [2, 8]\nwhile on: heat' in [1, power]\nwhile !on: heat' = -1";
    let report = heater(plant, &["`heat` shall never exceed 23."]).report(ON_THE_MODEL);
    assert_eq!(property(&report, "R0")["reason"], "it holds just when `power >= 2 && power <= 3`");
}

#[test]
fn a_plant_that_says_too_little_or_too_much_is_unknown() {
    let faults = [("while on: heat' = 1", "no line gives the rate of `heat`"), ("heat' = heat", "not linear")];
    for (rates, why) in faults {
        let report =
            heater(&format!("analog heat = 20\n{rates}"), &["`heat` shall never exceed 23."]).report(ON_THE_MODEL);
        let rule = property(&report, "R0");
        assert!(rule["verdict"] == "unknown" && rule["reason"].as_str().unwrap().contains(why), "{rule}");
    }
}
