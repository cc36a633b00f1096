import itertools
import math

import mpmath
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from tolerances import assert_close, multiplied_out

import exactfilter as ef


def by_matrix_exponential(theta, top, time):
    with mpmath.workdps(120):
        generator = mpmath.zeros(top + 1)
        for n in range(1, top + 1):
            generator[n, n - 1] = n * (n - 1 + mpmath.mpf(theta.p) / theta.q) / 2
            generator[n, n] = -generator[n, n - 1]
        return mpmath.expm(generator * time.p / time.q)


fractions = st.builds(sympy.Rational, st.integers(1, 40), st.integers(1, 40))


@given(fractions, st.integers(0, 6), fractions, st.integers(1, 60))
def test_tables_match_the_matrix_exponential(theta, top, time, digits):
    truth, table = (
        by_matrix_exponential(theta, top, time / 10),
        ef.FlemingViot(theta).transition_table(top, time / 10, digits),
    )
    for (m, n), value in table.items():
        assert_close(value, sympy.Float(truth[m, n], 100), digits)


@pytest.mark.parametrize(
    ("theta", "start", "end", "time", "expected"),
    [
        ("1", [200], [100], "1/100", "0.07374573047969140565551803482519263309332259187513145888"),
        ("5/2", [30, 12, 8], [9, 0, 3], "1/10", "0.0009867635790701735717033589421198167854353019843166358422"),
        ("1", [300], [299], "40", "9.063230696554254366366105326925948461354379194972464398e-776526"),
        ("1", [30], [0], "1e-6", "2.469983062848307589735784738749823076296410466120039403e-157"),
    ],
)
def test_reference_values(theta, start, end, time, expected):
    assert_close(ef.FlemingViot(theta).transition(start, end, time, digits=50), expected, 50)


def test_cut_series_agrees_with_the_whole_exact_sum():
    model = ef.FlemingViot("1/3")
    table = model.transition_table(150, "1/5", digits=40)
    for totals in [(150, 0), (150, 11), (150, 60), (90, 3)]:
        assert_close(table[totals], model.transition(*totals, "1/5"), 40)


def test_time_zero_is_exact():
    model = ef.FlemingViot(1)
    assert model.transition([3, 2], [3, 2], 0, digits=30) == 1
    assert model.transition([3, 2], [3, 1], 0, digits=30) == 0
    assert dict(model.transition_table(1, 0, digits=5)) == {(0, 0): 1, (1, 0): 0, (1, 1): 1}
    assert model.transition_table(2, 1)[1, 2] == 0


def test_extreme_parameters():
    tiny = sympy.Rational(1, 10**40)
    # To first order a short time needs each death once: the product of the rates times t^3 / 3!.
    assert_close(ef.FlemingViot(1).transition(3, 0, tiny, digits=30), sympy.Rational(9 * 4, 8) * tiny**3 / 6)
    assert_close(ef.FlemingViot("1e-30").transition(1, 0, 1, digits=25), "5e-31", 25)
    assert_close(ef.FlemingViot(1).transition(2, 1, 10**6, digits=30), sympy.exp(-500_000) * 4 / 3)
    assert_close(ef.FlemingViot(1).transition(40, 0, 10**6, digits=30), 1)


def test_closed_forms_are_collected_and_have_no_false_pole():
    form = ef.FlemingViot("theta").transition([8], [0], "t")
    assert len(form.args) == 9
    assert "theta**" not in str(form)
    assert form.subs("theta", 1) == ef.FlemingViot(1).transition([8], [0], "t")


def test_exact_rows_add_up_to_one():
    model = ef.FlemingViot("2/3")
    assert sum(model.transition([2, 2], point, "1/3") for point in ef.Lattice([2, 2])) == 1
    assert multiplied_out(model.transition_table(5, "1/3")[3, 1]) == multiplied_out(model.transition(3, 1, "1/3"))


