#!/usr/bin/env python3
"""Measures what `kanalyze survey --counters` costs and how right it is, as a Markdown table.

It needs a GPU to itself. The exit status is 1 if a target is missed. See docs/sampling.md.
Recordings that are in the folder of --work already are not made again.
"""

import argparse
import json
import math
import re
import shlex
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]

MOST_ADDED_PCT = 3
MOST_POINTS = {"sm_pct": 3, "dram_pct": 2}
MOST_BYTES_PCT = 3
LEAST_INSIDE_PCT = 90
MOST_WAIT_S = 5
MOST_MB, MOST_GROWTH_MB = 1500, 100


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    met: bool


def peak_mb(pid: int) -> float:
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) * 1024 / 1e6 if found else 0


@dataclass(frozen=True)
class Recorder:
    command: Path
    work: Path

    def record(self, name: str, options: list[str], program: list[str]) -> Record:
        """The report, with the program's output, the wait after it and the peaks of memory."""
        report, facts = self.work / f"{name}.json", self.work / f"{name}.facts.json"
        if not facts.exists():
            facts.write_text(json.dumps(self._run([*options, "-qfo", str(report)], program)))
        return {**json.loads(report.read_text()), **json.loads(facts.read_text())}

    def _run(self, options: list[str], program: list[str]) -> Record:
        ended, output = self.work / "ended", self.work / "output"
        script = f'"$@" > {shlex.quote(str(output))} && touch {shlex.quote(str(ended))}'
        ended.touch()
        launcher_mb = sampler_mb = 0.0
        words = [str(self.command), *options, "sh", "-c", script, "sh", *program]
        with subprocess.Popen(words) as launcher:
            while launcher.poll() is None:
                launcher_mb = max(launcher_mb, peak_mb(launcher.pid))
                found = subprocess.run(["pgrep", "kanalyze_sample"], capture_output=True).stdout
                sampler_mb = max([sampler_mb, *(peak_mb(int(pid)) for pid in found.split())])
                time.sleep(0.1)
        if launcher.returncode != 0:
            sys.exit(f"{shlex.join(words)} exited with {launcher.returncode}")
        wait_s = time.time() - ended.stat().st_mtime
        memory = {"launcher_mb": launcher_mb, "sampler_mb": sampler_mb}
        return {"output": output.read_text(), "wait_s": wait_s, **memory}


def mean_ns(group: Record) -> float:
    return float(group["total_ns"] / group["launches"])


def paired(sampled: Record, quick: Record) -> Iterator[tuple[Record, list[Record]]]:
    """Each group with the launches of its kernel and shape that are nearest to it in duration."""

    def key(row: Record) -> str:
        return str([row["mangled"], row["grid"], row["block"]])

    groups, launches = defaultdict(list), defaultdict(list)
    for group in sampled["survey"]["groups"]:
        groups[key(group)].append(group)
    for launch in quick["launches"]:
        launches[key(launch)].append(launch)
    for name, alike in groups.items():
        for group in alike if name in launches else []:
            gaps = [abs(math.log(row["duration_ns"] / mean_ns(group))) for row in launches[name]]
            reach = min(gaps) + 0.1
            yield group, [row for row, gap in zip(launches[name], gaps, strict=True) if gap < reach]


def accuracy_rows(name: str, sampled: Record, quick: Record) -> Iterator[Row]:
    total_ns = sum(group["total_ns"] for group in sampled["survey"]["groups"])
    inside = []
    for field, most in MOST_POINTS.items():
        weight = error = 0.0
        for group, launches in paired(sampled, quick):
            if (value := group["sampled"][field]) is None:
                continue
            miss = abs(value - statistics.mean(row["speed_of_light"][field] for row in launches))
            weight += group["total_ns"]
            error += group["total_ns"] * miss
            inside.append((miss <= group["sampled"]["errors"][field], group["total_ns"]))
        measured = f"{error / weight:.1f} points, over {100 * weight / total_ns:.0f} % of the time"
        yield Row(f"{name}: {field} against quick", measured, error / weight <= most)
    by_time = 100 * sum(ns for holds, ns in inside if holds) / sum(ns for _, ns in inside)
    by_count = 100 * statistics.mean(holds for holds, _ in inside)
    measured = f"{by_time:.0f} % by time, {by_count:.0f} % of {len(inside)} figures"
    yield Row(f"{name}: quick inside the bound", measured, by_time >= LEAST_INSIDE_PCT)


