#!/usr/bin/env python3
"""Runs the GPU tests of a build tree without CMake, so that the tree may have been moved."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

SOURCE = Path(__file__).resolve().parents[2]
STATUSES = {0: "passed", 77: "skipped"}


@dataclass(frozen=True)
class Test:
    program: Path
    name: str
    tags: str

    @property
    def title(self) -> str:
        return f"{self.name} {self.tags}"

    @property
    def at_once(self) -> int:
        """How many of its kind may run side by side. See profiled.hpp for the tags."""
        if "[shared]" not in self.tags:
            return 1
        # These spend most of their time importing a framework.
        return 10 if "[python]" in self.tags else 2


def tests_of(program: Path) -> list[Test]:
    # Catch2 2 lists only as text, with names indented by 2 and tags by 6. Catch2 3 has XML.
    def listing(*options: str) -> str:
        return subprocess.run([program, *options], capture_output=True, text=True).stdout

    text = listing("--list-tests", "--reporter", "xml")
    if text.startswith("<?xml"):
        return [
            Test(program, case.findtext("Name", ""), case.findtext("Tags", ""))
            for case in ElementTree.fromstring(text)
        ]
    names = listing("--list-test-names-only").splitlines()
    tags = re.findall(r"^ {6}(\[.*)$", text, re.MULTILINE)
    return [Test(program, *pair) for pair in zip(names, tags, strict=True)]


def run(test: Test) -> str:
    start = time.monotonic()
    result = subprocess.run(
        [test.program, re.sub(r"[][,\\]", r"\\\g<0>", test.name)],
        env=os.environ | {"KANALYZE_SOURCE_DIR": str(SOURCE)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    status = STATUSES.get(result.returncode, "FAILED")
    if status == "passed" and "All tests passed" not in result.stdout:
        status = "FAILED"  # Catch2 2 exits with 0 when no test has the name.
    lines = result.stdout.splitlines()
    if status != "FAILED":
        lines = [line for line in lines if line.startswith(("measured:", "SKIPPED:"))]
    heading = f"{status:<7} {time.monotonic() - start:5.1f} s  {test.title}"
    print("\n    ".join([heading, *lines]) + "\n", end="", flush=True)
    return status


def run_python_tests(build: Path) -> bool:
    environment = os.environ | {
        "KANALYZE_COMMAND": str(build / "bin/kanalyze"),
        "KANALYZE_SAMPLES": str(build / "samples"),
        "PYTHONPATH": str(SOURCE / "python"),
    }
    command = [sys.executable, "-m", "pytest", "-q", str(SOURCE / "tests/gpu")]
    return subprocess.run(command, env=environment).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build", help="the build tree")
    parser.add_argument("pattern", nargs="?", default="", help="a regex for names and tags")
    options = parser.parse_args()
    program = options.build.resolve() / "tests/test_gpu"
    tests = tests_of(program) if program.is_file() else []
    tests = [test for test in tests if re.search(options.pattern, test.title)]
    if not tests:
        parser.error(f"{options.build} has no GPU test that matches '{options.pattern}'")
    statuses: dict[Test, str] = {}
    for at_once in sorted({test.at_once for test in tests}, reverse=True):
        group = [test for test in tests if test.at_once == at_once]
        with ThreadPoolExecutor(at_once) as pool:
            statuses.update(zip(group, pool.map(run, group), strict=True))
    failed = [test for test, status in statuses.items() if status == "FAILED"]
    print(", ".join(f"{count} {status}" for status, count in Counter(statuses.values()).items()))
    for test in failed:
        print(f"FAILED: {test.title}")
    python_passed = bool(options.pattern) or run_python_tests(options.build.resolve())
    return 0 if python_passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
