//! The abstract interpreter: what it says of the files in `tests/numeric`, and that generated programs never belie it.

use std::{collections::HashMap, fs};

use bimap::{
    analysis::{
        numeric::{self, Guesses, Range},
        sharing::Sharing,
    },
    spec::{
        Actor, Call, Expr, FunctionId, Move, Place, Role, Spec, StepId,
        interpret::{Event, Location, Machine, Observer, Record, View},
        text::Printer,
    },
};
use fastrand::Rng;
use itertools::Itertools;

use super::{extracted, pick, seeds};

fn as_written(_: FunctionId, place: &Place) -> Place {
    place.clone()
}

#[test]
fn the_facts_are_few_and_readable() {
    for name in ["loops", "shared"] {
        let spec = extracted(&fs::read_to_string(format!("tests/numeric/{name}.c")).unwrap(), "", true).spec;
        let sharing = Sharing::new(&spec);
        let guesses = Guesses::new(&spec, &sharing);
        let mut lines =
            guesses.shared(|_, it| Some(it.clone())).iter().map(|it| Printer::new(&spec, None).expr(it)).collect_vec();
        for (id, function) in &spec.functions {
            for head in sharing.flows[id].loop_heads.iter() {
                lines.push(format!("{}, line {}:", function.name, function.steps[head].source.line));
                let printer = Printer::new(&spec, Some(function));
                lines.extend(guesses.at_loop(id, head, as_written).iter().map(|it| format!("  {}", printer.expr(it))));
            }
        }
        insta::assert_snapshot!(name, lines.join("\n"));
    }
}

/// Small types, so that wrapping is common. `n` is an argument, and `p` points to `x` or to `y`.
fn statements(random: &mut Rng, depth: u32, is_locked: bool) -> String {
    let statement = |random: &mut Rng| {
        let [a, b, c] = [(); 3].map(|()| pick(random, &["i", "j", "k", "i", "j", "x", "y", "s.u", "s.v", "x"]));
        let number = pick(random, &["1", "1", "2", "3", "7", "100", "255", "n", "n"]);
        let test = format!("{b} {} {}", pick(random, &["<", "<", "<=", "!=", "==", ">"]), pick(random, &[c, number]));
        let inner = |random: &mut Rng| statements(random, depth + 1, is_locked);
        match random.u8(..if depth < 2 { 22 } else { 11 }) {
            0 => format!("{a} += {number};"),
            1 => format!("{a} -= {number}; {c}++;"),
            2 => format!("{a} = {};", pick(random, &[b, number, "0"])),
            3 => format!("{a} = {b} {} {c};", pick(random, &["+", "-", "*", "&", "|", "^"])),
            4 => format!("{a} = ({b} + 1) {} {number};", pick(random, &["%", "/", "&", "*"])),
            5 => format!("{a} = {test} ? {b} : {c} - 1;"),
            6 => format!("{a} = (unsigned){b} {} 2;", pick(random, &[">>", "<<", "-"])),
            7 => pick(random, &["*p = i;", "j = *p;", "deeper(1);", "if (k > 7) return;"]).into(),
            8 => format!("if ({c} <= {b} - {a}) {a} += {c};"),
            9..11 => format!("if ({a} < {number}) {{ {a}++; {c}{}; }}", pick(random, &["++", "--", " += 2"])),
            11..14 => format!("if ({test}) {{ {} }} else {{ {} }}", inner(random), inner(random)),
            14..18 => format!("for (int r = 0; r < n && {test}; r++) {{ {} }}", inner(random)),
            18 => {
                format!("if ({test}) goto in{0}; for (; t < 4; t++) {{ {1} in{0}:; }}", random.u32(..), inner(random))
            }
            _ if is_locked => inner(random),
            _ => format!("pthread_mutex_lock(&m); {} pthread_mutex_unlock(&m);", statements(random, depth + 1, true)),
        }
    };
    (0..random.usize(1..=3)).map(|_| statement(random) + "\n").collect()
}

fn program(random: &mut Rng) -> String {
    let declared = |random: &mut Rng, name| {
        format!(
            "{} {name}",
            pick(random, &["int", "unsigned", "unsigned char", "signed char", "long", "unsigned long"])
        )
    };
    let mut code = format!(
        "#include <pthread.h>\nstatic pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;\n\
        static unsigned char x = 1, y; static struct {{ {}; {}; }} s;\n\
        static void deeper(int d) {{ if (d) {{ deeper(d - 1); y = d + 40; }} }}\n",
        declared(random, "u"),
        declared(random, "v")
    );
    let is_locked = random.bool();
    for name in ["f", "g"] {
        let [i, j, k] = ["i = 0", "j = n", "k = 2"].map(|it| declared(random, it));
        code += &format!(
            "static void {name}_(int n) {{ {i}; {j}; {k}; int t = 0; unsigned char *p = n ? &x : &y;\n{}}}\n",
            statements(random, 0, is_locked)
        );
        let [lock, unlock] =
            ["lock", "unlock"].map(|it| if is_locked { format!("pthread_mutex_{it}(&m);") } else { "".into() });
        code += &format!("void {name}(int n) {{ {lock} {name}_(n); {unlock} }}\n");
    }
    if random.u8(..3) == 0 {
        code += "static void *one(void *p) { f(3); g(1); return p; }\n\
            int main(void) { pthread_t a, b; g(2); pthread_create(&a, 0, one, 0); f(5); pthread_join(a, 0);\n\
            x = 77; pthread_create(&b, 0, one, 0); g(4); pthread_join(b, 0); f(1); }\n";
    }
    code
}

