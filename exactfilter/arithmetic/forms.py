"""Exact results, which stay right in whatever a user does with them next.

SymPy evaluates a sum that cancels to noise, silently, and rounds as soon as it meets a float. So a result is one of:

- an `ExactNumber`, which SymPy cannot look into, and whose digits and signs come from balls;
- a `Form`, which is a SymPy sum, product, function or long rational like any other, but gives an `ExactNumber`
  where a number could cancel;
- a short rational or a symbol, as it is.

Arithmetic on the first two gives one of the three again, and reads a float as its shortest decimal. A form
knows the `ranges` of its symbols, and hands them on.
"""

import decimal
import functools
import pickle
import re
from collections.abc import Callable, Mapping

import mpmath
import sympy
from mpmath.libmp import mpf_perturb, prec_to_dps, round_ceiling
from sympy.core import evalf as sympy_evalf
from sympy.printing.printer import Printer
from sympy.sets.setexpr import SetExpr

from exactfilter.arithmetic import derivatives, printing, sums, trees
from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.doubles import ForNumPy
from exactfilter.arithmetic.numbers import floor, is_finite_and_real, magnitude, proven_digits, sign
from exactfilter.arithmetic.parameters import parameter
from exactfilter.arithmetic.ranges import Ranges, narrowed

_UNPRINTABLE_BITS = 14_000  # about 4,300 digits
_DELICATE_BITS = 32  # with a longer rational, even log(x) or exp(x) may be too near 0 or 1 for SymPy
_LAMBDIFIED = "exactfilter.formulas.functions.pickled_form"
_DOUBLE_DIGITS = 25  # enough to find the nearest double
_NUMERICAL_FORMAT = re.compile(r"(?:\.(?P<places>\d+)|(?=[eEfFgG%]$))(?P<kind>[eEfFgG%]?)$")

type Operator = Callable[[_Protected, object], sympy.Expr]
type Packed = sympy.Expr | tuple[trees.Constructor, list[Packed]]


def protected(expression: sympy.Expr, ranges: Ranges = frozenset()) -> sympy.Expr:
    """An `ExactNumber`, a `Form`, or `expression` itself if it is a short rational, a symbol or inexact.

    A form refuses values of its symbols that are outside the `ranges`.
    """
    if isinstance(expression, Form) and not expression.is_number and not ranges <= expression.ranges:
        return protected(_opened(expression), ranges | expression.ranges)
    if isinstance(expression, _Protected) or not isinstance(expression, sympy.Expr):
        return expression
    if expression.is_number:
        if not is_finite_and_real(expression) or any(node.is_Float for node in trees.parts(expression)):
            return expression
        expression = trees.plain(expression)
        if not _is_harmless(expression):
            return sympy.Expr.__new__(ExactNumber, expression)
        if expression.is_Rational and not expression.is_Integer and trees.length(expression) > _DELICATE_BITS:
            return Form.of(expression)
    elif any(map(_is_unprintable, trees.distinct_parts(expression, ExactNumber))):
        expression = trees.rewritten(expression, lambda node: protected(node) if _is_unprintable(node) else None)
    return Form.of(expression, ranges) if trees.is_compound(expression) else expression


def _is_unprintable(node: sympy.Expr) -> bool:
    return trees.length(node) > _UNPRINTABLE_BITS


def _is_harmless(number: sympy.Expr) -> bool:
    """Whether it is a printable rational, or a product of exponentials and roots of short ones."""
    if number.is_Rational:
        return not _is_unprintable(number)
    kinds = sympy.Mul, sympy.Pow, sympy.exp, sympy.log
    nodes = trees.parts(number)
    return all(trees.length(node) <= _DELICATE_BITS if node.is_Atom else isinstance(node, kinds) for node in nodes)


def _exact(value: object) -> sympy.Expr:
    """A user's value with each float read as its shortest decimal."""
    expression = sympy.sympify(value, strict=True)
    if not isinstance(expression, sympy.Expr):
        return expression
    return trees.rewritten(expression, lambda node: parameter(node, "a number") if node.is_Float else _source(node))


def _source(node: sympy.Expr) -> sympy.Expr | None:
    """A result as it was before `N` rounded its coefficients; None for any other expression."""
    return getattr(node, "unrounded", node) if isinstance(node, _Protected) else None


def _opened(result: sympy.Expr) -> sympy.Expr:
    return getattr(result, "unrounded", result).expression


