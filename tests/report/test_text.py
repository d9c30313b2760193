"""The terminal summary."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios

import pytest


def words(text):
    return " ".join(text.split())


def test_one_launch_has_the_layout_of_the_manual(show, synthetic):
    assert show(synthetic.report(synthetic.launch())).splitlines()[3:9] == [
        "small  launch 1   grid 7  block 128   8.7 us   10 passes, cold cache",
        "  SM    ▏                      0.6 %      FP64 0.2 % of 33.4 TFLOP/s",
        "  L1    ▏                      0.1 %",
        "  L2    ▏                      0.3 %",
        "  DRAM  ▏                      0.3 %      13 GB/s of 4.8 TB/s",
        "  LATENCY-BOUND: Too few threads. Make the problem larger.",
    ]


def test_a_full_launch_shows_every_section(show, synthetic):
    text = words(show(synthetic.report(synthetic.detailed())))
    for expected in [
        "DRAM ███████████████ 75.0 % 3.6 TB/s of 4.8 TB/s",
        "NVTX step / strided",
        "45.0 % achieved, 50.0 % possible, capped by shared memory",
        "900 GFLOP/s FP64 is 75.0 % of the DRAM roof",
        "loads use 8 of 32 B",
        "80.0 % waiting for data",
        "a.cu:42 900 samples, waiting at a barrier for the rest of the block strided",
        "1. uncoalesced_access, est. 3.50x: Loads are scattered. A quarter is used. Read neighb",
        "--source shows",
    ]:
        assert expected in text


def test_a_source_line_without_text_names_the_missing_file(show, synthetic):
    line = {"file": "/src/a.cu", "line": 1, "samples": 9, "stall": "no_instructions", "text": None}
    text = words(show(synthetic.report(synthetic.launch(source=[line]))))
    assert "/src/a.cu could not be read" in text
    assert "a.cu:1 9 samples, waiting for instructions" in text


def test_estimates_and_unknowns_are_marked_and_explained(show, synthetic):
    launch = synthetic.launch(estimated=True, unknown={"speed_of_light.l1_pct": "not on this chip"})
    launch["speed_of_light"]["l1_pct"] = None
    text = words(show(synthetic.report(launch, options={"set": "quick"})))
    for expected in ["~0.6 %", "L1 n/a", "not on this chip", "BOUND (estimate)", "--set sol"]:
        assert expected in text


def test_a_tensor_kernel_shows_no_trace_of_other_arithmetic(show, synthetic):
    launch = synthetic.launch(nvtx=["s"], unknown={"roofline": "needs --set full"})
    launch["speed_of_light"] |= {"tensor_pct": 85, "fp64_pct": 0, "fp32_pct": 0.01}
    text = words(show(synthetic.report(launch)))
    assert "Tensor cores 85.0 % busy L1" in text
    assert "NVTX s Roofline needs --set full" in text


def test_the_summary_names_the_set_that_would_answer_more(show, synthetic):
    launch = synthetic.launch(unknown={"findings.divergence": "needs --set full"})
    assert "Not checked (needs --set full): divergence." in show(synthetic.report(launch, launch))


def test_a_long_report_shows_the_launch_that_stands_for_most_time(show, synthetic):
    durations = [1000] * 20 + [5e6] + [1000] * 20
    report = synthetic.report(
        *(synthetic.launch(instance=i + 1, duration_ns=ns) for i, ns in enumerate(durations)),
        synthetic.detailed(),
    )
    assert re.findall(r"(\w+)  launch (\d+)", show(report)) == [("small", "21"), ("strided", "1")]
    assert "shows all 42 launches" in show(report)
    assert show(report, "--all").count("  launch ") == 42


def test_the_kernel_table_keeps_names_whole(show, synthetic):
    name = "a_kernel_whose_name_is_longer_than_its_column<float>"
    text = show(synthetic.report(synthetic.launch(name), synthetic.launch()), COLUMNS="80")
    row = f"{name} 8.7 us 0.6 % 0.3 % n/a 13 latency"
    assert f"Kernel Time SM Memory TFLOP/s GB/s Bound {row}" in words(text)


def test_ranks_unmeasured_launches_and_warnings_are_summed_up(show, synthetic):
    report = synthetic.report(
        *(synthetic.launch(rank=rank) for rank in (0, 1)),
        exit_code=139,
        unmeasured=[{"kernel": "nccl", "code": "collective", "reason": "Never replayed."}] * 1500,
        warnings=[{"code": "gpu_shared", "message": "Another process is on the GPU."}],
    )
    report["kernels"][0]["ranks"] = [
        {"rank": 0, "total_duration_ns": 3000},
        {"rank": 1, "total_duration_ns": 1000},
    ]
    text = words(show(report))
    assert "small 2 1 us (rank 1) 2 us 3 us (rank 0) 50.0 %" in text
    assert "(collective): 1,500 launches Kernel Launches nccl 1,500 Never replayed. warn" in text
    assert "Another process is on the GPU. [gpu_shared]" in text
    assert "status 139" in text


def test_counters_show_when_the_user_named_them(show, synthetic):
    launches = [synthetic.launch()] * 2
    assert "lts__" not in show(synthetic.report(*launches))
    asked = show(synthetic.report(*launches, options={"metrics": ["lts__t_sectors"]}))
    assert words(asked).count("lts__t_sectors.sum 1,234,567") == 2
    assert "gpu__time" not in asked
    assert "gpu__time" in show(synthetic.report(*launches), "--counters")
    assert "gpu__time" in show(synthetic.report(*launches, options={"set": "mine.toml"}))


@pytest.mark.parametrize("columns", [20, 40, 60, 80])
def test_no_line_is_wider_than_the_terminal(show, synthetic, columns):
    text = show(synthetic.named_everywhere("wide_" * 30), COLUMNS=str(columns))
    assert max(map(len, text.splitlines())) <= columns
    assert "Read neighbours." in words(text)


def test_colour_marks_the_unit_that_the_verdict_names(show, synthetic):
    launch = synthetic.detailed()
    launch["speed_of_light"]["l2_pct"] = 78
    text = show(synthetic.report(launch), CLICOLOR_FORCE="1")
    assert re.findall(r"(\w+) +\x1b\[33m", text) == ["DRAM"]


def test_a_locale_without_utf8_gets_ascii_bars(show, synthetic):
    text = show(synthetic.report(synthetic.detailed()), LANG="C")
    assert text.isascii()
    assert "DRAM  ###############  " in text


@pytest.mark.parametrize(
    ("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_a_terminal_sets_width_and_colour(command, synthetic, environment, coloured):
    master, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 50, 0, 0))
    report = json.dumps(synthetic.report(synthetic.launch())).encode()
    subprocess.run(
        [command, "report", "-"], input=report, stdout=terminal, env=environment, check=True
    )
    os.write(terminal, b"END")
    text = ""
    while not text.endswith("END"):
        text += os.read(master, 65536).decode()
    os.close(terminal)
    os.close(master)
    assert ("\x1b[" in text) == coloured
    assert max(map(len, re.sub(r"\x1b\[\d+m", "", text).splitlines())) <= 50
