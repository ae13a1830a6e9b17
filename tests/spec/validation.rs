//! What a broken spec is told.

use std::fmt::Write;

use bimap::spec::{
    Exit, Expr, ExprKind, Function, FunctionId, GlobalId, LocalId, LocalKind, Place, Root, Spec, StepId, Type,
    validate::validate, yaml::read,
};

use crate::spec::{EVERYTHING, everything};

/// Each line of `edits.txt` is `OLD => NEW`, to be made once in `everything.yaml`.
#[test]
fn each_bad_edit_is_refused_with_its_line_and_cause() {
    let mut messages = String::new();
    for edit in include_str!("edits.txt").lines() {
        let (old, new) = edit.split_once(" => ").unwrap();
        assert!(EVERYTHING.contains(old), "{edit}");
        let text = EVERYTHING.replacen(old, &new.replace("\\n", "\n"), 1);
        writeln!(messages, "{edit}\n{}", read(&text, "spec.yaml").err().unwrap_or_else(|| panic!("{edit}"))).unwrap();
    }
    insta::assert_snapshot!(messages);
}

#[test]
fn text_that_is_no_spec_is_refused() {
    let nested = format!("format: 1\nstate: {}", "[".repeat(100_000));
    for text in ["", "# nothing\n", "int main(void) { return 0; }", "- 1\n", "format: 1\n---\nformat: 1\n", &nested] {
        let error = read(text, "spec.yaml").unwrap_err();
        assert!(error.to_string().starts_with("error: spec.yaml"), "{error}");
    }
}

#[test]
fn structs_that_double_at_each_level_are_refused_at_once() {
    let mut text = String::from("format: 1\nstructs:\n  s0: {size: 0}\n");
    for level in 1..60 {
        let field = format!("{{type: struct s{}, offset: 0}}", level - 1);
        writeln!(text, "  s{level}: {{size: 0, fields: {{a: {field}, b: {field}}}}}").unwrap();
    }
    assert!(read(&text, "spec.yaml").unwrap_err().to_string().contains("fields in all"));
}

#[test]
fn faults_that_no_text_can_spell_are_found_too() {
    fn first(spec: &mut Spec) -> &mut Function {
        &mut spec.functions[FunctionId::from_u32(0)]
    }
    fn guard(spec: &mut Spec, guard: Expr) {
        first(spec).steps[StepId::ENTRY].cases[0].guard = guard;
    }
    type Damage = fn(&mut Spec);
    let table: [(Damage, &str); 6] = [
        (
            |spec| guard(spec, Place::new(Root::Global(GlobalId::from_u32(99)), Type::Bool).read()),
            "no declared variable",
        ),
        (|spec| guard(spec, Expr::new(ExprKind::Const(2, None), Type::Bool)), "2 is not a value of `bool`"),
        (|spec| guard(spec, Expr::new(ExprKind::Const(1, Some("OPEN".into())), Type::Bool)), "not declared as"),
        (|spec| guard(spec, Expr::bool(true).old()), "has `old`"),
        (|spec| first(spec).locals[LocalId::from_u32(3)].kind = LocalKind::Parameter, "must come before"),
        (|spec| first(spec).steps[StepId::ENTRY].cases[0].exit = Exit::Goto(StepId::from_u32(99)), "not there"),
    ];
    for (damage, cause) in table {
        let mut spec = everything();
        damage(&mut spec);
        let message = validate(&spec).unwrap_err().to_string();
        assert!(message.starts_with("error: src/api.c:1") && message.contains(cause), "{message}");
    }
}
