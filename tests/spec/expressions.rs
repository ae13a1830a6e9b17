//! Parsing, elaborating and printing.

use bimap::spec::{
    Expr, ExprKind, Function, Quantified, Spec,
    interpret::Machine,
    text::{self, Elaborator, MAX_HEIGHT, MAX_NESTING, Mode, Printer, Problem, SpecNames, TextError, parse},
};

use crate::spec::{everything, generate::Generator};

fn function<'a>(spec: &'a Spec, name: &str) -> &'a Function {
    &spec.functions[spec.function_named(name).unwrap()]
}

fn read(spec: &Spec, within: &str, mode: Mode, text: &str) -> Result<Expr, TextError> {
    Elaborator::new(&SpecNames::new(spec).within(function(spec, within)), mode).value(&parse(text)?)
}

fn print(spec: &Spec, within: &str, mode: Mode, expr: &Expr) -> String {
    let printer = Printer::new(spec, Some(function(spec, within)));
    if mode == Mode::Math { printer.math().expr(expr) } else { printer.expr(expr) }
}

#[test]
fn reading_what_was_printed_gives_the_same_expression() {
    let spec = everything();
    for seed in 0..12_000 {
        let within = if seed % 2 == 0 { "invest" } else { "awkward" };
        let mut generator = Generator::new(seed, &spec, function(&spec, within), seed % 3 > 0);
        let ty = generator.ty();
        let expr = generator.expr(&ty, 1 + (seed % 5) as u8);
        for mode in [Mode::Machine, Mode::Math] {
            let text = print(&spec, within, mode, &expr);
            assert_eq!(read(&spec, within, mode, &text), Ok(expr.clone()), "seed {seed}, {mode:?}: {text}");
        }
    }
}

#[test]
fn a_list_is_read_back_wherever_a_rule_has_it_but_is_in_no_step() {
    let spec = everything();
    for text in ["at - length(head, next)", "at - !list(head, next)", "(at - reaches(head, NULL, next))->value"] {
        let expr = read(&spec, "invest", Mode::Math, text).unwrap();
        assert_eq!(read(&spec, "invest", Mode::Math, &print(&spec, "invest", Mode::Math, &expr)), Ok(expr), "{text}");
        assert!(read(&spec, "invest", Mode::Machine, text).is_err(), "{text}");
    }
}

