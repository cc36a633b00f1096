"""Commands that need no data."""

from pathlib import Path
from typing import Annotated, cast

import sympy
from cyclopts import Parameter

from exactfilter.arithmetic import counts, parameters
from exactfilter.cli.lists import OptionalText, Text
from exactfilter.cli.model_options import ModelOptions, needing
from exactfilter.cli.output_options import OutputOptions, save_plot
from exactfilter.data.calendar import as_horizon
from exactfilter.display.tables import Cell, Table
from exactfilter.errors import ExactFilterError
from exactfilter.priors.prior import Prior


def transition(
    *,
    start: Annotated[str, Parameter(name="--from", allow_leading_hyphen=True)],
    time: Text,
    end: Annotated[str | None, Parameter(name="--to", allow_leading_hyphen=True)] = None,
    at: Annotated[OptionalText, Parameter(help="When that time begins, if the speed changes.")] = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """A transition probability of the dual process.

    Example: exactfilter transition --theta 1 --from 3,2 --to 1,1 --time 1/10 --digits 50

    Parameters
    ----------
    start
        The counts at the start, such as 3,2, or names such as m1,m2.
    time
        The time that passes; it may be inf.
    end
        The counts at the end. Without it, the whole table between the totals up to --from.
    """
    with out.running(model.base):
        process = model.build(with_prior=at is not None)
        gap = as_horizon(time)
        when = {} if at is None else {"at": at}
        names = [count for side in (start, end) if side for count in counts.symbolic(side, "the counts") or ()]
        digits = out.digits_for(process, gap, *names)
        if end is not None:
            out.write_value("probability", needing(process, "transition")(start, end, gap, digits, **when))
        elif "," in start or names:
            raise ExactFilterError("give --to as well, or one whole number in --from for the whole table")
        else:
            table = needing(process, "transition_table")(start, gap, digits, **when)
            out.write_table(Table(["from", "to", "probability"], [[*totals, p] for totals, p in table.items()]))


def correlation(
    *,
    lag: Annotated[str, Parameter(name=["--lag", "--time"], allow_leading_hyphen=True)] = "0",
    plot: Path | None = None,
    at: Annotated[OptionalText, Parameter(help="When that time begins, if the speed changes.")] = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """The correlation between two observations (Proposition 3). At lag 0 it is the tie probability.

    For poisson-dirichlet, whose observations have no values, it is between the heterozygosities at two times.

    Example: exactfilter correlation --model refresh --prior stable --sigma sigma --rate beta --lag s

    Parameters
    ----------
    lag
        The time between the observations; it may be inf.
    plot
        Draw the correlation against the lag in this file.
    """
    with out.running(model.base, plot=plot):
        signal = model.build()
        gap = as_horizon(lag, "the lag")
        out.write_value("correlation", needing(signal, "correlation")(gap, out.digits_for(signal, gap), at=at))
        save_plot(plot, lambda ax: needing(signal, "plot")(None if gap in (0, sympy.oo) else gap, ax))


def lineages(
    *,
    count: str,
    time: Text,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """The probability that the dual, started from infinity, has so many lineages left.

    Example: exactfilter lineages --theta theta --count n --time t --format latex

    Parameters
    ----------
    count
        The number of lineages, or a name for it.
    time
        The time that passes.
    """
    with out.running(model.base):
        signal = model.build()
        left = parameters.parameter(count, "--count")
        gap = as_horizon(time)
        digits = out.digits_for(signal, left, gap)
        if out.exact and gap is not sympy.oo and not parameters.symbols_of([left, gap, *signal.inputs()]):
            raise ExactFilterError("this is an infinite series; leave out --exact, or give a name as in --time t")
        out.write_value("probability", needing(signal, "lineages")(left, gap, digits))


def eppf(
    *,
    groups: str,
    predictive: bool = False,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """The prior's probability of one partition into groups of given sizes.

    Example: exactfilter eppf --model refresh --prior pitman-yor --theta theta --sigma sigma --groups n1,n2

    Parameters
    ----------
    groups
        The sizes, such as 3,2, or names such as n1,n2.
    predictive
        In its place, give the probability that the next value joins each group, and that it is new.
    """
    with out.running(model.base):
        prior = cast(Prior, needing(model.build(), "prior"))
        digits = out.digits_for(prior, *counts.vector(groups, "--groups"))
        if predictive:
            *joining, new = prior.predictive_weights(groups, digits)
            rows: list[list[Cell]] = [[group, weight] for group, weight in enumerate(joining, 1)]
            out.write_table(Table(["group", "probability"], [*rows, ["new", new]]))
        else:
            out.write_value("probability", prior.eppf(groups, digits))
