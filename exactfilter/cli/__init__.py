"""The command line. Answers go to standard output; progress and messages to standard error."""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from importlib import metadata

import cyclopts

from exactfilter.cli import (
    checking,
    differentiating,
    distribution,
    filtering,
    formula_check,
    formulas,
    species,
    tabulating,
)
from exactfilter.display.tables import printable
from exactfilter.errors import ExactFilterError

app = cyclopts.App(
    name="exactfilter",
    help="Exact filtering for hidden Markov models whose signal is a random probability measure. "
    "Every digit is proven, except in the estimates of fit and the draws of simulate and paths.",
    version=lambda: metadata.version("exactfilter"),
    help_format="plaintext",
    default_parameter=cyclopts.Parameter(negative=(), allow_leading_hyphen=False),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
COMMANDS: tuple[Callable[..., int | None], ...] = (
    filtering.filter_,
    filtering.smooth,
    filtering.likelihood,
    species.species,
    species.distance,
    distribution.distribution,
    formulas.transition,
    formulas.lineages,
    formulas.eppf,
    formulas.correlation,
    differentiating.gradient,
    filtering.fit,
    filtering.simulate,
    filtering.paths,
    checking.verify,
    checking.compare,
    formula_check.check_formula,
    tabulating.table,
)
for position, command in enumerate(COMMANDS):
    app.command(command, name=command.__name__.rstrip("_").replace("_", "-"), sort_key=position)

REFUSED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(words: Sequence[str] | None = None) -> int:
    """The exit status: 0, or 1 if a check failed, or 2 if the input was refused."""
    if words is None:  # the process is ours, and need not comb the imported libraries for garbage, even at exit
        gc.freeze()
    try:
        status = app(words, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (ExactFilterError, cyclopts.CycloptsError) as error:
        print(f"exactfilter: {printable(' '.join(str(error).split(chr(10))))}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return PIPE_CLOSED
    except OSError as error:
        print(f"exactfilter: {printable(str(error))}", file=sys.stderr)
        return REFUSED
    return int(status or 0)
