"""Scripts that use lazy imports, type statements and deferred annotations can send their functions to workers."""

import subprocess
import sys

SCRIPT = """
lazy import exactfilter as ef
lazy from fractions import Fraction
type Count = int

def share(n: Count) -> {returned}:
    return str(Fraction(n, 4))

print(ef.table(share, dict(n=[1, 2]), workers=1, checkpoint="rows").csv())
"""


def run(returned, folder):
    script = SCRIPT.format(returned=returned)
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=folder)


def test_lazy_imports_and_aliases(tmp_path):
    done = run("str", tmp_path)
    assert [line.split(",")[:2] for line in done.stdout.split()[1:]] == [["1", "1/4"], ["2", "1/2"]], done.stderr


def test_an_annotation_that_names_nothing_is_explained(tmp_path):
    assert "name 'Missing' is not defined. Put it in quotes" in run("Missing", tmp_path).stderr
