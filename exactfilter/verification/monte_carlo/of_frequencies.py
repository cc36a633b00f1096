"""How often independent simulations ended in each state, against the probabilities."""

import collections
import math

import numpy as np
import sympy

from exactfilter.errors import ExactFilterError
from exactfilter.lattices.lattice import Counts
from exactfilter.reading.outputs import Frequencies
from exactfilter.reading.values import ValueRow
from exactfilter.verification.monte_carlo.audit import Audit, Score, chi_squared, poisson_p, standardized
from exactfilter.verification.references import Reference

_LEAST_EXPECTED = 10  # rarer states are pooled
_ROUNDING = 0.01  # how far from a whole number a share times the draws may be


def audit_frequencies(frequencies: Frequencies, reference: Reference, alpha: float) -> Audit:
    """Pearson's test for each start and time, and a Poisson test of the states that are too rare for it."""
    table = frequencies.table
    are_counts = all(row.value is not None and row.value.is_Integer for row in table.rows)
    are_counts = are_counts and (frequencies.draws is None or any(row.value > 1 for row in table.rows if row.value))
    seen: dict[tuple[sympy.Expr | None, Counts], collections.Counter[Counts]] = {}
    for row, (time, start, end) in zip(table.rows, reference.keys, strict=True):
        count = _count(table.source, row, 1 if are_counts else frequencies.draws)
        seen.setdefault((time, start), collections.Counter())[end] += count
    chances: dict[tuple[sympy.Expr | None, Counts], dict[Counts, float]] = collections.defaultdict(dict)
    for (time, start, end), chance in reference.truths(10).items():
        chances[time, start][end] = float(chance)
    scores: list[Score] = []
    for key, counts in seen.items():
        if not counts.total() or frequencies.draws not in (None, counts.total()):
            raise ExactFilterError(
                f"{table.source}: the rows of one start and time hold {counts.total():,} draws; list every state "
                "that was reached, and with draws= (--draws) give their number"
            )
        scores += _scores(*key, counts, chances[key])
    if all(score.p_value is None for score in scores):
        raise ExactFilterError(f"{table.source} has too few draws, or too few possible states, for a test")
    total = sum(counts.total() for counts in seen.values())
    return Audit(table.source, f"{total:,} independent simulations", tuple(scores), alpha, table.calendar)


def _count(source: str, row: ValueRow, draws: int | None) -> int:
    if draws is None:
        raise ExactFilterError(f"{source} has shares and not counts; say of how many draws, with draws= (--draws)")
    count = math.nan if row.value is None else float(row.value) * draws
    if not 0 <= count < math.inf or abs(count - round(count)) > _ROUNDING:
        raise ExactFilterError(f"{source}, line {row.line}: this is no whole number of draws; give the counts")
    return round(count)


def _scores(
    time: sympy.Expr | None, start: Counts, counts: collections.Counter[Counts], chances: dict[Counts, float]
) -> list[Score]:
    size = counts.total()
    origin = f"from {_written(start)} " if start else ""
    to = "to " if start else ""

    def score(name: str, count: int, chance: float, p_value: float | None = None) -> Score:
        z = standardized(count - size * chance, math.sqrt(size * chance * max(0, 1 - chance)))
        return Score(time, origin + name, count / size, chance, z, p_value)

    common = sorted(end for end, chance in chances.items() if size * chance >= _LEAST_EXPECTED)
    scores = [score(to + _written(end), counts[end], chances[end]) for end in common]
    scores += [score(f"to {_written(x)}, impossible", n, 0, 0) for x, n in counts.items() if n and x not in chances]
    observed = np.array([counts[end] for end in common], float)
    expected = size * np.array([chances[end] for end in common])
    if rare := set(chances) - set(common):
        count = sum(counts[end] for end in rare)
        chance = math.fsum(chances[end] for end in rare)
        if size * chance >= _LEAST_EXPECTED:
            scores.append(score("to rarer states", count, chance))
            observed = np.append(observed, count)
            expected = np.append(expected, size * chance)
        elif common:
            scores.append(score("to rarer states", count, chance, poisson_p(count, size * chance)))
    if len(observed) > 1 and observed.any():  # given the number of draws in these states
        expected *= observed.sum() / expected.sum()
        scores.append(chi_squared(time, f"{origin}fit in {len(observed)} bins", observed, expected, len(observed) - 1))
    return scores


def _written(counts: Counts) -> str:
    return " ".join(map(str, counts))
