"""A saved launch, whose variants can be run and compared without its program."""

from __future__ import annotations

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _frames, _process
from ._command import executable
from ._errors import Interrupted, ProfileError, ReportError
from ._report import Record, Report, StrPath, load
from ._run import Command, _option, _words

if TYPE_CHECKING:
    import pandas as pd

Shape = int | Sequence[int]
_MAGIC = b"KANALYZE-LAUNCH\n"


@dataclass(frozen=True)
class Variant:
    """A change to a saved launch. What is None stays as it was saved.

    ``code`` is the path of anything that ``--with`` takes, the bytes of a cubin or fatbin, the text
    of PTX or CUDA C++, or a compiled Triton kernel, which brings its name, block and shared memory.
    """

    code: object = None
    kernel: str | None = None
    grid: Shape | None = None
    block: Shape | None = None
    shared: int | None = None
    nvcc_flags: Sequence[str] = ()

    def _settings(self, stem: Path) -> dict[str, Any]:
        """By the keys of a file of variants. Code that is in memory is written next to ``stem``."""
        code, own = _from_triton(self.code) if hasattr(self.code, "asm") else (self.code, {})
        given = {
            "with": _as_file(code, stem),
            "kernel": self.kernel,
            "grid": _shape(self.grid),
            "block": _shape(self.block),
            "shared": self.shared,
            "nvcc_flags": _words(self.nvcc_flags) or None,
        }
        return own | {key: value for key, value in given.items() if value is not None}


def _from_triton(compiled: Any) -> tuple[bytes, dict[str, Any]]:
    metadata = compiled.metadata
    if getattr(metadata, "num_ctas", 1) != 1:
        raise ValueError("A Triton kernel with num_ctas above 1 cannot stand in for another.")
    block = str(32 * metadata.num_warps)
    return compiled.asm["cubin"], {
        "kernel": metadata.name,
        "block": block,
        "shared": metadata.shared,
    }


def _shape(shape: Shape | None) -> str | None:
    if shape is None:
        return None
    return ",".join(map(str, shape)) if isinstance(shape, Iterable) else str(shape)


def _as_file(code: object, stem: Path) -> str | None:
    if code is None:
        return None
    if isinstance(code, bytes | bytearray):
        path, content = stem.with_suffix(".bin"), bytes(code)
    elif isinstance(code, str) and "{" in code and ("__global__" in code or ".entry" in code):
        path, content = stem.with_suffix(".cu" if "__global__" in code else ".ptx"), code.encode()
    elif isinstance(code, str | os.PathLike):
        return str(Path(code).expanduser().absolute())
    else:
        raise TypeError(
            f"A {type(code).__name__} is not GPU code. Of a Triton function, pass what its launch "
            "or its warmup returns."
        )
    path.write_bytes(content)
    return str(path)


def _kanalyze(
    words: Sequence[str], cwd: StrPath | None = None, env: Mapping[str, str] | None = None
) -> _process.Outcome:
    outcome = _process.run([executable(), *words], cwd, {**os.environ, **(env or {})})
    if outcome.interrupted:
        raise Interrupted()
    return outcome


def _failure(outcome: _process.Outcome) -> ProfileError:
    message = f"kanalyze ended with status {outcome.status}:\n{outcome.stderr_tail}"
    return ProfileError(message, outcome.status)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _identity(path: Path) -> int | None:
    """Changes when a file is replaced."""
    return path.stat().st_ino if path.exists() else None


def _output(path: Path) -> str:
    return "--output=" + str(path).replace("%", "%%")


class Rerun(Report):
    """The report of a rerun or a tuning, with the answer as attributes."""

    @property
    def result(self) -> Record:
        """The launch's ``rerun`` object."""
        return dict(self.data["launches"][0]["rerun"])

    @property
    def matches(self) -> bool | None:
        """Whether the results are the saved ones. None when that cannot be told."""
        return self.result["matches"]  # type: ignore[no-any-return]

    @property
    def speedup(self) -> float | None:
        """Over the saved kernel: that of the change, or of the best recommended variant."""
        return self.result["speedup"]  # type: ignore[no-any-return]

    @property
    def variants(self) -> pd.DataFrame:
        """One row for each variant that was tried, the fastest first."""
        columns = ["name", "speedup", "matches", "recommended"]
        return _frames.frame(self.result["variants"], columns)

    @property
    def best(self) -> str | None:
        """The name of the fastest variant that beats the saved kernel and whose results match."""
        return next((row["name"] for row in self.result["variants"] if row["recommended"]), None)


