"""survey --counters and watch, with the real sampler on a stand-in GPU whose counters read 10."""

import itertools
import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
COMMAND = Path(os.environ.get("KANALYZE_COMMAND", HERE.parents[1] / "build/bin/kanalyze")).resolve()
GPU = COMMAND.parents[1] / "tests/stand_in_gpu"
PROGRAM = [GPU / "marked_program", "lines"]
MACHINES = itertools.count(os.getpid() * 64)


@pytest.fixture
def start():
    """Starts kanalyze on a machine of this test's own."""
    machine = {"STAND_IN_MACHINE": str(next(MACHINES)), "ASAN_OPTIONS": "detect_leaks=0"}
    machine |= {"LD_LIBRARY_PATH": str(GPU), "KANALYZE_CUPTI_DIR": str(GPU)}
    started = []

    def run(*words, stdout=subprocess.PIPE, **variables):
        streams = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | machine | variables
        started.append(subprocess.Popen([COMMAND, *words], env=environment, **streams))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def samplers(uuid):
    command = ["pgrep", "--count", "--full", f"kanalyze_sampler {uuid}$"]
    return int(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def finished(process, path, status=0):
    out, err = process.communicate(timeout=120)
    assert process.returncode == status, err
    return json.loads(path.read_text()), out, err


def test_a_survey_gets_samples_and_counter_tracks(start, tmp_path):
    path, trace = tmp_path / "r.json", tmp_path / "t.json"
    survey = start("survey", "--counters", "--trace", trace, "-o", path, *PROGRAM)
    report, out, err = finished(survey, path)
    assert out.endswith("0 0\n")
    assert "How close the job came" in err
    assert [gpu["device"] for gpu in report["sampling"]] == [0]
    assert all(group["sampled"] for group in report["survey"]["groups"])
    tracks = [
        e["args"] for e in json.loads(trace.read_text())["traceEvents"] if e["name"] == "GPU 0"
    ]
    assert {"sm_pct": 10} in tracks
    assert tracks[-1] == {"sampled": 0}


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        ("cuptiProfilerInitialize", 35, "CAP_PERFMON"),
        ("cuptiPmSamplingSetConfig", 26, "another profiler holds"),
        ("cuptiPmSamplingEnable", 27, "cuptiPmSamplingEnable returned"),
    ],
)
def test_a_survey_that_cannot_sample_completes_and_says_why(start, tmp_path, call, error, cause):
    path = tmp_path / "r.json"
    failure = {"STAND_IN_FAIL": call, "STAND_IN_FAIL_WITH": str(error)}
    report, _, _ = finished(start("survey", "--counters", "-o", path, *PROGRAM, **failure), path)
    assert report["survey"]["launches"] > 0
    assert report["survey"]["kernels"][0]["sampled"] is None
    assert cause in report["survey"]["unknown"]["sampled"]
    assert [warning["code"] for warning in report["warnings"]] == ["no_samples"]
    watch = start("watch", **failure)
    assert cause in watch.communicate(timeout=60)[1]
    assert watch.returncode == 125


def test_watch_prints_plain_lines_into_a_pipe_and_writes_a_report(start, tmp_path):
    path = tmp_path / "w.json"
    watch = start("watch", "--device=1", "--duration=1.5", "--interval=0.5", "-o", path)
    report, out, err = finished(watch, path)
    assert "  1 mean" in err
    assert "\x1b" not in out
    assert re.search(r"^ +\d\.\d s  GPU 1  SM +10\.0 %.* NVLink +n/a$", out, re.M)
    assert [device["ordinal"] for device in report["devices"]] == [1]
    (gpu,) = report["sampling"]
    assert gpu["sm"]["mean_pct"] == gpu["sm"]["peak_pct"] == 10
    assert gpu["nvlink"]["mean_pct"] is None
    assert gpu["unknown"]["nvlink"]
    assert 1e9 < gpu["timeline"]["time_ns"][-1] <= gpu["duration_ns"]


def test_a_sampler_that_was_starved_loses_samples_and_watch_says_so(start, tmp_path):
    path = tmp_path / "w.json"
    watch = start("watch", "--device=0", "--interval=0.25", "-o", path)
    watch.stdout.readline()
    sampler = int(subprocess.check_output(["pgrep", "-P", str(watch.pid), "kanalyze_sample"]))
    os.kill(sampler, signal.SIGSTOP)
    time.sleep(1.5)
    os.kill(sampler, signal.SIGCONT)
    lines = iter(watch.stdout.readline, "")
    assert any("SM     n/a" in line for line in itertools.islice(lines, 100))
    for _ in range(2):
        assert any("SM  10.0 %" in line for line in itertools.islice(lines, 100))
    watch.send_signal(signal.SIGINT)
    report, _, _ = finished(watch, path)
    assert report["sampling"][0]["lost_ns"] > 0.5e9
    assert [warning["code"] for warning in report["warnings"]] == ["samples_lost"]


@pytest.mark.parametrize("sessions", [2, 100])
def test_incomplete_samples_end_sampling_only_when_they_persist(start, tmp_path, sessions):
    path = tmp_path / "w.json"
    silent = {"STAND_IN_SILENT_SESSIONS": str(sessions)}
    report, _, _ = finished(
        start("watch", "--device=0", "--duration=3", "-o", path, **silent), path
    )
    gave_up = any("no complete samples" in warning["message"] for warning in report["warnings"])
    assert gave_up == (sessions == 100)
    assert report["sampling"][0]["sm"]["mean_pct"] == (None if gave_up else 10)


def test_watch_redraws_bars_on_a_terminal(start):
    leader, terminal = pty.openpty()
    watch = start("watch", "--duration=1", "--interval=0.3", stdout=terminal, TERM="xterm")
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):
        while True:
            shown += os.read(leader, 4096)
    os.close(leader)
    assert watch.wait(60) == 0
    assert b"\x1b[18A" in shown
    assert b"peak" in shown


def test_launchers_share_one_sampler_which_outlives_the_first(start, tmp_path):
    paths = [tmp_path / f"{name}.json" for name in "abc"]
    first = start("watch", "--device=0", "--interval=0.25", "-o", paths[0])
    first.stdout.readline()
    second = start("watch", "--device=0", "--interval=0.25", "-o", paths[1])
    second.stdout.readline()
    first.send_signal(signal.SIGINT)
    uuid = finished(first, paths[0])[0]["devices"][0]["uuid"]
    assert samplers(uuid) == 1

    # Replay gets the counters meanwhile, and gives them back.
    measured, _, _ = finished(start("-c1", "-o", paths[2], *PROGRAM), paths[2])
    assert len(measured["launches"]) == 1
    lines = iter(second.stdout.readline, "")
    assert any("SM     n/a" in line for line in itertools.islice(lines, 100))
    assert any("SM  10.0 %" in line for line in itertools.islice(lines, 100))
    second.kill()
    for _ in range(300):
        if samplers(uuid) == 0:
            break
        time.sleep(0.1)
    assert samplers(uuid) == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["./app"], "survey --counters"),
        (["--device=7"], "CUDA sees 2 GPUs"),
        (["--duration=0"], "--duration"),
        (["--interval=0.01"], "at least 0.25"),
    ],
)
def test_watch_refuses_what_cannot_work(start, words, cause):
    watch = start("watch", *words)
    assert cause in watch.communicate(timeout=60)[1]
    assert watch.returncode == 2
