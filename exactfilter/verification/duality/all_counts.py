"""The proof for all counts at once: both sides cancel while the counts are symbols.

A family of jumps is summed by the binomial theorem. If its rates hold a Beta function, as those of a Beta coalescent
do, that is done under Euler's integral, whose integrand then has to cancel against the generator's.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sympy
from sympy import S

from exactfilter.errors import ExactFilterError
from exactfilter.verification.duality.conjecture import Conjecture, Point
from exactfilter.verification.duality.formulas import Place, any_count, finite
from exactfilter.verification.duality.hypergeometric import Series
from exactfilter.verification.duality.integrals import NoClosedForm, T, index_values, require_convergence
from exactfilter.verification.duality.jumps import Jump
from exactfilter.verification.duality.normal_form import cancels, reduced


class _Term(NamedTuple):
    """`plain` plus the integral of `integrand` over t from 0 to 1."""

    plain: sympy.Expr = S.Zero
    integrand: sympy.Expr = S.Zero


def depths(conjecture: Conjecture) -> list[int]:
    """For each count: how many small values are cases of their own. One symbol stands for all the larger values."""
    return [max([0, *(jump.depth(m) for jump in conjecture.jumps)]) for m in conjecture.counts]


def holds_for_all_counts(conjecture: Conjecture) -> bool:
    """True is a proof. False proves nothing."""
    generator = conjecture.generator
    h = conjecture.h_as_series
    try:
        if conjecture.exceptions or not conjecture.formulas_suffice:
            return False
        is_local = not generator.expression.has(sympy.Integral) and not h.has(Series)
        shared = generator.applied(h, {}) if is_local else None  # then one derivative serves every face
        for face in itertools.product(*([*range(depth), any_count() + depth] for depth in depths(conjecture))):
            left = _signal_side(conjecture, face) if shared is None else [_Term(conjecture.at(shared, face))]
            if not _agree(left, _dual_side(conjecture, face)):
                return False
    except ExactFilterError, ZeroDivisionError:  # the general formula fails, which particular counts need not
        return False
    return True


def _agree(left: Iterable[_Term], right: Iterable[_Term]) -> bool:
    """Whatever is left of the integrands must have an integral in closed form."""
    differences = [*left, *(_Term(-plain, -integrand) for plain, integrand in right)]
    plain, integrand = (sympy.Add(*column) for column in zip(*differences, strict=True))
    rest = S.Zero if cancels(integrand) else finite(sympy.Integral(reduced(integrand), (T, 0, 1)), {})
    return cancels(plain + rest)


def _signal_side(conjecture: Conjecture, face: Point) -> Iterator[_Term]:
    generator = conjecture.generator
    h = conjecture.at(conjecture.h_as_series, face)
    for term, formula in generator.terms.items():
        coefficient = finite(formula, {})
        value = generator.on(term, h, {})
        try:
            yield _Term(coefficient * finite(value, {}))
        except NoClosedForm:
            if not isinstance(value, sympy.Integral) or [limits[1:] for limits in value.limits] != [(0, 1)]:
                raise
            yield _Term(integrand=coefficient * value.function.xreplace({value.variables[0]: T}))


def _dual_side(conjecture: Conjecture, face: Point) -> Iterator[_Term]:
    place = conjecture.place(face)
    h_at = functools.partial(finite, conjecture.h_as_series)
    h = h_at(place)
    yield _Term(conjecture.without_jumps(h, face))
    for jump in conjecture.jumps:
        ranges = [tuple(limits.xreplace(place)) for limits in jump.ranges]
        match ranges:
            case [(index, first, last)] if not (last - first).is_Integer:
                target = jump.target(place)
                anywhere = jump.anywhere().target
                if _happens(jump, {m: anywhere[m] if n.has(index) else n for m, n in target.items()}):
                    rate = finite(jump.rate, place)
                    for value in (h_at(target), -h):
                        yield from _family_sum(rate, value, index, first, last)
            case _:
                for start in ({**place, **indices} for indices in index_values(ranges)):
                    if _happens(jump, target := jump.target(start)):
                        yield _Term(finite(jump.rate, start) * (h_at(target) - h))


def _happens(jump: Jump, target: Place) -> bool:
    """Whether no count is negative. The answer must be the same for all values of the symbols."""
    if any(count.is_negative for count in target.values()):
        return False
    if not all(count.is_nonnegative and count.is_integer for count in target.values()):
        raise NoClosedForm(f"the step {jump.step} may not be possible")
    return True


def _family_sum(
    rate: sympy.Expr, value: sympy.Expr, k: sympy.Symbol, first: sympy.Expr, last: sympy.Expr
) -> Iterator[_Term]:
    """The sum of rate * value over k. The index may run either way, and a binomial sum may lack its first terms."""
    if not ((last - first).is_nonnegative and first.is_integer and last.is_integer):
        raise NoClosedForm
    j = sympy.Dummy(integer=True)
    readings = [(k_of_j, skipped) for skipped in (2, 1, 0) for k_of_j in (first + j - skipped, last - j + skipped)]
    readings.sort(key=lambda reading: reading[0] != j)
    for k_of_j, skipped in readings:
        if total := _binomial_sum((rate * value).xreplace({k: k_of_j}), j, skipped, last - first + skipped):
            yield total
            return
    mixtures = [x for x in sympy.Mul.make_args(rate) if x.is_Add and not x.is_rational_function(k)]
    if not mixtures:
        raise NoClosedForm
    for part in mixtures[0].args:
        yield from _family_sum(rate / mixtures[0] * part, value, k, first, last)


def _binomial_sum(term: sympy.Expr, j: sympy.Symbol, first: int, n: sympy.Expr) -> _Term | None:
    """The sum from `first` to n, if `term` is a multiple of binomial(n, j) z^j, perhaps times B(p + j, q - j)."""
    ratio = reduced(term.xreplace({j: j + 1}) / term * (j + 1) / (n - j))
    above, below = (part.as_poly(j) for part in ratio.as_numer_denom())
    if above is None or below is None or (above.degree(), below.degree()) not in [(0, 0), (1, 1)]:
        return None
    scale = finite(term, {j: sympy.Integer(first)}) / sympy.binomial(n, first)

    def powers(success: sympy.Expr, failure: sympy.Expr) -> sympy.Expr:
        skipped = (sympy.binomial(n, i) * success**i * failure ** (n - i) for i in range(first))
        return (success + failure) ** n - sympy.Add(*skipped)

    if above.degree() == 0:
        return _Term(scale / ratio**first * powers(ratio, S.One))
    z = -above.LC() / below.LC()
    p = sympy.expand(reduced(above.TC() / above.LC()))
    q = sympy.expand(1 - reduced(below.TC() / below.LC()))
    require_convergence(p + first, q - n)
    density = T ** (p - 1) * (1 - T) ** sympy.expand(q - n - 1) / sympy.beta(p + first, q - first)
    return _Term(integrand=scale / z**first * density * powers(z * T, 1 - T))
