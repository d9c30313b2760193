"""From a report's records to pandas frames."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]

_MEASURED = re.compile(r"\.|_(ns|hz|pct|per_s)$")

# The fields of each group that can be null as a whole. A test holds them to the schema.
GROUP_FIELDS = {
    "roofline": "precision flops_per_s peak_flops_per_s l1_flops_per_byte l2_flops_per_byte "
    "dram_flops_per_byte limiting_roof roof_pct",
    "efficiency": "l1_hit_pct l2_hit_pct load_bytes_per_sector store_bytes_per_sector "
    "bank_conflicts active_threads_per_warp local_bytes l2_read_hit_pct bank_conflict_pct",
    "origin": "nvtx operator module file line function backward",
    "rerun": "matches speedup speedup_range",
    "sampled": "sm_pct l1_pct l2_pct dram_pct tensor_pct fp64_pct l2_sector_pct fp64_pipe_pct "
    "dram_read_bytes dram_write_bytes error_points sampled_ns tail_pct verdict.bound "
    "verdict.limiter verdict.reason",
}
_GROUPS_OF_LIST = {
    "launches": ("roofline", "efficiency", "origin", "rerun"),
    "survey.kernels": ("sampled",),
    "survey.groups": ("sampled", "origin"),
    "survey.findings": ("origin",),
    "survey.gpu_waits": ("origin",),
}


def frame(rows: list[Record], columns_when_empty: Sequence[str], name: str = "") -> pd.DataFrame:
    """Nested fields become dotted columns. ``name`` is the list's path in the report."""
    import pandas as pd

    table = pd.json_normalize(rows) if rows else pd.DataFrame(columns=list(columns_when_empty))
    promised = [
        f"{group}.{field}"
        for group in _GROUPS_OF_LIST.get(name, ())
        for field in GROUP_FIELDS[group].split()
    ]
    table = table.reindex(columns=list(dict.fromkeys([*table.columns, *promised])))
    if not rows:
        return table
    groups = {column.rpartition(".")[0] for column in table.columns}
    unknown = [column for column in table.columns if table[column].isna().all()]
    # JSON does not tell 4e12 FLOPs from an integer, whose products would overflow in silence.
    measured = [key for key in table.select_dtypes("integer") if _MEASURED.search(str(key))]
    # NaN, not None, so that arithmetic works. A group that is null in some rows needs no column.
    table = table.astype(dict.fromkeys([*unknown, *measured], "float64"))
    return table.drop(columns=[column for column in unknown if column in groups])


def _size(extents: list[int]) -> str:
    return re.sub(r"(x1)+$", "", "x".join(map(str, extents)))


def with_keys(row: Record) -> Record:
    """Adds ``range`` and ``shape`` as texts, since pandas cannot group by lists."""
    ranges = row.get("nvtx") or (row.get("origin") or {}).get("nvtx") or []
    grid, block = row.get("grid"), row.get("block")
    shape = f"{_size(grid)} of {_size(block)}" if grid and block else ""
    return {**row, "range": " / ".join(ranges), "shape": shape}


def spans(gpu: Record) -> Iterator[Record]:
    """The rows of one GPU's timeline."""
    series = gpu.get("timeline", {})
    times = series.get("time_ns", [])
    for index, group in enumerate(series.get("groups", [])):
        span = {"device": gpu.get("device"), "start_ns": times[index], "end_ns": times[index + 1]}
        values = {name: column[index] for name, column in series["values"].items()}
        yield {**span, **values, "group": group}
