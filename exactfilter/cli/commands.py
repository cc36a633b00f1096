"""The commands, in the order of the help."""

import pkgutil
from importlib import metadata

import cyclopts

_FUNCTIONS = {
    "filter": "filtering:filter_",
    "smooth": "filtering:smooth",
    "likelihood": "filtering:likelihood",
    "species": "species:species",
    "distance": "species:distance",
    "distribution": "distribution:distribution",
    "transition": "formulas:transition",
    "lineages": "formulas:lineages",
    "eppf": "formulas:eppf",
    "correlation": "formulas:correlation",
    "gradient": "differentiating:gradient",
    "fit": "filtering:fit",
    "simulate": "filtering:simulate",
    "paths": "filtering:paths",
    "verify": "checking:verify",
    "compare": "checking:compare",
    "check-formula": "formula_check:check_formula",
    "table": "tabulating:table",
}


def app_for(first_word: str) -> cyclopts.App:
    """The parser. If the first word names a command, the others are not imported."""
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
