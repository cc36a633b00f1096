"""What a summary takes its cell to mean, and what it says at the edges."""

import numpy as np
import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef

AB = ef.uniform(["a", "b"])
MODELS = [lambda base: ef.FlemingViot(1, base), lambda base: ef.DawsonWatanabe(1, 1, base)]


@pytest.mark.parametrize("model", MODELS)
def test_a_zero_power_keeps_the_share(model):
    law = model({"a": "1/4", "b": "1/4"}).start()
    assert law.moment({"a": 0, "b": 1}, share=1) == sympy.Rational(1, 4)
    assert law.moment({"b": 1, "a": 0}, share=1) == sympy.Rational(3, 4)
    assert law.moment({"unseen": 0}) == 1


@pytest.mark.parametrize("model", [ef.FlemingViot(1), ef.DawsonWatanabe(1, 1), ef.Refresh(ef.PitmanYor(1, "1/3"))])
@pytest.mark.parametrize("level", [0, "1/2", 1])
def test_a_mass_that_is_surely_zero(model, level):
    law = model.start(10).update(list("aaab")).predict(9).update(["c"]).prune(1)
    assert (law.quantile("b", level), law.cdf("b", 0), law.mean("b"), law.density("b", 0)) == (0, 1, 0, 0)


def test_masses_that_two_kept_components_make_certain():
    law = ef.FlemingViot(1).filter({0: list("aaab"), 3: ["a"]}, 10)[1].prune(2)
    assert (law.quantile("b", 1), law.quantile("a", 0, share=1)) == (0, 1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cell", [range(2), np.arange(2), {0: 5, 1: 6}.keys(), frozenset([0, 1])], ids=repr)
def test_any_collection_is_a_cell(model, cell):
    assert model(ef.uniform(range(4))).start().mean(cell) == sympy.Rational(1, 2)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("base", "label"), [(AB, "A"), ({1: "1/4"}, "1"), ({"1": "1/4"}, 1), ({1.0: "1/4"}, "1")])
def test_a_mistyped_label_is_refused(model, base, label):
    law = model(base).start(10)
    for ask in (law.mean, law.interval, law.update, law.weight, law.probability, law.moment):
        with pytest.raises(ef.ExactFilterError, match=r"not among the atoms|only one of them is text"):
            ask([label])


def test_a_column_of_zeros_need_not_be_an_atom():
    run = ef.FlemingViot(1, AB).filter({0: {"a": 1, "c": 0}}, 5)
    assert [row[1] for row in run.summary().rows] == ["a", "b"]


@pytest.mark.parametrize("kind", [float, np.float32])
@pytest.mark.parametrize("count", [3, 7, 11, 49])
def test_floats_that_add_up_to_one_leave_nothing(kind, count):
    law = ef.FlemingViot(1, dict.fromkeys(range(count), kind(1 / count))).start()
    assert (law.new_value_probability(), law.mean(0)) == (0, sympy.Rational(1, count))


def test_a_remainder_that_was_meant_stays():
    assert ef.FlemingViot(1, {"a": "1-1e-17"}).start().new_value_probability() == sympy.Rational(1, 10**17)
    assert ef.FlemingViot(1, {"a": 0.999999999999}).start().new_value_probability() == sympy.Rational(1, 10**12)


def test_densities_take_rounded_frequencies():
    thirds = {"a": 1 / 3, "b": 2 / 3}
    assert_close(ef.FlemingViot(2, AB).transition_density(thirds, thirds, 40), 1, 12)
    assert ef.Dirichlet(3).projection_density([1 / 3] * 3, [1 / 3] * 3) == 2


@pytest.mark.parametrize("digits", [20, None])
def test_densities_at_the_ends(digits):
    flat, gamma = ef.FlemingViot(2, AB).start(digits), ef.DawsonWatanabe(1, 3, {"a": 1}).start(digits)
    for got, want in [(flat.density("a", 0), 1), (flat.update(["a"]).density("a", 1), 2), (gamma.density("a", 0), 3)]:
        assert_close(got, want, 19)
    assert flat.update(["a"]).density("a", 0) == gamma.update(["a"]).density("a", 0) == 0
    with pytest.raises(ef.ExactFilterError, match="infinite"):
        ef.FlemingViot(1, AB).start(digits).density("a", 1)


