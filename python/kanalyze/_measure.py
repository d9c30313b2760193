"""Profiles a function in the running process."""

from __future__ import annotations

import ctypes
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from ._command import executable
from ._errors import KanalyzeError, ProfileError
from ._report import Report, StrPath, load
from ._run import _option

_Callback = ctypes.CFUNCTYPE(ctypes.c_int)
_one_at_a_time = threading.Lock()


def measure(
    function: Callable[[], object],
    *,
    kernel: str | Iterable[str] | None = None,
    set: StrPath | None = None,
    metrics: str | Iterable[str] | None = None,
    cache_control: Literal["all", "none"] | None = None,
) -> Report:
    """Measures the kernels that ``function`` launches, here and with this process's variables.

    It is called twice, and then once for each pass of the counters. Every call has to launch the
    same kernels, and nothing that it changes is restored. Keywords are as for profile.
    Raises what the function raises, and ProfileError when nothing could be measured.
    """
    if not callable(function):
        raise TypeError("measure takes a function, not its result: measure(lambda: a @ b).")
    chosen = {"kernel-name": kernel, "set": set, "metrics": metrics, "cache-control": cache_control}
    options = [word for name, value in chosen.items() for word in _option(name, value)]
    if not _one_at_a_time.acquire(blocking=False):
        raise KanalyzeError("Another kanalyze.measure is under way in this process.")
    try:
        with tempfile.TemporaryDirectory(prefix="kanalyze-") as folder:
            library = _half("plan", *options, "--", folder)
            _call_for_each_pass(library, Path(folder, "plan.json"), function)
            path = Path(folder, "report.json")
            name = getattr(function, "__qualname__", type(function).__name__)
            _half("report", "--output=" + str(path).replace("%", "%%"), "--", folder, name)
            return load(path)
    finally:
        _one_at_a_time.release()


def _half(*words: str) -> str:
    done = subprocess.run(
        [executable(), "--in-process", *words], stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode != 0:
        raise ProfileError(done.stderr.decode(errors="replace").strip(), done.returncode)
    return os.fsdecode(done.stdout)


def _call_for_each_pass(library: str, plan: Path, function: Callable[[], object]) -> None:
    raised: list[BaseException] = []

    def call() -> int:
        try:
            function()
        except BaseException as error:  # It cannot pass through the library.
            raised.append(error)
        return len(raised)

    try:
        entry = ctypes.CDLL(library).kanalyze_measure
    except OSError as error:
        raise KanalyzeError(f"Cannot load {library}: {error}.") from None
    failed = entry(os.fsencode(plan), _Callback(call))
    if raised:
        raise raised[0]
    if failed:
        raise ProfileError(f"Cannot write to {plan.parent}. Set TMPDIR to a folder with room.", 125)
