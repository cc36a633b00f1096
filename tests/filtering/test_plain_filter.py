"""The plain filter of the docs gives what the package gives."""

import runpy
from pathlib import Path

import mpmath
from hypothesis import given
from hypothesis import strategies as st
from tolerances import assert_close

import exactfilter as ef

plain_filter = runpy.run_path(Path(__file__).parents[2] / "docs" / "plain_filter.py")["plain_filter"]
samples = st.lists(st.sampled_from("abc"), max_size=4)


@given(st.sampled_from([0.125, 1, 3.5]), st.dictionaries(st.sampled_from([0, 0.25, 0.375, 2]), samples, min_size=1))
def test_the_weights_agree(theta, data):
    base = {"a": 0.5, "b": 0.375, "c": 0.125}
    run = ef.FlemingViot(theta, base).filter(data, digits=30)
    with mpmath.workdps(80):
        weights = plain_filter(mpmath.mpf(theta), base, data)
        likelihood = sum(weights.values())
        assert run[-1].size == len(weights)
        assert_close(run.likelihood, str(likelihood))
        for counts, weight in weights.items():
            assert_close(run[-1].weight(dict(zip(base, counts, strict=True))), str(weight / likelihood))
