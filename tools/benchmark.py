#!/usr/bin/env python3
"""Times each stage of `bimap verify` on crowdfund and on generated modules, a project of many, and a long document."""

import argparse
import json
import os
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


def least_time(options: argparse.Namespace, arguments: list[str], folder: Path) -> float:
    def once() -> float:
        start = time.monotonic()
        subprocess.run([options.bimap, *arguments], cwd=folder, capture_output=True, check=True)
        return time.monotonic() - start

    return min(once() for _ in range(options.repeats))


def time_projects(options: argparse.Namespace, folder: Path) -> None:
    """Each module has eight functions and eight requirements."""
    print("\n| modules | jobs | seconds | times one module, divided by the jobs |\n|--:|--:|--:|--:|")
    cores, times = len(os.sched_getaffinity(0)), []
    for count, jobs in [(1, 1), (options.modules, 1), (options.modules, cores)]:
        project = f"format = 1\n[defaults]\nengines = {json.dumps(options.engines.split(','))}\n"
        for name in (f"m{number}" for number in range(count)):
            (folder / name).mkdir(exist_ok=True)
            generate(folder / name, 8, shares_state=False)
            project += f'[modules.{name}]\nsources = ["{name}/api.c"]\ndocuments = ["{name}/req.md"]\n'
        (folder / "bimap.toml").write_text(project)
        times.append(least_time(options, ["verify", "--jobs", str(jobs)], folder))
        print(f"| {count} | {jobs} | {times[-1]:.2f} | {times[-1] / times[0] * jobs:.0f} |")


def time_document(options: argparse.Namespace, folder: Path) -> None:
    sentences = [
        "When `raised` is at least {n} and `state` is `OPEN`, `invest` shall not return {n}.",
        "If `value` is greater than {n}, `withdraw` shall leave `goal` unchanged.",
        "While `goal` is {n}, `state` shall be at most `FAILED`.",
        "Once `raised > {n}`, `goal` shall never change.",
    ]
    (folder / "long.md").write_text("".join(f"- R{n}: {sentences[n % 4].format(n=n)}\n" for n in range(1, 2001)))
    seconds = least_time(options, ["extract", str(ROOT / "examples/crowdfund/src/api.c"), "long.md"], folder)
    print(f"\n`bimap extract` with 2,000 requirements: {seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bimap", default=str(ROOT / "target/release/bimap"))
    parser.add_argument("--engines", default="builtin")
    parser.add_argument("--sizes", type=int, nargs="*", default=[50, 100, 200, 400], help="numbers of functions")
    parser.add_argument("--modules", type=int, default=100, help="in the project")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    options.bimap = os.path.abspath(options.bimap)

    with tempfile.TemporaryDirectory() as name:
        folder, example = Path(name), ROOT / "examples/crowdfund"
        times = measure(options, [str(example / "src/api.c"), str(example / "req.md")], folder / "out")
        print("| input |", " | ".join(times), "|\n|---|" + "--:|" * len(times))
        print("| crowdfund |", " | ".join(f"{seconds:.2f}" for seconds in times.values()), "|")
        for shares_state, kind in [(False, "separate state"), (True, "one shared state")]:
            for size in options.sizes:
                times = measure(options, generate(folder, size, shares_state), folder / "out")
                print(f"| {size} functions, {kind} |", " | ".join(f"{it:.2f}" for it in times.values()), "|")
        time_projects(options, folder)
        time_document(options, folder)


if __name__ == "__main__":
    main()
