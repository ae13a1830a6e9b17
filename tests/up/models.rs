//! Each file in `twins/` is a correct program and, with `-DBROKEN`, a broken one. Its first comments say
//! what the assertions must find in each, leaving out that calls return.

use bimap::up::Target;
use itertools::Itertools;

use crate::up::{
    reading::Reading,
    support::{Subject, twin_names, twin_path},
};

fn reached(subject: &Subject) -> Vec<String> {
    Reading::of(subject, Target::Csp).reached()
}

fn assert_finds_what_is_expected(name: &str, is_broken: bool, subject: &Subject, reading: &Reading) {
    let found = reading.reached().into_iter();
    let (returns, found): (Vec<_>, Vec<_>) = found.partition(|it| it.starts_with("good_return") || it == "good_start");
    let expected = subject.header(if is_broken { "reached if BROKEN" } else { "reached" }).unwrap();
    assert_eq!(found.join(" "), expected, "{name}, broken: {is_broken}");
    assert!(is_broken || !returns.is_empty(), "no call of {name} returns");
}

#[test]
fn both_languages_find_each_fault_and_no_other_in_the_same_states() {
    for (name, is_broken) in twin_names().iter().cartesian_product([false, true]) {
        let subject = Subject::twin(name, is_broken);
        let [csp, cspm] = [Target::Csp, Target::Cspm].map(|target| Reading::of(&subject, target));
        assert_finds_what_is_expected(name, is_broken, &subject, &csp);
        assert_eq!(
            [csp.differences(&cspm), csp.unconfirmed(&subject)].concat(),
            [""; 0],
            "{name}, broken: {is_broken}"
        );
    }
}

#[test]
fn an_unreduced_spec_has_the_same_faults() {
    for (name, is_broken) in
        ["tickets", "two_locks", "hand_over", "slots", "mailbox", "shared_block", "publish", "tick"]
            .into_iter()
            .cartesian_product([false, true])
    {
        let subject = Subject::new(&twin_path(name), if is_broken { &["BROKEN"] } else { &[] }, false);
        assert_finds_what_is_expected(name, is_broken, &subject, &Reading::of(&subject, Target::Csp));
    }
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
