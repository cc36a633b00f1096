"""How C, R, Julia and Python spell the few things that exported code needs."""

import dataclasses
import keyword
import re
from collections.abc import Mapping


@dataclasses.dataclass(frozen=True)
class Language:
    """Each text is a template for `str.format`. A pair is a value with the bound on its error."""

    name: str
    library: Mapping[str, str]  # by the names in C
    reserved: re.Pattern[str]
    opening: str
    comment: str
    infinity: str
    nan: str
    both: str
    either: str
    where: str
    pair: str
    parts: tuple[str, str]
    new_number: str
    new_pair: str
    assignment: str
    loop: str  # the index runs from 0, and stays below the count
    end: str
    parameters: tuple[str, str]  # a pair, and a number
    argument: str  # as a double
    rule: str
    function: str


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
    both="&&",
    either="||",
    where="({0} ? {1} : {2})",
    pair="({prefix}pair){{{0}, {1}}}",
    parts=("{}.value", "{}.error"),
    new_number="double {0} = {1};",
    new_pair="{prefix}pair {0} = {1};",
    assignment="{0} = {1};",
    loop="for (double {index} = 0; {index} < {count}; {index}++) {{",
    end="}",
    parameters=("{prefix}pair {0}", "double {0}"),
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
    opening="",
    comment="# {}",
    infinity="Inf",
    nan="NaN",
    both="&&",
    either="||",
    where="(if (isTRUE({0})) {1} else {2})",
    pair="c({0}, {1})",
    parts=("{}[[1]]", "{}[[2]]"),
    new_number="{0} <- {1}",
    new_pair="{0} <- {1}",
    assignment="{0} <- {1}",
    loop="for ({index} in seq_len({count}) - 1) {{",
    end="}",
    parameters=("{0}", "{0}"),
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
    opening="",
    comment="# {}",
    infinity="Inf",
    nan="NaN",
    both="&&",
    either="||",
    where="({0} ? {1} : {2})",
    pair="({0}, {1})",
    parts=("{}[1]", "{}[2]"),
    new_number="{0} = {1}",
    new_pair="{0} = {1}",
    assignment="{0} = {1}",
    loop="for {index} in 0.0:({count} - 1)",
    end="end",
    parameters=("{0}", "{0}::Real"),
    argument="Float64({})",
    rule="function {name}({parameters})\n{body}    return {result}\nend",
    function="function {name}({parameters})\n{body}    return {result}\nend",
)
PYTHON = Language(
    name="Python",
    library=_library(f"{_COMMON} pow erf erfc", "math.{}", fabs="abs", tgamma="math.gamma"),
    reserved=_words(" ".join(keyword.kwlist) + " math float int range ArithmeticError ValueError"),
    opening="import math",
    comment="# {}",
    infinity="math.inf",
    nan="math.nan",
    both="and",
    either="or",
    where="({1} if {0} else {2})",
    pair="({0}, {1})",
    parts=("{}[0]", "{}[1]"),
    new_number="{0} = {1}",
    new_pair="{0} = {1}",
    assignment="{0} = {1}",
    loop="for {index} in range(int({count})):",
    end="",
    parameters=("{0}", "{0}"),
    argument="float({})",
    # Python raises where the others give an infinity or NaN.
    rule="def {name}({parameters}):\n    try:\n{indented_body}        return {result}\n"
    "    except (ArithmeticError, ValueError):\n        return {failure}",
    function="def {name}({parameters}):\n{body}    return {result}",
)

LANGUAGES = {language.name.lower(): language for language in (C, R, JULIA, PYTHON)}
