"""The choice between Arb's arrays and those in machine words.

Every formula starts in Arb. Code announces its work on arrays before it begins, and once that would repay loading the
compiled loops, the formula starts again in words. Smaller jobs add up, so that a fit or a grid gets there too.
"""

from exactfilter.arithmetic import words
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.resources import Cost, no_garbage
lazy from exactfilter.arithmetic.words.arithmetic import Words

LEAST_SECONDS = 0.004  # below this, words gain nothing even when they are loaded
LOADING_SECONDS = 0.65  # for Numba and the first number of words
FURTHER_LOADING_SECONDS = 0.1

_spent = 0.0  # in Arb's arrays, by this process, since it last loaded any words


class WordsRepay(Exception):
    """The formula is to start again in machine words."""


class BallsAtFirst(Balls):
    """Arb, until it is told of enough work."""

    def expect(self, cost: Cost) -> None:
        global _spent
        if cost.on_arrays < LEAST_SECONDS or self.precision > words.MAX_PRECISION:
            return
        if words.is_loaded(self.precision):
            raise WordsRepay
        if cost.on_arrays > 1e7:  # hopeless in any arithmetic, and to be refused at once
            return
        _spent += cost.on_arrays
        if _spent > (FURTHER_LOADING_SECONDS if words.loaded else LOADING_SECONDS):
            _spent = 0
            raise WordsRepay


def in_words(precision: int) -> Arithmetic:
    """Import Numba, and load or compile the loops."""
    with no_garbage():
        return Words(Balls(precision))
