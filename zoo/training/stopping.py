"""Early stopping that allows for the noise in a validation loss."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np


class KeepBest(keras.callbacks.Callback):
    """Ends with each network at its own best epoch on the held-out data.

    Within a share `noise` of the best loss, the later and calmer epoch wins. Training stops after
    `patience` epochs in which no network was kept.
    """

    wait = 0  # with `best` and `best_weights`, this is what a checkpoint keeps of a callback

    def __init__(
        self, networks: dict[str, keras.Model], noise: float = 0.01, patience: float = np.inf
    ) -> None:
        super().__init__()
        self.networks, self.best = networks, dict.fromkeys(networks, np.inf)
        self.noise, self.patience = noise, patience
        self.best_weights = [w for network in networks.values() for w in network.get_weights()]

    def _places(self) -> Iterator[tuple[str, keras.Model, slice]]:
        end = 0
        for name, network in self.networks.items():
            end += len(network.weights)
            yield name, network, slice(end - len(network.weights), end)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.wait += 1
        for name, network, place in self._places():
            loss = logs.get(f"val_{name}_loss", logs["val_loss"])
            if loss < (1 + self.noise) * self.best[name]:
                self.best[name], self.wait = min(loss, self.best[name]), 0
                self.best_weights[place] = network.get_weights()
        if self.wait >= self.patience:
            self.model.stop_training = True

    def on_train_end(self, logs: Any = None) -> None:
        for _, network, place in self._places():
            network.set_weights(self.best_weights[place])
