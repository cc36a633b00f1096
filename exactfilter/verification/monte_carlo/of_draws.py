"""Draws and particles of one mass, against its law.

Particles that were resampled share ancestors, so one cloud does not show its own error. Only independent runs do.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.errors import ExactFilterError, NotExplicitError
from exactfilter.laws.posterior import Cell, Posterior
from exactfilter.reading.draws import Cloud, Draws
from exactfilter.verification.monte_carlo.audit import Audit, Score, chi_squared, normal_p, standardized, student
from exactfilter.verification.summaries import cell_of, posteriors, with_digits

LEAST_RUNS = 10
_LEAST_DRAWS = 50
_LEAST_EFFECTIVE = 200  # of independent weighted draws
_DRAWS_A_BIN = 25
_MOST_BINS = 20
_DRAWS_A_SKEWNESS = 100  # a mean counts as normal from so many draws for each unit of squared skewness
_MOST_REPEATS = 0.01
_ENDS = 1e-300, 1 - 1e-9  # beyond these, doubles round draws to the ends of the range
_DIGITS = 10
_WHY_RUNS = (
    f"one cloud of particles cannot show its own error. Give {LEAST_RUNS} or more independent runs, in a column 'run' "
    "or as the rows of an array. If the draws are independent, as without resampling, pass independent=True "
    "(--independent)"
)


class _Target:
    """The law of the mass, in doubles."""

    def __init__(self, time: sympy.Expr | None, law: Posterior, cell: Cell) -> None:
        self.time, self._law, self._cell = time, law, cell
        self.mean = float(law.mean(cell))
        self.variance = float(law.variance(cell))
        self.top = 1 if law.quantity == "frequency" else math.inf
        if not self.variance:
            raise ExactFilterError(f"this mass is not random: it is {self.mean:g}. Name a type that the law knows")

    def central_moment(self, power: int) -> float:
        """From raw moments with enough digits for their cancellation."""
        lost = power * max(0, math.ceil(math.log10(self.mean**2 / self.variance) / 2))
        (law,) = with_digits({0: self._law}, _DIGITS + lost).values()
        raw = [sympy.Rational(law.moment({law._cell(self._cell): k})) for k in range(1, power + 1)]
        return float(sum(math.comb(power, k) * m * (-raw[0]) ** (power - k) for k, m in enumerate([1, *raw])))

    @property
    def squared_skewness(self) -> float:
        """It decides how many draws make their mean close to normal."""
        return self.central_moment(3) ** 2 / self.variance**3

    def cuts(self, bins: int) -> dict[float, float]:
        """Rising points that part the law about equally, with its distribution function; none if that is unknown."""
        found: dict[float, float] = {}
        below = 0.0
        with contextlib.suppress(NotExplicitError):
            for step in range(1, bins):
                quantile = float(self._law.quantile(self._cell, sympy.Rational(step, bins)))
                point = min(max(quantile, _ENDS[0]), _ENDS[1] * self.top)
                share = float(self._law.cdf(self._cell, point))
                if below + 0.5 / bins < share < 1 - 0.5 / bins:
                    found[point] = below = share
        return found


def audit_draws(draws: Draws, reference: object, cell: Cell | None, independent: bool, alpha: float) -> Audit:
    """Test the clouds at each time against the law of the mass of `cell`."""
    if cell is None:
        raise ExactFilterError("say of which type these are draws, as in cell='a'")
    laws = with_digits(posteriors(draws.source, list(draws.clouds), reference), _DIGITS)
    cell = cell_of(cell, list(laws.values()))
    rows: list[Score] = []
    methods = []
    for time, clouds in draws.clouds.items():
        target = _Target(time, laws[time], cell)
        method, scores = _judged(target, clouds, independent)
        methods.append(method)
        rows += scores
        if outside := sum(int(((x < 0) | (x > target.top * (1 + 1e-12))).sum()) for x, _ in clouds):
            rows.append(Score(time, "draws out of range", outside, 0, math.inf, 0))
    return Audit(draws.source, " and ".join(dict.fromkeys(methods)), tuple(rows), alpha, draws.calendar)


def _judged(target: _Target, clouds: Sequence[Cloud], independent: bool) -> tuple[str, list[Score]]:
    values, weights = clouds[0]
    if min(len(cloud.values) for cloud in clouds) < _LEAST_DRAWS:
        raise ExactFilterError(f"a test needs at least {_LEAST_DRAWS} draws at each time, from each run")
    if len(clouds) > 1:
        require_runs(len(clouds))
        return f"{len(clouds):,} independent runs", _of_runs(target, clouds)
    if weights.min() < 1:
        if not independent:
            raise ExactFilterError(f"the draws are weighted, and {_WHY_RUNS}")
        return "independent weighted draws", _of_weighted(target, values, weights / weights.mean())
    inner = values[(values > _ENDS[0]) & (values < _ENDS[1] * target.top)]
    if not independent and len(inner) - len(np.unique(inner)) > _MOST_REPEATS * len(values):
        raise ExactFilterError(f"many draws are equal, as after resampling, and {_WHY_RUNS}")
    return "independent draws", _of_independent(target, values)


def require_runs(runs: int) -> None:
    """Refuse too few runs to estimate their spread."""
    if runs < LEAST_RUNS:
        raise ExactFilterError(f"a test needs at least {LEAST_RUNS} independent runs, not {runs}")


def _of_independent(target: _Target, values: Doubles) -> list[Score]:
    """The standard errors come from the law itself. The variance has a z-score but no test, since it is skewed."""
    size = len(values)
    mean = float(values.mean())
    z = standardized(mean - target.mean, math.sqrt(target.variance / size))
    is_normal = size >= _DRAWS_A_SKEWNESS * target.squared_skewness
    spread = float(((values - target.mean) ** 2).mean())
    its_error = math.sqrt(max(0, target.central_moment(4) - target.variance**2) / size)
    z_of_spread = standardized(spread - target.variance, its_error)
    scores = [
        Score(target.time, "mean", mean, target.mean, z, normal_p(z) if is_normal else None),
        Score(target.time, "variance", spread, target.variance, z_of_spread, None),
    ]
    if cuts := target.cuts(min(_MOST_BINS, size // _DRAWS_A_BIN)):
        observed = np.bincount(np.searchsorted(list(cuts), values), minlength=len(cuts) + 1).astype(float)
        expected = size * np.diff([0, *cuts.values(), 1])
        scores.append(chi_squared(target.time, f"fit in {len(cuts) + 1} bins", observed, expected, len(cuts)))
    elif not is_normal:
        raise ExactFilterError(f"{size:,} draws are too few to test against so skewed a law; give more")
    return scores


def _functions(target: _Target, values: Doubles, cuts: dict[float, float]) -> Iterator[tuple[str, float, Doubles]]:
    """For each statistic its name, its true mean, and its value at each draw."""
    yield "mean", target.mean, values
    yield "variance", target.variance, (values - target.mean) ** 2
    for point, share in cuts.items():
        yield f"cdf at {point:.4g}", share, (values <= point).astype(float)


def _with_skewed_untested(target: _Target, scores: list[Score], draws: float) -> list[Score]:
    """Student's test is sensitive to skewness, so moments decide only where their estimates are close to normal."""
    kurtosis = target.central_moment(4) / target.variance**2
    needed = {"mean": 4 * _DRAWS_A_SKEWNESS * target.squared_skewness, "variance": 4 * _DRAWS_A_SKEWNESS * kurtosis**2}
    scores = [score._replace(p_value=None) if draws < needed.get(score.statistic, 0) else score for score in scores]
    if all(score.p_value is None for score in scores):
        raise ExactFilterError("the draws are too few to test against so skewed a law; give more")
    return scores


def _effective(weights: Doubles) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def _of_weighted(target: _Target, values: Doubles, weights: Doubles) -> list[Score]:
    """Importance sampling: if it is right, each weight times a statistic's error has mean zero."""
    if (effective := _effective(weights)) < _LEAST_EFFECTIVE:
        raise ExactFilterError(f"the weights leave {effective:.0f} effective draws; a test needs {_LEAST_EFFECTIVE}")
    functions = _functions(target, values, target.cuts(4))
    scores = [student(target.time, name, true, weights * (at_draws - true)) for name, true, at_draws in functions]
    return _with_skewed_untested(target, scores, effective)


def _of_runs(target: _Target, clouds: Sequence[Cloud]) -> list[Score]:
    """Each run gives one estimate of each statistic, and the runs' scatter gives the standard error."""
    cuts = target.cuts(4)
    errors: dict[tuple[str, float], list[float]] = {}
    for values, weights in clouds:
        for name, true, at_draws in _functions(target, values, cuts):
            errors.setdefault((name, true), []).append(float(np.average(at_draws - true, weights=weights)))
    scores = [student(target.time, name, true, found) for (name, true), found in errors.items()]
    return _with_skewed_untested(target, scores, sum(_effective(cloud.weights) for cloud in clouds))
