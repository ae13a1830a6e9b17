//! A run with leaps ends in the same state as one that is played step by step.

use bimap::spec::{
    Actor, Call, Move, Repeat, Spec,
    interpret::{Leap, Machine, Observer},
};
use fastrand::Rng;

use super::{extracted, pick, seeds};

const ROUNDS: u64 = 20_000;

struct Watch {
    may_leap: bool,
    leaps: usize,
}

impl Observer<'_> for Watch {
    fn looks_back(&self) -> bool {
        false
    }

    fn leaps(&mut self, _: &Leap) -> bool {
        self.leaps += usize::from(self.may_leap);
        self.may_leap
    }
}

/// Its counters meet limits, wrap and overflow within the rounds that are played.
fn program(random: &mut Rng) -> String {
    let mut statement = || {
        let [x, y] = [(); 2].map(|()| pick(random, &["u", "s", "narrow", "wide", "cell[1]"]));
        let step = pick(random, &["1", "2", "-3", "4", "8"]);
        let limit = pick(random, &["0", "9001", "17000", "-12000", "4294967290u", "wide", "u"]);
        let test = match random.u8(..7) {
            0 => format!("{y} % {} == 1", pick(random, &["2", "4", "15000"])),
            1 => format!("({y} & 3) != 2"),
            2 => format!("{y} {} 1", pick(random, &["/ 9000 >", ">> 13 =="])),
            3 => format!("(short)({y} * 3) < 5"),
            _ => format!("{y} {} {limit}", pick(random, &["<", "<=", "==", "!=", ">", ">="])),
        };
        match random.u8(..7) {
            0 => format!("{x} = {y} {};", pick(random, &["* 2", "<< 1", "/ 2", "- 7"])),
            1 => format!("{x} = moved({x}, 1);"),
            2 => format!("*(unsigned *)&s += {test};"),
            3 | 4 => format!("{x} += {step};"),
            _ => format!("if ({test}) {x} += {step}; else {y}--;"),
        }
    };
    let body = [(); 2].map(|()| statement()).join("\n");
    format!(
        "static unsigned u = -15000, cell[2]; static int s = 2147450000; static unsigned short narrow = 50000;\n\
        static long wide;\nstatic long moved(long x, int by) {{ return by ? moved(x, by - 1) + 1 : x; }}\n\
        void once(void) {{ u++; {body} }}\nvoid often(void) {{ for (int i = 0; i < {ROUNDS}; i++) once(); }}\n"
    )
}

fn calling(spec: &Spec, name: &str) -> Move {
    let call = Call { function: spec.function_named(name).unwrap(), arguments: Vec::new() };
    Move::new(Actor::Client(0), Some(call), Vec::new())
}

#[test]
fn leaps_change_no_run() {
    let mut leaps = [0; 2];
    for seed in seeds(0..10) {
        let code = program(&mut Rng::with_seed(seed));
        let spec = extracted(&code, "# Assumptions\n\n- Calls are never concurrent.\n", true).spec;
        let repeat = Repeat { moves: vec![calling(&spec, "once"); 1 << (seed % 3)], times: ROUNDS >> (seed % 3) };
        let turns = [calling(&spec, "often"), Move { after: Some(repeat.into()), ..calling(&spec, "once") }];
        for (turn, leaps) in turns.iter().zip(&mut leaps) {
            let [fast, slow] = [true, false].map(|may_leap| {
                let (mut machine, mut watch) = (Machine::new(&spec), Watch { may_leap, leaps: 0 });
                machine.play(turn, &mut watch).unwrap();
                *leaps += watch.leaps;
                (machine.objects, machine.threads, machine.halt)
            });
            assert_eq!(fast, slow, "seed {seed}\n{code}");
        }
    }
    assert!(leaps.iter().all(|&count| count > 0), "{leaps:?}");
}
