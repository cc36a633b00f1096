"""Dropping negligible partitions, with a certificate.

Given the signal, the sizes omega have probability at most 1. So H(.|omega) is at most the prior over P(omega), their
prior probability, and a dropped weight w can be replaced by the interval from 0 to w / P(omega) on the prior's own
component. Every later step is linear and positive, so likelihoods and moments stay enclosed. Single weights do not.

Before a gap, what a component will turn into is not known yet. But it cannot gain groups, and among the partitions of
l into k groups, 1 / P is at most its value for sizes as equal as can be, taken with all k! symmetries.
"""

import numpy as np

from exactfilter.arithmetic.arrays import Array, Doubles, Integers, Mask, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.families.certificate import cut_bits, widening
from exactfilter.families.dual_table import DualTable
from exactfilter.families.merging import mixture_of
from exactfilter.lattices.box import column_product
from exactfilter.lattices.young import repeats
from exactfilter.mixture import Mixture
from exactfilter.priors.gibbs import PitmanYor
from exactfilter.priors.partitions import eppf, gibbs_factors, group_factors


def before_gap(
    arithmetic: Arithmetic, prior: PitmanYor, state: Mixture, table: DualTable
) -> tuple[Mixture, int, Value]:
    """The components that matter after the gap, the level up to which they do, and the bound on all the rest."""
    longest, top = len(state.labels), int(state.levels.max())
    # The kind of a component is its level and its number of groups.
    groups = np.count_nonzero(state.columns, axis=0)
    kinds, kind_of = np.unique(state.levels * (longest + 1) + groups, return_inverse=True)
    levels, lengths = np.divmod(kinds, longest + 1)

    # For each kind of component and each level l that it can reach: p(L, l) times the bound on 1 / P there.
    starts = levels.cumsum() - levels
    kind = np.arange(len(kinds)).repeat(levels)
    ends = np.arange(len(kind)) - starts[kind] + 1
    rows = {level: table.rows[level][1:] for level in levels.tolist()}
    chances = arithmetic.concatenate([rows[level] for level in levels.tolist()])
    width = 1 << top.bit_length()
    terms = chances * _rarities(arithmetic, prior, width, longest)[(lengths[kind] - 1) * width + ends - 1]

    # The choice, in doubles.
    logs = state.values.log2()
    allowed = _allowed(arithmetic, logs)
    all_levels = terms.sums(starts)
    dropped = _negligible(logs + all_levels.log2()[kind_of], allowed)
    dropped[logs.argmax()] = False
    heaviness, by_end = np.full(len(kinds), -np.inf), np.full(top + 1, -np.inf)
    np.logaddexp2.at(heaviness, kind_of[~dropped], logs[~dropped])
    np.logaddexp2.at(by_end, ends, heaviness[kind] + terms.log2())
    cap = max(1, int(np.count_nonzero(np.logaddexp2.accumulate(by_end[::-1]) > allowed)) - 1)

    # The bound, in balls: a dropped component loses all its levels, and any other those above the cap.
    above_cap = (terms * arithmetic.integers((ends > cap).astype(int))).sums(starts)
    which = np.where(dropped, len(kinds) + kind_of, kind_of)
    lost = state.values * arithmetic.concatenate([above_cap, all_levels])[which]
    kept = state.rows(~dropped)
    return mixture_of(kept.columns, kept.values), cap, lost.total()


def after_gap(arithmetic: Arithmetic, prior: PitmanYor, state: Mixture, lost: Value) -> Mixture:
    """Without its negligible components. The first is the prior's, and is widened by them and by `lost`."""
    factorials = arithmetic.factorials(int(state.levels.max()))
    longest = len(state.labels)
    columns = [*state.columns, *np.maximum(repeats(state.columns), 1)]
    tables = [factorials] * longest + [arithmetic.integers(np.arange(longest + 1))] * longest
    set_partitions = factorials[state.levels] / column_product(arithmetic, tables, columns, len(state))
    bounds = state.values / (set_partitions * eppf(arithmetic, prior, state))
    dropped = _negligible(bounds.log2(), _allowed(arithmetic, state.values.log2()))
    dropped[0] = False
    kept = state.rows(~dropped)
    width = arithmetic.array([(lost + bounds[dropped].total()) * widening()])
    return mixture_of(kept.columns, kept.values.plus_at(np.zeros(1, np.intp), width))


@remembered
def _rarities(arithmetic: Arithmetic, prior: PitmanYor, top: int, longest: int) -> Array:
    """Entry (k - 1) top + l - 1 bounds 1 / P for the partitions of l into at most k groups.

    P is V(l, k) l! times f(size) for each group, over the symmetries, and f(j) = (1 - sigma)_(j-1) / j! is log-convex.
    """
    levels: Integers = np.arange(1, top + 1)
    factorials = arithmetic.factorials(max(top + 1, longest))
    shares = group_factors(arithmetic, prior, top + 1) / factorials[: top + 2]
    bounds = [arithmetic.full(top, arithmetic.zero)]
    for groups in range(1, longest + 1):
        size, larger = np.divmod(levels, groups)
        least = gibbs_factors(arithmetic, prior, levels, np.full(top, groups)) * factorials[levels]
        for rank in range(groups):
            least *= shares[np.where(rank < larger, size + 1, size)]
        bounds.append(bounds[-1] + arithmetic.integers((levels >= groups).astype(int)) * factorials[groups] / least)
    return arithmetic.concatenate(bounds[1:])


def _allowed(arithmetic: Arithmetic, logs: Doubles) -> float:
    """The logarithm of what one cut may leave out."""
    return float(np.logaddexp2.reduce(logs)) - cut_bits(arithmetic)


def _negligible(logs: Doubles, allowed: float) -> Mask:
    """The smallest, as many as add up to less than is allowed."""
    ordered = np.sort(logs)
    count = np.count_nonzero(np.exp2(np.minimum(ordered - allowed, 1)).cumsum() < 1)
    return logs < (ordered[count] if count < len(logs) else np.inf)
