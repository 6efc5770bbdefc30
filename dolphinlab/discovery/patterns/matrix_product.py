"""A matrix product for small, oddly laid out matrices, shared by the patch features and DTW.

BLAS copies both matrices on every call, which costs a third of the time at these sizes. Here the right
one is laid out once, and the left is read in place, so a patch is never cut out of its image.

numba does not notice changes here in kernels that call it: after an edit, delete `__pycache__`.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, COLUMNS = 6, 16  # a tile's 96 sums fill 12 of AVX2's 16 registers


def panels(matrix: np.ndarray) -> np.ndarray:
    """The right-hand matrix as [panel, row, COLUMNS], with zeros to fill the last panel."""
    count = math.ceil(matrix.shape[1] / COLUMNS)
    padded = np.zeros((len(matrix), count * COLUMNS), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return np.ascontiguousarray(padded.reshape(len(matrix), -1, COLUMNS).swapaxes(0, 1))


@intrinsic
def _tile(
    typing: Any, left: Any, starts: Any, offsets: Any, right: Any, out: Any, row: Any, panel: Any
) -> Any:
    """One tile of `multiply`. numba cannot keep vectors in registers over a loop, so this says it in LLVM."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, starts, offsets, right, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments[:5])
        )
        row, panel = arguments[5:]
        vector, whole = ir.VectorType(ir.FloatType(), COLUMNS), row.type
        depth, width = builder.extract_value(offsets.shape, 0), builder.extract_value(out.shape, 1)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), COLUMNS), None)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{COLUMNS}f32"
        )

        def vector_at(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        rows = [builder.add(row, whole(i)) for i in range(ROWS)]
        bases = [builder.gep(left.data, [builder.load(builder.gep(starts.data, [i]))]) for i in rows]
        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            at = builder.mul(builder.add(builder.mul(panel, depth), loop.index), whole(COLUMNS))
            factors = builder.load(vector_at(right, at), align=4)
            offset = builder.load(builder.gep(offsets.data, [loop.index]))
            for base, total in zip(bases, sums):
                value = builder.load(builder.gep(base, [offset]))
                first = builder.insert_element(ir.Constant(vector, None), value, ir.IntType(32)(0))
                spread = builder.shuffle_vector(first, first, zeros)
                builder.store(builder.call(fused, [spread, factors, builder.load(total)]), total)
        for i, total in zip(rows, sums):
            at = builder.add(builder.mul(i, width), builder.mul(panel, whole(COLUMNS)))
            builder.store(builder.load(total), vector_at(out, at), align=4)

    return types.void(left, starts, offsets, right, out, types.intp, types.intp), generate


@njit("void(f4[::1], i8[::1], i8[::1], f4[:, :, ::1], f4[:, ::1])", cache=True, nogil=True)
def multiply(
    left: np.ndarray, starts: np.ndarray, offsets: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    """out[i, j] = the sum over k of left[starts[i] + offsets[k]] * matrix[k, j], for right = panels(matrix).

    The number of starts must be a multiple of ROWS.
    """
    for panel in range(len(right)):
        for row in range(0, len(starts), ROWS):
            _tile(left, starts, offsets, right, out, row, panel)  # type: ignore[call-arg]
