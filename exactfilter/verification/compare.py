"""`compare`: from another program's output, of whatever kind, to its correct digits or a statistical test."""

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError
from exactfilter.laws.posterior import Cell
from exactfilter.reading.draws import Draws
from exactfilter.reading.outputs import Frequencies, Hints, read_output
from exactfilter.reading.summaries import Summaries
from exactfilter.verification.comparison import Comparison, compare_summaries, compare_values
from exactfilter.verification.monte_carlo.audit import Audit
from exactfilter.verification.monte_carlo.of_draws import audit_draws
from exactfilter.verification.monte_carlo.of_estimates import audit_estimates
from exactfilter.verification.monte_carlo.of_frequencies import audit_frequencies
from exactfilter.verification.references import reference_for
from exactfilter.verification.summaries import true_summaries


def compare(
    table: object,
    reference: object,
    *,
    time: Parameter | None = None,
    value: str | None = None,
    complete: bool = True,
    cell: Cell | None = None,
    level: Parameter | None = None,
    weights: object = None,
    draws: Parameter | None = None,
    independent: bool = False,
    alpha: Parameter = "0.01",
) -> Comparison | Audit:
    r"""The correct digits of each row of `table`; or, for random output, a test at the level `alpha`.

    `table` is a path, an open file, a DataFrame, a log-likelihood, or an array of draws with perhaps their `weights`.
    `reference` is a law, or a run if there are times or a likelihood. For transition probabilities it is a model or a
    dual, and the time is `time` or a column. `value` names the column of numbers. If the table is only a selection,
    `complete=False` keeps the other components from counting as missing.

    `cell` is the type whose mass was drawn or summarized, `level` that of credible intervals, and `draws` the number
    behind frequencies. `independent=True` vouches that weighted or repeated draws are independent.

    >>> import io, exactfilter as ef
    >>> compare(io.StringIO("from,to,p\n1,1,0.6065306597\n1,0,0.3934"), ef.FlemingViot(1), time=1).worst.digits
    4
    >>> compare(io.StringIO("from,to,count\n1,1,612\n1,0,388"), ef.FlemingViot(1), time=1).passed
    True
    """
    size = None if draws is None else parameters.count(parameters.positive(draws, "draws"), "draws")
    output = read_output(table, Hints(value, cell, size, weights))
    rate = parameters.proportion(alpha, "alpha", strict=True)
    if rate.free_symbols or rate > 0.5:
        raise ExactFilterError("alpha is the chance that right output fails; give a small number, such as 0.01")
    if time is not None and isinstance(output, Draws | Summaries):
        raise ExactFilterError("time= is for transition probabilities; here, pass the law at that time")
    match output:
        case Draws():
            return audit_draws(output, reference, cell, independent, float(rate))
        case Summaries(replicated=True):
            return audit_estimates(output, true_summaries(output, reference, cell, level, digits=15), float(rate))
        case Summaries():
            return compare_summaries(output, lambda digits: true_summaries(output, reference, cell, level, digits))
        case Frequencies():
            probabilities = reference_for(output.table, reference, time, complete=True)
            return audit_frequencies(output, probabilities, float(rate))
    return compare_values(output, reference_for(output, reference, time, complete), complete)
