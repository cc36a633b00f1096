"""What a kernel may do with eight balls at once: the `formulas`, and moving them to and from memory.

Balls are stored in `planes`, a matrix with a row for each word, one for the radii and one for the exponents. Each row
of `planes` or `indices` is contiguous. `lanes` has a bit for each lane that takes part: the others touch no memory, and
load as zero. Nothing here checks bounds. `like` is a tuple with an item for each word.
"""

import math
from collections.abc import Callable, Sequence
from typing import cast

from llvmlite import ir
from numba import extending, types
from numba.core.base import BaseContext

from exactfilter.arithmetic.words import formulas
from exactfilter.arithmetic.words.formulas import Ball
from exactfilter.arithmetic.words.lanes import (
    ALL_LANES,
    DOUBLES,
    INT32S,
    INT64S,
    LANES,
    Lanes,
    broadcast,
    call,
    constant,
)

_INT32, _INT64, _BITS = ir.IntType(32), ir.IntType(64), ir.IntType(LANES)
_LANE_BITS = ir.Constant(INT64S, [1 << lane for lane in range(LANES)])
_LANE_NUMBERS = ir.Constant(INT32S, list(range(LANES)))


class BallType(types.Type):
    """Numba's type for eight balls of so many words."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Ball{count}")


class _BallModel(extending.models.PrimitiveModel):
    def __init__(self, manager: object, kind: BallType) -> None:
        super().__init__(manager, kind, ir.ArrayType(DOUBLES, kind.count + 2))


extending.register_model(BallType)(_BallModel)


class _Matrix:
    """Addresses in a two-dimensional array."""

    def __init__(self, builder: ir.IRBuilder, array: ir.Value, kind: types.Array, context: BaseContext) -> None:
        fields = context.make_array(kind)(context, builder, array)
        self._builder, self._data = builder, fields.data
        self._stride = builder.extract_value(fields.strides, 0)

    def address(self, row: ir.Value | int, column: ir.Value) -> ir.Value:
        builder = self._builder
        offset = builder.mul(self._stride, _INT64(row) if isinstance(row, int) else row)
        start = builder.gep(builder.bitcast(self._data, ir.IntType(8).as_pointer()), [offset])
        return builder.gep(builder.bitcast(start, self._data.type), [column])


def _intrinsic[T](result: types.Type | None = None) -> Callable[[Callable[..., object]], Callable[..., T]]:
    """Let kernels call `write(builder, *arguments)`, which writes its code in place.

    It gets a `Ball` for a ball, a `_Matrix` for an array, a length for a tuple, and 64 bits for an integer.
    Unless `result` says otherwise, it returns a ball with as many words as its first argument.
    """

    def decorate(write: Callable[..., object]) -> Callable[..., T]:
        def typed(typing_context, *kinds):  # type: ignore[no-untyped-def]  # Numba inspects this signature
            def generate(context: BaseContext, builder: ir.IRBuilder, _: object, packed: Sequence[ir.Value]) -> object:
                values = [builder.extract_value(packed[0], index) for index in range(len(kinds))]
                outcome = write(
                    builder, *(_argument(context, builder, *pair) for pair in zip(values, kinds, strict=True))
                )
                if isinstance(outcome, Ball):
                    return _packed(builder, outcome)
                return context.get_dummy_value() if outcome is None else outcome

            returned = BallType(kinds[0].count) if result is None else result
            return returned(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__, typed.__doc__ = write.__name__, write.__doc__
        return cast(Callable[..., T], extending.intrinsic(typed))

    return decorate


def _argument(context: BaseContext, builder: ir.IRBuilder, value: ir.Value, kind: types.Type) -> object:
    if isinstance(kind, BallType):
        return _ball(builder, [builder.extract_value(value, row) for row in range(kind.count + 2)])
    if isinstance(kind, types.Array):
        return _Matrix(builder, value, kind, context)
    return kind.count if isinstance(kind, types.BaseTuple) else context.cast(builder, value, kind, types.int64)


def _ball(builder: ir.IRBuilder, rows: Sequence[ir.Value]) -> Ball:
    *words, radius, exponent = (Lanes(builder, row) for row in rows)
    return Ball(words, radius, exponent)


def _rows(ball: Ball) -> list[ir.Value]:
    return [lanes.value for lanes in (*ball.words, ball.radius, ball.exponent)]


def _packed(builder: ir.IRBuilder, ball: Ball) -> ir.Value:
    packed = ir.Constant(ir.ArrayType(DOUBLES, len(ball.words) + 2), ir.Undefined)
    for row, value in enumerate(_rows(ball)):
        packed = builder.insert_value(packed, value, row)
    return packed


def _zero_rows(count: int) -> list[ir.Value]:
    return [constant(DOUBLES, 0.0)] * (count + 1) + [constant(DOUBLES, -math.inf)]


def _flags(builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
    """A cast of the bits would take a dozen instructions a lane, unless the processor has AVX-512."""
    return builder.icmp_signed("!=", builder.and_(broadcast(builder, lanes), _LANE_BITS), constant(INT64S, 0))


def _bits(builder: ir.IRBuilder, flags: ir.Value) -> ir.Value:
    return builder.zext(builder.bitcast(flags, _BITS), _INT64)


def _positions(builder: ir.IRBuilder, indices: _Matrix, row: ir.Value, start: ir.Value, flags: ir.Value) -> ir.Value:
    address = indices.address(row, start)
    return call(builder, "llvm.masked.load.v8i32.p0", INT32S, address, _INT32(4), flags, constant(INT32S, 0))


def _traced[**P](formula: Callable[P, Ball]) -> Callable[P, Ball]:
    def write(_: ir.IRBuilder, *balls: Ball) -> Ball:
        return cast(Callable[..., Ball], formula)(*balls)

    write.__name__ = formula.__name__
    return _gives_ball(write)


_gives_ball: Callable[[Callable[..., Ball]], Callable[..., Ball]] = _intrinsic()
_gives_lanes: Callable[[Callable[..., ir.Value]], Callable[..., int]] = _intrinsic(types.int64)
_gives_nothing: Callable[[Callable[..., None]], Callable[..., None]] = _intrinsic(types.none)

add = _traced(formulas.add)
multiply = _traced(formulas.multiply)
plus = _traced(formulas.plus)
times = _traced(formulas.times)
closed = _traced(formulas.closed)
normalized = _traced(formulas.normalized)
repacked = _traced(formulas.repacked)
negated = _traced(formulas.negated)
one = _traced(formulas.one)
rough_inverse = _traced(formulas.rough_inverse)
rough_geometric_series = _traced(formulas.rough_geometric_series)
neighbours_added = _traced(formulas.neighbours_added)


@_gives_lanes
def first_lanes(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    """The lanes whose numbers are below `count`, which may be any integer."""
    count = builder.select(builder.icmp_signed("<", count, _INT64(LANES)), count, _INT64(LANES))
    count = builder.select(builder.icmp_signed(">", count, _INT64(0)), count, _INT64(0))
    return builder.sub(builder.shl(_INT64(1), count), _INT64(1))


@_gives_lanes
def lanes_below(
    builder: ir.IRBuilder, limit: ir.Value, indices: _Matrix, row: ir.Value, start: ir.Value, lanes: ir.Value
) -> ir.Value:
    """Those of `lanes` in which indices[row, start + lane] is less than `limit`."""
    positions = builder.sext(_positions(builder, indices, row, start, _flags(builder, lanes)), INT64S)
    return builder.and_(lanes, _bits(builder, builder.icmp_signed("<", positions, broadcast(builder, limit))))


@_gives_lanes
def run_start(
    builder: ir.IRBuilder, limit: ir.Value, indices: _Matrix, row: ir.Value, start: ir.Value, lanes: ir.Value
) -> ir.Value:
    """indices[row, start], if all lanes take part and theirs count up from it to below `limit`. Otherwise negative."""
    positions = _positions(builder, indices, row, start, _flags(builder, lanes))
    first = builder.extract_element(positions, _INT32(0))
    in_step = builder.icmp_signed("==", positions, builder.add(broadcast(builder, first), _LANE_NUMBERS))
    is_run = builder.icmp_signed("==", builder.and_(lanes, _bits(builder, in_step)), _INT64(ALL_LANES))
    first = builder.sext(first, _INT64)
    fits = builder.icmp_signed("<=", builder.add(first, _INT64(LANES)), limit)
    return builder.select(builder.and_(is_run, fits), first, _INT64(-1))


@_gives_ball
def zero(builder: ir.IRBuilder, like: int) -> Ball:
    """Exactly 0."""
    return _ball(builder, _zero_rows(like))


@_gives_ball
def load(builder: ir.IRBuilder, like: int, planes: _Matrix, start: ir.Value, lanes: ir.Value) -> Ball:
    """The balls from `start` on."""
    flags = _flags(builder, lanes)
    rows = [
        call(builder, "llvm.masked.load.v8f64.p0", DOUBLES, planes.address(row, start), _INT32(8), flags, absent)
        for row, absent in enumerate(_zero_rows(like))
    ]
    return _ball(builder, rows)


@_gives_ball
def repeat(builder: ir.IRBuilder, like: int, planes: _Matrix, position: ir.Value, lanes: ir.Value) -> Ball:
    """One ball in each of `lanes`. It is read even if there are none."""
    flags = _flags(builder, lanes)
    rows = [broadcast(builder, builder.load(planes.address(row, position))) for row in range(like + 2)]
    return _ball(builder, [builder.select(flags, *pair) for pair in zip(rows, _zero_rows(like), strict=True)])


@_gives_ball
def gather(
    builder: ir.IRBuilder, like: int, planes: _Matrix, indices: _Matrix, row: ir.Value, start: ir.Value, lanes: ir.Value
) -> Ball:
    """The balls at indices[row, start + lane]."""
    flags = _flags(builder, lanes)
    positions = _positions(builder, indices, row, start, flags)
    offsets = builder.mul(builder.sext(positions, INT64S), constant(INT64S, 8))
    rows = []
    for row, absent in enumerate(_zero_rows(like)):
        base = planes.address(row, _INT64(0))
        addresses = builder.add(broadcast(builder, builder.ptrtoint(base, _INT64)), offsets)
        pointers = builder.inttoptr(addresses, ir.VectorType(base.type, LANES))
        rows.append(call(builder, "llvm.masked.gather.v8f64.v8p0", DOUBLES, pointers, _INT32(8), flags, absent))
    return _ball(builder, rows)


@_gives_nothing
def store(builder: ir.IRBuilder, ball: Ball, planes: _Matrix, start: ir.Value, lanes: ir.Value) -> None:
    """Normalize the balls, and write them from `start` on."""
    rows = [(value, planes.address(row, start)) for row, value in enumerate(_rows(formulas.normalized(ball)))]
    with builder.if_else(builder.icmp_signed("==", lanes, _INT64(ALL_LANES)), likely=True) as (full, partial):
        with full:  # without AVX-512 a masked store is many times slower
            for value, address in rows:
                builder.store(value, builder.bitcast(address, DOUBLES.as_pointer()), align=8)
        with partial:
            flags = _flags(builder, lanes)
            for value, address in rows:
                call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), value, address, _INT32(8), flags)