/// The steps of each, and the guesses about it.
type Loops = HashMap<(FunctionId, StepId), (Vec<StepId>, Vec<Expr>)>;

/// Checks each store against its range, and each arrival at a loop's head against the guesses about that.
struct Judge<'a> {
    ranges: &'a [(FunctionId, Place, Range)],
    loops: &'a Loops,
    entries: HashMap<(Actor, StepId), Machine<'a>>,
    context: &'a str,
    checks: &'a mut [usize; 3],
}

impl<'a> Observer<'a> for Judge<'a> {
    fn stepped(&mut self, _: &Machine<'a>, record: &Record, after: &Machine<'a>) {
        let (spec, function) = (after.spec, record.function);
        let Some(case) = record.case.map(|it| spec.case(it)).filter(|it| !it.exit.stops_run()) else { return };
        for (event, source) in &record.events {
            let &Event::Wrote { location, new: Some(value), .. } = event else { continue };
            let (whole, cell) = match location {
                Location::Local { local, cell } => (spec.functions[function].local_place(local), cell),
                Location::Shared { cell, .. } => (spec.global_place(after.global_of(location).unwrap()), cell),
            };
            if let Some(place) =
                whole.scalars(&spec.layout).get(cell).filter(|_| case.next().is_some() || whole.is_shared())
                && let Some(&(.., range)) =
                    self.ranges.iter().find(|it| it.1 == *place && (place.is_shared() || it.0 == function))
            {
                assert!(range.contains(value), "{source}: {value} is not in {range:?}: {}", self.context);
                self.checks[0] += usize::from(range != Range::of(place.ty().representation()));
            }
        }
        let Some((head, (body, guesses))) = case.next().and_then(|it| Some((it, self.loops.get(&(function, it))?)))
        else {
            return;
        };
        if !body.contains(&record.step) {
            self.entries.insert((record.actor, head), after.clone());
        }
        let old = self.entries[&(record.actor, head)].view(record.actor);
        // Another thread may be part-way through changing what this one does not hold the mutex of.
        for guess in
            guesses.iter().filter(|it| after.busy().count() == 1 || !it.reads().iter().any(|it| it.is_shared()))
        {
            let text = || Printer::new(spec, Some(&spec.functions[function])).expr(guess);
            assert!(View { old: Some(&old), ..after.view(record.actor) }.holds(guess), "{}: {}", text(), self.context);
            self.checks[1] += 1;
        }
    }
}

fn any_move(spec: &Spec, machine: &Machine, actor: Actor, random: &mut Rng) -> Move {
    let function = random.choice(spec.with_role(Role::Api).chain(spec.main()).collect_vec()).unwrap();
    let arguments = spec.functions[function].parameters().map(|_| random.i128(-1..9)).collect();
    Move::new(actor, machine.top(actor).is_none().then_some(Call { function, arguments }), Vec::new())
}

#[test]
fn no_run_leaves_a_range_or_belies_a_guess() {
    let mut checks = [0; 3];
    for seed in seeds(0..8) {
        let mut random = Rng::with_seed(seed);
        let code = program(&mut random);
        let (spec, context) = (extracted(&code, "", seed % 4 > 0).spec, &format!("seed {seed}\n{code}"));
        let sharing = Sharing::new(&spec);
        let (ranges, guesses) = (&numeric::ranges(&spec, &sharing), Guesses::new(&spec, &sharing));
        let heads = sharing.flows.iter().flat_map(|(id, flow)| flow.loop_heads.iter().map(move |head| (id, head)));
        let known = |(id, head)| {
            Some(((id, head), (sharing.flows[id].loop_body(head)?, guesses.at_loop(id, head, as_written))))
        };
        let (loops, shared) = (&heads.filter_map(known).collect(), guesses.shared(|_, it| Some(it.clone())));
        for _ in 0..6 {
            let (mut machine, mut actor) = (Machine::new(&spec), Actor::Client(0));
            let mut judge = Judge { ranges, loops, entries: HashMap::new(), context, checks: &mut checks };
            for _ in 0..300 {
                if random.u8(..5) == 0 {
                    actor = random
                        .choice([Actor::Client(0), Actor::Client(1), Actor::Thread(1), Actor::Thread(2)])
                        .unwrap();
                }
                _ = machine.play(&any_move(&spec, &machine, actor, &mut random), &mut judge);
                for guess in shared
                    .iter()
                    .filter(|_| machine.halt.is_none() && machine.busy().count() == 0 && spec.main().is_none())
                {
                    assert!(machine.view(actor).holds(guess), "{}: {context}", Printer::new(&spec, None).expr(guess));
                    judge.checks[2] += 1;
                }
            }
        }
    }
    assert!(checks.iter().all(|&count| count > 100), "{checks:?}");
}
