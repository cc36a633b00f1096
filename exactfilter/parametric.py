"""Objects that are fully described by their constructor's arguments: priors, duals and models."""

import annotationlib
import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Self

import sympy

from exactfilter.arithmetic import parameters, printing
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.errors import ExactFilterError, shown


class Parametric:
    """Immutable. Compares, hashes, prints and pickles by the attributes named as its constructor's arguments."""

    _arguments: tuple[str, ...] = ()
    _made_exact: tuple[type, ...] = ()  # a constructor may store arguments of these kinds as they were given
    _variable: str | None = None  # a symbol in the arguments that is not a parameter

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls) and "_arguments" not in vars(cls):
            # As text, since an annotation may name a class that does not exist yet.
            signature = inspect.signature(cls.__init__, annotation_format=annotationlib.Format.STRING)
            cls._arguments = tuple(signature.parameters)[1:]

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"{type(self).__name__} is immutable; build a new one")
        if name in self._arguments and isinstance(value, self._made_exact) and not isinstance(value, bool):
            value = parameters.parameter(value, name)
        super().__setattr__(name, value)

    def _values(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self._arguments)

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self._values())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._values()

    def __repr__(self) -> str:
        given = (
            f"{name}={printing.text(value) if isinstance(value, sympy.Expr) else repr(value)}"
            for name, value in zip(self._arguments, self._values(), strict=True)
            if isinstance(value, sympy.Expr) or value
        )
        return f"{type(self).__name__}({', '.join(given)})"

    def inputs(self) -> Iterator[sympy.Expr]:
        """The expressions that an arithmetic has to know."""
        for value in self._values():
            if isinstance(value, Parametric):
                yield from value.inputs()
            elif isinstance(value, sympy.Expr):
                yield value

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """The conditions on its parameters and on the `times` that pass, for a `Calculator`.

        A parameter is not negative, and sigma is below 1. Zero is allowed even where it is only a limit.
        """
        found = each(Kind.NONNEGATIVE, *times)
        for name, value in zip(self._arguments, self._values(), strict=True):
            if isinstance(value, Parametric):
                found |= value.valid_ranges()
            elif isinstance(value, sympy.Expr) and self._variable is None:
                found |= each(Kind.NONNEGATIVE, value)
                found |= each(Kind.POSITIVE, 1 - value) if name == "sigma" else frozenset()
        return found

    @property
    def symbols(self) -> dict[str, sympy.Symbol]:
        """The parameters that have no value, by name."""
        return parameters.symbols_of(self.inputs())

    def subs(
        self, mapping: Mapping[str | sympy.Symbol, parameters.Parameter] | None = None, /, **named: parameters.Parameter
    ) -> Self:
        """The same object with values for some of its symbols, given by keyword or in a mapping."""
        if not isinstance(mapping, Mapping | None):
            raise ExactFilterError(f"give values by name, as in subs(theta=1), not as {shown(mapping)}")
        values = {str(symbol): value for symbol, value in (mapping or {}).items()} | named
        if unknown := [name for name in values if name not in self.symbols]:
            raise ExactFilterError(f"there is no symbol {shown(unknown[0])} in {self}")
        return self._substituted({name: parameters.parameter(value, name) for name, value in values.items()})

    def _substituted(self, values: dict[str, sympy.Expr]) -> Self:
        def replaced(value: object) -> object:
            if isinstance(value, Parametric):
                return value._substituted(values)
            if isinstance(value, sympy.Expr):
                return parameters.substituted(value, {k: v for k, v in values.items() if k != self._variable})
            return value

        return type(self)(*map(replaced, self._values()))
