"""Seconds for each function on a small and a large input, at 15, 100 and 1,000 digits, as a Markdown table.

usage: python benchmarks/digits.py [FUNCTION ...]

A job that is estimated to take more than a minute is refused, and shown as a dash.
"""

import sys
import time

import baselines
from cases import HORSE, data, horse_model, loci_text, read_loci, three_types, two_parameter

import exactfilter as ef

SMALL = {0: ["a", "a", "b"], "1/2": ["a", "c"], 1: ["c", "d"]}
FV, GG, OWN = ef.FlemingViot("3/2"), ef.GeneralizedGamma(2, "1/3"), ef.NRMI("sqrt(u) + log(1 + u)")
GAMMA = ef.DawsonWatanabe(4, 1, {"a": 1}, "1/3")
HORSES, COUNTS = ef.read_data(HORSE), {i: {"a": 2 + i * 7 % 5} for i in range(150)}
SERIES = dict(list(data("three-types-200").items())[60:66])
FORM = ef.FlemingViot("theta").transition(40, 3, "t")
GENERAL, GROUPS = ef.FlemingViot("theta").transition("m", "n", "t"), dict(list(data("partitions-20").items())[:3])
STABLE = ef.Model(ef.Dirichlet(3, ef.uniform(["a", "b", "c"])), ef.Subordinated(ef.Kingman(3), "u**(1/3)"))
PAIR, START = {0: {"a": 2, "b": 1}, "1/2": {"a": 1, "c": 1}}, {"derived": "1/10", "ancestral": "9/10"}
LOCI = read_loci(loci_text(500))


def distance(model, samples, digits):
    run = model.filter(samples, digits)
    return run[-1].distance(run[-2])


def started(digits, time):
    return horse_model().starting_from(START).start(digits).predict(time).cdf("derived", "1/9")


def density(time, digits):
    return ef.FlemingViot(1, {"a": "1/3"}).transition_density({"a": "1/4"}, {"a": "1/3"}, time, digits)


# For each function, its small job, its large job, and what makes that large.
JOBS = {
    "transition": (lambda d: FV.transition(5, 2, "1/3", d), lambda d: FV.transition(4000, 900, "1/700", d), "4,000"),
    "transition_table": (lambda d: FV.transition_table(10, 1, d), lambda d: FV.transition_table(600, "1/70", d), "600"),
    "lineages": (lambda d: FV.lineages(3, 1, d), lambda d: FV.lineages(2000, "1/1000", d), "t = 1/1000"),
    "transition_density": (lambda d: density(1, d), lambda d: density("1/1000", d), "t = 1/1000"),
    "top": (lambda d: FV.filter(SMALL, d)[-1].top(), lambda d: three_types().filter(SERIES, d)[-1].top(), "90 draws"),
    "log_likelihood": (
        lambda d: FV.log_likelihood(SMALL, d),
        lambda d: three_types().log_likelihood(SERIES, d),
        "90 draws",
    ),
    "smooth, variance": (
        lambda d: FV.smooth(SMALL, "1/4", d).variance("a"),
        lambda d: horse_model().smooth(HORSES, -3000, d).variance("derived"),
        "horses",
    ),
    "interval": (
        lambda d: FV.filter(SMALL, d)[-1].interval("c"),
        lambda d: horse_model().filter(HORSES, d)[-1].interval("derived"),
        "horses",
    ),
    "eppf, generalized gamma": (lambda d: GG.eppf([2, 1], d), lambda d: GG.eppf([400, 200, 9, 1], d), "n = 610"),
    "eppf, own exponent": (lambda d: OWN.eppf([2, 1], d), lambda d: OWN.eppf([40, 20, 9, 1], d), "n = 70"),
    "distinct_values": (lambda d: GG.distinct_values(6, d), lambda d: GG.distinct_values(300, d), "n = 300"),
    "Dawson-Watanabe": (
        lambda d: GAMMA.log_likelihood({0: ["a"], 1: []}, d),
        lambda d: GAMMA.log_likelihood(COUNTS, d),
        "150 times",
    ),
    "evaluate": (
        lambda d: ef.evaluate("exp(1/3) - 1", d),
        lambda d: ef.evaluate(FORM, d, theta=2, t="1e-5"),
        "38 terms",
    ),
    "evaluate, all counts": (
        lambda d: ef.evaluate(GENERAL, d, theta=2, m=5, n=2, t=1),
        lambda d: ef.evaluate(GENERAL, d, theta="5/2", m=700, n=150, t="1/90"),
        "m = 700",
    ),
    "subordinated": (lambda d: STABLE.log_likelihood(PAIR, d), lambda d: STABLE.log_likelihood(SERIES, d), "90 draws"),
    "partitions": (
        lambda d: two_parameter().log_likelihood(SMALL, d),
        lambda d: two_parameter().log_likelihood(GROUPS, d),
        "30 draws",
    ),
    "expected_distinct": (lambda d: GG.expected_distinct(6, d), lambda d: GG.expected_distinct(300, d), "n = 300"),
    "new_values": (
        lambda d: FV.filter(SMALL, d)[-1].new_values(3),
        lambda d: FV.filter(SMALL, d)[-1].predict(1).new_values(300),
        "300 more",
    ),
    "distance": (lambda d: distance(three_types(), PAIR, d), lambda d: distance(three_types(), SERIES, d), "90 draws"),
    "cdf after a start": (lambda d: started(d, 5000), lambda d: started(d, 100), "t = 1/50"),
    "gradient": (
        lambda d: ef.FlemingViot("theta").gradient(SMALL, d, theta=2),
        lambda d: horse_model("theta", "speed").gradient(HORSES, d, theta=2, speed="1/7000"),
        "horses",
    ),
    "hessian": (
        lambda d: ef.FlemingViot("theta").hessian(SMALL, d, theta=2),
        lambda d: horse_model("theta", "speed").hessian(HORSES, d, theta=2, speed="1/7000"),
        "horses",
    ),
    "panel": (
        lambda d: FV.log_likelihood([SMALL, PAIR], d),
        lambda d: ef.FlemingViot(2, ef.uniform(LOCI.labels), "1/200").log_likelihood(LOCI, d),
        "500 loci",
    ),
}


def seconds(job, *arguments):
    start = time.perf_counter()
    try:
        with ef.limits(seconds=60):
            job(*arguments)
    except ef.TooLargeError:
        return "-"
    elapsed = time.perf_counter() - start
    return f"{elapsed:.3f}" if elapsed < 0.1 else f"{elapsed:.2g}"


if __name__ == "__main__":
    print("| Function | Small, 15 | 100 | 1,000 | Large input | 15 | 100 | 1,000 |\n|---|--:|--:|--:|---|--:|--:|--:|")
    for name in sys.argv[1:] or JOBS:
        small, large, size = JOBS[name]
        times = [[seconds(job, digits) for digits in (15, 100, 1000)] for job in (small, large)]
        print("|", " | ".join([name, *times[0], size, *times[1]]), "|", flush=True)
    print(f"\nThe machine unit took {seconds(baselines.machine_unit)} s.")
