"""save, rerun, tune and their Python forms, on the stand-in driver.

Its kernels do their work by name, and what they write depends on the grid but not on the block.
"""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import kanalyze

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests/fixtures/saved/variables.launch"
COMMAND = Path(os.environ["KANALYZE_COMMAND"])
STAND_IN = COMMAND.parents[1] / "tests/stand_in_gpu"
PROGRAM = [STAND_IN / "random_program", 1, "short"]


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(STAND_IN))
    monkeypatch.setenv("KANALYZE_CUPTI_DIR", str(STAND_IN))
    monkeypatch.setenv("STAND_IN_ARENA", str(1 << 38))
    monkeypatch.setenv("STAND_IN_MACHINE", str(os.getpid()))


def command(*words, **keywords):
    return subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, **keywords)


def save(*features, kernel="plain", options=()):
    done = command("save", "-k", kernel, *options, "-fo", "x.launch", *PROGRAM, *features)
    assert done.returncode == 0, done.stderr
    return done


def run(name, *options, status=0):
    done = command(name, "x.launch", *options, "-fo", "x.json")
    assert done.returncode == status, done.stdout + done.stderr
    report = json.loads(Path("x.json").read_text())
    jsonschema.validate(report, json.loads((ROOT / "schema/report.schema.json").read_text()))
    (launch,) = report["launches"]
    return launch, " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("features", "kernel"),
    [
        ("direct", "plain"),
        ("table large", "plain"),
        ("past_end before_start", "plain"),
        ("in_struct pool", "in_struct"),
        ("with_variable", "with_variable"),
        ("graphs copies", "plain"),
    ],
)
def test_each_launch_reruns_with_its_results_and_the_program_is_unharmed(features, kernel):
    program = list(map(str, [*PROGRAM, *features.split()]))
    alone = subprocess.run(program, capture_output=True, text=True).stdout
    for skip in (0, 1):
        assert save(*features.split(), kernel=kernel, options=["-s", skip]).stdout == alone
        launch, text = run("rerun", "--no-counters")
        assert launch["rerun"]["matches"] is True
        assert launch["duration_ns"] == launch["rerun"]["duration_ns"] >= 1000
        assert "its results match exactly" in text
    assert Path("x.launch").stat().st_mode & 0o777 == 0o600


def test_a_changed_launch_is_timed_against_the_saved_one_and_has_counters():
    save()
    launch, text = run("rerun", "--with", STAND_IN / "kernels.cubin", "-k", "prints", "--block=64")
    assert (launch["kernel"], launch["block"]) == ("prints", [64, 1, 1])
    assert launch["passes"] > 1
    assert launch["rerun"]["speedup_range"] == [1, 1]
    assert "is as fast as before" in text
    assert text.startswith("prints from")  # Nothing that the kernel prints comes first.
    assert "its results match exactly" in " ".join(command("report", "x.json").stdout.split())


def test_the_reports_of_two_reruns_can_be_compared_and_gated():
    save()
    run("rerun")
    Path("x.json").rename("old.json")
    run("rerun", "--with", STAND_IN / "kernels.cubin")
    assert "1 unchanged" in command("diff", "old.json", "x.json").stdout
    assert command("check", "x.json", "--baseline", "old.json").returncode == 0


def test_a_build_that_did_not_change_the_kernel_is_pointed_out():
    save()
    _, text = run("rerun", "--with", STAND_IN / "kernels.cubin", "--no-counters")
    assert "its instructions are those of the saved kernel" in text


def test_other_results_exit_with_1_and_still_give_a_report():
    save()
    launch, text = run("rerun", "--grid", 9999, status=1)
    assert launch["rerun"]["matches"] is False
    assert launch["rerun"]["difference"]["place"].endswith("of argument 2")
    assert "RESULTS DIFFER" in text


def test_a_hidden_write_is_refused_unless_all_memory_is_saved():
    Path("x.launch").write_text("earlier")
    done = command("save", "-k", "plain", "-fo", "x.launch", *PROGRAM, "disguised")
    assert done.returncode == 125
    assert "--all-memory" in done.stderr
    assert (os.listdir(), Path("x.launch").read_text()) == (["x.launch"], "earlier")
    save("disguised", options=["--all-memory"])
    assert run("rerun", "--no-counters")[0]["rerun"]["matches"] is True


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["-k", "allocates", *PROGRAM, "allocates"], 125, "malloc"),
        (["-k", "plane", *PROGRAM], 125, "plain"),
        (PROGRAM, 2, "-k"),
    ],
)
def test_save_says_why_it_saved_nothing(words, status, cause):
    done = command("save", *words)
    assert (done.returncode, os.listdir()) == (status, [])
    assert cause in done.stderr


