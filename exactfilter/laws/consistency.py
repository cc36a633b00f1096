"""Identities that every model satisfies.

By A3 and A4 the probability of one sample now and another later does not depend on their order. Differentiated at a
gap of zero, that involves only the prior's probabilities and the dual's rates.
"""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import gmpy2
import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import remembered
from exactfilter.arithmetic.exact import Exact
from exactfilter.data.samples import Label, Sample
from exactfilter.display.tables import headings
from exactfilter.duals.death import TOTAL
from exactfilter.duals.dual import Dual
from exactfilter.judge import DIGITS, Equation, Judge, lifted
from exactfilter.mixture import Mixture
from exactfilter.priors.base_measure import BaseMeasure
from exactfilter.priors.prior import Prior
from exactfilter.resources import track

_FULL_SIZE = 4  # every pair of samples up to this total is tried


def judge_of(prior: Prior, dual: Dual) -> Judge:
    """A rate written with d digits may be off by 10^-d, so balls get that many more."""
    written = [*prior.inputs(), *dual.inputs(), *dual.rates_from(2).values(), dual.rate_at(TOTAL) or sympy.S.One]
    longest = max((max(abs(r.p), r.q) for value in written for r in value.atoms(sympy.Rational)), default=1)
    return Judge([prior, dual], DIGITS + (0 if dual.forgets_at_once else int(math.log10(longest))))


def histories(base: BaseMeasure, samples: int, size: int) -> Iterator[tuple[Sample, ...]]:
    """Every sequence of so many non-empty samples with a total up to `size`, smallest first.

    Values of the non-atomic base are named in one way only.
    """
    labels = [*base.atoms, *new_values(base, size)]

    def tables(left: tuple[int, ...], index: int, last: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], ...]]:
        if not any(left):
            yield ()
        elif index < len(labels):
            for column in itertools.product(*(range(count, -1, -1) for count in left)):
                is_next_value = any(column) and (index == len(base.atoms) or column <= last)
                if index < len(base.atoms) or is_next_value:
                    rest = tuple(count - taken for count, taken in zip(left, column, strict=True))
                    yield from ((column, *table) for table in tables(rest, index + 1, column))

    for totals in sorted(itertools.product(range(1, size + 1), repeat=samples), key=sum):
        for table in tables(totals, 0, totals) if sum(totals) <= size else ():
            yield tuple(tuple((labels[j], n) for j, n in enumerate(row) if n) for row in zip(*table, strict=True))


def new_values(base: BaseMeasure, count: int) -> list[str]:
    """Names for values of the non-atomic base, if there is one."""
    names = (chr(ord("a") + index % 26) for index in range(count if base.diffuse != 0 else 0))
    return headings(names, map(str, base.atoms))


def with_few_atoms(prior: Prior) -> Prior:
    """The prior with all atoms after the second merged into one."""
    atoms = list(prior.base.atoms.items())
    if len(atoms) <= 3:
        return prior
    (others,) = headings(["others"], map(str, prior.base.atoms))
    return prior.with_base({**dict(atoms[:2]), others: sympy.Add(*(mass for _, mass in atoms[2:]))})


def probability(exact: Exact, prior: Prior, *samples: Sample) -> Value:
    """M(m): the prior probability of `samples`, all taken at one time."""
    return _probability(exact, prior, joined(*samples))


@remembered
def _probability(exact: Exact, prior: Prior, sample: Sample) -> Value:
    return prior.probabilities(exact, Mixture.single(exact, sample))[0]


def joined(*samples: Sample) -> Sample:
    """Several samples as one."""
    return tuple(sum((Counter(dict(sample)) for sample in samples), Counter[Label]()).items())


def described(*samples: Sample) -> str:
    """Successive samples, in words."""
    return " then ".join(str(dict(sample)) for sample in samples)


def reversibility(exact: Exact, prior: Prior, dual: Dual, pairs: Iterable[Sequence[Sample]]) -> Iterator[Equation]:
    """For each pair of samples, the derivative of their probability at a gap of zero, in both orders."""

    def slope(first: Sample, second: Sample) -> Value:
        labels, counts = zip(*first, strict=True)
        repeats = {label for label, _ in second if label in labels and prior.base.mass(label) is None}
        weight = probability(exact, prior, first)
        total = exact.zero
        for target, rate in dual.jumps(counts).items():
            kept = tuple((label, count) for label, count in zip(labels, target, strict=True) if count)
            change = -probability(exact, prior, first, second)
            if repeats <= dict(kept).keys():
                change += weight * probability(exact, prior, kept, second) / probability(exact, prior, kept)
            total += change * exact.number(rate)
        return total

    for first, second in pairs:
        if first != second:
            case = f"the slope at gap 0 of the probability of {described(first, second)}, and of the reverse order"
            yield Equation(case, slope(first, second), slope(second, first))


