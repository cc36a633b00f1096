"""A user's own generator, and its duality with a jump process on counts."""

from exactfilter.verification.duality.check import check_duality, for_all_counts
from exactfilter.verification.duality.conjecture import Conjecture
from exactfilter.verification.duality.generator import apply_generator

__all__ = ["Conjecture", "apply_generator", "check_duality", "for_all_counts"]