def program_rows(recorder: Recorder, name: str, skip: str, program: list[str]) -> Iterator[Row]:
    plain = recorder.record(f"{name}.plain", ["survey"], program)
    sampled = recorder.record(f"{name}.sampled", ["survey", "--counters"], program)
    options = ["--set", "quick", "-s", skip, "-c", "700", "--kill"]
    quick = recorder.record(f"{name}.quick", options, program)

    # The mean, since a median would hide a stall at the start of each burst.
    before, after = (run["survey"]["steps"] for run in (plain, sampled))
    before_ms, after_ms = (steps["total_ns"] / steps["count"] / 1e6 for steps in (before, after))
    added_pct = 100 * (after_ms / before_ms - 1)
    measured = f"{added_pct:+.1f} % ({before_ms:.3f} ms to {after_ms:.3f} ms)"
    yield Row(f"{name}: a mean step", measured, added_pct <= MOST_ADDED_PCT)
    groups = sampled["survey"]["groups"]
    judged_ns = sum(group["total_ns"] for group in groups if group["sampled"]["verdict"]["bound"])
    judged_pct = 100 * judged_ns / sum(group["total_ns"] for group in groups)
    least_pct = 90 if name == "decode" else 95
    yield Row(f"{name}: time with a verdict", f"{judged_pct:.1f} %", judged_pct >= least_pct)
    yield from accuracy_rows(name, sampled, quick)
    wait_s = sampled["wait_s"]
    yield Row(f"{name}: waiting at the end", f"{wait_s:.1f} s", wait_s <= MOST_WAIT_S)


def traffic_rows(recorder: Recorder, program: Path) -> Iterator[Row]:
    report = recorder.record("traffic", ["survey", "--counters"], [str(program)])
    known = defaultdict(list)
    for line in report["output"].splitlines():
        kernel, read, written = line.split()
        known[kernel].append((int(read), int(written)))
    inside = []
    for kernel, sizes in known.items():
        heaviest = [group for group in report["survey"]["groups"] if group["kernel"] == kernel]
        for group, size in zip(sorted(heaviest[: len(sizes)], key=mean_ns), sizes, strict=True):
            figures = group["sampled"]
            fields = ("dram_read_bytes", "dram_write_bytes")
            misses = [abs(figures[field] - true) for field, true in zip(fields, size, strict=True)]
            inside += [miss <= figures["errors"][f] for f, miss in zip(fields, misses, strict=True)]
            off_pct = 100 * sum(misses) / sum(size)
            work = f"bytes of {kernel}, {mean_ns(group) / 1e3:.0f} us"
            yield Row(work, f"off by {off_pct:.1f} %", off_pct <= MOST_BYTES_PCT)
    met = 100 * sum(inside) >= LEAST_INSIDE_PCT * len(inside)
    yield Row("known bytes inside the bound", f"{sum(inside)} of {len(inside)}", met)


def memory_rows(recorder: Recorder, program: Path) -> Iterator[Row]:
    first_mb = None
    for seconds in (30, 300):
        options = ["survey", "--counters"]
        run = recorder.record(f"memory.{seconds}", options, [str(program), str(seconds)])
        both_mb = run["launcher_mb"] + run["sampler_mb"]
        first_mb = first_mb or both_mb
        work = f"{seconds} s with {run['survey']['launches']:,} launches"
        measured = f"launcher {run['launcher_mb']:.0f} MB, sampler {run['sampler_mb']:.0f} MB"
        yield Row(work, measured, both_mb <= min(MOST_MB, first_mb + MOST_GROWTH_MB))
        yield Row(f"{work}: waiting", f"{run['wait_s']:.1f} s", run["wait_s"] <= MOST_WAIT_S)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build tree")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the recordings")
    parser.add_argument(
        "--program",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "SKIP", "COMMAND"),
        help="a further program with steps, and the launches that come before its steady state",
    )
    parser.add_argument("--only", nargs="+", help="programs by name, traffic or memory")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    recorder = Recorder(arguments.build / "bin/kanalyze", arguments.work)
    samples = arguments.build / "samples"
    decode = [sys.executable, str(Path(__file__).with_name("decode_loop.py")), "2000"]
    weather = [str(samples / "weather"), "2048", "1024", "4000"]
    parts = {
        "weather": program_rows(recorder, "weather", "60", weather),
        "decode": program_rows(recorder, "decode", "400", decode),
        **{
            name: program_rows(recorder, name, skip, shlex.split(command))
            for name, skip, command in arguments.program
        },
        "traffic": traffic_rows(recorder, samples / "known_traffic"),
        "memory": memory_rows(recorder, samples / "known_traffic"),
    }
    print("| Work | Measured | Target |\n|---|---|---|")
    all_met = True
    for name in arguments.only or parts:
        for row in parts[name]:
            print(f"| {row.work} | {row.measured} | {'met' if row.met else 'MISSED'} |", flush=True)
            all_met = all_met and row.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
