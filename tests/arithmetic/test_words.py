"""Balls in machine words hold the truth, and are as tight as Arb's.

Containment is checked in exact fractions on the stored doubles, since Arb's own rounding would hide a missing term.
"""

import itertools
import math
import operator
import random

import numpy as np
import pytest
from flint import arb, fmpq
from flint_settings import working

from exactfilter.arithmetic import words as package
from exactfilter.arithmetic.arrays import ABSENT, Links, Scaled
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.precision import MAX_BITS
from exactfilter.arithmetic.words import kernels, loading
from exactfilter.arithmetic.words.arithmetic import Words
from exactfilter.arithmetic.words.arrays import WordArray
from exactfilter.arithmetic.words.intrinsics import load, rough_geometric_series, store

LENGTHS = [0, 1, 2, 7, 8, 9, 15, 16, 17, 67]
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv]


@pytest.fixture(params=[50, 102, 154, package.MAX_PRECISION], ids="{}bits".format)
def words(request):
    """At the highest precision that each number of words serves."""
    with working(request.param):
        yield Words(Balls(request.param))


@pytest.fixture
def rng():
    return random.Random(1)


def dyadic(mantissa, exponent):
    return fmpq(mantissa) * fmpq(2) ** int(exponent)


def fraction(double):
    return fmpq(*double.as_integer_ratio())


def intervals(array):
    """The exact ends of each ball, or None if it failed."""
    if not isinstance(array, WordArray):
        pairs = [(dyadic(*ball.mid().man_exp()), dyadic(*ball.rad().man_exp())) for ball in array]
        return [(middle - radius, middle + radius) for middle, radius in pairs]
    ends = []
    for *parts, radius, exponent in array.planes.T.tolist():
        if math.isnan(radius):
            ends.append(None)
            continue
        middle, scale = sum(map(fraction, parts)), 0 if exponent == -math.inf else dyadic(1, exponent)
        ends.append(((middle - fraction(radius)) * scale, (middle + fraction(radius)) * scale))
    return ends


def holds(interval, *points):
    return all(interval[0] <= point <= interval[1] for point in points)


def ordinary(rng, length):
    return [arb(fmpq(rng.getrandbits(400) + 1, 3**252)) * arb((1, rng.randint(-6, 6))) for _ in range(length)]


def extreme(rng, length):
    def ball():
        scale = arb((rng.choice([1, -1]), rng.choice([0, 0, 0, 1, -53, 60, -200, -420, -450, -1100, 1100, 3000])))
        [plain] = ordinary(rng, 1)
        kinds = [
            arb(0),
            arb(rng.randint(1, 3)),
            arb(rng.random()),
            plain,
            plain.mid(),
            plain.mid(),
            arb(plain, plain * rng.random()),
            arb(plain, plain * 2.0 ** -rng.randint(1, 300)),
            arb(plain * arb((1, -rng.choice([60, 1050, 5000]))), rng.random()),
            arb(0, rng.random()),
            1 + (plain * 2.0 ** -rng.randint(1, 300)).mid(),
        ]
        return rng.choice(kinds) * scale

    with working(600):
        return [ball() for _ in range(length)]


def assert_like_arb(result, formula, words, slack=3):
    """`formula(balls)` at a high precision is inside `result`, which is about as tight as Arb at the working one."""
    rival = formula(words.balls)
    with working(2000):
        truth = formula(Balls(2000))
        assert len(result) == len(truth)
        assert all(ball.contains(true) for ball, true in zip(result, truth, strict=True))
    assert result.nonzero().tolist() == truth.nonzero().tolist()
    assert result.accuracy() >= min(rival.accuracy(), words.precision) - slack


def points(rng, length):
    return [ball.mid() for ball in ordinary(rng, length)]


def test_conversions_hold_the_ball(words, rng):
    balls = extreme(rng, 500)
    array = words.array(balls)
    for before, stored, after in zip(intervals(balls), intervals(array), intervals(list(array)), strict=True):
        assert holds(stored, *before)
        assert holds(after, *stored)


def test_conversion_covers_what_it_drops(words, rng):
    with working(2000):
        balls = [1 + arb((1, -1500)), arb(1, arb((1, -1500))), *points(rng, 20)]
        for before, stored in zip(intervals(balls), intervals(words.array(balls)), strict=True):
            assert holds(stored, *before)


