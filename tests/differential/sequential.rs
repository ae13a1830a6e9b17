//! Sequential C over all integer types, pointers and control flow. Each program is one function, `run`, that starts
//! from the same state at each call, always ends, and reads nothing unset. A judge may define `note` to see what
//! is stored, and `show` to see more values, which cannot fail.

use fastrand::Rng;
use itertools::Itertools;

use crate::common::pick;

const TYPES: [&str; 13] = [
    "_Bool",
    "char",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "long long",
    "enum mode",
];
const CONSTANTS: [&str; 18] = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "(-1)",
    "(-3)",
    "100",
    "127",
    "255",
    "'a'",
    "32767",
    "65535u",
    "2147483647",
    "4000000000u",
    "5000000000",
    "HIGH",
    "sizeof(struct pair)",
];
const PLACES: [&str; 20] = [
    "a", "b", "c", "a", "b", "g", "h", "*p", "s.x", "s.y", "q->x", "q->y", "t.pair.y", "t.low", "t.high", "u.whole",
    "u.part", "*cursor", "wide", "k",
];

const SHOWN: usize = 12;

/// Every other program has a parameter that is too wide to try each value of.
pub fn is_wide(seed: u64) -> bool {
    seed % 2 == 1
}

pub fn program(seed: u64) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), text: String::new(), labels: 0, daring: 0 };
    let [a, c, h, x, element, whole, parameter, result, wide] = [(); 9].map(|()| pick(&mut writer.random, &TYPES));
    let (wide, unless_passed) =
        if is_wide(seed) { (format!("{wide} wide"), "") } else { ("_Bool unused".into(), "int wide = k;") };
    let (low, high) = (writer.random.u8(1..9), writer.random.u8(2..20));
    let whole = if whole == "_Bool" { "long" } else { whole };
    writer.text = format!(
        "void __assert_fail(const char *, const char *, unsigned, const char *) __attribute__((noreturn));
#define assert(it) ((it) ? (void)0 : __assert_fail(#it, \"\", 0, \"\"))
#ifndef note
#define note(it) (it)
#define show(it)
#endif
void *memset(void *, int, unsigned long), *memcpy(void *, const void *, unsigned long);
enum mode {{ LOW, MIDDLE, HIGH = 9 }};
struct pair {{ {x} x; {a} y; }};
struct outer {{ unsigned low : {low}; int high : {high}; struct pair pair; short row[3]; }};
union both {{ {whole} whole; unsigned char part; }};
static {a} g; static {h} h; static {element} cells[4]; static int grid[2][3];
static const short table[4] = {{7, -2, 300}};
static {result} mix({parameter} m, {a} *n) {{ if (m > *n) return m ^ *n; *n = (unsigned)m + 1; return m; }}
static {result} pass({parameter} m, {a} *n) {{ return m ? *n : m; }}
static struct pair swapped(struct pair it) {{ return (struct pair){{.y = it.x, .x = it.y}}; }}
static unsigned depth(unsigned n) {{ return n ? 1 + depth(n - 1) : 0; }}
long run(unsigned char k, {wide}) {{
{a} a = k, b = 100 - k, *p = &g; {c} c = k >> 4; {element} *cursor = cells; {unless_passed}
struct pair s = {{1, k}}, *q = &s; struct outer t = {{0}}; union both u = {{0}};
{result} (*either)({parameter}, {a} *) = k & 8 ? mix : pass;
g = 5; h = k & 3; memset(cells, 0, sizeof cells); memset(grid, 0, sizeof grid);
"
    );
    for _ in 0..SHOWN {
        let value = writer.value(2);
        writer.line(1, &format!("show({value});"));
    }
    writer.daring = (seed / 2 % 4) as u8;
    let count = writer.random.usize(2..7);
    (0..count).for_each(|_| writer.statement(1, false));
    let seen = (0..3).map(|_| format!("(unsigned long){}", writer.place(0))).join(" * 31 + ");
    format!("{}return {seen};\n}}\n", writer.text)
}

struct Writer {
    random: Rng,
    text: String,
    labels: usize,
    /// From 0, where nothing can go wrong by design, to 3.
    daring: u8,
}

impl Writer {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        pick(&mut self.random, options)
    }

    fn dares(&mut self) -> bool {
        self.random.u8(..8) < self.daring
    }

    fn index(&mut self, length: u8, depth: u32) -> String {
        let limit = length + u8::from(self.dares() && self.dares());
        format!("(unsigned){} % {limit}", self.value(depth.saturating_sub(1).min(1)))
    }

    fn place(&mut self, depth: u32) -> String {
        match self.random.u8(..if depth == 0 { 8 } else { 12 }) {
            0 => self.pick(&["cells[1]", "grid[1][2]", "t.row[0]", "cells[3]"]).into(),
            8 | 9 => format!("cells[{}]", self.index(4, depth)),
            10 => format!("grid[{}][{}]", self.index(2, 0), self.index(3, depth)),
            11 => format!("t.row[{}]", self.index(3, depth)),
            _ => format!("({})", self.pick(&PLACES)),
        }
    }

    /// It has no side effect, and no operator in it has only constants, which clang would fold unchecked.
    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.place(0);
        }
        let left = self.value(depth - 1);
        let right = if self.random.bool() { self.pick(&CONSTANTS).into() } else { self.value(depth - 1) };
        match self.random.u8(..16) {
            0 | 1 => self.place(depth),
            2 | 3 => format!("({})({left})", self.pick(&TYPES)),
            4 if self.dares() => format!("(-{left})"),
            4 => format!("({}{left})", self.pick(&["~", "!", "+"])),
            5 => format!("({left} ? {right} : {})", self.value(depth - 1)),
            6 => format!("table[{}]", self.index(4, depth)),
            // Clang's check of a shift cuts the count to the width of what is shifted, and so misses a wider one.
            7 | 12 if self.dares() => format!("({left} {} {right})", self.pick(&["/", "%", "<< (int)", ">> (int)"])),
            12 => format!("(({}){left} << ({right} & 15))", self.pick(&["unsigned char", "unsigned", "unsigned long"])),
            7 => format!("({left} {} (({right} & 7) + 1))", self.pick(&["/", "%", ">>"])),
            8..=10 if self.dares() => format!("({left} {} {right})", self.pick(&["+", "-", "*"])),
            8..=10 => {
                let (cast, operator) =
                    (self.pick(&["unsigned", "unsigned long", "signed char"]), self.pick(&["+", "-", "*"]));
                format!("(({cast}){left} {operator} ({cast}){right})")
            }
            11 => self.pick(&["(p == &a)", "(cursor - cells)", "(cursor < cells + 2)", "(q != &s)"]).into(),
            _ => format!("({left} {} {right})", self.pick(&["&", "|", "^", "<", "<=", ">", "==", "!=", "&&", "||"])),
        }
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{}{text}\n", "    ".repeat(depth));
    }

    fn block(&mut self, depth: usize, (start, end): (&str, &str), is_in_loop: bool) {
        self.line(depth, start);
        (0..self.random.usize(1..3)).for_each(|_| self.statement(depth + 1, is_in_loop));
        self.line(depth, end);
    }

    fn statement(&mut self, depth: usize, is_in_loop: bool) {
        let (place, value, test) = (self.place(1), self.value(2), self.value(1));
        let (counter, rounds) = (format!("i{depth}"), self.pick(&["3", "4", "(k & 3)", "(k >> 5)"]));
        let text = match self.random.u8(..if depth < 3 { 26 } else { 19 }) {
            0..=4 => format!("note({place} = {value});"),
            5 if self.dares() => {
                format!(
                    "note({place} {} {value});",
                    self.pick(&["+=", "-=", "*=", "/=", "%=", "<<= (int)", ">>= (int)"])
                )
            }
            5 | 6 => {
                format!("note({place} {} (unsigned long){value});", self.pick(&["+=", "-=", "*=", "&=", "|=", "^="]))
            }
            7 if self.dares() => {
                format!("note(c = {});", self.pick(&["a++", "--h", "++*p", "t.low--", "t.high++", "q->x--"]))
            }
            7 => format!("note(a = ({test}, b = {value}));"),
            8 if self.dares() => format!("p = {test} ? 0 : &a;"),
            8 | 9 => format!("p = {};", self.pick(&["&a", "&b", "&g", "&s.y", "&q->y", "&t.pair.y"])),
            10 => format!("cursor = cells + (unsigned){test} % 4;"),
            11 => self
                .pick(&[
                    "q = &t.pair;",
                    "t.pair = s;",
                    "s = swapped(*q);",
                    "memcpy(cells, cells + 2, 2 * sizeof *cells);",
                ])
                .into(),
            12 => format!("note(c = {}({value}, p));", self.pick(&["mix", "either", "(*either)"])),
            13 => format!("note(c = depth({test} & 3));"),
            14 if self.daring > 0 => format!("assert({value} || {test});"),
            15 if is_in_loop => format!("if ({test}) {};", self.pick(&["break", "continue"])),
            15 | 16 if is_in_loop => format!("{place} ^= i{};", depth - 1),
            14..=17 => format!("if ({test} && {}) return {value};", self.value(1)),
            18 => {
                format!(
                    "note(c = __builtin_{}_overflow({test}, {value}, &grid[0][1]));",
                    self.pick(&["add", "sub", "mul"])
                )
            }
            19 | 20 => {
                return self.block(
                    depth,
                    (&format!("for (int {counter} = 0; {counter} < {rounds} && {counter} < 5; {counter}++) {{"), "}"),
                    true,
                );
            }
            21 => {
                return self.block(
                    depth,
                    (&format!("{{ int {counter} = 0; do {{"), &format!("}} while (++{counter} < 3 && {test}); }}")),
                    true,
                );
            }
            22 => {
                self.labels += 1;
                let label = self.labels;
                return self.block(
                    depth,
                    (&format!("if ({test}) goto l{label}; {{"), &format!("}} l{label}:;")),
                    false,
                );
            }
            23 => {
                self.line(depth, &format!("switch ({test} & 3) {{"));
                for start in ["case 1: {", "default: {", "case 2 ... 3: {"] {
                    let end = self.pick(&["} break;", "}"]);
                    self.block(depth + 1, (start, end), false);
                }
                "}".into()
            }
            _ => {
                let end = format!("}} else note({place} = {test});");
                return self.block(depth, (&format!("if ({value}) {{"), &end), false);
            }
        };
        self.line(depth, &text);
    }
}
