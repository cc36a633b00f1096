"""The table that a sweep multiplies by."""

from exactfilter.arithmetic.base import Arithmetic, Values


class Kernel:
    """Some rows of c(L, l) = p(L, l) l! / L!, for l up to `widest`."""

    def __init__(self, arithmetic: Arithmetic, table: dict[int, Values], widest: int) -> None:
        factorials = arithmetic.factorials(max(table))
        self.rows = {start: row * factorials[: len(row)] * (1 / factorials[start]) for start, row in table.items()}
        self.widest = widest

    def covers(self, starts: range, widest: int) -> bool:
        return starts[0] in self.rows and starts[-1] in self.rows and min(widest, starts[-1]) <= self.widest
