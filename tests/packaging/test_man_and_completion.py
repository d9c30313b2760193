"""The man page and the shells' completion, against the real command's help."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

PACKAGING = Path(__file__).parents[2] / "packaging"
KANALYZE = os.environ.get("KANALYZE_COMMAND", "kanalyze")
COMMANDS = {"report", "diff", "check", "merge", "survey", "project", "metrics", "doctor"}
COMMANDS |= {"watch", "save", "rerun", "tune"}


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def options_of(*command):
    return set(re.findall(r"(?m)^  (?:-\w, |    )(--[\w-]+)", output(KANALYZE, *command, "--help")))


def complete(*words):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _kanalyze_bash; printf '%s\\n' "${COMPREPLY[@]}" """
    completion = PACKAGING / "completion" / "kanalyze.bash"
    return set(output("bash", "-c", script, "bash", completion, KANALYZE, *words).split())


@pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")
def test_the_man_page_has_every_command_and_option(tmp_path):
    page = tmp_path / "kanalyze.1"
    output("sh", PACKAGING / "man" / "generate.sh", KANALYZE, page)
    environment = {**os.environ, "MANWIDTH": "200", "LC_ALL": "C"}
    shown = subprocess.run(
        ["man", "--warnings", "-l", page], env=environment, capture_output=True, text=True
    )
    assert shown.stderr == ""
    main, *sections = re.split(r"(?m)^   kanalyze (?=\w)", shown.stdout)
    sections = {(section.split()[0],): section for section in sections} | {(): main}
    assert set(sections) == {(command,) for command in COMMANDS} | {()}
    for command, section in sections.items():
        listed = set(re.findall(r"(?m)^       (?:-\w, )?(--[\w-]+)", section))
        assert listed >= options_of(*command) - {"--help"}


@pytest.mark.parametrize("command", [(), *((command,) for command in sorted(COMMANDS))])
def test_bash_completes_every_option(command):
    assert "--help" in options_of(*command)
    assert complete(*command, "--") == options_of(*command)


def test_bash_completes_commands_and_choices():
    assert complete("") == COMMANDS
    assert complete("-k", "gemm", "--replay-mode", "a") == {"auto", "application"}
    assert complete("--cache-control", "=") == complete("--cache-control", "") == {"all", "none"}
    assert complete("--cache-control", "=", "all", "--stri") == {"--strict"}
    assert complete("report", "run.json", "--format", "h") == {"html"}


def test_bash_leaves_the_program_and_its_options_alone():
    assert complete("-c", "1", "./app", "--") == set()
    assert complete("survey", "--", "./app", "--") == set()
    assert "mktemp" in complete("-c", "1", "mktem")


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("doct", "doctor"),
        ("--replay-m", "--replay-mode"),
        ("--replay-mode=w", "--replay-mode=window"),
        ("report --format h", "report --format html"),
        ("report uniq", "report unique.json"),
        ("-c 1 cat uniq", "-c 1 cat unique.json"),
    ],
)
def test_zsh_completes(tmp_path, typed, completed):
    functions = tmp_path / "zsh" / "site-functions"
    shutil.copytree(PACKAGING / "completion", functions)
    (tmp_path / "bash-completion" / "completions").mkdir(parents=True)
    (functions / "kanalyze.bash").rename(tmp_path / "bash-completion" / "completions" / "kanalyze")
    (tmp_path / "unique.json").touch()
    (tmp_path / ".zshrc").write_text(
        f"fpath=({functions} $fpath); autoload compinit; compinit -u -D; bindkey -e\n"
        "keep() { print -r -- $BUFFER > line; exit }; zle -N keep; bindkey '^T' keep\n"
        "zle-line-init() { print READY }; zle -N zle-line-init\n"
    )
    script = """zmodload zsh/zpty; zpty shell zsh -d -i; zpty -r shell seen '*READY*'
        zpty -wn shell $1; zpty -r shell"""
    environment = {**os.environ, "ZDOTDIR": str(tmp_path), "TERM": "xterm"}
    command = ["zsh", "-fc", script, "zsh", f"{KANALYZE} {typed}\t\x14"]
    subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=60)
    assert (tmp_path / "line").read_text().strip() == f"{KANALYZE} {completed}"
