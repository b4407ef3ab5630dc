"""From a cell's step to machine code.

`tracing` reads a step as `expressions`, and `derivatives` differentiates those. `scheduling` orders
either pass into matrix products and elementwise stages, and `programs` writes that order as a
table for the runtime. `stages` and `tiles` emit the vector code, with the maths of `vectors`.
"""
