"""Early stopping that allows for the noise in a validation loss."""

import math
from collections.abc import Iterator

import keras


class KeepBest(keras.callbacks.Callback):
    """Ends with each network at its own best epoch on the held-out data.

    Within a share `noise` of the best loss, the later and calmer epoch wins. Training stops after
    `patience` epochs in which no network was kept. A network is judged by `val_NAME_loss` where
    the model reports that, and otherwise by `val_loss`.
    """

    def __init__(
        self, networks: dict[str, keras.Model], noise: float = 0.01, patience: float = math.inf
    ) -> None:
        super().__init__()
        self.networks = networks
        self.noise = noise
        self.patience = patience
        # A checkpoint keeps these three, by the names that Keras's own callbacks give them.
        self.wait = 0
        self.best = dict.fromkeys(networks, math.inf)
        self.best_weights = [w for network in networks.values() for w in network.get_weights()]

    def _places(self) -> Iterator[tuple[str, keras.Model, slice]]:
        """Each network, and where its weights lie in `best_weights`."""
        start = 0
        for name, network in self.networks.items():
            end = start + len(network.weights)
            yield name, network, slice(start, end)
            start = end

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        self.wait += 1
        for name, network, place in self._places():
            loss = logs.get(f"val_{name}_loss", logs["val_loss"])
            best = self.best[name]
            if loss < best or loss < best + self.noise * abs(best):
                self.best[name] = min(loss, best)
                self.best_weights[place] = network.get_weights()
                self.wait = 0
        if self.wait >= self.patience:
            self.model.stop_training = True

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        for _, network, place in self._places():
            network.set_weights(self.best_weights[place])
