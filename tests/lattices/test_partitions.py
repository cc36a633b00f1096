"""Products and thinning of partitions against enumeration."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exactfilter.arithmetic.exact import Exact
from exactfilter.families import merging
from exactfilter.lattices import packing, sweep
from exactfilter.lattices.young import Young, count_within, partition_of

EXACT = Exact()


def polynomials(sizes):
    partitions = st.lists(sizes, max_size=4).map(partition_of)
    return st.dictionaries(partitions, st.integers(1, 9), min_size=1, max_size=4)


def as_mixture(polynomial):
    parts = np.array([(*sizes, 0, 0, 0, 0)[:4] for sizes in polynomial], np.int32).T
    return merging.mixture_of(parts, EXACT.array(map(EXACT.number, polynomial.values())))


def as_pairs(parts, values):
    return sorted(zip(map(partition_of, parts.T.tolist()), map(EXACT.to_sympy, values), strict=True))


@pytest.mark.parametrize("word_bits", [63, 7])
@given(left=polynomials(st.integers(1, 4) | st.integers(1, 50)), right=polynomials(st.integers(1, 4)))
def test_a_product_lists_every_matching(word_bits, left, right):
    expected = collections.Counter()
    for (ours, u), (theirs, v) in itertools.product(left.items(), right.items()):
        for partners in set(itertools.permutations([*range(len(ours)), *[-1] * len(theirs)], len(theirs))):
            sizes = dict(enumerate(ours))
            alone = [size for partner, size in zip(partners, theirs, strict=True) if partner < 0]
            sizes |= {i: ours[i] + size for i, size in zip(partners, theirs, strict=True) if i >= 0}
            expected[partition_of([*sizes.values(), *alone])] += u * v
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_WORD_BITS", word_bits)
        product = merging.product(EXACT, as_mixture(left), as_mixture(right))
    assert as_pairs(product.columns, product.values) == sorted(expected.items())


@pytest.mark.parametrize("word_bits", [63, 3])
@given(polynomial=polynomials(st.integers(1, 3)).filter(any))
def test_a_sweep_counts_every_order_of_leaving(word_bits, polynomial):
    expected, leaving = collections.Counter(), collections.Counter(polynomial)
    while leaving:
        expected.update(leaving)
        before, leaving = leaving, collections.Counter()
        for sizes, ways in before.items():
            for rank, size in enumerate(sizes):
                leaving[partition_of([*sizes[:rank], size - 1, *sizes[rank + 1 :]])] += ways * size
    state = as_mixture(polynomial)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_WORD_BITS", word_bits)
        lattice = Young(EXACT, state.columns, cap=12)
    sources = EXACT.scattered(lattice.starts[-1], lattice.places, state.values)
    factors = {level: EXACT.full(level + 1, EXACT.one) for level in state.levels.tolist()}
    assert as_pairs(lattice.columns, sweep.sweep(EXACT, lattice, sources, factors, 12)) == sorted(expected.items())


def test_keys_that_share_a_hash_are_still_told_apart():
    order, starts = packing.equal_runs(np.array([[5, 5, 5], [1, 2, 1]]))
    assert (order.tolist(), starts.tolist()) == ([0, 2, 1], [0, 2])


def test_partitions_are_counted():
    assert count_within((40,) * 40, 40) - count_within((39,) * 39, 39) == 37338
