"""A formula as a function on arrays: in machine numbers where their error is proven small, and otherwise in balls."""

import contextlib
import functools
import pickle
from collections.abc import Mapping

import mpmath
import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from exactfilter.arithmetic import trees
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import bits_for, checked_digits, to_float
from exactfilter.arithmetic.ranges import require
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas.evaluation import Formula, exact_value
from exactfilter.formulas.lowering import Lowering, Unsupported
from exactfilter.formulas.rounding import Bounded, Condition, Machine, Number, Pair, Step
from exactfilter.resources import check_deadline, timed

type Array = NDArray[np.generic]

DOUBLE_DIGITS = 15
_PLAIN_DIGITS = 13  # for more, the bound in doubles seldom suffices
_FEW = 16  # so many points are as quick in balls
_CHUNK = 8192  # points at a time
_STORED = 1 << 22  # numbers held at once
_DOUBLE_UNIT = 2.0**-53
_LIBRARY = {"exp": np.exp, "log": np.log, "pow": np.power, "floor": np.floor, "fabs": np.abs}
_LIBRARY |= {"sin": np.sin, "cos": np.cos, "atan": np.arctan, "tanh": np.tanh}


class _Arrays(Machine):
    """NumPy's numbers of one type. Whatever depends only on the `fixed` values is computed once, in balls."""

    name = "NumPy"
    hoists = True

    def __init__(self, kind: type[np.floating], fixed: Mapping[str, sympy.Expr]) -> None:
        self.kind, self.fixed = kind, fixed
        self.unit = np.finfo(kind).eps / 2
        self.tiny = np.finfo(kind).tiny
        self._constants: dict[sympy.Expr, Bounded] = {}

    def call(self, function: str, *arguments: Number) -> Number:
        if function not in _LIBRARY:
            raise Unsupported(f"NumPy lacks {function}")
        return np.asarray(_LIBRARY[function](*map(np.asarray, arguments)))

    def where(self, condition: Condition, then: Number, otherwise: Number) -> Number:
        return np.asarray(np.where(*map(np.asarray, (condition, then, otherwise))), self.kind)

    def is_constant(self, node: sympy.Expr) -> bool:
        return _names(node) <= self.fixed.keys()

    def constant(self, number: sympy.Expr) -> Bounded:
        if number not in self._constants:
            self._constants[number] = Bounded(self, *self._rounded(number))
        return self._constants[number]

    def _rounded(self, number: sympy.Expr) -> Pair:
        bits = np.finfo(self.kind).nmant + 12
        try:
            ball = _formula(number).ball(self.fixed, bits)
        except ExactFilterError:  # it may stand in a case that does not apply
            return self.kind(np.nan), self.kind(np.inf)
        mantissa, exponent = map(int, ball.mid().man_exp())
        dropped = max(0, mantissa.bit_length() - bits)
        value = np.ldexp(self.kind(str(mantissa >> dropped)), max(-(10**6), min(exponent + dropped, 10**6)))
        is_exact = ball.is_exact() and mantissa.bit_length() <= 53 and abs(exponent) < 900
        return value, self.kind(0) if is_exact else 1.01 * self.unit * abs(value) + self.tiny

    def loop(self, steps: Bounded, start: Bounded, step: Step) -> Bounded:
        counts = np.asarray(steps.value)
        total = start
        for j in range(int(counts.max())):
            check_deadline()
            result = step(total, Bounded(self, self.kind(j), self.kind(0)))
            if counts.ndim:  # the loop has ended at some points
                value = self.where(j < counts, result.value, total.value)
                result = Bounded(self, value, self.where(j < counts, result.error, total.error))
            total = result
        return total

    def given(self, values: Array, as_decimals: bool) -> Bounded:
        """A float means its shortest decimal, which is within half a unit of it, and is slow to find."""
        is_exact = (np.abs(values.astype(float)) < 2**53) & (values % 1 == 0)
        if as_decimals or values.dtype != np.float64:
            rounded = values.astype(str).astype(self.kind)
            error = self.unit * abs(rounded) + self.tiny
        else:
            rounded = values.astype(self.kind)
            error = _DOUBLE_UNIT * abs(rounded) + np.finfo(float).tiny
        is_exact &= rounded == values
        return Bounded(self, rounded, self.where(is_exact, 0, error))


_formula = functools.lru_cache(maxsize=4096)(Formula)


@functools.lru_cache(maxsize=1 << 14)
def _names(node: sympy.Expr) -> frozenset[str]:
    return frozenset(symbol.name for symbol in node.free_symbols)


