#!/usr/bin/env python3
"""Times the examples of shape analysis and of a hint, and a proof from scratch beside one from stored theorems."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def seconds_to_prove(bimap: str, example: str, arguments: list[str], out: Path, repeats: int) -> float:
    """The least of several runs, each of which must prove every requirement."""
    command = [bimap, "verify", *arguments, "--engines", "builtin", "--format", "json", "--out", str(out)]
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        ran = subprocess.run(command, cwd=ROOT / "examples" / example, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
        unproved = [it["id"] for it in json.loads(ran.stdout)["properties"] if "source" in it and it["verdict"] != "proved"]
        if unproved:
            raise SystemExit(f"{example}: {', '.join(unproved)} not proved")
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bimap", type=Path, default=ROOT / "target/release/bimap")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        layers = ["src/filter.c", "req.md"]
        runs = [
            ("spooler", "a doubly linked list under a mutex", ["src/api.c", "req.md"]),
            ("bitmap", "with its hint", ["src/api.c", "req.md", "hints.md"]),
            ("layers", "from scratch", layers),
            ("layers", "from theorems", [*layers, "--theorems", f"{name}/2/theorems"]),
        ]
        print("| example | proof | seconds |\n|---|---|--:|")
        for number, (example, how, arguments) in enumerate(runs):
            out = Path(name) / str(number)
            seconds = seconds_to_prove(str(options.bimap.resolve()), example, arguments, out, options.repeats)
            print(f"| {example} | {how} | {seconds:.2f} |")


if __name__ == "__main__":
    main()
