from pathlib import Path

import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

import kanalyze

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(tmp_path)
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "kanalyze")
    yield shell
    InteractiveShell.clear_instance()


def test_the_cell_magic_profiles_the_cell(shell, stand_in, tmp_path, capsys, data):
    (tmp_path / "model.py").write_text("answer = 42")
    line = "-k 'two words' --name result -o rank%q.json"
    report = shell.run_cell_magic("kanalyze", line, "import model\nprint(model.answer)\n")
    assert capsys.readouterr().out == "42\n"
    assert stand_in()[:4] == [f"--output={tmp_path}/rank%%q.json", "-k", "two words", "--"]
    assert report.data == data and shell.user_ns["result"] is report


def test_braces_in_a_pattern_reach_the_command(shell, stand_in):
    shell.run_cell_magic("kanalyze", "-k 'regex:a{2}$'", "pass")
    assert stand_in()[1:3] == ["-k", "regex:a{2}$"]


def test_backslashes_in_a_pattern_reach_the_command(shell, stand_in):
    shell.run_cell_magic("kanalyze", r"-k regex:\bgemm_\d+#", "pass")
    assert stand_in()[1:3] == ["-k", r"regex:\bgemm_\d+#"]


def test_the_line_magic_leaves_the_programs_options_alone(shell, stand_in):
    shell.run_line_magic("kanalyze", "survey -- true --name x -o y")
    assert stand_in()[2:] == ["--", "true", "--name", "x", "-o", "y"]


def test_a_failed_cell_keeps_its_report(shell, stand_in, capsys, data):
    with pytest.raises(UsageError, match="status 1"):
        shell.run_cell_magic("kanalyze", "--name=partial", "1 / 0")
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert shell.user_ns["partial"].data == data


@pytest.mark.parametrize(
    ("line", "message"),
    [("--name", "needs a value"), ("--name 1x", "name of a variable"), ("-k 'a", "not closed")],
)
def test_a_bad_magic_line_is_refused(shell, line, message):
    with pytest.raises(UsageError, match=message):
        shell.run_cell_magic("kanalyze", line, "pass")


def test_the_example_notebook_runs(monkeypatch, tmp_path):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(Path(kanalyze.__file__).parents[1]))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=EXAMPLES, timeout=300, skip_cells_with_tag="needs-gpu")

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output["data"] for output in outputs if "data" in output]
    assert "compute_tendencies_x" in shown[0]["text/html"]
    assert any("image/png" in each for each in shown)
    assert "<iframe" in shown[-1]["text/html"]