#[test]
fn plain_text_is_printed_as_it_was_written() {
    let spec = everything();
    let both = [
        "raised + value > goal",
        "state == OPEN && (raised < goal || on) ==> !on ==> held(lock)",
        "(state & 3) == 1 || (on && at != NULL)",
        "at->next->tag[i] + 1",
        "grid[1][i] == (*row)[0]",
        "at[i].value - -1",
        "(u8)(value >> 8) == state",
        "on ? raised : value",
        "&first.tag[0] + i",
        "valid(at + 1) && overflows(delta * 2) && is_set(i)",
        "next_id::counter == EFULL",
        "on && (forall i in 0..3: exists k in i..delta + 1: grid[1][i] == k)",
    ];
    let math = ["raised == old(raised) + delta * BIG", "on + (goal > 0) == 2", "old(at->value) < 0"];
    let all = both.iter().flat_map(|text| [(Mode::Machine, text), (Mode::Math, text)]);
    for (mode, text) in all.chain(math.iter().map(|text| (Mode::Math, text))) {
        let expr = read(&spec, "invest", mode, text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(print(&spec, "invest", mode, &expr), *text, "{mode:?}");
    }
}

#[test]
fn expressions_have_the_values_that_c_or_mathematics_gives() {
    let spec = everything();
    let machine = Machine::new(&spec);
    let table = [
        (Mode::Math, "1 + 2 * 3 - 8 / 2 % 3", 6),
        (Mode::Math, "1 << 2 + 1 | 1 ^ 3 & 2", 11),
        (Mode::Math, "10 - 3 - 2", 5),
        (Mode::Math, "0x1F + 017 + 0b11 + 10ul + 0", 59),
        (Mode::Math, r"'a' + '\n' + '\0' + '\x41' + '\101' + '\''", 97 + 10 + 65 + 65 + 39),
        (Mode::Math, "-7 / 2 * 10 + -7 % 2", -31),
        (Mode::Math, "goal - 101", -1),
        (Mode::Math, "(uint32_t)(goal - 101)", 0xffff_ffff),
        (Mode::Math, "(unsigned char)300 + (size_t)-1", 44 + 0xffff_ffff),
        (Mode::Math, "(goal) - 1", 99),
        (Mode::Math, "sum(i in 0..goal: sum(k in 0..i: k == 0 ? i : 0))", 4950),
        (Mode::Math, "(forall i in 3..3: false) + 2 * (exists goal in 0..goal: goal == 100)", 1),
        (Mode::Machine, "sum(i in 0..3: (u8)100)", 44),
        (Mode::Math, "false ==> false ==> false", 1),
        (Mode::Math, "0 ? 1 : 0 ? 2 : 3", 3),
        (Mode::Math, "3 > 2 > 1", 0),
        (Mode::Math, "!head + !!goal + (on == 1) + (head == 0) + (NULL != first.next)", 5),
        (Mode::Math, "*(first.tag + 2 - 1) + first.next->tag[CLOSED]", 2 * 97),
        (Mode::Math, "sizeof(grid) / sizeof grid[0] + sizeof(struct node) + sizeof(u16) + sizeof(char *)", 24),
        (Mode::Machine, "goal - 101", 0xffff_ffff),
        (Mode::Machine, "state + 255", 0),
        (Mode::Machine, "CAP - 1 + raised + goal", 103),
        (Mode::Machine, "(u8)-1 == ~0", 1),
        (Mode::Machine, "(bool)goal", 1),
    ];
    for (mode, text, value) in table {
        let expr = read(&spec, "tear_down", mode, text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(machine.view_in(&[], &[]).number(&expr), value, "{text}");
    }
}

#[test]
fn errors_say_where_and_why() {
    let spec = everything();
    let table = [
        (Mode::Math, "goal = 1", 5, "`=` would change a variable"),
        (Mode::Math, "goal++", 4, "`++` would change a variable"),
        (Mode::Math, "goal <<= 1", 5, "`<<=` would change a variable"),
        (Mode::Math, "(goal + 1", 9, "expected `)` at the end"),
        (Mode::Math, "goal and on", 5, "expected an operator, but found `and`"),
        (Mode::Math, "goal ≥ 1", 5, "expected an operator, but found `≥`"),
        (Mode::Math, "", 0, "expected a value at the end"),
        (Mode::Math, "goal > 1.5", 7, "this is not an integer of at most 128 bits"),
        (Mode::Math, "09", 0, "this is not an integer of at most 128 bits"),
        (Mode::Math, "strlen(at)", 0, "an expression cannot call `strlen`"),
        (Mode::Math, "on && forall k in 4: k > 0", 19, "expected `..`, but found `:`"),
        (Mode::Math, "sum(grid) > 0", 4, "expected a variable and `in`, but found `grid`"),
        (Mode::Math, "(exists k in 0..4: k > 0) && k", 29, "unknown name `k`"),
        (Mode::Math, "forall k in at..at: on", 12, "a range must be of integers"),
        (Mode::Math, "1 + rased", 4, "unknown name `rased`"),
        (Mode::Math, "ready", 0, "unknown name `ready`"),
        (Mode::Math, "(cents)goal", 0, "unknown type `cents`"),
        (Mode::Math, "at->valu", 2, "`struct node` has no field `valu`"),
        (Mode::Math, "*goal", 1, "`goal` is not a pointer"),
        (Mode::Math, "old(grid)[0]", 4, "`old` takes one value, not a whole array or struct"),
        (Mode::Math, "ratio > 0", 0, "reading `ratio`, whose type is not modelled, is not supported yet"),
        (Mode::Math, "held(goal)", 0, "`held` takes a mutex, not `u32`"),
        (Mode::Math, "&value", 0, "a local has no address"),
        (Mode::Machine, "value + delta", 6, "`+` cannot join `u32` and `i32`"),
        (Mode::Machine, "state == 256", 9, "`256` is not a value of `u8`"),
        (Mode::Machine, "goal > -1", 7, "`-1` is not a value of `u32`"),
    ];
    for (mode, text, at, message) in table {
        let error = read(&spec, "invest", mode, text).expect_err(text);
        assert_eq!((error.at, error.to_string().as_str()), (at, message), "{text}");
    }
    let ambiguous = read(&spec, "awkward", Mode::Math, "(u8) - 1").unwrap_err();
    assert_eq!(ambiguous.to_string(), "`(u8)` could be a cast or a variable");
}

#[test]
fn lists_the_names_that_it_needs() {
    let syntax = parse("old(q->count) + (count_t)n < CAP * n").unwrap();
    assert_eq!((syntax.names(), syntax.type_names()), (vec!["q", "n", "CAP"], vec!["count_t"]));
}

#[test]
fn the_deepest_expressions_are_read_and_deeper_ones_refused() {
    let spec = everything();
    let bracketed = |depth: usize| format!("{}goal{}", "old(".repeat(depth - 1), ")".repeat(depth - 1));
    let chain = |operator: &str, operand: &str, length| vec![operand; length].join(operator);
    for text in [bracketed(MAX_NESTING), chain(" && ", "on", MAX_HEIGHT), chain(" + ", "goal", MAX_HEIGHT)] {
        for mode in [Mode::Machine, Mode::Math] {
            assert_eq!(print(&spec, "invest", mode, &read(&spec, "invest", mode, &text).unwrap()), text);
        }
    }
    let prefixes = format!("{}on", "!".repeat(100_000));
    for text in [bracketed(100_000), chain("+", "1", 100_000), chain("==>", "on", 100_000), prefixes] {
        assert!(matches!(parse(&text).unwrap_err().problem, Problem::Syntax(cause) if cause.contains("levels deep")));
    }
}

#[test]
fn describes_each_rule_in_a_line() {
    let spec = everything();
    let lines: Vec<_> = spec.rules().map(|(_, rule)| text::describe_rule(&spec, rule)).collect();
    let expected = [
        "once state == CLOSED, while on, always raised >= goal",
        "at each change raised >= old(raised)",
        "when state == OPEN, invest ensures raised == old(raised) + value && result == 0",
        "some run reaches head != NULL",
        "the built-in property lost-wakeup",
        "not understood: no form fits",
        "not checked: it names a float",
        "informal, so not checked",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_printed_variable_hides_no_name_that_the_body_needs() {
    let spec = everything();
    let expr = read(&spec, "invest", Mode::Math, "forall k in 0..3: k < goal").unwrap();
    let ExprKind::Quantified(it) = expr.kind() else { panic!("{expr:?}") };
    let body = it.instance(&Expr::bound("goal".into(), it.from.ty().clone()));
    let hiding = Quantified { variable: "goal".into(), body, ..it.clone() }.expr();
    assert_eq!(print(&spec, "invest", Mode::Math, &hiding), "forall goal$2 in 0..3: goal$2 < goal");
}
