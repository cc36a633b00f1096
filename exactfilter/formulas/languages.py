"""How C, R, Julia and Python spell the few things that exported code needs."""

import dataclasses
import keyword
import re
from collections.abc import Callable, Mapping
from typing import SupportsFloat


@dataclasses.dataclass(frozen=True, kw_only=True)
class Language:
    """Each text is a template for `str.format`, by default the commonest. A pair is a value with its error's bound."""

    name: str
    library: Mapping[str, str]  # by the names in C
    reserved: re.Pattern[str]
    opening: str = ""
    comment: str = "# {}"
    infinity: str = "Inf"
    nan: str = "NaN"
    both: str = "&&"
    either: str = "||"
    where: str = "({0} ? {1} : {2})"
    pair: str = "({0}, {1})"
    parts: tuple[str, str]
    new_number: str = "{0} = {1}"
    new_pair: str = "{0} = {1}"
    assignment: str = "{0} = {1}"
    loop: str  # the index runs from 0, and stays below the count
    end: str = "}"
    pair_parameter: str = "{0}"
    number_parameter: str = "{0}"
    no_parameters: str = ""
    argument: str  # as a double
    rule: str
    function: str

    def written(self, number: Code | SupportsFloat) -> str:
        """The text of an expression, or of a double."""
        return number.text if isinstance(number, Code) else repr(float(number)).replace("inf", self.infinity)


def _binary(operator: str, reflected: bool = False) -> Callable[[Code, Code | SupportsFloat], Code]:
    def method(self: Code, other: Code | SupportsFloat) -> Code:
        language = self.language
        sign = {"&": language.both, "|": language.either}.get(operator, operator)
        left, right = map(language.written, (other, self) if reflected else (self, other))
        return Code(f"({left} {sign} {right})", language)

    return method


@dataclasses.dataclass(frozen=True)
class Code:
    """An expression in one language. Operators on it write a longer one."""

    text: str
    language: Language

    __add__, __sub__, __mul__, __truediv__, __and__, __or__ = map(_binary, "+-*/&|")
    __radd__, __rsub__, __rmul__, __rtruediv__, __rand__, __ror__ = (_binary(sign, reflected=True) for sign in "+-*/&|")
    __lt__, __le__, __gt__, __ge__ = map(_binary, ("<", "<=", ">", ">="))

    def __neg__(self) -> Code:
        return Code(f"(-{self.text})", self.language)


def _library(names: str, template: str = "{}", **renamed: str) -> dict[str, str]:
    return {name: template.format(name) for name in names.split()} | renamed


def _words(words: str, *patterns: str) -> re.Pattern[str]:
    return re.compile("|".join([*words.split(), *patterns]))


_COMMON = "exp log floor sin cos atan tanh"

C = Language(
    name="C",
    library=_library(f"{_COMMON} fabs pow tgamma erf erfc"),
    reserved=_words(
        "alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern "
        "false float for goto if inline int long nullptr register restrict return short signed sizeof static "
        "static_assert struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while "
        "main linux unix i386 errno math_errhandling complex I",
        r"[A-Z]{3,}\w*[A-Za-z0-9]|[A-Z]{3}|(?:M|FP)_\w*[A-Za-z0-9]",  # macros
    ),
    opening="#include <math.h>\n\n#ifdef __FAST_MATH__\n#error The error bounds need IEEE arithmetic.\n#endif\n\n"
    "typedef struct {{ double value, error; }} {prefix}pair;",
    comment="/* {} */",
    infinity="INFINITY",
    nan="NAN",
    pair="({prefix}pair){{{0}, {1}}}",
    parts=("{}.value", "{}.error"),
    new_number="double {0} = {1};",
    new_pair="{prefix}pair {0} = {1};",
    assignment="{0} = {1};",
    loop="for (double {index} = 0; {index} < {count}; {index}++) {{",
    pair_parameter="{prefix}pair {0}",
    number_parameter="double {0}",
    no_parameters="void",
    argument="{}",
    rule="static {prefix}pair {name}({parameters}) {{\n{body}    return {result};\n}}",
    function="double {name}({parameters}) {{\n{body}    return {result};\n}}",
)
R = Language(
    name="R",
    library=_library(_COMMON, fabs="abs", pow="`^`", tgamma="gamma"),
    reserved=_words(
        "if else repeat while function for next break in TRUE FALSE NULL Inf NaN NA NA_integer_ NA_real_ "
        "NA_character_ NA_complex_ c isTRUE seq_len Vectorize FUN MoreArgs SIMPLIFY"
    ),
    where="(if (isTRUE({0})) {1} else {2})",
    pair="c({0}, {1})",
    parts=("{}[[1]]", "{}[[2]]"),
    new_number="{0} <- {1}",
    new_pair="{0} <- {1}",
    assignment="{0} <- {1}",
    loop="for ({index} in seq_len({count}) - 1) {{",
    argument="as.double({})",
    rule="{name} <- function({parameters}) {{\n{body}    {result}\n}}",
    function="{name} <- Vectorize(function({parameters}) {{\n{body}    {result}\n}})",  # or a vector would be misread
)
JULIA = Language(
    name="Julia",
    library=_library(_COMMON, fabs="abs", pow="(^)"),
    reserved=_words(
        "baremodule begin break catch const continue do else elseif end export false finally for function global if "
        "import in isa let local macro module quote return struct true try using where while abstract mutable "
        "primitive type outer public ccall cglobal Inf NaN Float64 Real"
    ),
    parts=("{}[1]", "{}[2]"),
    loop="for {index} in 0.0:({count} - 1)",
    end="end",
    number_parameter="{0}::Real",
    argument="Float64({})",
    rule="function {name}({parameters})\n{body}    return {result}\nend",
    function="function {name}({parameters})\n{body}    return {result}\nend",
)
PYTHON = Language(
    name="Python",
    library=_library(f"{_COMMON} pow erf erfc", "math.{}", fabs="abs", tgamma="math.gamma"),
    reserved=_words(" ".join(keyword.kwlist) + " math float int range ArithmeticError ValueError"),
    opening="import math",
    infinity="math.inf",
    nan="math.nan",
    both="and",
    either="or",
    where="({1} if {0} else {2})",
    parts=("{}[0]", "{}[1]"),
    loop="for {index} in range(int({count})):",
    end="",
    argument="float({})",
    # Python raises where the others give an infinity or NaN.
    rule="def {name}({parameters}):\n    try:\n{indented_body}        return {result}\n"
    "    except (ArithmeticError, ValueError):\n        return {failure}",
    function="def {name}({parameters}):\n{body}    return {result}",
)

LANGUAGES = {language.name.lower(): language for language in (C, R, JULIA, PYTHON)}