def _operator(operation: trees.Constructor, reflected: bool = False) -> Operator:
    def method(self: _Protected, other: object) -> sympy.Expr:
        try:
            theirs = _exact(other)
        except sympy.SympifyError:
            return NotImplemented
        if not isinstance(theirs, sympy.Expr) or theirs.is_Matrix:
            return NotImplemented
        operands = [theirs, self] if reflected else [self, theirs]
        # Beside a symbol, an exact number stays whole.
        opened = _Protected if self.is_number and theirs.is_number and is_finite_and_real(theirs) else Form
        result = operation(*(_opened(x) if isinstance(x, opened) else x for x in operands))
        return protected(result, self.ranges | getattr(theirs, "ranges", frozenset()))

    return method


def _comparison(relation: trees.Constructor) -> Operator:
    def method(self: _Protected, other: object) -> sympy.Expr:
        try:
            theirs = _exact(other)
        except sympy.SympifyError:
            return NotImplemented
        if self.is_number and isinstance(theirs, sympy.Expr) and theirs.is_number and is_finite_and_real(theirs):
            return relation(sign(_difference(self.expression, trees.plain(theirs))), 0)
        return relation(self, theirs)

    return method


def _method(name: str) -> Callable[..., sympy.Expr]:
    """SymPy's own method on the plain expression, with its result protected."""

    def method(self: _Protected, *arguments: object, **options: object) -> sympy.Expr:
        exact = [_exact(x) if isinstance(x, float | sympy.Float) else x for x in arguments]
        return protected(getattr(_opened(self), name)(*exact, **options), self.ranges)

    method.__doc__ = getattr(sympy.Add, name).__doc__
    return method


