"""Closed forms of integrals from SymPy, which can hang and can be wrong.

So it runs in a process of its own, with a time limit, and its answer is compared with certified values.
"""

import contextlib
import pickle
import subprocess
import sys

import sympy

from exactfilter.arithmetic.numbers import proven_ball
from exactfilter.errors import ExactFilterError

SECONDS = 8
_AGREEING_BITS = 130
_PROGRAM = """
import pickle, sys, sympy
answer = pickle.load(sys.stdin.buffer).doit()
pickle.dump(answer if answer.has(sympy.Integral) else sympy.simplify(answer), sys.stdout.buffer)
"""


def checked_closed_form(integral: sympy.Integral, certified: sympy.Expr) -> sympy.Expr:
    """SymPy's value of `integral` if it agrees with `certified`, a form of it that balls can evaluate; else that form.

    Symbols are taken to be positive, and are tried at three points below and above 1.
    """
    symbols = sorted(certified.free_symbols, key=sympy.default_sort_key)
    if not symbols:
        proven_ball(certified, 30)  # an integral that cannot be certified is refused before any waiting
    positive = {symbol: sympy.Symbol(symbol.name, positive=True) for symbol in integral.atoms(sympy.Symbol)}
    try:
        question = pickle.dumps(integral.xreplace(positive))
        child = subprocess.run(
            [sys.executable, "-P", "-c", _PROGRAM], input=question, capture_output=True, timeout=SECONDS, check=True
        )
    except subprocess.SubprocessError:
        return certified
    form = pickle.loads(child.stdout).xreplace({new: old for old, new in positive.items()})
    verdicts = []
    for numerator in (3, 5, 16) if symbols else (1,):
        point = {symbol: sympy.Rational(numerator, 7 + 4 * index) for index, symbol in enumerate(symbols)}
        with contextlib.suppress(ExactFilterError):  # the point may be outside the valid range
            truth = proven_ball(certified.xreplace(point), _AGREEING_BITS)
            verdicts.append(False)
            verdicts[-1] = truth.overlaps(proven_ball(form.xreplace(point), _AGREEING_BITS))
    return form if verdicts and all(verdicts) else certified
