"""Derivatives that SymPy lacks, or writes in functions whose digits cannot be proven."""

import flint
import sympy
from flint import arb
from sympy.printing.printer import Printer

from exactfilter.arithmetic import trees
from exactfilter.arithmetic.precision import at_precision, floor_of, up_to


class ExpintDerivative(sympy.Function):
    """`ExpintDerivative(j, nu, z)` is the derivative of order j of `expint(nu, z)` in nu."""

    nargs = 3

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        """The derivative in nu or in z."""
        times, order, z = self.args
        return ExpintDerivative(times + 1, order, z) if argindex == 2 else -ExpintDerivative(times, order - 1, z)

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        times, order, z = map(printer._print, self.args)
        written = rf"\partial_{{\nu}}^{{{times}}} \operatorname{{E}}_{{\nu}}\left({z}\right)\Big|_{{\nu = {order}}}"
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


def expint_derivative(times: arb, order: arb, z: arb) -> arb:
    """A finite difference with a proven error, for z > 0.

    The difference of order j and step h is the derivative somewhere in [nu, nu + j h]. The derivative is an integral
    of log(x)^j x^-nu exp(-z x) over x > 1, and log(x)^j <= j! x. So both its slopes are at most (j + 1)! E_(nu-2)(z).
    """
    j, bits = floor_of(times), flint.ctx.prec
    if not z > 0 or not order.is_finite():
        return arb.nan()
    step = arb(2) ** -bits

    def difference() -> arb:
        values = (z.mid().expint(order.mid() + i * step) for i in range(j + 1))
        return sum((-1) ** (j - i) * arb.bin_uiui(j, i) * value for i, value in enumerate(values)) / step**j

    slope = arb.fac_ui(j + 1) * z.lower().expint((order - 2).lower().floor())
    return at_precision((j + 3) * bits, difference) + up_to(slope * (j * step + order.rad() + z.rad()))


def from_meijer(function: sympy.meijerg) -> sympy.Expr | None:
    """The G-function in SymPy's first derivative of `expint` in its order; None for any other."""
    if function.an or function.bother or list(function.aother) != [1, 1] or len(function.bm) != 3:
        return None
    if list(function.bm).count(0) < 2:
        return None
    order = 1 - sympy.Add(*function.bm)
    return -(function.argument ** (1 - order)) * ExpintDerivative(1, order, function.argument)


class _Rising(sympy.Function):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        start, length = self.args
        slope = sympy.polygamma(0, start + length, evaluate=False)
        return self * (slope if argindex == 2 else slope - sympy.polygamma(0, start, evaluate=False))


_DIFFERENTIABLE: dict[type, trees.Constructor] = {
    sympy.RisingFactorial: _Rising,
    sympy.FallingFactorial: lambda start, length: _Rising(start - length + 1, length),
    sympy.expint: lambda order, z: ExpintDerivative(0, order, z),
}


def derivative(expression: sympy.Expr, *variables: object, **options: object) -> sympy.Expr:
    """`sympy.diff`, also through rising and falling factorials and the order of an exponential integral."""

    def restored(node: sympy.Expr) -> sympy.Expr:
        if node.func is _Rising:
            return trees.unevaluated(sympy.RisingFactorial, *node.args)
        return trees.unevaluated(sympy.expint, *node.args[1:])

    if not expression.has(*_DIFFERENTIABLE, ExpintDerivative):
        return expression.diff(*variables, **options)
    prepared = expression.replace(
        lambda node: node.func in _DIFFERENTIABLE, lambda node: _DIFFERENTIABLE[node.func](*node.args)
    )
    return prepared.diff(*variables, **options).replace(
        lambda node: node.func is _Rising or (node.func is ExpintDerivative and node.args[0] == 0), restored
    )


def carried_out(expression: sympy.Expr) -> sympy.Expr:
    """The expression with each unevaluated `Derivative` taken, outside integrals."""
    if not any(isinstance(node, sympy.Derivative | sympy.Subs) for node in trees.parts(expression)):
        return expression
    if isinstance(expression, sympy.Derivative):
        return derivative(carried_out(expression.expr), *expression.variable_count)
    if isinstance(expression, sympy.Subs):
        return carried_out(expression.expr).subs(
            zip(expression.variables, expression.point, strict=True), simultaneous=True
        )
    return expression.func(*map(carried_out, expression.args))
