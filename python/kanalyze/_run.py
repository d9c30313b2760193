"""Profiles a program from Python."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from . import _process
from ._command import executable
from ._errors import Interrupted, ProfileError
from ._report import Report, StrPath, load

Command = str | os.PathLike[str] | Sequence[StrPath]


def profile(
    command: Command,
    *,
    kernel: str | Iterable[str] | None = None,
    count: int | None = None,
    skip: int | None = None,
    per_kernel: bool = False,
    set: StrPath | None = None,
    metrics: str | Iterable[str] | None = None,
    source: bool = False,
    nvtx_include: str | Iterable[str] | None = None,
    nvtx_exclude: str | Iterable[str] | None = None,
    replay_mode: Literal["auto", "window", "kernel", "application"] | None = None,
    cache_control: Literal["all", "none"] | None = None,
    top: int | None = None,
    kill: bool = False,
    timeout: float | None = None,
    options: Sequence[str] = (),
    output: StrPath | None = None,
    force: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Report:
    """Runs ``command`` under kanalyze and returns the report.

    Keywords mean what the command's options do; ``options`` passes any others. The report is kept
    on disk only if ``output`` names a file. ``env`` adds to this process's environment.
    Raises ProfileError when the program fails or nothing could be measured.
    """
    chosen = {
        "kernel-name": kernel,
        "launch-count": count,
        "launch-skip": skip,
        "per-kernel": per_kernel,
        "set": set,
        "metrics": metrics,
        "source": source,
        "nvtx-include": nvtx_include,
        "nvtx-exclude": nvtx_exclude,
        "replay-mode": replay_mode,
        "cache-control": cache_control,
        "top": top,
        "kill": kill,
        "timeout": timeout,
    }
    words = [word for name, value in chosen.items() for word in _option(name, value)]
    return run([*words, *_words(options), "--", *_words(command)], output, force, cwd, env)


def survey(
    command: Command,
    *,
    counters: bool = False,
    options: Sequence[str] = (),
    output: StrPath | None = None,
    force: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Report:
    """Runs ``kanalyze survey``, which shows where the time goes. Arguments are as for profile.

    With ``counters``, each kernel also gets sampled percentages and a verdict.
    """
    words = ["survey", *_option("counters", counters), *_words(options), "--", *_words(command)]
    return run(words, output, force, cwd, env)


def _option(name: str, value: object) -> list[str]:
    if value is None or value is False:
        return []
    if value is True:
        return [f"--{name}"]
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not values and name in ("kernel-name", "nvtx-include"):
        raise ValueError(f"The list for --{name} is empty. Pass None to select every launch.")
    return [f"--{name}={each}" for each in values]


def _words(command: Command) -> list[str]:
    if isinstance(command, str):
        return shlex.split(command)
    if isinstance(command, os.PathLike):
        return [os.path.abspath(command)]
    return [str(word) for word in command]


def _identity(path: Path) -> tuple[int, int] | None:
    """Tells a new report from an earlier one at the same path."""
    if not path.is_file() or (status := path.stat()).st_size == 0:
        return None
    return status.st_ino, status.st_mtime_ns


def run(
    arguments: list[str],
    output: StrPath | None = None,
    force: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Report:
    """Runs ``kanalyze ARGUMENTS`` and loads what it wrote."""
    with tempfile.TemporaryDirectory(prefix="kanalyze-") as folder:
        path = Path(output).expanduser().absolute() if output else Path(folder, "report.json")
        own = ["--output=" + str(path).replace("%", "%%"), *_option("force", force)]
        subcommand = arguments[:1] if arguments[:1] == ["survey"] else []
        command = [executable(), *subcommand, *own, *arguments[len(subcommand) :]]

        before = _identity(path)
        outcome = _process.run(command, cwd, {**os.environ, **(env or {})})
        report = load(path) if _identity(path) not in (None, before) else None

    if outcome.interrupted:
        raise Interrupted(report)
    if outcome.status != 0:
        message = f"kanalyze ended with status {outcome.status}:\n{outcome.stderr_tail}"
        raise ProfileError(message, outcome.status, report)
    if report is None:
        raise ProfileError(f"kanalyze wrote no report to {path}. Name the file with output=.", 0)
    return report
