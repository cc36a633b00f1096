"""The seconds for each kind of operation, as `benchmarks/costs.py` measures them. Code counts its own operations."""

import dataclasses

from exactfilter.resources import Cost, magnitude

CALL_SECONDS = 2e-6  # one operation on an array, however short
INDEX_SECONDS = 4e-9  # one entry of an array of integers


@dataclasses.dataclass(frozen=True)
class Prices:
    """The seconds for one operation of each kind, and the bytes of one stored value."""

    scalar: float  # on single values
    entry: float  # on one entry of an array
    vector: float  # on one vector, however short
    slot: float  # on one slot of a vector
    value_bytes: float
    by_term: bool = False  # whether all of these are for each term of a value

    def of(
        self,
        *,
        scalars: float = 0,
        entries: float = 0,
        vectors: float = 0,
        slots: float = 0,
        calls: float = 0,
        indices: float = 0,
        stored: float = 0,
        stored_indices: float = 0,
        terms: float = 1,
    ) -> Cost:
        """The cost of so many operations of each kind. `terms` is the length of an exact value."""
        length = 1 + magnitude(terms) if self.by_term else 1
        on_arrays = length * (entries * self.entry + vectors * self.vector + slots * self.slot)
        seconds = on_arrays + length * scalars * self.scalar + calls * CALL_SECONDS + indices * INDEX_SECONDS
        return Cost(seconds, length * stored * self.value_bytes + 4 * stored_indices, on_arrays)


def of_exact(symbols: int) -> Prices:
    """For sums of exponentials whose coefficients are rational functions of so many symbols."""
    heaviness = 1 + 6 * symbols
    seconds = 1.5e-6 * heaviness
    return Prices(seconds, seconds, 1e-6, seconds, 300 * heaviness, by_term=True)


def of_arb(precision: int) -> Prices:
    """For Arb's balls as Python objects, and its polynomials as vectors."""
    limbs = precision / 64
    inside = (10 + 6 * limbs + 0.4 * limbs**1.7) * 1e-9
    return Prices(inside + 70e-9, inside + 55e-9, 150e-9, inside + 20e-9, 90 + 8 * limbs)
