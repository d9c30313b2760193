"""Origins and regions, with the real library on the stand-in GPU."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
COMMAND = Path(os.environ.get("KANALYZE_COMMAND", HERE.parents[1] / "build/bin/kanalyze")).resolve()
GPU = COMMAND.parents[1] / "tests/stand_in_gpu"
PROGRAM = GPU / "marked_program"


class Run:
    def __init__(self, folder, options, *program):
        path = folder / "report.json"
        environment = os.environ | {
            "LD_LIBRARY_PATH": str(GPU),
            "KANALYZE_CUPTI_DIR": str(GPU),
            "ASAN_OPTIONS": "detect_leaks=0",
            "STAND_IN_MACHINE": str(os.getpid()),
        }
        command = [COMMAND, *options, "-f", "--timeout=60", "-o", path, *program]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        self.status, self.out, self.err = done.returncode, done.stdout, done.stderr
        self.lines = dict(map(int, line.split()) for line in done.stdout.splitlines())
        self.report = json.loads(path.read_text()) if path.exists() else {}
        self.survey = self.report.get("survey")
        for device in self.report.get("devices", []):
            Path(f"/tmp/kanalyze-{device['uuid']}.lock").unlink(missing_ok=True)

    def origins(self, grid):
        groups = self.survey["groups"] if self.survey else self.report["launches"]
        return [group["origin"] for group in groups if group["grid"][0] == grid]

    def warnings(self):
        """The stand-in's samples show an idle GPU as busy, which looks like another user."""
        return {warning["code"] for warning in self.report["warnings"]} - {"gpu_shared"}

    def launches(self):
        counts = {}
        for group in self.survey["groups"]:
            counts[group["grid"][0]] = counts.get(group["grid"][0], 0) + group["launches"]
        return counts


@pytest.fixture
def run(tmp_path):
    return lambda options, *program: Run(tmp_path, options, *program)


@pytest.mark.parametrize("options", [["survey"], ["--set=quick"]])
def test_native_launches_get_their_lines(run, options):
    result = run(options, PROGRAM, "lines")
    for grid in range(1, 6):
        places = {(Path(o["file"]).name, o["line"]) for o in result.origins(grid)}
        assert places == {("main.cpp", result.lines[grid])}
    assert "with_varying_frame" in result.origins(3)[0]["function"]


def test_a_program_without_lines_keeps_its_functions_and_says_why(run, tmp_path):
    shutil.copy(GPU / "kernels.cubin", tmp_path)
    subprocess.run(["objcopy", "--strip-debug", PROGRAM, tmp_path / "plain"], check=True)
    (origin,) = run(["survey"], tmp_path / "plain", "lines").origins(3)
    assert origin["line"] is None
    assert "with_varying_frame" in origin["function"]
    assert "Compile it with -g" in origin["unknown"]["line"]


def test_origins_can_be_turned_off_and_a_region_still_chosen(run):
    result = run(["survey", "--origins=off", "--nvtx-include=layer 1"], PROGRAM, "ranges")
    assert result.launches() == {2: 200}
    assert result.origins(2) == [None]


@pytest.mark.parametrize(
    "python", [sys.executable, *os.environ.get("KANALYZE_PYTHONS", "").split()]
)
def test_python_launches_get_their_lines_and_modules(run, python):
    script = HERE / "marked/script.py"
    result = run(["survey"], python, script, GPU / "kernels.cubin")
    assert result.launches() == {1: 3, 2: 3, 3: 3, 4: 3, 5: 1}, result.err
    for grid, function, module in [
        (1, "<module>", None),
        (2, "forward", "Block/Attention"),
        (3, "forward", "Block/Mlp"),
        (4, "größe", None),
        (5, "on_thread", None),
    ]:
        (origin,) = result.origins(grid)
        assert (origin["file"], origin["line"]) == (str(script), result.lines[grid])
        assert (origin["function"], origin["module"]) == (function, module)


def test_steps_lose_their_numbers_and_layers_keep_them(run):
    result = run(["survey"], PROGRAM, "ranges")
    assert sorted(o["nvtx"] for o in result.origins(2)) == [
        ["step #", f"layer {i}"] for i in range(3)
    ]


