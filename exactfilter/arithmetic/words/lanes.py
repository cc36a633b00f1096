"""Eight doubles with Python's operators. Each operation writes one LLVM instruction, so a formula traces itself.

LLVM splits the vectors to suit the processor. No instruction has a fast-math flag: each is rounded once, to nearest.
"""

from llvmlite import ir
from numba.core import cgutils

LANES = 8
ALL_LANES = 2**LANES - 1  # a bit for each
DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
INT32S = ir.VectorType(ir.IntType(32), LANES)
INT64S = ir.VectorType(ir.IntType(64), LANES)

_FRACTION_BITS, _BIAS = 52, 1023

type Operand = Lanes | float


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def constant(kind: ir.VectorType, number: float) -> ir.Value:
    """The same number in every lane."""
    return ir.Constant(kind, [number] * LANES)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    """The same run-time value in every lane."""
    blank = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(blank, scalar, ir.IntType(32)(0)), blank, constant(INT32S, 0))


class Condition:
    """A truth value for each lane. A comparison with nan is false."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def __and__(self, other: Condition) -> Condition:
        return Condition(self.builder, self.builder.and_(self.value, other.value))

    def __or__(self, other: Condition) -> Condition:
        return Condition(self.builder, self.builder.or_(self.value, other.value))

    def choose(self, if_true: Operand, if_false: Operand) -> Lanes:
        """One or the other, lane by lane."""
        return Lanes(self.builder, self.builder.select(self.value, _code(if_true), _code(if_false)))


class Lanes:
    """A double for each lane."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def _like(self, value: ir.Value) -> Lanes:
        return Lanes(self.builder, value)

    def _compared(self, relation: str, other: Operand) -> Condition:
        return Condition(self.builder, self.builder.fcmp_ordered(relation, self.value, _code(other)))

    def __add__(self, other: Operand) -> Lanes:
        return self._like(self.builder.fadd(self.value, _code(other)))

    def __sub__(self, other: Operand) -> Lanes:
        return self._like(self.builder.fsub(self.value, _code(other)))

    def __mul__(self, other: Operand) -> Lanes:
        return self._like(self.builder.fmul(self.value, _code(other)))

    def __truediv__(self, other: Operand) -> Lanes:
        return self._like(self.builder.fdiv(self.value, _code(other)))

    def __neg__(self) -> Lanes:
        return self._like(self.builder.fneg(self.value))

    def __abs__(self) -> Lanes:
        return self._like(call(self.builder, "llvm.fabs.v8f64", DOUBLES, self.value))

    def __gt__(self, other: Operand) -> Condition:
        return self._compared(">", other)

    def __lt__(self, other: Operand) -> Condition:
        return self._compared("<", other)

    def equals(self, other: Operand) -> Condition:
        """Where the two are equal."""
        return self._compared("==", other)

    def filled(self, number: float) -> Lanes:
        """A constant in the same trace."""
        return self._like(_code(number))

    def at_least(self, other: Operand) -> Lanes:
        """The larger of the two; `other` where this is nan."""
        return (self > other).choose(self, other)

    def times_plus(self, factor: Operand, term: Operand) -> Lanes:
        """self * factor + term, rounded once."""
        return self._like(call(self.builder, "llvm.fma.v8f64", DOUBLES, self.value, _code(factor), _code(term)))

    def exp2(self) -> Lanes:
        """Two to the power of a whole number from -1022 to 1023."""
        in_low_bits = self + float(2**_FRACTION_BITS + _BIAS)
        bits = self.builder.shl(self.builder.bitcast(in_low_bits.value, INT64S), constant(INT64S, _FRACTION_BITS))
        return self._like(self.builder.bitcast(bits, DOUBLES))

    def floor_log2(self) -> Lanes:
        """The binary exponent of a positive normal number."""
        biased = self.builder.lshr(self.builder.bitcast(self.value, INT64S), constant(INT64S, _FRACTION_BITS))
        offset = self.builder.bitcast(_code(2.0**_FRACTION_BITS), INT64S)
        in_low_bits = self._like(self.builder.bitcast(self.builder.or_(biased, offset), DOUBLES))
        return in_low_bits - float(2**_FRACTION_BITS + _BIAS)

    def every_other(self, first: int) -> Lanes:
        """Lanes first, first + 2, ..., twice over."""
        order = ir.Constant(INT32S, [(first + 2 * lane) % LANES for lane in range(LANES)])
        return self._like(self.builder.shuffle_vector(self.value, self.value, order))


def _code(operand: Operand) -> ir.Value:
    return operand.value if isinstance(operand, Lanes) else constant(DOUBLES, float(operand))
