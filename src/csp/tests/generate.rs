//! Small random models that use every operator.

use fastrand::Rng;
use itertools::Itertools;

const DECLARATIONS: &str = "var x; var a[2]; channel h 0; channel q 2; channel r[2] 0;
#define p (x == 1); #define g (a[0] == 1 || x == 2);";
const DEFINITIONS: usize = 3;

struct Writer(Rng);

/// Its first two assertions are of `System` and of `Other`.
pub fn model_text(seed: u64) -> String {
    let mut writer = Writer(Rng::with_seed(seed));
    let mut lines = vec![DECLARATIONS.to_string()];
    lines.extend((0..DEFINITIONS).map(|number| format!("P{number}(i) = {};", writer.process(3, true))));
    let system = writer.system();
    let other = match writer.0.u8(..4) {
        0 => writer.system(),
        1 => format!("({system}) <> P0(0)"),
        2 => format!("({system}) [*] (b -> Stop)"),
        _ => format!("tau -> ({system})"),
    };
    lines.push(format!("System = {system};\nOther = {other};"));
    let mut claims = ["System deadlockfree", "Other nonterminating", "System divergencefree", "System deterministic"]
        .map(String::from)
        .to_vec();
    claims
        .extend(["reaches g", "reaches g with max(x - a[1])", "|= [] (p -> g)"].map(|claim| format!("System {claim}")));
    claims.extend(
        ["", "<F>", "<FD>"]
            .iter()
            .flat_map(|it| [format!("System refines {it} Other"), format!("Other refines {it} System")]),
    );
    claims.extend((0..2).map(|_| format!("System |= {}", writer.formula(2))));
    claims.push(format!("System |= [] <> {}", writer.formula(0)));
    lines.extend(claims.iter().map(|claim| format!("#assert {claim};")));
    lines.join("\n")
}

impl Writer {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.0.usize(..choices.len())].into()
    }

    fn call(&mut self, arguments: &[&str]) -> String {
        format!("P{}({})", self.0.usize(..DEFINITIONS), self.pick(arguments))
    }

    fn system(&mut self) -> String {
        let [first, second, third] = [(); 3].map(|()| self.call(&["0", "1"]));
        let [outer, inner] = [(); 2].map(|()| self.pick(&["|||", "||"]));
        let network = match self.0.u8(..6) {
            0 => format!("{first} {outer} ({second} {inner} {third})"),
            1 => format!("{outer} k:{{0..1}} @ {}", self.call(&["k"])),
            2 => format!("(|||{{2}} @ {first}) {outer} {second}"),
            3 => first,
            _ => format!("{first} {outer} {second}"),
        };
        match self.0.u8(..8) {
            0 => format!("({network}) \\ {{b, e.0, h.1}}"),
            4 => format!("({network}) \\ {{b, c, e.0, e.1, f.0, f.1}}"),
            1 => format!("b -> ({network})"),
            2 => format!("({network}); {third}"),
            3 => format!("({network}) interrupt (tau -> c -> {third})"),
            _ => network,
        }
    }

    fn condition(&mut self) -> String {
        self.pick(&[
            "p",
            "!g",
            "x != i",
            "a[i] == 0",
            "a[x % 2] == 1",
            "call(cempty, q)",
            "x < 2 && a[1 - i] == 0",
            "|| j:{0..x % 2} @ a[j] + a[1] != x",
            "!(a[0] + x + a[1] == 2 xor p)",
        ])
    }

    fn prefix(&mut self) -> String {
        self.pick(&[
            "b",
            "c",
            "e.i",
            "e.(1 - i)",
            "b",
            "tau",
            "b{x = (x + 1) % 3}",
            "c{a[i] = 1 - a[i]}",
            "{x = i; a[x] = 0}",
            "d.x{if (p) {x = 0} else {a[1] = a[0]}}",
            "c{var j = 0; var most = 0; while (j < 2) {if (a[j] > most) {most = a[j]} j++} x = (most + x) % 3}",
            "h!i{a[0] = (a[1] + x) % 2}",
            "h!i",
            "h?v{x = v}",
            "h?1",
            "q!i",
            "q?[v != x]v",
            "r[i]!0",
            "r[x % 2]?v",
        ])
    }

    /// It recurses only where that leaves nothing behind.
    fn process(&mut self, depth: usize, is_last: bool) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            let end = if is_last && self.0.u8(..5) > 0 {
                self.call(&["i", "1 - i"])
            } else {
                self.pick(&["Skip", "Skip", "Skip", "Stop"])
            };
            return format!("{} -> {end}", self.prefix());
        };
        let (inner, last, shallow) =
            (self.process(depth / 2, false), self.process(depth, is_last), self.process(0, is_last));
        let text = match self.0.u8(..18) {
            0..=3 => format!("{} -> {last}", self.prefix()),
            4..=7 => format!("{last} {} {shallow}", self.pick(&["[]", "[]", "<>"])),
            8 => format!("{inner} [*] (c -> {last})"),
            9 => format!("[{}] {last} [] {shallow}", self.condition()),
            10 => format!("{} ({}) {{{last}}} else {{{shallow}}}", self.pick(&["if", "ifa"]), self.condition()),
            11 => format!("case {{{}: {last} default: {shallow}}}", self.condition()),
            12 => format!("{inner}; {last}"),
            13 => format!("atomic {{{} -> {inner}}}; {last}", self.prefix()),
            14 => format!("({inner} {} {}); {last}", self.pick(&["|||", "||", "interrupt"]), self.process(0, false)),
            15 => format!("({inner} \\ {{b}}); {last}"),
            16 => format!("{} j:{{0..1}} @ f.j -> {last}", self.pick(&["[]", "<>"])),
            _ => format!("ifb ({}) {{{last}}}", self.condition()),
        };
        format!("({text})")
    }

    fn formula(&mut self, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.pick(&["p", "g", "!p", "b", "c", "!b", "e.0", "\"q!0\""]);
        };
        let operands = [(); 2].map(|()| self.formula(depth));
        match self.0.bool() {
            true => format!("({} {})", self.pick(&["[]", "<>", "X", "!", "<> []"]), operands[0]),
            false => {
                format!("({})", operands.iter().join(&self.pick(&[" U ", " R ", " && ", " || ", " -> ", " <-> "])))
            }
        }
    }
}