def test_conversions_are_tight_even_outside_the_working_precision(words, rng):
    array = words.array(ordinary(rng, 50))
    with working(10):
        assert words.balls.array(array).accuracy() >= words.precision - 4
        assert array[np.int64(-1)].rel_accuracy_bits() >= words.precision - 4


@pytest.mark.parametrize("operation", OPERATORS)
def test_operators_hold_every_value(words, rng, operation):
    left, right = words.array(extreme(rng, 1500)), words.array(extreme(rng, 1500))
    for x, y, result in zip(intervals(left), intervals(right), intervals(operation(left, right)), strict=True):
        if operation is operator.truediv and holds(y, 0):
            assert result is None
        else:
            assert holds(result, *itertools.starmap(operation, itertools.product(x, y)))


@pytest.mark.parametrize("operation", OPERATORS)
def test_operators_bound_their_own_rounding(words, rng, operation):
    """The operands have next to no radius. Their words are of any size, since the proof assumes no order."""

    def sharp():
        def word(place):
            return rng.choice([0, 1, 1, 1]) * rng.uniform(-1, 1) * 2.0 ** -rng.choice([53 * place, 53 * place, 30])

        columns = [[rng.uniform(1, 1.9), *map(word, range(1, words.count)), 2.0**-400, 0] for _ in range(800)]
        return WordArray(words, np.array(columns).T.copy())

    left, right = sharp(), sharp()
    for x, y, result in zip(intervals(left), intervals(right), intervals(operation(left, right)), strict=True):
        assert holds(result, *itertools.starmap(operation, itertools.product(x, y)))


def test_a_negligible_term_is_still_held(words):
    small = [arb((sign, -shift)) for shift in (52, 53, 439, 440, 441, 1074, 5000) for sign in (1, -1)]
    for (term, _), result in zip(intervals(small), intervals(words.array(small) + 1), strict=True):
        assert holds(result, 1 + term)


@pytest.mark.parametrize("small", [[(1, -1000)], [(1, -1000), (-1, -2000)]])
def test_a_negligible_term_is_held_when_the_rest_cancels(words, small):
    terms = [(1, 0), (-1, 0), *small]
    total = words.array(map(arb, terms)).gathered(Links(np.arange(len(terms))[:, None]))
    assert holds(*intervals(total), sum(dyadic(*term) for term in terms))


@pytest.mark.parametrize("operation", OPERATORS)
@pytest.mark.parametrize("length", LENGTHS)
def test_operators_are_tight(words, rng, operation, length):
    left, right, [single] = points(rng, length), [-1000 * x for x in points(rng, length)], points(rng, 1)
    right = [x.mid() for x in right] if operation is not operator.sub else [(-x).mid() for x in right]
    left = [x * 2.0**-30 for x in left]
    for formula in (
        lambda a: operation(a.array(left), a.array(right)),
        lambda a: operation(a.array(left), single),
        lambda a: operation(single, a.array(left)),
        lambda a: operation(a.array(left), 10**30),
        lambda a: operation(-7, a.array(left)),
    ):
        assert_like_arb(formula(words), formula, words)


def _geometric_series(like, out: kernels.Out, ratios: kernels.Planes):
    store(rough_geometric_series(load(like, ratios, 0, 1)), out, 0, 1)


def test_a_geometric_series_allows_for_the_rounding_of_its_ratio():
    """The sum of the ratio's words rounds down, and near 1 that error is magnified."""
    ratio = np.array([[2 - 2.0**-14], [2.0**-54], [0], [-1]])
    with working(102):
        series = WordArray(Words(Balls(102)), np.empty_like(ratio))
    loading._compiled(_geometric_series, 2)(series.planes, ratio)
    assert holds(intervals(series)[0], 1 / (dyadic(1, -15) - dyadic(1, -55)))


def test_wide_balls_stay_as_narrow_as_in_arb(words):
    balls = [arb(1, 0.5), arb(-3, 2.75), arb(1e-200, 1), arb(0, 1e-300)]
    for formula in (lambda x: x * x, lambda x: x + x[::-1]):
        for ours, theirs in zip(formula(words.array(balls)), formula(words.balls.array(balls)), strict=True):
            assert ours.rad() <= 1.001 * theirs.rad()
    for ours, bound in zip(1 / words.array(balls[:2]), [2, 4], strict=True):
        assert ours.abs_upper() <= 1.001 * bound


