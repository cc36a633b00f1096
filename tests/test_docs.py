"""The commands in the docs run, and print the lines that are shown. The Python examples run as doctests."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from exactfilter.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
COMMANDS = [found for text in TEXTS.values() for found in re.findall(r"^\$ exactfilter (.*)\n([^$`]*)", text, re.M)]


@pytest.mark.parametrize(("command", "shown"), COMMANDS, ids=[command[:40] for command, _ in COMMANDS])
def test_command(command, shown, tmp_path, monkeypatch, capsys):
    if "--plot" in command:
        pytest.importorskip("matplotlib")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(command)) == 0
    assert set(shown.splitlines()) <= set(capsys.readouterr().out.splitlines())


def test_the_first_command_of_the_readme(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert main(shlex.split(re.search(r"python -m exactfilter (.*)", TEXTS[PAGES[0]])[1])) == 0
    assert "Log-likelihood: -88.1310597699073597" in capsys.readouterr().out


def test_links_lead_somewhere():
    for page, text in TEXTS.items():
        for target in re.findall(r"\]\((?!https:)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
