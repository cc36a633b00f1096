"""Text to SymPy. The text is parsed, never run, and whatever would be huge is refused before it is built."""

import ast
import decimal
import math
import operator
import re
from collections.abc import Callable

import gmpy2
import sympy

from exactfilter.arithmetic import trees
from exactfilter.arithmetic.balls import enclose
from exactfilter.arithmetic.numbers import is_finite_and_real
from exactfilter.arithmetic.precision import at_precision, log2
from exactfilter.errors import ExactFilterError, shown

MAX_LENGTH = 25_000
MAX_NUMBER_DIGITS = 20_000
MAX_DEGREE = 100
MAX_OPERATIONS = 400
MAX_TERMS = 10_000  # of a sum between numbers, with those inside it
_MAX_EXPANDED = 200  # SymPy multiplies out a factorial of a number
_MAX_BITS = MAX_NUMBER_DIGITS * math.log2(10)
_MAX_ROOT_BITS = 2_000  # SymPy tries to factor whatever stands under a root

_TOKEN = re.compile(r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>[^\W\d]\w*)")
_SHORT_NUMBER = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,99}|/[1-9][0-9]{0,99})?")
_QUIET = decimal.Context(traps=[])
_FUNCTIONS = ("exp", "log", "sqrt", "gamma")
_FACTORIALS = {"factorial": "n", "binomial": "n, k", "rf": "x, n", "ff": "x, n"}
_LOOPS = ("Sum", "Product")
_OPERATORS: dict[type, Callable[[sympy.Expr, sympy.Expr], sympy.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_NAMES = (*_FUNCTIONS, *_FACTORIALS, *_LOOPS)
_EXPECTED = f"write a number such as 2, 0.5, 1/3 or 1e-6, a name, or a formula with + - * / ** {' '.join(_NAMES)}"


class _Refused(Exception):
    pass


def parse(source: str, name: str) -> sympy.Expr:
    """The expression that `source` spells; `name` says in a refusal what it was meant to be.

    >>> parse("2*lambda + 0.1", "rate")
    2*lambda + 1/10
    """
    if _SHORT_NUMBER.fullmatch(source):  # by far the commonest case, and a series has many
        return _rational(*gmpy2.mpq(source).as_integer_ratio())
    tokens: list[re.Match[str]] = []

    def placeholder(token: re.Match[str]) -> str:  # so that `lambda` is a name, and 0.1 is never a float
        tokens.append(token)
        return f" t{len(tokens) - 1} "

    try:
        if len(source) > MAX_LENGTH:
            raise _Refused(f"it is longer than {MAX_LENGTH:,} characters")
        skeleton = _TOKEN.sub(placeholder, " ".join(source.replace("\N{MINUS SIGN}", "-").split())).replace("^", "**")
        if not re.fullmatch(r"[-+*/(), t0-9]+", skeleton):
            raise _Refused(_EXPECTED)
        if len(re.findall(r"[-+*/(,]", skeleton)) > MAX_OPERATIONS:
            raise _Refused(f"it has more than {MAX_OPERATIONS} operations")
        return _build(ast.parse(skeleton.strip(), mode="eval").body, tokens)
    except SyntaxError, RecursionError:
        reason = _EXPECTED
    except _Refused as refusal:
        reason = str(refusal)
    raise ExactFilterError(f"cannot read {name} from {shown(source)}: {reason}")


def _rational(numerator: int, denominator: int) -> sympy.Rational:
    return sympy.Rational.from_coprime_ints(int(numerator), int(denominator))


def from_decimal(text: str) -> sympy.Rational | None:
    """The exact value; None if it is not finite, or too long to write out."""
    number = decimal.Decimal(text, _QUIET)
    _, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int) or max(len(digits), abs(exponent)) > MAX_NUMBER_DIGITS:
        return None
    return _rational(*number.as_integer_ratio())


def _build(node: ast.expr, tokens: list[re.Match[str]]) -> sympy.Expr:
    match node:
        case ast.Name(id=placeholder):
            return _signed(_atom(tokens[int(placeholder[1:])]))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _signed(_build(operand, tokens) * (-1 if isinstance(sign, ast.USub) else 1))
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return _moderate(_power(_build(left, tokens), _build(right, tokens)))
        case ast.BinOp(left=left, op=operation, right=right) if type(operation) in _OPERATORS:
            return _moderate(_OPERATORS[type(operation)](_build(left, tokens), _build(right, tokens)))
        case ast.Call(func=ast.Name(id=placeholder), args=arguments, keywords=[]):
            function = tokens[int(placeholder[1:])].group()
            if function in _LOOPS:
                return _loop(function, arguments, tokens)
            parts = [_build(argument, tokens) for argument in arguments]
            return _moderate(_factorial(function, parts) if function in _FACTORIALS else _call(function, *parts))
    raise _Refused(_EXPECTED)


def _factorial(function: str, arguments: list[sympy.Expr]) -> sympy.Expr:
    if len(arguments) != len(_FACTORIALS[function].split(",")):
        raise _Refused(f"write {function}({_FACTORIALS[function]})")
    is_small = all(x.is_Rational and max(abs(x.p), x.q) <= _MAX_EXPANDED for x in arguments)
    kind = getattr(sympy, function)
    return kind(*arguments) if is_small else trees.unevaluated(kind, *arguments)


def _loop(function: str, arguments: list[ast.expr], tokens: list[re.Match[str]]) -> sympy.Expr:
    usage = _Refused(f"write {function}(term, (k, first, last))")
    limits = []
    for argument in arguments[1:]:
        if not isinstance(argument, ast.Tuple) or len(argument.elts) != 3:
            raise usage
        *start, end = argument.elts
        is_endless = function == "Sum" and isinstance(end, ast.Name) and tokens[int(end.id[1:])].group() == "oo"
        limits.append((*(_build(part, tokens) for part in start), sympy.oo if is_endless else _build(end, tokens)))
    if not limits or not all(index.is_Symbol for index, *_ in limits):
        raise usage
    loop = getattr(sympy, function)(_build(arguments[0], tokens), *limits)
    if _terms(loop, 1) > MAX_TERMS:
        raise _Refused(f"its sums and products have more than {MAX_TERMS:,} terms")
    return loop


def _terms(expression: sympy.Expr, widest: float) -> float:
    """About how many terms it has. Limits with symbols count as the `widest` of the loops around them."""
    if not isinstance(expression, sympy.Sum | sympy.Product):
        return max((_terms(argument, widest) for argument in expression.args), default=1)
    count = 1.0
    for _, first, last in reversed(expression.limits):
        length = last - first if last is not sympy.oo else sympy.S.One
        own = 2 ** min(_size(length), 100) if length.is_number else widest
        count, widest = count * max(own, 1), max(own, widest)
    return count * _terms(expression.function, widest)


def _atom(token: re.Match[str]) -> sympy.Expr:
    if token["name"]:
        if token["name"].lower() in ("nan", "inf", "infinity", "oo"):
            raise _Refused("it must be finite")
        return sympy.Symbol(token["name"])
    number = from_decimal(token["number"])
    if number is None:
        raise _Refused(f"a number may have at most {MAX_NUMBER_DIGITS:,} digits when written out")
    return number


def _call(function: str, *arguments: sympy.Expr) -> sympy.Expr:
    if function not in _FUNCTIONS:
        raise _Refused(f"{shown(function)} is not one of the functions {', '.join(_NAMES)}; write a product with *")
    if len(arguments) != 1:
        raise _Refused(f"{function} takes one argument")
    argument = arguments[0]
    if function == "sqrt":
        return _power(argument, sympy.S.Half)
    if function == "exp":  # SymPy turns exp(c*log(x)) into x**c
        for term in sympy.Add.make_args(argument):
            for logarithm in term.atoms(sympy.log):
                _power(logarithm.args[0], term.as_coeff_Mul()[0])
    largest = {"exp": 15, "gamma": 12, "log": math.inf}[function]
    if argument.is_number and _size(argument) > largest:
        raise _Refused("it is too large or too small")
    return getattr(sympy, function)(argument)


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    constant = exponent.as_coeff_Add()[0] if exponent.free_symbols else exponent
    times = 2 ** min(_size(constant), 100)
    longest = max(_longest(base), _size(base) if base.is_number else 0, 1)
    if times * longest > _MAX_BITS or (not base.is_Rational and times > MAX_DEGREE):
        raise _Refused("it is too large or too small")
    if not exponent.is_Integer and max(longest, _longest(exponent)) > _MAX_ROOT_BITS:
        raise _Refused("the number under its root is too long")
    if base.is_Rational and exponent.is_Rational and longest * exponent.q > _MAX_BITS:
        return sympy.Pow(base, exponent, evaluate=False) if base > 0 else sympy.nan
    return base**exponent


def _longest(expression: sympy.Expr) -> float:
    return max((math.log2(max(abs(r.p), r.q)) for r in expression.atoms(sympy.Rational)), default=0)


def _size(number: sympy.Expr) -> float:
    def size() -> float:
        ball = enclose(number)
        if not ball.is_finite():
            raise _Refused("it is not a finite real number")
        return log2(ball.abs_upper())

    return at_precision(64 + 2 * int(_longest(number)), size)


def _degree(expression: sympy.Expr) -> float:
    if expression.is_Pow and expression.exp.is_Rational:
        return _degree(expression.base) * float(max(abs(expression.exp), 1))
    if expression.is_Mul:
        return sum(map(_degree, expression.args))
    return max(map(_degree, expression.args), default=0 if expression.is_Rational else 1)


def _moderate(expression: sympy.Expr) -> sympy.Expr:
    if not is_finite_and_real(expression):
        raise _Refused("it is not a finite real number")
    if _longest(expression) > _MAX_BITS or _degree(expression) > MAX_DEGREE:
        raise _Refused("it is too large or too small")
    if not expression.is_Rational and expression.is_number and _size(expression) > _MAX_BITS:
        raise _Refused("it is too large")
    return _signed(expression)


def _signed(expression: sympy.Expr) -> sympy.Expr:
    """Let its integers learn their signs directly. Asked in another way, SymPy may first test them for primality."""
    for integer in expression.atoms(sympy.Integer):
        _ = integer.is_extended_positive, integer.is_extended_negative
    return expression