@pytest.mark.parametrize("model", [ef.FlemingViot(2, AB), ef.FlemingViot(1), ef.DawsonWatanabe(1, 2)], ids=repr)
def test_the_density_at_zero_is_its_limit(model):
    law = model.filter({0: {"a": 60, "b": 2}, 1: ["b"]}, 15)[1]
    assert_close(law.density("a", 0), law.density("a", "1e-30"), 14)


def test_the_ends_of_two_cells():
    stable = ef.Refresh(ef.Stable("1/2", AB)).start(10).update(["a"])
    assert stable.density("a", 0) == ef.Refresh(ef.InverseGaussian(1, base=AB)).start(10).density("a", 1) == 0
    with pytest.raises(ef.ExactFilterError, match="infinite"):
        stable.density("a", 1)


def test_pruning_a_gamma_law_with_two_modes():
    law = ef.DawsonWatanabe("1e-6", 1, {"a": 1}).smooth({0: {"a": 3}, 20: {"a": 3}}, 10, 20)
    pruned, heaviest = law.prune(3), {counts.get("a", 0): weight for counts, weight in law.top(3)}
    assert [counts.get("a", 0) for counts, _ in pruned.items()] == sorted(heaviest) == [0, 2, 3]
    assert (pruned.size, pruned.weight({"a": 1}), pruned.update(["a"]).size, pruned.predict(1).size) == (3, 0, 3, 4)
    assert_close(1 - pruned.dropped, sum(heaviest.values()), 18)
    count = sum(m * weight for m, weight in heaviest.items()) / sum(heaviest.values())
    assert_close(pruned.mean("a"), (count + sympy.Rational(1, 10**6)) / law.rate, 18)


@pytest.mark.parametrize("rule", [{"count": 2}, {"mass": "0.6"}, {"threshold": "0.1"}])
def test_pruning_does_not_depend_on_earlier_calls(rule):
    model = ef.FlemingViot(1, {"a": "1/2-1e-12", "b": "1/2+1e-12"})
    fresh, used = (model.filter({0: ["a", "b"], "1/2": ["a", "b"]}, 3)[1] for _ in range(2))
    used.quantile("a", "1-1e-14")
    assert list(fresh.prune(**rule).items()) == list(used.prune(**rule).items())
    assert fresh.top() == used.top()


@pytest.mark.parametrize("model", [*MODELS, lambda base: ef.Refresh(ef.PitmanYor(1, "1/3", base))])
def test_pooled_atoms_give_the_sum_of_their_covariances(model):
    law = model(ef.uniform(range(7))).filter({0: [0, 6], 1: [0], 2: [1]}, 20)[1]
    first, second = range(5), range(3, 7)
    assert_close(law.covariance(first, second), sum(law.covariance(a, b) for a in first for b in second), 17)


def test_a_cell_of_many_atoms():
    law = ef.FlemingViot(1, ef.uniform(range(3000))).start(15)
    assert_close(law.variance(range(1500)), "0.125", 14)
    assert_close(law.update(range(3000)).variance(range(1500)), sympy.Rational(1, 4 * 3002), 14)
    high = law.update([0, 1]).moment({(0, 1): 500})
    assert_close(high, sympy.rf(2 + sympy.Rational(2, 3000), 500) / sympy.rf(3, 500), 14)


@pytest.mark.parametrize("digits", [None, 10])
def test_prediction_after_pruning_lists_no_component_of_weight_zero(digits):
    law = ef.FlemingViot(1).start(digits).update({"a": 1, "b": 6, "c": 2}).predict(1)
    for count in range(1, 9):
        kept = law.prune(count)
        boxes = (np.ndindex(*(1 + counts.get(label, 0) for label in "abc")) for counts, _ in kept.items())
        assert kept.predict(1).size == len(set().union(*boxes))
