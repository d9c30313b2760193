#!/usr/bin/env python3
"""Checks the steps and gains of `kanalyze survey` against programs' own timers.

It needs a GPU to itself, and prints Markdown tables. The exit status is 1 if a target is missed.
See docs/steps.md, also for the format of --programs.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from survey import Run, run

MOST_STEP_ERROR_PCT = 3
MOST_MEDIAN_GAIN_ERROR_PCT = 10
# A gain near zero has no relative error, so errors are taken of at least this part of the step.
LEAST_GAIN_SHARE = 0.02
MOST_LAUNCHER_MB = 500
MOST_TIME_RATIO = 1.25
BENCH = Path(__file__).parent


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    timer: str = r"step_ns (\S+)"  # Its matches are times of a step, of which the median counts.
    unit_ns: float = 1
    changed: list[str] | None = None  # The command with the change made.
    finding: str | None = None  # The change mends this finding,
    kernel: str | None = None  # or it halves this kernel.
    options: tuple[str, ...] = ()  # For the survey.
    held_out: bool = False

    def step_ns(self, output: str) -> float:
        times = [float(text) for text in re.findall(self.timer, output)]
        if not times:
            sys.exit(f"{self.name} printed nothing that matches {self.timer}")
        return statistics.median(times) * self.unit_ns


def own_programs(build: Path) -> list[Program]:
    def pair(start: list[str], name: str, held_out: bool = False) -> Program:
        before, after = ([*start, version, name] for version in ("before", "after"))
        return Program(name, before, changed=after, held_out=held_out)

    native, more = ([str(build / "samples" / name)] for name in ("changes", "more_changes"))
    torch = [sys.executable, str(BENCH / "torch_changes.py")]
    halved = "serial two_streams shorter_stream graph_branches beside_host behind_host full_queue"
    mended = [
        (native, "short_launches", "launch_bound"),
        (native, "needless_wait", "needless_sync"),
        (native, "residual", "read_back"),
        (native, "pageable", "pageable_copy"),
        (native, "copy_then_compute", "unhidden_copy"),
        (native, "allocating", "allocation_in_step"),
        (torch, "optimiser", "fusable_chain"),
        (torch, "activation", "fusable_chain"),
        (torch, "small_model", "launch_bound"),
        (torch, "logging_loss", "read_back"),
        # No constant was fitted to these two, but their errors led to the discount for tracing.
        (more, "checked_launches", "needless_sync"),
        (torch, "small_training", "launch_bound"),
    ]
    more_halved = "pipeline default_stream one_step_ahead two_threads whole_gpu polling"
    more_mended = [
        (more, "results_out", "unhidden_copy"),
        (torch, "host_batches", "pageable_copy"),
        (torch, "emptied_cache", "allocation_in_step"),
    ]
    decode = [sys.executable, str(BENCH / "decode_loop.py")]
    return [
        Program("weather", [str(build / "samples/timed_weather")]),
        Program("resnet", [*torch, "before", "resnet"]),
        Program("decode_loop", decode, r"median step (\S+)", 1e6),
        *(replace(pair(native, name), kernel="changed") for name in halved.split()),
        replace(pair(native, "early_consumer"), kernel="producer"),
        *(replace(pair(start, name), finding=finding) for start, name, finding in mended),
        replace(pair(native, "three_passes"), finding="fusable_chain", options=("--counters",)),
        *(
            replace(pair(more, name, name != "two_threads"), kernel="changed")
            for name in more_halved.split()
        ),
        *(replace(pair(start, name, True), finding=id_) for start, name, id_ in more_mended),
    ]


def surveyed(build: Path, command: list[str]) -> tuple[Run, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        result = run([str(build / "bin/kanalyze"), "survey", "-q", "-o", str(report), *command])
        return result, json.loads(report.read_text())["survey"]


def predicted_ns(program: Program, survey: dict[str, Any]) -> float:
    if program.finding:
        gains = (f["saved_ns"] for f in survey["findings"] if f["id"] == program.finding)
        return float(max(gains, default=0))
    kernel = next(k for k in survey["kernels"] if k["kernel"] == program.kernel)
    return float(kernel["shortening"]["step_ns"][1])


def time_alone(programs: list[Program]) -> dict[tuple[str, ...], float]:
    """A step's time by command. One process runs all the scenarios of a sample, to save starts."""
    times: dict[tuple[str, ...], float] = {}
    scenarios: dict[tuple[str, ...], list[str]] = {}
    for program in programs:
        for command in (program.command, program.changed or []):
            if command[-2:] in (["before", program.name], ["after", program.name]):
                scenarios.setdefault(tuple(command[:-1]), []).append(program.name)
            else:
                times[tuple(command)] = program.step_ns(run(command).output)
    for start, names in scenarios.items():
        printed = re.findall(Program.timer, run([*start, *names]).output)
        times |= {(*start, name): float(ns) for name, ns in zip(names, printed, strict=True)}
    return times


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def check_steps(build: Path, programs: list[Program]) -> bool:
    row("Program", "Steps", "Launches", "Its own timer (us)", "Found (us)", "Error")
    row(*["---"] * 6)
    met = True
    for program in programs:
        result, survey = surveyed(build, program.command)
        own_ns = program.step_ns(result.output)
        steps = survey["steps"] or {"count": 0, "launches": 0, "duration_ns": 0}
        error_pct = 100 * (steps["duration_ns"] / own_ns - 1)
        met = met and abs(error_pct) <= MOST_STEP_ERROR_PCT
        times = (f"{ns / 1e3:,.1f}" for ns in (own_ns, steps["duration_ns"]))
        row(program.name, steps["count"], steps["launches"], *times, f"{error_pct:+.1f} %")
    return met


