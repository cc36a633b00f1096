import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import exactfilter as ef
from exactfilter.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, horse_file):
    """Runs a command line in a folder that holds the horses, five observations, and their weights."""
    monkeypatch.chdir(tmp_path)
    Path("examples").mkdir()
    shutil.copy(horse_file, "examples")
    Path("samples.csv").write_text("time,type\n0,a\n0,a\n0,b\n1/2,a\n1/2,c\n")
    Path("weights.csv").write_text(ef.FlemingViot(1).filter(ef.read_data("samples.csv"), 12)[-1].table().csv())
    return lambda line: Outcome(main(shlex.split(line)), *capsys.readouterr())
