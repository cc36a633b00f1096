"""The finished rows of a table, one JSON line each, so that an interrupted run can resume.

Line 1 is {"format": 1, "job": ...}. Each other line is [point, outcome]. Reading runs nothing from the file.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

import gmpy2
import sympy
from mpmath.libmp import prec_to_dps

from exactfilter.arithmetic import doubles
from exactfilter.arithmetic.derivatives import ExpintDerivative
from exactfilter.arithmetic.forms import ExactNumber, protected
from exactfilter.arithmetic.results import Results
from exactfilter.arithmetic.tails import WithTail
from exactfilter.arithmetic.trees import HeldPower, unevaluated
from exactfilter.display.tables import Cell
from exactfilter.display.writing import check_writable, replacing
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas.evaluation import evaluate
from exactfilter.priors.nrmi import SampleIntegral

FORMAT = 1
_OWN_TYPES = {kind.__name__: kind for kind in (ExactNumber, ExpintDerivative, HeldPower, SampleIntegral, WithTail)}
_COMPARED_DIGITS = 50

type Tree = list[Tree] | dict[str, bool] | str | bool | None


class Outcome(TypedDict, total=False):
    """A row has `values` by column, or an `error`.

    `origin` is the digest of the function and the point, and `files` those of the files read. Both may be missing.
    """

    values: dict[str, Tree]
    error: str
    origin: str
    files: dict[str, str | None]


def encoded(result: object) -> Tree:
    """A result as plain lists. Integers are hexadecimal text, since they may be very long."""
    if result is None or isinstance(result, bool | str):
        return result
    if isinstance(result, list | Results):
        result = tuple(result)
    value = sympy.sympify(result, strict=True)
    if value.is_Rational:
        return ["Rational", hex(value.p), hex(value.q)]
    if value.is_Float:
        return ["Float", *map(hex, (*value._mpf_, value._prec))]
    if value.is_Symbol:
        return ["Symbol", value.name, value._assumptions_orig]
    return [type(value).__name__, *map(encoded, value.args)]


def decoded(tree: Tree) -> Cell:
    """The result that was `encoded`."""
    return protected(_expression(tree))


def _expression(tree: Tree) -> Cell:
    if not isinstance(tree, list):
        return tree
    name, parts = str(tree[0]), tree[1:]
    if name == "Rational":
        return sympy.Rational(*(int(str(part), 16) for part in parts))
    if name == "Float":
        sign, mantissa, exponent, length, bits = (int(str(part), 16) for part in parts)
        return doubles.Float._new((sign, gmpy2.mpz(mantissa), exponent, length), bits, zero=False)
    if name == "Symbol" and isinstance(assumptions := parts[1], dict):
        return sympy.Symbol(parts[0], **assumptions)
    if not parts and name != "Tuple":
        return getattr(sympy.S, name)
    kind = _OWN_TYPES.get(name) or getattr(sympy, name)
    if not issubclass(kind, sympy.Basic) or not all(isinstance(part, list) for part in parts):
        raise ValueError(name)
    arguments = map(_expression, parts)
    return unevaluated(kind, *arguments) if issubclass(kind, sympy.Function | sympy.Pow) else kind(*arguments)


def agree(stored: Outcome, fresh: Outcome) -> bool:
    """Whether two outcomes hold the same results. Versions may round the last digit or write a form differently."""
    old, new = stored["values"], fresh.get("values", {})
    return list(old) == list(new) and all(old[k] == new[k] or _same(decoded(old[k]), decoded(new[k])) for k in old)


def _same(old: Cell, new: Cell) -> bool:
    if isinstance(old, sympy.Tuple) and isinstance(new, sympy.Tuple):
        return len(old) == len(new) and all(map(_same, old, new, strict=True))
    if not isinstance(old, sympy.Expr) or not isinstance(new, sympy.Expr):
        return False
    if old.is_Rational and new.is_Rational:
        return bool(old == new)
    if old.is_Float or new.is_Float:  # a 0 or 1 that is known exactly stands for any number of digits
        digits = {prec_to_dps(x._prec) if x.is_Float else None for x in (old, new) if x.is_Float or x not in (0, 1)}
        return len(digits) == 1 and _close(old, new, digits.pop() or 1)
    symbols = sorted(old.free_symbols | new.free_symbols, key=str)
    point = {symbol: sympy.Rational(37, 101 + 12 * index) for index, symbol in enumerate(symbols)}
    try:
        values = [evaluate(form.subs(point), _COMPARED_DIGITS) for form in (old, new)]
    except ExactFilterError:
        return False
    return _close(values[0], values[1], _COMPARED_DIGITS)


def _close(old: sympy.Expr, new: sympy.Expr, digits: int) -> bool:
    """Each may be one unit off in its last digit."""
    return bool(abs(old - new) * 10 ** (digits - 1) <= 2 * abs(new))


class Checkpoint:
    """`rows` holds what an earlier run finished, by point."""

    def __init__(self, path: Path, job: str, resume: bool) -> None:
        self.path = path
        self._header = {"format": FORMAT, "job": job}
        self._name = shown(str(path))
        check_writable(path)
        if path.exists() and not resume:
            raise ExactFilterError(f"{self._name} holds an earlier run; resume it (resume=True, --resume) or delete it")
        self.rows = self._read() if path.exists() else {}

    def _read(self) -> dict[str, Outcome]:
        try:
            first, *lines, _unfinished = self.path.read_text(encoding="utf-8").split("\n")
            header = json.loads(first)
            rows: dict[str, Outcome] = dict(map(json.loads, lines))
            for outcome in rows.values():
                list(map(decoded, outcome.get("values", {}).values()))
        except OSError, ValueError, TypeError, AttributeError, IndexError:
            raise ExactFilterError(f"{self._name} is not a table's checkpoint; choose another file") from None
        if header != self._header:
            raise self.mismatch()
        return rows

    def mismatch(self) -> ExactFilterError:
        """The error for a checkpoint of another job."""
        return ExactFilterError(f"{self._name} was made with other settings, code or data; restore them, or delete it")

    def start(self, rows: Mapping[str, Outcome]) -> None:
        """Write the file anew, and so without any line that was cut short."""
        lines = [self._header, *rows.items()]
        with replacing(self.path) as draft:
            draft.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")

    def add(self, point: str, outcome: Outcome) -> None:
        """Keep one more row."""
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([point, outcome]) + "\n")
