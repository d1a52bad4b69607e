"""Small matrix operations for kernels. numba's implementations need SciPy's BLAS, which a robot does not install."""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel

_MIN_PIVOT = 1e-14


@kernel("f8[:, ::1](f8[:, :], f8[:, ::1])")
def multiply_matrices(left: Float64Array, right: Float64Array) -> Float64Array:
    """Return left @ right. Zeros in `left` are skipped."""
    product = np.zeros((len(left), right.shape[1]))
    for row in range(len(left)):
        for inner in range(len(right)):
            factor = left[row, inner]
            if factor != 0:
                for column in range(right.shape[1]):
                    product[row, column] += factor * right[inner, column]
    return product


@kernel("f8[:, ::1](f8[:, :])")
def transpose_matrix(matrix: Float64Array) -> Float64Array:
    """Return a contiguous copy of the transpose."""
    transposed = np.empty((matrix.shape[1], len(matrix)))
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            transposed[column, row] = matrix[row, column]
    return transposed


@kernel("f8[:, ::1](f8[:, ::1])")
def compute_whitening(covariance: Float64Array) -> Float64Array:
    """Return the inverse W of Cholesky's lower factor, so that W^T W is the inverse of `covariance`."""
    size = len(covariance)
    factor, whitening = np.empty((size, size)), np.zeros((size, size))
    for row in range(size):
        for column in range(row + 1):
            remainder = covariance[row, column]
            for inner in range(column):
                remainder -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = remainder * whitening[column, column]
            else:
                whitening[row, row] = 1 / math.sqrt(max(remainder, _MIN_PIVOT))
        for column in range(row):
            for inner in range(column, row):
                whitening[row, column] -= factor[row, inner] * whitening[inner, column] * whitening[row, row]
    return whitening
