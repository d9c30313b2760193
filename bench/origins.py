#!/usr/bin/env python3
"""Measures what origins cost and cover, and how soon `--top --kill` ends. Prints a Markdown table.

It needs a GPU to itself. The exit status is 1 if a target is missed. See docs/origins.md.
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from survey import Row, run

MOST_ADDED_US = 5
MOST_STEP_PCT = 5
LEAST_COVERED_PCT = 95
MOST_TOP_S = 10
LAUNCH_US = r"launch_us (\S+)"
STEP_MS = r"(\S+) ms"


def median_of(pattern: str, output: str) -> float:
    return statistics.median(float(text) for text in re.findall(pattern, output))


def surveyed(build: Path, program: list[str], *options: str) -> tuple[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [str(build / "bin/kanalyze"), "survey", "-q", "-o", str(report), *options]
        return run(command + program).output, json.loads(report.read_text())["survey"]


def coverage(name: str, survey: dict[str, Any]) -> Row:
    """For a backward kernel, the operator is enough."""

    def share_pct(counts) -> float:
        groups = survey["groups"]
        covered = sum(g["total_ns"] for g in groups if g["origin"] and counts(g["origin"]))
        return 100 * covered / sum(g["total_ns"] for g in groups)

    placed = share_pct(lambda origin: origin["line"])
    covered = share_pct(lambda o: o["line"] or (o["backward"] and o["operator"]))
    measured = f"{covered:.1f} % ({placed:.1f} % with a line)"
    return Row(f"Kernel time with an origin: {name}", measured, covered >= LEAST_COVERED_PCT)


def launch_rows(build: Path) -> Iterator[Row]:
    for name, program in (
        ("CUDA C++", [str(build / "samples/known_lines"), "launch_loop"]),
        ("PyTorch", [sys.executable, str(Path(__file__).with_name("torch_launches.py"))]),
    ):
        alone = median_of(LAUNCH_US, run(program).output)
        traced, placed = (
            median_of(LAUNCH_US, surveyed(build, program, f"--origins={switch}")[0]) - alone
            for switch in ("off", "on")
        )
        measured = f"{placed:.1f} us added to {alone:.1f} us ({traced:.1f} us with `--origins off`)"
        yield Row(f"A launch from {name}", measured, placed <= MOST_ADDED_US)


def training_rows(build: Path, program: list[str]) -> Iterator[Row]:
    alone = median_of(STEP_MS, run(program).output)
    output, survey = surveyed(build, program)
    added_pct = 100 * (median_of(STEP_MS, output) / alone - 1)
    yield Row(
        "A training step", f"{added_pct:.1f} % added to {alone:.1f} ms", added_pct <= MOST_STEP_PCT
    )
    yield coverage("training", survey)

    with tempfile.TemporaryDirectory() as folder:
        top = [str(build / "bin/kanalyze"), "--top=5", "--kill", "-q", "-o", f"{folder}/top.json"]
        with subprocess.Popen(top + program, stdout=subprocess.PIPE, text=True) as process:
            process.stdout.readline()  # The first step is part of the program's start-up.
            start = time.perf_counter()
            process.communicate()
        seconds = time.perf_counter() - start
    met = process.returncode == 0 and seconds <= MOST_TOP_S
    yield Row("`--top 5 --kill`", f"{seconds:.1f} s after the first step", met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build tree")
    parser.add_argument("--training", type=shlex.split, help="a command that prints 'T ms' a step")
    parser.add_argument("--cover", action="append", default=[], help="a command; repeatable")
    parser.add_argument("--only", choices=["launch", "training", "cover"])
    arguments = parser.parse_args()
    build = arguments.build
    parts = {
        "launch": launch_rows(build),
        "training": training_rows(build, arguments.training) if arguments.training else [],
        "cover": (coverage(f"`{c}`", surveyed(build, shlex.split(c))[1]) for c in arguments.cover),
    }
    print("| Work | Measured | Target |\n|---|---|---|")
    all_met = True
    for name, rows in parts.items():
        for row in rows if arguments.only in (None, name) else []:
            print(f"| {row.work} | {row.measured} | {'met' if row.met else 'MISSED'} |", flush=True)
            all_met = all_met and row.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
