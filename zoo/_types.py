"""Names for the kinds of value that pass between packages. Importing this loads no framework."""

import os
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray
Arrays: TypeAlias = dict[str, np.ndarray]
Tensor: TypeAlias = Any  # of the Keras backend; the backends share no type
Tensors: TypeAlias = dict[str, Tensor]
Nested: TypeAlias = Any  # tensors or arrays, alone or in tuples, lists and dictionaries
Shape: TypeAlias = tuple[int | None, ...]
Config: TypeAlias = dict[str, Any]  # what JSON can hold
PathLike: TypeAlias = str | os.PathLike