class Function:
    """What `lambdify` returns. Give it values by name, or in the order of `names`."""

    def __init__(self, form: Parameter, digits: int | None = None) -> None:
        self._form = form
        self._formula = Formula(form)
        self.digits = checked_digits(digits) or DOUBLE_DIGITS
        self.names = tuple(self._formula.names)

    def __reduce__(self) -> tuple[type[Function], tuple[Parameter, int]]:
        return Function, (self._form, self.digits)

    def __repr__(self) -> str:
        return f"<function of ({', '.join(map(shown, self.names))}) to {self.digits} digits>"

    def __call__(
        self, /, *ordered: ArrayLike | Parameter, **named: ArrayLike | Parameter
    ) -> Array | float | sympy.Expr:
        """A number, or an array of the shape to which the values broadcast."""
        digits = self.digits
        if "digits" not in self.names:
            digits = checked_digits(named.pop("digits", None)) or digits
        if len(ordered) > len(self.names) or set(self.names[: len(ordered)]) & set(named):
            raise ExactFilterError(f"give one value for each of {shown(', '.join(self.names))}")
        given = dict(zip(self.names, ordered, strict=False)) | named
        self._formula.require_values(given, "function(")
        arrays = {name: _as_array(value) for name, value in given.items()}
        try:
            shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
        except ValueError:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
            raise ExactFilterError(f"the shapes do not broadcast: {shown(shapes)}") from None
        fixed = {name: _number(array[()], name) for name, array in arrays.items() if not array.ndim}
        varying = {name: np.broadcast_to(array, shape).ravel() for name, array in arrays.items() if array.ndim}
        results = timed(lambda: self._values(fixed, varying, int(np.prod(shape)), digits))
        return results.reshape(shape) if shape else results.item()

    def _values(self, fixed: dict[str, sympy.Expr], varying: dict[str, Array], size: int, digits: int) -> Array:
        require(self._formula.ranges, fixed)
        in_doubles = digits <= DOUBLE_DIGITS
        results = np.empty(size, float if in_doubles else object)
        open_points = np.arange(size)
        are_plain = all(array.dtype.kind in "iuf" for array in varying.values())
        if in_doubles and are_plain and sympy.oo not in fixed.values():  # the limits of its parts need not combine
            wide = _Arrays(np.longdouble, fixed)
            first = _Arrays(np.float64, fixed) if digits <= _PLAIN_DIGITS else wide
            with contextlib.suppress(Unsupported), np.errstate(all="ignore"):
                for machine, as_decimals in ((first, False), (wide, True)):
                    if len(open_points) > _FEW:
                        open_points = self._settle(machine, as_decimals, varying, open_points, results, digits)
        for index in open_points:
            values = fixed | {name: _number(array[index], name) for name, array in varying.items()}
            ball = self._formula.ball(values, bits_for(max(digits, DOUBLE_DIGITS + 1)))
            results[index] = float(ball.mid()) if in_doubles else to_float(ball, digits)
        return results

    def _settle(
        self,
        machine: _Arrays,
        as_decimals: bool,
        varying: dict[str, Array],
        points: NDArray[np.intp],
        results: Array,
        digits: int,
    ) -> NDArray[np.intp]:
        """Fill in the results that this machine proves, and return the other points."""
        expression = self._formula.expression
        ranges, symbols = self._formula.known_from([*varying, *machine.fixed])
        length = max(_FEW, min(_CHUNK, _STORED // sum(1 for _ in trees.parts(expression))))
        left = []
        for start in range(0, len(points), length):
            check_deadline()
            chunk = points[start : start + length]
            inputs = {x: machine.given(varying[x.name][chunk], as_decimals) for x in symbols if x.name in varying}
            result = Lowering(machine, inputs).within(expression, ranges)
            results[chunk] = np.asarray(result.value)
            is_proven = np.asarray(result.is_accurate(10.0**-digits - _DOUBLE_UNIT))
            vanishes = 4 * np.asarray(machine.abs(result.value) + result.error) / np.finfo(float).smallest_subnormal < 1
            left.append(chunk[np.broadcast_to(~(is_proven | vanishes), chunk.shape)])
        return np.concatenate(left)


def _as_array(value: ArrayLike | Parameter) -> Array:
    """A list that mixes kinds of numbers keeps each as it is."""
    if isinstance(value, list | tuple) or not hasattr(value, "__array__"):
        array = np.array(value, dtype=object)
        kinds = set(map(type, array.flat))
        is_whole = kinds == {int} and max(map(abs, array.flat)) < 2**63  # beyond that, NumPy may round them to doubles
        return np.array(value) if kinds <= {float, np.float64} or is_whole else array
    if np.ma.is_masked(value):
        raise ExactFilterError("the array has masked values; leave them out")
    return np.asarray(value)


def _number(value: Parameter, name: str) -> sympy.Expr:
    number = exact_value(value, name)
    if number.free_symbols:
        raise ExactFilterError(f"give a number for {shown(name)}, not {shown(value)}")
    return number


def lambdify(form: Parameter, digits: int | None = None) -> Function:
    """A function of the form's symbols, on numbers or arrays, whose doubles have a relative error below 1e-15.

    With fewer `digits` it is faster. With more than 15 it gives SymPy floats.

    >>> function = lambdify("1 - exp(-theta*t)")
    >>> function(theta=2, t=[1e-30, 1]).tolist()
    [2e-30, 0.8646647167633873]
    """
    return Function(form, digits)


@functools.lru_cache(maxsize=64)
def _unpickled(form: bytes) -> Function:
    return Function(pickle.loads(form))


def pickled_form_in_doubles(form: bytes, values: Mapping[str, ArrayLike]) -> Array | float | sympy.Expr:
    """What the code that `sympy.lambdify` writes for a form calls."""
    return _unpickled(form)(**values)


def pickled_form_in_mpmath(form: bytes, values: Mapping[str, Parameter]) -> mpmath.mpf:
    """The same, at mpmath's precision."""
    numbers = {name: _number(value, name) for name, value in values.items()}
    digits = mpmath.mp.dps + 3
    return mpmath.mpf(to_float(_unpickled(form)._formula.ball(numbers, bits_for(digits)), digits))
