"""Draws the roofline that the command has worked out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, get_args

from ._display import printable
from ._errors import ReportError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Level = Literal["dram", "l2", "l1"]

# matplotlib has ten default colours. Further kernels are grey.
_MAX_NAMED = 10


def _points(launches: pd.DataFrame, level: Level) -> pd.DataFrame:
    fields = {
        "label": "label",
        "duration_ns": "duration_ns",
        "roofline.precision": "precision",
        f"roofline.{level}_flops_per_byte": "intensity",
        "roofline.flops_per_s": "rate",
        "roofline.peak_flops_per_s": "peak",
        f"peak.{level}_bytes_per_s": "bandwidth",
    }
    points = launches.reindex(columns=list(fields)).rename(columns=fields).dropna()
    points = points[(points.intensity > 0) & (points.rate > 0)]
    if points.empty:
        raise ReportError(
            f"No launch in this report has both FLOPs and {level.upper()} traffic. Profile a "
            "kernel that does floating-point work, with set='full'."
        )
    return points


def _draw_roofs(ax: Axes, points: pd.DataFrame, level: Level) -> None:
    from matplotlib.ticker import EngFormatter

    # Peaks follow the clock of each launch, so the highest is the roof over all of them.
    bandwidth = points.bandwidth.max()
    peaks = points.groupby("precision").peak.max()
    left = min(points.intensity.min(), peaks.min() / bandwidth) / 10
    right = max(points.intensity.max(), peaks.max() / bandwidth) * 10
    slope = f"{level.upper()} {EngFormatter('B/s', places=2)(bandwidth)}"
    ax.plot([left, peaks.max() / bandwidth], [left * bandwidth, peaks.max()], "k--", label=slope)
    for precision, peak in peaks.items():
        ax.plot([peak / bandwidth, right], [peak, peak], "k-")
        name = f"{str(precision).upper()} {EngFormatter('FLOP/s', places=1)(peak)}"
        ax.annotate(name, (right, peak), (-4, 3), textcoords="offset points", ha="right")
    ax.set_xlim(left, right)


def _draw_launches(ax: Axes, points: pd.DataFrame) -> None:
    named = points.groupby("label").duration_ns.sum().nlargest(_MAX_NAMED).index
    for label in named:
        own = points[points.label == label]
        # matplotlib reads $...$ as mathematics, and hides a label that starts with "_".
        text = " " + printable(label).replace("$", r"\$")
        ax.scatter(own.intensity, own.rate, label=text, zorder=3)
    rest = points[~points.label.isin(named)]
    if not rest.empty:
        ax.scatter(rest.intensity, rest.rate, label="other kernels", color="silver")


def plot(launches: pd.DataFrame, level: Level, ax: Axes | None) -> Axes:
    from matplotlib import pyplot
    from matplotlib.ticker import EngFormatter

    if level not in get_args(Level):
        raise ValueError(f"level is one of {', '.join(get_args(Level))}, not {level!r}.")
    points = _points(launches, level)
    if ax is None:
        ax = pyplot.subplots(figsize=(8, 5), layout="constrained")[1]
    ax.set(xscale="log", yscale="log", ylabel="FLOP/s")
    ax.set(xlabel=f"Arithmetic intensity (FLOP per {level.upper()} byte)")
    _draw_roofs(ax, points, level)
    _draw_launches(ax, points)
    ax.set_ylim(top=points.peak.max() * 3)
    ax.yaxis.set_major_formatter(EngFormatter())
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax
