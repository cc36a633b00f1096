"""Compiling the kernels, and caching them on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import exactfilter
from exactfilter.arithmetic import words
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.words.arithmetic import Words

JOB = """
import sys
from exactfilter.arithmetic import words
assert "numba" not in sys.modules and not words.is_loaded(40)
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.words.arithmetic import Words
assert Words(Balls(40)).factorials(9).total() == 409114
assert words.is_loaded(40) and not words.is_loaded(100)
"""


@pytest.fixture
def installation(tmp_path):
    source = Path(exactfilter.__file__).parent
    shutil.copytree(source, tmp_path / "exactfilter", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def announcements(installation, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    run = subprocess.run([sys.executable, "-c", JOB], cwd=installation, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert all(line.startswith("compiling") for line in run.stderr.splitlines())
    return len(run.stderr.splitlines())


def test_it_compiles_once_and_again_when_a_formula_changes(installation):
    assert announcements(installation) == 1
    assert announcements(installation) == 0
    with (installation / "exactfilter/arithmetic/words/formulas.py").open("a") as formulas:
        formulas.write("# changed\n")
    assert announcements(installation) == 1


def test_it_works_with_no_cache_folder_on_a_plain_processor(installation):
    blocked = installation / "exactfilter/arithmetic/words/__pycache__"
    blocked.touch()  # a file in the folder's place stops even an administrator
    assert announcements(installation, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CPU_NAME="generic") == 1
    assert not list(installation.rglob("*.nbi"))


def test_too_high_a_precision_is_refused():
    assert words.words_for(words.MAX_PRECISION) == words.MAX_WORDS
    with pytest.raises(ValueError, match="at most"):
        Words(Balls(words.MAX_PRECISION + 1))