def telling_pairs(base: BaseMeasure, levels: range, size: int = 0) -> Iterator[Sequence[Sample]]:
    """Pairs of samples that test the rates at `levels`: all small ones, or all up to `size`, and one for each level.

    The rate at n enters the slope for n copies of a value and one more with the factor M(n)^2 / M(n - 1) - M(n + 1).
    Moments are strictly log-convex, so that is not zero for any prior.
    """
    size = max(size, min(levels.stop, _FULL_SIZE))
    label = next(iter(base.atoms), "a")
    yield from histories(base, 2, size) if levels.start < size else ()
    yield from ((((label, n),), ((label, 1),)) for n in levels if n >= size)


def conditions(prior: Prior, dual: Dual, levels: range) -> Iterator[Equation]:
    """What reversibility asks of the rates at `levels`, smallest first."""
    if prior.dirichlet_mass is not None:
        return _forced_jumps(prior.dirichlet_mass, dual, levels)
    return _slopes(with_few_atoms(prior), dual, levels)


def _slopes(prior: Prior, dual: Dual, levels: range) -> Iterator[Equation]:
    """Level by level. As far as its rates are those of a redraw, a dual suits any prior."""
    exact = Exact([*prior.inputs(), *dual.inputs_up_to(levels[-1])])
    redraws = itertools.takewhile(lambda n: dual.rates_from(n) == dual.rates_from(1), range(1, levels.stop))
    for n in track(range(max(levels.start, max(redraws) + 1), levels.stop), "Checking the pair"):
        prior.cost(exact, 2 * n).require("Checking this pair", "Use FlemingViot or Refresh, which need no check")
        yield from reversibility(exact, prior, dual, telling_pairs(prior.base, range(n, n + 1)))
        if any(end < n - 1 for end in dual.rates_from(n)):
            yield from reversibility(exact, prior, dual, _pairs_for_jumps(prior.base, n))


def _pairs_for_jumps(base: BaseMeasure, level: int) -> Iterator[Sequence[Sample]]:
    """A total with many jumps needs as many pairs: copies of one value against fewer, and then with another value."""
    labels: list[Label] = [*base.atoms, *new_values(base, 2)]
    label, *others = labels
    firsts = [((label, level),), *(((label, level - 1), (other, 1)) for other in others[:1])]
    return ((first, ((label, fewer),)) for first in firsts for fewer in range(1, level))


def _forced_jumps(theta: sympy.Expr, dual: Dual, levels: range) -> Iterator[Equation]:
    """A dual suits the Dirichlet prior exactly if its generator commutes with that of Kingman, whose rates are r:

        (r(n) - r(k)) q(n, k) = r(n) q(n - 1, k) - r(k + 1) q(n, k + 1)    for k < n - 1

    Equations that hold in rational numbers are settled here, since hundreds of observations give 100,000 of them.
    """
    kingman = [n * (n - 1 + theta) for n in range(levels.stop)]
    quick = list(map(_rational, kingman))
    for n in track(levels, "Checking the pair"):
        own, below = dual.rates_from(n), dual.rates_from(n - 1)
        for k in sorted({*own, *below, *(end - 1 for end in own)} - {-1, n - 1}, reverse=True):
            rates = [row.get(end, sympy.S.Zero) for row, end in [(own, k), (below, k), (own, k + 1)]]
            if theta.is_Rational and all(rate.is_Rational for rate in rates):
                rate, from_below, to_above = map(_rational, rates)
                if (quick[n] - quick[k]) * rate == quick[n] * from_below - quick[k + 1] * to_above:
                    continue
            forced = (kingman[n] * rates[1] - kingman[k + 1] * rates[2]) / (kingman[n] - kingman[k])
            case = f"the rate from n = {n} to {k}, and the only one that is reversible beside those of shorter jumps"
            yield Equation(case, rates[0], forced)


def _rational(number: sympy.Expr) -> gmpy2.mpq:
    return gmpy2.mpq(number.p, number.q) if number.is_Rational else gmpy2.mpq()


@dataclasses.dataclass(frozen=True)
class ForcedRates:
    """Under the Dirichlet prior, `reversibility` for n copies of a value and one more fixes a death rate at n.

    These rates suffice too: they are those of Fleming-Viot at some speed.
    """

    theta: sympy.Expr
    dual: Dual

    @classmethod
    def of(cls, prior: Prior, dual: Dual) -> ForcedRates | None:
        """None unless the pair is a Dirichlet process that can move and a death process."""
        if dual.rate_at(1) is None or prior.base.degenerate or prior.dirichlet_mass is None:
            return None
        return cls(prior.dirichlet_mass, dual)

    @property
    def speed(self) -> sympy.Expr:
        """The rate at which one observation is forgotten sets the time scale."""
        return 2 / self.theta * self.dual.rate_at(1)

    def equations(self, totals: Iterable[int | sympy.Expr]) -> Iterator[Equation]:
        """The dual's rate and the forced one, at each of `totals`."""
        for n in totals:
            forced = self.speed * n * (self.theta + n - 1) / 2
            yield Equation(f"the rate at n = {n}, and the only one that is reversible", self.dual.rate_at(n), forced)

    def hold_at_every_level(self) -> bool:
        """Whether the equation cancels for a symbolic total."""
        left, right = lifted(*next(self.equations([sympy.Dummy()]))[1:])
        return bool(left.arithmetic.to_sympy(left - right) == 0)
