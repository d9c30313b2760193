"""A report file, as pandas frames."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _display, _frames, _roofline
from ._command import executable
from ._errors import ReportError

if TYPE_CHECKING:
    import pandas as pd
    from IPython.display import HTML
    from matplotlib.axes import Axes

SCHEMA_VERSION = 1
_TABLES = ("devices", "launches", "kernels", "unmeasured", "warnings", "sampling")

Record = dict[str, Any]
StrPath = str | os.PathLike[str]


def load(path: StrPath) -> Report:
    """Reads a report. Raises OSError for a file that cannot be read, else ReportError."""
    try:
        data = json.loads(Path(path).expanduser().read_bytes())
    except RecursionError:
        raise ReportError(f"{path} is nested too deeply to be a kanalyze report.") from None
    except ValueError as error:
        raise ReportError(f"{path} is cut short or is not JSON: {error}.") from None
    _check_shape(data, path)
    return Report(data)


def _check_shape(data: object, path: StrPath) -> None:
    if not (isinstance(data, dict) and "launches" in data and "schema_version" in data):
        raise ReportError(f"{path} is JSON, but not a kanalyze report.")
    version = data["schema_version"]
    if type(version) is not int or version < 1:
        raise ReportError(f"{path} is damaged: its schema_version is {version!r}.")
    if version > SCHEMA_VERSION:
        raise ReportError(
            f"{path} has schema version {version}, which is newer than this release reads "
            f"({SCHEMA_VERSION}). Upgrade kanalyze."
        )
    for name in _TABLES:
        rows = data.get(name, [])
        if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
            raise ReportError(f"{path} is damaged: '{name}' is not a list of objects.")


class Report:
    """One run. Nested fields are columns with dotted names; what is unknown is NaN."""

    def __init__(self, data: Record) -> None:
        self.data = data
        """The JSON document."""

    def _rows(self, table: str) -> list[Record]:
        return list(self.data.get(table, []))

    @cached_property
    def launches(self) -> pd.DataFrame:
        """One row a measured launch, with the short name of its kernel as ``label``.

        ``range`` and ``shape`` are texts, so that rows can be grouped by them.
        """
        labels = {_display.kernel_key(row): row.get("label") for row in self._rows("kernels")}
        rows = [
            {"label": labels.get(_display.kernel_key(row)) or row.get("kernel"), **row}
            for row in map(_frames.with_keys, self._rows("launches"))
        ]
        return _frames.frame(
            rows, ["label", "id", "kernel", "duration_ns", "verdict.bound"], "launches"
        )

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """One row a kernel: the roll-up of its launches."""
        columns = ["kernel", "label", "launches", "total_duration_ns", "verdict.bound"]
        return _frames.frame(self._rows("kernels"), columns)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """One row for each finding of each kernel."""
        rows = [
            {"label": kernel.get("label"), **finding, "kernel": kernel.get("kernel")}
            for kernel in self._rows("kernels")
            for finding in kernel.get("findings", [])
        ]
        columns = ["label", "id", "summary", "evidence", "advice", "estimated_speedup", "kernel"]
        return _frames.frame(rows, columns)

    @cached_property
    def devices(self) -> pd.DataFrame:
        """The GPUs. A launch's ``device`` is a row number here."""
        return _frames.frame(self._rows("devices"), ["name", "chip"])

    @cached_property
    def unmeasured(self) -> pd.DataFrame:
        """Selected launches that have no counters, each with the reason."""
        return _frames.frame(self._rows("unmeasured"), ["kernel", "code", "reason"])

    @cached_property
    def warnings(self) -> pd.DataFrame:
        return _frames.frame(self._rows("warnings"), ["code", "message"])

    @cached_property
    def survey(self) -> dict[str, Any]:
        """The survey's fields, with its lists as frames. Empty for a report without a survey."""
        survey = dict(self.data.get("survey") or {})
        if "groups" in survey:
            survey["groups"] = [_frames.with_keys(row) for row in survey["groups"]]
        return {
            name: _frames.frame(value, [], f"survey.{name}")
            if isinstance(value, list) and all(isinstance(row, dict) for row in value)
            else value
            for name, value in survey.items()
        }

    @cached_property
    def sampling(self) -> pd.DataFrame:
        """One row a sampled GPU: how close it came to each limit, on average and at its peak."""
        rows = [
            {name: value for name, value in row.items() if name != "timeline"}
            for row in self._rows("sampling")
        ]
        return _frames.frame(rows, ["device", "duration_ns", "sm.mean_pct", "dram.mean_pct"])

    @cached_property
    def timeline(self) -> pd.DataFrame:
        """One row for each span of time of each sampled GPU, with its percentages of peak."""
        rows = [span for gpu in self._rows("sampling") for span in _frames.spans(gpu)]
        return _frames.frame(rows, ["device", "start_ns", "end_ns", "sm_pct", "dram_pct"])

    def roofline(self, level: _roofline.Level = "dram", ax: Axes | None = None) -> Axes:
        """Plots each launch's FLOP/s against its FLOPs per byte of ``level``, under the roofs."""
        return _roofline.plot(self.launches, level, ax)

    def render(self, format: Literal["text", "json", "csv", "markdown", "html"] = "text") -> str:
        """What ``kanalyze report --format FORMAT`` prints."""
        with self._as_file() as path:
            done = subprocess.run(
                [executable(), "report", "--format", format, path],
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        if done.returncode != 0:
            raise ReportError(done.stderr.strip())
        return done.stdout

    def interactive(self, height: int = 700) -> HTML:
        """The full HTML report, with its charts, for a notebook cell."""
        from IPython.display import HTML

        return HTML(_display.frame(self.render("html"), height))

    def save(self, path: StrPath) -> None:
        """Writes the report as JSON. After a failure, an earlier file at ``path`` is intact."""
        if Path(path).suffix.lower() in (".html", ".csv", ".md", ".txt"):
            raise ValueError(f"save writes JSON, not {Path(path).suffix}. render gives the others.")
        target = Path(path).expanduser().resolve()
        with self._as_file(target.parent) as written:
            written.replace(target)

    @contextmanager
    def _as_file(self, parent: Path | None = None) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix=".kanalyze-", dir=parent) as folder:
            path = Path(folder, "report.json")
            path.write_text(json.dumps(self.data) + "\n", encoding="utf-8")
            yield path

    def __repr__(self) -> str:
        return f"<kanalyze.Report: {_display.headline(self.data)}>"

    def _repr_html_(self) -> str:
        return _display.summary(self.data)
