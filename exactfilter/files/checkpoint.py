"""The finished rows of a table, one JSON line each, so that an interrupted run can resume.

Line 1 is {"format": 1, "job": ...}. Each other line is [point, outcome]. Reading runs nothing from the file.
"""

import json
from pathlib import Path
from typing import Any

import gmpy2
import sympy

from exactfilter.arithmetic.numbers import ExactNumber
from exactfilter.errors import ExactFilterError, shown
from exactfilter.files.writing import check_writable, replacing
from exactfilter.priors.nrmi import SampleIntegral

FORMAT = 1
_OWN_TYPES = {kind.__name__: kind for kind in (ExactNumber, SampleIntegral)}


def encoded(value: Any) -> Any:
    """A result as plain lists. Integers are hexadecimal text, since they may be very long."""
    if value is None or isinstance(value, bool | str):
        return value
    value = sympy.sympify(value, strict=True)
    if value.is_Rational:
        return ["Rational", hex(value.p), hex(value.q)]
    if value.is_Float:
        return ["Float", *map(hex, (*value._mpf_, value._prec))]
    if value.is_Symbol:
        return ["Symbol", value.name, value._assumptions_orig]
    return [type(value).__name__, *map(encoded, value.args)]


def decoded(tree: Any) -> Any:
    if not isinstance(tree, list):
        return tree
    name, *parts = tree
    if name == "Rational":
        return sympy.Rational(*(int(part, 16) for part in parts))
    if name == "Float":
        sign, mantissa, exponent, length, bits = (int(part, 16) for part in parts)
        return sympy.Float._new((sign, gmpy2.mpz(mantissa), exponent, length), bits, zero=False)
    if name == "Symbol":
        return sympy.Symbol(parts[0], **parts[1])
    if not parts and name != "Tuple":
        return getattr(sympy.S, name)
    kind = _OWN_TYPES.get(name) or getattr(sympy, name)
    if not issubclass(kind, sympy.Basic) or not all(isinstance(part, list) for part in parts):
        raise ValueError(name)
    unevaluated = issubclass(kind, sympy.Function | sympy.Pow)
    return kind(*map(decoded, parts), **({"evaluate": False} if unevaluated else {}))


class Checkpoint:
    """`rows` holds what an earlier run finished, by point."""

    def __init__(self, path: Path, job: str, resume: bool) -> None:
        self.path, self.rows = path, dict[str, Any]()
        check_writable(path)
        lines = [json.dumps({"format": FORMAT, "job": job})]
        if path.exists():
            if not resume:
                raise ExactFilterError(
                    f"{shown(str(path))} holds an earlier run; resume it (resume=True, --resume) or delete it"
                )
            lines += self._read(lines[0])
        with replacing(path) as draft:
            draft.write_text("".join(line + "\n" for line in lines), encoding="utf-8")

    def _read(self, header: str) -> list[str]:
        try:
            first, *lines, _unfinished = self.path.read_text(encoding="utf-8").split("\n")
            self.rows = dict(map(json.loads, lines))
            for outcome in self.rows.values():
                list(map(decoded, outcome.get("values", {}).values()))
        except (OSError, ValueError, TypeError, AttributeError):
            raise ExactFilterError(
                f"{shown(str(self.path))} is not a table's checkpoint; choose another file"
            ) from None
        if first != header:
            raise self.mismatch()
        return lines

    def mismatch(self) -> ExactFilterError:
        return ExactFilterError(f"{shown(str(self.path))} was made with other settings; restore them, or delete it")

    def add(self, point: str, outcome: Any) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([point, outcome]) + "\n")