def _difference(left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
    return sympy.Add(left, sympy.Mul(-1, right))


def _quotient(left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
    return sympy.Mul(left, sympy.Pow(right, -1))


def _whole_quotient(left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
    quotient = _quotient(left, right)
    return sympy.Integer(floor(quotient)) if quotient.is_number else sympy.floor(quotient)


def _remainder(left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
    return _difference(left, sympy.Mul(right, _whole_quotient(left, right)))


_power = functools.partial(trees.applied, sympy.Pow)


class _Protected(ForNumPy, SetExpr):
    """What numbers and forms share: arithmetic, comparisons, conversions and pickling.

    SymPy's `exp`, `log`, `sin` and `cos` let their argument build the result, in `_eval_func`, only if it is a
    `SetExpr`. Nothing else of that base is used.
    """

    _op_priority = 10.005  # above SymPy's expressions, below its matrices
    expression: sympy.Expr
    ranges: Ranges = frozenset()

    __add__, __radd__ = _operator(sympy.Add), _operator(sympy.Add, reflected=True)
    __sub__, __rsub__ = _operator(_difference), _operator(_difference, reflected=True)
    __mul__, __rmul__ = _operator(sympy.Mul), _operator(sympy.Mul, reflected=True)
    __truediv__, __rtruediv__ = _operator(_quotient), _operator(_quotient, reflected=True)
    __pow__, __rpow__ = _operator(_power), _operator(_power, reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge))
    __floordiv__, __rfloordiv__ = _operator(_whole_quotient), _operator(_whole_quotient, reflected=True)
    __mod__, __rmod__ = _operator(_remainder), _operator(_remainder, reflected=True)
    __neg__, expand, factor = map(_method, ("__neg__", "expand", "factor"))

    def __eq__(self, other: object) -> bool:
        return bool(self.expression == (other.expression if isinstance(other, _Protected) else other))

    def __hash__(self) -> int:
        return hash(self.expression)

    def __reduce_ex__(self, protocol: object) -> tuple[Callable[..., sympy.Expr], tuple[Packed, Ranges]]:
        return _restored, (_packed(_opened(self)), self.ranges)

    def _eval_func(self, function: trees.Constructor) -> sympy.Expr:
        if function is sympy.log and self.is_number and (signum := sign(self.expression)) != 1:
            return sympy.log(-self) + sympy.I * sympy.pi if signum else sympy.zoo
        if function is sympy.exp and isinstance(self.expression, sympy.log):
            return protected(self.expression.args[0], self.ranges)
        return protected(trees.applied(function, _opened(self)), self.ranges)

    def _eval_factor(self) -> sympy.Expr:
        return self.factor()

    def _pretty(self, printer: Printer) -> object:
        form = printer._print(self.expression)
        is_whole = isinstance(self, Form) or printer._print_level <= 1
        return form if is_whole else type(form)(*form.parens())

    def _eval_simplify(self, **options: object) -> sympy.Expr:
        gammas = self.expression.atoms(sympy.gamma) if self.is_number else ()
        if not all(trees.is_short(gamma) for gamma in gammas):  # SymPy would multiply them out
            return self
        form = _opened(self)
        if form.has(sympy.Sum, sympy.Product):
            form = sums.unrolled(form, {}, compiled)
            if form.has(sympy.Sum, sympy.Product):  # SymPy would rewrite the term as if its index were not whole
                return self
            form = form.doit()
        return protected(sympy.simplify(form, **options), self.ranges)

    def _eval_evalf(self, bits: int) -> sympy.Expr | None:
        if self.is_number:
            return proven_digits(self.expression, prec_to_dps(bits) + 2)
        return self.expression._eval_evalf(bits)

    @property
    def is_comparable(self) -> bool:
        """False very near a short decimal: a `Float` would round this number to compare, and find the two equal."""
        if self.is_Rational or not self.is_number:
            return bool(self.is_Rational)
        digits = decimal.Decimal(printing.text(proven_digits(self.expression, 15))).as_tuple().digits
        return any(digits[11:])

    def _number(self) -> sympy.Expr:
        if not self.is_number:
            raise TypeError("Cannot convert an expression with symbols to a number")
        return self.expression

    def __float__(self) -> float:
        return float(proven_digits(self._number(), _DOUBLE_DIGITS))

    def __floor__(self) -> int:
        return floor(self._number())

    def __ceil__(self) -> int:
        return -floor(-self._number())

    def __int__(self) -> int:
        return self.__ceil__() if sign(self._number()) == -1 else self.__floor__()

    def round(self, n: int | None = None) -> sympy.Expr:
        """The nearest integer, or the nearest `Float` with `n` decimal places."""
        unit = sympy.Integer(10) ** -(n or 0)
        units = sympy.Integer(floor(self._number() / unit + sympy.S.Half))
        return units if n is None else sympy.Float(units * unit, precision=max(53, trees.length(units) + 8))

    __round__ = round

    def __format__(self, specification: str) -> str:
        numerical = _NUMERICAL_FORMAT.search(specification)
        if not numerical or not self.is_number:
            return format(str(self), specification)
        if numerical["places"] is None:
            specification = f"{specification[:-1]}.6{numerical['kind']}"
        whole_digits = max(0, magnitude(self.expression)) // 3 if numerical["kind"] in ("f", "F", "%") else 0
        digits = proven_digits(self.expression, whole_digits + int(numerical["places"] or 6) + 20)
        return format(decimal.Decimal(printing.text(digits)), specification)


def _packed(node: sympy.Expr) -> Packed:
    """A tree for pickle, which would otherwise let SymPy evaluate each function again."""
    if isinstance(node, _Protected) or not trees.is_operation(node):
        return node
    return node.func, [_packed(argument) for argument in node.args]


def _restored(tree: Packed, ranges: Ranges = frozenset()) -> sympy.Expr:
    def unpacked(node: Packed) -> sympy.Expr:
        if not isinstance(node, tuple):
            return node
        function, arguments = node[0], list(map(unpacked, node[1]))
        if function in (sympy.Add, sympy.Mul):
            return function._from_args(arguments)
        if function is sympy.Pow:
            return function(*arguments, evaluate=False)
        return trees.unevaluated(function, *arguments)

    return protected(unpacked(tree), ranges)


class Form(_Protected):
    """A closed form. It is an instance of the SymPy class at its top, and equal to its plain `expression`.

    >>> t = sympy.Symbol("t")
    >>> form = protected(1 - sympy.exp(-t))
    >>> isinstance(form, sympy.Add), float(form.subs(t, 1e-200))
    (True, 1e-200)
    """

    @staticmethod
    def of(expression: sympy.Expr, ranges: Ranges = frozenset()) -> sympy.Expr:
        """The form with the same top and the same arguments."""
        form = sympy.Expr.__new__(_form_class(expression.func), *expression.args)
        form.expression = expression
        if isinstance(expression, sympy.Add | sympy.Mul | sympy.Pow | sympy.Sum | sympy.Product):
            form.is_commutative = expression.is_commutative
        if expression.is_Rational:
            form.p, form.q = expression.p, expression.q
        vars(form).update(getattr(expression, "__dict__", {}))
        form.ranges = ranges
        return form

    @property
    def func(self) -> trees.Constructor:
        """SymPy's own class, so that whatever SymPy builds from the arguments is plain."""
        return type(self.expression)

    doit, rewrite, series, limit = map(_method, ("doit", "rewrite", "series", "limit"))
    together, cancel, apart, collect = map(_method, ("together", "cancel", "apart", "collect"))
    integrate, replace, equals, is_constant = map(_method, ("integrate", "replace", "equals", "is_constant"))

    def diff(self, *variables: object, **options: object) -> sympy.Expr:
        """The derivative, in functions whose digits can be proven."""
        return protected(derivatives.derivative(_opened(self), *variables, **options), self.ranges)

    def _eval_derivative(self, variable: sympy.Symbol) -> sympy.Expr:
        return self.diff(variable)

    def _eval_derivative_n_times(self, variable: sympy.Symbol, times: sympy.Expr) -> sympy.Expr:
        return self.diff((variable, times))

    def _pythoncode(self, printer: Printer) -> object:
        """`sympy.lambdify` gets a call of `ef.lambdify`, since the form would cancel in doubles."""
        is_lambdify = printer._settings.get("inline") and printer._settings.get("allow_unknown_functions")
        if self.is_number or not is_lambdify or type(printer).__name__ == "SymPyPrinter":
            return printer._print(_opened(self))
        numbers = "mpmath" if type(printer).__name__ == "MpmathPrinter" else "doubles"
        function = printer._module_format(f"{_LAMBDIFIED}_in_{numbers}")
        values = (f"{symbol.name!r}: {printer._print(symbol)}" for symbol in self.free_symbols)
        return f"{function}({pickle.dumps(self)!r}, {{{', '.join(values)}}})"

    _numpycode = _lambdacode = _mpmathcode = _pythoncode

    def evalf(
        self, n: int = 15, subs: Mapping[object, object] | None = None, *limits: object, **options: object
    ) -> sympy.Expr:
        """Proven digits. If symbols remain, the form with rounded coefficients; `subs` still uses the exact ones."""
        if subs:
            return self.subs(subs).evalf(n, None, *limits, **options)
        if self.is_number:
            return sympy.Expr.evalf(self, n, None, *limits, **options)
        rounded = _opened(self).evalf(n, None, *limits, **options)
        if trees.is_operation(rounded):
            rounded = Form.of(rounded, self.ranges)
            rounded.unrounded = _source(self)
        return rounded

    n = evalf

    def _eval_power(self, exponent: sympy.Expr) -> sympy.Expr:
        return self**exponent

    def _eval_Abs(self) -> sympy.Expr:
        return protected(sympy.Abs(_opened(self)), self.ranges)

    def _latex(self, printer: Printer, **options: object) -> object:
        return printer._print(self.expression, **options)

    def _subs(self, old: sympy.Expr, new: sympy.Expr, **hints: object) -> sympy.Expr:
        form, value = _opened(self), _exact(new)
        ranges = narrowed(self.ranges, lambda quantity: quantity._subs(old, value)) if old.is_Symbol else self.ranges
        if old.is_Symbol and _is_real_expression(value):
            result = trees.rewritten(
                form, lambda node: None if trees.is_operation(node) else node._subs(old, value, **hints)
            )
        else:
            result = form._subs(old, value, **hints)
        return self if result is form and ranges == self.ranges else protected(result, ranges)

    def _xreplace(self, rule: Mapping[sympy.Expr, object]) -> tuple[sympy.Expr, bool]:
        if self in rule or not isinstance(rule, Mapping):
            return self.expression._xreplace(rule)  # type: ignore[no-any-return]
        form = _opened(self)
        values = {old: _exact(new) for old, new in rule.items()}
        ranges = narrowed(self.ranges, lambda quantity: sympy.sympify(quantity.xreplace(values)))
        if all(isinstance(old, sympy.Symbol) and _is_real_expression(new) for old, new in values.items()):
            result = trees.rewritten(form, lambda node: None if trees.is_operation(node) else node.xreplace(values))
        else:
            result = form.xreplace(values)
        return (self, False) if result is form else (protected(result, ranges), True)


def _is_real_expression(value: sympy.Expr) -> bool:
    return isinstance(value, sympy.Expr) and is_finite_and_real(value)


@functools.cache
def _form_class(top: type[sympy.Expr]) -> type[Form]:
    """It takes the name of `top`, by which SymPy sorts and prints. Its constructors build plain expressions."""
    members = {name: getattr(top, name) for name in ("_from_args", "make_args", "flatten") if hasattr(top, name)}
    members["__new__"] = lambda _, *arguments, **options: top(*arguments, **options)
    members["_op_priority"] = _Protected._op_priority
    return type(top.__name__, (Form, top), members)


class ExactNumber(_Protected, sympy.UnevaluatedExpr):
    """An exact SymPy number for which `float()`, `N()` and comparisons are right however much it cancels.

    Arithmetic with other numbers gives another one, and so do `exp`, `log`, `sqrt`, `sin` and `cos`. `expression` is
    the plain SymPy form. What needs no wrapping (a rational, a short product, a formula) is returned unwrapped.

    >>> tiny = ExactNumber(sympy.exp(sympy.Rational(1, 10**200)) - 1)
    >>> float(3 * tiny), float(sympy.log(1.0 - tiny))
    (3e-200, -1e-200)
    """

    is_Atom = True  # or `cse` would take the sum apart
    is_number = True
    is_real = True

    def __new__(cls, expression: sympy.Expr) -> sympy.Expr:
        return protected(expression)

    @property
    def expression(self) -> sympy.Expr:
        """The plain SymPy form, without protection."""
        return self.args[0]

    def doit(self, **hints: object) -> sympy.Expr:
        """The same number, with its finite sums and products written out."""
        if not self.expression.has(sympy.Sum, sympy.Product):
            return self
        return protected(sums.unrolled(self.expression, {}, compiled))

    def _eval_Abs(self) -> sympy.Expr:
        return -self if sign(self.expression) == -1 else self

    def _eval_is_zero(self) -> bool:
        return sign(self.expression) == 0

    def _eval_is_extended_positive(self) -> bool:
        return sign(self.expression) == 1

    def _eval_is_extended_negative(self) -> bool:
        return sign(self.expression) == -1

    def _to_mpmath(self, bits: int, allow_ints: bool = True) -> mpmath.mpf:
        """The argument of any other function. Zeros and poles lie at integers, so the distance to one is kept."""
        size = magnitude(self.expression)
        if size >= 0:
            distance = self.expression - floor(self.expression + sympy.S.Half)
            bits += size - magnitude(distance)
        return mpmath.mp.make_mpf(proven_digits(self.expression, prec_to_dps(bits) + 2)._as_mpf_val(bits))

    def _sympystr(self, printer: Printer) -> str:
        written = printing.text(self)
        return written if printer._print_level <= 1 else f"({written})"

    def _latex(self, printer: Printer) -> str:
        written = printing.latex(self)
        return written if printer._print_level <= 1 else rf"\left({written}\right)"

    def _as_code(self, printer: Printer, digits: int = _DOUBLE_DIGITS) -> str:
        """Code gets the value, since the sum would cancel."""
        return f"({printer._print(proven_digits(self.expression, digits))})"

    _pythoncode = _numpycode = _lambdacode = _numexprcode = _jaxcode = _cupycode = _torchcode = _as_code
    _ccode = _cxxcode = _fcode = _rcode = _julia = _octave = _javascript = _rust_code = _as_code

    def _mpmathcode(self, printer: Printer) -> str:
        return self._as_code(printer, max(100, mpmath.mp.dps + 10))


def _absorbed(node: sympy.Expr) -> sympy.Expr:
    return protected(_exact(node)) if node.is_number else node


def _with_spare_bits(number: ExactNumber, bits: int, options: object) -> tuple[object, None, int | None, None]:
    """The last spare bit is set, since `sympy.floor` would take a value that rounds to an integer for that integer."""
    value = proven_digits(number.expression, prec_to_dps(bits) + 12)
    if value == 0:
        return None, None, None, None
    return mpf_perturb(value._as_mpf_val(bits + 16), 0, bits + 32, round_ceiling), None, bits, None


# Entries for our own type in SymPy's registries: how to evaluate it, and that it takes over the sums, products and
# powers in which it stands, as a matrix does.
if not sympy_evalf.evalf_table:
    sympy_evalf._create_evalf_table()
sympy_evalf.evalf_table[ExactNumber] = _with_spare_bits
sympy.Basic._constructor_postprocessor_mapping[ExactNumber] = {name: [_absorbed] for name in ("Add", "Mul", "Pow")}
