"""The code that runs any cell's program: Python, compiled by Numba, with no Python left in it.

From the bottom up: `machine` (addresses and C calls), `memory`, `workers`, `matmul`, `job` (sizes
and working memory), `loop` (the one loop over time) and `entry` (what TensorFlow calls). Only a
process that finds no compiled runtime in the cache imports this package, and so Numba.
"""
