"""Imports point one way, down the table of layers in the docs; they are light; and public names are documented."""

import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_imports_point_down():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").split("## Layers")[1].split("## ")[0]
    rows = [re.findall(r"`(\w+)`", line.split("|")[1]) for line in table.splitlines() if line.startswith("| `")]
    depth = {name: index for index, names in enumerate(rows) for name in names}
    for path in (ROOT / "exactfilter").rglob("*.py"):
        layer = path.relative_to(ROOT / "exactfilter").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("exactfilter.") and layer[0] != "_":
                assert depth[node.module.split(".")[1]] >= depth[layer], f"{path.name} imports {node.module}"


def test_every_public_name_has_a_docstring():
    """An override may inherit its parent's."""
    missing = []
    for path in (ROOT / "exactfilter").rglob("[!_]*.py"):
        module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for node in public(ast.parse(path.read_text(encoding="utf-8"))):
            owner = getattr(module, node.name)
            if not ast.get_docstring(node) and not inspect.isfunction(owner):
                missing.append(f"{path.name}: {node.name}")
            members = [getattr(owner, method.name) for method in public(node)] if inspect.isclass(owner) else [owner]
            missing += [f"{path.name}: {member}" for member in members if not inspect.getdoc(member)]
    assert missing == []


def public(node):
    return [x for x in node.body if isinstance(x, ast.FunctionDef | ast.ClassDef) and not x.name.startswith("_")]


WITHOUT_EXTRAS = """
import inspect, pydoc, sys
sys.modules.update(dict.fromkeys(["pandas", "matplotlib", "distributed"]))
import exactfilter as ef
assert not {"numba", "chardet", "openpyxl", "loky", "exactfilter.verification"} & set(sys.modules)
for name in ef.__all__:
    pydoc.render_doc(public := getattr(ef, name))
    for _, function in inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else [(name, public)]:
        inspect.signature(function)
law = ef.FlemingViot(1).start()
for ask in law.plot, law.to_dataframe, lambda: ef.table(abs, {"x": [1]}, scheduler="127.0.0.1:1"):
    try:
        ask()
    except ef.ExactFilterError as error:
        print(error)
"""


def test_help_works_without_the_extras_and_their_use_names_them():
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True, cwd=ROOT)
    assert re.findall("install the extra `(.*)`", done.stdout) == ["plot", "pandas", "dask"], done.stderr
