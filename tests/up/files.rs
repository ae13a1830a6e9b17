//! The generated files as text: what they look like, what is refused, and how they grow.

use std::{fs, path::Path, process::Command};

use bimap::{
    templates::NotGenerated,
    up::{self, Target},
};
use itertools::Itertools;

use crate::up::{
    reading::Reading,
    support::{Subject, twin_names},
};

fn assert_graphviz_accepts(diagram: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, diagram).unwrap();
    let output = Command::new("dot").arg("-Tsvg").arg(file.path()).output().expect("Graphviz is installed");
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{}\n{diagram}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn files_look_as_they_did() {
    let subject = Subject::twin("tickets", false);
    for target in Target::ALL {
        insta::assert_snapshot!(target.file_name(), subject.render(target).unwrap());
    }
}

#[test]
fn graphviz_accepts_every_diagram() {
    twin_names()
        .iter()
        .for_each(|name| assert_graphviz_accepts(&Subject::twin(name, true).render(Target::Dot).unwrap()));
}

/// Each edge as `from -> to: calls`.
fn edges(code: &str) -> Vec<String> {
    let diagram = Subject::from_text(code, "").render(Target::Dot).unwrap();
    let labelled =
        diagram.lines().filter_map(|line| line.trim().strip_suffix("\"];")?.split_once(" [label=\"")).collect_vec();
    let label = |node: &str| labelled.iter().find(|(it, _)| *it == node).map_or(node, |(_, label)| label).to_string();
    let edges = labelled.iter().filter_map(|(ends, calls)| Some((ends.split_once(" -> ")?, calls)));
    edges.map(|((from, to), calls)| format!("{} -> {}: {calls}", label(from), label(to))).sorted().collect()
}

#[test]
fn a_diagram_has_the_reachable_modes_however_far_off() {
    let code = "enum { OPEN, LOCKED, UNUSED, LOST } mode; unsigned tries;
        void fail(void) { if (mode == OPEN) { if (tries == 5000) mode = LOCKED; else tries++; } }
        void lose(void) { if (mode == UNUSED) mode = LOST; }";
    let expected = [
        "mode = OPEN -> mode = LOCKED: fail() [tries == 5000]",
        "mode = OPEN -> mode = OPEN: fail() [tries != 5000]",
        "start -> mode = OPEN: ",
    ];
    assert_eq!(edges(code), expected);
}

#[test]
fn a_diagram_with_no_modes_has_the_truth_of_the_guards() {
    let code = "unsigned count; void put(void) { if (count < 9) count++; } void take(void) { if (count > 0) count--; }";
    let edges = edges(code);
    let nodes = edges.iter().map(|edge| edge.split(" -> ").next().unwrap()).unique().collect_vec();
    assert_eq!(nodes, ["count < 9\\ncount <= 0", "count < 9\\ncount > 0", "count >= 9\\ncount > 0", "start"]);
    assert_eq!(edges.len(), 7, "{edges:#?}");
}

#[test]
fn what_cannot_be_expressed_is_refused_by_line() {
    let cases = [
        ("int depth;\nvoid descend(int n) { depth = n; if (n > 0) descend(n - 1); }", "not inlined"),
        ("#include <stdlib.h>\nchar *p; void make(int n) { p = malloc(5000); if (p) p[n] = 1; }", "4096 elements"),
        ("#include <stdlib.h>\nvoid *p; void make(void) { p = malloc(1000000000); }", "an object this large"),
        ("\nunsigned big = 3000000000u;\nvoid drop(void) { big--; }", "initial value"),
        ("char big[5000];\nvoid mark(int n) { big[n] = 1; }", "more than 4096 elements"),
    ];
    for (code, cause) in cases {
        let subject = Subject::from_text(code, "");
        for target in [Target::Csp, Target::Cspm, Target::Promela] {
            let Err(NotGenerated::Refused(refusal)) = subject.render(target) else { panic!("{code} was exported") };
            assert!(refusal.cause.contains(cause) && refusal.source.as_ref().unwrap().line == 2, "{refusal}");
        }
        assert_graphviz_accepts(&subject.render(Target::Dot).unwrap());
    }
}

#[test]
fn a_requirement_with_no_assertion_is_listed() {
    let subject = Subject::from_text("int level; void lift(void) { level = 1; }", "- R1: `lift` shall feel brisk.\n");
    for target in [Target::Csp, Target::Cspm, Target::Promela] {
        let model = subject.render(target).unwrap();
        let listed = model.lines().skip_while(|line| !line.ends_with("No assertion asks about:")).nth(1);
        assert!(listed.is_some_and(|line| line.contains("- R1 (")), "{model}");
    }
}

#[test]
fn names_and_words_stay_text() {
    let code = "int me, System, let, a_b, größe; struct { int b; } a;
        void within(int s0) { me = System = let = a_b = größe = s0; a.b = 5; }";
    let mut subject = Subject::from_text(&format!("// clients: 1\n{code}"), "- R1: `a_b` shall never exceed 2.\n");
    let hostile = "\" \\ */ -} {- /*\n#assert Stop;\r\nassert STOP \u{2028}&lt; {{ 1 }}";
    let spec = &mut subject.model.spec;
    (spec.requirements[0].text, spec.requirements[0].id) = (hostile.into(), format!("R{hostile}"));
    spec.origin.files = vec![hostile.into()];
    for target in [Target::Csp, Target::Cspm] {
        assert_eq!(Reading::of(&subject, target).reached(), ["good_return_within"]);
    }
    assert_graphviz_accepts(&subject.render(Target::Dot).unwrap());
}

#[test]
fn files_grow_in_step_with_the_code() {
    let sizes = [25, 100].map(|count| {
        let functions =
            (0..count).map(|n| format!("int v{n}; void f{n}(int a) {{ if (a > 0 && v{n} < 9) v{n} += a; }}"));
        let rules = (0..count).map(|n| format!("- R{n}: `v{n}` shall never decrease."));
        let subject = Subject::from_text(&functions.format("\n").to_string(), &rules.format("\n").to_string());
        Target::ALL.map(|target| subject.render(target).unwrap().len())
    });
    assert!(sizes[0].iter().zip(sizes[1]).all(|(small, large)| large < small * 9 / 2), "{sizes:?}");
}

#[test]
fn a_template_can_be_replaced() {
    let (subject, folder) = (Subject::twin("tickets", false), tempfile::tempdir().unwrap());
    let render = |folder: &Path| up::render(&[Target::Csp], &subject.model, &subject.limits, Some(folder)).remove(0);
    fs::write(folder.path().join("legend.j2"), "{{ comment }} Ours: {{ bounds[0] }}\n").unwrap();
    assert!(render(folder.path()).unwrap().text.contains("// Ours: 2 clients"));
    fs::write(folder.path().join("model.csp.j2"), "\n{{ no_such_thing }}").unwrap();
    let Err(NotGenerated::BadInput(error)) = render(folder.path()) else { panic!("the template was accepted") };
    assert!(error.to_string().contains("model.csp.j2:2"), "{error}");
}
