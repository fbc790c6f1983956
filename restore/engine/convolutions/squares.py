"""The loops of Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), compiled by Numba for this CPU.

An image is cut into overlapping squares. Each is transformed, has its channels mixed at each
position, and is transformed back. All three are done for a few squares at a time, in the cache: as
separate passes over the image, the transforms take longer than the mixing.

Numba does not keep a block of vectors in registers by itself, so the two innermost steps are
written as vector instructions. They are in this file because Numba's cache watches no other.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SIDE, SPAN = 4, 6
"""Of a square's result, and of its input and its transform."""
POINTS = (0, 1, -1, 2, -2)
"""Where the polynomials are evaluated, besides at infinity."""
LANES, ROWS = 16, 6
"""Channels in a vector, and squares that are mixed together. They fill AVX2's registers."""
BLOCK = 6 * ROWS
"""The most squares that are held at a time."""
VECTOR, INDEX = ir.VectorType(ir.FloatType(), LANES), cgutils.intp_t


class _Code:
    """Writes an intrinsic's instructions. The last axis of each array is contiguous channels."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.arguments = [
            (kind, context.make_array(kind)(context, builder, value))
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.intp)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def length(self, array: Any, axis: int) -> Any:
        return self.builder.extract_value(array[1].shape, axis)

    def address(self, array: Any, *index: Any) -> Any:
        index = tuple(INDEX(i) if isinstance(i, int) else i for i in index)
        return cgutils.get_item_pointer(self.context, self.builder, *array, index)

    def square(self, image: Any, top: Any, left: Any, side: int, outside: Any) -> list[list[Any]]:
        """The addresses of its pixels, with `outside` for those beyond the image."""

        def pixel(down: int, across: int) -> Any:
            place = self.builder.add(top, INDEX(down)), self.builder.add(left, INDEX(across))
            within = (
                self.builder.icmp_unsigned("<", place[i], self.length(image, i)) for i in (0, 1)
            )
            return self.builder.select(
                self.builder.and_(*within), self.address(image, *place, 0), outside
            )

        return [[pixel(down, across) for across in range(side)] for down in range(side)]

    def load(self, address: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, VECTOR.as_pointer()), align=4)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, VECTOR.as_pointer()), align=4)

    def repeated(self, number: Any) -> Any:
        first = self.builder.insert_element(VECTOR(None), number, cgutils.int32_t(0))
        return self.builder.shuffle_vector(
            first, first, ir.VectorType(cgutils.int32_t, LANES)(None)
        )

    def add_product(self, total: Any, first: Any, second: Any) -> Any:
        product = self.builder.fmul(first, second, flags=["contract"])
        return product if total is None else self.builder.fadd(total, product, flags=["contract"])

    def combination(self, factors: list[float], vectors: Any) -> Any:
        total = None
        for factor, vector in zip(factors, vectors, strict=True):
            if factor:
                total = self.add_product(total, VECTOR([factor] * LANES), vector)
        return total


def _transform(matrix: NDArray[Any]) -> Any:
    """An intrinsic that writes M X M^T for a square X, in each of the first `channels`.

    It takes `channels`, the source with X's top and left, the same for the target, and `spare`.
    Beyond the arrays' borders, it reads row 0 of `spare` and writes row 1.
    """
    rows = matrix.round(12).tolist()

    def write(*given: Any) -> None:
        code = _Code(*given)
        builder, (channels, source, top, left, target, to_top, to_left, spare) = (
            code.builder,
            code.arguments,
        )
        inputs = code.square(source, top, left, len(rows[0]), code.address(spare, 0, 0))
        outputs = code.square(target, to_top, to_left, len(rows), code.address(spare, 1, 0))
        last = builder.sub(channels, INDEX(LANES))
        with cgutils.for_range_slice(builder, INDEX(0), channels, INDEX(LANES)) as (channel, _):
            # The last vector overlaps the one before it, if the channels do not divide.
            at = [builder.select(builder.icmp_signed("<", channel, last), channel, last)]
            halfway = []
            for line in inputs:
                vectors = [code.load(builder.gep(address, at)) for address in line]
                halfway.append([code.combination(factors, vectors) for factors in rows])
            for across, column in enumerate(zip(*halfway, strict=True)):
                for factors, line in zip(rows, outputs, strict=True):
                    code.store(code.combination(factors, column), builder.gep(line[across], at))

    def transform(
        typing: Any,
        channels: Any,
        source: Any,
        top: Any,
        left: Any,
        target: Any,
        to_top: Any,
        to_left: Any,
        spare: Any,
    ) -> Any:
        return types.void(channels, source, top, left, target, to_top, to_left, spare), write

    return intrinsic(transform)


def _powers(count: int) -> NDArray[Any]:
    """From a polynomial's `count` coefficients to its values at the points."""
    return np.vstack([np.vander(POINTS, count, True), np.eye(count)[-1]])


