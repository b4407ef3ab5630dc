"""Whole-sequence CPU kernels, written with Numba and registered as TensorFlow ops.

From the bottom up: `machine` (addresses, records, C calls), `vectors` and `matmul` (SIMD),
`memory`, `workers`, `cells` (one step each), `loop` (the one loop over time),
`entry` (what TensorFlow calls), `library` (compiling and loading) and `ops` (the Python side).
"""
