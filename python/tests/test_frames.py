import json
from pathlib import Path

import pytest

import kanalyze
from kanalyze._frames import GROUP_FIELDS

ROOT = Path(__file__).parents[2]


def test_sampled_figures_are_columns_and_the_timeline_is_a_frame():
    report = kanalyze.load(ROOT / "tests/fixtures/sampled/weather.json")
    groups = report.survey["groups"]
    assert groups["sampled.verdict.limiter"][0] == "dram"
    assert groups["sampled.dram_pct"].isna().any()
    assert groups.groupby("shape")["launches"].sum().sum() == report.survey["launches"]
    timeline = report.timeline.dropna(subset="dram_pct")
    lengths = timeline["end_ns"] - timeline["start_ns"]
    mean = (timeline["dram_pct"] * lengths).sum() / lengths.sum()
    assert mean == pytest.approx(report.sampling["dram.mean_pct"][0], rel=0.05)


def test_launches_group_by_range_and_shape_and_lack_no_column():
    data = json.loads((ROOT / "samples/recorded/weather.json").read_text())
    for launch in data["launches"]:
        launch |= {"roofline": None, "efficiency": None, "grid": [8, 2, 1], "block": [128, 1, 1]}
    data["launches"][0]["nvtx"] = ["step", "x"]
    launches = kanalyze.Report(data).launches
    assert launches.groupby(["range", "shape"]).size()["step / x", "8x2 of 128"] == 1
    for column in ("roofline.roof_pct", "efficiency.l1_hit_pct", "origin.line", "rerun.speedup"):
        assert (2 * launches[column]).isna().all()
    assert "roofline" not in launches


@pytest.mark.parametrize("group", GROUP_FIELDS)
def test_the_promised_columns_are_in_the_schema(group):
    schema = json.loads((ROOT / "schema/report.schema.json").read_text())
    fields = set(schema["$defs"][group.capitalize()]["properties"])
    promised = {field.partition(".")[0] for field in GROUP_FIELDS[group].split()}
    assert promised <= fields
    assert promised == fields or group not in ("roofline", "efficiency")


def test_survey_asks_for_counters(monkeypatch):
    monkeypatch.setattr(kanalyze._run, "run", lambda words, *_: words)
    assert kanalyze.survey("./app", counters=True) == ["survey", "--counters", "--", "./app"]
