"""Results as NumPy takes them. One that a double cannot hold stays an object, and never becomes 0 or infinity."""

import math
import sys
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt
import sympy
from mpmath.libmp import mpf_log, to_float

from exactfilter.errors import ExactFilterError, shown

# With a NumPy number or array as the other operand, these still keep every digit of a result.
_EXACT = {
    *(np.add, np.subtract, np.multiply, np.divide, np.power, np.floor_divide, np.remainder, np.negative, np.absolute),
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal, np.maximum, np.minimum),
}
_LOGARITHMS = {np.log: 1, np.log2: math.log(2), np.log10: math.log(10)}


def double(result: object) -> float | None:
    """The nearest double; None for a formula, and for a number outside the range in which doubles have all digits."""
    if isinstance(result, sympy.Basic) and not result.is_number:
        return None
    value = float(result)  # type: ignore[arg-type]
    in_range = sys.float_info.min <= abs(value) <= sys.float_info.max
    return value if in_range or (value == 0 and (result == 0 or getattr(result, "is_zero", False))) else None


def _lost(result: object) -> ExactFilterError:
    return ExactFilterError(f"a double cannot hold {shown(result)}; take its logarithm first, or keep it as it is")


def _objects(results: Iterable[object]) -> npt.NDArray[np.object_]:
    return np.fromiter(results, object)


def as_array(results: Iterable[object]) -> npt.NDArray[np.generic]:
    """Doubles; or the results themselves, if a double cannot hold one of them."""
    objects = _objects(results)
    values = list(map(double, objects))
    return objects if None in values else np.array(values, float)


def floats(results: object, rounded: bool = False) -> npt.NDArray[np.float64]:
    """A result, or nested lists of them, as an array of doubles.

    A number outside their range is refused. If `rounded`, it becomes the nearest double, which may be zero.

    >>> floats([[sympy.Rational(1, 4), 1]])
    array([[0.25, 1.  ]])
    """
    if isinstance(results, Iterable) and not isinstance(results, str) and getattr(results, "shape", None) != ():
        return np.array([floats(result, rounded) for result in results], float)
    if not isinstance(results, sympy.Basic | int | float | np.number | np.ndarray):
        raise ExactFilterError(f"{shown(results)} is not a result")
    if isinstance(results, sympy.Basic) and not results.is_number:
        raise ExactFilterError(f"{shown(results)} has symbols; give them values first")
    if isinstance(results, sympy.Basic) and not rounded and double(results) is None:
        raise _lost(results)
    return np.array(float(results))


class ForNumPy:
    """What NumPy looks for in a number. It is mixed into our own subclasses of SymPy's."""

    __slots__ = ()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[np.generic]:
        value = None if dtype == np.dtype(object) else double(self)
        if value is not None:
            return np.array(value, dtype)
        if dtype is not None and dtype != np.dtype(object):
            raise _lost(self)
        return _objects([self]).reshape(())

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: object, **options: object) -> object:
        if function in _LOGARITHMS and method == "__call__" and not options:
            return np.float64(self.log() / _LOGARITHMS[function])
        kind = object if function in _EXACT else float
        arrays = [x.__array__(kind) if isinstance(x, ForNumPy) else x for x in inputs]
        return getattr(function, method)(*arrays, **options)

    def log(self) -> float:
        """The logarithm as a double, however small the number. `numpy.log` calls this for an array of objects."""
        if not self > 0:  # type: ignore[operator]
            return -math.inf if double(self) == 0 else math.nan
        return float(sympy.log(self))

    def log10(self) -> float:
        """The same to base 10."""
        return self.log() / math.log(10)


class Float(ForNumPy, sympy.Float):
    """A result with digits. It has SymPy's name, by which SymPy sorts and prints, and equals SymPy's own."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        plain = sympy.Float._new(self._mpf_, self._prec, zero=False)
        return bool(other == plain if isinstance(other, Float) else plain == other)

    def __hash__(self) -> int:
        return hash(sympy.Float._new(self._mpf_, self._prec, zero=False))

    def log(self) -> float:
        """Without SymPy's assumptions, which would take a thousand times as long."""
        is_negative, mantissa, *_ = self._mpf_
        return super().log() if is_negative or not mantissa else float(to_float(mpf_log(self._mpf_, 64), rnd="n"))


class _Rational(ForNumPy):
    """Equal to SymPy's own, which may be a singleton such as `S.Half`."""

    __slots__ = ()
    p: int
    q: int

    @property
    def expression(self) -> sympy.Rational:
        """SymPy's own."""
        return sympy.Rational(self.p, self.q)

    def __hash__(self) -> int:
        return hash(self.expression)

    def __bool__(self) -> bool:
        return bool(self.p)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return for_numpy, (self.expression,)


class Rational(_Rational, sympy.Rational):
    """A result that is a short fraction."""

    __slots__ = ()


class Integer(_Rational, sympy.Integer):
    """A result that is a whole number."""

    __slots__ = ()


def for_numpy(result: sympy.Expr) -> sympy.Expr:
    """`result`, in a class that NumPy takes if it was one of SymPy's own rationals."""
    if not isinstance(result, sympy.Rational) or isinstance(result, ForNumPy):
        return result
    number = sympy.Expr.__new__(Integer if result.is_Integer else Rational)
    number.p = result.p
    if not result.is_Integer:
        number.q = result.q
    return number


ZERO, ONE = for_numpy(sympy.S.Zero), for_numpy(sympy.S.One)
