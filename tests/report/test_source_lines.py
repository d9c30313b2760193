"""Every view of a report that was recorded with --source."""

import csv
import io
import re
from pathlib import Path

import pytest

REPORT = Path(__file__).parents[1] / "fixtures/analysis/weather_source.json"
HOTTEST = "0.5 * volume * (q[momentum_x] * q[momentum_x] + q[momentum_z] * q[momentum_z]);"


@pytest.mark.parametrize("view", ["text", "markdown"])
def test_the_hottest_line_comes_first_with_its_stall_and_text(show, view):
    shown = " ".join(show(REPORT, "--format", view).replace("\\", "").split())
    first = re.split(r"weather\.cu:", shown)[1]
    assert first.startswith("60")
    assert "waiting for data from global or local memory" in first
    assert HOTTEST in first


def test_csv_has_the_hottest_line(show):
    first = next(csv.DictReader(io.StringIO(show(REPORT, "--format", "csv"))))
    assert (first["source.line"], first["source.text"]) == ("60", HOTTEST)


def test_the_page_holds_the_text(show):
    assert HOTTEST in show(REPORT, "--format", "html")
