"""Runs the command so that its output reaches a notebook cell, and Ctrl-C reaches it."""

from __future__ import annotations

import codecs
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TextIO

_KEPT_CHARACTERS = 4000
_POLL_S = 0.2
# Ctrl-C usually reaches the whole process group. A second one would cut the report short.
_INTERRUPT_GRACE_S = 2.0


@dataclass
class Outcome:
    status: int
    stderr_tail: str
    interrupted: bool


class _Relay:
    """Copies one pipe to one Python stream, and remembers how it ended."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.tail = ""

    def copy(self, descriptor: int) -> bool:
        data = os.read(descriptor, 1 << 20)
        text = self._decoder.decode(data, final=not data)
        self.tail = (self.tail + text)[-_KEPT_CHARACTERS:]
        self._stream.write(text)
        self._stream.flush()
        return bool(data)


def _follow(process: subprocess.Popen[bytes], pipes: selectors.BaseSelector, due: float) -> None:
    """Relays until the process ends: a daemon that it started may hold the pipes for ever."""
    while True:
        ended = process.poll() is not None
        for key, _ in pipes.select(0 if ended else _POLL_S):
            if not key.data.copy(key.fd):
                pipes.unregister(key.fileobj)
        if ended:
            return
        if not pipes.get_map():
            process.wait()
        elif time.monotonic() > due:
            process.send_signal(signal.SIGINT)
            due = float("inf")


def run(
    command: Sequence[str], cwd: str | os.PathLike[str] | None, env: Mapping[str, str] | None
) -> Outcome:
    sys.stdout.flush()
    # Outside a notebook the program keeps the real stdout, which may be a terminal.
    stdout = None if sys.stdout is sys.__stdout__ else subprocess.PIPE
    errors = _Relay(sys.stderr)
    interrupted = False
    with (
        subprocess.Popen(command, cwd=cwd, env=env, stdout=stdout, stderr=subprocess.PIPE) as child,
        selectors.DefaultSelector() as pipes,
    ):
        for pipe, relay in ((child.stdout, _Relay(sys.stdout)), (child.stderr, errors)):
            if pipe is not None:
                pipes.register(pipe, selectors.EVENT_READ, relay)
        try:
            _follow(child, pipes, float("inf"))
        except KeyboardInterrupt:
            interrupted = True
            _follow(child, pipes, time.monotonic() + _INTERRUPT_GRACE_S)
    status = child.returncode if child.returncode >= 0 else 128 - child.returncode
    return Outcome(status, errors.tail.strip(), interrupted)
