"""Jobs that are small however large their numbers, the deadline, and Ctrl-C."""

import concurrent.futures
import itertools
import sys
import types

import flint
import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef
from exactfilter import resources

AB, DEEP = ef.uniform(["a", "b"]), {"a": 100, "b": 5_000_000}


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves on a second whenever it is read."""
    monkeypatch.setattr(resources, "time", types.SimpleNamespace(monotonic=itertools.count().__next__))


def test_a_tiny_variance_is_not_taken_for_zero():
    law = ef.FlemingViot("1e-40", AB).filter({0: {"a": 30}, "1/7": {"a": 30}, 1: {"a": 30}}, 10)[-1]
    assert_close(law.variance("a"), "4.582056875115e-44", 10)


def test_a_gamma_law_of_large_shape():
    law = ef.DawsonWatanabe(10**6, 1, {"a": 1}).start(30)
    assert_close(law.interval("a")[1], "1001960.910965450360621196438215599", 30)
    assert_close(law.cdf("a", sympy.Rational(law.quantile("a", "1e-200"))), "1e-200", 23)
    exact = ef.DawsonWatanabe("2000000.1", 1, {"a": 1}).start()
    assert_close(float(exact.density("a", "2000000.3")), "0.0002820947419371399131", 14)


@pytest.mark.parametrize(
    ("model", "mean"),
    [
        (ef.FlemingViot(2, AB), "101/5000102"),
        (ef.FlemingViot(2), "100/5000102"),
        (ef.Refresh(ef.PitmanYor(2, "1/2")), "199/10000204"),
        (ef.DawsonWatanabe(2, 1, AB), "101/2"),
    ],
    ids=repr,
)
def test_one_deep_sample_needs_no_table(model, mean):
    with ef.limits(gigabytes=0.01):
        law = model.start(15).update(DEEP)
        assert_close(law.mean("a"), sympy.Rational(mean), 15)
        assert_close(law.cdf("a", sympy.Rational(law.interval("a")[0])), "0.025", 12)


def test_a_deep_sample_after_a_gap():
    law = ef.FlemingViot(2, AB).filter({0: ["a"], 1: DEEP}, 15)[1]
    assert_close(law.mean("a"), sum(w * (1 + m["a"]) / (2 + sum(m.values())) for m, w in law.items()), 14)


def test_lineages_at_a_tiny_time_are_refused_by_estimate():
    for count in (0, 2_000_000):
        with pytest.raises(ef.TooLargeError, match="would take"):
            ef.FlemingViot(1).lineages(count, "1e-6")


@pytest.mark.parametrize(("exponent", "named"), [("2*log(1+u)", ef.Dirichlet(2)), ("u**(1/2)", ef.Stable("1/2"))])
def test_large_groups_under_a_given_exponent(exponent, named):
    assert_close(ef.NRMI(exponent).eppf([300, 501], 10), named.eppf([300, 501], 15), 10)


def test_the_deadline_stops_a_job_in_any_thread_and_leaves_the_law_usable(ticking):
    law, twin = (ef.FlemingViot(1, AB).filter(dict.fromkeys(range(9), ("a", "b")), 10)[-1] for _ in range(2))

    def mean(seconds):
        with ef.limits(seconds=seconds):
            return law.mean("a")

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with pytest.raises(ef.TooLargeError, match="stopped at the limit of 10 s"):
            pool.submit(mean, 10).result()
        assert pool.submit(mean, 10**6).result() == twin.mean("a")


def test_a_summary_has_one_deadline_for_all_its_rows(ticking):
    data = dict.fromkeys(range(60), ("a", "b"))
    with ef.limits(seconds=400):
        assert all(law.std("a") > 0 for law in ef.FlemingViot(1, AB).filter(data, 10))
        with pytest.raises(ef.TooLargeError, match="stopped at the limit of 400 s"):
            ef.FlemingViot(1, AB).filter(data, 10).summary()


def test_at_most_tightens_a_running_deadline_for_its_block(ticking):
    def work():
        with pytest.raises(ef.TooLargeError, match="3 s"), resources.at_most(3):
            list(resources.track(range(9), "Counting"))
        return list(resources.track(range(9), "Counting"))

    assert resources.timed(work) == list(resources.track(range(9), "Counting"))


def test_a_ctrl_c_at_any_call_leaves_the_callers_precision():
    dual, before = ef.Kingman(1), flint.ctx.prec
    for moment in itertools.count():
        calls = itertools.count()

        def interrupt(frame, event, argument, moment=moment, calls=calls):
            if frame.f_code.co_name in ("__enter__", "__exit__", "attempt") and next(calls) == moment:
                raise KeyboardInterrupt

        sys.setprofile(interrupt)
        try:
            dual.transition([2], [1], 1, 30)
            break
        except KeyboardInterrupt:
            assert flint.ctx.prec == before
        finally:
            sys.setprofile(None)
    assert moment > 3
