"""The loops, which `loading` compiles with the types that are annotated here. See `intrinsics` for their vocabulary.

Each fills `out`. The caller answers for the shapes; a kernel checks the indices it is given, and returns whether they
were valid.
"""

import math
from typing import Annotated

import numpy as np
import numpy.typing as npt
from numba import types

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.arithmetic.words.intrinsics import (
    add,
    closed,
    first_lanes,
    gather,
    lanes_below,
    load,
    multiply,
    negated,
    neighbours_added,
    normalized,
    one,
    plus,
    repacked,
    repeat,
    rough_geometric_series,
    rough_inverse,
    run_start,
    store,
    times,
    zero,
)
from exactfilter.arithmetic.words.lanes import ALL_LANES, LANES

type Like = tuple[int, ...]
type Out = Annotated[Doubles, types.Array(types.float64, 2, "A")]
type Planes = Annotated[Doubles, types.Array(types.float64, 2, "A", readonly=True)]
type Indices = Annotated[npt.NDArray[np.int32], types.Array(types.int32, 2, "A", readonly=True)]
type Positions = Annotated[npt.NDArray[np.int64], types.Array(types.int64, 1, "A", readonly=True)]
type Scratch = Annotated[npt.NDArray[np.int64], types.Array(types.int64, 1, "C")]
type Count = Annotated[int, types.int64]

_TERMS_AT_ONCE = 8  # a longer sum is normalized on the way


