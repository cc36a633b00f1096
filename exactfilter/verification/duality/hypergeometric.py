"""Hypergeometric series, the orthogonal polynomials among them, and their contiguous relations."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import sympy
from flint import arb
from sympy import S, factorial, rf
from sympy.printing.printer import Printer

from exactfilter.arithmetic.balls import enclose


class Series(sympy.Function):
    """pFq, with the arguments (p, z, upper parameters, lower parameters).

    Unlike SymPy's `hyper` it writes out a series that ends, and never cancels -N above against -N below.
    """

    @classmethod
    def of(cls, upper: Sequence[sympy.Expr], lower: Sequence[sympy.Expr], z: sympy.Expr) -> sympy.Expr:
        """The series with these parameters."""
        return cls(len(upper), z, *upper, *lower)

    @classmethod
    def eval(cls, p: sympy.Integer, z: sympy.Expr, *parameters: sympy.Expr) -> sympy.Expr | None:
        """The polynomial, if the series ends. It is undefined if a lower parameter reaches zero first."""
        upper, lower = parameters[:p], parameters[p:]
        degrees = [-a for a in upper if a.is_Integer and a <= 0]
        if not degrees:
            return S.One if z == 0 else None
        terms = [S.One]
        for j in range(min(degrees)):
            ratio = sympy.Mul(*(a + j for a in upper)) / sympy.Mul(*(b + j for b in lower))
            terms.append(terms[-1] * ratio * z / (j + 1))
        return sympy.Add(*terms)

    @property
    def parts(self) -> tuple[tuple[sympy.Expr, ...], tuple[sympy.Expr, ...], sympy.Expr]:
        """The upper parameters, the lower ones, and the argument."""
        p, z, *parameters = self.args
        return tuple(parameters[:p]), tuple(parameters[p:]), z

    def fdiff(self, argindex: int = 2) -> sympy.Expr:
        """The derivative in z."""
        if argindex != 2:
            raise sympy.core.function.ArgumentIndexError(self, argindex)
        upper, lower, z = self.parts
        return sympy.Mul(*upper) / sympy.Mul(*lower) * self.of([a + 1 for a in upper], [b + 1 for b in lower], z)

    def enclosure(self) -> arb:
        """A ball around the value, at the precision in force."""
        upper, lower, z = self.parts
        return arb(enclose(z).hypgeom(list(map(enclose, upper)), list(map(enclose, lower))))

    def _eval_is_positive(self) -> bool | None:
        """By its terms, or for 1F1 and 2F1 by Euler's integral."""
        upper, lower, z = self.parts
        if len(upper) <= len(lower) and all(x.is_positive for x in (*upper, *lower, z)):
            return True
        is_real = z.is_real if len(upper) == 1 else len(upper) == 2 and (1 - z).is_positive
        has_integral = len(lower) == 1 and any(a.is_positive and (lower[0] - a).is_positive for a in upper)
        return True if is_real and has_integral and all(a.is_real for a in upper) else None

    def _eval_evalf(self, bits: int) -> sympy.Expr | None:
        return sympy.hyper(*self.parts, evaluate=False)._eval_evalf(bits) if self.is_number else None

    def _sympystr(self, printer: Printer) -> str:
        return str(printer._print(sympy.hyper(*self.parts, evaluate=False)))

    _latex = _sympystr


def _jacobi(n: sympy.Expr, a: sympy.Expr, b: sympy.Expr, x: sympy.Expr) -> sympy.Expr:
    """Jacobi's polynomial, scaled to be 1 at x = 1."""
    return Series.of([-n, n + a + b + 1], [a + 1], (1 - x) / 2)


def _hermite(n: sympy.Expr, x: sympy.Expr, scale: int) -> sympy.Expr:
    return x**n * Series.of([-n / 2, (1 - n) / 2], [], -scale / x**2)