def test_a_full_disk_leaves_nothing_and_spares_the_program():
    done = command("save", "-k", "plain", "sh", "-c", 'ulimit -f 5; exec "$@"', "-", *PROGRAM)
    assert (done.returncode, os.listdir()) == (125, [])
    assert "could not be written: File too large" in done.stderr
    assert "host functions ran" in done.stdout


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


@pytest.mark.parametrize("name", ["rerun", "tune"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:20], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "damaged"),
        (lambda data: b'{"schema_version": 1, "launches": []}', "kanalyze report"),
        (lambda data: data[:16] + struct.pack("<I", 2) + data[20:], "Upgrade"),
        (lambda data: flipped(data, len(data) - 40), "checksum"),
        (lambda data: flipped(data, len(data) // 2), "checksum"),
        (lambda data: flipped(data, struct.unpack_from("<Q", data, 24)[0] - 2), "checksum"),
    ],
)
def test_a_damaged_or_foreign_file_exits_with_2_and_names_the_cause(name, spoil, cause):
    Path("x.launch").write_bytes(spoil(FIXTURE.read_bytes()))
    done = command(name, "x.launch", env={"PATH": os.environ["PATH"]})
    assert (done.returncode, os.listdir()) == (2, ["x.launch"])
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-k", "in_struct"], "other parameters: 1 of 32 bytes"),
        (["-k", "plane"], "Pick one with -k:\n  plain"),
        (["-k", "regex:^p"], "2 kernels"),
        (["--with", __file__], "holds no kernel"),
        (["--with", "missing.cu"], "No such file"),
        (["--block", "32,0"], "three sizes"),
        (["--block", "64,32"], "1,024"),
        (["--tolerance", "1e-3"], "go together"),
        (["--as", "int", "--tolerance", "1"], "Whole numbers"),
        (["-fo", "x.launch"], "would destroy"),
        (["--nvcc-flags=-DN=4"], "--with FILE.cu"),
    ],
)
def test_a_change_that_cannot_work_exits_with_2_and_leaves_the_file(options, cause):
    save()
    before = Path("x.launch").read_bytes()
    done = command("rerun", "x.launch", *options)
    assert (done.returncode, os.listdir()) == (2, ["x.launch"])
    assert cause in done.stderr
    assert Path("x.launch").read_bytes() == before


def test_tune_recommends_nothing_where_nothing_is_faster():
    save()
    launch, text = run("tune", "--set=sol")
    variants = launch["rerun"]["variants"]
    assert len(variants) > 3
    assert not any(variant["recommended"] for variant in variants)
    assert launch["rerun"]["speedup"] is None
    assert text.startswith(f"None of {len(variants)} variants")
    assert "has no PTX" in text


def test_python_saves_reruns_and_compares_variants():
    saved = kanalyze.save(PROGRAM, "x.launch", kernel="plain")
    cubin = (STAND_IN / "kernels.cubin").read_bytes()
    assert saved.rerun(cubin, block=(32, 2), counters=False).matches is True
    assert saved.rerun(grid=9999, counters=False).matches is False
    assert saved.rerun(kanalyze.Variant(cubin), grid=9999, counters=False).matches is False
    variants = {
        'the "same"': cubin,
        "wrong": kanalyze.Variant(grid=9999),
        "unfit": kanalyze.Variant(kernel="in_struct"),
        "no code": b"text",
    }
    tried = saved.compare(variants)
    table = tried.variants.set_index("name")
    assert table["matches"].dropna().to_dict() == {'the "same"': True, "wrong": False}
    assert "other parameters" in table["failure"]["unfit"]
    assert "holds no kernel" in table["failure"]["no code"]
    assert tried.best is None
    with pytest.raises(kanalyze.ProfileError, match="other parameters"):
        saved.rerun(kernel="in_struct")
    with pytest.raises(kanalyze.ReportError, match="not a saved launch"):
        kanalyze.SavedLaunch(__file__)


def test_python_keeps_a_launch_of_a_program_that_fails_later():
    failing = ["sh", "-c", '"$@"; exit 3', "-", *PROGRAM]
    with pytest.warns(UserWarning, match="status 3"):
        kanalyze.save(failing, "x.launch", kernel="plain")
    assert (
        kanalyze.SavedLaunch("x.launch", dtype=float, tolerance=0.1).rerun(counters=False).matches
    )
    with pytest.raises(kanalyze.ProfileError):
        kanalyze.save(failing, "x.launch", kernel="plane", force=True)


def test_measure_calls_a_function_once_a_pass_in_a_process_that_has_started_cuda():
    script = Path(__file__).with_name("measure_on_stand_in.py")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