def test_what_survives_cancellation_keeps_its_accuracy(words, rng):
    for lost in range(5, words.precision - 20, 7):
        large = points(rng, 40)
        near = [(x * (1 + y * 2.0**-lost)).mid() for x, y in zip(large, points(rng, 40), strict=True)]
        difference = words.array(near) - words.array(large)
        assert difference.accuracy() >= words.precision - lost - 16
        for result in (difference * difference, 1 / difference):
            assert result.accuracy() >= min(difference.accuracy(), words.precision) - 6


def test_exponents_far_beyond_doubles(words, rng):
    balls = [x * arb((1, rng.choice([1, -1]) * rng.getrandbits(47))) for x in points(rng, 30)]
    for operation in OPERATORS:

        def formula(arithmetic, operation=operation):
            return operation(arithmetic.array(balls), arithmetic.array(balls[::-1]))

        result = formula(words)
        assert result.accuracy() >= words.precision - 4
        with working(2000):
            assert all(map(arb.contains, result, formula(Balls(2000)), strict=True))


def test_small_integers_stay_exact(words):
    array = words.integers(np.arange(-3, 9))
    result = words.concatenate([(array * array - 4) / 2, array[np.array([3, 4])], array[4:].running_products()])
    expected = [(n * n - 4) / 2 for n in range(-3, 9)] + [0, 1] + [math.factorial(n) for n in range(1, 9)]
    assert list(result) == expected
    assert result.accuracy() == MAX_BITS
    assert result.nonzero().tolist() == [value != 0 for value in expected]


def test_integers_of_any_size(words):
    values = [2**53 - 1, 2**53 + 1, -(2**62) - 1]
    for value in values:
        assert holds(*intervals(words.integers(np.array([value]))), value)


def test_zero_stays_exactly_zero(words, rng):
    zeros, others = words.full(20, words.zero), words.array(extreme(rng, 20))
    for result in (zeros * others, zeros + zeros, -zeros, zeros / 3, zeros.running_sums(), zeros.sums(np.array([0]))):
        assert not result.nonzero().any()
        assert all(ball.is_zero() for ball in result)


def test_failure_spreads(words):
    huge = words.array([arb((3, 2**49 + 5))])
    failures = [words.array([ball]) for ball in (arb.nan(), arb.pos_inf(), arb(0, arb.pos_inf()), arb((1, -(2**70))))]
    failures += [huge * huge, 1 / huge / huge, *(1 / words.array([ball]) for ball in (arb(0), arb(1, 1), arb(0, 1)))]
    for failed in failures:
        among = words.concatenate([words.integers(np.arange(9)), failed])
        for result in (failed, failed + huge, failed * 0, 1 / failed, among.sums(np.array([0])), among.running_sums()):
            assert result.accuracy() < -(10**9)
            assert not result[-1].is_finite()
            assert result.nonzero()[-1]
            assert result.log2()[-1] == math.inf
        with pytest.raises(ValueError, match="not finite"):
            among.dyadics(30)


