"""Networks that were trained on the user's data, averaged."""

import tensorflow as tf

from zoo._types import Tensors

from ..features import network_inputs
from ..scaling import scaled
from .member import Member, Prediction


class Trained(Member):
    """`options["planned"]` lists the known-future columns that the networks read."""

    trust = 2.0

    def predict(self, rows: Tensors) -> Prediction:
        window = scaled(self.layout, rows["history"])
        inputs = network_inputs(window, self.own_columns(rows))
        outputs = [model(inputs, training=False) for model in self.models.values()]
        output = tf.transpose(tf.add_n(outputs) / len(outputs), (0, 2, 1))
        gaps = window.spread[..., None] * tf.cast(output[..., 1:], window.spread.dtype)
        return Prediction.around(window.restored(output[..., 0]), gaps, self.layout)

    def own_columns(self, rows: Tensors) -> Tensors:
        planned = self.options["planned"]
        return rows | {"future": tf.gather(rows["future"], planned, axis=2)} if planned else rows

    def reads(self, kind: str) -> list[int]:
        if kind == "future":
            return self.options["planned"]
        return list(range(self.layout.columns(kind)))
