"""Results as text and as LaTeX, however many digits they have."""

import functools

import gmpy2
import sympy
from mpmath.libmp import prec_to_dps, to_str
from sympy.printing.conventions import split_super_sub
from sympy.printing.latex import LatexPrinter, greek_letters_set, modifier_dict, tex_greek_dictionary, translate
from sympy.printing.str import StrPrinter

_LEAST_FIXED = -5  # smaller numbers are written with an exponent
_SETTINGS = {"full_prec": True, "min": _LEAST_FIXED}


class _SlowestTermFirst:
    """Orders a sum of exponentials by decay. SymPy's own order evaluates every term."""

    def _as_ordered_terms(self, expression: sympy.Expr, order: str | None = None) -> list[sympy.Expr]:
        decays = [_decay(term) for term in expression.args]
        if not any(decays):
            return list(expression.as_ordered_terms(order=order))
        return [term for _, term in sorted(zip(decays, expression.args, strict=True), key=lambda pair: pair[0])]


def ordered_terms(total: sympy.Expr) -> list[sympy.Expr]:
    """The terms of a sum, in the order in which they are written."""
    return _SlowestTermFirst()._as_ordered_terms(total)


def _decay(term: sympy.Expr) -> gmpy2.mpq:
    return -sum(_at_one(part.args[0]) for part in sympy.Mul.make_args(term) if isinstance(part, sympy.exp))


@functools.lru_cache(maxsize=4096)
def _at_one(exponent: sympy.Expr) -> gmpy2.mpq:
    """With each symbol at 1, or at its subscript: the rate lambda_3 is above lambda_2."""
    subscripts = {symbol: symbol.name.rpartition("_")[2] for symbol in exponent.free_symbols}
    value = exponent.xreplace({x: sympy.Integer(n if n.isdecimal() else 1) for x, n in subscripts.items()})
    return gmpy2.mpq(value.p, value.q) if value.is_Rational else 0


class _Text(_SlowestTermFirst, StrPrinter):
    def _print_Rational(self, number: sympy.Rational) -> str:
        return str(gmpy2.mpq(number.p, number.q))  # `str(int)` stops at 4,300 digits

    _print_Integer = _print_Rational

    def _print_RisingFactorial(self, product: sympy.Expr) -> str:
        return f"rf({self.stringify(product.args, ', ')})"

    def _print_FallingFactorial(self, product: sympy.Expr) -> str:
        return f"ff({self.stringify(product.args, ', ')})"

    def _print_Add(self, total: sympy.Expr, order: str | None = None) -> str:
        """Short sums, such as theta + 3, recur in every coefficient."""
        return _short_sum(total) if len(total.args) == 2 else self.joined(total)

    def joined(self, total: sympy.Expr) -> str:
        """A sum as SymPy writes it, but without its slow inquiry into the sign of each term."""
        first, *others = (f"({self._print(t)})" if t.is_Add else self._print(t) for t in self._as_ordered_terms(total))
        return "".join([first, *(f" - {term[1:]}" if term.startswith("-") else f" + {term}" for term in others)])

    def _print_Mul(self, product: sympy.Expr) -> str:
        """The terms of a numerical result, as SymPy writes them but without sorting their two factors."""
        match product.args:
            case (sympy.Rational(p=top, q=bottom), sympy.exp() as decay):
                scale = {1: "", -1: "-"}.get(top, f"{gmpy2.mpz(top)}*")
                return f"{scale}{self._print(decay)}{f'/{gmpy2.mpz(bottom)}' if bottom > 1 else ''}"
        return str(super()._print_Mul(product))


@functools.lru_cache(maxsize=1024)
def _short_sum(total: sympy.Expr) -> str:
    return _Text(_SETTINGS).joined(total)


class _Latex(_SlowestTermFirst, LatexPrinter):
    def _print_Rational(self, number: sympy.Rational) -> str:
        if number.q == 1:
            return str(gmpy2.mpz(number.p))
        return rf"{'- ' if number.p < 0 else ''}\frac{{{gmpy2.mpz(abs(number.p))}}}{{{gmpy2.mpz(number.q)}}}"

    def _print_RisingFactorial(self, rising: sympy.Expr, exp: str | None = None) -> str:
        start, length = map(self._print, rising.args)
        return rf"\left({start}\right)_{{{length}}}" + (f"^{{{exp}}}" if exp else "")

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        if symbol.name.isascii() and symbol.name.replace("_", "").isalnum() and symbol.name[0].isalpha():
            return str(super()._print_Symbol(symbol, style))
        return rf"\text{{{escape_latex(symbol.name)}}}"

    def _split_super_sub(self, name: str) -> tuple[str, list[str], list[str]]:
        """SymPy reads an ending such as cal, hat or abs as an accent or a font."""

        def written(word: str) -> str:
            is_letter = word in tex_greek_dictionary or word.lower() in greek_letters_set
            if word.lower().endswith(tuple(modifier_dict)) and not is_letter:
                return word
            return str(translate(word))

        stem, supers, subs = split_super_sub(name)
        return written(stem), list(map(written, supers)), list(map(written, subs))


_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
)


def escape_latex(words: str) -> str:
    """A user's text with no command left in it."""
    return words.translate(_LATEX_ESCAPES)


def text(result: sympy.Expr | float) -> str:
    """A result as plain text, with every digit."""
    if isinstance(result, sympy.Float) and result._prec > 4:  # a table has many, and a printer is slow to set up
        return str(to_str(result._mpf_, prec_to_dps(result._prec), strip_zeros=False, min_fixed=_LEAST_FIXED))
    return str(_Text(_SETTINGS).doprint(_bare(result)))


def latex(result: sympy.Expr | float) -> str:
    """A result as LaTeX for math mode, with every digit."""
    return str(_Latex(_SETTINGS).doprint(_bare(result)))


def _bare(result: sympy.Expr | float) -> sympy.Expr:
    expression = sympy.sympify(result, strict=True)
    return getattr(expression, "expression", expression)
