"""The base of layers that make their own cell."""

from typing import Any

from zoo._arguments import check_count
from zoo._types import Config

from .recurrent import Recurrent


class CellLayer(Recurrent):
    """A recurrent layer that builds its own cell, from `options` that are its own arguments too."""

    def __init__(self, cell_class: type, options: Config, **kwargs: Any) -> None:
        options = options | {"units": check_count(type(self).__name__, "units", options["units"])}
        super().__init__(cell_class(**options, dtype=kwargs.get("dtype"), name="cell"), **kwargs)
        self.units = options["units"]
        self._options = tuple(options.items())

    def get_config(self) -> Config:
        config = super().get_config()
        del config["cell"]
        return config | dict(self._options)

    @classmethod
    def from_config(cls, config: Config, custom_objects: object = None) -> "CellLayer":
        return cls(**config)
