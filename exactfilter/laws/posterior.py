"""Summaries of the signal at one time, from its mixed moments and its one-dimensional marginals."""

import abc
import collections
import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np
import sympy

from exactfilter.arithmetic import doubles, parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.results import Results
from exactfilter.data.samples import Data, Label, Sample, SampleLike, as_label, as_sample, tally
from exactfilter.errors import ExactFilterError, NotExplicitError, TooLargeError, shown
from exactfilter.filtering.history import History, Join
from exactfilter.laws import monomials
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.distances import Joint, Pair
from exactfilter.priors.base_measure import BaseMeasure, Pool, Share
from exactfilter.priors.marginals import Marginal
from exactfilter.resources import Cost
from exactfilter.sampling.measures import Measure
from exactfilter.sampling.randomness import Seed, number_of, random_source

type Cell = Label | Iterable[Label]  # a label, or any collection of labels


_MANY_MONOMIALS = 200


def _elementwise[Method: Callable[..., sympy.Expr]](method: Method) -> Method:
    """Let a method's second argument be a list, for a list of results, or an array, for an array of doubles."""
    name = list(inspect.signature(method).parameters)[2]

    @functools.wraps(method)
    def at_each(law: Posterior, *arguments: object, **named: object) -> object:
        points = arguments[1] if len(arguments) > 1 else named.get(name)
        is_array = hasattr(points, "shape") and not isinstance(points, sympy.Basic)
        if not is_array and not isinstance(points, list | tuple | range):
            return doubles.for_numpy(method(law, *arguments, **named))
        given = inspect.signature(method).bind(law, *arguments, **named).arguments
        if isinstance(points, list | tuple | range):
            return [doubles.for_numpy(method(**given | {name: point})) for point in points]
        array = np.asarray(points)
        results = [method(**given | {name: point}) for point in array.flat]
        return doubles.as_array(results).reshape(array.shape) if array.ndim else results[0]

    return cast(Method, at_each)


