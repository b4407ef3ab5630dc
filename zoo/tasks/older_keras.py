"""Let an older Keras open a file from a newer one, such as a preset.

Newer releases write two more arguments of initializers, and older ones refuse them even when they
are unset. An initializer plays no part in a loaded model, so nothing is lost without them.
"""

import contextlib
import inspect
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import keras

from zoo._types import Config

_NEWER_ARGUMENTS = ("input_axes", "output_axes")


@contextlib.contextmanager
def readable(path: Path) -> Iterator[Path]:
    """The `.keras` file itself, or a temporary copy without those arguments."""
    if _NEWER_ARGUMENTS[0] in inspect.signature(keras.initializers.GlorotUniform).parameters:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
            config = json.loads(source.read("config.json"), object_hook=_without_newer_arguments)
            target.writestr("config.json", json.dumps(config))
            for name in set(source.namelist()) - {"config.json"}:
                with source.open(name) as old, target.open(name, "w", force_zip64=True) as new:
                    shutil.copyfileobj(old, new)
        yield copy


def _without_newer_arguments(part: Config) -> Config:
    return {k: v for k, v in part.items() if k not in _NEWER_ARGUMENTS or v is not None}
