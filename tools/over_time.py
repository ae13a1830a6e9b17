#!/usr/bin/env python3
"""Times the example of each kind of rule over time, and what a run-time monitor adds to a call."""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ["turns", "bakery", "philosophers", "mailbox", "modem", "tank"]
CALLS = 20_000_000
CLIENT = f"""
int report(int);
int modem_on(void) {{ return 0; }}
int modem_send(int reading) {{ return reading & 1; }}
void modem_off(void) {{}}
int main(void) {{ for (int i = 0; i < {CALLS}; i++) report(i); }}
"""
# With `--engines native` nothing is proved, so the monitor checks every rule that is left in.
MONITORS = [("all proved", "prove", ""), ("the protocol and the count", "native", "R3"), ("the cost too", "native", "")]


def least_time(command: list[str], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def time_examples(bimap: str, folder: Path, repeats: int) -> None:
    print("| example | verdicts | seconds |\n|---|---|--:|")
    for name in EXAMPLES:
        source, document = ROOT / "examples" / name / "src/api.c", ROOT / "examples" / name / "req.md"
        ids = [line[2:].split(":")[0] for line in document.read_text().splitlines() if line.startswith("- R")]
        options = ["--engines", "builtin", "--only", ",".join(ids), "--out", str(folder / name)]
        seconds = least_time([bimap, "verify", str(source), str(document), *options], repeats)
        report = json.loads((folder / name / "report.json").read_text())
        verdicts = Counter(it["verdict"] for it in report["properties"])
        print(f"| {name} | {', '.join(f'{count} {it}' for it, count in verdicts.items())} | {seconds:.2f} |")


def time_monitors(bimap: str, folder: Path, repeats: int) -> None:
    source, client, program = ROOT / "examples/modem/src/api.c", folder / "client.c", str(folder / "program")
    client.write_text(CLIENT)

    def show(name: str, library: Path) -> None:
        subprocess.run(["cc", "-O2", "-pthread", str(library), str(client), "-o", program], check=True)
        print(f"| {name} | {least_time([program], repeats) / CALLS * 1e9:.1f} |")

    print("\n| monitor | ns for a call |\n|---|--:|")
    show("none", source)
    for number, (name, engine, left_out) in enumerate(MONITORS):
        document, out = folder / "req.md", folder / f"monitor{number}"
        lines = (ROOT / "examples/modem/req.md").read_text().splitlines(keepends=True)
        document.write_text("".join(it for it in lines if not it.startswith(f"- {left_out}:")))
        for words in [["extract", str(source), str(document)], ["down", str(out / "spec.yaml"), "--to", "monitor"]]:
            subprocess.run([bimap, *words, "--engines", engine, "--out", str(out)], check=True, capture_output=True)
        show(name, out / "monitor.c")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bimap", default=str(ROOT / "target/release/bimap"))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        time_examples(options.bimap, Path(name), options.repeats)
        time_monitors(options.bimap, Path(name), options.repeats)


if __name__ == "__main__":
    main()