class Posterior(Conditional[dict[Label, int]]):
    """Where a method takes a `cell`, that is a label a, for the mass X({a}), or a collection of labels A, for X(A).

    `share` adds to A that fraction of the base's non-atomic part, chosen to miss the values in the data.
    """

    _base: BaseMeasure

    def _named(self, rows: Integers) -> Iterator[dict[Label, int]]:
        labels = self.labels
        return (dict(itertools.compress(zip(labels, row, strict=True), row)) for row in rows.tolist())

    def weight(self, counts: SampleLike) -> sympy.Expr:
        """The weight of the component with these counts. Labels left out count zero."""
        wanted = dict(as_sample(counts))
        self._base.check(wanted, self.labels)
        if not set(wanted) <= set(self.labels):
            return sympy.S.Zero
        return self._weight_of([wanted.get(label, 0) for label in self.labels])

    def _summarized(self, data: Data) -> tuple[Label, ...]:
        return tuple(dict.fromkeys([*filter(self._base.allows, data.labels), *self._base.atoms]))

    def _has_row(self, label: Label, asked: bool) -> bool:
        return label in self._known or (asked and bool(self._cell(label)))

    @abc.abstractmethod
    def _moments(self, arithmetic: Arithmetic, powers: Sequence[Sample]) -> list[Value]:
        """For each of `powers`, the expected product of the labels' masses to those powers."""

    @abc.abstractmethod
    def _marginal(self, arithmetic: Arithmetic, labels: tuple[Label, ...]) -> Marginal:
        """The law of the total mass of `labels`."""

    @abc.abstractmethod
    def _new_values(self, arithmetic: Arithmetic, further: int) -> Array:
        """The law of the number of new values, if there are draws and the base has a non-atomic part."""

    @abc.abstractmethod
    def _expected_new_values(self, arithmetic: Arithmetic, further: int) -> Value:
        """Its mean."""

    @abc.abstractmethod
    def _joint(self, cells: Sequence[tuple[Label, ...]], with_rest: bool, arithmetic: Arithmetic) -> Joint:
        """The joint density of the masses of `cells`, and perhaps of the rest."""

    @abc.abstractmethod
    def _measures(self, rng: np.random.Generator, draws: int, new: int) -> list[Measure]:
        """So many draws of the signal, each of which lists so many `new` values."""

    @property
    @abc.abstractmethod
    def _model(self) -> object:
        """With its steps, this decides the law."""

    @functools.cached_property
    def _known(self) -> frozenset[Label]:
        return frozenset([*self.labels, *self._base.atoms])

    def _cell(self, cell: Cell, share: Parameter = 0) -> tuple[Label, ...]:
        """The labels in `cell` that can have mass."""
        given = self._members(cell)
        self._base.check((label for label in given if label not in self._known), self.labels)
        labels = tuple(label for label in dict.fromkeys(given) if label in self._known)
        fraction = parameters.proportion(share, "the share")
        return labels if fraction == 0 or self._base.diffuse == 0 else (*labels, Share(fraction))

    def _members(self, cell: Cell) -> list[Label]:
        """A tuple, range or frozen set is one label only if the data or the base have it as one."""
        single = not isinstance(cell, Iterable) or isinstance(cell, str | bytes | Mapping)
        if single or (isinstance(cell, tuple | range | frozenset) and as_label(cell) in self._known):
            return [as_label(cell)]
        members = sorted(cell, key=repr) if isinstance(cell, set | frozenset) else cast(Iterable[Label], cell)
        return list(map(as_label, members))

    def _value(
        self, formula: Callable[[Arithmetic], Value], labels: Sequence[Label], *inputs: sympy.Expr
    ) -> sympy.Expr:
        shares = (label.fraction for label in labels if isinstance(label, Share))
        return self._calculator.including(*shares, *inputs).value(formula)

    def _products(self, arithmetic: Arithmetic, *products: monomials.Product) -> list[Value]:
        """For each list of cells and powers, the expected product of the cells' masses to those powers."""
        cells = list(dict.fromkeys(cell for product in products for cell, _ in product))
        pooled = dict(zip(cells, self._pooled(cells), strict=True))
        products = tuple([(pooled[cell], power) for cell, power in product] for product in products)
        if len(cells) == 1 and max(map(monomials.count, products)) > _MANY_MONOMIALS:
            with contextlib.suppress(NotExplicitError, TooLargeError):
                marginal = self._marginal(arithmetic, cells[0])
                orders = (sum(power for _, power in product) for product in products)
                return [arithmetic.as_factor(marginal.moment(order)) for order in orders]
        expansions = list(map(monomials.expanded, products))
        distinct = list(dict.fromkeys(*terms for terms in expansions))
        moments = dict(zip(distinct, self._moments(arithmetic, list(map(tuple, distinct))), strict=True))
        return [arithmetic.total(moments[term] * times for term, times in terms.items()) for terms in expansions]

    def _pooled(self, cells: Sequence[tuple[Label, ...]]) -> list[tuple[Label, ...]]:
        """The cells, with one label for all the atoms that the data have not seen and that lie in the same cells."""
        atoms = self._base.atoms
        members = list(map(set, cells))
        alike = collections.defaultdict(list)
        for label in dict.fromkeys(*cell for cell in cells):
            if label in atoms and not self._given.history.has_seen(label):
                alike[tuple(label in cell for cell in members)].append(label)
        pools: dict[Label, Label] = {}
        for group in alike.values():
            if len(group) > 1:
                pools |= dict.fromkeys(group, Pool(frozenset(group), sympy.Add(*map(atoms.get, group))))
        return [tuple(dict.fromkeys(pools.get(label, label) for label in cell)) for cell in cells]

    def mean(self, cell: Cell, share: Parameter = 0) -> sympy.Expr:
        """The expected mass of the cell."""
        labels = self._cell(cell, share)
        if (certain := self._certain(labels)) is not None:
            return doubles.for_numpy(certain)
        return self._value(lambda arithmetic: self._products(arithmetic, [(labels, 1)])[0], labels)

    def variance(self, cell: Cell, share: Parameter = 0) -> sympy.Expr:
        """The variance of the cell's mass."""
        labels = self._cell(cell, share)
        return self._value(lambda arithmetic: self._covariance(arithmetic, labels, labels), labels)

    def std(self, cell: Cell, share: Parameter = 0) -> sympy.Expr:
        """The standard deviation."""
        labels = self._cell(cell, share)
        return self._value(lambda arithmetic: arithmetic.sqrt(self._covariance(arithmetic, labels, labels)), labels)

    def covariance(self, first: Cell, second: Cell, share: Parameter = 0) -> sympy.Expr:
        """Between the masses of two cells. The `share` goes with the first."""
        one, other = self._cell(first, share), self._cell(second)
        return self._value(lambda arithmetic: self._covariance(arithmetic, one, other), one)

    def _covariance(self, arithmetic: Arithmetic, first: tuple[Label, ...], second: tuple[Label, ...]) -> Value:
        if self._certain(first) is not None or self._certain(second) is not None:
            return arithmetic.zero
        joint, one, other = self._products(arithmetic, [(first, 1), (second, 1)], [(first, 1)], [(second, 1)])
        return joint - one * other

    def _certain(self, labels: tuple[Label, ...]) -> sympy.Expr | None:
        """The cell's mass, if it is not random."""
        return None if labels else sympy.S.Zero

    def moment(self, powers: SampleLike, share: Parameter = 0) -> sympy.Expr:
        """A mixed moment: for {"a": 2, ("b", "c"): 1}, the expectation of X({a})^2 X({b, c}).

        The `share` goes with the first cell.
        """
        cells = [(self._cell(cell, 0 if index else share), n) for index, (cell, n) in enumerate(tally(powers).items())]
        cells = [(labels, power) for labels, power in cells if power]
        if not all(labels for labels, _ in cells):
            return sympy.S.Zero
        return self._value(lambda arithmetic: self._products(arithmetic, cells)[0], cells[0][0] if cells else ())

    @_elementwise
    def cdf(self, cell: Cell, x: Parameter, share: Parameter = 0) -> sympy.Expr:
        """The probability that the mass is at most x. At 0 it is the probability that the value has died out."""
        labels = self._cell(cell, share)
        point = parameters.parameter(x, "x")
        if (certain := self._certain(labels)) is not None:  # a symbolic x is taken to be an interior point
            return sympy.Integer(int(sign(point - certain) != -1)) if point.is_number else 1 - certain
        if sign(point) == -1:
            return sympy.S.Zero
        return self._value(lambda arithmetic: self._marginal(arithmetic, labels).cdf(point), labels, point)

    @_elementwise
    def density(self, cell: Cell, x: Parameter, share: Parameter = 0) -> sympy.Expr:
        """The density of the mass at x; at an end, its limit if that is finite. Atoms are no part of it; see `cdf`."""
        labels = self._cell(cell, share)
        point = parameters.parameter(x, "x")
        if sign(point) == -1 or self._certain(labels) is not None:
            return sympy.S.Zero
        return self._value(lambda arithmetic: self._marginal(arithmetic, labels).density(point), labels, point)

    @_elementwise
    def quantile(self, cell: Cell, p: Parameter, share: Parameter = 0) -> sympy.Expr:
        """The least x with cdf(x) >= p. It has no closed form, so an exact law gives it to 30 digits."""
        labels = self._cell(cell, share)
        level = parameters.proportion(p, "the probability")
        if parameters.symbols_of([level, parameters.parameter(share, "the share"), *self._calculator.inputs]):
            raise ExactFilterError("a quantile has no closed form; give every symbol a value")
        if (certain := self._certain(labels)) is not None:
            return certain
        return self._calculator.numerical.value(lambda arithmetic: self._marginal(arithmetic, labels).quantile(level))

    def interval(self, cell: Cell, level: Parameter = "0.95", share: Parameter = 0) -> tuple[sympy.Expr, sympy.Expr]:
        """The credible interval with equal tails."""
        tail = (1 - parameters.proportion(level, "the level", strict=True)) / 2
        return self.quantile(cell, tail, share), self.quantile(cell, 1 - tail, share)

    def new_values(self, further: int) -> Results:
        """Entry j is the probability that the next `further` observations at this time show j new values.

        A value is new if it is neither an atom of the base nor in the data.

        >>> import exactfilter as ef
        >>> ef.FlemingViot(1).start().update(["a"]).new_values(2)
        [1/3, 1/2, 1/6]
        """
        draws = parameters.count(further, "the number of further draws")

        def law(arithmetic: Arithmetic) -> Array:
            if draws and self._base.diffuse != 0:
                return self._new_values(arithmetic, draws)
            Cost(0, 16 * draws).require("This law", "Ask about fewer draws")
            return arithmetic.concatenate([arithmetic.array([arithmetic.one]), arithmetic.full(draws, arithmetic.zero)])

        return self._calculator.values(law)

    def expected_new_values(self, further: int) -> sympy.Expr:
        """The mean of `new_values`. Under the Dirichlet and Pitman-Yor priors, `further` may be in the millions."""
        draws = parameters.count(further, "the number of further draws")
        if not draws or self._base.diffuse == 0:
            return sympy.S.Zero
        return self._calculator.value(lambda arithmetic: self._expected_new_values(arithmetic, draws))

    def sample_measure(
        self, draws: int | None = None, seed: Seed = None, new_values: int = 100
    ) -> Measure | list[Measure]:
        """The signal itself as a `Measure`, in doubles; with `draws`, a list of so many independent ones.

        It lists `new_values` values of the base's non-atomic part, and reports the mass of the rest as `unassigned`.
        """
        new = parameters.count(new_values, "the number of new values")
        drawn = self._measures(random_source(seed), number_of(draws), new)
        return drawn[0] if draws is None else drawn

    def distance(self, other: Posterior, cell: Cell | None = None, share: Parameter = 0) -> sympy.Expr:
        """The L2 distance between the two laws' densities: of the mass of `cell`, or by default of all the masses.

        Those are the masses of each atom, of each value in the data, and of the rest. The result has the fewer of the
        two laws' digits. It is refused if it is infinite, or if a law has no density.

        >>> import exactfilter as ef
        >>> prior = ef.FlemingViot(2, ef.uniform(["a", "b"])).start()
        >>> prior.distance(prior.update(["a"]))
        sqrt(3)/3
        """
        if not isinstance(other, Posterior) or other.quantity != self.quantity:
            raise ExactFilterError(f"a distance is between two laws of the {self.quantity}; the other is not one")
        if cell is None and parameters.proportion(share, "the share") != 0:
            raise ExactFilterError("a share goes with a cell; give cell=[] for the share alone")
        laws = self, other
        cells: list[list[tuple[Label, ...]]]  # for each law
        if cell is None:
            labels = list(dict.fromkeys(label for law in laws for label in (*law._base.atoms, *law.labels)))
            cells = [[(label,) if label in law._known else () for label in labels] for law in laws]
            names = list(map(shown, labels))
            with_rest = any(law._base.diffuse != 0 for law in laws)
        else:
            members = self._members(cell)
            cells = [[law._cell(members, share)] for law in laws]
            names = ["the cell"]
            with_rest = False
        if self._model == other._model and _outline(self._given.history) == _outline(other._given.history):
            return sympy.S.Zero
        if self.quantity == "frequency" and len(names) < 2:  # one frequency has a density together with the rest
            if not names:
                raise ExactFilterError("the distance is undefined: there is no type to compare. Give cell=[], share=")
            with_rest = True
        first, second = (functools.partial(law._joint, own, with_rest) for law, own in zip(laws, cells, strict=True))
        calculator = self._calculator.including(parameters.parameter(share, "the share"), *other._calculator.inputs)
        digits = min(filter(None, (self.digits, other.digits)), default=None)
        if digits != self.digits:
            calculator = Calculator(calculator.inputs, digits)
        return Pair(first, second, [*names, "the rest"] if with_rest else names).distance(calculator)


def _outline(history: History) -> list[object]:
    """Its steps, in a form that compares by value."""
    return [_outline(step.future) if isinstance(step, Join) else step for step in history.steps]
