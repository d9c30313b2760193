#!/usr/bin/env python3
"""Measures save, rerun and kanalyze.measure against their targets, and prints a Markdown table.

It needs a GPU to itself, and 16 GB in TMPDIR. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
START_S = 60


@dataclass(frozen=True)
class Row:
    work: str
    target: str
    measured: str
    met: bool


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int  # Of the largest process.


class Bench:
    def __init__(self, build: Path, folder: Path) -> None:
        self.command = build / "bin/kanalyze"
        self.samples = build / "samples"
        self.file, self.report = folder / "bench.launch", folder / "bench.json"
        self.hardware = ""
        self.turn_s: float | None = None

    def run(self, *words: object) -> Cost:
        start = time.monotonic()
        child = subprocess.Popen([self.command, *map(str, words)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"kanalyze {' '.join(map(str, words))} failed")
        return Cost(time.monotonic() - start, usage.ru_maxrss * 1024)

    def save(self, kernel: str, program: str, *arguments: object, skip: int = 0) -> Cost:
        self.file.unlink(missing_ok=True)
        options = ["-q", "-k", kernel, "-s", skip, "--kill", "-o", self.file]
        return self.run("save", *options, self.samples / program, *arguments)

    def launches(self) -> list[dict[str, Any]]:
        report = json.loads(self.report.read_text())
        self.hardware = report["devices"][0]["name"]
        return list(report["launches"])

    def turn(self) -> Iterator[Row]:
        self.save("relax", "slow_start", 1)
        words = ["rerun", self.file, "--with", self.samples / "slow_start", "-qfo", self.report]
        self.turn_s = statistics.median(self.run(*words).seconds for _ in range(3))
        (launch,) = self.launches()
        whole = launch["rerun"]["matches"] and launch["passes"] > 1
        yield Row("`rerun --with`, 1 GB", "3 s", f"{self.turn_s:.2f} s", whole and self.turn_s <= 3)

    def loop(self) -> Iterator[Row]:
        if self.turn_s is None:
            yield from self.turn()
        assert self.turn_s is not None
        options = ["-k", "relax", "-c", 1, "--kill", "-qfo", self.report]
        old_s = self.run(*options, self.samples / "slow_start", 1, START_S).seconds
        work = f"that turn, against profiling a program with {START_S} s of start-up"
        gain = old_s / self.turn_s
        yield Row(work, "20 times faster", f"{gain:.1f} times ({old_s:.1f} s)", gain >= 20)

    def durations(self) -> Iterator[Row]:
        for program, kernel in [
            ("weather", "compute_tendencies_x"),
            ("weather", "apply_tendencies"),
            ("heat", "diffuse"),
        ]:
            options = ["-k", kernel, "-s", 2, "-c", 1, "--kill", "-qfo", self.report]
            self.run(*options, self.samples / program)
            inside_ns = self.launches()[0]["duration_ns"]
            self.save(kernel, program, skip=2)
            self.run("rerun", self.file, "-qfo", self.report)
            (launch,) = self.launches()
            errors = [
                100 * (each["duration_ns"] / inside_ns - 1) for each in (launch, launch["rerun"])
            ]
            yield Row(
                f"duration of `{kernel}`, against {inside_ns / 1e3:.1f} us in the program",
                "within 3 %",
                f"{errors[0]:+.1f} % with counters, {errors[1]:+.1f} % in turns",
                max(map(abs, errors)) <= 3,
            )

    def saving(self) -> Iterator[Row]:
        small, large = (self.save("relax", "slow_start", gigabytes) for gigabytes in (1, 10))
        self.file.unlink()
        rate = 10_000 / large.seconds
        yield Row("saving 10 GB, the whole command", "500 MB/s", f"{rate:.0f} MB/s", rate >= 500)
        yield Row(
            "host memory, saving 1 GB and 10 GB",
            "flat (within 10 %)",
            f"{small.peak_bytes / 1e6:.0f} MB and {large.peak_bytes / 1e6:.0f} MB",
            large.peak_bytes <= 1.1 * small.peak_bytes,
        )

    def measure(self) -> Iterator[Row]:
        os.environ["KANALYZE_COMMAND"] = str(self.command)
        sys.path.insert(0, str(ROOT / "python"))
        import torch

        import kanalyze

        a = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
        seconds = []
        for _ in range(4):
            start = time.monotonic()
            report = kanalyze.measure(lambda: a @ a)
            seconds.append(time.monotonic() - start)
        self.hardware = report.data["devices"][0]["name"]
        worst = max(seconds[1:])
        measured = f"{worst:.2f} s at most ({seconds[0]:.2f} s the first time)"
        yield Row(
            "`kanalyze.measure` of one product, from the second call", "1 s", measured, worst < 1
        )


def main() -> int:
    parts: list[Callable[[Bench], Iterator[Row]]]
    parts = [Bench.turn, Bench.durations, Bench.saving, Bench.loop, Bench.measure]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build tree")
    names = ", ".join(part.__name__ for part in parts)
    parser.add_argument("pattern", nargs="?", default="", help=f"a regex for these: {names}")
    options = parser.parse_args()
    parts = [part for part in parts if re.search(options.pattern, part.__name__)]
    if not parts:
        parser.error(f"'{options.pattern}' matches none of {names}")
    met = True
    print("| Work | Target | Measured | Met |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.build.resolve(), Path(folder))
        for row in (row for part in parts for row in part(bench)):
            met &= row.met
            print(
                f"| {row.work} | {row.target} | {row.measured} | {'yes' if row.met else 'NO'} |",
                flush=True,
            )
    if bench.hardware:
        print(f"\nOn {bench.hardware}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
