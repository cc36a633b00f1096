"""A prior's probabilities from its definition, without the code that the filter uses for them."""

import functools
import math
from collections import Counter
from collections.abc import Sequence

import sympy
from sympy.utilities.iterables import multiset_partitions

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.lattices.lattice import Counts
from exactfilter.priors.normalized import U
from exactfilter.priors.nrmi import NRMI
from exactfilter.priors.prior import Blocks, Prior
from exactfilter.verification.generators import collected

_W, _MASS, _INDEX = sympy.symbols("w mass index", cls=sympy.Dummy)


@functools.lru_cache(maxsize=256)
def defined_eppf(prior: Prior, blocks: Blocks) -> sympy.Expr | None:
    """The EPPF as the integral of the Laplace exponent, or else by the urn; None if the prior has no second way."""
    prior = prior.with_base(None)
    if prior.dirichlet_mass is not None:
        return _gamma_integral(prior.dirichlet_mass, blocks)
    tilt = prior.tilt
    if tilt and tilt.beta == 0:
        sigma = tilt.prior.sigma
        return _stable_integral(sigma, blocks) if tilt.theta == 0 else _by_urn(tilt.theta, sigma, blocks)
    u = sympy.Dummy()
    psi = prior.exponent(u)
    if psi is None:
        return None
    index = sympy.cancel(u * psi.diff(u) / psi)
    if not index.has(u):  # a multiple of u^index: the stable measure
        return _stable_integral(index, blocks)
    if not tilt or "u" in prior.symbols:  # without weights of its own, the prior is computed as this very integral
        return None
    return NRMI(prior.exponent(U), assume_bernstein=True).eppf(blocks)


def _integrand(psi: sympy.Expr, blocks: Blocks) -> sympy.Expr:
    """The EPPF integrates u^(n - 1) exp(-psi) prod |psi^(m)| / Gamma(n): the mean of this, for psi(u) exponential."""
    size = sum(blocks)
    cumulants = sympy.Mul(*((-1) ** (m - 1) * _derivative(psi, m) for m in blocks))
    return U ** (size - 1) * cumulants / _derivative(psi, 1) / math.factorial(size - 1)


@functools.lru_cache(maxsize=256)
def _derivative(psi: sympy.Expr, order: int) -> sympy.Expr:
    return _derivative(psi, order - 1).diff(U) if order else psi


def _gamma_integral(theta: sympy.Expr, blocks: Blocks) -> sympy.Expr:
    """The integrand is a polynomial in w = 1 / (1 + u), which is Beta(theta, 1)."""
    integrand = _integrand(_MASS * sympy.log(1 + U), blocks).xreplace({U: 1 / _W - 1})
    terms = sympy.Poly(sympy.expand(integrand), _W).terms()
    return sympy.Add(*(coefficient * _MASS / (_MASS + j) for (j,), coefficient in terms)).xreplace({_MASS: theta})


def _stable_integral(sigma: sympy.Expr, blocks: Blocks) -> sympy.Expr:
    """The integrand is a multiple of psi^(k - 1), for k groups."""
    return _integrand(U**_INDEX, blocks).xreplace({U: sympy.S.One, _INDEX: sigma}) * math.factorial(len(blocks) - 1)


def _by_urn(theta: sympy.Expr, sigma: sympy.Expr, blocks: Blocks) -> sympy.Expr:
    founding = (theta + groups * sigma for groups in range(1, len(blocks)))
    joining = (members - sigma for size in blocks for members in range(1, size))
    return sympy.Mul(*founding, *joining) / sympy.Mul(*(theta + seen for seen in range(1, sum(blocks))))


def defined_moment(exact: Exact, prior: Prior, masses: Sequence[sympy.Expr], counts: Counts) -> Value:
    """The product moment of cells with these base `masses`: a sum over the ways to share jumps within each cell."""
    ways: dict[Blocks, Value] = {(): exact.one}
    for mass, count in zip(masses, counts, strict=True):
        shapes = Counter(tuple(map(len, groups)) for groups in multiset_partitions(count)) if count else {(): 1}
        ways = collected(
            (tuple(sorted(blocks + shape)), weight * exact.number(number * mass ** len(shape)))
            for blocks, weight in ways.items()
            for shape, number in shapes.items()
        )

    def eppf(blocks: Blocks) -> Value:
        defined = defined_eppf(prior, blocks) if blocks else sympy.S.One
        return exact.number(prior.eppf(blocks) if defined is None else defined)

    return exact.total(weight * eppf(blocks) for blocks, weight in ways.items())
