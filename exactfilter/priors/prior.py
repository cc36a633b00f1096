"""What the filter needs of a prior, and what follows from that for users."""

import collections
import functools
import math
import numbers
from collections.abc import Collection, Iterator, Sequence
from typing import Self, cast

import numpy as np
import sympy
from sympy.utilities.iterables import partitions

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.counts import listed, require_apart, symbolic
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import up_to
from exactfilter.arithmetic.ranges import Kind, each
from exactfilter.arithmetic.results import Results
from exactfilter.arithmetic.sensitivity import Sensitivity
from exactfilter.data.samples import Label, Sample
from exactfilter.errors import ExactFilterError, NotExplicitError, shown
from exactfilter.judge import Equation, Judge
from exactfilter.mixture import Mixture
from exactfilter.parametric import Parametric
from exactfilter.priors import species
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.marginals import Marginal
from exactfilter.priors.two_atoms import TwoAtoms
from exactfilter.resources import Cost, check_deadline
lazy from exactfilter.priors.dirichlet import Dirichlet
lazy from exactfilter.priors.gibbs import GibbsPrior, Tilt

type Blocks = tuple[int, ...]  # the sizes of the groups of equal values in a sample
type Atoms = tuple[tuple[sympy.Expr, int], ...]  # the mass and the count of each atom in a sample

_BATCH = 12
_CHECKED_SIZE = 4  # a user's formula must obey the addition rule up to this size
_FORMULA_SECONDS = 3e-4  # for one value of a user's formula


