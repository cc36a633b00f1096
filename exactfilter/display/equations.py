"""Closed forms laid out for a page: long or repeated sums get names, and long lines are broken."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import sympy

from exactfilter.arithmetic import parameters, printing, trees
from exactfilter.arithmetic.forms import protected
from exactfilter.display.tables import Cell, Table, printable

PAGE_WIDTH = 62  # in digits, for the right side of an equation on LaTeX's standard page
TEXT_WIDTH = 100
_SIGN = 2.5  # the width that each of these adds, in digits
_BRACKETS = 1.6
_FRACTION_LINE = 0.5
_LEAST_RUN = 3  # so many factors x, x + 1, ... are written as a rising factorial


class Equation(NamedTuple):
    """A `name`, which may be a symbol in other equations, and its value."""

    name: sympy.Expr
    value: sympy.Expr


@dataclasses.dataclass(frozen=True, repr=False)
class Equations:
    """Some `results`, and beneath them the `definitions` of the names that they use.

    A definition whose name has a symbol in its subscript stands, in print, for those that are `implied`.
    """

    results: Sequence[Equation]
    definitions: Sequence[Equation] = ()
    implied: Sequence[Equation] = ()
    title: str = ""

    def expanded(self) -> list[sympy.Expr]:
        """The results, with every name replaced by what it stands for."""
        meanings = dict([*self.definitions, *self.implied])

        @functools.cache
        def meaning(node: sympy.Expr) -> sympy.Expr | None:
            return trees.rewritten(meanings[node], meaning) if node.is_Symbol and node in meanings else None

        return [protected(trees.rewritten(value, meaning)) for _, value in self.results]

    def text(self, width: int = TEXT_WIDTH) -> str:
        """As plain text, in lines of about `width` characters."""
        lines = [printable(self.title)] if self.title else []
        for name, value in [*self.results, *self.definitions]:
            left = f"{printing.text(name)} = "
            broken = _broken(value, width - len(left), lambda term: len(printing.text(term)) + 3)
            written = _lines(*broken, printing.text, " * (", ")")
            lines += [printable(left + written[0]), *(printable(" " * len(left) + row) for row in written[1:])]
        return "\n".join(lines)

    def latex(self, width: int = PAGE_WIDTH) -> str:
        """An `align*` environment of amsmath, which may run over several pages."""
        rows = (f"{printing.latex(x)} &= {_aligned(value, width)}" for x, value in [*self.results, *self.definitions])
        title = f"{printing.escape_latex(printable(self.title))}\n" if self.title else ""
        return title + "{\\allowdisplaybreaks\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}}"

    def __repr__(self) -> str:
        return self.text()


def shortened(
    results: Iterable[Equation], definitions: Iterable[Equation] = (), width: int = PAGE_WIDTH, letter: str = "S"
) -> Equations:
    """With rising factorials for runs of factors, and names for the inner sums that are long or are repeated."""
    shown = [Equation(name, trees.plain(value)) for name, value in results]
    defined = [Equation(name, trees.plain(value)) for name, value in definitions]
    fresh = _fresh_names(letter, itertools.chain(*shown, *defined))
    uses = collections.Counter(node for _, value in (*shown, *defined) for node in _sums_in(value))
    names: dict[sympy.Expr, sympy.Expr] = {}
    pending: list[Equation] = []

    def inner(node: sympy.Expr) -> sympy.Expr | None:
        if node.is_Mul:
            return sympy.Mul(*_with_risings([trees.rewritten(factor, inner) for factor in node.args]))
        if isinstance(node, sympy.Piecewise):
            return sympy.Piecewise(*((trees.rewritten(value, inner), condition) for value, condition in node.args))
        if not node.is_Add or not (_width(node) > width * 0.6 or (uses[node] > 1 and node.has(sympy.exp))):
            return None
        if node not in names:
            names[node] = next(fresh)
            pending.append(Equation(names[node], node))
        return names[node]

    def outer(equation: Equation) -> Equation:
        factor, total = _main_sum(equation.value)
        if uses[total] > 1 and factor != 1 and total.has(sympy.exp):
            return Equation(equation.name, trees.rewritten(equation.value, inner))
        common, terms = _common_factor(sympy.Add.make_args(total))
        rest = sympy.Add(*(trees.rewritten(term, inner) for term in terms))
        return Equation(equation.name, _times(trees.rewritten(factor * common, inner), rest))

    shown, defined = list(map(outer, shown)), list(map(outer, defined))
    return Equations(shown, [*defined, *map(outer, pending)])  # the list grows while it is read


def _fresh_names(letter: str, expressions: Iterable[sympy.Expr]) -> Iterator[sympy.Symbol]:
    taken = parameters.symbols_of(expressions)
    return (sympy.Symbol(name) for number in itertools.count(1) if (name := f"{letter}_{number}") not in taken)


def _sums_in(node: sympy.Expr) -> Iterator[sympy.Expr]:
    if node.is_Add:
        yield node
    for argument in node.args if trees.is_operation(node) else ():
        yield from _sums_in(argument)


def _times(factor: sympy.Expr, total: sympy.Expr) -> sympy.Expr:
    return sympy.Mul(factor, total, evaluate=not (factor.is_Rational and factor != 1 and total.is_Add))


def _main_sum(value: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """A factor, and the widest sum that it multiplies. Without a sum the factor is 1."""
    if not (sums := [factor for factor in sympy.Mul.make_args(value) if factor.is_Add]):
        return sympy.S.One, value
    total = max(sums, key=lambda node: (node.has(sympy.exp), _width(node)))
    if value.is_Mul and not total.has(sympy.exp) and _width(total) < PAGE_WIDTH / 2:
        return sympy.S.One, value
    others = list(sympy.Mul.make_args(value))
    others.remove(total)
    return sympy.Mul(*others), total


def _common_factor(terms: Sequence[sympy.Expr]) -> tuple[sympy.Expr, Sequence[sympy.Expr]]:
    """The whole powers that all the terms have, and the terms without them."""
    if len(terms) < 2 or not all(term.is_Mul for term in terms):
        return sympy.S.One, terms
    powers = [{base: n for base, n in _powers(term.args) if not base.is_number} for term in terms]
    shared = {base: [own.get(base, 0) for own in powers] for base in powers[0]}
    common = sympy.Mul(*(base ** min(ns, key=abs) for base, ns in shared.items() if min(ns) > 0 or max(ns) < 0))
    inverses = [1 / factor for factor in sympy.Mul.make_args(common)]
    return common, [sympy.Mul(*term.args, *inverses) for term in terms] if common != 1 else terms


def _powers(factors: Iterable[sympy.Expr]) -> Iterator[tuple[sympy.Expr, int]]:
    for factor in factors:
        yield (factor.base, int(factor.exp)) if factor.is_Pow and factor.exp.is_Integer else (factor, 1)


def _with_risings(factors: Sequence[sympy.Expr]) -> list[sympy.Expr]:
    """The same product, with each run of factors x + j, x + j + 1, ... as a rising factorial."""
    kept = []
    # For each x, and each side of the fraction line, how often each j occurs.
    offsets_of: dict[tuple[sympy.Expr, int], collections.Counter[int]] = collections.defaultdict(collections.Counter)
    for factor, (base, power) in zip(factors, _powers(factors), strict=True):
        offset, rest = base.as_coeff_Add()
        if offset.is_Integer and (rest.is_Symbol or (offset and rest.free_symbols)):
            offsets_of[rest, 1 if power > 0 else -1][int(offset)] += abs(power)
        else:
            kept.append(factor)
    for (rest, side), offsets in offsets_of.items():
        while offsets:
            first = min(offsets)
            length = next(n for n in itertools.count() if first + n not in offsets)
            length = length if length >= _LEAST_RUN else 1
            start = rest + first
            kept.append((trees.unevaluated(sympy.rf, start, sympy.Integer(length)) if length > 1 else start) ** side)
            offsets -= collections.Counter(range(first, first + length))
    return kept


@functools.lru_cache(maxsize=1 << 14)
def _width(node: sympy.Expr) -> float:
    """About how many digits wide it is in LaTeX."""
    if node.is_Rational:
        digits = max(len(printing.text(abs(side))) for side in (node.p, node.q))
        return digits if node.is_Integer else digits + _FRACTION_LINE
    if node.is_Atom:
        written = printing.latex(node)
        if written.startswith("\\") and len(written) < 14:  # a Greek letter
            return 2 if "_" in written else 1.2
        return 1.1 * len(written)
    if node.is_Add:
        return sum(map(_width, node.args)) + _SIGN * (len(node.args) - 1)
    if node.is_Mul or (node.is_Pow and node.exp.is_negative and node.exp.is_Rational):
        top, bottom = sympy.fraction(node, exact=True)
        widest = max(_product_width(top), _product_width(bottom))
        return widest if bottom == 1 else widest + _FRACTION_LINE
    if isinstance(node, sympy.exp):
        return 2 + 0.6 * _width(node.args[0])
    if node.is_Pow or node.func is sympy.rf:
        base, script = node.args
        brackets = 0 if node.is_Pow and base.is_Atom else _BRACKETS
        return _width(base) + brackets + 0.8 * _width(script)
    if isinstance(node, sympy.Sum | sympy.Product):
        return max(3, *(0.6 * _width(end) for end in node.limits[0][1:])) + _width(node.function)
    if isinstance(node, sympy.Piecewise):
        return max(_width(value) + 8 + len(printing.text(condition)) for value, condition in node.args)
    if node.func is sympy.binomial:
        return 2 + max(map(_width, node.args))
    return 2 + sum(_width(part) for part in node.args if isinstance(part, sympy.Expr))


def _product_width(product: sympy.Expr) -> float:
    factors = (factor for factor in sympy.Mul.make_args(product) if factor != -1)
    return sum(_width(factor) + 0.3 + (_BRACKETS if factor.is_Add else 0) for factor in factors)


def _broken(
    value: sympy.Expr, width: float, measure: Callable[[sympy.Expr], float]
) -> tuple[sympy.Expr, list[list[sympy.Expr]]]:
    """A factor, and the terms that it multiplies in rows of at most `width`. An empty first row leaves it alone."""
    factor, total = _main_sum(value)
    is_stacked = sympy.denom(factor) != 1 and any(sympy.denom(term) != 1 for term in total.args)
    if not total.is_Add or (measure(value) <= width and not is_stacked):
        return sympy.S.One, [[value]]
    rows: list[list[sympy.Expr]] = [[]]
    used = 0.0 if factor == 1 else measure(factor)
    for term in printing.ordered_terms(total):
        if used and used + measure(term) > width:
            rows.append([])
            used = 0.0
        rows[-1].append(term)
        used += measure(term)
    return factor, rows


def _lines(
    factor: sympy.Expr,
    rows: Sequence[Sequence[sympy.Expr]],
    write: Callable[[sympy.Expr], str],
    opening: str,
    closing: str,
) -> list[str]:
    """Each row as a sum, and all of them in brackets after any `factor`. Every term but the very first has its sign."""
    lines: list[str] = []
    for row in rows:
        terms = list(map(write, row))
        unsigned = 0 if any(lines) else 1
        lines.append(" ".join([*terms[:unsigned], *map(_signed, terms[unsigned:])]))
    if factor != 1:
        lines[0] = (f"({write(factor)})" if factor.is_Add else write(factor)) + opening + lines[0]
        lines[-1] += closing
    return lines


def _signed(term: str) -> str:
    return f"- {term[1:].lstrip()}" if term.startswith("-") else f"+ {term}"


def _aligned(value: sympy.Expr, width: float) -> str:
    broken = _broken(value, width, lambda term: _width(term) + _SIGN)
    return " \\\\\n  &\\quad ".join(_lines(*broken, printing.latex, r" \Biggl( ", r" \Biggr)"))


def latex(result: sympy.Expr | float, width: int | None = None) -> str:
    """A result as LaTeX for math mode, with every digit.

    With `width`, one that is wider than so many digits becomes an `aligned` environment of amsmath. Its sums are
    broken into lines, and long inner ones are named and defined beneath.
    """
    value = trees.plain(sympy.sympify(result, strict=True)) if width else None
    if value is None or _width(value) <= (limit := parameters.count(width, "the width")):
        return printing.latex(result)
    value, totals = _with_named_totals(value)
    short = shortened([Equation(sympy.S.Zero, value)], totals, limit, letter="T")
    rows = [f"& {_aligned(short.results[0].value, limit)}"]
    rows += [f"{printing.latex(name)} &= {_aligned(meaning, limit)}" for name, meaning in short.definitions]
    if len(rows) == 1 and "\n" not in rows[0]:
        return printing.latex(short.results[0].value)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _with_named_totals(value: sympy.Expr) -> tuple[sympy.Expr, list[Equation]]:
    """In a formula for count vectors, M for m1 + m2 and N for n1 + n2."""
    totals = []
    free = value.free_symbols
    for total in sorted(value.atoms(sympy.Add) if value.has(sympy.Sum) else (), key=sympy.default_sort_key):
        letters = {term.name[0].upper() if term in free else "" for term in total.args}
        if len(letters) == 1 and (letter := letters.pop()) and letter not in parameters.symbols_of([value]):
            totals.append(Equation(sympy.Symbol(letter), total))
            value = value.subs(total, totals[-1].name)
    return value, totals


def fitted(table: Table) -> str:
    """A table in LaTeX. Results that are too wide for a cell get names, and follow it as equations."""
    results = [cell for row in table.rows for cell in row if isinstance(cell, sympy.Expr) and not cell.is_Float]
    fresh = _fresh_names("v", results)
    room = PAGE_WIDTH / max(2, len(table.columns) - 1)
    wide = (cell for cell in dict.fromkeys(results) if _width(trees.plain(cell)) > room)
    names: Mapping[Cell, sympy.Expr] = dict(zip(wide, fresh, strict=False))
    if not names:
        return table.latex()
    rows = [[names.get(cell, cell) if isinstance(cell, sympy.Expr) else cell for cell in row] for row in table.rows]
    # A report has the letters S and T too.
    equations = shortened((Equation(name, cell) for cell, name in names.items()), letter="A")
    return f"{dataclasses.replace(table, rows=rows).latex()}\n{equations.latex()}"
