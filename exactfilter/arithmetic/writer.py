"""Polynomials and products as SymPy expressions, put together directly.

SymPy's constructors would spend most of their time looking for like terms, of which there are none here.
"""

import functools
from collections.abc import Sequence

import sympy
from flint import fmpq, fmpq_mpoly

_SYMPY_ORDER = functools.cmp_to_key(sympy.Basic.compare)
_REMEMBERED_ORDER = functools.cmp_to_key(functools.lru_cache(maxsize=1 << 16)(sympy.Basic.compare))


def rational(number: fmpq) -> sympy.Rational:
    """The same number in SymPy."""
    return sympy.Rational.from_coprime_ints(int(number.p), int(number.q))


class Writer:
    """For the polynomials of one ring, whose variables stand for `names`."""

    def __init__(self, names: Sequence[sympy.Expr]) -> None:
        self._names = names
        self._are_symbols = all(name.is_Symbol for name in names)  # or else powers may combine, as those of sqrt(2)
        self._monomials: dict[tuple[int, ...], list[sympy.Expr]] = {}

    def product(self, factors: Sequence[sympy.Expr]) -> sympy.Expr:
        """The product of a rational and of powers of distinct things."""
        scale, *others = factors
        if not self._are_symbols or not scale.p or (len(others) == 1 and others[0].is_Add):
            return sympy.Mul(*factors)
        others.sort(key=_REMEMBERED_ORDER)
        return sympy.Mul._from_args(others if scale is sympy.S.One else [scale, *others], is_commutative=True)

    def polynomial(self, polynomial: fmpq_mpoly) -> sympy.Expr:
        """The sum of its terms, of which it has one at least."""
        terms = [self.product([rational(scale), *self._monomial(powers)]) for powers, scale in polynomial.terms()]
        if not self._are_symbols:
            return sympy.Add(*terms)
        constant = [terms.pop()] if terms[-1].is_Rational else []
        return sympy.Add._from_args([*constant, *sorted(terms, key=_SYMPY_ORDER)], is_commutative=True)

    def _monomial(self, powers: tuple[int, ...]) -> list[sympy.Expr]:
        if powers not in self._monomials:
            self._monomials[powers] = [name ** int(n) for name, n in zip(self._names, powers, strict=True) if n]
        return self._monomials[powers]