class SavedLaunch:
    """A file that ``kanalyze save`` wrote. Running it runs the GPU code in it.

    ``dtype``, ``tolerance`` and ``abs_tolerance`` say what still counts as the same results, and
    ``options`` are passed to every ``rerun`` and ``tune``.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        dtype: object = None,
        tolerance: float | None = None,
        abs_tolerance: float | None = None,
        cache_control: Literal["all", "none"] | None = None,
        options: Sequence[str] = (),
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        with self.path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ReportError(f"{path} is not a saved launch. kanalyze.save writes one.")
        # NumPy's types, and "torch.float32". Python's float is C's double.
        name = "float64" if dtype is float else getattr(dtype, "__name__", dtype)
        type_name = None if name is None else str(name).removeprefix("torch.")
        self._options = [
            *_option("as", type_name),
            *_option("tolerance", tolerance),
            *_option("abs-tolerance", abs_tolerance),
            *_option("cache-control", cache_control),
            *_words(options),
        ]

    def rerun(
        self,
        code: object = None,
        *,
        kernel: str | None = None,
        grid: Shape | None = None,
        block: Shape | None = None,
        shared: int | None = None,
        nvcc_flags: Sequence[str] = (),
        set: StrPath | None = None,
        source: bool = False,
        counters: bool = True,
    ) -> Rerun:
        """Runs the launch, as it is or with the changes of a Variant.

        Results that differ are no error: see ``matches``. Raises ProfileError if it cannot run.
        """
        given: dict[str, Any] = {"kernel": kernel, "grid": grid, "block": block, "shared": shared}
        given["nvcc_flags"] = nvcc_flags or None
        variant = replace(
            code if isinstance(code, Variant) else Variant(code),
            **{name: value for name, value in given.items() if value is not None},
        )
        with tempfile.TemporaryDirectory(prefix="kanalyze-") as folder:
            settings = variant._settings(Path(folder, "variant"))
            flags = " ".join(map(_quoted, settings.pop("nvcc_flags", [])))
            settings["kernel-name"] = settings.pop("kernel", None)
            settings |= {"nvcc-flags": flags or None, "set": set, "source": source}
            settings["no-counters"] = not counters
            words = [word for name, value in settings.items() for word in _option(name, value)]
            return self._run("rerun", words, folder)

    def compare(self, variants: Mapping[str, object] | Iterable[object]) -> Rerun:
        """Checks and times many variants in turns, in one process and without counters.

        Each is a Variant, or just its code. One that cannot run has the reason as its ``failure``.
        """
        named = variants.items() if isinstance(variants, Mapping) else enumerate(variants)
        with tempfile.TemporaryDirectory(prefix="kanalyze-") as folder:
            lines = []
            for number, (name, each) in enumerate(named):
                variant = each if isinstance(each, Variant) else Variant(each)
                settings = {"name": str(name), **variant._settings(Path(folder, str(number)))}
                lines.append("[[variant]]")
                lines += [f"{k} = {_quoted(v)}" for k, v in settings.items()]
            path = Path(folder, "variants.toml")
            path.write_text("\n".join(lines), encoding="utf-8")
            return self._run("tune", [f"--variants={path}", "--no-counters"], folder)

    def tune(self, *, source: bool = False, counters: bool = True) -> Rerun:
        """Runs ``kanalyze tune``."""
        with tempfile.TemporaryDirectory(prefix="kanalyze-") as folder:
            words = [*_option("source", source), *_option("no-counters", not counters)]
            return self._run("tune", words, folder)

    def _run(self, command: str, words: list[str], folder: str) -> Rerun:
        path = Path(folder, "report.json")
        outcome = _kanalyze(
            [command, "--quiet", _output(path), *self._options, *words, str(self.path)]
        )
        if outcome.status not in (0, 1):
            raise _failure(outcome)
        return Rerun(load(path).data)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"kanalyze.SavedLaunch({str(self.path)!r})"


def save(
    command: Command,
    output: StrPath,
    *,
    kernel: str | Iterable[str] | None = None,
    skip: int | None = None,
    kill: bool = False,
    options: Sequence[str] = (),
    force: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> SavedLaunch:
    """Runs ``kanalyze save``. Arguments are as for profile.

    Raises ProfileError if nothing was saved, and warns if the program failed afterwards.
    """
    path = Path(output).expanduser().absolute()
    chosen = {"kernel-name": kernel, "launch-skip": skip, "kill": kill, "force": force}
    words = [word for name, value in chosen.items() for word in _option(name, value)]
    earlier = _identity(path)
    outcome = _kanalyze(
        ["save", _output(path), *words, *_words(options), "--", *_words(command)], cwd, env
    )
    if outcome.status != 0:
        if _identity(path) in (None, earlier):
            raise _failure(outcome)
        warnings.warn(
            f"The launch was saved, but the program ended with status {outcome.status}.",
            stacklevel=2,
        )
    return SavedLaunch(path)
