"""A product of powers of cells' masses, multiplied out into monomials in the masses of single labels."""

import collections
import itertools
import math
from collections.abc import Sequence

from exactfilter.data.samples import Label
from exactfilter.resources import Cost, magnitude

type Product = Sequence[tuple[tuple[Label, ...], int]]  # cells, and their powers
type Monomial = frozenset[tuple[Label, int]]  # labels, and their powers


def count(product: Product) -> int:
    """How many monomials there are, if the cells do not overlap."""
    return math.prod(math.comb(len(labels) + power - 1, power) for labels, power in product)


def expanded(product: Product) -> collections.Counter[Monomial]:
    """Each monomial with its coefficient.

    >>> expanded([(("a", "b"), 2)])[frozenset([("a", 1), ("b", 1)])]
    2
    """
    passes = sum(power * len(labels) for labels, power in product if len(labels) > 1)
    seconds = magnitude(count(product)) * (1e-3 + 1e-6 * passes)
    Cost(seconds).require("This moment of several labels", "Pool them into one type or use a lower power")
    terms: collections.Counter[Monomial] = collections.Counter([frozenset()])
    for labels, power in product:
        for step in [power] if len(labels) == 1 else [1] * power:
            terms = _times_sum(terms, labels, step)
    return terms


def _times_sum(
    terms: collections.Counter[Monomial], labels: Sequence[Label], power: int
) -> collections.Counter[Monomial]:
    """The product with the sum of the labels' masses, each to this power."""
    result: collections.Counter[Monomial] = collections.Counter()
    for (term, coefficient), label in itertools.product(terms.items(), labels):
        powers = dict(term)
        powers[label] = powers.get(label, 0) + power
        result[frozenset(powers.items())] += coefficient
    return result
