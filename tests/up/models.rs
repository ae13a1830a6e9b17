//! Each file in `twins/` is a correct program and, with `-DBROKEN`, a broken one. Its first comments say
//! what the assertions must find in each, leaving out that calls return.

use std::{fs, path::Path};

use bimap::up::Target;
use itertools::Itertools;

use crate::{
    reader::{Graph, Language},
    support::{Subject, twin_names, twin_path},
};

fn reached_in(subject: &Subject, language: Language) -> Vec<String> {
    let model = subject.read_back(language);
    let found = model.assertions.iter().zip(model.check()).filter(|(_, found)| found.is_some());
    found.map(|(it, _)| it.subject.clone()).collect()
}

fn reached(subject: &Subject) -> Vec<String> {
    reached_in(subject, Language::Csp)
}

fn assert_finds_what_is_expected(name: &str, is_broken: bool, subject: &Subject, language: Language) {
    let found = reached_in(subject, language).into_iter();
    let (returns, found): (Vec<_>, Vec<_>) = found.partition(|it| it.starts_with("good_return") || it == "good_start");
    let expected = subject.header(if is_broken { "reached if BROKEN" } else { "reached" }).unwrap();
    assert_eq!(found.join(" "), expected, "{name}, broken: {is_broken}, {language:?}");
    assert!(is_broken || !returns.is_empty(), "no call of {name} returns");
}

#[test]
fn both_languages_find_each_fault_and_no_other() {
    for (name, is_broken) in twin_names().iter().cartesian_product([false, true]) {
        let subject = Subject::twin(name, is_broken);
        assert_finds_what_is_expected(name, is_broken, &subject, Language::Csp);
        assert_finds_what_is_expected(name, is_broken, &subject, Language::Cspm);
    }
}

#[test]
fn an_unreduced_spec_has_the_same_faults() {
    for (name, is_broken) in ["tickets", "two_locks", "hand_over", "slots", "mailbox", "shared_block", "publish"]
        .into_iter()
        .cartesian_product([false, true])
    {
        let subject = Subject::new(&twin_path(name), if is_broken { &["BROKEN"] } else { &[] }, false);
        assert_finds_what_is_expected(name, is_broken, &subject, Language::Csp);
    }
}

#[test]
fn both_languages_have_the_same_states_and_events() {
    for name in twin_names() {
        let subject = Subject::twin(&name, true);
        let [csp, cspm] = [Language::Csp, Language::Cspm].map(|language| subject.read_back(language).text);
        let start = if subject.render(Target::Csp).unwrap().contains("Races()") { "Races" } else { "Plain" };
        let (first, second) = (Graph::new(&csp, start, 150), Graph::new(&cspm, start, 150));
        // CSPM shows a large result, such as an address, by its remainder.
        let brief = |(label, next): &(String, usize)| match label.rsplit_once('.') {
            Some((event, result)) if event.starts_with("return") && result.len() > 2 => (event.to_string(), *next),
            _ => (label.clone(), *next),
        };
        let edges = |graph: &Graph| graph.edges.iter().map(|it| it.iter().map(brief).collect_vec()).collect_vec();
        assert_eq!(edges(&first), edges(&second), "{name}");
        for (a, b) in first.states.keys().zip_eq(second.states.keys()) {
            assert_eq!(csp.cells(a), cspm.cells(b), "{name}");
        }
    }
}

#[test]
fn the_queue_example_keeps_its_rules() {
    let folder = Path::new("examples/queue");
    let [code, document] = ["src/api.c", "req.md"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    let found = reached(&Subject::from_text(&format!("// calls: 1\n{code}"), &document));
    assert!(found.iter().all(|it| it.starts_with("good")) && found.contains(&"good_R5".into()), "{found:?}");
}

#[test]
fn a_program_has_room_for_its_products() {
    let code = "#include <assert.h>\nint width = 64, height = 48, area;
        int main(void) { area = width * height; assert(area < width); }";
    assert_eq!(reached(&Subject::from_text(code, "")), ["bad_assertion"]);
}

#[test]
fn an_assumption_that_needs_statements_still_limits_the_calls() {
    let code = "#include <assert.h>\nvoid halve(int n) { assert(n == 2 || n == -1); }";
    let subject = Subject::from_text(
        code,
        "# Assumptions\n\n- `halve` is called only when `n % 2 < 0 || n / 2 == 1 && n != 3`.\n",
    );
    assert_eq!(reached(&subject), ["good_return_halve"]);
}

#[test]
fn a_number_that_the_code_limits_is_held_exactly() {
    let code = "#include <assert.h>\nstatic int credit = 60000000;
        void spend(void) { if (credit >= 20000000) credit -= 20000000; assert(credit > 0); }";
    let subject = Subject::from_text(
        code,
        "# Assumptions\n\n- Calls are never concurrent.\n\n# Rules\n\n- R1: `credit` shall never decrease.\n",
    );
    assert_eq!(reached(&subject), ["bad_assertion", "bad_R1", "good_return_spend"]);
    assert!(subject.render(Target::Csp).unwrap().contains("var v_credit:{0..60000000} = 60000000;"));
}
