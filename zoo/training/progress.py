"""Progress on standard error."""

import sys
import time

import keras
from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 60


class Progress(keras.callbacks.Callback):
    """One bar for a whole run on a terminal. A log or a notebook, which would keep every redrawn
    bar, gets a line a minute and one at the end."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.label = label

    def on_train_begin(self, logs: dict | None = None) -> None:
        self.bar = tqdm(
            total=self.params["epochs"],
            desc=self.label,
            unit="epoch",
            leave=False,
            disable=not sys.stderr.isatty(),
        )
        self.unprinted = ""
        self.printed_at = time.monotonic()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        numbers = {name: x for name, x in (logs or {}).items() if isinstance(x, int | float)}
        scores = ", ".join(f"{name} {value:.4g}" for name, value in numbers.items())
        if not self.bar.disable:
            self.bar.set_postfix_str(scores, refresh=False)
            self.bar.update(epoch + 1 - self.bar.n)
            return
        self.unprinted = f"{self.label}: epoch {epoch + 1} of {self.params['epochs']}, {scores}"
        if time.monotonic() - self.printed_at > _SECONDS_BETWEEN_LINES:
            self._print()

    def on_train_end(self, logs: dict | None = None) -> None:
        self.bar.close()
        if self.unprinted:
            self._print()

    def _print(self) -> None:
        print(self.unprinted, file=sys.stderr)
        self.unprinted = ""
        self.printed_at = time.monotonic()
