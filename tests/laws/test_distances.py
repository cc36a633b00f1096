"""L2 distances, against quadrature of the densities and sums over pairs of components."""

import itertools

import mpmath
import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef

DATA = {0: {"a": 2, "b": 1}, "1/2": {"a": 1, "c": 2}}
THREE = ef.uniform(["a", "b", "c"])


def number(x):
    return mpmath.mpf(str(sympy.N(x, 50)))


def by_pairs(first, second, overlap):
    """Each law comes with the shapes of its cells. `overlap` integrates the product of two components."""
    signed = [
        (side * number(weight), [number(shape) + counts.get(x, 0) for x, shape in shapes.items()], law)
        for side, (law, shapes) in ((1, first), (-1, second))
        for counts, weight in law.items()
    ]
    pairs = itertools.product(signed, repeat=2)
    return str(mpmath.sqrt(sum(v * w * overlap(a, b, f, g) for (v, a, f), (w, b, g) in pairs)))


def beta(shapes):
    return mpmath.gammaprod(shapes, [sum(shapes)])


def dirichlet_overlap(a, b, *_):
    return beta([x + y - 1 for x, y in zip(a, b, strict=True)]) / beta(a) / beta(b)


def gamma_overlap(a, b, first, second):
    r, s = number(first.rate), number(second.rate)
    cells = zip(a, b, strict=True)
    return mpmath.fprod(r**x * s**y / (r + s) ** (x + y - 1) * mpmath.gammaprod([x + y - 1], [x, y]) for x, y in cells)


@pytest.mark.parametrize("digits", [None, 40])
@pytest.mark.parametrize("gamma", [False, True])
@mpmath.workdps(50)
def test_joint_densities_with_a_rest_and_different_masses(gamma, digits):
    base = dict.fromkeys("abc", "1/4")
    models = [ef.DawsonWatanabe(theta, 2, base) if gamma else ef.FlemingViot(theta, base) for theta in (3, 5)]
    first, second = models[0].filter(DATA, digits)[-1], models[1].start(digits).update(["b"]).predict("1/3")
    shapes = [dict.fromkeys("abc-", sympy.Rational(theta, 4)) for theta in (3, 5)]
    want = by_pairs((first, shapes[0]), (second, shapes[1]), gamma_overlap if gamma else dirichlet_overlap)
    assert_close(first.distance(second), want, 35)
    assert_close(second.distance(first), want, 35)


@mpmath.workdps(50)
def test_a_smoothed_law_and_a_pruned_one():
    law, shapes = ef.FlemingViot(3, THREE).smooth(DATA, "1/4", digits=40), dict.fromkeys("abc", 1)
    pruned = law.prune(count=5)
    assert_close(law.distance(pruned), by_pairs((law, shapes), (pruned, shapes), dirichlet_overlap), 35)


@pytest.mark.parametrize(
    ("model", "cell", "end"),
    [
        (ef.FlemingViot(3, THREE), ["a", "c"], 1),
        (ef.Refresh(ef.PitmanYor(2, "1/4")), ["a", "b"], 1),
        (ef.DawsonWatanabe(3, 2, THREE), ["a", "c"], 30),
    ],
)
def test_one_cell_against_quadrature(model, cell, end):
    first, second = model.filter(DATA, digits=15)

    def square(x):
        return float(first.density(cell, float(x)) - second.density(cell, float(x))) ** 2

    want = mpmath.sqrt(mpmath.quad(square, [1e-15, end / 10, end * (1 - 1e-15)], maxdegree=4))
    assert_close(first.distance(second, cell), want, 7)


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize("theta", [1, 3, "1/5"])
def test_equal_laws_are_at_distance_zero_even_if_their_norms_are_infinite(theta, digits):
    model = ef.FlemingViot(theta, THREE)
    law = model.start(digits).update(["a", "b"])
    assert law.distance(law) == 0
    assert law.predict(1).predict(1).distance(law.predict(2)) == 0
    assert model.start(digits).predict(1).distance(model.start(), "a") == 0
    assert ef.FlemingViot(theta).smooth(DATA, 0).distance(ef.FlemingViot(theta).smooth(DATA, 0, digits)) == 0
    gamma = ef.DawsonWatanabe(theta, 1, THREE).start(digits)
    assert gamma.distance(gamma.predict(1)) == 0


def test_a_closed_form_in_theta_and_the_time():
    def distance(theta, t, digits=None):
        seen = ef.FlemingViot(theta, ef.uniform(["a", "b"])).start(digits).update(["a", "b"])
        return seen.distance(seen.predict(t).update(["a", "a", "b"]))

    assert_close(ef.evaluate(distance("theta", "t"), 30, theta="1/3", t=2), distance("1/3", 2, 30), 29)


def test_what_has_no_distance_is_named():
    half = ef.FlemingViot(1, ef.uniform(["a", "b"])).start(digits=15)
    diffuse = ef.FlemingViot(1).start().update(["a"])
    symbolic = ef.FlemingViot("theta", THREE).start()
    gamma = ef.DawsonWatanabe(1, 1, THREE).start()
    other = ef.Refresh(ef.GeneralizedGamma(1, "1/3", base=THREE)).start(digits=15)
    for first, second, message in [
        (half, half.update(["a"]), "is infinite.*'a'.*-1/2"),
        (half.update(["a"]), half.update(["a", "a"]), "is infinite.*'b'"),
        (gamma, gamma.update(["a"]), "is infinite"),
        (diffuse, diffuse.predict(1), "undefined.*'a' can be exactly 0"),
        (symbolic, symbolic.update(["a"]), "finite only where theta/3"),
        (half, gamma, "two laws of the frequency"),
        (other, other.update(["a"]), "not explicit"),
    ]:
        with pytest.raises(ef.ExactFilterError, match=message):
            first.distance(second)
