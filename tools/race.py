#!/usr/bin/env python3
"""Times bimap beside SPIN, Rumur and CBMC on the twins in tools/models, and on a model of over 100 million states."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "tools/models"
LIMIT_SECONDS = 600
CBMC_SECONDS = 20
SCALING = ("handshakes.csp", [15, 17])


@dataclass(frozen=True)
class Run:
    output: str
    errors: str
    succeeded: bool
    cpu: float
    wall: float
    peak_bytes: int


def run(command: str, folder: Path, limit: float = LIMIT_SECONDS) -> Run:
    """Its processor time includes that of its children."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        child = subprocess.Popen(command.split(), cwd=folder, stdout=output, stderr=errors, start_new_session=True)
        timer = threading.Timer(limit, os.killpg, [child.pid, signal.SIGKILL])
        timer.start()
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - start
        timer.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        cpu = usage.ru_utime + usage.ru_stime
        return Run(output.read(), errors.read(), status == 0, cpu, wall, usage.ru_maxrss * 1024)


def passing(command: str, folder: Path) -> Run:
    done = run(command, folder)
    if not done.succeeded:
        raise SystemExit(f"`{command}` failed:\n{done.output}{done.errors}")
    return done


def bimap(arguments: str, folder: Path, repeats: int) -> tuple[Run, int]:
    """The quickest run, and its states. It must prove all that it is asked."""
    runs = [passing(f"./bimap {arguments} --require proved --format json", folder) for _ in range(repeats)]
    properties = json.loads(runs[0].output)["properties"]
    return min(runs, key=lambda it: it.wall), max(it.get("states", 0) for it in properties)


def peer(commands: list[str], success: str, folder: Path) -> tuple[float, float, int]:
    """Generates, compiles and searches. Gives the seconds of the search and of all three, and the states."""
    runs = [passing(command, folder) for command in commands]
    found = re.search(success, runs[-1].output, re.DOTALL)
    if not found or re.search("depth too small|not completed", runs[-1].output):
        raise SystemExit(f"`{commands[-1]}` did not finish a clean search:\n{runs[-1].output}")
    return runs[-1].cpu, sum(it.cpu for it in runs), int(found[1])


def spin(model: str, flags: str, states: int, folder: Path) -> tuple[float, float, int]:
    has_formula = "ltl" in (folder / model).read_text()
    commands = [
        f"spin -a {model}",
        f"gcc -O2 -w {flags} {'-DNOFAIR' if has_formula else '-DSAFETY'} -o pan pan.c",
        f"./pan -n {'-a' if has_formula else ''} -w{states.bit_length()} -m{min(3 * states, 10_000_000)}",
    ]
    return peer(commands, r"errors: 0\n.*?(\d+) states, stored", folder)


def rumur(model: str, states: int, folder: Path) -> tuple[float, float, int]:
    commands = [
        f"rumur --threads 1 --symmetry-reduction off --set-capacity {512 * states} --output verifier.c {model}",
        "gcc -std=c11 -O3 -march=native -w -o verifier verifier.c -lpthread -latomic",
        "./verifier",
    ]
    return peer(commands, r"No error found.*?(\d+) states, \d+ rules", folder)


def race_model(model: Path, folder: Path, repeats: int) -> None:
    one, states = bimap(f"check {model.name} --jobs 1", folder, repeats)
    two, _ = bimap(f"check {model.name} --jobs 2", folder, repeats)
    peers = [spin(f"{model.stem}.pml", "-DNOREDUCE", states, folder)]
    if model.with_suffix(".m").exists():
        peers.append(rumur(f"{model.stem}.m", states, folder))
    # The product with a formula depends on each tool's automaton.
    if "|=" not in model.read_text() and any(count != states for _, _, count in peers):
        raise SystemExit(f"{model.name} has {states} states, but its twins have {[it[2] for it in peers]}")
    searches = [f"{search:.2f}" for search, _, _ in peers] + [""]
    ratio = min(search for search, _, _ in peers) / one.cpu
    print(f"| {model.stem} | {states:,} | {searches[0]} | {searches[1]} | {one.cpu:.2f} | {ratio:.1f} "
          f"| {one.wall / two.wall:.2f} | {one.peak_bytes / states:.0f} |", flush=True)


def race_program(program: Path, folder: Path, repeats: int) -> None:
    ours, _ = bimap(f"verify {program.name} --engines builtin --jobs 1", folder, repeats)
    _, whole, states = spin(f"{program.stem}.pml", "", 8_000_000, folder)
    cbmc = run(f"cbmc {program.name} --unwind 16 --no-standard-checks", folder, CBMC_SECONDS)
    answer = f"{cbmc.cpu:.2f}" if cbmc.succeeded else f"no proof in {cbmc.wall:.0f}"
    print(f"| {program.stem} | {states:,} | {whole:.2f} | {answer} | {ours.cpu:.2f} | {whole / ours.cpu:.1f} |", flush=True)


def scale(folder: Path) -> None:
    name, sizes = SCALING
    for size in sizes:
        (folder / "large.csp").write_text(re.sub(r"#define N \d+", f"#define N {size}", (MODELS / name).read_text()))
        for jobs in (1, 2):
            done, states = bimap(f"check large.csp --jobs {jobs}", folder, 1)
            print(f"| {states:,} | {jobs} | {done.wall:.1f} | {states / done.wall / 1e6:.1f} "
                  f"| {done.peak_bytes / states:.0f} |", flush=True)


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|" + "--:|" * len(columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="models' names, or `scale`; the default is all")
    parser.add_argument("--bimap", type=Path, default=ROOT / "target/release/bimap")
    parser.add_argument("--repeats", type=int, default=3, help="of bimap's runs; the quickest counts")
    options = parser.parse_args()
    missing = [str(tool) for tool in (options.bimap, "spin", "rumur", "gcc", "cbmc") if not shutil.which(tool)]
    if missing:
        parser.error(f"not found: {', '.join(missing)}")

    def chosen(pattern: str) -> list[Path]:
        return [path for path in sorted(MODELS.glob(pattern)) if not options.only or path.stem in options.only]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(MODELS, name, dirs_exist_ok=True))
        (folder / "bimap").symlink_to(options.bimap.resolve())
        heading("model", "states", "SPIN", "Rumur", "bimap", "ratio", "gain of 2 jobs", "bytes a state")
        for model in chosen("*.csp"):
            race_model(model, folder, options.repeats)
        heading("program", "SPIN's states", "SPIN", "CBMC", "bimap", "ratio")
        for program in chosen("*.c"):
            race_program(program, folder, options.repeats)
        if not options.only or "scale" in options.only:
            heading("states", "jobs", "seconds", "million states a second", "bytes a state")
            scale(folder)


if __name__ == "__main__":
    main()