class Prior(Parametric):
    """The law of a discrete random probability measure whose atoms are drawn from `base`.

    A subclass needs only `partition_probability`. Everything else has a default that is right, and may be replaced by
    a faster one.
    """

    _made_exact = (str, numbers.Number)
    base = BaseMeasure()
    elementary = True  # whether M(m) is a rational function of the parameters

    def __setattr__(self, name: str, value: object) -> None:
        """A constructor may store the base as it was given."""
        if name == "base" and not isinstance(value, BaseMeasure):
            value = BaseMeasure(cast(BaseLike, value))
        super().__setattr__(name, value)

    def partition_probability(self, blocks: Blocks) -> Parameter:
        """The EPPF at groups of these sizes, as an exact number or a SymPy expression in the parameters."""
        raise ExactFilterError(f"{type(self).__name__} must define partition_probability(self, blocks), its EPPF")

    @functools.cached_property
    def dirichlet(self) -> Dirichlet | None:
        """This prior as a Dirichlet process, if it is one. Only that form takes mixtures with lumped atoms."""
        return None

    @functools.cached_property
    def dirichlet_mass(self) -> sympy.Expr | None:
        """The total mass theta if the measure has a Dirichlet law, however it is written."""
        return None

    @property
    def gibbs(self) -> GibbsPrior | None:
        """This prior as one of Gibbs type, if it is. Further draws then depend on the data by two numbers alone."""
        return None

    @property
    def tilt(self) -> Tilt | None:
        """This prior as a tilted stable measure, if it is one. Then it has an urn, and its jumps can be drawn."""
        return None

    def exponent(self, u: sympy.Expr) -> sympy.Expr | None:
        """The Laplace exponent at `u`, if this is a normalized random measure."""
        return None

    @property
    def lumps(self) -> bool:
        """Whether `lumped` drops columns. Each M(m) then takes only a few operations."""
        return False

    def sensitivity(self, size: int) -> Sensitivity | None:
        """That of M(m) for up to `size` observations, if proven. If only the base moves, each jump has one mass."""
        jumps_are_known = not self.with_base(None).symbols
        masses = frozenset([*self.base.atoms.values(), self.base.diffuse])
        return Sensitivity(masses, sympy.Integer(size)) if jumps_are_known else None

    def probabilities(self, arithmetic: Arithmetic, mixture: Mixture) -> Array:
        """M(m) for each row: the probability of an ordered sample with these counts, without base densities."""
        atoms, values = self._atoms_and_values(mixture)
        masses, diffuse = list(map(self.base.mass, atoms)), arithmetic.number(self.base.diffuse)
        rows = zip(mixture.columns_of(values).T.tolist(), mixture.columns_of(atoms).T.tolist(), strict=True)
        probabilities = []
        for of_values, of_atoms in rows:
            blocks = tuple(sorted(filter(None, of_values)))
            seen = tuple((mass, count) for mass, count in zip(masses, of_atoms, strict=True) if count)
            probabilities.append(self._pattern(arithmetic.balls or arithmetic, blocks, seen) * diffuse ** len(blocks))
        return arithmetic.array(probabilities)

    def _atoms_and_values(self, mixture: Mixture) -> tuple[list[Label], list[Label]]:
        """The labels that have a base mass, and the others."""
        atoms: list[Label] = []
        values: list[Label] = []
        for label in mixture.labels:
            (values if self.base.mass(label) is None else atoms).append(label)
        return atoms, values

    @remembered
    def _pattern(self, arithmetic: Arithmetic, blocks: Blocks, atoms: Atoms) -> Value:
        """M(m), but for the non-atomic mass of each block. An atom's observations come from any number of jumps."""
        if not atoms:
            require_addition_rule(self)
            return arithmetic.number(_by_formula(self, blocks))
        self.atoms_cost(arithmetic, [count for _, count in atoms]).require(
            "Summing this EPPF over the jumps on each atom", "Use smaller counts, or a GibbsPrior"
        )
        (mass, count), others, terms = atoms[0], atoms[1:], []
        for shape in shapes_of(count):
            check_deadline()
            ways = arrangements(arithmetic, shape, shape) * arithmetic.number(mass) ** len(shape)
            terms.append(ways * self._pattern(arithmetic, tuple(sorted(blocks + shape)), others))
        return arithmetic.total(terms)

    def predictive(self, arithmetic: Arithmetic, mixture: Mixture, sample: Sample) -> Array:
        """M(m + sample) / M(m) for each row. A value of the non-atomic base is in every row, or has no column."""
        return self.probabilities(arithmetic, mixture.added(sample)) / self.probabilities(arithmetic, mixture)

    def weights(self, arithmetic: Arithmetic, mixture: Mixture) -> Array:
        """The weights of a mixture whose values are coefficients: each times M(m)."""
        if arithmetic.balls and self.adds_up_two_atoms and self.base.atoms.keys() >= set(mixture.labels):
            return mixture.values * arithmetic.array(self._two_atoms(arithmetic.balls).probabilities(mixture))
        return mixture.values * self.probabilities(arithmetic, mixture)

    @property
    def adds_up_two_atoms(self) -> bool:
        """Whether, in balls, most M(m) follow from a few by the addition rule."""
        return len(self.base.atoms) == 2 and self.base.diffuse == 0 and not self.lumps

    @remembered
    def _two_atoms(self, balls: Arithmetic) -> TwoAtoms:
        return TwoAtoms(balls, tuple(self.base.atoms), functools.partial(self.probabilities, balls))

    def expectation(self, arithmetic: Arithmetic, mixture: Mixture) -> Value:
        """The total of `weights`."""
        if not arithmetic.balls or len(mixture) <= _BATCH or self.lumps:
            return self.weights(arithmetic, mixture).total()
        # Take the components by falling bound on their weight, and stop when the rest is below rounding error.
        bounds = mixture.values * self.probability_bounds(arithmetic, mixture)
        order = np.argsort(bounds.log2(), kind="stable")
        rests, total, end = bounds[order].running_sums(), arithmetic.zero, len(order)
        while end:
            rest = ball(rests[end - 1])
            if rest * 2**arithmetic.balls.precision < ball(total):
                return total + up_to(rest)
            start = max(0, end - max(_BATCH, (len(order) - end) // 2))
            total, end = total + self.weights(arithmetic, mixture.rows(order[start:end])).total(), start
        return total

    def probability_bounds(self, arithmetic: Arithmetic, mixture: Mixture) -> Array:
        """A bound on each M(m), one over its `arrangements`. With atoms alone it bounds x^m too, for all masses x."""
        atoms, values = self._atoms_and_values(mixture)
        factorials = functools.partial(arithmetic.risings, 1)
        bounds = math.prod(map(factorials, mixture.columns_of(atoms)), start=1 / factorials(mixture.levels))
        for size, blocks in blocks_by_size(mixture.columns_of(values)):
            orders = arithmetic.powers(factorials(np.array([size]))[0], int(blocks.max()))
            bounds *= orders[blocks] * factorials(blocks)
        return bounds

    def marginal(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Marginal:
        """The law of the total mass of `labels`, under a mixture whose values are weights of any total."""
        raise NotExplicitError(
            f"the law of this mass is not explicit under {type(self).__name__}; its moments are. It is explicit for "
            "the Dirichlet prior, for non-atomic values under the stable and Pitman-Yor priors, and for the inverse "
            "Gaussian and 1/2-stable priors with two types."
        )

    def lumped(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Mixture:
        """A smaller mixture of coefficients that gives the same probability to every sample without `labels`."""
        return mixture

    def cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """The cost of preparing for samples of up to `size` observations."""
        digits = size * math.log10(size + 1) / 500  # the length of a factorial, counted in terms
        symbolic = not all(value.is_Rational for value in self.inputs())
        return arithmetic.cost(10 * size, 5 * size, size / 4 * (1 + digits / 5) if symbolic else digits)

    def sample_cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """The same, if M(m) is needed for a few m alone, and not for the lattice below them."""
        return self.cost(arithmetic, size)

    def evaluation_cost(self, arithmetic: Arithmetic, rows: float, size: int) -> Cost:
        """What M(m) costs for so many rows of this size, beyond a few operations for each."""
        return Cost()

    def atoms_cost(self, arithmetic: Arithmetic, counts: Sequence[int]) -> Cost:
        """What atoms with up to these counts cost once, beyond `cost`."""
        log_shapes = sum(math.log(count_shapes(count)) for count in counts if count)
        return Cost(_FORMULA_SECONDS * math.exp(min(log_shapes, 200)))

    def with_base(self, base: BaseLike) -> Self:
        """The same prior around another base measure."""
        if "base" not in self._arguments and BaseMeasure(base) != self.base:
            raise ExactFilterError(f"this needs another base; give the constructor of {type(self).__name__} a `base`")
        return type(self)(*(base if name == "base" else getattr(self, name) for name in self._arguments))

    def eppf(self, counts: Parameter, digits: int | None = None) -> sympy.Expr:
        """The probability that an ordered sample falls into given groups of tied values, of these sizes.

        It describes the jumps of the measure, so it does not depend on the base. The sizes may be symbols.
        """
        counts = listed(counts)
        if sizes := symbolic(counts, "the group sizes"):
            return self._for_all_sizes(sizes, digits).expression(self.partition_formula(sizes))
        blocks = group_sizes(counts)
        prior, calculator = self._without_atoms(digits)
        return calculator.value(lambda arithmetic: prior.partition(arithmetic, blocks))

    def _without_atoms(self, digits: int | None) -> tuple[Self, Calculator]:
        """The prior around a non-atomic base, under which ties are shared jumps, and a calculator for it."""
        prior = self.with_base(None)
        return prior, Calculator(prior.inputs(), digits, prior.valid_ranges())

    def partition_formula(self, sizes: Sequence[sympy.Expr]) -> sympy.Expr:
        """The EPPF at group sizes that are symbols. A prior that has such a formula replaces this refusal."""
        raise NotExplicitError(f"{type(self).__name__} has no formula for all group sizes; give whole numbers")

    def predictive_formulas(self, sizes: Sequence[sympy.Expr]) -> list[sympy.Expr]:
        """The predictive weights at group sizes that are symbols."""
        return [self.partition_formula(after) / self.partition_formula(sizes) for after in _grown(tuple(sizes))]

    def _for_all_sizes(self, sizes: Sequence[sympy.Expr], digits: int | None, least: int = 1) -> Calculator:
        group_sizes([size for size in sizes if size.is_number])
        prior = self.with_base(None)
        require_apart(sizes, prior.inputs())
        ranges = prior.valid_ranges() | each(Kind.COUNT, *(size - least for size in sizes))
        return Calculator(sizes, digits, ranges)

    def partition(self, arithmetic: Arithmetic, blocks: Blocks) -> Value:
        """The EPPF, for a prior without atoms."""
        self.sample_cost(arithmetic, sum(blocks)).require("This sample", "Ask for digits, or use a smaller sample")
        return self.probabilities(arithmetic, Mixture.single(arithmetic, enumerate(blocks)))[0]

    def tie_probability(self, digits: int | None = None) -> sympy.Expr:
        """The probability that two observations come from the same jump: the integral of Proposition 3."""
        prior, calculator = self._without_atoms(digits)
        return calculator.value(prior.tie)

    def tie(self, arithmetic: Arithmetic) -> Value:
        """The EPPF at one pair, for a prior without atoms."""
        return self.partition(arithmetic, (2,))

    def predictive_weights(self, counts: Parameter, digits: int | None = None) -> Sequence[sympy.Expr]:
        """Given groups of these sizes, the probability that the next value joins each, and last that it is new."""
        counts = listed(counts)
        if sizes := symbolic(counts, "the group sizes"):
            return list(map(self._for_all_sizes(sizes, digits).expression, self.predictive_formulas(sizes)))
        blocks = group_sizes(counts)
        prior, calculator = self._without_atoms(digits)

        def weights(arithmetic: Arithmetic) -> list[Value]:
            before = prior.partition(arithmetic, blocks)
            return [prior.partition(arithmetic, after) / before for after in _grown(blocks)]

        return calculator.values(weights)

    def distinct_values(self, size: int, digits: int | None = None) -> Results:
        """The law of the number of distinct jumps in a sample: entry k is P(K_size = k), for k from 0 to `size`."""
        total = parameters.count(size, "the sample size")
        prior, calculator = self._without_atoms(digits)
        return calculator.values(
            lambda arithmetic: prior._distinct_values(arithmetic, total) if total else [arithmetic.one]
        )

    def expected_distinct(self, size: Parameter, digits: int | None = None) -> sympy.Expr:
        """The mean of `distinct_values`. Under the Dirichlet and Pitman-Yor priors it is a closed form in `size`."""
        if (draws := parameters.parameter(size, "the sample size")).free_symbols:
            if not (self.tilt and self.tilt.beta == 0):
                raise NotExplicitError(f"{type(self).__name__} has no formula for all sample sizes; give a number")
            formula = species.mean_formula(self.tilt.theta, self.tilt.prior.sigma, 0, 0, draws)
            return self._for_all_sizes([draws], digits, least=0).expression(formula)
        total = parameters.count(size, "the sample size")
        if total < 2:
            return sympy.Integer(total)
        prior, calculator = self._without_atoms(digits)
        return calculator.value(lambda arithmetic: prior._expected_distinct(arithmetic, total))

    def _expected_distinct(self, arithmetic: Arithmetic, size: int) -> Value:
        if self.gibbs:
            return species.expected_jumps(arithmetic, self.gibbs, [species.Urn(0, 0, arithmetic.one)], size)
        self._require_partitions(arithmetic, size * (1 + size / 10), size, "This mean")
        ties = [self.partition(arithmetic, (count,)) for count in range(size, 0, -1)]
        return species.mean_from_ties(arithmetic, ties[::-1])

    def _distinct_values(self, arithmetic: Arithmetic, size: int) -> Array:
        self._require_partitions(arithmetic, count_shapes(size), size, "This law")
        law = [arithmetic.zero] * (size + 1)
        for blocks in shapes_of(size):
            law[len(blocks)] += arrangements(arithmetic, blocks, blocks) * self.partition(arithmetic, blocks)
        return arithmetic.array(law)

    def _require_partitions(self, arithmetic: Arithmetic, count: float, size: int, job: str) -> None:
        seconds = _FORMULA_SECONDS + self.evaluation_cost(arithmetic, 1, size).seconds
        Cost(count * seconds).require(job, "Use a smaller sample, or a named prior")


def unrounded(given: Parameter) -> sympy.Expr:
    """What a user's formula returned. A float has been rounded, and no digit could be proven from it."""
    if isinstance(given, float | np.floating) or (isinstance(given, sympy.Expr) and given.has(sympy.Float)):
        raise ExactFilterError(
            f"a prior's formula must be exact, and {shown(given)} has been rounded. Use SymPy's numbers, or Fraction."
        )
    return parameters.nonnegative(given, "the value of a prior's formula")


def _by_formula(prior: Prior, blocks: Blocks) -> sympy.Expr:
    return unrounded(prior.partition_probability(blocks)) if blocks else sympy.S.One


@functools.lru_cache(maxsize=256)
def require_addition_rule(prior: Prior) -> None:
    """Refuse a user's formula if, for some small sample, the law of the next observation does not sum to one."""
    equations = (
        Equation(str(list(blocks)), _by_formula(prior, blocks), sum(_by_formula(prior, b) for b in _grown(blocks)))
        for size in range(_CHECKED_SIZE)
        for blocks in shapes_of(size)
    )
    if fault := Judge([prior]).settle(equations)[1]:
        raise ExactFilterError(
            f"{shown(prior)} is not a prior: groups of sizes {fault.case} have the probability {shown(fault.left)}, "
            f"but the ways to add one observation to them have {shown(fault.right)} in all"
        )


def _grown(blocks: Blocks) -> list[Blocks]:
    """The groups after one more observation, which joins each in turn, and last is new."""
    return [(*blocks[:j], blocks[j] + 1, *blocks[j + 1 :]) for j in range(len(blocks))] + [(*blocks, 1)]


def shapes_of(size: int) -> list[Blocks]:
    """The ways to write `size` as a sum."""
    return [tuple(sorted(collections.Counter(shape).elements())) for shape in partitions(size)]


def count_shapes(size: int) -> float:
    """About how many those are, by the formula of Hardy and Ramanujan."""
    return math.exp(min(math.pi * math.sqrt(2 * size / 3), 200)) / (7 * size)


def arrangements(arithmetic: Arithmetic, blocks: Sequence[int], counts: Sequence[int]) -> Value:
    """The number of samples with these `counts`, of which `blocks` are of anonymous values. All are equally likely."""
    factorials = arithmetic.factorials(sum(counts))
    repeats = [*counts, *collections.Counter(blocks).values()]
    return factorials[-1] / math.prod(map(factorials.__getitem__, repeats), start=arithmetic.one)


def blocks_by_size(columns: Integers) -> Iterator[tuple[int, Integers]]:
    """Each positive count in the `columns`, with how often each row has it. Many values have few distinct counts."""
    for size in np.unique(columns[columns > 1]).tolist():
        yield size, np.count_nonzero(columns == size, axis=0)
    if (singles := np.count_nonzero(columns == 1, axis=0)).any():
        yield 1, singles


def group_sizes(counts: Parameter) -> Blocks:
    """A user's group sizes, checked."""
    blocks = parameters.count_vector(counts, "the group sizes")
    if 0 in blocks:
        raise ExactFilterError("group sizes must be positive; leave out the zeros")
    if sum(blocks) > parameters.MAX_COUNT:
        raise ExactFilterError(f"the group sizes may add up to at most {parameters.MAX_COUNT:,}")
    return blocks
