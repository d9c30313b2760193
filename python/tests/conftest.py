import json
import os
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture
def recorded():
    """A real report of the weather sample."""
    return Path(__file__).parents[2] / "samples" / "recorded" / "weather.json"


@pytest.fixture
def data(recorded):
    return json.loads(recorded.read_text())


@pytest.fixture
def stand_in(tmp_path, monkeypatch, recorded):
    """A synthetic kanalyze for machines with no GPU. It notes its arguments, runs the program and
    delivers the recorded report. Returns a function that gives the arguments of the last call."""
    script = tmp_path / "stand-in"
    script.write_text(f"""#!{sys.executable}
import json, shutil, subprocess, sys
words = sys.argv[1:]
json.dump(words, open({str(tmp_path / "arguments")!r}, "w"))
output = next(word for word in words if word.startswith("--output="))[9:].replace("%%", "%")
program = subprocess.Popen(words[words.index("--") + 1 :])
try:
    status = program.wait()
except KeyboardInterrupt:
    program.kill()
    status = 130
shutil.copy({str(recorded)!r}, output)
sys.exit(status)
""")
    script.chmod(0o755)
    monkeypatch.setenv("KANALYZE_COMMAND", str(script))
    return lambda: json.loads((tmp_path / "arguments").read_text())
