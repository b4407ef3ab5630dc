"""The SavedModel format."""

from pathlib import Path

import keras
import tensorflow as tf

from zoo._types import Arrays, Tensors

from .servable import Runner, Servable


def write(servable: Servable, path: Path) -> None:
    archive = keras.export.ExportArchive()
    for owner in servable.owners:
        archive.track(owner)
    function = tf.function(servable.function, input_signature=servable.inputs, autograph=False)
    function.get_concrete_function()
    archive.add_endpoint("serve", function)
    archive.write_out(str(path), verbose=False)


def load(path: Path) -> Runner:
    loaded = tf.saved_model.load(str(path))

    def run(inputs: Arrays) -> Tensors:
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        return loaded.signatures["serving_default"](**tensors)

    return run