@pytest.mark.parametrize("length", [*LENGTHS, 1000])
def test_sums_and_products_along_an_array(words, rng, length):
    values = points(rng, length)
    starts = np.array(sorted({0, *rng.sample(range(length), length // 6)}), np.int32)
    formulas = [lambda x: x.running_sums(), lambda x: x.running_products(), lambda x: x[::-2], lambda x: x[1:][2:9]]
    for formula in formulas + [lambda x: x.sums(starts)] * (length > 0):
        assert_like_arb(formula(words.array(values)), lambda a, formula=formula: formula(a.array(values)), words)
    assert_like_arb(words.array([words.array(values).total()]), lambda a: a.array([a.array(values).total()]), words)


def test_selections(words):
    def formula(arithmetic):
        array = arithmetic.integers(np.arange(20))
        mask = np.arange(20) % 3 == 0
        chosen = [array[mask], array[np.array([-1, 0, 5, 5], np.int8)], array[5:][np.arange(9)[::-2]], array[:0]]
        added = array.plus_at(np.array([7, 2]), array[3:5])
        product = arithmetic.convolve(array[:3], array[4:8])
        return arithmetic.concatenate([*chosen, added, array, product, arithmetic.rising(2, 5), array[3:4] * array])

    assert list(formula(words)) == list(formula(words.balls))


def random_links(rng, length, count, available, weighting):
    """A function from an arithmetic to links. Their indices are views, of various types."""

    def row():
        offset, scattered = rng.randint(0, 3), rng.choice([0, 0.1, 1])
        choices = [ABSENT, available, *(rng.randint(0, available) for _ in range(4))]
        return [rng.choice(choices) if rng.random() < scattered else offset + i for i in range(length + 3)]

    def view(rows):
        kind = rng.choice([np.int32, np.int32, np.int64, np.uint32, np.uint64])
        return np.array(rows, kind, order=rng.choice("CF")).reshape(count, length + 3)[:, :length]

    sources = view([row() for _ in range(count)])
    weights = points(rng, max(count, length + 6, available + 1))
    choices = view([[choice % len(weights) for choice in row()] for _ in range(count)])
    choices[sources >= available] = ABSENT
    return lambda arithmetic: Links(*(sources, arithmetic.array(weights), choices)[: 1 + weighting])


@pytest.mark.parametrize("weighting", range(3))
def test_gathered(words, rng, weighting):
    for length, count, available in itertools.product(LENGTHS, [0, 1, 4, 20], [0, 5, 70]):
        values, links = points(rng, available), random_links(rng, length, count, available, weighting)

        def formula(arithmetic, values=values, links=links):
            return arithmetic.array(values).gathered(links(arithmetic))

        assert_like_arb(formula(words), formula, words, slack=4)


@pytest.mark.parametrize("run", [0, 1, 11])
def test_gathered_plus(words, rng, run):
    for length, count in itertools.product(LENGTHS, [0, 3, 20]):
        values, left, right, table = (points(rng, size) for size in (30, length, length, 70))
        sources = random_links(rng, length, count, len(values), 0)(words).sources
        positions = 69 - np.arange(length) // max(run, 1)

        def formula(arithmetic, sources=sources, positions=positions, parts=(values, left, right, table)):
            values, left, right, table = map(arithmetic.array, parts)
            return values.gathered_plus(sources, left, Scaled(right, table, positions) if run else right)

        assert_like_arb(formula(words), formula, words, slack=4)


def test_gathered_plus_checks_its_positions(words):
    ones = words.full(3, words.one)
    for sources, positions in [([0, 1, 2], [0, 3, 0]), ([0, 1, 2], [0, -1, 0]), ([0, -1, 2], [0, 0, 0])]:
        with pytest.raises(IndexError):
            ones.gathered_plus(np.array([sources]), ones, Scaled(ones, ones, np.array(positions)))
    with pytest.raises(ValueError, match="does not match"):
        ones.gathered_plus(np.array([[0, 1]]), ones, ones)


def test_an_absent_source_ignores_its_weight(words):
    links = Links(np.array([[0, 2**40], [ABSENT, 0]]), words.array([arb(2), arb.nan()]))
    low, high = intervals(words.integers(np.array([3])).gathered(links))[0]
    assert 6 - dyadic(1, -390) < low <= 6 <= high < 6 + dyadic(1, -390)


@pytest.mark.parametrize("first", [-1, 0, 2, 3, 10])
def test_a_run_of_sources_stops_at_the_ends_of_the_array(words, first):
    """The array is a view, so memory on both sides of it holds balls too."""
    array, sources = words.integers(np.arange(1, 31))[5:15], first + np.arange(8)[None]
    zeros = words.full(8, words.zero)
    for gathered in (lambda: array.gathered(Links(sources)), lambda: array.gathered_plus(sources, zeros, zeros)):
        if first < 0:
            with pytest.raises(IndexError):
                gathered()
        else:
            assert [float(ball) for ball in gathered()] == [6 + i if i < 10 else 0 for i in sources[0]]


@pytest.mark.parametrize("weighting", range(3))
@pytest.mark.parametrize("widths", [[0, 1, 0, 2], [9, 8, 7, 17, 16], [3, 2, 25, 24]])
def test_vectors(words, rng, weighting, widths):
    lengths = [rng.choice([0, 3, 9, 12]) for _ in widths]
    rows = [points(rng, rng.randint(0, widths[0])) for _ in range(lengths[0])]
    levels = [
        (random_links(rng, length, rng.choice([0, 3, 11]), before, weighting), points(rng, length), points(rng, width))
        for before, length, width in zip(lengths, lengths[1:], widths[1:], strict=False)
    ]
    last = random_links(rng, 5, 4, lengths[-1], weighting)

    def formula(arithmetic):
        def read(vectors, length):
            return [vectors.slots((np.arange(length) + slot) % 27) for slot in range(27)]

        vectors = arithmetic.vectors(map(arithmetic.array, rows))
        parts = read(vectors, len(rows))
        for links, sources, factors in levels:
            sometimes = arithmetic.array(sources) * arithmetic.integers(np.arange(len(sources)) % 3)
            vectors = vectors.descend(links(arithmetic), sometimes, arithmetic.array(factors))
            parts += read(vectors, len(sources))
        return arithmetic.concatenate(parts + read(vectors.gathered(last(arithmetic)), 5))

    assert_like_arb(formula(words), formula, words, slack=4)


def test_sums_of_extreme_balls_hold_both_ends(words, rng):
    array = words.array(extreme(rng, 600))
    ends = intervals(array)
    for run in (2, 3, 30):
        links = Links(np.arange(600).reshape(-1, run).T)
        vectors = words.vectors(array[i : i + 1] for i in range(600)).gathered(links)
        for result in (
            array.sums(np.arange(0, 600, run)),
            array.gathered(links),
            vectors.slots(np.zeros(600 // run, int)),
        ):
            for start, interval in zip(range(0, 600, run), intervals(result), strict=True):
                assert holds(interval, *map(sum, zip(*ends[start : start + run], strict=True)))


def test_bad_indices_are_refused(words):
    array, pair = words.integers(np.arange(4)), np.array([[0, 1], [1, 0]])
    vectors = words.vectors([array, array])
    bad_links = [Links(-pair), Links(-pair << 32), Links(pair, array[:1]), Links(pair, array, 4 * pair)]
    for links, target in itertools.product([*bad_links, Links(pair, array, -pair)], [array, vectors]):
        with pytest.raises(IndexError):
            target.gathered(links)
    for index in (4, np.array([4]), np.array([-5]), np.array([True])):
        with pytest.raises(IndexError):
            array[index]
    with pytest.raises(IndexError):
        array.sums(np.array([0, 5]))
    with pytest.raises(ValueError, match="do not match"):
        array + array[:2]
    with pytest.raises(ValueError, match="choices of shape"):
        array.gathered(Links(pair, array, pair[:1]))
    with pytest.raises(ValueError, match="3 slots"):
        vectors.slots(np.arange(3))
    with pytest.raises(ValueError, match="links to 2 points"):
        vectors.descend(Links(pair), array, array)
    vectors.descend(Links(pair), array[:2], array)
    with pytest.raises(ValueError, match="used up"):
        vectors.slots(np.arange(2))


@pytest.mark.parametrize("bits", [10, 57, 300, 5000])
def test_dyadics_are_the_midpoints(words, rng, bits):
    array = words.array(extreme(rng, 300)) + words.array(extreme(rng, 300))
    disordered = [0.0] * (words.count - 1) + [1.5, 2.0**-400, 7]
    array = words.concatenate([array, WordArray(words, np.array(disordered)[:, None]), words.array([arb(1, 1e-9)])])
    for (mantissa, exponent), (low, high) in zip(array.dyadics(bits), intervals(array), strict=True):
        middle = (low + high) / 2
        assert abs(dyadic(int(mantissa), exponent) - middle) <= abs(middle) * dyadic(1, -min(bits, words.precision) - 2)
        assert (exponent == 0) == (low == high and low in (0, 1))


def test_accuracy_and_log2(words, rng):
    array = words.array(extreme(rng, 200))
    for index, (low, high) in enumerate(intervals(array)):
        accuracy = array[index : index + 1].accuracy()
        if low == high:
            assert accuracy == MAX_BITS
        elif low * high > 0:
            assert fmpq(49, 100) < (high - low) / abs(high + low) * dyadic(1, accuracy) < 1
        else:
            assert accuracy < 0
    assert np.allclose(array.log2(), words.balls.array(array).log2(), rtol=0, atol=1e-6)
