"""The one home of the private names of Keras, TensorFlow and Numba.

Each module holds one capability: the names it needs, a check that runs on first use, and what zoo
does when the check fails. Private modules are imported inside functions, so that a release which
moves one costs a capability and never `import zoo`.
"""
