#!/usr/bin/env python3
"""Scores the advice on before-and-after pairs of kernels, as Markdown.

PAIRS is a JSON list. Each item has "id", "repository", "change" and "cause" (a finding's id), the
"file" and "lines" that the repair changed, a "program", and the NVTX ranges "before" and "after"
that hold the two versions. REPORTS is a pattern such as "reports/{}.json", which gives each
program's report from --set full --source. The exit status is 1 if a target is missed.
See docs/advice-accuracy.md.
"""

import argparse
import functools
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]

WORTHWHILE = 1.2
MOST_MEDIAN_ERROR = 0.2
LEAST_SHARE = 0.8


@dataclass(frozen=True)
class Result:
    pair: Record
    gain: float
    findings: list[Record]

    @property
    def top(self) -> Record | None:
        return self.findings[0] if self.findings else None

    @property
    def of_cause(self) -> Record | None:
        return next((f for f in self.findings if f["id"] == self.pair["cause"]), None)

    @property
    def judged(self) -> Record | None:
        """The finding for the repaired flaw, or else the one that a reader would follow."""
        return self.of_cause or self.top

    @property
    def estimate(self) -> float:
        """No finding, or no estimate, counts as promising no gain."""
        return (self.judged or {}).get("estimated_speedup") or 1

    @property
    def error(self) -> float:
        return self.estimate / self.gain - 1

    @property
    def in_range(self) -> bool:
        low, high = (self.judged or {}).get("speedup_range") or (1, 1)
        return bool(low <= self.gain <= high)

    @property
    def names_line(self) -> bool:
        source = (self.judged or {}).get("source")
        return bool(
            source
            and Path(source["file"]).name == Path(self.pair["file"]).name
            and source["line"] in self.pair["lines"]
        )


@functools.cache
def launches_in(build: Path, report: str) -> list[Record]:
    command = [str(build / "bin/kanalyze"), "report", report, "--reanalyze", "--format", "json"]
    launches: list[Record] = json.loads(subprocess.check_output(command))["launches"]
    return launches


def result_of(pair: Record, launches: list[Record]) -> Result:
    before, after = (
        [launch for launch in launches if pair[version] in launch["nvtx"]]
        for version in ("before", "after")
    )
    before_ns, after_ns = (sum(one["duration_ns"] for one in group) for group in (before, after))
    return Result(pair, before_ns / after_ns, before[0]["findings"])


def print_pairs(results: list[Result]) -> None:
    print("| Repository | Change | Cause | Gain | Top finding | Estimate | Range | Line |")
    print("|---|---|---|--:|---|--:|---|---|")
    for result in results:
        judged = result.judged or {}
        span = judged.get("speedup_range")
        line = ("yes" if result.names_line else "no") if judged and result.pair["lines"] else ""
        cells = [
            result.pair["repository"],
            result.pair["change"].replace("|", "\\|"),
            f"`{result.pair['cause']}`",
            f"{result.gain:.2f}",
            f"`{result.top['id']}`" if result.top else "none",
            f"{result.estimate:.2f}" if span else "",
            f"{span[0]:.1f} to {span[1]:.1f}" if span else "",
            line,
        ]
        print(f"| {' | '.join(cells)} |")


def print_scores(results: list[Result]) -> bool:
    """Returns whether every target is met."""
    gaining = [result for result in results if result.gain >= WORTHWHILE]
    shares = {
        "The cause is the top finding": [
            r.top is not None and r.top is r.of_cause for r in gaining
        ],
        "The gain is inside the range": [r.in_range for r in gaining],
        "The line is one that the repair changed": [
            r.names_line for r in gaining if r.judged and r.pair["lines"]
        ],
    }
    error = statistics.median(abs(result.error) for result in gaining)
    print(f"\n{len(gaining)} of {len(results)} pairs gain {WORTHWHILE} times or more. Of those:\n")
    for name, hits in shares.items():
        print(f"- {name}: {sum(hits)} of {len(hits)} ({100 * statistics.mean(hits):.0f} %)")
    print(f"- The cause is among the findings: {sum(r.of_cause is not None for r in gaining)}")
    print(f"- There is some finding: {sum(r.top is not None for r in gaining)}")
    print(f"- The median error of the estimate: {100 * error:.0f} %")
    return error <= MOST_MEDIAN_ERROR and all(
        statistics.mean(hits) >= LEAST_SHARE for hits in shares.values()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("pairs", type=Path, metavar="PAIRS")
    parser.add_argument("reports", metavar="REPORTS")
    options = parser.parse_args()
    try:
        results = [
            result_of(pair, launches_in(options.build, options.reports.format(pair["program"])))
            for pair in json.loads(options.pairs.read_text())
        ]
    except (OSError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr)
        return 2
    print_pairs(results)
    return 0 if print_scores(results) else 1


if __name__ == "__main__":
    sys.exit(main())
