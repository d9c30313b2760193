"""Sampled figures in every command that reads reports, on recordings from an H100."""

import copy
import csv
import io
import json
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures/sampled"


@pytest.fixture
def weather():
    return json.loads((FIXTURES / "weather.json").read_text())


@pytest.fixture
def run(command, tmp_path):
    """Runs kanalyze with each dict among the words as a report file."""

    def call(*words, status=0):
        words = list(words)
        for index, word in enumerate(words):
            if isinstance(word, dict):
                words[index] = tmp_path / f"synthetic-{index}.json"
                words[index].write_text(json.dumps(word))
        done = subprocess.run([command, *words], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return call


def changed(report, kernel, slower=1, **figures):
    """A synthetic second run."""
    report = copy.deepcopy(report)
    for row in report["survey"]["kernels"] + report["survey"]["groups"]:
        if row["label"] == kernel:
            row |= {name: slower * row[name] for name in ("total_ns", "mean_ns") if name in row}
            row["sampled"] |= {name: row["sampled"][name] + by for name, by in figures.items()}
    return report


def test_the_summary_leads_with_the_step_and_fits_a_screen(show, weather):
    lines = show(weather).splitlines()
    assert lines[3].startswith("A step takes 340 us")
    assert len(lines) <= 60
    row = next(line for line in lines if line.startswith("  compute_tendencies_z "))
    assert row.split()[6:] == ["21", "15", "12", "82", "61", "6", "2,055", "memory"]
    assert any("pack_edges. Unknown: too few" in line for line in lines)


def test_csv_has_figures_with_their_bounds_and_leaves_the_unknown_empty(show, weather):
    def rows(*options):
        return list(csv.DictReader(io.StringIO(show(weather, "--format=csv", *options))))

    for listed in (rows(), rows("--rows=groups")):
        assert listed[0]["sampled.verdict.limiter"] == "dram"
        assert 0 < float(listed[0]["sampled.errors.dram_pct"]) < 15
        assert listed[-1]["sampled.dram_pct"] == ""
    assert float(rows("--rows=sampling")[0]["dram.peak_pct"]) > 40
    by_line = rows("--group-by=line")
    assert by_line[0]["name"] == "Solver::step"
    assert sum(int(row["launches"]) for row in by_line) == weather["survey"]["launches"]


def test_rows_keep_durations_apart_unless_they_are_grouped_by_kernel(show):
    report = json.loads((FIXTURES / "known_traffic.json").read_text())
    report["survey"]["steps"] = None
    shapes = [line for line in show(report).splitlines() if line.startswith("  read_words")]
    assert [line.split()[2] for line in shapes[:2]] == ["255", "65.7"]
    next(g for g in report["survey"]["groups"] if g["label"] == "read_words")["grid"][0] = 7
    assert "7 of 256" in show(report)
    assert show(report, "--group-by=kernel").count("  read_words") == 1
    assert "--format csv" in show(report, "--group-by=line", "--format=json", status=2)


def test_selecting_kernels_keeps_the_timeline_pointing_at_them(show, weather):
    report = json.loads(show(weather, "--format=json", "-k", "apply"))
    assert {group["label"] for group in report["survey"]["groups"]} == {"apply_tendencies"}
    groups = set(report["sampling"][0]["timeline"]["groups"]) - {None}
    assert 0 in groups
    assert max(groups) < len(report["survey"]["groups"])


def test_diff_names_only_figures_that_moved_beyond_their_bounds(run, weather):
    after = changed(weather, "apply_tendencies", slower=1.5, dram_pct=-27, sm_pct=0.5)
    changes = json.loads(run("diff", "--format=json", weather, after))["changes"]
    assert (changes[0]["label"], changes[0]["status"]) == ("apply_tendencies", "slower")
    assert changes[0]["change_pct"] == pytest.approx(50)
    assert [reason["field"] for reason in changes[0]["reasons"]] == ["sampled.dram_pct"]
    assert {change["status"] for change in changes[1:]} == {"unchanged"}


def test_check_gates_sampled_figures_and_traced_times(run, weather, tmp_path):
    def check(rule, report, *options, status):
        (tmp_path / "rules.toml").write_text(f'[[rule]]\nfield = "sampled.dram_pct"\n{rule}')
        return run("check", "--rules=rules.toml", *options, report, status=status)

    check('kernel = "apply"\nmin = 70', weather, status=0)
    assert "(sampled," in check('kernel = "apply"\nmin = 95', weather, status=1)
    assert "burst" in check('kernel = "pack_edges"\nmin = 1', weather, status=1)
    assert "no_match" in check('kernel = "absent"\nmin = 1', weather, "--format=json", status=1)
    for by, status in ((-5, 0), (-30, 1)):
        after = changed(weather, "apply_tendencies", dram_pct=by)
        rule = 'exclude = "pack_edges"\nmax_decrease_pct = 1'
        said = check(rule, after, "--baseline", weather, status=status)
        assert "2 skipped" in said  # Each has under 1 % of the time, and no figure.
    slower = changed(weather, "apply_tendencies", slower=1.2)
    run("check", "--max-slowdown=5", "--baseline", weather, weather)
    assert "apply" in run("check", "--max-slowdown=5", "--baseline", weather, slower, status=1)


def test_merge_sums_the_surveys_of_ranks_and_keeps_each_gpu(run, weather, tmp_path):
    other = changed(weather, "apply_tendencies", dram_pct=-20)
    other["host"] = other["devices"][0]["uuid"] = "synthetic"
    run("merge", "-o", "all.json", weather, other)
    merged = json.loads((tmp_path / "all.json").read_text())
    assert [gpu["device"] for gpu in merged["sampling"]] == [0, 1]
    assert merged["survey"]["launches"] == 2 * weather["survey"]["launches"]
    before, after = (report["survey"]["kernels"][1] for report in (weather, merged))
    assert after["launches"] == 2 * before["launches"]
    assert after["sampled"]["dram_pct"] == pytest.approx(
        before["sampled"]["dram_pct"] - 10, abs=0.1
    )
    for gpu in merged["sampling"]:
        groups = set(gpu["timeline"]["groups"]) - {None}
        assert {merged["survey"]["groups"][index]["device"] for index in groups} == {gpu["device"]}
    assert "repeats" in run("merge", "-o", "twice.json", weather, weather, status=2)


def test_a_survey_from_before_groups_compares_and_merges_whole(run, weather, tmp_path):
    old = copy.deepcopy(weather) | {"host": "synthetic"}
    del old["survey"]["groups"], old["sampling"]
    changes = json.loads(run("diff", "--format=json", old, weather))["changes"]
    assert {change["status"] for change in changes} == {"unchanged"}
    run("merge", "-o", "all.json", weather, old)
    survey = json.loads((tmp_path / "all.json").read_text())["survey"]
    assert sum(group["launches"] for group in survey["groups"]) == survey["launches"]
