"""Per-kernel hardware counters of NVIDIA GPUs: run the profiler and work with its reports.

The ``kanalyze`` command does all measuring and analysis. pandas and matplotlib are imported on
first use, because the command starts through this package.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._errors import Interrupted, KanalyzeError, ProfileError, ReportError
from ._measure import measure
from ._report import Report, load
from ._run import profile, survey
from ._saved import Rerun, SavedLaunch, Variant, save

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = [
    "Interrupted",
    "KanalyzeError",
    "ProfileError",
    "Report",
    "ReportError",
    "Rerun",
    "SavedLaunch",
    "Variant",
    "load",
    "measure",
    "profile",
    "save",
    "survey",
]


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Called by ``%load_ext kanalyze``."""
    from ._magic import KanalyzeMagics

    shell.register_magics(KanalyzeMagics)
