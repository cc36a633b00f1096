"""One more step costs one step, and nothing recurses along the steps."""

import collections
import pickle

import pytest
from tolerances import assert_close

import exactfilter as ef
from exactfilter.families.on_lattice import OnLattice
from exactfilter.families.one_level import OneLevel
from exactfilter.families.redraws import Redraws
from exactfilter.filtering.history import History, Observe, Start

HALVES = ef.uniform(["a", "b"])


def sample(index, model):
    return {"a": 1 + index % 3, "b": 2} if model.prior.base else {"a": 1 + index % 3, index // 2: 1}


@pytest.fixture
def calls(monkeypatch):
    calls = collections.Counter()

    def counting(method):
        return lambda *arguments: calls.update([method.__name__]) or method(*arguments)

    for family in (OnLattice, OneLevel, Redraws):
        monkeypatch.setattr(family, "predict", counting(family.predict))
        monkeypatch.setattr(family, "price", counting(family.price))
    return calls


@pytest.mark.parametrize(
    "model", [ef.FlemingViot(1, HALVES), ef.FlemingViot(1), ef.Refresh(ef.Stable("1/2"))], ids=repr
)
def test_a_loop_is_linear_and_agrees_with_a_batch(model, calls):
    steps, law = 80, model.start(15)
    for index in range(steps):
        law = law.update(sample(index, model)).predict(1)
        mean = law.mean("a")
    assert calls["predict"] < 8 * steps
    assert calls["price"] < 40 * steps
    batch = model.smooth({index: sample(index, model) for index in range(steps)}, at=steps, digits=15)
    assert_close(mean, batch.mean("a"), 15)


def test_a_loop_that_prunes_pickles_and_gains_precision(calls):
    model = ef.FlemingViot(1, HALVES)
    law = model.start(15)
    for index in range(400):
        law = law.update(sample(index, model)).predict("1/10").prune(5)
    assert calls["predict"] < 3 * 400
    restored = pickle.loads(pickle.dumps(law))
    assert restored.size == 5
    assert restored.top() == law.top()
    assert_close(sum(weight for _, weight in law.items()), 1, 14)


def test_a_pruned_smoothed_law_goes_on():
    model, data = ef.FlemingViot(1), {0: ["a", "b"], 1: ["a", "c"], 2: ["c", "d"]}
    law = model.smooth(data, "3/2", digits=20)
    whole = law.prune(law.size).predict(1)
    assert_close(whole.mean("d"), law.mean("d") * model.transition(1, 1, 1), 19)


def test_histories_that_fork_keep_their_own_labels():
    root = History.of([Start(), Observe((("a", 1),))])
    left, right = (History(root, Observe(((label, 1),))) for label in "bc")
    longer = History(left, Observe((("c", 1), ("d", 1))))
    assert [history.labels for history in (root, left, right, longer)] == [tuple(x) for x in ("a", "ab", "ac", "abcd")]
    assert not left.has_seen("c")
    assert not right.has_seen("b")