def check_gains(build: Path, programs: list[Program]) -> bool:
    row("Program", "Change", "Step (us)", "Predicted gain (us)", "Measured (us)", "Error")
    row(*["---"] * 6)
    errors_pct = []
    alone_ns = time_alone(programs)
    for program in programs:
        before_ns = alone_ns[tuple(program.command)]
        gain_ns = before_ns - alone_ns[tuple(program.changed or [])]
        survey = surveyed(build, [*program.options, *program.command])[1]
        expected_ns = predicted_ns(program, survey)
        error_pct = 100 * (expected_ns - gain_ns) / max(gain_ns, LEAST_GAIN_SHARE * before_ns)
        errors_pct.append(abs(error_pct))
        times = (f"{ns / 1e3:,.1f}" for ns in (before_ns, expected_ns, gain_ns))
        row(program.name, program.finding or "a kernel halved", *times, f"{error_pct:+.0f} %")
    print(f"\nMedian error: {statistics.median(errors_pct):.1f} %")
    return statistics.median(errors_pct) <= MOST_MEDIAN_GAIN_ERROR_PCT


def check_scale(build: Path) -> bool:
    row("Launches", "Analysis (s)", "The launcher's memory (MB)")
    row(*["---"] * 3)
    costs, peaks = [], []
    for millions in (1, 2):
        command = [str(build / "samples/known_timelines"), *["million"] * millions]
        result, survey = surveyed(build, command)
        seconds = result.seconds - survey["wall_ns"] / 1e9
        row(f"{survey['launches']:,}", f"{seconds:.1f}", f"{result.peak_mb:.0f}")
        costs.append(seconds / millions)
        peaks.append(result.peak_mb)
    return costs[1] <= MOST_TIME_RATIO * costs[0] and max(peaks) <= MOST_LAUNCHER_MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build tree")
    parser.add_argument("--programs", type=Path, help="a JSON list of other programs")
    parser.add_argument("only", nargs="*", help="names of programs, or 'scale'")
    arguments = parser.parse_args()
    programs = own_programs(arguments.build)
    if arguments.programs:
        programs += [Program(**entry) for entry in json.loads(arguments.programs.read_text())]
    if unknown := set(arguments.only) - {"scale", *(program.name for program in programs)}:
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    programs = [p for p in programs if not arguments.only or p.name in arguments.only]

    met = True
    for title, check, chosen in (
        ("Steps", check_steps, [p for p in programs if not p.changed]),
        ("Gains, held out", check_gains, [p for p in programs if p.changed and p.held_out]),
        (
            "Gains, used in tuning",
            check_gains,
            [p for p in programs if p.changed and not p.held_out],
        ),
    ):
        if chosen:
            print(f"{title}:\n")
            met = check(arguments.build, chosen) and met
            print()
    if not arguments.only or "scale" in arguments.only:
        met = check_scale(arguments.build) and met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
