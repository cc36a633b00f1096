"""What the outcomes of `compare` share: rows that can be ranked, and their display."""

import abc
from collections.abc import Sequence
from typing import ClassVar

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.data.calendar import Calendar
from exactfilter.display.tables import Cell, Table


class Findings[R](abc.ABC):
    """Of a few rows all are shown, in order; of many, the worst."""

    rows: tuple[R, ...]
    calendar: Calendar
    _most_shown: ClassVar[int]

    @abc.abstractmethod
    def summary(self) -> str:
        """One line with the outcome."""

    @abc.abstractmethod
    def _rank(self, row: R) -> tuple[float, float]:
        """The worst row has the least."""

    @abc.abstractmethod
    def _table(self, rows: Sequence[R], title: str) -> Table: ...

    def table(self, worst: int | None = None) -> Table:
        """Every row, or so many of the `worst`."""
        if worst is None:
            return self._table(self.rows, self.summary())
        rows = sorted(self.rows, key=self._rank)[: parameters.count(worst, "the number of rows")]
        remark = f"; the {len(rows)} worst shown" if len(rows) < len(self.rows) else ""
        return self._table(rows, self.summary() + remark)

    def _written(self, time: sympy.Expr | None) -> Cell:
        return None if time is None else self.calendar.written(time)

    def _shown(self) -> Table:
        return self.table(self._most_shown if len(self.rows) > self._most_shown else None)

    def __repr__(self) -> str:
        return self._shown().text()

    def _repr_html_(self) -> str:
        return self._shown().html()
