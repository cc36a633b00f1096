"""The jobs. Each `prepare` does its set-up and returns what is to be timed, which reads every value."""

import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import baselines
import flint
import gmpy2
import numpy as np
import partition_baseline
import sympy

import exactfilter as ef

HERE = Path(__file__).parent
HORSE = HERE.parent / "examples" / "horse-asip.csv"
ALPHAS = [sympy.Rational(1, 2), sympy.Rational(1, 3), sympy.Rational(3, 4), sympy.Integer(2)]


class Baseline(NamedTuple):
    name: str
    prepare: Callable


class Case(NamedTuple):
    name: str
    job: str
    prepare: Callable
    baseline: Baseline


def data(name):
    return ef.read_data(HERE / "data" / f"{name}.csv")


def timed(job, *makers):
    """Build the job's arguments untimed."""

    def prepare():
        arguments = [make() for make in makers]
        return lambda: job(*arguments)

    return prepare


def three_types():
    return ef.FlemingViot(3, ef.uniform(["a", "b", "c"]))


def horse_model(theta=1, speed="1/5000"):
    return ef.FlemingViot(theta, ef.uniform(["derived", "ancestral"]), speed)


def moths():
    return ef.FlemingViot(1, ef.uniform(["a", "b"]), "1/100")


def moth_counts():
    sizes = [446, 234, 922, 410, 538, 992, 744, 1972]
    return {
        year: {"a": size // (12 + 2 * year), "b": size - size // (12 + 2 * year)} for year, size in enumerate(sizes)
    }


def yearly():
    return ef.DawsonWatanabe(6, 2, {"event": 1}, "1/5")


def repeated(samples, times):
    return {
        time + 10 * k: {f"{label}/{k}": count for label, count in counts.items()}
        for k in range(times)
        for time, counts in samples.items()
    }


def count_rows(name="three-types-10"):
    return [[counts.get(label, 0) for label in "abc"] for counts in data(name).values()]


def likelihood(model, samples, digits=30):
    return timed(lambda m, d: m.log_likelihood(d, digits), model, samples)


def command(*words):
    return timed(
        lambda: subprocess.run([Path(sys.executable).with_name("exactfilter"), *words], check=True, capture_output=True)
    )


def all_weights():
    return timed(lambda d: list(three_types().filter(d, digits=30)[-1].items()), lambda: data("three-types-10"))


def numpy_weights(predict):
    return timed(lambda rows: baselines.numpy_filter(predict, 3, rows, 0.1), count_rows)


def on_times(make, first, count=20_000):
    """A function that `make` builds from the form of p_{20,10}(t), on times from `first` to 2."""
    times = np.linspace(first, 2, count)
    return timed(lambda form: make(form)(1.5, times), lambda: ef.FlemingViot("theta").transition(20, 10, "t"))


def ours(digits):
    return lambda form: lambda theta, t: ef.lambdify(form, digits)(theta=theta, t=t)


def two_parameter():
    return ef.PoissonDirichlet("3/2", "1/4")


def dictionaries(name, **cap):
    def job(samples):
        sizes, gap = [list(counts.values()) for counts in samples.values()], samples.times[1]
        theta, sigma, gap = flint.fmpq(3, 2), flint.fmpq(1, 4), flint.fmpq(gap.p, gap.q)
        return partition_baseline.dictionary_filter(theta, sigma, sizes, gap, **cap)

    return Baseline("dictionaries of Arb balls", timed(job, lambda: data(name)))


def locus_counts(loci):
    """Neutral drift among 300 genes, read to a depth of about 50 every 15 generations."""
    rng = np.random.default_rng(1)
    frequencies, counts = rng.beta(0.5, 0.5, loci), []
    for generation in range(61):
        if generation % 15 == 0:
            depths = rng.poisson(50, loci)
            derived = rng.binomial(depths, frequencies)
            counts.append([derived, depths - derived])
        frequencies = rng.binomial(300, frequencies + (0.5 - frequencies) / 600) / 300
    return np.array(counts).transpose(2, 0, 1)


def loci_text(loci):
    counts = locus_counts(loci)
    rows = (f"L{i},{15 * t},{a},{a + b}" for i, series in enumerate(counts.tolist()) for t, (a, b) in enumerate(series))
    return "\n".join(["locus,generation,derived,depth", *rows])


def read_loci(text):
    return ef.read_data(io.StringIO(text), by="locus", total="depth")


def loci_case(loci):
    model = ef.FlemingViot(1, ef.uniform(["derived", "other"]), "1/300")
    return Case(
        f"loci-{loci}",
        f"Likelihood of each of {loci:,} loci at five times, 15 digits",
        timed(lambda panel: model.log_likelihood(panel, 15, each=True), lambda: read_loci(loci_text(loci))),
        Baseline(
            "a grid, NumPy doubles", timed(lambda c: baselines.loci_on_a_grid(c, 0.05), lambda: locus_counts(loci))
        ),
    )


GROUPS = [600, 250, 100, 25, 12, 6, 3, 2, 1, 1]
UNIT = Baseline("machine unit", timed(baselines.machine_unit))
SYMBOLIC = {0: {"a": 2, "b": 1}, "s": {"a": 1, "b": 1}, "s + t": {"a": 1, "b": 1}}
LONG_SYMBOLIC = {0: {"a": 7, "b": 5}, "s": {"a": 5, "b": 5}, "s + t": {"a": 1, "b": 1}}

CASES = [
    Case(
        "weights",
        "All 43,680 weights of `three-types-10`, 30 digits",
        all_weights(),
        Baseline("our sweep, NumPy doubles", numpy_weights(baselines.sweep)),
    ),
    Case("pairwise", "The same", all_weights(), Baseline("pairwise, NumPy doubles", numpy_weights(baselines.pairwise))),
    Case(
        "heaviest",
        "The same, with only the heaviest read",
        timed(lambda d: three_types().filter(d, digits=30)[-1].top(1), lambda: data("three-types-10")),
        Baseline("our sweep, NumPy doubles", numpy_weights(baselines.sweep)),
    ),
    Case(
        "table",
        "The 1000 x 1000 table, t = 1/1000, 50 digits",
        timed(lambda: list(ef.FlemingViot(1).transition_table(1000, "1/1000", digits=50).values())),
        Baseline("our recurrence, gmpy2", timed(lambda: baselines.recurrence_table(1, 1000, gmpy2.mpq(1, 1000), 50))),
    ),
    Case(
        "symbolic",
        "12 closed-form weights, three samples",
        timed(lambda: list(ef.FlemingViot("theta", ef.uniform(["a", "b"])).filter(SYMBOLIC)[-1].items())),
        Baseline("SymPy's rational functions", timed(lambda: baselines.sympy_filter([(2, 1), (1, 1), (1, 1)]))),
    ),
    Case(
        "lambdify",
        "`lambdify` of p_{20,10} at 20,000 times from 0.001, 15 digits",
        on_times(ours(15), 0.001),
        Baseline("SymPy's lambdify, mpmath", on_times(baselines.in_mpmath, 0.001)),
    ),
    Case(
        "lambdify-doubles",
        "The same at a million times from 0.5, where doubles suffice, 10 digits",
        on_times(ours(10), 0.5, 10**6),
        Baseline("SymPy's lambdify, NumPy", on_times(baselines.in_numpy, 0.5, 10**6)),
    ),
    Case(
        "closed",
        "Closed-form weights of 24 observations at three times: 11,795 terms",
        timed(lambda: list(ef.FlemingViot("theta", ef.uniform(["a", "b"])).filter(LONG_SYMBOLIC)[-1].items())),
        UNIT,
    ),
    Case(
        "eppf",
        "Generalized gamma EPPF, n = 1000, 45 digits",
        timed(lambda: ef.GeneralizedGamma("6/5", "4/5").eppf(GROUPS, digits=45)),
        Baseline("trapezoid rule, gmpy2", timed(lambda: baselines.eppf(GROUPS))),
    ),
    Case(
        "distinct",
        "Law of the distinct values, n = 500, 17 digits",
        timed(lambda: list(ef.GeneralizedGamma("6/5", "4/5").distinct_values(500, digits=17))),
        Baseline("trapezoid rule, gmpy2", timed(lambda: baselines.distinct_values(500))),
    ),
    Case(
        "duality",
        "Duality over 10,000 points",
        timed(lambda given: ef.check_duality(*given, top=[9] * 4), lambda: baselines.wright_fisher(ALPHAS)),
        Baseline("SymPy's polynomials", timed(lambda: baselines.sympy_duality(ALPHAS, [9] * 4))),
    ),
    Case("verify", "Verify Fleming-Viot, symbolic theta", timed(lambda: ef.verify(ef.FlemingViot("theta"))), UNIT),
    Case(
        "smooth",
        "Horses: smooth at six times with 95% intervals",
        timed(lambda d: horse_model().smooth(d, digits=15).summary("0.95"), lambda: ef.read_data(HORSE)),
        UNIT,
    ),
    Case(
        "fit",
        "Horses: fit theta and speed",
        timed(lambda d: horse_model("theta", "speed").fit(d), lambda: ef.read_data(HORSE)),
        UNIT,
    ),
    Case(
        "gradient",
        "Horses: gradient in theta and speed, 20 digits",
        timed(lambda d: horse_model("theta", "s").gradient(d, 20, theta=1, s="1/5000"), lambda: ef.read_data(HORSE)),
        UNIT,
    ),
    Case(
        "gamma",
        "Dawson-Watanabe likelihood, 100 counts",
        likelihood(yearly, lambda: yearly().simulate(range(100), seed=1)),
        UNIT,
    ),
    Case(
        "draws",
        "Horses: 100,000 predictive draws",
        timed(lambda d: horse_model().filter(d, digits=15)[-1].sample(1, 100_000, seed=1), lambda: ef.read_data(HORSE)),
        UNIT,
    ),
    Case(
        "types-2",
        "Likelihood of `many-types-2`",
        likelihood(lambda: ef.FlemingViot(60), lambda: data("many-types-2")),
        UNIT,
    ),
    Case(
        "types-3",
        "Likelihood of `many-types-3`",
        likelihood(lambda: ef.FlemingViot(25), lambda: data("many-types-3")),
        UNIT,
    ),
    Case(
        "long",
        "Likelihood of `diffuse-long`",
        likelihood(lambda: ef.FlemingViot(2), lambda: data("diffuse-long")),
        UNIT,
    ),
    Case(
        "long-10",
        "The same, ten times as long",
        likelihood(lambda: ef.FlemingViot(2), lambda: repeated(data("diffuse-long"), 10)),
        UNIT,
    ),
    Case(
        "times",
        "Likelihood of `three-types-200`",
        likelihood(three_types, lambda: data("three-types-200")),
        Baseline(
            "our route, NumPy doubles",
            timed(lambda rows: baselines.one_level(3, rows, 0.1, 40), lambda: count_rows("three-types-200")),
        ),
    ),
    Case(
        "years",
        "Likelihood of `eight-years`, 15 digits",
        likelihood(lambda: ef.FlemingViot("1/25", ef.uniform(["a", "b"]), "1/2000"), lambda: data("eight-years"), 15),
        UNIT,
    ),
    Case(
        "days",
        "Likelihood of `daily-three`, 10 digits",
        likelihood(lambda: ef.FlemingViot(1, ef.uniform(["a", "b", "c"]), "1/1000"), lambda: data("daily-three"), 10),
        UNIT,
    ),
    Case("counts", "Likelihood of 6,258 observations of two types", likelihood(moths, moth_counts), UNIT),
    Case(
        "means",
        "All 1,816 means and spreads of `diffuse-long`, 15 digits",
        timed(lambda d: ef.FlemingViot(2).filter(d, digits=15).summary(), lambda: data("diffuse-long")),
        UNIT,
    ),
    Case(
        "refresh",
        "Refresh likelihood, generalized gamma, 1,000 times",
        likelihood(
            lambda: ef.Refresh(ef.GeneralizedGamma(1, "1/3"), "1/2"),
            lambda: {i: [i] * (1 + i % 2) + [-i - 1] for i in range(1000)},
        ),
        UNIT,
    ),
    Case(
        "atoms",
        "The same with two atoms, inverse Gaussian",
        likelihood(
            lambda: ef.Refresh(ef.InverseGaussian(1, base=ef.uniform(["a", "b"])), "1/2"),
            lambda: {i: {"a": i * i % 7 % 4, "b": 3 - i * i % 7 % 4} for i in range(1000)},
        ),
        UNIT,
    ),
    Case(
        "paths",
        "Horses: 10,000 posterior paths at 20 times",
        timed(lambda d: horse_model().sample_paths(d, range(-19000, 1, 1000), 10_000, 1), lambda: ef.read_data(HORSE)),
        UNIT,
    ),
    *map(loci_case, (2_000, 20_000, 200_000)),
    Case(
        "loci-fit",
        "Fit N to 2,000 loci",
        timed(ef.FlemingViot(1, ef.uniform(["derived", "other"]), "1/(2*N)").fit, lambda: read_loci(loci_text(2_000))),
        UNIT,
    ),
    *(
        Case(f"read-{n}", f"Read {n:,} loci", timed(read_loci, lambda n=n: loci_text(n)), UNIT)
        for n in (20_000, 200_000)
    ),
    Case(
        "partitions",
        "All 144,369 weights of `partitions-4`, 30 digits",
        timed(lambda d: list(two_parameter().filter(d, digits=30)[-1].items()), lambda: data("partitions-4")),
        dictionaries("partitions-4"),
    ),
    Case(
        "partitions-20",
        "Likelihood of `partitions-20`",
        likelihood(two_parameter, lambda: data("partitions-20")),
        dictionaries("partitions-20", cap=19),
    ),
    Case(
        "start-up",
        "Command line: one small transition",
        command("transition", "--theta=1", "--from=3", "--to=1", "--time=1"),
        UNIT,
    ),
    Case(
        "command",
        "Command line: filter the horses",
        command("filter", HORSE, "--theta=1", "--base=uniform", "--speed=1/5000"),
        UNIT,
    ),
    Case(
        "rows",
        "Command line: 50,086 rows of CSV",
        command("transition", "--theta=1", "--from=315", "--time=1/100", "--format=csv"),
        UNIT,
    ),
]