_POLYNOMIALS: dict[type, Callable[..., sympy.Expr]] = {
    sympy.laguerre: lambda n, x: Series.of([-n], [S.One], x),
    sympy.assoc_laguerre: lambda n, a, x: rf(a + 1, n) / factorial(n) * Series.of([-n], [a + 1], x),
    sympy.jacobi: lambda n, a, b, x: rf(a + 1, n) / factorial(n) * _jacobi(n, a, b, x),
    sympy.gegenbauer: lambda n, a, x: rf(2 * a, n) / factorial(n) * _jacobi(n, a - S.Half, a - S.Half, x),
    sympy.legendre: lambda n, x: _jacobi(n, S.Zero, S.Zero, x),
    sympy.chebyshevt: lambda n, x: _jacobi(n, -S.Half, -S.Half, x),
    sympy.chebyshevu: lambda n, x: (n + 1) * _jacobi(n, S.Half, S.Half, x),
    sympy.hermite: lambda n, x: 2**n * _hermite(n, x, 1),
    sympy.hermite_prob: lambda n, x: _hermite(n, x, 2),
}


def polynomials_as_series(formula: sympy.Expr, is_count: Callable[[sympy.Expr], bool]) -> sympy.Expr:
    """`formula` with a series for each orthogonal polynomial whose degree `is_count`."""
    return formula.replace(
        lambda node: node.func in _POLYNOMIALS and is_count(node.args[0]),
        lambda node: _POLYNOMIALS[node.func](*node.args),
    )


def in_contiguous_basis(formula: sympy.Expr) -> sympy.Expr:
    """`formula` with the series whose parameters differ by integers written in a few shared unknowns.

    With D = z d/dz, (D + a) F = a F(a + 1) and (D + b - 1) F = (b - 1) F(b - 1). So each is a polynomial in D applied
    to the F with the least upper and greatest lower parameters, whose differential equation bounds the degree.
    F is continuous in its upper parameters, so what cancels here also cancels where one of them is zero.
    """
    formula = formula.xreplace({series: _by_kummer(series) for series in formula.atoms(Series)})
    families = defaultdict(list)
    for series in formula.atoms(Series):
        upper, lower, z = series.parts
        upper, lower = (sorted(map(sympy.expand, row), key=_class_and_offset) for row in (upper, lower))
        classes = tuple(tuple(_class_and_offset(x)[0] for x in row) for row in (upper, lower))
        families[classes, sympy.cancel(z)].append((series, upper, lower))
    return formula.xreplace({old: new for (_, z), members in families.items() for old, new in _related(members, z)})


def _by_kummer(series: Series) -> sympy.Expr:
    """One of the two ways to write a 1F1."""
    upper, lower, z = series.parts
    if len(upper) == len(lower) == 1 and z.could_extract_minus_sign() and not lower[0].is_nonpositive:
        return sympy.exp(z) * Series.of([lower[0] - upper[0]], lower, -z)
    return series


def _class_and_offset(parameter: sympy.Expr) -> tuple[object, sympy.Expr]:
    offset = sympy.floor(parameter.as_coeff_Add()[0])
    return sympy.default_sort_key(parameter - offset), offset


def _related(
    members: Sequence[tuple[Series, Sequence[sympy.Expr], Sequence[sympy.Expr]]], z: sympy.Expr
) -> Iterator[tuple[Series, sympy.Expr]]:
    _, uppers, lowers = zip(*members, strict=True)
    least = [min(column, key=_class_and_offset) for column in zip(*uppers, strict=True)]
    greatest = [max(column, key=_class_and_offset) for column in zip(*lowers, strict=True)]
    d, argument = sympy.Dummy(), sympy.Dummy()
    equation = d * sympy.Mul(*(d + b - 1 for b in greatest)) - argument * sympy.Mul(*(d + a for a in least))
    leading, *others = sympy.Poly(equation, d).all_coeffs()
    highest = [-c / leading for c in reversed(others)]  # D^order F, by the lower powers of D
    basis = [sympy.Dummy() for _ in highest]
    for series, upper, lower in members:
        shifts = [a + j for a, own in zip(least, upper, strict=True) for j in range(own - a)]
        shifts += [b - 1 - j for b, own in zip(greatest, lower, strict=True) for j in range(b - own)]
        if 0 in shifts or leading.subs(argument, z) == 0 or any(b.is_Integer and b <= 0 for b in lower):
            continue  # it stays an unknown of its own
        vector = [S.One] + [S.Zero] * (len(basis) - 1)
        for shift in shifts:
            rows = zip(vector, [0, *vector[:-1]], highest, strict=True)
            vector = [c + (argument * c.diff(argument) + below + vector[-1] * top) / shift for c, below, top in rows]
        yield series, sympy.Add(*map(sympy.Mul, vector, basis, strict=True)).xreplace({argument: z})
