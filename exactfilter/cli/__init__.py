"""The command line. Answers go to standard output; progress and messages to standard error."""

import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import metadata

import cyclopts

from exactfilter.display.tables import printable
from exactfilter.errors import ExactFilterError

FAILED = 1
REFUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

# In the order of the help.
_FUNCTIONS = {
    "filter": "filtering:filter_",
    "smooth": "filtering:smooth",
    "likelihood": "estimating:likelihood",
    "species": "laws:species",
    "distance": "laws:distance",
    "distribution": "laws:distribution",
    "transition": "formulas:transition",
    "lineages": "formulas:lineages",
    "eppf": "formulas:eppf",
    "correlation": "formulas:correlation",
    "gradient": "estimating:gradient",
    "fit": "estimating:fit",
    "simulate": "drawing:simulate",
    "paths": "drawing:paths",
    "verify": "checking:verify",
    "compare": "checking:compare",
    "check-formula": "formula_check:check_formula",
    "table": "tabulating:table",
}


def _parser(first_word: str) -> cyclopts.App:
    """If the first word names a command, the others are not imported."""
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
    for position, name in enumerate([first_word] if first_word in _FUNCTIONS else _FUNCTIONS):
        app.command(pkgutil.resolve_name(f"exactfilter.cli.{_FUNCTIONS[name]}"), name=name, sort_key=position)
    return app


def main(words: Sequence[str] | None = None) -> int:
    """The exit status: 0, or 1 if a check failed, or 2 if the input was refused."""
    words = sys.argv[1:] if words is None else words
    try:
        status = _parser(words[0] if words else "")(words, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return PIPE_CLOSED
    except (ExactFilterError, cyclopts.CycloptsError, OSError) as error:
        print("exactfilter:", printable(str(error).replace("\n", " ")), file=sys.stderr)
        return REFUSED
    return int(status or 0)