def test_redraws():
    model, (beta, t) = ef.Refresh(ef.Dirichlet(1), "beta"), sympy.symbols("beta t")
    assert [model.transition([2, 1], end, t) for end in ([2, 1], [1, 1], [0, 0])] == [
        sympy.exp(-beta * t),
        0,
        1 - sympy.exp(-beta * t),
    ]


@given(st.lists(st.integers(0, 3), max_size=4))
def test_lattice_is_the_product_of_ranges(top):
    lattice, points = ef.Lattice(top), list(itertools.product(*(range(count + 1) for count in top)))
    assert list(lattice) == sorted(points, key=sum)
    assert lattice.size == len(points)
    individuals = [j for j, count in enumerate(top) for _ in range(count)]
    for level in range(sum(top) + 1):
        subsets = [tuple(map(s.count, range(len(top)))) for s in itertools.combinations(individuals, level)]
        assert dict(lattice.level(level)) == {p: sympy.Rational(subsets.count(p), len(subsets)) for p in subsets}


def test_a_huge_lattice_is_lazy():
    lattice = ef.Lattice([10**8] * 2000)
    assert lattice.size == (10**8 + 1) ** 2000
    assert list(map(sum, itertools.islice(lattice, 3))) == [0, 1, 1]


@pytest.mark.parametrize(
    ("count", "time", "expected"),
    [(40, "1/20", "0.10881679930034376057146590366909347"), (200, "1/100", "0.04882100494592873990600544419715206")],
)
def test_lineages_reference_values(count, time, expected):
    assert_close(ef.FlemingViot(1).lineages(count, time, digits=30), expected)


def test_lineages_are_the_limit_of_a_large_start():
    model = ef.FlemingViot("1/2", speed=2)
    assert_close(sum(model.lineages(n, "1/4", 30) for n in range(30)), 1, 29)
    assert_close(model.lineages(3, "1/4"), model.transition(10**9, 3, "1/4", digits=15), 7)


@pytest.mark.parametrize("time", ["1/2", "1/20"])
def test_transition_density_has_the_generators_moments(time):
    model = ef.FlemingViot(5, {"a": "2/5"})  # whole Dirichlet parameters make the density smooth
    nodes, weights = mpmath.gauss_quadrature(40, "legendre01")
    heights = [float(model.transition_density({"a": "1/4"}, {"a": float(y)}, time)) for y in nodes]
    mass, mean = (sum(w * y**k * h for y, w, h in zip(nodes, weights, heights, strict=True)) for k in (0, 1))
    assert_close(mass, 1, 11)
    assert_close(mean, 0.4 + (0.25 - 0.4) * math.exp(-2.5 * float(sympy.Rational(time))), 11)


def test_transition_density_is_the_legendre_series_at_a_very_short_time():
    with mpmath.workdps(40):
        x, y, time = mpmath.mpf(-3) / 5, mpmath.mpf(-1) / 2, mpmath.mpf(1) / 1000
        degrees = [(2 * k + 1) * mpmath.exp(-k * (k + 1) * time / 2) for k in range(450)]
        truth = sum(weight * mpmath.legendre(k, x) * mpmath.legendre(k, y) for k, weight in enumerate(degrees))
    density = ef.FlemingViot(2, {"a": "1/2"}).transition_density({"a": "1/5"}, {"a": "1/4"}, "1/1000", 30)
    assert_close(density, sympy.Float(truth, 40), 29)


def test_transition_density_is_reversible_at_short_times():
    model, x, y = ef.FlemingViot(1, {"a": "1/4", "b": "1/4"}), {"a": "1/5", "b": "1/2"}, {"a": "1/3", "b": "1/3"}
    there, back = (
        model.prior.projection_density(["1/4", "1/4"], list(p.values())) * model.transition_density(p, q, "1/200", 25)
        for p, q in [(x, y), (y, x)]
    )
    assert_close(there, back, 24)
