"""Results as text and as LaTeX, however many digits they have."""

from typing import Any

import gmpy2
import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter


class _SlowestTermFirst:
    """Orders a sum of exponentials by decay. SymPy's own order evaluates every term."""

    def _as_ordered_terms(self, expression: sympy.Expr, order: str | None = None) -> list[sympy.Expr]:
        decays = [_decay(term) for term in expression.args]
        if not any(decays):
            return list(expression.as_ordered_terms(order=order))
        return [term for _, term in sorted(zip(decays, expression.args, strict=True), key=lambda pair: pair[0])]


def _decay(term: sympy.Expr) -> sympy.Expr:
    exponent = sympy.Add(*(part.args[0] for part in sympy.Mul.make_args(term) if isinstance(part, sympy.exp)))
    at_one = exponent.xreplace(dict.fromkeys(exponent.free_symbols, sympy.S.One))
    return -at_one if at_one.is_Rational else sympy.S.Zero


class _Text(_SlowestTermFirst, StrPrinter):
    def _print_Rational(self, number: sympy.Rational) -> str:
        return str(gmpy2.mpq(number.p, number.q))  # `str(int)` stops at 4,300 digits

    _print_Integer = _print_Rational


class _Latex(_SlowestTermFirst, LatexPrinter):
    def _print_Rational(self, number: sympy.Rational) -> str:
        if number.q == 1:
            return str(gmpy2.mpz(number.p))
        return rf"{'- ' if number.p < 0 else ''}\frac{{{gmpy2.mpz(abs(number.p))}}}{{{gmpy2.mpz(number.q)}}}"

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        if symbol.name.isascii() and symbol.name.replace("_", "").isalnum() and symbol.name[0].isalpha():
            return str(super()._print_Symbol(symbol, style))
        return rf"\text{{{escape_latex(symbol.name)}}}"


_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
)


def escape_latex(words: str) -> str:
    return words.translate(_LATEX_ESCAPES)


def text(result: Any) -> str:
    """A result as plain text, with every digit."""
    return str(_Text({"full_prec": True, "min": -5}).doprint(_bare(result)))


def latex(result: Any) -> str:
    """A result as LaTeX for math mode, with every digit."""
    return str(_Latex({"full_prec": True, "min": -5}).doprint(_bare(result)))


def _bare(result: Any) -> sympy.Expr:
    expression = sympy.sympify(result, strict=True)
    return expression.args[0] if isinstance(expression, sympy.UnevaluatedExpr) else expression
