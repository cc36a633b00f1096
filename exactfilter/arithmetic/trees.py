"""Builds and walks SymPy expressions, without letting SymPy evaluate what it would get wrong or never finish.

To simplify a function of a long sum, SymPy evaluates the sum, slowly and without proof. It also expands exponential
integrals, and writes out huge factorials and powers.
"""

from collections.abc import Callable, Iterator

import sympy
from sympy.printing.printer import Printer

type Constructor = Callable[..., sympy.Expr]

_SHORT = 10**4  # SymPy may simplify a function of rationals whose numerators and denominators are below this
_POWER_BITS = 100_000
_ROOT_BITS = 2_000  # SymPy tries to factor whatever stands under a root


class HeldPower(sympy.Expr):
    """A power of a number that is too long to write out. `evaluate=False` alone would not survive a product."""

    is_number = True
    is_real = True

    def doit(self, **hints: object) -> sympy.Expr:
        """Itself."""
        return self

    def _eval_evalf(self, bits: int) -> sympy.Expr:
        return sympy.Pow(*self.args, evaluate=False)._evalf(bits)

    def _sympystr(self, printer: Printer) -> str:
        return f"({printer._print(sympy.Pow(*self.args, evaluate=False))})"

    def _latex(self, printer: Printer) -> str:
        return rf"\left({printer._print(sympy.Pow(*self.args, evaluate=False))}\right)"


def parts(expression: sympy.Expr, *closed: type) -> Iterator[sympy.Expr]:
    """Every subexpression, without looking inside certified integrals or the `closed` types."""
    waiting = [expression]
    while waiting:
        yield (node := waiting.pop())
        waiting.extend(_inside(node, closed))


def distinct_parts(expression: sympy.Expr, *closed: type) -> Iterator[sympy.Expr]:
    """The `parts`, each object once. A long closed form shares most of its factors."""
    waiting, seen = [expression], set[int]()
    while waiting:
        if id(node := waiting.pop()) not in seen:
            seen.add(id(node))
            yield node
            waiting.extend(_inside(node, closed))


def _inside(node: sympy.Expr, closed: tuple[type, ...]) -> tuple[sympy.Expr, ...]:
    return () if hasattr(node, "enclosure") or isinstance(node, closed) else node.args


def length(node: sympy.Expr) -> int:
    """The bits in a rational's numerator or denominator, whichever is longer; 0 for anything else."""
    return int(max(abs(node.p), node.q).bit_length()) if node.is_Rational else 0


def is_short(expression: sympy.Expr) -> bool:
    """Whether all the rationals in it are."""
    return all(max(abs(node.p), node.q) < _SHORT for node in parts(expression) if node.is_Rational)


def is_operation(node: sympy.Expr) -> bool:
    """Whether it is a sum, a product, a power or a function of expressions, and so binds no variable."""
    kinds = sympy.Add, sympy.Mul, sympy.Pow, sympy.Function
    return isinstance(node, kinds) and all(isinstance(argument, sympy.Expr) for argument in node.args)


def is_compound(node: sympy.Expr) -> bool:
    """Whether it is an operation, a `Sum`, a `Product`, a `Piecewise` or a certified integral."""
    return (
        is_operation(node)
        or isinstance(node, sympy.Sum | sympy.Product | sympy.Piecewise)
        or hasattr(node, "enclosure")
    )


def unevaluated(function: Constructor, *arguments: sympy.Expr) -> sympy.Expr:
    """A power or a function, as it stands."""
    if function is not sympy.Pow:
        return sympy.Function.__new__(function, *arguments, evaluate=False)  # not every function takes `evaluate`
    return HeldPower(*arguments) if _is_huge_power(*arguments) else sympy.Pow(*arguments, evaluate=False)


def applied(function: Constructor, *arguments: sympy.Expr) -> sympy.Expr:
    """`function(*arguments)`, simplified only where that is quick and sure."""
    if function is sympy.Pow:
        base, exponent = arguments
        is_delicate = _is_huge_power(base, exponent) or (not exponent.is_Integer and _is_numerical_sum(base))
    elif isinstance(function, sympy.FunctionClass):
        numbers = [argument for argument in arguments if argument.is_number]
        is_delicate = function is sympy.expint or any(_is_numerical_sum(x) or not is_short(x) for x in numbers)
    else:
        is_delicate = False
    return unevaluated(function, *arguments) if is_delicate else function(*arguments)


def _is_numerical_sum(expression: sympy.Expr) -> bool:
    return expression.is_number and any(node.is_Add for node in parts(expression))


def _is_huge_power(base: sympy.Expr, exponent: sympy.Expr) -> bool:
    if not exponent.is_Rational or abs(exponent) in (0, 1) or base in (0, 1) or not base.is_number:
        return False
    longest = max(length(factor.as_base_exp()[0]) or length(factor) for factor in sympy.Mul.make_args(base))
    longest = max(longest, length(base.as_coeff_Mul()[0]) - 1)
    if exponent.q > 1 and longest > _ROOT_BITS:
        return True
    return bool(longest * max(abs(exponent.p), exponent.q) > _POWER_BITS and abs(exponent) != 2)


def rewritten(expression: sympy.Expr, replacement: Callable[[sympy.Expr], sympy.Expr | None]) -> sympy.Expr:
    """`expression` with each part replaced for which `replacement` gives something; itself if nothing changes."""
    done: dict[int, sympy.Expr] = {}  # by identity, since a result of ours equals its plain form

    def visit(node: sympy.Expr) -> sympy.Expr:
        if id(node) not in done:
            new = replacement(node)
            done[id(node)] = rebuilt(node) if new is None else new
        return done[id(node)]

    def rebuilt(node: sympy.Expr) -> sympy.Expr:
        if not is_operation(node):
            return node
        arguments = [visit(argument) for argument in node.args]
        is_same = all(new is old for new, old in zip(arguments, node.args, strict=True))
        return node if is_same else applied(node.func, *arguments)

    return visit(expression)


def plain(expression: sympy.Expr) -> sympy.Expr:
    """The same expression without the protection that results of ours have, at any depth."""

    def unwrapped(node: sympy.Expr) -> sympy.Expr | None:
        if isinstance(node, sympy.UnevaluatedExpr):
            return plain(node.args[0])
        return plain(node.expression) if hasattr(node, "expression") else None

    return rewritten(expression, unwrapped)
