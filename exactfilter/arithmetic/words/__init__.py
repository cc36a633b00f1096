"""Arrays of balls in machine words. This module is light; importing `words.arithmetic` brings in Numba.

From the bottom up: `lanes` (eight doubles as LLVM code), `formulas` (ball arithmetic on them, with its proof),
`intrinsics` (those as Numba functions), `kernels` (the loops), `loading` (compiling and caching them), `conversion`
(to and from Arb), `arrays` and `vectors`, and `arithmetic`.
"""

from exactfilter.arithmetic.prices import Prices, of_arb

MAX_WORDS = 6
_WORD_BITS = 52  # of a double's 53, since neighbouring words may overlap a little
_SPARE_BITS = 2
MAX_PRECISION = MAX_WORDS * _WORD_BITS - _SPARE_BITS

# For each number of words, as `benchmarks/kernels.py` measures them.
_ENTRY_NANOSECONDS = (1.1, 1.6, 2.4, 3.5, 5.5, 9.0)  # a sum or a product
_SLOT_NANOSECONDS = (1.0, 1.4, 2.0, 2.8, 4.2, 6.5)  # a sum or a product, in vectors too many for the cache

loaded: set[int] = set()  # the numbers of words whose kernels this process holds


def words_for(precision: int) -> int:
    """The fewest words that are as accurate as Arb at this precision."""
    return -(-(precision + _SPARE_BITS) // _WORD_BITS)


def is_loaded(precision: int) -> bool:
    """Whether this process has already loaded the kernels for this precision."""
    return words_for(precision) in loaded


def prices_for(precision: int) -> Prices:
    """The prices of `Words` at this precision, known without loading it."""
    count = words_for(precision)
    entry, slot = 1e-9 * _ENTRY_NANOSECONDS[count - 1], 1e-9 * _SLOT_NANOSECONDS[count - 1]
    part_filled_lanes = 6 * slot
    return Prices(of_arb(precision).scalar, entry, part_filled_lanes, slot, 8 * (count + 2))
