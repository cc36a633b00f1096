"""What was checked, over what range, and with what verdict."""

import dataclasses
import json
from collections.abc import Iterable

import sympy

from exactfilter.arithmetic import printing
from exactfilter.display.tables import Table, printable
from exactfilter.judge import Equation, Judge, Verdict

# Reasons why a check does not apply.
CONSTANT = "one atom has all the mass, so the signal is a constant"
NO_MODEL = "the pair is not reversible, so it defines no signal"
STILL = "the signal never moves"

SAMPLED = "balls agree at one value of the symbols"
ROUTE = "Route"  # the statement of a line whose claim is the name of a route


@dataclasses.dataclass(frozen=True, repr=False)
class Check:
    """One line of a report. `statement` is the paper's name for it, such as "A3" or "Theorem 1"."""

    statement: str
    claim: str
    scope: str
    verdict: Verdict
    extent: str = ""  # completes the verdict: "to 30 digits", "up to size 4"
    note: str = ""
    counterexample: Equation | None = None

    @property
    def passed(self) -> bool:
        """Whether the claim was not refuted."""
        return self.verdict is not Verdict.REFUTED

    def __bool__(self) -> bool:
        return self.passed

    @property
    def result(self) -> str:
        """The verdict in full."""
        return f"{self.verdict} {self.extent}".strip()

    @property
    def residual(self) -> sympy.Expr | None:
        """The left side less the right at the counterexample; zero after a proof, and otherwise None."""
        if self.counterexample:
            return sympy.factor_terms(sympy.expand_mul(self.counterexample.left - self.counterexample.right))
        return sympy.S.Zero if self.verdict is Verdict.PROVED else None

    def details(self) -> list[str]:
        """The counterexample with both sides, and the note."""
        notes = [self.note] if self.note else []
        if not self.counterexample:
            return notes
        case, left, right = self.counterexample
        return [case, f"  left:  {printing.text(left)}", f"  right: {printing.text(right)}", *notes]

    def __repr__(self) -> str:
        return "\n".join(map(printable, [f"{self.claim}, {self.scope}: {self.result}", *self.details()]))


@dataclasses.dataclass(frozen=True)
class Claim:
    """An identity to check. If it is only `necessary` for the statement, then its holding is evidence and no proof."""

    statement: str
    text: str
    scope: str = ""
    necessary: bool = False

    def found(
        self, verdict: Verdict, extent: str = "", note: str = "", counterexample: Equation | None = None
    ) -> Check:
        """Its line in a report."""
        return Check(self.statement, self.text, self.scope, verdict, extent, note, counterexample)

    def unrefuted(self, size: int, note: str = "") -> Check:
        """The line when there is only evidence."""
        return self.found(Verdict.NO_COUNTEREXAMPLE, f"up to size {size}", note)

    def skipped(self, reason: str) -> Check:
        """The line when it does not apply."""
        return Check(self.statement, self.text, "", Verdict.NOT_APPLICABLE, note=reason)

    def judged(self, judge: Judge, equations: Iterable[Equation], size: int) -> Check:
        """The line that follows from all its equations up to `size`."""
        verdict, counterexample = judge.settle(equations)
        if verdict is Verdict.NOT_APPLICABLE:
            return self.skipped("there is no case of so small a size")
        if counterexample:
            return self.found(verdict, counterexample=counterexample)
        if verdict is Verdict.NO_COUNTEREXAMPLE:
            return self.unrefuted(size, SAMPLED)
        if self.necessary:
            return self.unrefuted(size)
        return self.found(verdict, f"to {judge.digits} digits" if verdict is Verdict.CERTIFIED else "")


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """The checks of one model, in the paper's order."""

    model: str
    size: int
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        """Whether nothing was refuted."""
        return all(self.checks)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def refuted(self) -> list[Check]:
        """The lines that fail."""
        return [check for check in self.checks if not check]

    @property
    def routes(self) -> list[str]:
        """The names of the routes to a likelihood that were run."""
        return [check.claim for check in self.checks if check.statement == ROUTE]

    def table(self) -> Table:
        """The last three columns hold a counterexample; without one, `note` holds any reason or reservation."""
        rows = [
            [c.statement, c.claim, c.scope, c.result, *(c.counterexample or (c.note, None, None))] for c in self.checks
        ]
        title = f"{self.model}: {'nothing refuted' if self.passed else 'REFUTED'}"
        return Table(["statement", "check", "range", "verdict", "note", "left", "right"], rows, title)

    def text(self) -> str:
        """The table, with notes and counterexamples under their lines."""
        table = self.table()
        lines = Table(table.columns[:4], [row[:4] for row in table.rows], table.title).text().split("\n")
        indent = " " * (lines[1].index("check") + 2)
        written = lines[:3]
        for line, check in zip(lines[3:], self.checks, strict=True):
            written += [line, *(indent + printable(detail) for detail in check.details())]
        return "\n".join(written)

    def json(self) -> str:
        """The report as a JSON document."""
        summary = {"model": self.model, "size": self.size, "passed": self.passed}
        return json.dumps(summary | {"checks": self.table().records()}, indent=2)

    def latex(self) -> str:
        """The table in LaTeX."""
        return self.table().latex()

    __repr__ = text

    def _repr_html_(self) -> str:
        return self.table().html()