def added(like: Like, out: Out, left: Planes, right: Planes) -> None:
    """Entry by entry; `right` may be a single ball. It runs backwards, so `out` may overlap operands that lag it."""
    length = out.shape[1]
    for block in range((length + LANES - 1) // LANES - 1, -1, -1):
        start = block * LANES
        lanes = first_lanes(length - start)
        other = repeat(like, right, 0, ALL_LANES) if right.shape[1] == 1 else load(like, right, start, lanes)
        store(repacked(add(load(like, left, start, lanes), other)), out, start, lanes)


def multiplied(like: Like, out: Out, left: Planes, right: Planes) -> None:
    """As `added`."""
    length = out.shape[1]
    for block in range((length + LANES - 1) // LANES - 1, -1, -1):
        start = block * LANES
        lanes = first_lanes(length - start)
        other = repeat(like, right, 0, ALL_LANES) if right.shape[1] == 1 else load(like, right, start, lanes)
        store(multiply(load(like, left, start, lanes), other), out, start, lanes)


def inverted(like: Like, out: Out, planes: Planes) -> None:
    """The inverse of each entry. Each step of the series gains a word."""
    for start in range(0, out.shape[1], LANES):
        lanes = first_lanes(out.shape[1] - start)
        ball = load(like, planes, start, lanes)
        guess = rough_inverse(ball)
        ratio = normalized(repacked(add(one(ball), negated(multiply(ball, guess)))))
        series = rough_geometric_series(ratio)
        for _ in range(len(like) - 1):
            series = add(one(ball), multiply(ratio, series))
        store(multiply(series, guess), out, start, lanes)


def summed(like: Like, out: Out, planes: Planes, starts: Positions) -> bool:
    """The sum of each run of entries."""
    runs = starts.shape[0]
    for run in range(runs):
        begin = starts[run]
        end = starts[run + 1] if run + 1 < runs else planes.shape[1]
        if not 0 <= begin <= end <= planes.shape[1]:
            return False
        total = load(like, planes, begin, first_lanes(end - begin))
        for start in range(begin + LANES, end, LANES):
            total = normalized(add(total, load(like, planes, start, first_lanes(end - start))))
        merged = 1
        while merged < LANES and merged < end - begin:
            total = neighbours_added(total)
            merged *= 2
        store(repacked(total), out, run, 1)
    return True


def gathered(like: Like, out: Out, planes: Planes, sources: Indices, weights: Planes, choices: Indices) -> bool:
    """The product of a sparse matrix with the entries. Weights or choices that are not given have no rows."""
    for start in range(0, out.shape[1], LANES):
        lanes = first_lanes(out.shape[1] - start)
        total = zero(like)
        terms = 0
        for link in range(sources.shape[0]):
            first = run_start(planes.shape[1], sources, link, start, lanes)
            if first >= 0:
                present, term = lanes, load(like, planes, first, ALL_LANES)
            else:
                present = lanes_below(planes.shape[1], sources, link, start, lanes)
                if not present:
                    continue
                if lanes_below(0, sources, link, start, present):
                    return False
                term = gather(like, planes, sources, link, start, present)
            if weights.shape[0]:
                if choices.shape[0]:
                    known = lanes_below(weights.shape[1], choices, link, start, present)
                    if known != present or lanes_below(0, choices, link, start, present):
                        return False
                    weight = gather(like, weights, choices, link, start, present)
                elif link < weights.shape[1]:
                    weight = repeat(like, weights, link, present)
                else:
                    return False
                term = times(term, weight)
            total = plus(total, term) if terms else term
            terms += 1
            if terms % _TERMS_AT_ONCE == 0:
                total = normalized(closed(total))
        store(repacked(closed(total)), out, start, lanes)
    return True


def gathered_plus(
    like: Like, out: Out, planes: Planes, sources: Indices, left: Planes, right: Planes, table: Planes, picks: Indices
) -> bool:
    """`gathered` without weights, plus left * right * table[picks[0]]. A table that is not given has no rows."""
    for start in range(0, out.shape[1], LANES):
        lanes = first_lanes(out.shape[1] - start)
        total = times(load(like, left, start, lanes), load(like, right, start, lanes))
        if table.shape[0]:
            if lanes_below(table.shape[1], picks, 0, start, lanes) != lanes or lanes_below(0, picks, 0, start, lanes):
                return False
            pick = picks[0, start]
            alike = lanes_below(pick + 1, picks, 0, start, lanes) - lanes_below(pick, picks, 0, start, lanes) == lanes
            scale = repeat(like, table, pick, lanes) if alike else gather(like, table, picks, 0, start, lanes)
            total = times(total, scale)
        for link in range(sources.shape[0]):
            first = run_start(planes.shape[1], sources, link, start, lanes)
            if first >= 0:
                term = load(like, planes, first, ALL_LANES)
            else:
                present = lanes_below(planes.shape[1], sources, link, start, lanes)
                if lanes_below(0, sources, link, start, present):
                    return False
                term = gather(like, planes, sources, link, start, present)
            total = plus(total, term)
            if (link + 1) % _TERMS_AT_ONCE == 0:
                total = normalized(closed(total))
        store(repacked(closed(total)), out, start, lanes)
    return True


def descended(
    like: Like,
    out: Out,
    width: Count,
    pitch: Count,
    old: Planes,
    old_length: Count,
    old_width: Count,
    old_pitch: Count,
    sources: Indices,
    weights: Planes,
    choices: Indices,
    arriving: Planes,
    factors: Planes,
    links: Scratch,
) -> bool:
    """`gathered` for vectors that start `pitch` apart, plus arriving[i] * factors unless `arriving` has no rows."""
    for point in range(sources.shape[1]):
        present = 0
        for link in range(sources.shape[0]):
            if sources[link, point] < old_length:
                choice = choices[link, point] if choices.shape[0] else link
                if sources[link, point] < 0 or (weights.shape[0] and not 0 <= choice < weights.shape[1]):
                    return False
                links[2 * present] = sources[link, point] * old_pitch
                links[2 * present + 1] = choice
                present += 1
        arrives = arriving.shape[0] > 0 and arriving[len(like) + 1, point] != -math.inf
        for slot in range(0, width, LANES):
            lanes = first_lanes(width - slot)
            old_lanes = first_lanes(old_width - slot)
            total = zero(like)
            if arrives:
                total = times(repeat(like, arriving, point, ALL_LANES), load(like, factors, slot, lanes))
            for k in range(present):
                term = load(like, old, links[2 * k] + slot, old_lanes)
                if weights.shape[0]:
                    term = times(term, repeat(like, weights, links[2 * k + 1], ALL_LANES))
                total = plus(total, term) if arrives or k else term
                if (k + 1) % _TERMS_AT_ONCE == 0:
                    total = normalized(closed(total))
            store(closed(total), out, point * pitch + slot, lanes)
    return True


def taken(like: Like, out: Out, planes: Planes, positions: Positions) -> bool:
    """The entries at `positions`, which count from the end if negative."""
    length = planes.shape[1]
    for index in range(out.shape[1]):
        position = positions[index]
        if not -length <= position < length:
            return False
        for row in range(len(like) + 2):
            out[row, index] = planes[row, position]
    return True


def slots_taken(like: Like, out: Out, planes: Planes, width: Count, pitch: Count, slots: Positions) -> None:
    """One slot of each of the vectors that start `pitch` apart; zero if it has no such slot."""
    for point in range(out.shape[1]):
        inside = 0 <= slots[point] < width
        for row in range(len(like) + 1):
            out[row, point] = planes[row, point * pitch + slots[point]] if inside else 0.0
        out[len(like) + 1, point] = planes[len(like) + 1, point * pitch + slots[point]] if inside else -math.inf
    for start in range(0, out.shape[1], LANES):  # here, since it would slow every slot of `descended`
        lanes = first_lanes(out.shape[1] - start)
        store(repacked(load(like, out, start, lanes)), out, start, lanes)
