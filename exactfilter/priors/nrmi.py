"""A normalized random measure from a user's Laplace exponent or Levy density."""

import functools
import math
from collections.abc import Iterator, Sequence

import flint
import sympy
from mpmath.libmp import prec_to_dps
from sympy.printing.printer import Printer

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.integration import checked_closed_form
from exactfilter.arithmetic.numbers import proven_digits
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError
from exactfilter.priors import bernstein
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.latent_integrals import LatentIntegrals
from exactfilter.priors.normalized import NormalizedMeasure, S, U
from exactfilter.priors.prior import Atoms, Blocks
from exactfilter.resources import Cost

_WRITTEN_OUT = 3  # higher derivatives stay unevaluated
_MAX_DERIVATIVE = 60
_FEW_ORDERS = 40  # so many derivatives are worth keeping for other samples
_BOUND = sympy.Symbol("u", positive=True)  # not the plain u, which a result may have as a free symbol


class NRMI(NormalizedMeasure):
    """Give either psi, a formula in `u`, or rho, a formula in `s`. Both include theta.

    Digits are proven only for a Bernstein function, which is established from the exponent's structure. With
    `assume_bernstein` that is your own claim, and every result rests on it.

    >>> NRMI(levy_density="3*exp(-s)/s").laplace_exponent
    3*log(u + 1)
    """

    _arguments = ("given_exponent", "given_density", "base", "assume_bernstein")
    elementary = False

    def __init__(
        self,
        laplace_exponent: Parameter | None = None,
        levy_density: Parameter | None = None,
        base: BaseLike = None,
        assume_bernstein: bool = False,
    ) -> None:
        if (laplace_exponent is None) == (levy_density is None):
            raise ExactFilterError("give exactly one of laplace_exponent and levy_density")
        self.given_exponent = _formula(laplace_exponent, U, "the Laplace exponent")
        self.given_density = _formula(levy_density, S, "the Levy density")
        self._variable = "u" if levy_density is None else "s"
        if self.given_density is not None and "u" in parameters.symbols_of([self.given_density]):
            raise ExactFilterError("a Levy density is a formula in s, and u is reserved for the exponent")
        psi = self.given_exponent if levy_density is None else bernstein.exponent_of(self.given_density)
        self._psi: sympy.Expr = psi
        self.base, self.assume_bernstein = BaseMeasure(base), bool(assume_bernstein)
        bernstein.check(self._psi, self.assume_bernstein)

    def __repr__(self) -> str:
        text = super().__repr__().replace("given_exponent", "laplace_exponent", 1)
        return text.replace("given_density", "levy_density", 1)

    def inputs(self) -> Iterator[sympy.Expr]:
        """The symbols of the exponent, and the base masses."""
        yield from self._psi.free_symbols - {U}
        yield from self.base.inputs()

    def exponent(self, u: sympy.Expr) -> sympy.Expr:
        """The Laplace exponent at `u`."""
        return self._psi.xreplace({U: u})

    def _density(self, s: sympy.Expr) -> sympy.Expr | None:
        return None if self.given_density is None else self.given_density.xreplace({S: s})

    def _cumulant(self, order: int, u: sympy.Expr) -> sympy.Expr:
        if order > _MAX_DERIVATIVE:
            raise ExactFilterError(f"the latent density of a user's exponent takes groups of up to {_MAX_DERIVATIVE}")
        derivative = self._psi
        for _ in range(order):
            derivative = sympy.expand_mul(-derivative.diff(U), deep=False)
        return -derivative.xreplace({U: u})

    def partition_probability(self, blocks: Blocks) -> sympy.Expr:
        """The EPPF, as an integral."""
        return self.eppf(blocks)

    @remembered
    def _pattern(self, arithmetic: Arithmetic, blocks: Blocks, atoms: Atoms) -> Value:
        counts = [*blocks, *(count for _, count in atoms)]
        if sum(counts) <= 1:
            return arithmetic.number(atoms[0][0]) if atoms else arithmetic.one
        if not arithmetic.balls:
            return arithmetic.number(SampleIntegral.of(self, blocks, atoms))
        if not atoms and max(counts) > _FEW_ORDERS * len(set(counts)):
            integrals = LatentIntegrals(arithmetic.balls, self._psi, sum(counts), sorted({0, *counts}))
        else:
            integrals = self._integrals(arithmetic.balls, sum(counts), max(counts))
        return integrals.probability(blocks, atoms)

    def _integrals(self, balls: Balls, size: int, order: int) -> LatentIntegrals:
        """Nodes that serve at least this size and order. A series asks for many sizes, so they grow by steps."""
        known = _known_integrals(balls, self._psi)
        for integrals in known:
            if size <= integrals.size and order <= integrals.orders[-1]:
                return integrals
        if known:
            size, order = max(3 * size // 2, known[-1].size), max(3 * order // 2, known[-1].orders[-1])
        known[:] = [*known[-2:], LatentIntegrals(balls, self._psi, size, range(order + 1))]
        return known[-1]

    def tie(self, arithmetic: Arithmetic) -> Value:
        """Exactly, it is a closed form if SymPy finds one."""
        return super().tie(arithmetic) if arithmetic.balls else arithmetic.number(_closed_tie(self))

    def _distinct_values(self, arithmetic: Arithmetic, size: int) -> Array:
        balls, way_out = arithmetic.balls, "Use a smaller sample, or a named prior"
        if not balls:
            Cost(0.02 * math.exp(min(2.2 * math.sqrt(size), 200))).require("This law, exactly,", way_out)
            return super()._distinct_values(arithmetic, size)
        balls.cost(40 * size**3 * balls.precision**0.5, size).require("This law", way_out)
        return arithmetic.array([balls.zero, *self._integrals(balls, size, size).distinct_values(size)])

    def evaluation_cost(self, arithmetic: Arithmetic, rows: float, size: int) -> Cost:
        """An integral for each row."""
        return Cost(rows * (0.001 if arithmetic.balls else 0.01))

    def atoms_cost(self, arithmetic: Arithmetic, counts: Sequence[int]) -> Cost:
        """In balls, the exponential of a power series at each node, for each distinct mass."""
        if not arithmetic.balls:
            return Cost()
        masses = len(set(self.base.atoms.values()))
        return arithmetic.cost(masses * (max(counts) * arithmetic.balls.precision) ** 2 / 2, 0)


@remembered
def _known_integrals(balls: Balls, psi: sympy.Expr) -> list[LatentIntegrals]:
    return []


def _formula(value: Parameter | None, variable: sympy.Symbol, name: str) -> sympy.Expr | None:
    if value is None:
        return None
    formula = parameters.substituted(parameters.parameter(value, name), {variable.name: variable})
    if not formula.has(variable):
        raise ExactFilterError(f"{name} must be a formula in {variable}")
    return formula


@functools.lru_cache(maxsize=64)
def _closed_tie(prior: NRMI) -> sympy.Expr:
    integral = SampleIntegral.of(prior, (2,), ())
    return checked_closed_form(integral.args[0], integral)


class SampleIntegral(sympy.Expr):
    """A sample's probability as an unevaluated integral, whose digits come from the certified quadrature.

    Its arguments are the integral as it is printed, and what the quadrature needs: psi, the blocks, the atoms, and
    whether psi is only assumed to be a Bernstein function.
    """

    is_commutative = True
    is_positive = True

    @classmethod
    def of(cls, prior: NRMI, blocks: Blocks, atoms: Atoms) -> SampleIntegral:
        """The integral for these blocks and atoms."""
        psi, size = prior.exponent(_BOUND), sum(blocks) + sum(count for _, count in atoms)

        def derivative(function: sympy.Expr, order: int) -> sympy.Expr:
            return (-1) ** order * sympy.Derivative(function, (_BOUND, order), evaluate=order <= _WRITTEN_OUT)

        factors = [-derivative(psi, count) for count in blocks]
        factors += [derivative(sympy.exp(-mass * psi), count) for mass, count in atoms]
        rest = sympy.exp(-(1 - sum(mass for mass, _ in atoms)) * psi)
        integral = sympy.Integral(
            _BOUND ** (size - 1) * rest * sympy.Mul(*factors) / math.factorial(size - 1), (_BOUND, 0, sympy.oo)
        )
        details = sympy.Lambda(_BOUND, psi), blocks, atoms, prior.assume_bernstein
        return cls(integral, *map(sympy.sympify, details))

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def enclosure(self) -> Value:
        """A ball around it, at the precision in force."""
        _, psi, blocks, atoms, assumed = self.args
        prior = NRMI(psi(U), assume_bernstein=bool(assumed))
        return prior._pattern(Balls(flint.ctx.prec), tuple(map(int, blocks)), tuple((p, int(m)) for p, m in atoms))

    def doit(self, **hints: object) -> sympy.Expr:
        return self

    def _eval_evalf(self, bits: int) -> sympy.Expr | None:
        return None if self.free_symbols else proven_digits(self, prec_to_dps(bits) + 2)

    def _sympystr(self, printer: Printer) -> object:
        return printer._print(self.args[0])

    _latex = _pretty = _sympystr
