"""save, rerun, tune and their Python forms on a GPU. Only the tests named "alone" need counters."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kanalyze

ROOT = Path(__file__).parents[2]
KERNELS = ROOT / "samples/rerun/kernels.cuh"
SCRIPTS = Path(__file__).parent / "scripts"

pytestmark = pytest.mark.skipif(
    not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode != 0,
    reason="there is no NVIDIA GPU",
)


def sample(name, *arguments):
    return [Path(os.environ["KANALYZE_SAMPLES"], name), *arguments]


def script(case):
    pytest.importorskip("torch")
    return [sys.executable, SCRIPTS / "saved_torch.py", case]


def command(*words):
    done = subprocess.run(
        [os.environ["KANALYZE_COMMAND"], *map(str, words)], capture_output=True, text=True
    )
    print("$ kanalyze", *words, f"\n{done.stdout}{done.stderr}exit status {done.returncode}")
    return done


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(program, kernel, *options):
    done = command("save", "-k", kernel, *options, "-o", "x.launch", *program)
    assert done.returncode == 0
    return done


def run(name, *options, status=0, counters=False):
    """The launch in the report of a rerun or a tuning of x.launch."""
    quick = [] if counters else ["--no-counters"]
    assert command(name, "x.launch", *options, *quick, "-fo", "x.json").returncode == status
    (launch,) = json.loads(Path("x.json").read_text())["launches"]
    return launch


def edited(old, new, source=KERNELS):
    text = source.read_text()
    assert old in text
    Path("edited.cu").write_text(text.replace(old, new))
    return "edited.cu"


@pytest.mark.parametrize(
    ("program", "kernel", "skip"),
    [
        (("weather", 512, 256, 3), "compute_tendencies_z", 1),
        (("saved_launches", "nested"), "sum_rows", 0),
        (("saved_launches", "variables"), "use_variables", 1),
        (("saved_launches", "pinned"), "divide", 0),
        (("saved_launches", "pool"), "divide", 0),
        (("saved_launches", "graph"), "divide", 1),
    ],
)
def test_a_saved_launch_gives_the_same_results_and_the_program_is_unharmed(program, kernel, skip):
    alone = subprocess.run(list(map(str, sample(*program))), capture_output=True, text=True)
    done = save(sample(*program), kernel, "-s", skip)
    assert done.stdout == alone.stdout
    assert "changed no memory" not in done.stderr
    assert Path("x.launch").stat().st_mode & 0o777 == 0o600
    rerun = run("rerun")["rerun"]
    assert (rerun["matches"], rerun["difference"], rerun["varies"]) == (True, None, False)


@pytest.mark.parametrize(
    ("case", "kernel"),
    [
        ("product", "regex:gemm|nvjet"),
        ("scale_by_descriptor", "scale_by_descriptor"),
        ("graph", "regex:(?i)softmax"),
    ],
)
def test_kernels_of_cublas_triton_and_a_pytorch_graph_match(case, kernel):
    assert "changed no memory" not in save(script(case), kernel).stderr
    rerun = run("rerun")["rerun"]
    assert (rerun["matches"], rerun["difference"]) == (True, None)


def test_a_launch_of_the_first_format_runs_from_its_cubin_and_from_its_ptx(monkeypatch):
    shutil.copy(ROOT / "tests/fixtures/saved/variables.launch", "x.launch")
    for as_on_another_gpu in ("0", "1"):
        monkeypatch.setenv("CUDA_FORCE_PTX_JIT", as_on_another_gpu)
        assert run("rerun")["rerun"]["matches"] is True


def test_addresses_are_found_free_where_linux_does_not_randomise_them():
    def fixed(*words):
        line = ["setarch", "-R", os.environ["KANALYZE_COMMAND"], *map(str, words)]
        return subprocess.run(line).returncode

    if subprocess.run("setarch -R true", shell=True).returncode != 0:
        pytest.skip("setarch -R does not work here")
    program = sample("saved_launches", "variables")
    assert fixed("save", "-k", "use_variables", "-o", "x.launch", *program) == 0
    assert fixed("rerun", "x.launch", "--no-counters") == 0


def test_only_the_memory_that_pointers_lead_to_is_saved():
    assert "it reaches 2.11 MB" in save(sample("saved_launches", "nested"), "sum_rows").stderr


@pytest.mark.parametrize(
    ("scenario", "kernel", "reason"),
    [
        ("disguised", "write_disguised", "--all-memory"),
        ("heap", "use_heap", "malloc"),
        ("texture", "read_texture", "texture"),
    ],
)
def test_a_launch_that_cannot_be_saved_is_refused_with_the_reason(scenario, kernel, reason):
    done = command("save", "-k", kernel, "-o", "x.launch", *sample("saved_launches", scenario))
    assert (done.returncode, os.listdir()) == (125, [])
    assert reason in done.stderr


def test_all_memory_covers_a_disguised_pointer():
    save(sample("saved_launches", "disguised"), "write_disguised", "--all-memory")
    assert run("rerun")["rerun"]["matches"] is True


@pytest.mark.parametrize("form", ["-c", "-cubin", "-ptx", "-shared -Xcompiler=-fPIC", "program"])
def test_the_kernel_can_come_from_any_form_of_a_build(form):
    program = sample("saved_launches", "variables")
    save(program, "use_variables", "--kill")
    if form != "program":
        source = edited("++calls", "calls += 1")
        subprocess.run(["nvcc", "-arch=native", *form.split(), "-o", "built", source], check=True)
    rerun = run("rerun", "--with", program[0] if form == "program" else "built")["rerun"]
    assert rerun["matches"] is True
    assert rerun["speedup_range"][0] <= rerun["speedup"] <= rerun["speedup_range"][1]


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("{1, 2, 3, 4}", "{1, 2, 3, 5}", "byte 12 of argument 1"),
        ("++calls", "", "the variable calls"),
    ],
)
def test_an_edit_that_breaks_the_results_exits_with_1(old, new, place):
    save(sample("saved_launches", "variables"), "use_variables")
    rerun = run("rerun", "--with", edited(old, new), status=1)["rerun"]
    assert rerun["matches"] is False
    assert place in rerun["difference"]["place"]


def test_a_new_write_to_a_variable_is_no_match():
    save(sample("saved_launches", "tiny"), "divide")
    source = edited("values[i] / divisor", "values[i] / divisor, calls = 1")
    assert "calls" in run("rerun", "--with", source, status=1)["rerun"]["difference"]["place"]


def test_other_rounding_matches_only_within_a_tolerance():
    save(sample("saved_launches", "plain"), "divide")
    source = edited("values[i] / divisor", "values[i] * (1 / divisor)")
    difference = run("rerun", "--with", source, status=1)["rerun"]["difference"]
    assert (difference["type"], difference["type_guessed"]) == ("f32", True)
    assert 0 < difference["error"] <= 2**-23
    assert run("rerun", "--with", source, "--as=f32", "--tolerance=1e-6")["rerun"]["matches"]


def test_a_kernel_that_differs_from_itself_is_recognised():
    save(sample("saved_launches", "atomics"), "add_up")
    rerun = run("rerun")["rerun"]
    assert (rerun["saved_varies"], rerun["matches"]) == (True, True)
    run("rerun", "--with", edited("values[i]);", "1.01F * values[i]);"), status=1)


def test_a_write_past_the_end_is_no_match():
    save(sample("saved_launches", "tiny"), "divide")
    source = edited(
        "if (i < count) values[i] = values[i] / divisor",
        "values[i] = i < count ? values[i] / divisor : 1",
    )
    rerun = run("rerun", "--with", source, "--grid", 3, status=1)["rerun"]
    assert "outside" in rerun["difference"]["place"]


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("float divisor", "double divisor", 2, "other parameters"),
        ("values[i] / divisor", "values[i + (1LL << 40)]", 125, "crashed"),
        (
            "values[i] / divisor;",
            "1; for (auto t = clock64(); clock64() < t + 3e9;) {}",
            124,
            "did not finish",
        ),
    ],
)
def test_a_kernel_that_cannot_run_gives_an_error_and_leaves_the_file(old, new, status, words):
    save(sample("saved_launches", "tiny"), "divide")
    before = Path("x.launch").read_bytes()
    done = command(
        "rerun", "x.launch", "--with", edited(old, new), "--no-counters", "--timeout=0.7"
    )
    assert done.returncode == status
    assert words in done.stderr
    assert "edited.cu" in done.stderr
    assert Path("x.launch").read_bytes() == before


def test_python_compares_compiled_triton_kernels(monkeypatch):
    torch = pytest.importorskip("torch")
    saved = kanalyze.save(script("scale"), "x.launch", kernel="scale_kernel")
    monkeypatch.syspath_prepend(SCRIPTS)
    from triton_scale import scale_kernel

    def variant(block, warps, count=2048 * 2048):
        compiled = scale_kernel.warmup(torch.float32, block, num_warps=warps, grid=(1,))
        return kanalyze.Variant(compiled, grid=count // block)

    tried = saved.compare(
        {"wide": variant(4096, 8), "narrow": variant(32, 1), "half": variant(1024, 4, 1 << 21)}
    )
    table = tried.variants.set_index("name")
    print(table)
    assert dict(table["matches"]) == {"wide": True, "narrow": True, "half": False}
    assert tried.best != "half"
    assert saved.rerun(variant(2048, 4), counters=False).matches


def test_alone_an_edit_is_timed_and_explained_and_its_lines_are_measured():
    save(sample("heat"), "diffuse", "--kill")
    source = edited("x * side + y", "y * side + x", ROOT / "samples/heat.cu")
    options = ["--with", source, "--as=f32", "--tolerance=1e-6", "--source"]
    launch = run("rerun", *options, counters=True)
    assert launch["rerun"]["speedup_range"][0] > 2
    assert any("L1 bytes fell" in reason for reason in launch["rerun"]["reasons"])
    assert any(line["file"].endswith("edited.cu") for line in launch["source"])
    assert launch["duration_ns"] == pytest.approx(launch["rerun"]["duration_ns"], rel=0.1)


def test_alone_tune_measures_the_gain_of_larger_blocks():
    save(sample("saved_launches", "plain"), "divide")
    launch = run("tune", "--all", counters=True)
    variants = launch["rerun"]["variants"]
    best = next(variant for variant in variants if variant["recommended"])
    assert best["speedup"] > 1.5
    assert "<<<" in best["edit"]
    assert all(each["speedup_range"][0] > 1 for each in variants if each["recommended"])
    assert any("division" in each["name"] and each["matches"] is False for each in variants)
    (finding,) = (each for each in launch["findings"] if each["id"] == "small_blocks")
    assert finding["measured_speedup"] == best["speedup"]


def test_alone_measure_counts_a_product_after_cuda_has_started():
    torch = pytest.importorskip("torch")
    a = torch.randn(2048, 2048, device="cuda", dtype=torch.float16)
    (launch,) = kanalyze.measure(lambda: a @ a).data["launches"]
    assert launch["speed_of_light"]["tensor_pct"] > 30
    (launch,) = kanalyze.measure(lambda: a @ a, set="full").data["launches"]
    assert launch["flops"]["tensor"]["fp16"] == pytest.approx(2 * 2048**3, rel=0.1)
    weights = torch.randn(256, 256, device="cuda", requires_grad=True)
    step = kanalyze.measure(lambda: torch.autograd.grad(weights.sin().sum(), weights), set="quick")
    assert step.launches["kernel"].str.contains("cos").any()
    calls = iter(range(1, 99))
    with pytest.raises(kanalyze.ProfileError, match="other kernels"):
        kanalyze.measure(lambda: [a + 1 for _ in range(min(next(calls), 3))])
    assert (a @ a).isfinite().all()
