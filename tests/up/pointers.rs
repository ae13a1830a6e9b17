//! Random calls of random C that allocates, links, walks and frees. A model must do what the interpreter does.

use std::collections::{BTreeMap, VecDeque};

use bimap::spec::{
    Actor, Call, Move,
    interpret::{Halt, Machine},
};
use bimap::up::Target;
use fastrand::Rng;
use itertools::Itertools;

use crate::common::sample;
use crate::up::{
    cspm::{self, State, Text},
    reading::Reading,
    support::{Script, Subject, outcome_of},
};

const PROGRAMS: u64 = 6;
const FUNCTIONS: usize = 12;
const RUNS: usize = 15;
const CALLS: usize = 12;

const DECLARATIONS: &str = "// clients: 1
    #include <stddef.h>
    #include <stdlib.h>
    struct node { short tag; int items[2]; struct node *next; };
    static struct node fixed[2], *a, *b = fixed;
    static int *cursor = &fixed[1].items[0];";
const NODES: [&str; 7] = ["a", "b", "a", "b", "b->next", "own", "(fixed + (n & 1))"];
const INTEGERS: [&str; 6] = ["P->items[n]", "P->items[1]", "*cursor", "cursor[n]", "local", "P->tag"];
/// Each `P` is a pointer to a node and each `I` an integer.
const STATEMENTS: [&str; 21] = [
    "if (!a) a = calloc(1, sizeof *a);",
    "if ((own = calloc(1, sizeof *own))) { own->next = a; a = own; }",
    "if ((own = malloc(sizeof *own))) { own->items[0] = n; own->next = NULL; b = own; }",
    "if (a) { own = a; a = a->next; free(own); own = fixed; }",
    "free(P);",
    "if (P) b = P;",
    "if (a) a->next = P;",
    "if (a && a->next) a = a->next = a->next->next;",
    "if (P) cursor = &P->items[n & 1];",
    "cursor += n;",
    "if (n > 0 && (cursor = calloc(n, sizeof *cursor))) *cursor = n;",
    "free(cursor);",
    "{ int *here = n ? &local : cursor; *here += 1; }",
    "b = (struct node *)((char *)cursor - offsetof(struct node, items));",
    "if (a) I = n + 1;",
    "if (a) local += I;",
    "I = I;",
    "if (b) local += b->items[n & 1];",
    "local = P == P;",
    "if (b) local = cursor - b->items;",
    "if (a && b) *a = *b;",
];

fn statement(random: &mut Rng) -> String {
    let mut text = random.choice(STATEMENTS).unwrap().to_string();
    for (hole, fillers) in [('I', &INTEGERS[..]), ('P', &NODES[..])] {
        while let Some(position) = text.find(hole) {
            text.replace_range(position..=position, random.choice(fillers).unwrap());
        }
    }
    text
}

fn program(random: &mut Rng) -> String {
    let functions = (0..FUNCTIONS).map(|number| {
        let body = (0..1 + number % 3).map(|_| statement(random)).join(" ");
        format!("int f{number}(int n) {{ struct node *own = fixed; int local = 0; {body} return local; }}")
    });
    format!("{DECLARATIONS}\n{}", functions.format("\n"))
}

/// Takes random events until a call is over and swept. Gives their labels.
fn one_call(text: &Text, state: &mut State, random: &mut Rng) -> Vec<String> {
    let mut labels = Vec::new();
    loop {
        let offers = text.offers("System", &[], state).into_iter();
        let offers = offers.filter(|(label, _)| label != "may_rest" && !label.starts_with("reached."));
        let offers = offers.filter(|(label, _)| label.starts_with("call") == labels.is_empty());
        let Some((label, next)) = random.choice(offers.collect_vec()) else { return labels };
        labels.push(label);
        *state = next;
    }
}

fn values(label: &str) -> Vec<i128> {
    label.split('.').skip(2).map(|field| field.parse().unwrap()).collect()
}

/// Plays the same call on the interpreter, and gives its result.
fn replay(machine: &mut Machine, labels: &[String]) -> Option<i128> {
    let name = labels[0].split(['_', '.']).nth(1).unwrap();
    let mut call = Some(Call { function: machine.spec.function_named(name).unwrap(), arguments: values(&labels[0]) });
    let choices: VecDeque<_> = labels.iter().filter(|it| it.starts_with("step")).flat_map(|it| values(it)).collect();
    let mut script = Script { choices, result: None };
    while machine.play(&Move::new(Actor::Client(0), call.take(), Vec::new()), &mut script).is_ok() {}
    script.result
}

#[test]
fn models_follow_pointers_as_the_interpreter_does() {
    let mut outcomes = BTreeMap::<String, usize>::new();
    for seed in sample(0..PROGRAMS, 2) {
        let mut random = Rng::with_seed(seed);
        let code = program(&mut random);
        let mut subject = Subject::from_text(&code, "");
        let text = cspm::read(&subject.render(Target::Cspm).unwrap()).0;
        for _ in 0..RUNS {
            let (mut state, mut machine, mut trace) = (text.initial(), Machine::new(&subject.spec), Vec::new());
            for _ in 0..CALLS {
                let labels = one_call(&text, &mut state, &mut random);
                let outcome = text.cell(&state, "outcome");
                if outcome == text.constant("RUN_OUT_OF_RANGE") {
                    *outcomes.entry("out of range".into()).or_default() += 1;
                    break;
                }
                let result = replay(&mut machine, &labels);
                trace.extend(labels.iter().cloned());
                let expected = match &machine.halt {
                    Some(Halt::Fault(fault, ..)) => outcome_of(*fault),
                    Some(_) => "RUN_NOT_MODELLED".into(),
                    None => "RUN_GOING".into(),
                };
                assert_eq!(outcome, text.constant(&expected), "{:?} after {trace:?} in {code}", machine.halt);
                *outcomes.entry(expected).or_default() += 1;
                if machine.halt.is_some() {
                    break;
                }
                let returned = labels.iter().find(|label| label.starts_with("return")).map(|label| values(label)[0]);
                let has_leaked = text.cell(&state, "leaked") == 1;
                assert_eq!((returned, has_leaked), (result, !machine.leaked(&[]).is_empty()), "{trace:?} in {code}");
                *outcomes.entry("leaked".into()).or_default() += usize::from(has_leaked);
            }
        }
        subject.limits.calls = Some(1);
        let [csp, cspm] = [Target::Csp, Target::Cspm].map(|target| Reading::of(&subject, target));
        assert_eq!(csp.differences(&cspm), [""; 0], "{code}");
    }
    assert!(
        ["RUN_GOING", "RUN_MEMORY", "RUN_UNINITIALIZED", "leaked"].iter().all(|it| outcomes.get(*it) > Some(&0)),
        "{outcomes:?}"
    );
    assert!(outcomes.get("out of range").is_none_or(|count| count * 10 < outcomes["RUN_GOING"]), "{outcomes:?}");
}
