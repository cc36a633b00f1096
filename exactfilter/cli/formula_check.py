"""The command that checks a formula."""

import json
from collections.abc import Mapping
from typing import Annotated, Literal

import sympy
from cyclopts import Parameter

import exactfilter as ef
from exactfilter.arithmetic import parameters
from exactfilter.cli import FAILED
from exactfilter.cli.lists import Text, assignments, listed
from exactfilter.cli.model_options import ModelOptions, needing
from exactfilter.cli.output_options import DEFAULT_DIGITS, OutputOptions
from exactfilter.errors import ExactFilterError, shown
from exactfilter.verification.report import Report

MAX_CASES = 100_000

type Case = dict[str, sympy.Expr]


def check_formula(
    formula: Text,
    /,
    *,
    case: list[str],
    against: Literal["transition", "lineages", "eppf", "correlation"] = "transition",
    start: Annotated[str, Parameter(name="--from")] = "m",
    end: Annotated[str, Parameter(name="--to")] = "n",
    groups: str = "n1,n2",
    time: str = "t",
    model: ModelOptions = ModelOptions(),
    out: OutputOptions = OutputOptions(),
) -> int:
    """Check a formula against our results, case by case. Exits with 1 if it is refuted.

    If theta, sigma or beta is left out, it stays symbolic.

    Example: exactfilter check-formula 'exp(-m*(m + theta - 1)*t/2)' --to m --case m=0..8

    Parameters
    ----------
    formula
        It may have Sum(term, (k, first, last)), Product, rf, ff, binomial and factorial.
    case
        The values of a name, such as m=1..8 or theta=1/2,2. Repeat it for each name; n=0..m may use those before it.
    against
        The quantity that the formula should equal.
    start
        For a transition, the counts at the start, such as m or m1,m2.
    end
        The counts at the end, or the number of lineages.
    groups
        For the EPPF, the sizes of the groups.
    time
        The time that passes, or the lag.
    """
    with out.running(model.base):
        general = model.build(with_prior=against in ("eppf", "correlation"), symbolic=True)

        def truth(**values: sympy.Expr) -> sympy.Expr:
            signal = general.subs({name: values[name] for name in general.symbols if name in values})
            gap = _at(time, values, "the time")
            if against == "eppf":
                return needing(getattr(signal, "prior", signal), against)(_counts(groups, values))
            if against == "correlation":
                return needing(signal, against)(gap)
            if against == "lineages":
                return needing(signal, against)(_at(end, values, "--to"), gap, out.digits or DEFAULT_DIGITS)
            return needing(signal, against)(_counts(start, values), _counts(end, values), gap)

        check = ef.check_formula(formula, truth, _cases(assignments(case, "--case")))
        table = Report(str(general), 0, (check,)).table()
        document = {"model": str(general), "passed": check.passed, "checks": table.records()}
        written = {
            "table": repr(check),
            "json": json.dumps(document, indent=2),
            "latex": table.latex(),
            "csv": table.csv(),
        }
        out.write(written[out.chosen_format])
    return 0 if check.passed else FAILED


def _at(text: str, values: Mapping[str, sympy.Expr], name: str) -> sympy.Expr:
    return parameters.substituted(parameters.parameter(text, name), values)


def _counts(text: str, values: Mapping[str, sympy.Expr]) -> list[sympy.Expr]:
    counts = [_at(item, values, "a count") for item in text.split(",")]
    if unknown := parameters.symbols_of(counts):
        name = next(iter(unknown))
        raise ExactFilterError(f"give the values of the count {shown(name)}, as in --case {name}=1..5")
    return counts


def _cases(ranges: Mapping[str, str]) -> list[Case]:
    cases: list[Case] = [{}]
    for name, text in ranges.items():
        longer: list[Case] = []
        for known in cases:
            longer += ({**known, name: value} for item in text.split(",") for value in _values(item, known, name))
            if len(longer) > MAX_CASES:
                raise ExactFilterError(f"there may be at most {MAX_CASES:,} cases")
        cases = longer
    return cases


def _values(item: str, known: Case, name: str) -> list[sympy.Expr]:
    """One value, or the whole numbers of a range, which may be empty."""
    first, dots, last = item.partition("..")
    if not dots:
        return [_at(text, known, name) for text in listed(item)]
    low, high = (_at(text, known, f"an end of the range of {name}") for text in (first, last))
    if not (low.is_Integer and high.is_Integer):
        raise ExactFilterError(f"the ends of {shown(item)} must be whole numbers, or formulas in the names before it")
    return [sympy.Integer(value) for value in listed(f"{low}..{high}")] if low <= high else []
