"""Finds the ``kanalyze`` program, and is the console script that becomes it."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from ._errors import KanalyzeError

BUNDLED = Path(__file__).parent / "bin" / "kanalyze"


def executable() -> str:
    """``$KANALYZE_COMMAND``, else the wheel's own program, else the one on ``PATH``."""
    if chosen := os.environ.get("KANALYZE_COMMAND"):
        found = shutil.which(chosen)
        if found is None:
            raise KanalyzeError(f"KANALYZE_COMMAND is {chosen!r}, which is not a program.")
    else:
        found = shutil.which(BUNDLED) or shutil.which("kanalyze")
        if found is None:
            raise KanalyzeError(
                "The kanalyze command was not found. Install the wheel, or set KANALYZE_COMMAND."
            )
    return os.path.abspath(found)


def _original_environment() -> Mapping[bytes, bytes]:
    """The environment before Python's start-up, which sets LC_CTYPE in the C locale."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return os.environb
    pairs = (entry.partition(b"=") for entry in entries)
    return {name: value for name, _, value in pairs if name}


def main() -> NoReturn:
    """Replaces this process, leaving no trace of Python for the profiled program to inherit."""
    # Python ignores these two, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(BUNDLED, ["kanalyze", *sys.argv[1:]], _original_environment())
    except OSError as error:
        print(f"kanalyze: cannot run {BUNDLED}: {error.strerror}. Reinstall it.", file=sys.stderr)
        sys.exit(126)
