"""Commands that need no data."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from exactfilter.cli.model_options import ModelOptions, Text, needing
from exactfilter.cli.output_options import OutputOptions, save_plot
from exactfilter.data.calendar import as_gap
from exactfilter.display.tables import Table
from exactfilter.errors import ExactFilterError


def transition(
    *,
    start: Annotated[str, Parameter(name="--from", allow_leading_hyphen=True)],
    time: Annotated[str, Parameter(allow_leading_hyphen=True)],
    end: Annotated[str | None, Parameter(name="--to", allow_leading_hyphen=True)] = None,
    at: Annotated[Text, Parameter(help="When that time begins, if the speed changes.")] = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """A transition probability of the dual process.

    Example: exactfilter transition --theta 1 --from 3,2 --to 1,1 --time 1/10 --digits 50

    Parameters
    ----------
    start
        The counts at the start, such as 3,2.
    time
        The time that passes.
    end
        The counts at the end. Without it, the whole table between the totals up to --from.
    """
    with out.running(model.base):
        process, gap = model.build(with_prior=at is not None), as_gap(time)
        when = {} if at is None else {"at": at}
        digits = out.digits_for(process, gap)
        if end is not None:
            out.write_value("probability", needing(process, "transition")(start, end, gap, digits, **when))
        elif "," in start:
            raise ExactFilterError("give --to as well, or one total in --from for the whole table")
        else:
            table = needing(process, "transition_table")(start, gap, digits, **when)
            out.write_table(Table(["from", "to", "probability"], [[*totals, p] for totals, p in table.items()]))


def correlation(
    *,
    lag: Annotated[str, Parameter(name=["--lag", "--time"], allow_leading_hyphen=True)] = "0",
    plot: Path | None = None,
    at: Annotated[Text, Parameter(help="When that time begins, if the speed changes.")] = None,
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> None:
    """The correlation between two observations (Proposition 3). At lag 0 it is the tie probability.

    For poisson-dirichlet, whose observations have no values, it is between the heterozygosities at two times.

    Example: exactfilter correlation --model refresh --prior stable --sigma sigma --rate beta --lag s

    Parameters
    ----------
    lag
        The time between the observations.
    plot
        Draw the correlation against the lag in this file.
    """
    with out.running(model.base, plot=plot):
        signal, gap = model.build(), as_gap(lag, "the lag")
        out.write_value("correlation", needing(signal, "correlation")(gap, out.digits_for(signal, gap), at=at))
        save_plot(plot, lambda ax: needing(signal, "plot")(gap if gap != 0 else None, ax))