@pytest.mark.parametrize(
    ("options", "launches"),
    [
        (["--nvtx-include=step 170"], {2: 3, 3: 1}),
        (["--nvtx-include=regex:^step 1.$"], {2: 30, 3: 10}),
        (["--nvtx-include=regex:step", "--nvtx-exclude=regex:layer [01]"], {2: 200, 3: 200}),
        (["--nvtx-exclude=setup"], {2: 600, 3: 200}),
        (["--profile-from-start=off"], {2: 30, 3: 10}),
    ],
)
def test_a_survey_describes_only_its_region(run, options, launches):
    whole = run(["survey"], PROGRAM, "ranges").survey
    result = run(["survey", *options], PROGRAM, "ranges")
    assert result.launches() == launches
    assert whole["wall_ns"] > 3e8
    assert sum(result.survey["time"].values()) == pytest.approx(result.survey["wall_ns"])
    assert result.survey["time"]["kernels_ns"] == pytest.approx(sum(launches.values()) * 1000)
    assert (result.survey["time"]["startup_ns"] > 0) == (options == ["--nvtx-exclude=setup"])


def test_a_region_keeps_the_instances_of_the_whole_run(run):
    survey = run(["survey", "--nvtx-include=step 170"], PROGRAM, "ranges").survey
    assert [r["instance"] for r in survey["kernels"][0]["representatives"]] == [1 + 170 * 4 + 2]


@pytest.mark.parametrize("command", [["survey"], []])
def test_a_range_that_never_opens_is_named_with_those_that_do(run, command):
    result = run([*command, "--nvtx-include=regex:set-up"], PROGRAM, "ranges")
    assert result.status == 125
    assert "ranges: 'setup'" in result.err


def test_a_bad_expression_is_refused_before_the_run(run):
    result = run(["survey", "--nvtx-exclude=regex:("], PROGRAM, "ranges")
    assert (result.status, result.out) == (2, "")
    assert "not a valid regular expression" in result.err


@pytest.mark.parametrize("command", [["survey"], []])
def test_a_graph_keeps_the_lines_and_ranges_of_its_capture(run, command):
    options = ["--nvtx-include=decode/attention", "--nvtx-exclude=warm-up"]
    result = run([*command, *options], PROGRAM, "graph")
    assert result.origins(1) == []
    assert len(result.origins(2)) == (1 if command else 3)
    for origin in result.origins(2):
        assert origin["line"] == result.lines[2]
        assert origin["nvtx"] == ["decode", "warm-up", "attention"]


def measured_durations(result):
    return sorted(round(launch["duration_ns"], -4) for launch in result.report["launches"])


def test_top_measures_a_later_step_of_the_same_run(run):
    result = run(["--top=1", "--set=sol"], PROGRAM, "steps", "60")
    assert result.status == 0, result.err
    assert "again" not in result.err
    (chosen,) = result.survey["kernels"][0]["representatives"]
    assert [launch["instance"] for launch in result.report["launches"]] == [chosen["instance"]]
    assert measured_durations(result) == [900_000]
    assert chosen["instance"] > 10
    assert result.survey["steps"]["launches"] == 3
    # The survey lacks only the launches that came while kanalyze measured.
    assert 178 <= result.survey["launches"] <= 180
    assert result.warnings() == set()


@pytest.mark.parametrize("mode", ["auto", "application"])
def test_top_with_kill_ends_a_job_of_hours(run, mode):
    options = ["--top=1", "--kill", "--set=quick", f"--replay-mode={mode}"]
    result = run(options, PROGRAM, "steps", "1000000")
    assert result.status == 0, result.err
    assert ("again" in result.err) == (mode == "application")
    assert measured_durations(result) == [900_000]
    assert 0 not in result.lines
    assert result.warnings() == set()


def test_top_with_kill_ends_a_job_of_two_processes(run):
    both = f"{PROGRAM} steps 1000000 & {PROGRAM} steps 1000000; wait"
    result = run(["--top=1", "--kill", "--set=quick"], "sh", "-c", both)
    assert result.status == 0, result.err
    assert result.survey["processes"] == 2
    assert set(measured_durations(result)) == {900_000}


def test_top_does_not_hold_a_program_whose_journal_is_full(run):
    result = run(["--top=1"], "sh", "-c", 'ulimit -f 4; exec "$@"', "-", PROGRAM, "steps", "60")
    assert "recording ends here" in result.err
    assert 0 in result.lines


def test_top_runs_a_program_with_too_few_steps_twice(run):
    result = run(["--top=1", "--set=sol"], PROGRAM, "steps", "2")
    assert "again" in result.err
    assert result.survey["launches"] == 7
    assert measured_durations(result) == [900_000]


def test_top_runs_again_when_a_later_loop_matters_more(run):
    result = run(["--top=1", "--set=sol"], PROGRAM, "steps", "40", "40")
    assert "again" in result.err
    assert result.launches()[4] == 40
    assert [launch["kernel"] for launch in result.report["launches"]] == ["plain"]


def test_top_keeps_to_the_region(run):
    result = run(["--top=1", "--set=sol", "--nvtx-include=step 7/layer 2"], PROGRAM, "ranges")
    assert [launch["nvtx"] for launch in result.report["launches"]] == [["step 7", "layer 2"]]
