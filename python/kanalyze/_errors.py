"""What this package raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._report import Report


class KanalyzeError(Exception):
    """The base of this package's errors. The message names the cause."""


class ReportError(KanalyzeError, ValueError):
    """A file is not a readable report, or a report lacks what was asked of it."""


class ProfileError(KanalyzeError):
    """A run failed. ``report`` holds what was measured until then, if anything was written."""

    def __init__(self, message: str, status: int = 1, report: Report | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.report = report


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run. ``report`` holds what was measured until then."""

    def __init__(self, report: Report | None = None) -> None:
        super().__init__()
        self.report = report