_forth, _spread, _back = map(
    _transform, (np.linalg.inv(_powers(SPAN)).T, _powers(3), _powers(SIDE).T)
)


@intrinsic
def _mix(typing: Any, squares: Any, mixer: Any, mixed: Any) -> Any:
    """mixed[:ROWS, :LANES] = squares[:ROWS] @ mixer, whose rows lie end to end."""

    def write(*given: Any) -> None:
        code = _Code(*given)
        builder, (squares, mixer, mixed) = code.builder, code.arguments
        totals = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in range(ROWS)]
        with cgutils.for_range(builder, code.length(squares, 1)) as loop:
            weights = code.load(code.address(mixer, builder.mul(loop.index, INDEX(LANES))))
            for row, total in enumerate(totals):
                value = code.repeated(builder.load(code.address(squares, row, loop.index)))
                builder.store(code.add_product(builder.load(total), value, weights), total)
        for row, total in enumerate(totals):
            code.store(builder.load(total), code.address(mixed, row, 0))

    return types.void(squares, mixer, mixed), write


@njit(cache=True, nogil=True)
def spread(taps: Floats, mixers: Floats, part: int, parts: int) -> None:
    """Transforms a part of the weights, from (N,3,3,M) to (N,SPAN,SPAN,M).

    N counts the vectors of outputs, and M has a vector for each input.
    """
    for n in range(part * len(taps) // parts, (part + 1) * len(taps) // parts):
        _spread(taps.shape[3], taps[n], 0, 0, mixers[n], 0, 0, taps[n, 0])


@njit(cache=True, nogil=True)
def convolve(
    pixels: Floats, mixers: Floats, bias: Floats, result: Floats, part: int, parts: int
) -> None:
    """Writes a part of `result`, which is (H,W,C) like `pixels`. Both have at least LANES channels."""
    (height, width, inputs), outputs = pixels.shape, result.shape[2]
    across = -(-width // SIDE)
    count = -(-height // SIDE) * across
    # The odd lengths keep a square's positions out of each other's cache sets.
    squares = np.zeros((SPAN, SPAN, BLOCK + 1, inputs), np.float32)
    mixed = np.empty((SPAN, SPAN, BLOCK + 1, len(mixers) * LANES), np.float32)
    spare = np.zeros((2, max(inputs, outputs)), np.float32)
    end = (part + 1) * count // parts
    for first in range(part * count // parts, end, BLOCK):
        held = min(BLOCK, end - first)
        for n in range(held):
            row, column = divmod(first + n, across)
            _forth(inputs, pixels, SIDE * row - 1, SIDE * column - 1, squares[:, :, n], 0, 0, spare)
        for i, j in np.ndindex(SPAN, SPAN):
            for vector in range(len(mixers)):
                for n in range(0, held, ROWS):
                    _mix(squares[i, j, n:], mixers[vector, i, j], mixed[i, j, n:, vector * LANES :])
        for n in range(held):
            for output in range(len(bias)):  # The point 1 reaches every pixel of the result.
                mixed[1, 1, n, output] += bias[output]
            row, column = divmod(first + n, across)
            _back(outputs, mixed[:, :, n], 0, 0, result, SIDE * row, SIDE * column, spare)
