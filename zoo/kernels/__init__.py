"""A compiler of recurrent cells, and the CPU runtime that takes them through time.

Nothing here knows a particular cell. `compiler/` turns one traced step into vector code and two
programs, forward and backward. `runtime/`, written with Numba, runs any such program over a batch
of sequences; `records` is the layout that the two share. `native` caches and loads machine code,
`library` puts the runtime together, and `ops` makes it a differentiable TensorFlow function.
"""
