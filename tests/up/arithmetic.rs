//! Random C expressions. Whatever a model returns must be what the interpreter returns.

use bimap::spec::{
    Actor, Call, Move,
    interpret::{Halt, Machine},
};
use bimap::up::Target;
use fastrand::Rng;
use itertools::Itertools;

use crate::up::{
    cspm::{self, State, Text},
    reading::assert_has_traces,
    support::{Script, Subject, outcome_of},
};

const FUNCTIONS: usize = 120;
const TYPES: [&str; 8] = ["int", "int", "unsigned", "signed char", "unsigned char", "short", "long", "unsigned long"];
const OPERATORS: [&str; 17] =
    ["+", "-", "*", "/", "%", "<<", ">>", "&", "& ~", "|", "^", "<", ">=", "==", "&&", "||", "/"];
const LEAVES: [&str; 14] = [
    "a",
    "b",
    "a",
    "b",
    "(a * 37 - 20)",
    "(b * 5 + 3)",
    "(b - a)",
    "3",
    "(-7)",
    "12",
    "200",
    "2147483647",
    "4294967295u",
    "table[b & 3]",
];

fn expression(random: &mut Rng, depth: usize) -> String {
    if depth == 0 {
        return random.choice(LEAVES).unwrap().into();
    }
    let [a, b, c] = [depth - 1, random.usize(..depth), 0].map(|depth| expression(random, depth));
    match random.usize(..10) {
        0 => format!("({}){a}", random.choice(TYPES).unwrap()),
        1 => format!("({}{a})", random.choice(["-", "~", "!"]).unwrap()),
        2 => format!("({a} ? {b} : {c})"),
        _ => format!("({a} {} {b})", random.choice(OPERATORS).unwrap()),
    }
}

fn function(random: &mut Rng, number: usize) -> String {
    let [result, a, b] = [(); 3].map(|()| random.choice(TYPES).unwrap());
    format!("{result} f{number}({a} a, {b} b) {{ return {}; }}", expression(random, 1 + number % 3))
}

/// Follows a call that has started. Gives the state before its return, or that in which the run stopped.
fn finish(text: &Text, process: &str, mut state: State, trace: &mut Vec<String>) -> State {
    while let Some((label, next)) =
        text.offers(process, &[0], &state).into_iter().find(|(label, _)| label.starts_with("step"))
    {
        trace.push(label);
        state = next;
    }
    state
}

#[test]
fn models_compute_as_the_interpreter_does() {
    let mut random = Rng::with_seed(1);
    let functions = (0..FUNCTIONS).map(|number| function(&mut random, number)).collect_vec();
    let code = format!("// clients: 1\nstatic int table[4] = {{5, -9, 0, 100}};\n{}", functions.join("\n"));
    let subject = Subject::from_text(&code, "");
    let (text, mut traces) = (cspm::read(&subject.render(Target::Cspm).unwrap()).0, Vec::new());
    let mut out_of_range = 0;
    for (number, function) in functions.iter().enumerate() {
        let (name, process) = (format!("f{number}"), format!("P_f{number}"));
        for (label, state) in text.offers(&process, &[0], &text.initial()) {
            let mut trace = vec![label.clone()];
            let state = finish(&text, &process, state, &mut trace);
            let arguments = label.split('.').skip(2).map(|argument| argument.parse().unwrap()).collect();
            let mut call = Some(Call { function: subject.spec.function_named(&name).unwrap(), arguments });
            let (mut machine, mut returned) = (Machine::new(&subject.spec), Script::default());
            while machine.play(&Move::new(Actor::Client(0), call.take(), Vec::new()), &mut returned).is_ok() {}
            let has_outcome = |outcome: &str| text.cell(&state, "outcome") == text.constant(outcome);
            match &machine.halt {
                _ if has_outcome("RUN_OUT_OF_RANGE") => out_of_range += 1,
                Some(Halt::Fault(fault, ..)) => assert!(has_outcome(&outcome_of(*fault)), "{label}: {function}"),
                _ => {
                    let result = text.cell(&state, &format!("v_{name}_result"));
                    assert!(has_outcome("RUN_GOING"), "{label}: {function}");
                    assert_eq!(Some(result.into()), returned.result, "{label}: {function}");
                    trace.push(format!("return_{name}.0.{result}"));
                }
            }
            traces.push([trace, vec!["may_rest".into()]].concat());
        }
    }
    assert_has_traces(&subject, &traces);
    let calls = traces.len();
    assert!(calls > 1000 && out_of_range * 3 < calls, "{out_of_range} of {calls} calls went out of range");
}
