"""Uses what .ci/packages has installed, from a folder outside the checkout."""

import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INSTALLS = Path(os.environ["KANALYZE_INSTALLS"])
every_install = pytest.mark.parametrize("install", ["archive", "wheel", "git"])


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("KANALYZE_COMMAND", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    shutil.copy(ROOT / "samples" / "recorded" / "weather.json", tmp_path)


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def command(install):
    return INSTALLS / install / "bin" / "kanalyze"


@every_install
def test_the_command_shows_a_report(install):
    assert "compute_tendencies_x" in run(command(install), "report", "weather.json").stdout


@every_install
def test_the_program_gets_this_installs_libraries(install):
    script = 'echo "$CUDA_INJECTION64_PATH"; grep -o "/.*_shim.so" /proc/self/maps'
    libraries = set(run(command(install), "sh", "-c", script, status=125).stdout.split())
    assert {Path(path).name for path in libraries} == {
        "libkanalyze_inject.so",
        "libkanalyze_shim.so",
    }
    for path in libraries:
        assert Path(path).resolve().is_relative_to(INSTALLS / install)
        run("env", f"LD_PRELOAD={path}", "LD_BIND_NOW=1", "true")


def test_the_wheels_command_leaves_no_trace_of_python():
    script = "grep SigIgn /proc/self/status; echo LC_CTYPE=$LC_CTYPE"
    wheel, native = (
        run(command(install), "sh", "-c", script, status=125, env={"PATH": os.defpath}).stdout
        for install in ("wheel", "archive")
    )
    assert wheel == native


def test_the_wheel_uses_the_cupti_of_nvidias_wheel():
    done = run(command("wheel"), "metrics", "--chip", "GH100", env={"LD_DEBUG": "libs"})
    loaded = [line.split()[-1] for line in done.stderr.splitlines() if "calling init" in line]
    (cupti,) = (Path(path).resolve() for path in loaded if "libcupti" in path)
    assert cupti.is_relative_to(INSTALLS / "wheel")


@every_install
def test_the_man_page_and_completion_are_installed(install):
    prefix = INSTALLS / install
    page = run("man", "kanalyze", env={"PATH": f"{prefix}/bin:{os.defpath}"}).stdout
    assert "--kernel-name" in page
    script = f"source {prefix}/share/bash-completion/completions/kanalyze; _kanalyze_words $0 -"
    assert "--kernel-name" in run("bash", "-c", script, command(install)).stdout
    assert (prefix / "share/zsh/site-functions/_kanalyze").is_file()


@pytest.mark.parametrize("install", ["wheel", "git"])
def test_the_module_finds_its_own_command(install):
    code = "import kanalyze; print(kanalyze.load('weather.json').render('markdown'))"
    assert "tendencies" in run(INSTALLS / install / "bin/python", "-c", code, env={}).stdout


def test_the_wheel_brings_what_frames_and_plots_need():
    code = "import kanalyze; kanalyze.load('weather.json').roofline().figure.savefig('plot.png')"
    run(INSTALLS / "wheel/bin/python", "-c", code)
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_packages_hold_nothing_of_nvidias():
    (wheel,) = INSTALLS.glob("packed/*.whl")
    (archive,) = INSTALLS.glob("packed/*.tar.gz")
    with zipfile.ZipFile(wheel) as zipped, tarfile.open(archive) as tarred:
        names = [Path(name).name for name in zipped.namelist() + tarred.getnames()]
    assert "py.typed" in names and names.count("THIRD_PARTY.txt") == 2
    assert all(name.startswith("libkanalyze") for name in names if ".so" in name)
    assert not [name for name in names if name.endswith(".h")]


def test_another_cmake_project_links_the_report_library():
    shutil.copytree(ROOT / "packaging" / "example", "example")
    run("cmake", "-GNinja", "-S", "example", "-B", "b", f"-DCMAKE_PREFIX_PATH={INSTALLS}/archive")
    run("cmake", "--build", "b")
    assert "compute_tendencies_x: " in run("b/list_launches", "weather.json").stdout
    assert "missing.json" in run("b/list_launches", "missing.json", status=2).stderr
