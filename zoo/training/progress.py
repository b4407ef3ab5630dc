"""Progress on standard error."""

from typing import Any

import keras
from tqdm import tqdm


class Progress(keras.callbacks.Callback):
    """One bar for a whole run, counting epochs."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.label = label

    def on_train_begin(self, logs: Any = None) -> None:
        self.bar = tqdm(
            total=self.params["epochs"], desc=self.label, unit="epoch", mininterval=2, leave=False
        )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.bar.set_postfix(logs, refresh=False)
        self.bar.update(epoch + 1 - self.bar.n)

    def on_train_end(self, logs: Any = None) -> None:
        self.bar.close()
