"""Imports point one way, down the table of layers in the docs."""

import ast
import re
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
