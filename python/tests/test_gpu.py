import os
import shutil
import subprocess
from pathlib import Path

import pytest

import kanalyze


@pytest.fixture
def weather():
    if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode != 0:
        pytest.skip("there is no NVIDIA GPU")
    return Path(os.environ["KANALYZE_SAMPLES"], "weather")


def test_profile_measures_a_kernel(weather):
    report = kanalyze.profile([weather, 40, 20], kernel="compute_tendencies_x", count=2)
    assert list(report.launches["kernel"]) == ["compute_tendencies_x"] * 2
    assert (report.launches["flops.fp64"] > 0).all()
    assert list(report.kernels["verdict.limiter"]) == ["small_grid"]


def test_survey_ranks_the_kernels(weather):
    survey = kanalyze.survey([weather, 40, 20]).survey
    assert "compute_tendencies_x" in set(survey["kernels"]["kernel"])
    assert survey["kernels"]["launches"].sum() == survey["launches"]
