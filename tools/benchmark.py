#!/usr/bin/env python3
"""Times each stage of `bimap verify` on crowdfund and on generated modules of growing size."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# One group of four functions. `{n}` is the group's number, and `{s}` that of the state it works on.
STATE = """
static pthread_mutex_t lock{s} = PTHREAD_MUTEX_INITIALIZER;
static uint32_t level{s}, peak{s};
static bool frozen{s};
"""
FUNCTIONS = """
int fill{n}(uint32_t amount) {{
    int rc = -1;
    pthread_mutex_lock(&lock{s});
    if (!frozen{s} && amount > {n} && amount <= capacity - level{s}) {{
        level{s} += amount;
        if (level{s} > peak{s})
            peak{s} = level{s};
        rc = 0;
    }}
    pthread_mutex_unlock(&lock{s});
    return rc;
}}
int drain{n}(uint32_t amount) {{
    pthread_mutex_lock(&lock{s});
    bool enough = !frozen{s} && amount <= level{s};
    if (enough)
        level{s} -= amount;
    pthread_mutex_unlock(&lock{s});
    return enough ? 0 : -1;
}}
void freeze{n}(void) {{
    pthread_mutex_lock(&lock{s});
    frozen{s} = true;
    pthread_mutex_unlock(&lock{s});
}}
uint32_t gauge{n}(void) {{
    pthread_mutex_lock(&lock{s});
    uint32_t seen = level{s};
    pthread_mutex_unlock(&lock{s});
    return seen;
}}
"""
RULES = """
- A{n}: `level{s}` shall never exceed `capacity`.
- B{n}: If `fill{n}` returns 0, it shall increase `level{s}` by `amount`.
- C{n}: Once `frozen{s}`, `level{s}` shall never change.
- D{n}: `gauge{n}` shall return `level{s}`.
"""
HEADER = """#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
static uint32_t capacity;
void tanks_init(uint32_t size) { capacity = size; }
"""


def generate(folder: Path, functions: int, shares_state: bool) -> list[str]:
    groups = [{"n": n, "s": 0 if shares_state else n} for n in range(functions // 4)]
    states = groups[:1] if shares_state else groups
    code = "".join(STATE.format(**it) for it in states) + "".join(FUNCTIONS.format(**it) for it in groups)
    (folder / "api.c").write_text(HEADER + code)
    (folder / "req.md").write_text("".join(RULES.format(**it) for it in groups))
    return [str(folder / "api.c"), str(folder / "req.md")]


def measure(options: argparse.Namespace, files: list[str], out: Path) -> dict[str, float]:
    """The least time of each stage over the repeats."""
    command = [options.bimap, "verify", *files, "--engines", options.engines, "--out", str(out)]
    best: dict[str, float] = {}
    for _ in range(options.repeats):
        start = time.monotonic()
        done = subprocess.run([*command, "--timings", "--format", "json"], capture_output=True, text=True, check=True)
        lines = re.findall(r"^time: (\S+) (\S+) s$", done.stderr, re.MULTILINE)
        times = {stage: float(seconds) for stage, seconds in lines}
        for stage, seconds in {**times, "whole": time.monotonic() - start}.items():
            best[stage] = min(seconds, best.get(stage, seconds))
        unproved = [it["id"] for it in json.loads(done.stdout)["properties"] if it["verdict"] != "proved"]
        if set(unproved) - {"conformance"}:
            raise SystemExit(f"{files[0]}: not proved: {', '.join(unproved)}")
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bimap", default=str(ROOT / "target/release/bimap"))
    parser.add_argument("--engines", default="builtin")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 100, 200, 400], help="numbers of functions")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder, example = Path(name), ROOT / "examples/crowdfund"
        times = measure(options, [str(example / "src/api.c"), str(example / "req.md")], folder / "out")
        print("| input |", " | ".join(times), "|\n|---|" + "--:|" * len(times))
        print("| crowdfund |", " | ".join(f"{seconds:.2f}" for seconds in times.values()), "|")
        for shares_state, kind in [(False, "separate state"), (True, "one shared state")]:
            for size in options.sizes:
                times = measure(options, generate(folder, size, shares_state), folder / "out")
                print(f"| {size} functions, {kind} |", " | ".join(f"{it:.2f}" for it in times.values()), "|")


if __name__ == "__main__":
    main()
