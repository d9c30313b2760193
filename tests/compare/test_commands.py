"""`kanalyze diff` and `kanalyze check`, run on recordings of samples/gates from an H200."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).parent
RULES = HERE / "rules.toml"
BASELINE, UNCHANGED, SLOWER, DOUBLED = (
    HERE.parent / "fixtures" / "gates" / f"{name}.json"
    for name in ("baseline", "unchanged", "slower", "doubled")
)


def kanalyze(*words, status=0):
    command = [os.environ["KANALYZE_COMMAND"], *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def as_json(*words, status=0):
    return json.loads(kanalyze(*words, "--format", "json", status=status).stdout)


def statuses(rows):
    return {row["kernel"]: row["status"] for row in rows}


def edited(source, path, edit):
    report = json.loads(source.read_text())
    edit(report)
    path.write_text(json.dumps(report))
    return path


def test_an_unchanged_run_raises_no_alarm():
    assert kanalyze("check", UNCHANGED, "--baseline", BASELINE).stdout.startswith("PASSED")
    diff = as_json("diff", BASELINE, UNCHANGED)
    assert [change["status"] for change in diff["changes"]] == ["unchanged"] * 3
    assert diff["warnings"] == []


def test_a_planted_slowdown_is_caught_in_the_kernels_that_have_it():
    check = as_json("check", SLOWER, "--baseline", BASELINE, "--max-slowdown", 5, status=1)
    assert check["passed"] is False
    assert statuses(check["results"]) == {
        "stream_add": "failed",
        "fma_chain": "failed",
        "bystander": "passed",
    }
    kanalyze("check", SLOWER, "--baseline", BASELINE, "--max-slowdown", 15)
    kanalyze("check", SLOWER, "--baseline", BASELINE, "-k", "bystander")


def test_diff_says_why():
    changes = {row["kernel"]: row for row in as_json("diff", BASELINE, SLOWER)["changes"]}
    assert changes["fma_chain"]["change_pct"] == pytest.approx(10, abs=1)
    assert changes["fma_chain"]["reasons"][0]["summary"].startswith("FP64 operations rose 10 %")
    assert "DRAM bytes doubled" in " ".join(kanalyze("diff", BASELINE, DOUBLED).stdout.split())
    assert "DRAM bytes halved" in kanalyze("diff", DOUBLED, BASELINE, "--format=markdown").stdout


def test_diff_takes_a_filter_and_a_threshold():
    diff = as_json("diff", BASELINE, SLOWER, "-k", "fma", "--threshold", 20)
    assert statuses(diff["changes"]) == {"fma_chain": "changed"}


def test_a_failed_check_writes_junit_and_markdown(tmp_path):
    junit, markdown = tmp_path / "gates.xml", tmp_path / "gates.md"
    junit.write_text("from an earlier run")
    outputs = ("--junit", junit, "--markdown", markdown)
    kanalyze("check", SLOWER, "--baseline", BASELINE, "--rules", RULES, *outputs, status=1)
    root = ElementTree.parse(junit).getroot()
    assert (root.get("tests"), root.get("failures")) == ("8", "2")
    assert [(len(suite.findall("testcase")), suite.get("failures")) for suite in root] == [
        (3, "2"),
        (1, "0"),
        (1, "0"),
        (3, "0"),
    ]
    assert [case.get("name") for case in root.findall(".//testcase[failure]")] == [
        "stream_add (grid 4096, block 256)",
        "fma_chain (grid 4096, block 256)",
    ]
    assert markdown.read_text().startswith("## FAILED")
    assert markdown.read_text().count("| nothing gets slower |") == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_rules_mean_the_same_however_they_were_saved(tmp_path, encoding):
    saved = tmp_path / "rules.toml"
    saved.write_bytes(RULES.read_text().replace("\n", "  # note \r\n").encode(encoding))
    words = ("check", SLOWER, "--baseline", BASELINE, "--rules")
    assert as_json(*words, saved, status=1) == as_json(*words, RULES, status=1)


def test_a_finding_that_the_set_cannot_reveal_is_not_ruled_out(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('[[rule]]\nkernel = "fma"\nfield = "findings.id"\nnone_of = "bank_conflicts"')
    (result,) = as_json("check", BASELINE, "--rules", rules, status=1)["results"]
    assert result["code"] == "null"
    assert "--set full" in result["message"]


def test_names_stay_text(tmp_path):
    name = '</testcase><img src=x>&"|[a](b)`]]>\x1b[2J\n\uffff'

    def rename(report):
        report["kernels"] = []
        for launch in report["launches"]:
            launch["kernel"] = launch["kernel"].replace("fma_chain", name)
        report["warnings"] = [{"code": "gpu_shared", "message": name}]

    old = edited(BASELINE, tmp_path / "old.json", rename)
    new = edited(SLOWER, tmp_path / "<img>.json", rename)
    check = ("check", new, "--baseline", old)
    root = ElementTree.fromstring(kanalyze(*check, "--format=junit", status=1).stdout)
    assert len(root.findall(".//testcase")) == 3
    assert root.find(".//system-err").text.startswith('In the report: </testcase><img src=x>&"|')
    for words, status in ((check, 1), (("diff", old, new), 0)):
        assert "\x1b" not in kanalyze(*words, status=status).stdout
        markdown = kanalyze(*words, "--format=markdown", status=status).stdout
        assert r"\|\[a\](b)" in markdown
        assert not any(raw in markdown for raw in ("<img", "</testcase", "\x1b"))
    assert name in statuses(as_json("diff", old, new)["changes"])


def test_long_tables_are_cut_for_people_only(tmp_path):
    def spread(report):
        first = report["launches"][0]
        report["launches"] = [{**first, "grid": [size, 1, 1]} for size in range(1, 61)]

    many = edited(BASELINE, tmp_path / "many.json", spread)
    assert "10 more; --all shows them." in kanalyze("diff", BASELINE, many).stdout
    assert "grid 60," in kanalyze("diff", BASELINE, many, "--all", "--format=markdown").stdout
    assert len(as_json("diff", BASELINE, many)["changes"]) == 63


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("check", SLOWER), "nothing to check"),
        (("check", SLOWER, "--max-slowdown", 5), "--baseline"),
        (("check", SLOWER, "--baseline", BASELINE, "--max-slowdown", "nan"), "a number"),
        (("check", SLOWER, "--baseline", "absent.json"), "absent.json"),
        (("check", SLOWER, "--baseline", ""), "empty"),
        (("check", SLOWER, "--rules", os.devnull), "no [[rule]]"),
        (("check", SLOWER, "--rules", RULES), "rules.toml:4: "),
        (("check", SLOWER, "--baseline", BASELINE, "--rules", RULES, "-k", "a"), "'kernel'"),
        (("check", SLOWER, "--baseline", BASELINE, "--allow", "null"), "cannot be allowed"),
        (("diff", BASELINE), "OLD NEW"),
        (("diff", BASELINE, RULES), "rules.toml"),
        (("diff", BASELINE, SLOWER, "-k", "absent"), "that -k matches"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(words, cause):
    done = kanalyze(*words, status=2)
    assert cause in done.stderr
    assert done.stdout == ""


def test_no_output_replaces_an_input(tmp_path):
    old = shutil.copy(BASELINE, tmp_path)
    for option in ("--junit", "--markdown", "-fo"):
        done = kanalyze("check", SLOWER, "--baseline", old, option, old, status=2)
        assert "also an input" in done.stderr
    assert "Add -f" in kanalyze("diff", BASELINE, SLOWER, "-o", old, status=2).stderr
    assert Path(old).read_bytes() == BASELINE.read_bytes()


def test_two_outputs_cannot_share_a_path(tmp_path):
    both = ("--junit", tmp_path / "out", "--markdown", f"{tmp_path}/./out")
    done = kanalyze("check", SLOWER, "--baseline", BASELINE, *both, status=2)
    assert "two outputs" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_dash_for_the_output_is_stdout():
    assert "2 slower" in kanalyze("diff", BASELINE, SLOWER, "-o", "-").stdout


def test_a_gate_on_ranks_fails_where_there_are_none(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text("[[rule]]\nfield = 'kernels.ranks.total_duration_ns'\nmax = 1e12")
    check = as_json("check", BASELINE, "--rules", rules, status=1)
    assert {result["code"] for result in check["results"]} == {"null"}

    def give_ranks(report):
        for launch in report["launches"]:
            launch["rank"] = 0

    merged = tmp_path / "merged.json"
    kanalyze("merge", edited(BASELINE, tmp_path / "rank0.json", give_ranks), "-o", merged)
    assert as_json("check", merged, "--rules", rules)["passed"]


@pytest.mark.parametrize("path", ["-", "/dev/stdout", "/dev/fd/1"])
def test_an_output_to_stdout_keeps_the_log_that_it_is_redirected_to(tmp_path, path):
    script = '(echo before; "$KANALYZE_COMMAND" "$@"; echo after) >job.log'
    words = ["check", UNCHANGED, "--baseline", BASELINE, "--junit", path]
    subprocess.run(["sh", "-c", script, "sh", *words], cwd=tmp_path, check=True)
    log = (tmp_path / "job.log").read_text()
    assert log.startswith("before\nPASSED") and log.endswith("</testsuites>\nafter\n")


def test_diff_compares_two_named_kernels_in_one_report_or_two():
    names = ["--old-kernel", "fma", "--new-kernel", "stream_add"]
    for reports in ([BASELINE], [BASELINE, UNCHANGED]):
        (change,) = as_json("diff", *reports, *names)["changes"]
        assert (change["old_kernel"], change["kernel"]) == ("fma_chain", "stream_add")
        assert change["status"] == "faster"
        assert change["change_pct"] == pytest.approx(100 * (230272 / 282144 - 1), abs=0.5)
    assert "fma_chain to stream_add" in kanalyze("diff", BASELINE, *names).stdout
    assert "3 kernels" in kanalyze("diff", BASELINE, *names[:3], "a", status=2).stderr
    assert "no kernel" in kanalyze("diff", BASELINE, *names[:3], "gemm", status=2).stderr
    assert "go together" in kanalyze("diff", BASELINE, *names[:2], status=2).stderr
    assert "two reports" in kanalyze("diff", BASELINE, status=2).stderr
