"""A signal's generator, written with an unknown function, and its action on a formula."""

import functools
from collections.abc import Iterator, Sequence

import sympy
from sympy.core.function import AppliedUndef

from exactfilter.errors import ExactFilterError
from exactfilter.verification.duality.formulas import Place, are_symbols, finite, read_formula
from exactfilter.verification.duality.integrals import unrolled, worked_out
from exactfilter.verification.duality.normal_form import cancels

_USAGE = (
    "the generator must be linear in one unknown function, its derivatives, its shifts and their integrals, as in "
    "x*(1 - x)*f.diff(x, 2)/2 with f = sympy.Function('f')(x)"
)


class Generator:
    """`terms` maps each call of the unknown function, derivative, integral or sum to its coefficient.

    >>> x, u = sympy.symbols("x u")
    >>> f = sympy.Function("f")
    >>> Generator(sympy.Integral(2 * u * (f(u) - f(x)), (u, 0, 1))).applied(x**2, {}).expand()
    1/2 - x**2
    """

    def __init__(self, expression: sympy.Expr) -> None:
        expression = read_formula(expression, "the generator")
        self.expression = expression.replace(lambda node: node.is_Derivative, lambda node: node.doit(deep=False))
        self.variables = _variables(self.expression)
        self.terms = _linear_terms(self.expression)

    @property
    def has_shifts(self) -> bool:
        """Whether the signal jumps to places that are listed one by one."""
        return any(term.is_Function and term.args != self.variables for term in self.terms)

    def applied(self, h: sympy.Expr, state: Place) -> sympy.Expr:
        """A h, with the values `state` for the discrete variables."""
        return sympy.Add(*(c * finite(self.on(term, h, state), {}) for term, c in self._acting(self.terms, state)))

    def on(self, term: sympy.Expr, h: sympy.Expr, state: Place) -> sympy.Expr:
        """One term with h for the unknown function. An integral stays as it is."""
        if term.is_Derivative:
            return finite(functools.reduce(sympy.diff, term.variables, worked_out(h)), state)
        if isinstance(term, AppliedUndef):
            return finite(h, self._target(term, state))
        inner = _linear_terms(term.function).items()
        body = sympy.Add(*(coefficient.xreplace(state) * self.on(part, h, state) for part, coefficient in inner))
        return term.func(body, *(limits.xreplace(state) for limits in term.limits))

    def _target(self, call: sympy.Expr, state: Place) -> Place:
        return {x: argument.xreplace(state) for x, argument in zip(self.variables, call.args, strict=True)}

    def _acting(self, terms: Place, state: Place) -> Iterator[tuple[sympy.Expr, sympy.Expr]]:
        """The terms with sums written out, and their coefficients. At a state, those that are zero are left out."""
        for term, formula in terms.items():
            coefficient = finite(formula, state)
            if state and cancels(coefficient):
                continue
            if isinstance(term, sympy.Sum):
                written = unrolled(sympy.Sum(term.function, *(limits.xreplace(state) for limits in term.limits)))
                yield from ((part, coefficient * c) for part, c in self._acting(_linear_terms(written), state))
            else:
                yield term, coefficient

    def check_states(self, states: Sequence[Place]) -> None:
        """Refuse states that the signal leaves."""
        discrete = tuple(states[0])
        if not discrete:
            return
        if any({*term.variables} & {*discrete} for term in self.expression.atoms(sympy.Derivative)):
            raise ExactFilterError("the generator has a derivative in a variable that states makes discrete")
        known = {tuple(state.values()) for state in states}
        for state in states:
            for call in (call for term, _ in self._acting(self.terms, state) for call in term.atoms(AppliedUndef)):
                target = self._target(call, state)
                if tuple(target[x] for x in discrete) not in known:
                    raise ExactFilterError(f"the generator leads from {state} to {target}, which is not among states")


def _variables(generator: sympy.Expr) -> tuple[sympy.Symbol, ...]:
    """The arguments of the unknown function where it is not shifted."""
    calls = generator.atoms(AppliedUndef)
    candidates = list({term.expr for term in generator.atoms(sympy.Derivative)})
    if not candidates:
        candidates = [call for call in calls if are_symbols(call.args) and {*call.args} <= generator.free_symbols]
        if len(candidates) > 1:  # f(y, x) beside f(x, y), or f(p) for a parameter p: the function itself is subtracted
            candidates = [call for call in candidates if _is_subtracted(call, generator)]
    if len(candidates) != 1:
        raise ExactFilterError(_USAGE)
    (unshifted,) = candidates
    is_only_function = all(call.func == unshifted.func and len(call.args) == len(unshifted.args) for call in calls)
    if unshifted not in calls or not are_symbols(unshifted.args) or not is_only_function:
        raise ExactFilterError(_USAGE)
    return tuple(unshifted.args)


def _is_subtracted(call: sympy.Expr, generator: sympy.Expr) -> bool:
    """Whether the call has a negative coefficient where all symbols are small and positive."""
    coefficient = _linear_terms(generator).get(call, sympy.S.Zero)
    return bool(coefficient.xreplace(dict.fromkeys(coefficient.free_symbols, sympy.Rational(1, 101))).is_negative)


def _linear_terms(expression: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    kinds = AppliedUndef, sympy.Derivative, sympy.Integral, sympy.Sum
    names = {term: sympy.Dummy() for term in expression.atoms(*kinds) if term.has(AppliedUndef)}
    form = expression.xreplace(names)
    terms = {term: form.diff(name) for term, name in names.items() if form.has(name)}
    if any(coefficient.has(*names.values()) for coefficient in terms.values()) or expression.has(sympy.Subs):
        raise ExactFilterError(_USAGE)
    if form.xreplace(dict.fromkeys(names.values(), sympy.S.Zero)) != 0:
        raise ExactFilterError(_USAGE)
    return terms
