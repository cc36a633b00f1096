"""A formula as source code that bounds its own rounding error."""

import itertools
import math
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence

import sympy

from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import bits_for, checked_digits
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas import rounding
from exactfilter.formulas.evaluation import Formula
from exactfilter.formulas.languages import LANGUAGES, Code, Language
from exactfilter.formulas.lowering import Lowering, Unsupported
from exactfilter.formulas.rounding import Bounded, Condition, Machine, Number, Rule, Step

_MOST_DIGITS = 15
_INDENT = "    "
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,59}")
_LOCAL = re.compile(r"[vj][0-9]+|abs")


class _Writer(Machine):
    """A machine that writes down what it is asked to do. Each rule becomes a function, when it is first used."""

    unit = 2.0**-53
    tiny = sys.float_info.min
    hoists = False

    def __init__(self, language: Language, function: str) -> None:
        self.language = language
        self.name = language.name
        self.prefix = f"{function}_"
        self.rules: dict[str, str] = {}
        self.lines: list[str] = []
        self._numbers = itertools.count(1)
        self._variables: dict[Bounded, str] = {}

    def filled(self, template: str, *parts: Number | Condition | str, **named: str) -> str:
        """One of the language's templates, filled in."""
        texts = (part if isinstance(part, str) else self.language.written(part) for part in parts)
        return template.format(*texts, prefix=self.prefix, **named)

    def _variable(self, name: str) -> Bounded:
        value, error = (Code(part.format(name), self.language) for part in self.language.parts)
        variable = Bounded(self, value, error)
        self._variables[variable] = name
        return variable

    def _written(self, pair: Bounded) -> str:
        return self._variables.get(pair) or self.filled(self.language.pair, pair.value, pair.error)

    def _stored(self, text: str) -> Bounded:
        name = f"v{next(self._numbers)}"
        self.lines.append(self.filled(self.language.new_pair, name, text))
        return self._variable(name)

    def call(self, function: str, *arguments: Number) -> Code:
        if function not in self.language.library:
            missing = function.replace("tgamma", "gamma")
            raise Unsupported(f"{self.name} lacks the function {missing}; choose another language, or use ef.lambdify")
        written = ", ".join(map(self.language.written, arguments))
        return Code(f"{self.language.library[function]}({written})", self.language)

    def where(self, condition: Condition, then: Number, otherwise: Number) -> Code:
        return Code(self.filled(self.language.where, condition, then, otherwise), self.language)

    def let(self, name: str, number: Number) -> Code:
        self.lines.append(self.filled(self.language.new_number, name, number))
        return Code(name, self.language)

    def constant(self, number: sympy.Expr) -> Bounded:
        """R may read a decimal a unit or so wrongly, unless it is short."""
        ball = Formula(number).ball({}, bits_for(20))
        value = float(ball.mid())
        is_exact = ball == value and abs(value) < 2**44 and (16 * value).is_integer()
        error = 0 if is_exact else 4 * self.unit * abs(value) + self.tiny
        return Bounded(self, *(Code(self.language.written(part), self.language) for part in (value, error)))

    def apply(self, rule: Rule, *arguments: Bounded) -> Bounded:
        name = self.prefix + rule.__name__
        if name not in self.rules:
            outer, self.lines = self.lines, []
            names = "abc"[: len(arguments)]
            result = self.filled(self.language.pair, *rule(self, *map(self._variable, names)))
            declared = [self.filled(self.language.pair_parameter, name) for name in names]
            comment = self.language.comment.format(rule.__doc__)
            self.rules[name] = f"{comment}\n{self.definition(self.language.rule, name, declared, result)}"
            self.lines = outer
        return self._stored(f"{name}({', '.join(map(self._written, arguments))})")

    def loop(self, steps: Bounded, start: Bounded, step: Step) -> Bounded:
        total = self._stored(self._written(start))
        index = f"j{next(self._numbers)}"
        outer, self.lines = self.lines, []
        result = step(total, Bounded(self, Code(index, self.language), 0))
        body = [*self.lines, self.filled(self.language.assignment, self._written(total), self._written(result))]
        head = self.filled(self.language.loop, index=index, count=self.language.written(steps.value))
        self.lines = [*outer, head, *(_INDENT + line for line in body), *filter(None, [self.language.end])]
        return total

    def definition(self, template: str, name: str, declared: Iterable[str], result: str) -> str:
        """A function whose body is the lines that have been written."""
        body = "".join(f"{_INDENT}{line}\n" for line in self.lines)
        return self.filled(
            template,
            name=name,
            parameters=", ".join(declared) or self.language.no_parameters,
            body=body,
            indented_body=textwrap.indent(body, _INDENT),
            result=result,
            failure=self.filled(self.language.pair, self.language.nan, math.inf),
        )


