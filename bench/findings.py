#!/usr/bin/env python3
"""Sets each finding's estimated speed-up beside the measured one, as a Markdown table.

It profiles samples/findings/flaws.cu on the GPU, or analyses a recorded report of it again. The
exit status is 1 if the estimates miss their target. See docs/accuracy.md.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FINDINGS = [
    "small_grid",
    "tail_effect",
    "low_occupancy",
    "uncoalesced_access",
    "bank_conflicts",
    "divergence",
    "register_spills",
    "accidental_fp64",
    "atomic_contention",
    "repeated_loads",
    "narrow_accesses",
    "expensive_arithmetic",
    "small_blocks",
    "barrier_waits",
    "divergent_gather",
]
MOST_MEDIAN_ERROR = 0.25
MOST_FACTOR = 2

Report = dict[str, Any]


def record(build: Path, output: Path) -> None:
    options = ["--set", "full", "--source", "--strict", "-k", "Flawed", "-k", "Repaired"]
    program = [str(build / "samples/flaws"), *FINDINGS]
    command = [str(build / "bin/kanalyze"), *options, "-o", str(output), *program]
    subprocess.run(command, check=True)


def analyse(build: Path, path: Path) -> Report:
    command = [str(build / "bin/kanalyze"), "report", str(path), "--reanalyze"]
    text = subprocess.check_output([*command, "--format", "json"])
    report: Report = json.loads(text)
    return report


def print_table(report: Report) -> bool:
    """Returns whether the estimates meet their target."""
    launches = {launch["kernel"]: launch for launch in report["launches"]}
    ratios = []
    print("| Finding | Kernel | Flawed | Repaired | Estimated | Measured | Error |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for kernel, flawed in launches.items():
        if not kernel.endswith("<Flawed>"):
            continue
        finding, name = kernel.removesuffix("<Flawed>").split("::")
        before_ns = flawed["duration_ns"]
        after_ns = launches[kernel.replace("Flawed", "Repaired")]["duration_ns"]
        speedups = {f["id"]: f["estimated_speedup"] for f in flawed["findings"]}
        estimated, measured = speedups.get(finding, 1), before_ns / after_ns
        ratios.append(estimated / measured)
        print(
            f"| `{finding}` | `{name}` | {before_ns / 1e3:,.0f} us "
            f"| {after_ns / 1e3:,.0f} us | {estimated:.2f} | {measured:.2f} "
            f"| {100 * (ratios[-1] - 1):+.0f} % |"
        )
    median_error = statistics.median(abs(ratio - 1) for ratio in ratios)
    factor = max(max(ratio, 1 / ratio) for ratio in ratios)
    print(
        f"\n{report['devices'][0]['name']}: the median error is "
        f"{100 * median_error:.0f} %, and the worst estimate is off by a factor of {factor:.2f}."
    )
    return bool(median_error <= MOST_MEDIAN_ERROR and factor <= MOST_FACTOR)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("report", type=Path, nargs="?", help="use this, with no GPU")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.report or Path(folder) / "flaws.json"
        try:
            if not arguments.report:
                record(arguments.build, path)
            return 0 if print_table(analyse(arguments.build, path)) else 1
        except (OSError, subprocess.CalledProcessError) as error:
            print(error, file=sys.stderr)
            return 2


if __name__ == "__main__":
    sys.exit(main())
