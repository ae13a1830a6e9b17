#!/usr/bin/env python3
"""Breaks bimap's own passes on purpose, one at a time, and fails unless the generated programs show each fault.

It builds a copy of the tree once, with every fault behind a switch.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS_AT_ONCE = 8
SWITCH = """
pub fn is_sabotaged(number: usize) -> bool {
    static ON: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| std::env::var("FAULT").unwrap().parse().unwrap());
    *ON == number
}
"""


class Fault(NamedTuple):
    name: str
    file: str
    right: str  # An expression that is in the file once.
    wrong: str
    programs: str


FAULTS = [
    Fault("the reader misses a bad shift", "c/lower/arithmetic.rs", "outside(&b, int.bits.into())", "Expr::bool(false)",
          "sequential"),
    Fault("the reader shifts nothing left", "c/lower/arithmetic.rs", "Ok(fold::binary(op, a, b))",
          "Ok(fold::binary(if op == BinaryOp::Shl { BinaryOp::Shr } else { op }, a, b))", "sequential"),
    Fault("a remainder is never negative", "spec/arithmetic.rs", "a.wrapping_rem(b)", "a.wrapping_rem_euclid(b)",
          "sequential"),
    Fault("a copy outlives what it copies", "extract/passes/propagate_values.rs",
          "value.reads().into_iter().any(|read| may_alias(read, stored))", "false", "sequential"),
    Fault("branches keep one's values", "extract/passes/propagate_values.rs", "Some(other) == value.as_ref()", "true",
          "sequential"),
    Fault("a contested access moves", "extract/passes/movers.rs", "self.pinned.contains(&site)", "false", "concurrent"),
    Fault("a stretch blocks part-way", "extract/passes/mark_atomic.rs", "operation.is_some_and(Operation::may_block)",
          "operation.is_some_and(Operation::may_block) && flow.predecessors[site.1].contains(&StepId::ENTRY)",
          "concurrent"),
    Fault("a stretch commits twice", "extract/passes/mark_atomic.rs",
          "arrives_committed && conduct[step].must_precede_commit", "false", "concurrent"),
    Fault("the prover forgets other threads", "engine/prove/cuts.rs",
          "self.strategy.interference.stays_set(&self.memory, &path.state, key)", "rest.is_some()", "concurrent"),
    Fault("a read and a write do not race", "engine/explore/races.rs", "self.writes || other.writes",
          "self.writes && other.writes", "concurrent"),
]  # fmt: skip


def build(copy: Path) -> str:
    """Gives the path of the tests' program."""
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    for name in filter(None, listed.split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    for number, fault in enumerate(FAULTS):
        path = copy / "src" / fault.file
        before, *after = path.read_text().split(fault.right)
        if len(after) != 1:
            sys.exit(f"{fault.file} must have `{fault.right}` once; bring this script up to date")
        switched = f"(if crate::is_sabotaged({number}) {{ {fault.wrong} }} else {{ {fault.right} }})"
        path.write_text(before + switched + after[0])
    with (copy / "src/lib.rs").open("a") as library:
        library.write(SWITCH)
    command = ["cargo", "test", "--locked", "--test", "suite", "--no-run", "--message-format=json"]
    printed = subprocess.run(command, cwd=copy, stdout=subprocess.PIPE, text=True, check=True).stdout
    messages = map(json.loads, printed.splitlines())
    return next(str(it["executable"]) for it in messages if it.get("executable") and it["target"]["name"] == "suite")


def first_disagreement(tests: str, copy: Path, number: int, seeds: range) -> str | None:
    for start in seeds[::PROGRAMS_AT_ONCE]:
        settings = {"FAULT": str(number), "BIMAP_SEEDS": f"{start}..{start + PROGRAMS_AT_ONCE}", "BIMAP_UNSHRUNK": "1"}
        command = [tests, "--nocapture", f"differential::{FAULTS[number].programs}"]
        ran = subprocess.run(command, cwd=copy, env=os.environ | settings, capture_output=True, text=True, check=False)
        if found := re.search(r"^seed \d+: [^:\n]*", ran.stderr, re.MULTILINE):
            return found[0]
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--programs", type=int, default=400, help="the most that are tried on one fault")
    options = parser.parse_args()
    copy, missed = ROOT / "target/sabotage", 0
    tests = build(copy)
    for number, fault in enumerate(FAULTS):
        found = first_disagreement(tests, copy, number, range(options.seed, options.seed + options.programs))
        print(f"{fault.name}: {found or 'NOT NOTICED'}", flush=True)
        missed += found is None
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