def _is_free(word: str, language: Language) -> bool:
    is_taken = language.reserved.fullmatch(word) or _LOCAL.fullmatch(word) or word in language.library.values()
    return bool(_IDENTIFIER.fullmatch(word)) and not is_taken


def _identifiers(names: Sequence[str], language: Language, function: str) -> list[str]:
    """Each name as it is, if that is safe. Otherwise its ASCII letters and digits, with underscores after them."""
    chosen: list[str] = []
    for name in names:
        word = name
        if not _is_free(name, language) or f"{name}_".startswith(f"{function}_"):
            word = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"[^A-Za-z0-9]", "", name)[:40]) + "_"
            while word in names or word in chosen:
                word += "_"
        chosen.append(word)
    return chosen


def code(
    form: Parameter,
    language: str,
    *,
    name: str = "formula",
    arguments: Sequence[str | sympy.Symbol] | None = None,
    digits: int = 10,
) -> str:
    """The source of a function in "c", "r", "julia" or "python", which needs nothing but the standard library.

    The function returns a double whose relative error is proven to be below 10^-`digits`, or else NaN. It takes the
    symbols in the order of `arguments`, and by default in that of `sorted` names.

    >>> print(code("1 - exp(-theta*t)", "c").splitlines()[0])
    /* formula(t, theta) is right to 10 digits, or NaN. */
    """
    target = LANGUAGES.get(language.lower()) if isinstance(language, str) else None
    if target is None:
        raise ExactFilterError(f"the language must be one of {', '.join(LANGUAGES)}, not {shown(language)}")
    if not isinstance(name, str) or not _is_free(name, target):
        raise ExactFilterError(f"{shown(name)} cannot name a function in {target.name}; use letters, digits and _")
    if not 1 <= (checked_digits(digits) or 0) <= _MOST_DIGITS:
        raise ExactFilterError(f"code in doubles has 1 to {_MOST_DIGITS} digits; for more, use ef.lambdify")
    if isinstance(arguments, str) or not isinstance(arguments, Sequence | None):
        raise ExactFilterError(f"the arguments must be a list of names, as in ['theta', 't'], not {shown(arguments)}")
    formula = Formula(form)
    names = formula.names if arguments is None else list(map(str, arguments))
    if len(set(names)) < len(names) or not set(formula.names) <= set(names):
        raise ExactFilterError(f"the arguments must name each of {shown(', '.join(formula.names))} once")

    writer = _Writer(target, name)
    words = _identifiers(names, target, name)
    ranges, symbols = formula.known_from(names)
    doubles = {name: Code(target.argument.format(word), target) for name, word in zip(names, words, strict=True)}
    given = {x: rounding.given(Bounded(writer, doubles[x.name], 0)) for x in symbols}
    result = Lowering(writer, given).within(formula.expression, ranges)
    answer = writer.filled(target.where, result.is_accurate(10.0**-digits), result.value, target.nan)
    declared = [writer.filled(target.number_parameter, word) for word in words]
    heading = target.comment.format(f"{name}({', '.join(words)}) is right to {digits} digits, or NaN.")
    note = target.comment.format("Each pair is a value and a bound on its rounding error. Written by exactfilter.")
    main = writer.definition(target.function, name, declared, answer)
    blocks = [f"{heading}\n{note}", writer.filled(target.opening), *writer.rules.values(), main]
    return "\n\n".join(filter(None, blocks)) + "\n"
