import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def light(sm, dram):
    return {
        "sm_pct": sm,
        "l1_pct": 0.1,
        "l2_pct": 0.3,
        "dram_pct": dram,
        "memory_pct": dram,
        "fp64_pct": 0.2,
    }


def synthetic_launch(kernel="small", **changes):
    launch = {
        "id": 1,
        "pid": 7,
        "kernel": kernel,
        "mangled": f"_Z{kernel}",
        "instance": 1,
        "grid": [7, 1, 1],
        "block": [128, 1, 1],
        "passes": 10,
        "replay": "window",
        "cache": "cold",
        "duration_ns": 8700,
        "speed_of_light": light(0.6, 0.3),
        "peak": {"fp64_flops_per_s": 33.4e12, "dram_bytes_per_s": 4.8e12},
        "bytes": {"dram_read": 113100, "dram_write": 0},
        "verdict": {"bound": "latency", "limiter": "small_grid", "reason": "Too few threads."},
        "counters": {"gpu__time_duration.sum": 8700, "lts__t_sectors.sum": 1234567},
    }
    return launch | changes


def detailed_launch(name="strided", **changes):
    """A synthetic launch with every section, and `name` wherever a program chooses the text."""
    details = {
        "nvtx": ["step", name],
        "duration_ns": 1e6,
        "speed_of_light": light(12, 75),
        "bytes": {"dram_read": 3e9, "dram_write": 6e8, "l2": 4e9, "l1": 8e9},
        "occupancy": {"achieved_pct": 45, "theoretical_pct": 50, "limiter": "shared_memory"},
        "roofline": {
            "precision": "fp64",
            "flops_per_s": 9e11,
            "peak_flops_per_s": 33.4e12,
            "dram_flops_per_byte": 0.25,
            "l2_flops_per_byte": 0.225,
            "limiting_roof": "dram",
            "roof_pct": 75,
        },
        "efficiency": {"l2_hit_pct": 10, "load_bytes_per_sector": 8},
        "stalls": [{"reason": "long_scoreboard", "meaning": "waiting for data", "share_pct": 80}],
        "verdict": {"bound": "memory", "limiter": "dram", "reason": "DRAM is busy."},
        "findings": [
            {
                "id": "uncoalesced_access",
                "summary": "Loads are scattered.",
                "evidence": "A quarter is used.",
                "advice": "Read neighbours.",
                "estimated_speedup": 3.5,
            }
        ],
        "source": [
            {"file": "/src/a.cu", "line": 42, "samples": 900, "stall": "barrier", "text": name}
        ],
    }
    return synthetic_launch(name, **details | changes)


def summary(launches):
    first = launches[0]
    return {key: first[key] for key in ("kernel", "mangled", "speed_of_light", "verdict")} | {
        "launches": len(launches),
        "total_duration_ns": sum(launch["duration_ns"] or 0 for launch in launches),
        "median_duration_ns": first["duration_ns"],
        "estimated": first.get("estimated", False),
    }


class Synthetic:
    """Builds made-up reports with round numbers."""

    launch = staticmethod(synthetic_launch)
    detailed = staticmethod(detailed_launch)
    # Markup, formulas and terminal controls of every format.
    awkward = '=1+1</script><img src=x><!--|*a*_b_ `c` [d](e) @me www.example.com #1 &lt; "q",\'\\'
    controls = "a\x1b[2J\x07\r\n\x9b\u202eb"

    @staticmethod
    def report(*launches, **changes):
        kernels = {}
        for launch in launches:
            kernels.setdefault(launch["mangled"], []).append(launch)
        return {
            "schema_version": 1,
            "tool": {"name": "kanalyze", "version": "0"},
            "command": ["./synthetic"],
            "exit_code": 0,
            "host": "",
            "options": {},
            "devices": [{"name": "Synthetic GPU"}],
            "launches": [launch | {"id": i} for i, launch in enumerate(launches)],
            "kernels": [summary(group) for group in kernels.values()],
        } | changes

    @classmethod
    def named_everywhere(cls, name):
        report = cls.report(
            detailed_launch(name, counters={name: 1}, replay_reason=name),
            synthetic_launch(),
            command=[name],
            devices=[{"name": name}],
            options={"set": name},
            unmeasured=[{"kernel": name, "code": name, "reason": name}],
            warnings=[{"code": name, "message": name}],
            survey={"kernels": [{"kernel": name, "label": name}]},
        )
        report["kernels"][0]["label"] = name
        return report


@pytest.fixture
def synthetic():
    return Synthetic


@pytest.fixture
def command():
    return os.environ.get("KANALYZE_COMMAND", str(ROOT / "build/bin/kanalyze"))


@pytest.fixture
def show(command, tmp_path):
    """Runs `kanalyze report` on a path or a dict, and returns its stdout, or its error."""

    def run(report, *options, status=0, **environment):
        path = report
        if isinstance(report, dict):
            path = tmp_path / "synthetic.json"
            path.write_text(json.dumps(report))
        result = subprocess.run(
            [command, "report", path, *options],
            capture_output=True,
            env={"LANG": "C.UTF-8"} | environment,
        )
        assert result.returncode == status, result.stderr
        assert not (result.stdout if status else result.stderr)
        return (result.stderr if status else result.stdout).decode()

    return run


def recorded_reports():
    """Every report in the repository that was recorded on a GPU."""
    folders = [ROOT / "samples", ROOT / "tests/fixtures"]
    paths = sorted(path for folder in folders for path in folder.rglob("*.json"))
    return [p for p in paths if "synthetic" not in p.name and b'"schema_version"' in p.read_bytes()]


def pytest_generate_tests(metafunc):
    if "recorded" in metafunc.fixturenames:
        metafunc.parametrize("recorded", recorded_reports(), ids=lambda path: path.name)
